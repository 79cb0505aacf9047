//! Indentation, and moving lines from one to another.

use std::borrow::Cow;

use crate::document::spans::indent_of;

/// The white space that a line begins with.
#[derive(Clone, Copy)]
pub struct Indent {
    pub width: usize,
    /// A space or a tab.
    pub fill: char,
}

impl Indent {
    pub const NONE: Indent = Indent::spaces(0);

    pub const fn spaces(width: usize) -> Indent {
        Indent { width, fill: ' ' }
    }

    /// The indentation that is spelled `space`.
    pub fn like(space: &str) -> Indent {
        Indent {
            width: space.len(),
            fill: if space.starts_with('\t') { '\t' } else { ' ' },
        }
    }

    pub fn text(self) -> String {
        std::iter::repeat_n(self.fill, self.width).collect()
    }
}

/// Moves every line from indentation `from` to `to`. Lines that are indented less go as far as they
/// can.
pub fn shift(text: &str, from: usize, to: Indent) -> Cow<'_, str> {
    if from == to.width {
        return text.into();
    }
    let mut shifted = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let old = indent_of(line).min(from);
        if line != "\n" {
            let new = (old + to.width).saturating_sub(from);
            shifted.extend(std::iter::repeat_n(to.fill, new));
        }
        shifted += &line[old..];
    }
    shifted.into()
}

/// Joins with a space, unless either is empty.
pub fn spaced(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() {
        [first, second].concat()
    } else {
        [first, " ", second].concat()
    }
}
