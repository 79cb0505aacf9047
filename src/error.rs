//! The one error type: what could not be done, why, and what to try next.

use std::io;
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller may do differently about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Failed,
    /// The command line is wrong.
    Usage,
    /// A remote gave no usable answer, so the last good copy may stand in.
    Unreachable,
    /// A source has nothing at the path that was asked for.
    Absent,
    /// The ledger is not as it was written.
    Damaged,
    /// A file changed between plan and write, so planning again may succeed.
    Stale,
}

/// Work that could not be done. A conflict is a result, never an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Error {
            kind: ErrorKind::Failed,
            message: message.into(),
            hint: None,
        }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Error::new(message).of_kind(ErrorKind::Usage)
    }

    pub(crate) fn unreachable(message: impl Into<String>) -> Self {
        Error::new(message).of_kind(ErrorKind::Unreachable)
    }

    pub(crate) fn stale(message: impl Into<String>) -> Self {
        Error::new(message)
            .of_kind(ErrorKind::Stale)
            .with_hint("run the command again")
    }

    pub(crate) fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "free some disk space, then run it again"
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                "check the owner and permissions of that path, then run it again"
            }
            _ => "check that path, then run the command again",
        };
        Error::new(format!("cannot {action} {}: {cause}", path.display())).with_hint(hint)
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Error { kind, ..self }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Error {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Says what the error is about, ahead of the message.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Error {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }

    /// Says what state things were left in, after the message.
    pub(crate) fn leaving(self, state: &str) -> Self {
        Error {
            message: format!("{}; {state}", self.message),
            ..self
        }
    }

    /// The next step to try, where one is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

/// Names the path and the action in an I/O error.
pub(crate) trait IoContext<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

/// A hint that names up to three of `known` that are nearest to a mistyped word.
pub(crate) fn did_you_mean<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let mut near: Vec<(usize, &str)> = known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(word, name), name))
        .filter(|(distance, name)| {
            *distance <= (word.len() / 3).clamp(1, 4) || (word.len() > 2 && name.contains(word))
        })
        .collect();
    near.sort_unstable();
    near.dedup();
    let names: Vec<String> = near
        .iter()
        .take(3)
        .map(|(_, name)| format!("`{name}`"))
        .collect();
    (!names.is_empty()).then(|| format!("did you mean {}?", names.join(" or ")))
}
