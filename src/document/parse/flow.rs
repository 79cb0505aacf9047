//! Finds the comments and white space between the bracketed values that a parser reports.

use crate::document::layout::{CollectionFrame, KeySpelling, LayoutPool, LeadingSpace};
use crate::document::spans::{end_of, indent_of, line_end, offset, rest, slice};
use crate::document::tree::{Node, NodeEntry, NodeStyle};

/// The marks that begin a comment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommentSyntax {
    Hash,
    Slashes,
}

/// White space and comments, up to the next token.
struct Trivia {
    end: usize,
    /// The first and last line feed that is not inside a `/* */` comment.
    feeds: Option<(usize, usize)>,
}

fn trivia(text: &str, mut at: usize, comments: CommentSyntax) -> Trivia {
    let mut feeds: Option<(usize, usize)> = None;
    loop {
        match (text.as_bytes().get(at..).unwrap_or_default(), comments) {
            ([b' ' | b'\t' | b'\r', ..], _) => at += 1,
            ([b'\n', ..], _) => {
                let first = feeds.map_or(at, |(first, _)| first);
                feeds = Some((first, at));
                at += 1;
            }
            ([b'#', ..], CommentSyntax::Hash) | ([b'/', b'/', ..], CommentSyntax::Slashes) => {
                at = line_end(text, at);
            }
            ([b'/', b'*', inside @ ..], CommentSyntax::Slashes) => {
                let length = memchr::memmem::find(inside, b"*/");
                at = length.map_or(text.len(), |length| at + length + "/**/".len());
            }
            // The JSON parser passes over any white space, such as a pasted no-break space.
            ([0x0B | 0x0C | 0x80.., ..], CommentSyntax::Slashes) => {
                match rest(text, at).chars().next() {
                    Some(space) if space.is_whitespace() => at += space.len_utf8(),
                    _ => return Trivia { end: at, feeds },
                }
            }
            _ => return Trivia { end: at, feeds },
        }
    }
}

/// The offset of the first thing from `at` on that is neither white space nor a comment.
pub fn next_token(text: &str, at: usize, comments: CommentSyntax) -> usize {
    trivia(text, at, comments).end
}

/// Records the layout inside bracketed collections, going by where each entry's `whole` lies.
pub struct FlowLayout<'p, 'a> {
    text: &'a str,
    comments: CommentSyntax,
    pool: &'p mut LayoutPool<'a>,
}

impl<'p, 'a> FlowLayout<'p, 'a> {
    pub fn new(text: &'a str, comments: CommentSyntax, pool: &'p mut LayoutPool<'a>) -> Self {
        FlowLayout {
            text,
            comments,
            pool,
        }
    }

    /// Lays out a value and all that it holds. Its first line is indented by `margin`.
    pub fn record(&mut self, node: &mut Node<'a>, margin: usize) {
        let has_brackets = node.style == NodeStyle::Flow;
        let opening = offset(self.text, node.raw);
        let Some(collection) = node.collection_mut() else {
            return;
        };
        if has_brackets {
            let frame = self.record_between_brackets(&mut collection.entries, opening, margin);
            collection.set_frame(frame, self.pool);
            return;
        }
        for entry in &mut collection.entries {
            let mut layout = entry.layout().clone();
            layout.indent = margin;
            entry.set_layout(layout, self.pool);
            self.record(&mut entry.node, margin);
        }
    }

    fn record_between_brackets(
        &mut self,
        entries: &mut [NodeEntry<'a>],
        opening: usize,
        margin: usize,
    ) -> CollectionFrame<'a> {
        let text = self.text;
        let mut written = Vec::with_capacity(entries.len());
        find_written(entries, 0, &mut written);
        if written.iter().any(|(_, dots)| *dots > 0) {
            written.sort_by_key(|(entry, _)| offset(text, entry.whole));
        }

        let (head, mut spacing) = self.between(opening + 1);
        let mut indent = margin;
        let mut trailing_comma = false;
        for (entry, dots) in written {
            let mut layout = entry.layout().clone();
            if dots > 0 {
                // The parser gives the place of a dotted key's last part alone.
                let first_key = end_of(text, spacing.space);
                layout.name = Some(Box::new(KeySpelling {
                    key: entry.key().into(),
                    label: slice(text, first_key, end_of(text, entry.label())),
                }));
                entry.whole = slice(text, first_key, end_of(text, entry.whole));
            }
            if spacing.breaks {
                indent = indent_of(spacing.space);
            }
            layout.dots = dots;
            layout.before = spacing;
            layout.indent = indent;
            self.record(&mut entry.node, indent);

            let mut end = end_of(text, entry.whole);
            let comma = next_token(text, end, self.comments);
            trailing_comma = text.as_bytes().get(comma) == Some(&b',');
            if trailing_comma {
                layout.pad = slice(text, end, comma);
                end = comma + 1;
            }
            (layout.trail, spacing) = self.between(end);
            entry.set_layout(layout, self.pool);
        }
        CollectionFrame {
            margin,
            trailing_comma,
            head,
            close: spacing,
        }
    }

    /// Cuts the trivia at `at` into the rest of that line, and the spacing of the next token.
    fn between(&self, at: usize) -> (&'a str, LeadingSpace<'a>) {
        let text = self.text;
        let Trivia { end, feeds } = trivia(text, at, self.comments);
        let Some((first, last)) = feeds else {
            let spacing = LeadingSpace {
                space: slice(text, at, end),
                ..LeadingSpace::default()
            };
            return ("", spacing);
        };
        let spacing = LeadingSpace {
            breaks: true,
            lines: slice(text, first + 1, last + 1),
            space: slice(text, last + 1, end),
        };
        (slice(text, at, first), spacing)
    }
}

/// Collects the entries that stand between one pair of brackets, each with the number of TOML's
/// dotted keys in front of its own.
fn find_written<'e, 'a>(
    entries: &'e mut [NodeEntry<'a>],
    dots: usize,
    written: &mut Vec<(&'e mut NodeEntry<'a>, usize)>,
) {
    for entry in entries {
        entry.set_within(NodeStyle::Flow);
        if !entry.is_key_prefix() {
            written.push((entry, dots));
        } else if let Some(inner) = entry.node.collection_mut() {
            find_written(&mut inner.entries, dots + 1, written);
        }
    }
}
