//! Marks the changes that a person should read before they go live. Pure: no disk, clock or network.
//!
//! One table of rules serves every kind of bundle, because kinds borrow each other's files: a skill has hooks, and an
//! Amplifier bundle has MCP servers. The rules point at what to read. They are no scanner: a prompt can do harm in
//! plain words, and no rule here would mark it.

mod access;
mod code;
mod concealment;
mod concern;
mod edit;
mod file;
mod hidden;
mod origins;
mod prefilter;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use concern::Concern;
use edit::{BundleEdit, EditExtent, EditInFile, EditTotals};
use file::FilePair;
pub use file::ReleasePair;
pub use hidden::is_hidden;
pub use origins::place_of;
use prefilter::KeysToParse;
use rayon::prelude::*;
pub use settings::differing_settings;

use crate::document::FileFormat;
use crate::error::Result;
use crate::merge::{Change, Class, Hazard};

type RiskRule = (Hazard, fn(&EditInFile<'_>) -> bool);

const RULES: [RiskRule; 12] = [
    (Hazard::Characters, concealment::adds_hidden_characters),
    (Hazard::Hook, code::changes_hook),
    (Hazard::Server, code::changes_server),
    (Hazard::Command, code::changes_command),
    (Hazard::InlineCommand, code::adds_inline_command),
    (Hazard::HookScript, code::changes_hook_script),
    (Hazard::Grant, access::grants),
    (Hazard::LiftedLimit, access::lifts_limit),
    (Hazard::Dependency, origins::adds_dependency),
    (Hazard::ExecutableBit, code::becomes_executable),
    (Hazard::Script, code::changes_script),
    (Hazard::TestScript, code::changes_test_script),
];

/// What the rules say of one change.
struct RiskVerdict {
    hazards: Vec<Hazard>,
    removes_hook: bool,
}

/// Gives each change that brings the target's value, now or once it is resolved, its hazards.
pub fn mark(changes: &mut [Change], releases: ReleasePair<'_>) -> Result<()> {
    let mut by_file: BTreeMap<String, Vec<&mut Change>> = BTreeMap::new();
    for change in changes
        .iter_mut()
        .filter(|change| change.class != Class::PreserveLocal)
    {
        by_file
            .entry(change.address.file.to_string())
            .or_default()
            .push(change);
    }
    let files: Vec<_> = by_file.into_iter().collect();
    let verdicts: Vec<Vec<RiskVerdict>> = match files.as_slice() {
        [(path, changes)] => vec![judge_file(path, changes, releases)?],
        _ => files
            .par_iter()
            .map(|(path, changes)| judge_file(path, changes, releases))
            .collect::<Result<_>>()?,
    };
    // Where one hook takes the place of another, the reviewer needs to see both.
    let mut hazards = verdicts
        .iter()
        .flatten()
        .flat_map(|verdict| &verdict.hazards);
    let has_new_hook = hazards.any(|hazard| matches!(hazard, Hazard::Hook | Hazard::HookScript));
    let changes = files.into_iter().flat_map(|(_, changes)| changes);
    for (change, verdict) in changes.zip(verdicts.into_iter().flatten()) {
        change.hazards = verdict.hazards;
        if has_new_hook && verdict.removes_hook && change.hazards.is_empty() {
            change
                .hazards
                .push(if FileFormat::of(&change.address.file).is_some() {
                    Hazard::Hook
                } else {
                    Hazard::HookScript
                });
        }
    }
    Ok(())
}

/// The files of the target that have hazards, as if nothing were installed.
pub fn of_bundle(releases: ReleasePair<'_>) -> Result<Vec<Concern>> {
    let by_file = releases.target.files().par_iter().map(|(path, _)| {
        let file = FilePair::read(path, releases)?;
        let edit = match prefilter::keys_to_parse(&file) {
            KeysToParse::Nothing => BundleEdit::of_text(&file),
            KeysToParse::Entries(text) => {
                file.take_new_fields_from(&text);
                BundleEdit::of_file(&file)
            }
            KeysToParse::All => BundleEdit::of_file(&file),
        };
        let hazards = hazards_alone(&file, edit);
        Ok(hazards
            .into_iter()
            .map(|hazard| Concern::new(path.to_string(), hazard))
            .collect())
    });
    let mut concerns = by_file.collect::<Result<Vec<Vec<Concern>>>>()?.concat();
    concerns.sort_by_key(|concern| concern.hazard);
    Ok(concerns)
}

fn judge_file(
    path: &str,
    changes: &[&mut Change],
    releases: ReleasePair<'_>,
) -> Result<Vec<RiskVerdict>> {
    let file = FilePair::read(path, releases)?;
    let edits: Vec<BundleEdit<'_>> = changes
        .iter()
        .map(|change| BundleEdit::of(change, &file))
        .collect();
    let totals = EditTotals::of(&edits);
    let mut verdicts = Vec::new();
    for edit in &edits {
        let subject = EditInFile {
            file: &file,
            edit,
            totals: &totals,
        };
        verdicts.push(RiskVerdict {
            hazards: hazards(&subject),
            removes_hook: code::removes_hook(&subject),
        });
    }
    if edits.iter().all(|edit| edit.extent == EditExtent::Part) {
        // Some of a file is in no field or section: comments, and front matter that does not parse.
        let has_fields = edits.iter().any(|edit| !edit.keys.is_empty());
        let whole = if has_fields {
            BundleEdit::of_text(&file)
        } else {
            BundleEdit::of_file(&file)
        };
        for hazard in hazards_alone(&file, whole) {
            if !verdicts
                .iter()
                .any(|verdict| verdict.hazards.contains(&hazard))
            {
                verdicts[0].hazards.push(hazard);
                verdicts[0].hazards.sort();
            }
        }
    }
    Ok(verdicts)
}

/// The hazards of an edit that is the only one in its file.
fn hazards_alone(file: &FilePair<'_>, edit: BundleEdit<'_>) -> Vec<Hazard> {
    let edits = [edit];
    hazards(&EditInFile {
        file,
        edit: &edits[0],
        totals: &EditTotals::of(&edits),
    })
}

fn hazards(subject: &EditInFile<'_>) -> Vec<Hazard> {
    RULES
        .iter()
        .filter(|(_, applies)| applies(subject))
        .map(|(hazard, _)| *hazard)
        .collect()
}
