//! The modules and includes that one file declares.

use super::Kind;
use crate::document::{Document, Node};
use crate::error::{Error, Result};

pub struct Declared {
    pub id: String,
    pub source: Option<String>,
    pub line: usize,
}

#[derive(Default)]
pub struct Declarations {
    /// The namespace that others can use for this bundle's files.
    pub name: Option<String>,
    pub modules: Vec<Declared>,
    /// Each with its line.
    pub includes: Vec<(String, usize)>,
}

impl Declarations {
    pub fn of(document: &Document<'_>, kind: Kind) -> Declarations {
        let data = document.data();
        let places = &kind.traits().modules;
        let lists = places.lists.iter().filter_map(|keys| data.at(keys));
        let slots = places.slots.iter().filter_map(|keys| data.at(keys));
        let entries = lists
            .chain(data.get("modules"))
            .flat_map(Node::items)
            .chain(slots);
        let modules = entries.filter_map(|entry| {
            let id = entry.get("id").or(entry.get("module"))?;
            let source = entry
                .get("source")
                .and_then(Node::as_str)
                .map(str::to_owned);
            Some(Declared {
                id: id.text()?.to_owned(),
                source,
                line: document.position(id.raw).line,
            })
        });
        let includes = places
            .includes
            .and_then(|keys| data.at(keys))
            .into_iter()
            .flat_map(Node::items)
            .filter_map(|item| {
                let named = item.get("bundle").unwrap_or(item);
                Some((
                    named.as_str()?.to_owned(),
                    document.position(named.raw).line,
                ))
            });
        let name = places
            .namespace
            .and_then(|keys| data.at(keys))
            .and_then(Node::text)
            .map(str::to_owned);
        Declarations {
            name,
            modules: modules.collect(),
            includes: includes.collect(),
        }
    }
}

/// A module's id names a link, so it must be one harmless file name.
pub fn check_module_id(id: &str) -> Result<()> {
    let is_safe = |letter: char| letter.is_alphanumeric() || "-_.@+:".contains(letter);
    if (1..=200).contains(&id.len()) && id.chars().all(is_safe) && !id.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::new(format!("`{id}` cannot be a module id"))
        .with_hint("use letters, digits and - _ . @ + : and start with a letter or digit"))
}
