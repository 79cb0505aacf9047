//! The operations, one for each command. One that writes locks its agent, makes a `Commit`, applies it, and
//! returns an [`Outcome`]; one that only reads stops at the plan.

pub mod adopt;
pub mod cache;
pub mod doctor;
pub mod edit;
pub mod install;
pub mod lock_merge;
pub mod merge;
pub mod placement;
pub mod query;
pub mod registry;
pub mod rollback;
pub mod setup;
pub mod suggest;
pub mod sync;
pub mod uninstall;
pub mod upgrade;

// What the operations share.

mod check;
mod health;
mod new_agent;
mod outcome;
pub mod running;
mod vacancy;

pub use new_agent::PlacementRequest;
pub use outcome::{Action, AgentFailure, AgentLabel, Attempt, Outcome};
