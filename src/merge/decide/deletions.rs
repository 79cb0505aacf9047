//! Remembers what the operator deleted, after the bundle has dropped it too.
//!
//! While the bundle ships a thing, installed has it and live does not, which is all that the rule needs. Once the
//! bundle drops it too, only a note can tell a later release that ships it again from one that ships something new.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::DeletionHistory;
use crate::document::{DataValue, Document, Node, hash_of};
use crate::merge::align::is_command_line;
use crate::merge::fields::tool_names;
use crate::merge::model::{Address, AddressStep};
use crate::merge::policy::{FileRules, key_step};
use crate::merge::redactor::holds_secret;
use crate::tree::{Digest, Sides};

/// The addresses that the operator deleted, each with a digest of what the bundle had there. A secret gets none, since
/// it could be guessed from its digest; if it is shipped again, that is a conflict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeletionLog(pub BTreeMap<Address, Option<Digest>>);

/// The changes that the merge of one file makes to the [`DeletionLog`].
#[derive(Debug, Default)]
pub struct DeletionUpdate {
    pub found: Vec<(Address, Option<Digest>)>,
    /// The target has these again, so installed records them from now on.
    pub shipped_again: Vec<Address>,
}

impl DeletionLog {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Looks up whether an address was deleted. `mark` gives the digest of the value that the target ships there now.
    pub fn past(&self, address: &Address, mark: impl FnOnce() -> Digest) -> DeletionHistory {
        if self.is_empty() {
            return DeletionHistory::NeverShipped;
        }
        match self.0.get(&address.by_identities()) {
            None => DeletionHistory::NeverShipped,
            Some(deleted) if *deleted == Some(mark()) => DeletionHistory::Deleted,
            Some(_) => DeletionHistory::DeletedAndChanged,
        }
    }

    pub fn contains(&self, address: &Address) -> bool {
        !self.is_empty() && self.0.contains_key(&address.by_identities())
    }

    /// Whether this string was deleted from a list.
    pub fn has_element(&self, list: &Address, text: &str) -> bool {
        !self.is_empty() && self.contains(&list.child(AddressStep::named(text)))
    }

    /// The deleted addresses in one file, its own included.
    pub fn in_file<'d>(&'d self, file: &'d str) -> impl Iterator<Item = &'d Address> {
        let from_file = self.0.range(Address::of_file(file)..);
        from_file
            .map(|(address, _)| address)
            .take_while(move |address| address.file == file)
    }

    pub fn forget_inside(&mut self, address: &Address) {
        if !self.is_empty() {
            self.0.retain(|deleted, _| !address.covers(deleted));
        }
    }

    pub fn update(&mut self, update: DeletionUpdate) {
        for address in &update.shipped_again {
            self.0.remove(address);
        }
        self.0.extend(update.found);
    }
}

/// The digest of a field's or a section's value.
pub fn mark_of(node: &Node<'_>) -> Digest {
    match node.as_str() {
        Some(text) => Digest::of(text.trim()),
        None => Digest::of(DataValue::from(node).to_json()),
    }
}

/// Finds the fields and sections that installed has, and both live and target lack.
pub fn find(
    file: &str,
    documents: Sides<&Document<'_>>,
    rules: &FileRules<'_>,
) -> Vec<(Address, Option<Digest>)> {
    let mut search = DeletionSearch {
        rules,
        found: Vec::new(),
    };
    let address = Address::of_file(file);
    search.inside(&address, documents.map(Document::data));
    search.among(documents.map(|document| NamedEntries::sections(&address, document)));
    search.found
}

/// Whether a document has something at a deleted address.
pub fn is_in(document: &Document<'_>, address: &Address, rules: &FileRules<'_>) -> bool {
    let mut at = Address::of_file(&address.file);
    if address.section.is_some() {
        return NamedEntries::sections(&at, document)
            .get(hash_of(address))
            .is_some();
    }
    let mut node = document.data();
    for step in &address.steps {
        let inside = at.child(step.clone());
        let found = NamedEntries::entries(&at, node, rules).get(hash_of(&inside));
        let Some(found) = found else {
            return false;
        };
        (at, node) = (inside, found);
    }
    true
}

