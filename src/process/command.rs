//! Runs a child process with a time limit.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::signals::CHILDREN;
use super::{SignalGuard, locked};
use crate::platform;

/// Why a command gave no result.
pub enum CommandFailure {
    NotStarted(io::Error),
    TimedOut(Duration),
    /// With its exit status and the end of what it printed.
    Failed(String, String),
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
    let leader = child.id();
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
        (_, status) => Err(CommandFailure::Failed(
            status.to_string(),
            last_words(&mut messages),
        )),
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
    platform::lead_group(command);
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
        .seek(io::SeekFrom::Start(length.saturating_sub(800)))
        .and_then(|_| messages.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
