//! Shows agents to a person: their drift, their plans, and what was done to them.

mod adoptions;
mod choices;
mod conflicts;
mod diff;
mod done;
mod log;
mod modules;
mod next;
mod outcome;
mod previews;
mod runtimes;
mod sources;
pub mod stat;
mod status;
mod summary;
mod synced;

pub use adoptions::adoptions;
pub use choices::choices;
pub use conflicts::conflicts;
pub use diff::{diff, local_diff};
pub use done::done;
pub use log::log;
pub use modules::{module_change, modules};
pub use next::AgentScope;
pub use outcome::outcome;
pub use previews::{artifact, previews};
pub use runtimes::{runs_in, runtimes_note};
pub use sources::{at_revision, is_remote};
pub use status::status;
pub use summary::blockers;
pub use synced::{checked, synced};
