//! The one place where an error becomes a message, a hint and an exit code.

use crate::error::{Error, ErrorKind};
use crate::merge::redact::mask_urls;

/// The exit code of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Exit {
    #[default]
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeedsPerson = 3,
}

impl Exit {
    /// This code if the condition holds, else success.
    pub fn when(self, condition: bool) -> Exit {
        if condition { self } else { Exit::Done }
    }

    /// This code, unless it is success. A failure so beats a conflict.
    pub fn or(self, other: Exit) -> Exit {
        if self == Exit::Done { other } else { self }
    }
}

/// An error as it is told, with its secrets masked.
pub struct Failure {
    pub message: String,
    pub hint: Option<String>,
    pub exit: Exit,
}

impl Failure {
    /// Joins the context that the program has added to the library's error, which decides the hint and the code.
    pub fn of(error: &anyhow::Error) -> Failure {
        let mut parts = Vec::new();
        for cause in error.chain() {
            parts.push(cause.to_string());
            // The library's message already tells its own causes.
            if cause.is::<Error>() {
                break;
            }
        }
        let known = error.downcast_ref::<Error>();
        let exit = match known.map(Error::kind) {
            Some(ErrorKind::Usage) => Exit::Usage,
            _ => Exit::Failed,
        };
        Failure {
            message: mask_urls(&parts.join(": ")),
            hint: known.and_then(Error::hint).map(mask_urls),
            exit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_comes_first_and_the_librarys_hint_and_kind_outlive_it() {
        let cause = std::io::Error::other("no such flag");
        let error = Error::usage("bad line: no such flag")
            .with_hint("see --help")
            .caused_by(cause);
        let failure = Failure::of(&anyhow::Error::new(error).context("in the plan"));
        assert_eq!(failure.message, "in the plan: bad line: no such flag");
        assert_eq!(
            (failure.hint.as_deref(), failure.exit),
            (Some("see --help"), Exit::Usage)
        );
    }
}
