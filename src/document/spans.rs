//! Offsets and lines in a text.
//!
//! Every function here takes any offset, and returns an empty slice rather than panic. A wrong span
//! then shows as a merge that fails its check.

pub fn slice(text: &str, start: usize, end: usize) -> &str {
    text.get(start..end).unwrap_or_default()
}

/// The text from `start` on.
pub fn rest(text: &str, start: usize) -> &str {
    text.get(start..).unwrap_or_default()
}

/// The offset at which `part`, a slice of `text`, begins.
pub fn offset(text: &str, part: &str) -> usize {
    let distance = part.as_ptr().addr().saturating_sub(text.as_ptr().addr());
    distance.min(text.len())
}

/// The offset at which `part`, a slice of `text`, ends.
pub fn end_of(text: &str, part: &str) -> usize {
    offset(text, part) + part.len()
}

pub fn line_start(text: &str, at: usize) -> usize {
    let before = &text.as_bytes()[..at.min(text.len())];
    memchr::memrchr(b'\n', before).map_or(0, |feed| feed + 1)
}

/// The offset of the line feed that ends the line at `at`.
pub fn line_end(text: &str, at: usize) -> usize {
    let at = at.min(text.len());
    memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length)
}

pub fn next_line(text: &str, at: usize) -> usize {
    (line_end(text, at) + 1).min(text.len())
}

/// The text from `at` to the end of its line, without the line feed.
pub fn rest_of_line(text: &str, at: usize) -> &str {
    slice(text, at, line_end(text, at))
}

/// The number of spaces and tabs that a line begins with.
pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
