//! A project: a folder whose agents a team shares, and whose records are in `agent-bundles.lock`.
//!
//! The lock is the truth about what is installed. It comes with a clone, so nothing in it is used
//! before it has been checked. Each project also has a ledger in the home, for its history, its
//! journals and the content of the releases that the lock names.

mod blocks;
mod check;
mod discovery;
mod file;
mod format;
mod markers;
mod mixed_base;
mod recipe;
mod records;
mod text;

pub use blocks::{BlockDraft, local_address};
pub use check::{check_inside, portable_address, portable_path};
pub use discovery::{find_root, state_folder};
pub use file::{LARGEST_LOCK, LockFile};
pub use format::{
    LOCK_FILE, LockBlock, LockSchema, LockTie, LockedBase, LockedModule, LockedRelease, MixedBase,
    usual_path,
};
pub use markers::MergeSide;
pub use recipe::FileRecipe;
pub use records::ProjectRecords;
pub use text::LockText;
