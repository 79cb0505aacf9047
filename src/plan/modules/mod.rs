//! Compares the modules that an agent has with those that its merged manifest asks for.

mod compare;
mod local;
mod report;
mod wanted;

pub use compare::{ModulePlan, after_rollback, plan};
pub use local::{
    activation_key, after_upgrade, fetch_recorded, files_of, is_any_missing, link_of, recorded,
    state,
};
pub use report::{ModuleReport, ModuleReports, ModuleState};
pub use wanted::ModuleFiles;
