//! The JSON view of statuses, outcomes and failures, which the renderers also work from.
//!
//! Secrets are masked on the way in. The JSON form of these types is a released interface: only add to it.

mod agent;
mod changes;
mod folders;
mod home;
mod narrowing;
mod plan_file;
mod view;

pub use agent::AgentReport;
pub use changes::{Counts, MergeReport};
pub use folders::FolderSum;
pub use home::{Installed, Masked, PastOperation};
pub use plan_file::PlanFile;
pub use view::reports;

pub use crate::operations::Action;
pub use crate::operations::rebase::Preview;
pub use crate::plan::Drift;
pub use crate::plan::modules::{ModuleReport, ModuleState};
