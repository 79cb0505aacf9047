//! The outermost node of a file: its documents, with the comments above and below them.

use crate::document::layout::{CollectionFrame, LayoutPool, LeadingSpace};
use crate::document::spans::is_blank;
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeStyle};

/// The stream of a file's documents.
pub fn of_documents<'a>(text: &'a str, documents: Vec<NodeEntry<'a>>, footer: &'a str) -> Node<'a> {
    let frame = CollectionFrame {
        close: LeadingSpace::of_lines(footer),
        ..CollectionFrame::default()
    };
    Node::list(documents, NodeStyle::Stream, text).with_frame(frame, &mut LayoutPool::default())
}

/// The stream of a file that has one document.
pub fn of_one<'a>(
    text: &'a str,
    header: &'a str,
    mut document: EntryDraft<'a>,
    footer: &'a str,
) -> Node<'a> {
    document.layout.before = LeadingSpace::of_lines(header);
    of_documents(
        text,
        vec![document.finish(&mut LayoutPool::default())],
        footer,
    )
}

/// The stream of a text that has only comments, or nothing at all.
pub fn of_nothing(text: &str) -> Node<'_> {
    of_one(text, text, EntryDraft::of(empty_document()), "")
}

/// An empty document, which counts as a map with no keys yet.
pub fn empty_document() -> Node<'static> {
    Node::map(Vec::new(), NodeStyle::Block, "")
}

/// The length of the comments above a file's first entry that are about the whole file: up to the last blank line.
pub fn header_length(lines: &str) -> usize {
    let from_below = lines.split_inclusive('\n').rev();
    let of_entry = from_below.take_while(|line| !is_blank(line));
    lines.len() - of_entry.map(str::len).sum::<usize>()
}
