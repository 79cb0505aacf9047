//! The JSON view of statuses, outcomes and failures, which the renderers also work from.
//!
//! Secrets are masked on the way in. The JSON form of these types is a released interface: only add to it.

mod agent;
mod changes;
mod convert;
mod folders;
mod home;
mod masking;
mod narrowing;
mod next_step;
mod output;
mod plan_file;
pub mod prometheus;

pub use agent::AgentView;
pub use changes::{ChangeCounts, MergeView};
pub use convert::views;
pub use folders::FolderSum;
pub use home::{InstalledView, PastOperation};
pub use masking::MaskSecrets;
pub use output::{AgentsView, CommandOutput, PathsView, SetupView};
pub use plan_file::PlanFile;
