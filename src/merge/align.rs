//! Decides which entries of three maps or lists are the same entry.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::Reason;
use super::address::Step;
use super::likeness::{are_named_apart, candidates, clear_matches, item_likeness};
use super::redact::mask_text;
use super::replacements::with_replacements;
use crate::document::{Entry, Node, hash_of};
use crate::tree::{Side, Sides};

const IDENTITY_KEYS: [&str; 7] = ["id", "module", "slug", "name", "bundle", "key", "path"];

pub type Entries<'t> = Sides<&'t [Entry<'t>]>;

/// One entry's index on each side.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub at: Sides<Option<usize>>,
    /// Why it is a conflict whatever its three values are.
    pub clash: Option<Reason>,
}

impl Row {
    pub fn entries<'t>(&self, all: Entries<'t>) -> Sides<Option<&'t Entry<'t>>> {
        Sides::from_fn(|side| all[side].get(self.at[side]?))
    }
}

/// What names a list item: the value of `key`, else of the first usual key that it has. A URL's secrets are no part
/// of it, since addresses are printed and stored.
pub fn identity<'n>(item: &'n Node<'_>, key: Option<&str>) -> Option<Cow<'n, str>> {
    let name = key
        .into_iter()
        .chain(IDENTITY_KEYS)
        .find_map(|key| item.get(key)?.text())?;
    Some(if name.contains("://") {
        mask_text(name)
    } else {
        name.into()
    })
}

/// The step from a collection to one of its entries: its key, its identity, or else its index.
pub fn step_to(parent: &Node<'_>, index: usize, entry: &Entry<'_>) -> Step {
    let name = if parent.is_map() {
        Some(Cow::from(entry.key()))
    } else {
        identity(&entry.node, None)
    };
    Step::named(name.map_or_else(|| index.to_string(), Cow::into_owned))
}

pub(super) fn rows(ids: Sides<Vec<u64>>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::with_capacity(ids.live.len());
    let mut row_of: HashMap<u64, usize> = HashMap::with_capacity(ids.live.len());
    for side in [Side::Installed, Side::Live, Side::Target] {
        for (index, id) in ids[side].iter().enumerate() {
            let row = *row_of.entry(*id).or_insert_with(|| {
                rows.push(Row::default());
                rows.len() - 1
            });
            let known = rows[row].at;
            rows[row].at = Sides::from_fn(|each| {
                if each == side {
                    Some(index)
                } else {
                    known[each]
                }
            });
        }
    }
    rows
}

fn distinct(ids: Option<Vec<u64>>) -> Result<Vec<u64>, ()> {
    ids.filter(|ids| ids.iter().collect::<HashSet<_>>().len() == ids.len())
        .ok_or(())
}

pub fn by_key(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|entries| {
        entries
            .iter()
            .map(|entry| hash_of((entry.key(), entry.occurrence)))
            .collect()
    }))
}

pub fn by_position(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|entries| (0..entries.len() as u64).collect()))
}

/// Rows of equal items, where the second of a kind on one side is the second on another.
pub fn by_occurrence(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|items| numbered(items.iter().map(|item| item.node.hash))))
}

/// Rows, if every item has an identity and none repeats.
pub fn by_identity(all: Entries<'_>, key: Option<&str>) -> Option<Vec<Row>> {
    let ids = all.map(|items| {
        distinct(
            items
                .iter()
                .map(|item| identity(&item.node, key).map(hash_of))
                .collect(),
        )
    });
    Some(with_replacements(rows(ids.transpose().ok()?), all))
}

