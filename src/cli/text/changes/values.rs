//! One side's value of a change, as text.

use crate::cli::escape::{safe, safe_lines};
use crate::document::DataValue;
use crate::merge::{Change, Reason};

/// Whether a value is a string of several lines.
pub fn has_lines(value: &DataValue) -> bool {
    matches!(value, DataValue::String(text) if text.contains('\n'))
}

/// Whether the values are a file's content, and not a field's.
pub fn is_whole_file(change: &Change) -> bool {
    let is_about_the_file = matches!(
        change.reason,
        Reason::Mode | Reason::Renamed | Reason::Reordered | Reason::BothReordered
    );
    change.address.is_file() && !is_about_the_file
}

/// A value as JSON on one line, unless quotes would change its meaning.
pub fn on_one_line(value: Option<&DataValue>) -> String {
    match value {
        Some(DataValue::Ambiguous(text)) => safe(text),
        Some(value) => safe(value.to_json()),
        None => "(absent)".to_owned(),
    }
}

/// A value as text that is not yet escaped: a string as it is, and anything else as indented JSON.
pub fn plain_text(value: &DataValue) -> String {
    match value {
        DataValue::String(text) | DataValue::Ambiguous(text) => text.clone(),
        other => serde_json::to_string_pretty(other).unwrap_or_default(),
    }
}

/// A value as whole, escaped lines. An absent one has none.
pub fn as_lines(value: Option<&DataValue>) -> String {
    let mut text = safe_lines(&value.map(plain_text).unwrap_or_default());
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Tags such as ` [runs-code]`, to follow a change's reason. Empty for a change with no risk.
pub fn risk_tags(change: &Change) -> String {
    change
        .risks()
        .iter()
        .map(|risk| format!(" [{}]", risk.name()))
        .collect()
}
