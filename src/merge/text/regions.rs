//! The three-way merge of units, whether they are lines, paragraphs, sentences or words.
//!
//! A region is a part of installed with the changes in it. It takes one side's units if that side has all of those
//! changes. Otherwise it is cut into smaller regions, in three steps:
//!
//! 1. At landmarks, the unchanged units that installed has only once. Between two of them, the diffs of the two
//!    sides may have cut the same change in different ways.
//! 2. At any unchanged unit. What remains are hunks that touch or overlap, which git would call a conflict.
//! 3. Into single edits, which must agree or be able to stand side by side.

use std::ops::Range;

use super::diff::{self, EditKind, UnitEdit};
use super::insertions;
use super::likeness::is_significant;
use super::neighbours::{self, NeighbourEdit};
use super::units::{TextUnits, UnitRole, UnitSpan};
use crate::document::lines::{self, DiffHunk};
use crate::document::tally;
use crate::tree::{Side, Sides};

/// Units that both sides changed, each in its own way.
pub struct UnitOverlap<'u> {
    pub spans: Sides<UnitSpan<'u>>,
    /// The installed units nearby.
    pub context: UnitSpan<'u>,
}

impl UnitOverlap<'_> {
    pub fn texts(&self) -> Sides<String> {
        self.spans.map(|span| span.texts.concat())
    }

    pub fn roles(&self) -> impl Iterator<Item = UnitRole> {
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
pub type FinerMerge<'f> = &'f dyn Fn(&UnitOverlap<'_>) -> Option<String>;

/// Both sides' changes, or nothing if some cannot be reconciled.
pub fn merge(units: &Sides<TextUnits<'_>>, finer: FinerMerge<'_>) -> Option<String> {
    if let Some(side) = larger(units.as_ref().map(|units| units.texts.as_slice())) {
        return Some(units[side].texts.concat());
    }
    let merger = UnitMerger { units, finer };
    let mut changes = merger.changes(Side::Live);
    changes.extend(merger.changes(Side::Target));
    let landmarks = landmarks(&units.installed.texts);
    let regions = EditRegion::gather(changes, |region, next| {
        let between = landmarks.get(region.old.end..next.reach.start);
        !between.is_some_and(|between| between.contains(&true))
    });
    merger.write(
        0..landmarks.len(),
        &regions,
        UnitMerger::merge_between_landmarks,
    )
}

/// Marks the significant units that occur only once.
fn landmarks(units: &[&str]) -> Vec<bool> {
    let counts = tally(units);
    units
        .iter()
        .map(|unit| counts[unit] == 1 && is_significant(unit))
        .collect()
}

fn larger(units: Sides<&[&str]>) -> Option<Side> {
    if units.live == units.target
        || diff::holds_unit_changes(units.live, units.target, units.installed)
    {
        Some(Side::Live)
    } else if diff::holds_unit_changes(units.target, units.live, units.installed) {
        Some(Side::Target)
    } else {
        None
    }
}

/// An edit, with the side that made it.
#[derive(Clone)]
struct SideEdit {
    side: Side,
    edit: UnitEdit,
    /// The installed units over which a diff could as well have placed it.
    reach: Range<usize>,
}

struct EditRegion {
    old: Range<usize>,
    changes: Vec<SideEdit>,
}

impl EditRegion {
    fn gather(
        mut changes: Vec<SideEdit>,
        joins: impl Fn(&EditRegion, &SideEdit) -> bool,
    ) -> Vec<EditRegion> {
        changes.sort_by_key(|change| (change.reach.start, change.reach.end));
        let mut regions: Vec<EditRegion> = Vec::new();
        for change in changes {
            match regions.last_mut() {
                Some(region) if joins(region, &change) => {
                    region.old.end = region.old.end.max(change.reach.end);
                    region.changes.push(change);
                }
                _ => regions.push(EditRegion {
                    old: change.reach.clone(),
                    changes: vec![change],
                }),
            }
        }
        regions
    }

    fn touches(&self, next: &SideEdit) -> bool {
        next.reach.start <= self.old.end
    }

    /// Whether `next` changes units of this region, or both are insertions at one place.
    fn overlaps(&self, next: &SideEdit) -> bool {
        next.reach.start < self.old.end || next.reach == self.old
    }

    /// The units of `side` that stand for the region, unless that side left it alone.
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

struct UnitMerger<'m> {
    units: &'m Sides<TextUnits<'m>>,
    finer: FinerMerge<'m>,
}

/// The number of units before and after an overlap that count as its context.
const CONTEXT: usize = 6;

impl<'m> UnitMerger<'m> {
    fn changes(&self, side: Side) -> Vec<SideEdit> {
        let (old, new) = (&self.units.installed.texts, &self.units[side].texts);
        let hunks = lines::hunks(old, new);
        let mut changes = Vec::with_capacity(hunks.len());
        for (at, hunk) in hunks.iter().enumerate() {
            let floor = hunks[..at].last().map_or(0, |before| before.old.end);
            let ceiling = hunks.get(at + 1).map_or(old.len(), |after| after.old.start);
            changes.push(SideEdit {
                side,
                edit: UnitEdit::of(hunk.old.clone(), hunk.new.clone()),
                reach: reach(hunk, old, new, floor..ceiling),
            });
        }
        changes
    }

    /// The units `old` of installed, with each region in them changed. `settle` merges what both sides changed.
    fn write(
        &self,
        old: Range<usize>,
        regions: &[EditRegion],
        settle: fn(&Self, &EditRegion, &UnitOverlap<'_>) -> Option<String>,
    ) -> Option<String> {
        let installed = &self.units.installed.texts;
        let mut merged = String::new();
        let mut copied = old.start;
        for region in regions {
            merged += &installed[copied..region.old.start].concat();
            merged += &match self.overlap(region) {
                Some(overlap) => settle(self, region, &overlap)?,
                None => {
                    let side = region.changes[0].side;
                    self.units[side].texts[region.range_on(side)?].concat()
                }
            };
            copied = region.old.end;
        }
        Some(merged + &installed[copied..old.end].concat())
    }

    fn overlap(&self, region: &EditRegion) -> Option<UnitOverlap<'m>> {
        let spans = Sides {
            installed: self.units.installed.span(region.old.clone()),
            live: self.units.live.span(region.range_on(Side::Live)?),
            target: self.units.target.span(region.range_on(Side::Target)?),
        };
        let start = region.old.start.saturating_sub(CONTEXT);
        let end = self
            .units
            .installed
            .texts
            .len()
            .min(region.old.end + CONTEXT);
        let context = self.units.installed.span(start..end);
        Some(UnitOverlap { spans, context })
    }

    fn merge_between_landmarks(
        &self,
        region: &EditRegion,
        whole: &UnitOverlap<'_>,
    ) -> Option<String> {
        let parts = EditRegion::gather(region.changes.clone(), EditRegion::touches);
        if parts.len() > 1
            && let Some(side) = whole.larger()
        {
            return Some(whole.spans[side].texts.concat());
        }
        self.write(region.old.clone(), &parts, UnitMerger::merge_meeting)
    }

    /// Merges a region in which the two sides' hunks touch or overlap.
    fn merge_meeting(&self, region: &EditRegion, whole: &UnitOverlap<'_>) -> Option<String> {
        if let Some(side) = whole.larger() {
            return Some(whole.spans[side].texts.concat());
        }
        let parts = EditRegion::gather(self.single_edits(region), EditRegion::overlaps);
        let by_edits = self.merge_parts(region, whole, &parts);
        if by_edits.is_some() || parts.len() == 1 {
            return by_edits;
        }
        self.merge_overlap(region, whole)
    }

    fn single_edits(&self, region: &EditRegion) -> Vec<SideEdit> {
        let mut single = Vec::new();
        for SideEdit { side, edit, .. } in &region.changes {
            let (old, new) = (&self.units.installed.texts, &self.units[*side].texts);
            single.extend(
                diff::refine(&edit.old, &edit.new, old, new)
                    .into_iter()
                    .map(|edit| SideEdit {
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
        region: &EditRegion,
        whole: &UnitOverlap<'_>,
        parts: &[EditRegion],
    ) -> Option<String> {
        let mut changes = Vec::new();
        for (part, region) in parts.iter().enumerate() {
            let overlap = self.overlap(region);
            if overlap.is_some_and(|both| both.spans.live.texts == both.spans.target.texts) {
                continue;
            }
            changes.extend(region.changes.iter().map(|SideEdit { side, edit, .. }| {
                NeighbourEdit {
                    part,
                    side: *side,
                    kind: edit.kind,
                    at: edit.old.clone(),
                    old: self.units.installed.span(edit.old.clone()),
                    new: self.units[*side].span(edit.new.clone()),
                }
            }));
        }
        if !neighbours::can_stand_together(&changes, whole.context) {
            return None;
        }
        let merged = self.write(region.old.clone(), parts, UnitMerger::merge_overlap)?;
        if makes_a_change_twice(whole, &merged) {
            return None;
        }
        Some(merged)
    }

    /// Merges edits of the same units, or insertions at one place.
    fn merge_overlap(&self, region: &EditRegion, overlap: &UnitOverlap<'_>) -> Option<String> {
        if let Some(side) = overlap.larger().or_else(|| overlap.apart_from_spacing()) {
            return Some(overlap.spans[side].texts.concat());
        }
        if overlap.spans.installed.texts.is_empty()
            && let Some(both) = insertions::combine(overlap.spans, overlap.context)
        {
            return Some(both);
        }
        let is_fixed_deletion =
            |it: &SideEdit| it.edit.kind == EditKind::Deletion && it.reach == it.edit.old;
        if region.changes.iter().all(is_fixed_deletion)
            && overlap.roles().all(|role| role != UnitRole::Code)
        {
            return Some(String::new());
        }
        (self.finer)(overlap)
    }
}

/// Whether `merged` has a line more often or less often than both sides: one change that two diffs cut differently.
fn makes_a_change_twice(whole: &UnitOverlap<'_>, merged: &str) -> bool {
    let texts = whole.texts();
    let mut counts =
        super::soundness::line_counts(texts.as_ref().map(String::as_str), merged).into_iter();
    counts.any(|(line, (sides, merged))| {
        let is_known = sides.live + sides.target > 0;
        let (fewest, most) = (sides.live.min(sides.target), sides.live.max(sides.target));
        is_significant(line) && is_known && !(fewest..=most).contains(&merged)
    })
}

/// The installed units along which an insertion or deletion can slide, within `room`, because its units repeat there.
fn reach(hunk: &DiffHunk, old: &[&str], new: &[&str], room: Range<usize>) -> Range<usize> {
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
