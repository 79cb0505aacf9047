//! A planned value: which parts come from which document. The merge makes one, and the splicer
//! writes it.

use std::rc::Rc;

use super::hash;
use super::tree::{Node, NodeEntry, NodeStyle};
use crate::tree::{Side, Sides};

/// The source of a value that is to be written.
#[derive(Clone)]
pub enum PlannedValue<'t> {
    /// The whole value of one side.
    Take(Side, &'t Node<'t>),
    /// A value that no side has.
    New(Rc<Node<'static>>),
    /// A map or list, entry by entry.
    Rebuilt(Vec<PlannedEntry<'t>>),
}

/// One entry of a planned value. Live is the document being written, and the target is where new
/// parts come from. Layout that differs between installed and target comes along.
#[derive(Clone)]
pub struct PlannedEntry<'t> {
    pub key: &'t str,
    pub entries: Sides<Option<&'t NodeEntry<'t>>>,
    /// The entry's new value, or `None` if it is removed.
    pub value: Option<PlannedValue<'t>>,
}

impl<'t> PlannedEntry<'t> {
    /// An entry under live's key, or else the target's.
    pub fn new(entries: Sides<Option<&'t NodeEntry<'t>>>, value: Option<PlannedValue<'t>>) -> Self {
        let key = entries.live.or(entries.target).map_or("", NodeEntry::key);
        PlannedEntry {
            key,
            entries,
            value,
        }
    }

    /// The entry as `side` has it, or gone if that side lacks it.
    pub fn taking(entries: Sides<Option<&'t NodeEntry<'t>>>, side: Side) -> Self {
        let value = entries[side].map(|entry| PlannedValue::Take(side, &entry.node));
        PlannedEntry::new(entries, value)
    }

    /// An entry taken from `side`, with no counterpart on the other sides.
    pub fn only(side: Side, entry: &'t NodeEntry<'t>) -> Self {
        PlannedEntry::taking(Sides::only(side, entry), side)
    }

    /// Whether this is just `side`'s entry, or its absence.
    pub fn is_just(&self, side: Side) -> bool {
        match &self.value {
            Some(PlannedValue::Take(from, _)) => *from == side,
            Some(_) => false,
            None => self.entries[side].is_none(),
        }
    }

    /// The hash that the value must have when it is parsed again.
    pub fn hash(&self) -> Option<u64> {
        let children = match self.value.as_ref()? {
            PlannedValue::Take(_, node) => return Some(node.hash),
            PlannedValue::New(node) => return Some(node.hash),
            PlannedValue::Rebuilt(children) => children,
        };
        let nodes = self.entries.each(|entry| &entry.node);
        let collections = nodes.filter(|node| node.is_collection());
        let model = collections.live.or(collections.target)?;
        let hash = if model.style == NodeStyle::Sections {
            hash::sections_hash(children.iter().filter_map(|child| child.leaf()?.text()))
        } else if model.is_list() {
            hash::list_hash(children.iter().filter_map(PlannedEntry::hash))
        } else {
            map_hash(children)
        };
        Some(hash::tagged_hash(hash, model.tag()))
    }

    /// The value, unless it is rebuilt or gone.
    pub fn leaf(&self) -> Option<&Node<'t>> {
        match self.value.as_ref()? {
            PlannedValue::Take(_, node) => Some(node),
            PlannedValue::New(node) => Some(node),
            PlannedValue::Rebuilt(_) => None,
        }
    }

    /// The entry that is written: the taken one, or live's if the value is new or rebuilt.
    pub fn kept_entry(&self) -> Option<&'t NodeEntry<'t>> {
        match self.value.as_ref()? {
            PlannedValue::Take(side, _) => self.entries[*side],
            PlannedValue::New(_) | PlannedValue::Rebuilt(_) => self.entries.live,
        }
    }

    /// The entry that a taken value comes from.
    pub(super) fn source(&self) -> Option<(Side, &'t NodeEntry<'t>)> {
        match self.value {
            Some(PlannedValue::Take(side, _)) => Some((side, self.entries[side]?)),
            _ => None,
        }
    }
}

fn map_hash(children: &[PlannedEntry<'_>]) -> u64 {
    let (keys, hashes): (Vec<&str>, Vec<u64>) = children
        .iter()
        .filter_map(|child| Some((child.key, child.hash()?)))
        .unzip();
    let occurrences = hash::occurrences(&keys);
    hash::map_hash((0..keys.len()).map(|index| (keys[index], occurrences[index], hashes[index])))
}
