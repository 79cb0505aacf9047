//! `agent cache`: its entries, their total, and those that are damaged.

use crate::cli::escape::safe;
use crate::cli::text::style::{self, RED, paint, short, table};
use crate::source::cache::CacheEntry;
use crate::wording::counted;

/// A row for each entry.
pub fn cache(entries: &[CacheEntry]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    table(
        ["REVISION", "SIZE", "USED BY", "SOURCE"],
        entries.iter().map(row),
    )
}

fn row(entry: &CacheEntry) -> [String; 4] {
    let users = match entry.used_by.as_slice() {
        [] => format!("nobody for {}", style::age(entry.idle)),
        [only] => safe(only),
        many => counted(many.len(), "agent"),
    };
    [
        short(&entry.revision).to_owned(),
        style::bytes(entry.bytes),
        users,
        safe(&entry.source),
    ]
}

/// A total such as `3 entries, 1.20 MB`.
pub fn cache_total(entries: &[CacheEntry]) -> String {
    let noun = if entries.len() == 1 {
        "entry"
    } else {
        "entries"
    };
    let bytes = style::bytes(entries.iter().map(|entry| entry.bytes).sum());
    format!("{} {noun}, {bytes}", entries.len())
}

/// A line for each damaged entry, and how many were checked.
pub fn cache_damage(entries: &[CacheEntry]) -> String {
    let mut lines = Vec::new();
    for entry in entries {
        if let Some(damage) = &entry.damage {
            let place = format!("{} at {}", safe(&entry.source), short(&entry.revision));
            lines.push(format!(
                "{} {place}: {}\n",
                paint(RED, "damaged:"),
                safe(damage)
            ));
        }
    }
    format!(
        "{}Checked {}: {} damaged.\n",
        lines.concat(),
        cache_total(entries),
        lines.len()
    )
}
