//! Reads each format into one tree of values that remembers its bytes, and writes planned trees back as text.

mod data;
mod json;
mod layout;
pub mod lines;
mod markdown;
mod planned;
mod splice;
mod text;
mod toml;
mod tree;
mod yaml;

use std::fmt;

pub use data::Data;
pub use markdown::{Anchors, heading_anchor, heading_level, leading_heading, split_sections};
pub use planned::{PlannedEntry, PlannedValue};
pub use splice::{merge_block_scalars, splice};
pub use text::{Text, is_unprintable};
pub use tree::{Entry, Kind, Node, Style, hash_of};

/// A syntax that has fields. Everything else is merged by lines, or is one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    Markdown,
    /// Markdown whose front matter is taken as text, because the bundle's own copy of it is not YAML.
    Prose,
}

impl Format {
    /// The format that a file's name promises.
    pub fn of(name: &str) -> Option<Format> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "json" | "jsonc" => Some(Format::Json),
            "yaml" | "yml" => Some(Format::Yaml),
            "toml" => Some(Format::Toml),
            "md" | "markdown" | "mdc" => Some(Format::Markdown),
            _ => None,
        }
    }
}

/// How keys and values are spelled in a file, or in its front matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
    Toml,
}

/// A parsed file. Its root is an entry, so that it is merged like any field.
pub struct Document<'a> {
    pub format: Format,
    pub syntax: Syntax,
    pub text: &'a str,
    pub root: Entry<'a>,
    nesting: usize,
}

impl<'a> Document<'a> {
    /// Parses the body of a [`Text`], refusing maps and lists more than `nesting` deep.
    pub fn parse(format: Format, text: &'a str, nesting: usize) -> Result<Self, ParseError> {
        crate::probe::count("parse", &[]);
        let node = match format {
            Format::Json => json::parse(text, nesting),
            Format::Yaml => yaml::parse(text, nesting),
            Format::Toml => toml::parse(text, nesting),
            Format::Markdown => markdown::parse(text, Some(nesting)),
            Format::Prose => markdown::parse(text, None),
        };
        let syntax = match format {
            Format::Json => Syntax::Json,
            Format::Yaml | Format::Markdown | Format::Prose => Syntax::Yaml,
            Format::Toml => Syntax::Toml,
        };
        match node {
            Ok(node) => Ok(Document {
                format,
                syntax,
                text,
                root: Entry {
                    whole: text,
                    ..Entry::of(node)
                },
                nesting,
            }),
            Err(fault) => Err(ParseError {
                position: Position::of(text, fault.offset),
                fault,
            }),
        }
    }

    /// The file's fields: its front matter, its only document, or the list of its documents.
    pub fn data(&self) -> &Node<'a> {
        let mut node = &self.root.node;
        while let (true, Some(first)) = (node.is_wrapper(), node.entries().first()) {
            node = &first.node;
        }
        node
    }

    /// The sections of a Markdown file.
    pub fn sections(&self) -> &[Entry<'a>] {
        match (self.root.node.style, self.root.node.entries()) {
            (Style::Markdown, [_, body]) => body.node.entries(),
            _ => &[],
        }
    }

    /// Where a slice of this document begins.
    pub fn position(&self, part: &str) -> Position {
        Position::of(self.text, layout::offset(self.text, part))
    }
}

/// A place in a file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    fn of(text: &str, offset: usize) -> Position {
        // A fault at the very end belongs to the last line, not to one after it.
        let before =
            &text[..text.floor_char_boundary(offset.min(text.trim_end_matches('\n').len()))];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Position {
            line: before.matches('\n').count() + 1,
            column: line.chars().count() + 1,
        }
    }
}

/// What a parser objects to, at a byte offset.
#[derive(Clone, Debug)]
struct Fault {
    offset: usize,
    message: String,
    too_deep: bool,
}

impl Fault {
    fn new(offset: usize, message: impl Into<String>) -> Fault {
        Fault {
            offset,
            message: message.into(),
            too_deep: false,
        }
    }

    fn too_deep(offset: usize, nesting: usize) -> Fault {
        Fault {
            offset,
            message: format!("nesting is deeper than the limit of {nesting}"),
            too_deep: true,
        }
    }
}

/// Why a file does not parse. It never quotes the file, which may hold secrets.
#[derive(Clone, Debug)]
pub struct ParseError {
    pub position: Position,
    fault: Fault,
}

impl ParseError {
    pub fn message(&self) -> &str {
        &self.fault.message
    }

    pub fn is_too_deep(&self) -> bool {
        self.fault.too_deep
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "line {}, column {}: {}",
            self.position.line, self.position.column, self.fault.message
        )
    }
}
