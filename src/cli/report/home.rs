//! The reports about a home and its bundles, as opposed to one agent's drift.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::Kind;
use crate::merge::redact::{mask_text, mask_urls};
use crate::operations::collection::CollectionReport;
use crate::operations::doctor::Problem;
use crate::operations::inspect::Inspection;
use crate::operations::registry::RegistryReport;
use crate::operations::validate::Validation;
use crate::source::cache::Entry;
use crate::store::{HistoryEntry, Homes, Operation, Record, RuntimeName};

/// An installed agent, from the ledger alone.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Installed {
    pub slug: String,
    pub bundle_slug: String,
    pub kind: Kind,
    pub version: Option<String>,
    pub path: PathBuf,
    pub source: String,
    /// The commit or digest. A directory's is that of its files.
    pub revision: String,
    /// Where it runs, if that is recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runtimes: Vec<RuntimeName>,
    pub pinned: bool,
    pub open_conflicts: usize,
}

impl Installed {
    pub fn of(record: &Record, homes: &Homes) -> Installed {
        Installed {
            slug: record.slug.to_string(),
            bundle_slug: record.identity.bundle_slug.to_string(),
            kind: record.identity.kind,
            version: record.version().map(str::to_owned),
            path: record.live(homes),
            source: mask_urls(&record.origin.address),
            revision: record.revision(),
            runtimes: record.runtimes.clone(),
            pinned: record.pinned,
            open_conflicts: record.conflicts.len(),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastOperation {
    pub slug: String,
    pub id: i64,
    pub operation: Operation,
    /// In seconds since the Unix epoch.
    pub at: i64,
    pub summary: String,
    /// The agent's source and revision afterwards, if it was then installed.
    pub source: Option<String>,
    pub revision: Option<String>,
    /// It has been rolled back.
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

/// A result that is shown as the operation gives it, but for the secrets in its addresses.
pub trait Masked {
    fn masked(self) -> Self;
}

fn mask(text: &mut String) {
    *text = mask_urls(text);
}

impl<T: Masked> Masked for Vec<T> {
    fn masked(self) -> Self {
        self.into_iter().map(Masked::masked).collect()
    }
}

impl Masked for Problem {
    fn masked(mut self) -> Self {
        mask(&mut self.problem);
        mask(&mut self.remedy);
        self
    }
}

impl Masked for Entry {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        self
    }
}

impl Masked for Validation {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        self
    }
}

impl Masked for Inspection {
    fn masked(mut self) -> Self {
        self.description = self.description.map(|text| mask_text(&text).into_owned());
        mask(&mut self.source);
        self.modules.values_mut().flatten().for_each(mask);
        self.includes.iter_mut().for_each(mask);
        self
    }
}

impl Masked for RegistryReport {
    fn masked(mut self) -> Self {
        for registration in &mut self.registrations {
            mask(&mut registration.location);
        }
        for bundle in &mut self.bundles {
            mask(&mut bundle.slug);
            bundle
                .source
                .iter_mut()
                .chain(&mut bundle.error)
                .for_each(mask);
        }
        self
    }
}

impl Masked for CollectionReport {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        for entry in &mut self.entries {
            entry
                .source
                .iter_mut()
                .chain(&mut entry.error)
                .for_each(mask);
            if let Some(description) = &mut entry.description {
                *description = mask_text(description).into_owned();
            }
        }
        self
    }
}
