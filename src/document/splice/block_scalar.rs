//! YAML's `|` and `>` scalars, as the lines that spell them.

use super::trivia;
use crate::document::tree::{Entry, Node, Style};
use crate::document::{is_unprintable, lines, yaml};
use crate::tree::Sides;

/// A block scalar taken apart: `|-`, and its lines with the indentation that they have.
pub struct BlockScalar {
    pub header: String,
    pub body: String,
    pub indent: usize,
}

impl BlockScalar {
    pub fn of(node: &Node<'_>, parent: usize) -> Option<BlockScalar> {
        let (first, body) = node
            .raw
            .split_once('\n')
            .filter(|_| node.style == Style::BlockScalar)?;
        let header = first.split([' ', '\t', '#']).next()?;
        let indent = Some(yaml::block_scalar_indent(header, body, parent))
            .filter(|indent| *indent < usize::MAX);
        Some(BlockScalar {
            header: header.to_owned(),
            body: body.to_owned(),
            indent: indent.unwrap_or(parent + 1),
        })
    }

    /// `text` as a literal scalar, if one can hold it without an indentation indicator.
    pub fn literal(text: &str) -> Option<BlockScalar> {
        let content = text.trim_end_matches('\n');
        let is_tame =
            !text.contains(|letter| is_unprintable(letter) && letter != '\n' && letter != '\t');
        let starts_flush = content
            .trim_start_matches('\n')
            .starts_with(|first| first != ' ' && first != '\t');
        let header = match text.len() - content.len() {
            0 => "|-",
            1 => "|",
            _ => "|+",
        };
        let body = if text.ends_with('\n') {
            text.to_owned()
        } else {
            format!("{text}\n")
        };
        (is_tame && starts_flush).then(|| BlockScalar {
            header: header.to_owned(),
            body,
            indent: 0,
        })
    }

    /// The line merge of the sides' own lines, which keeps how `>` scalars are wrapped, and the text that it reads as.
    pub fn merged(entries: Sides<Option<&Entry<'_>>>) -> Option<(BlockScalar, String)> {
        let scalars = entries.map(|entry| {
            entry
                .and_then(|entry| BlockScalar::of(&entry.node, entry.indent))
                .ok_or(())
        });
        let scalars = scalars.transpose().ok()?;
        let header = scalars
            .as_ref()
            .map(|scalar| Some(scalar.header.as_str()))
            .layout()?
            .to_owned();
        let bodies = scalars
            .as_ref()
            .map(|scalar| trivia::shift(&scalar.body, scalar.indent, 1, ' '));
        let body = lines::merge(bodies.as_ref().map(|body| &**body))?;
        let trial = format!("k: {}\n{body}", header.replace(char::is_numeric, "1"));
        let text = yaml::parse(&trial, 2)
            .ok()?
            .items()
            .next()?
            .get("k")?
            .as_str()?
            .to_owned();
        Some((
            BlockScalar {
                header,
                body,
                indent: 1,
            },
            text,
        ))
    }

    /// How much deeper than their parent the lines must stand, if the header says so.
    pub fn stated_step(&self) -> Option<usize> {
        self.header
            .chars()
            .find_map(|mark| mark.to_digit(10))
            .map(|step| step as usize)
    }
}

/// Merges three block scalars by their lines in the file. A folded paragraph is one line of text, but many of those.
pub fn merge_block_scalars(entries: Sides<Option<&Entry<'_>>>) -> Option<String> {
    BlockScalar::merged(entries).map(|(_, text)| text)
}
