//! Makes text from files safe to show: nothing in it can steer a terminal, or hide from the reader.

use std::fmt::Display;

use crate::document::is_unprintable;
use crate::risk::is_hidden;

/// Escapes text for one line.
pub fn safe(text: impl Display) -> String {
    escaped(&text.to_string(), &[], as_code_point)
}

/// Like [`safe`], but lines and tabs stay.
pub fn safe_lines(text: &str) -> String {
    escaped(text, &['\n', '\t'], as_code_point)
}

/// Escapes the characters that JSON allows raw but a terminal is not safe with. The value stays the same.
pub fn safe_json(json: &str) -> String {
    escaped(json, &['\n'], as_json_escape)
}

fn escaped(text: &str, kept: &[char], escape: fn(char) -> String) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        let is_unsafe = is_unprintable(letter) || is_hidden(text, at, letter);
        if is_unsafe && !kept.contains(&letter) {
            out += &escape(letter);
        } else {
            out.push(letter);
        }
    }
    out
}

fn as_code_point(letter: char) -> String {
    match u32::from(letter) {
        0x0a => "\\n".to_owned(),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

fn as_json_escape(letter: char) -> String {
    let mut units = [0; 2];
    let units = letter.encode_utf16(&mut units);
    units.iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
