//! The three-way rule for comments and spacing. They never conflict: live wins.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::document::layout::indent_of;
use crate::document::lines;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::{Entry, comment_lines};
use crate::tree::{Side, Sides};

/// Moves every line from indentation `from` to `to`. Lines that are indented less go as far as they can.
pub fn shift(text: &str, from: usize, to: usize, fill: char) -> Cow<'_, str> {
    if from == to {
        return text.into();
    }
    let mut shifted = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let width = indent_of(line).min(from);
        if line != "\n" {
            shifted.extend(std::iter::repeat_n(fill, (width + to).saturating_sub(from)));
        }
        shifted += &line[width..];
    }
    shifted.into()
}

/// Merges comment lines that stood at the given indentations, for use at `to`.
pub fn comments(sides: Sides<Option<(&str, usize)>>, to: usize, fill: char) -> Cow<'_, str> {
    let placed = sides.each(|(text, from)| shift(text, from, to, fill));
    let same = |one: &str, other: &str| one.lines().map(str::trim).eq(other.lines().map(str::trim));
    match (placed.installed, placed.live, placed.target) {
        (Some(installed), Some(live), Some(target)) if installed == live => target,
        (Some(installed), Some(live), Some(target))
            if !comment_lines(&installed).eq(comment_lines(&target)) =>
        {
            if same(&installed, &live) {
                return target;
            }
            lines::merge_comments(Sides {
                installed: &installed,
                live: &live,
                target: &target,
            })
            .into()
        }
        (_, live, target) => live.or(target).unwrap_or_default(),
    }
}

/// Merges lines whose indentation does not depend on anything.
pub fn verbatim(sides: Sides<Option<&str>>) -> Cow<'_, str> {
    comments(sides.each(|text| (text, 0)), 0, ' ')
}

/// Merges the rest of a line.
pub fn rest_of_line(sides: Sides<Option<&str>>) -> &str {
    let reworded = sides.each(str::trim).layout_side() == Some(Side::Target);
    if reworded {
        sides.target
    } else {
        sides.layout()
    }
    .unwrap_or_default()
}

pub fn trail<'t>(planned: &PlannedEntry<'t>) -> &'t str {
    rest_of_line(planned.entries.each(|entry| entry.trail))
}

/// The operator's comments on an entry that goes, or inside a value that is replaced, as lines of their own.
pub fn orphans(planned: &PlannedEntry<'_>, to: usize, fill: char) -> String {
    match &planned.value {
        None => as_lines(&own_comments(planned, Entry::comments), to, fill),
        Some(PlannedValue::Take(Side::Target, _) | PlannedValue::New(_)) => {
            from_inside(planned, to, fill)
        }
        Some(_) => String::new(),
    }
}

/// The operator's comments inside a value, as lines of their own.
pub fn from_inside(planned: &PlannedEntry<'_>, to: usize, fill: char) -> String {
    as_lines(&own_comments(planned, inside), to, fill)
}

/// The operator's comments on an entry that stays but no longer has a line of its own, as TOML's can.
pub fn displaced(planned: &PlannedEntry<'_>) -> String {
    let mut own = own_comments(planned, Entry::comments_around);
    // Once written, such a comment reads as the first child's, and comes along with the target's value.
    let mut arriving = Vec::new();
    planned
        .entries
        .target
        .filter(|_| !own.is_empty())
        .into_iter()
        .for_each(|entry| inside(entry, &mut arriving));
    own.retain(|comment| !arriving.contains(comment));
    as_lines(&own, 0, ' ') + &orphans(planned, 0, ' ')
}

fn as_lines(own: &[&str], to: usize, fill: char) -> String {
    let margin: String = std::iter::repeat_n(fill, if own.is_empty() { 0 } else { to }).collect();
    let line = |comment: &&str| {
        // A line from the middle of a `/* */` comment needs a mark of its own.
        let is_whole = comment.starts_with('#') || comment.starts_with("//");
        let is_closed = comment.starts_with("/*") && comment.ends_with("*/");
        format!(
            "{margin}{}{comment}\n",
            if is_whole || is_closed { "" } else { "// " }
        )
    };
    own.iter().map(line).collect()
}

/// Whether the operator wrote a comment inside this value.
pub fn has_own(planned: &PlannedEntry<'_>) -> bool {
    !own_comments(planned, inside).is_empty()
}

fn inside<'t>(entry: &Entry<'t>, found: &mut Vec<&'t str>) {
    entry.node.comments(found);
}

fn own_comments<'t>(
    planned: &PlannedEntry<'t>,
    collect: fn(&Entry<'t>, &mut Vec<&'t str>),
) -> Vec<&'t str> {
    let found = |side: Side| {
        let mut found = Vec::new();
        planned.entries[side]
            .into_iter()
            .for_each(|entry| collect(entry, &mut found));
        found
    };
    // With only live to go by, as in `agent set`, the operator's comments cannot be told from the bundle's.
    let mut own = if planned
        .entries
        .installed
        .or(planned.entries.target)
        .is_some()
    {
        found(Side::Live)
    } else {
        Vec::new()
    };
    if !own.is_empty() {
        let shipped: HashSet<&str> = found(Side::Installed)
            .into_iter()
            .chain(found(Side::Target))
            .collect();
        own.retain(|comment| !shipped.contains(comment) && !matches!(*comment, "---" | "..."));
    }
    own
}

/// Joins with a space, unless either is empty.
pub fn spaced(first: &str, second: &str) -> String {
    format!(
        "{first}{}{second}",
        if first.is_empty() || second.is_empty() {
            ""
        } else {
            " "
        }
    )
}
