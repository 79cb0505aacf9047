//! `install --for` on an installed agent: it gains runtimes, and moves if one of them needs its real copy.

use std::path::Path;

use super::plugin::{ReformedPlugin, is_take_over, take_over_warning};
use super::{check_can_move, claim_links, except, withdraw_from_others};
use crate::agent::{Effects, LockedAgent};
use crate::catalog::{SelectedAgent, Session, installer};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::operations::edit::restore::carry_to_new_folder;
use crate::operations::running::{Bottleneck, RunMode, for_each};
use crate::operations::{Action, AgentFailure, Attempt, Outcome};
use crate::plan::{ComparisonState, Status, base};
use crate::runtime::mirror::PullResult;
use crate::runtime::tools::ClaudeCode;
use crate::runtime::{self, FilesToPlace, PlacementPlan, Runtimes, WantedRuntimes};
use crate::store::{Operation, Record};
use crate::wording::{PROGRAM, listed};

/// Gives each installed agent the runtimes that `--for` names.
pub fn attach_all(
    session: &Session<'_>,
    agents: &[SelectedAgent],
    wanted: WantedRuntimes<'_>,
    mode: RunMode,
) -> Vec<Attempt<Outcome>> {
    let attach_one = |agent: &SelectedAgent| {
        let record = &agent.record;
        let outcome = follow_cache(session, record, wanted, mode).and_then(|record| match mode {
            RunMode::DryRun => forecast_attach(session, &record, wanted),
            RunMode::Apply => attach(&mut LockedAgent::lock(session, &record.slug)?, wanted),
        });
        outcome.map_err(|error| AgentFailure::of(session, record, error))
    };
    let bottleneck = Bottleneck::Disk.unless_site(session, wanted.names);
    let mut results = for_each(session, agents, bottleneck, attach_one);
    // A plugin can leave Claude Code's cache only after those that depend on it.
    let mut has_taken_any = agents.len() > 1;
    while std::mem::take(&mut has_taken_any) {
        for (result, agent) in results.iter_mut().zip(agents) {
            if result.is_err() && is_take_over(session, &agent.record, wanted) {
                *result = attach_one(agent);
                has_taken_any |= result.is_ok();
            }
        }
    }
    results
}

/// Before a plugin is taken over, its edits go to the folder that Claude Code has updated it into.
fn follow_cache(
    session: &Session<'_>,
    record: &Record,
    wanted: WantedRuntimes<'_>,
    mode: RunMode,
) -> Result<Record> {
    if is_take_over(session, record, wanted)
        && let Some(moved) = installer::in_new_folder(session, record)?
    {
        if mode == RunMode::Apply {
            carry_to_new_folder(session, &record.slug)?;
        }
        return Ok(moved);
    }
    Ok(record.clone())
}

/// The outcome that [`attach`] would have, for a dry run.
pub fn forecast_attach(
    session: &Session<'_>,
    record: &Record,
    wanted: WantedRuntimes<'_>,
) -> Result<Outcome> {
    let (attached, warnings) = plan_attach(session, &base::complete(session, record)?, wanted)?;
    let changed = attached.placement != record.placement;
    let effects = Effects {
        changed,
        warnings,
        ..Effects::default()
    };
    let status = Status::recorded(session, &attached, ComparisonState::RecordOnly);
    Ok(Outcome::new(
        Action::Attached.if_changed(changed),
        effects,
        status,
    ))
}

