//! Finishes or undoes what an earlier run left unfinished.

use std::collections::HashMap;

use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::live::{self, FinishedCommit};
use crate::merge::MergeOptions;
use crate::plan::policy;
use crate::store::{Journal, Operation};
use crate::tree::Slug;

/// Recovers every agent that no other process is at work on, and clears away what killed runs left.
pub fn recover_all(session: &Session<'_>) -> Result<()> {
    let ledger = &session.store.ledger;
    let mut recovered = HashMap::new();
    for Journal { slug, .. } in ledger.journals()? {
        // If this fails, so will whatever is asked of that agent, and the others go on.
        if let Some(_lock) = ledger.lock_if_free(&slug)
            && let Ok(Some(operation)) = recover_and_tell(session, &slug)
        {
            recovered.insert(slug, operation);
        }
    }
    session.recovered.get_or_init(|| recovered);
    session.sources.cache.sweep();
    ledger.sweep_temporary_folders();
    Ok(())
}

/// Returns the operation that has now been finished, if there was one.
pub(super) fn recover_and_tell(session: &Session<'_>, slug: &Slug) -> Result<Option<Operation>> {
    let Some(FinishedCommit {
        operation, left, ..
    }) = recover(session, slug)?
    else {
        return Ok(None);
    };
    if operation != Operation::Refresh {
        session.warn(format!(
            "{slug}: an interrupted {operation} has now been finished"
        ));
    }
    for path in &left {
        session.warn(format!("{slug}: {}", left_alone(path)));
    }
    Ok(Some(operation).filter(|it| *it != Operation::Refresh))
}

/// Settles an agent's interrupted operation, if it has one. The caller holds its lock.
pub fn recover(session: &Session<'_>, slug: &Slug) -> Result<Option<FinishedCommit>> {
    let Some(journal) = session.store.ledger.journal(slug)? else {
        return Ok(None);
    };
    // An uncommitted operation has no stored release and merges nothing, and a policy that cannot
    // be read must not keep a committed one from being finished.
    let options = options_of(session, &journal).unwrap_or_default();
    live::recover(session.store, journal, &options)
}

fn options_of(session: &Session<'_>, journal: &Journal) -> Option<MergeOptions> {
    let record = journal.record()?;
    let release = Target::release(&session.store.ledger, record).ok()?;
    policy::options(session, record, &release).ok()
}

/// What to say of a file that an operation could not write.
pub fn left_alone(path: &str) -> String {
    format!(
        "{path} was edited in the meantime and is left as it is; the next upgrade will look at it again"
    )
}
