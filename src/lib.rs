//! Upgrades installed agent bundles field by field, and keeps the operator's edits.
//!
//! Each field has three values: **installed** (what the bundle said when it was last reconciled), **live** (what is
//! there now) and **target** (what the bundle says now). A change on one side is kept; a change on both is a conflict,
//! which keeps the live value and never writes a marker.
//!
//! A host that keeps live state in a database calls [`merge_file`], and stores both results:
//!
//! ```
//! use agent_bundles::{Sides, merge_file};
//!
//! let merged = merge_file("agent.yaml", Sides {
//!     installed: b"model: small\nturns: 10\n",
//!     live: b"model: small\nturns: 30  # long tickets\n",
//!     target: b"model: large\nturns: 10\n",
//! })?;
//! assert_eq!(merged.live, b"model: large\nturns: 30  # long tickets\n");
//! # Ok::<(), agent_bundles::Error>(())
//! ```
//!
//! A host whose agents are directories uses a [`Home`], which adds the ledger, policy, sources and crash safety.

#![warn(missing_docs)]
// Without the program, the operations that only it offers have no caller.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// In the order that imports may go: each module uses only those after it.
#[cfg(feature = "cli")]
mod cli;

mod single_file;

mod host;

#[cfg(any(fuzzing, test))]
pub mod fuzzing;

mod operations;

mod agent;

mod plan;

mod modules;

mod catalog;

mod runtime;

mod source;

mod live;

mod store;

mod config;

mod bundle;

mod risk;

mod merge;

mod redact;

mod document;

mod tree;

mod error;
mod limits;
mod platform;
mod probe;
mod process;
mod progress;
mod wording;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use error::{Error, ErrorKind};
pub use host::{Choice, Home, Report};
pub use merge::{Change, Class, Reason, Risk};
pub use plan::Drift;
pub use single_file::{Merged, Policy, merge_file};
pub use tree::Sides;
