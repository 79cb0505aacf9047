//! Checks a merged text. It may not lose a line, double one, bring one back, or break a table or a code block.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::TextGenre;
use super::likeness::is_significant;
use super::units::{
    TextUnits, UnitRole, cells, fence, has_open_fence, is_table_rule, quoted_fences,
};
use crate::document::{lines, tally};
use crate::merge::Thresholds;
use crate::tree::{Side, Sides};

/// Counts how often each side has a line, however it is indented, and how often `merged` has it.
pub fn line_counts<'t>(
    texts: Sides<&'t str>,
    merged: &'t str,
) -> HashMap<&'t str, (Sides<usize>, usize)> {
    let mut counts: HashMap<&str, (Sides<usize>, usize)> = HashMap::new();
    for side in [Side::Installed, Side::Live, Side::Target] {
        for line in texts[side].lines() {
            counts.entry(line.trim()).or_default().0[side] += 1;
        }
    }
    for line in merged.lines() {
        counts.entry(line.trim()).or_default().1 += 1;
    }
    counts
}

/// Whether `merged` loses a significant line that all sides have, or doubles one that each has once.
///
/// The caller judges the two doubtful cases: a line that both sides added and `merged` has twice, and a line that
/// one side removed and `merged` has.
fn has_wrong_line(
    texts: Sides<&str>,
    merged: &str,
    is_wrong_twice: impl Fn(&str) -> bool,
    is_wrongly_restored: impl Fn(&str, Side) -> bool,
) -> bool {
    let mut counts = line_counts(texts, merged).into_iter();
    counts.any(|(line, (sides, count))| match (sides.into_array(), count) {
        ([(1..), (1..), (1..)], 0) | ([1, 1, 1], 2..) => is_significant(line),
        ([0, 1, 1], 2..) => is_significant(line) && is_wrong_twice(line),
        ([1, 0, 1], 1..) => is_significant(line) && is_wrongly_restored(line, Side::Live),
        ([1, 1, 0], 1..) => is_significant(line) && is_wrongly_restored(line, Side::Target),
        _ => false,
    })
}

/// Whether `merged` may be written as the clean merge of `texts`.
pub fn is_sound(texts: Sides<&str>, merged: &str, genre: TextGenre) -> bool {
    keeps_lines(texts, merged, genre)
        && (genre == TextGenre::Code || keeps_structure(texts, merged))
}

/// Whether `merged` loses no line, doubles none and brings none back.
pub fn keeps_lines(texts: Sides<&str>, merged: &str, genre: TextGenre) -> bool {
    let repeated = LazyCell::new(|| added_by_both(texts, genre));
    let is_restored = |line: &str, side| genre == TextGenre::Code || was_deleted(line, texts, side);
    !has_wrong_line(texts, merged, |line| repeated.contains(line), is_restored)
}

/// Whether `merged` breaks no table and no code block.
pub fn keeps_structure(texts: Sides<&str>, merged: &str) -> bool {
    rows_fit_their_tables(texts, merged) && fences_close(texts, merged)
}

/// Whether a Markdown body keeps its text, with or without conflicts in it: no line that all sides hold is lost, none
/// is doubled, and none that the operator deleted is back.
pub fn keeps_text(texts: Sides<&str>, merged: &str) -> bool {
    let is_distinctive = |line: &str| line.len() > Thresholds::DISTINCTIVE_LINE_BYTES;
    // A conflict keeps what the target has deleted.
    let is_restored = |line: &str, side| side == Side::Live && was_deleted(line, texts, side);
    !has_wrong_line(texts, merged, is_distinctive, is_restored)
}

/// Whether `merged` lacks a line that all sides hold, or has one twice.
pub fn loses_or_doubles_a_line(texts: Sides<&str>, merged: &str) -> bool {
    let repeated = LazyCell::new(|| added_by_both(texts, TextGenre::Prose));
    has_wrong_line(texts, merged, |line| repeated.contains(line), |_, _| false)
}

