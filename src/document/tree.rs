//! The one tree that every format is read into.
//!
//! Each node holds its value and the slice of text that spells it. A large file has millions of
//! them, so a key or a scalar is copied only if it cannot be read off that text, and what few
//! nodes need is kept behind a pointer.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use super::hash::{self, hash_of};
use super::layout::{CollectionFrame, EntryLayout, KeySpelling, LayoutPool};
use super::spans::{end_of, offset, slice};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Null,
    Bool,
    Number,
    String,
    /// An unquoted string of YAML 1.2 that YAML 1.1 reads as another type, such as `no` or `12:30`.
    /// Quoting it changes what PyYAML loads, so it differs from the quoted one.
    Ambiguous,
    Date,
    /// Text that a program fills in: an unquoted `{{ name }}` in YAML, or `$NAME` in a `.env`.
    Template,
    /// A YAML alias: compared as a reference, never expanded.
    Alias,
    Map,
    List,
}

/// The way in which a value is spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeStyle {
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
    /// The documents of a file; only YAML can have several.
    Stream,
    /// The lines of a JSON Lines file.
    Records,
    /// Front matter and body.
    Markdown,
    Sections,
    /// A TOML table with a header, an INI section, or the top level of those or of a `.env`.
    Table,
    /// A TOML table that is only named in its sub-tables' headers.
    ImplicitTable,
    /// A TOML table that is only named in front of its entries' keys.
    DottedTable,
    TableArray,
}

/// A value.
#[derive(Debug)]
pub struct Node<'a> {
    /// Equal for equal values, whatever their layout.
    pub hash: u64,
    /// The value's text; empty where it is not in one piece.
    pub raw: &'a str,
    pub style: NodeStyle,
    kind: NodeKind,
    detail: Option<Box<NodeDetail<'a>>>,

    // These three describe the entry that holds the node. They fit in the node's padding, which
    // makes every entry a ninth smaller.
    occurrence: u32,
    within: NodeStyle,
    /// The length of the key in the entry's text, unless its layout has the name.
    label_length: u8,
}

/// The parts of a node that a simple scalar does not need.
#[derive(Debug)]
struct NodeDetail<'a> {
    props: &'a str,
    content: NodeContent<'a>,
}

#[derive(Debug)]
enum NodeContent<'a> {
    Text(Box<str>),
    Collection(NodeCollection<'a>),
}

/// The inside of a map or list.
#[derive(Debug)]
pub(super) struct NodeCollection<'a> {
    pub entries: Box<[NodeEntry<'a>]>,
    frame: Option<Arc<CollectionFrame<'a>>>,
}

impl<'a> NodeCollection<'a> {
    pub fn frame(&self) -> CollectionFrame<'a> {
        self.frame.as_deref().copied().unwrap_or_default()
    }

    pub fn set_frame(&mut self, frame: CollectionFrame<'a>, pool: &mut LayoutPool<'a>) {
        self.frame = Some(pool.frame(frame));
    }

    /// The entry that follows the opening bracket.
    pub fn first_written(&self) -> Option<&NodeEntry<'a>> {
        self.entries.first().map(NodeEntry::first_written)
    }

    /// An entry that follows a comma.
    pub fn second_written(&self) -> Option<&NodeEntry<'a>> {
        let first = self.entries.first()?;
        if first.is_key_prefix()
            && let Some(inside) = first.node.collection()
            && let Some(second) = inside.second_written()
        {
            return Some(second);
        }
        self.entries.get(1).map(NodeEntry::first_written)
    }

    /// The indentation of the first entry, counted from that of the collection's holder.
    pub fn step(&self) -> Option<usize> {
        let indent = self.first_written()?.layout().indent;
        Some(indent.saturating_sub(self.frame().margin))
    }
}

/// A key with its value, a list item, a document or a section.
#[derive(Debug)]
pub struct NodeEntry<'a> {
    pub node: Node<'a>,
    /// The text from the key or dash to the end of the value; empty where that is not in one piece.
    pub whole: &'a str,
    layout: Option<Arc<EntryLayout<'a>>>,
}

/// An entry while a parser puts it together.
pub(super) struct EntryDraft<'a> {
    pub key: Cow<'a, str>,
    /// The key as written.
    pub label: &'a str,
    pub whole: &'a str,
    pub node: Node<'a>,
    pub layout: EntryLayout<'a>,
}

impl<'a> EntryDraft<'a> {
    /// An entry that is just this value.
    pub fn of(node: Node<'a>) -> Self {
        EntryDraft {
            key: Cow::Borrowed(""),
            label: "",
            whole: node.raw,
            node,
            layout: EntryLayout::default(),
        }
    }

