//! The hashes by which values are compared. Equal values have equal hashes, whatever their layout.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Up to this many keys, comparing each with each is quicker than a hash table.
const FEW_KEYS: usize = 16;

/// Hashes with keys that are random for each run, so that no file can be made to collide.
pub fn hash_of(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}

/// Counts how often each key occurs.
pub fn tally<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> HashMap<K, usize> {
    let keys = keys.into_iter();
    let mut counts = HashMap::with_capacity(keys.size_hint().0);
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// Maps each key to its value, or to `None` if the key occurs more than once.
pub fn sole_values<K: Hash + Eq, V>(pairs: impl Iterator<Item = (K, V)>) -> HashMap<K, Option<V>> {
    let mut found = HashMap::with_capacity(pairs.size_hint().1.unwrap_or_default());
    for (key, value) in pairs {
        let entry = found.entry(key);
        entry.and_modify(|sole| *sole = None).or_insert(Some(value));
    }
    found
}

/// Counts, for each key, how many times it came before.
pub fn occurrences(keys: &[&str]) -> Vec<u32> {
    let mut counts = Vec::with_capacity(keys.len());
    if keys.len() <= FEW_KEYS {
        for (index, key) in keys.iter().enumerate() {
            let earlier = keys[..index].iter().filter(|other| *other == key);
            counts.push(earlier.count() as u32);
        }
        return counts;
    }
    let mut seen: HashMap<&str, u32> = HashMap::with_capacity(keys.len());
    for key in keys {
        let count = seen.entry(key).or_default();
        counts.push(*count);
        *count += 1;
    }
    counts
}

/// A sum over each entry's key, occurrence and value, so that the order of keys does not count.
pub fn map_hash<'k>(entries: impl Iterator<Item = (&'k str, u32, u64)>) -> u64 {
    let sum = entries.map(hash_of).fold(0, u64::wrapping_add);
    hash_of(('{', sum))
}

pub fn list_hash(items: impl Iterator<Item = u64>) -> u64 {
    items.fold(hash_of('['), |hash, item| hash_of((hash, item)))
}

/// Hashes a Markdown body by the lines that are not blank, so that it does not depend on where sections are cut or how
/// they are spaced.
pub fn sections_hash<'s>(sections: impl IntoIterator<Item = &'s str>) -> u64 {
    let lines = sections.into_iter().flat_map(str::lines);
    list_hash(lines.filter(|line| !line.trim().is_empty()).map(hash_of))
}

/// Adds a YAML tag to a hash, since it is part of the value.
pub fn tagged_hash(hash: u64, tag: &str) -> u64 {
    if tag.is_empty() {
        hash
    } else {
        hash_of((hash, tag))
    }
}
