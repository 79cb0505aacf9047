//! The operations that change nothing.

pub mod collection;
pub mod conflicts;
pub mod diff;
pub mod get;
pub mod inspect;
pub mod local;
pub mod lock_check;
pub mod log;
pub mod notice;
pub mod patch;
pub mod rebase;
pub mod status;
pub mod validate;
