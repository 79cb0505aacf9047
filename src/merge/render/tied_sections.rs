//! Sections that text moves between, which are one conflict.

use super::{
    FieldSides, PassageDraft, RenderedField, recorded_roles, render_whole, rendered, rewritten,
};
use crate::document::{PlannedEntry, Syntax, split_sections};
use crate::merge::decide::{FieldAction, FieldRuling};
use crate::merge::edit::node_for;
use crate::merge::text::{BodySection, body};
use crate::tree::Side;

/// The sections of one conflict.
pub struct TiedSections<'t> {
    /// The row of each section.
    pub rows: Vec<usize>,
    pub sections: Vec<BodySection<'t>>,
    /// The row at which the conflict is listed.
    pub leader: usize,
}

impl TiedSections<'_> {
    fn positions(&self) -> Vec<usize> {
        (0..self.rows.len()).collect()
    }

    /// The text of all the sections on one side, if it has any.
    pub fn text(&self, side: Side) -> Option<String> {
        let text = body::joined(&self.sections, &self.positions(), side);
        if text.is_empty() { None } else { Some(text) }
    }

    /// The rows that a person's text replaces, each with its share. One section replaces the one at the conflict's
    /// address. Several replace all that were shown.
    pub fn shares(&self, text: &str) -> Vec<(usize, Option<String>)> {
        let whole = (self.leader, Some(text.to_owned()));
        if split_sections(text).len() < 2 {
            return vec![whole];
        }
        if let Some(shares) = body::share_out(&self.sections, &self.positions(), text) {
            let shares = shares.into_iter();
            return shares.map(|(at, share)| (self.rows[at], share)).collect();
        }
        let others = self.rows.iter().filter(|row| **row != self.leader);
        others.map(|row| (*row, None)).chain([whole]).collect()
    }
}

/// The section at which a conflict of passages, or of several sections, is listed.
pub struct TiedDraft<'t> {
    pub field: FieldSides<'t>,
    pub ruling: FieldRuling,
    pub tie: TiedSections<'t>,
    pub passages: Option<PassageDraft<'t>>,
}

impl<'t> TiedDraft<'t> {
    /// Renders the section at one row of the tie.
    pub(super) fn render(
        &self,
        row: usize,
        section: FieldSides<'t>,
        syntax: Syntax,
    ) -> RenderedField<'t> {
        let at = self.tie.rows.iter().take_while(|it| **it != row).count();
        if let Some(passages) = &self.passages
            && let Some([live, installed]) = passages.outcome(at, &self.ruling.action)
        {
            let planned =
                |section, text: &str| rewritten(section, Some(text).filter(|it| !it.is_empty()));
            return RenderedField {
                installed: planned(recorded_roles(section), &installed),
                ..rendered(section, planned(section, &live), &self.ruling.action)
            };
        }
        let FieldAction::Write(value) = &self.ruling.action else {
            return render_whole(section, &self.ruling, &None, syntax);
        };
        let old = self.field.live.or(self.field.target);
        let node = node_for(&self.ruling.address, old, value, syntax);
        let shares = self.tie.shares(node.text().unwrap_or_default());
        let live = match shares.iter().find(|(owner, _)| *owner == row) {
            Some((_, share)) => rewritten(section, share.as_deref()),
            None => PlannedEntry::taking(section, Side::Live),
        };
        rendered(section, live, &self.ruling.action)
    }
}
