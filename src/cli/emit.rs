//! Prints a command's result to standard output, and its diagnostics to standard error.

use std::io::Write;

use super::args::OutputFormat;
use super::exit::CommandExit;
use super::terminal::{MessageKind, say, say_error};
use super::view::{AgentView, CommandOutput};
use crate::wording::{PROGRAM, listed};

/// Prints the output. This happens only when all work is done, so that a reader who leaves early cannot cut an upgrade short.
pub fn emit(output: &CommandOutput, format: OutputFormat) -> CommandExit {
    if let Some(project) = &output.project
        && format != OutputFormat::Json
        && output.raw.is_none()
    {
        let note = format!("in the project {} (--global: the home)", project.display());
        say(MessageKind::Note, &note);
    }
    let written = match (format, &output.raw) {
        (OutputFormat::Json, _) => std::io::stdout().write_all(output.to_json().as_bytes()),
        (_, Some(bytes)) => std::io::stdout().write_all(bytes),
        (_, None) => anstream::stdout().write_all(output.text.as_bytes()),
    };
    let written = written.and_then(|()| std::io::stdout().flush());
    say_diagnostics(output);
    if format == OutputFormat::Table {
        for advice in &output.advice {
            say(MessageKind::Hint, advice);
        }
    }
    match written {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            let error = format!("the command ran, but its output cannot be written: {cause}");
            say(MessageKind::Error, &error);
            CommandExit::Failed
        }
        _ => output.exit,
    }
}

/// Writes the warnings, the errors and their hints to standard error.
fn say_diagnostics(output: &CommandOutput) {
    for warning in &output.warnings {
        say(MessageKind::Warning, warning);
    }
    output.views().iter().for_each(say_agent_diagnostics);
    if let Some(error) = &output.error {
        say_error(error, output.hint.as_deref());
    }
}

fn say_agent_diagnostics(view: &AgentView) {
    let slug = &view.slug;
    if !view.needs.is_empty() {
        let names = Vec::from_iter(view.needs.iter().map(|need| need.name.to_string()));
        let names = listed(&names);
        let text =
            format!("{slug}: it calls {names}, which `{PROGRAM} upgrade {slug} --install` brings");
        say(MessageKind::Warning, &text);
    }
    for warning in &view.warnings {
        say(MessageKind::Warning, &format!("{slug}: {warning}"));
    }
    if let Some(error) = &view.error {
        let is_named =
            error.contains(slug) && (view.bundle_slug.is_empty() || error.starts_with('`'));
        let prefixed = format!("{slug}: {error}");
        say_error(
            if is_named { error } else { &prefixed },
            view.hint.as_deref(),
        );
    }
}
