//! The three-way rule for comments, anchors and spacing. None of them ever conflicts: live wins.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::document::layout::indent_of;
use crate::document::lines;
use crate::document::tree::{Kind, Node, Value};
use crate::document::weave::{Strand, Weave};
use crate::sides::{Side, Sides};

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
        (Some(installed), Some(live), Some(target)) if !same(&installed, &target) => {
            if same(&installed, &live) {
                return target;
            }
            lines::merge_comments(Sides { installed: &installed, live: &live, target: &target }).into()
        }
        (_, live, target) => live.or(target).unwrap_or_default(),
    }
}

/// Merges lines whose indentation does not depend on anything.
pub fn verbatim(sides: Sides<Option<&str>>) -> Cow<'_, str> {
    comments(sides.each(|text| (text, 0)), 0, ' ')
}

/// The lines above an entry, after the operator's comments from inside a value that is replaced.
pub fn lead<'t>(strand: &Strand<'t>, to: usize, fill: char) -> Cow<'t, str> {
    let above = comments(strand.entries.each(|entry| (entry.before.lines, entry.indent)), to, fill);
    match orphans(strand, to, fill) {
        rescued if rescued.is_empty() => above,
        rescued => (above.into_owned() + &rescued).into(),
    }
}

/// Merges the rest of a line.
pub fn rest_of_line(sides: Sides<Option<&str>>) -> &str {
    let reworded = sides.each(str::trim).layout_side() == Some(Side::Target);
    if reworded { sides.target } else { sides.layout() }.unwrap_or_default()
}

pub fn trail<'t>(strand: &Strand<'t>) -> &'t str {
    rest_of_line(strand.entries.each(|entry| entry.trail))
}

/// The operator's comments on an entry that goes, or inside a value that is replaced, as lines of their own.
pub fn orphans(strand: &Strand<'_>, to: usize, fill: char) -> String {
    let own = match &strand.weave {
        None => own_comments(strand, true),
        Some(Weave::Take(Side::Target, _) | Weave::New(_)) => own_comments(strand, false),
        Some(_) => Vec::new(),
    };
    let margin: String = std::iter::repeat_n(fill, if own.is_empty() { 0 } else { to }).collect();
    let line = |comment: &&str| {
        // A line from the middle of a `/* */` comment needs a mark of its own.
        let is_whole = comment.starts_with('#') || comment.starts_with("//");
        let is_closed = comment.starts_with("/*") && comment.ends_with("*/");
        format!("{margin}{}{comment}\n", if is_whole || is_closed { "" } else { "// " })
    };
    own.iter().map(line).collect()
}

/// Whether the operator wrote a comment inside this value.
pub fn has_own(strand: &Strand<'_>) -> bool {
    !own_comments(strand, false).is_empty()
}

fn own_comments<'t>(strand: &Strand<'t>, around_too: bool) -> Vec<&'t str> {
    let found = |side: Side| {
        let mut found = Vec::new();
        match strand.entries[side] {
            Some(entry) if around_too => entry.comments(&mut found),
            Some(entry) => entry.node.comments(&mut found),
            None => {}
        }
        found
    };
    let mut own = if strand.entries.installed.is_some() { found(Side::Live) } else { Vec::new() };
    if !own.is_empty() {
        let shipped: HashSet<&str> = found(Side::Installed).into_iter().chain(found(Side::Target)).collect();
        own.retain(|comment| !shipped.contains(comment) && !matches!(*comment, "---" | "..."));
    }
    own
}

/// The anchor and tag to write before `node`: its own tag, and the anchor that the three-way rule gives.
pub fn props<'n>(strand: &Strand<'_>, node: &Node<'n>) -> Cow<'n, str> {
    let anchor = strand.entries.each(|entry| entry.node.anchor()).layout().unwrap_or_default();
    if anchor == node.anchor() || matches!(node.value, Value::Scalar(Kind::Alias, _)) {
        node.props.into()
    } else {
        spaced(anchor, node.tag()).into()
    }
}

/// Joins with a space, unless either is empty.
pub fn spaced(first: &str, second: &str) -> String {
    format!("{first}{}{second}", if first.is_empty() || second.is_empty() { "" } else { " " })
}
