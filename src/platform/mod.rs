//! The calls that are particular to Unix, Linux or macOS. All other modules use only portable calls.

#[cfg(not(unix))]
compile_error!("agent-bundles runs on Unix-like systems; a port needs its own `platform` module");

mod create;
mod flush;
mod process;
mod read;

pub use create::*;
pub use flush::*;
pub use process::*;
pub use read::*;
