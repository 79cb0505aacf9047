//! The coding assistants that load skills and plugins. Each is one row of [`TOOLS`].

mod adopted;
mod claude;
mod one_file;
mod plugin_skills;
mod plugins;
mod registration;
mod row;
mod rows;
mod skill_header;
mod skills;
mod start_hook;
mod tool_runtime;

pub(super) use adopted::observe_adopted;
pub use claude::{CLAUDE, ClaudeCode, claude_plugins_folder, is_taken_over};
pub use plugins::{all_load_plugins, lacking_manifests, manager_of};
pub use registration::OUR_MARKETPLACE;
pub use row::Tool;
pub use rows::{SHARED as SHARED_SKILLS, TOOLS};
pub use start_hook::NOTICE_ARGUMENTS;
pub(super) use tool_runtime::ToolRuntime;
