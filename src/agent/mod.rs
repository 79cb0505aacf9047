//! One agent under its lock: the only way to commit a change, and the steps that follow one.

mod activation;
mod effects;
mod locked;
pub mod override_notes;
mod recovery;
mod settle;

pub use effects::Effects;
pub use locked::{LockedAgent, with_live_current};
pub use recovery::{left_alone, recover, recover_all};
