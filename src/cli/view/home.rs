//! The views of a home and its bundles, as opposed to one agent's drift.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::BundleKind;
use crate::config::RuntimeName;
use crate::plan::retirement::is_last_seen_retired;
use crate::redact::mask_urls;
use crate::store::{HistoryEntry, Operation, Record, Store};

/// An installed agent, from the ledger alone.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Installed")]
pub struct InstalledView {
    pub slug: String,
    pub bundle_slug: String,
    pub kind: BundleKind,
    pub version: Option<String>,
    pub path: PathBuf,
    pub source: String,
    /// The commit or digest. A directory's is that of its files.
    pub revision: String,
    /// The runtimes that it runs in, if they are recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runtimes: Vec<RuntimeName>,
    pub pinned: bool,
    /// The last upgrade found that its author has removed the bundle.
    pub retired: bool,
    pub open_conflicts: usize,
}

impl InstalledView {
    pub fn of(record: &Record, store: &Store) -> InstalledView {
        InstalledView {
            slug: record.slug.to_string(),
            bundle_slug: record.identity().bundle_slug.to_string(),
            kind: record.identity().kind,
            version: record.version().map(str::to_owned),
            path: record.live(&store.homes),
            source: mask_urls(&record.origin().address),
            revision: record.revision(),
            runtimes: record.placement.runtimes.clone(),
            pinned: record.placement.pinned,
            retired: is_last_seen_retired(store, record),
            open_conflicts: record.reconciled.conflicts.len(),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastOperation {
    pub slug: String,
    pub id: i64,
    pub operation: Operation,
    /// The time of the operation, in seconds since the Unix epoch.
    pub at: i64,
    pub summary: String,
    /// The agent's source and revision afterwards, if it was then installed.
    pub source: Option<String>,
    pub revision: Option<String>,
    /// Whether the operation has been rolled back.
    pub undone: bool,
}

impl PastOperation {
    pub fn of(slug: &str, entry: HistoryEntry) -> PastOperation {
        PastOperation {
            slug: slug.to_owned(),
            id: entry.id,
            operation: entry.operation,
            at: entry.at,
            summary: entry.summary,
            source: entry.source.as_deref().map(mask_urls),
            revision: entry.revision,
            undone: entry.undone,
        }
    }
}
