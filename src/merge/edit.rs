//! Reads and overrides single fields of one file, keeping every other byte.

use std::borrow::Cow;

use super::address::{Address, Step};
use super::align::identity;
use super::policy::{Behaviour, FileRules};
use super::{Options, Policy};
use crate::document::{
    Data, Document, Entry, Format, Node, PlannedEntry, PlannedValue, Style, Syntax, Text,
    leading_heading, splice,
};
use crate::error::{Error, Result, did_you_mean};
use crate::tree::{Side, Sides};

/// Runs `then` on a file's parsed content, or says why it has no fields.
pub fn with_document<T>(
    path: &str,
    bytes: &[u8],
    nesting: usize,
    then: impl FnOnce(&Text<'_>, &Document<'_>) -> Result<T>,
) -> Result<T> {
    let text = Text::decode(bytes)
        .ok_or_else(|| Error::new(format!("{path} is not text")).with_hint("save it as UTF-8"))?;
    let format = Format::of(path).ok_or_else(|| {
        Error::new(format!("{path} has no fields")).with_hint(
            "only JSON, YAML, TOML, INI, .env and Markdown files do; name the file alone",
        )
    })?;
    let document = Document::parse(format, &text.body, nesting).map_err(|error| {
        let hint = if error.is_too_deep() {
            "if you trust it, raise `limits.nesting` in config.yaml"
        } else {
            "correct the file there"
        };
        Error::new(format!("{path}, {error}")).with_hint(hint)
    })?;
    then(&text, &document)
}

/// The value at a field's or section's address.
pub fn get(address: &Address, bytes: &[u8], options: &Options) -> Result<Data> {
    with_document(
        &address.file,
        bytes,
        options.limits.nesting,
        |_, document| {
            let finder = Finder::new(address, &options.policy);
            let mut node = if address.section.is_some() {
                &body(document).node
            } else {
                document.data()
            };
            for depth in 0..finder.depth() {
                node = &node.entries()[finder
                    .index(node, depth)
                    .ok_or_else(|| finder.missing(node, depth))?]
                .node;
            }
            Ok(node.into())
        },
    )
}

/// The file with a value put at `address`. Missing maps on the way are made.
pub fn set(address: &Address, bytes: &[u8], value: &Data, options: &Options) -> Result<Vec<u8>> {
    rewrite(address, bytes, Some(value), options)
}

/// The file without the field at `address`.
pub fn remove(address: &Address, bytes: &[u8], options: &Options) -> Result<Vec<u8>> {
    rewrite(address, bytes, None, options)
}

fn rewrite(
    address: &Address,
    bytes: &[u8],
    value: Option<&Data>,
    options: &Options,
) -> Result<Vec<u8>> {
    with_document(
        &address.file,
        bytes,
        options.limits.nesting,
        |text, document| {
            let finder = Finder::new(address, &options.policy);
            let root = finder.replace(&document.root, 0, value, document.syntax)?;
            let spliced = splice(
                Sides {
                    installed: None,
                    live: Some(document),
                    target: None,
                },
                &root,
            );
            spliced
                .map(|spliced| text.encode(&spliced.body, spliced.needs_final_newline))
                .ok_or_else(|| unwritable(address))
        },
    )
}

/// A value as the content of a whole file, which must parse if its name promises a format.
pub fn whole_file(path: &str, value: &Data, options: &Options) -> Result<Vec<u8>> {
    let bytes = as_lines(value).into_bytes();
    if Format::of(path).is_some() {
        with_document(path, &bytes, options.limits.nesting, |_, _| Ok(()))?;
    }
    Ok(bytes)
}

fn as_lines(value: &Data) -> String {
    let text = if let Data::String(text) = value {
        text.clone()
    } else {
        value.to_json()
    };
    if text.ends_with('\n') {
        text
    } else {
        text + "\n"
    }
}

/// The node that puts `value` in the place of `old`. A section keeps its heading, unless the value brings its own.
pub(super) fn node_for(
    address: &Address,
    old: Option<&Entry<'_>>,
    value: &Data,
    syntax: Syntax,
) -> Node<'static> {
    if address.section.is_none() {
        return value.to_node(syntax);
    }
    let (old, text) = (
        old.and_then(|old| old.node.text()).unwrap_or_default(),
        as_lines(value),
    );
    Node::string(if leading_heading(&text).is_empty() {
        leading_heading(old).to_owned() + &text
    } else {
        text
    })
}

pub(super) fn unwritable(address: &Address) -> Error {
    Error::new(format!(
        "{address} cannot be written so that the file reads back with that value"
    ))
    .with_hint("edit the file by hand; TOML has no null, and a YAML alias needs its anchor")
}

fn body<'d>(document: &'d Document<'_>) -> &'d Entry<'d> {
    document
        .root
        .node
        .entries()
        .get(1)
        .filter(|_| !document.sections().is_empty())
        .unwrap_or(&document.root)
}

