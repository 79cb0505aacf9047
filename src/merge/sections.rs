//! Decides the sections of a Markdown body: policy and reports around the plan of `text::body`.

use std::collections::HashMap;

use super::address::Address;
use super::change::{Holds, Reason};
use super::decide::{Decision, Past, Terms, clash_reason, decide};
use super::draft::{Blend, Draft, Field, Tied, hashes};
use super::fields::{Walk, collection};
use super::headings;
use super::place::{Descent, Place};
use super::policy::Handling;
use super::rows::{Entries, Row};
use super::ruling::{Ruling, Subject};
use super::text::body::{self, Fate, Section, Standing};
use super::tied::Tie;
use crate::document::{Anchors, Data, Node, PlannedValue, heading_anchor};
use crate::tree::Sides;

impl Walk<'_> {
    pub(super) fn sections<'t>(
        &mut self,
        place: &Place,
        field: Field<'t>,
        all: Entries<'t>,
    ) -> Draft<'t> {
        let rows = headings::rows(all);
        let listed = self.changes.len();
        let (sequence, order) = self.order(
            place,
            &rows,
            |side| headings::arranged(&rows, all, side),
            |_, orders| {
                (
                    orders.map(|it| anchors(&it, &rows, all)),
                    Holds::Description,
                )
            },
        );
        let mut ranks = vec![0; rows.len()];
        for (rank, row) in sequence.iter().enumerate() {
            ranks[*row] = rank;
        }
        let mut sections = Vec::with_capacity(rows.len());
        for (row, rank) in rows.iter().zip(ranks) {
            let entries = row.entries(all);
            let address = place.entered(descent(entries)).merged;
            sections.push(Section {
                rank,
                texts: entries.each(|entry| entry.node.raw),
                standing: self.standing(&address, entries, row.clash),
            });
        }
        let bodies = field.map(|entry| entry.map_or("", |entry| entry.node.raw));
        let fates = body::plan(&sections, bodies);

        let mut children = Vec::with_capacity(rows.len());
        for row in sequence {
            let section = rows[row].entries(all);
            let child = match &fates[row] {
                Fate::Alone => self.child(place, section, rows[row].clash, || descent(section)),
                Fate::Becomes(text) => self.merged_section(place, section, text.clone()),
                Fate::Conflict { tied } if tied.len() > 1 => {
                    let tie = Tie {
                        rows: tied.clone(),
                        sections: tied.iter().map(|row| sections[*row]).collect(),
                        leader: row,
                    };
                    self.tied_conflict(place, section, tie)
                }
                Fate::Conflict { .. } => {
                    let reason = rows[row].clash.unwrap_or(clash_reason(&section));
                    self.clash(&place.entered(descent(section)), section, reason)
                }
                Fate::WaitsFor(leader) => Draft::WaitsFor(section, *leader),
            };
            children.push((row, child));
        }
        let draft = collection(place, field, rows, children, order);
        self.follow_anchors(&draft, listed);
        draft
    }

    fn standing(&self, address: &Address, section: Field<'_>, clash: Option<Reason>) -> Standing {
        let terms = Terms {
            clash,
            ..self.terms(address, section)
        };
        let stays_away = section.installed.is_none() && terms.past != Past::NeverShipped;
        let is_one_value = self.rules.is_atomic(address) || self.options.lacks_base(address);
        match decide(hashes(section), terms) {
            Decision::Apply(Reason::Enforced) => Standing::Enforced,
            Decision::Withhold => Standing::Kept,
            Decision::Preserve(_) if terms.handling == Handling::PreserveLocal => Standing::Kept,
            Decision::Preserve(_) | Decision::Conflict(_) if stays_away => Standing::Kept,
            Decision::Conflict(_) if is_one_value => Standing::Kept,
            Decision::Conflict(_) if clash.is_some() => Standing::Held,
            _ => Standing::Free,
        }
    }

    /// A section that both sides' changes give this text, or remove.
    fn merged_section<'t>(
        &mut self,
        body: &Place,
        section: Field<'t>,
        text: Option<String>,
    ) -> Draft<'t> {
        let texts = section.each(|entry| entry.node.raw);
        let decision = match (texts.live, texts.target) {
            (live, _) if live != text.as_deref() => Decision::Apply(Reason::Merged),
            (live, target) if live == target => return Draft::InSync(section),
            (_, None) => Decision::Preserve(Reason::Added),
            (None, _) => Decision::Preserve(Reason::Removed),
            _ => Decision::Preserve(Reason::Changed),
        };
        let place = body.entered(descent(section));
        self.value(&place, section, decision, Some(Blend::Section(text)))
    }

    /// Lists one conflict for all the sections of a tie.
    fn tied_conflict<'t>(&mut self, body: &Place, leader: Field<'t>, tie: Tie<'t>) -> Draft<'t> {
        let place = body.entered(descent(leader));
        let texts = Sides::from_fn(|side| tie.text(side));
        let terms = Terms {
            clash: Some(clash_reason(&texts)),
            ..self.terms(&place.merged, leader)
        };
        let decision = decide(hashes(leader), terms);
        if let Some(listed) = decision.listed() {
            self.report(&place, listed, texts.each(Data::String));
        }
        Draft::Tied(Box::new(Tied {
            field: leader,
            ruling: Ruling::new(place.merged, Subject::Value, decision),
            tie,
        }))
    }

    /// Gives the conflicts from `listed` on the anchors that their sections have once merged: a new heading
    /// renumbers its namesakes.
    fn follow_anchors(&mut self, body: &Draft<'_>, listed: usize) {
        let changes = &mut self.changes[listed..];
        if !changes.iter().any(|change| change.is_conflict()) {
            return;
        }
        let Some(PlannedValue::Rebuilt(sections)) = body.render(self.syntax).live.value else {
            return;
        };
        let mut anchors = Anchors::default();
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
fn descent(section: Field<'_>) -> Descent {
    let sides = section.each(|entry| entry.key().to_owned());
    let first = [&sides.live, &sides.target, &sides.installed]
        .into_iter()
        .flatten()
        .next();
    Descent::Section {
        merged: first.cloned().unwrap_or_default(),
        sides,
    }
}

/// Live's anchors of these rows.
fn anchors(order: &[usize], rows: &[Row], all: Entries<'_>) -> Vec<Data> {
    let sections = order.iter().filter_map(|row| rows[*row].entries(all).live);
    sections
        .map(|it| Data::String(it.key().to_owned()))
        .collect()
}
