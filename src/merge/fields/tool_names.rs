//! Merges a front matter's `allowed-tools: Read, Bash(git diff:*)` as the list that it is.

use crate::document::{DataValue, FileFormat, Node, Syntax};
use crate::merge::align::{self, arranged_items, leading_side, orders};
use crate::merge::decide::is_two_sided;
use crate::merge::model::Address;
use crate::tree::{Side, Sides};

const KEYS: [&str; 4] = [
    "allowed-tools",
    "tools",
    "disallowed-tools",
    "disallowedTools",
];

/// Whether a string at this address lists tools.
pub fn is_tool_list(address: &Address) -> bool {
    let is_tools_key = matches!(&address.steps[..], [key] if KEYS.contains(&key.name.as_str()));
    is_tools_key && FileFormat::of(&address.file) == Some(FileFormat::Markdown)
}

/// The names in such a string; none if it is not just a list of names.
pub fn names(text: &str) -> Vec<&str> {
    ToolList::parse(text)
        .map(|list| list.names)
        .unwrap_or_default()
}

/// Both sides' changes, unless they clash as they would in a list. A new name that `is_deleted` stays away.
pub fn merge(
    address: &Address,
    texts: Sides<&str>,
    is_deleted: impl Fn(&str) -> bool,
) -> Option<String> {
    let lists = texts.map(ToolList::parse).all_present()?;
    let nodes = lists.as_ref().map(ToolList::to_node);
    let all = nodes.as_ref().map(Node::entries);
    let rows = align::by_element(address, all, align::ListKind::Plain, |_| false)?;
    if rows.iter().any(|row| row.clash.is_some()) || is_two_sided(orders(&rows)) {
        return None;
    }
    let mut names = Vec::new();
    for index in arranged_items(&rows, all, leading_side(&rows)) {
        let row = rows[index];
        let name = row.entries(all).present().next()?.node.text()?;
        if row.survives() && !(row.is_only_on(Side::Target) && is_deleted(name)) {
            names.push(name);
        }
    }
    // To its readers an empty list may mean every tool, which neither side asked for.
    if names.is_empty() {
        return None;
    }
    let separators = lists.map(|list| list.separator);
    let separator = separators.layout().or(separators.installed);
    Some(names.join(separator.unwrap_or(", ")))
}

struct ToolList<'t> {
    names: Vec<&'t str>,
    /// The text between the first two names.
    separator: Option<&'t str>,
}

impl<'t> ToolList<'t> {
    /// Splits at the commas outside brackets, or at the spaces if it has no comma. `None` if it is no list of names.
    fn parse(text: &'t str) -> Option<Self> {
        let text = text.trim();
        let mut names = split_outside_brackets(text, |letter| letter == ',')?;
        if names.len() == 1 {
            names = split_outside_brackets(text, char::is_whitespace)?;
        }
        let has_sentence = names.iter().any(|name| {
            let tool = name.split('(').next().unwrap_or(name);
            tool.contains(char::is_whitespace) || *name == "*"
        });
        if names.is_empty() || has_sentence {
            return None;
        }
        let separator = match names[..] {
            [first, second, ..] => {
                let rest = &text[text.find(first)? + first.len()..];
                Some(&rest[..rest.find(second)?])
            }
            _ => None,
        };
        Some(ToolList { names, separator })
    }

    fn to_node(&self) -> Node<'static> {
        let names = self
            .names
            .iter()
            .map(|name| DataValue::String((*name).into()));
        DataValue::List(names.collect()).to_node(Syntax::Yaml)
    }
}

/// The parts that are not empty, trimmed. None if the brackets do not pair up.
fn split_outside_brackets(text: &str, is_separator: fn(char) -> bool) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    let mut depth = 0usize;
    let mut start = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            _ if depth == 0 && is_separator(letter) => {
                parts.push(text[start..at].trim());
                start = at + letter.len_utf8();
            }
            _ => {}
        }
    }
    if depth > 0 {
        return None;
    }
    parts.push(text[start..].trim());
    parts.retain(|part| !part.is_empty());
    Some(parts)
}
