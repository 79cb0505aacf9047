//! Observes and compares. The result is an immutable [`UpgradePlan`]; nothing here changes a live file or commits.

pub mod base;
mod comparison;
pub mod conflicts;
mod drift;
pub mod explain;
mod fingerprint;
pub mod gates;
mod left_out;
pub mod loadable;
pub mod lost_manifest;
mod model;
pub mod modules;
pub mod needs;
mod note_review;
pub mod overrides;
pub mod place;
pub mod policy;
pub mod retirement;
pub mod risks;
pub mod rollback_conflicts;
mod secrets;
mod status;
mod suggestions;
pub mod upgrade;
mod vanished;

pub use comparison::{Comparison, InstalledFiles, require_live};
pub use drift::{Certainty, Drift};
pub use fingerprint::PlanFingerprint;
pub use model::{FileCounts, UpgradePlan};
pub use note_review::{NoteReview, RestoreScope};
pub use status::{ComparisonState, DriftFindings, Status};
