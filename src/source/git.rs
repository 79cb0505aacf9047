//! The one place that runs git: with the caller's repository shut out, prompts off, and a time limit.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::Sources;
use super::credentials::{self, Secret};
use crate::error::{Error, Result};
use crate::process::{self, Failure, Reader};

/// A git hook sets these, and with them our commands would act on the hook's repository.
const REPOSITORY_VARIABLES: [&str; 15] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const SETTINGS: [&str; 7] = [
    "protocol.ext.allow=never",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.recurseSubmodules=false",
    "log.showSignature=false",
    "log.follow=false",
];

/// Answers from the environment, so that the secret is in no argument and no file.
const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$AGENT_GIT_USER" "$AGENT_GIT_PASSWORD"; }; f"#;

pub fn is_git_installed() -> bool {
    process::run(
        Command::new("git").arg("--version"),
        Duration::from_secs(10),
        &[],
        None,
    )
    .is_ok()
}

pub(super) struct Git<'s> {
    sources: &'s Sources<'s>,
    command: Command,
    limit: Duration,
    /// The remote, if the command reaches one.
    url: Option<&'s str>,
}

impl Sources<'_> {
    /// A command in `folder`, which is a repository of ours, a checkout that is only read, or none at all.
    pub(super) fn git<'s>(&'s self, folder: &Path, url: Option<&'s str>) -> Git<'s> {
        let mut command = Command::new("git");
        command.current_dir(folder).envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GCM_INTERACTIVE", "never"),
            ("LC_ALL", "C"),
        ]);
        // ssh prompts on the terminal whatever git is told, unless it must use a helper, and that one fails.
        command.envs([
            ("GIT_ASKPASS", ""),
            ("SSH_ASKPASS", "false"),
            ("SSH_ASKPASS_REQUIRE", "force"),
        ]);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        let stall = self.config.network.timeout.0.as_secs().max(1);
        let stall = [
            "http.lowSpeedLimit=1".to_owned(),
            format!("http.lowSpeedTime={stall}"),
        ];
        command.args(
            SETTINGS
                .into_iter()
                .chain(stall.iter().map(String::as_str))
                .flat_map(|setting| ["-c", setting]),
        );
        if let Some((origin, secret)) =
            url.and_then(|url| credentials::origin(url).zip(self.credentials.for_url(url)))
        {
            let (user, password) = match secret {
                Secret::Token(token) => ("x-access-token".to_owned(), token),
                Secret::Login(user, password) => (user, password),
            };
            // The first setting silences the user's own helpers, which would store the secret. Git asks again, by
            // origin, after a redirect.
            command.args([
                "-c",
                &format!("credential.{origin}.helper="),
                "-c",
                &format!("credential.{origin}.helper={HELPER}"),
            ]);
            command.envs([("AGENT_GIT_USER", user), ("AGENT_GIT_PASSWORD", password)]);
        }
        Git {
            sources: self,
            command,
            limit: self.config.network.download_timeout.0,
            url,
        }
    }
}

impl Git<'_> {
    pub fn args<'a>(mut self, args: impl IntoIterator<Item = &'a str>) -> Self {
        self.command.args(args);
        self
    }

    pub fn within(self, limit: Duration) -> Self {
        Git { limit, ..self }
    }

    /// All that the command prints, up to a size that no honest answer reaches.
    pub fn output(self) -> Result<Vec<u8>> {
        let (mut output, most) = (
            Vec::new(),
            (self.sources.config.limits.files as u64)
                .saturating_mul(400)
                .max(64 << 20),
        );
        let finished = self.run(&[], &mut |stream| {
            drop(stream.take(most).read_to_end(&mut output))
        });
        if output.len() as u64 == most {
            return Err(Error::new("git lists more than the limit of files")
                .with_hint("if you trust it, raise `limits.files` in config.yaml"));
        }
        finished.map(|()| output)
    }

    pub fn run(mut self, input: &[u8], reader: Reader<'_>) -> Result<()> {
        self.attempt(input, reader)
            .map_err(|failure| self.explain(failure))
    }

    /// Whether the command succeeded. A remote that stalls or refuses is an error, since asking again is no use.
    pub fn succeeds(mut self) -> Result<bool> {
        match self.attempt(&[], &mut |stream| {
            drop(std::io::copy(stream, &mut std::io::sink()))
        }) {
            Ok(()) => Ok(true),
            Err(Failure::Failed(_, said))
                if !is_refusal(&said) && !said.contains("Operation too slow") =>
            {
                Ok(false)
            }
            Err(failure) => Err(self.explain(failure)),
        }
    }

    fn attempt(&mut self, input: &[u8], reader: Reader<'_>) -> Result<(), Failure> {
        process::run(&mut self.command, self.limit, input, Some(reader))
    }

    fn explain(&self, failure: Failure) -> Error {
        let scrubbed = |subject: &str, cause: &str| {
            let subject = self
                .url
                .map_or("git failed".to_owned(), |url| format!("{subject} {url}"));
            self.sources
                .credentials
                .scrub(&format!("{subject}: {cause}"))
        };
        match failure {
            Failure::NotStarted(cause) => Error::unreachable(format!("git cannot be run: {cause}"))
                .with_hint("install git, or put it on PATH; only git sources need it"),
            Failure::TimedOut(limit) => {
                let cause = format!("no answer in {}", humantime::format_duration(limit));
                let key = if limit == self.sources.config.network.timeout.0 {
                    "timeout"
                } else {
                    "download_timeout"
                };
                Error::unreachable(scrubbed("cannot reach", &cause)).with_hint(format!(
                    "check the network, and that ssh connects without a prompt; `network.{key}` in config.yaml sets the limit"
                ))
            }
            Failure::Failed(status, said) if self.url.is_some() && is_refusal(&said) => {
                let cause = match said.contains("could not read Username") {
                    true => "it needs a login, or does not exist",
                    false => gist(&said).unwrap_or(&status),
                };
                Error::new(scrubbed("cannot read", cause)).with_hint(match self.url.and_then(credentials::origin) {
                    Some(_) => "check the address; a private one needs a git credential helper, --token-env, or `network.tokens` in config.yaml",
                    None => "check the address, and that ssh has a key for it that needs no prompt",
                })
            }
            Failure::Failed(status, said) => {
                Error::unreachable(scrubbed("cannot reach", gist(&said).unwrap_or(&status)))
                    .with_hint("check the address, the network and any proxy")
            }
        }
    }
}

/// Whether the remote answered, and said no. That will not pass by waiting, so no old copy may hide it.
fn is_refusal(said: &str) -> bool {
    let said = said.to_lowercase();
    let status = said
        .split_once("returned error: ")
        .and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    let signs = [
        "' not found",
        "repository not found",
        "authentication failed",
        "could not read username",
        "permission denied (",
    ];
    status.is_some_and(super::http::is_refusal) || signs.iter().any(|sign| said.contains(sign))
}

/// The line of git's messages that gives the cause.
fn gist(said: &str) -> Option<&str> {
    let is_aside = |line: &str| {
        ["warning:", "Warning:", "hint:"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let line = said
        .lines()
        .find(|line| !line.is_empty() && !is_aside(line))?
        .trim_start_matches("fatal: ");
    // The caller names the address already.
    let after_address = line
        .strip_prefix("unable to access '")
        .and_then(|rest| rest.split_once("': "));
    Some(after_address.map_or(line, |(_, cause)| cause).trim_end())
}
