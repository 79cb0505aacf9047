//! Says how alike two list items are, and which pairs are alike enough to be one item.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::identity::identity;
use crate::document::{Node, NodeEntry, hash_of};
use crate::merge::text::line_likeness;
use crate::merge::{Thresholds, dice_score};
use crate::tree::Sides;

/// Up to this many pairs of unmatched items are all compared for likeness. Beyond it, only those that share a rare
/// field or line are, so that the work grows with the list and not with its square.
const MOST_COMPARISONS: usize = 2_500;
/// A field or line is rare if at most this many unmatched items of a side have it.
const RARE: usize = 8;
/// The most candidates that one item is compared with.
const MOST_CANDIDATES: usize = 16;

/// Names are compared by this many bytes at most.
pub const LONGEST_COMPARED: usize = 200;

/// Entries, each with its index.
type IndexedEntries<'i, 't> = &'i [(usize, &'i NodeEntry<'t>)];

/// The pairs of indices whose entries are worth comparing.
pub fn candidates(old: IndexedEntries<'_, '_>, new: IndexedEntries<'_, '_>) -> Vec<(usize, usize)> {
    if old.len().saturating_mul(new.len()) <= MOST_COMPARISONS {
        let mut pairs = Vec::new();
        for (from, _) in old {
            pairs.extend(new.iter().map(|(to, _)| (*from, *to)));
        }
        return pairs;
    }
    let shared = shared_rare_features(old, new);
    let mut pairs: Vec<(usize, usize)> = shared.keys().copied().collect();
    pairs.sort_by_cached_key(|pair| (pair.0, Reverse(shared[pair]), pair.1));
    let by_old = pairs.chunk_by(|one, other| one.0 == other.0);
    by_old
        .flat_map(|best| best.iter().take(MOST_CANDIDATES))
        .copied()
        .collect()
}

/// Counts the rare features that each pair of indices has in common.
fn shared_rare_features(
    old: IndexedEntries<'_, '_>,
    new: IndexedEntries<'_, '_>,
) -> HashMap<(usize, usize), usize> {
    let mut shared = HashMap::new();
    let new_holders = rare_feature_holders(new);
    for (feature, olds) in rare_feature_holders(old) {
        for to in new_holders.get(&feature).into_iter().flatten() {
            for from in &olds {
                *shared.entry((*from, *to)).or_default() += 1;
            }
        }
    }
    shared
}

fn rare_feature_holders(entries: IndexedEntries<'_, '_>) -> HashMap<u64, Vec<usize>> {
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (at, entry) in entries {
        for feature in features(&entry.node) {
            holders.entry(feature).or_default().push(*at);
        }
    }
    holders.retain(|_, holders| holders.len() <= RARE);
    holders
}

/// A hash for each line of each scalar in a value, with the keys that lead to it.
fn features(node: &Node<'_>) -> HashSet<u64> {
    let mut found = HashSet::new();
    let mut waiting = vec![(hash_of(()), node)];
    while let Some((path, node)) = waiting.pop() {
        for line in node.text().unwrap_or_default().lines() {
            found.insert(hash_of((path, line.trim())));
        }
        for entry in node.entries() {
            waiting.push((hash_of((path, entry.key())), &entry.node));
        }
    }
    found
}

/// The two best scores of one entry.
#[derive(Default)]
struct TopScores {
    best: f64,
    second: f64,
}

impl TopScores {
    fn add(&mut self, score: f64) {
        self.second = self.second.max(self.best.min(score));
        self.best = self.best.max(score);
    }

    fn is_clear_winner(&self, score: f64) -> bool {
        score >= self.best && score - self.second >= Thresholds::SAME_ITEM_MARGIN
    }
}

/// Keeps the scored pairs that are clearly alike, and clearly each other's best.
pub fn clear_matches(mut scores: Vec<(usize, usize, f64)>) -> Vec<(usize, usize, f64)> {
    // A score just under the threshold pairs nothing, but still counts as a rival.
    scores.retain(|(_, _, score)| *score >= Thresholds::SAME_ITEM - Thresholds::SAME_ITEM_MARGIN);
    let mut of_old: HashMap<usize, TopScores> = HashMap::new();
    let mut of_new: HashMap<usize, TopScores> = HashMap::new();
    for (old, new, score) in &scores {
        of_old.entry(*old).or_default().add(*score);
        of_new.entry(*new).or_default().add(*score);
    }
    scores.retain(|(old, new, score)| {
        *score >= Thresholds::SAME_ITEM
            && of_old[old].is_clear_winner(*score)
            && of_new[new].is_clear_winner(*score)
    });

    scores
}

