//! Pairs the entries of one side with those of installed, by one kind of evidence after another.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffOp};

use tracing::trace;

use super::EntryLists;
use super::item_scores::{candidates, clear_matches};
use crate::document::{NodeEntry, hash_of, sole_values};
use crate::merge::model::Address;
use crate::tree::Side;

/// Records which installed entry each entry of one side is.
pub struct EntryPairs<'a> {
    /// The collection and the side that are paired, for the log.
    label: (&'a Address, Side),
    old_of: Vec<Option<usize>>,
    taken: Vec<bool>,
}

/// The entries among which a hash must occur just once to pair two of them.
#[derive(Clone, Copy, PartialEq)]
pub enum UniqueAmong {
    All,
    Unpaired,
}

impl<'a> EntryPairs<'a> {
    /// Starts with no pairs between installed's entries at `address` and those of `side`.
    pub fn new(address: &'a Address, all: EntryLists<'a>, side: Side) -> Self {
        EntryPairs {
            label: (address, side),
            old_of: vec![None; all[side].len()],
            taken: vec![false; all.installed.len()],
        }
    }

    /// Pairs two entries, unless either is paired already. `by` names the evidence, for the log.
    pub fn pair(&mut self, old: usize, new: usize, by: &str) {
        if !self.taken[old] && self.old_of[new].is_none() {
            let (address, side) = self.label;
            trace!(%address, ?side, old, new, by, "paired");
            self.taken[old] = true;
            self.old_of[new] = Some(old);
        }
    }

    /// Pairs entries whose hash occurs once on each side.
    pub fn by_unique(&mut self, old: &[u64], new: &[u64], among: UniqueAmong, by: &str) {
        let counts_all = among == UniqueAmong::All;
        let old = unique_hashes(old, |at| counts_all || !self.taken[at]);
        let new = unique_hashes(new, |at| counts_all || self.old_of[at].is_none());
        for (hash, at) in new {
            if let (Some(Some(old)), Some(new)) = (old.get(&hash), at) {
                self.pair(*old, new, by);
            }
        }
    }

    /// Pairs equal hashes that a diff finds in the same order.
    pub fn by_sequence(&mut self, old: &[u64], new: &[u64]) {
        for op in similar::capture_diff_slices(Algorithm::Patience, old, new) {
            if matches!(op, DiffOp::Equal { .. }) {
                for (old, new) in op.old_range().zip(op.new_range()) {
                    self.pair(old, new, "sequence");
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
        for (old, new, score) in clear_matches(scores.collect()) {
            trace!(address = %self.label.0, old, new, score, "clearly alike");
            self.pair(old, new, "likeness");
        }
    }

    /// Pairs an entry that stands alone between two paired ones, or the ends, with the one that stood alone there.
    pub fn by_place(&mut self, may_pair: impl Fn(usize, usize) -> bool) {
        for new in 0..self.old_of.len() {
            let old = match new.checked_sub(1) {
                Some(above) => self.old_of[above].map(|it| it + 1),
                None => Some(0),
            };
            let next = self
                .old_of
                .get(new + 1)
                .copied()
                .unwrap_or(Some(self.taken.len()));
            if let Some(old) = old.filter(|old| next == Some(old + 1) && may_pair(*old, new)) {
                self.pair(old, new, "place");
            }
        }
    }

    /// The hashes of the entries on either side that are still unpaired.
    pub fn unpaired(&self, old: &[u64], new: &[u64]) -> HashSet<u64> {
        let old = old.iter().zip(&self.taken).filter(|(_, taken)| !**taken);
        old.map(|(hash, _)| *hash)
            .chain(self.new_hashes(new))
            .collect()
    }

    fn new_hashes<'p>(&'p self, hashes: &'p [u64]) -> impl Iterator<Item = u64> {
        let hashes = hashes.iter().zip(&self.old_of);
        hashes
            .filter(|(_, old)| old.is_none())
            .map(|(hash, _)| *hash)
    }

    /// An id for each entry: its installed index, or for a new one its hash, which the other side may share.
    pub fn ids(&self, hashes: &[u64]) -> Vec<u64> {
        let mut fresh = numbered(self.new_hashes(hashes)).into_iter();
        let ids = self.old_of.iter().filter_map(|old| match old {
            Some(index) => Some(*index as u64),
            None => fresh.next(),
        });
        ids.collect()
    }
}

/// Maps each hash among the entries that count to its entry, if only one has it.
fn unique_hashes(hashes: &[u64], counts: impl Fn(usize) -> bool) -> HashMap<u64, Option<usize>> {
    sole_values(
        hashes
            .iter()
            .copied()
            .zip(0..)
            .filter(|(_, at)| counts(*at)),
    )
}

/// Makes repeated hashes distinct by their occurrence.
pub fn numbered(hashes: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    let numbered = hashes.map(|hash| {
        let count = seen.entry(hash).or_default();
        *count += 1;
        hash_of((hash, *count))
    });
    numbered.collect()
}
