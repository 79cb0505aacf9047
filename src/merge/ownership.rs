//! Looks inside a value that is added or removed whole, for fields that a rule gives to someone else.

use super::address::Address;
use super::align;
use super::policy::{FileRules, Handling};
use crate::document::{Entry, Node};
use crate::tree::Sides;

impl FileRules<'_> {
    /// Whether two versions of the value at `address` differ only in fields with a handling that `passes`.
    pub(super) fn differ_only_in(
        &self,
        address: &mut Address,
        [old, new]: [Option<&Node<'_>>; 2],
        passes: fn(Handling) -> bool,
    ) -> bool {
        if old.map(|node| node.hash) == new.map(|node| node.hash) || passes(self.handling(address))
        {
            return true;
        }
        let Some(parent) = new
            .or(old)
            .filter(|parent| !parent.entries().is_empty() || old.is_some() && new.is_some())
        else {
            return false;
        };
        let all = Sides {
            installed: old.map_or(&[][..], Node::entries),
            live: new.map_or(&[][..], Node::entries),
            target: &[],
        };
        let are_all = |kind: fn(&Node<'_>) -> bool| old.is_none_or(kind) && new.is_none_or(kind);
        let rows = match self.has_below(address, passes) {
            true if are_all(|node| node.is_map()) => align::by_key(all),
            true if are_all(|node| node.is_list()) => align::by_position(all),
            _ => return false,
        };
        rows.iter().enumerate().all(|(index, row)| {
            let field = row.entries(all);
            address.steps.extend(
                field
                    .present()
                    .next()
                    .map(|entry| align::step_to(parent, index, entry)),
            );
            let is_same = self.differ_only_in(
                address,
                [field.installed, field.live].map(|entry| Some(&entry?.node)),
                passes,
            );
            address.steps.pop();
            is_same
        })
    }

    /// Whether the value at `address` has a field that the operator enforces.
    pub(super) fn enforces_inside(&self, address: &mut Address, node: &Node<'_>) -> bool {
        let may_have = self.has_below(address, |handling| handling == Handling::TakeTarget);
        let is_enforced = |(index, entry): (usize, &Entry<'_>)| {
            address.steps.push(align::step_to(node, index, entry));
            let is_enforced = self.handling(address) == Handling::TakeTarget
                || self.enforces_inside(address, &entry.node);
            address.steps.pop();
            is_enforced
        };
        may_have && node.entries().iter().enumerate().any(is_enforced)
    }
}
