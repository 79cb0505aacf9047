//! Reads and overrides single fields of one file, keeping every other byte.

use super::align::assigned_variable;
use super::model::{Address, AddressStep, MergeOptions};
use super::policy::FileRules;
use crate::document::{
    DataValue, DecodedText, Document, FileFormat, Node, NodeEntry, NodeStyle, PlannedEntry,
    PlannedValue, Syntax, leading_heading, splice,
};
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::tree::{Side, Sides};

/// Runs `then` on a file's parsed content, or says why it has no fields.
pub fn with_document<T>(
    path: &str,
    bytes: &[u8],
    nesting: usize,
    then: impl FnOnce(&DecodedText<'_>, &Document<'_>) -> Result<T>,
) -> Result<T> {
    let text = DecodedText::decode(bytes)
        .ok_or_else(|| Error::new(format!("{path} is not text")).with_hint("save it as UTF-8"))?;
    let format = FileFormat::of(path).ok_or_else(|| {
        Error::new(format!("{path} has no fields")).with_hint(
            "only JSON, YAML, TOML, INI, .env and Markdown files do; name the file alone",
        )
    })?;
    let document = Document::parse(format, &text.body, nesting)
        .map_err(|error| Error::new(format!("{path}, {error}")).with_hint(error.hint()))?;
    then(&text, &document)
}

/// Runs `then` on the full address and the value of a field or section.
fn with_field<T>(
    address: &Address,
    bytes: &[u8],
    options: &MergeOptions,
    then: impl FnOnce(Address, &Node<'_>, Syntax) -> T,
) -> Result<T> {
    let nesting = options.limits.nesting;
    with_document(&address.file, bytes, nesting, |_, document| {
        let (found, node) = FieldFinder::new(address, options).follow(document)?;
        Ok(then(found, node, document.syntax))
    })
}

/// The value at a field's or section's address.
pub fn get(address: &Address, bytes: &[u8], options: &MergeOptions) -> Result<DataValue> {
    with_field(address, bytes, options, |_, node, _| node.into())
}

/// Whether the field at an address has this value for every reader. A plain `no` is not the string "no" to all.
pub fn holds(address: &Address, bytes: &[u8], value: &DataValue, options: &MergeOptions) -> bool {
    let found = with_field(address, bytes, options, |_, node, syntax| {
        DataValue::from(node) == *value && node.hash == value.to_node(syntax).hash
    });
    found.unwrap_or(false)
}

/// Completes a typed address with both names of each list item on its way, as rules need it.
pub fn locate(address: &Address, bytes: &[u8], options: &MergeOptions) -> Result<Address> {
    with_field(address, bytes, options, |found, _, _| found)
}

/// The file with a value put at `address`. Missing maps on the way are made.
pub fn set(
    address: &Address,
    bytes: &[u8],
    value: &DataValue,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    rewrite(address, bytes, Some(value), None, options)
}

/// The file without the field at `address`.
pub fn remove(address: &Address, bytes: &[u8], options: &MergeOptions) -> Result<Vec<u8>> {
    rewrite(address, bytes, None, None, options)
}

/// The file with the list at `address` changed: an item stays if its flag in `kept` is set, and `added` is appended.
/// Every comment stays.
pub fn change_list(
    address: &Address,
    bytes: &[u8],
    kept: &[bool],
    added: Option<&DataValue>,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    rewrite(address, bytes, added, Some(kept), options)
}

fn rewrite(
    address: &Address,
    bytes: &[u8],
    value: Option<&DataValue>,
    kept_items: Option<&[bool]>,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    let nesting = options.limits.nesting;
    with_document(&address.file, bytes, nesting, |text, document| {
        let edit = FieldEdit {
            finder: FieldFinder::new(address, options),
            value,
            kept_items,
            uncommented: &NodeEntry::of(Node::string(String::new())),
            syntax: document.syntax,
        };
        let root = edit.plan(&document.root, &Address::of_file(&address.file))?;
        let spliced =
            splice(Sides::only(Side::Live, document), &root).ok_or_else(|| unwritable(address))?;
        Ok(text.encode(&spliced.body, spliced.final_newline))
    })
}

/// A value as the content of a whole file, which must parse if its name promises a format.
pub fn whole_file(path: &str, value: &DataValue, options: &MergeOptions) -> Result<Vec<u8>> {
    let bytes = as_lines(value).into_bytes();
    if FileFormat::of(path).is_some() {
        with_document(path, &bytes, options.limits.nesting, |_, _| Ok(()))?;
    }
    Ok(bytes)
}

fn as_lines(value: &DataValue) -> String {
    let mut text = value.to_text();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// The node that puts `value` in the place of `old`. A section keeps its heading and a `KEY=value` its key, unless
/// the value brings its own.
pub(super) fn node_for(
    address: &Address,
    old: Option<&NodeEntry<'_>>,
    value: &DataValue,
    syntax: Syntax,
) -> Node<'static> {
    if address.section.is_some() {
        let old = old.and_then(|old| old.node.text()).unwrap_or_default();
        let text = as_lines(value);
        if leading_heading(&text).is_empty() {
            return Node::string(leading_heading(old).to_owned() + &text);
        }
        return Node::string(text);
    }
    let node = value.to_node(syntax);
    if let Some(variable) = old.and_then(|old| assigned_variable(&old.node))
        && address
            .steps
            .last()
            .is_some_and(|step| step.item.is_some() && step.name == variable)
        && assigned_variable(&node) != Some(variable)
        && let Some(text) = node.text()
    {
        return Node::string(format!("{variable}={text}"));
    }
    node
}

pub(super) fn unwritable(address: &Address) -> Error {
    Error::new(format!(
        "{address} cannot be written so that the file reads back with that value"
    ))
    .with_hint("edit the file by hand; TOML has no null, .env and INI have no lists, and a YAML alias needs its anchor")
}

/// Follows a typed address through one document.
struct FieldFinder<'a> {
    wanted: &'a Address,
    options: &'a MergeOptions,
    rules: FileRules<'a>,
}

