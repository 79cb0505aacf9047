//! Runs the operator's own commands. They come from config.yaml alone, never from a bundle.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::batches::CallBatches;
use crate::config::EnvVariables;
use crate::error::{Error, Result};
use crate::platform;
use crate::process::{self, CommandFailure, OutputReader};
use crate::progress::Progress;
use crate::redact::mask_text;

/// The cause of the error for a command that exited 75, which is `EX_TEMPFAIL` in sysexits.h.
#[derive(Debug, thiserror::Error)]
#[error("it asks to be tried again")]
pub struct TemporaryFailure;

/// Starts every command that the operator has configured, and keeps the tokens of sources from all of them.
pub struct CommandRunner<'a> {
    withheld: Vec<String>,
    pub(super) progress: &'a dyn Progress,
    pub batches: CallBatches,
}

impl<'a> CommandRunner<'a> {
    /// No command gets the `withheld` variables.
    pub fn new(withheld: &[String], progress: &'a dyn Progress) -> Self {
        CommandRunner {
            withheld: withheld.to_vec(),
            progress,
            batches: CallBatches::default(),
        }
    }

    /// `what` names the command in an error. It is stopped, with all that it started, after `timeout`.
    pub fn command<'c>(
        &'c self,
        what: &'c str,
        words: &'c [String],
        timeout: Duration,
    ) -> Invocation<'c> {
        Invocation {
            what,
            words,
            timeout,
            values: &[],
            env: None,
            folder: None,
            runner: self,
            input: &[],
            is_tethered: false,
        }
    }

    /// A command line of the operator's, such as `$EDITOR`, for one file. The caller waits for it.
    pub fn shell_command(&self, line: &str, file: &Path) -> Command {
        let mut command = platform::shell_command(line, file);
        for name in &self.withheld {
            command.env_remove(name);
        }
        command
    }
}

/// One run of a program, with no shell.
pub struct Invocation<'a> {
    what: &'a str,
    words: &'a [String],
    timeout: Duration,
    values: &'a [(&'a str, &'a str)],
    env: Option<&'a EnvVariables>,
    folder: Option<&'a Path>,
    runner: &'a CommandRunner<'a>,
    input: &'a [u8],
    is_tethered: bool,
}

impl<'a> Invocation<'a> {
    /// Each value fills its `{name}` in the words and in `env`, and is also the variable `AGENT_NAME`.
    pub fn values(self, values: &'a [(&'a str, &'a str)]) -> Self {
        Invocation { values, ..self }
    }

    /// Sets and removes variables, as the setting's `env` says.
    pub fn env(self, env: &'a EnvVariables) -> Self {
        Invocation {
            env: Some(env),
            ..self
        }
    }

    /// Runs it in another working directory.
    pub fn in_folder(self, folder: &'a Path) -> Self {
        Invocation {
            folder: Some(folder),
            ..self
        }
    }

    /// Gives it a standard input.
    pub fn input(self, input: &'a [u8]) -> Self {
        Invocation { input, ..self }
    }

    /// Makes it end with this process, even if that is killed.
    pub fn tethered(self) -> Self {
        Invocation {
            is_tethered: true,
            ..self
        }
    }

    /// Runs it. An error holds the end of what it printed.
    pub fn run(&self) -> Result<()> {
        self.run_with(None)
    }

    /// Runs it and gives its standard output, which may hold at most `limit` bytes.
    pub fn output(&self, limit: u64) -> Result<Vec<u8>> {
        let (output, ran) = self.output_anyway(limit);
        ran.map(|()| output)
    }

    /// Like [`Self::output`], and gives what it printed even if it failed.
    pub fn output_anyway(&self, limit: u64) -> (Vec<u8>, Result<()>) {
        let mut output = Vec::new();
        let mut read = Ok(0);
        let ran = self.run_with(Some(&mut |stream| {
            read = stream
                .take(limit.saturating_add(1))
                .read_to_end(&mut output);
        }));
        let result = match (ran, read) {
            // Closing the pipe early may be what made it fail.
            _ if output.len() as u64 > limit => {
                Err(self.failure(&format!("it printed more than {limit} bytes")))
            }
            (Err(error), _) => Err(match process::fatal_error_in(&output) {
                // PHP prints its errors to either stream, or to both.
                Some(cause) if process::fatal_error_in(error.to_string().as_bytes()).is_none() => {
                    error.leaving(&mask_text(&cause))
                }
                _ => error,
            }),
            (_, Err(cause)) => Err(self.failure(&format!("its output cannot be read ({cause})"))),
            (Ok(()), Ok(_)) => Ok(()),
        };
        (output, result)
    }

    fn run_with(&self, reader: Option<OutputReader<'_>>) -> Result<()> {
        let slug = self.values.iter().find(|(name, _)| *name == "slug");
        let agent = slug.map(|(_, slug)| format!(" of {slug}"));
        let task = format!("{}{}", self.what, agent.unwrap_or_default());
        self.runner.progress.working_on(&task);
        let run = match self.is_tethered {
            true => process::run_tethered,
            false => process::run,
        };
        run(&mut self.command(), self.timeout, self.input, reader).map_err(|failure| {
            let error = self.failure(&failure.to_string());
            match failure {
                CommandFailure::Failed(status, _) if status.code() == Some(75) => {
                    error.caused_by(TemporaryFailure)
                }
                _ => error,
            }
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        for word in self.words.iter().skip(1) {
            command.arg(filled(word, self.values));
        }
        if let Some(folder) = self.folder {
            // Some programs trust this variable over the real directory.
            command.current_dir(folder).env("PWD", folder);
        }
        for name in &self.runner.withheld {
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
