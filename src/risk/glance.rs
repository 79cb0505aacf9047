//! Tells, without parsing a file, which of its text could hold a risky field. An install looks at
//! every file of a bundle, and most have no key that a rule is about.

use memchr::memmem;

use super::file::File;
use super::hidden::is_invisible;
use super::{access, code, origins};
use crate::document::Format;

/// A smaller file is parsed whole, or not at all.
const SMALLEST_NARROWED: usize = 64 << 10;

/// How much of a file must be parsed.
pub enum Telling {
    Nothing,
    /// These top-level entries of a large YAML file.
    Entries(String),
    All,
}

/// Leaves out only what no rule about fields can apply to, in the target's copy of a file.
pub fn telling(file: &File<'_>) -> Telling {
    let text = file.new_text.as_str();
    let is_telling = match file.format() {
        None => false,
        Some(_) if code::is_server_file(file) => true,
        Some(Format::Json) => has_telling_words(text) || has_telling_escape(text),
        Some(Format::Yaml) if text.len() >= SMALLEST_NARROWED => return telling_entries(text),
        Some(Format::Yaml) => is_telling_yaml(text),
        Some(Format::Markdown) => {
            text.starts_with("---") && is_telling_yaml(text.split("\n---").next().unwrap_or(text))
        }
        Some(_) => true,
    };
    if is_telling {
        Telling::All
    } else {
        Telling::Nothing
    }
}

/// A generated manifest is mostly one entry that lists its commands.
fn telling_entries(text: &str) -> Telling {
    let bytes = text.as_bytes();
    if memmem::find(bytes, b"\n---").is_some() {
        return Telling::All;
    }
    let line_starts = memchr::memchr_iter(b'\n', bytes).map(|newline| newline + 1);
    let key_starts = line_starts.filter(|at| bytes.get(*at).is_some_and(u8::is_ascii_alphabetic));
    let mut kept = String::new();
    let mut start = 0;
    for end in key_starts.chain([text.len()]) {
        let entry = &text[start..end];
        if is_telling_yaml(entry) {
            kept += entry;
        }
        start = end;
    }
    Telling::Entries(kept)
}

fn is_telling_yaml(text: &str) -> bool {
    has_telling_words(text) || has_telling_escape(text) || has_indirect_key(text)
}

fn has_telling_words(text: &str) -> bool {
    if memmem::find(text.as_bytes(), origins::GIT_PREFIX.as_bytes()).is_some() {
        return true;
    }
    // Most keys come again and again, so the last one of each slot is not looked up twice.
    let mut seen = [""; 64];
    keys(text).any(|key| {
        let last_letter = key.bytes().next_back().unwrap_or_default();
        let slot = (key.len() * 7 + usize::from(last_letter)) % seen.len();
        std::mem::replace(&mut seen[slot], key) != key
            && (access::is_about(key) || code::is_about(key) || origins::is_about(key))
    })
}

/// Every word that stands before a colon, which includes every key that is written plainly.
fn keys(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr_iter(b':', text.as_bytes()).map(|colon| {
        let before = text[..colon].trim_ascii_end();
        let before = before.strip_suffix(['"', '\'']).unwrap_or(before);
        let word = before.bytes().rev().take_while(|byte| is_in_word(*byte));
        &before[before.len() - word.count()..]
    })
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// An escape can spell part of a key, of `git+`, or a hidden character.
fn has_telling_escape(text: &str) -> bool {
    memchr::memchr_iter(b'\\', text.as_bytes()).any(|at| {
        let backslashes = text[..=at].bytes().rev().take_while(|byte| *byte == b'\\');
        let escape = &text[at + 1..];
        if escape.starts_with('\\') || backslashes.count() % 2 == 0 {
            return false;
        }
        match escape.bytes().next() {
            Some(b'u') => match escaped_character(escape) {
                Some('+') => text[..at].ends_with("git"),
                Some(letter) => is_invisible(letter) || u8::try_from(letter).is_ok_and(is_in_word),
                None => true,
            },
            Some(letter) => b"0abevxUN\r\n".contains(&letter),
            None => false,
        }
    })
}

/// The character of `u` and four digits. None for half of a surrogate pair.
fn escaped_character(escape: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(escape.get(1..5)?, 16).ok()?)
}

/// In YAML, `?` starts a key that no colon need follow, and an anchor can stand for one.
fn has_indirect_key(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'?', b'&', bytes).any(|at| {
        let previous = text[..at].trim_end_matches([' ', '\t']).bytes().next_back();
        let may_start_key = previous.is_none_or(|byte| b"\n\r-{[,?:".contains(&byte));
        // An anchor may also follow a tag.
        let starts_word = at > 0 && bytes[at - 1].is_ascii_whitespace();
        let is_anchor = bytes[at] == b'&' && bytes.get(at + 1) != Some(&b' ');
        may_start_key || (is_anchor && starts_word)
    })
}
