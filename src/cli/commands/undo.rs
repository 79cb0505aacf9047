//! The commands about an agent's past, and its end: `history`, `rollback`, `restore` and `uninstall`.

use super::run::{CommandRun, done, done_with_conflicts, for_each_name};
use crate::catalog::lookup;
use crate::cli::escape::safe;
use crate::cli::terminal::prompts;
use crate::cli::text::listings;
use crate::cli::view::{AgentView, CommandOutput, PastOperation};
use crate::config::RuntimeName;
use crate::error::Result;
use crate::operations::edit::restore;
use crate::operations::placement;
use crate::operations::rollback::{self, RollbackScope};
use crate::operations::uninstall::{self, UninstallScope};
use crate::plan::Drift;
use crate::redact::mask_urls;
use crate::wording::{PROGRAM, listed};

pub(super) fn history(run: &CommandRun<'_>, names: &[String]) -> Result<CommandOutput> {
    for_each_name(names, |name| {
        let slug = lookup::past_agent(run.session, name)?;
        let entries = run.session.store.ledger.history(&slug)?.into_iter();
        let history: Vec<_> = entries.map(|it| PastOperation::of(&slug, it)).collect();
        let mut text = listings::history(&history);
        if names.len() > 1 {
            let gap = if name == names[0] { "" } else { "\n" };
            text = format!("{gap}{}:\n{text}", safe(mask_urls(name)));
        }
        Ok(CommandOutput {
            history: Some(history),
            ..CommandOutput::new(text)
        })
    })
}

pub(super) fn rollback(
    run: &CommandRun<'_>,
    name: &str,
    undo: RollbackScope,
) -> Result<CommandOutput> {
    let slug = lookup::past_agent(run.session, name)?;
    let view = AgentView::from(rollback::rollback(run.session, &slug, undo)?);
    let advice = if view.has_conflicts() {
        Some(
            "each field in conflict was edited after that operation, and keeps your value until you resolve it"
                .to_owned(),
        )
    } else if undo == RollbackScope::AndReject {
        Some(format!(
            "a new release is tried by itself; for this one: {PROGRAM} upgrade {slug} --retry"
        ))
    } else if !view.rejected && view.drift == Drift::Behind && !view.pinned {
        Some(format!(
            "`{PROGRAM} pin {slug}` keeps the next `upgrade --all` from upgrading it again"
        ))
    } else {
        None
    };
    Ok(done_with_conflicts(view).advised(advice))
}

pub(super) fn restore(run: &CommandRun<'_>, name: &str) -> Result<CommandOutput> {
    let outcome = restore::restore(run.session, &run.record(name)?.slug)?;
    Ok(done_with_conflicts(outcome.into()))
}

pub(super) fn forget(run: &CommandRun<'_>, name: &str) -> Result<CommandOutput> {
    Ok(done(restore::forget(run.session, &run.record(name)?.slug)?))
}

pub(super) fn detach(
    run: &CommandRun<'_>,
    name: &str,
    runtimes: &[RuntimeName],
) -> Result<CommandOutput> {
    let slug = run.record(name)?.slug;
    Ok(done(placement::detach(run.session, &slug, runtimes)?))
}

pub(super) fn uninstall(
    run: &CommandRun<'_>,
    name: &str,
    scope: UninstallScope,
) -> Result<CommandOutput> {
    let slug = lookup::past_agent(run.session, name)?;
    if scope == UninstallScope::Everything
        && let Some((site, items)) = uninstall::purged_on_site(run.session, &slug)?
    {
        let lines = items.iter().map(|item| format!("  {}\n", safe(item)));
        prompts::show(&format!(
            "To be deleted in {site}:\n{}",
            String::from_iter(lines)
        ));
    }
    if scope == UninstallScope::Everything && run.can_ask() {
        prompts::require_consent(&format!(
            "Remove all files of `{slug}`, yours too, and its history, for good?"
        ))?;
    }
    Ok(done(uninstall::uninstall(run.session, &slug, scope)?))
}

/// Uninstalls the retired ones among the named agents, or among all.
pub(super) fn uninstall_retired(
    run: &CommandRun<'_>,
    names: &[String],
    scope: UninstallScope,
) -> Result<CommandOutput> {
    let agents = run.agents(names)?;
    let (mut slugs, mut pinned, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (agent, answer) in agents
        .iter()
        .zip(uninstall::are_retired(run.session, &agents))
    {
        let slug = agent.record.slug.to_string();
        match answer {
            Ok(true) if agent.record.placement.pinned => pinned.push(slug),
            Ok(true) => slugs.push(slug),
            Ok(false) => {}
            Err(error) => failures.push(error.about(slug).leaving("it was kept")),
        }
    }
    let mut output = for_each_name(&slugs, |slug| uninstall(run, slug, scope))?;
    if slugs.is_empty() {
        output.text = "Nothing to uninstall.\n".to_owned();
    }
    failures.into_iter().for_each(|error| output.fail(error));
    let kept = format!(
        "retired, and kept since they are pinned: {}",
        listed(&pinned)
    );
    Ok(output.advised((!pinned.is_empty()).then_some(kept)))
}
