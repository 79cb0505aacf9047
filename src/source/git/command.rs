//! The one place that runs git: with the caller's repository shut out, prompts off, and a time
//! limit.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tracing::debug;

use super::failure::{FailureCause, gist};
use crate::error::Error;
use crate::process::{self, CommandFailure, OutputReader};
use crate::source::address::Source;
use crate::source::context::FetchContext;
use crate::source::credentials::{self, Credential};
use crate::source::network::Retry;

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

const VARIABLES: [(&str, &str); 6] = [
    // With a server of plain files, git would fetch what it lacks from within a fetch, without end.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_DEFAULT_REF_FORMAT", "files"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("LC_ALL", "C"),
];

const SETTINGS: [&str; 9] = [
    "protocol.ext.allow=never",
    "core.hooksPath=/dev/null",
    // A repository of ours that a power cut has damaged is thrown away.
    "core.fsync=none",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.recurseSubmodules=false",
    "fetch.writeCommitGraph=false",
    "log.showSignature=false",
    "log.follow=false",
];

/// While a server packs, it sends five bytes every five seconds, which curl rounds down to no speed
/// at all. So a fetch may seem stalled for this many times `network.timeout`.
const PACKING_PATIENCE: u64 = 10;

/// Answers from the environment, so that the secret is in no argument and no file.
const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$AGENT_GIT_USER" "$AGENT_GIT_PASSWORD"; }; f"#;

/// A failed git command.
pub struct GitError {
    pub cause: FailureCause,
    pub error: Error,
}

impl From<GitError> for Error {
    fn from(failure: GitError) -> Error {
        failure.error
    }
}

/// A git command that is being put together.
pub struct GitCommand<'c> {
    context: FetchContext<'c>,
    command: Command,
    input: Vec<u8>,
    limit: Duration,
    remote: Option<&'c Source>,
}

impl<'c> GitCommand<'c> {
    /// A command in `folder` that reaches no remote.
    pub fn local(context: FetchContext<'c>, folder: &Path) -> GitCommand<'c> {
        let mut command = Command::new("git");
        command.current_dir(folder).envs(VARIABLES);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        // git passes its environment on to ssh and to credential helpers, whatever the origin.
        for variable in context.credentials.token_variables() {
            command.env_remove(variable);
        }
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        GitCommand {
            context,
            command,
            input: Vec::new(),
            limit: context.config.network.download_timeout.0,
            remote: None,
        }
    }

    /// A command in `folder` that reaches `source`, with the secret that is meant for it.
    pub fn remote(context: FetchContext<'c>, folder: &Path, source: &'c Source) -> GitCommand<'c> {
        let stall = context.config.network.timeout.0.as_secs().max(1) * PACKING_PATIENCE;
        let mut git = GitCommand::local(context, folder)
            .setting("http.lowSpeedLimit=1")
            .setting(&format!("http.lowSpeedTime={stall}"));
        git.remote = Some(source);
        // ssh prompts on the terminal whatever git is told, unless it must use a helper.
        if std::env::var("SSH_ASKPASS_REQUIRE").as_deref() != Ok("force") {
            git.command
                .envs([("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force")]);
        }
        // Downloads read this variable in either case, and git only in lower case.
        if std::env::var_os("http_proxy").is_none()
            && let Some(proxy) = std::env::var_os("HTTP_PROXY")
        {
            git.command.env("http_proxy", proxy);
        }
        let url = source.location();
        match (
            credentials::origin(&url),
            context.credentials.for_request(source, &url),
        ) {
            (Some(origin), Some(secret)) => git.with_secret(&origin, secret),
            _ => git,
        }
    }

    fn with_secret(mut self, origin: &str, secret: Credential) -> Self {
        let (user, password) = secret.into_login();
        self.command
            .envs([("AGENT_GIT_USER", user), ("AGENT_GIT_PASSWORD", password)]);
        // The empty setting silences the user's own helpers, which would store the secret. After a
        // redirect git asks again, by origin.
        self.setting(&format!("credential.{origin}.helper="))
            .setting(&format!("credential.{origin}.helper={HELPER}"))
    }

    /// Adds `KEY=VALUE` to git's configuration. It must come before the subcommand.
    pub fn setting(self, setting: &str) -> Self {
        self.args(["-c", setting])
    }

