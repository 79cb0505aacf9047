//! TOML into the tree. A table may be spread over the file, so only statements and headers carry text.

use std::ops::Range;

use toml_edit::{Item, Key, Table, Value};

use super::Fault;
use super::layout::{self, Comments, line_end, line_start, next_line, slice};
use super::tree::{Collection, Entry, Kind, Node, Spacing, Style};

pub fn parse(text: &str, nesting: usize) -> Result<Node<'_>, Fault> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        match error.message() {
            message if message.contains("recurs") => Fault {
                too_deep: true,
                ..Fault::new(offset, "nesting is deeper than the TOML parser allows")
            },
            message => Fault::new(offset, message.trim().replace('\n', "; ")),
        }
    })?;
    let first = line_start(text, layout::next_token(text, 0, Comments::Hash));
    let header = layout::file_header_length(slice(text, 0, first));
    let mut builder = Builder {
        text,
        nesting,
        line_ends: vec![header],
    };
    builder.find_line_ends(document.as_table());
    builder.line_ends.sort_unstable();
    let root = builder.table(document.as_table(), Style::Table, 0, 1)?;
    let footer = slice(
        text,
        builder.line_ends.last().copied().unwrap_or(0),
        text.len(),
    );
    Ok(layout::single_document(
        text,
        slice(text, 0, header),
        Entry::of(root),
        footer,
    ))
}

struct Builder<'a> {
    text: &'a str,
    nesting: usize,
    /// Where each statement and header ends, in order: the comments of the next one start there.
    line_ends: Vec<usize>,
}

fn span(range: Option<Range<usize>>) -> Range<usize> {
    range.unwrap_or_default()
}

fn style_of(table: &Table) -> Style {
    match (table.is_dotted(), table.is_implicit()) {
        (true, _) => Style::DottedTable,
        (false, true) => Style::ImplicitTable,
        (false, false) => Style::Table,
    }
}

impl<'a> Builder<'a> {
    fn find_line_ends(&mut self, table: &Table) {
        for (_, item) in table {
            if let Some(value) = item.as_value() {
                self.line_ends
                    .push(next_line(self.text, span(value.span()).end));
            }
            for child in item
                .as_table()
                .into_iter()
                .chain(item.as_array_of_tables().into_iter().flatten())
            {
                if style_of(child) == Style::Table {
                    self.line_ends
                        .push(next_line(self.text, span(child.span()).start));
                }
                self.find_line_ends(child);
            }
        }
    }

    /// The spacing of the statement or header on the line at `at`, and where its text begins.
    fn spacing(&self, at: usize) -> (Spacing<'a>, usize) {
        let line = line_start(self.text, at);
        let begin = line + layout::indent_of(slice(self.text, line, at));
        let earlier = self.line_ends.partition_point(|end| *end <= line);
        let previous = earlier
            .checked_sub(1)
            .map_or(0, |index| self.line_ends[index]);
        (
            Spacing {
                breaks: true,
                lines: slice(self.text, previous, line),
                space: slice(self.text, line, begin),
            },
            begin,
        )
    }

