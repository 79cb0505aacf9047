//! Finds the list items that a side replaced: removed, with a new one in their place.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::Reason;
use super::identity::identity;
use super::rows::{Entries, Row, in_order};
use crate::tree::Side;

/// A name without its `@ref`. The `@` after a user, as in `git@host:repo` and `ssh://git@host`, starts none.
fn before_ref(name: &str) -> Option<&str> {
    let (stem, reference) = name.rsplit_once('@')?;
    let is_user = reference.contains(':')
        || stem
            .split_once("://")
            .is_some_and(|(_, rest)| !rest.contains('/'));
    (!stem.is_empty() && !is_user).then_some(stem)
}

/// The rows that `side` removed and added which name one thing at two refs, such as `a@main` and `a@v2`.
fn repointings(rows: &[Row], all: Entries<'_>, side: Side) -> HashMap<usize, usize> {
    let mut by_stem: HashMap<String, [Vec<usize>; 2]> = HashMap::new();
    for (slot, (here, there)) in [(Side::Installed, side), (side, Side::Installed)]
        .into_iter()
        .enumerate()
    {
        for (at, row) in rows
            .iter()
            .enumerate()
            .filter(|(_, row)| row.at[there].is_none())
        {
            let name = row.entries(all)[here]
                .and_then(|item| identity(&item.node, None).or(item.node.text().map(Cow::from)));
            if let Some(stem) = name.as_deref().and_then(before_ref) {
                by_stem.entry(stem.to_owned()).or_default()[slot].push(at);
            }
        }
    }
    by_stem
        .into_values()
        .filter(|[old, new]| old.len() == 1 && new.len() == 1)
        .map(|[old, new]| (old[0], new[0]))
        .collect()
}

/// For each row that `side` removed, the new row that repoints it, or else stands in its place.
pub fn replacements(rows: &[Row], all: Entries<'_>, side: Side) -> HashMap<usize, usize> {
    let mut found = repointings(rows, all, side);
    let paired: HashSet<usize> = found.iter().flat_map(|(old, new)| [*old, *new]).collect();
    // A place is named by the surviving row before it.
    let mut places: HashMap<Option<usize>, [Vec<usize>; 2]> = HashMap::new();
    for (slot, (here, there)) in [(Side::Installed, side), (side, Side::Installed)]
        .into_iter()
        .enumerate()
    {
        let mut place = None;
        for row in in_order(rows, here) {
            match rows[row].at[there] {
                Some(_) => place = Some(row),
                None if paired.contains(&row) => {}
                None => places.entry(place).or_default()[slot].push(row),
            }
        }
    }
    let name = |row: usize, side: Side| {
        let node = &rows[row].entries(all)[side]?.node;
        let name = identity(node, None).unwrap_or(node.raw.into());
        Some(name[..name.floor_char_boundary(200)].to_owned())
    };
    // Comparing names is slow, so past this many pairs in all, only the smallest places are compared.
    let pairs: usize = places
        .values()
        .map(|[removed, added]| removed.len() * added.len())
        .sum();
    let most_pairs = if pairs <= 10_000 { pairs } else { 4 };
    for [removed, added] in places.into_values() {
        if removed.len() == added.len() || removed.len() * added.len() > most_pairs {
            found.extend(removed.into_iter().zip(added));
            continue;
        }
        let score = |old: usize, new: usize| {
            let is_on_both = rows[new].at.live.is_some() && rows[new].at.target.is_some();
            let [old, new] =
                [name(old, Side::Installed), name(new, side)].map(Option::unwrap_or_default);
            strsim::jaro_winkler(&old, &new) + if is_on_both { 0.05 } else { 0.0 }
        };
        let mut pairs: Vec<_> = removed
            .iter()
            .flat_map(|old| added.iter().map(|new| (score(*old, *new), *old, *new)))
            .collect();
        pairs.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut used = HashSet::new();
        for (_, old, new) in pairs {
            if !found.contains_key(&old) && used.insert(new) {
                found.insert(old, new);
            }
        }
    }
    found
}

/// Joins an item that both sides dropped with its replacements, where they disagree, into one row.
pub fn with_replacements(mut rows: Vec<Row>, all: Entries<'_>) -> Vec<Row> {
    let dropped: Vec<usize> = (0..rows.len())
        .filter(|row| rows[*row].at.live.is_none() && rows[*row].at.target.is_none())
        .collect();
    if dropped.is_empty() {
        return rows;
    }
    let [in_live, in_target] =
        [Side::Live, Side::Target].map(|side| replacements(&rows, all, side));
    for row in dropped {
        let live = in_live
            .get(&row)
            .filter(|new| rows[**new].at.target.is_none())
            .copied();
        let target = in_target
            .get(&row)
            .filter(|new| rows[**new].at.live.is_none())
            .copied();
        rows[row].at.live = live.and_then(|new| rows[new].at.live.take());
        rows[row].at.target = target.and_then(|new| rows[new].at.target.take());
        rows[row].clash = live.or(target).map(|_| Reason::BothReplaced);
    }
    rows.retain(|row| row.at.present().next().is_some());
    rows
}
