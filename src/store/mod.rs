//! What is kept on disk: homes and settings, the ledger with its content, history and journal, and a
//! project's lock.

mod activations;
mod agents;
mod blocks;
pub mod config;
mod content;
pub mod durable;
mod garbage;
mod gates;
mod homes;
mod journal;
mod ledger;
mod lock;
mod mixed_base;
mod module_settings;
mod opened;
mod overrides;
mod packs;
pub mod project;
mod read_only;
mod record;
mod runtimes;
mod scratch;
mod shared_flush;
mod values;

pub use activations::{Activations, ActiveModule};
pub use blocks::local_address;
pub use config::Config;
pub use content::{PACK_SIZE, Packer, Part};
pub use garbage::Sweep;
pub use gates::{Gates, ReleaseId};
pub use homes::Homes;
pub use journal::{Journal, Step};
pub use ledger::Ledger;
pub use lock::Lock;
pub use module_settings::ModuleSettings;
pub use opened::{Intent, Store};
pub use overrides::{NoteChange, Overridden, SeenContent, SeenFile};
pub use record::{
    AdoptedFrom, ChangedFiles, HistoryEntry, Location, ModulePin, ModuleRecord, OpenConflict,
    Operation, Origin, Record, RollbackConflict,
};
pub use runtimes::{RuntimeConfig, RuntimeName, SyncPoint};
pub use scratch::Scratch;

/// The time, in seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
