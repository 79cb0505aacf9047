//! Finds the edits that one side made to installed, unit by unit, and whether another text already holds all of that.

use std::collections::HashMap;
use std::ops::Range;

use super::likeness::{TextFingerprint, is_significant};
use crate::document::lines::{self, DiffHunk};
use crate::merge::Thresholds;

/// A hunk with more pairs of old and new units than this is not searched for units that were only reworded.
pub const MOST_COMPARISONS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    Insertion,
    Deletion,
    /// One unit became one that is much like it.
    Rewording,
    Replacement,
}

/// The units `old` of one text became the units `new` of another.
#[derive(Clone, Debug)]
pub struct UnitEdit {
    pub kind: EditKind,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl UnitEdit {
    pub fn of(old: Range<usize>, new: Range<usize>) -> UnitEdit {
        let kind = if old.is_empty() {
            EditKind::Insertion
        } else if new.is_empty() {
            EditKind::Deletion
        } else {
            EditKind::Replacement
        };
        UnitEdit { kind, old, new }
    }
}

/// Takes a hunk apart into the units that were reworded and what happened between them.
pub fn refine(
    in_old: &Range<usize>,
    in_new: &Range<usize>,
    old: &[&str],
    new: &[&str],
) -> Vec<UnitEdit> {
    refine_at(Thresholds::SAME_TEXT, in_old, in_new, old, new)
}

/// Like [`refine`], where a unit with this `likeness` to an old one counts as that one reworded.
pub fn refine_at(
    likeness: f64,
    in_old: &Range<usize>,
    in_new: &Range<usize>,
    old: &[&str],
    new: &[&str],
) -> Vec<UnitEdit> {
    let mut edits = Vec::new();
    let (mut old_at, mut new_at) = (in_old.start, in_new.start);
    for (from, to) in reworded(&old[in_old.clone()], &new[in_new.clone()], likeness) {
        let (from, to) = (in_old.start + from, in_new.start + to);
        if old_at < from || new_at < to {
            edits.push(UnitEdit::of(old_at..from, new_at..to));
        }
        (old_at, new_at) = (from + 1, to + 1);
        edits.push(UnitEdit {
            kind: EditKind::Rewording,
            old: from..old_at,
            new: to..new_at,
        });
    }
    if old_at < in_old.end || new_at < in_new.end {
        edits.push(UnitEdit::of(old_at..in_old.end, new_at..in_new.end));
    }
    edits
}

/// The pairs of alike units, in order on both sides, that have the greatest likeness in all.
fn reworded(old: &[&str], new: &[&str], least: f64) -> Vec<(usize, usize)> {
    if !(1..=MOST_COMPARISONS).contains(&old.len().saturating_mul(new.len())) {
        return Vec::new();
    }
    let (old, new) = (fingerprints(old), fingerprints(new));
    // `best[from][to]` is the greatest sum for the units from there on.
    let mut best = vec![vec![0.0_f64; new.len() + 1]; old.len() + 1];
    for from in (0..old.len()).rev() {
        for to in (0..new.len()).rev() {
            best[from][to] = best[from + 1][to].max(best[from][to + 1]);
            let likeness = old[from].likeness(&new[to]);
            if likeness >= least {
                best[from][to] = best[from][to].max(likeness + best[from + 1][to + 1]);
            }
        }
    }
    let mut pairs = Vec::new();
    let (mut from, mut to) = (0, 0);
    while from < old.len() && to < new.len() {
        if best[from][to] == best[from + 1][to] {
            from += 1;
        } else if best[from][to] == best[from][to + 1] {
            to += 1;
        } else {
            pairs.push((from, to));
            (from, to) = (from + 1, to + 1);
        }
    }
    pairs
}

fn fingerprints(units: &[&str]) -> Vec<TextFingerprint> {
    units
        .iter()
        .map(|unit| TextFingerprint::of_words(unit))
        .collect()
}

/// Whether the text `larger` has every change that `smaller` made to `installed`, by lines.
pub fn holds_changes(larger: &str, smaller: &str, installed: &str) -> bool {
    let [larger, smaller, installed] = [larger, smaller, installed].map(lines::split);
    holds_unit_changes(&larger, &smaller, &installed)
}

/// Whether `larger` has every change that `smaller` made to `installed`.
///
/// It has if `smaller` lies on a shortest way from `installed` to `larger`. That holds however a diff happens to cut
/// repeated units.
pub fn holds_unit_changes(larger: &[&str], smaller: &[&str], installed: &[&str]) -> bool {
    if !counts_lie_between(installed, smaller, larger) {
        return false;
    }
    let first = lines::hunks(installed, smaller);
    let further = lines::hunks(smaller, larger);
    if distance(&first) + distance(&further) > distance(&lines::hunks(installed, larger)) {
        return false;
    }
    // To a diff, rewording a unit is deleting it and inserting another, so it would seem to hold the unit's deletion.
    let mut additions: Vec<UnitEdit> = further
        .iter()
        .flat_map(|hunk| refine(&hunk.old, &hunk.new, smaller, larger))
        .collect();
    additions.retain(|edit| edit.kind != EditKind::Rewording && !edit.new.is_empty());
    first.iter().all(|hunk| {
        let from = additions.partition_point(|edit| edit.old.end < hunk.new.start);
        let added: Vec<&str> = additions[from..]
            .iter()
            .take_while(|edit| edit.old.start <= hunk.new.end)
            .flat_map(|edit| larger[edit.new.clone()].iter().copied())
            .filter(|unit| is_significant(unit))
            .collect();
        added.is_empty() || !may_be_undone(hunk, installed, smaller, &added)
    })
}

/// Whether units that were `added` at the place of a hunk may be a version of what it removed, or have only a bracket
/// in common with what it inserted.
fn may_be_undone(hunk: &DiffHunk, old: &[&str], new: &[&str], added: &[&str]) -> bool {
    let (before, after) = (&old[hunk.old.clone()], &new[hunk.new.clone()]);
    if !after.iter().any(|unit| is_significant(unit)) {
        return before
            .iter()
            .chain(after)
            .any(|unit| !unit.trim().is_empty());
    }
    let removed: Vec<&str> = refine(&hunk.old, &hunk.new, old, new)
        .into_iter()
        .filter(|edit| edit.kind != EditKind::Rewording)
        .flat_map(|edit| old[edit.old].iter().copied())
        .collect();
    if removed.len().saturating_mul(added.len()) > MOST_COMPARISONS {
        return true;
    }
    let added = fingerprints(added);
    fingerprints(&removed)
        .iter()
        .any(|removed| added.iter().any(|added| added.resembles(removed)))
}

/// Whether `middle` has each unit at least as often as one of the others, and at most as often as the other.
fn counts_lie_between(one: &[&str], middle: &[&str], other: &[&str]) -> bool {
    let mut counts: HashMap<&str, [usize; 3]> = HashMap::with_capacity(middle.len());
    for (slot, units) in [one, middle, other].into_iter().enumerate() {
        for unit in units {
            counts.entry(unit).or_default()[slot] += 1;
        }
    }
    counts
        .into_values()
        .all(|[one, middle, other]| (one.min(other)..=one.max(other)).contains(&middle))
}

fn distance(hunks: &[DiffHunk]) -> usize {
    hunks
        .iter()
        .map(|hunk| hunk.old.len() + hunk.new.len())
        .sum()
}
