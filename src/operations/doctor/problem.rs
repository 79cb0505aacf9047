//! One finding of `doctor`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::wording::PROGRAM;

/// What `doctor` does about the faults that it can put right.
#[derive(Clone, Copy, PartialEq)]
pub enum RepairMode {
    Report,
    Repair,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub problem: String,
    pub remedy: String,
    /// `--repair` has put it right.
    pub repaired: bool,
}

impl Problem {
    pub(super) fn new(problem: impl ToString, remedy: impl ToString) -> Problem {
        Problem {
            problem: problem.to_string(),
            remedy: remedy.to_string(),
            repaired: false,
        }
    }

    /// Marks the problem as repaired under `--repair`, for a repair that cannot fail.
    pub(super) fn after(self, mode: RepairMode) -> Problem {
        Problem {
            repaired: mode == RepairMode::Repair,
            ..self
        }
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Problem {
        let fallback = format!("correct that, then run `{PROGRAM} doctor` again");
        Problem::new(error, error.hint().unwrap_or(&fallback))
    }
}
