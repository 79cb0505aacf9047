//! Separates what a text file says from the form it was saved in: encoding, BOM, line ends and
//! final newline.

use std::borrow::Cow;

use similar::DiffOp;

use super::lines;
use crate::tree::{Side, Sides};

const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TextEncoding {
    Utf8,
    Utf16LittleEndian,
    Utf16BigEndian,
}

impl TextEncoding {
    fn of(bytes: &[u8]) -> TextEncoding {
        match bytes {
            [0xFF, 0xFE, ..] => TextEncoding::Utf16LittleEndian,
            [0xFE, 0xFF, ..] => TextEncoding::Utf16BigEndian,
            _ => TextEncoding::Utf8,
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let unit = match self {
            TextEncoding::Utf8 => return std::str::from_utf8(bytes).ok().map(Cow::Borrowed),
            TextEncoding::Utf16LittleEndian => u16::from_le_bytes,
            TextEncoding::Utf16BigEndian => u16::from_be_bytes,
        };
        let (pairs, []) = bytes.as_chunks::<2>() else {
            return None;
        };
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().map(Cow::Owned)
    }

    fn encode(self, text: String) -> Vec<u8> {
        match self {
            TextEncoding::Utf8 => text.into_bytes(),
            TextEncoding::Utf16LittleEndian => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            TextEncoding::Utf16BigEndian => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
        }
    }
}

/// Whether a saved text ends its last line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalNewline {
    /// End it only if the file did.
    AsBefore,
    /// Always end it, since the newline is part of the last value.
    Required,
}

/// A decoded text file.
#[derive(Debug)]
pub struct DecodedText<'a> {
    /// The text with no BOM, where every line, the last too, ends in LF.
    pub body: Cow<'a, str>,
    encoding: TextEncoding,
    /// The number of BOMs that it begins with. A tool that converts a file may add one to the one it has.
    marks: usize,
    /// The most common line end; none in a file of one line.
    line_end: Option<&'static str>,
    /// Each line's end, in a file that mixes them.
    mixed: Option<Vec<&'static str>>,
    final_newline: bool,
}

impl<'a> DecodedText<'a> {
    /// Decodes UTF-8 without NUL, or UTF-16 with a BOM. Anything else is not text.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let encoding = TextEncoding::of(bytes);
        let mut body = encoding.decode(bytes)?;
        if memchr::memchr(0, body.as_bytes()).is_some() {
            return None;
        }
        let start = body.len() - body.trim_start_matches(BOM).len();
        match &mut body {
            Cow::Borrowed(text) => *text = &text[start..],
            Cow::Owned(text) => text.replace_range(..start, ""),
        }

        let mut line_end = None;
        let mut mixed = None;
        if memchr::memchr(b'\r', body.as_bytes()).is_some() {
            let ends = line_ends(&body);
            line_end = commonest(&ends);
            if ends.iter().any(|end| Some(*end) != line_end) {
                mixed = Some(ends);
            }
            body = body.replace("\r\n", "\n").replace('\r', "\n").into();
        } else if body.contains('\n') {
            line_end = Some("\n");
        }

        let final_newline = body.is_empty() || body.ends_with('\n');
        if !final_newline {
            body.to_mut().push('\n');
        }
        Some(DecodedText {
            body,
            encoding,
            marks: start / BOM.len(),
            line_end,
            mixed,
            final_newline,
        })
    }

    /// Saves a new body in this file's form.
    pub fn encode(&self, body: &str, ending: FinalNewline) -> Vec<u8> {
        DecodedText::encode_merged(Sides::only(Side::Live, self), body, ending)
    }

    /// Saves a merged body in live's form, with any change of form that only the target made.
    pub fn encode_merged(
        texts: Sides<Option<&DecodedText<'_>>>,
        mut body: &str,
        ending: FinalNewline,
    ) -> Vec<u8> {
        let is_unended = texts.each(|text| text.final_newline).layout() == Some(false);
        if is_unended && ending == FinalNewline::AsBefore {
            body = without_final_newline(body);
        }
        let encodings = texts.each(|text| (text.encoding, text.marks));
        let (encoding, marks) = encodings.layout().unwrap_or((TextEncoding::Utf8, 0));
        let line_end = texts.map(|text| text?.line_end).layout().unwrap_or("\n");

        let mut saved = BOM.repeat(marks);
        if let Some(live) = texts.live
            && let Some(ends) = &live.mixed
        {
            saved += &with_mixed_ends(&live.body, ends, body, line_end);
        } else if line_end == "\n" {
            saved += body;
        } else {
            saved += &body.replace('\n', line_end);
        }
        encoding.encode(saved)
    }
}

/// Drops the final newline, unless the last line is empty and so needs it.
fn without_final_newline(body: &str) -> &str {
    match body.strip_suffix('\n') {
        Some(rest) if !rest.is_empty() && !rest.ends_with('\n') => rest,
        _ => body,
    }
}

/// The end of each line. A lone CR ends one too, as it does in YAML and Markdown.
fn line_ends(text: &str) -> Vec<&'static str> {
    let mut ends = Vec::new();
    for at in memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()) {
        if text[at..].starts_with("\r\n") {
            ends.push("\r\n");
        } else if text[at..].starts_with('\r') {
            ends.push("\r");
        } else if !text[..at].ends_with('\r') {
            ends.push("\n");
        }
    }
    ends
}

fn commonest(ends: &[&str]) -> Option<&'static str> {
    let known = ["\r", "\r\n", "\n"].into_iter();
    known.max_by_key(|wanted| ends.iter().filter(|end| *end == wanted).count())
}

/// Gives each line that `old` had the line end it had, and new lines the usual one.
fn with_mixed_ends(old: &str, old_ends: &[&str], new: &str, usual: &str) -> String {
    let old = lines::split(old);
    let new = lines::split(new);
    let mut ends = vec![usual; new.len()];
    for op in lines::diff(&old, &new) {
        if matches!(op, DiffOp::Equal { .. } | DiffOp::Replace { .. }) {
            for (from, to) in op.old_range().zip(op.new_range()) {
                ends[to] = old_ends.get(from).unwrap_or(&usual);
            }
        }
    }
    let mut saved = String::new();
    for (line, end) in new.into_iter().zip(ends) {
        match line.strip_suffix('\n') {
            // A CR and then an empty line's LF would read as one line end.
            Some("") if end == "\n" && saved.ends_with('\r') => saved += "\r\n",
            Some(content) => saved.extend([content, end]),
            None => saved += line,
        }
    }
    saved
}

/// Whether a character could steer a terminal, or hide or reorder what is shown.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(letter, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether a string has a character that only an escape can spell safely.
pub(super) fn needs_escapes(text: &str) -> bool {
    text.contains(|letter| is_unprintable(letter) && !matches!(letter, '\n' | '\t'))
}
