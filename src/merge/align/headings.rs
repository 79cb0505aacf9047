//! Decides which sections of three Markdown bodies are the same section, and in what order they end up.

use super::order;
use super::pairing::{EntryPairs, UniqueAmong, numbered};
use super::rows::{self, AlignedRow, EntryLists, in_order};
use crate::document::{NodeEntry, hash_of, heading_anchor, heading_level, sole_values};
use crate::merge::model::{Address, Reason};
use crate::merge::text::line_likeness;
use crate::tree::{Side, Sides};

/// The level of a file's title. A section does not depend on the title that it is under.
const TITLE: usize = 1;

/// One row for each section that any side has.
pub fn rows(address: &Address, all: EntryLists<'_>) -> Vec<AlignedRow> {
    let hashes = all.map(SectionHashes::of);
    let ids = Sides::from_fn(|side| paired_ids(address, all, &hashes, side));
    let mut rows = rows::rows(ids);
    join_headings_added_by_both(&mut rows, &hashes);
    mark_orphans_as_conflicts(&mut rows, all, Side::Live);
    mark_orphans_as_conflicts(&mut rows, all, Side::Target);
    rows
}

/// Every row, in the order of `first`. Where both sides add sections at one place, live's come first, unless that
/// would take the target's away from the heading that they belong under.
pub fn arranged(rows: &[AlignedRow], all: EntryLists<'_>, first: Side) -> Vec<usize> {
    let next_levels = levels_of_next_kept(rows, all);
    let in_live = in_order(rows, Side::Live);
    let is_replaced = |above: usize, own: usize| {
        let at = rows[in_live[above]].at;
        at.installed.is_some()
            && at.target.is_none()
            && level(&all.live[own]) <= level(&all.live[above])
    };
    let order = order::arranged(rows, first, |own, new| {
        let (Some(own), Some(new)) = (own.at.live, new.at.target) else {
            return true;
        };
        let new_level = level(&all.target[new]);
        // If the target drops the section above live's own, the new one may be its replacement, and so goes first.
        if own
            .checked_sub(1)
            .is_some_and(|above| is_replaced(above, own))
        {
            return false;
        }
        // If the next shared section has the new one's level, the two are siblings and stay together, below live's.
        let has_sibling_below = next_levels[new] == new_level;
        has_sibling_below || level(&all.live[own]).is_none_or(|own| Some(own) >= new_level)
    });
    let mut order = with_removed_in_place(after_subsections(order, rows, all), rows);
    // Text without a heading would become part of any section above it.
    order.sort_by_key(|row| {
        rows[*row]
            .entries(all)
            .present()
            .any(|section| level(section).is_some())
    });
    order
}

/// Moves the sections that only live has below the target's subsections that they would cut from their heading.
fn after_subsections(order: Vec<usize>, rows: &[AlignedRow], all: EntryLists<'_>) -> Vec<usize> {
    let in_live = in_order(rows, Side::Live);
    // A heading of live's that has a shared subsection stays in place, since the target's subsections belong under it.
    let has_shared_subsection = |row: usize| {
        let at = rows[row].at.live.unwrap_or_default();
        let mut below =
            (at + 1..all.live.len()).take_while(|it| level(&all.live[*it]) > level(&all.live[at]));
        below.any(|it| rows[in_live[it]].at.target.is_some())
    };
    let mut placed = Vec::with_capacity(order.len());
    // Live's sections since the last of the target's, and the level of the topmost.
    let (mut waiting, mut top) = (Vec::new(), None);
    for row in order {
        let section = rows[row].entries(all);
        match (section.live, section.target) {
            (Some(own), None) if !has_shared_subsection(row) => {
                top = top.into_iter().chain(level(own)).min();
                waiting.push(row);
                continue;
            }
            (None, Some(new))
                if section.installed.is_none() && top.is_some() && level(new) > top => {}
            (None, None) => {}
            _ => {
                placed.append(&mut waiting);
                top = None;
            }
        }
        placed.push(row);
    }
    placed.append(&mut waiting);
    placed
}

/// Puts each section that only installed has after the one that it followed there. It is recorded again if it waits
/// with a conflict.
fn with_removed_in_place(mut order: Vec<usize>, rows: &[AlignedRow]) -> Vec<usize> {
    let mut followers = rows::followers(rows, Side::Installed, is_unshared);
    order.retain(|row| rows[*row].at.live.or(rows[*row].at.target).is_some());
    let mut placed = followers.remove(&None).unwrap_or_default();
    for row in order {
        placed.push(row);
        placed.extend(followers.remove(&Some(row)).unwrap_or_default());
    }
    placed
}

/// Gives, for each of the target's sections, the level of the next one that live has too.
fn levels_of_next_kept(rows: &[AlignedRow], all: EntryLists<'_>) -> Vec<Option<usize>> {
    let mut levels = vec![None; all.target.len()];
    let mut next = None;
    for (at, row) in in_order(rows, Side::Target).into_iter().enumerate().rev() {
        levels[at] = next;
        if rows[row].at.live.is_some() {
            next = level(&all.target[at]);
        }
    }
    levels
}

/// The level of a section's heading. The text before the first heading has none.
fn level(section: &NodeEntry<'_>) -> Option<usize> {
    if section.key().is_empty() {
        return None;
    }
    Some(heading_level(section.node.raw))
}

fn body_of<'t>(section: &'t NodeEntry<'_>) -> &'t str {
    let (_heading, body) = section.node.raw.split_once('\n').unwrap_or_default();
    body
}

