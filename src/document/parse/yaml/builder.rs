//! Builds the tree from the YAML parser's events. This is the only file that knows that parser,
//! whose interface changes often.
//!
//! The events give the structure and where scalars end. A cursor follows them through the text and
//! picks up the punctuation and comments in between, since the parser's spans for collections and
//! empty values are loose.

use std::borrow::Cow;

use granit_parser::{
    ErrorKind, Event, Parser, ScalarKind, ScanError, Span, StrInput, StructureStyle,
};

use super::scalars;
use crate::document::error::ParseFault;
use crate::document::layout::{CollectionFrame, LayoutPool, LeadingSpace};
use crate::document::parse::flow::{CommentSyntax, FlowLayout, next_token};
use crate::document::parse::stream;
use crate::document::spans::{line_end, line_start, next_line, offset, rest, rest_of_line, slice};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeKind, NodeStyle};

/// One of the parser's events, with where it lies in the text.
type SpannedEvent<'s> = (Event<'s>, Span);

/// Whether the whole tree is built, or only enough to check a written text.
#[derive(Clone, Copy, PartialEq)]
pub enum ParseDepth {
    Everything,
    /// The hashes of the outermost values, every anchor, and the block scalar that ends the text.
    Outline,
}

/// The surroundings of a value that is being read.
#[derive(Clone, Copy)]
struct ValueSlot {
    /// The indentation of the entry that holds it.
    indent: usize,
    in_flow: bool,
    depth: usize,
}

/// A value that has been read.
struct ReadValue<'a> {
    node: Node<'a>,
    /// The offset at which its anchor, tag or text begins.
    start: usize,
    /// The rest of the first line, for a value that goes on below it. The cursor is then at the
    /// start of a line.
    trail: Option<&'a str>,
}

impl<'a> ReadValue<'a> {
    fn within_line(node: Node<'a>, start: usize) -> Self {
        ReadValue {
            node,
            start,
            trail: None,
        }
    }
}

pub struct YamlBuilder<'a, 's> {
    text: &'a str,
    parser: Parser<'s, StrInput<'s>>,
    /// The offsets of the scalars in place of which the parser sees a stand-in.
    repaired: &'s [usize],
    nesting: usize,
    keep: ParseDepth,
    cursor: usize,
    /// The entries of all open collections, so that each gets one allocation of the right size.
    open: Vec<NodeEntry<'a>>,
    pool: LayoutPool<'a>,
}

impl<'a, 's> YamlBuilder<'a, 's> {
    /// The parser reads `source`, which is `text` but for the `repaired` scalars.
    pub fn new(text: &'a str, source: &'s str, repaired: &'s [usize], nesting: usize) -> Self {
        // One more than our own limit, which is checked where the error can be told from others.
        let options = granit_parser::options! {
            flow_nesting_limit: nesting + 1,
            block_nesting_limit: nesting + 1,
        };
        YamlBuilder {
            text,
            parser: Parser::new_from_str_with_options(source, options),
            repaired,
            nesting,
            keep: ParseDepth::Everything,
            cursor: 0,
            open: Vec::new(),
            pool: LayoutPool::default(),
        }
    }

