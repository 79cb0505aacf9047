//! Shows changes to a person: a line each, or each with its three values.

use std::fmt::Write;
use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};
use unicode_width::UnicodeWidthStr;

use super::style::{
    BOLD, DIM, GREEN, RED, class_style, clipped, has_colour, paint, safe, safe_lines, width,
};
use crate::document::Data;
use crate::engine::counted;
use crate::merge::redact::MASK;
use crate::merge::{Change, Class, Reason};
use crate::tree::Sides;

/// Past these sizes a change is folded, unless all is asked for.
const MOST_CHANGES: usize = 60;
const MOST_LINES: usize = 40;
const MOST_COLUMNS: usize = 400;
/// A value up to this long is shown whole; a longer one as a diff.
const SHORT_VALUE: usize = 66;
/// How many unchanged characters are kept on each side of a changed word.
const WORD_CONTEXT: usize = 40;
const DIFF_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub full: bool,
    pub explain: bool,
    /// For a reader that has no colour, whatever the terminal has.
    pub plain: bool,
}

/// Up to `most` changes of each class, so that a flood of one hides no other, and those that are left over.
/// Conflicts come first, then what is written, then what is kept.
fn by_class<'c>(
    changes: impl IntoIterator<Item = &'c Change> + Clone,
    most: usize,
) -> [Vec<&'c Change>; 2] {
    let [mut shown, mut rest] = [Vec::new(), Vec::new()];
    for class in [Class::Conflict, Class::CleanApply, Class::PreserveLocal] {
        let mut own = changes
            .clone()
            .into_iter()
            .filter(|change| change.class == class);
        shown.extend(own.by_ref().take(most));
        rest.extend(own);
    }
    [shown, rest]
}

fn is_lines(value: &Data) -> bool {
    matches!(value, Data::String(text) if text.contains('\n'))
}

/// Whether the values are a file's content, and not a field's.
fn is_whole_file(change: &Change) -> bool {
    change.address.is_file()
        && !matches!(
            change.reason,
            Reason::Mode | Reason::Renamed | Reason::Reordered | Reason::BothReordered
        )
}

fn brief(value: Option<&Data>) -> String {
    value.map_or_else(|| "(absent)".to_owned(), |value| safe(value.to_json()))
}

/// A line for each change, with the values where they are short.
pub fn lines<'c>(
    changes: impl IntoIterator<Item = &'c Change> + Clone,
    most: usize,
    more: &str,
) -> String {
    let (mut out, [shown, rest]) = (String::new(), by_class(changes, most));
    for change in shown {
        let Sides {
            installed,
            live,
            target,
        } = change.values();
        let values = match change.class {
            _ if change.reason == Reason::Added => format!("added: {}", brief(live.or(target))),
            Class::CleanApply => format!(
                "{} -> {}",
                brief(
                    live.filter(|_| change.reason != Reason::Renamed)
                        .or(installed)
                ),
                brief(target)
            ),
            Class::PreserveLocal => format!("{} (bundle: {})", brief(live), brief(target)),
            Class::Conflict => format!("yours {}, bundle {}", brief(live), brief(target)),
        };
        let is_telling = change.reason != Reason::Removed
            && !is_whole_file(change)
            && change.reason != Reason::Merged
            && !change.values().present().any(is_lines);
        let note = if is_telling && values.width() + 18 <= width() {
            values
        } else {
            change.reason.words().to_owned()
        };
        let (class, address) = (
            paint(
                class_style(change.class),
                format!("{:14}", change.class.name()),
            ),
            safe(&change.address),
        );
        let gap = if 20 + address.width() + note.width() <= width() {
            "  ".to_owned()
        } else {
            format!("\n{:18}", "")
        };
        let _ = writeln!(out, "  {class}  {address}{gap}{}", paint(DIM, note));
        if let Some(detail) = &change.detail {
            let _ = writeln!(out, "{:18}{}", "", safe(detail));
        }
    }
    if !rest.is_empty() {
        let _ = writeln!(out, "  ... and {} more; {more}", rest.len());
    }
    out
}

