//! The three-way rule for YAML's anchors, which are layout until an alias needs them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{Splicer, trivia};
use crate::document::layout::{offset, slice};
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::{Kind, Node, Value};

/// Collects the names that a plan's aliases refer to.
pub fn aliased<'s>(planned: &'s PlannedEntry<'_>, names: &mut HashSet<&'s str>) {
    if let Some(PlannedValue::Rebuilt(children)) = &planned.value {
        for child in children {
            aliased(child, names);
        }
    } else if let Some(node) = planned.leaf() {
        names.extend(node.descendants().filter_map(Node::alias_name));
    }
}

/// The definitions of each anchor in `merged` that has more of them than in any source, all but the first. Some
/// loaders refuse such a file, and an alias would mean another value.
pub fn new_twins<'m, 'd>(
    merged: &Node<'m>,
    sources: impl Iterator<Item = &'d Node<'d>>,
) -> Vec<&'m str> {
    fn defined<'n>(
        node: &Node<'n>,
        mut found: HashMap<&'n str, Vec<&'n str>>,
    ) -> HashMap<&'n str, Vec<&'n str>> {
        if node.anchor_name().is_some() {
            found.entry(node.anchor()).or_default().push(node.anchor());
        }
        node.entries()
            .iter()
            .fold(found, |found, entry| defined(&entry.node, found))
    }
    let mut twins = defined(merged, HashMap::new());
    twins.retain(|_, all| all.len() > 1);
    for source in sources {
        if !twins.is_empty() {
            let known = defined(source, HashMap::new());
            twins.retain(|anchor, all| {
                known
                    .get(anchor)
                    .is_none_or(|known| known.len() < all.len())
            });
        }
    }
    twins
        .into_values()
        .flat_map(|all| all.into_iter().skip(1))
        .collect()
}

/// `text` without these slices of it, unless an alias needs one.
pub fn without(text: &str, mut anchors: Vec<&str>, aliased: &HashSet<&str>) -> Option<String> {
    anchors.sort_by_key(|anchor| offset(text, anchor));
    let (mut kept, mut copied) = (String::new(), 0);
    for anchor in anchors {
        if aliased.contains(anchor.strip_prefix('&')?) {
            return None;
        }
        let before = slice(text, copied, offset(text, anchor));
        copied = offset(text, anchor) + anchor.len();
        let is_spaced = slice(text, copied, text.len()).starts_with(' ');
        kept += if is_spaced {
            before
        } else {
            before.trim_end_matches(' ')
        };
        copied += usize::from(is_spaced);
    }
    Some(kept + slice(text, copied, text.len()))
}

impl Splicer<'_> {
    /// An entry's anchor. One that a side dropped stays if an alias still refers to it.
    pub(super) fn anchor<'t>(&self, planned: &PlannedEntry<'t>) -> &'t str {
        let anchors = planned.entries.each(|entry| entry.node.anchor());
        let is_needed = |anchor: &&str| {
            anchor
                .strip_prefix('&')
                .is_some_and(|name| self.aliased.contains(name))
        };
        let needed = || {
            [anchors.live, anchors.target]
                .into_iter()
                .flatten()
                .find(is_needed)
        };
        anchors
            .layout()
            .filter(|anchor| !anchor.is_empty())
            .or_else(needed)
            .unwrap_or_default()
    }

    /// The entry's anchor and the node's own tag, to write before the node.
    pub(super) fn props<'n>(&self, planned: &PlannedEntry<'_>, node: &Node<'n>) -> Cow<'n, str> {
        let anchor = self.anchor(planned);
        if anchor == node.anchor() || matches!(node.value, Value::Scalar(Kind::Alias, _)) {
            node.props.into()
        } else {
            trivia::spaced(anchor, node.tag()).into()
        }
    }
}
