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

mod host;

#[cfg(fuzzing)]
pub mod fuzzing;

mod operations;

mod plan;

mod runtime;

mod registry;

mod source;

mod live;

mod store;

mod bundle;

mod merge;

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
pub use merge::{Change, Class};
pub use plan::Drift;
pub use tree::Sides;

/// The result of [`merge_file`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// What live should now hold. A field in conflict keeps its live value, so this loads if live did.
    pub live: Vec<u8>,
    /// What to keep as installed for the next merge: the target, except that a field in conflict keeps its older value.
    pub installed: Vec<u8>,
    /// Every field that was not in sync.
    pub changes: Vec<Change>,
}

/// Merges three versions of one file, with no disk, home or policy. `name` gives the format, by its extension.
pub fn merge_file(name: &str, contents: Sides<&[u8]>) -> Result<Merged, Error> {
    let options = merge::Options {
        explain_files: true,
        ..Default::default()
    };
    let merged = host::on_deep_stacks(1, || merge::merge_bytes(name, contents, &options))?;
    Ok(Merged {
        live: merged.live,
        installed: merged.installed,
        changes: merged.changes,
    })
}
