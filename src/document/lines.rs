//! Three-way merging of text by lines.
//!
//! Unlike `git merge-file`, changes to neighbouring lines merge: only changes to the same lines, or two different
//! insertions at one place, overlap.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use crate::tree::Sides;

pub fn split(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// Both sides' changes, or nothing if they overlap.
pub fn merge(texts: Sides<&str>) -> Option<String> {
    // A string's last line often has no newline; an appended line must not count as a change to it.
    let whole = texts.map(|text| {
        if text.is_empty() || text.ends_with('\n') {
            text.into()
        } else {
            format!("{text}\n")
        }
    });
    let mut merged = merge_with(whole.as_ref().map(String::as_str), |_| None)?;
    if texts.map(|text| Some(text.ends_with('\n'))).layout() == Some(false) {
        merged.pop();
    }
    Some(merged)
}

/// Merges comment lines, which never conflict: two additions are both kept, and live wins any other overlap.
pub fn merge_comments(texts: Sides<&str>) -> String {
    let merged = merge_with(texts, |overlap| {
        let is_new = |line: &&&str| overlap.installed.is_empty() && !overlap.live.contains(line);
        Some(
            overlap
                .live
                .iter()
                .chain(overlap.target.iter().filter(is_new))
                .copied()
                .collect(),
        )
    });
    merged.unwrap_or_else(|| texts.live.to_owned())
}

/// Whether a line says something. Blank lines, rules and code fences are alike in all texts.
pub fn is_telling(line: &str) -> bool {
    line.contains(char::is_alphanumeric) && !line.trim_start().starts_with("```")
}

/// How much of two texts is the same lines, from 0 to 1.
pub fn similarity(one: &str, other: &str) -> f64 {
    fn content(text: &str) -> HashSet<&str> {
        text.lines()
            .map(str::trim)
            .filter(|line| is_telling(line))
            .collect()
    }
    let (one, other) = (content(one), content(other));
    2.0 * one.intersection(&other).count() as f64 / (one.len() + other.len()).max(1) as f64
}

/// The installed lines `old` became the lines `new`, in live or else in the target.
struct Hunk<'a> {
    old: Range<usize>,
    new: &'a [&'a str],
    in_live: bool,
}

impl Hunk<'_> {
    /// Whether `later`, which starts no earlier, cannot be applied independently of this hunk.
    fn overlaps(&self, later: &Hunk<'_>) -> bool {
        let both_insert = self.old.is_empty() && later.old.is_empty();
        // The same new line in two touching hunks is one change that the diffs cut differently.
        let repeats = || {
            let own: HashSet<&str> = self
                .new
                .iter()
                .copied()
                .filter(|line| !line.trim().is_empty())
                .collect();
            later.new.iter().any(|line| own.contains(line))
        };
        later.old.start < self.old.end
            || (later.old.start == self.old.end
                && self.in_live != later.in_live
                && (both_insert || repeats()))
    }
}

fn hunks<'a>(installed: &[&str], side: &'a [&'a str], in_live: bool) -> Vec<Hunk<'a>> {
    let mut found = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    let equal_runs = diff(installed, side).into_iter().filter_map(|op| match op {
        DiffOp::Equal {
            old_index,
            new_index,
            len,
        } => Some((old_index, new_index, len)),
        _ => None,
    });
    for (old_index, new_index, len) in equal_runs.chain([(installed.len(), side.len(), 0)]) {
        if old_at < old_index || new_at < new_index {
            found.push(Hunk {
                old: old_at..old_index,
                new: &side[new_at..new_index],
                in_live,
            });
        }
        (old_at, new_at) = (old_index + len, new_index + len);
    }
    found
}

fn merge_with(
    texts: Sides<&str>,
    settle: impl Fn(Sides<&[&str]>) -> Option<String>,
) -> Option<String> {
    let lines = texts.map(split);
    let mut all = hunks(&lines.installed, &lines.live, true);
    all.extend(hunks(&lines.installed, &lines.target, false));
    all.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));

    let (mut merged, mut copied, mut rest) = (String::new(), 0, all.as_slice());
    while let Some(first) = rest.first() {
        let (mut furthest, mut count) = (first, 1);
        while let Some(next) = rest.get(count).filter(|next| furthest.overlaps(next)) {
            furthest = if next.old.end >= furthest.old.end {
                next
            } else {
                furthest
            };
            count += 1;
        }
        let (group, region) = (&rest[..count], first.old.start..furthest.old.end);
        let rewritten = |in_live: bool| {
            let (mut side, mut at) = (Vec::new(), region.start);
            for hunk in group.iter().filter(|hunk| hunk.in_live == in_live) {
                side.extend(lines.installed[at..hunk.old.start].iter().chain(hunk.new));
                at = hunk.old.end;
            }
            side.extend(&lines.installed[at..region.end]);
            side
        };
        let (live, target): (Vec<&str>, Vec<&str>) = (rewritten(true), rewritten(false));
        merged.extend(lines.installed[copied..region.start].iter().copied());
        if count == 1 || live == target {
            merged.extend(if first.in_live { live } else { target });
        } else {
            merged += &settle(Sides {
                installed: &lines.installed[region.clone()],
                live: &live,
                target: &target,
            })?;
        }
        (copied, rest) = (region.end, &rest[count..]);
    }
    merged.extend(lines.installed[copied..].iter().copied());
    Some(merged)
}
