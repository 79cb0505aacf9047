//! Compares all that a command gave back with a snapshot that stands beside the command.
//!
//! After a change of wording, `cargo insta test --review` shows each difference and rewrites the snapshots.

use std::fmt;

use crate::support::{PROJECT, Run};

/// Patterns for what differs from run to run, each with its replacement.
const FILTERS: [(&str, &str); 9] = [
    (r"(/[^/\s'`]+)*?/\.tmp[A-Za-z0-9]{6}", "[ROOT]"),
    (r"\[ROOT\]/agent-[A-Za-z0-9]{6}/", "[TEMPORARY]/"),
    (r"(?m) +$", ""),
    (r"\b[0-9a-f]{40}([0-9a-f]{24})?\b", "[HASH]"),
    (r"\b1\d{9}\b", "[TIME]"),
    (r"\b[0-9a-f]{8}\b", "[COMMIT]"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[DATE AND TIME ]"),
    (r"\b\d+[smhd] ago\b", "[AGE] ago"),
    (r"127\.0\.0\.1:\d+", "[SERVER]"),
];

/// Checks the exit code, standard output and standard error of a [`Run`], and gives the run back.
macro_rules! assert_output {
    ($run:expr, @$snapshot:literal) => {{
        let run = $run;
        let _filters = $crate::snapshot::settings().bind_to_scope();
        insta::assert_snapshot!(run, @$snapshot);
        run
    }};
}

pub(crate) use assert_output;

pub fn settings() -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    settings.set_filters(FILTERS);
    settings
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => writeln!(out, "exit: {code}")?,
            None => writeln!(out, "ended by a signal")?,
        }
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(out, "--- {name}")?;
                write!(out, "{}", text.replace(PROJECT, "[PROJECT]"))?;
            }
        }
        Ok(())
    }
}