    pub fn args<'a>(mut self, args: impl IntoIterator<Item = &'a str>) -> Self {
        self.command.args(args);
        self
    }

    /// Gives the command these lines on its standard input.
    pub fn input<'a>(mut self, lines: impl IntoIterator<Item = &'a str>) -> Self {
        for line in lines {
            self.input.extend(line.bytes());
            self.input.push(b'\n');
        }
        self
    }

    /// Replaces the time limit, which is otherwise that of a download.
    pub fn within(self, limit: Duration) -> Self {
        GitCommand { limit, ..self }
    }

    /// All that the command prints, up to a size that no honest answer reaches.
    pub fn output(mut self) -> Result<Vec<u8>, GitError> {
        let Some(source) = self.remote else {
            return self.collect();
        };
        let network = self.context.network;
        if let Err(error) = network.check_online(source) {
            let cause = FailureCause::Outage;
            return Err(GitError { cause, error });
        }
        network.call(source, || self.collect(), should_retry)
    }

    /// The output of a command that prints ids and refs.
    pub fn text(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.output()?).into_owned())
    }

    /// Hands the output to `reader` as it comes.
    pub fn stream(&mut self, reader: OutputReader<'_>) -> Result<(), GitError> {
        debug!("git {}", self.shown_arguments());
        process::run(&mut self.command, self.limit, &self.input, Some(reader))
            .map_err(|failure| self.explain(failure))
            .inspect_err(|failure| debug!(cause = ?failure.cause, "{}", failure.error))
    }

    /// Joins the arguments for the log. Of the settings, only the remote's URL tells anything.
    fn shown_arguments(&self) -> String {
        let all = self.command.get_args().map(|word| word.to_string_lossy());
        let mut is_setting = false;
        let shown = all.filter(|word| {
            let was_setting = std::mem::replace(&mut is_setting, word == "-c");
            !is_setting && (!was_setting || word.contains(".url="))
        });
        self.context
            .credentials
            .scrub(&Vec::from_iter(shown).join(" "))
    }

    fn collect(&mut self) -> Result<Vec<u8>, GitError> {
        let files = self.context.config.limits.files as u64;
        let most = files.saturating_mul(400).max(64 << 20);
        let mut output = Vec::new();
        let finished = self.stream(&mut |stream| {
            // A pipe fails only when git does, and that is reported below.
            let _ = stream.take(most).read_to_end(&mut output);
        });
        if output.len() as u64 == most {
            let error = Error::new("git lists more than the limit of files")
                .with_hint("if you trust it, raise `limits.files` in config.yaml");
            let cause = FailureCause::Refused;
            return Err(GitError { cause, error });
        }
        finished.map(|()| output)
    }

    fn explain(&self, failure: CommandFailure) -> GitError {
        let (cause, error) = match failure {
            CommandFailure::NotStarted(reason) => {
                let error = Error::unreachable(format!("git cannot be run: {reason}"))
                    .with_hint("install git, or put it on PATH; only git sources need it");
                (FailureCause::Outage, error)
            }
            CommandFailure::TimedOut(limit) => (FailureCause::Outage, self.timed_out(limit)),
            CommandFailure::Failed(status, said) => {
                let cause = match self.remote {
                    Some(source) => FailureCause::of(&said, &source.location()),
                    None => FailureCause::Unknown,
                };
                (
                    cause,
                    self.failed(cause, gist(&said).unwrap_or(&status.to_string())),
                )
            }
        };
        GitError { cause, error }
    }

    fn timed_out(&self, limit: Duration) -> Error {
        let reason = format!("no answer in {}", humantime::format_duration(limit));
        let key = if limit == self.context.config.network.timeout.0 {
            "timeout"
        } else {
            "download_timeout"
        };
        Error::unreachable(self.message("cannot reach", &reason)).with_hint(format!(
            "check the network, and that ssh connects without a prompt; `network.{key}` in \
             config.yaml sets the limit"
        ))
    }

    fn failed(&self, cause: FailureCause, reason: &str) -> Error {
        let url = self.remote.and_then(Source::url);
        let is_web = url.and_then(credentials::origin).is_some();
        let refused = Error::new(self.message("cannot read", reason));
        let unreachable = Error::unreachable(self.message("cannot reach", reason));
        match cause {
            FailureCause::Refused if is_web => refused.with_hint(
                "check the address; a private one needs a git credential helper, --token-env, or \
                 `network.tokens` in config.yaml",
            ),
            FailureCause::Refused => refused
                .with_hint("check the address, and that ssh has a key for it that needs no prompt"),
            FailureCause::UnknownHostKey => refused.with_hint(
                "connect to the host once with ssh, and check the key that it shows before you \
                 accept it",
            ),
            _ if reason.contains("certificate") => unreachable.with_hint(
                "if the certificate is private, name it or its authority in GIT_SSL_CAINFO",
            ),
            _ => unreachable.with_hint("check the address, the network and any proxy"),
        }
    }

    fn message(&self, failed_to: &str, reason: &str) -> String {
        let message = match self.remote.and_then(Source::url) {
            Some(url) => format!("{failed_to} {url}: {reason}"),
            None => format!("git failed: {reason}"),
        };
        self.context.credentials.scrub(&message)
    }
}

fn should_retry(failure: &GitError) -> Retry {
    match failure.cause {
        FailureCause::Interrupted => Retry::Soon,
        _ => Retry::No,
    }
}
