//! The options of a merge.

use std::collections::BTreeMap;

use super::address::Address;
use super::reason::Reason;
use crate::limits::Limits;
use crate::merge::decide::{DeletionHistory, DeletionLog};
use crate::merge::policy::MergePolicy;
use crate::tree::Digest;

/// Whether the target of a merge is a release, or files that a person chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TargetKind {
    #[default]
    Release,
    /// Files that a person asked for, such as those that live once held. They are taken even if they are broken.
    Chosen,
}

/// The rules, limits and remembered state that a merge goes by.
#[derive(Clone, Default)]
pub struct MergeOptions {
    pub policy: MergePolicy,
    pub limits: Limits,
    /// Open conflicts. Some have a reason that the three values alone would not show again.
    pub held: BTreeMap<Address, Reason>,
    /// The things that the operator deleted, and the bundle has since dropped too.
    pub deletions: DeletionLog,
    /// The files and folders at which the target's content is unknown, in order. Nothing there is merged.
    pub unfetched: Vec<String>,
    /// The files that are no longer the bundle's, in order. Live's copies stay, as the operator's own.
    pub disowned: Vec<String>,
    pub target_kind: TargetKind,
    /// Whether installed is unknown, so that nothing tells an edit from a change of the bundle.
    pub baseless: bool,
    /// Whether a file that both sides changed is one conflict, rather than merged.
    pub conservative: bool,
    /// Whether the fields that a runtime has written go back to the bundle's values.
    pub reconcile_runtime: bool,
    /// Load files that were only added or removed, to show their text.
    pub explain_files: bool,
}

impl MergeOptions {
    /// The options for restoring a file that live once held.
    pub fn for_restore(&self) -> MergeOptions {
        MergeOptions {
            policy: self.policy.clone(),
            ..self.for_undo()
        }
    }

    /// The options for merging an operation backwards, which restores every field alike.
    pub fn for_undo(&self) -> MergeOptions {
        MergeOptions {
            policy: self.policy.without_ownership(),
            limits: self.limits,
            target_kind: TargetKind::Chosen,
            explain_files: self.explain_files,
            ..MergeOptions::default()
        }
    }

    /// Looks up whether the operator deleted an address that only the target has. `mark` gives the digest of the
    /// target's value.
    pub fn past(&self, address: &Address, mark: impl FnOnce() -> Digest) -> DeletionHistory {
        if self.lacks_base(address) {
            DeletionHistory::Unknown
        } else {
            self.deletions.past(address, mark)
        }
    }

    pub fn lacks_base(&self, address: &Address) -> bool {
        self.baseless || self.held.get(address) == Some(&Reason::NoBase)
    }
}
