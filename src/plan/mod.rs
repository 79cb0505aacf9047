//! Observes and compares. The result is an immutable [`Plan`]; nothing here writes to live or to the ledger.

pub mod base;
mod comparison;
pub mod conflicts;
mod context;
pub mod fetch;
mod fingerprint;
pub mod gates;
pub mod installer;
pub mod lookup;
pub mod lost_manifest;
mod model;
pub mod modules;
mod moves;
pub mod namesake;
pub mod place;
pub mod policy;
pub mod read;
mod request;
pub mod risks;
pub mod rollback_conflicts;
mod source_change;
mod status;
mod target;
pub mod upgrade;
pub mod vanished;

pub use comparison::{Comparison, Installed, require_live};
pub use context::{Context, Settings};
pub use fingerprint::Fingerprint;
pub use model::{Files, Plan};
pub use request::{Candidate, Request, Selected};
pub use source_change::SourceChange;
pub use status::{Certainty, Drift, Findings, Knowledge, Status};
pub use target::{Fetched, Target};
