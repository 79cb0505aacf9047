//! Merges text that both sides changed: a plain file, a string or a Markdown section.
//!
//! Lines come first. Prose that overlaps by lines is tried again by paragraphs and sentences, and for a suggestion by
//! words. Where a rule would have to guess, there is no result, and every result has passed [`soundness`].
//! A text with no result is cut into passages by [`partial`], so that only those that clash wait.

pub mod body;
mod clashes;
mod diff;
mod insertions;
pub mod layout;
pub mod likeness;
mod markers;
mod moved_lines;
mod moved_passages;
mod neighbours;
mod partial;
mod passages;
mod prose_detector;
mod regions;
mod replacements;
mod sentences;
mod soundness;
mod units;

pub use body::{BodySection, ConflictExtent, SectionOutcome, SectionStatus};
pub use clashes::{PASSAGE_BREAK, PassageConflict, ValueScope, passages_of, with_live_at_clashes};
pub use diff::holds_unit_changes;
pub use likeness::{TextFingerprint, line_likeness};
pub use markers::conflict_markers;
pub use prose_detector::TextGenre;

use std::borrow::Cow;

use crate::tree::Sides;
use regions::UnitOverlap;
use sentences::Granularity;
use units::{TextUnits, UnitRole};

/// Both sides' changes, or nothing if a person has to decide.
pub fn merge(texts: Sides<&str>, genre: TextGenre) -> Option<String> {
    merge_to(Granularity::Sentences, texts, genre)
}

/// The merge that goes on word by word where both sides changed one sentence or line. It is only to be offered.
pub fn suggest(texts: Sides<&str>, genre: TextGenre) -> Option<String> {
    merge_to(Granularity::Words, texts, genre)
}

fn merge_to(granularity: Granularity, texts: Sides<&str>, genre: TextGenre) -> Option<String> {
    // A string's last line often has no newline, and an appended line must not count as a change to it.
    let ended = texts.map(with_final_newline);
    let ended = ended.as_ref().map(|text| &**text);
    let mut merged = merge_checked(granularity, ended, genre);
    if merged.is_none() && genre == TextGenre::Prose {
        let live = insertions::without_adopted_items(ended)?;
        let rest = Sides {
            live: live.as_str(),
            ..ended
        };
        merged = merge_checked(granularity, rest, genre);
    }
    let mut merged = merged?;
    if texts.map(|text| Some(text.ends_with('\n'))).layout() == Some(false) {
        merged.pop();
    }
    Some(merged)
}

fn with_final_newline(text: &str) -> Cow<'_, str> {
    if text.is_empty() || text.ends_with('\n') {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("{text}\n"))
    }
}

fn merge_checked(granularity: Granularity, texts: Sides<&str>, genre: TextGenre) -> Option<String> {
    let mut merged = by_lines(texts, genre);
    if merged.is_none() && (genre == TextGenre::Prose || granularity == Granularity::Words) {
        let paragraphs = texts.map(|text| TextUnits::paragraphs(text, genre));
        merged = regions::merge(&paragraphs, &|overlap| {
            within_paragraphs(overlap, granularity)
        });
    }
    let merged = merged?;
    let is_garbled = genre == TextGenre::Prose && garbles_prose(texts, &merged);
    if is_garbled || !soundness::is_sound(texts, &merged, genre) {
        return None;
    }
    Some(merged)
}

fn garbles_prose(texts: Sides<&str>, merged: &str) -> bool {
    sentences::doubles_one(texts, merged) || insertions::strands_an_item(texts, merged)
}

fn by_lines(texts: Sides<&str>, genre: TextGenre) -> Option<String> {
    regions::merge(&texts.map(|text| TextUnits::lines(text, genre)), &|_| None)
}

/// Merges the paragraphs that both sides changed.
fn within_paragraphs(overlap: &UnitOverlap<'_>, granularity: Granularity) -> Option<String> {
    let texts = overlap.texts();
    let texts = texts.as_ref().map(String::as_str);
    let is_running_text = overlap
        .roles()
        .all(|role| matches!(role, UnitRole::Text | UnitRole::Item | UnitRole::Blank));
    if is_running_text {
        return by_lines(texts, TextGenre::Prose).or_else(|| sentences::merge(texts, granularity));
    }
    let is_one_line = texts
        .into_array()
        .iter()
        .all(|text| text.lines().count() == 1);
    if granularity == Granularity::Words && is_one_line {
        return sentences::merge(texts, granularity);
    }
    None
}