/// Gives one locked agent the wanted runtimes.
pub fn attach(agent: &mut LockedAgent<'_>, wanted: WantedRuntimes<'_>) -> Result<Outcome> {
    agent.fetch_release()?;
    let (session, before) = (agent.session, agent.record()?.clone());
    let (mut attached, warnings) = plan_attach(session, &before, wanted)?;
    let changed =
        attached.placement != before.placement || agent.recovered == Some(Operation::Attach);
    // A rollback must leave the links that another installer has made already.
    if before.placement.installer.is_some() {
        let mut present = attached.placement.links.clone();
        present.retain(|link| link.is_symlink() && link.exists());
        claim_links(agent, &present)?;
    }
    let before = agent.record()?.clone();
    let runtimes = Runtimes::of(session.store, &attached.placement);
    let new_holder = runtimes
        .holder()?
        .filter(|it| !before.placement.runtimes.contains(&it.name));
    let pull = new_holder
        .map(|it| PullResult::run(it, &before.slug, &session.runner))
        .transpose()?;
    match new_holder.zip(pull.filter(|pull| !pull.is_empty())) {
        // What a runtime has already is adopted, in a commit of its own, so that a rollback leaves it there.
        Some((holder, pull)) => {
            let mut others = attached.clone();
            others
                .placement
                .runtimes
                .retain(|name| *name != holder.name);
            agent.apply(attach_commit(session, &before, others)?)?;
            attached.local = agent.record()?.local.clone();
            holder.take_over(agent, attached, &pull)?;
            agent.settle();
        }
        None => {
            let _content_in_use = session.store.ledger.use_content()?;
            let reformed = ReformedPlugin::of(session, &before, &attached)?.filter(|_| changed);
            let commit = attach_commit(session, &before, attached)?;
            if let Some(after) = commit.after.as_ref().filter(|_| commit.is_move) {
                withdraw_from_others(agent, &after.placement)?;
            }
            agent.apply(commit)?;
            reformed.map(|it| it.apply(agent)).transpose()?;
        }
    }
    agent.effects.warnings.extend(warnings);
    agent.effects.changed |= changed;
    Ok(Outcome::of(agent, Action::Attached.if_changed(changed)))
}

/// The agent as it would be with the wanted runtimes, and warnings about those that do not fit it.
fn plan_attach(
    session: &Session<'_>,
    record: &Record,
    wanted: WantedRuntimes<'_>,
) -> Result<(Record, Vec<String>)> {
    let (store, placement) = (session.store, &record.placement);
    let live = record.live(&store.homes);
    let agent = FilesToPlace {
        slug: &record.slug,
        identity: record.identity(),
        files: &live,
    };
    let choose = |names: &[RuntimeName], directory: Option<&Path>| {
        PlacementPlan::choose(store, agent, WantedRuntimes { names, ..wanted }, directory)
    };
    let mut attached = record.clone();
    let (after, current) = (&mut attached.placement, Runtimes::of(store, placement));
    let added = except(
        &runtime::usual_names(store, wanted.names),
        &placement.runtimes,
    );
    let mut warnings = Vec::new();
    let destination = if is_take_over(session, record, wanted) {
        if installer::in_new_folder(session, record)?.is_some() {
            let error =
                Error::new("Claude Code has updated it into another folder; nothing was changed");
            return Err(error.with_hint(format!("{PROGRAM} install {} --for claude", record.slug)));
        }
        let claude = ClaudeCode::new(store)?;
        let id = after.taken_from.insert(claude.id_to_take_over(&live)?);
        warnings.extend(claude.project_warnings(id)?);
        after.installer = None;
        warnings.push(take_over_warning(session, record));
        choose(&added, None)?.placement.directory
    } else {
        // Only a runtime that skips links makes an agent move, and only from a place that we have chosen.
        let is_in_folder = placement.installer.is_none() && current.has_in_folder(&live);
        let may_move = placement.directory.is_none()
            || (is_in_folder && !current.needs_real_copy_at(agent, &live));
        match may_move && !added.is_empty() {
            true => choose(&added, None)?.required,
            false => None,
        }
    };
    let chosen = match destination.filter(|it| *it != live) {
        Some(destination) => {
            after.links.retain(|link| *link != destination);
            after
                .links
                .extend(current.has_in_folder(&live).then(|| live.clone()));
            choose(&added, Some(after.directory.insert(destination)))?
        }
        // A runtime that has the agent is placed again, since a variable may have moved its folder.
        None => choose(wanted.names, Some(&live))?,
    };
    after
        .links
        .extend(except(&chosen.placement.links, &after.links));
    after
        .runtimes
        .extend(except(&chosen.placement.runtimes, &after.runtimes));
    after.runtimes.sort();
    PlacementPlan::check_together(store, &after.runtimes)?;
    warnings.extend(chosen.warnings);
    Ok((attached, warnings))
}

fn attach_commit<'a>(session: &Session<'_>, before: &Record, after: Record) -> Result<Commit<'a>> {
    if after.placement == before.placement {
        return Ok(Commit::refresh(before.clone()));
    }
    let added = except(&after.placement.runtimes, &before.placement.runtimes);
    let added = if added.is_empty() {
        after.placement.runtimes.clone()
    } else {
        added
    };
    let is_move = after.placement.directory != before.placement.directory;
    if is_move {
        check_can_move(session, before, &after)?;
    }
    let commit = Commit::new(Operation::Attach, listed(&added), Some(after));
    Ok(Commit {
        is_move,
        ..commit.relinking(is_move)
    })
}
