//! Works out which entries of three maps, lists or Markdown bodies are the same entry, and in what order they end up.

mod command_lines;
pub mod headings;
mod identity;
mod item_scores;
mod order;
mod pairing;
mod renamed_keys;
mod replacements;
mod rows;

pub use command_lines::is_command_line;
pub use identity::{assigned_variable, identity, identity_key};
pub use item_scores::{clear_matches, have_diverged};
pub use order::{arranged, arranged_items, leading_side, orders};
pub use renamed_keys::with_renamed_keys;
pub use rows::{AlignedRow, EntryLists};

use std::collections::HashSet;
use std::hash::Hash;

use crate::document::{Node, NodeEntry, NodeKind, hash_of};
use crate::merge::model::Address;
use crate::tree::{Side, Sides};
use identity::is_variable_name;
use item_scores::{are_named_apart, item_likeness, may_be_one_item};
use pairing::{EntryPairs, UniqueAmong, numbered};
use replacements::with_replacements;
use rows::rows;

/// Matching repeated items by their order takes time that grows with the square of the list.
const LONGEST_WITH_REPEATS: usize = 2_000;

/// Aligns entries by key, where the second with that key on one side is the second on another.
pub fn by_key(all: EntryLists<'_>) -> Vec<AlignedRow> {
    rows(all.map(|entries| {
        entries
            .iter()
            .map(|entry| hash_of((entry.key(), entry.occurrence())))
            .collect()
    }))
}

/// Aligns entries by index.
pub fn by_position(all: EntryLists<'_>) -> Vec<AlignedRow> {
    rows(all.map(|entries| (0..entries.len() as u64).collect()))
}

/// Aligns equal items, where the second of a kind on one side is the second on another.
pub fn by_occurrence(all: EntryLists<'_>) -> Vec<AlignedRow> {
    rows(all.map(|items| numbered(items.iter().map(|item| item.node.hash))))
}

/// Aligns items by the names that `name` gives, if every item has one and none repeats.
fn by_name<'t>(
    all: EntryLists<'t>,
    name: impl Fn(&'t Node<'t>) -> Option<u64>,
) -> Option<Vec<AlignedRow>> {
    let names = all.map(|items| items.iter().map(|item| name(&item.node)).collect());
    let ids: Sides<Vec<u64>> = names.all_present()?;
    if repeats_in(&ids).next().is_some() {
        return None;
    }
    Some(with_replacements(rows(ids), all))
}

/// The hashes that occur more than once on a side.
fn repeats_in(sides: &Sides<Vec<u64>>) -> impl Iterator<Item = u64> {
    sides.as_ref().into_array().into_iter().flat_map(|hashes| {
        let mut seen = HashSet::with_capacity(hashes.len());
        hashes.iter().copied().filter(move |it| !seen.insert(*it))
    })
}

fn map_identity(item: &Node<'_>, key: Option<&str>) -> Option<u64> {
    if item.is_map() {
        identity(item, key).map(hash_of)
    } else {
        None
    }
}

/// Aligns items by identity, if every item is a map with an identity and none repeats.
pub fn by_identity(all: EntryLists<'_>, key: Option<&str>) -> Option<Vec<AlignedRow>> {
    by_name(all, |item| map_identity(item, key))
}

/// Aligns items by variable, if they are `KEY=value` strings, perhaps among bare `KEY`s, and no key repeats.
pub fn by_variable(all: EntryLists<'_>) -> Option<Vec<AlignedRow>> {
    let mut items = all.into_array().into_iter().flatten();
    items.find_map(|item| assigned_variable(&item.node))?;
    by_name(all, |item| {
        let bare = item
            .as_str()
            .filter(|it| is_variable_name(it) && !it.contains(char::is_lowercase));
        assigned_variable(item).or(bare).map(hash_of)
    })
}

/// Whether `key_of` gives the same key for an item of each group.
pub fn share_a_key<'n, 'a, T: Eq + Hash>(
    one: &[&'n NodeEntry<'a>],
    other: &[&'n NodeEntry<'a>],
    key_of: impl Fn(&'n Node<'a>) -> Option<T>,
) -> bool {
    let keys: HashSet<T> = one.iter().filter_map(|it| key_of(&it.node)).collect();
    let mut others = other.iter().filter_map(|it| key_of(&it.node));
    others.any(|key| keys.contains(&key))
}

