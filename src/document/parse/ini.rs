//! Parses an INI file into the tree: a map of sections, each a map of strings.
//!
//! Readers disagree on quotes and on comments after a value, so all that follows the separator is
//! the value, with the lines below it that are indented more deeply.

use std::collections::HashSet;

use super::statements::StatementReader;
use crate::document::error::{FaultCause, ParseFault};
use crate::document::spans::{end_of, indent_of, next_line, offset, rest, slice};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeKind, NodeStyle};

const COMMENT_MARKS: &[char] = &['#', ';'];

pub fn parse(text: &str) -> Result<Node<'_>, ParseFault> {
    let mut statements = StatementReader::new(text, COMMENT_MARKS);
    let mut entries = assignments(&mut statements)?;
    while let Some(line) = statements.next_line() {
        entries.push(section(text, line, &mut statements)?);
    }
    refuse_repeats(text, &entries)?;
    Ok(statements.finish(entries))
}

/// Reads the section whose header is `line`.
fn section<'a>(
    text: &'a str,
    line: &'a str,
    statements: &mut StatementReader<'a>,
) -> Result<NodeEntry<'a>, ParseFault> {
    let header = rest(line, indent_of(line));
    let start = offset(text, header);
    if !header.contains(']') {
        return Err(ParseFault::new(
            start,
            "this section's name has no closing `]`",
        ));
    }
    let closing = header
        .match_indices(']')
        .find(|(at, _)| !statements.is_content(rest(header, at + 1)));
    let Some((closing, _)) = closing else {
        return Err(statements.unknown(line, "more than a comment follows this section's name"));
    };
    let mut draft = EntryDraft::of(Node::map(Vec::new(), NodeStyle::Table, ""));
    draft.key = slice(header, 1, closing).into();
    draft.label = slice(header, 0, closing + 1);
    draft.whole = draft.label;
    statements.take(line, &mut draft);

    let entries = assignments(statements)?;
    refuse_repeats(text, &entries)?;
    let last = entries.last().map_or(draft.label, |last| last.whole);
    draft.whole = slice(text, start, next_line(text, end_of(text, last)));
    draft.node = Node::map(entries, NodeStyle::Table, "");
    Ok(draft.finish(&mut statements.pool))
}

/// Reads the assignments up to the next section.
fn assignments<'a>(statements: &mut StatementReader<'a>) -> Result<Vec<NodeEntry<'a>>, ParseFault> {
    let mut entries = Vec::new();
    while let Some(line) = statements.next_line()
        && !rest(line, indent_of(line)).starts_with('[')
    {
        let Some(mut entry) = assignment(line, statements) else {
            return Err(statements.unknown(line, "this line is not key = value"));
        };
        statements.take(line, &mut entry);
        entries.push(entry.finish(&mut statements.pool));
    }
    Ok(entries)
}

fn assignment<'a>(line: &'a str, statements: &StatementReader<'a>) -> Option<EntryDraft<'a>> {
    let text = statements.text;
    let content = rest(line, indent_of(line)).trim_end();
    let (key, node) = match content.split_once(['=', ':']) {
        Some((key, value)) => {
            let last = last_continuation(line, statements).unwrap_or(content);
            let start = offset(text, value.trim_start());
            let raw = slice(text, start, end_of(text, last.trim_end()));
            (key.trim_end(), Node::plain(NodeKind::String, raw))
        }
        // A switch, such as MySQL's `skip-networking`.
        None if !content.contains(char::is_whitespace) => {
            let raw = rest(content, content.len());
            (content, Node::plain(NodeKind::Null, raw))
        }
        None => return None,
    };
    if key.is_empty() {
        return None;
    }
    let mut draft = EntryDraft::field(text, key, node);
    draft.key = key.into();
    Some(draft)
}

/// The last of the more deeply indented lines that follow `line`.
fn last_continuation<'a>(line: &'a str, statements: &StatementReader<'a>) -> Option<&'a str> {
    rest(statements.text, end_of(statements.text, line))
        .split('\n')
        .filter(|below| statements.is_content(below))
        .take_while(|below| indent_of(below) > indent_of(line))
        .last()
}

/// Refuses a repeated key, which is a list to some readers, and matching its lines by number would mix them up.
fn refuse_repeats(text: &str, entries: &[NodeEntry<'_>]) -> Result<(), ParseFault> {
    let mut seen = HashSet::new();
    for entry in entries {
        if !seen.insert(entry.key()) {
            let fault =
                ParseFault::new(offset(text, entry.whole), "this key or section is repeated");
            return Err(fault.with_cause(FaultCause::OtherDialect));
        }
    }
    Ok(())
}
