//! What is kept on disk: homes and settings, the ledger with its content, and the journalled apply.

mod apply;
pub mod config;
mod content;
pub mod durable;
mod garbage;
mod homes;
mod ledger;
mod lock;
mod record;
mod recover;
mod scratch;

pub use apply::{Supply, Transaction};
pub use config::Config;
pub use homes::Homes;
pub use ledger::Ledger;
pub use lock::Lock;
pub use record::{HistoryEntry, Location, ModuleRecord, OpenConflict, Operation, Origin, Record};
pub use recover::Recovered;
pub use scratch::Scratch;

/// The time, in seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
