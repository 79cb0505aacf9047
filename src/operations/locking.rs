//! Takes an agent's lock, and settles whatever an earlier run left unfinished.

use super::runtimes;
use crate::error::{Error, Result};
use crate::live::{self, Finished};
use crate::merge::Options;
use crate::plan::{Context, Sighting, Target, base, policy};
use crate::process;
use crate::runtime;
use crate::store::{Journal, Lock, Record};
use crate::tree::Slug;

/// Takes an agent's lock, settles any earlier run, and pulls the agent if a runtime holds it.
///
/// What came of the pull is in the context, as a [`Sighting`].
pub(super) fn lock(context: &Context<'_>, slug: &Slug) -> Result<(Lock, Option<Record>)> {
    process::check_interrupt()?;
    let ledger = &context.store.ledger;
    let lock = ledger.lock(slug, context.progress)?;
    recover_and_tell(context, slug)?;
    let mut record = ledger.agent(slug)?;
    match &mut record {
        Some(record) => runtimes::look(context, record),
        None => context.note_sighting(slug, Sighting::Current),
    }
    Ok((lock, record))
}

/// For a command that only reads: the agent's record, once its live directory is up to date with
/// the runtime that holds it. One pull serves a whole run.
pub fn with_live_current(context: &Context<'_>, record: Record) -> Result<Record> {
    if runtime::connection_of(context.store, &record)?.is_none() {
        return Ok(record);
    }
    // This run may hold the lock already, and has then looked.
    if context.sighting(&record.slug).is_some() {
        context.require_sighting(&record.slug)?;
        return Ok(record);
    }
    let (_lock, record) = lock_installed(context, &record.slug)?;
    Ok(record)
}

/// Like [`lock`], for an agent that must be installed, and whose live state must be known.
pub(super) fn lock_installed(context: &Context<'_>, slug: &Slug) -> Result<(Lock, Record)> {
    let locked = lock_recorded(context, slug)?;
    context.require_sighting(slug)?;
    Ok(locked)
}

/// Like [`lock`], for an agent that must be installed.
pub(super) fn lock_recorded(context: &Context<'_>, slug: &Slug) -> Result<(Lock, Record)> {
    match lock(context, slug)? {
        (lock, Some(record)) => Ok((lock, base::complete(context, &record)?)),
        (_, None) => {
            let error = Error::not_found(format!("`{slug}` is no longer installed"));
            Err(error.with_hint(format!("agent history {slug}")))
        }
    }
}

/// Finishes or undoes every interrupted operation that no other process is at work on.
pub fn recover_all(context: &Context<'_>) -> Result<()> {
    let ledger = &context.store.ledger;
    for journal in ledger.journals()? {
        if let Some(_lock) = ledger.lock_if_free(&journal.slug) {
            // If this fails, so will whatever is asked of that agent, and the others go on.
            let _ = recover_and_tell(context, &journal.slug);
        }
    }
    context.sources.cache.sweep();
    Ok(())
}

fn recover_and_tell(context: &Context<'_>, slug: &Slug) -> Result<()> {
    let Some(finished) = recover(context, slug)? else {
        return Ok(());
    };
    context.warn(format!(
        "{slug}: an interrupted {} has now been finished",
        finished.operation
    ));
    for path in &finished.left {
        context.warn(format!("{slug}: {}", left_alone(path)));
    }
    context.note_recovery(slug, finished.operation);
    Ok(())
}

/// Settles an agent's interrupted operation, if it has one. The caller holds its lock.
pub(super) fn recover(context: &Context<'_>, slug: &Slug) -> Result<Option<Finished>> {
    let Some(journal) = context.store.ledger.journal(slug)? else {
        return Ok(None);
    };
    // An uncommitted operation has no stored release and merges nothing, and a policy that cannot
    // be read must not keep a committed one from being finished.
    let options = options_of(context, &journal).unwrap_or_default();
    live::recover(context.store, journal, &options)
}

fn options_of(context: &Context<'_>, journal: &Journal) -> Option<Options> {
    let record = journal.record()?;
    let release = Target::release(&context.store.ledger, record).ok()?;
    policy::options(context, record, &release).ok()
}

/// What to say of a file that an operation could not write.
pub(super) fn left_alone(path: &str) -> String {
    format!(
        "{path} was edited in the meantime and is left as it is; the next upgrade will look at it again"
    )
}
