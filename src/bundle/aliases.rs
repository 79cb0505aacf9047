//! Reads a YAML document as its loaders do, through aliases and merge keys. Nothing is copied, so no file can grow.

use std::collections::{HashMap, HashSet};

use crate::document::Node;

const MERGE_KEY: &str = "<<";

/// What each alias of one document refers to.
pub struct YamlAliases<'d> {
    targets: HashMap<*const Node<'d>, &'d Node<'d>>,
}

impl<'d> YamlAliases<'d> {
    /// Pairs each alias with the last anchor of its name before it.
    pub fn of(root: &'d Node<'d>) -> Self {
        let mut anchors = HashMap::new();
        let mut targets = HashMap::new();
        for node in root.descendants() {
            if let Some(name) = node.anchor_name() {
                anchors.insert(name, node);
            }
            if let Some(target) = node.alias_name().and_then(|name| anchors.get(name)) {
                targets.insert(std::ptr::from_ref(node), *target);
            }
        }
        YamlAliases { targets }
    }

    /// The value at keys joined by dots.
    pub fn at(&self, node: &'d Node<'d>, keys: &str) -> Option<&'d Node<'d>> {
        keys.split('.').try_fold(node, |node, key| {
            let value = self.maps(node).into_iter().find_map(|map| map.get(key))?;
            Some(self.resolve(value))
        })
    }

    /// The items of a list.
    pub fn items(&self, list: &'d Node<'d>) -> impl Iterator<Item = &'d Node<'d>> {
        self.resolve(list).items().map(|item| self.resolve(item))
    }

    /// The values of a map.
    pub fn values(&self, node: &'d Node<'d>) -> Vec<&'d Node<'d>> {
        let mut seen = HashSet::from([MERGE_KEY]);
        let entries = self.maps(node).into_iter().flat_map(Node::entries);
        entries
            .filter(|entry| seen.insert(entry.key()))
            .map(|entry| self.resolve(&entry.node))
            .collect()
    }

    /// What `node` refers to if it is an alias, and else itself.
    pub fn resolve(&self, node: &'d Node<'d>) -> &'d Node<'d> {
        let target = self.targets.get(&std::ptr::from_ref(node));
        target.copied().unwrap_or(node)
    }

    /// A map and those merged into it, each once, the one that wins first.
    fn maps(&self, node: &'d Node<'d>) -> Vec<&'d Node<'d>> {
        let mut maps = Vec::new();
        let mut seen = HashSet::new();
        let mut waiting = vec![self.resolve(node)];
        while let Some(map) = waiting.pop() {
            if !map.is_map() || !seen.insert(std::ptr::from_ref(map)) {
                continue;
            }
            maps.push(map);
            if let Some(merged) = map.get(MERGE_KEY) {
                let listed: Vec<_> = self.items(merged).collect();
                waiting.extend(listed.into_iter().rev());
                waiting.push(self.resolve(merged));
            }
        }
        maps
    }
}
