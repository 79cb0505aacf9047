//! YAML output that knows when it ends in a block scalar, which would swallow the wrong lines.

use super::block_scalar::BlockScalar;
use crate::document::spans::is_blank;

#[derive(Default)]
pub struct YamlOutput {
    pub text: String,
    /// The block scalar that the text ends in.
    pub open: Option<OpenScalar>,
}

#[derive(Clone, Copy)]
pub struct OpenScalar {
    indent: usize,
    keeps_blank_lines: bool,
    /// Whether it has neither text nor a stated indentation, so that no line of spaces can be part of it.
    is_empty: bool,
}

impl OpenScalar {
    /// A scalar whose lines were written with this indentation.
    pub fn of(scalar: &BlockScalar, indent: usize) -> OpenScalar {
        OpenScalar {
            indent,
            keeps_blank_lines: scalar.header.contains('+'),
            is_empty: scalar.body.is_empty() && scalar.stated_step().is_none(),
        }
    }

    /// Whether a tab ends the scalar. A tab is no indentation, so a line that has one before the scalar's text would
    /// begin is not one of its blank lines.
    fn is_ended_by_tab(self, line: &str) -> bool {
        let indent = if self.is_empty {
            self.indent.min(1)
        } else {
            self.indent
        };
        line.bytes().take(indent).find(|byte| *byte != b' ') == Some(b'\t')
    }

    /// The part of a blank line that can be written without changing the scalar.
    fn harmless_blank(self, line: &str) -> &str {
        if self.keeps_blank_lines {
            ""
        } else if !self.is_empty && line.trim_end_matches('\n').len() > self.indent {
            "\n"
        } else {
            line
        }
    }
}

impl YamlOutput {
    pub fn push(&mut self, text: &str) {
        if !text.is_empty() {
            self.open = None;
            self.text += text;
        }
    }

    /// Adds comments and blank lines, adjusted so that none becomes part of a block scalar above.
    pub fn push_comments(&mut self, comments: &str, column: usize) {
        for line in comments.split_inclusive('\n') {
            let spaces = line.len() - line.trim_start_matches(' ').len();
            match self.open {
                Some(open) if open.keeps_blank_lines && open.is_ended_by_tab(line) => {
                    self.push(line);
                }
                Some(open) if is_blank(line) => self.text += open.harmless_blank(line),
                Some(open) if spaces >= open.indent => {
                    self.push(&" ".repeat(column));
                    self.push(line.trim_start());
                }
                _ => self.push(line),
            }
        }
    }
}
