//! The one tree that every format is read into. Each node holds its value and the slices of text that spell it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Values are compared by hash. The keys are random for each run, so no file can be made to collide.
pub fn hash_of(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Date,
    /// A YAML alias: compared as a reference, never expanded.
    Alias,
    Map,
    List,
}

/// How a value is spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// A value with no layout of its own, which is written afresh when it changes.
    #[default]
    Loose,
    Plain,
    Quoted,
    /// YAML's `|` and `>`.
    BlockScalar,
    /// Entries between brackets, with commas.
    Flow,
    /// YAML entries on lines of their own.
    Block,
    /// The documents of a file; JSON and TOML have one.
    Stream,
    /// Front matter and body.
    Markdown,
    Sections,
    /// A TOML table with a header.
    Table,
    /// A TOML table that is only named in its sub-tables' headers.
    ImplicitTable,
    /// A TOML table that is only named in front of its entries' keys.
    DottedTable,
    TableArray,
}

#[derive(Debug)]
pub(super) enum Value<'a> {
    Scalar(Kind, Cow<'a, str>),
    Map(Box<Collection<'a>>),
    List(Box<Collection<'a>>),
}

#[derive(Debug)]
pub struct Node<'a> {
    pub(super) value: Value<'a>,
    pub style: Style,
    /// The value's text; empty where it is not in one piece.
    pub raw: &'a str,
    /// A YAML anchor and tag, as written.
    pub(super) props: &'a str,
    /// Equal for equal values, whatever their layout.
    pub hash: u64,
}

#[derive(Debug, Default)]
pub struct Collection<'a> {
    pub entries: Vec<Entry<'a>>,
    /// What follows the opening bracket on its line, or precedes the first section.
    pub(super) head: &'a str,
    /// What lies between the last entry and the end.
    pub(super) close: Spacing<'a>,
    /// The indentation of the entry that holds this collection.
    pub(super) margin: usize,
    pub(super) trailing_comma: bool,
}

impl<'a> Collection<'a> {
    pub(super) fn first_written(&self) -> Option<&Entry<'a>> {
        self.entries.first().map(Entry::first_written)
    }

    /// An entry that follows a comma.
    pub(super) fn second_written(&self) -> Option<&Entry<'a>> {
        let inside_first = || {
            self.entries
                .first()
                .filter(|it| it.is_key_prefix())?
                .node
                .collection()?
                .second_written()
        };
        inside_first().or_else(|| self.entries.get(1).map(Entry::first_written))
    }
}

/// The layout in front of an entry or a closing bracket.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spacing<'a> {
    /// Whether it starts a new line.
    pub breaks: bool,
    /// Whole lines of comments, and blank ones.
    pub lines: &'a str,
    /// What precedes it on its own line.
    pub space: &'a str,
}

/// A key with its value, a list item, a document or a section.
#[derive(Debug)]
pub struct Entry<'a> {
    pub(super) key: Cow<'a, str>,
    /// How many earlier entries of the map have the same key.
    pub occurrence: u32,
    pub node: Node<'a>,
    /// From the key or dash to the end of the value; empty where that is not in one piece.
    pub whole: &'a str,
    /// The style of the collection that it is in; for a dotted key in an inline table, of that table.
    pub(super) within: Style,
    /// How many of its parents' keys a TOML entry repeats.
    pub(super) dots: u16,
    pub(super) indent: usize,
    pub(super) before: Spacing<'a>,
    /// The key as written.
    pub(super) label: &'a str,
    /// From the key to the value, with the colon, dash or equals sign.
    pub(super) gap: &'a str,
    /// From the value to its comma.
    pub(super) pad: &'a str,
    /// The rest of the line, with any comment.
    pub(super) trail: &'a str,
}

impl<'a> Entry<'a> {
    pub(super) fn of(node: Node<'a>) -> Self {
        Entry {
            key: Cow::Borrowed(""),
            occurrence: 0,
            whole: node.raw,
            node,
            within: Style::Loose,
            dots: 0,
            indent: 0,
            before: Spacing::default(),
            label: "",
            gap: "",
            pad: "",
            trail: "",
        }
    }

    /// The key, or a section's anchor; empty for a list item.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether both are spelled alike, so that nothing inside them differs, not even a comment.
    pub fn same_text(&self, other: &Entry<'_>) -> bool {
        self.node.hash == other.node.hash && !self.whole.is_empty() && self.whole == other.whole
    }