/// Each change with its values.
pub fn in_full(changes: &[Change], detail: Detail) -> String {
    let (shown, rest) = folded(changes, detail);
    let mut out: String = shown
        .iter()
        .map(|change| format!("\n{}", one(change, detail)))
        .collect();
    out.extend(rest.map(|rest| format!("\n{rest}\n")));
    out
}

/// The changes to show, and a summary of the others.
pub fn folded(changes: &[Change], detail: Detail) -> (Vec<&Change>, Option<String>) {
    let [shown, rest] = by_class(
        changes,
        if detail.full {
            usize::MAX
        } else {
            MOST_CHANGES
        },
    );
    let files: std::collections::HashSet<&str> = rest
        .iter()
        .map(|change| change.address.file.as_str())
        .collect();
    let summary = format!(
        "... and {} in {}; --full shows all",
        counted(rest.len(), "more change"),
        counted(files.len(), "file")
    );
    (shown, (!rest.is_empty()).then_some(summary))
}

pub fn one(change: &Change, detail: Detail) -> String {
    let (class, address, reason) = (
        change.class.name(),
        safe(&change.address),
        change.reason.words(),
    );
    let gap = if class.len() + address.width() + reason.len() + 6 <= width() {
        "  "
    } else {
        "\n  "
    };
    let heading = format!(
        "{}  {}{gap}{}\n",
        paint(class_style(change.class), class),
        paint(BOLD, address),
        paint(DIM, format!("({reason})"))
    );
    heading
        + &body(change, detail)
            .lines()
            .map(|line| format!("  {line}\n"))
            .collect::<String>()
}

/// The three values: side by side if they are short, else as each side's difference from installed.
pub fn body(change: &Change, detail: Detail) -> String {
    let mut out: String = change
        .detail
        .iter()
        .map(|detail| format!("{}\n", safe(detail)))
        .collect();
    let values = change.values();
    if values
        .present()
        .all(|value| !is_lines(value) && value.to_json().width() <= SHORT_VALUE)
    {
        for (name, value) in ["installed", "live", "target"]
            .into_iter()
            .zip(values.into_array())
            .filter(|_| values.present().count() > 0)
        {
            let shown = match value {
                Some(Data::String(summary))
                    if is_whole_file(change) && summary.starts_with('(') =>
                {
                    safe(summary)
                }
                value => brief(value),
            };
            let _ = writeln!(out, "{}  {shown}", paint(DIM, format!("{name:9}")));
        }
    } else {
        for (name, value) in [("live", values.live), ("target", values.target)]
            .into_iter()
            .filter(|(_, value)| *value != values.installed)
        {
            let title = match (values.installed, value) {
                (_, None) => format!("{name} has removed it"),
                (None, _) => format!("{name} has added it"),
                _ => format!("{name}, against installed"),
            };
            let _ = write!(
                out,
                "{}\n{}",
                paint(DIM, title + ":"),
                difference(values.installed, value, detail)
            );
        }
    }
    let is_masked = |value: &Data| value.to_json().contains(MASK);
    if values.live == values.target && values.live.is_some_and(is_masked) {
        let _ = writeln!(
            out,
            "{}",
            paint(
                DIM,
                "the difference is in a secret; --show-secrets shows it"
            )
        );
    }
    let default = detail.explain.then_some("three-way (the default)");
    out.extend(
        change
            .rule
            .as_deref()
            .or(default)
            .map(|rule| format!("{}  {}\n", paint(DIM, "rule     "), safe(rule))),
    );
    out
}

fn as_text(value: Option<&Data>) -> String {
    match value {
        None => String::new(),
        Some(Data::String(text)) => safe_lines(text),
        Some(other) => safe_lines(&serde_json::to_string_pretty(other).unwrap_or_default()),
    }
}

