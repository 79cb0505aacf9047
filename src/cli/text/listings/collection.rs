//! A collection's bundles, and those that installing all of it would skip.

use std::collections::BTreeMap;

use crate::catalog::registry::{EntryRank, PassedOver};
use crate::cli::escape::safe;
use crate::cli::text::style::{self, RED, clipped, paint, table};
use crate::operations::query::collection::{CollectionReport, EntryReport};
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
    let table = table(["BUNDLE", "KIND", "WHERE", "ABOUT"], rows);
    let taken = report.entries.iter().filter(|entry| entry.in_all).count();
    let by_path = by_path(&report.by_path);
    format!(
        "{table}{by_path}\n{}\n",
        contents(taken, &report.passed_over)
    )
}

/// The paths of the bundles whose names mean others. Those of one folder share a line.
fn by_path(entries: &[EntryReport]) -> String {
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in entries.iter().filter_map(|entry| entry.path.as_deref()) {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        folders.entry(folder).or_default().push(name);
    }
    let lines = folders.iter().map(|(folder, names)| match names[..] {
        [only] => format!("  {}\n", safe(format!("{folder}/{only}"))),
        _ => format!(
            "  {}/NAME ({})\n",
            safe(folder),
            counted(names.len(), "bundle")
        ),
    });
    match folders.is_empty() {
        true => String::new(),
        false => format!("\nBy path only:\n{}", String::from_iter(lines)),
    }
}

fn row(entry: &EntryReport, room: usize) -> [String; 4] {
    let kind = entry.kind.map_or("-", |kind| kind.traits().name);
    let place = match entry.reach {
        _ if entry.in_all => "here",
        EntryRank::Root | EntryRank::Own => "whole",
        EntryRank::Elsewhere => "elsewhere",
        EntryRank::InRoot | EntryRank::Nested => "nested",
        EntryRank::Unlisted => "unlisted",
        EntryRank::Unlocked => "not in the lock",
        EntryRank::Regrouped => "regrouped",
        EntryRank::Alias => "alias",
        EntryRank::OtherBuild => "other build",
        EntryRank::Internal => "internal",
        EntryRank::Translation => "translation",
        EntryRank::Sample => "sample",
    };
    let description = entry.description.as_deref().unwrap_or_default();
    let about = safe(description.lines().next().unwrap_or_default());
    let (place, about) = match &entry.error {
        Some(error) => (paint(RED, "error"), safe(error)),
        None => (place.to_owned(), clipped(&about, room)),
    };
    [safe(&entry.slug), kind.to_owned(), place, about]
}

/// Counts the bundles, and those that are skipped.
pub fn contents(own: usize, passed: &PassedOver) -> String {
    match passed_over(passed) {
        Some(rest) => format!("{}; passed over: {rest}", counted(own, "bundle")),
        None => counted(own, "bundle"),
    }
}

/// Counts the skipped bundles by reason. Returns `None` if none was skipped.
pub fn passed_over(passed: &PassedOver) -> Option<String> {
    let mut parts = Vec::new();
    let mut add = |count: usize, one: &str, several: &str| match count {
        0 => {}
        1 => parts.push(format!("1 {one}")),
        _ => parts.push(format!("{count} {several}")),
    };
    add(
        passed.elsewhere,
        "in another repository",
        "in other repositories",
    );
    add(passed.unlisted, "unlisted", "unlisted");
    add(
        passed.nested,
        "inside another bundle",
        "inside other bundles",
    );
    add(
        passed.regrouped,
        "entry that regroups others",
        "entries that regroup others",
    );
    add(
        passed.unlocked,
        "that is not in the lock",
        "that are not in the lock",
    );
    add(passed.aliases, "alias", "aliases");
    add(
        passed.other_builds,
        "build for another tool",
        "builds for other tools",
    );
    add(passed.internal, "internal", "internal");
    add(passed.translations, "translation", "translations");
    add(
        passed.samples,
        "fixture or template",
        "fixtures or templates",
    );
    add(passed.copies, "identical copy", "identical copies");
    add(passed.namesakes, "namesake", "namesakes");
    add(
        passed.unreadable,
        "manifest that does not parse",
        "manifests that do not parse",
    );
    add(
        passed.unsearched,
        "folder that is not searched",
        "folders that are not searched",
    );
    (!parts.is_empty()).then(|| parts.join(", "))
}
