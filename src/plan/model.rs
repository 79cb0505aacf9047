//! The plan: everything that one operation will do to one agent.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::{Comparison, Installed};
use super::modules::ModulePlan;
use super::source_change::SourceChange;
use crate::live::{Blob, Transaction};
use crate::merge::TreeMerge;
use crate::risk::Concern;
use crate::store::{HistoryEntry, Operation, Record};
use crate::tree::{Listing, Slug};

/// What one operation will do to one agent. It is whole when made, and applying it does not change it.
pub struct Plan {
    pub operation: Operation,
    /// One line for the history.
    pub summary: String,
    pub comparison: Comparison,
    /// The files to write, and every change that was found.
    pub merge: TreeMerge,
    pub modules: ModulePlan,
    /// The risks that belong to no change: a new source, or the files of an install.
    pub concerns: Vec<Concern>,
    /// The agent as it is; none if it is not installed.
    pub before: Option<Record>,
    /// The agent as it will be; none if it will not be installed.
    pub after: Option<Record>,
    /// The listing that `after` has as installed, if that is a new one.
    pub installed: Option<Listing>,
    /// The operation that this one undoes.
    pub undoes: Option<HistoryEntry>,
}

/// How many live files an operation writes and removes.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Files {
    pub written: usize,
    pub removed: usize,
}

impl Files {
    pub fn is_empty(self) -> bool {
        self.written + self.removed == 0
    }
}

impl Plan {
    /// A plan that carries out `merge` for an installed agent, and changes nothing else.
    pub fn new(
        operation: Operation,
        summary: String,
        comparison: Comparison,
        merge: TreeMerge,
    ) -> Plan {
        let mut after = comparison.record.clone();
        if let Some(deletions) = &merge.deletions {
            after.deletions = deletions.clone();
        }
        let mut installed = None;
        if !merge.recorded.is_empty() {
            let listing = comparison.installed().with(&merge.recorded);
            after.installed = listing.id();
            installed = Some(listing);
        }
        Plan {
            operation,
            summary,
            modules: ModulePlan::unchanged(&comparison.record),
            concerns: Vec::new(),
            before: Some(comparison.record.clone()),
            after: Some(after),
            comparison,
            merge,
            installed,
            undoes: None,
        }
    }

    pub fn slug(&self) -> &Slug {
        &self.comparison.record.slug
    }

    /// How the agent's source changes, if it does.
    pub fn source_change(&self) -> Option<SourceChange> {
        SourceChange::between(&self.before.as_ref()?.origin, &self.after.as_ref()?.origin)
    }

    pub fn files(&self) -> Files {
        let writes = &self.merge.writes;
        let written = writes
            .values()
            .filter(|write| write.after.is_some())
            .count();
        Files {
            written,
            removed: writes.len() - written,
        }
    }

    /// The live files that it creates, in order.
    pub fn new_files(&self) -> Vec<&str> {
        let created = self
            .merge
            .writes
            .iter()
            .filter(|(_, write)| write.before.is_none());
        created.map(|(path, _)| path.as_str()).collect()
    }

    /// Whether anything risky would go live. A conflict would not, until it is resolved.
    pub fn writes_risks(&self) -> bool {
        let mut written = self
            .merge
            .changes
            .iter()
            .filter(|change| !change.is_conflict());
        !self.concerns.is_empty() || written.any(|change| change.is_risky())
    }

    /// The plan as `live/` takes it.
    pub fn transaction(&self) -> Transaction<'_> {
        let comparison = &self.comparison;
        let target = &comparison.target;
        let mut listings: Vec<&Listing> = self.installed.iter().collect();
        let mut blobs = Vec::new();
        if let Some(root) = &target.root {
            listings.push(&target.listing);
            let stored = match self.before {
                Some(_) => comparison.installed(),
                None => &const { Listing::EMPTY },
            };
            blobs.extend(self.blobs(root, &target.listing, stored));
        }
        if let Installed::Directory(base) = &comparison.installed {
            listings.push(&base.listing);
            blobs.extend(self.blobs(&base.root, &base.listing, &target.listing));
        }
        Transaction {
            slug: self.slug(),
            operation: self.operation,
            summary: &self.summary,
            root: &comparison.root,
            before: self.before.as_ref(),
            after: self.after.clone(),
            merge: &self.merge,
            options: &comparison.options,
            target: target.root.as_deref(),
            listings,
            blobs,
            links: self.modules.links,
            undoes: self.undoes.as_ref(),
        }
    }

    /// The files of `listing` that are neither in `stored` nor stored by being written.
    fn blobs<'a>(&self, root: &'a Path, listing: &'a Listing, stored: &Listing) -> Vec<Blob<'a>> {
        let mut blobs = Vec::new();
        for (path, state) in listing.files() {
            let written = self.merge.writes.get(path).and_then(|write| write.after);
            if written != Some(*state) && stored.get(path) != Some(*state) {
                blobs.push(Blob {
                    root,
                    path,
                    state: *state,
                });
            }
        }
        blobs
    }
}
