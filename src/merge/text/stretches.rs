//! The three-way merge of units, whether they are lines, paragraphs, sentences or words.
//!
//! A stretch is a part of installed with the changes in it. It takes one side's units if that side has all of those
//! changes. Otherwise it is cut into smaller stretches, in three steps:
//!
//! 1. At landmarks, the unchanged units that installed has only once. Between two of them, the diffs of the two
//!    sides may have cut the same change in different ways.
//! 2. At any unchanged unit. What remains are hunks that touch or overlap, which git would call a conflict.
//! 3. Into single edits, which must agree or be able to stand side by side.

use std::collections::HashMap;
use std::ops::Range;

use super::edits::{self, Edit, Kind};
use super::insertions;
use super::likeness::is_telling;
use super::neighbours::{self, Change};
use super::units::{Role, Span, Units};
use crate::document::lines::{self, Hunk};
use crate::tree::{Side, Sides};

/// Units that both sides changed, each in its own way.
pub struct Overlap<'u> {
    pub spans: Sides<Span<'u>>,
    /// The installed units nearby.
    pub context: Span<'u>,
}

impl Overlap<'_> {
    pub fn texts(&self) -> Sides<String> {
        self.spans.map(|span| span.texts.concat())
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> {
        let spans = self.spans.into_array().into_iter();
        spans.flat_map(|span| span.roles).copied()
    }

    /// The side that already has all of the other's changes.
    fn larger(&self) -> Option<Side> {
        larger(self.spans.map(|span| span.texts))
    }

    /// The side to take if the other only added or removed blank lines.
    fn apart_from_spacing(&self) -> Option<Side> {
        let filled = self.spans.map(|span| span.filled().collect::<Vec<_>>());
        if filled.live == filled.target || filled.target == filled.installed {
            Some(Side::Live)
        } else if filled.live == filled.installed {
            Some(Side::Target)
        } else {
            None
        }
    }
}

/// A last try at an overlap, with smaller units.
pub type Finer<'f> = &'f dyn Fn(&Overlap<'_>) -> Option<String>;

/// Both sides' changes, or nothing if some cannot be reconciled.
pub fn merge(units: &Sides<Units<'_>>, finer: Finer<'_>) -> Option<String> {
    if let Some(side) = larger(units.as_ref().map(|units| units.texts.as_slice())) {
        return Some(units[side].texts.concat());
    }
    let merger = Merger { units, finer };
    let mut changes = merger.changes(Side::Live);
    changes.extend(merger.changes(Side::Target));
    let landmarks = landmarks(&units.installed.texts);
    let stretches = Stretch::gather(changes, |stretch, next| {
        let between = landmarks.get(stretch.old.end..next.reach.start);
        !between.is_some_and(|between| between.contains(&true))
    });
    merger.write(
        0..landmarks.len(),
        &stretches,
        Merger::merge_between_landmarks,
    )
}

/// For each unit, whether it says something that no other says.
fn landmarks(units: &[&str]) -> Vec<bool> {
    let mut counts: HashMap<&str, usize> = HashMap::with_capacity(units.len());
    for unit in units {
        *counts.entry(unit).or_default() += 1;
    }
    units
        .iter()
        .map(|unit| counts[unit] == 1 && is_telling(unit))
        .collect()
}

fn larger(units: Sides<&[&str]>) -> Option<Side> {
    if units.live == units.target || edits::holds(units.live, units.target, units.installed) {
        Some(Side::Live)
    } else if edits::holds(units.target, units.live, units.installed) {
        Some(Side::Target)
    } else {
        None
    }
}

/// An edit, with the side that made it.
#[derive(Clone)]
struct Placed {
    side: Side,
    edit: Edit,
    /// The installed units over which a diff could as well have placed it.
    reach: Range<usize>,
}

struct Stretch {
    old: Range<usize>,
    changes: Vec<Placed>,
}

impl Stretch {
    fn gather(mut changes: Vec<Placed>, joins: impl Fn(&Stretch, &Placed) -> bool) -> Vec<Stretch> {
        changes.sort_by_key(|change| (change.reach.start, change.reach.end));
        let mut stretches: Vec<Stretch> = Vec::new();
        for change in changes {
            match stretches.last_mut() {
                Some(stretch) if joins(stretch, &change) => {
                    stretch.old.end = stretch.old.end.max(change.reach.end);
                    stretch.changes.push(change);
                }
                _ => stretches.push(Stretch {
                    old: change.reach.clone(),
                    changes: vec![change],
                }),
            }
        }
        stretches
    }

    fn touches(&self, next: &Placed) -> bool {
        next.reach.start <= self.old.end
    }

    /// Whether `next` changes units of this stretch, or both are insertions at one place.
    fn overlaps(&self, next: &Placed) -> bool {
        next.reach.start < self.old.end || next.reach == self.old
    }

    /// The units of `side` that stand for the stretch, unless that side left it alone.
    fn range_on(&self, side: Side) -> Option<Range<usize>> {
        let edits = self.changes.iter().filter(|change| change.side == side);
        let edits = edits.map(|change| &change.edit);
        let first = edits
            .clone()
            .min_by_key(|edit| (edit.old.start, edit.new.start))?;
        let last = edits.max_by_key(|edit| (edit.old.end, edit.new.end))?;
        let start = first.new.start - (first.old.start - self.old.start);
        Some(start..last.new.end + (self.old.end - last.old.end))
    }
}

struct Merger<'m> {
    units: &'m Sides<Units<'m>>,
    finer: Finer<'m>,
}

