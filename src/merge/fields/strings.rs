//! Combines both sides' changes to a string, or suggests a value where they overlap.

use super::{tool_names, versions};
use crate::document::{BlockScalar, DataValue};
use crate::merge::decide::DeletionLog;
use crate::merge::model::Address;
use crate::merge::render::FieldSides;
use crate::merge::text::{self, TextGenre};
use crate::tree::Sides;

/// The three strings, if every side has one that is not tagged as something else.
fn texts(field: FieldSides<'_>) -> Option<Sides<&str>> {
    let untagged = field.filter(|entry| entry.node.tag().is_empty());
    untagged.map(|entry| entry?.node.as_str()).all_present()
}

/// Whether a string is a key or certificate, whose lines mean nothing apart.
fn is_one_value(texts: Sides<&str>) -> bool {
    texts.live.starts_with("-----BEGIN")
}

/// Whether the target brings back to a list of tools one that the operator deleted.
pub fn restores_a_tool(address: &Address, field: FieldSides<'_>, deletions: &DeletionLog) -> bool {
    let Some(texts) = texts(field) else {
        return false;
    };
    let is_deleted = |name: &&str| deletions.has_element(address, name);
    tool_names::is_tool_list(address) && tool_names::names(texts.target).iter().any(is_deleted)
}

/// The string with both sides' changes, if they do not overlap.
pub fn combine(
    address: &Address,
    field: FieldSides<'_>,
    deletions: &DeletionLog,
) -> Option<String> {
    let texts = texts(field)?;
    if is_one_value(texts) {
        return None;
    }
    if tool_names::is_tool_list(address) {
        return tool_names::merge(address, texts, |name| deletions.has_element(address, name));
    }
    let genre = genre(address, texts);
    if is_text(texts, genre)
        && let Some(merged) = text::merge(texts, genre)
    {
        return Some(merged);
    }
    // A folded paragraph is one line of text, but several in the file.
    if field.live?.node.raw.starts_with('>') {
        return BlockScalar::merged(field, |lines| text::merge(lines, genre)).map(|(_, text)| text);
    }
    None
}

/// A value that may settle a conflict, though it is too uncertain to be written unasked.
pub fn suggest(address: &Address, field: FieldSides<'_>) -> Option<DataValue> {
    if let Some(higher) = versions::higher(address, &field.live?.node, &field.target?.node) {
        return Some(higher.into());
    }
    let texts = texts(field)?;
    let genre = genre(address, texts);
    if is_one_value(texts) || tool_names::is_tool_list(address) || !is_text(texts, genre) {
        return None;
    }
    text::suggest(texts, genre).map(DataValue::String)
}

fn genre(address: &Address, texts: Sides<&str>) -> TextGenre {
    match address.steps.last() {
        _ if address.section.is_some() => TextGenre::Prose,
        Some(step) => TextGenre::of_string(&step.name, texts),
        None => TextGenre::of_string("", texts),
    }
}

/// Whether a string is prose or has several lines, and so can be merged in parts.
fn is_text(texts: Sides<&str>, genre: TextGenre) -> bool {
    genre == TextGenre::Prose || texts.into_array().iter().any(|text| text.contains('\n'))
}
