//! Lines, the hunks in which two texts differ, and the plain merge that the writers use for layout.
//!
//! What a merge of text means for its content is decided in `merge::text`.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};

use crate::tree::{Side, Sides};

/// The lines of a text, each with its newline.
pub fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// The steps that turn `old` into `new`.
pub fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// The lines `old` of one text became the lines `new` of another.
#[derive(Clone, Debug)]
pub struct DiffHunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Finds the hunks in which `new` differs from `old`, in order. At least one unchanged line stands between two hunks.
pub fn hunks(old: &[&str], new: &[&str]) -> Vec<DiffHunk> {
    let mut hunks = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    let unchanged = diff(old, new)
        .into_iter()
        .filter(|step| step.tag() == DiffTag::Equal)
        .map(|step| (step.old_range(), step.new_range()));
    for (in_old, in_new) in unchanged.chain([(old.len()..old.len(), new.len()..new.len())]) {
        if old_at < in_old.start || new_at < in_new.start {
            hunks.push(DiffHunk {
                old: old_at..in_old.start,
                new: new_at..in_new.start,
            });
        }
        (old_at, new_at) = (in_old.end, in_new.end);
    }
    hunks
}

/// Both sides' changes, or nothing if they change the same lines or insert different ones at one place. Each text
/// ends in a newline.
pub fn merge(texts: Sides<&str>) -> Option<String> {
    merge_with(texts, |_| None)
}

/// Merges comment lines, which never conflict: two additions are both kept, and live wins any other overlap.
pub fn merge_comments(texts: Sides<&str>) -> String {
    let merged = merge_with(texts, |overlap| {
        let mut kept = overlap.live.concat();
        if overlap.installed.is_empty() {
            kept.extend(
                overlap
                    .target
                    .iter()
                    .copied()
                    .filter(|line| !overlap.live.contains(line)),
            );
        }
        Some(kept)
    });
    merged.unwrap_or_else(|| texts.live.to_owned())
}

/// The installed lines `old` became the lines `new` on one side.
struct SideHunk<'a> {
    side: Side,
    old: Range<usize>,
    new: &'a [&'a str],
}

impl SideHunk<'_> {
    /// Whether `later`, which starts no earlier, cannot be applied independently of this change.
    fn overlaps(&self, later: &SideHunk<'_>) -> bool {
        if later.old.start != self.old.end || self.side == later.side {
            return later.old.start < self.old.end;
        }
        if self.old.is_empty() && later.old.is_empty() {
            return true;
        }
        // The same new line in two touching hunks is one change that the diffs cut differently.
        let own: HashSet<&str> = self.new.iter().copied().collect();
        later
            .new
            .iter()
            .any(|line| !line.trim().is_empty() && own.contains(line))
    }
}

fn merge_with(
    texts: Sides<&str>,
    settle: impl Fn(Sides<&[&str]>) -> Option<String>,
) -> Option<String> {
    let lines = texts.map(split);
    let mut changes = Vec::new();
    for side in [Side::Live, Side::Target] {
        changes.extend(
            hunks(&lines.installed, &lines[side])
                .into_iter()
                .map(|hunk| SideHunk {
                    side,
                    old: hunk.old,
                    new: &lines[side][hunk.new],
                }),
        );
    }
    changes.sort_by_key(|change| (change.old.start, change.old.end));

    let mut merged = String::new();
    let mut copied = 0;
    let mut rest = changes.as_slice();
    while let Some(first) = rest.first() {
        let (count, end) = overlapping(first, &rest[1..]);
        let (group, later) = rest.split_at(count);
        let region = first.old.start..end;
        let sides = Sides::from_fn(|side| rewritten(&lines.installed, region.clone(), group, side));
        merged += &lines.installed[copied..region.start].concat();
        if count == 1 || sides.live == sides.target {
            merged += &sides[first.side].concat();
        } else {
            merged += &settle(sides.as_ref().map(Vec::as_slice))?;
        }
        (copied, rest) = (end, later);
    }
    Some(merged + &lines.installed[copied..].concat())
}

/// Counts the changes, from `first` on, that overlap in a chain, and gives the line at which they end.
fn overlapping(first: &SideHunk<'_>, later: &[SideHunk<'_>]) -> (usize, usize) {
    let mut furthest = first;
    let mut count = 1;
    for next in later {
        if !furthest.overlaps(next) {
            break;
        }
        if next.old.end >= furthest.old.end {
            furthest = next;
        }
        count += 1;
    }
    (count, furthest.old.end)
}

/// The lines of `region`, with those of `changes` that `side` made.
fn rewritten<'a>(
    installed: &[&'a str],
    region: Range<usize>,
    changes: &[SideHunk<'a>],
    side: Side,
) -> Vec<&'a str> {
    let mut lines = Vec::new();
    let mut at = region.start;
    for change in changes.iter().filter(|change| change.side == side) {
        lines.extend(&installed[at..change.old.start]);
        lines.extend(change.new);
        at = change.old.end;
    }
    lines.extend(&installed[at..region.end]);
    lines
}
