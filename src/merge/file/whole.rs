//! Decides and renders a file that is not taken apart.

use tracing::debug;

use super::inputs::FileMerger;
use super::{FileMerge, MergedContent, merge_bytes};
use crate::document::{DataValue, DecodedText, FinalNewline};
use crate::error::Result;
use crate::merge::decide::{
    Decision, DecisionTerms, FieldAction, FieldRuling, decide, withholds_change,
};
use crate::merge::edit;
use crate::merge::model::Reason;
use crate::merge::policy::Handling;
use crate::tree::{Side, Sides};

/// A decision about a whole file, with what goes with it.
pub(super) struct FileDraft {
    pub decision: Decision,
    /// The value that the decision writes, where that is no one side's content.
    pub blend: Option<Vec<u8>>,
    pub suggestion: Option<String>,
    pub detail: Option<String>,
}

impl From<Decision> for FileDraft {
    fn from(decision: Decision) -> FileDraft {
        FileDraft {
            decision,
            blend: None,
            suggestion: None,
            detail: None,
        }
    }
}

impl FileMerger<'_> {
    /// The rule for the file as one value, in which saving it in another form is no edit.
    pub(super) fn decide_whole(&self) -> Result<Decision> {
        let mut terms = DecisionTerms::of(self.rules.handling(self.address()));
        let mut contents = self.contents();
        if let (None, Some(target)) = (self.states.live, self.states.target) {
            terms.past = self.options.past(self.address(), || target.digest);
            if !terms.handling.is_silent() && self.target_is_enforced()? {
                terms.handling = Handling::TakeTarget;
            }
        }
        // A file that is the runtime's is not even read, unless the bundle removes it.
        let is_compared = !terms.handling.is_silent() || self.states.target.is_none();
        if is_compared && self.is_changed(Side::Live) {
            if self.is_unedited(Side::Live)? {
                contents.live = contents.installed;
            }
            if self.is_unedited(Side::Target)? {
                contents.target = contents.installed;
            }
        }
        Ok(decide(contents, terms))
    }

    /// Whether the target's copy has a field that the operator enforces.
    fn target_is_enforced(&self) -> Result<bool> {
        let address = self.address();
        if !self
            .rules
            .has_below(address, |it| it == Handling::TakeTarget)
        {
            return Ok(false);
        }
        let bytes = self.bytes(Side::Target)?.unwrap_or_default();
        let nesting = self.options.limits.nesting;
        let found = edit::with_document(self.path(), bytes, nesting, |_, document| {
            Ok(self.rules.enforces_inside(address, document.data()))
        });
        Ok(found.unwrap_or(false))
    }

    /// Merges the file as one value.
    pub(super) fn one_value(&self) -> Result<FileMerge> {
        debug!(file = self.path(), "merging as one value");
        self.render(self.decide_whole()?.into())
    }

    /// Holds the whole file as a conflict.
    pub fn conflict(&self, reason: Reason, detail: Option<String>) -> Result<FileMerge> {
        debug!(file = self.path(), ?reason, "the whole file is a conflict");
        self.render(FileDraft {
            detail,
            ..Decision::Conflict(reason).into()
        })
    }

    /// Reports a live file that cannot be read or parsed: a conflict if the target changed the file, else unknown.
    pub fn unreadable(&self, reason: Reason, detail: String) -> Result<FileMerge> {
        debug!(file = self.path(), ?reason, "live cannot be read");
        match self.rules.handling(self.address()) {
            handling if handling.is_silent() => self.render(Decision::Withhold.into()),
            Handling::TakeTarget if reason == Reason::LiveUnparsable => {
                self.render(Decision::Apply(Reason::Enforced).into())
            }
            _ if self.is_changed(Side::Target) => self.conflict(reason, Some(detail)),
            _ => Ok(FileMerge {
                warning: Some(format!("{} cannot be checked: {detail}", self.address())),
                unchecked: true,
                ..self.render(Decision::Withhold.into())?
            }),
        }
    }

    /// Reports a decision, lets a verdict replace it, and carries it out.
    pub(super) fn render(&self, draft: FileDraft) -> Result<FileMerge> {
        let mut ruling = FieldRuling::new(self.address().clone(), draft.decision);
        ruling.suggestion = draft.suggestion.map(DataValue::String);
        let mut changes = Vec::new();
        if let Some((class, reason)) = draft.decision.listed() {
            let mut change = self.change(class, reason)?;
            change.detail = draft.detail;
            change.suggestion = ruling.suggestion.clone().map(Box::new);
            changes.push(change);
        }
        let settled = self.mode.revise(&mut [&mut ruling]);
        let live = match (&ruling.action, draft.blend) {
            (FieldAction::AsDecided, Some(bytes)) => MergedContent::New(bytes),
            (FieldAction::TakeTarget, _) => self.target_with_runtime_fields()?,
            (FieldAction::Write(value), _) => MergedContent::New(self.saved_like_live(value)?),
            _ if *ruling.plain_action() == FieldAction::TakeTarget => {
                MergedContent::Of(Side::Target)
            }
            _ => MergedContent::Of(Side::Live),
        };
        let installed = match ruling.action {
            FieldAction::Wait => Side::Installed,
            _ => Side::Target,
        };
        let handling = || self.rules.handling(self.address());
        let is_withheld = withholds_change(draft.decision, handling, self.contents());
        Ok(FileMerge {
            withheld: Vec::from_iter(is_withheld.then(|| self.address().clone())),
            changes,
            settled,
            ..FileMerge::of(live, MergedContent::Of(installed))
        })
    }

    /// A person's value for the whole file, with live's encoding and line ends.
    pub(super) fn saved_like_live(&self, value: &DataValue) -> Result<Vec<u8>> {
        let bytes = edit::whole_file(self.path(), value, self.options)?;
        Ok(
            match (self.text(Side::Live)?, DecodedText::decode(&bytes)) {
                (Some(live), Some(new)) => live.encode(&new.body, FinalNewline::AsBefore),
                _ => bytes.clone(),
            },
        )
    }

    /// The target, but for the fields that are the runtime's or ignored, which a verdict on the whole file spares.
    fn target_with_runtime_fields(&self) -> Result<MergedContent> {
        let has_any = self.rules.has_below(self.address(), |handling| {
            matches!(handling, Handling::Seed(_) | Handling::Ignore)
        });
        if !has_any {
            return Ok(MergedContent::Of(Side::Target));
        }
        let (Some(live), Some(target)) = (self.bytes(Side::Live)?, self.bytes(Side::Target)?)
        else {
            return Ok(MergedContent::Of(Side::Target));
        };
        let options = self.options.for_restore();
        let contents = Sides {
            installed: live,
            live,
            target,
        };
        let merged = merge_bytes(self.path(), contents, &options)?.live;
        if merged == target {
            return Ok(MergedContent::Of(Side::Target));
        }
        Ok(MergedContent::New(merged))
    }
}
