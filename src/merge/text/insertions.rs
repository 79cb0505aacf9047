//! Puts together what both sides insert at one place of a prose text, where the order cannot change its meaning.

use std::collections::{HashMap, HashSet};

use super::TextGenre;
use super::diff::MOST_COMPARISONS;
use super::likeness::{TextFingerprint, is_significant};
use super::units::{TextUnits, UnitRole, UnitSpan, cells, heading_level, indent, without_marker};
use crate::document::{lines, tally};
use crate::merge::Thresholds;
use crate::tree::Sides;

/// Both insertions, if they are different items of a list, rows of a table, or sections.
pub fn combine(spans: Sides<UnitSpan<'_>>, context: UnitSpan<'_>) -> Option<String> {
    let (live, target) = (spans.live, spans.target);
    if let Some((first, second)) = by_depth(live, target) {
        if any_alike(live.texts, target.texts, context) {
            return None;
        }
        return Some(first.texts.concat() + &second.texts.concat());
    }
    let (live, target) = (InsertedList::of(live)?, InsertedList::of(target)?);
    if live.role != target.role || live.head.trim() != target.head.trim() {
        return None;
    }
    let tail = if live.tail.trim() == target.tail.trim() || target.tail.trim().is_empty() {
        &live.tail
    } else if live.tail.trim().is_empty() {
        &target.tail
    } else {
        return None;
    };
    let items = united(&live, &target, context)?;
    let gap = if live.is_loose() && target.is_loose() {
        "\n"
    } else {
        ""
    };
    Some(format!("{}{}{tail}", live.head, items.join(gap)))
}

/// The order of two insertions at different depths: what continues the text above comes before what ends it.
fn by_depth<'u>(live: UnitSpan<'u>, target: UnitSpan<'u>) -> Option<(UnitSpan<'u>, UnitSpan<'u>)> {
    let (live_line, live_role) = live.filled().next()?;
    let (target_line, target_role) = target.filled().next()?;
    let is_live_first = match (live_role, target_role) {
        (UnitRole::Heading, UnitRole::Heading) if live_line == target_line => return None,
        (UnitRole::Heading, UnitRole::Heading) => {
            heading_level(live_line) >= heading_level(target_line)
        }
        (_, UnitRole::Heading) => true,
        (UnitRole::Heading, _) => false,
        (UnitRole::Item | UnitRole::Text, UnitRole::Item)
            if indent(live_line) > indent(target_line) =>
        {
            true
        }
        (UnitRole::Item, UnitRole::Item | UnitRole::Text)
            if indent(live_line) < indent(target_line) =>
        {
            false
        }
        _ if continues_list(live) && begins_block(target) => true,
        _ if continues_list(target) && begins_block(live) => false,
        _ => return None,
    };
    Some(if is_live_first {
        (live, target)
    } else {
        (target, live)
    })
}

/// Whether an insertion is only more rows or items, right below those that are there.
fn continues_list(span: UnitSpan<'_>) -> bool {
    let mut roles = span.roles.iter();
    roles.all(|role| matches!(role, UnitRole::Row | UnitRole::Item))
}

/// Whether an insertion begins a paragraph or code block of its own, which belongs to no item above it.
fn begins_block(span: UnitSpan<'_>) -> bool {
    matches!(
        span.roles,
        [UnitRole::Blank, UnitRole::Text | UnitRole::Code, ..]
    ) && indent(span.texts[1]) == 0
}

/// An insertion that holds list items or table rows.
struct InsertedList {
    role: UnitRole,
    /// The lines before the first item.
    head: String,
    /// The items, each with the lines under it, and without the blank lines after it.
    items: Vec<String>,
    tail: String,
    is_spaced: bool,
}

impl InsertedList {
    fn of(span: UnitSpan<'_>) -> Option<InsertedList> {
        let start = span
            .roles
            .iter()
            .position(|role| matches!(role, UnitRole::Item | UnitRole::Row))?;
        let (role, depth) = (span.roles[start], indent(span.texts[start]));
        let mut items: Vec<String> = Vec::new();
        let mut is_spaced = false;
        let mut end = start;
        for at in start..span.texts.len() {
            let (line, own_role) = (span.texts[at], span.roles[at]);
            if own_role == UnitRole::Blank {
                continue;
            }
            let follows_blank = end < at;
            let is_wrapped = role == UnitRole::Item && own_role == UnitRole::Text && !follows_blank;
            if own_role == role
                && indent(line) == depth
                && !(role == UnitRole::Row && follows_blank)
            {
                is_spaced |= follows_blank;
                items.push(line.to_owned());
            } else if indent(line) > depth || is_wrapped || line.trim().is_empty() {
                items.last_mut()?.push_str(&span.texts[end..=at].concat());
            } else {
                break;
            }
            end = at + 1;
        }
        Some(InsertedList {
            role,
            head: span.texts[..start].concat(),
            items,
            tail: span.texts[end..].concat(),
            is_spaced,
        })
    }

    /// Whether blank lines stand between the items, as far as the insertion shows.
    fn is_loose(&self) -> bool {
        let has_margin = [&self.head, &self.tail]
            .iter()
            .any(|edge| edge.as_str() == "\n");
        self.role == UnitRole::Item && (self.is_spaced || self.items.len() == 1 && has_margin)
    }
}

