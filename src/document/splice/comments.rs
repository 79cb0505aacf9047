//! The three-way rule for comments and spacing. They never conflict: live wins.

use std::borrow::Cow;
use std::collections::HashSet;

use super::indent::{Indent, shift};
use crate::document::layout::comment_lines;
use crate::document::lines;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::NodeEntry;
use crate::tree::{Side, Sides};

/// Merges comment lines that stood at the given indentations, for use at `to`.
pub fn merged(sides: Sides<Option<(&str, usize)>>, to: Indent) -> Cow<'_, str> {
    let placed = sides.each(|(text, from)| shift(text, from, to));
    let (installed, live, target) = match (placed.installed, placed.live, placed.target) {
        (Some(installed), Some(live), Some(target)) => (installed, live, target),
        // Both sides added the entry, and only the target has a comment on it.
        (None, Some(live), Some(target)) if live.trim().is_empty() && !target.trim().is_empty() => {
            return target;
        }
        (_, live, target) => return live.or(target).unwrap_or_default(),
    };
    if installed == live {
        return target;
    }
    if comment_lines(&installed).eq(comment_lines(&target)) {
        return live;
    }
    let is_only_reindented = live
        .lines()
        .map(str::trim)
        .eq(installed.lines().map(str::trim));
    if is_only_reindented {
        return target;
    }
    let texts = Sides {
        installed: &*installed,
        live: &*live,
        target: &*target,
    };
    lines::merge_comments(texts).into()
}

/// Merges lines whose indentation does not depend on anything.
pub fn verbatim(sides: Sides<Option<&str>>) -> Cow<'_, str> {
    merged(sides.each(|text| (text, 0)), Indent::NONE)
}

/// Merges the rest of a line.
pub fn rest_of_line(sides: Sides<Option<&str>>) -> &str {
    let is_reworded = sides.each(str::trim).layout_side() == Some(Side::Target);
    let chosen = if is_reworded {
        sides.target
    } else {
        sides.layout()
    };
    chosen.unwrap_or_default()
}

/// The merged rest of an entry's line.
pub fn trail<'t>(planned: &PlannedEntry<'t>) -> &'t str {
    rest_of_line(planned.entries.each(|entry| entry.layout().trail))
}

/// The operator's comments on an entry that goes, or inside a value that is replaced, as lines of
/// their own.
pub fn orphans(planned: &PlannedEntry<'_>, to: Indent) -> String {
    match &planned.value {
        None => as_lines(&operator_comments(planned, around_and_inside), to),
        Some(PlannedValue::Take(Side::Target, _) | PlannedValue::New(_)) => {
            from_inside(planned, to)
        }
        Some(_) => String::new(),
    }
}

/// The operator's comments inside a value, as lines of their own.
pub fn from_inside(planned: &PlannedEntry<'_>, to: Indent) -> String {
    as_lines(&operator_comments(planned, inside), to)
}

/// The operator's comments on an entry that stays but no longer has a line of its own, as TOML's can.
pub fn displaced(planned: &PlannedEntry<'_>) -> String {
    let mut own = operator_comments(planned, around);
    // Once written, such a comment reads as the first child's, and comes with the target's value.
    if !own.is_empty() {
        let arriving = collected(planned.entries.target, inside);
        own.retain(|comment| !arriving.contains(comment));
    }
    as_lines(&own, Indent::NONE) + &orphans(planned, Indent::NONE)
}

/// Whether the operator wrote a comment inside this value.
pub fn has_operators_inside(planned: &PlannedEntry<'_>) -> bool {
    !operator_comments(planned, inside).is_empty()
}

fn as_lines(comments: &[&str], to: Indent) -> String {
    let mut lines = String::new();
    for comment in comments {
        // A line from the middle of a `/* */` comment needs a mark of its own.
        let is_marked = comment.starts_with(['#', ';'])
            || comment.starts_with("//")
            || (comment.starts_with("/*") && comment.ends_with("*/"));
        let mark = if is_marked { "" } else { "// " };
        lines.extend([&to.text(), mark, comment, "\n"]);
    }
    lines
}

/// A function that adds some of an entry's comments to a list.
type CommentCollector<'t> = fn(&NodeEntry<'t>, &mut Vec<&'t str>);

/// The comments in live that neither release has.
fn operator_comments<'t>(
    planned: &PlannedEntry<'t>,
    collect: CommentCollector<'t>,
) -> Vec<&'t str> {
    let entries = planned.entries;
    // With only live to go by, as in `agent set`, they cannot be told from the bundle's.
    if entries.installed.is_none() && entries.target.is_none() {
        return Vec::new();
    }
    let mut own = collected(entries.live, collect);
    if !own.is_empty() {
        let mut shipped = HashSet::from(["---", "..."]);
        shipped.extend(collected(entries.installed, collect));
        shipped.extend(collected(entries.target, collect));
        own.retain(|comment| !shipped.contains(comment));
    }
    own
}

fn collected<'t>(entry: Option<&NodeEntry<'t>>, collect: CommentCollector<'t>) -> Vec<&'t str> {
    let mut found = Vec::new();
    if let Some(entry) = entry {
        collect(entry, &mut found);
    }
    found
}

fn around_and_inside<'t>(entry: &NodeEntry<'t>, found: &mut Vec<&'t str>) {
    around(entry, found);
    inside(entry, found);
}

fn around<'t>(entry: &NodeEntry<'t>, found: &mut Vec<&'t str>) {
    let layout = entry.layout();
    let in_gap = match layout.gap.find(['#', '/']) {
        Some(start) => layout.gap[start..].trim_end().trim_end_matches(':'),
        None => "",
    };
    let before = layout.before;
    for place in [before.lines, before.space, in_gap, layout.pad, layout.trail] {
        found.extend(comment_lines(place));
    }
}

fn inside<'t>(entry: &NodeEntry<'t>, found: &mut Vec<&'t str>) {
    let Some(collection) = entry.node.collection() else {
        return;
    };
    let frame = collection.frame();
    found.extend(comment_lines(frame.head));
    for child in &collection.entries {
        around_and_inside(child, found);
    }
    found.extend(comment_lines(frame.close.lines));
    found.extend(comment_lines(frame.close.space));
}
