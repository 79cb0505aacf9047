//! `sync`: brings back what the record names and this machine lacks, and takes nothing newer.

use super::apply::{apply, mend};
use super::locking::{self, lock_installed};
use super::outcome::{Action, Attempt, Failure, Outcome};
use super::running::for_each_agent;
use super::{reset, status};
use crate::bundle::has_entries;
use crate::error::{Error, Result};
use crate::live::{self, Links};
use crate::plan::{Context, Selected, modules};
use crate::runtime::RuntimeState;
use crate::store::Record;
use crate::tree::Slug;

/// Restores each agent's directory, modules and links, as far as they are missing.
pub fn sync(context: &Context<'_>, agents: &[Selected]) -> Vec<Attempt<Outcome>> {
    for_each_agent(context, agents, |agent| {
        sync_one(context, &agent.record.slug)
            .map_err(|error| Failure::of(context, &agent.record, error))
    })
}

fn sync_one(context: &Context<'_>, slug: &Slug) -> Result<Outcome> {
    context.progress.working_on(slug);
    let (_lock, mut record) = lock_installed(context, slug)?;
    let links = fetch_modules(context, &record)?;
    let mut restored = None;
    if !has_entries(&record.live(&context.store.homes)) {
        let applied = apply(context, &reset::plan(context, &record, None)?)?;
        record = applied.record.unwrap_or(record);
        restored = Some(applied.effects);
    }
    let (record, mut effects) = mend(context, &record, record.clone(), links)?;
    if let Some(restored) = restored {
        effects.changed = true;
        effects.files = restored.files;
    }
    let action = if effects.changed {
        Action::Synced
    } else {
        Action::Unchanged
    };
    let foreign = RuntimeState::of(context.store, &record).foreign;
    if effects.failure.is_none() && !foreign.is_empty() {
        let error = Error::new(foreign.join("\n"));
        effects.failure = Some(error.with_hint("correct that, then run `agent sync` again"));
    }
    let status = status::afterwards(context, &record);
    Ok(Outcome::new(action, effects, status))
}

/// Fetches the recorded commits of an agent's modules. Says whether its links must be made anew.
fn fetch_modules(context: &Context<'_>, record: &Record) -> Result<Links> {
    if context.settings.no_modules {
        return Ok(Links::Keep);
    }
    let is_any_missing = modules::is_any_missing(context, record);
    for module in record.modules.iter().chain(&record.includes) {
        modules::fetch_recorded(context, module)?;
    }
    let folder = context.store.homes.modules().join(&record.slug);
    let link_count = std::fs::read_dir(folder).map_or(0, Iterator::count);
    if is_any_missing || link_count > record.modules.len() {
        Ok(Links::Renew)
    } else {
        Ok(Links::Keep)
    }
}

/// Removes the module links of the agents that have left the lock through git.
pub fn clear_departed(context: &Context<'_>) -> Result<()> {
    let store = context.store;
    for row in store.ledger.stored_agents()? {
        if store.ledger.agent(&row.slug)?.is_some() {
            continue;
        }
        if let (_lock, None) = locking::lock(context, &row.slug)? {
            live::relink(&store.homes, &row.slug, None)?;
            store.ledger.forget_row(&row.slug)?;
        }
    }
    Ok(())
}
