//! `sync`: brings back what the record names and this machine lacks, and takes nothing newer.

use super::edit::reset;
use super::outcome::{Action, AgentFailure, Attempt, Outcome};
use super::running::for_each_agent;
use crate::agent::LockedAgent;
use crate::bundle::{Snapshot, has_entries};
use crate::catalog::{SelectedAgent, Session};
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::merge::TreeMerge;
use crate::modules;
use crate::plan::explain::Explainer;
use crate::plan::{Comparison, conflicts};
use crate::store::project::portable_path;
use crate::store::{Operation, Record, UntrackedBase};
use crate::tree::{Listing, Slug};
use crate::wording::{PROGRAM, counted};

/// Restores each agent's directory, modules and links, as far as they are missing.
pub fn sync(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Attempt<Outcome>> {
    for_each_agent(session, agents, |agent| {
        sync_one(session, &agent.record.slug)
            .map_err(|error| AgentFailure::of(session, &agent.record, error))
    })
}

fn sync_one(session: &Session<'_>, slug: &Slug) -> Result<Outcome> {
    session.progress.working_on(slug);
    let agent = &mut LockedAgent::pulled(session, slug)?;
    let record = agent.record()?.clone();
    let relinks = fetch_modules(session, &record)?;
    if has_entries(&record.live(&session.store.homes)) {
        catch_up(agent, relinks)?;
    } else if let Some(committed) = as_committed(session, &record)? {
        let merge = TreeMerge::between(&Listing::EMPTY, &committed.listing);
        let summary = format!("{} as committed", counted(merge.writes.len(), "file"));
        agent.apply(Commit {
            merge: &merge,
            target: Some(&committed.root),
            relinks,
            ..Commit::new(Operation::Reset, summary, Some(record))
        })?;
        catch_up(agent, false)?;
    } else {
        let edit = reset::plan(session, &record, None)?;
        let summary = format!(
            "{} as released, without any edits",
            counted(edit.merge.writes.len(), "file")
        );
        let mut commit = edit.commit(Operation::Reset, &summary);
        if let Some(after) = &mut commit.after {
            after.local.untracked_base = UntrackedBase::Current;
            after.reconciled.confirmed = record.reconciled.confirmed;
        }
        agent.apply(commit.relinking(relinks))?;
    }
    let foreign = agent.runtimes()?.observe(agent.record()?).foreign;
    if agent.effects.failure.is_none() && !foreign.is_empty() {
        let error = Error::new(foreign.join("\n"));
        agent.effects.failure =
            Some(error.with_hint(format!("correct that, then run `{PROGRAM} sync` again")));
    }
    Ok(Outcome::of(
        agent,
        Action::Synced.if_changed(agent.effects.changed),
    ))
}

/// Brings the files that git does not carry to the release that the lock names, and settles the agent.
fn catch_up(agent: &mut LockedAgent<'_>, relinks: bool) -> Result<()> {
    let (session, record) = (agent.session, agent.record()?.clone());
    if record.local.untracked_base != UntrackedBase::Current {
        let explainer = Explainer::new(session, Comparison::with_release(session, &record)?)?;
        if explainer.has_findings() {
            let (comparison, merge, explanation) = explainer.finish()?;
            let summary = format!(
                "{} that git does not carry",
                counted(merge.writes.len(), "file")
            );
            let mut commit = comparison.commit(Operation::Reset, &summary, &merge);
            if let Some(after) = &mut commit.after {
                after.reconciled.conflicts = conflicts::to_record(&record, &merge.changes);
                explanation.note_locally(session, &comparison, &merge, after);
            }
            return agent.apply(commit.relinking(relinks));
        }
        agent.annotate(|local| local.untracked_base = UntrackedBase::Current)?;
    }
    agent.apply(Commit::refresh(agent.record()?.clone()).relinking(relinks))
}

/// The agent's files in the last commit of its project, if that has any.
fn as_committed(session: &Session<'_>, record: &Record) -> Result<Option<Snapshot>> {
    let homes = &session.store.homes;
    let copy = homes.project().and_then(|root| {
        let git = session.sources.project_git(root);
        git.folder_at(&git.head()?, &portable_path(root, &record.live(homes))?)
    });
    copy.map(|copy| session.sources.read_directory(&copy))
        .transpose()
}

/// Fetches the recorded commits of an agent's modules. Says whether its links must be made anew.
fn fetch_modules(session: &Session<'_>, record: &Record) -> Result<bool> {
    if session.settings.no_modules {
        return Ok(false);
    }
    let is_any_missing = modules::is_any_missing(session, record);
    for module in record.modules_and_includes() {
        modules::fetch_recorded(session, module)?;
    }
    let folder = session.store.homes.modules().join(&record.slug);
    let link_count = std::fs::read_dir(folder).map_or(0, Iterator::count);
    Ok(is_any_missing || link_count > record.modules().len())
}

/// Removes the rows and module links of the agents that have left the lock through git. Their history stays.
pub fn clear_departed(session: &Session<'_>) -> Result<()> {
    for row in session.store.ledger.agent_rows()? {
        if session.store.records.get(&row.record.slug)?.is_none()
            && let mut agent = LockedAgent::lock(session, &row.record.slug)?
            && agent.current().is_none()
        {
            agent.commit(Commit::new(Operation::Refresh, "", None).relinking(true))?;
        }
    }
    Ok(())
}
