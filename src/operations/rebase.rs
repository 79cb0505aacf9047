//! `rebase`: each locally edited file as an upgrade would leave it. Nothing is written.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::outcome::Attempt;
use super::status;
use crate::document::Text;
use crate::error::{Error, Result, did_you_mean};
use crate::limits::is_too_dense;
use crate::merge::{Class, Reason};
use crate::plan::{Context, Plan, Selected, Status};

/// A locally edited file as an upgrade would leave it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    pub file: String,
    /// Whether the upgrade writes it.
    pub changes: bool,
    pub conflicts: usize,
    /// None if the file will not be there, or is not text.
    pub content: Option<String>,
}

/// Previews each edited file, or just `only`.
pub fn rebase(
    context: &Context<'_>,
    agent: &Selected,
    only: Option<&str>,
) -> Attempt<(Status, Vec<Preview>)> {
    status::preview(context, agent, Default::default(), |plan| {
        let files = match only {
            Some(file) => BTreeSet::from([file]),
            None => edited_files(plan),
        };
        files
            .into_iter()
            .map(|file| preview(context, plan, file))
            .collect()
    })
}

fn edited_files(plan: &Plan) -> BTreeSet<&str> {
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

fn preview(context: &Context<'_>, plan: &Plan, file: &str) -> Result<Preview> {
    let in_file = plan
        .merge
        .changes
        .iter()
        .filter(|change| change.address.file == file);
    Ok(Preview {
        file: file.to_owned(),
        changes: plan.merge.writes.contains_key(file),
        conflicts: in_file.filter(|change| change.is_conflict()).count(),
        content: merged_text(context, plan, file)?,
    })
}

fn merged_text(context: &Context<'_>, plan: &Plan, file: &str) -> Result<Option<String>> {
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
    match comparison.result(&context.store.ledger, &plan.merge, file)? {
        Some(bytes) if !is_too_dense(&bytes, limit) => {
            let redactor = context.settings.redactor(&comparison.options);
            Ok(Text::decode(&bytes).map(|text| redactor.file(file, &text.body)))
        }
        _ => Ok(None),
    }
}