/// The hashes by which each section of one side can be recognised.
#[derive(Default)]
struct SectionHashes {
    body: Vec<u64>,
    heading: Vec<u64>,
    /// The hash of its heading with those of the sections that it is under.
    path: Vec<u64>,
    /// The section that it is under, unless that is a title.
    parent: Vec<Option<usize>>,
}

impl SectionHashes {
    fn of(sections: &[NodeEntry<'_>]) -> SectionHashes {
        let mut hashes = SectionHashes::default();
        // The headings that a later one may be under, each with its level.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (at, section) in sections.iter().enumerate() {
            let level = level(section);
            open.retain(|(_, above)| Some(*above) < level);
            let parent = open.last().copied();
            open.extend(level.map(|level| (at, level)));

            let heading = hash_of(level.map(|_| heading_anchor(section.node.raw)));
            let path = hash_of((parent.map(|(parent, _)| hashes.path[parent]), heading));
            let has_body = level.is_some() && !body_of(section).is_empty();
            hashes.body.push(if has_body {
                hash_of(body_of(section))
            } else {
                path
            });
            hashes.heading.push(heading);
            hashes.path.push(path);
            let below_title = parent.filter(|(_, level)| *level > TITLE);
            hashes.parent.push(below_title.map(|(parent, _)| parent));
        }
        hashes
    }

    /// Hashes each section so that those with the same heading and body are told apart by their order.
    fn numbered_duplicates(&self) -> Vec<u64> {
        numbered(self.path.iter().zip(&self.body).map(hash_of))
    }
}

/// Pairs one side's sections with installed's. An unchanged body counts before the heading, so that an edit follows
/// `Step 2` when it becomes `Step 3`.
fn paired_ids(
    address: &Address,
    all: EntryLists<'_>,
    hashes: &Sides<SectionHashes>,
    side: Side,
) -> Vec<u64> {
    let (old, new) = (&hashes.installed, &hashes[side]);
    let mut pairs = EntryPairs::new(address, all, side);
    pairs.by_unique(&old.body, &new.body, UniqueAmong::All, "body");
    pairs.by_unique(&old.path, &new.path, UniqueAmong::All, "heading path");
    pairs.by_unique(&old.heading, &new.heading, UniqueAmong::All, "heading");
    pairs.by_unique(
        &old.numbered_duplicates(),
        &new.numbered_duplicates(),
        UniqueAmong::Unpaired,
        "order",
    );
    pairs.by_likeness(all.installed, all[side], |old, new| {
        // The text before the first heading pairs with no section; under a heading, it counts as moved lines.
        if level(old).is_none() || level(new).is_none() {
            return 0.0;
        }
        line_likeness(body_of(old), body_of(new))
    });
    pairs.by_unique(&old.path, &new.path, UniqueAmong::Unpaired, "last left");
    pairs.ids(&new.path)
}

/// Makes one row of a heading that both sides add, though the headings above it differ. `### Fixed` under a new
/// heading of each side's own is still two sections.
fn join_headings_added_by_both(rows: &mut Vec<AlignedRow>, hashes: &Sides<SectionHashes>) {
    let (in_live, in_target) = (in_order(rows, Side::Live), in_order(rows, Side::Target));
    let [ours, theirs] =
        [&hashes.live, &hashes.target].map(|it| sole_values(it.heading.iter().zip(0..)));
    for (at, heading) in hashes.live.heading.iter().enumerate() {
        let (Some(Some(_)), Some(Some(twin))) = (ours.get(heading), theirs.get(heading)) else {
            continue;
        };
        let has_own_parents = hashes.live.parent[at]
            .zip(hashes.target.parent[*twin])
            .is_some_and(|(our, their)| {
                is_unshared(&rows[in_live[our]]) && is_unshared(&rows[in_target[their]])
            });
        let (our_row, their_row) = (in_live[at], in_target[*twin]);
        if is_unshared(&rows[our_row]) && is_unshared(&rows[their_row]) && !has_own_parents {
            rows[our_row].at.target = rows[their_row].at.target.take();
        }
    }
    rows.retain(|row| row.at.present().count() > 0);
}

fn is_unshared(row: &AlignedRow) -> bool {
    row.at.present().count() == 1
}

/// Makes a conflict of a subsection that `side` adds to a section that the other removes, unless it follows a
/// subsection that stays. It would otherwise end up under an unrelated heading.
fn mark_orphans_as_conflicts(rows: &mut [AlignedRow], all: EntryLists<'_>, side: Side) {
    let other = order::opposite(side);
    let order = in_order(rows, side);
    let levels: Vec<Option<usize>> = all[side].iter().map(level).collect();
    for (at, &parent) in order.iter().enumerate() {
        let is_removed = rows[parent].at.installed.is_some() && rows[parent].at[other].is_none();
        if !is_removed || levels[at] <= Some(TITLE) {
            continue;
        }
        let added: Vec<usize> = (at + 1..order.len())
            .take_while(|below| levels[*below] > levels[at])
            .map(|below| order[below])
            .take_while(|row| rows[*row].at[other].is_none())
            .filter(|row| rows[*row].at.installed.is_none())
            .collect();
        for row in added {
            if side == Side::Live {
                rows[parent].clash = Some(Reason::EditedLiveRemovedInTarget);
            } else {
                rows[row].clash = Some(Reason::RemovedLiveChangedInTarget);
            }
        }
    }
}
