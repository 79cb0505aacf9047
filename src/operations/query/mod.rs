//! The operations that change nothing.

pub mod collection;
pub mod conflicts;
pub mod diff;
pub mod get;
pub mod inspect;
pub mod local;
pub mod rebase;
pub mod status;
pub mod validate;
