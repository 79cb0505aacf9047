//! Says how alike two list items are, and which pairs are alike enough to be one item.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::identity::identity;
use super::text::likeness::line_likeness;
use crate::document::{Entry, Node, hash_of};
use crate::tree::{Side, Sides};

/// Two items are one if they are at least this alike, and every rival is less alike by the margin.
const CLEARLY_ALIKE: f64 = 0.5;
const MARGIN: f64 = 0.1;
/// Up to this many pairs of unmatched items are all compared for likeness. Beyond it, only those that share a rare
/// field or line are, so that the work grows with the list and not with its square.
const MOST_COMPARISONS: usize = 2_500;
/// A field or line is rare if at most this many unmatched items of a side have it.
const RARE: usize = 8;
/// How many candidates an item is compared with, at most.
const MOST_CANDIDATES: usize = 16;

/// The pairs of indices whose entries are worth comparing.
pub fn candidates(old: &[(usize, &Entry<'_>)], new: &[(usize, &Entry<'_>)]) -> Vec<(usize, usize)> {
    if old.len().saturating_mul(new.len()) <= MOST_COMPARISONS {
        return old
            .iter()
            .flat_map(|(from, _)| new.iter().map(|(to, _)| (*from, *to)))
            .collect();
    }
    let mut holders: HashMap<u64, [Vec<usize>; 2]> = HashMap::new();
    for (slot, entries) in [old, new].into_iter().enumerate() {
        for (at, entry) in entries {
            let mut found = HashSet::new();
            features(&entry.node, 0, &mut found);
            found
                .into_iter()
                .for_each(|feature| holders.entry(feature).or_default()[slot].push(*at));
        }
    }
    let mut shared: HashMap<(usize, usize), usize> = HashMap::new();
    for [old, new] in holders
        .values()
        .filter(|holders| holders.iter().all(|side| side.len() <= RARE))
    {
        for pair in old
            .iter()
            .flat_map(|from| new.iter().map(|to| (*from, *to)))
        {
            *shared.entry(pair).or_default() += 1;
        }
    }
    let mut pairs: Vec<(usize, usize)> = shared.keys().copied().collect();
    pairs.sort_by_cached_key(|pair| (pair.0, Reverse(shared[pair]), pair.1));
    pairs
        .chunk_by(|one, other| one.0 == other.0)
        .flat_map(|best| best.iter().take(MOST_CANDIDATES))
        .copied()
        .collect()
}

/// Collects a hash for each line of each scalar in a value, with the keys that lead to it.
fn features(node: &Node<'_>, path: u64, found: &mut HashSet<u64>) {
    found.extend(
        node.text()
            .unwrap_or_default()
            .lines()
            .map(|line| hash_of((path, line.trim()))),
    );
    node.entries()
        .iter()
        .for_each(|entry| features(&entry.node, hash_of((path, entry.key())), found));
}

/// The pairs that are clearly alike, and clearly each other's best.
pub fn clear_matches(mut scores: Vec<(usize, usize, f64)>) -> Vec<(usize, usize)> {
    scores.retain(|(_, _, score)| *score >= CLEARLY_ALIKE - MARGIN);
    let mut tops: HashMap<(bool, usize), (f64, f64)> = HashMap::new();
    for (old, new, score) in &scores {
        for end in [(false, *old), (true, *new)] {
            let (best, second) = tops.entry(end).or_default();
            (*best, *second) = (best.max(*score), second.max(best.min(*score)));
        }
    }
    let wins = |end, score: f64| {
        tops.get(&end)
            .is_some_and(|(best, second)| score >= *best && score - second >= MARGIN)
    };
    let clear = scores.into_iter().filter(|(old, new, score)| {
        *score >= CLEARLY_ALIKE && wins((false, *old), *score) && wins((true, *new), *score)
    });
    clear.map(|(old, new, _)| (old, new)).collect()
}

