//! Looks up what a policy says about the addresses in one file.

use std::collections::HashSet;

use super::pattern::PatternReach;
use super::rules::{Handling, PolicyRule, RuleBehaviour};
use crate::document::{Node, NodeEntry, NodeStyle};
use crate::merge::align::{identity, identity_key};
use crate::merge::model::{Address, AddressStep, ItemNames};

/// The rules that concern one file, the weakest first, each with where it came from.
pub struct FileRules<'p>(Vec<(&'p str, &'p PolicyRule)>);

impl<'p> FileRules<'p> {
    pub(super) fn new(rules: Vec<(&'p str, &'p PolicyRule)>) -> Self {
        FileRules(rules)
    }

    /// The strongest rule that covers an address, among those with a wanted behaviour.
    fn strongest(
        &self,
        address: &Address,
        wanted: impl Fn(&RuleBehaviour) -> bool,
    ) -> Option<(&'p str, &'p PolicyRule)> {
        self.0.iter().copied().rfind(|(_, rule)| {
            wanted(&rule.behaviour) && rule.pattern.reach(address) == PatternReach::Covers
        })
    }

    /// The handling of the value at an address.
    pub fn handling(&self, address: &Address) -> Handling {
        self.strongest(address, |it| matches!(it, RuleBehaviour::Handle(_)))
            .and_then(|(_, rule)| rule.handling())
            .unwrap_or(Handling::ThreeWay)
    }

    /// Whether a rule that would win over this address's own gives something inside it such a handling.
    pub fn has_below(&self, address: &Address, wanted: impl Fn(Handling) -> bool) -> bool {
        for (_, rule) in self.0.iter().rev() {
            let Some(handling) = rule.handling() else {
                continue;
            };
            match rule.pattern.reach(address) {
                PatternReach::Covers => return false,
                PatternReach::Below if wanted(handling) => return true,
                PatternReach::Below | PatternReach::Misses => {}
            }
        }
        false
    }

    /// Whether everything inside an address has the handling of the address itself.
    pub fn is_uniform(&self, address: &Address) -> bool {
        !self.has_below(address, |_| true)
    }

    /// Whether nothing at an address or inside it is ever drift.
    pub fn is_all_silent(&self, address: &Address) -> bool {
        self.handling(address).is_silent() && self.is_uniform(address)
    }

    /// Whether the same rules reach two addresses, and in the same way.
    pub fn treat_alike(&self, one: &Address, other: &Address) -> bool {
        let mut patterns = self.0.iter().map(|(_, rule)| &rule.pattern);
        patterns.all(|pattern| pattern.reach(one) == pattern.reach(other))
    }

    /// The `atomic` or `key` rule for an address.
    fn matching(&self, address: &Address) -> Option<&'p RuleBehaviour> {
        let (_, rule) = self.strongest(address, |it| {
            matches!(it, RuleBehaviour::Atomic | RuleBehaviour::Key(_))
        })?;
        Some(&rule.behaviour)
    }

    /// Whether a rule says that the value at an address is never taken apart.
    pub fn is_atomic(&self, address: &Address) -> bool {
        self.matching(address) == Some(&RuleBehaviour::Atomic)
    }

    /// The key by which a rule says to match a list's items.
    pub fn list_key(&self, list: &Address) -> Option<&'p str> {
        match self.matching(list)? {
            RuleBehaviour::Key(key) => Some(key),
            _ => None,
        }
    }

    /// Whether a `secret` rule covers an address.
    pub fn is_secret(&self, address: &Address) -> bool {
        self.strongest(address, RuleBehaviour::is_secret).is_some()
    }

    /// Whether one of the operator's own `secret` rules covers an address.
    pub fn is_secret_for_operator(&self, address: &Address) -> bool {
        self.strongest(address, |it| *it == RuleBehaviour::Secret)
            .is_some()
    }

    /// Whether the file has any `secret` rule.
    pub fn has_secrets(&self) -> bool {
        self.0.iter().any(|(_, rule)| rule.behaviour.is_secret())
    }

    /// Whether the file has a `secret` rule of the operator's.
    pub fn has_operator_secrets(&self) -> bool {
        let mut rules = self.0.iter();
        rules.any(|(_, rule)| rule.behaviour == RuleBehaviour::Secret)
    }

    /// The rule that decides an address, in words.
    pub fn explain(&self, address: &Address) -> Option<String> {
        let (origin, rule) = self.strongest(address, |it| !it.is_secret())?;
        Some(rule.describe(origin))
    }

    /// The step to an item of a list. It is printed as its identity, unless that is itself a secret.
    pub fn named_step(&self, list: &Address, index: usize, item: &Node<'_>) -> AddressStep {
        let key = self.list_key(list);
        let names = ItemNames {
            identity: identity(item, key).map(String::from),
            index,
        };
        let step = AddressStep::by_identity(names.clone());
        if self.has_secrets()
            && let Some(key) = identity_key(item, key)
            && self.is_secret(&list.child(step.clone()).child(AddressStep::named(key)))
        {
            return AddressStep::by_index(names);
        }
        step
    }

    /// The step to an item of a list, printed as its index.
    pub fn indexed_step(&self, list: &Address, index: usize, item: &Node<'_>) -> AddressStep {
        AddressStep::by_index(ItemNames {
            identity: identity(item, self.list_key(list)).map(String::from),
            index,
        })
    }

    /// The step to each entry of the collection at `address`. No two are printed alike.
    pub fn steps_into(&self, address: &Address, collection: &Node<'_>) -> Vec<AddressStep> {
        if collection.is_map() {
            return collection.entries().iter().map(key_step).collect();
        }
        let items = || collection.items().enumerate();
        let named: Vec<AddressStep> = items()
            .map(|(index, item)| self.named_step(address, index, item))
            .collect();
        if collection.style != NodeStyle::Stream && are_distinct(&named) {
            return named;
        }
        items()
            .map(|(index, item)| self.indexed_step(address, index, item))
            .collect()
    }
}

fn are_distinct(steps: &[AddressStep]) -> bool {
    let mut seen = HashSet::with_capacity(steps.len());
    steps.iter().all(|step| seen.insert(step))
}

/// The step to an entry of a map.
pub fn key_step(entry: &NodeEntry<'_>) -> AddressStep {
    AddressStep {
        occurrence: entry.occurrence(),
        ..AddressStep::named(entry.key())
    }
}