/// Rows by unchanged items and then by likeness, unless an item repeats. `is_runtime` tells the keys that a runtime
/// changes. Documents of a stream that are otherwise unmatched are taken to have stayed in place.
pub fn by_element(
    all: Entries<'_>,
    is_stream: bool,
    is_runtime: impl Fn(&str) -> bool,
) -> Option<Vec<Row>> {
    let hashes = all
        .map(|items| distinct(Some(items.iter().map(|item| item.node.hash).collect())))
        .transpose()
        .ok()?;
    let has_collections = all
        .installed
        .iter()
        .any(|item| !item.node.entries().is_empty());
    let ids = Sides::from_fn(|side| {
        let mut pairs = Pairs::new(all.installed.len(), all[side].len());
        pairs.by_unique(&hashes.installed, &hashes[side], false);
        if has_collections {
            pairs.by_likeness(all.installed, all[side], |old, new| {
                item_likeness(&old.node, &new.node, &is_runtime)
            });
        }
        if is_stream && all.installed.len() == all[side].len() {
            let stays =
                |at: &usize| !are_named_apart(&all.installed[*at].node, &all[side][*at].node);
            (0..all[side].len())
                .filter(stays)
                .for_each(|at| pairs.pair(at, at));
        }
        pairs.ids(&hashes[side])
    });
    Some(with_replacements(rows(ids), all))
}

/// Makes repeated marks distinct by their occurrence.
pub(super) fn numbered(marks: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    marks
        .map(|mark| {
            hash_of((
                mark,
                *seen
                    .entry(mark)
                    .and_modify(|count| *count += 1)
                    .or_default(),
            ))
        })
        .collect()
}

/// Which installed entry each entry of one side is.
pub(super) struct Pairs {
    old_of: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairs {
    pub(super) fn new(old: usize, new: usize) -> Pairs {
        Pairs {
            old_of: vec![None; new],
            taken: vec![false; old],
        }
    }

    fn pair(&mut self, old: usize, new: usize) {
        if !self.taken[old] && self.old_of[new].is_none() {
            (self.taken[old], self.old_of[new]) = (true, Some(old));
        }
    }

    /// Pairs entries whose mark occurs once on each side: among all entries, or among those still unpaired.
    pub(super) fn by_unique(&mut self, old: &[u64], new: &[u64], among_unpaired: bool) {
        let index = |marks: &[u64], is_paired: &dyn Fn(usize) -> bool| {
            let mut found: HashMap<u64, Option<usize>> = HashMap::with_capacity(marks.len());
            for (at, mark) in marks
                .iter()
                .enumerate()
                .filter(|(at, _)| !(among_unpaired && is_paired(*at)))
            {
                found
                    .entry(*mark)
                    .and_modify(|only| *only = None)
                    .or_insert(Some(at));
            }
            found
        };
        let (old, new) = (
            index(old, &|at| self.taken[at]),
            index(new, &|at| self.old_of[at].is_some()),
        );
        for (mark, at) in new {
            if let Some((old, new)) = old.get(&mark).copied().flatten().zip(at) {
                self.pair(old, new);
            }
        }
    }

    pub(super) fn by_likeness(
        &mut self,
        old: &[Entry<'_>],
        new: &[Entry<'_>],
        likeness: impl Fn(&Entry<'_>, &Entry<'_>) -> f64,
    ) {
        let olds: Vec<_> = old
            .iter()
            .enumerate()
            .filter(|(at, _)| !self.taken[*at])
            .collect();
        let news: Vec<_> = new
            .iter()
            .enumerate()
            .filter(|(at, _)| self.old_of[*at].is_none())
            .collect();
        let scores = candidates(&olds, &news)
            .into_iter()
            .map(|(from, to)| (from, to, likeness(&old[from], &new[to])));
        clear_matches(scores.collect())
            .into_iter()
            .for_each(|(old, new)| self.pair(old, new));
    }

    /// An id for each entry: its installed index, or for a new one its mark, which the other side may share.
    pub(super) fn ids(&self, marks: &[u64]) -> Vec<u64> {
        let unpaired = marks
            .iter()
            .zip(&self.old_of)
            .filter(|(_, old)| old.is_none());
        let mut fresh = numbered(unpaired.map(|(mark, _)| *mark)).into_iter();
        self.old_of
            .iter()
            .filter_map(|old| old.map(|old| old as u64).or_else(|| fresh.next()))
            .collect()
    }
}

/// The rows that `side` has, in its order.
pub fn in_order(rows: &[Row], side: Side) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len())
        .filter(|row| rows[*row].at[side].is_some())
        .collect();
    order.sort_by_key(|row| rows[*row].at[side]);
    order
}