    /// Whether this is the `a` of TOML's `{ a.b = 1 }`, which leaves its layout to the entries inside it.
    pub(super) fn is_key_prefix(&self) -> bool {
        self.node.style == Style::DottedTable && self.within == Style::Flow
    }

    pub(super) fn first_written(&self) -> &Entry<'a> {
        self.node
            .entries()
            .first()
            .filter(|_| self.is_key_prefix())
            .map_or(self, Entry::first_written)
    }

    pub(super) fn starts_a_line(&self) -> bool {
        self.before.breaks
            || (self.is_key_prefix() && self.node.entries().iter().any(Entry::starts_a_line))
    }

    /// Collects the comments around this entry and inside it.
    pub(super) fn comments(&self, found: &mut Vec<&'a str>) {
        self.comments_around(found);
        self.node.comments(found);
    }

    pub(super) fn comments_around(&self, found: &mut Vec<&'a str>) {
        let in_gap = self
            .gap
            .find(['#', '/'])
            .map_or("", |at| self.gap[at..].trim_end().trim_end_matches(':'));
        let places = [
            self.before.lines,
            self.before.space,
            in_gap,
            self.pad,
            self.trail,
        ];
        found.extend(places.into_iter().flat_map(comment_lines));
    }
}

/// What comments say, however they are indented and spaced.
pub(super) fn comment_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

impl<'a> Node<'a> {
    pub(super) fn scalar(
        kind: Kind,
        text: impl Into<Cow<'a, str>>,
        style: Style,
        raw: &'a str,
    ) -> Self {
        let text = text.into();
        Node {
            hash: hash_of((kind, &text)),
            value: Value::Scalar(kind, text),
            style,
            raw,
            props: "",
        }
    }

    /// A string that no file spells yet.
    pub fn string(text: String) -> Node<'static> {
        Node::scalar(Kind::String, text, Style::Loose, "")
    }

    pub(super) fn map(mut collection: Collection<'a>, style: Style, raw: &'a str) -> Self {
        let occurrences = occurrences(collection.entries.iter().map(|entry| &*entry.key));
        for (entry, occurrence) in collection.entries.iter_mut().zip(occurrences) {
            (entry.occurrence, entry.within) = (occurrence, style);
        }
        let hash = map_hash(
            collection
                .entries
                .iter()
                .map(|entry| (&*entry.key, entry.occurrence, entry.node.hash)),
        );
        Node {
            value: Value::Map(Box::new(collection)),
            style,
            raw,
            props: "",
            hash,
        }
    }

    pub(super) fn list(mut collection: Collection<'a>, style: Style, raw: &'a str) -> Self {
        collection
            .entries
            .iter_mut()
            .for_each(|entry| entry.within = style);
        let nodes = collection.entries.iter().map(|entry| &entry.node);
        let hash = match style {
            Style::Sections => sections_hash(nodes.filter_map(Node::text)),
            _ => list_hash(nodes.map(|node| node.hash)),
        };
        Node {
            value: Value::List(Box::new(collection)),
            style,
            raw,
            props: "",
            hash,
        }
    }

    /// Adds an anchor, which is layout, and a tag, which is part of the value.
    pub(super) fn with_props(mut self, props: &'a str) -> Self {
        self.props = props;
        self.hash = tagged_hash(self.hash, self.tag());
        self
    }

    pub fn kind(&self) -> Kind {
        match &self.value {
            Value::Scalar(kind, _) => *kind,
            Value::Map(_) => Kind::Map,
            Value::List(_) => Kind::List,
        }
    }

    /// Whether this is a map or a list.
    pub fn is_collection(&self) -> bool {
        self.is_map() || self.is_list()
    }

    /// A YAML anchor and tag, as written.
    pub fn props(&self) -> &'a str {
        self.props
    }

    /// The name under which YAML aliases can refer to this value.
    pub fn anchor_name(&self) -> Option<&'a str> {
        self.anchor().strip_prefix('&')
    }

    /// The name of the anchor that this value refers to, if it is a YAML alias.
    pub fn alias_name(&self) -> Option<&str> {
        match self.kind() {
            Kind::Alias => self.text()?.strip_prefix('*'),
            _ => None,
        }
    }

    /// This value and every value inside it, in the order of the file.
    pub fn descendants(&self) -> impl Iterator<Item = &Node<'a>> {
        let mut open = vec![self.entries().iter()];
        let inside = std::iter::from_fn(move || {
            loop {
                if let Some(entry) = open.last_mut()?.next() {
                    open.push(entry.node.entries().iter());
                    return Some(&entry.node);
                }
                open.pop();
            }
        });
        std::iter::once(self).chain(inside)
    }

    pub fn tag(&self) -> &'a str {
        self.prop('!')
    }

    pub(super) fn anchor(&self) -> &'a str {
        self.prop('&')
    }

    fn prop(&self, sigil: char) -> &'a str {
        self.props
            .split_whitespace()
            .find(|prop| prop.starts_with(sigil))
            .unwrap_or_default()
    }

    pub(super) fn collection(&self) -> Option<&Collection<'a>> {
        match &self.value {
            Value::Map(collection) | Value::List(collection) => Some(collection),
            Value::Scalar(..) => None,
        }
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        self.collection()
            .map_or(&[], |collection| &collection.entries)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Scalar(Kind::Null, _))
    }

    pub fn is_number(&self) -> bool {
        matches!(self.value, Value::Scalar(Kind::Number, _))
    }

    /// Whether this only frames the file's content, and so adds no step to an address.
    pub fn is_wrapper(&self) -> bool {
        self.style == Style::Markdown || (self.style == Style::Stream && self.entries().len() == 1)
    }

    /// The text of a scalar that is not null.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(kind, text) if *kind != Kind::Null => Some(text),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.text()
            .filter(|_| matches!(self.value, Value::Scalar(Kind::String, _)))
    }

    /// The value of a key; of a repeated key the last, as loaders take it.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        let entries = if self.is_map() { self.entries() } else { &[] };
        entries
            .iter()
            .rfind(|entry| entry.key == key)
            .map(|entry| &entry.node)
    }

    /// The value at keys joined by dots.
    pub fn at(&self, keys: &str) -> Option<&Node<'a>> {
        keys.split('.').try_fold(self, |node, key| node.get(key))
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> impl Iterator<Item = &Node<'a>> {
        self.entries()
            .iter()
            .filter(|_| self.is_list())
            .map(|entry| &entry.node)
    }

    /// The entries, at any depth, whose key their map already has.
    pub fn repeated_keys(&self) -> Vec<&Entry<'a>> {
        let within = self.entries().iter().flat_map(|entry| {
            (entry.occurrence > 0)
                .then_some(entry)
                .into_iter()
                .chain(entry.node.repeated_keys())
        });
        within.collect()
    }

    /// Collects the comments inside this value.
    pub(super) fn comments(&self, found: &mut Vec<&'a str>) {
        let Some(collection) = self.collection() else {
            return;
        };
        found.extend(comment_lines(collection.head));
        collection
            .entries
            .iter()
            .for_each(|entry| entry.comments(found));
        found.extend(
            comment_lines(collection.close.lines).chain(comment_lines(collection.close.space)),
        );
    }

    /// The block scalar that this value's text ends in, if it does.
    pub(super) fn final_block_scalar(&self) -> Option<&Node<'a>> {
        match self.style {
            Style::BlockScalar => Some(self),
            Style::Block | Style::Stream => self.entries().last()?.node.final_block_scalar(),
            _ => None,
        }
    }
}

