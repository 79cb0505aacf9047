//! Checks a merged text. It may not lose a line, double one, bring one back, or break a table or a code block.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::TextGenre;
use super::likeness::is_significant;
use super::units::{TextUnits, UnitRole, cells, has_open_fence, is_table_rule};
use crate::document::lines;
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

/// A way in which a merge can get a line wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LineFault {
    /// All sides have it, and the merge does not.
    Lost,
    /// Both sides moved it, and it is in both places.
    Doubled,
    /// Both sides added it, and it is in both places.
    AddedTwice,
    /// This side no longer has it, and the merge does.
    Back(Side),
}

/// The lines that say something and stand in `merged` more or less often than they should.
fn faults<'t>(texts: Sides<&'t str>, merged: &'t str) -> Vec<(&'t str, LineFault)> {
    let mut faults = Vec::new();
    for (line, (sides, count)) in line_counts(texts, merged) {
        let fault = match (sides.into_array(), count) {
            (sides, 0) if !sides.contains(&0) => LineFault::Lost,
            ([1, 1, 1], 2..) => LineFault::Doubled,
            ([0, 1, 1], 2..) => LineFault::AddedTwice,
            ([1, 0, 1], 1..) => LineFault::Back(Side::Live),
            ([1, 1, 0], 1..) => LineFault::Back(Side::Target),
            _ => continue,
        };
        if is_significant(line) {
            faults.push((line, fault));
        }
    }
    faults
}

/// Whether `merged` may be written as the clean merge of `texts`.
pub fn is_sound(texts: Sides<&str>, merged: &str, genre: TextGenre) -> bool {
    let repeated = LazyCell::new(|| added_by_both(texts, genre));
    let is_faulty = faults(texts, merged)
        .into_iter()
        .any(|(line, fault)| match fault {
            LineFault::Lost | LineFault::Doubled => true,
            LineFault::AddedTwice => repeated.contains(line),
            LineFault::Back(side) => genre == TextGenre::Code || was_deleted(line, texts, side),
        });
    if is_faulty {
        return false;
    }
    genre == TextGenre::Code || rows_fit_their_tables(texts, merged) && fences_close(texts, merged)
}

/// Whether a Markdown body keeps its text, with or without conflicts in it: no line that all sides hold is lost, none
/// is doubled, and none that the operator deleted is back.
pub fn keeps_text(texts: Sides<&str>, merged: &str) -> bool {
    let is_faulty = faults(texts, merged)
        .into_iter()
        .any(|(line, fault)| match fault {
            LineFault::Lost | LineFault::Doubled => true,
            LineFault::AddedTwice => line.len() > Thresholds::DISTINCTIVE_LINE_BYTES,
            // A conflict keeps what the target has deleted.
            LineFault::Back(side) => side == Side::Live && was_deleted(line, texts, side),
        });
    !is_faulty
}

/// Whether `merged` lacks a line that all sides hold, or has one twice.
pub fn loses_or_doubles_a_line(texts: Sides<&str>, merged: &str) -> bool {
    let repeated = LazyCell::new(|| added_by_both(texts, TextGenre::Prose));
    faults(texts, merged)
        .into_iter()
        .any(|(line, fault)| match fault {
            LineFault::Lost | LineFault::Doubled => true,
            LineFault::AddedTwice => repeated.contains(line),
            LineFault::Back(_) => false,
        })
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
