//! `inspect` and `validate` for a collection: what it offers, and which entries cannot be used.

use schemars::JsonSchema;
use serde::Serialize;

use super::validate::Validation;
use crate::bundle::plugin::MARKETPLACE;
use crate::bundle::{BundleKind, Finding, Severity};
use crate::catalog::registry::{EntryRank, Index, IndexEntry, PassedOver};
use crate::catalog::{BundleRequest, Session};

/// A directory, archive or repository with several bundles, or a marketplace.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CollectionReport {
    pub source: String,
    /// A marketplace's name, as in `NAME@MARKET`.
    pub name: Option<String>,
    pub entries: Vec<EntryReport>,
    pub passed_over: PassedOver,
}

/// One bundle of a collection.
#[derive(Debug, Serialize, JsonSchema)]
pub struct EntryReport {
    pub slug: String,
    pub kind: Option<BundleKind>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub reach: EntryRank,
    /// Its folder in the collection.
    pub path: Option<String>,
    pub source: Option<String>,
    /// Why it cannot be installed.
    pub error: Option<String>,
}

/// Describes a collection from its manifests.
pub fn inspect(index: &Index) -> CollectionReport {
    let mut entries: Vec<EntryReport> = index.entries().map(describe).collect();
    entries.sort_by_key(|entry| !entry.reach.is_offered());
    CollectionReport {
        source: BundleRequest::address_of(&index.source),
        name: index.name().map(str::to_owned),
        entries,
        passed_over: index.passed_over().clone(),
    }
}

fn describe(entry: &IndexEntry) -> EntryReport {
    let source = entry.source();
    EntryReport {
        slug: entry.slug.to_string(),
        kind: entry.kind,
        version: entry.newest_version(),
        description: entry.description.clone(),
        reach: entry.reach,
        path: entry.path.clone(),
        source: source.as_ref().ok().map(BundleRequest::address_of),
        error: source.err().map(|error| error.to_string()),
    }
}

/// Checks a collection's entries, and then each bundle that it holds itself.
pub fn validate(session: &Session<'_>, index: &Index) -> Vec<Validation> {
    let mut findings = Vec::new();
    let mut validations = Vec::new();
    for entry in index.own_entries() {
        let request = BundleRequest::of_entry(entry, None);
        match request.and_then(|request| super::validate::validate(session, &request)) {
            Ok(validation) => validations.push(validation),
            Err(error) => {
                let file = match entry.listed_in {
                    Some(_) => MARKETPLACE,
                    None => entry.path.as_deref().unwrap_or_default(),
                };
                findings.push(Finding::new(Severity::Error, file, error));
            }
        }
    }
    validations.push(Validation {
        source: BundleRequest::address_of(&index.source),
        bundle_slug: None,
        findings,
    });
    validations
}
