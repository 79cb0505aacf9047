//! The difference between two texts, line by line.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::words::changed_words;
use super::{ChangeDetail, MOST_COLUMNS};
use crate::cli::text::style::{DIM, GREEN, RED, clipped, paint};
use crate::wording::counted;

/// The most lines of a difference that are shown, unless all are asked for.
const MOST_LINES: usize = 40;
/// The limit for a text that was added or removed whole.
const MOST_LINES_OF_WHOLE: usize = 10;
const CONTEXT_LINES: usize = 2;
/// The time after which a coarser difference is accepted.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// The lines that differ, with some context. Both texts must be safe to print.
pub fn difference(old: &str, new: &str, detail: ChangeDetail) -> String {
    let diff = TextDiff::configure()
        .timeout(TIME_LIMIT)
        .diff_lines(old, new);
    let old_lines: Vec<&str> = old.lines().collect();
    let new_lines: Vec<&str> = new.lines().collect();
    let mut listing = DiffLines {
        detail,
        ..DiffLines::default()
    };
    for (index, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if index > 0 {
            listing.lines.push(paint(DIM, "  ..."));
        }
        for operation in hunk {
            let before = &old_lines[operation.old_range()];
            if operation.tag() == DiffTag::Equal {
                listing.add_context(before);
            } else {
                listing.add_replacement(before, &new_lines[operation.new_range()]);
            }
        }
    }
    if !detail.full {
        let is_whole = old.is_empty() || new.is_empty();
        listing.fold(if is_whole {
            MOST_LINES_OF_WHOLE
        } else {
            MOST_LINES
        });
    }
    listing.lines.into_iter().map(|line| line + "\n").collect()
}

#[derive(Default)]
struct DiffLines {
    detail: ChangeDetail,
    lines: Vec<String>,
    added: usize,
    removed: usize,
}

impl DiffLines {
    fn add_context(&mut self, lines: &[&str]) {
        for line in lines {
            self.lines.push(format!("  {}", self.fitted(line)));
        }
    }

    fn add_replacement(&mut self, old: &[&str], new: &[&str]) {
        self.removed += old.len();
        self.added += new.len();
        // Comparing words is slow, so lines that will be folded away go without.
        let will_be_shown = self.detail.full || self.lines.len() < MOST_LINES;
        let mut marked = Vec::new();
        if old.len() == new.len() && will_be_shown {
            let pairs = old.iter().zip(new);
            marked.extend(pairs.map(|(old, new)| changed_words(old, new, self.detail)));
        }
        for (side, (sign, style, lines)) in [('-', RED, old), ('+', GREEN, new)].iter().enumerate()
        {
            for (index, line) in lines.iter().enumerate() {
                self.lines.push(match marked.get(index) {
                    Some(Some(words)) => format!("{} {}", paint(*style, sign), words[side]),
                    _ => paint(*style, format!("{sign} {}", self.fitted(line))),
                });
            }
        }
    }

    fn fitted(&self, line: &str) -> String {
        if self.detail.full {
            line.to_owned()
        } else {
            clipped(line, MOST_COLUMNS)
        }
    }

    fn fold(&mut self, most: usize) {
        // A note in place of a line or two would save nothing.
        if self.lines.len() <= most + 2 {
            return;
        }
        let total = match (self.added, self.removed) {
            (0, count) | (count, 0) => counted(count, "line"),
            (added, removed) => format!("{} added and {removed} removed", counted(added, "line")),
        };
        self.lines.truncate(most);
        self.lines.push(paint(
            DIM,
            format!("  ... {total} in all; --full shows them"),
        ));
    }
}
