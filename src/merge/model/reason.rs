//! The class of a change, and the reasons for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
#[non_exhaustive]
pub enum Reason {
    /// One side changed it.
    Changed,
    /// One side added it.
    Added,
    /// One side removed it.
    Removed,
    /// One side changed the order of its items.
    Reordered,
    /// One side gave the file or key another name.
    Renamed,
    /// The executable bit.
    Mode,
    /// Both sides changed it, and the changes do not overlap.
    Merged,
    /// Only comments, order or formatting.
    Layout,
    /// A hash was computed again.
    Derived,
    /// A `take-target` rule replaces the override.
    Enforced,
    /// A field of the runtime's goes back to the bundle's value.
    RuntimeReset,
    /// A `preserve-local` rule keeps the override.
    Protected,
    /// Both sides changed it, differently.
    BothChanged,
    /// Both sides added it, differently.
    BothAdded,
    /// Both sides changed its order, differently.
    BothReordered,
    /// One side replaced the item, and the other replaced or removed it.
    BothReplaced,
    /// The operator edited what the bundle removes.
    EditedLiveRemovedInTarget,
    /// The operator removed what the bundle changes.
    RemovedLiveChangedInTarget,
    /// The bundle removes a file that the operator's text still names.
    StillNamed,
    /// An edit could land on the wrong list item.
    UnclearItems,
    /// It differs, and nothing is known of installed.
    NoBase,
    /// The live file does not parse.
    LiveUnparsable,
    /// The bundle's file is empty or does not parse, and would replace one that does.
    TargetBroken,
    /// The operator edited an anchored value that the bundle no longer uses here.
    AnchorBypassed,
    /// The merged text did not parse to the planned value.
    Unverified,
    /// Something of the operator's stands where the file must go.
    Obstructed,
    /// Another process has the live file open for writing.
    OpenForWriting,
    /// Both sides changed the file, and files are not to be merged.
    Conservative,
    /// Live has an older release's value, and nothing shows whether a person chose it.
    OlderRelease,
    /// The live file has git's conflict markers.
    Markers,
}

impl Reason {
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
            Reason::StillNamed => "removed upstream, and still named here",
            Reason::UnclearItems => "cannot tell which item is which",
            Reason::NoBase => "differs, and no base says why",
            Reason::LiveUnparsable => "the live file does not parse",
            Reason::TargetBroken => "the bundle's file is empty or does not parse",
            Reason::AnchorBypassed => "your edit of an anchored value would stop applying here",
            Reason::Unverified => "the merged text would not load as planned",
            Reason::Obstructed => "something else is in its place",
            Reason::OpenForWriting => {
                "it waits until another process, which has it open for writing, closes it"
            }
            Reason::Conservative => "file changed on both sides",
            Reason::OlderRelease => "an older release is back here; was that you?",
            Reason::Markers => "it has git's conflict markers",
        }
    }

    /// Whether the conflict asks if a difference is an edit at all. It needs no change in the bundle.
    pub(crate) fn doubts_edit(self) -> bool {
        matches!(self, Reason::OlderRelease | Reason::Markers)
    }
}
