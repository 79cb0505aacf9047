//! Parses a `.env` file into the tree: a map of strings.
//!
//! Shells, Docker Compose and the dotenv libraries agree on what is read here: `export`, comments
//! after a space, and quotes that may span lines. No crate for the format says where values lie.

use super::statements::StatementReader;
use crate::document::error::ParseFault;
use crate::document::spans::{end_of, indent_of, is_blank, offset, rest, rest_of_line, slice};
use crate::document::tree::{EntryDraft, Node, NodeKind, NodeStyle};

const BLANKS: [char; 2] = [' ', '\t'];

pub fn parse(text: &str) -> Result<Node<'_>, ParseFault> {
    let mut statements = StatementReader::new(text, &['#']);
    let mut entries = Vec::new();
    while let Some(line) = statements.next_line() {
        let Some(mut entry) = assignment(text, rest(line, indent_of(line)))? else {
            return Err(statements.unknown(line, "this line is not KEY=value"));
        };
        statements.take(line, &mut entry);
        entries.push(entry.finish(&mut statements.pool));
    }
    Ok(statements.finish(entries))
}

/// Reads the assignment that `line` begins with, if it is one.
fn assignment<'a>(text: &'a str, line: &'a str) -> Result<Option<EntryDraft<'a>>, ParseFault> {
    let named = match line.strip_prefix("export") {
        Some(after) if after.starts_with(BLANKS) => after.trim_start_matches(BLANKS),
        _ => line,
    };
    let after_key = named.trim_start_matches(is_key_letter);
    let key = slice(named, 0, named.len() - after_key.len());
    if key.is_empty() {
        return Ok(None);
    }
    let node = match after_key.trim_start_matches(BLANKS).strip_prefix('=') {
        Some(after_sign) => value(text, after_sign)?,
        // Docker takes a key with no value from the environment.
        None if is_variable_name(key) => Node::plain(NodeKind::Null, slice(after_key, 0, 0)),
        None => return Ok(None),
    };
    let end = end_of(text, node.raw);
    let trail = rest_of_line(text, end);
    let is_set_off = node.style == NodeStyle::Quoted || trail.starts_with(BLANKS);
    let is_comment = is_set_off && trail.trim_start().starts_with('#');
    if !is_blank(trail) && !is_comment {
        return Ok(None);
    }
    let label = slice(text, offset(text, line), end_of(text, key));
    let mut draft = EntryDraft::field(text, label, node);
    draft.key = key.into();
    Ok(Some(draft))
}

fn is_key_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.' | '-')
}

/// Tells a key that stands alone from a command, such as `fi`.
fn is_variable_name(word: &str) -> bool {
    !word.contains(char::is_lowercase)
}

/// Reads the value in what follows an equals sign on its line.
fn value<'a>(text: &'a str, after_sign: &'a str) -> Result<Node<'a>, ParseFault> {
    let spelled = after_sign.trim_start_matches(BLANKS);
    let start = offset(text, spelled);
    if spelled.starts_with(['"', '\'', '`']) {
        let raw = quoted_text(rest(text, start));
        return raw
            .map(quoted)
            .ok_or_else(|| ParseFault::new(start, "this quote is never closed"));
    }
    let comment = after_sign
        .match_indices('#')
        .find(|(at, _)| after_sign[..*at].ends_with(BLANKS));
    let length = comment.map_or(after_sign.len(), |(at, _)| at);
    let raw = after_sign[..length]
        .trim_end_matches(BLANKS)
        .trim_start_matches(BLANKS);
    let kind = if raw.contains(['$', '`', '\\']) {
        NodeKind::Template
    } else {
        NodeKind::String
    };
    Ok(Node::plain(kind, raw))
}

/// The text from the quote that `text` begins with to the one that closes it.
fn quoted_text(text: &str) -> Option<&str> {
    let mut letters = text.char_indices();
    let (_, quote) = letters.next()?;
    while let Some((at, letter)) = letters.next() {
        if letter == quote {
            return Some(&text[..=at]);
        }
        if letter == '\\' && quote == '"' {
            letters.next();
        }
    }
    None
}

fn quoted(raw: &str) -> Node<'_> {
    let inner = slice(raw, 1, raw.len() - 1);
    if raw.starts_with('\'') {
        return Node::scalar(NodeKind::String, inner, NodeStyle::Quoted, raw);
    }
    if raw.starts_with('`') {
        return Node::scalar(NodeKind::Template, raw, NodeStyle::Quoted, raw);
    }
    match unescaped(inner) {
        Some(literal) => Node::scalar(NodeKind::String, literal, NodeStyle::Quoted, raw),
        None => Node::scalar(NodeKind::Template, inner, NodeStyle::Quoted, raw),
    }
}

/// Decodes the inside of double quotes. Returns `None` if a reader would fill something in.
fn unescaped(inner: &str) -> Option<String> {
    let mut literal = String::with_capacity(inner.len());
    let mut letters = inner.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '$' | '`' => return None,
            '\\' => match letters.next()? {
                'n' => literal.push('\n'),
                'r' => literal.push('\r'),
                't' => literal.push('\t'),
                escaped @ ('"' | '\\' | '$' | '`') => literal.push(escaped),
                other => literal.extend(['\\', other]),
            },
            _ => literal.push(letter),
        }
    }
    Some(literal)
}
