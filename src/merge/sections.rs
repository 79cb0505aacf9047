//! The three-way rule for the body of a Markdown file: a list of sections, whose lines may move between them.

use std::collections::{HashMap, HashSet};

use super::align::{self, Entries, Row};
use super::fields::{Field, Walk, Woven};
use super::lists::arranged;
use super::policy::Handling;
use super::{Class, Reason};
use crate::document::{Anchors, Node, Strand, Weave, heading_anchor, heading_level, lines};
use crate::sides::{Side, Sides};

impl Walk<'_> {
    pub(super) fn sections<'t>(&mut self, field: Field<'t>, all: Entries<'t>) -> Woven<'t> {
        let rows = align::by_section(all);
        let (tally, listed) = (self.tally, self.changes.len());
        let order = self.order(&rows, all, |section| section.key.to_string());
        // A new subsection must not end up under a heading that the operator added, nor new opening text under any.
        let may_follow = |own: &Row, new: &Row| match own.entries(all).live.zip(new.entries(all).target) {
            Some((own, new)) => {
                !new.key.is_empty()
                    && (own.key.is_empty() || heading_level(own.node.raw) >= heading_level(new.node.raw))
            }
            None => true,
        };
        let woven = self.items(
            field,
            all,
            &rows,
            (arranged(&rows, order.live, may_follow), order.recorded),
            |address, section, _| {
                address.section =
                    section.live.or(section.target).or(section.installed).map(|entry| entry.key.to_string());
            },
        );
        self.follow_anchors(&woven.live, listed);

        // A heading added in the middle of a section moves lines to another, which only a merge of the whole sees.
        let conflicts: Vec<Reason> =
            self.changes[listed..].iter().filter(|change| change.is_conflict()).map(|change| change.reason).collect();
        let may_be_moved = |reason: &Reason| {
            matches!(
                reason,
                Reason::BothChanged | Reason::EditedLiveRemovedInTarget | Reason::RemovedLiveChangedInTarget
            )
        };
        let is_recut = rows.iter().any(|row| row.at.present().count() < 3);
        let is_plain =
            self.rules.handling(&self.address) == Handling::ThreeWay && !self.rules.has_below(&self.address, |_| true);
        let is_worth_trying = !conflicts.is_empty() && conflicts.iter().all(may_be_moved) && is_recut && is_plain;
        let texts = field.map(|entry| entry.map_or("", |entry| entry.node.raw));
        let is_worth_trying = is_worth_trying && self.options.only.is_none() && !removes_an_edit(&rows, all, texts);
        let merged = is_worth_trying.then(|| lines::merge(texts)).flatten();
        let Some(merged) = merged else { return woven };
        self.changes.truncate(listed);
        self.tally = tally;
        let class = if merged == texts.live { Class::PreserveLocal } else { Class::CleanApply };
        self.report(class, Reason::Merged, texts.map(|text| Node::string(text.to_owned())).as_ref().map(Some));
        self.settle(field, Strand::new(field, Some(Weave::New(Node::body(merged).into()))))
    }

    /// Gives the conflicts from `listed` on the anchors that their sections have once merged: a new heading
    /// renumbers its namesakes.
    fn follow_anchors(&mut self, body: &Strand<'_>, listed: usize) {
        let mut conflicts =
            self.changes[listed..].iter_mut().filter(|change| change.is_conflict() && change.live.is_some()).peekable();
        let (Some(Weave::Rebuilt(sections)), Some(_), None) = (&body.weave, conflicts.peek(), &self.options.only)
        else {
            return;
        };
        let (mut anchors, mut renamed) = (Anchors::default(), HashMap::new());
        for section in sections.iter().filter(|section| !section.key.is_empty()) {
            if let Some(text) = section.leaf().and_then(Node::text) {
                let anchor = anchors.unique(heading_anchor(text));
                renamed.extend(section.entries.live.map(|entry| (&*entry.key, anchor)));
            }
        }
        for anchor in conflicts.filter_map(|change| change.address.section.as_mut()) {
            if let Some(merged) = renamed.get(anchor.as_str()) {
                anchor.clone_from(merged);
            }
        }
    }
}

/// Whether one side edited a section whose text the other removed, and did not just put under another heading.
fn removes_an_edit(rows: &[Row], all: Entries<'_>, bodies: Sides<&str>) -> bool {
    let lines = bodies.map(|body| body.lines().collect::<HashSet<&str>>());
    rows.iter().any(|row| {
        let (old, remover) = match row.entries(all).each(|section| section.node.raw) {
            Sides { installed: Some(old), live: Some(new), target: None } if new != old => (old, Side::Target),
            Sides { installed: Some(old), live: None, target: Some(new) } if new != old => (old, Side::Live),
            _ => return false,
        };
        let said = || old.lines().skip(1).filter(|line| line.contains(char::is_alphanumeric));
        2 * said().filter(|line| lines[remover].contains(line)).count() <= said().count()
    })
}
