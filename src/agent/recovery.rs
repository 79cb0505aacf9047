//! Finishes or undoes what an earlier run left unfinished.

use std::collections::HashMap;

use crate::error::Result;
use crate::live::{self, Finished};
use crate::merge::Options;
use crate::plan::{Context, Target, policy};
use crate::store::{Journal, Operation};
use crate::tree::Slug;

/// Recovers every agent that no other process is at work on, and clears away what killed runs left.
pub fn recover_all(context: &Context<'_>) -> Result<()> {
    let ledger = &context.store.ledger;
    let mut recovered = HashMap::new();
    for Journal { slug, .. } in ledger.journals()? {
        // If this fails, so will whatever is asked of that agent, and the others go on.
        if let Some(_lock) = ledger.lock_if_free(&slug)
            && let Ok(Some(operation)) = recover_and_tell(context, &slug)
        {
            recovered.insert(slug, operation);
        }
    }
    context.recovered.get_or_init(|| recovered);
    context.sources.cache.sweep();
    ledger.sweep_temporary_folders();
    Ok(())
}

/// Returns the operation that has now been finished, if there was one.
pub(super) fn recover_and_tell(context: &Context<'_>, slug: &Slug) -> Result<Option<Operation>> {
    let Some(Finished {
        operation, left, ..
    }) = recover(context, slug)?
    else {
        return Ok(None);
    };
    if operation != Operation::Refresh {
        context.warn(format!(
            "{slug}: an interrupted {operation} has now been finished"
        ));
    }
    for path in &left {
        context.warn(format!("{slug}: {}", left_alone(path)));
    }
    Ok(Some(operation).filter(|it| *it != Operation::Refresh))
}

/// Settles an agent's interrupted operation, if it has one. The caller holds its lock.
pub fn recover(context: &Context<'_>, slug: &Slug) -> Result<Option<Finished>> {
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
pub fn left_alone(path: &str) -> String {
    format!(
        "{path} was edited in the meantime and is left as it is; the next upgrade will look at it again"
    )
}
