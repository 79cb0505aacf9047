//! Scores how alike two texts are: files and sections by their lines, and lines by their words.

use std::collections::HashSet;

use super::units::without_marker;
use crate::document::hash_of;
use crate::merge::{Thresholds, dice_score};

/// The first character of the scripts that put no spaces between words.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// Whether a line is significant, which takes a letter or a digit. Blank lines, brackets, rules and code fences are
/// alike in all texts.
pub fn is_significant(line: &str) -> bool {
    line.contains(char::is_alphanumeric) && !line.trim_start().starts_with("```")
}

/// Hashes a line without its indentation and final comma, which a neighbour's change can move.
fn line_hash(line: &str) -> u64 {
    hash_of(line.trim().trim_end_matches(','))
}

/// The distinct lines or words of a text.
#[derive(Default)]
pub struct TextFingerprint(HashSet<u64>);

impl TextFingerprint {
    /// Hashes the significant lines, however they are indented and whether or not a comma follows.
    pub fn of_lines(text: &str) -> TextFingerprint {
        let lines = text.lines().filter(|line| is_significant(line));
        TextFingerprint(lines.map(line_hash).collect())
    }

    /// Hashes the words in any case, without a list item's number. An ideograph counts as a word.
    pub fn of_words(text: &str) -> TextFingerprint {
        let lowercase = without_marker(text).to_lowercase();
        let mut words = HashSet::new();
        for run in lowercase.split(|letter: char| !letter.is_alphanumeric()) {
            words.extend(
                run.split_inclusive(|letter| letter >= FIRST_IDEOGRAPH)
                    .map(hash_of),
            );
        }
        TextFingerprint(words)
    }

    /// A hash for each line or word.
    pub fn marks(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    /// The share that the two have in common, from 0 to 1.
    pub fn likeness(&self, other: &TextFingerprint) -> f64 {
        let common = self.0.intersection(&other.0).count();
        dice_score(common as f64, self.0.len() + other.0.len())
    }

    /// Whether the two are alike, or one says all that the other does and more.
    pub fn resembles(&self, other: &TextFingerprint) -> bool {
        let is_nested = self.0.is_subset(&other.0) || other.0.is_subset(&self.0);
        let is_empty = self.0.is_empty() || other.0.is_empty();
        !is_empty && (is_nested || self.likeness(other) >= Thresholds::SAME_TEXT)
    }

    /// Leaves out what `common` has, unless nothing would remain.
    pub fn without(self, common: &HashSet<u64>) -> TextFingerprint {
        if self.0.is_subset(common) {
            return self;
        }
        TextFingerprint(&self.0 - common)
    }
}

/// Scores how many lines two texts share, from 0 to 1.
pub fn line_likeness(one: &str, other: &str) -> f64 {
    TextFingerprint::of_lines(one).likeness(&TextFingerprint::of_lines(other))
}