/// From 0 to 1. `is_runtime` tells the keys that a runtime changes.
pub fn item_likeness(old: &Node<'_>, new: &Node<'_>, is_runtime: &impl Fn(&str) -> bool) -> f64 {
    let differs = |entry: &Entry<'_>| {
        new.get(entry.key())
            .is_some_and(|other| other.hash != entry.node.hash)
    };
    let says_what_it_is = |key: &str| key == "kind" || key.ends_with("type");
    let is_another = old
        .entries()
        .iter()
        .any(|entry| says_what_it_is(entry.key()) && differs(entry));
    if is_another
        || are_named_apart(old, new)
        || identity(old, None)
            .zip(identity(new, None))
            .is_some_and(|(old, new)| old != new)
    {
        return 0.0;
    }
    // A position shifts when a neighbour is inserted, and a runtime's field says nothing once it has changed.
    let is_same =
        |key: &str| old.get(key).map(|node| node.hash) == new.get(key).map(|node| node.hash);
    likeness(old, new, &|key| {
        !key.ends_with("position") && (!is_runtime(key) || is_same(key))
    })
}

/// From 0 to 1. Only the top-level keys that `counts` are weighed.
fn likeness(old: &Node<'_>, new: &Node<'_>, counts: &dyn Fn(&str) -> bool) -> f64 {
    let share = |common: f64, total: usize| {
        if total == 0 {
            1.0
        } else {
            2.0 * common / total as f64
        }
    };
    if old.hash == new.hash {
        1.0
    } else if old.is_map() && new.is_map() {
        let counted = |entry: &&Entry<'_>| counts(entry.key());
        let others: HashMap<&str, &Node<'_>> = new
            .entries()
            .iter()
            .filter(counted)
            .map(|entry| (entry.key(), &entry.node))
            .collect();
        let own = old.entries().iter().filter(counted);
        let common = own
            .clone()
            .filter_map(|entry| Some(likeness(&entry.node, others.get(entry.key())?, &|_| true)))
            .sum();
        share(common, own.count() + others.len())
    } else if old.is_list() && new.is_list() {
        let (old, new): (HashSet<u64>, HashSet<u64>) = (
            old.items().map(|item| item.hash).collect(),
            new.items().map(|item| item.hash).collect(),
        );
        share(old.intersection(&new).count() as f64, old.len() + new.len())
    } else {
        let texts = old
            .as_str()
            .zip(new.as_str())
            .filter(|(old, _)| old.contains('\n'));
        texts.map_or(0.0, |(old, new)| line_likeness(old, new))
    }
}

/// Whether two edits of one unnamed item leave too little to tell that it is still one item: they have nothing in
/// common, and a string, which may be what named it, has become quite another.
pub fn have_diverged(items: Sides<&Node<'_>>) -> bool {
    let is_renamed_on = |side: Side| {
        items.installed.entries().iter().any(|entry| {
            let texts = entry
                .node
                .as_str()
                .zip(items[side].get(entry.key()).and_then(Node::as_str));
            texts.is_some_and(|texts| {
                let [old, new] =
                    <[&str; 2]>::from(texts).map(|text| &text[..text.floor_char_boundary(200)]);
                !new.contains(old)
                    && !old.contains(new)
                    && strsim::normalized_levenshtein(old, new) < CLEARLY_ALIKE
            })
        })
    };
    let [mut in_live, mut in_target] = [HashSet::new(), HashSet::new()];
    features(items.live, 0, &mut in_live);
    features(items.target, 0, &mut in_target);
    in_live.is_disjoint(&in_target) && (is_renamed_on(Side::Live) || is_renamed_on(Side::Target))
}

/// Whether two documents name themselves differently, as Kubernetes objects do.
pub fn are_named_apart(one: &Node<'_>, other: &Node<'_>) -> bool {
    one.at("metadata.name")
        .zip(other.at("metadata.name"))
        .is_some_and(|(one, other)| one.hash != other.hash)
}
