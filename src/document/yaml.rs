//! YAML into the tree. This is the only file that knows the parser, whose interface changes often.
//!
//! The parser's events give the structure and where scalars end. A cursor follows them through the text and picks up
//! the punctuation and comments in between, since the parser's spans for collections and empty values are loose.

use std::borrow::Cow;

use granit_parser::{Event, Parser, ScalarKind, ScanError, Span, StrInput, StructureStyle};

use super::Fault;
use super::layout::{self, Comments, line_end, line_start, next_line, slice};
use super::tree::{Collection, Entry, Kind, Node, Spacing, Style, Value};

/// How many lines of one front matter may be read as "the rest of the line"; each costs another parse.
const MOST_REPAIRS: usize = 32;

pub fn parse(text: &str, nesting: usize) -> Result<Node<'_>, Fault> {
    Builder::new(text, text, &[], nesting).stream()
}

/// Parses front matter, where an unquoted `: ` in a value is read as the rest of the line.
pub fn parse_front_matter(text: &str, nesting: usize) -> Result<Node<'_>, Fault> {
    let (mut masked, mut repaired) = (Cow::from(text), Vec::new());
    loop {
        let fault = match Builder::new(text, &masked, &repaired, nesting).stream() {
            Ok(node) => return Ok(node),
            Err(fault) => fault,
        };
        let (start, end) = (line_start(text, fault.offset), line_end(text, fault.offset));
        let value = slice(text, start, end)
            .split_once(": ")
            .map_or("", |(_, value)| value.trim());
        let at = layout::offset(text, value);
        let has_colon = value.contains(": ") || value.ends_with(':');
        if !has_colon
            || value.starts_with(['"', '\'', '{'])
            || repaired.contains(&at)
            || repaired.len() == MOST_REPAIRS
        {
            return Err(fault);
        }
        // A stand-in of the same length keeps every offset true to the real text.
        masked
            .to_mut()
            .replace_range(at..at + value.len(), &"x".repeat(value.len()));
        repaired.push(at);
    }
}

/// What a plain scalar is under YAML 1.2's core schema.
pub fn plain_kind(text: &str) -> Kind {
    let radix = |prefix, base| {
        text.strip_prefix(prefix)
            .is_some_and(|digits| u128::from_str_radix(digits, base).is_ok())
    };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Kind::Bool,
        _ if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
            Kind::String
        }
        _ if text.parse::<f64>().is_ok() || radix("0x", 16) || radix("0o", 8) => Kind::Number,
        _ if matches!(
            unsigned,
            ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
        ) =>
        {
            Kind::Number
        }
        _ => Kind::String,
    }
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place {
    /// The indentation of the entry that holds it.
    indent: usize,
    in_flow: bool,
    depth: usize,
}

/// A value that has been read, with where its anchor, tag or text begins.
struct Placed<'a> {
    node: Node<'a>,
    start: usize,
    /// The rest of the first line, for a value that goes on below it. The cursor is then at the start of a line.
    trail: Option<&'a str>,
}

struct Builder<'a, 's> {
    text: &'a str,
    parser: Parser<'s, StrInput<'s>>,
    /// Where the scalars start that the parser sees a stand-in for.
    repaired: &'s [usize],
    nesting: usize,
    cursor: usize,
    /// The entries of all open collections, so that each gets one allocation of the right size.
    open: Vec<Entry<'a>>,
}

impl<'a, 's> Builder<'a, 's> {
    fn new(text: &'a str, source: &'s str, repaired: &'s [usize], nesting: usize) -> Self {
        // One more than our own limit, which is checked where the error can be told from others.
        let options = granit_parser::options! { flow_nesting_limit: nesting + 1, block_nesting_limit: nesting + 1 };
        let parser = Parser::new_from_str_with_options(source, options);
        Builder {
            text,
            parser,
            repaired,
            nesting,
            cursor: 0,
            open: Vec::new(),
        }
    }

