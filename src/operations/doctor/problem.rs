//! One finding of `doctor`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;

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

    /// This problem, after a treatment that always succeeds.
    pub(super) fn after(self, treatment: RepairMode) -> Problem {
        Problem {
            repaired: treatment == RepairMode::Repair,
            ..self
        }
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Problem {
        Problem::new(
            error,
            error
                .hint()
                .unwrap_or("correct that, then run `agent doctor` again"),
        )
    }
}
