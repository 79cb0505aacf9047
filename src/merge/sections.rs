//! The three-way rule for the body of a Markdown file: policy, verdicts and reports around the plan of `text::body`.

use std::collections::HashMap;

use super::align::{Entries, Row};
use super::fields::{Field, PlannedPair, Walk};
use super::policy::{Behaviour, Handling};
use super::text::body::{self, Fate, Section, Standing};
use super::{Address, Class, Reason, Verdict, headings};
use crate::document::{
    Anchors, Data, Node, PlannedEntry, PlannedValue, heading_anchor, split_sections,
};
use crate::tree::{Side, Sides};

/// The matched sections of three bodies.
struct Body<'b, 't> {
    all: Entries<'t>,
    rows: &'b [Row],
    sections: &'b [Section<'t>],
}

impl Walk<'_> {
    pub(super) fn sections<'t>(&mut self, field: Field<'t>, all: Entries<'t>) -> PlannedPair<'t> {
        let rows = headings::rows(all);
        let listed = self.changes.len();
        let leading = self.order(&rows, all, |section| section.key().to_string());
        let order = headings::arranged(&rows, all, leading.live);

        let sections: Vec<Section<'t>> = rows.iter().map(|row| self.section(row, all)).collect();
        let fates = body::plan(
            &sections,
            field.map(|entry| entry.map_or("", |entry| entry.node.raw)),
        );
        let body = Body {
            all,
            rows: &rows,
            sections: &sections,
        };
        let mut pairs = HashMap::new();
        for &at in &order {
            let section = rows[at].entries(all);
            match &fates[at] {
                Fate::Conflict { tied } if tied.len() > 1 => {
                    name(&mut self.address, section);
                    pairs.extend(self.tied_conflict(&body, at, tied));
                }
                Fate::Conflict { .. } => {
                    let present = section.map(|entry| entry.is_some());
                    let reason = rows[at].clash.unwrap_or(Reason::two_sided(present));
                    name(&mut self.address, section);
                    pairs.insert(at, self.conflict(section, reason));
                }
                Fate::Becomes(text) => {
                    name(&mut self.address, section);
                    pairs.insert(at, self.merged_section(section, text.clone()));
                }
                Fate::Alone => {
                    pairs.insert(
                        at,
                        self.child(section, rows[at].clash, |address| name(address, section)),
                    );
                }
                Fate::WaitsFor(_) => {}
            }
            self.address.section = None;
        }
        let children = order.iter().filter_map(|at| pairs.remove(at)).collect();
        let pair = self.rebuild(field, &rows, order, children, leading.recorded);
        self.follow_anchors(&pair.live, listed);
        pair
    }

    fn section<'t>(&mut self, row: &Row, all: Entries<'t>) -> Section<'t> {
        let entries = row.entries(all);
        name(&mut self.address, entries);
        let is_ruled = !matches!(self.rules.handling(&self.address), Handling::ThreeWay)
            || self.rules.matching(&self.address) == Some(&Behaviour::Atomic)
            || self.options.lacks_base(&self.address)
            || self.options.verdict(&self.address) == Some(&Verdict::Reset);
        self.address.section = None;
        let standing = match row.clash {
            _ if is_ruled => Standing::Ruled,
            Some(_) => Standing::Held,
            None => Standing::Free,
        };
        Section {
            at: row.at,
            texts: entries.each(|entry| entry.node.raw),
            standing,
        }
    }

    fn merged_section<'t>(&mut self, section: Field<'t>, text: Option<String>) -> PlannedPair<'t> {
        let live = rewritten(section, text);
        let texts = section.each(|entry| entry.node.raw);
        if !live.is_just(Side::Live) {
            self.report(
                Class::CleanApply,
                Reason::Merged,
                section.each(|entry| &entry.node),
            );
        } else if texts.live != texts.target {
            let reason = Reason::one_sided(texts.target.is_some(), texts.live.is_some());
            return self.preserve(section, reason);
        }
        self.settle(section, live)
    }

    /// Lists one conflict for the sections `tied`, or carries out its verdict on them all.
    fn tied_conflict<'t>(
        &mut self,
        body: &Body<'_, 't>,
        leader: usize,
        tied: &[usize],
    ) -> Vec<(usize, PlannedPair<'t>)> {
        let mut shares = HashMap::new();
        let (live, installed) = match self.take_verdict() {
            Some(Verdict::KeepLocal) => (Side::Live, Side::Target),
            Some(Verdict::TakeTarget | Verdict::Reset) => (Side::Target, Side::Target),
            Some(Verdict::Value(value)) => {
                shares.extend(self.shares_of(body, leader, tied, &value));
                (Side::Live, Side::Target)
            }
            None => {
                let texts = Sides::from_fn(|side| body::joined(body.sections, tied, side));
                let nodes = texts.map(|text| (!text.is_empty()).then(|| Node::string(text)));
                let reason = Reason::two_sided(nodes.as_ref().map(Option::is_some));
                self.report(Class::Conflict, reason, nodes.as_ref().map(Option::as_ref));
                (Side::Live, Side::Installed)
            }
        };
        let mut pairs = Vec::new();
        for &at in tied {
            let section = body.rows[at].entries(body.all);
            let mut pair = self.pick(section, live, installed);
            if let Some(text) = shares.remove(&at) {
                pair.live = rewritten(section, text);
            }
            pairs.push((at, pair));
        }
        pairs
    }

    /// What a person's value makes of tied sections. One section replaces the one at the address. Several replace
    /// all that were shown.
    fn shares_of(
        &self,
        body: &Body<'_, '_>,
        leader: usize,
        tied: &[usize],
        value: &Data,
    ) -> Vec<(usize, Option<String>)> {
        let section = body.rows[leader].entries(body.all);
        let node = super::edit::node_for(
            &self.address,
            section.live.or(section.target),
            value,
            self.syntax,
        );
        let text = node.text().unwrap_or_default();
        if split_sections(text).len() < 2 {
            return vec![(leader, Some(text.to_owned()))];
        }
        body::share_out(body.sections, tied, text).unwrap_or_else(|| {
            let shares = tied
                .iter()
                .map(|at| (*at, (*at == leader).then(|| text.to_owned())));
            shares.collect()
        })
    }

    /// Gives the conflicts from `listed` on the anchors that their sections have once merged: a new heading
    /// renumbers its namesakes.
    fn follow_anchors(&mut self, body: &PlannedEntry<'_>, listed: usize) {
        let mut conflicts = self.changes[listed..]
            .iter_mut()
            .filter(|change| change.is_conflict() && change.live.is_some())
            .peekable();
        let (Some(PlannedValue::Rebuilt(sections)), Some(_), None) =
            (&body.value, conflicts.peek(), &self.options.only)
        else {
            return;
        };
        let (mut anchors, mut renamed) = (Anchors::default(), HashMap::new());
        for section in sections.iter().filter(|section| !section.key.is_empty()) {
            if let Some(text) = section.leaf().and_then(Node::text) {
                let anchor = anchors.unique(heading_anchor(text));
                renamed.extend(section.entries.live.map(|entry| (entry.key(), anchor)));
            }
        }
        for anchor in conflicts.filter_map(|change| change.address.section.as_mut()) {
            if let Some(merged) = renamed.get(anchor.as_str()) {
                anchor.clone_from(merged);
            }
        }
    }
}

/// Names a section by its anchor in live, or else where it has one.
fn name(address: &mut Address, section: Field<'_>) {
    let entry = section.live.or(section.target).or(section.installed);
    address.section = entry.map(|entry| entry.key().to_owned());
}

fn rewritten(section: Field<'_>, text: Option<String>) -> PlannedEntry<'_> {
    let texts = section.each(|entry| entry.node.raw);
    match [Side::Live, Side::Target]
        .into_iter()
        .find(|side| texts[*side] == text.as_deref())
    {
        Some(side) => PlannedEntry::taking(section, side),
        None => PlannedEntry::new(
            section,
            text.map(|text| PlannedValue::New(Node::string(text).into())),
        ),
    }
}
