//! A planned value: which parts come from which document. The merge makes one and the splicer writes it.

use super::tree::{self, Entry, Node, Style};
use crate::tree::{Side, Sides};

pub enum PlannedValue<'t> {
    /// That side's value, whole.
    Take(Side, &'t Node<'t>),
    /// A value that no side has.
    New(Box<Node<'static>>),
    /// A map or list, entry by entry.
    Rebuilt(Vec<PlannedEntry<'t>>),
}

/// One entry of a planned value. Live is the document being written, and the target is where new parts come from;
/// layout that differs between installed and target comes along.
pub struct PlannedEntry<'t> {
    pub key: &'t str,
    pub entries: Sides<Option<&'t Entry<'t>>>,
    /// None where the entry goes.
    pub value: Option<PlannedValue<'t>>,
}

impl<'t> PlannedEntry<'t> {
    pub fn new(entries: Sides<Option<&'t Entry<'t>>>, value: Option<PlannedValue<'t>>) -> Self {
        let key = entries
            .live
            .or(entries.target)
            .map_or("", |entry| &entry.key);
        PlannedEntry {
            key,
            entries,
            value,
        }
    }

    /// The entry as `side` has it, or gone if that side lacks it.
    pub fn taking(entries: Sides<Option<&'t Entry<'t>>>, side: Side) -> Self {
        PlannedEntry::new(
            entries,
            entries[side].map(|entry| PlannedValue::Take(side, &entry.node)),
        )
    }

    /// An entry that only `side` has a say in.
    pub fn only(side: Side, entry: &'t Entry<'t>) -> Self {
        PlannedEntry::taking(Sides::from_fn(|each| (each == side).then_some(entry)), side)
    }

    /// Whether this is just `side`'s entry, or its absence.
    pub fn is_just(&self, side: Side) -> bool {
        match &self.value {
            Some(PlannedValue::Take(from, _)) => *from == side,
            Some(_) => false,
            None => self.entries[side].is_none(),
        }
    }

    /// The collection that says whether a rebuilt value is a map or a list.
    pub(super) fn model(&self) -> Option<&'t Node<'t>> {
        let collections = self.entries.map(|entry| {
            entry
                .map(|entry| &entry.node)
                .filter(|node| node.text().is_none())
        });
        let collections = collections.filter(|node| !node.is_null());
        collections.live.or(collections.target)
    }

    /// The hash that the value must have when it is parsed again.
    pub fn hash(&self) -> Option<u64> {
        let planned_entries = match self.value.as_ref()? {
            PlannedValue::Take(_, node) => return Some(node.hash),
            PlannedValue::New(node) => return Some(node.hash),
            PlannedValue::Rebuilt(planned_entries) => planned_entries,
        };
        let model = self.model()?;
        let hash = if model.style == Style::Sections {
            tree::sections_hash(
                planned_entries
                    .iter()
                    .filter_map(|planned| planned.leaf()?.text()),
            )
        } else if model.is_list() {
            tree::list_hash(planned_entries.iter().filter_map(PlannedEntry::hash))
        } else {
            let fields: Vec<(&str, u64)> = planned_entries
                .iter()
                .filter_map(|planned| Some((planned.key, planned.hash()?)))
                .collect();
            let occurrences = tree::occurrences(fields.iter().map(|(key, _)| *key));
            tree::map_hash(
                fields
                    .iter()
                    .zip(occurrences)
                    .map(|((key, hash), occurrence)| (*key, occurrence, *hash)),
            )
        };
        Some(tree::tagged_hash(hash, model.tag()))
    }

    /// The value, unless it is rebuilt or gone.
    pub fn leaf(&self) -> Option<&Node<'t>> {
        match self.value.as_ref()? {
            PlannedValue::Take(_, node) => Some(node),
            PlannedValue::New(node) => Some(node),
            PlannedValue::Rebuilt(_) => None,
        }
    }
}
