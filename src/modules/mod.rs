//! The code that an agent's manifest names: which modules it needs, and how each stands on this machine.

pub mod activation;
pub mod discovery;
pub mod local;
pub mod report;

pub use activation::Activation;
pub use discovery::ModuleFiles;
pub use local::{
    after_upgrade, fetch_recorded, files_of, is_any_missing, link_of, recorded, state,
};
pub use report::{ModuleReport, ModuleReports, ModuleState};
