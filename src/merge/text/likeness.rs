//! How alike two texts are: files and sections by their lines, and lines by their words.

use std::collections::HashSet;

use super::units::without_marker;
use crate::document::hash_of;

pub use TextFingerprint as Fingerprint; // TEMP-ALIAS

/// Two texts that are at least this alike are taken for two versions of one.
pub const ALIKE: f64 = 0.5;
/// From here on, Unicode holds the scripts that put no spaces between words.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// Whether a line says something. Blank lines, brackets, rules and code fences are alike in all texts.
pub fn is_significant(line: &str) -> bool {
    line.contains(char::is_alphanumeric) && !line.trim_start().starts_with("```")
}

/// The distinct lines or words of a text.
#[derive(Default)]
pub struct TextFingerprint(HashSet<u64>);

impl TextFingerprint {
    /// Of the lines that say something, however they are indented and whether or not a comma follows.
    pub fn of_lines(text: &str) -> TextFingerprint {
        let lines = text.lines().filter(|line| is_significant(line));
        let bare = lines.map(|line| line.trim().trim_end_matches(','));
        TextFingerprint(bare.map(hash_of).collect())
    }

    /// Of the words in any case, without a list item's number. An ideograph counts as a word.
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
        2.0 * common as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }

    /// Whether the two are alike, or one says all that the other does and more.
    pub fn resembles(&self, other: &TextFingerprint) -> bool {
        let is_nested = self.0.is_subset(&other.0) || other.0.is_subset(&self.0);
        let is_empty = self.0.is_empty() || other.0.is_empty();
        !is_empty && (is_nested || self.likeness(other) >= ALIKE)
    }

    /// Leaves out what `common` has, unless nothing would remain.
    pub fn without(self, common: &HashSet<u64>) -> TextFingerprint {
        if self.0.is_subset(common) {
            return self;
        }
        TextFingerprint(&self.0 - common)
    }
}

/// How much of two texts is the same lines, from 0 to 1.
pub fn line_likeness(one: &str, other: &str) -> f64 {
    TextFingerprint::of_lines(one).likeness(&TextFingerprint::of_lines(other))
}
