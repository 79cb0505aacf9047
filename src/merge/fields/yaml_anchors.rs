//! Notices when the bundle stops using a YAML anchor whose value the operator edited.
//!
//! Aliases are compared as references, so each side's change would merge cleanly, and the operator's value would
//! silently stop being the one in effect.

use std::collections::{HashMap, HashSet};

use crate::document::{Document, Node};
use crate::merge::align;
use crate::merge::render::FieldSides;
use crate::tree::Sides;

const MERGE_KEY: &str = "<<";

/// The anchors whose value in live is not what it was in installed.
#[derive(Default)]
pub struct EditedAnchors<'d> {
    /// Each edited anchor, with the keys of its value that differ.
    keys: HashMap<&'d str, HashSet<&'d str>>,
    /// The old name of each anchor that the target renames.
    old_names: HashMap<&'d str, &'d str>,
}

impl<'d> EditedAnchors<'d> {
    pub fn of(documents: Sides<Option<&'d Document<'d>>>) -> Self {
        let mut edited = EditedAnchors::default();
        let (Some(installed), Some(live)) = (documents.installed, documents.live) else {
            return edited;
        };
        if installed.root.node.hash == live.root.node.hash || !installed.text.contains('*') {
            return edited;
        }
        let before: HashMap<&str, &Node<'_>> = anchored(installed).into_iter().collect();
        // An alias follows its anchor, so one pass in order finds the anchors that are edited through another.
        for (name, node) in anchored(live) {
            if let Some(old) = before.get(name)
                && (old.hash != node.hash || edited.is_used_in(node))
            {
                let keys = edited.differing_keys(old, node);
                edited.keys.insert(name, keys);
            }
        }
        if let Some(target) = documents.target
            && !edited.keys.is_empty()
        {
            edited.note_renames(&installed.root.node, &target.root.node);
        }
        edited
    }

    fn note_renames(&mut self, old: &'d Node<'d>, new: &'d Node<'d>) {
        if let (Some(old), Some(new)) = (old.anchor_name(), new.anchor_name())
            && !self.keys.contains_key(new)
        {
            self.old_names.insert(new, old);
        }
        let all = Sides {
            installed: old.entries(),
            live: &[],
            target: new.entries(),
        };
        let rows = if old.is_map() {
            align::by_key(all)
        } else {
            align::by_position(all)
        };
        for row in rows {
            let field = row.entries(all);
            if let (Some(old), Some(new)) = (field.installed, field.target) {
                self.note_renames(&old.node, &new.node);
            }
        }
    }

    fn differing_keys(&self, old: &'d Node<'d>, new: &'d Node<'d>) -> HashSet<&'d str> {
        let mut keys = self.merged_keys(new);
        for entry in new.entries() {
            let is_same = old
                .get(entry.key())
                .is_some_and(|it| it.hash == entry.node.hash);
            if !is_same || self.is_used_in(&entry.node) {
                keys.insert(entry.key());
            }
        }
        keys
    }

    /// The edited keys that a map gets through `<<`.
    fn merged_keys(&self, map: &Node<'_>) -> HashSet<&'d str> {
        let aliases = map.get(MERGE_KEY).map(|it| self.uses(it));
        let names = aliases.unwrap_or_default().into_iter();
        names.flat_map(|name| &self.keys[name]).copied().collect()
    }

    /// The edited anchors that a value refers to, at any depth.
    fn uses(&self, node: &Node<'_>) -> HashSet<&'d str> {
        let aliases = node.descendants().filter_map(Node::alias_name);
        aliases
            .map(|name| self.old_names.get(name).copied().unwrap_or(name))
            .filter_map(|name| Some(*self.keys.get_key_value(name)?.0))
            .collect()
    }

    fn is_used_in(&self, node: &Node<'_>) -> bool {
        !self.keys.is_empty() && !self.uses(node).is_empty()
    }

    /// Whether the target's version of a field no longer takes in an edit that live's does.
    pub fn are_bypassed_in(&self, field: FieldSides<'_>) -> bool {
        let nodes = field.each(|entry| &entry.node);
        let (Some(installed), Some(live), Some(target)) =
            (nodes.installed, nodes.live, nodes.target)
        else {
            return false;
        };
        if self.keys.is_empty() || installed.hash == target.hash {
            return false;
        }
        if live.is_map() && target.is_map() {
            let shadows_edit = self.merged_keys(live).into_iter().any(|key| {
                target.get(key).is_some() && installed.get(key).is_none() && live.get(key).is_none()
            });
            return shadows_edit || self.is_dropped(nodes.map(|node| node?.get(MERGE_KEY)));
        }
        let has_alias_items = live.items().any(|item| item.alias_name().is_some());
        // Aliases deeper in a list are met when its items are.
        if live.is_list() && target.is_list() && !has_alias_items {
            return false;
        }
        self.is_dropped(nodes)
    }

    /// Whether installed and live refer to an edited anchor, and the target does not.
    fn is_dropped(&self, nodes: Sides<Option<&Node<'_>>>) -> bool {
        let uses = nodes.map(|node| node.map(|node| self.uses(node)).unwrap_or_default());
        let mut shipped = uses.live.intersection(&uses.installed);
        shipped.any(|name| !uses.target.contains(name))
    }
}

/// Each anchored value of a document, in the order of its text.
fn anchored<'d>(document: &'d Document<'d>) -> Vec<(&'d str, &'d Node<'d>)> {
    let nodes = document.root.node.descendants();
    let mut found: Vec<_> = nodes
        .filter_map(|node| Some((node.anchor_name()?, node)))
        .collect();
    // By where each ends, so that an anchor inside another comes first.
    found.sort_by_key(|(_, node)| node.raw.as_ptr().addr() + node.raw.len());
    found
}
