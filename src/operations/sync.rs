//! `sync`: brings back what the record names and this machine lacks, and takes nothing newer.

use super::edit::reset;
use super::outcome::{Action, AgentFailure, Attempt, Outcome};
use super::running::for_each_agent;
use crate::agent::LockedAgent;
use crate::bundle::has_entries;
use crate::catalog::{SelectedAgent, Session};
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::modules;
use crate::store::{Operation, Record};
use crate::tree::Slug;
use crate::wording::counted;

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
        agent.apply(Commit::refresh(record).relinking(relinks))?;
    } else {
        let edit = reset::plan(session, &record, None)?;
        let summary = counted(edit.merge.writes.len(), "file");
        agent.apply(edit.commit(Operation::Reset, &summary).relinking(relinks))?;
    }
    let foreign = agent.runtimes()?.observe(agent.record()?).foreign;
    if agent.effects.failure.is_none() && !foreign.is_empty() {
        let error = Error::new(foreign.join("\n"));
        agent.effects.failure = Some(error.with_hint("correct that, then run `agent sync` again"));
    }
    Ok(Outcome::of(
        agent,
        Action::Synced.if_changed(agent.effects.changed),
    ))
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
