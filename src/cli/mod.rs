//! Arguments, tables, JSON and prompts: the only code that prints.

mod args;
mod commands;
mod emit;
mod escape;
mod exit;
mod terminal;
mod text;
mod view;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use crate::error::{Error, IoContext};
use crate::redact::mask_urls;
use crate::store::Homes;
use crate::wording::PROGRAM;
use crate::{platform, process};
use args::{CliArgs, CliCommand, OutputFormat};
use emit::emit;
use exit::CommandExit;
use terminal::progress;
use view::CommandOutput;

/// Runs the `agent` program.
pub fn main() -> ExitCode {
    PROGRAM.set(args::name::typed_name());
    args::completion::complete_if_asked();
    process::handle_signals();
    // Parsing and merging recurse, and the main thread's stack may be small.
    let worker = std::thread::Builder::new()
        .stack_size(process::STACK_SIZE)
        .spawn(run);
    let exit = worker.map_or_else(
        |_| run(),
        |worker| worker.join().unwrap_or(CommandExit::Failed),
    );
    if process::check_interrupt().is_err() {
        // The signal's thread is about to end the process, with the status that a shell expects.
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    ExitCode::from(exit as u8)
}

fn run() -> CommandExit {
    let cli = match CliArgs::from_command_line() {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    terminal::logging::init(cli.verbose);
    let entered = cli.folders.iter().try_for_each(|folder| enter(folder));
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(process::computing_threads())
        .stack_size(process::STACK_SIZE)
        .build_global();
    let output = check_format(&cli)
        .and(entered)
        .and_then(|()| commands::run(&cli));
    progress::stop();
    emit(&output.unwrap_or_else(CommandOutput::failure), cli.format)
}

/// Carries out one `-C`. As in git, an empty one does nothing.
fn enter(folder: &Path) -> anyhow::Result<()> {
    let folder = Homes::as_typed(folder)?;
    Ok(platform::enter_folder(&folder).at("enter", &folder)?)
}

/// Refuses a format for any command but the one that has it.
fn check_format(cli: &CliArgs) -> anyhow::Result<()> {
    let message = match (cli.format, &cli.command) {
        (format, CliCommand::Status { tool: Some(_), .. }) if format != OutputFormat::Notice => {
            format!("`{PROGRAM} status` takes --for only with --format notice")
        }
        (OutputFormat::Table | OutputFormat::Json, _)
        | (OutputFormat::Prometheus, CliCommand::Status { .. })
        | (OutputFormat::Markdown, CliCommand::Diff(_)) => return Ok(()),
        (OutputFormat::Notice, CliCommand::Status { agents, .. }) if agents.names.is_empty() => {
            return Ok(());
        }
        (OutputFormat::Patch, CliCommand::Diff(it)) if it.local => return Ok(()),
        (OutputFormat::Prometheus, _) => {
            format!("only `{PROGRAM} status` has the format prometheus")
        }
        (OutputFormat::Notice, _) => {
            format!("only `{PROGRAM} status` with no slug has the format notice")
        }
        (OutputFormat::Markdown, _) => format!("only `{PROGRAM} diff` has the format markdown"),
        (OutputFormat::Patch, _) => format!("only `{PROGRAM} diff --local` has the format patch"),
    };
    Err(Error::usage(message).into())
}

/// Prints the help or the version, or says what is wrong with the arguments.
fn refuse_arguments(error: &clap::Error) -> CommandExit {
    if !error.use_stderr() {
        let _ = error.print();
        return CommandExit::Done;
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
        let output = CommandOutput::failure(Error::usage(first_line.trim_start_matches("error: ")));
        let _ = std::io::stdout().write_all(output.to_json().as_bytes());
    }
    CommandExit::Usage
}

/// Looks for `--format json` among arguments that do not parse.
fn asks_for_json() -> bool {
    let arguments: Vec<_> = std::env::args_os().collect();
    arguments
        .windows(2)
        .any(|pair| pair[1] == "--format=json" || (pair[0] == "--format" && pair[1] == "json"))
}
