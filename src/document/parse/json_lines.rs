//! Parses JSON Lines into the tree: one list, with an item for each record.

use super::{json, stream};
use crate::document::error::{FaultCause, ParseFault};
use crate::document::layout::{LayoutPool, LeadingSpace};
use crate::document::spans::{end_of, offset, rest, slice};
use crate::document::tree::{EntryDraft, Node, NodeStyle};

pub fn parse(text: &str, nesting: usize) -> Result<Node<'_>, ParseFault> {
    let mut pool = LayoutPool::default();
    let mut records = Vec::new();
    let mut after_previous = 0;
    for ended in text.split_inclusive('\n') {
        let start = offset(text, ended);
        let line = ended.trim_end_matches('\n');
        // This is how `jq` writes records unless it is told otherwise.
        if matches!(line.trim(), "{" | "[") {
            let message = "this record does not stand on one line";
            return Err(ParseFault::new(start, message).with_cause(FaultCause::OtherDialect));
        }
        let parsed = json::parse_value(line, nesting, &mut pool);
        let Some(mut record) = parsed.map_err(|fault| fault.after(start))? else {
            continue;
        };
        record.layout.before = LeadingSpace {
            breaks: true,
            lines: slice(text, after_previous, start),
            space: slice(line, 0, offset(line, record.whole)),
        };
        record.layout.trail = rest(line, end_of(line, record.whole));
        records.push(record.finish(&mut pool));
        after_previous = start + ended.len();
    }
    let (body, footer) = text.split_at(after_previous);
    let list = Node::list(records, NodeStyle::Records, body);
    Ok(stream::of_one(text, "", EntryDraft::of(list), footer))
}
