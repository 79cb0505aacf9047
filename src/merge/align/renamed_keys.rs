//! Finds a key that one side renamed while the other edited inside its map, so that the edit can follow.

use std::collections::HashSet;

use tracing::trace;

use super::rows::{AlignedRow, EntryLists};
use crate::document::{Node, NodeEntry, NodeKind, hash_of};
use crate::merge::model::{Address, Reason};
use crate::merge::policy::{FileRules, key_step};
use crate::merge::{Thresholds, dice_score};
use crate::tree::{Side, Sides};

/// Past this many comparisons in one map, renames are not looked for, and the edit is a conflict.
const MOST_COMPARISONS: usize = 10_000;

/// Joins the row of each renamed key with the row of its new name.
pub fn with_renamed_keys(
    mut rows: Vec<AlignedRow>,
    all: EntryLists<'_>,
    map: &Address,
    rules: &FileRules<'_>,
) -> Vec<AlignedRow> {
    for (renamer, editor) in [(Side::Live, Side::Target), (Side::Target, Side::Live)] {
        for (old, new) in renames(&rows, all, renamer, |row| is_edited_on(row, all, editor)) {
            let (Some(from), Some(to)) = (
                rows[old].entries(all).installed,
                rows[new].entries(all)[renamer],
            ) else {
                continue;
            };
            // A value must not slip out from under a rule, or in under one.
            if !rules.treat_alike(&map.child(key_step(from)), &map.child(key_step(to))) {
                continue;
            }
            let (old_at, new_at) = (rows[old].at, rows[new].at);
            rows[old].at = Sides::from_fn(|side| old_at[side].or(new_at[side]));
            rows[new] = AlignedRow::default();
        }
    }
    join_rival_renames(&mut rows, all);
    rows.retain(|row| row.at.present().next().is_some());
    rows
}

/// Makes one conflict of a key that each side gave another name, which would otherwise be there twice.
fn join_rival_renames(rows: &mut [AlignedRow], all: EntryLists<'_>) {
    let [in_live, in_target] = [Side::Live, Side::Target]
        .map(|side| renames(rows, all, side, |row| row.is_only_on(Side::Installed)));
    for (old, live) in in_live {
        if let Some(&(_, target)) = in_target.iter().find(|(other, _)| *other == old) {
            rows[old].at.live = rows[live].at.live.take();
            rows[old].at.target = rows[target].at.target.take();
            rows[old].clash = Some(Reason::BothReplaced);
        }
    }
}

fn is_edited_on(row: &AlignedRow, all: EntryLists<'_>, side: Side) -> bool {
    let field = row.entries(all);
    let versions = field.installed.zip(field[side]);
    versions.is_some_and(|(old, new)| new.node.is_map() && new.node.hash != old.node.hash)
}

/// The rows of each old and new name, among the old rows that are `wanted`.
fn renames(
    rows: &[AlignedRow],
    all: EntryLists<'_>,
    renamer: Side,
    wanted: impl Fn(&AlignedRow) -> bool,
) -> Vec<(usize, usize)> {
    let mut gone = Vec::new();
    let mut added = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let field = row.entries(all);
        match (field.installed, field[renamer]) {
            (Some(old), None) if old.node.is_map() && wanted(row) => gone.push((index, old)),
            (None, Some(new)) if new.node.is_map() && row.is_only_on(renamer) => {
                added.push((index, new))
            }
            _ => {}
        }
    }
    let comparisons = gone.len() * (added.len() + all.installed.len());
    if gone.is_empty() || added.is_empty() || comparisons > MOST_COMPARISONS {
        return Vec::new();
    }
    let added: Vec<(usize, LeafHashes)> = added
        .into_iter()
        .map(|(row, entry)| (row, LeafHashes::of(entry)))
        .collect();
    let siblings: Vec<LeafHashes> = all.installed.iter().map(LeafHashes::of).collect();
    let mut found = Vec::new();
    for (old_row, entry) in gone {
        let old = LeafHashes::of(entry);
        let Some((new_row, new)) = added.iter().find(|(_, new)| old.is_clearly(new)) else {
            continue;
        };
        let close = old.likeness(new) - Thresholds::RENAMED_KEY_MARGIN;
        let new_rivals = added.iter().filter(|(_, it)| old.likeness(it) > close);
        let old_rivals = siblings.iter().filter(|it| it.likeness(new) > close);
        if new_rivals.count() == 1 && old_rivals.count() == 1 {
            let (key, score) = (entry.key(), old.likeness(new));
            trace!(key, ?renamer, score, "paired with a new key");
            found.push((old_row, *new_row));
        }
    }
    found
}

/// The scalars in a map, each hashed with the keys that lead to it.
#[derive(Default)]
struct LeafHashes {
    all: HashSet<u64>,
    /// The scalars other than booleans and nulls.
    significant: HashSet<u64>,
}

impl LeafHashes {
    fn of(entry: &NodeEntry<'_>) -> LeafHashes {
        let mut leaves = LeafHashes::default();
        if entry.node.is_map() {
            leaves.collect(&entry.node, hash_of(()));
        }
        leaves
    }

    fn collect(&mut self, node: &Node<'_>, path: u64) {
        for entry in node.entries() {
            self.collect(&entry.node, hash_of((path, entry.key())));
        }
        if node.is_collection() {
            return;
        }
        let leaf = hash_of((path, node.hash));
        self.all.insert(leaf);
        if !matches!(node.kind(), NodeKind::Bool | NodeKind::Null) {
            self.significant.insert(leaf);
        }
    }

    /// Scores how many scalars two maps share, from 0 to 1.
    fn likeness(&self, other: &LeafHashes) -> f64 {
        let shared = self.all.intersection(&other.all).count();
        dice_score(shared as f64, self.all.len() + other.all.len())
    }

    fn is_clearly(&self, other: &LeafHashes) -> bool {
        self.likeness(other) >= Thresholds::RENAMED_KEY
            && self.significant.intersection(&other.significant).count()
                >= Thresholds::RENAMED_KEY_VALUES
    }
}
