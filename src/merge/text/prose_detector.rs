//! Tells prose from scripts and other text in which a line depends on its neighbours.

use std::path::Path;

use super::units::{TextUnits, UnitRole, ends_sentence, without_marker};
use crate::merge::Thresholds;
use crate::tree::Sides;

const PROSE_EXTENSIONS: [&str; 6] = ["md", "markdown", "mdc", "mdx", "rst", "adoc"];
/// Files with these extensions hold prompts, but also lists of packages and CMake's scripts.
const TEXT_EXTENSIONS: [&str; 3] = ["txt", "text", "prompt"];
/// Templates, and files with no extension, may hold anything.
const OPEN_EXTENSIONS: [&str; 5] = ["", "j2", "jinja", "tmpl", "hbs"];
const SCRIPT_KEYS: [&str; 10] = [
    "run", "script", "command", "cmd", "shell", "bash", "exec", "code", "sql", "query",
];

/// The kind of a text, which chooses the rules that it is merged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextGenre {
    /// Read as Markdown. What stands in its code blocks is still code.
    Prose,
    Code,
}

impl TextGenre {
    /// The genre of a whole file: by its extension, or where that leaves it open, by its text.
    pub fn of_file(path: &str, texts: Sides<&str>) -> TextGenre {
        let extension = Path::new(path).extension().unwrap_or_default();
        let extension = extension.to_string_lossy().to_lowercase();
        let is_plain_text = TEXT_EXTENSIONS.contains(&extension.as_str())
            && ProseStats::of(texts.live).is_mostly_words()
            && ProseStats::of(texts.target).is_mostly_words();
        if is_plain_text || PROSE_EXTENSIONS.contains(&extension.as_str()) {
            TextGenre::Prose
        } else if OPEN_EXTENSIONS.contains(&extension.as_str()) {
            TextGenre::of_texts(texts)
        } else {
            TextGenre::Code
        }
    }

    /// The genre of a string under `key`.
    pub fn of_string(key: &str, texts: Sides<&str>) -> TextGenre {
        let last_word = key.rsplit(['_', '-']).next().unwrap_or(key);
        if SCRIPT_KEYS.contains(&last_word.to_lowercase().as_str()) {
            TextGenre::Code
        } else {
            TextGenre::of_texts(texts)
        }
    }

    fn of_texts(texts: Sides<&str>) -> TextGenre {
        if reads_as_prose(texts.live) && reads_as_prose(texts.target) {
            TextGenre::Prose
        } else {
            TextGenre::Code
        }
    }
}

fn reads_as_prose(text: &str) -> bool {
    let stats = ProseStats::of(text);
    !text.starts_with("#!") && stats.is_mostly_words() && stats.is_mostly_written_out()
}

/// Counts of the paragraphs and words in a text. Headings do not count, since they may as well be a script's comments.
#[derive(Default)]
struct ProseStats {
    /// Paragraphs that are sentences, list items or rows.
    written_out: u32,
    other_paragraphs: u32,
    words: u32,
    plain_words: u32,
}

impl ProseStats {
    fn of(text: &str) -> ProseStats {
        let mut stats = ProseStats::default();
        for (paragraph, role) in TextUnits::paragraphs(text, TextGenre::Prose).iter() {
            match role {
                UnitRole::Row => stats.written_out += 1,
                UnitRole::Item => {
                    stats.written_out += 1;
                    stats.add_words(&words(without_marker(paragraph)));
                }
                UnitRole::Text => stats.add_paragraph(&words(paragraph)),
                _ => {}
            }
        }
        stats
    }

    fn add_paragraph(&mut self, words: &[&str]) {
        let (Some(first), Some(last)) = (words.first(), words.last()) else {
            return;
        };
        if is_capitalised(first) || ends_a_thought(last) {
            self.written_out += 1;
        } else {
            self.other_paragraphs += 1;
        }
        self.add_words(words);
    }

    fn add_words(&mut self, words: &[&str]) {
        for word in words {
            self.words += 1;
            self.plain_words += u32::from(is_plain(word));
        }
    }

    fn is_mostly_words(&self) -> bool {
        f64::from(self.plain_words) >= Thresholds::PROSE_WORD_SHARE * f64::from(self.words)
    }

    fn is_mostly_written_out(&self) -> bool {
        self.written_out > 0 && self.written_out >= self.other_paragraphs
    }
}

/// Splits a text at its spaces, and drops the tags and placeholder braces that prompts are full of.
fn words(text: &str) -> Vec<&str> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    words.retain(|word| {
        let is_tag = word.starts_with('<') && word.ends_with('>');
        !is_tag && !word.starts_with("{{") && !word.starts_with("}}")
    });
    words
}

fn is_capitalised(word: &str) -> bool {
    is_plain(word) && word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}

/// Whether a word ends a sentence, or the lead-in of a list.
fn ends_a_thought(word: &str) -> bool {
    is_plain(word) && (ends_sentence(word) || word.ends_with(':'))
}

fn is_plain(word: &str) -> bool {
    let bare = word.trim_start_matches(['(', '"', '*', '_', '`', '{']);
    let bare = bare.trim_end_matches(|mark: char| mark.is_ascii_punctuation() && mark != '=');
    bare.starts_with(char::is_alphanumeric)
        && bare
            .chars()
            .all(|letter| !letter.is_ascii_punctuation() || matches!(letter, '\'' | '-'))
}
