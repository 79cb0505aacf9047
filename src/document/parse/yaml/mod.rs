//! Parses YAML into the tree.

mod builder;
pub mod scalars;

use crate::document::error::ParseFault;
use crate::document::spans::{line_start, offset, rest_of_line};
use crate::document::tree::Node;
pub use builder::ParseDepth;
use builder::YamlBuilder;

/// The most lines of one front matter that may be read leniently; each costs another parse.
const MOST_REPAIRS: usize = 32;

pub(super) fn parse(text: &str, nesting: usize, keep: ParseDepth) -> Result<Node<'_>, ParseFault> {
    YamlBuilder::new(text, text, &[], nesting).stream(keep)
}

/// Parses front matter, where a value with an unquoted `: ` is read as the rest of its line.
pub(super) fn parse_leniently(text: &str, nesting: usize) -> Result<Node<'_>, ParseFault> {
    let mut masked = text.to_owned();
    let mut repaired = Vec::new();
    loop {
        let fault = match YamlBuilder::new(text, &masked, &repaired, nesting)
            .stream(ParseDepth::Everything)
        {
            Ok(node) => return Ok(node),
            Err(fault) => fault,
        };
        let line = rest_of_line(text, line_start(text, fault.offset));
        let Some(value) = value_with_colon(line) else {
            return Err(fault);
        };
        let start = offset(text, value);
        if repaired.contains(&start) || repaired.len() == MOST_REPAIRS {
            return Err(fault);
        }
        // A stand-in of the same length keeps every offset true to the real text.
        masked.replace_range(start..start + value.len(), &"x".repeat(value.len()));
        repaired.push(start);
    }
}

/// The unquoted value of a `key: value` line, if YAML would find another key in it.
fn value_with_colon(line: &str) -> Option<&str> {
    let value = line.split_once(": ")?.1.trim();
    let has_colon = value.contains(": ") || value.ends_with(':');
    (has_colon && !value.starts_with(['"', '\'', '{'])).then_some(value)
}

/// The string that a block scalar spells, whose lines are indented by one space.
pub fn read_block_scalar(header: &str, body: &str) -> Option<String> {
    let text = format!("k: {}\n{body}", header.replace(char::is_numeric, "1"));
    let stream = parse(&text, 2, ParseDepth::Everything).ok()?;
    let value = stream.items().next()?.get("k")?;
    value.as_str().map(str::to_owned)
}
