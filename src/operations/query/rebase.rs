//! `rebase`: each locally edited file as an upgrade would leave it. Nothing is written.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::status;
use crate::catalog::{SelectedAgent, Session};
use crate::document::DecodedText;
use crate::error::{Error, Result, did_you_mean};
use crate::limits::is_too_dense;
use crate::merge::{Class, Reason};
use crate::operations::outcome::Attempt;
use crate::plan::{Status, UpgradePlan};

/// A locally edited file as an upgrade would leave it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FilePreview {
    pub file: String,
    /// Whether the upgrade writes it.
    pub changes: bool,
    pub conflicts: usize,
    /// None if the file will not be there, or is not text.
    pub content: Option<String>,
}

/// Previews each edited file, or just `only`.
pub fn rebase(
    session: &Session<'_>,
    agent: &SelectedAgent,
    only: Option<&str>,
) -> Attempt<(Status, Vec<FilePreview>)> {
    status::preview(session, agent, Default::default(), |plan| {
        let files = match only {
            Some(file) => BTreeSet::from([file]),
            None => edited_files(plan),
        };
        files
            .into_iter()
            .map(|file| preview(session, plan, file))
            .collect()
    })
}

fn edited_files(plan: &UpgradePlan) -> BTreeSet<&str> {
    let mut files = BTreeSet::new();
    for change in &plan.merge.changes {
        if change.class != Class::CleanApply
            || matches!(change.reason, Reason::Merged | Reason::Renamed)
        {
            files.insert(change.address.file.as_str());
        }
    }
    // An edit to comments or layout alone is no change, but the file is still the operator's.
    for (path, write) in &plan.merge.writes {
        let is_rewritten = write.before.is_some() && write.after.is_some();
        if is_rewritten && write.before != plan.comparison.installed().get(path) {
            files.insert(path.as_str());
        }
    }
    files
}

fn preview(session: &Session<'_>, plan: &UpgradePlan, file: &str) -> Result<FilePreview> {
    let in_file = plan
        .merge
        .changes
        .iter()
        .filter(|change| change.address.file == file);
    Ok(FilePreview {
        file: file.to_owned(),
        changes: plan.merge.writes.contains_key(file),
        conflicts: in_file.filter(|change| change.is_conflict()).count(),
        content: merged_text(session, plan, file)?,
    })
}

fn merged_text(session: &Session<'_>, plan: &UpgradePlan, file: &str) -> Result<Option<String>> {
    let comparison = &plan.comparison;
    let shipped = &comparison.target.listing;
    let sides = [shipped, &comparison.live.files, comparison.installed()];
    let Some(state) = sides.iter().find_map(|listing| listing.get(file)) else {
        let near = did_you_mean(file, shipped.paths());
        let hint = near.unwrap_or_else(|| "give its path inside the bundle".to_owned());
        return Err(Error::not_found(format!("the bundle has no file {file}")).with_hint(hint));
    };
    let limit = comparison.options.limits.parsed_bytes;
    if state.size > limit {
        return Ok(None);
    }
    match comparison.result(&session.store.ledger, &plan.merge, file)? {
        Some(bytes) if !is_too_dense(&bytes, limit) => Ok(DecodedText::decode(&bytes)
            .map(|text| comparison.masked_file(session, file, &text.body))),
        _ => Ok(None),
    }
}