impl<'a> FieldFinder<'a> {
    fn new(wanted: &'a Address, options: &'a MergeOptions) -> Self {
        FieldFinder {
            wanted,
            options,
            rules: options.policy.for_file(&wanted.file),
        }
    }

    /// The full address of what is wanted, and its value.
    fn follow<'d>(&self, document: &'d Document<'d>) -> Result<(Address, &'d Node<'d>)> {
        let mut at = Address::of_file(&self.wanted.file);
        let mut node = match document.root.node.get("body") {
            Some(body) if self.wanted.section.is_some() => body,
            _ => document.data(),
        };
        while !self.has_arrived(&at) {
            let (index, inside) = self.next(&at, node)?;
            (at, node) = (inside, &node.entries()[index].node);
        }
        Ok((at, node))
    }

    fn has_arrived(&self, at: &Address) -> bool {
        at.steps.len() == self.wanted.steps.len() && at.section == self.wanted.section
    }

    /// The index and the address of the entry that leads on from the collection at `at`.
    fn next(&self, at: &Address, node: &Node<'_>) -> Result<(usize, Address)> {
        if let Some(anchor) = &self.wanted.section {
            let mut anchors = Vec::new();
            if node.style == NodeStyle::Sections {
                anchors.extend(node.entries().iter().map(NodeEntry::key));
            }
            return match anchors.iter().position(|known| known == anchor) {
                Some(index) => Ok((index, self.wanted.clone())),
                None => Err(self.missing(at, anchor, anchors)),
            };
        }
        let wanted = &self.wanted.steps[at.steps.len()];
        let steps = self.rules.steps_into(at, node);
        let Some(index) = position_of(wanted, &steps) else {
            let names = steps.iter().map(|step| step.name.as_str());
            return Err(self.missing(at, &wanted.name, names.collect()));
        };
        let step = AddressStep {
            item: steps[index].item.clone(),
            ..wanted.clone()
        };
        Ok((index, at.child(step)))
    }

    fn missing(&self, at: &Address, name: &str, known: Vec<&str>) -> Error {
        let hint = if let Some(near) = did_you_mean(name, known.iter().copied()) {
            near
        } else if known.is_empty() {
            format!("{at} has no such entry")
        } else {
            format!("{at} has: {}", known[..known.len().min(12)].join(", "))
        };
        Error::new(format!("there is nothing at {}", self.wanted))
            .of_kind(ErrorKind::NotFound)
            .with_hint(hint)
    }
}

