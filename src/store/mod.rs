//! What is kept on disk: homes and settings, the ledger with its content, history and journal, and a
//! project's lock.

mod activations;
pub mod config;
mod content;
pub mod durable;
mod garbage;
mod history;
mod homes;
mod journal;
mod ledger;
mod lock;
mod migrations;
mod module_record;
mod module_settings;
mod opened;
mod origin;
mod overrides;
mod packs;
pub mod project;
mod read_only;
mod record;
mod records;
mod runtimes;
mod scratch;
mod shared_flush;
mod temporary;
mod values;

pub use activations::ActiveModule;
pub use config::Config;
pub use content::{PACK_SIZE, Packer, Part};
pub use garbage::Sweep;
pub use history::{ChangedFiles, HistoryEntry, Operation};
pub use homes::Homes;
pub use journal::{Journal, Step};
pub use ledger::Ledger;
pub use lock::Lock;
pub use module_record::{Location, ModuleRecord};
pub use module_settings::ModuleSettings;
pub use opened::{Intent, Store};
pub use origin::{FollowedEntry, ModulePin, Origin};
pub use overrides::{NoteChange, Overridden, SeenContent, SeenFile};
pub use record::{
    AdoptedFrom, LocalState, OpenConflict, PendingStep, Placement, Reconciled, Record, ReleaseId,
    RollbackConflict,
};
pub use records::Records;
pub use runtimes::{RuntimeConfig, RuntimeName, SyncPoint};
pub use scratch::Scratch;
pub use temporary::TemporaryFolder;

/// The time, in seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
