//! The three-way rule for YAML's anchors, which are layout until an alias needs them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{Splicer, trivia};
use crate::document::tree::{Kind, Node, Value};
use crate::document::weave::{Strand, Weave};

/// Collects the names that a plan's aliases refer to.
pub fn aliased<'s>(strand: &'s Strand<'_>, names: &mut HashSet<&'s str>) {
    fn within<'s>(node: &'s Node<'_>, names: &mut HashSet<&'s str>) {
        if let Value::Scalar(Kind::Alias, alias) = &node.value {
            names.extend(alias.strip_prefix('*'));
        }
        node.entries().iter().for_each(|entry| within(&entry.node, names));
    }
    match &strand.weave {
        Some(Weave::Rebuilt(strands)) => strands.iter().for_each(|strand| aliased(strand, names)),
        _ => strand.leaf().into_iter().for_each(|node| within(node, names)),
    }
}

/// Whether `merged` defines some anchor more often than any of its sources. An alias would then mean another value,
/// and some loaders refuse the file.
pub fn has_new_twins<'d>(merged: &Node<'_>, sources: impl Iterator<Item = &'d Node<'d>>) -> bool {
    fn counted<'n>(node: &Node<'n>, mut counts: HashMap<&'n str, usize>) -> HashMap<&'n str, usize> {
        if !node.anchor().is_empty() {
            *counts.entry(node.anchor()).or_default() += 1;
        }
        node.entries().iter().fold(counts, |counts, entry| counted(&entry.node, counts))
    }
    let mut twins = counted(merged, HashMap::new());
    twins.retain(|_, count| *count > 1);
    for source in sources {
        if !twins.is_empty() {
            let known = counted(source, HashMap::new());
            twins.retain(|anchor, count| known.get(anchor).is_none_or(|known| known < count));
        }
    }
    !twins.is_empty()
}

impl Splicer<'_> {
    /// An entry's anchor. One that a side dropped stays if an alias still refers to it.
    pub(super) fn anchor<'t>(&self, strand: &Strand<'t>) -> &'t str {
        let anchors = strand.entries.each(|entry| entry.node.anchor());
        let is_needed = |anchor: &&str| anchor.strip_prefix('&').is_some_and(|name| self.aliased.contains(name));
        let needed = || [anchors.live, anchors.target].into_iter().flatten().find(is_needed);
        anchors.layout().filter(|anchor| !anchor.is_empty()).or_else(needed).unwrap_or_default()
    }

    /// The entry's anchor and the node's own tag, to write before the node.
    pub(super) fn props<'n>(&self, strand: &Strand<'_>, node: &Node<'n>) -> Cow<'n, str> {
        let anchor = self.anchor(strand);
        if anchor == node.anchor() || matches!(node.value, Value::Scalar(Kind::Alias, _)) {
            node.props.into()
        } else {
            trivia::spaced(anchor, node.tag()).into()
        }
    }
}
