//! Flattens the dotted keys of a TOML inline table. In `{ a.b = 1 }` the value is nested and the text is not.

use std::ops::Deref;

use super::{Parts, left_behind, parts, place_of, trivia};
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::Style;

/// One entry between brackets.
pub struct Item<'s, 't> {
    pub planned: Held<'s, 't>,
    /// The keys that are written in front of its own.
    pub parents: Vec<&'t str>,
    /// The operator's comments that have no line of their own any more, and go above it.
    pub displaced: String,
    /// The place in live that it has or follows.
    place: usize,
}

/// A planned of the plan, or one made for an entry of a table that is taken whole.
pub enum Held<'s, 't> {
    Planned(&'s PlannedEntry<'t>),
    Copied(Box<PlannedEntry<'t>>),
}

impl<'t> Deref for Held<'_, 't> {
    type Target = PlannedEntry<'t>;

    fn deref(&self) -> &PlannedEntry<'t> {
        match self {
            Held::Planned(planned) => planned,
            Held::Copied(planned) => planned,
        }
    }
}

/// Each entry as it is, for what cannot have dotted keys.
pub fn plain<'s, 't>(collection: &'s Parts<'_, 't>) -> Vec<Item<'s, 't>> {
    let item = |planned| Item {
        planned: Held::Planned(planned),
        parents: Vec::new(),
        displaced: String::new(),
        place: 0,
    };
    collection.planned_entries().iter().map(item).collect()
}

/// A table's entries in the order of writing. They return to their places in live, which may interleave dotted keys.
pub fn flattened<'s, 't>(table: &'s Parts<'_, 't>) -> Vec<Item<'s, 't>> {
    let mut flat = Flat {
        reordered: table.is_reordered(),
        ..Flat::default()
    };
    table
        .planned_entries()
        .iter()
        .for_each(|planned| flat.add(Held::Planned(planned)));
    if !flat.reordered {
        flat.items.sort_by_key(|item| item.place);
    }
    flat.items
}

#[derive(Default)]
struct Flat<'s, 't> {
    items: Vec<Item<'s, 't>>,
    parents: Vec<&'t str>,
    displaced: String,
    /// Whether the plan moves anything, so that live's places no longer hold.
    reordered: bool,
}

impl<'s, 't> Flat<'s, 't> {
    fn add(&mut self, planned: Held<'s, 't>) {
        let table = parts(&planned)
            .filter(|table| table.frame.style == Style::DottedTable && !table.is_empty());
        let Some(table) = table else {
            let displaced = std::mem::take(&mut self.displaced) + &left_behind(&planned, 0);
            let own = planned
                .entries
                .live
                .map(|entry| place_of(entry.first_written()));
            let place = own
                .or(self.items.last().map(|item| item.place))
                .unwrap_or(0);
            return self.items.push(Item {
                planned,
                parents: self.parents.clone(),
                displaced,
                place,
            });
        };
        self.reordered |= table.is_reordered();
        self.displaced += &trivia::displaced(&planned);
        self.parents.push(planned.key);
        if let Held::Planned(PlannedEntry {
            value: Some(PlannedValue::Rebuilt(planned_entries)),
            ..
        }) = planned
        {
            planned_entries
                .iter()
                .for_each(|planned| self.add(Held::Planned(planned)));
        } else {
            let copies = table
                .frame
                .entries()
                .iter()
                .map(|entry| PlannedEntry::only(table.side, entry));
            copies.for_each(|copy| self.add(Held::Copied(copy.into())));
        }
        self.parents.pop();
    }
}
