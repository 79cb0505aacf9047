//! Picks out the words in which two versions of a line differ.

use std::time::Duration;

use anstyle::Style;
use similar::{Change, ChangeTag, TextDiff};
use unicode_width::UnicodeWidthStr;

use super::{ChangeDetail, MOST_COLUMNS, SHORT_VALUE};
use crate::cli::text::style::{GREEN, RED, has_colour, paint};

/// The most bytes that are kept at each end of a long run of unchanged words.
const CONTEXT_BYTES: usize = 40;
const CHANGED_BYTES: usize = MOST_COLUMNS / 2;
/// Cutting fewer bytes than this out of a run would not make it easier to read.
const LEAST_CUT: usize = 20;
/// Lines that share less than this are shown whole.
const LEAST_LIKENESS: f32 = 0.5;
const TIME_LIMIT: Duration = Duration::from_millis(200);

/// The marks for the words that only one version has: a colour, or else brackets.
struct WordMarks {
    tag: ChangeTag,
    style: Style,
    open: &'static str,
    close: &'static str,
}

const REMOVED: WordMarks = WordMarks {
    tag: ChangeTag::Delete,
    style: RED,
    open: "[-",
    close: "-]",
};
const ADDED: WordMarks = WordMarks {
    tag: ChangeTag::Insert,
    style: GREEN,
    open: "{+",
    close: "+}",
};

/// Marks the words that differ in each version. Returns `None` if the lines are too unlike for marks to help,
/// or so short that brackets would only be in the way.
pub fn changed_words(old: &str, new: &str, detail: ChangeDetail) -> Option<[String; 2]> {
    if !is_coloured(detail) && old.width().max(new.width()) <= SHORT_VALUE {
        return None;
    }
    let diff = TextDiff::configure()
        .timeout(TIME_LIMIT)
        .diff_words(old, new);
    if diff.ratio() < LEAST_LIKENESS {
        return None;
    }
    let words: Vec<Change<&str>> = diff.iter_all_changes().collect();
    Some([REMOVED, ADDED].map(|marks| marked(&words, &marks, detail)))
}

fn is_coloured(detail: ChangeDetail) -> bool {
    has_colour() && !detail.plain
}

fn marked(words: &[Change<&str>], marks: &WordMarks, detail: ChangeDetail) -> String {
    let own: Vec<_> = words
        .iter()
        .filter(|word| [marks.tag, ChangeTag::Equal].contains(&word.tag()))
        .collect();
    let mut out = String::new();
    for run in own.chunk_by(|one, other| one.tag() == other.tag()) {
        let is_changed = run[0].tag() == marks.tag;
        let mut text: String = run.iter().map(|word| word.value()).collect();
        if !detail.full {
            let ends = if is_changed {
                CHANGED_BYTES
            } else {
                CONTEXT_BYTES
            };
            text = abridged(text, ends);
        }
        if !is_changed {
            out += &paint(marks.style, text);
        } else if is_coloured(detail) {
            out += &paint(marks.style.invert(), text);
        } else {
            out += &format!("{}{text}{}", marks.open, marks.close);
        }
    }
    out
}

/// Keeps `ends` bytes at each end of a long text.
fn abridged(text: String, ends: usize) -> String {
    if text.len() <= 2 * ends + LEAST_CUT {
        return text;
    }
    let start = &text[..text.floor_char_boundary(ends)];
    let end = &text[text.ceil_char_boundary(text.len() - ends)..];
    format!("{start} ... {end}")
}