    /// An entry whose key is written as `label`, followed by its value. Both are slices of `text`.
    pub fn field(text: &'a str, label: &'a str, node: Node<'a>) -> Self {
        let mut draft = EntryDraft::of(node);
        draft.label = label;
        draft.whole = slice(text, offset(text, label), end_of(text, draft.node.raw));
        draft.layout.gap = slice(text, end_of(text, label), offset(text, draft.node.raw));
        draft
    }

    pub fn finish(self, pool: &mut LayoutPool<'a>) -> NodeEntry<'a> {
        let EntryDraft {
            key,
            label,
            whole,
            node,
            mut layout,
        } = self;
        let is_prefix = label.is_empty() || label.as_ptr() == whole.as_ptr();
        let label_length = match u8::try_from(label.len()) {
            Ok(length) if is_prefix && label.len() <= whole.len() && unquoted(label) == key => {
                length
            }
            _ => {
                let key = key.into();
                layout.name = Some(Box::new(KeySpelling { key, label }));
                0
            }
        };
        let mut entry = NodeEntry::of(node);
        entry.whole = whole;
        entry.node.label_length = label_length;
        entry.layout = Some(pool.layout(layout));
        entry
    }
}

/// Strips the quotes from a text that begins with one.
fn unquoted(text: &str) -> &str {
    if text.starts_with(['"', '\'']) {
        slice(text, 1, text.len() - 1)
    } else {
        text
    }
}

impl<'a> NodeEntry<'a> {
    /// An entry with neither key nor layout.
    pub fn of(node: Node<'a>) -> Self {
        NodeEntry {
            whole: node.raw,
            node,
            layout: None,
        }
    }

    /// An entry whose key no text spells.
    pub(super) fn keyed(key: &str, node: Node<'a>) -> Self {
        let draft = EntryDraft {
            key: key.to_owned().into(),
            ..EntryDraft::of(node)
        };
        draft.finish(&mut LayoutPool::default())
    }

    /// The key, or a section's anchor; empty for a list item.
    pub fn key(&self) -> &str {
        match &self.layout().name {
            Some(name) => &name.key,
            None => unquoted(self.label()),
        }
    }

    /// The number of earlier entries of the map that have the same key.
    pub fn occurrence(&self) -> u32 {
        self.node.occurrence
    }

    /// The style of the collection that it is in; for a dotted key in an inline table, of that table.
    pub(super) fn within(&self) -> NodeStyle {
        self.node.within
    }

    pub(super) fn set_within(&mut self, style: NodeStyle) {
        self.node.within = style;
    }

    /// The key as written.
    pub fn label(&self) -> &'a str {
        match &self.layout().name {
            Some(name) => name.label,
            None => slice(self.whole, 0, self.node.label_length.into()),
        }
    }

    pub(super) fn layout(&self) -> &EntryLayout<'a> {
        static BARE: LazyLock<EntryLayout<'static>> = LazyLock::new(EntryLayout::default);
        match &self.layout {
            Some(layout) => layout,
            None => &BARE,
        }
    }

    pub(super) fn set_layout(&mut self, layout: EntryLayout<'a>, pool: &mut LayoutPool<'a>) {
        self.layout = Some(pool.layout(layout));
    }

    /// Whether both are spelled alike, so that nothing inside them differs, not even a comment.
    pub fn same_text(&self, other: &NodeEntry<'_>) -> bool {
        self.node.hash == other.node.hash && !self.whole.is_empty() && self.whole == other.whole
    }

    /// Whether this is the `a` of TOML's `{ a.b = 1 }`, which leaves its layout to the entries in it.
    pub(super) fn is_key_prefix(&self) -> bool {
        self.node.style == NodeStyle::DottedTable && self.within() == NodeStyle::Flow
    }

    /// The entry that holds the layout in front of this one.
    pub(super) fn first_written(&self) -> &NodeEntry<'a> {
        match self.node.entries().first() {
            Some(first) if self.is_key_prefix() => first.first_written(),
            _ => self,
        }
    }

    /// The entry of the block scalar that this entry's text ends in, if it does.
    pub(super) fn final_block_scalar(&self) -> Option<&NodeEntry<'a>> {
        match self.node.style {
            NodeStyle::BlockScalar => Some(self),
            NodeStyle::Block | NodeStyle::Stream => {
                self.node.entries().last()?.final_block_scalar()
            }
            _ => None,
        }
    }

    pub(super) fn starts_a_line(&self) -> bool {
        self.layout().before.breaks
            || (self.is_key_prefix() && self.node.entries().iter().any(NodeEntry::starts_a_line))
    }
}

