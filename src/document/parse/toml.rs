//! Parses TOML into the tree. A table may be spread over the file, so only statements and headers carry text.

use std::ops::Range;

use toml_edit::{InlineTable, Item, Key, Table, TomlError, Value};

use super::flow::{CommentSyntax, FlowLayout, next_token};
use super::stream;
use crate::document::error::{FaultCause, ParseFault};
use crate::document::layout::{LayoutPool, LeadingSpace};
use crate::document::spans::{end_of, indent_of, line_start, next_line, rest, rest_of_line, slice};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeKind, NodeStyle};

pub fn parse(text: &str, nesting: usize) -> Result<Node<'_>, ParseFault> {
    let document = toml_edit::Document::parse(text).map_err(fault)?;
    let first = line_start(text, next_token(text, 0, CommentSyntax::Hash));
    let header = stream::header_length(slice(text, 0, first));
    let mut line_ends = vec![header];
    find_line_ends(text, document.as_table(), &mut line_ends);
    line_ends.sort_unstable();
    let footer = rest(text, line_ends.last().copied().unwrap_or(header));
    let mut builder = TomlBuilder {
        text,
        nesting,
        line_ends,
        pool: LayoutPool::default(),
    };
    let root = EntryDraft::of(builder.table(document.as_table(), NodeStyle::Table, 0, 1)?);
    Ok(stream::of_one(text, slice(text, 0, header), root, footer))
}

fn fault(error: TomlError) -> ParseFault {
    let offset = span(error.span()).start;
    if error.message().contains("recurs") {
        let message = "TOML cannot be read with 80 or more levels of nesting";
        return ParseFault::new(offset, message).with_cause(FaultCause::TooDeepForParser);
    }
    ParseFault::new(offset, error.message().trim().replace('\n', "; "))
}

fn span(range: Option<Range<usize>>) -> Range<usize> {
    range.unwrap_or_default()
}

fn style_of(table: &Table) -> NodeStyle {
    if table.is_dotted() {
        NodeStyle::DottedTable
    } else if table.is_implicit() {
        NodeStyle::ImplicitTable
    } else {
        NodeStyle::Table
    }
}

/// Collects where each statement and header ends.
fn find_line_ends(text: &str, table: &Table, ends: &mut Vec<usize>) {
    for (_, item) in table {
        if let Some(value) = item.as_value() {
            ends.push(next_line(text, span(value.span()).end));
        }
        let in_array = item.as_array_of_tables().into_iter().flatten();
        for child in in_array.chain(item.as_table()) {
            if style_of(child) == NodeStyle::Table {
                ends.push(next_line(text, span(child.span()).start));
            }
            find_line_ends(text, child, ends);
        }
    }
}

struct TomlBuilder<'a> {
    text: &'a str,
    nesting: usize,
    /// The end of each statement and header, in order: the comments of the next one start there.
    line_ends: Vec<usize>,
    pool: LayoutPool<'a>,
}

