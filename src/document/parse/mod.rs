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

use super::error::{ParseError, Position};
use super::format::{Format, Syntax};
use super::spans;
use super::tree::{Entry, Node, Style};
use crate::limits;
use yaml::Keep;

/// A parsed file. Its root is an entry, so that it is merged like any field.
pub struct Document<'a> {
    pub format: Format,
    pub syntax: Syntax,
    pub text: &'a str,
    pub root: Entry<'a>,
    pub(super) nesting: usize,
}

impl<'a> Document<'a> {
    /// Parses the body of a [`Text`](super::Text), refusing maps and lists more than `nesting` deep.
    pub fn parse(format: Format, text: &'a str, nesting: usize) -> Result<Self, ParseError> {
        Document::read(format, text, nesting, Keep::Everything)
    }

    /// Parses a text only to check it: what lies inside its values may be left out of the tree.
    pub(super) fn outline(
        format: Format,
        text: &'a str,
        nesting: usize,
    ) -> Result<Self, ParseError> {
        Document::read(format, text, nesting, Keep::Outline)
    }

    fn read(format: Format, text: &'a str, nesting: usize, keep: Keep) -> Result<Self, ParseError> {
        crate::probe::count("parse", &[]);
        let (syntax, parsed) = match format {
            Format::Json => (Syntax::Json, json::parse(text, nesting)),
            Format::JsonLines => (Syntax::Json, json_lines::parse(text, nesting)),
            Format::Yaml => (Syntax::Yaml, yaml::parse(text, nesting, keep)),
            Format::Toml => (Syntax::Toml, toml::parse(text, nesting)),
            Format::Env => (Syntax::Env, env::parse(text)),
            Format::Ini => (Syntax::Ini, ini::parse(text)),
            Format::Markdown => (
                front_matter::syntax(text),
                front_matter::parse_markdown(text, nesting),
            ),
            Format::Prose => (Syntax::Yaml, Ok(front_matter::parse_prose(text))),
        };
        let node = parsed.map_err(|fault| ParseError::new(text, fault))?;
        Ok(Document {
            format,
            syntax,
            text,
            root: Entry::of(node),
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
    pub fn sections(&self) -> &[Entry<'a>] {
        match (self.root.node.style, self.root.node.entries()) {
            (Style::Markdown, [_, body]) => body.node.entries(),
            _ => &[],
        }
    }

    /// The memory that the paths to all its scalars would take in a report.
    pub fn paths(&self) -> u64 {
        paths_below(self.data(), 0)
    }

    /// Where a slice of this document begins.
    pub fn position(&self, part: &str) -> Position {
        Position::of(self.text, spans::offset(self.text, part))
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
