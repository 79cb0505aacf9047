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

const SETTINGS: [&str; 6] = [
    "protocol.ext.allow=never",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.recurseSubmodules=false",
    "log.showSignature=false",
];

/// Answers from the environment, so that the secret is in no argument and no file.
const HELPER: &str =
    r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$AGENT_GIT_USER" "$AGENT_GIT_PASSWORD"; }; f"#;

pub fn is_git_installed() -> bool {
    process::run(Command::new("git").arg("--version"), Duration::from_secs(10), &[], None).is_ok()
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
        command.current_dir(folder).envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never"), ("LC_ALL", "C")]);
        // ssh prompts on the terminal whatever git is told, unless it must use a helper, and that one fails.
        command.envs([("GIT_ASKPASS", ""), ("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force")]);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        let stall = self.config.network.timeout.0.as_secs().max(1);
        let stall = ["http.lowSpeedLimit=1".to_owned(), format!("http.lowSpeedTime={stall}")];
        command.args(SETTINGS.into_iter().chain(stall.iter().map(String::as_str)).flat_map(|setting| ["-c", setting]));
        if let Some((origin, secret)) = url.and_then(|url| credentials::origin(url).zip(self.credentials.for_url(url)))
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
        Git { sources: self, command, limit: self.config.network.download_timeout.0, url }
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
        let (mut output, most) =
            (Vec::new(), (self.sources.config.limits.files as u64).saturating_mul(400).max(64 << 20));
        let finished = self.run(&[], &mut |stream| drop(stream.take(most).read_to_end(&mut output)));
        if output.len() as u64 == most {
            return Err(Error::new("git lists more than the limit of files")
                .with_hint("if you trust it, raise `limits.files` in config.yaml"));
        }
        finished.map(|()| output)
    }

    pub fn run(mut self, input: &[u8], reader: Reader<'_>) -> Result<()> {
        process::run(&mut self.command, self.limit, input, Some(reader)).map_err(|failure| {
            let subject = self.url.map_or("git failed".to_owned(), |url| format!("cannot reach {url}"));
            let (cause, hint) = match failure {
                Failure::NotStarted(cause) => (format!("git cannot be run ({cause})"), "install git; only git sources need it"),
                Failure::TimedOut(limit) => (
                    format!("no answer in {}", humantime::format_duration(limit)),
                    "check the network, and that ssh connects without a prompt; `network.timeout` in config.yaml sets the limit",
                ),
                Failure::Failed(status, said) => {
                    let line = said.lines().find(|line| !line.starts_with("warning:") && !line.starts_with("hint:")).unwrap_or(&status);
                    (line.trim_start_matches("fatal: ").to_owned(), "check the address and the network; a private one needs a git credential helper or --token-env")
                }
            };
            Error::unreachable(self.sources.credentials.scrub(&format!("{subject}: {cause}"))).with_hint(hint)
        })
    }
}
