//! What a merge reports about one address.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Address;
use super::address::Step;
use crate::document::Data;
use crate::tree::{Digest, Sides};

/// What an upgrade does with a field that is not in sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Class {
    /// The target's change is written.
    CleanApply,
    /// The operator's value is kept.
    PreserveLocal,
    /// The operator's value is kept, and a person must decide.
    Conflict,
}

impl Class {
    /// The name used in reports: `clean-apply`, `preserve-local` or `conflict`.
    pub fn name(self) -> &'static str {
        match self {
            Class::CleanApply => "clean-apply",
            Class::PreserveLocal => "preserve-local",
            Class::Conflict => "conflict",
        }
    }
}

/// Why a field has its class. Later versions may add reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Changed,
    Added,
    Removed,
    Reordered,
    Renamed,
    /// The executable bit.
    Mode,
    /// Both sides changed it, and the changes do not overlap.
    Merged,
    /// Only comments, order or formatting.
    Layout,
    /// A hash was computed again.
    Derived,
    Enforced,
    RuntimeReset,
    Protected,
    BothChanged,
    BothAdded,
    BothReordered,
    BothReplaced,
    EditedLiveRemovedInTarget,
    RemovedLiveChangedInTarget,
    /// An edit could land on the wrong list item.
    UnclearItems,
    NoBase,
    LiveUnparsable,
    /// The merged text did not parse to the planned value.
    Unverified,
    /// Something of the operator's stands where the file must go.
    Obstructed,
    Conservative,
}

impl Reason {
    /// How one side differs from installed, given which of the two have the field.
    pub(super) fn one_sided(before: bool, after: bool) -> Reason {
        match (before, after) {
            (false, _) => Reason::Added,
            (_, false) => Reason::Removed,
            _ => Reason::Changed,
        }
    }

    /// Why two changes clash, given which sides have the field.
    pub(super) fn two_sided(present: Sides<bool>) -> Reason {
        match present {
            Sides {
                installed: false, ..
            } => Reason::BothAdded,
            Sides { live: false, .. } => Reason::RemovedLiveChangedInTarget,
            Sides { target: false, .. } => Reason::EditedLiveRemovedInTarget,
            _ => Reason::BothChanged,
        }
    }

    /// A few words for a person.
    pub fn words(self) -> &'static str {
        match self {
            Reason::Changed => "changed",
            Reason::Added => "added",
            Reason::Removed => "removed",
            Reason::Reordered => "reordered",
            Reason::Renamed => "renamed",
            Reason::Mode => "executable bit",
            Reason::Merged => "merged with your edit",
            Reason::Layout => "comments or layout",
            Reason::Derived => "hash recomputed",
            Reason::Enforced => "enforced by policy",
            Reason::RuntimeReset => "runtime field reset",
            Reason::Protected => "protected override",
            Reason::BothChanged => "changed on both sides",
            Reason::BothAdded => "added on both sides",
            Reason::BothReordered => "reordered on both sides",
            Reason::BothReplaced => "replaced on one side, replaced or removed on the other",
            Reason::EditedLiveRemovedInTarget => "edited here, removed upstream",
            Reason::RemovedLiveChangedInTarget => "removed here, changed upstream",
            Reason::UnclearItems => "cannot tell which item is which",
            Reason::NoBase => "differs, and no base says why",
            Reason::LiveUnparsable => "the live file does not parse",
            Reason::Unverified => "the merged text would not load as planned",
            Reason::Obstructed => "something else is in its place",
            Reason::Conservative => "file changed on both sides",
        }
    }
}

/// One field, section or file that is not in sync.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    #[schemars(with = "String")]
    pub(crate) address: Address,
    pub(crate) class: Class,
    pub(crate) reason: Reason,
    /// Each value is left out where that side lacks the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) installed: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) live: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) target: Option<Data>,
    /// The policy rule that decided it, where one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<String>,
    /// Of a conflict's live value before masking, to tell later whether it has moved.
    #[serde(skip)]
    pub(crate) live_mark: Option<Digest>,
    /// The steps of the address that are otherwise in live until the merge is written, each with its depth.
    #[serde(skip)]
    pub(super) live_steps: Vec<(usize, Step)>,
}

impl Change {
    pub(crate) fn new(
        address: Address,
        class: Class,
        reason: Reason,
        values: Sides<Option<Data>>,
    ) -> Change {
        let Sides {
            installed,
            live,
            target,
        } = values;
        let (rule, detail, live_mark, live_steps) = Default::default();
        Change {
            address,
            class,
            reason,
            installed,
            live,
            target,
            rule,
            detail,
            live_mark,
            live_steps,
        }
    }

    /// Counts list items as live has them now, so that `get` and `reset` find the same item. A conflict keeps its
    /// index in the merged list, by which it will be opened.
    pub(crate) fn address_before_merge(&mut self) {
        for (depth, step) in std::mem::take(&mut self.live_steps) {
            self.address
                .steps
                .get_mut(depth)
                .into_iter()
                .for_each(|merged| *merged = step.clone());
        }
    }

    pub(crate) fn values(&self) -> Sides<Option<&Data>> {
        Sides {
            installed: self.installed.as_ref(),
            live: self.live.as_ref(),
            target: self.target.as_ref(),
        }
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.class == Class::Conflict
    }

    /// Where it is: `FILE`, `FILE:key.key` or `FILE#heading`.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// What an upgrade does with it.
    pub fn class(&self) -> Class {
        self.class
    }

    /// The three values as JSON, with secrets masked; `None` where a side lacks the field.
    pub fn json_values(&self) -> Sides<Option<String>> {
        self.values().each(Data::to_json)
    }
}