/// Joins two insertions' items, live's first wherever both have their own. Returns `None` if two may be versions of one
/// item.
fn united<'l>(
    live: &'l InsertedList,
    target: &'l InsertedList,
    context: UnitSpan<'_>,
) -> Option<Vec<&'l str>> {
    let ours: Vec<&str> = live.items.iter().map(String::as_str).collect();
    let theirs: Vec<&str> = target.items.iter().map(String::as_str).collect();
    let mut only_ours: Vec<&str> = Vec::new();
    let mut only_theirs: Vec<&str> = Vec::new();
    let mut items = Vec::new();
    let mut copied = 0;
    for hunk in lines::hunks(&ours, &theirs) {
        items.extend(&ours[copied..hunk.old.end]);
        items.extend(&theirs[hunk.new.clone()]);
        copied = hunk.old.end;
        only_ours.extend(&ours[hunk.old]);
        only_theirs.extend(&theirs[hunk.new]);
    }
    items.extend(&ours[copied..]);

    let terms: HashSet<String> = only_ours
        .iter()
        .filter_map(|item| term(item, live.role))
        .collect();
    let mut their_terms = only_theirs.iter().filter_map(|item| term(item, live.role));
    if their_terms.any(|term| terms.contains(&term)) || any_alike(&only_ours, &only_theirs, context)
    {
        return None;
    }
    Some(items)
}

/// The subject of an item, where its form says so: a row's first cell, or what stands before a colon or dash.
fn term(item: &str, role: UnitRole) -> Option<String> {
    let line = item.lines().next()?;
    let term = if role == UnitRole::Row {
        *cells(line).first()?
    } else {
        let content = without_marker(line);
        let ends = [": ", ":** ", " - ", " – ", " — ", "]("].map(|mark| content.find(mark));
        &content[..ends.into_iter().flatten().min()?]
    };
    let bare = term.trim_matches(|mark: char| !mark.is_alphanumeric());
    if bare.is_empty() {
        return None;
    }
    Some(bare.to_lowercase())
}

/// Whether a unit of `ours` resembles one of `theirs`, in more than the words that the items nearby share anyway.
pub fn any_alike(ours: &[&str], theirs: &[&str], context: UnitSpan<'_>) -> bool {
    if ours.len().saturating_mul(theirs.len()) > MOST_COMPARISONS {
        return true;
    }
    let pattern = words_common_to_items(context);
    let [ours, theirs] = [ours, theirs].map(|units| {
        let significant = units.iter().filter(|unit| is_significant(unit));
        let words = significant.map(|unit| TextFingerprint::of_words(unit).without(&pattern));
        words.collect::<Vec<_>>()
    });
    ours.iter()
        .any(|our| theirs.iter().any(|their| our.resembles(their)))
}

/// The words that several nearby items or rows have, such as a table's "yes" and "no".
fn words_common_to_items(context: UnitSpan<'_>) -> HashSet<u64> {
    let mut words = Vec::new();
    for (text, role) in context.iter() {
        if matches!(role, UnitRole::Item | UnitRole::Row) {
            words.extend(TextFingerprint::of_words(text).marks());
        }
    }
    let mut counts = tally(words);
    counts.retain(|_, count| *count >= Thresholds::LIST_PATTERN_ITEMS);
    counts.into_keys().collect()
}

/// Removes from live the items and rows that the target has added to the same list in another place. Returns `None` if
/// there are none.
pub fn without_adopted_items(texts: Sides<&str>) -> Option<String> {
    let units = texts.map(|text| TextUnits::lines(text, TextGenre::Prose));
    let installed: HashSet<&str> = units.installed.texts.iter().copied().collect();
    let shipped: HashSet<(&str, &str)> = lone_items(&units.target).into_values().collect();
    let mut adopted = lone_items(&units.live);
    adopted.retain(|_, item| shipped.contains(item) && !installed.contains(item.1));
    if adopted.is_empty() {
        return None;
    }
    let lines = units.live.texts.iter().enumerate();
    let kept = lines.filter(|(at, _)| !adopted.contains_key(at));
    Some(kept.map(|(_, line)| *line).collect())
}

/// Whether one side cut a list in two with a new lead-in, such as "Never do these:", and an item that the other side
/// added to the list would now stand under that.
pub fn strands_an_item(texts: Sides<&str>, merged: &str) -> bool {
    let merged = lone_items(&TextUnits::lines(merged, TextGenre::Prose));
    let lead_ins: HashSet<&str> = merged.values().map(|(lead_in, _)| *lead_in).collect();
    let sides = [(texts.live, texts.target), (texts.target, texts.live)];
    sides.into_iter().any(|(own, other)| {
        let own = TextUnits::lines(own, TextGenre::Prose);
        let own_lines: HashSet<&str> = own.texts.iter().copied().collect();
        let known: HashSet<&str> = lines::split(other)
            .into_iter()
            .chain(lines::split(texts.installed))
            .collect();
        let mut added = HashSet::new();
        for (lead_in, item) in lone_items(&own).into_values() {
            if !known.contains(item) && lead_ins.contains(lead_in) {
                added.insert(item);
            }
        }
        merged.values().any(|(lead_in, item)| {
            added.contains(item) && !own_lines.contains(lead_in) && introduces_a_list(lead_in)
        })
    })
}

fn introduces_a_list(line: &str) -> bool {
    line.trim_end().trim_end_matches(['*', '_']).ends_with(':')
}

/// Maps the index of each row and outermost one-line item to the line that introduces its list, and its own.
fn lone_items<'t>(units: &TextUnits<'t>) -> HashMap<usize, (&'t str, &'t str)> {
    let mut items = HashMap::new();
    let mut lead_in = "";
    for (at, (line, role)) in units.iter().enumerate() {
        if role == UnitRole::Blank || indent(line) > 0 {
            continue;
        }
        if !matches!(role, UnitRole::Item | UnitRole::Row) {
            lead_in = line;
            continue;
        }
        let next = at + 1;
        let goes_on = units.texts.get(next).is_some_and(|line| indent(line) > 0)
            || units.roles.get(next) == Some(&UnitRole::Text);
        if !goes_on {
            items.insert(at, (lead_in, line));
        }
    }
    items
}
