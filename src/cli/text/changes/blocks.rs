//! Changes as blocks, each with its three values.

use std::collections::HashSet;

use unicode_width::UnicodeWidthStr;

use super::difference::difference;
use super::folding::fold;
use super::values::{as_lines, has_lines, is_whole_file, on_one_line, risk_tags};
use super::{ChangeDetail, SHORT_VALUE};
use crate::cli::escape::safe;
use crate::cli::text::style::{BOLD, DIM, MAGENTA, class_style, paint, width};
use crate::document::DataValue;
use crate::merge::Change;
use crate::redact::MASK;
use crate::tree::Sides;
use crate::wording::counted;

/// The most changes of each class that are shown, unless all are asked for.
const MOST_CHANGES: usize = 60;

/// A block for each change, and one for those that are folded away.
pub fn in_full(changes: &[Change], detail: ChangeDetail) -> Vec<String> {
    let (shown, rest) = folded(changes, detail);
    let blocks = shown.into_iter().map(|change| one(change, detail));
    blocks.chain(rest.map(|rest| rest + "\n")).collect()
}

/// The changes to show, and a line that sums up the others.
pub fn folded(changes: &[Change], detail: ChangeDetail) -> (Vec<&Change>, Option<String>) {
    let most = if detail.full {
        changes.len()
    } else {
        MOST_CHANGES
    };
    let folded = fold(changes, most);
    if folded.left_out.is_empty() {
        return (folded.shown, None);
    }
    let files: HashSet<_> = folded.left_out.iter().map(|it| &it.address.file).collect();
    let rest = format!(
        "... and {} in {}; --full shows all",
        counted(folded.left_out.len(), "more change"),
        counted(files.len(), "file")
    );
    (folded.shown, Some(rest))
}

/// One change's heading, and its values below.
pub fn one(change: &Change, detail: ChangeDetail) -> String {
    let class = change.class.name();
    let address = safe(&change.address);
    let reason = format!("({})", change.reason.words());
    let risks = risk_tags(change);
    let fits = class.len() + 2 + address.width() + 2 + reason.len() + risks.len() <= width();
    let gap = if fits { "  " } else { "\n  " };
    let mut out = format!(
        "{}  {}{gap}{}{}\n",
        paint(class_style(change.class), class),
        paint(BOLD, address),
        paint(DIM, reason),
        paint(MAGENTA, risks)
    );
    for line in body(change, detail).lines() {
        out += &format!("  {line}\n");
    }
    out
}

/// The three values: one below the other if they are short, else as each side's difference from installed.
pub fn body(change: &Change, detail: ChangeDetail) -> String {
    // What is risky may be on any line, and in any word of it.
    let detail = ChangeDetail {
        full: detail.full || change.is_risky(),
        ..detail
    };
    let mut out = String::new();
    if let Some(detail) = &change.detail {
        out += &format!("{}\n", safe(detail));
    }
    let values = change.values();
    if values.present().all(is_short) {
        out += &short_values(change);
    } else {
        out += &differences(values, detail);
    }
    if let Some(suggestion) = &change.suggestion {
        out += &suggested(suggestion, values.live, detail);
        out.extend(
            change
                .suggested_by
                .as_ref()
                .map(|author| labelled("by", &safe(author))),
        );
    }
    if values.live == values.target && values.live.is_some_and(is_masked) {
        out += &paint(
            DIM,
            "the difference is in a secret; --show-secrets shows it",
        );
        out.push('\n');
    }
    match &change.rule {
        Some(rule) => out += &labelled("rule", &safe(rule)),
        None if detail.explain => out += &labelled("rule", "three-way (the default)"),
        None => {}
    }
    out
}

fn suggested(suggestion: &DataValue, live: Option<&DataValue>, detail: ChangeDetail) -> String {
    if is_short(suggestion) {
        return labelled("suggested", &on_one_line(Some(suggestion)));
    }
    let title = paint(DIM, "suggested, against live:");
    let lines = difference(&as_lines(live), &as_lines(Some(suggestion)), detail);
    format!("{title}\n{lines}")
}

fn is_short(value: &DataValue) -> bool {
    !has_lines(value) && value.to_json().width() <= SHORT_VALUE
}

fn is_masked(value: &DataValue) -> bool {
    value.to_json().contains(MASK)
}

fn labelled(label: &str, text: &str) -> String {
    format!("{}  {text}\n", paint(DIM, format!("{label:9}")))
}

fn short_values(change: &Change) -> String {
    let values = change.values();
    let mut out = String::new();
    if values.present().next().is_none() {
        return out;
    }
    for (side, value) in [
        ("installed", values.installed),
        ("live", values.live),
        ("target", values.target),
    ] {
        let shown = match value {
            // A file that is not text has a description in place of its content, which needs no quotes.
            Some(DataValue::String(summary))
                if is_whole_file(change) && summary.starts_with('(') =>
            {
                safe(summary)
            }
            _ => on_one_line(value),
        };
        out += &labelled(side, &shown);
    }
    out
}

fn differences(values: Sides<Option<&DataValue>>, detail: ChangeDetail) -> String {
    let installed = as_lines(values.installed);
    let mut out = String::new();
    for (side, value) in [("live", values.live), ("target", values.target)] {
        if value == values.installed {
            continue;
        }
        let title = match (values.installed, value) {
            (_, None) => format!("{side} has removed it:"),
            (None, _) => format!("{side} has added it:"),
            _ => format!("{side}, against installed:"),
        };
        out += &format!("{}\n", paint(DIM, title));
        out += &difference(&installed, &as_lines(value), detail);
    }
    out
}
