//! Looks inside a value that is added or removed whole, for fields that a rule gives to someone else.

use super::lookup::{FileRules, key_step};
use super::rules::Handling;
use crate::document::Node;
use crate::merge::align;
use crate::merge::model::Address;
use crate::tree::Sides;

impl FileRules<'_> {
    /// Whether two versions of the value at `address` differ only in fields with a handling that `passes`.
    pub fn differ_only_in(
        &self,
        address: &Address,
        [old, new]: [Option<&Node<'_>>; 2],
        passes: fn(Handling) -> bool,
    ) -> bool {
        let is_same = old.map(|node| node.hash) == new.map(|node| node.hash);
        if is_same || passes(self.handling(address)) {
            return true;
        }
        if !self.has_below(address, passes) {
            return false;
        }
        let all = Sides {
            installed: old.map_or(&[][..], Node::entries),
            live: new.map_or(&[][..], Node::entries),
            target: &[],
        };
        let are_maps = old.is_none_or(Node::is_map) && new.is_none_or(Node::is_map);
        let are_lists = old.is_none_or(Node::is_list) && new.is_none_or(Node::is_list);
        let rows = if are_maps {
            align::by_key(all)
        } else if are_lists {
            align::by_position(all)
        } else {
            return false;
        };
        // With no entries to account for the difference, the collection itself came or went.
        if rows.is_empty() {
            return false;
        }
        rows.iter().enumerate().all(|(index, row)| {
            let field = row.entries(all);
            let Some(entry) = field.present().next() else {
                return true;
            };
            let step = if are_maps {
                key_step(entry)
            } else {
                self.indexed_step(address, index, &entry.node)
            };
            let nodes = field.each(|entry| &entry.node);
            self.differ_only_in(&address.child(step), [nodes.installed, nodes.live], passes)
        })
    }

    /// Whether the value at `address` has a field that the operator enforces.
    pub fn enforces_inside(&self, address: &Address, node: &Node<'_>) -> bool {
        if !self.has_below(address, |handling| handling == Handling::TakeTarget) {
            return false;
        }
        let mut entries = self
            .steps_into(address, node)
            .into_iter()
            .zip(node.entries());
        entries.any(|(step, entry)| {
            let inside = address.child(step);
            self.handling(&inside) == Handling::TakeTarget
                || self.enforces_inside(&inside, &entry.node)
        })
    }
}
