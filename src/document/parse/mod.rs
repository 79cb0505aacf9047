//! One parser for each format, and the [`Document`] that they all give.

mod env;
mod flow;
mod front_matter;
mod ini;
pub(super) mod json;
mod json_lines;
mod statements;
mod stream;
mod toml;
pub(super) mod yaml;

use super::error::{ParseError, TextPosition};
use super::format::{FileFormat, Syntax};
use super::spans;
use super::tree::{Node, NodeEntry, NodeStyle};
use crate::limits;
pub use front_matter::split_front_matter;
use yaml::ParseDepth;

/// A parsed file. Its root is an entry, so that it is merged like any field.
pub struct Document<'a> {
    pub format: FileFormat,
    pub syntax: Syntax,
    pub text: &'a str,
    pub root: NodeEntry<'a>,
    pub(super) nesting: usize,
}

impl<'a> Document<'a> {
    /// Parses the body of a [`DecodedText`](super::DecodedText), refusing maps and lists more than `nesting` deep.
    pub fn parse(format: FileFormat, text: &'a str, nesting: usize) -> Result<Self, ParseError> {
        Document::read(format, text, nesting, ParseDepth::Everything)
    }

    /// Parses a text to the depth `keep`.
    pub(super) fn read(
        format: FileFormat,
        text: &'a str,
        nesting: usize,
        keep: ParseDepth,
    ) -> Result<Self, ParseError> {
        crate::probe::count("parse", &[]);
        let (syntax, parsed) = match format {
            FileFormat::Json => (Syntax::Json, json::parse(text, nesting)),
            FileFormat::JsonLines => (Syntax::Json, json_lines::parse(text, nesting)),
            FileFormat::Yaml => (Syntax::Yaml, yaml::parse(text, nesting, keep)),
            FileFormat::Toml => (Syntax::Toml, toml::parse(text, nesting)),
            FileFormat::Env => (Syntax::Env, env::parse(text)),
            FileFormat::Ini => (Syntax::Ini, ini::parse(text)),
            FileFormat::Markdown => (
                front_matter::syntax(text),
                front_matter::parse_markdown(text, nesting),
            ),
            FileFormat::Prose => (Syntax::Yaml, Ok(front_matter::parse_prose(text))),
        };
        let node = parsed.map_err(|fault| ParseError::new(text, fault))?;
        Ok(Document {
            format,
            syntax,
            text,
            root: NodeEntry::of(node),
            nesting,
        })
    }

    /// The file's fields: its front matter, its only document, or the list of its documents.
    pub fn data(&self) -> &Node<'a> {
        let mut node = &self.root.node;
        while node.is_wrapper()
            && let Some(first) = node.entries().first()
        {
            node = &first.node;
        }
        node
    }

    /// The sections of a Markdown file.
    pub fn sections(&self) -> &[NodeEntry<'a>] {
        match (self.root.node.style, self.root.node.entries()) {
            (NodeStyle::Markdown, [_, body]) => body.node.entries(),
            _ => &[],
        }
    }

    /// The memory that the paths to all its scalars would take in a report.
    pub fn paths(&self) -> u64 {
        paths_below(self.data(), 0)
    }

    /// The line and column at which a slice of this document begins.
    pub fn position(&self, part: &str) -> TextPosition {
        TextPosition::of(self.text, spans::offset(self.text, part))
    }
}

fn paths_below(node: &Node<'_>, path: u64) -> u64 {
    if node.entries().is_empty() {
        return path;
    }
    let mut sum = 0;
    for entry in node.entries() {
        sum += paths_below(&entry.node, path + limits::path_step(entry.key()));
    }
    sum
}