/// The package that a string such as `pydantic<2` or `a@1` asks for.
pub fn package_name<'n>(item: &'n Node<'_>) -> Option<&'n str> {
    const OPERATORS: [char; 7] = ['<', '>', '=', '!', '~', '^', '@'];
    let text = item.as_str()?.trim_start_matches('@');
    let (name, rest) = text.split_at(text.find(OPERATORS)?);
    let version = rest
        .trim_start_matches(OPERATORS)
        .trim_start_matches([' ', 'v']);
    let name = name.split('[').next()?.trim_end();
    let has_version = version.starts_with(|first: char| first.is_ascii_digit());
    (has_version && is_variable_name(name)).then_some(name)
}

/// A hash of what a map holds apart from numbers, booleans and nulls. `None` if that is nothing.
pub fn hash_without_numbers(item: &Node<'_>) -> Option<u64> {
    let mut fields = Vec::new();
    for entry in item.entries() {
        if !matches!(
            entry.node.kind(),
            NodeKind::Number | NodeKind::Bool | NodeKind::Null
        ) {
            fields.push((entry.key(), entry.node.hash));
        }
    }
    if !item.is_map() || fields.is_empty() {
        return None;
    }
    fields.sort_unstable();
    Some(hash_of(fields))
}

/// Whether a list is an ordinary one, or the documents of a file.
#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Plain,
    /// The documents of a file. Those that are otherwise unmatched are taken to have stayed in place.
    Documents,
}

/// Aligns the unchanged items, then others by identity, then by likeness. `is_runtime` tells the keys that a runtime
/// changes.
///
/// Returns `None` if both sides touch an item that repeats, since they may or may not mean the same one.
pub fn by_element(
    address: &Address,
    all: EntryLists<'_>,
    kind: ListKind,
    is_runtime: impl Fn(&str) -> bool,
) -> Option<Vec<AlignedRow>> {
    let hashes = all.map(|items| items.iter().map(|it| it.node.hash).collect::<Vec<u64>>());
    let repeated: HashSet<u64> = repeats_in(&hashes).collect();
    if !repeated.is_empty()
        && all
            .into_array()
            .iter()
            .any(|it| it.len() > LONGEST_WITH_REPEATS)
    {
        return None;
    }
    let [mut live, mut target] = [Side::Live, Side::Target].map(|side| {
        let mut pairs = EntryPairs::new(address, all, side);
        // Unchanged items pair up first, so that an edited item cannot claim the partner of one that stayed.
        pairs.by_unique(&hashes.installed, &hashes[side], UniqueAmong::All, "value");
        if !repeated.is_empty() {
            pairs.by_sequence(&hashes.installed, &hashes[side]);
        }
        pairs
    });
    let touched_in_live = live.unpaired(&hashes.installed, &hashes.live);
    let touched_in_target = target.unpaired(&hashes.installed, &hashes.target);
    if repeated
        .iter()
        .any(|it| touched_in_live.contains(it) && touched_in_target.contains(it))
    {
        return None;
    }
    for (pairs, side) in [(&mut live, Side::Live), (&mut target, Side::Target)] {
        pair_edited_items(pairs, all.installed, all[side], kind, &is_runtime);
        // Position is weak evidence, so it counts only where the other side has edited the old item and lacks the new.
        let other: HashSet<&u64> = hashes[order::opposite(side)].iter().collect();
        pairs.by_place(|old, new| {
            let (old, new) = (&all.installed[old].node, &all[side][new].node);
            !other.contains(&old.hash) && !other.contains(&new.hash) && may_be_one_item(old, new)
        });
    }
    let ids = Sides {
        installed: (0..all.installed.len() as u64).collect(),
        live: live.ids(&hashes.live),
        target: target.ids(&hashes.target),
    };
    Some(with_replacements(rows(ids), all))
}

fn pair_edited_items(
    pairs: &mut EntryPairs<'_>,
    old: &[NodeEntry<'_>],
    new: &[NodeEntry<'_>],
    kind: ListKind,
    is_runtime: &impl Fn(&str) -> bool,
) {
    if old.iter().any(|item| !item.node.entries().is_empty()) {
        if kind == ListKind::Plain {
            // An item with no identity is keyed by its value, which pairs it with nothing new.
            let [old, new] = [old, new].map(|items| {
                let keys = items
                    .iter()
                    .map(|it| map_identity(&it.node, None).unwrap_or(it.node.hash));
                keys.collect::<Vec<u64>>()
            });
            pairs.by_unique(&old, &new, UniqueAmong::All, "identity");
        }
        pairs.by_likeness(old, new, |old, new| {
            item_likeness(&old.node, &new.node, is_runtime)
        });
    }
    if kind == ListKind::Documents && old.len() == new.len() {
        for at in 0..old.len() {
            if !are_named_apart(&old[at].node, &new[at].node) {
                pairs.pair(at, at, "position");
            }
        }
    }
}
