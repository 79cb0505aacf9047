//! Arguments, tables, JSON and prompts: the only code that prints.

mod agents;
mod args;
mod changes;
mod commands;
mod completion;
mod editor;
mod escape;
mod failure;
mod generate;
mod help;
mod listings;
mod man;
mod markdown;
mod markers;
mod output;
mod progress;
mod prometheus;
mod prompts;
mod report;
mod risks;
mod style;
mod walk;

use std::io::Write;
use std::process::ExitCode;

use args::{Cli, Command, Format};
use output::{Exit, Output};
use style::{Severity, say};

use crate::error::Error;
use crate::merge::redact::mask_urls;
use crate::process;

/// Runs the `agent` program.
pub fn main() -> ExitCode {
    generate::complete_if_asked();
    process::handle_signals();
    // Parsing and merging recurse, and the main thread's stack may be small.
    let worker = std::thread::Builder::new()
        .stack_size(process::STACK_SIZE)
        .spawn(run);
    let exit = worker.map_or_else(|_| run(), |worker| worker.join().unwrap_or(Exit::Failed));
    if process::check_interrupt().is_err() {
        // The signal's thread is about to end the process, with the status that a shell expects.
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    ExitCode::from(exit as u8)
}

fn run() -> Exit {
    let cli = match Cli::from_command_line() {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(process::computing_threads())
        .stack_size(process::STACK_SIZE)
        .build_global();
    let output = check_format(&cli).and_then(|()| commands::run(&cli));
    emit(&output.unwrap_or_else(Output::failure), cli.format)
}

/// Two of the formats are for one command each.
fn check_format(cli: &Cli) -> anyhow::Result<()> {
    let message = match (cli.format, &cli.command) {
        (Format::Table | Format::Json, _)
        | (Format::Prometheus, Command::Status { .. })
        | (Format::Markdown, Command::Diff(_)) => return Ok(()),
        (Format::Prometheus, _) => "only `agent status` has the format prometheus",
        (Format::Markdown, _) => "only `agent diff` has the format markdown",
    };
    Err(Error::usage(message).into())
}

/// Prints the help or the version, or says what is wrong with the arguments.
fn refuse_arguments(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Done;
    }
    let message = error.to_string();
    let masked = mask_urls(&message);
    // Only clap can print its message in colour, and only as it is.
    if masked == message {
        let _ = error.print();
    } else {
        let _ = std::io::stderr().write_all(masked.as_bytes());
    }
    if asks_for_json() {
        let first_line = message.lines().next().unwrap_or_default();
        let output = Output::failure(Error::usage(first_line.trim_start_matches("error: ")));
        let _ = std::io::stdout().write_all(output.to_json().as_bytes());
    }
    Exit::Usage
}

/// Looks for `--format json` among arguments that do not parse.
fn asks_for_json() -> bool {
    let arguments: Vec<_> = std::env::args_os().collect();
    arguments
        .windows(2)
        .any(|pair| pair[1] == "--format=json" || (pair[0] == "--format" && pair[1] == "json"))
}

/// Prints only when all work is done, so that a reader who leaves early cannot cut an upgrade short.
fn emit(output: &Output, format: Format) -> Exit {
    if let Some(project) = &output.project
        && format != Format::Json
        && output.raw.is_none()
    {
        let note = format!("in the project {} (--global: the home)", project.display());
        say(Severity::Note, &note);
    }
    let written = match (format, &output.raw) {
        (Format::Json, _) => std::io::stdout().write_all(output.to_json().as_bytes()),
        (_, Some(bytes)) => std::io::stdout().write_all(bytes),
        (_, None) => anstream::stdout().write_all(output.text.as_bytes()),
    };
    let written = written.and_then(|()| std::io::stdout().flush());
    output.say_diagnostics();
    if format == Format::Table {
        for advice in &output.advice {
            say(Severity::Hint, advice);
        }
    }
    match written {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            say(
                Severity::Error,
                &format!("the command ran, but its output cannot be written: {cause}"),
            );
            Exit::Failed
        }
        _ => output.exit,
    }
}
