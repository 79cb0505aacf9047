//! The plan that brings one agent to a release.

use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::Comparison;
use super::explain::Explanation;
use super::gates::GateOptions;
use super::modules::ModulePlan;
use super::note_review::NoteReview;
use crate::catalog::{SourceChange, Target};
use crate::live::{Blob, Commit};
use crate::merge::TreeMerge;
use crate::risk::Concern;
use crate::store::{Operation, Record};
use crate::tree::Slug;

/// An upgrade, or the install or adoption of a new agent. It is whole when made, and applying it does not change it.
pub struct UpgradePlan {
    pub operation: Operation,
    /// One line for the history.
    pub summary: String,
    pub comparison: Comparison,
    /// The files to write, and every change that was found.
    pub merge: TreeMerge,
    pub notes: NoteReview,
    pub modules: ModulePlan,
    /// The risks that belong to no change: a new source, or the files of an install.
    pub concerns: Vec<Concern>,
    /// Why its runtime would no longer load the agent.
    pub load_fault: Option<String>,
    /// The agent as it will be.
    pub after: Record,
    pub gates: GateOptions,
    pub explanation: Explanation,
}

/// How many live files an operation writes and removes.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct FileCounts {
    pub written: usize,
    pub removed: usize,
}

impl FileCounts {
    pub fn of(merge: &TreeMerge) -> FileCounts {
        let writes = merge.writes.values();
        let written = writes.filter(|write| write.after.is_some()).count();
        FileCounts {
            written,
            removed: merge.writes.len() - written,
        }
    }

    pub fn is_empty(self) -> bool {
        self.written + self.removed == 0
    }
}

impl UpgradePlan {
    /// The plan for a new agent, which has no modules yet.
    pub fn new(
        operation: Operation,
        summary: String,
        comparison: Comparison,
        merge: TreeMerge,
    ) -> UpgradePlan {
        UpgradePlan {
            operation,
            summary,
            modules: ModulePlan::unchanged(&comparison.record),
            notes: NoteReview::default(),
            concerns: Vec::new(),
            load_fault: None,
            after: comparison.record.clone(),
            gates: GateOptions::default(),
            explanation: Explanation::default(),
            comparison,
            merge,
        }
    }

    pub fn slug(&self) -> &Slug {
        &self.comparison.record.slug
    }

    /// How the agent's source changes, if it does.
    pub fn source_change(&self) -> Option<SourceChange> {
        SourceChange::between(self.comparison.record.origin(), self.after.origin())
    }

    pub fn files(&self) -> FileCounts {
        FileCounts::of(&self.merge)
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

    /// The commit that carries the plan out.
    pub fn commit(&self) -> Commit<'_> {
        let mut commit = Commit {
            after: Some(self.after.clone()),
            relinks: self.modules.relinks || self.notes.has_moved,
            ..self
                .comparison
                .commit(self.operation, &self.summary, &self.merge)
        };
        if let Some(Target { listing, root, .. }) = &self.explanation.passed {
            commit.listings.push(listing.clone());
            if let Some(root) = root {
                let blobs =
                    listing
                        .files()
                        .iter()
                        .map(|&(ref path, state)| Blob { root, path, state });
                commit.blobs.extend(blobs);
            }
        }
        commit
    }
}
