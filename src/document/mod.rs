//! Reads each format into one tree of values that remembers its bytes, and writes planned trees
//! back as text.

// In the order that imports may go: each module uses only those after it.
mod splice;

mod data;
mod planned;

mod parse;

mod markdown;
mod text;

pub mod lines;
mod tree;

mod error;
mod format;
mod hash;
mod layout;
mod spans;

pub use data::DataValue;
pub use error::{ParseError, TextPosition};
pub use format::{FileFormat, Syntax};
pub use hash::{hash_of, sole_values, tally};
pub use markdown::{
    HeadingAnchors, heading_anchor, heading_level, leading_heading, split_sections,
};
pub use parse::{Document, split_front_matter};
pub use planned::{PlannedEntry, PlannedValue};
pub use splice::{BlockScalar, splice};
pub use text::{DecodedText, FinalNewline, is_unprintable};
pub use tree::{Node, NodeEntry, NodeKind, NodeStyle};