/// Follows an address through one document.
struct Finder<'a> {
    address: &'a Address,
    rules: FileRules<'a>,
}

impl<'a> Finder<'a> {
    fn new(address: &'a Address, policy: &'a Policy) -> Self {
        Finder {
            address,
            rules: policy.for_file(&address.file),
        }
    }

    fn depth(&self) -> usize {
        self.address.steps.len() + usize::from(self.address.section.is_some())
    }

    fn parent(&self, depth: usize) -> Address {
        Address {
            steps: self.address.steps[..depth].to_vec(),
            ..Address::of_file(&self.address.file)
        }
    }

    /// What each entry of a collection is called, where that is not its index.
    fn names<'n>(&self, node: &'n Node<'_>, depth: usize) -> Vec<Option<Cow<'n, str>>> {
        let key = match self.rules.matching(&self.parent(depth)) {
            Some(Behaviour::Key(key)) => Some(key.as_str()),
            _ => None,
        };
        let is_keyed = node.is_map() || self.address.section.is_some();
        node.entries()
            .iter()
            .map(|entry| {
                if is_keyed {
                    Some(Cow::from(entry.key()))
                } else {
                    identity(&entry.node, key)
                }
            })
            .collect()
    }

    fn index(&self, node: &Node<'_>, depth: usize) -> Option<usize> {
        let names = self.names(node, depth);
        let named = |wanted: &'a str| {
            names
                .iter()
                .enumerate()
                .filter(move |(_, name)| name.as_deref() == Some(wanted))
                .map(|(at, _)| at)
        };
        if let Some(anchor) = &self.address.section {
            return named(anchor)
                .next()
                .filter(|_| node.style == Style::Sections);
        }
        match self.address.steps.get(depth)? {
            Step { name, occurrence } if node.is_map() => named(name).nth(*occurrence as usize),
            Step { name, .. } => {
                let by_identity = named(name).next().filter(|_| named(name).count() == 1);
                by_identity.or(name.parse().ok().filter(|index| *index < names.len()))
            }
        }
    }

    fn missing(&self, node: &Node<'_>, depth: usize) -> Error {
        let wanted = self.address.section.as_deref().or(self
            .address
            .steps
            .get(depth)
            .map(|step| step.name.as_str()));
        let names: Vec<_> = self.names(node, depth).into_iter().flatten().collect();
        let hint = did_you_mean(wanted.unwrap_or_default(), names.iter().map(AsRef::as_ref))
            .unwrap_or_else(|| match names.len() {
                0 => format!("{} has no such entry", self.parent(depth)),
                _ => format!(
                    "{} has: {}",
                    self.parent(depth),
                    names[..names.len().min(12)].join(", ")
                ),
            });
        Error::new(format!("there is nothing at {}", self.address)).with_hint(hint)
    }

    fn replace<'t>(
        &self,
        entry: &'t Entry<'t>,
        depth: usize,
        value: Option<&Data>,
        syntax: Syntax,
    ) -> Result<PlannedEntry<'t>>
    where
        'a: 't,
    {
        let own = Sides {
            installed: None,
            live: Some(entry),
            target: None,
        };
        let node = &entry.node;
        // The maps that lead from `depth` down to the value.
        let nested = |depth: usize| {
            let steps = self
                .address
                .steps
                .get(depth..)
                .unwrap_or_default()
                .iter()
                .rev();
            let value = steps.fold(value?.clone(), |inner, step| {
                Data::Map(vec![(step.name.clone(), inner)])
            });
            Some(PlannedValue::New(
                node_for(self.address, Some(entry), &value, syntax).into(),
            ))
        };
        let (index, next_depth) = match node.is_wrapper() {
            true => (
                Some(usize::from(self.address.section.is_some()))
                    .filter(|at| *at < node.entries().len()),
                depth,
            ),
            false if depth == self.depth() || node.is_null() => {
                return Ok(PlannedEntry::new(own, nested(depth)));
            }
            false => (self.index(node, depth), depth + 1),
        };
        let mut planned_entries: Vec<PlannedEntry<'t>> = node
            .entries()
            .iter()
            .map(|entry| PlannedEntry::only(Side::Live, entry))
            .collect();
        match (index, self.address.steps.get(depth)) {
            (Some(index), _) => {
                planned_entries[index] =
                    self.replace(&node.entries()[index], next_depth, value, syntax)?
            }
            (None, Some(step)) if node.is_map() && step.occurrence == 0 => {
                planned_entries.push(PlannedEntry {
                    key: &step.name,
                    entries: Sides::default(),
                    value: nested(next_depth),
                });
            }
            _ => return Err(self.missing(node, depth)),
        }
        Ok(PlannedEntry::new(
            own,
            Some(PlannedValue::Rebuilt(planned_entries)),
        ))
    }
}
