//! Runtimes that hold live themselves, behind a pull and a push. Our directory mirrors them.
//!
//! The engine merges the mirror like any live directory. Before it looks, what was edited in the
//! runtime is merged into the mirror; after it writes, what changed in the mirror is pushed, and a
//! second pull shows what has arrived.

mod arrival;
mod connection;
mod pending;
mod pull;
mod push;
mod reconcile;
mod recorded;
mod removal;
mod rules;
mod sides;
mod sync;
mod trees;

pub use connection::Connection;
pub use pull::PullResult;
pub use reconcile::{PullMerge, PullTime};
pub use sides::Mirror;
pub use sync::AbsentFromRuntime;
