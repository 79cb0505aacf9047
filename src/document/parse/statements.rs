//! Reads what `.env` and INI files have in common: statements that begin a line, with comments between.

use super::stream;
use crate::document::error::{FaultCause, ParseFault};
use crate::document::layout::{LayoutPool, LeadingSpace};
use crate::document::spans::{end_of, indent_of, next_line, offset, rest, rest_of_line, slice};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeStyle};

/// Goes through a file statement by statement.
pub struct StatementReader<'a> {
    pub text: &'a str,
    comment_marks: &'static [char],
    /// The comments at the top that are about the whole file.
    header: &'a str,
    /// The start of the line after the last statement.
    cursor: usize,
    pub pool: LayoutPool<'a>,
}

impl<'a> StatementReader<'a> {
    pub fn new(text: &'a str, comment_marks: &'static [char]) -> Self {
        let mut statements = StatementReader {
            text,
            comment_marks,
            header: "",
            cursor: 0,
            pool: LayoutPool::default(),
        };
        let first = statements.next_line().unwrap_or(rest(text, text.len()));
        statements.cursor = stream::header_length(slice(text, 0, offset(text, first)));
        statements.header = slice(text, 0, statements.cursor);
        statements
    }

    /// Whether a line is neither blank nor a comment.
    pub fn is_content(&self, line: &str) -> bool {
        let line = line.trim_start();
        !line.is_empty() && !line.starts_with(self.comment_marks)
    }

    /// The line on which the next statement begins, without its line feed.
    pub fn next_line(&self) -> Option<&'a str> {
        let mut lines = rest(self.text, self.cursor).split('\n');
        lines.find(|line| self.is_content(line))
    }

    /// Gives the statement that begins on `line` its comments and spacing, and moves past it.
    pub fn take(&mut self, line: &'a str, statement: &mut EntryDraft<'a>) {
        let end = end_of(self.text, statement.whole);
        let layout = &mut statement.layout;
        layout.indent = indent_of(line);
        layout.before = LeadingSpace {
            breaks: true,
            lines: slice(self.text, self.cursor, offset(self.text, line)),
            space: slice(line, 0, layout.indent),
        };
        layout.trail = rest_of_line(self.text, end);
        self.cursor = next_line(self.text, end);
    }

    /// Refuses a line that is no statement. All but a conflict marker may be valid in another dialect.
    pub fn unknown(&self, line: &str, message: &str) -> ParseFault {
        let at = offset(self.text, line);
        if line.starts_with("<<<<<<<") {
            ParseFault::new(at, "a conflict marker stands here")
        } else {
            ParseFault::new(at, message).with_cause(FaultCause::OtherDialect)
        }
    }

    /// The file, whose top level has these entries.
    pub fn finish(self, entries: Vec<NodeEntry<'a>>) -> Node<'a> {
        let root = EntryDraft::of(Node::map(entries, NodeStyle::Table, ""));
        stream::of_one(self.text, self.header, root, rest(self.text, self.cursor))
    }
}
