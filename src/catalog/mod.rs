//! From what the operator typed to a [`Target`]: finds the bundle, fetches it and reads it.

pub mod fetch;
pub mod gained;
pub mod installer;
mod located;
pub mod lookup;
pub mod moves;
pub mod namesake;
pub mod plugin_assembly;
pub mod plugin_form;
pub mod plugin_ranges;
pub mod read;
pub mod registry;
mod request;
mod session;
mod source_change;
mod target;

pub use request::{BundleRequest, InstallCandidate, SelectedAgent};
pub use session::{RunSettings, Session};
pub use source_change::SourceChange;
pub use target::{LoadedBundle, Target};
