//! Colours, tables, and the short forms of sizes, times and revisions.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::escape::safe;
use crate::merge::Class;
use crate::plan::Drift;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

const ELLIPSIS: &str = "...";
/// A column is not wrapped into fewer columns than this.
const NARROWEST_WRAP: usize = 16;

/// Text in a style. The escape codes are removed on the way out if the reader has no colour.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Whether standard output shows colours.
pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

/// The number of columns that a line may have.
pub fn width() -> usize {
    crate::platform::terminal_width().unwrap_or(80).max(40)
}

/// The number of columns that a text takes up, without its colours.
pub fn columns(text: &str) -> usize {
    anstream::adapter::strip_str(text)
        .map(UnicodeWidthStr::width)
        .sum()
}

/// The colour of a class of change.
pub fn class_style(class: Class) -> Style {
    match class {
        Class::CleanApply => GREEN,
        Class::PreserveLocal => CYAN,
        Class::Conflict => RED.bold(),
    }
}

/// A drift's name, in its colour.
pub fn drift(drift: Drift) -> String {
    let style = match drift {
        Drift::Missing | Drift::Conflict => RED.bold(),
        Drift::Behind | Drift::Unknown => YELLOW,
        Drift::Local => CYAN,
        Drift::None => GREEN,
    };
    paint(style, drift.name())
}

/// Cuts a text to `columns`, ending it in an ellipsis if anything was cut.
pub fn clipped(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut out = String::new();
    let mut used = ELLIPSIS.len();
    for letter in text.chars() {
        used += letter.width().unwrap_or(0);
        if used > columns {
            break;
        }
        out.push(letter);
    }
    out + ELLIPSIS
}

/// Columns with no borders. The last one is never wrapped, so that a path in it can be copied.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    rendered(borderless(header, rows))
}

/// Like [`table`], but the last column wraps at the terminal's width.
pub fn wrapped_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = borderless(header, rows);
    let widths = table.column_max_content_widths();
    let fixed: usize = widths
        .iter()
        .take(N - 1)
        .map(|width| usize::from(*width) + 2)
        .sum();
    if fixed + NARROWEST_WRAP <= width() {
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(u16::try_from(width()).unwrap_or(u16::MAX));
        table.set_constraints([ColumnConstraint::ContentWidth; N].into_iter().take(N - 1));
    }
    rendered(table)
}

/// Builds a table. A header of empty titles is left out.
fn borderless<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header.map(|title| paint(DIM, title)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, if index + 1 < N { 2 } else { 0 }));
    }
    table
}

fn rendered(table: Table) -> String {
    let lines = table.lines();
    lines
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}

/// A size, such as `1.20 MB`.
pub fn bytes(count: u64) -> String {
    indicatif::DecimalBytes(count).to_string()
}

/// A length of time in its largest unit.
pub fn age(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// The start of a commit or digest.
pub fn short(revision: &str) -> &str {
    &revision[..revision.floor_char_boundary(8)]
}

/// A value that may be missing, for a table's cell.
pub fn or_dash(value: Option<&str>) -> String {
    safe(value.unwrap_or("-"))
}
