//! Compares the modules that an agent has with those that its merged manifest asks for.

mod compare;
mod wanted;

pub use compare::{ModulePlan, mark_rolled_back, plan};
