//! `inspect` and `validate` for a collection: what it offers, and which entries cannot be used.

use std::collections::HashSet;
use std::ptr;

use schemars::JsonSchema;
use serde::Serialize;

use super::validate::Validation;
use crate::bundle::{BundleKind, Finding, Severity};
use crate::catalog::registry::{EntryRank, Index, IndexEntry, PassedOver};
use crate::catalog::{BundleRequest, Session};

/// A directory, archive or repository with several bundles, or a marketplace.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CollectionReport {
    pub source: String,
    /// A marketplace's name, as in `NAME@MARKET`.
    pub name: Option<String>,
    /// The bundle that each name means.
    pub entries: Vec<EntryReport>,
    /// The bundles that are picked by their path, because their name means another.
    pub by_path: Vec<EntryReport>,
    /// What `--pick '*'` leaves out.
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
    /// Whether `--pick '*'` takes it.
    pub in_all: bool,
    /// Its folder in the collection.
    pub path: Option<String>,
    pub source: Option<String>,
    /// Why it cannot be installed.
    pub error: Option<String>,
}

/// Describes a collection from its manifests.
pub fn inspect(index: &Index) -> CollectionReport {
    let taken = HashSet::<_>::from_iter(index.outermost_entries().into_iter().map(ptr::from_ref));
    let report = |entry| describe(entry, taken.contains(&ptr::from_ref(entry)));
    let mut entries = Vec::from_iter(index.entries().map(report));
    entries.sort_by_key(|it| {
        (
            it.reach != EntryRank::Root,
            !it.in_all && !it.reach.is_offered(),
        )
    });
    CollectionReport {
        source: BundleRequest::address_of(&index.source),
        name: index.name().map(str::to_owned),
        entries,
        by_path: index.named_by_path().map(report).collect(),
        passed_over: index.passed_over_by_pick(),
    }
}

fn describe(entry: &IndexEntry, in_all: bool) -> EntryReport {
    let source = entry.source();
    EntryReport {
        slug: entry.slug.to_string(),
        kind: entry.kind,
        version: entry.newest_version(),
        description: entry.description.clone(),
        reach: entry.reach,
        in_all,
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
                let file = entry.marketplace_path().unwrap_or(entry.folder());
                findings.push(Finding::new(Severity::Error, file, error));
            }
        }
    }
    for (file, fault) in index.faults() {
        findings.push(Finding::new(Severity::Error, &file.to_string(), fault));
    }
    validations.push(Validation {
        source: BundleRequest::address_of(&index.source),
        bundle_slug: None,
        findings,
    });
    validations
}
