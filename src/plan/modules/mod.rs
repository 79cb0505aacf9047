//! Compares the modules that an agent has with those that its merged manifest asks for.

mod compare;
mod locked;
mod wanted;

pub use compare::{ModulePlan, mark_rolled_back, plan};
pub use locked::verify_locked;
