//! The operations that change an agent's placement, and keep its files: attach, detach and pin.

use std::path::Path;

use super::edit::restore::restore;
use super::outcome::{Action, AgentFailure, Attempt, Outcome};
use super::plugin_attach::{ReformedPlugin, is_take_over, take_over_warning};
use super::running::{Bottleneck, RunMode, for_each};
use crate::agent::{Effects, LockedAgent};
use crate::catalog::{SelectedAgent, Session, installer};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::plan::{ComparisonState, Status, base, place};
use crate::runtime::mirror::PullResult;
use crate::runtime::tools::ClaudeCode;
use crate::runtime::{self, FilesToPlace, PlacementPlan, Runtimes, WantedRuntimes, Withdrawal};
use crate::store::{Operation, Placement, Record};
use crate::tree::Slug;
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
            for warning in restore(session, &record.slug)?.effects.warnings {
                session.warn(format!("{}: {warning}", record.slug));
            }
        }
        return Ok(moved);
    }
    Ok(record.clone())
}

pub(super) fn forecast_attach(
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

pub(super) fn attach(agent: &mut LockedAgent<'_>, wanted: WantedRuntimes<'_>) -> Result<Outcome> {
    agent.fetch_release()?;
    let (session, before) = (agent.session, agent.record()?.clone());
    let (mut attached, warnings) = plan_attach(session, &before, wanted)?;
    let changed =
        attached.placement != before.placement || agent.recovered == Some(Operation::Attach);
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

fn check_can_move(session: &Session<'_>, before: &Record, after: &Record) -> Result<()> {
    place::check_apart_from_others(session, after)?;
    let to = after.live(&session.store.homes);
    let is_own_link = to.is_symlink() && before.placement.links.contains(&to);
    if to.symlink_metadata().is_err() || is_own_link {
        return Ok(());
    }
    let (slug, to) = (&after.slug, to.display());
    Err(Error::new(format!("{to} is already there; nothing was changed")).with_hint(format!(
        "move it away; or to track that copy: {PROGRAM} uninstall {slug} --keep-files, then {PROGRAM} adopt SOURCE --into {to}"
    )))
}

/// `uninstall --for`: takes the agent out of these runtimes. If one has its real copy, that moves, with its edits.
pub fn detach(session: &Session<'_>, slug: &Slug, names: &[RuntimeName]) -> Result<Outcome> {
    let (store, agent) = (session.store, &mut LockedAgent::installed(session, slug)?);
    let (names, before) = (&runtime::usual_names(store, names), agent.record()?.clone());
    let mut after = before.clone();
    after.placement.runtimes = except(&before.placement.runtimes, names);
    if agent.recovered != Some(Operation::Detach) || after.placement != before.placement {
        names
            .iter()
            .try_for_each(|name| check_can_leave(agent, name))?;
        let remaining = Runtimes::of(store, &after.placement);
        // Several runtimes may share a folder.
        after
            .placement
            .links
            .retain(|link| remaining.has_in_folder(link));
        let live = before.live(&store.homes);
        let is_move = agent.runtimes()?.has_in_folder(&live) && !remaining.has_in_folder(&live);
        if is_move {
            let links = &mut after.placement.links;
            // One file keeps its name, which is its address.
            let file = before.identity().file.as_ref();
            let fitting = links
                .iter()
                .position(|it| file.is_none_or(|name| it.ends_with(name)));
            after.placement.directory = fitting.map(|at| links.remove(at));
            check_can_move(session, &before, &after)?;
        }
        withdraw_from_others(agent, &after.placement)?;
        let commit = Commit::new(Operation::Detach, listed(names), Some(after));
        match is_move {
            true => agent.apply(Commit {
                is_move,
                ..commit.relinking(true)
            })?,
            false => agent.commit(commit)?,
        }
    }
    let warnings = still_found(session, agent.record()?, names)?;
    agent.effects.warnings.extend(warnings);
    agent.effects.changed = true;
    agent.effects.summary = Some(listed(names));
    Ok(Outcome::of(agent, Action::Detached))
}

/// A warning for each of these runtimes that also reads a folder in which another has the agent.
fn still_found(
    session: &Session<'_>,
    record: &Record,
    names: &[RuntimeName],
) -> Result<Vec<String>> {
    let live = record.live(&session.store.homes);
    let mut warnings = Vec::new();
    for name in names {
        let folders = runtime::named(session.store, name)?.searched_folders();
        let mut entries = record.placement.links.iter().chain([&live]);
        let shared = entries.find(|it| folders.iter().any(|folder| it.parent() == Some(folder)));
        warnings.extend(shared.map(|path| {
            format!("{name} still finds it at {}, where another tool needs it; turn it off in {name} itself", path.display())
        }));
    }
    Ok(warnings)
}

/// Takes an agent out of the runtimes that `staying` lacks. If that is cut short, it is `behind`, and an upgrade puts it back.
pub(super) fn withdraw_from_others(agent: &mut LockedAgent<'_>, staying: &Placement) -> Result<()> {
    let current = &agent.record()?.placement;
    let leaving = Placement {
        runtimes: except(&current.runtimes, &staying.runtimes),
        // When the directory moves, every link is made anew.
        links: match current.directory == staying.directory {
            true => except(&current.links, &staying.links),
            false => current.links.clone(),
        },
        ..Placement::default()
    };
    let withdrawn =
        Runtimes::of(agent.session.store, &leaving).withdraw(agent, Withdrawal::Everything);
    withdrawn.map_err(|error| {
        let hint = format!("correct that; or `{PROGRAM} uninstall {} --keep-files` forgets the agent and leaves it running", agent.slug);
        error.leaving("the agent is still installed").with_hint(hint)
    })
}

/// The runtime that has the live agent itself can only lose it whole.
fn check_can_leave(agent: &LockedAgent<'_>, name: &RuntimeName) -> Result<()> {
    let (store, slug, record) = (agent.session.store, &agent.slug, agent.record()?);
    if !record.placement.runtimes.contains(name) {
        let message = format!("`{slug}` does not run in {name}; nothing was changed");
        let hint = format!("`{PROGRAM} status {slug} --format json` lists its runtimes");
        return Err(Error::not_found(message).with_hint(hint));
    }
    if runtime::named(store, name)?.as_holder().is_some() {
        let message = format!(
            "{name} has the live copy of `{slug}`, and not a link to it; nothing was changed"
        );
        let hint = format!("`{PROGRAM} uninstall {slug}` takes it out of all its runtimes");
        return Err(Error::invalid(message).with_hint(hint));
    }
    Ok(())
}

/// `pin` and `unpin`: sets whether `upgrade --all` skips an agent.
pub fn set_pinned(session: &Session<'_>, slug: &Slug, pinned: bool) -> Result<Outcome> {
    let agent = &mut LockedAgent::installed(session, slug)?;
    let (operation, action) = match pinned {
        true => (Operation::Pin, Action::Pinned),
        false => (Operation::Unpin, Action::Unpinned),
    };
    let mut after = agent.record()?.clone();
    let changes = std::mem::replace(&mut after.placement.pinned, pinned) != pinned;
    if changes {
        let summary = after
            .version()
            .map(|version| format!("at version {version}"));
        agent.commit(Commit::new(
            operation,
            summary.unwrap_or_default(),
            Some(after),
        ))?;
    }
    let changed = changes || agent.recovered == Some(operation);
    Ok(Outcome::of(agent, action.if_changed(changed)))
}

fn except<T: Clone + PartialEq>(all: &[T], left_out: &[T]) -> Vec<T> {
    let kept = all.iter().filter(|item| !left_out.contains(item));
    kept.cloned().collect()
}
