//! Recognises the plainest YAML, which is most of a generated file, much faster than a parser.
//!
//! That is nested maps of one-line ASCII scalars. Whatever is not recognised goes to the parser, so
//! this must never accept what the parser refuses, and may turn down anything.

use memchr::{memchr_iter, memchr2_iter};

/// YAML allows 1,024 characters.
const LONGEST_KEY: usize = 500;

/// The key of one entry that begins at column `indent`, if the entry is certain to be valid YAML that
/// has no anchor, alias or tag, and no more than `nesting` levels.
pub fn key_of(entry: &[u8], indent: usize, nesting: usize) -> Option<&str> {
    let entry = std::str::from_utf8(entry).ok()?;
    let mut own_key = None;
    // The column of each open map, and whether the line above lacks a value and so may open another.
    let mut columns = Vec::new();
    let mut may_open = true;
    for line in lines(entry).filter(|line| !line.is_empty()) {
        let content = without_spaces(line);
        let column = line.len() - content.len();
        let (key, value) = key_and_value(content)?;
        if may_open && columns.last().is_none_or(|open| column > *open) {
            columns.push(column);
        } else {
            while columns.pop_if(|open| *open > column).is_some() {}
            if columns.len() < 2 || columns.last() != Some(&column) {
                return None;
            }
        }
        if columns[0] != indent || columns.len() > nesting {
            return None;
        }
        own_key.get_or_insert(key);
        may_open = value.is_empty();
    }
    own_key
}

/// Like `str::lines`, which searches by characters and is slower.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        line.strip_suffix('\r')
            .filter(|_| end < text.len())
            .unwrap_or(line)
    })
}

fn without_spaces(text: &str) -> &str {
    &text[text.bytes().take_while(|byte| *byte == b' ').count()..]
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let (key, rest) = line.split_at(line.bytes().take_while(is_in_key).count());
    let after = rest.strip_prefix(':')?;
    let is_key = key.len() <= LONGEST_KEY && starts_plainly(key);
    let value = without_spaces(after);
    let is_value = value.is_empty() || (after.starts_with(' ') && is_scalar(value));
    (is_key && is_value).then_some((key, value))
}

fn starts_plainly(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
}

fn is_scalar(value: &str) -> bool {
    let bytes = value.as_bytes();
    // Without an early exit, this is done for many bytes at once.
    let is_printable = bytes
        .iter()
        .fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    is_printable
        && match bytes {
            [b'"', inner @ .., b'"'] => memchr2_iter(b'"', b'\\', inner).next().is_none(),
            [b'\'', inner @ .., b'\''] => !inner.contains(&b'\''),
            _ => {
                starts_plainly(value)
                    && memchr2_iter(b':', b'#', bytes).all(|at| is_inside_word(bytes, at))
            }
        }
}

/// Whether a mark has no space beside it. Beside one, a colon would begin a value and a hash a comment.
fn is_inside_word(value: &[u8], at: usize) -> bool {
    value[at - 1] != b' ' && value.get(at + 1).is_some_and(|next| *next != b' ')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{DecodedText, Document, FileFormat};

    #[test]
    fn what_is_recognised_parses_as_that_one_key() {
        let keys = ["a", "b.c", "1", "_", "a b", "-", "\"q\"", "&x a", "", "é"];
        let values = [
            "",
            "",
            "",
            " ",
            " x",
            "  x y.",
            " \"q: #\"",
            " 'q'",
            " http://h#f",
            " a[1], {b}",
            "x",
            " a: b",
            " a:",
            " a #c",
            " \"",
            " \"\\\"",
            " 'a'b'",
            " &x",
            " *x",
            " |",
            " [",
            " x\ty",
            " \u{7f}",
            " x\r",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut recognised = 0;
        for _ in 0..20_000 {
            let mut entry = String::new();
            for line in 0..random.usize(1..5) {
                let indent = if line == 0 { 1 } else { random.usize(..5) };
                // The plain forms come first, and are drawn more often.
                let bounds = if random.u8(..4) == 0 {
                    (keys.len(), values.len())
                } else {
                    (4, 10)
                };
                let (key, value) = (
                    keys[random.usize(..bounds.0)],
                    values[random.usize(..bounds.1)],
                );
                entry += &format!("{:indent$}{key}:{value}\n", "");
            }
            let Some(key) = key_of(entry.as_bytes(), 1, 3) else {
                continue;
            };
            recognised += 1;
            let text = DecodedText::decode(entry.as_bytes()).unwrap();
            let document = Document::parse(FileFormat::Yaml, &text.body, 3).expect(&entry);
            let map = document.data();
            assert!(map.entries().iter().map(|it| it.key()).eq([key]), "{entry}");
            assert!(map.descendants().all(super::super::stands_alone), "{entry}");
        }
        assert!(recognised > 4000, "{recognised}");
    }
}