/// How many units before and after an overlap count as its context.
const CONTEXT: usize = 6;

impl<'m> Merger<'m> {
    fn changes(&self, side: Side) -> Vec<Placed> {
        let (old, new) = (&self.units.installed.texts, &self.units[side].texts);
        let hunks = lines::hunks(old, new);
        let mut changes = Vec::with_capacity(hunks.len());
        for (at, hunk) in hunks.iter().enumerate() {
            let floor = hunks[..at].last().map_or(0, |before| before.old.end);
            let ceiling = hunks.get(at + 1).map_or(old.len(), |after| after.old.start);
            changes.push(Placed {
                side,
                edit: Edit::of(hunk.old.clone(), hunk.new.clone()),
                reach: reach(hunk, old, new, floor..ceiling),
            });
        }
        changes
    }

    /// The units `old` of installed, with each stretch in them changed. `settle` merges what both sides changed.
    fn write(
        &self,
        old: Range<usize>,
        stretches: &[Stretch],
        settle: fn(&Self, &Stretch, &Overlap<'_>) -> Option<String>,
    ) -> Option<String> {
        let installed = &self.units.installed.texts;
        let mut merged = String::new();
        let mut copied = old.start;
        for stretch in stretches {
            merged += &installed[copied..stretch.old.start].concat();
            merged += &match self.overlap(stretch) {
                Some(overlap) => settle(self, stretch, &overlap)?,
                None => {
                    let side = stretch.changes[0].side;
                    self.units[side].texts[stretch.range_on(side)?].concat()
                }
            };
            copied = stretch.old.end;
        }
        Some(merged + &installed[copied..old.end].concat())
    }

    fn overlap(&self, stretch: &Stretch) -> Option<Overlap<'m>> {
        let spans = Sides {
            installed: self.units.installed.span(stretch.old.clone()),
            live: self.units.live.span(stretch.range_on(Side::Live)?),
            target: self.units.target.span(stretch.range_on(Side::Target)?),
        };
        let start = stretch.old.start.saturating_sub(CONTEXT);
        let end = self
            .units
            .installed
            .texts
            .len()
            .min(stretch.old.end + CONTEXT);
        let context = self.units.installed.span(start..end);
        Some(Overlap { spans, context })
    }

    fn merge_between_landmarks(&self, stretch: &Stretch, whole: &Overlap<'_>) -> Option<String> {
        let parts = Stretch::gather(stretch.changes.clone(), Stretch::touches);
        if parts.len() > 1
            && let Some(side) = whole.larger()
        {
            return Some(whole.spans[side].texts.concat());
        }
        self.write(stretch.old.clone(), &parts, Merger::merge_meeting)
    }