    fn next(&mut self) -> Result<(Event<'s>, Span), Fault> {
        match self.parser.next_event() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) => Err(self.fault(&error)),
            None => Err(Fault::new(self.text.len(), "the document ends too early")),
        }
    }

    fn fault(&self, error: &ScanError) -> Fault {
        let offset = error.marker().byte_offset().unwrap_or(self.cursor);
        match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => {
                Fault::too_deep(offset, self.nesting)
            }
            _ => Fault::new(offset, error.info()),
        }
    }

    fn token(&self) -> usize {
        layout::next_token(self.text, self.cursor, Comments::Hash)
    }

    /// Steps over the next token if it is `mark`.
    fn skip(&mut self, mark: u8) {
        let at = self.token();
        if self.text.as_bytes().get(at) == Some(&mark) {
            self.cursor = at + 1;
        }
    }

    fn rest_of_line(&mut self) -> &'a str {
        let rest = slice(self.text, self.cursor, line_end(self.text, self.cursor));
        self.cursor = next_line(self.text, self.cursor);
        rest
    }

    fn stream(mut self) -> Result<Node<'a>, Fault> {
        let mut entries = Vec::new();
        loop {
            match self.next()? {
                (Event::DocumentStart { explicit, .. }, span) => {
                    entries.push(self.document(span.end.byte_offset().filter(|_| explicit))?);
                }
                (Event::StreamEnd { .. }, _) => break,
                _ => {}
            }
        }
        if entries.is_empty() {
            self.cursor = self.text.len();
            return Ok(layout::single_document(
                self.text,
                self.text,
                Entry::of(empty_document()),
                "",
            ));
        }
        let close = Spacing {
            lines: slice(self.text, self.cursor, self.text.len()),
            ..Spacing::default()
        };
        Ok(Node::list(
            Collection {
                entries,
                close,
                ..Collection::default()
            },
            Style::Stream,
            self.text,
        ))
    }

    fn document(&mut self, after_marker: Option<usize>) -> Result<Entry<'a>, Fault> {
        let (text, from) = (self.text, self.cursor);
        self.cursor = after_marker.unwrap_or(from);
        // A document after `...` may start without a marker of its own.
        let is_end = |at: usize| {
            matches!(
                text.as_bytes().get(at..),
                Some([b'.', b'.', b'.', b' ' | b'\t' | b'\n', ..])
            )
        };
        while after_marker.is_none() && is_end(self.token()) {
            self.cursor = next_line(text, self.token());
        }
        let (event, span) = self.next()?;
        let Placed {
            mut node,
            mut start,
            trail,
        } = self.value(
            event,
            span,
            Place {
                indent: 0,
                in_flow: false,
                depth: 1,
            },
        )?;
        let mut trail = trail.unwrap_or_else(|| self.rest_of_line());
        if node.is_null() && node.raw.is_empty() && node.props.is_empty() {
            (node, start, trail) = (empty_document(), self.cursor, "");
        } else if let (Style::Block, Value::Map(root) | Value::List(root)) =
            (node.style, &mut node.value)
        {
            // Markers, the root's anchor and the comments about the whole file make the document's header.
            if let Some(first) = root.entries.first_mut() {
                let header = layout::file_header_length(first.before.lines);
                start = layout::offset(text, first.before.lines) + header;
                first.before.lines = &first.before.lines[header..];
            }
            trail = "";
        }
        let before = Spacing {
            lines: slice(text, from, start),
            ..Spacing::default()
        };
        Ok(Entry {
            before,
            trail,
            whole: slice(text, start, self.cursor),
            ..Entry::of(node)
        })
    }

    /// Reads a node's anchor and tag.
    fn props(&mut self, event: &Event<'s>, in_flow: bool) -> &'a str {
        let count = usize::from(event.anchor_id().is_some_and(|id| id > 0))
            + usize::from(event.tag().is_some());
        if count == 0 {
            return "";
        }
        let start = self.token();
        for _ in 0..count {
            let at = self.token();
            let rest = slice(self.text, at, self.text.len());
            let stops = match rest.as_bytes() {
                [b'&', ..] => ",[]{}",
                [b'!', b'<', ..] => "",
                _ if in_flow => ",]}",
                _ => "",
            };
            let ends = |next: char| next.is_ascii_whitespace() || stops.contains(next);
            self.cursor = at + rest.find(ends).unwrap_or(rest.len());
        }
        slice(self.text, start, self.cursor)
    }

    fn value(&mut self, event: Event<'s>, span: Span, place: Place) -> Result<Placed<'a>, Fault> {
        let props = self.props(&event, place.in_flow);
        let end = span.end.byte_offset().unwrap_or(self.cursor);
        let is_map = matches!(event, Event::MappingStart { .. });
        let mut placed = match event {
            Event::Scalar { style, .. } if style.is_omitted() => Placed {
                node: Node::scalar(Kind::Null, "", Style::Plain, ""),
                start: self.cursor,
                trail: None,
            },
            // Were the parser and the cursor out of step, a value could be taken for a comment.
            Event::Scalar { .. } | Event::Alias { .. } if self.token() > end => {
                return Err(Fault::new(end, "this form of YAML is not supported"));
            }
            Event::Scalar { value, style, .. } => self.scalar(value, style.kind(), end, place),
            Event::Alias { .. } => {
                let start = self.token();
                let raw = slice(self.text, start, end);
                self.cursor = end;
                Placed {
                    node: Node::scalar(Kind::Alias, raw, Style::Plain, raw),
                    start,
                    trail: None,
                }
            }
            _ if place.depth > self.nesting => {
                return Err(Fault::too_deep(self.token(), self.nesting));
            }
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => match style {
                StructureStyle::Block if !place.in_flow => self.block(is_map, place)?,
                _ => self.flow(
                    is_map,
                    !is_map || (span.slice(self.text) == Some("{")),
                    place,
                )?,
            },
            _ => return Err(Fault::new(self.token(), "a value is expected here")),
        };
        if !props.is_empty() {
            placed.start = layout::offset(self.text, props);
            placed.node = placed.node.with_props(props);
        }
        Ok(placed)
    }

    fn scalar(
        &mut self,
        value: Cow<'s, str>,
        spelling: ScalarKind,
        end: usize,
        place: Place,
    ) -> Placed<'a> {
        let (text, start) = (self.text, self.token());
        if matches!(spelling, ScalarKind::Literal | ScalarKind::Folded) {
            let header = slice(text, start, line_end(text, start));
            self.cursor = start + header.find([' ', '\t', '#']).unwrap_or(header.len());
            let header = slice(text, start, self.cursor);
            let trail = self.rest_of_line();
            self.cursor = block_scalar_end(text, header, self.cursor, end, place.indent);
            let node = Node::scalar(
                Kind::String,
                value.into_owned(),
                Style::BlockScalar,
                slice(text, start, self.cursor),
            );
            return Placed {
                node,
                start,
                trail: Some(trail),
            };
        }
        self.cursor = end;
        let raw = slice(text, start, end);
        let is_plain = spelling == ScalarKind::Plain;
        let inner = if is_plain {
            raw
        } else {
            slice(text, start + 1, end.saturating_sub(1))
        };
        let value = if inner == value || self.repaired.contains(&start) {
            Cow::from(inner)
        } else {
            value.into_owned().into()
        };
        let node = match (is_plain, plain_kind(raw)) {
            (false, _) => Node::scalar(Kind::String, value, Style::Quoted, raw),
            (true, Kind::Null) => Node::scalar(Kind::Null, "", Style::Plain, raw),
            (true, Kind::Bool) => Node::scalar(
                Kind::Bool,
                if raw.len() == 4 { "true" } else { "false" },
                Style::Plain,
                raw,
            ),
            (true, kind) => Node::scalar(kind, value, Style::Plain, raw),
        };
        Placed {
            node,
            start,
            trail: None,
        }
    }

    /// Reads the entry that `event` begins; the cursor is left at the end of its value.
    fn entry(
        &mut self,
        first: (Event<'s>, Span),
        is_map: bool,
        place: Place,
    ) -> Result<(Entry<'a>, bool), Fault> {
        let (text, begin) = (self.text, self.token());
        let (mut key, mut label_end, (mut event, mut span)) = (Cow::from(""), begin, first);
        self.cursor = begin;
        if is_map {
            if matches!(
                text.as_bytes().get(begin..),
                Some([b'?', b' ' | b'\n' | b'\t', ..])
            ) {
                self.cursor += 1;
            }
            let node = self.value(event, span, place)?.node;
            key = match node.value {
                Value::Scalar(Kind::String, name) => name,
                _ => node.raw.into(),
            };
            label_end = self.cursor;
            // A key after `?` may have no value, and a colon further out then belongs to another entry.
            let colon = self.token();
            if place.in_flow || colon - line_start(text, colon) >= place.indent {
                self.skip(b':');
            }
            (event, span) = self.next()?;
        } else if !place.in_flow {
            self.skip(b'-');
        }
        let Placed { node, start, trail } = self.value(event, span, place)?;
        let entry = Entry {
            key,
            indent: place.indent,
            label: slice(text, begin, label_end),
            gap: slice(text, label_end, start),
            trail: trail.unwrap_or_default(),
            whole: slice(text, begin, self.cursor),
            ..Entry::of(node)
        };
        // A key that is itself a block, and has no value, has ended its last line too.
        Ok((
            entry,
            trail.is_some()
                || (self.cursor > begin && line_start(text, self.cursor) == self.cursor),
        ))
    }

    /// The event that begins the open collection's next entry.
    fn next_entry(&mut self) -> Result<Option<(Event<'s>, Span)>, Fault> {
        Ok(Some(self.next()?).filter(|(event, _)| {
            !matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. })
        }))
    }

    fn close(
        &mut self,
        from: usize,
        is_map: bool,
        style: Style,
        start: usize,
        margin: usize,
    ) -> Node<'a> {
        let collection = Collection {
            entries: self.open.drain(from..).collect(),
            margin,
            ..Collection::default()
        };
        let raw = slice(self.text, start, self.cursor);
        if is_map {
            Node::map(collection, style, raw)
        } else {
            Node::list(collection, style, raw)
        }
    }

    fn block(&mut self, is_map: bool, place: Place) -> Result<Placed<'a>, Fault> {
        let (text, from) = (self.text, self.open.len());
        let at_line_start = line_start(text, self.cursor) == self.cursor;
        let shares_line = !at_line_start && self.token() < line_end(text, self.cursor);
        let start = if shares_line {
            self.token()
        } else {
            self.cursor
        };
        let trail = if shares_line || at_line_start {
            ""
        } else {
            self.rest_of_line()
        };
        let body = self.cursor.max(start);
        while let Some(first) = self.next_entry()? {
            let (after_previous, begin) = (self.cursor, self.token());
            let line = line_start(text, begin);
            let breaks = line >= after_previous;
            if slice(text, line, begin)
                .trim_start_matches(' ')
                .starts_with('\t')
            {
                return Err(Fault::new(line, "a tab cannot indent YAML"));
            }
            let inner = Place {
                indent: begin - line.min(begin),
                in_flow: false,
                depth: place.depth + 1,
            };
            let (mut entry, ends_line) = self.entry(first, is_map, inner)?;
            if !ends_line {
                entry.trail = self.rest_of_line();
            }
            entry.before = Spacing {
                breaks,
                lines: slice(text, after_previous, line.max(after_previous)),
                space: "",
            };
            entry.whole = slice(text, begin, self.cursor);
            self.open.push(entry);
        }
        Ok(Placed {
            node: self.close(from, is_map, Style::Block, body, place.indent),
            start,
            trail: Some(trail),
        })
    }

    /// Reads `[..]`, `{..}`, or the bare pair in `[key: value]`, which has no brackets.
    fn flow(&mut self, is_map: bool, bracketed: bool, place: Place) -> Result<Placed<'a>, Fault> {
        let (start, from) = (self.token(), self.open.len());
        self.cursor = start + usize::from(bracketed);
        while let Some(first) = self.next_entry()? {
            let (entry, _) = self.entry(
                first,
                is_map,
                Place {
                    in_flow: true,
                    depth: place.depth + 1,
                    ..place
                },
            )?;
            self.open.push(entry);
            if bracketed {
                self.skip(b',');
            }
        }
        if bracketed {
            self.skip(if is_map { b'}' } else { b']' });
        }
        let mut node = self.close(
            from,
            is_map,
            if bracketed { Style::Flow } else { Style::Loose },
            start,
            place.indent,
        );
        if !place.in_flow {
            layout::lay_out_flow(self.text, &mut node, place.indent, Comments::Hash);
        }
        Ok(Placed {
            node,
            start,
            trail: None,
        })
    }
}

