//! Separates what a text file says from the form it was saved in: encoding, BOM, line ends, final newline.

use std::borrow::Cow;

use similar::DiffOp;

use super::lines;
use crate::sides::Sides;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16LittleEndian,
    Utf16BigEndian,
}

/// A decoded text file.
#[derive(Debug)]
pub struct Text<'a> {
    /// The text with no BOM, where every line, the last too, ends in LF.
    pub body: Cow<'a, str>,
    encoding: Encoding,
    /// The most common line end; none in a file of one line.
    line_end: Option<&'static str>,
    /// Which lines end in CRLF, in a file that mixes line ends.
    mixed: Option<Vec<bool>>,
    final_newline: bool,
}

impl<'a> Text<'a> {
    /// Decodes UTF-8 without NUL, or UTF-16 with a BOM. Anything else is not text.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (encoding, mut body) = match bytes {
            [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8WithBom, Cow::from(std::str::from_utf8(rest).ok()?)),
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16LittleEndian, utf16(rest, u16::from_le_bytes)?.into()),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16BigEndian, utf16(rest, u16::from_be_bytes)?.into()),
            _ => (Encoding::Utf8, std::str::from_utf8(bytes).ok()?.into()),
        };
        if memchr::memchr(0, body.as_bytes()).is_some() {
            return None;
        }
        let feeds = memchr::memchr_iter(b'\n', body.as_bytes()).count();
        let (mut line_end, mut mixed) = ((feeds > 0).then_some("\n"), None);
        if memchr::memchr(b'\r', body.as_bytes()).is_some() {
            if feeds == 0 {
                line_end = Some("\r");
                body = body.replace('\r', "\n").into();
            } else {
                let crlf: Vec<bool> = body.split_inclusive('\n').map(|line| line.ends_with("\r\n")).collect();
                let count = crlf.iter().filter(|is_crlf| **is_crlf).count();
                line_end = Some(if count * 2 > feeds { "\r\n" } else { "\n" });
                mixed = (count > 0 && count < feeds).then_some(crlf);
                body = body.replace("\r\n", "\n").into();
            }
        }
        let final_newline = body.is_empty() || body.ends_with('\n');
        if !final_newline {
            body.to_mut().push('\n');
        }
        Some(Text { body, encoding, line_end, mixed, final_newline })
    }

    /// Saves a new body in this file's form.
    pub fn encode(&self, body: &str, needs_final_newline: bool) -> Vec<u8> {
        Text::encode_merged(Sides { installed: None, live: Some(self), target: None }, body, needs_final_newline)
    }

    /// Saves a merged body in live's form, with any change of form that only the target made.
    pub fn encode_merged(texts: Sides<Option<&Text<'_>>>, body: &str, needs_final_newline: bool) -> Vec<u8> {
        let line_end = texts.map(|text| text?.line_end).layout().unwrap_or("\n");
        let mut saved = match texts.live {
            Some(live @ Text { mixed: Some(crlf), .. }) => Cow::from(with_mixed_ends(&live.body, crlf, body, line_end)),
            _ if line_end == "\n" => body.into(),
            _ => body.replace('\n', line_end).into(),
        };
        let bare = texts.each(|text| text.final_newline).layout() == Some(false);
        if bare && !needs_final_newline && !body.ends_with("\n\n") && body != "\n" {
            let end = ["\r\n", "\n", "\r"].into_iter().find_map(|end| saved.strip_suffix(end).map(str::len));
            saved.to_mut().truncate(end.unwrap_or(0));
        }
        let units = || std::iter::once(0xFEFF).chain(saved.encode_utf16());
        match texts.each(|text| text.encoding).layout().unwrap_or(Encoding::Utf8) {
            Encoding::Utf8 => saved.into_owned().into_bytes(),
            Encoding::Utf8WithBom => format!("\u{feff}{saved}").into_bytes(),
            Encoding::Utf16LittleEndian => units().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16BigEndian => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect::<Result<_, _>>().ok()
}

/// Gives each line that `old` had the line end it had, and new lines the usual one.
fn with_mixed_ends(old: &str, crlf: &[bool], new: &str, usual: &str) -> String {
    let (old, new) = (lines::split(old), lines::split(new));
    let mut ends = vec![usual; new.len()];
    for op in lines::diff(&old, &new) {
        if matches!(op, DiffOp::Equal { .. } | DiffOp::Replace { .. }) {
            for (from, to) in op.old_range().zip(op.new_range()) {
                ends[to] = if crlf.get(from) == Some(&true) { "\r\n" } else { "\n" };
            }
        }
    }
    new.iter().zip(ends).flat_map(|(line, end)| [line.trim_end_matches('\n'), end]).collect()
}

/// Whether a character could steer a terminal, or hide or reorder what is shown.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