fn difference(old: Option<&Data>, new: Option<&Data>, detail: Detail) -> String {
    let (old, new) = (as_text(old), as_text(new));
    let [old, new] = [old, new].map(|text| {
        if text.is_empty() || text.ends_with('\n') {
            text
        } else {
            text + "\n"
        }
    });
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&old, &new);
    let plain = |line: &str| {
        if detail.full {
            line.trim_end_matches('\n').to_owned()
        } else {
            clipped(line.trim_end_matches('\n'), MOST_COLUMNS)
        }
    };
    let (old_lines, new_lines): (Vec<&str>, Vec<&str>) =
        (old.lines().collect(), new.lines().collect());
    let (mut lines, mut added, mut removed) = (Vec::new(), 0, 0);
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        lines.extend((index > 0).then(|| paint(DIM, "  ...")));
        for op in group {
            let (before, after) = (&old_lines[op.old_range()], &new_lines[op.new_range()]);
            if op.tag() == similar::DiffTag::Equal {
                lines.extend(before.iter().map(|line| format!("  {}", plain(line))));
                continue;
            }
            (removed, added) = (removed + before.len(), added + after.len());
            let is_shown = detail.full || lines.len() < MOST_LINES;
            let pairs = before
                .iter()
                .zip(after)
                .filter(|_| before.len() == after.len() && is_shown);
            let marked: Vec<Option<[String; 2]>> = pairs
                .map(|(old, new)| changed_words(old, new, detail))
                .collect();
            for (side, (sign, style, texts)) in [("-", RED, before), ("+", GREEN, after)]
                .into_iter()
                .enumerate()
            {
                let line =
                    |(at, text): (usize, &&str)| match marked.get(at).and_then(Option::as_ref) {
                        Some(pair) => format!("{} {}", paint(style, sign), pair[side]),
                        None => paint(style, format!("{sign} {}", plain(text))),
                    };
                lines.extend(texts.iter().enumerate().map(line));
            }
        }
    }
    let most = if old.is_empty() || new.is_empty() {
        MOST_LINES / 4
    } else {
        MOST_LINES
    };
    if lines.len() > most + 2 && !detail.full {
        let total = match (added, removed) {
            (0, count) | (count, 0) => counted(count, "line"),
            _ => format!("{} added and {removed} removed", counted(added, "line")),
        };
        lines.truncate(most);
        lines.push(paint(
            DIM,
            format!("  ... {total} in all; --full shows them"),
        ));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Two versions of a line with the words that differ picked out; none if they are too unlike for that to help.
fn changed_words(old: &str, new: &str, detail: Detail) -> Option<[String; 2]> {
    let is_coloured = has_colour() && !detail.plain;
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME / 10)
        .diff_words(old, new);
    if diff.ratio() < 0.5 || (!is_coloured && old.width().max(new.width()) <= SHORT_VALUE) {
        return None;
    }
    let side = |own: ChangeTag, style: Style, [open, close]: [&str; 2]| {
        let mut runs: Vec<(bool, String)> = Vec::new();
        for word in diff
            .iter_all_changes()
            .filter(|word| word.tag() == own || word.tag() == ChangeTag::Equal)
        {
            match runs.last_mut() {
                Some((is_changed, run)) if *is_changed == (word.tag() == own) => {
                    *run += word.value()
                }
                _ => runs.push((word.tag() == own, word.value().to_owned())),
            }
        }
        let shown = |(is_changed, run): (bool, String)| {
            let run = if detail.full {
                run
            } else {
                abridged(
                    run,
                    if is_changed {
                        MOST_COLUMNS / 2
                    } else {
                        WORD_CONTEXT
                    },
                )
            };
            match (is_changed, is_coloured) {
                (true, true) => paint(style.invert(), run),
                (true, false) => format!("{open}{run}{close}"),
                (false, _) => paint(style, run),
            }
        };
        runs.into_iter().map(shown).collect()
    };
    Some([
        side(ChangeTag::Delete, RED, ["[-", "-]"]),
        side(ChangeTag::Insert, GREEN, ["{+", "+}"]),
    ])
}

/// Keeps so many bytes at each end.
fn abridged(text: String, ends: usize) -> String {
    match text.len() > 2 * ends + 20 {
        true => format!(
            "{} ... {}",
            &text[..text.floor_char_boundary(ends)],
            &text[text.ceil_char_boundary(text.len() - ends)..]
        ),
        false => text,
    }
}
