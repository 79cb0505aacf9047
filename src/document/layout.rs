//! Finds the comments and white space between the values that a parser reports.
//!
//! Every function here takes any offset and returns an empty slice rather than panic: a wrong span then shows as a
//! merge that fails its check.

use super::tree::{Collection, Entry, Node, Spacing, Style, Value};

/// How comments are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comments {
    Hash,
    Slashes,
}

pub fn slice(text: &str, start: usize, end: usize) -> &str {
    text.get(start..end).unwrap_or_default()
}

/// Where `part`, a slice of `text`, begins.
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr()
        .addr()
        .saturating_sub(text.as_ptr().addr())
        .min(text.len())
}

fn end_of(text: &str, part: &str) -> usize {
    offset(text, part) + part.len()
}

pub fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at.min(text.len())]).map_or(0, |feed| feed + 1)
}

/// The offset of the line feed that ends the line at `at`.
pub fn line_end(text: &str, at: usize) -> usize {
    let at = at.min(text.len());
    memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length)
}

pub fn next_line(text: &str, at: usize) -> usize {
    (line_end(text, at) + 1).min(text.len())
}

pub fn indent_of(line: &str) -> usize {
    line.bytes()
        .take_while(|byte| matches!(byte, b' ' | b'\t'))
        .count()
}

/// White space and comments, up to the next token.
struct Trivia {
    end: usize,
    /// The first and last line feed that is not inside a `/* */` comment.
    feeds: Option<(usize, usize)>,
}

fn trivia(text: &str, mut at: usize, comments: Comments) -> Trivia {
    let mut feeds: Option<(usize, usize)> = None;
    loop {
        match (text.as_bytes().get(at..).unwrap_or_default(), comments) {
            ([b' ' | b'\t' | b'\r', ..], _) => at += 1,
            ([b'\n', ..], _) => {
                feeds = Some((feeds.map_or(at, |(first, _)| first), at));
                at += 1;
            }
            ([b'#', ..], Comments::Hash) | ([b'/', b'/', ..], Comments::Slashes) => {
                at = line_end(text, at)
            }
            ([b'/', b'*', rest @ ..], Comments::Slashes) => {
                at = memchr::memmem::find(rest, b"*/").map_or(text.len(), |length| at + length + 4);
            }
            // The JSON parser passes over any white space, such as the no-break spaces of a pasted text.
            ([0x0B | 0x0C | 0x80.., ..], Comments::Slashes) => {
                match slice(text, at, text.len())
                    .chars()
                    .next()
                    .filter(|letter| letter.is_whitespace())
                {
                    Some(space) => at += space.len_utf8(),
                    None => return Trivia { end: at, feeds },
                }
            }
            _ => return Trivia { end: at, feeds },
        }
    }
}

pub fn next_token(text: &str, at: usize, comments: Comments) -> usize {
    trivia(text, at, comments).end
}

/// Cuts the trivia at `at` into the rest of that line, and the spacing of the token that follows.
fn between(text: &str, at: usize, comments: Comments) -> (&str, Spacing<'_>) {
    let Trivia { end, feeds } = trivia(text, at, comments);
    match feeds {
        None => (
            "",
            Spacing {
                breaks: false,
                lines: "",
                space: slice(text, at, end),
            },
        ),
        Some((first, last)) => (
            slice(text, at, first),
            Spacing {
                breaks: true,
                lines: slice(text, first + 1, last + 1),
                space: slice(text, last + 1, end),
            },
        ),
    }
}

/// Records the layout inside a flow collection, and inside those it holds, from each entry's `whole`.
pub fn lay_out_flow<'a>(text: &'a str, node: &mut Node<'a>, margin: usize, comments: Comments) {
    let (Value::Map(collection) | Value::List(collection)) = &mut node.value else {
        return;
    };
    if node.style != Style::Flow {
        for entry in &mut collection.entries {
            entry.indent = margin;
            lay_out_flow(text, &mut entry.node, margin, comments);
        }
        return;
    }
    let (head, mut spacing) = between(text, offset(text, node.raw) + 1, comments);
    (collection.head, collection.margin) = (head, margin);
    let mut indent = margin;
    let mut written = Vec::new();
    find_written(&mut collection.entries, 0, &mut written);
    if written.iter().any(|entry| entry.dots > 0) {
        written.sort_by_key(|entry| offset(text, entry.whole));
    }
    for entry in written {
        if entry.dots > 0 {
            // The parser gives the place of a dotted key's last part alone.
            let from_first_key =
                |part: &str| slice(text, end_of(text, spacing.space), end_of(text, part));
            (entry.label, entry.whole) = (from_first_key(entry.label), from_first_key(entry.whole));
        }
        indent = if spacing.breaks {
            indent_of(spacing.space)
        } else {
            indent
        };
        (entry.before, entry.indent) = (spacing, indent);
        lay_out_flow(text, &mut entry.node, indent, comments);
        let mut end = end_of(text, entry.whole);
        let comma = next_token(text, end, comments);
        collection.trailing_comma = text.as_bytes().get(comma) == Some(&b',');
        if collection.trailing_comma {
            entry.pad = slice(text, end, comma);
            end = comma + 1;
        }
        (entry.trail, spacing) = between(text, end, comments);
    }
    collection.close = spacing;
}

/// Collects the entries that stand between one pair of brackets, those under TOML's dotted keys included.
fn find_written<'e, 'a>(
    entries: &'e mut [Entry<'a>],
    dots: u16,
    written: &mut Vec<&'e mut Entry<'a>>,
) {
    for entry in entries {
        (entry.within, entry.dots) = (Style::Flow, dots);
        if !entry.is_key_prefix() {
            written.push(entry);
        } else if let Value::Map(inner) = &mut entry.node.value {
            find_written(&mut inner.entries, dots + 1, written);
        }
    }
}

/// How much of the comments above a file's first entry is about the file: all up to the last blank line.
pub fn file_header_length(lines: &str) -> usize {
    let own: usize = lines
        .split_inclusive('\n')
        .rev()
        .take_while(|line| !line.trim().is_empty())
        .map(str::len)
        .sum();
    lines.len() - own
}

/// The stream of a file that has one document.
pub fn single_document<'a>(
    text: &'a str,
    header: &'a str,
    document: Entry<'a>,
    footer: &'a str,
) -> Node<'a> {
    let entries = vec![Entry {
        before: Spacing {
            lines: header,
            ..Spacing::default()
        },
        ..document
    }];
    let close = Spacing {
        lines: footer,
        ..Spacing::default()
    };
    Node::list(
        Collection {
            entries,
            close,
            ..Collection::default()
        },
        Style::Stream,
        text,
    )
}
