//! Changes as a list, with one line for each.

use unicode_width::UnicodeWidthStr;

use super::folding::fold;
use super::values::{has_lines, is_whole_file, on_one_line, risk_tags};
use crate::cli::escape::safe;
use crate::cli::text::style::{DIM, MAGENTA, class_style, paint, width};
use crate::merge::{Change, Class, Reason};
use crate::tree::Sides;

/// The column at which addresses start, after the class.
const INDENT: usize = 18;

/// A line for each of up to `most` changes of a class. `more` says how to see the others.
pub fn lines<'c>(changes: impl IntoIterator<Item = &'c Change>, most: usize, more: &str) -> String {
    let folded = fold(changes, most);
    let mut out: String = folded.shown.into_iter().map(line).collect();
    if !folded.left_out.is_empty() {
        out += &format!("  ... and {} more; {more}\n", folded.left_out.len());
    }
    out
}

fn line(change: &Change) -> String {
    let class = paint(
        class_style(change.class),
        format!("{:14}", change.class.name()),
    );
    let address = safe(&change.address);
    let note = note(change);
    let risks = risk_tags(change);
    let fits = INDENT + address.width() + 2 + note.width() + risks.len() <= width();
    let gap = if fits {
        "  ".to_owned()
    } else {
        format!("\n{:INDENT$}", "")
    };
    let mut out = format!(
        "  {class}  {address}{gap}{}{}\n",
        paint(DIM, note),
        paint(MAGENTA, risks)
    );
    if let Some(detail) = &change.detail {
        out += &format!("{:INDENT$}{}\n", "", safe(detail));
    }
    out
}

/// The values, if they are short and say more than the reason does. Otherwise the reason.
fn note(change: &Change) -> String {
    let values_say_more = !matches!(change.reason, Reason::Removed | Reason::Merged)
        && !is_whole_file(change)
        && !change.values().present().any(has_lines);
    if values_say_more {
        let values = values_in_brief(change);
        if INDENT + values.width() <= width() {
            return values;
        }
    }
    change.reason.words().to_owned()
}

fn values_in_brief(change: &Change) -> String {
    let Sides {
        installed,
        live,
        target,
    } = change.values();
    if change.reason == Reason::Added {
        return format!("added: {}", on_one_line(live.or(target)));
    }
    let theirs = on_one_line(target);
    match change.class {
        Class::CleanApply if change.reason == Reason::Renamed => {
            format!("{} -> {theirs}", on_one_line(installed))
        }
        Class::CleanApply => format!("{} -> {theirs}", on_one_line(live.or(installed))),
        Class::PreserveLocal => format!("{} (bundle: {theirs})", on_one_line(live)),
        Class::Conflict => format!("yours {}, bundle {theirs}", on_one_line(live)),
    }
}
