//! The order in which matched entries end up.

use std::collections::{HashSet, VecDeque};

use super::replacements::replacements;
use super::rows::{AlignedRow, EntryLists, followers, in_order};
use crate::tree::{Side, Sides};

/// The order in which each side has the rows that all three have.
pub fn orders(rows: &[AlignedRow]) -> Sides<Vec<usize>> {
    Sides::from_fn(|side| {
        let mut order = in_order(rows, side);
        order.retain(|row| rows[*row].at.present().count() == 3 && rows[*row].clash.is_none());
        order
    })
}

/// The side whose order is kept: live, unless only the target has reordered.
pub fn leading_side(rows: &[AlignedRow]) -> Side {
    let orders = orders(rows);
    if orders.live == orders.installed && orders.target != orders.live {
        Side::Target
    } else {
        Side::Live
    }
}

/// Every row, in the order of `first`. A row that `first` lacks follows its neighbour on the side that has it.
/// Where both sides insert at one place, live's rows come first, for as long as `may_follow(live's, target's)`.
pub fn arranged(
    rows: &[AlignedRow],
    first: Side,
    may_follow: impl Fn(&AlignedRow, &AlignedRow) -> bool,
) -> Vec<usize> {
    let mut after = followers(rows, opposite(first), |row| row.at[first].is_none());
    let mut order = Vec::with_capacity(rows.len());
    let mut waiting = VecDeque::from(after.remove(&None).unwrap_or_default());
    for index in in_order(rows, first) {
        let row = &rows[index];
        let is_lives_own = first == Side::Live && row.at.target.is_none();
        while let Some(&next) = waiting.front() {
            // Rows that the target dropped go first too, so that a replacement lands where the old row stood.
            if is_lives_own && (row.at.installed.is_some() || may_follow(row, &rows[next])) {
                break;
            }
            order.push(next);
            waiting.pop_front();
        }
        order.push(index);
        waiting.extend(after.remove(&Some(index)).unwrap_or_default());
    }
    order.extend(waiting);
    order.extend((0..rows.len()).filter(|row| rows[*row].is_only_on(Side::Installed)));
    order
}

/// The target for live, and live for the target.
pub fn opposite(side: Side) -> Side {
    match side {
        Side::Live => Side::Target,
        _ => Side::Live,
    }
}

/// Gives, for each item of `side` that replaces another, the index at which the opposite side still has the old one.
fn places_of_replaced(rows: &[AlignedRow], all: EntryLists<'_>, side: Side) -> Vec<Option<usize>> {
    let mut places = vec![None; all[side].len()];
    for (old, new) in replacements(rows, all, side) {
        if let Some(at) = rows[new].at[side] {
            places[at] = rows[old].at[opposite(side)];
        }
    }
    places
}

/// The order of a list's rows. An item that replaces another is no insertion: it stays on the old item's side of what
/// the other side inserted.
pub fn arranged_items(rows: &[AlignedRow], all: EntryLists<'_>, first: Side) -> Vec<usize> {
    let both_add = rows.iter().any(|row| row.is_only_on(Side::Live))
        && rows.iter().any(|row| row.is_only_on(Side::Target));
    if !both_add {
        return arranged(rows, first, |_, _| true);
    }
    let in_target = places_of_replaced(rows, all, Side::Live);
    let mut in_live = places_of_replaced(rows, all, Side::Target);
    // What the target inserted just before a replacement stays before it.
    let is_new: HashSet<usize> = rows
        .iter()
        .filter(|row| row.at.live.is_none())
        .filter_map(|row| row.at.target)
        .collect();
    for at in (1..in_live.len()).rev().filter(|at| is_new.contains(at)) {
        in_live[at - 1] = in_live[at - 1].or(in_live[at]);
    }
    arranged(rows, first, |own, next| {
        let Some((own, next)) = own.at.live.zip(next.at.target) else {
            return true;
        };
        in_live[next].is_none_or(|old| own < old) && in_target[own].is_none_or(|old| old <= next)
    })
}