impl<'a> Node<'a> {
    /// A scalar that means `text` and is spelled `raw`.
    pub(super) fn scalar(
        kind: NodeKind,
        text: impl Into<Cow<'a, str>>,
        style: NodeStyle,
        raw: &'a str,
    ) -> Self {
        let text = text.into();
        let mut node = Node {
            hash: hash_of((kind, &text)),
            raw,
            style,
            kind,
            detail: None,
            occurrence: 0,
            within: NodeStyle::Loose,
            label_length: 0,
        };
        if node.literal_text() != text {
            let content = NodeContent::Text(text.into());
            node.detail = Some(Box::new(NodeDetail { props: "", content }));
        }
        node
    }

    /// An unquoted scalar that means what it spells, or a null.
    pub(super) fn plain(kind: NodeKind, raw: &'a str) -> Self {
        let text = if kind == NodeKind::Null { "" } else { raw };
        Node::scalar(kind, text, NodeStyle::Plain, raw)
    }

    /// A string that no file spells yet.
    pub fn string(text: String) -> Node<'static> {
        Node::scalar(NodeKind::String, text, NodeStyle::Loose, "")
    }

    pub(super) fn map(mut entries: Vec<NodeEntry<'a>>, style: NodeStyle, raw: &'a str) -> Self {
        let keys: Vec<&str> = entries.iter().map(NodeEntry::key).collect();
        let occurrences = hash::occurrences(&keys);
        for (entry, occurrence) in entries.iter_mut().zip(occurrences) {
            entry.node.occurrence = occurrence;
        }
        let fields = entries
            .iter()
            .map(|entry| (entry.key(), entry.occurrence(), entry.node.hash));
        let hash = hash::map_hash(fields);
        Node::from_entries(NodeKind::Map, entries, style, raw, hash)
    }

    pub(super) fn list(entries: Vec<NodeEntry<'a>>, style: NodeStyle, raw: &'a str) -> Self {
        let nodes = entries.iter().map(|entry| &entry.node);
        let hash = if style == NodeStyle::Sections {
            hash::sections_hash(nodes.filter_map(Node::text))
        } else {
            hash::list_hash(nodes.map(|node| node.hash))
        };
        Node::from_entries(NodeKind::List, entries, style, raw, hash)
    }

    fn from_entries(
        kind: NodeKind,
        mut entries: Vec<NodeEntry<'a>>,
        style: NodeStyle,
        raw: &'a str,
        hash: u64,
    ) -> Self {
        for entry in &mut entries {
            entry.set_within(style);
        }
        let content = NodeContent::Collection(NodeCollection {
            entries: entries.into(),
            frame: None,
        });
        Node {
            hash,
            raw,
            style,
            kind,
            detail: Some(Box::new(NodeDetail { props: "", content })),
            occurrence: 0,
            within: NodeStyle::Loose,
            label_length: 0,
        }
    }

    /// Replaces the hash of a scalar that is not compared by its text alone.
    pub(super) fn with_hash(mut self, hash: u64) -> Self {
        self.hash = hash;
        self
    }

    pub(super) fn with_frame(
        mut self,
        frame: CollectionFrame<'a>,
        pool: &mut LayoutPool<'a>,
    ) -> Self {
        if let Some(collection) = self.collection_mut() {
            collection.set_frame(frame, pool);
        }
        self
    }

    /// Adds an anchor, which is layout, and a tag, which is part of the value.
    pub(super) fn with_props(mut self, props: &'a str) -> Self {
        let content = match self.detail.take() {
            Some(detail) => detail.content,
            None => NodeContent::Text(self.literal_text().into()),
        };
        self.detail = Some(Box::new(NodeDetail { props, content }));
        self.hash = hash::tagged_hash(self.hash, self.tag());
        self
    }

    /// Frees all but the hash and the text, after which nothing else may be asked of the node.
    pub(super) fn forget_inside(&mut self) {
        self.detail = None;
    }

    /// The text of a scalar if its spelling has no escapes or folded lines.
    fn literal_text(&self) -> &'a str {
        match (self.kind, self.style) {
            (NodeKind::Null, _) => "",
            (_, NodeStyle::Quoted) => unquoted(self.raw),
            _ => self.raw,
        }
    }

    pub fn kind(&self) -> NodeKind {
        self.kind
    }

    /// A YAML anchor and tag, as written.
    pub fn props(&self) -> &'a str {
        self.detail.as_ref().map_or("", |detail| detail.props)
    }

    /// A YAML tag with its `!`, or nothing.
    pub fn tag(&self) -> &'a str {
        self.prop('!')
    }

    /// A YAML anchor with its `&`, or nothing.
    pub(super) fn anchor(&self) -> &'a str {
        self.prop('&')
    }

    fn prop(&self, sigil: char) -> &'a str {
        let mut props = self.props().split_whitespace();
        props.find(|prop| prop.starts_with(sigil)).unwrap_or("")
    }

    /// The name under which YAML aliases can refer to this value.
    pub fn anchor_name(&self) -> Option<&'a str> {
        self.anchor().strip_prefix('&')
    }

    /// The name of the anchor that this value refers to, if it is a YAML alias.
    pub fn alias_name(&self) -> Option<&str> {
        match self.kind {
            NodeKind::Alias => self.text()?.strip_prefix('*'),
            _ => None,
        }
    }

    pub(super) fn collection(&self) -> Option<&NodeCollection<'a>> {
        match &self.detail.as_ref()?.content {
            NodeContent::Collection(collection) => Some(collection),
            NodeContent::Text(_) => None,
        }
    }

    pub(super) fn collection_mut(&mut self) -> Option<&mut NodeCollection<'a>> {
        match &mut self.detail.as_mut()?.content {
            NodeContent::Collection(collection) => Some(collection),
            NodeContent::Text(_) => None,
        }
    }

    /// The entries of a map or list; none for a scalar.
    pub fn entries(&self) -> &[NodeEntry<'a>] {
        match self.collection() {
            Some(collection) => &collection.entries,
            None => &[],
        }
    }

    /// This value and every value inside it, in the order of the file.
    pub fn descendants(&self) -> impl Iterator<Item = &Node<'a>> {
        let inside = self.nested_entries().map(|entry| &entry.node);
        std::iter::once(self).chain(inside)
    }

    fn nested_entries(&self) -> impl Iterator<Item = &NodeEntry<'a>> {
        let mut current = self.entries().iter();
        let mut outer = Vec::new();
        std::iter::from_fn(move || {
            loop {
                if let Some(entry) = current.next() {
                    let inner = entry.node.entries().iter();
                    outer.push(std::mem::replace(&mut current, inner));
                    return Some(entry);
                }
                current = outer.pop()?;
            }
        })
    }

    pub fn is_map(&self) -> bool {
        self.kind == NodeKind::Map
    }

    pub fn is_list(&self) -> bool {
        self.kind == NodeKind::List
    }

    pub fn is_empty_list(&self) -> bool {
        self.is_list() && self.entries().is_empty()
    }

    /// Whether this is a map or a list.
    pub fn is_collection(&self) -> bool {
        self.is_map() || self.is_list()
    }

    pub fn is_null(&self) -> bool {
        self.kind == NodeKind::Null
    }

    pub fn is_number(&self) -> bool {
        self.kind == NodeKind::Number
    }

    /// Whether this only frames the file's content, and so adds no step to an address.
    pub fn is_wrapper(&self) -> bool {
        self.style == NodeStyle::Markdown
            || (self.style == NodeStyle::Stream && self.entries().len() == 1)
    }

    /// The text of a scalar that is not null.
    pub fn text(&self) -> Option<&str> {
        if self.is_null() {
            return None;
        }
        match self.detail.as_ref().map(|detail| &detail.content) {
            None => Some(self.literal_text()),
            Some(NodeContent::Text(text)) => Some(text),
            Some(NodeContent::Collection(_)) => None,
        }
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        match self.kind {
            NodeKind::String | NodeKind::Ambiguous => self.text(),
            _ => None,
        }
    }

    /// The value of a key; of a repeated key the last, as loaders take it.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        if !self.is_map() {
            return None;
        }
        let entry = self.entries().iter().rfind(|entry| entry.key() == key)?;
        Some(&entry.node)
    }

    /// The value at keys joined by dots.
    pub fn at(&self, keys: &str) -> Option<&Node<'a>> {
        keys.split('.').try_fold(self, |node, key| node.get(key))
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> impl Iterator<Item = &Node<'a>> {
        let entries = if self.is_list() { self.entries() } else { &[] };
        entries.iter().map(|entry| &entry.node)
    }

    /// The entries, at any depth, whose key their map already has.
    pub fn repeated_keys(&self) -> Vec<&NodeEntry<'a>> {
        let entries = self.nested_entries();
        entries.filter(|entry| entry.occurrence() > 0).collect()
    }
}

// The limit on a file's values is reckoned from this size.
const _: () = assert!(size_of::<NodeEntry<'_>>() <= 72);
