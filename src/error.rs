//! The one error type: what could not be done, why, and what to try next.

use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it. Later versions may add kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request itself is wrong, such as an address that does not parse.
    Usage,
    /// No agent, bundle, file or field has the name that was given.
    NotFound,
    /// A bundle, a live file or a file of settings is not what it should be.
    Invalid,
    /// A remote gave no usable answer. Trying later may succeed.
    Unreachable,
    /// A file changed between plan and write. Planning again may succeed.
    Stale,
    /// The ledger is not as it was written.
    Damaged,
    /// A file or folder could not be read or written.
    Io,
    /// Any other failure.
    Failed,
}

/// Work that could not be done. A conflict is a result, never an error.
///
/// The message is complete by itself. Where another error caused it, that one is the
/// [`source`](std::error::Error::source), for a caller that wants to look at its type.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) kind: ErrorKind,
    message: String,
    hint: Option<String>,
    #[source]
    cause: Option<SharedCause>,
}

/// Shared, because one failed fetch is the answer for every agent that asked for it.
#[derive(Clone, Debug)]
struct SharedCause(Arc<dyn std::error::Error + Send + Sync>);

impl Deref for SharedCause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Error {
            kind: ErrorKind::Failed,
            message: message.into(),
            hint: None,
            cause: None,
        }
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Error::new(message).of_kind(ErrorKind::NotFound)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Error::new(message).of_kind(ErrorKind::Invalid)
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
        // The caller keeps its error, and one from the system is rebuilt exactly from its number.
        let copy = match cause.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        Error::new(format!("cannot {action} {}: {cause}", path.display()))
            .of_kind(ErrorKind::Io)
            .with_hint(hint)
            .caused_by(copy)
    }

    pub(crate) fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Error {
            cause: Some(SharedCause(Arc::new(cause))),
            ..self
        }
    }

    pub(crate) fn is_caused_by<E: std::error::Error + 'static>(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.is::<E>())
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

    /// Passes the message and the hint through `reword`, as masking does.
    pub(crate) fn reworded(self, reword: impl Fn(&str) -> String) -> Self {
        Error {
            message: reword(&self.message),
            hint: self.hint.as_deref().map(reword),
            ..self
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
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