/// The named parts of one value: sections, keys, items with an identity, the strings in a list, and tools. A long list
/// has too many to keep an address for each, so one is worked out when it is needed.
struct NamedEntries<'p, 'n, 'a> {
    address_at: Box<dyn Fn(usize) -> Option<Address> + 'p>,
    /// Each part's index and value, by the hash of its address.
    by_name: HashMap<u64, (usize, &'n Node<'a>)>,
}

impl<'p, 'n: 'p, 'a> NamedEntries<'p, 'n, 'a> {
    fn new(
        values: impl Iterator<Item = &'n Node<'a>>,
        address_at: impl Fn(usize) -> Option<Address> + 'p,
    ) -> Self {
        let mut by_name = HashMap::new();
        for (index, value) in values.enumerate() {
            if let Some(address) = address_at(index) {
                by_name.insert(hash_of(address), (index, value));
            }
        }
        NamedEntries {
            address_at: Box::new(address_at),
            by_name,
        }
    }

    fn sections(file: &'p Address, document: &'n Document<'a>) -> Self {
        let sections = document.sections();
        NamedEntries::new(sections.iter().map(|it| &it.node), move |index| {
            Some(Address {
                section: Some(sections[index].key().to_owned()),
                ..file.clone()
            })
        })
    }

    fn entries(address: &'p Address, node: &'n Node<'a>, rules: &'p FileRules<'_>) -> Self {
        if let Some(text) = node.as_str()
            && tool_names::is_tool_list(address)
            && !holds_secret(rules, address, node)
        {
            let names = tool_names::names(text);
            return NamedEntries::new(std::iter::repeat_n(node, names.len()), move |index| {
                Some(address.child(AddressStep::named(names[index])))
            });
        }
        let entries = node.entries();
        NamedEntries::new(entries.iter().map(|it| &it.node), move |index| {
            let entry = &entries[index];
            let step = if node.is_map() {
                key_step(entry)
            } else {
                rules.named_step(address, index, &entry.node)
            };
            Some(address.child(stable_step(address, step, &entry.node, rules)?))
        })
    }

    fn get(&self, name: u64) -> Option<&'n Node<'a>> {
        self.by_name.get(&name).map(|(_, value)| *value)
    }
}

/// A step that will find an entry in any later release. `None` if only its index or a secret would identify it.
fn stable_step(
    holder: &Address,
    step: AddressStep,
    node: &Node<'_>,
    rules: &FileRules<'_>,
) -> Option<AddressStep> {
    let Some(item) = &step.item else {
        return Some(step);
    };
    let named = rules.named_step(holder, item.index, node);
    if named.is_printed_as_identity() {
        return Some(named);
    }
    let text = node.as_str()?;
    if holds_secret(rules, &holder.child(step), node) {
        return None;
    }
    Some(AddressStep::named(text))
}

struct DeletionSearch<'r> {
    rules: &'r FileRules<'r>,
    found: Vec<(Address, Option<Digest>)>,
}

impl DeletionSearch<'_> {
    fn inside(&mut self, address: &Address, nodes: Sides<&Node<'_>>) {
        let hashes = nodes.map(|node| node.hash);
        // A command line is one value, and the word after a flag may be a secret.
        if nodes.installed.is_list() && is_command_line(address, nodes.map(Node::entries)) {
            return;
        }
        if hashes.live != hashes.installed && hashes.target != hashes.installed {
            let rules = self.rules;
            self.among(nodes.map(|node| NamedEntries::entries(address, node, rules)));
        }
    }

    fn among(&mut self, named: Sides<NamedEntries<'_, '_, '_>>) {
        // An operator who also added what the bundle adds was copying the bundle's change, such as a rename.
        let mut in_live = named.live.by_name.keys();
        let follows_bundle = in_live
            .any(|name| named.target.get(*name).is_some() && named.installed.get(*name).is_none());
        for (&name, &(index, installed)) in &named.installed.by_name {
            let Some(address) = (named.installed.address_at)(index) else {
                continue;
            };
            let nodes = named.as_ref().map(|side| side.get(name));
            if let Some(nodes) = nodes.all_present() {
                self.inside(&address, nodes);
            }
            if nodes.live.is_none() && nodes.target.is_none() && !follows_bundle {
                let is_secret = holds_secret(self.rules, &address, installed);
                self.found
                    .push((address, (!is_secret).then(|| mark_of(installed))));
            }
        }
    }
}
