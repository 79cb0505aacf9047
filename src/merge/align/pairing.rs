//! Pairs the entries of one side with those of installed, by one kind of evidence after another.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffOp};

use super::item_scores::{candidates, clear_matches};
use crate::document::{NodeEntry, hash_of};

/// Which installed entry each entry of one side is.
pub struct EntryPairs {
    old_of: Vec<Option<usize>>,
    taken: Vec<bool>,
}

/// Among which entries a mark must occur once.
#[derive(Clone, Copy, PartialEq)]
pub enum UniqueAmong {
    All,
    Unpaired,
}

impl EntryPairs {
    /// No pairs yet, between so many old and new entries.
    pub fn new(old: usize, new: usize) -> EntryPairs {
        EntryPairs {
            old_of: vec![None; new],
            taken: vec![false; old],
        }
    }

    /// Pairs two entries, unless either is paired already.
    pub fn pair(&mut self, old: usize, new: usize) {
        if !self.taken[old] && self.old_of[new].is_none() {
            self.taken[old] = true;
            self.old_of[new] = Some(old);
        }
    }

    /// Pairs entries whose mark occurs once on each side.
    pub fn by_unique(&mut self, old: &[u64], new: &[u64], among: UniqueAmong) {
        let counts_all = among == UniqueAmong::All;
        let old = unique_marks(old, |at| counts_all || !self.taken[at]);
        let new = unique_marks(new, |at| counts_all || self.old_of[at].is_none());
        for (mark, at) in new {
            if let (Some(Some(old)), Some(new)) = (old.get(&mark), at) {
                self.pair(*old, new);
            }
        }
    }

    /// Pairs equal marks that a diff finds in the same order.
    pub fn by_sequence(&mut self, old: &[u64], new: &[u64]) {
        for op in similar::capture_diff_slices(Algorithm::Patience, old, new) {
            if matches!(op, DiffOp::Equal { .. }) {
                for (old, new) in op.old_range().zip(op.new_range()) {
                    self.pair(old, new);
                }
            }
        }
    }

    /// Pairs the entries that are clearly alike, among those that are still unpaired.
    pub fn by_likeness(
        &mut self,
        old: &[NodeEntry<'_>],
        new: &[NodeEntry<'_>],
        likeness: impl Fn(&NodeEntry<'_>, &NodeEntry<'_>) -> f64,
    ) {
        let mut olds: Vec<_> = old.iter().enumerate().collect();
        olds.retain(|(at, _)| !self.taken[*at]);
        let mut news: Vec<_> = new.iter().enumerate().collect();
        news.retain(|(at, _)| self.old_of[*at].is_none());
        let scores = candidates(&olds, &news)
            .into_iter()
            .map(|(from, to)| (from, to, likeness(&old[from], &new[to])));
        for (old, new) in clear_matches(scores.collect()) {
            self.pair(old, new);
        }
    }

    /// The marks of the entries on either side that are still unpaired.
    pub fn unpaired(&self, old: &[u64], new: &[u64]) -> HashSet<u64> {
        let old = old.iter().zip(&self.taken).filter(|(_, taken)| !**taken);
        old.map(|(mark, _)| *mark)
            .chain(self.new_marks(new))
            .collect()
    }

    fn new_marks<'p>(&'p self, marks: &'p [u64]) -> impl Iterator<Item = u64> {
        let marks = marks.iter().zip(&self.old_of);
        marks
            .filter(|(_, old)| old.is_none())
            .map(|(mark, _)| *mark)
    }

    /// An id for each entry: its installed index, or for a new one its mark, which the other side may share.
    pub fn ids(&self, marks: &[u64]) -> Vec<u64> {
        let mut fresh = numbered(self.new_marks(marks)).into_iter();
        let ids = self.old_of.iter().filter_map(|old| match old {
            Some(index) => Some(*index as u64),
            None => fresh.next(),
        });
        ids.collect()
    }
}

/// Each mark among the entries that count, with its entry if only one has it.
fn unique_marks(marks: &[u64], counts: impl Fn(usize) -> bool) -> HashMap<u64, Option<usize>> {
    let mut found = HashMap::with_capacity(marks.len());
    for (at, mark) in marks.iter().enumerate() {
        if counts(at) {
            found
                .entry(*mark)
                .and_modify(|only| *only = None)
                .or_insert(Some(at));
        }
    }
    found
}

/// Makes repeated marks distinct by their occurrence.
pub fn numbered(marks: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    let numbered = marks.map(|mark| {
        let count = seen.entry(mark).or_default();
        *count += 1;
        hash_of((mark, *count))
    });
    numbered.collect()
}