    fn table(
        &self,
        table: &Table,
        style: Style,
        dots: u16,
        depth: usize,
    ) -> Result<Node<'a>, Fault> {
        if depth > self.nesting {
            return Err(Fault::too_deep(span(table.span()).start, self.nesting));
        }
        let mut entries = Vec::new();
        for (name, item) in table {
            let entry = match item {
                Item::Value(value) => {
                    let (before, begin) = self.spacing(span(value.span()).start);
                    let mut entry = self.field(table.key(name), value, begin, depth)?;
                    layout::lay_out_flow(
                        self.text,
                        &mut entry.node,
                        before.space.len(),
                        Comments::Hash,
                    );
                    let end = span(value.span()).end;
                    let trail = slice(self.text, end, line_end(self.text, end));
                    Entry {
                        before,
                        trail,
                        dots,
                        indent: before.space.len(),
                        ..entry
                    }
                }
                Item::Table(child) => self.sub_table(child, dots, depth)?,
                Item::ArrayOfTables(tables) => {
                    let items = tables
                        .iter()
                        .map(|child| self.sub_table(child, 0, depth + 1));
                    Entry::of(Node::list(holding(items)?, Style::TableArray, ""))
                }
                Item::None => continue,
            };
            entries.push(Entry {
                key: name.to_owned().into(),
                ..entry
            });
        }
        Ok(Node::map(
            Collection {
                entries,
                ..Collection::default()
            },
            style,
            "",
        ))
    }

    fn sub_table(&self, table: &Table, dots: u16, depth: usize) -> Result<Entry<'a>, Fault> {
        let style = style_of(table);
        let entry = Entry::of(self.table(
            table,
            style,
            if style == Style::DottedTable {
                dots + 1
            } else {
                0
            },
            depth + 1,
        )?);
        if style != Style::Table {
            return Ok(entry);
        }
        let (before, begin) = self.spacing(span(table.span()).start);
        let line = slice(self.text, begin, line_end(self.text, begin));
        let (label, trail) = line.split_at(header_length(line));
        Ok(Entry {
            before,
            label,
            trail,
            indent: before.space.len(),
            ..entry
        })
    }

    fn field(
        &self,
        key: Option<&Key>,
        value: &Value,
        begin: usize,
        depth: usize,
    ) -> Result<Entry<'a>, Fault> {
        let (key_end, value_span) = (span(key.and_then(Key::span)).end, span(value.span()));
        Ok(Entry {
            label: slice(self.text, begin, key_end),
            gap: slice(self.text, key_end, value_span.start),
            whole: slice(self.text, begin, value_span.end),
            ..Entry::of(self.value(value, depth + 1)?)
        })
    }

    fn value(&self, value: &Value, depth: usize) -> Result<Node<'a>, Fault> {
        let Range { start, end } = span(value.span());
        let raw = slice(self.text, start, end);
        Ok(match value {
            Value::String(text) => {
                Node::scalar(Kind::String, text.value().clone(), Style::Quoted, raw)
            }
            Value::Integer(number) => {
                Node::scalar(Kind::Number, number.value().to_string(), Style::Plain, raw)
            }
            Value::Float(number) => Node::scalar(
                Kind::Number,
                format!("{:?}", number.value()),
                Style::Plain,
                raw,
            ),
            Value::Boolean(_) => Node::scalar(Kind::Bool, raw, Style::Plain, raw),
            Value::Datetime(date) => {
                Node::scalar(Kind::Date, date.value().to_string(), Style::Plain, raw)
            }
            _ if depth > self.nesting => return Err(Fault::too_deep(start, self.nesting)),
            Value::Array(items) => Node::list(
                holding(
                    items
                        .iter()
                        .map(|item| self.value(item, depth + 1).map(Entry::of)),
                )?,
                Style::Flow,
                raw,
            ),
            Value::InlineTable(table) => {
                let fields = table.iter().map(|(name, value)| {
                    let key = table.key(name);
                    let field = match value.as_inline_table() {
                        Some(inner) if inner.is_dotted() => {
                            Entry::of(self.value(value, depth + 1)?)
                        }
                        _ => self.field(key, value, span(key.and_then(Key::span)).start, depth)?,
                    };
                    Ok(Entry {
                        key: name.to_owned().into(),
                        ..field
                    })
                });
                let (style, raw) = if table.is_dotted() {
                    (Style::DottedTable, "")
                } else {
                    (Style::Flow, raw)
                };
                Node::map(holding(fields)?, style, raw)
            }
        })
    }
}

fn holding<'a>(
    entries: impl Iterator<Item = Result<Entry<'a>, Fault>>,
) -> Result<Collection<'a>, Fault> {
    Ok(Collection {
        entries: entries.collect::<Result<_, _>>()?,
        ..Collection::default()
    })
}

/// The length of the `[header]` that `line` begins with; a `#` in a quoted key starts no comment.
fn header_length(line: &str) -> usize {
    let (mut quote, mut escaped) = (None, false);
    for (at, letter) in line.char_indices() {
        match (quote, letter) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) if open == letter => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            (None, '#') => return line[..at].trim_end().len(),
            _ => {}
        }
    }
    line.trim_end().len()
}
