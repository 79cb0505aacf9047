//! The order in which matched entries end up.

use std::collections::{HashMap, HashSet, VecDeque};

use super::replacements::replacements;
use super::rows::{Entries, Row, in_order};
use crate::tree::{Side, Sides};

/// For each side, the order in which it has the rows that all three have. With no installed order to go by, live's
/// stands for it.
pub fn orders(rows: &[Row]) -> Sides<Vec<usize>> {
    Sides::from_fn(|side| {
        let mut order = in_order(rows, side);
        order.retain(|row| rows[*row].at.present().count() == 3 && rows[*row].clash.is_none());
        order
    })
}

/// Whether live and target each have an order of their own.
pub fn both_reordered(orders: &Sides<Vec<usize>>) -> bool {
    orders.live != orders.installed
        && orders.target != orders.installed
        && orders.live != orders.target
}

/// Live, unless only the target has reordered.
pub fn leading_side(rows: &[Row]) -> Side {
    let orders = orders(rows);
    if orders.live == orders.installed && orders.target != orders.live {
        Side::Target
    } else {
        Side::Live
    }
}

/// Every row, in the order of `first`. A row that `first` lacks follows its neighbour on the side that has it.
/// Where both sides insert at one place, live's rows come first, for as long as `may_follow(live's, target's)`.
pub fn arranged(rows: &[Row], first: Side, may_follow: impl Fn(&Row, &Row) -> bool) -> Vec<usize> {
    let second = if first == Side::Live {
        Side::Target
    } else {
        Side::Live
    };
    let mut after: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    let mut anchor = None;
    for row in in_order(rows, second) {
        match rows[row].at[first] {
            Some(_) => anchor = Some(row),
            None => after.entry(anchor).or_default().push(row),
        }
    }
    let mut order = Vec::with_capacity(rows.len());
    let mut waiting = VecDeque::from(after.remove(&None).unwrap_or_default());
    for row in in_order(rows, first) {
        let is_lives_own = first == Side::Live && rows[row].at[second].is_none();
        let is_new = |row: usize| rows[row].at.installed.is_none();
        // Rows that the target dropped are passed too, so that a replacement lands where the old row stood.
        let passes =
            |next: &usize| is_lives_own && (!is_new(row) || may_follow(&rows[row], &rows[*next]));
        order.extend(waiting.drain(..waiting.iter().position(passes).unwrap_or(waiting.len())));
        order.push(row);
        waiting.extend(after.remove(&Some(row)).unwrap_or_default());
    }
    order.extend(waiting);
    order.extend(
        (0..rows.len())
            .filter(|row| rows[*row].at[first].is_none() && rows[*row].at[second].is_none()),
    );
    order
}

/// The order of a list's rows. An item that replaces another is no insertion: it stays on the old item's side of what
/// the other side inserted.
pub fn arranged_items(rows: &[Row], all: Entries<'_>, first: Side) -> Vec<usize> {
    let has_own = |side: Side| {
        rows.iter()
            .any(|row| row.at[side].is_some() && row.at.present().count() == 1)
    };
    if !has_own(Side::Live) || !has_own(Side::Target) {
        return arranged(rows, first, |_, _| true);
    }
    // For each item of one side that replaces another, where the other side still has the old one.
    let places = |side: Side, other: Side| {
        let mut places = vec![None; all[side].len()];
        for (old, new) in replacements(rows, all, side) {
            rows[new].at[side]
                .into_iter()
                .for_each(|at| places[at] = rows[old].at[other]);
        }
        places
    };
    let (in_target, mut in_live) = (
        places(Side::Live, Side::Target),
        places(Side::Target, Side::Live),
    );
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
