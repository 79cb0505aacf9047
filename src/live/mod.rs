//! Writes a live directory: stages new files, commits, moves them into place, and recovers after a crash.
//!
//! An operation has one commit point. Before it, live is untouched. After it, the operation is
//! finished by this run or by the next.

mod change;
mod commit;
mod finish;
mod later_edit;
mod links;
mod recover;
mod stage;
mod steps;
mod transaction;

pub use change::{Blob, Commit};
pub use commit::commit;
pub use finish::FinishedCommit;
pub use recover::recover;
pub use steps::open_for_writing;
