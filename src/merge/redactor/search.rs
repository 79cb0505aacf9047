//! Searches a parsed value for secrets, by the names of its keys and by rules.

use std::collections::HashSet;

use super::masker::Masker;
use crate::document::{DataValue, Node, NodeKind};
use crate::merge::model::{Address, AddressStep};
use crate::merge::policy::FileRules;
use crate::redact::{MASK, is_placeholder, is_secret_key, mask_spans};

/// Keys whose own keys may be called anything.
pub(super) const STORES: [&str; 2] = ["credentials", "secrets"];

/// A search of one value for secrets.
pub(super) struct SecretSearch<'r, 'm, 'a> {
    rules: &'r FileRules<'r>,
    masker: &'r mut Masker<'m>,
    address: Address,
    /// Whether every value that the bundle did not ship is a secret.
    pub is_private_file: bool,
    /// The text of each secret that was found.
    pub hidden: Vec<&'a str>,
    /// The YAML anchors that a secret is an alias of.
    anchors: HashSet<String>,
}

impl<'r, 'm, 'a> SecretSearch<'r, 'm, 'a> {
    pub fn new(rules: &'r FileRules<'r>, masker: &'r mut Masker<'m>, address: Address) -> Self {
        SecretSearch {
            rules,
            masker,
            address,
            is_private_file: false,
            hidden: Vec::new(),
            anchors: HashSet::new(),
        }
    }

    /// The value with its secrets masked.
    pub fn mask(&mut self, node: &Node<'a>) -> DataValue {
        self.mask_named(node, is_secret_path(&self.address.steps))
    }

    /// Also hides the values in `root` that the secrets which were found are aliases of.
    pub fn follow_aliases(&mut self, root: &Node<'a>) {
        let anchors = std::mem::take(&mut self.anchors);
        let is_secret =
            |node: &&Node<'_>| node.anchor_name().is_some_and(|it| anchors.contains(it));
        let anchored = root.descendants().filter(is_secret);
        for node in anchored.flat_map(Node::descendants) {
            if !node.is_collection() {
                self.mask_named(node, true);
            }
        }
    }

    fn mask_named(&mut self, node: &Node<'a>, has_secret_name: bool) -> DataValue {
        if node.is_collection() {
            return self.mask_entries(node);
        }
        let text = node.text().unwrap_or_default();
        if node.kind() == NodeKind::Bool || is_placeholder(text) {
            return node.into();
        }
        let is_private = self.is_private_file || self.rules.is_secret(&self.address);
        let shown = if self.rules.is_secret_for_operator(&self.address)
            || (has_secret_name && !self.masker.must_be_read(text))
            || self.masker.remembers(text)
        {
            MASK.to_owned()
        } else if is_private && !self.masker.own_lines(text).is_empty() {
            // The whole of a value is secret, also if it reads like `NAME=value`.
            let own = self.masker.own_lines(text);
            self.masker.by_look(&mask_spans(text, own, MASK))
        } else {
            return match self.masker.by_look(text) {
                shown if shown == text => node.into(),
                shown => DataValue::String(shown),
            };
        };
        self.masker.remember(text);
        self.anchors.extend(node.alias_name().map(str::to_owned));
        self.hidden.push(node.raw.trim_end());
        DataValue::String(shown)
    }

    fn mask_entries(&mut self, node: &Node<'a>) -> DataValue {
        let steps = self.rules.steps_into(&self.address, node);
        let mut masked = Vec::with_capacity(steps.len());
        let mut follows_secret_flag = false;
        for (step, entry) in steps.into_iter().zip(node.entries()) {
            self.address.steps.push(step);
            let has_secret_name = follows_secret_flag || is_secret_path(&self.address.steps);
            let value = self.mask_named(&entry.node, has_secret_name);
            self.address.steps.pop();
            masked.push((entry.key().to_owned(), value));
            follows_secret_flag = node.is_list() && entry.node.text().is_some_and(is_secret_flag);
        }
        if node.is_map() {
            DataValue::Map(masked)
        } else {
            DataValue::List(masked.into_iter().map(|(_, value)| value).collect())
        }
    }
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && is_secret_key(word)
}

/// Whether the steps lead to a secret: `token`, an item of the list `token`, `{name: TOKEN, value: ..}` or
/// `credentials.pass`.
fn is_secret_path(steps: &[AddressStep]) -> bool {
    let Some((last, holders)) = steps.split_last() else {
        return false;
    };
    let is_secret_itself = last.item.is_none() && is_secret_key(&last.name);
    let Some(parent) = holders.last().map(AddressStep::lasting_name) else {
        return is_secret_itself;
    };
    let is_in_store = STORES.iter().any(|name| parent.eq_ignore_ascii_case(name));
    let stands_for_parent = last.item.is_some() || last.name == "value";
    is_secret_itself || is_in_store || (stands_for_parent && is_secret_key(parent))
}

/// Whether anything in the value at `address` would be masked.
pub fn holds_secret(rules: &FileRules<'_>, address: &Address, node: &Node<'_>) -> bool {
    let mut remembered = HashSet::new();
    let mut masker = Masker::new(&mut remembered);
    SecretSearch::new(rules, &mut masker, address.clone()).mask(node) != DataValue::from(node)
}
