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
mod glance;
mod hidden;
mod origins;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use concern::Concern;
use edit::{Edit, Extent, Subject, Totals};
use file::File;
pub use file::Releases;
use glance::Telling;
pub use hidden::is_hidden;
pub use origins::place_of;
use rayon::prelude::*;
pub use settings::differing_settings;

use crate::document::Format;
use crate::error::Result;
use crate::merge::{Change, Class, Hazard};

type Rule = (Hazard, fn(&Subject<'_>) -> bool);

const RULES: [Rule; 12] = [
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
struct Verdict {
    hazards: Vec<Hazard>,
    removes_hook: bool,
}

/// Gives each change that brings the target's value, now or once it is resolved, its hazards.
pub fn mark(changes: &mut [Change], releases: Releases<'_>) -> Result<()> {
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
    let verdicts: Vec<Vec<Verdict>> = match files.as_slice() {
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
                .push(if Format::of(&change.address.file).is_some() {
                    Hazard::Hook
                } else {
                    Hazard::HookScript
                });
        }
    }
    Ok(())
}

/// The files of the target that have hazards, as if nothing were installed.
pub fn of_bundle(releases: Releases<'_>) -> Result<Vec<Concern>> {
    let by_file = releases.target.files().par_iter().map(|(path, _)| {
        let file = File::read(path, releases)?;
        let edit = match glance::telling(&file) {
            Telling::Nothing => Edit::of_text(&file),
            Telling::Entries(text) => {
                file.take_new_fields_from(&text);
                Edit::of_file(&file)
            }
            Telling::All => Edit::of_file(&file),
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

fn judge_file(path: &str, changes: &[&mut Change], releases: Releases<'_>) -> Result<Vec<Verdict>> {
    let file = File::read(path, releases)?;
    let edits: Vec<Edit<'_>> = changes
        .iter()
        .map(|change| Edit::of(change, &file))
        .collect();
    let totals = Totals::of(&edits);
    let mut verdicts = Vec::new();
    for edit in &edits {
        let subject = Subject {
            file: &file,
            edit,
            totals: &totals,
        };
        verdicts.push(Verdict {
            hazards: hazards(&subject),
            removes_hook: code::removes_hook(&subject),
        });
    }
    if edits.iter().all(|edit| edit.extent == Extent::Part) {
        // Some of a file is in no field or section: comments, and front matter that does not parse.
        let has_fields = edits.iter().any(|edit| !edit.keys.is_empty());
        let whole = if has_fields {
            Edit::of_text(&file)
        } else {
            Edit::of_file(&file)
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
fn hazards_alone(file: &File<'_>, edit: Edit<'_>) -> Vec<Hazard> {
    let edits = [edit];
    hazards(&Subject {
        file,
        edit: &edits[0],
        totals: &Totals::of(&edits),
    })
}

fn hazards(subject: &Subject<'_>) -> Vec<Hazard> {
    RULES
        .iter()
        .filter(|(_, applies)| applies(subject))
        .map(|(hazard, _)| *hazard)
        .collect()
}