/// The entry that is printed as `wanted`, or else the one item that has it as its other name.
fn position_of(wanted: &AddressStep, steps: &[AddressStep]) -> Option<usize> {
    if let Some(index) = steps.iter().position(|step| step == wanted) {
        return Some(index);
    }
    let mut with_that_name =
        (0..steps.len()).filter(|at| steps[*at].has_name(|it| it == wanted.name));
    match (
        wanted.occurrence,
        with_that_name.next(),
        with_that_name.next(),
    ) {
        (0, Some(index), None) => Some(index),
        _ => None,
    }
}

/// Plans a new value for an entry of the edited file. `None` removes the entry.
fn replaced<'a>(entry: &'a NodeEntry<'a>, value: Option<PlannedValue<'a>>) -> PlannedEntry<'a> {
    PlannedEntry::new(Sides::only(Side::Live, entry), value)
}

/// Puts one value in a document. With no value, it removes what is at the address.
struct FieldEdit<'a> {
    finder: FieldFinder<'a>,
    value: Option<&'a DataValue>,
    /// For an edit of a list: whether each of its items stays. The value, if any, is then appended as a new item.
    kept_items: Option<&'a [bool]>,
    /// Stands for installed beside an item that goes, so that its comments count as the operator's, and stay.
    uncommented: &'a NodeEntry<'a>,
    syntax: Syntax,
}

impl<'a> FieldEdit<'a> {
    /// Plans the entry at `at`, which is on the way to the wanted address.
    fn plan(&self, entry: &'a NodeEntry<'a>, at: &Address) -> Result<PlannedEntry<'a>> {
        let node = &entry.node;
        let wanted = self.finder.wanted;
        if let Some(kept) = self.kept_items.filter(|_| self.finder.has_arrived(at)) {
            let items = node.entries().iter().zip(kept).map(|(item, is_kept)| {
                let value = is_kept.then_some(PlannedValue::Take(Side::Live, &item.node));
                let mut planned = replaced(item, value);
                planned.entries.installed = (!is_kept).then_some(self.uncommented);
                planned
            });
            let added = self
                .new_value(at, None)
                .map(|it| PlannedEntry::new(Sides::default(), Some(it)));
            let list = PlannedValue::Rebuilt(items.chain(added).collect());
            return Ok(replaced(entry, Some(list)));
        }
        if !node.is_wrapper() && (self.finder.has_arrived(at) || self.is_placeholder(at, node)) {
            return Ok(replaced(entry, self.new_value(at, Some(entry))));
        }
        let mut children: Vec<PlannedEntry<'a>> = node
            .entries()
            .iter()
            .map(|child| PlannedEntry::only(Side::Live, child))
            .collect();
        // A Markdown file holds its front matter first and its body second.
        let part = usize::from(wanted.section.is_some());
        let next = if node.is_wrapper() && part < children.len() {
            Ok((part, at.clone()))
        } else {
            self.finder.next(at, node)
        };
        match (next, wanted.steps.get(at.steps.len())) {
            (Ok((index, inside)), _) => {
                children[index] = self.plan(&node.entries()[index], &inside)?
            }
            (Err(_), Some(step)) if node.is_map() && step.occurrence == 0 => {
                children.push(PlannedEntry {
                    key: &step.name,
                    entries: Sides::default(),
                    value: self.new_value(&at.child(step.clone()), None),
                })
            }
            (Err(error), _) => return Err(error),
        }
        Ok(replaced(entry, Some(PlannedValue::Rebuilt(children))))
    }

    /// Whether a value is a null or an empty list that stands for an empty map.
    fn is_placeholder(&self, at: &Address, node: &Node<'_>) -> bool {
        let is_empty_list = node.is_empty_list() && !at.is_file();
        node.is_null() || (is_empty_list && self.finder.options.policy.reads_empty_list_as_map())
    }

    /// The value, inside the maps that lead down to it from `at`.
    fn new_value(&self, at: &Address, old: Option<&NodeEntry<'_>>) -> Option<PlannedValue<'a>> {
        let mut value = self.value?.clone();
        for step in self.finder.wanted.steps[at.steps.len()..].iter().rev() {
            value = DataValue::Map(vec![(step.name.clone(), value)]);
        }
        Some(PlannedValue::New(
            node_for(at, old, &value, self.syntax).into(),
        ))
    }
}
