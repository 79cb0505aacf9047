//! Reads a prompt's front matter, and refuses any that tools could read differently.
//!
//! Claude Code ends it at the first `---`, even inside a line, and drops all of it if it does not parse. Either would
//! lift a limit by a change to nothing but the description.

use std::collections::HashSet;

use super::file::{Unparsable, parse_fields};
use crate::document::{DataValue, FileFormat};
use crate::limits::Limits;

const FENCE: &str = "---";

/// The start of a text that some tool may take for front matter, with its fences. Empty if there is none.
pub fn span(text: &str) -> &str {
    match text.trim_start().strip_prefix(FENCE) {
        Some(rest) if rest.contains(FENCE) => {
            let after = rest.split_once("\n---\n").map_or("", |(_, body)| body);
            &text[..text.len() - after.len()]
        }
        _ => "",
    }
}

/// The fields of a Markdown text's front matter, if it has any.
pub fn fields(text: &str, limits: Limits) -> Result<Option<DataValue>, Unparsable> {
    if span(text).is_empty() {
        return Ok(None);
    }
    let mut pieces = text.splitn(3, FENCE);
    let (Some(""), Some(yaml), Some(body)) = (pieces.next(), pieces.next(), pieces.next()) else {
        return Err(Unparsable);
    };
    let ends_line = |rest: &str| rest.trim_start_matches([' ', '\t']).starts_with('\n');
    if !ends_line(yaml) || !yaml.ends_with('\n') || !ends_line(body) {
        return Err(Unparsable);
    }
    let fields = parse_fields(FileFormat::Yaml, yaml, limits)
        .or_else(|_| parse_fields(FileFormat::Yaml, &with_values_quoted(yaml), limits))?;
    let keys: HashSet<&str> = match &fields {
        DataValue::Map(entries) => entries.iter().map(|(key, _)| key.as_str()).collect(),
        _ => HashSet::new(),
    };
    // A reader that goes by lines finds a key on each of these, even inside what is one quoted value to YAML.
    let key_lines = yaml.lines().filter(|line| starts_entry(line)).count();
    if key_lines != keys.len() {
        return Err(Unparsable);
    }
    Ok((!keys.is_empty()).then_some(fields))
}

fn starts_entry(line: &str) -> bool {
    !line.is_empty() && !line.starts_with([' ', '\t', '#', '-'])
}

/// Quotes values such as `Use when: asked` and `[a] [b]`. Claude Code accepts them, but only at the top level.
fn with_values_quoted(yaml: &str) -> String {
    let needs_quotes = |value: &str| {
        let has_colon = value.contains(": ") || value.ends_with(':');
        value.starts_with(['[', '{', '`', '@', '*'])
            || (has_colon && !value.starts_with(['"', '\'']))
    };
    let lines = yaml.lines().map(|line| match line.split_once(": ") {
        Some((key, value)) if starts_entry(line) && needs_quotes(value.trim()) => {
            format!("{key}: '{}'\n", value.trim().replace('\'', "''"))
        }
        _ => format!("{line}\n"),
    });
    lines.collect()
}