/// A document with nothing in it is a map with no keys yet.
pub fn empty_document() -> Node<'static> {
    Node::map(Collection::default(), Style::Block, "")
}

/// How far the lines of a block scalar are indented.
pub fn block_scalar_indent(header: &str, body: &str, parent: usize) -> usize {
    let spaces = |line: &str| line.len() - line.trim_start_matches(' ').len();
    match header.chars().find_map(|mark| mark.to_digit(10)) {
        Some(stated) => parent + stated as usize,
        None => body
            .lines()
            .find(|line| spaces(line) < line.len())
            .map_or(usize::MAX, spaces),
    }
}

/// Where a block scalar's own lines end. The blank ones after it are layout, unless `+` keeps them.
fn block_scalar_end(
    text: &str,
    header: &str,
    body: usize,
    reported: usize,
    parent: usize,
) -> usize {
    let last_line = line_start(text, reported);
    let is_partial = slice(text, last_line, reported)
        .bytes()
        .all(|byte| byte == b' ');
    let mut end = body.max(if is_partial {
        last_line
    } else {
        next_line(text, reported)
    });
    let indent = block_scalar_indent(header, slice(text, body, end), parent);
    while end > body && !header.contains('+') {
        let start = line_start(text, end - 1);
        let line = slice(text, start, end - 1);
        if line.len() > indent || line.bytes().any(|byte| byte != b' ') {
            break;
        }
        end = start;
    }
    end
}
