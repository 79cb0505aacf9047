//! Reads what git, ssh and forges say when they fail, since git's exit status tells nothing.

use crate::source::network::{is_busy, is_refusal};

/// Why git failed, as far as it decides what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// The remote answered, and said no. Waiting will not help, so no old copy may hide it.
    Refused,
    /// ssh does not know the host's key, or knows another.
    UnknownHostKey,
    /// The remote does not have the object.
    NoSuchObject,
    /// The remote hands out no shallow history, or no object by its id.
    Unsupported,
    /// A dropped connection or a busy server, which often passes at once.
    Interrupted,
    /// No answer, and none is likely soon.
    Outage,
    /// Anything else, which may be damage on our side.
    Unknown,
}

/// Lower-case substrings of git's messages. The first match decides.
const PATTERNS: [(&str, FailureCause); 30] = [
    ("rate limit", FailureCause::Outage),
    ("host key verification failed", FailureCause::UnknownHostKey),
    ("does not support shallow", FailureCause::Unsupported),
    ("does not support --depth", FailureCause::Unsupported),
    ("unadvertised object", FailureCause::Unsupported),
    ("not our ref", FailureCause::NoSuchObject),
    ("' not found", FailureCause::Refused),
    ("repository not found", FailureCause::Refused),
    (
        "could not be found or you don't have",
        FailureCause::Refused,
    ),
    ("does not exist or you do not have", FailureCause::Refused),
    ("repository does not exist", FailureCause::Refused),
    ("cannot find repository", FailureCause::Refused),
    ("access denied", FailureCause::Refused),
    ("authentication failed", FailureCause::Refused),
    ("too many authentication failures", FailureCause::Refused),
    ("could not read username", FailureCause::Refused),
    ("could not read password", FailureCause::Refused),
    ("permission denied (", FailureCause::Refused),
    ("operation too slow", FailureCause::Outage),
    ("timed out", FailureCause::Outage),
    ("could not resolve", FailureCause::Outage),
    ("failed to connect", FailureCause::Outage),
    ("connection refused", FailureCause::Outage),
    ("repository corruption on the remote", FailureCause::Outage),
    ("_exchange_identification", FailureCause::Interrupted),
    ("connection reset", FailureCause::Interrupted),
    ("connection closed", FailureCause::Interrupted),
    ("empty reply from server", FailureCause::Interrupted),
    ("unexpected disconnect", FailureCause::Interrupted),
    ("early eof", FailureCause::Interrupted),
];

impl FailureCause {
    /// The cause that git's messages show, for a command that went to `url`.
    pub fn of(stderr: &str, url: &str) -> FailureCause {
        let stderr = stderr.to_lowercase();
        if let Some((_, cause)) = PATTERNS
            .iter()
            .find(|(pattern, _)| stderr.contains(pattern))
        {
            return *cause;
        }
        if let Some(status) = http_status(&stderr) {
            return match status {
                _ if is_refusal(status) => FailureCause::Refused,
                _ if is_busy(status) => FailureCause::Interrupted,
                _ => FailureCause::Outage,
            };
        }
        if stderr.contains("does not appear to be a git repository") {
            // Over ssh a host has said so. A local path may be on a disk that is not mounted.
            let is_ssh = url.starts_with("ssh://") || !url.contains("://");
            return if is_ssh {
                FailureCause::Refused
            } else {
                FailureCause::Outage
            };
        }
        FailureCause::Unknown
    }
}

fn http_status(stderr: &str) -> Option<u16> {
    let (_, rest) = stderr.split_once("returned error: ")?;
    rest.get(..3)?.parse().ok()
}

/// The line of git's messages that gives the cause.
pub fn gist(stderr: &str) -> Option<&str> {
    if stderr.contains("could not read Username") || stderr.contains("could not read Password") {
        return Some("it needs a login, or does not exist");
    }
    let line = stderr
        .lines()
        .map(without_label)
        .find(|line| is_informative(line))?;
    // The caller names the address already.
    if let Some(rest) = line.strip_prefix("unable to access '")
        && let Some((_, cause)) = rest.split_once("': ")
    {
        return Some(cause);
    }
    Some(line)
}

fn without_label(line: &str) -> &str {
    let line = line.trim_start_matches("remote:").trim();
    line.trim_start_matches("fatal: ")
}

/// Forges frame their message with rules and blank lines, and git and ssh add asides.
fn is_informative(line: &str) -> bool {
    let is_aside = ["warning:", "Warning:", "hint:"]
        .iter()
        .any(|start| line.starts_with(start));
    !is_aside && line.contains(char::is_alphanumeric)
}
