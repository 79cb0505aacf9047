//! The coding assistants that load skills and plugins. Each is one row of [`TOOLS`].

mod one_file;
mod row;
mod rows;
mod skills;
mod tool_runtime;

pub use row::Tool;
pub use rows::TOOLS;
pub(super) use tool_runtime::ToolRuntime;
