//! The exit codes.

/// The exit code of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CommandExit {
    #[default]
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeedsPerson = 3,
}

impl CommandExit {
    /// Returns this code if the condition holds, else success.
    pub fn when(self, condition: bool) -> CommandExit {
        if condition { self } else { CommandExit::Done }
    }

    /// Returns this code, or `other` if this one is success.
    pub fn or(self, other: CommandExit) -> CommandExit {
        if self == CommandExit::Done {
            other
        } else {
            self
        }
    }
}
