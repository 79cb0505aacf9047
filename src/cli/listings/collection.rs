//! What a collection holds, and what taking all of it would pass over.

use crate::cli::style::{self, LastColumn, RED, clipped, paint, safe, table};
use crate::operations::collection::{CollectionReport, EntryReport};
use crate::registry::{PassedOver, Reach};
use crate::wording::counted;

/// The columns that a row needs beside its slug and description.
const OTHER_COLUMNS: usize = 26;
const NARROWEST_DESCRIPTION: usize = 30;

/// A table of the bundles, and a line that counts them.
pub fn collection(report: &CollectionReport) -> String {
    let widest_slug = report.entries.iter().map(|entry| entry.slug.len()).max();
    let room = style::width().saturating_sub(OTHER_COLUMNS + widest_slug.unwrap_or_default());
    let rows = report
        .entries
        .iter()
        .map(|entry| row(entry, room.max(NARROWEST_DESCRIPTION)));
    let table = table(
        ["BUNDLE", "KIND", "WHERE", "ABOUT"],
        rows,
        LastColumn::RunsOn,
    );
    let own = report
        .entries
        .iter()
        .filter(|entry| entry.reach.is_own())
        .count();
    format!("{table}\n{}\n", contents(own, &report.passed_over))
}

fn row(entry: &EntryReport, room: usize) -> [String; 4] {
    let kind = entry.kind.map_or("-", |kind| kind.traits().name);
    let place = match entry.reach {
        Reach::Root | Reach::Own => "here",
        Reach::Elsewhere => "elsewhere",
        Reach::InRoot | Reach::Nested => "nested",
        Reach::Unlisted => "unlisted",
        Reach::Unlocked => "not in the lock",
        Reach::Regrouped => "regrouped",
    };
    if let Some(error) = &entry.error {
        return [
            safe(&entry.slug),
            kind.to_owned(),
            paint(RED, "error"),
            safe(error),
        ];
    }
    let description = entry.description.as_deref().unwrap_or_default();
    let about = safe(description.lines().next().unwrap_or_default());
    [
        safe(&entry.slug),
        kind.to_owned(),
        place.to_owned(),
        clipped(&about, room),
    ]
}

/// How many bundles there are, and what else.
pub fn contents(own: usize, passed: &PassedOver) -> String {
    match passed_over(passed) {
        Some(rest) => format!("{}; passed over: {rest}", counted(own, "bundle")),
        None => counted(own, "bundle"),
    }
}

/// What was passed over, in words; none if nothing was.
pub fn passed_over(passed: &PassedOver) -> Option<String> {
    let counts = [
        (
            passed.elsewhere,
            "in another repository",
            "in other repositories",
        ),
        (passed.unlisted, "unlisted plugin", "unlisted plugins"),
        (
            passed.nested,
            "inside another bundle",
            "inside other bundles",
        ),
        (
            passed.regrouped,
            "entry that regroups others",
            "entries that regroup others",
        ),
        (
            passed.unlocked,
            "that is not in the lock",
            "that are not in the lock",
        ),
        (passed.copies, "identical copy", "identical copies"),
        (passed.namesakes, "namesake", "namesakes"),
        (
            passed.unreadable,
            "manifest that does not parse",
            "manifests that do not parse",
        ),
        (
            passed.unsearched,
            "folder that is not searched",
            "folders that are not searched",
        ),
    ];
    let mut parts = Vec::new();
    for (count, one, several) in counts {
        match count {
            0 => {}
            1 => parts.push(format!("1 {one}")),
            _ => parts.push(format!("{count} {several}")),
        }
    }
    if parts.is_empty() {
        None
    } else {
        Some(parts.join(", "))
    }
}
