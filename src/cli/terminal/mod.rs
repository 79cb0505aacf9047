//! Everything that goes to standard error: messages, log lines, progress and questions.

pub mod logging;
pub mod progress;
pub mod prompts;

use std::io::Write;

use crate::cli::escape::safe_lines;
use crate::cli::text::style::{CYAN, DIM, RED, YELLOW, paint};

/// The kind of a message on standard error.
#[derive(Clone, Copy)]
pub enum MessageKind {
    Error,
    Warning,
    Hint,
    Note,
    Debug,
    Trace,
}

/// Writes a message to standard error, above the progress line. Any thread may call it.
pub fn say(kind: MessageKind, message: &str) {
    let label = match kind {
        MessageKind::Error => paint(RED.bold(), "error:"),
        MessageKind::Warning => paint(YELLOW.bold(), "warning:"),
        MessageKind::Hint => paint(CYAN.bold(), "hint:"),
        MessageKind::Note => paint(DIM, "note:"),
        MessageKind::Debug => paint(DIM, "debug:"),
        MessageKind::Trace => paint(DIM, "trace:"),
    };
    // Later lines are indented, so that text from a file cannot pass for a message of ours.
    let line = format!("{label} {}\n", safe_lines(message).replace('\n', "\n  "));
    // If standard error is closed, there is nobody to tell.
    let _ = progress::suspend(|| anstream::stderr().write_all(line.as_bytes()));
}

/// Writes an error, and the hint that goes with it.
pub fn say_error(message: &str, hint: Option<&str>) {
    say(MessageKind::Error, message);
    if let Some(hint) = hint {
        say(MessageKind::Hint, hint);
    }
}
