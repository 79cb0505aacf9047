//! The operations, one for each command. One that writes locks its agent, makes a `Commit`, applies it, and
//! returns an [`Outcome`]; one that only reads stops at the plan.

pub mod adopt;
pub mod cache;
pub mod collection;
pub mod conflicts;
pub mod diff;
pub mod doctor;
pub mod get;
pub mod inspect;
pub mod install;
pub mod merge;
pub mod placement;
pub mod rebase;
pub mod registry;
pub mod reset;
pub mod resolve;
pub mod restore;
pub mod rollback;
pub mod set;
pub mod status;
pub mod sync;
pub mod uninstall;
pub mod upgrade;
pub mod validate;

// What the operations share.

mod check;
mod edit;
mod new_agent;
mod outcome;
pub mod running;

pub use new_agent::PlacementRequest;
pub use outcome::{Action, Attempt, Failure, Outcome, Subject};