    fn next(&mut self) -> Result<SpannedEvent<'s>, ParseFault> {
        match self.parser.next_event() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) => Err(self.fault(&error)),
            None => Err(ParseFault::new(
                self.text.len(),
                "the document ends too early",
            )),
        }
    }

    fn fault(&self, error: &ScanError) -> ParseFault {
        let offset = error.marker().byte_offset().unwrap_or(self.cursor);
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => ParseFault::too_deep(offset, self.nesting),
            _ => ParseFault::new(offset, error.info()),
        }
    }

    fn token(&self) -> usize {
        next_token(self.text, self.cursor, CommentSyntax::Hash)
    }

    /// Whether the next token is `mark`, with white space after it.
    fn is_at_word(&self, mark: &str) -> bool {
        let after = rest(self.text, self.token()).strip_prefix(mark);
        after.is_some_and(|after| after.starts_with([' ', '\t', '\n']))
    }

    fn is_at_line_start(&self) -> bool {
        self.cursor == 0 || self.text.as_bytes().get(self.cursor - 1) == Some(&b'\n')
    }

    /// Steps over the next token if it is `mark`.
    fn skip(&mut self, mark: u8) {
        let at = self.token();
        if self.text.as_bytes().get(at) == Some(&mark) {
            self.cursor = at + 1;
        }
    }

    fn take_rest_of_line(&mut self) -> &'a str {
        let taken = rest_of_line(self.text, self.cursor);
        self.cursor = (self.cursor + taken.len() + 1).min(self.text.len());
        taken
    }

    pub fn stream(mut self, keep: ParseDepth) -> Result<Node<'a>, ParseFault> {
        self.keep = keep;
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::DocumentStart { explicit, .. }, span) => {
                    let after_marker = span.end.byte_offset().filter(|_| explicit);
                    documents.push(self.document(after_marker)?);
                }
                (Event::StreamEnd { .. }, _) => break,
                _ => {}
            }
        }
        if documents.is_empty() {
            return Ok(stream::of_nothing(self.text));
        }
        let footer = rest(self.text, self.cursor);
        Ok(stream::of_documents(self.text, documents, footer))
    }

    fn document(&mut self, after_marker: Option<usize>) -> Result<NodeEntry<'a>, ParseFault> {
        let from = self.cursor;
        match after_marker {
            Some(after) => self.cursor = after,
            // A document after `...` may start without a marker of its own.
            None => {
                while self.is_at_word("...") {
                    self.cursor = next_line(self.text, self.token());
                }
            }
        }
        let place = ValueSlot {
            indent: 0,
            in_flow: false,
            depth: 1,
        };
        let first = self.next()?;
        let ReadValue {
            mut node,
            mut start,
            trail,
        } = self.value(first, place)?;
        let mut trail = trail.unwrap_or_else(|| self.take_rest_of_line());
        if node.is_null() && node.raw.is_empty() && node.props().is_empty() {
            node = stream::empty_document();
            start = self.cursor;
            trail = "";
        } else if node.style == NodeStyle::Block {
            // Markers, the root's anchor and the comments about the whole file make the header.
            start = offset(self.text, node.raw) + self.detach_header(&mut node);
            trail = "";
        }
        let mut draft = EntryDraft::of(node);
        draft.whole = slice(self.text, start, self.cursor);
        draft.layout.before = LeadingSpace::of_lines(slice(self.text, from, start));
        draft.layout.trail = trail;
        Ok(draft.finish(&mut self.pool))
    }

    /// Takes the comments about the whole file from the root's first entry. Returns their length.
    fn detach_header(&mut self, root: &mut Node<'a>) -> usize {
        let Some(first) = root.collection_mut().and_then(|it| it.entries.first_mut()) else {
            return 0;
        };
        let mut layout = first.layout().clone();
        let length = stream::header_length(layout.before.lines);
        layout.before.lines = rest(layout.before.lines, length);
        first.set_layout(layout, &mut self.pool);
        length
    }

    /// Reads a node's anchor and tag.
    fn props(&mut self, event: &Event<'s>, place: ValueSlot) -> &'a str {
        let has_anchor = event.anchor_id().is_some_and(|id| id > 0);
        let count = usize::from(has_anchor) + usize::from(event.tag().is_some());
        if count == 0 {
            return "";
        }
        let start = self.token();
        for _ in 0..count {
            let at = self.token();
            let ahead = rest(self.text, at);
            let stops = match ahead.as_bytes() {
                [b'&', ..] => ",[]{}",
                [b'!', b'<', ..] => "",
                _ if place.in_flow => ",]}",
                _ => "",
            };
            let length =
                ahead.find(|next: char| next.is_ascii_whitespace() || stops.contains(next));
            self.cursor = at + length.unwrap_or(ahead.len());
        }
        slice(self.text, start, self.cursor)
    }

    fn value(
        &mut self,
        (event, span): SpannedEvent<'s>,
        place: ValueSlot,
    ) -> Result<ReadValue<'a>, ParseFault> {
        let props = self.props(&event, place);
        let start = self.token();
        let end = span.end.byte_offset().unwrap_or(self.cursor);
        let mut placed = match event {
            Event::Scalar { style, .. } if style.is_omitted() => {
                ReadValue::within_line(Node::plain(NodeKind::Null, ""), self.cursor)
            }
            // If the parser and the cursor were out of step, a value could be taken for a comment.
            Event::Scalar { .. } | Event::Alias { .. } if start > end => {
                return Err(ParseFault::new(end, "this form of YAML is not supported"));
            }
            Event::Scalar { value, style, .. } => match style.kind() {
                ScalarKind::Literal | ScalarKind::Folded => {
                    self.block_scalar(value, start, end, place)
                }
                spelling => self.scalar(value, spelling, start, end),
            },
            Event::Alias { .. } => {
                let raw = slice(self.text, start, end);
                self.cursor = end;
                ReadValue::within_line(Node::plain(NodeKind::Alias, raw), start)
            }
            _ if place.depth > self.nesting => {
                return Err(ParseFault::too_deep(start, self.nesting));
            }
            Event::MappingStart { style, .. } => match style {
                StructureStyle::Block if !place.in_flow => self.block(NodeKind::Map, place)?,
                _ if span.slice(self.text) == Some("{") => self.flow(NodeKind::Map, place)?,
                _ => self.bare_pair(place)?,
            },
            Event::SequenceStart { style, .. } => match style {
                StructureStyle::Block if !place.in_flow => self.block(NodeKind::List, place)?,
                _ => self.flow(NodeKind::List, place)?,
            },
            _ => return Err(ParseFault::new(start, "a value is expected here")),
        };
        if !props.is_empty() {
            placed.start = offset(self.text, props);
            placed.node = placed.node.with_props(props);
        }
        Ok(placed)
    }

    fn scalar(
        &mut self,
        value: Cow<'s, str>,
        spelling: ScalarKind,
        start: usize,
        end: usize,
    ) -> ReadValue<'a> {
        self.cursor = end;
        let raw = slice(self.text, start, end);
        let inner = match spelling {
            ScalarKind::Plain => raw,
            _ => slice(self.text, start + 1, end.saturating_sub(1)),
        };
        let text = if inner == value || self.repaired.contains(&start) {
            Cow::Borrowed(inner)
        } else {
            Cow::Owned(value.into_owned())
        };
        let node = match spelling {
            ScalarKind::Plain => scalars::plain(text, raw),
            _ => Node::scalar(NodeKind::String, text, NodeStyle::Quoted, raw),
        };
        ReadValue::within_line(node, start)
    }

    fn block_scalar(
        &mut self,
        value: Cow<'s, str>,
        start: usize,
        end: usize,
        place: ValueSlot,
    ) -> ReadValue<'a> {
        let line = rest_of_line(self.text, start);
        let header = line.split([' ', '\t', '#']).next().unwrap_or(line);
        self.cursor = start + header.len();
        let trail = self.take_rest_of_line();
        self.cursor = scalars::block_scalar_end(self.text, header, self.cursor, end, place.indent);
        let raw = slice(self.text, start, self.cursor);
        ReadValue {
            node: Node::scalar(
                NodeKind::String,
                value.into_owned(),
                NodeStyle::BlockScalar,
                raw,
            ),
            start,
            trail: Some(trail),
        }
    }

    /// Reads the entry of a map or list that `first` begins. The cursor is left at the end of its
    /// value, and if that is the start of a line, the entry has its trail.
    fn entry(
        &mut self,
        first: SpannedEvent<'s>,
        holder: NodeKind,
        place: ValueSlot,
    ) -> Result<EntryDraft<'a>, ParseFault> {
        let begin = self.token();
        self.cursor = begin;
        let mut key = Cow::Borrowed("");
        let mut label_end = begin;
        let value_event = if holder == NodeKind::Map {
            key = self.key(first, place)?;
            label_end = self.cursor;
            self.skip_colon(place);
            self.next()?
        } else {
            if !place.in_flow {
                self.skip(b'-');
            }
            first
        };
        let placed = self.value(value_event, place)?;
        let mut draft = EntryDraft::of(placed.node);
        draft.key = key;
        draft.label = slice(self.text, begin, label_end);
        draft.whole = slice(self.text, begin, self.cursor);
        draft.layout.indent = place.indent;
        draft.layout.gap = slice(self.text, label_end, placed.start);
        draft.layout.trail = placed.trail.unwrap_or_default();
        Ok(draft)
    }

    fn key(
        &mut self,
        first: SpannedEvent<'s>,
        place: ValueSlot,
    ) -> Result<Cow<'a, str>, ParseFault> {
        if self.is_at_word("?") {
            self.cursor += 1;
        }
        let node = self.value(first, place)?.node;
        Ok(match node.as_str() {
            Some(name) if name != node.raw => Cow::Owned(name.to_owned()),
            _ => Cow::Borrowed(node.raw),
        })
    }

    /// Steps over a key's colon. A key after `?` may have no value, and a colon further out then belongs to another
    /// entry.
    fn skip_colon(&mut self, place: ValueSlot) {
        let colon = self.token();
        if place.in_flow || colon - line_start(self.text, colon) >= place.indent {
            self.skip(b':');
        }
    }

    /// The event that begins the open collection's next entry.
    fn next_entry(&mut self) -> Result<Option<SpannedEvent<'s>>, ParseFault> {
        match self.next()? {
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _) => Ok(None),
            first => Ok(Some(first)),
        }
    }

    /// Makes a map or list of the open entries from index `from` on. Its text began at `start`.
    fn close(
        &mut self,
        from: usize,
        kind: NodeKind,
        style: NodeStyle,
        start: usize,
        place: ValueSlot,
    ) -> Node<'a> {
        // The outermost collection is often the largest by far, and need not be copied.
        let entries = if place.depth == 1 && from == 0 {
            std::mem::take(&mut self.open)
        } else {
            self.open.split_off(from)
        };
        let raw = slice(self.text, start, self.cursor);
        let node = match kind {
            NodeKind::Map => Node::map(entries, style, raw),
            _ => Node::list(entries, style, raw),
        };
        let frame = CollectionFrame {
            margin: place.indent,
            ..CollectionFrame::default()
        };
        node.with_frame(frame, &mut self.pool)
    }

    fn block(&mut self, kind: NodeKind, place: ValueSlot) -> Result<ReadValue<'a>, ParseFault> {
        let from = self.open.len();
        let mut start = self.cursor;
        let mut trail = "";
        if !self.is_at_line_start() {
            if self.token() < line_end(self.text, self.cursor) {
                // The first entry shares the line of a dash.
                start = self.token();
            } else {
                trail = self.take_rest_of_line();
            }
        }
        let body = self.cursor.max(start);
        while let Some(first) = self.next_entry()? {
            let entry = self.block_entry(first, kind, place.depth + 1)?;
            // Only the last entry can end the text.
            if self.keep == ParseDepth::Outline
                && let Some(previous) = self.open[from..].last_mut()
                && !previous.whole.contains('&')
            {
                previous.node.forget_inside();
            }
            self.open.push(entry);
        }
        Ok(ReadValue {
            node: self.close(from, kind, NodeStyle::Block, body, place),
            start,
            trail: Some(trail),
        })
    }

    fn block_entry(
        &mut self,
        first: SpannedEvent<'s>,
        holder: NodeKind,
        depth: usize,
    ) -> Result<NodeEntry<'a>, ParseFault> {
        let after_previous = self.cursor;
        let begin = self.token();
        let line = line_start(self.text, begin);
        let margin = slice(self.text, line, begin);
        if margin.trim_start_matches(' ').starts_with('\t') {
            return Err(ParseFault::new(line, "a tab cannot indent YAML"));
        }
        let place = ValueSlot {
            indent: margin.len(),
            in_flow: false,
            depth,
        };
        let mut draft = self.entry(first, holder, place)?;
        if self.cursor == begin || !self.is_at_line_start() {
            draft.layout.trail = self.take_rest_of_line();
        }
        draft.whole = slice(self.text, begin, self.cursor);
        draft.layout.before = LeadingSpace {
            breaks: line >= after_previous,
            lines: slice(self.text, after_previous, line),
            space: "",
        };
        Ok(draft.finish(&mut self.pool))
    }

    /// Reads `[..]` or `{..}`.
    fn flow(&mut self, kind: NodeKind, place: ValueSlot) -> Result<ReadValue<'a>, ParseFault> {
        let start = self.token();
        let from = self.open.len();
        self.cursor = start + 1;
        while let Some(first) = self.next_entry()? {
            self.flow_entry(first, kind, place)?;
            self.skip(b',');
        }
        self.skip(if kind == NodeKind::Map { b'}' } else { b']' });
        let mut node = self.close(from, kind, NodeStyle::Flow, start, place);
        if is_placeholder(&node) {
            node = Node::plain(NodeKind::Template, node.raw);
        } else if !place.in_flow {
            let mut flow = FlowLayout::new(self.text, CommentSyntax::Hash, &mut self.pool);
            flow.record(&mut node, place.indent);
        }
        Ok(ReadValue::within_line(node, start))
    }

    /// Reads the map in `[key: value]`, which has no braces.
    fn bare_pair(&mut self, place: ValueSlot) -> Result<ReadValue<'a>, ParseFault> {
        let start = self.token();
        let from = self.open.len();
        self.cursor = start;
        while let Some(first) = self.next_entry()? {
            self.flow_entry(first, NodeKind::Map, place)?;
        }
        let node = self.close(from, NodeKind::Map, NodeStyle::Loose, start, place);
        Ok(ReadValue::within_line(node, start))
    }

    fn flow_entry(
        &mut self,
        first: SpannedEvent<'s>,
        holder: NodeKind,
        outer: ValueSlot,
    ) -> Result<(), ParseFault> {
        let place = ValueSlot {
            in_flow: true,
            depth: outer.depth + 1,
            ..outer
        };
        let entry = self.entry(first, holder, place)?.finish(&mut self.pool);
        self.open.push(entry);
        Ok(())
    }
}

/// Whether a flow map is `{{ name }}` or `{name}`. YAML reads those as a key without a value, but
/// they are written for a template engine, and taking them apart would garble them.
fn is_placeholder(node: &Node<'_>) -> bool {
    if !node.is_map() || node.raw.contains('\n') {
        return false;
    }
    let is_doubled = node.raw.starts_with("{{") && node.raw.ends_with("}}");
    is_doubled || matches!(node.entries(), [only] if only.layout().gap.is_empty())
}
