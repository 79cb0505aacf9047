//! The operations, one file for each. Each looks its agent up, makes a `Plan`, applies it, and
//! returns an [`Outcome`]; those that only read stop at the plan.

pub mod adopt;
pub mod adopt_all;
pub mod adopt_held;
pub mod attach;
pub mod cache;
pub mod collection;
pub mod conflicts;
pub mod detach;
pub mod diff;
pub mod doctor;
pub mod get;
pub mod inspect;
pub mod install;
pub mod merge;
pub mod move_in;
pub mod pin;
pub mod rebase;
pub mod registry;
pub mod reset;
pub mod resolve;
pub mod restore;
pub mod rollback;
pub mod set;
pub mod status;
pub mod sync;
mod taken;
pub mod uninstall;
pub mod upgrade;
pub mod validate;

// What the operations share.
mod activation;
mod adopt_mirror;
mod aftercare;
mod apply;
mod check;
mod edit;
mod health;
mod locking;
mod mirroring;
mod new_agent;
mod outcome;
mod overrides;
pub mod running;
mod runtimes;

pub use locking::{recover_all, with_live_current};
pub use new_agent::Placement;
pub use outcome::{Action, Attempt, Failure, Outcome, Subject};
