//! `doctor`: finds what is wrong with a home, each fault with its remedy.
//!
//! It writes to a live file only to finish an interrupted operation.

mod agents;
mod content;
mod examine;
mod home;
mod permissions;
mod problem;

pub use examine::examine;
pub use problem::{Problem, RepairMode};
