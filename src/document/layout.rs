//! The comments and white space around values.
//!
//! Most entries of a file are laid out like many others, so they share one record. A shared record
//! has the right text, but that may lie elsewhere in the file: never take an offset from it.

use std::sync::Arc;

/// The number of different records that are remembered for sharing.
const REMEMBERED: usize = 24;

/// The layout in front of an entry or a closing bracket.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeadingSpace<'a> {
    /// Whether it starts a new line.
    pub breaks: bool,
    /// Whole lines of comments, and blank ones.
    pub lines: &'a str,
    /// The text in front of it on its own line.
    pub space: &'a str,
}

impl<'a> LeadingSpace<'a> {
    /// Whole lines and nothing else.
    pub fn of_lines(lines: &'a str) -> Self {
        LeadingSpace {
            lines,
            ..LeadingSpace::default()
        }
    }
}

/// The comments and white space around an entry's key and value.
#[derive(Clone, Debug, Default)]
pub struct EntryLayout<'a> {
    pub indent: usize,
    /// The number of its parents' keys that a TOML entry repeats.
    pub dots: usize,
    /// The text from the key to the value, with the colon, dash or equals sign.
    pub gap: &'a str,
    /// The text from the value to its comma.
    pub pad: &'a str,
    /// The rest of the line, with any comment.
    pub trail: &'a str,
    pub before: LeadingSpace<'a>,
    /// The key, if it is not simply how the entry's text begins. Such a layout is never shared.
    pub name: Option<Box<KeySpelling<'a>>>,
}

/// A key, and how it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct KeySpelling<'a> {
    pub key: Box<str>,
    pub label: &'a str,
}

/// The comments and white space around the entries of a map or list.
#[derive(Clone, Copy, Debug, Default)]
pub struct CollectionFrame<'a> {
    /// The indentation of the entry that holds the collection.
    pub margin: usize,
    pub trailing_comma: bool,
    /// The rest of the opening bracket's line, or the blank lines above the first section.
    pub head: &'a str,
    /// The layout between the last entry and the end.
    pub close: LeadingSpace<'a>,
}

impl PartialEq for LeadingSpace<'_> {
    fn eq(&self, other: &Self) -> bool {
        let LeadingSpace {
            breaks,
            lines,
            space,
        } = *self;
        breaks == other.breaks && is_same(lines, other.lines) && is_same(space, other.space)
    }
}

impl PartialEq for EntryLayout<'_> {
    fn eq(&self, other: &Self) -> bool {
        let EntryLayout {
            indent,
            dots,
            gap,
            pad,
            trail,
            before,
            name,
        } = self;
        (*indent, *dots) == (other.indent, other.dots)
            && is_same(gap, other.gap)
            && is_same(pad, other.pad)
            && is_same(trail, other.trail)
            && *before == other.before
            && *name == other.name
    }
}

impl PartialEq for CollectionFrame<'_> {
    fn eq(&self, other: &Self) -> bool {
        let CollectionFrame {
            margin,
            trailing_comma,
            head,
            close,
        } = *self;
        (margin, trailing_comma) == (other.margin, other.trailing_comma)
            && is_same(head, other.head)
            && close == other.close
    }
}

/// Compares two texts, which are mostly empty. glibc's `memcmp` for AVX-512 is so slow on empty texts that `==` would
/// take a sixth of a large merge.
fn is_same(one: &str, other: &str) -> bool {
    one.bytes().eq(other.bytes())
}

/// The records that one parser has made lately.
#[derive(Default)]
pub struct LayoutPool<'a> {
    layouts: Vec<Arc<EntryLayout<'a>>>,
    frames: Vec<Arc<CollectionFrame<'a>>>,
}

impl<'a> LayoutPool<'a> {
    pub fn layout(&mut self, layout: EntryLayout<'a>) -> Arc<EntryLayout<'a>> {
        if layout.name.is_some() {
            return Arc::new(layout);
        }
        share(&mut self.layouts, layout)
    }

    pub fn frame(&mut self, frame: CollectionFrame<'a>) -> Arc<CollectionFrame<'a>> {
        share(&mut self.frames, frame)
    }
}

/// Finds or adds a record in a list that has the most recently used one first.
fn share<T: PartialEq>(recent: &mut Vec<Arc<T>>, record: T) -> Arc<T> {
    if let Some(index) = recent.iter().position(|known| **known == record) {
        recent[..=index].rotate_right(1);
    } else {
        recent.truncate(REMEMBERED - 1);
        recent.insert(0, Arc::new(record));
    }
    Arc::clone(&recent[0])
}

/// The lines of some comments, without their indentation and without blank lines.
pub fn comment_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}
