//! Compares the modules that an agent has with those that its merged manifest asks for.

mod activation;
mod compare;
mod local;
mod report;
mod wanted;

pub use activation::Activation;
pub use compare::{ModulePlan, mark_rolled_back, plan};
pub use local::{
    after_upgrade, fetch_recorded, files_of, is_any_missing, link_of, recorded, state,
};
pub use report::{ModuleReport, ModuleReports, ModuleState};

pub use crate::source::modules::ModuleFiles;
