//! Merges running text by its sentences, or for a suggestion by its words. The space between words is layout.

use super::likeness::is_significant;
use super::regions::{self, UnitOverlap};
use super::units::{TextUnits, UnitRole, WIDE_STOPS, ends_sentence, list_marker};
use super::{TextGenre, soundness};
use crate::document::lines;
use crate::merge::Thresholds;
use crate::tree::{Side, Sides};

const ABBREVIATIONS: [&str; 9] = [
    "e.g.", "i.e.", "vs.", "cf.", "etc.", "mr.", "mrs.", "ms.", "dr.",
];

/// The smallest unit in which two changes are kept apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    Sentences,
    Words,
}

/// Both sides' changes to one or more paragraphs.
pub fn merge(texts: Sides<&str>, grain: Granularity) -> Option<String> {
    let sides = texts.map(SpacedWords::of);
    let words = sides.as_ref().map(|side| side.words.as_slice());
    if words.target == words.installed || words.target == words.live {
        return Some(spaced(words.live, &sides));
    }
    if words.live == words.installed {
        return Some(spaced(words.target, &sides));
    }
    let sentences = sides.as_ref().map(SpacedWords::sentences);
    let sentences = sentences.as_ref().map(String::as_str);
    let units = sentences.map(|text| TextUnits::all(UnitRole::Sentence, lines::split(text)));
    let merged = regions::merge(&units, &|overlap| match grain {
        Granularity::Sentences => None,
        Granularity::Words => by_words(overlap),
    })?;
    if !is_significant(&merged) || !soundness::is_sound(sentences, &merged, TextGenre::Prose) {
        return None;
    }
    let words: Vec<&str> = merged
        .split([' ', '\n'])
        .filter(|word| !word.is_empty())
        .collect();
    Some(spaced(&words, &sides))
}

/// Whether both sides added one sentence, or moved it, and `merged` has it in both places.
pub fn doubles_one(texts: Sides<&str>, merged: &str) -> bool {
    let sentences = texts.map(|text| SpacedWords::of(text).sentences());
    let merged = SpacedWords::of(merged).sentences();
    let counts = soundness::line_counts(sentences.as_ref().map(String::as_str), &merged);
    counts.into_iter().any(|(sentence, (sides, count))| {
        let is_once_on_each = sides.installed <= 1 && sides.live == 1 && sides.target == 1;
        is_once_on_each
            && count > 1
            && sentence.len() > Thresholds::DISTINCTIVE_LINE_BYTES
            && ends_sentence(sentence)
    })
}

/// Merges a sentence word by word. Words are as tightly bound to their neighbours as lines of code.
fn by_words(overlap: &UnitOverlap<'_>) -> Option<String> {
    let texts = overlap.texts().map(|text| text.replace(' ', "\n"));
    let units = texts
        .as_ref()
        .map(|text| TextUnits::all(UnitRole::Code, lines::split(text)));
    let merged = regions::merge(&units, &|_| None)?;
    Some(merged.trim_end().replace('\n', " ") + "\n")
}

/// A text as words, with the white space around them.
struct SpacedWords<'t> {
    words: Vec<&'t str>,
    /// The white space before each word, and last that after them all.
    gaps: Vec<&'t str>,
}

impl<'t> SpacedWords<'t> {
    fn of(text: &'t str) -> Self {
        let (mut words, mut gaps) = (Vec::new(), Vec::new());
        let mut rest = text;
        loop {
            let after_gap = rest.trim_ascii_start();
            gaps.push(&rest[..rest.len() - after_gap.len()]);
            let run = after_gap
                .split_ascii_whitespace()
                .next()
                .unwrap_or_default();
            let Some(word) = run.split_inclusive(WIDE_STOPS).next() else {
                return SpacedWords { words, gaps };
            };
            words.push(word);
            rest = &after_gap[word.len()..];
        }
    }

    /// The text with one sentence on each line. A list marker counts as a sentence, so that an edit outlasts a new
    /// number.
    fn sentences(&self) -> String {
        let mut text = String::new();
        let mut in_code = false;
        for (at, word) in self.words.iter().enumerate() {
            in_code ^= word.matches('`').count() % 2 == 1;
            let is_last = at + 1 == self.words.len()
                || self.is_marker(at)
                || self.is_marker(at + 1)
                || self.gaps[at + 1].matches('\n').count() > 1
                || !in_code && is_boundary(word, self.words[at + 1]);
            text += word;
            text.push(if is_last { '\n' } else { ' ' });
        }
        text
    }

    fn is_marker(&self, at: usize) -> bool {
        let begins_line = at == 0 || self.gaps[at].contains('\n');
        begins_line && list_marker(&format!("{} ", self.words[at])).is_some()
    }

    /// Gives, for each word of `merged`, the index of the same word here.
    fn places(&self, merged: &[&str]) -> Vec<Option<usize>> {
        let mut places = Vec::with_capacity(merged.len());
        let mut own = 0;
        for hunk in lines::hunks(&self.words, merged) {
            places.extend((own..hunk.old.start).map(Some));
            places.resize(hunk.new.end, None);
            own = hunk.old.end;
        }
        places.extend((own..self.words.len()).map(Some));
        places
    }
}

fn is_boundary(word: &str, next: &str) -> bool {
    let bare = word.trim_start_matches('(').to_lowercase();
    ends_sentence(word)
        && !next.starts_with(char::is_lowercase)
        && !ABBREVIATIONS.contains(&bare.as_str())
}

/// The text of `words`. Between two of them stands what the sides have there, by the rule for layout.
fn spaced(words: &[&str], sides: &Sides<SpacedWords<'_>>) -> String {
    if words.is_empty() {
        return String::new();
    }
    let places = sides.as_ref().map(|side| side.places(words));
    let margins = sides.as_ref().map(|side| {
        let (first, last) = (side.gaps.first()?, side.gaps.last()?);
        if side.words.is_empty() {
            return None;
        }
        Some((*first, *last))
    });
    let (before, after) = margins.layout().unwrap_or_default();
    let mut text = before.to_owned() + words[0];
    for at in 1..words.len() {
        let places = places.as_ref().map(|places| (places[at - 1], places[at]));
        let usual = if words[at - 1].ends_with(WIDE_STOPS) {
            ""
        } else {
            " "
        };
        text += gap(sides, places).unwrap_or(usual);
        text += words[at];
    }
    text + after
}

/// The white space between two words, given where each side has them.
fn gap<'t>(
    sides: &Sides<SpacedWords<'t>>,
    places: Sides<(Option<usize>, Option<usize>)>,
) -> Option<&'t str> {
    let before_second = Sides::from_fn(|side| {
        let second = places[side].1.filter(|second| *second > 0)?;
        Some(sides[side].gaps[second])
    });
    // Prefer a side that has both words next to each other and changed the gap.
    for side in [Side::Live, Side::Target] {
        let (first, second) = places[side];
        let has_both = first.is_some_and(|first| Some(first + 1) == second);
        if has_both && before_second[side] != before_second.installed {
            return before_second[side];
        }
    }
    before_second.layout().filter(|gap| !gap.is_empty())
}
