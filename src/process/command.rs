//! Runs a child process with a time limit.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::process::{ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::signals::CHILDREN;
use super::{SignalGuard, locked};
use crate::platform;

/// How much of what a failed command printed goes into the error.
const MOST_SHOWN: usize = 800;

/// Why a command gave no result.
pub enum CommandFailure {
    NotStarted(io::Error),
    TimedOut(Duration),
    /// With its exit status and the end of what it printed.
    Failed(ExitStatus, String),
}

impl std::fmt::Display for CommandFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            CommandFailure::NotStarted(cause) => write!(out, "it could not be started ({cause})"),
            CommandFailure::TimedOut(limit) => write!(
                out,
                "it was stopped after {}",
                humantime::format_duration(*limit)
            ),
            CommandFailure::Failed(status, said) if said.is_empty() => {
                write!(out, "it ended with {status}")
            }
            CommandFailure::Failed(status, said) => write!(out, "it ended with {status}: {said}"),
        }
    }
}

/// Reads a command's standard output while it runs.
pub type OutputReader<'r> = &'r mut dyn FnMut(&mut BufReader<ChildStdout>);

/// Runs a command to its end, or ends it and all that it started at `limit`.
///
/// Input and messages go through files, so that neither a full pipe nor a daemon that keeps one open can stall us.
pub fn run(
    command: &mut Command,
    limit: Duration,
    input: &[u8],
    reader: Option<OutputReader<'_>>,
) -> Result<(), CommandFailure> {
    run_in_group(command, None, limit, input, reader)
}

/// Like [`run`], and the command also ends if this process is killed.
///
/// It joins the process group of a shell that ends the group once a pipe from us closes.
pub fn run_tethered(
    command: &mut Command,
    limit: Duration,
    input: &[u8],
    reader: Option<OutputReader<'_>>,
) -> Result<(), CommandFailure> {
    let mut shell = platform::group_keeper()
        .spawn()
        .map_err(CommandFailure::NotStarted)?;
    let result = run_in_group(command, Some(shell.id()), limit, input, reader);
    // Only the shell ends here, so a daemon that the command has started lives on.
    let _ = shell.kill().and_then(|()| shell.wait());
    result
}

fn run_in_group(
    command: &mut Command,
    group: Option<u32>,
    limit: Duration,
    input: &[u8],
    reader: Option<OutputReader<'_>>,
) -> Result<(), CommandFailure> {
    platform::join_group(command, group);
    let _unfinished = SignalGuard::begin()
        .map_err(|_| CommandFailure::NotStarted(io::ErrorKind::Interrupted.into()))?;
    let mut messages = tempfile::tempfile().map_err(CommandFailure::NotStarted)?;
    let output = match reader {
        Some(_) => Stdio::piped(),
        None => messages
            .try_clone()
            .map_err(CommandFailure::NotStarted)?
            .into(),
    };
    let mut child = start(command, input, output, &messages).map_err(CommandFailure::NotStarted)?;
    let leader = group.unwrap_or(child.id());
    locked(&CHILDREN).insert(leader);
    let (done, wait) = mpsc::channel::<()>();
    let watchdog = thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let is_late = wait.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
        if is_late {
            platform::kill_group(leader);
        }
        is_late
    });
    if watchdog.is_err() {
        platform::kill_group(leader);
    }
    if let Some((reader, output)) = reader.zip(child.stdout.take()) {
        reader(&mut BufReader::new(output));
    }
    let status = child.wait();
    drop(done);
    locked(&CHILDREN).remove(&leader);
    match (
        watchdog.map_err(CommandFailure::NotStarted)?.join(),
        status.map_err(CommandFailure::NotStarted)?,
    ) {
        (_, status) if status.success() => Ok(()),
        (Ok(true), _) => Err(CommandFailure::TimedOut(limit)),
        (_, status) => Err(CommandFailure::Failed(status, last_words(&mut messages))),
    }
}

fn start(
    command: &mut Command,
    input: &[u8],
    output: Stdio,
    messages: &File,
) -> io::Result<std::process::Child> {
    command.stdin(Stdio::null());
    if !input.is_empty() {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        command.stdin(file);
    }
    command.stdout(output).stderr(messages.try_clone()?);
    let words: Vec<&std::path::Path> = std::iter::once(command.get_program())
        .chain(command.get_args())
        .map(AsRef::as_ref)
        .collect();
    crate::probe::count("spawn", &words);
    command.spawn()
}

fn last_words(messages: &mut File) -> String {
    let mut bytes = Vec::new();
    let length = messages.metadata().map_or(0, |metadata| metadata.len());
    let _ = messages
        .seek(io::SeekFrom::Start(length.saturating_sub(1 << 20)))
        .and_then(|_| messages.read_to_end(&mut bytes));
    fatal_error_in(&bytes).unwrap_or_else(|| {
        let end = &bytes[bytes.len().saturating_sub(MOST_SHOWN)..];
        String::from_utf8_lossy(end).trim().to_owned()
    })
}

/// The line on which PHP says why it died. A long trace follows it, so it is not among the last words.
pub fn fatal_error_in(output: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(output);
    let is_cause = |line: &&str| line.contains("Fatal error: ") || line.contains("Parse error: ");
    let line = text.lines().find(is_cause)?;
    Some(line.trim().chars().take(MOST_SHOWN).collect())
}
