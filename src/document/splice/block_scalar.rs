//! YAML's `|` and `>` scalars, as the lines that spell them.

use std::collections::HashMap;

use super::indent::{Indent, shift};
use crate::document::parse::yaml::{self, scalars};
use crate::document::text::needs_escapes;
use crate::document::tree::{NodeEntry, NodeStyle};
use crate::tree::Sides;

/// A block scalar taken apart: `|-`, and its lines with the indentation that they have.
pub struct BlockScalar {
    pub header: String,
    pub body: String,
    pub indent: usize,
}

impl BlockScalar {
    /// The entry's value, if that is a block scalar.
    pub fn of(entry: &NodeEntry<'_>) -> Option<BlockScalar> {
        if entry.node.style != NodeStyle::BlockScalar {
            return None;
        }
        let (first, body) = entry.node.raw.split_once('\n')?;
        let header = first.split([' ', '\t', '#']).next()?;
        let parent = entry.layout().indent;
        Some(BlockScalar {
            header: header.to_owned(),
            body: body.to_owned(),
            indent: scalars::block_scalar_indent(header, body, parent).unwrap_or(parent + 1),
        })
    }

    /// `text` as a literal scalar, if one can hold it without an indentation indicator.
    pub fn literal(text: &str) -> Option<BlockScalar> {
        let first = text.trim_start_matches('\n').chars().next()?;
        if matches!(first, ' ' | '\t') || needs_escapes(text) {
            return None;
        }
        let (header, body) = match text.len() - text.trim_end_matches('\n').len() {
            0 => ("|-", format!("{text}\n")),
            1 => ("|", text.to_owned()),
            _ => ("|+", text.to_owned()),
        };
        Some(BlockScalar {
            header: header.to_owned(),
            body,
            indent: 0,
        })
    }

    /// The line merge of the sides' own lines, which keeps how `>` scalars are wrapped, and the text
    /// that it reads as.
    pub fn merged(
        entries: Sides<Option<&NodeEntry<'_>>>,
        merge: impl Fn(Sides<&str>) -> Option<String>,
    ) -> Option<(BlockScalar, String)> {
        let scalars = entries.map(|it| BlockScalar::of(it?)).all_present()?;
        let scalars = scalars.as_ref();
        let header = scalars.map(|scalar| Some(&scalar.header)).layout()?.clone();
        let to = Indent::spaces(1);
        let bodies = scalars.map(|scalar| shift(&scalar.body, scalar.indent, to));
        let body = merge(bodies.as_ref().map(|body| &**body))?;
        let text = yaml::read_block_scalar(&header, &body)?;
        let scalar = BlockScalar {
            header,
            body,
            indent: to.width,
        };
        Some((scalar, text))
    }

    /// `text` as a `>` scalar that is wrapped where live's is, and between new words where the
    /// target's is. Nothing if live's is no such scalar, or it would not read as `text`.
    pub fn refolded(entries: Sides<Option<&NodeEntry<'_>>>, text: &str) -> Option<BlockScalar> {
        let live = BlockScalar::of(entries.live?)?;
        let target = BlockScalar::of(entries.target?)?;
        if !live.header.starts_with('>') {
            return None;
        }
        let mut gaps = target.gaps();
        gaps.extend(live.gaps());
        let mut body = String::new();
        for (index, paragraph) in text.lines().enumerate() {
            // One line break would be folded into a space.
            if index > 0 && !paragraph.is_empty() {
                body.push('\n');
            }
            let mut previous = None;
            for word in paragraph.split_terminator(' ') {
                body +=
                    previous.map_or(" ", |previous| gaps.get(&(previous, word)).unwrap_or(&" "));
                body += word;
                previous = Some(word);
            }
            body.push('\n');
        }
        if yaml::read_block_scalar(&live.header, &body)? != text {
            return None;
        }
        Some(BlockScalar {
            header: live.header.clone(),
            body,
            indent: 1,
        })
    }

    /// The white space between each two words, at an indentation of one.
    fn gaps(&self) -> HashMap<(&str, &str), &'static str> {
        let mut gaps = HashMap::new();
        let mut previous = None;
        for line in self.body.lines() {
            for (index, word) in line.split_whitespace().enumerate() {
                let gap = if index == 0 { "\n " } else { " " };
                gaps.extend(
                    previous
                        .replace(word)
                        .map(|previous| ((previous, word), gap)),
                );
            }
        }
        gaps
    }

    /// The indentation of the lines, counted from their parent's, if the header states it.
    pub fn stated_step(&self) -> Option<usize> {
        scalars::stated_step(&self.header)
    }
}