/// Whether a line that `side` lacks is gone, and not just wrapped anew.
fn was_deleted(line: &str, texts: Sides<&str>, side: Side) -> bool {
    let line = unwrapped(line);
    unwrapped(texts[side]).matches(&line).count()
        < unwrapped(texts.installed).matches(&line).count()
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The new lines that are one change made by both sides, and not a phrase that two different additions share.
pub fn added_by_both(texts: Sides<&str>, genre: TextGenre) -> HashSet<&str> {
    let counts = line_counts(texts, "");
    let mut found = HashSet::new();
    let mut shared_lines: HashSet<&str> = HashSet::new();
    for (line, (sides, _)) in counts {
        if sides.into_array() == [0, 1, 1] && is_significant(line) {
            shared_lines.insert(line);
        }
    }
    if shared_lines.is_empty() {
        return found;
    }
    let units = texts.map(|text| TextUnits::lines(text, genre));
    for side in [Side::Live, Side::Target] {
        for hunk in lines::hunks(&units.installed.texts, &units[side].texts) {
            let added = units[side].span(hunk.new).iter();
            let mut added: Vec<(&str, UnitRole)> =
                added.map(|(line, role)| (line.trim(), role)).collect();
            added.retain(|(line, _)| is_significant(line));
            let total = added.len();
            added.retain(|(line, _)| shared_lines.contains(line));
            for (line, role) in &added {
                let is_distinctive = line.len() > Thresholds::DISTINCTIVE_LINE_BYTES;
                let is_one_change = if is_distinctive && genre == TextGenre::Prose {
                    true
                } else if is_distinctive || *role != UnitRole::Code {
                    2 * added.len() >= total
                } else {
                    added.len() == total
                };
                if is_one_change {
                    found.extend(shared_lines.get(*line));
                }
            }
        }
    }
    found
}

/// Whether `merged` leaves a code block open, opens one inside another, or closes one with the other side's marks.
pub fn breaks_a_code_block(texts: Sides<&str>, merged: &str) -> bool {
    let is_sides_own = |line: &&str| {
        let mut sides = [texts.live, texts.target].into_iter();
        sides.any(|text| quoted_fences(text).contains(line))
    };
    !fences_close(texts, merged)
        || !quoted_fences(merged).iter().all(is_sides_own)
        || splits_a_pair_of_fences(texts, merged)
}

fn splits_a_pair_of_fences(texts: Sides<&str>, merged: &str) -> bool {
    let [live, target, merged] =
        [texts.live, texts.target, merged].map(|it| tally(it.lines().filter_map(fence)));
    let is_odd =
        |counts: &HashMap<&str, usize>, marks| counts.get(marks).is_some_and(|it| it % 2 == 1);
    merged
        .keys()
        .any(|marks| is_odd(&merged, *marks) && !is_odd(&live, *marks) && !is_odd(&target, *marks))
}

fn fences_close(texts: Sides<&str>, merged: &str) -> bool {
    !has_open_fence(merged) || has_open_fence(texts.live) || has_open_fence(texts.target)
}

/// Whether each row stands under the columns that it was written for.
fn rows_fit_their_tables(texts: Sides<&str>, merged: &str) -> bool {
    let mut written_for: HashMap<&str, HashSet<Option<&str>>> = HashMap::new();
    for (row, header) in [texts.live, texts.target].into_iter().flat_map(rows) {
        written_for.entry(row).or_default().insert(header);
    }
    rows(merged).into_iter().all(|(row, header)| {
        // A suggestion may hold a row that neither side has.
        let Some(headers) = written_for.get(row) else {
            return header.is_none_or(|header| cells(header).len() == cells(row).len());
        };
        headers.contains(&header)
            || headers.iter().any(|own| {
                own.zip(header)
                    .is_some_and(|(own, header)| has_same_columns(own, header))
            })
    })
}

/// Each line of a table, with the table's header if it has one.
fn rows(text: &str) -> Vec<(&str, Option<&str>)> {
    if !text.contains('|') {
        return Vec::new();
    }
    let lines = lines::split(text);
    let mut rows = Vec::new();
    let mut header = None;
    for (at, (line, role)) in TextUnits::lines(text, TextGenre::Prose).iter().enumerate() {
        if role != UnitRole::Row {
            header = None;
            continue;
        }
        if header.is_none() && lines.get(at + 1).is_some_and(|next| is_table_rule(next)) {
            header = Some(line);
        }
        rows.push((line, header));
    }
    rows
}

/// Whether two headers have as many columns, and none has changed its place. A column may have a new name.
fn has_same_columns(one: &str, other: &str) -> bool {
    let (one, other) = (cells(one), cells(other));
    one.len() == other.len()
        && one
            .iter()
            .zip(&other)
            .all(|(old, new)| old == new || !one.contains(new))
}