/// Scores how alike two list items are, from 0 to 1. `is_runtime` tells the keys that a runtime changes.
pub fn item_likeness(old: &Node<'_>, new: &Node<'_>, is_runtime: &impl Fn(&str) -> bool) -> f64 {
    let identities = identity(old, None).zip(identity(new, None));
    if identities.is_some_and(|(old, new)| old != new)
        || are_named_apart(old, new)
        || differ_in_type(old, new)
    {
        return 0.0;
    }
    // A position shifts when a neighbour is inserted, and a runtime's field says nothing once it has changed.
    likeness(old, new, &|key| {
        let [old, new] = [old, new].map(|item| item.get(key).map(|value| value.hash));
        !key.ends_with("position") && (old == new || !is_runtime(key))
    })
}

/// Whether two maps have no names, and have a value in common and no difference of type.
pub fn may_be_one_item(old: &Node<'_>, new: &Node<'_>) -> bool {
    [old, new]
        .iter()
        .all(|it| it.is_map() && identity(it, None).is_none())
        && !are_named_apart(old, new)
        && !differ_in_type(old, new)
        && !features(old).is_disjoint(&features(new))
}

fn differ_in_type(old: &Node<'_>, new: &Node<'_>) -> bool {
    old.entries().iter().any(|entry| {
        let says_what_it_is = entry.key() == "kind" || entry.key().ends_with("type");
        says_what_it_is
            && new
                .get(entry.key())
                .is_some_and(|it| it.hash != entry.node.hash)
    })
}

/// Scores how alike two values are, from 0 to 1. Only the top-level keys that `counts` are weighed.
fn likeness(old: &Node<'_>, new: &Node<'_>, counts: &dyn Fn(&str) -> bool) -> f64 {
    if old.hash == new.hash {
        return 1.0;
    }
    if old.is_map() && new.is_map() {
        return map_likeness(old, new, counts);
    }
    if old.is_list() && new.is_list() {
        let [old, new]: [HashSet<u64>; 2] =
            [old, new].map(|list| list.items().map(|it| it.hash).collect());
        return share(old.intersection(&new).count() as f64, old.len() + new.len());
    }
    match (old.as_str(), new.as_str()) {
        (Some(old), Some(new)) if old.contains('\n') => line_likeness(old, new),
        _ => 0.0,
    }
}

fn map_likeness(old: &Node<'_>, new: &Node<'_>, counts: &dyn Fn(&str) -> bool) -> f64 {
    let counted = new.entries().iter().filter(|entry| counts(entry.key()));
    let others: HashMap<&str, &Node<'_>> = counted.map(|it| (it.key(), &it.node)).collect();
    let mut common = 0.0;
    let mut total = others.len();
    for entry in old.entries().iter().filter(|entry| counts(entry.key())) {
        total += 1;
        if let Some(other) = others.get(entry.key()) {
            common += likeness(&entry.node, other, &|_| true);
        }
    }
    share(common, total)
}

/// Like [`dice_score`], but two collections in which nothing counts are the same.
fn share(common: f64, total: usize) -> f64 {
    if total == 0 {
        1.0
    } else {
        dice_score(common, total)
    }
}

/// Whether two edits of one unnamed item leave too little to tell that it is still one item: they have nothing in
/// common, and a string, which may be what named it, has become quite another.
pub fn have_diverged(items: Sides<&Node<'_>>) -> bool {
    features(items.live).is_disjoint(&features(items.target))
        && (rewrites_a_string(items.installed, items.live)
            || rewrites_a_string(items.installed, items.target))
}

fn rewrites_a_string(old: &Node<'_>, new: &Node<'_>) -> bool {
    old.entries().iter().any(|entry| {
        let (Some(old), Some(new)) = (
            entry.node.as_str(),
            new.get(entry.key()).and_then(Node::as_str),
        ) else {
            return false;
        };
        let [old, new] = [old, new].map(|text| &text[..text.floor_char_boundary(LONGEST_COMPARED)]);
        !new.contains(old)
            && !old.contains(new)
            && strsim::normalized_levenshtein(old, new) < Thresholds::SAME_STRING
    })
}

/// Whether two documents name themselves differently, as Kubernetes objects do.
pub fn are_named_apart(one: &Node<'_>, other: &Node<'_>) -> bool {
    let names = one.at("metadata.name").zip(other.at("metadata.name"));
    names.is_some_and(|(one, other)| one.hash != other.hash)
}