    /// Merges a stretch in which the two sides' hunks touch or overlap.
    fn merge_meeting(&self, stretch: &Stretch, whole: &Overlap<'_>) -> Option<String> {
        if let Some(side) = whole.larger() {
            return Some(whole.spans[side].texts.concat());
        }
        let parts = Stretch::gather(self.single_edits(stretch), Stretch::overlaps);
        let by_edits = self.merge_parts(stretch, whole, &parts);
        if by_edits.is_some() || parts.len() == 1 {
            return by_edits;
        }
        self.merge_overlap(stretch, whole)
    }

    fn single_edits(&self, stretch: &Stretch) -> Vec<Placed> {
        let mut single = Vec::new();
        for Placed { side, edit, .. } in &stretch.changes {
            let hunk = Hunk {
                old: edit.old.clone(),
                new: edit.new.clone(),
            };
            let (old, new) = (&self.units.installed.texts, &self.units[*side].texts);
            single.extend(
                edits::refine(&hunk, old, new)
                    .into_iter()
                    .map(|edit| Placed {
                        side: *side,
                        reach: edit.old.clone(),
                        edit,
                    }),
            );
        }
        single
    }

    fn merge_parts(
        &self,
        stretch: &Stretch,
        whole: &Overlap<'_>,
        parts: &[Stretch],
    ) -> Option<String> {
        let mut changes = Vec::new();
        for (part, stretch) in parts.iter().enumerate() {
            let overlap = self.overlap(stretch);
            if overlap.is_some_and(|both| both.spans.live.texts == both.spans.target.texts) {
                continue;
            }
            changes.extend(
                stretch
                    .changes
                    .iter()
                    .map(|Placed { side, edit, .. }| Change {
                        part,
                        side: *side,
                        kind: edit.kind,
                        at: edit.old.clone(),
                        old: self.units.installed.span(edit.old.clone()),
                        new: self.units[*side].span(edit.new.clone()),
                    }),
            );
        }
        if !neighbours::can_stand_together(&changes, whole.context) {
            return None;
        }
        let merged = self.write(stretch.old.clone(), parts, Merger::merge_overlap)?;
        if makes_a_change_twice(whole, &merged) {
            return None;
        }
        Some(merged)
    }

    /// Merges edits of the same units, or insertions at one place.
    fn merge_overlap(&self, stretch: &Stretch, overlap: &Overlap<'_>) -> Option<String> {
        if let Some(side) = overlap.larger().or_else(|| overlap.apart_from_spacing()) {
            return Some(overlap.spans[side].texts.concat());
        }
        if overlap.spans.installed.texts.is_empty()
            && let Some(both) = insertions::combine(overlap.spans, overlap.context)
        {
            return Some(both);
        }
        let only_deletes = stretch
            .changes
            .iter()
            .all(|change| change.edit.kind == Kind::Deletion);
        let is_contiguous = stretch
            .changes
            .iter()
            .all(|change| change.reach == change.edit.old);
        if only_deletes && is_contiguous && overlap.roles().all(|role| role != Role::Code) {
            return Some(String::new());
        }
        (self.finer)(overlap)
    }
}

/// Whether `merged` has a line more often or less often than both sides: one change that two diffs cut differently.
fn makes_a_change_twice(whole: &Overlap<'_>, merged: &str) -> bool {
    let texts = whole.texts();
    let mut counts =
        super::check::line_counts(texts.as_ref().map(String::as_str), merged).into_iter();
    counts.any(|(line, (sides, merged))| {
        let is_known = sides.live + sides.target > 0;
        let (fewest, most) = (sides.live.min(sides.target), sides.live.max(sides.target));
        is_telling(line) && is_known && !(fewest..=most).contains(&merged)
    })
}

/// The installed units along which an insertion or deletion can slide, within `room`, because its units repeat there.
fn reach(hunk: &Hunk, old: &[&str], new: &[&str], room: Range<usize>) -> Range<usize> {
    let (units, own) = if hunk.old.is_empty() {
        (new, &hunk.new)
    } else if hunk.new.is_empty() {
        (old, &hunk.old)
    } else {
        return hunk.old.clone();
    };
    let up = (1..=hunk.old.start - room.start)
        .take_while(|step| units[own.start - step] == units[own.end - step])
        .count();
    let down = (0..room.end - hunk.old.end)
        .take_while(|step| units[own.start + step] == units[own.end + step])
        .count();
    hunk.old.start - up..hunk.old.end + down
}
