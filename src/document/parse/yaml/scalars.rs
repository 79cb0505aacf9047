//! Finds the types of YAML's plain scalars, and the extent of its block scalars.

use std::borrow::Cow;

use crate::document::spans::{line_start, next_line, slice};
use crate::document::tree::{Node, NodeKind, NodeStyle};

/// An unquoted scalar, whose lines fold to `text`.
pub fn plain<'a>(text: Cow<'a, str>, raw: &'a str) -> Node<'a> {
    match plain_kind(raw) {
        NodeKind::Null => Node::plain(NodeKind::Null, raw),
        NodeKind::Bool => Node::scalar(
            NodeKind::Bool,
            raw.to_ascii_lowercase(),
            NodeStyle::Plain,
            raw,
        ),
        kind => Node::scalar(kind, text, NodeStyle::Plain, raw),
    }
}

/// Whether YAML 1.1 and 1.2 both take `text`, unquoted, for a string.
pub fn is_plain_string(text: &str) -> bool {
    plain_kind(text) == NodeKind::String
}

/// The type of a plain scalar, going by YAML 1.2's core schema first.
fn plain_kind(text: &str) -> NodeKind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => NodeKind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => NodeKind::Bool,
        _ if is_number(text) => NodeKind::Number,
        _ if has_type_in_yaml_1_1(text) => NodeKind::Ambiguous,
        _ => NodeKind::String,
    }
}

fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return false;
    }
    if let Some(digits) = text.strip_prefix("0x") {
        return is_digits(digits, 16);
    }
    if let Some(digits) = text.strip_prefix("0o") {
        return is_digits(digits, 8);
    }
    text.parse::<f64>().is_ok()
        || matches!(
            unsigned,
            ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
        )
}

fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix))
}

/// Whether PyYAML reads one of YAML 1.2's plain strings as a boolean, a number or a date.
fn has_type_in_yaml_1_1(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return is_number_in_yaml_1_1(unsigned) || is_timestamp(text);
    }
    matches!(
        text,
        "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF"
    )
}

/// YAML 1.1 also has `1_000`, `0b101`, `-0x1F`, and `12:30` in base 60.
fn is_number_in_yaml_1_1(unsigned: &str) -> bool {
    let digits = unsigned.replace('_', "");
    if let Some(bits) = digits.strip_prefix("0b") {
        return is_digits(bits, 2);
    }
    let Some((first, sixtieths)) = digits.split_once(':') else {
        return is_number(&digits);
    };
    let (sixtieths, is_rest_valid) = match sixtieths.split_once('.') {
        Some((whole, fraction)) => (whole, fraction.is_empty() || is_digits(fraction, 10)),
        None => (sixtieths, !first.starts_with('0')),
    };
    is_rest_valid && is_digits(first, 10) && sixtieths.split(':').all(is_sixtieth)
}

fn is_sixtieth(digits: &str) -> bool {
    matches!(
        digits.as_bytes(),
        [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']
    )
}

/// `2001-12-14`, alone or with a time of day.
fn is_timestamp(text: &str) -> bool {
    let Some((date, time)) = text.split_once(['T', 't', ' ', '\t']) else {
        return text.len() == "2001-12-14".len() && is_three_numbers(text, '-', 4);
    };
    let zoned = time.trim_start().split(['.', 'Z', '+', '-']);
    let clock = zoned.into_iter().next().unwrap_or_default().trim_end();
    is_three_numbers(date, '-', 4) && is_three_numbers(clock, ':', 1)
}

fn is_three_numbers(text: &str, separator: char, least_first_digits: usize) -> bool {
    let parts: Vec<&str> = text.split(separator).collect();
    parts.len() == 3
        && parts[0].len() >= least_first_digits
        && parts.iter().all(|part| is_digits(part, 10))
}

/// The indentation that a block scalar's header states, counted from its parent's.
pub fn stated_step(header: &str) -> Option<usize> {
    let digit = header.chars().find_map(|mark| mark.to_digit(10))?;
    Some(digit as usize)
}

/// The indentation of a block scalar's lines, or `None` if it has neither text nor a stated step.
pub fn block_scalar_indent(header: &str, body: &str, parent: usize) -> Option<usize> {
    if let Some(step) = stated_step(header) {
        return Some(parent + step);
    }
    body.lines()
        .find_map(|line| line.bytes().position(|byte| byte != b' '))
}

/// The offset at which a block scalar's own lines end. The blank ones after it are layout, unless `+` keeps them.
pub fn block_scalar_end(
    text: &str,
    header: &str,
    body: usize,
    reported_end: usize,
    parent: usize,
) -> usize {
    let last_line = line_start(text, reported_end);
    let mut end = if is_spaces(slice(text, last_line, reported_end)) {
        body.max(last_line)
    } else {
        body.max(next_line(text, reported_end))
    };
    if header.contains('+') {
        return end;
    }
    let indent = block_scalar_indent(header, slice(text, body, end), parent);
    while end > body {
        let start = line_start(text, end - 1);
        let line = slice(text, start, end - 1);
        if !is_spaces(line) || indent.is_some_and(|indent| line.len() > indent) {
            break;
        }
        end = start;
    }
    end
}

fn is_spaces(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each was checked with PyYAML 6's `safe_load`.
    #[test]
    fn strings_that_need_quotes_are_told_from_those_that_do_not() {
        let typed = "no|OFF|Yes|12:30|-1:02:03|0:30.5|1_000|1_0.5|0b101|-0x1F|2024-01-31\
            |2001-12-14T21:59:43.10-05:00|2001-1-4 1:59:43 Z|1.0|~";
        for text in typed.split('|') {
            assert!(!is_plain_string(text), "{text}");
        }
        let strings =
            "y|nO|none|8080:80|12:60|09:30|1.2.3|0b2|1_x|2024-1-31|2024-01-31 later|3 tries";
        for text in strings.split('|') {
            assert!(is_plain_string(text), "{text}");
        }
    }
}
