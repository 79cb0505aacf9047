//! The three-way rule for YAML's anchors, which are layout until an alias needs them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::indent::spaced;
use crate::document::format::Syntax;
use crate::document::parse::Document;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::spans::{end_of, offset, rest, slice};
use crate::document::tree::{Node, NodeKind};
use crate::tree::Sides;

/// The names that a plan's aliases refer to.
#[derive(Default)]
pub struct AliasedAnchors<'p>(HashSet<&'p str>);

impl<'p> AliasedAnchors<'p> {
    pub fn of(root: &'p PlannedEntry<'_>, documents: Sides<Option<&Document<'_>>>) -> Self {
        let mut aliased = AliasedAnchors::default();
        if documents.present().any(may_have_anchors) {
            aliased.visit(root);
        }
        aliased
    }

    fn visit(&mut self, planned: &'p PlannedEntry<'_>) {
        if let Some(PlannedValue::Rebuilt(children)) = &planned.value {
            for child in children {
                self.visit(child);
            }
        } else if let Some(node) = planned.leaf() {
            self.0
                .extend(node.descendants().filter_map(Node::alias_name));
        }
    }

    fn needs(&self, anchor: &str) -> bool {
        let name = anchor.strip_prefix('&');
        name.is_some_and(|name| self.0.contains(name))
    }

    /// An entry's anchor. One that a side dropped stays if an alias still refers to it.
    pub fn anchor<'t>(&self, planned: &PlannedEntry<'t>) -> &'t str {
        let anchors = planned.entries.each(|entry| entry.node.anchor());
        let merged = anchors.layout().unwrap_or_default();
        if !merged.is_empty() {
            return merged;
        }
        let mut dropped = [anchors.live, anchors.target].into_iter().flatten();
        dropped.find(|anchor| self.needs(anchor)).unwrap_or("")
    }

    /// The entry's anchor and the node's own tag, to write before the node.
    pub fn props<'n>(&self, planned: &PlannedEntry<'_>, node: &Node<'n>) -> Cow<'n, str> {
        let anchor = self.anchor(planned);
        if anchor == node.anchor() || node.kind() == NodeKind::Alias {
            node.props().into()
        } else {
            spaced(anchor, node.tag()).into()
        }
    }
}

fn may_have_anchors(document: &Document<'_>) -> bool {
    document.syntax == Syntax::Yaml && document.text.contains('&')
}

/// All but the first definition of each anchor that `merged` defines more often than any source.
/// Some loaders refuse such a file, and an alias would mean another value.
pub fn newly_doubled<'m>(
    merged: &Document<'m>,
    sources: Sides<Option<&Document<'_>>>,
) -> Vec<&'m str> {
    let mut doubled = definitions(merged);
    doubled.retain(|_, places| places.len() > 1);
    if doubled.is_empty() {
        return Vec::new();
    }
    for source in sources.present() {
        let known = definitions(source);
        doubled.retain(|name, places| known.get(name).map_or(0, Vec::len) < places.len());
    }
    let later = doubled.into_values().map(|mut places| places.split_off(1));
    later.flatten().collect()
}

/// Maps each anchor's name to the slices of the text that define it.
fn definitions<'d>(document: &Document<'d>) -> HashMap<&'d str, Vec<&'d str>> {
    let mut found: HashMap<&str, Vec<&str>> = HashMap::new();
    if !may_have_anchors(document) {
        return found;
    }
    for node in document.root.node.descendants() {
        if let Some(name) = node.anchor_name() {
            found.entry(name).or_default().push(node.anchor());
        }
    }
    found
}

/// `text` without these slices of it, unless an alias needs one.
pub fn without(text: &str, mut anchors: Vec<&str>, aliased: &AliasedAnchors<'_>) -> Option<String> {
    anchors.sort_by_key(|anchor| offset(text, anchor));
    let mut kept = String::new();
    let mut copied = 0;
    for anchor in anchors {
        if aliased.needs(anchor) {
            return None;
        }
        let before = slice(text, copied, offset(text, anchor));
        copied = end_of(text, anchor);
        if rest(text, copied).starts_with(' ') {
            kept += before;
            copied += 1;
        } else {
            kept += before.trim_end_matches(' ');
        }
    }
    Some(kept + rest(text, copied))
}