/// For each key, how many times it came before.
pub(super) fn occurrences<'k>(keys: impl ExactSizeIterator<Item = &'k str> + Clone) -> Vec<u32> {
    if keys.len() <= 16 {
        let earlier = |(index, key)| {
            keys.clone()
                .take(index)
                .filter(|other| *other == key)
                .count() as u32
        };
        return keys.clone().enumerate().map(earlier).collect();
    }
    let mut seen: HashMap<&str, u32> = HashMap::with_capacity(keys.len());
    keys.map(|key| *seen.entry(key).and_modify(|count| *count += 1).or_default())
        .collect()
}

/// A sum, so that the order of keys does not count.
pub(super) fn map_hash<'k>(entries: impl Iterator<Item = (&'k str, u32, u64)>) -> u64 {
    hash_of(('{', entries.map(hash_of).fold(0, u64::wrapping_add)))
}

pub(super) fn list_hash(items: impl Iterator<Item = u64>) -> u64 {
    items.fold(hash_of('['), |hash, item| hash_of((hash, item)))
}

/// Over the lines that are not blank, so that it does not depend on where sections are cut or how they are spaced.
pub(super) fn sections_hash<'s>(sections: impl IntoIterator<Item = &'s str>) -> u64 {
    list_hash(
        sections
            .into_iter()
            .flat_map(str::lines)
            .filter(|line| !line.trim().is_empty())
            .map(hash_of),
    )
}

pub(super) fn tagged_hash(hash: u64, tag: &str) -> u64 {
    if tag.is_empty() {
        hash
    } else {
        hash_of((hash, tag))
    }
}
