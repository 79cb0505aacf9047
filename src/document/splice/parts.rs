//! Opens up a planned map or list, and chooses the side whose layout holds its entries.

use std::borrow::Cow;

use super::comments;
use super::indent::Indent;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::spans::is_blank;
use crate::document::tree::{Node, NodeCollection, NodeEntry, NodeStyle};
use crate::tree::{Side, Sides};

/// The entries of a planned map or list.
pub struct PlannedParts<'s, 't> {
    /// The side whose brackets and indentation hold them.
    pub side: Side,
    /// The collection on that side.
    pub model: &'t Node<'t>,
    pub collections: Sides<Option<&'t NodeCollection<'t>>>,
    /// The plan's own entries, or ones made for a collection that is taken whole.
    children: Cow<'s, [PlannedEntry<'t>]>,
}

impl<'s, 't> PlannedParts<'s, 't> {
    /// Opens a planned collection. Returns `None` for a scalar or a new value.
    pub fn of(planned: &'s PlannedEntry<'t>) -> Option<Self> {
        match planned.value.as_ref()? {
            PlannedValue::New(_) => None,
            PlannedValue::Take(side, node) => PlannedParts::taken(*side, node),
            PlannedValue::Rebuilt(children) => PlannedParts::rebuilt(planned, children),
        }
    }

    /// A rebuilt collection for use within a line. The target's block or table cannot stand there,
    /// so live's brackets stay.
    pub fn within_line(planned: &'s PlannedEntry<'t>) -> Option<Self> {
        if planned.leaf().is_some() {
            return None;
        }
        let mut parts = PlannedParts::of(planned)?;
        if let Some(live) = planned.entries.live
            && live.node.style == NodeStyle::Flow
            && parts.model.style != NodeStyle::Flow
        {
            parts.side = Side::Live;
            parts.model = &live.node;
        }
        Some(parts)
    }

    fn taken(side: Side, node: &'t Node<'t>) -> Option<Self> {
        let collection = node.collection()?;
        let entries = collection.entries.iter();
        let copies = entries.map(|entry| PlannedEntry::only(side, entry));
        Some(PlannedParts {
            side,
            model: node,
            collections: Sides::only(side, collection),
            children: copies.collect(),
        })
    }

    fn rebuilt(planned: &PlannedEntry<'t>, children: &'s [PlannedEntry<'t>]) -> Option<Self> {
        let nodes = planned.entries.each(|entry| &entry.node);
        let nodes = nodes.filter(|node| node.is_collection());
        let shapes = nodes.map(|node| CollectionShape::of(node?));
        let ends_empty = children.iter().all(|child| child.value.is_none());
        let is_empty_in_target = nodes.target.is_some() && shapes.target.is_none();
        let mut side = if ends_empty && is_empty_in_target {
            Side::Target
        } else {
            shapes.layout_side().or(nodes.each(|_| ()).layout_side())?
        };
        // The target's new layout is not taken if it may have no room for the operator's comments.
        if side == Side::Target
            && let (Some(live), Some(target)) = (nodes.live, nodes.target)
            && lacks_room(live, target)
            && comments::has_operators_inside(planned)
        {
            side = Side::Live;
        }
        Some(PlannedParts {
            side,
            model: nodes[side]?,
            collections: nodes.map(|node| node?.collection()),
            children: children.into(),
        })
    }

    /// Every entry, also those that go.
    pub fn children(&self) -> &[PlannedEntry<'t>] {
        &self.children
    }

    pub fn kept(&self) -> impl Iterator<Item = &PlannedEntry<'t>> {
        self.children().iter().filter(|child| child.value.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.kept().next().is_none()
    }

    /// Whether the plan has live's entries in another order.
    pub fn is_reordered(&self) -> bool {
        let in_live = self.kept().filter_map(|child| child.entries.live);
        !in_live.map(std::ptr::from_ref).is_sorted()
    }

    /// The merged lines after the last entry.
    pub fn footer(&self) -> String {
        let lines = self.collections.each(|it| it.frame().close.lines);
        comments::verbatim(lines).into_owned()
    }
}

/// The layout of a collection, apart from what is in it.
#[derive(PartialEq)]
struct CollectionShape {
    style: NodeStyle,
    first_breaks: bool,
    step: usize,
    close_breaks: bool,
    trailing_comma: bool,
}

impl CollectionShape {
    /// Returns `None` for a collection without entries.
    fn of(node: &Node<'_>) -> Option<CollectionShape> {
        let collection = node.collection()?;
        let frame = collection.frame();
        Some(CollectionShape {
            style: node.style,
            first_breaks: collection.first_written()?.layout().before.breaks,
            step: collection.step()?,
            close_breaks: frame.close.breaks,
            trailing_comma: frame.trailing_comma,
        })
    }
}

/// Whether a comment that has a place in the old layout could have none in the new.
fn lacks_room(old: &Node<'_>, new: &Node<'_>) -> bool {
    match (old.style, new.style) {
        (NodeStyle::Flow, NodeStyle::Flow) => !new.entries().iter().any(NodeEntry::starts_a_line),
        (NodeStyle::Flow, _) => {
            let frame = old
                .collection()
                .map(NodeCollection::frame)
                .unwrap_or_default();
            !is_blank(frame.head) || frame.close.lines.contains('#')
        }
        (_, new) => matches!(new, NodeStyle::Flow | NodeStyle::Loose),
    }
}

/// The operator's comments inside a rebuilt block or table that is written on one line, as an
/// emptied one is.
pub fn left_behind(planned: &PlannedEntry<'_>, indent: usize) -> String {
    match PlannedParts::within_line(planned) {
        Some(parts) if !matches!(parts.model.style, NodeStyle::Flow | NodeStyle::Loose) => {
            comments::from_inside(planned, Indent::spaces(indent))
        }
        _ => String::new(),
    }
}

/// Orders the entries of one TOML file as they are written.
pub fn place_of(entry: &NodeEntry<'_>) -> usize {
    entry.label().as_ptr().addr()
}

/// An entry's key as the three-way rule has it written.
pub fn label_of<'t>(planned: &PlannedEntry<'t>) -> &'t str {
    let labels = planned.entries.each(NodeEntry::label);
    labels.layout().unwrap_or_default()
}
