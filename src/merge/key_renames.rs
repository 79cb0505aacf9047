//! Finds a key that one side renamed while the other edited inside its map, so that the edit can follow.

use std::collections::HashSet;

use super::address::Address;
use super::policy::{FileRules, key_step};
use super::rows::{Entries, Row};
use crate::document::{Entry, Kind, Node, hash_of};
use crate::tree::{Side, Sides};

/// The share of two maps' values that must be the same.
const CLEARLY_SAME: f64 = 0.7;
/// How much less alike every other map must be.
const MARGIN: f64 = 0.2;
/// Switches and single values are alike by chance, so at least this many other values must be shared.
const FEWEST_SHARED: usize = 2;
/// Past this many comparisons in one map, renames are not looked for, and the edit is a conflict.
const MOST_COMPARISONS: usize = 10_000;

/// Joins the row of each renamed key with the row of its new name.
pub fn with_renamed_keys(
    mut rows: Vec<Row>,
    all: Entries<'_>,
    map: &Address,
    rules: &FileRules<'_>,
) -> Vec<Row> {
    for (renamer, editor) in [(Side::Live, Side::Target), (Side::Target, Side::Live)] {
        for (old, new) in renames(&rows, all, renamer, editor) {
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
            rows[new] = Row::default();
        }
    }
    rows.retain(|row| row.at.present().next().is_some());
    rows
}

/// The rows of each old and new name.
fn renames(rows: &[Row], all: Entries<'_>, renamer: Side, editor: Side) -> Vec<(usize, usize)> {
    let mut edited = Vec::new();
    let mut added = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let field = row.entries(all);
        match (field.installed, field[renamer], field[editor]) {
            (Some(old), None, Some(own)) if own.node.is_map() && own.node.hash != old.node.hash => {
                edited.push((index, old));
            }
            (None, Some(new), None) if new.node.is_map() => added.push((index, new)),
            _ => {}
        }
    }
    let comparisons = edited.len() * (added.len() + all.installed.len());
    if edited.is_empty() || added.is_empty() || comparisons > MOST_COMPARISONS {
        return Vec::new();
    }
    let added: Vec<(usize, Leaves)> = added
        .into_iter()
        .map(|(row, entry)| (row, Leaves::of(entry)))
        .collect();
    let siblings: Vec<Leaves> = all.installed.iter().map(Leaves::of).collect();
    let mut found = Vec::new();
    for (old_row, entry) in edited {
        let old = Leaves::of(entry);
        let Some((new_row, new)) = added.iter().find(|(_, new)| old.is_clearly(new)) else {
            continue;
        };
        let close = old.likeness(new) - MARGIN;
        let new_rivals = added.iter().filter(|(_, it)| old.likeness(it) > close);
        let old_rivals = siblings.iter().filter(|it| it.likeness(new) > close);
        if new_rivals.count() == 1 && old_rivals.count() == 1 {
            found.push((old_row, *new_row));
        }
    }
    found
}

/// The scalars in a map, each hashed with the keys that lead to it.
#[derive(Default)]
struct Leaves {
    all: HashSet<u64>,
    /// Those that are no switch and not null.
    telling: HashSet<u64>,
}

impl Leaves {
    fn of(entry: &Entry<'_>) -> Leaves {
        let mut leaves = Leaves::default();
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
        if !matches!(node.kind(), Kind::Bool | Kind::Null) {
            self.telling.insert(leaf);
        }
    }

    /// From 0 to 1.
    fn likeness(&self, other: &Leaves) -> f64 {
        let shared = self.all.intersection(&other.all).count();
        2.0 * shared as f64 / (self.all.len() + other.all.len()).max(1) as f64
    }

    fn is_clearly(&self, other: &Leaves) -> bool {
        self.likeness(other) >= CLEARLY_SAME
            && self.telling.intersection(&other.telling).count() >= FEWEST_SHARED
    }
}
