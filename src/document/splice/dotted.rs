//! Flattens the dotted keys of a TOML inline table. In `{ a.b = 1 }` the value is nested and the
//! text is not.

use std::borrow::Cow;

use super::comments;
use super::parts::{PlannedParts, left_behind, place_of};
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::NodeStyle;

/// One entry between brackets.
pub struct BracketItem<'s, 't> {
    /// An entry of the plan, or one made for an entry of a table that is taken whole.
    pub planned: Cow<'s, PlannedEntry<'t>>,
    /// The keys that are written in front of its own.
    pub parents: Vec<&'t str>,
    /// The operator's comments that have no line of their own any more, and go above it.
    pub displaced: String,
}

impl<'s, 't> BracketItem<'s, 't> {
    /// An entry of a collection that cannot have dotted keys.
    pub fn plain(planned: &'s PlannedEntry<'t>) -> Self {
        BracketItem {
            planned: Cow::Borrowed(planned),
            parents: Vec::new(),
            displaced: String::new(),
        }
    }
}

/// A table's entries in the order of writing. They return to their places in live, which may
/// interleave dotted keys.
pub fn flattened<'s, 't>(table: &'s PlannedParts<'_, 't>) -> Vec<BracketItem<'s, 't>> {
    let mut flat = DottedKeyFlattener {
        is_reordered: table.is_reordered(),
        ..DottedKeyFlattener::default()
    };
    for child in table.children() {
        flat.add(Cow::Borrowed(child));
    }
    if !flat.is_reordered {
        flat.items.sort_by_key(|(place, _)| *place);
    }
    flat.items.into_iter().map(|(_, item)| item).collect()
}

#[derive(Default)]
struct DottedKeyFlattener<'s, 't> {
    /// The entries so far, each with the offset in live that it has or follows.
    items: Vec<(Option<usize>, BracketItem<'s, 't>)>,
    parents: Vec<&'t str>,
    displaced: String,
    /// Whether the plan moves anything, so that live's places no longer hold.
    is_reordered: bool,
}

impl<'s, 't> DottedKeyFlattener<'s, 't> {
    fn add(&mut self, planned: Cow<'s, PlannedEntry<'t>>) {
        let table = PlannedParts::of(&planned);
        let table = table.filter(|it| it.model.style == NodeStyle::DottedTable && !it.is_empty());
        let Some(table) = table else {
            return self.add_item(planned);
        };
        self.is_reordered |= table.is_reordered();
        self.displaced += &comments::displaced(&planned);
        self.parents.push(planned.key);
        if let Cow::Borrowed(parent) = planned
            && let Some(PlannedValue::Rebuilt(children)) = &parent.value
        {
            for child in children {
                self.add(Cow::Borrowed(child));
            }
        } else {
            for entry in table.model.entries() {
                let copy = PlannedEntry::only(table.side, entry);
                self.add(Cow::Owned(copy));
            }
        }
        self.parents.pop();
    }

    fn add_item(&mut self, planned: Cow<'s, PlannedEntry<'t>>) {
        let place = match planned.entries.live {
            Some(live) => Some(place_of(live.first_written())),
            None => self.items.last().and_then(|(place, _)| *place),
        };
        let item = BracketItem {
            displaced: std::mem::take(&mut self.displaced) + &left_behind(&planned, 0),
            parents: self.parents.clone(),
            planned,
        };
        self.items.push((place, item));
    }
}
