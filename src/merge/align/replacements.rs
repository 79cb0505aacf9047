//! Finds the list items that a side replaced: removed, with a new one in their place.

use std::collections::{HashMap, HashSet};

use super::identity::identity;
use super::item_scores::LONGEST_COMPARED;
use super::rows::{AlignedRow, EntryLists, followers};
use crate::merge::Thresholds;
use crate::merge::model::Reason;
use crate::tree::Side;

/// Comparing names is slow, so past this many pairs in a list, only its smallest places are compared.
const MOST_PAIRS: usize = 10_000;
const SMALLEST_PLACE: usize = 4;

/// Rows that one side removed, and rows that it added, which may replace them.
#[derive(Default)]
struct RemovedAndAdded {
    removed: Vec<usize>,
    added: Vec<usize>,
}

impl RemovedAndAdded {
    fn pair_count(&self) -> usize {
        self.removed.len() * self.added.len()
    }
}

/// A name without its `@ref`. The `@` after a user, as in `git@host:repo` and `ssh://git@host`, starts none.
fn before_ref(name: &str) -> Option<&str> {
    let (stem, reference) = name.rsplit_once('@')?;
    let is_in_authority = stem
        .split_once("://")
        .is_some_and(|(_, rest)| !rest.contains('/'));
    if stem.is_empty() || is_in_authority || reference.contains(':') {
        return None;
    }
    Some(stem)
}

/// The rows that `side` removed and added which name one thing at two refs, such as `a@main` and `a@v2`.
fn ref_changes(rows: &[AlignedRow], all: EntryLists<'_>, side: Side) -> HashMap<usize, usize> {
    let mut by_stem: HashMap<String, RemovedAndAdded> = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        let item = row.entries(all);
        let ((Some(entry), None) | (None, Some(entry))) = (item.installed, item[side]) else {
            continue;
        };
        let identity = identity(&entry.node, None);
        let Some(stem) = identity
            .as_deref()
            .or(entry.node.text())
            .and_then(before_ref)
        else {
            continue;
        };
        let changes = by_stem.entry(stem.to_owned()).or_default();
        if item.installed.is_some() {
            changes.removed.push(index);
        } else {
            changes.added.push(index);
        }
    }
    let clear = by_stem.into_values().filter(|it| it.pair_count() == 1);
    clear.map(|it| (it.removed[0], it.added[0])).collect()
}

/// The rows that `side` removed and added at each place in the list, apart from the rows that are `paired`.
fn changes_by_place(
    rows: &[AlignedRow],
    side: Side,
    paired: &HashSet<usize>,
) -> Vec<RemovedAndAdded> {
    let mut additions = followers(rows, side, |row| row.at.installed.is_none());
    let mut places = Vec::new();
    for (place, mut removed) in followers(rows, Side::Installed, |row| row.at[side].is_none()) {
        let mut added = additions.remove(&place).unwrap_or_default();
        removed.retain(|row| !paired.contains(row));
        added.retain(|row| !paired.contains(row));
        places.push(RemovedAndAdded { removed, added });
    }
    places
}

/// Maps each row that `side` removed to the new row that names it at another ref, or else stands in its place.
pub fn replacements(rows: &[AlignedRow], all: EntryLists<'_>, side: Side) -> HashMap<usize, usize> {
    let mut found = ref_changes(rows, all, side);
    let paired: HashSet<usize> = found.iter().flat_map(|(old, new)| [*old, *new]).collect();
    let places = changes_by_place(rows, side, &paired);
    let is_crowded = places
        .iter()
        .map(RemovedAndAdded::pair_count)
        .sum::<usize>()
        > MOST_PAIRS;
    for place in places {
        let is_too_large = is_crowded && place.pair_count() > SMALLEST_PLACE;
        if place.removed.len() == place.added.len() || is_too_large {
            found.extend(place.removed.into_iter().zip(place.added));
        } else {
            found.extend(pair_by_name(&place, rows, all, side));
        }
    }
    found
}

/// Pairs the removed and added rows of one place, those with the most similar names first.
fn pair_by_name(
    place: &RemovedAndAdded,
    rows: &[AlignedRow],
    all: EntryLists<'_>,
    side: Side,
) -> HashMap<usize, usize> {
    let mut scores = Vec::with_capacity(place.pair_count());
    for old in &place.removed {
        let old_name = name(&rows[*old], all, Side::Installed);
        for new in &place.added {
            let mut score = strsim::jaro_winkler(&old_name, &name(&rows[*new], all, side));
            if !rows[*new].is_only_on(side) {
                score += Thresholds::SHARED_REPLACEMENT_BONUS;
            }
            scores.push((score, *old, *new));
        }
    }
    scores.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut pairs = HashMap::new();
    let mut used = HashSet::new();
    for (_, old, new) in scores {
        if !pairs.contains_key(&old) && used.insert(new) {
            pairs.insert(old, new);
        }
    }
    pairs
}

/// The start of an item's identity, or else of its text.
fn name(row: &AlignedRow, all: EntryLists<'_>, side: Side) -> String {
    let Some(entry) = row.entries(all)[side] else {
        return String::new();
    };
    let name = identity(&entry.node, None).unwrap_or(entry.node.raw.into());
    name[..name.floor_char_boundary(LONGEST_COMPARED)].to_owned()
}

/// Joins an item that both sides dropped with its replacements, where they disagree, into one row.
pub fn with_replacements(mut rows: Vec<AlignedRow>, all: EntryLists<'_>) -> Vec<AlignedRow> {
    let mut dropped: Vec<usize> = (0..rows.len()).collect();
    dropped.retain(|row| rows[*row].is_only_on(Side::Installed));
    if dropped.is_empty() {
        return rows;
    }
    let by_side = [Side::Live, Side::Target].map(|side| (side, replacements(&rows, all, side)));
    for old in dropped {
        for (side, replacements) in &by_side {
            if let Some(&new) = replacements.get(&old)
                && rows[new].is_only_on(*side)
            {
                rows[old].at[*side] = rows[new].at[*side].take();
                rows[old].clash = Some(Reason::BothReplaced);
            }
        }
    }
    rows.retain(|row| row.at.present().next().is_some());
    rows
}
