//! Finds, without parsing a file, which of its text could hold a field that a rule is about. An install looks at
//! every file of a bundle, and most have no such key.

use std::sync::LazyLock;

use memchr::memmem;

use super::file::FilePair;
use super::hidden::is_invisible;
use super::{access, code, front_matter, sources};
use crate::document::FileFormat;

/// The size from which a file is parsed in part. A smaller one is parsed whole, or not at all.
const SMALLEST_NARROWED: usize = 64 << 10;

/// The letters of every key that a rule is about, backwards, sorted into slots by their last two.
/// Nearly every other key is ruled out by an empty slot.
static RULE_KEYS: LazyLock<Vec<Vec<Vec<u8>>>> = LazyLock::new(|| {
    let keys = [access::rule_keys(), code::rule_keys(), sources::rule_keys()];
    let mut slots = vec![Vec::new(); SLOTS_PER_LETTER * SLOTS_PER_LETTER];
    for key in keys.concat() {
        let letters = letters_before(key.as_bytes());
        slots[slot_of(letters.clone())].push(letters.collect());
    }
    slots
});
const SLOTS_PER_LETTER: usize = 32;

/// Spares the parsing of the target's copy of a file, or of those parts of it that no rule about fields can apply to.
pub fn skip_irrelevant_fields(file: &FilePair<'_>) {
    let text = file.new.text.as_str();
    let is_relevant = match file.format() {
        None => false,
        Some(_) if code::runs_by_name(file) => true,
        Some(FileFormat::Json) => has_rule_key(text) || has_relevant_escape(text),
        // The entries of several documents would not parse as one.
        Some(FileFormat::Yaml) if text.len() >= SMALLEST_NARROWED => {
            if memmem::find(text.as_bytes(), b"\n---").is_none() {
                file.new.take_fields_from(&relevant_entries(text));
            }
            return;
        }
        Some(FileFormat::Yaml) => is_relevant_yaml(text),
        Some(FileFormat::Markdown) => is_relevant_yaml(front_matter::span(text)),
        Some(_) => true,
    };
    if !is_relevant {
        file.new.take_fields_from("");
    }
}

/// The entries of a large YAML file that may matter. A generated manifest is mostly one entry that lists its
/// commands, so such an entry is narrowed too.
fn relevant_entries(text: &str) -> String {
    let mut kept = String::new();
    for entry in entries(text, 0) {
        match below_irrelevant_key(entry) {
            Some((key_line, body)) => {
                kept += key_line;
                let inner = entries(body, indentation(body));
                kept.extend(inner.filter(|entry| is_relevant_yaml(entry)));
            }
            None if is_relevant_yaml(entry) => kept += entry,
            None => {}
        }
    }
    kept
}

/// Cuts `text` before each line that has a letter after exactly `indentation` spaces.
fn entries(text: &str, indentation: usize) -> impl Iterator<Item = &str> {
    let line_starts = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
    let key_starts = line_starts.filter(move |at| {
        let line = &text[*at..];
        let key = line.trim_start_matches(' ');
        line.len() - key.len() == indentation && key.starts_with(|c: char| c.is_ascii_alphabetic())
    });
    let mut start = 0;
    key_starts.chain([text.len()]).map(move |end| {
        let entry = &text[start..end];
        start = end;
        entry
    })
}

/// The first line and the rest of a large entry, if that line is only a key that no rule is about.
fn below_irrelevant_key(entry: &str) -> Option<(&str, &str)> {
    let (key, _) = entry.split_once(":\n")?;
    let (key_line, body) = entry.split_at(key.len() + ":\n".len());
    let is_irrelevant = key.bytes().all(is_in_word) && !has_rule_key(key_line);
    (entry.len() >= SMALLEST_NARROWED && is_irrelevant).then_some((key_line, body))
}

/// The indentation of the first line that is neither blank nor a comment.
fn indentation(text: &str) -> usize {
    let mut lines = text.lines();
    let first = lines.find(|line| !matches!(line.trim_start().bytes().next(), None | Some(b'#')));
    first.map_or(0, |line| line.len() - line.trim_start_matches(' ').len())
}

fn is_relevant_yaml(text: &str) -> bool {
    has_rule_key(text) || has_relevant_escape(text) || has_indirect_key(text)
}

fn has_rule_key(text: &str) -> bool {
    if memmem::find(text.as_bytes(), sources::GIT_PREFIX.as_bytes()).is_some() {
        return true;
    }
    let slots = &*RULE_KEYS;
    memchr::memchr_iter(b':', text.as_bytes()).any(|colon| {
        let letters = letters_before(&text.as_bytes()[..colon]);
        let mut candidates = slots[slot_of(letters.clone())].iter();
        candidates.any(|key| letters.clone().eq(key.iter().copied()))
    })
}

fn slot_of(letters: impl Iterator<Item = u8>) -> usize {
    letters.take(2).fold(0, |slot, letter| {
        slot * SLOTS_PER_LETTER + usize::from(letter) % SLOTS_PER_LETTER
    })
}

/// The word that ends `text`, backwards, in lower case and without `-` or `_`. Before a colon, that
/// is every key that is written plainly.
fn letters_before(text: &[u8]) -> impl Iterator<Item = u8> + Clone {
    let text = match text.trim_ascii_end() {
        [quoted @ .., b'"' | b'\''] => quoted,
        plain => plain,
    };
    let word = text.iter().rev().take_while(|byte| is_in_word(**byte));
    word.filter(|byte| byte.is_ascii_alphanumeric())
        .map(u8::to_ascii_lowercase)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Whether an escape may spell part of a key, of `git+`, or a hidden character.
fn has_relevant_escape(text: &str) -> bool {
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

/// The character of `u` and four digits, or `None` for half of a surrogate pair.
fn escaped_character(escape: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(escape.get(1..5)?, 16).ok()?)
}

/// Whether YAML may have a key that no colon follows: one that starts with `?`, or that an anchor stands for.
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
