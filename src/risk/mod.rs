//! Marks the changes that a person should read before they go live. Pure: no disk, clock or network.
//!
//! Tools keep gaining ways to run code, so a list of dangers would fail open. In a skill or plugin every change is
//! marked unless [`harmless`] lists it, and the [`RULES`] only give it a more useful name than `unknown-setting`. The
//! settings of other kinds are free-form data, so there the rules decide, and one of them marks what cannot be read.
//! Files that configure a package manager or another tool go by the list in every kind.
//!
//! This is no scanner: a prompt can do harm in plain words.

mod access;
mod code;
mod concern;
mod diff;
mod file;
mod front_matter;
mod harmless;
mod hidden;
mod pictures;
mod prefilter;
mod prompts;
mod references;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use concern::Concern;
use diff::{DiffScope, FileTotals, RuleInput, ValueDiff};
use file::FilePair;
pub use file::ReleasePair;
pub use hidden::is_hidden;
use rayon::prelude::*;
use references::References;
pub use settings::differing_settings;
pub use sources::place_of;

use crate::document::DataValue;
use crate::error::Result;
use crate::merge::{Change, Class, Hazard, Reason};

/// Finds one kind of danger in a change.
type HazardRule = fn(&RuleInput<'_>) -> Option<Hazard>;

/// One table serves every kind of bundle, because kinds borrow each other's files.
const RULES: [HazardRule; 11] = [
    hidden::adds_hidden_characters,
    code::changes_hook,
    code::changes_server,
    code::changes_command,
    code::changes_script,
    prompts::adds_inline_command,
    prompts::attaches_outside_file,
    access::grants,
    access::lifts_limit,
    sources::adds_dependency,
    file::is_unreadable,
];

/// Gives each change that brings the target's value, now or once it is resolved, its hazards.
pub fn mark(changes: &mut [Change], releases: ReleasePair<'_>) -> Result<()> {
    let mut by_file: BTreeMap<String, Vec<&mut Change>> = BTreeMap::new();
    for change in changes {
        if change.class != Class::PreserveLocal {
            let path = change.address.file.to_string();
            by_file.entry(path).or_default().push(change);
        }
    }
    if by_file.is_empty() {
        return Ok(());
    }
    let references = References::of(releases)?;
    let mark_one = |(path, mut changes): (String, Vec<&mut Change>)| {
        let file = FilePair::read(&path, releases, &references)?;
        let found = hazards_of_changes(&file, &changes)?;
        for (change, hazards) in changes.iter_mut().zip(found) {
            change.hazards = hazards;
        }
        Ok(())
    };
    // One file is not worth starting the threads for.
    if by_file.len() == 1 {
        return by_file.into_iter().try_for_each(mark_one);
    }
    by_file.into_par_iter().try_for_each(mark_one)
}

/// The files of the target that have hazards, as if nothing were installed.
pub fn of_bundle(releases: ReleasePair<'_>) -> Result<Vec<Concern>> {
    let references = References::of(releases)?;
    let by_file = releases.target.files().par_iter().map(|(path, _)| {
        let file = FilePair::read(path, releases, &references)?;
        if !harmless::needs_fields(&file) {
            prefilter::skip_irrelevant_fields(&file);
        }
        let hazards = hazards_alone(&file, ValueDiff::of_file(&file)).into_iter();
        Ok(hazards
            .map(|hazard| Concern::new(path.to_string(), hazard))
            .collect())
    });
    let mut concerns = by_file.collect::<Result<Vec<Vec<Concern>>>>()?.concat();
    concerns.sort_by_key(|concern| concern.hazard);
    Ok(concerns)
}

/// The hazards of each of one file's changes, in their order.
fn hazards_of_changes(file: &FilePair<'_>, changes: &[&mut Change]) -> Result<Vec<Vec<Hazard>>> {
    let diffs: Vec<ValueDiff<'_>> = changes
        .iter()
        .map(|change| ValueDiff::of(change, file))
        .collect();
    let totals = &FileTotals::of(&diffs);
    let mut found: Vec<Vec<Hazard>> = diffs
        .iter()
        .map(|diff| hazards(&RuleInput { file, diff, totals }))
        .collect();

    // The changes need not show all that happens to a file: comments, a command that spans two sections, or front
    // matter that a tool cuts elsewhere. So the file is judged whole too, and a written change carries what that adds.
    let has_fields = diffs.iter().any(|diff| !diff.keys.is_empty());
    let mut of_file = if has_fields && !file.is_judged_by_allowlist() {
        hazards_alone(file, ValueDiff::of_text())
    } else if diffs.iter().any(|diff| diff.scope == DiffScope::Part) {
        hazards_alone(file, ValueDiff::of_file(file))
    } else {
        Vec::new()
    };
    if let Some(old_path) = changes.iter().find_map(|change| renamed_from(change)) {
        let removed = FilePair::read(old_path, file.releases, file.references)?;
        of_file.extend(hazards_alone(&removed, ValueDiff::of_file(&removed)));
    }
    let carrier = changes.iter().position(|change| !change.is_conflict());
    for hazard in of_file {
        if !found.iter().any(|hazards| hazards.contains(&hazard)) {
            let hazards = &mut found[carrier.unwrap_or(0)];
            hazards.push(hazard);
            hazards.sort();
        }
    }
    Ok(found)
}

/// The old path of a file that this change renames.
fn renamed_from(change: &Change) -> Option<&str> {
    match (change.reason, change.values().installed) {
        (Reason::Renamed, Some(DataValue::String(path))) if change.address.is_file() => Some(path),
        _ => None,
    }
}

/// The hazards of a difference that is the only one in its file.
fn hazards_alone(file: &FilePair<'_>, diff: ValueDiff<'_>) -> Vec<Hazard> {
    let diffs = [diff];
    hazards(&RuleInput {
        file,
        diff: &diffs[0],
        totals: &FileTotals::of(&diffs),
    })
}

fn hazards(input: &RuleInput<'_>) -> Vec<Hazard> {
    let mut found: Vec<Hazard> = RULES.iter().filter_map(|rule| rule(input)).collect();
    if found.is_empty() && input.file.is_judged_by_allowlist() {
        found.extend(harmless::unlisted(input));
    }
    found.sort();
    found.dedup();
    found
}
