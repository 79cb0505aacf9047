//! The commands about an agent's past, and its end: `history`, `rollback`, `restore` and `uninstall`.

use super::run::{Run, done, done_with_conflicts, for_each_name};
use crate::cli::output::Output;
use crate::cli::report::{AgentReport, Drift, PastOperation};
use crate::cli::style::safe;
use crate::cli::{listings, prompts};
use crate::error::Result;
use crate::merge::redact::mask_urls;
use crate::operations::rollback::{self, Undo};
use crate::operations::uninstall::{self, Removal};
use crate::operations::{detach, restore};
use crate::plan::lookup;
use crate::store::RuntimeName;

pub(super) fn history(run: &Run<'_>, names: &[String]) -> Result<Output> {
    for_each_name(names, |name| {
        let mut output = history_of(run, name)?;
        if names.len() > 1 {
            let gap = if name == names[0] { "" } else { "\n" };
            output
                .text
                .insert_str(0, &format!("{gap}{}:\n", safe(mask_urls(name))));
        }
        Ok(output)
    })
}

fn history_of(run: &Run<'_>, name: &str) -> Result<Output> {
    let slug = lookup::past_agent(run.context, name)?;
    let entries = run.context.store.ledger.history(&slug)?;
    let history: Vec<PastOperation> = entries
        .into_iter()
        .map(|entry| PastOperation::of(&slug, entry))
        .collect();
    let text = listings::history(&history);
    Ok(Output {
        history: Some(history),
        ..Output::new(text)
    })
}

pub(super) fn rollback(run: &Run<'_>, name: &str, undo: Undo) -> Result<Output> {
    let slug = lookup::past_agent(run.context, name)?;
    let report = AgentReport::from(rollback::rollback(run.context, &slug, undo)?);
    let advice = if report.counts.conflict > 0 {
        Some(
            "each field in conflict was edited after that operation, and keeps your value until you resolve it"
                .to_owned(),
        )
    } else if undo == Undo::AndReject {
        Some(format!(
            "a new release is tried by itself; for this one: agent upgrade {slug} --retry"
        ))
    } else if !report.rejected && report.drift == Drift::Behind && !report.pinned {
        Some(format!(
            "`agent pin {slug}` keeps the next `upgrade --all` from upgrading it again"
        ))
    } else {
        None
    };
    Ok(done_with_conflicts(report).advised(advice))
}

pub(super) fn restore(run: &Run<'_>, name: &str) -> Result<Output> {
    let outcome = restore::restore(run.context, &run.record(name)?.slug)?;
    Ok(done_with_conflicts(outcome.into()))
}

pub(super) fn detach(run: &Run<'_>, name: &str, runtimes: &[RuntimeName]) -> Result<Output> {
    let slug = run.record(name)?.slug;
    Ok(done(detach::detach(run.context, &slug, runtimes)?))
}

pub(super) fn uninstall(run: &Run<'_>, name: &str, removal: Removal) -> Result<Output> {
    let slug = lookup::past_agent(run.context, name)?;
    if removal == Removal::Everything && run.can_ask() {
        run.meter.pause();
        prompts::require_consent(&format!(
            "Remove all files of `{slug}`, yours too, and its history, for good?"
        ))?;
    }
    Ok(done(uninstall::uninstall(run.context, &slug, removal)?))
}
