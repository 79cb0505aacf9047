//! Tells, without parsing a file, that none of its fields could be a risk. An install looks at every
//! file of a bundle, and most have no key that a rule is about.

use super::file::File;
use super::{access, code, origins};
use crate::document::Format;

/// False only if no rule about fields can apply to the target's copy of a file.
pub fn may_have_risky_fields(file: &File<'_>) -> bool {
    let text = file.new_text.as_str();
    let fields = match file.format() {
        None => return false,
        Some(Format::Json | Format::Yaml) => text,
        Some(Format::Markdown) if !text.starts_with("---") => return false,
        Some(Format::Markdown) => text.split("\n---").next().unwrap_or(text),
        Some(_) => return true,
    };
    code::is_server_file(file)
        || fields.contains(origins::GIT_PREFIX)
        || may_disguise(fields)
        || keys(fields)
            .any(|key| access::is_about(key) || code::is_about(key) || origins::is_about(key))
}

/// Every word that stands before a colon, which includes every key that is written plainly.
fn keys(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr_iter(b':', text.as_bytes()).map(|colon| {
        let before = text[..colon].trim_end().trim_end_matches(['"', '\'']);
        let rest = before.trim_end_matches(|letter: char| {
            letter.is_ascii_alphanumeric() || "-_".contains(letter)
        });
        &before[rest.len()..]
    })
}

/// An escape can spell a key or a hidden character, and YAML's `?` and aliases can stand for a key.
fn may_disguise(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr3_iter(b'\\', b'?', b'&', bytes).any(|at| {
        let starts_word = at == 0 || b" \n\t{[,".contains(&bytes[at - 1]);
        match (bytes[at], bytes.get(at + 1)) {
            (b'\\', next) => !matches!(next, Some(b'n' | b't' | b'"')),
            (b'&', next) => starts_word && next != Some(&b' '),
            _ => starts_word,
        }
    })
}
