//! What is kept on disk: homes, the ledger with its content, history and journal, and a
//! project's lock.

mod activations;
mod content;
mod drifting;
pub mod durable;
mod garbage;
mod history;
mod homes;
mod installer;
mod journal;
mod ledger;
mod lock;
mod migrations;
mod module_record;
mod name_index;
mod opened;
mod origin;
mod overrides;
mod packs;
pub mod project;
mod read_only;
mod record;
mod records;
mod registrations;
mod scratch;
mod secrets;
mod shared_flush;
mod temporary;

pub use activations::ActiveModule;
pub use content::{PACK_SIZE, PackSlice, Packer};
pub use garbage::GarbageSweep;
pub use history::{ChangedFiles, HistoryEntry, Operation};
pub use homes::Homes;
pub use installer::Installer;
pub use journal::{Journal, JournalStep};
pub use ledger::Ledger;
pub use lock::FileLock;
pub use module_record::{ModuleLocation, ModuleRecord};
pub use opened::{OpenMode, Store};
pub use origin::{FollowedEntry, ModulePin, Origin};
pub use overrides::{
    NoteChange, NoteContent, NoteDetails, NoteState, OverriddenFile, OverrideNote,
};
pub use record::{
    AdoptedFrom, LocalState, OpenConflict, PendingStep, Placement, Reconciled, Record, ReleaseId,
    RollbackConflict, StoredSuggestion, SyncPoint, UntrackedBase,
};
pub use records::Records;
pub use scratch::ScratchFolder;
pub use secrets::SecretNote;
pub use temporary::TemporaryFolder;

/// The time, in seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
