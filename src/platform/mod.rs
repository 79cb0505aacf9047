//! The calls that are particular to Unix, Linux or macOS. All other modules use only portable calls.

#[cfg(not(unix))]
compile_error!("agent-bundles runs on Unix-like systems; a port needs its own `platform` module");

mod access;
mod create;
mod flush;
mod links;
mod process;
mod read;
mod writers;

pub use access::*;
pub use create::*;
pub use flush::*;
pub use links::*;
pub use process::*;
pub use read::*;
pub use writers::*;