impl<'a> TomlBuilder<'a> {
    /// The spacing of the statement or header on the line at `at`.
    fn spacing(&self, at: usize) -> LeadingSpace<'a> {
        let line = line_start(self.text, at);
        let earlier = self.line_ends.partition_point(|end| *end <= line);
        let previous = self.line_ends[..earlier].last().copied().unwrap_or(0);
        LeadingSpace {
            breaks: true,
            lines: slice(self.text, previous, line),
            space: slice(self.text, line, line + indent_of(rest(self.text, line))),
        }
    }

    /// Reads a table whose statements each repeat `dots` keys of their parents.
    fn table(
        &mut self,
        table: &Table,
        style: NodeStyle,
        dots: usize,
        depth: usize,
    ) -> Result<Node<'a>, ParseFault> {
        if depth > self.nesting {
            return Err(ParseFault::too_deep(span(table.span()).start, self.nesting));
        }
        let mut entries = Vec::with_capacity(table.len());
        for (name, item) in table {
            let mut draft = match item {
                Item::Value(value) => self.statement(table.key(name), value, dots, depth)?,
                Item::Table(child) => self.sub_table(child, dots, depth)?,
                Item::ArrayOfTables(tables) => {
                    let mut items = Vec::with_capacity(tables.len());
                    for child in tables {
                        let item = self.sub_table(child, 0, depth + 1)?;
                        items.push(item.finish(&mut self.pool));
                    }
                    EntryDraft::of(Node::list(items, NodeStyle::TableArray, ""))
                }
                Item::None => continue,
            };
            draft.key = name.to_owned().into();
            entries.push(draft.finish(&mut self.pool));
        }
        Ok(Node::map(entries, style, ""))
    }

    fn statement(
        &mut self,
        key: Option<&Key>,
        value: &Value,
        dots: usize,
        depth: usize,
    ) -> Result<EntryDraft<'a>, ParseFault> {
        let Range { start, end } = span(value.span());
        let before = self.spacing(start);
        let mut draft = self.field(key, value, end_of(self.text, before.space), depth)?;
        let mut flow = FlowLayout::new(self.text, CommentSyntax::Hash, &mut self.pool);
        flow.record(&mut draft.node, before.space.len());
        draft.layout.before = before;
        draft.layout.indent = before.space.len();
        draft.layout.dots = dots;
        draft.layout.trail = rest_of_line(self.text, end);
        Ok(draft)
    }

    fn sub_table(
        &mut self,
        table: &Table,
        dots: usize,
        depth: usize,
    ) -> Result<EntryDraft<'a>, ParseFault> {
        let style = style_of(table);
        let dots = if table.is_dotted() { dots + 1 } else { 0 };
        let mut draft = EntryDraft::of(self.table(table, style, dots, depth + 1)?);
        if style == NodeStyle::Table {
            let before = self.spacing(span(table.span()).start);
            let line = rest_of_line(self.text, end_of(self.text, before.space));
            (draft.label, draft.layout.trail) = line.split_at(header_length(line));
            draft.layout.before = before;
            draft.layout.indent = before.space.len();
        }
        Ok(draft)
    }

    /// Reads a key and its value, whose text starts at `begin`.
    fn field(
        &mut self,
        key: Option<&Key>,
        value: &Value,
        begin: usize,
        depth: usize,
    ) -> Result<EntryDraft<'a>, ParseFault> {
        let label = slice(self.text, begin, span(key.and_then(Key::span)).end);
        let node = self.value(value, depth + 1)?;
        Ok(EntryDraft::field(self.text, label, node))
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<Node<'a>, ParseFault> {
        let Range { start, end } = span(value.span());
        let raw = slice(self.text, start, end);
        let style = if value.is_str() {
            NodeStyle::Quoted
        } else {
            NodeStyle::Plain
        };
        let (kind, text) = match value {
            Value::String(text) => (NodeKind::String, text.value().clone()),
            Value::Integer(number) => (NodeKind::Number, number.value().to_string()),
            Value::Float(number) => (NodeKind::Number, format!("{:?}", number.value())),
            Value::Boolean(_) => (NodeKind::Bool, raw.to_owned()),
            Value::Datetime(date) => (NodeKind::Date, date.value().to_string()),
            _ if depth > self.nesting => return Err(ParseFault::too_deep(start, self.nesting)),
            Value::Array(array) => {
                let mut items = Vec::with_capacity(array.len());
                for item in array {
                    items.push(NodeEntry::of(self.value(item, depth + 1)?));
                }
                return Ok(Node::list(items, NodeStyle::Flow, raw));
            }
            Value::InlineTable(table) => return self.inline_table(table, raw, depth),
        };
        Ok(Node::scalar(kind, text, style, raw))
    }

    fn inline_table(
        &mut self,
        table: &InlineTable,
        raw: &'a str,
        depth: usize,
    ) -> Result<Node<'a>, ParseFault> {
        let mut fields = Vec::with_capacity(table.len());
        for (name, value) in table {
            let key = table.key(name);
            let mut draft = if value.as_inline_table().is_some_and(InlineTable::is_dotted) {
                EntryDraft::of(self.value(value, depth + 1)?)
            } else {
                self.field(key, value, span(key.and_then(Key::span)).start, depth)?
            };
            draft.key = name.to_owned().into();
            fields.push(draft.finish(&mut self.pool));
        }
        if table.is_dotted() {
            Ok(Node::map(fields, NodeStyle::DottedTable, ""))
        } else {
            Ok(Node::map(fields, NodeStyle::Flow, raw))
        }
    }
}

/// The length of the `[header]` that `line` begins with. A `#` in a quoted key starts no comment.
fn header_length(line: &str) -> usize {
    let mut quote = None;
    let mut letters = line.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (Some('"'), '\\') => {
                letters.next();
            }
            (Some(open), _) if open == letter => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            (None, '#') => return line[..at].trim_end().len(),
            _ => {}
        }
    }
    line.trim_end().len()
}
