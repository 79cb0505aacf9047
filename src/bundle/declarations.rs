//! The modules and includes that one file declares.

use std::collections::HashSet;

use super::aliases::YamlAliases;
use super::kinds::BundleKind;
use super::kinds::traits::ModulePlaces;
use crate::document::{Document, Node};
use crate::error::{Error, Result};

/// One entry of a list of modules.
pub struct DeclaredModule {
    /// Its `id`, else its `module`.
    pub id: String,
    /// Its `module`, by which the runtime loads it.
    pub name: Option<String>,
    /// None if the entry only configures a module that is declared elsewhere.
    pub source: Option<String>,
    pub line: usize,
}

/// One entry of `includes`.
pub struct DeclaredInclude {
    pub source: String,
    pub line: usize,
}

/// All that one file declares, in the order in which a later entry wins.
#[derive(Default)]
pub struct Declarations {
    /// The namespace that others can use for this bundle's files.
    pub name: Option<String>,
    pub modules: Vec<DeclaredModule>,
    pub includes: Vec<DeclaredInclude>,
}

impl Declarations {
    /// Reads the places where this kind of bundle declares things.
    pub fn of(document: &Document<'_>, kind: BundleKind) -> Declarations {
        let reader = DeclarationReader {
            document,
            aliases: YamlAliases::of(document.data()),
            places: &kind.traits().modules,
        };
        let name = reader.field(reader.places.namespace).and_then(Node::text);
        let entries = reader.module_entries().into_iter();
        Declarations {
            name: name.map(str::to_owned),
            modules: entries.filter_map(|entry| reader.module(entry)).collect(),
            includes: reader.includes(),
        }
    }
}

struct DeclarationReader<'d> {
    document: &'d Document<'d>,
    aliases: YamlAliases<'d>,
    places: &'static ModulePlaces,
}

impl<'d> DeclarationReader<'d> {
    fn field(&self, keys: Option<&str>) -> Option<&'d Node<'d>> {
        self.aliases.at(self.document.data(), keys?)
    }

    /// Those of the inline agents come first, so that the bundle's own win.
    fn module_entries(&self) -> Vec<&'d Node<'d>> {
        let mut holders = match self.field(self.places.inline_agents) {
            Some(agents) => self.aliases.values(agents),
            None => Vec::new(),
        };
        holders.push(self.document.data());
        let mut lists = Vec::new();
        let mut slots = Vec::new();
        for holder in holders {
            for keys in self.places.lists {
                lists.extend(self.aliases.at(holder, keys));
            }
            for keys in self.places.slots {
                slots.extend(self.aliases.at(holder, keys));
            }
        }
        lists.extend(self.field(Some("modules")));
        // Many agents may share one long list through an alias. Its last use is the one that counts.
        let mut seen = HashSet::new();
        lists.reverse();
        lists.retain(|list| seen.insert(std::ptr::from_ref(*list)));
        let listed = lists.iter().rev().flat_map(|list| self.aliases.items(list));
        listed.chain(slots).collect()
    }

    fn module(&self, entry: &'d Node<'d>) -> Option<DeclaredModule> {
        let name = self.name_at(entry, "module");
        let id = self.name_at(entry, "id").or(name)?;
        let source = self.aliases.at(entry, "source").and_then(Node::as_str);
        Some(DeclaredModule {
            id: id.text()?.to_owned(),
            name: name.and_then(Node::text).map(str::to_owned),
            source: source.map(str::to_owned),
            line: self.document.position(id.raw).line,
        })
    }

    /// A value that is there, and is neither null nor empty.
    fn name_at(&self, entry: &'d Node<'d>, key: &str) -> Option<&'d Node<'d>> {
        let node = self.aliases.at(entry, key)?;
        (!node.text()?.is_empty()).then_some(node)
    }

    fn includes(&self) -> Vec<DeclaredInclude> {
        let Some(list) = self.field(self.places.includes) else {
            return Vec::new();
        };
        let includes = self.aliases.items(list).filter_map(|item| {
            let source = self.aliases.at(item, "bundle").unwrap_or(item);
            Some(DeclaredInclude {
                source: source.as_str()?.to_owned(),
                line: self.document.position(source.raw).line,
            })
        });
        includes.collect()
    }
}

/// A module's id names a link, so it must be one harmless file name.
pub fn check_module_id(id: &str) -> Result<()> {
    let is_harmless = id
        .chars()
        .all(|letter| letter.is_alphanumeric() || "-_.@+:".contains(letter));
    if (1..=200).contains(&id.len()) && is_harmless && !id.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::invalid(format!("`{id}` cannot be a module id"))
        .with_hint("use letters, digits and - _ . @ + : and start with a letter or digit"))
}
