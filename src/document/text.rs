//! Separates what a text file says from the form it was saved in: encoding, BOM, line ends, final newline.

use std::borrow::Cow;

use similar::DiffOp;

use super::lines;
use crate::tree::Sides;

const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf16LittleEndian,
    Utf16BigEndian,
}

/// A decoded text file.
#[derive(Debug)]
pub struct Text<'a> {
    /// The text with no BOM, where every line, the last too, ends in LF.
    pub body: Cow<'a, str>,
    encoding: Encoding,
    /// How many BOMs it begins with. A tool that converts a file may add one to the one it has.
    marks: usize,
    /// The most common line end; none in a file of one line.
    line_end: Option<&'static str>,
    /// Each line's end, in a file that mixes them.
    mixed: Option<Vec<&'static str>>,
    final_newline: bool,
}

impl<'a> Text<'a> {
    /// Decodes UTF-8 without NUL, or UTF-16 with a BOM. Anything else is not text.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (encoding, mut body) = match bytes {
            [0xFF, 0xFE, ..] => (
                Encoding::Utf16LittleEndian,
                Cow::from(utf16(bytes, u16::from_le_bytes)?),
            ),
            [0xFE, 0xFF, ..] => (
                Encoding::Utf16BigEndian,
                utf16(bytes, u16::from_be_bytes)?.into(),
            ),
            _ => (Encoding::Utf8, std::str::from_utf8(bytes).ok()?.into()),
        };
        if memchr::memchr(0, body.as_bytes()).is_some() {
            return None;
        }
        let start = body.len() - body.trim_start_matches(BOM).len();
        match &mut body {
            Cow::Borrowed(text) => *text = &text[start..],
            Cow::Owned(text) => text.replace_range(..start, ""),
        }
        let (mut line_end, mut mixed) = (body.contains('\n').then_some("\n"), None);
        if body.contains('\r') {
            let ends = line_ends(&body);
            let count = |wanted: &&str| ends.iter().filter(|end| *end == wanted).count();
            line_end = ["\r", "\r\n", "\n"].into_iter().max_by_key(count);
            mixed = ends
                .iter()
                .any(|end| Some(*end) != line_end)
                .then_some(ends);
            body = body.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let final_newline = body.is_empty() || body.ends_with('\n');
        if !final_newline {
            body.to_mut().push('\n');
        }
        Some(Text {
            body,
            encoding,
            marks: start / BOM.len(),
            line_end,
            mixed,
            final_newline,
        })
    }

    /// Saves a new body in this file's form.
    pub fn encode(&self, body: &str, needs_final_newline: bool) -> Vec<u8> {
        Text::encode_merged(
            Sides {
                installed: None,
                live: Some(self),
                target: None,
            },
            body,
            needs_final_newline,
        )
    }

    /// Saves a merged body in live's form, with any change of form that only the target made.
    pub fn encode_merged(
        texts: Sides<Option<&Text<'_>>>,
        body: &str,
        needs_final_newline: bool,
    ) -> Vec<u8> {
        let line_end = texts.map(|text| text?.line_end).layout().unwrap_or("\n");
        let is_bare =
            texts.each(|text| text.final_newline).layout() == Some(false) && !needs_final_newline;
        let unended = body
            .strip_suffix('\n')
            .filter(|rest| is_bare && !rest.is_empty() && !rest.ends_with('\n'));
        let body = unended.unwrap_or(body);
        let saved = match texts.live {
            Some(
                live @ Text {
                    mixed: Some(ends), ..
                },
            ) => Cow::from(with_mixed_ends(&live.body, ends, body, line_end)),
            _ if line_end == "\n" => body.into(),
            _ => body.replace('\n', line_end).into(),
        };
        let (encoding, marks) = texts
            .each(|text| (text.encoding, text.marks))
            .layout()
            .unwrap_or((Encoding::Utf8, 0));
        let saved = BOM.repeat(marks) + &saved;
        let units = || saved.encode_utf16();
        match encoding {
            Encoding::Utf8 => saved.into_bytes(),
            Encoding::Utf16LittleEndian => units().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16BigEndian => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else {
        return None;
    };
    char::decode_utf16(pairs.iter().map(|pair| unit(*pair)))
        .collect::<Result<_, _>>()
        .ok()
}

/// A lone CR ends a line too, as it does in YAML and Markdown.
fn line_ends(text: &str) -> Vec<&'static str> {
    let end = |at: usize| match (text.as_bytes()[at], text[..at].ends_with('\r')) {
        (b'\r', _) if text[at..].starts_with("\r\n") => Some("\r\n"),
        (b'\r', _) => Some("\r"),
        (_, follows_cr) => (!follows_cr).then_some("\n"),
    };
    memchr::memchr2_iter(b'\r', b'\n', text.as_bytes())
        .filter_map(end)
        .collect()
}

/// Gives each line that `old` had the line end it had, and new lines the usual one.
fn with_mixed_ends(old: &str, old_ends: &[&str], new: &str, usual: &str) -> String {
    let (old, new) = (lines::split(old), lines::split(new));
    let mut ends = vec![usual; new.len()];
    for op in lines::diff(&old, &new) {
        if matches!(op, DiffOp::Equal { .. } | DiffOp::Replace { .. }) {
            for (from, to) in op.old_range().zip(op.new_range()) {
                ends[to] = old_ends.get(from).unwrap_or(&usual);
            }
        }
    }
    // A CR and then an empty line's LF would read as one line end.
    for at in 1..new.len() {
        if (ends[at - 1], new[at], ends[at]) == ("\r", "\n", "\n") {
            ends[at] = "\r\n";
        }
    }
    new.iter()
        .zip(ends)
        .flat_map(|(line, end)| {
            line.strip_suffix('\n')
                .map_or([*line, ""], |line| [line, end])
        })
        .collect()
}

/// Whether a character could steer a terminal, or hide or reorder what is shown.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
