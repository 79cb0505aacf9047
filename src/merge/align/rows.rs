//! The result of aligning three collections: one row for each entry that any side has.

use std::collections::HashMap;

use crate::document::NodeEntry;
use crate::merge::model::Reason;
use crate::tree::{Side, Sides};

/// The entries of one collection on each side.
pub type EntryLists<'t> = Sides<&'t [NodeEntry<'t>]>;

/// One entry's index on each side.
#[derive(Clone, Copy, Default)]
pub struct AlignedRow {
    pub at: Sides<Option<usize>>,
    /// The reason that the row is a conflict whatever its three values are.
    pub clash: Option<Reason>,
}

impl AlignedRow {
    /// The entry as each side has it.
    pub fn entries<'t>(&self, all: EntryLists<'t>) -> Sides<Option<&'t NodeEntry<'t>>> {
        Sides::from_fn(|side| all[side].get(self.at[side]?))
    }

    /// Whether the merged collection has this row, if it is not in conflict.
    pub fn survives(&self) -> bool {
        self.at.installed.is_none() || self.at.present().count() == 3
    }

    /// Whether `side` has this row, and no other does.
    pub fn is_only_on(&self, side: Side) -> bool {
        self.at[side].is_some() && self.at.present().count() == 1
    }
}

/// One row for each id, with the index at which each side has it.
pub fn rows(ids: Sides<Vec<u64>>) -> Vec<AlignedRow> {
    let mut rows: Vec<AlignedRow> = Vec::with_capacity(ids.live.len());
    let mut row_of: HashMap<u64, usize> = HashMap::with_capacity(ids.live.len());
    for side in [Side::Installed, Side::Live, Side::Target] {
        for (index, id) in ids[side].iter().enumerate() {
            let row = *row_of.entry(*id).or_insert(rows.len());
            if row == rows.len() {
                rows.push(AlignedRow::default());
            }
            rows[row].at[side] = Some(index);
        }
    }
    rows
}

/// The rows that `side` has, in its order.
pub fn in_order(rows: &[AlignedRow], side: Side) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len())
        .filter(|row| rows[*row].at[side].is_some())
        .collect();
    order.sort_by_key(|row| rows[*row].at[side]);
    order
}

/// Groups the `wanted` rows of `side` by the last row before them that is not wanted; `None` is the start.
pub fn followers(
    rows: &[AlignedRow],
    side: Side,
    wanted: impl Fn(&AlignedRow) -> bool,
) -> HashMap<Option<usize>, Vec<usize>> {
    let mut after: HashMap<_, Vec<usize>> = HashMap::new();
    let mut place = None;
    for row in in_order(rows, side) {
        if wanted(&rows[row]) {
            after.entry(place).or_default().push(row);
        } else {
            place = Some(row);
        }
    }
    after
}
