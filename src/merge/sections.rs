//! The three-way rule for the body of a Markdown file: a list of sections, whose lines may move between them.

use std::collections::{HashMap, HashSet};

use super::align::{self, Entries, Row};
use super::fields::{Field, PlannedPair, Walk};
use super::order::arranged;
use super::policy::Handling;
use super::{Change, Class, Reason};
use crate::document::{
    Anchors, Node, PlannedEntry, PlannedValue, heading_anchor, heading_level, lines,
};
use crate::tree::{Side, Sides};

impl Walk<'_> {
    pub(super) fn sections<'t>(&mut self, field: Field<'t>, all: Entries<'t>) -> PlannedPair<'t> {
        let mut rows = align::by_section(all);
        hold_orphans(&mut rows, all);
        let (tally, listed) = (self.tally, self.changes.len());
        let order = self.order(&rows, all, |section| section.key().to_string());
        // A new subsection must not end up under a heading that the operator added, nor new opening text under any.
        let may_follow =
            |own: &Row, new: &Row| match own.entries(all).live.zip(new.entries(all).target) {
                Some((own, new)) => {
                    !new.key().is_empty()
                        && (own.key().is_empty()
                            || heading_level(own.node.raw) >= heading_level(new.node.raw))
                }
                None => true,
            };
        let pair = self.items(
            field,
            all,
            &rows,
            (arranged(&rows, order.live, may_follow), order.recorded),
            |address, section, _| {
                address.section = section
                    .live
                    .or(section.target)
                    .or(section.installed)
                    .map(|entry| entry.key().to_string());
            },
        );
        self.follow_anchors(&pair.live, listed);

        // A heading added in the middle of a section moves lines to another, which only a merge of the whole sees.
        let has = |wanted: fn(&Change) -> bool| self.changes[listed..].iter().any(wanted);
        let has_clash =
            has(Change::is_conflict) && !has(|change| change.reason == Reason::BothReordered);
        let is_plain = self.rules.handling(&self.address) == Handling::ThreeWay
            && !self.rules.has_below(&self.address, |_| true);
        let texts = field.map(|entry| entry.map_or("", |entry| entry.node.raw));
        let is_worth_trying = has_clash
            && is_plain
            && self.options.only.is_none()
            && rows.iter().all(|row| row.clash.is_none())
            && clashes_are_moves(&rows, all, texts);
        let merged = is_worth_trying.then(|| lines::merge(texts)).flatten();
        let Some(merged) = merged else { return pair };
        self.changes.truncate(listed);
        self.tally = tally;
        let class = if merged == texts.live {
            Class::PreserveLocal
        } else {
            Class::CleanApply
        };
        self.report(
            class,
            Reason::Merged,
            texts
                .map(|text| Node::string(text.to_owned()))
                .as_ref()
                .map(Some),
        );
        self.settle(
            field,
            PlannedEntry::new(field, Some(PlannedValue::New(Node::body(merged).into()))),
        )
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

/// Makes a conflict of a subsection that one side adds to a section that the other removes, unless it follows a
/// subsection that stays. It would otherwise end up under an unrelated heading.
fn hold_orphans(rows: &mut [Row], all: Entries<'_>) {
    for (side, other) in [(Side::Live, Side::Target), (Side::Target, Side::Live)] {
        let order = align::in_order(rows, side);
        let level = |at: usize| {
            if all[side][at].key().is_empty() {
                0
            } else {
                heading_level(all[side][at].node.raw)
            }
        };
        // A first-level heading is the file's title, and what follows is no less in place under another.
        for (at, &parent) in order.iter().enumerate().filter(|(at, _)| level(*at) > 1) {
            if rows[parent].at.installed.is_none() || rows[parent].at[other].is_some() {
                continue;
            }
            let inside = (at + 1..order.len())
                .take_while(|below| level(*below) > level(at))
                .map(|below| order[below]);
            let adrift = inside.take_while(|row| rows[*row].at[other].is_none());
            let added: Vec<usize> = adrift
                .filter(|row| rows[*row].at.installed.is_none())
                .collect();
            match side {
                Side::Live if !added.is_empty() => {
                    rows[parent].clash = Some(Reason::EditedLiveRemovedInTarget)
                }
                _ => added
                    .into_iter()
                    .for_each(|row| rows[row].clash = Some(Reason::RemovedLiveChangedInTarget)),
            }
        }
    }
}

/// Whether every section that does not merge by itself has lines that a side put under another heading.
fn clashes_are_moves(rows: &[Row], all: Entries<'_>, bodies: Sides<&str>) -> bool {
    let anywhere = bodies.map(|body| body.lines().collect::<HashSet<&str>>());
    rows.iter().all(|row| {
        let texts = row
            .entries(all)
            .map(|section| section.map_or("", |section| section.node.raw));
        let has_moved_lines = |side: Side| {
            let kept: HashSet<&str> = texts[side].lines().collect();
            let gone = || {
                texts
                    .installed
                    .lines()
                    .skip(1)
                    .filter(|line| lines::is_telling(line) && !kept.contains(line))
            };
            let moved = gone().filter(|line| anywhere[side].contains(line)).count();
            // A section that lost its heading was removed, unless most of its text is still there.
            if row.at[side].is_some() {
                moved > 0
            } else {
                2 * moved > gone().count()
            }
        };
        let is_one_sided = texts.live == texts.installed
            || texts.target == texts.installed
            || texts.live == texts.target;
        let merges = || row.at.present().count() == 3 && lines::merge(texts).is_some();
        is_one_sided || has_moved_lines(Side::Live) || has_moved_lines(Side::Target) || merges()
    })
}
