//! Runs the operator's own commands. They come from config.yaml alone, never from a bundle.

use std::io::Read;
use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::merge::redact::mask_text;
use crate::process::{self, Reader};
use crate::store::config::Variables;

/// One run of a program, with no shell.
pub struct Invocation<'a> {
    what: &'a str,
    words: &'a [String],
    timeout: Duration,
    values: &'a [(&'a str, &'a str)],
    env: Option<&'a Variables>,
    withheld: &'a [String],
    input: &'a [u8],
}

impl<'a> Invocation<'a> {
    /// `what` names the command in an error. It is stopped, with all that it started, after `timeout`.
    pub fn new(what: &'a str, words: &'a [String], timeout: Duration) -> Self {
        Invocation {
            what,
            words,
            timeout,
            values: &[],
            env: None,
            withheld: &[],
            input: &[],
        }
    }

    /// Each value fills its `{name}` in the words and in `env`, and is also the variable `AGENT_NAME`.
    pub fn values(self, values: &'a [(&'a str, &'a str)]) -> Self {
        Invocation { values, ..self }
    }

    /// Sets and removes variables, as the setting's `env` says.
    pub fn env(self, env: &'a Variables) -> Self {
        Invocation {
            env: Some(env),
            ..self
        }
    }

    /// Keeps these variables of ours from it, unless `env` sets them.
    pub fn without(self, withheld: &'a [String]) -> Self {
        Invocation { withheld, ..self }
    }

    /// Gives it a standard input.
    pub fn input(self, input: &'a [u8]) -> Self {
        Invocation { input, ..self }
    }

    /// Runs it. An error holds the end of what it printed.
    pub fn run(&self) -> Result<()> {
        self.run_with(None)
    }

    /// Runs it and gives its standard output, which may hold at most `limit` bytes.
    pub fn output(&self, limit: u64) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        let mut read = Ok(0);
        let ran = self.run_with(Some(&mut |stream| {
            read = stream
                .take(limit.saturating_add(1))
                .read_to_end(&mut output);
        }));
        // Closing the pipe early may be what made it fail.
        if output.len() as u64 > limit {
            return Err(self.failure(&format!("it printed more than {limit} bytes")));
        }
        ran?;
        read.map_err(|cause| self.failure(&format!("its output cannot be read ({cause})")))?;
        Ok(output)
    }

    fn run_with(&self, reader: Option<Reader<'_>>) -> Result<()> {
        process::run(&mut self.command(), self.timeout, self.input, reader)
            .map_err(|failure| self.failure(&failure.to_string()))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        for word in self.words.iter().skip(1) {
            command.arg(filled(word, self.values));
        }
        for name in self.withheld {
            command.env_remove(name);
        }
        for (name, value) in self.values {
            command.env(format!("AGENT_{}", name.to_uppercase()), value);
        }
        for (name, value) in self.env.into_iter().flatten() {
            match value {
                Some(value) => command.env(name, filled(value, self.values)),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn program(&self) -> String {
        let first = self.words.first().map_or("", String::as_str);
        filled(first, self.values)
    }

    fn failure(&self, reason: &str) -> Error {
        let (what, program) = (self.what, self.program());
        Error::new(format!(
            "{what} (`{program}`) failed: {}",
            mask_text(reason)
        ))
    }
}

/// Fills each `{name}` in one pass, so that a value which holds another name stays as it is.
fn filled(word: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = word.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && let Some((_, value)) = values.iter().find(|(known, _)| *known == name)
        {
            text.push_str(value);
            text.push_str(rest);
        } else {
            text.push('{');
            text.push_str(piece);
        }
    }
    text
}
