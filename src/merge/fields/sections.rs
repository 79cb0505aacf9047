//! Decides the sections of a Markdown body: policy and reports around the plan of `text::body`.

use std::collections::HashMap;

use super::{FieldMerger, collection, entry_lists};
use crate::document::{DataValue, HeadingAnchors, Node, PlannedValue, heading_anchor};
use crate::merge::align::{AlignedRow, EntryLists, headings};
use crate::merge::decide::{
    Decision, DecisionTerms, DeletionHistory, FieldRuling, clash_reason, decide,
};
use crate::merge::model::{Address, ChangePayload, Class, FieldLocation, LocationStep, Reason};
use crate::merge::policy::Handling;
use crate::merge::render::{
    FieldDraft, FieldSides, PassageDraft, TiedDraft, TiedSections, hashes, rewritten,
};
use crate::merge::text::{
    BodySection, ConflictExtent, PassageConflict, SectionOutcome, SectionStatus, body,
};
use crate::tree::{Side, Sides};

impl FieldMerger<'_> {
    pub(super) fn sections<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
    ) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let rows = headings::rows(&place.merged, all);
        let listed = self.changes.len();
        let arrange = |side| headings::arranged(&rows, all, side);
        let (sequence, order) = self.order(place, &rows, arrange, |orders| {
            let anchors = orders.map(|order| anchors(&order, &rows, all));
            (anchors, ChangePayload::Description)
        });
        let mut ranks = vec![0; rows.len()];
        for (rank, row) in sequence.iter().enumerate() {
            ranks[*row] = rank;
        }
        let mut sections = Vec::with_capacity(rows.len());
        for (row, rank) in rows.iter().zip(ranks) {
            let entries = row.entries(all);
            let address = place.entered(location_step(entries)).merged;
            sections.push(BodySection {
                rank,
                texts: entries.each(|entry| entry.node.raw),
                status: self.status(&address, entries, row.clash),
            });
        }
        let bodies = field.map(|entry| entry.map_or("", |entry| entry.node.raw));
        let extent = match self.mode.resets_in(&place.merged.file) {
            true => ConflictExtent::Sections,
            false => ConflictExtent::Passages,
        };
        let outcomes = body::plan(&sections, bodies, extent);

        let mut children = Vec::with_capacity(rows.len());
        for row in sequence {
            let section = rows[row].entries(all);
            let child = match &outcomes[row] {
                SectionOutcome::Alone => {
                    self.child(place, section, rows[row].clash, || location_step(section))
                }
                SectionOutcome::Becomes(text) => {
                    self.merged_section(place, section, text.as_deref())
                }
                SectionOutcome::Conflict { tied, passages }
                    if tied.len() > 1 || passages.is_some() =>
                {
                    let tie = TiedSections {
                        rows: tied.clone(),
                        sections: tied.iter().map(|row| sections[*row]).collect(),
                        leader: row,
                    };
                    if let Some(conflict) = passages {
                        let sections = tied.iter().map(|row| rows[*row].entries(all));
                        self.report_arrivals(place, sections, conflict);
                    }
                    let passages = passages.clone().map(|it| (it, bodies.live));
                    self.tied_conflict(place, section, tie, rows[row].clash, passages)
                }
                SectionOutcome::Conflict { .. } => {
                    let reason = rows[row].clash.unwrap_or(clash_reason(&section));
                    self.clash(&place.entered(location_step(section)), section, reason)
                }
                SectionOutcome::WaitsFor(leader) => FieldDraft::WaitsFor(section, *leader),
            };
            children.push((row, child));
        }
        let draft = collection(place, field, rows, children, order);
        self.follow_anchors(&draft, listed);
        draft
    }

    fn status(
        &self,
        address: &Address,
        section: FieldSides<'_>,
        clash: Option<Reason>,
    ) -> SectionStatus {
        let terms = DecisionTerms {
            clash,
            ..self.terms(address, section)
        };
        let stays_away = section.installed.is_none() && terms.past != DeletionHistory::NeverShipped;
        let is_one_value = self.rules.is_atomic(address) || self.options.lacks_base(address);
        match decide(hashes(section), terms) {
            Decision::Apply(Reason::Enforced) => SectionStatus::Enforced,
            Decision::Withhold => SectionStatus::Kept,
            Decision::Preserve(_) if terms.handling == Handling::PreserveLocal => {
                SectionStatus::Kept
            }
            Decision::Preserve(_) | Decision::Conflict(_) if stays_away => SectionStatus::Kept,
            Decision::Conflict(_) if is_one_value => SectionStatus::Kept,
            Decision::Conflict(_) if clash.is_some() => SectionStatus::Held,
            _ => SectionStatus::Free,
        }
    }

    /// A section that both sides' changes give this text, or remove.
    fn merged_section<'t>(
        &mut self,
        body: &FieldLocation,
        section: FieldSides<'t>,
        text: Option<&str>,
    ) -> FieldDraft<'t> {
        let texts = section.each(|entry| entry.node.raw);
        let decision = match (texts.live, texts.target) {
            (live, _) if live != text => Decision::Apply(Reason::Merged),
            (live, target) if live == target => return FieldDraft::in_sync(section),
            (_, None) => Decision::Preserve(Reason::Added),
            (None, _) => Decision::Preserve(Reason::Removed),
            _ => Decision::Preserve(Reason::Changed),
        };
        let place = body.entered(location_step(section));
        self.value(&place, section, decision, Some(rewritten(section, text)))
    }

    /// Reports the target's changes that are applied around the clashing passages of some sections.
    fn report_arrivals<'t>(
        &mut self,
        body: &FieldLocation,
        sections: impl Iterator<Item = FieldSides<'t>>,
        conflict: &PassageConflict<'_>,
    ) {
        for (section, text) in sections.zip(&conflict.texts) {
            let mut texts = section.each(|entry| entry.node.raw.to_owned());
            if self.mode.is_upgrade() && texts.live.as_deref().unwrap_or_default() != text.live() {
                texts.target = Some(text.recorded(Side::Target, Side::Installed));
                let place = body.entered(location_step(section));
                self.report(
                    &place,
                    (Class::CleanApply, Reason::Merged),
                    texts.each(DataValue::String),
                );
            }
        }
    }

    /// Lists one conflict for all the sections of a tie. `passages` are those that clash, with live's whole body.
    fn tied_conflict<'t>(
        &mut self,
        body: &FieldLocation,
        leader: FieldSides<'t>,
        tie: TiedSections<'t>,
        reason: Option<Reason>,
        passages: Option<(PassageConflict<'t>, &str)>,
    ) -> FieldDraft<'t> {
        let place = body.entered(location_step(leader));
        let texts = Sides::from_fn(|side| tie.text(side));
        let shown = passages.as_ref().map(|(conflict, _)| conflict.shown());
        let terms = DecisionTerms {
            clash: reason.or(Some(clash_reason(shown.as_ref().unwrap_or(&texts)))),
            ..self.terms(&place.merged, leader)
        };
        let mut ruling = FieldRuling::new(place.merged.clone(), decide(hashes(leader), terms));
        // Where a policy decides instead, it does so for whole sections.
        let passages = passages.filter(|_| matches!(ruling.decision, Decision::Conflict(_)));
        let passages =
            passages.map(|(it, live)| PassageDraft::new(it, live, self.mode, &mut ruling));
        // A secret section is known by its heading, which a passage lacks.
        let may_narrow = tie.rows.len() == 1 || !self.rules.has_secrets();
        if let Some(listed) = ruling.decision.listed() {
            let change = self.report(&place, listed, texts.each(DataValue::String));
            if let Some(draft) = passages.as_ref().filter(|_| may_narrow) {
                change.narrow_to(&draft.conflict, ChangePayload::Value);
                change.suggestion = ruling.suggestion.clone().map(Box::new);
            }
        }
        FieldDraft::Tied(Box::new(TiedDraft {
            field: leader,
            ruling,
            tie,
            passages,
        }))
    }

    /// Gives the conflicts from `listed` on the anchors that their sections have once merged: a new heading
    /// renumbers those with the same text.
    fn follow_anchors(&mut self, body: &FieldDraft<'_>, listed: usize) {
        let changes = &mut self.changes[listed..];
        if !changes.iter().any(|change| change.is_conflict()) {
            return;
        }
        let Some(PlannedValue::Rebuilt(sections)) = body.render(self.syntax).live.value else {
            return;
        };
        let mut anchors = HeadingAnchors::default();
        let mut renamed = HashMap::new();
        for section in sections.iter().filter(|section| !section.key.is_empty()) {
            if let Some(text) = section.leaf().and_then(Node::text) {
                let anchor = anchors.unique(heading_anchor(text));
                renamed.extend(section.entries.live.map(|entry| (entry.key(), anchor)));
            }
        }
        for change in changes {
            if change.is_conflict()
                && change.live.is_some()
                && let Some(anchor) = &change.address.section
                && let Some(merged) = renamed.get(anchor.as_str())
                && merged != anchor
            {
                let before = Sides::from_fn(|_| change.address.clone());
                change.places.get_or_insert(Box::new(before));
                change.address.section = Some(merged.clone());
            }
        }
    }
}

/// Names a section by its anchor in live, or else where it has one.
fn location_step(section: FieldSides<'_>) -> LocationStep {
    let sides = section.each(|entry| entry.key().to_owned());
    let first = [&sides.live, &sides.target, &sides.installed]
        .into_iter()
        .flatten()
        .next();
    LocationStep::Section {
        merged: first.cloned().unwrap_or_default(),
        sides,
    }
}

/// Live's anchors of these rows.
fn anchors(order: &[usize], rows: &[AlignedRow], all: EntryLists<'_>) -> Vec<DataValue> {
    let sections = order.iter().filter_map(|row| rows[*row].entries(all).live);
    sections
        .map(|it| DataValue::String(it.key().to_owned()))
        .collect()
}
