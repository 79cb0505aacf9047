//! Carries one agent's operation through its single commit point.

use super::finish::{Finished, Finisher, Moment};
use super::transaction::{ChangedFiles, Transaction};
use super::{stage, steps};
use crate::error::{Error, Result};
use crate::process::{self, Unfinished};
use crate::store::{Journal, Ledger, Lock, Store};

const UNCHANGED: &str = "nothing was changed";

/// Stages, commits and finishes a transaction.
///
/// The caller holds the agent's lock, and has recovered any earlier run.
pub fn commit(store: &Store, transaction: &Transaction<'_>) -> Result<Finished> {
    let ledger = &store.ledger;
    let _place = claim_place(ledger, transaction)?;
    let _unfinished = Unfinished::begin()?;
    let content_in_use = ledger.use_content()?;
    let files = transaction.changed_files();
    let journal = transaction.journal(&files);
    let mut journal = journal.map_err(|error| error.leaving(UNCHANGED))?;
    ledger
        .admit(&mut journal)
        .map_err(|error| error.leaving(UNCHANGED))?;

    // The names of the staged files are on disk before any is made, so recovery can always find them.
    if journal.staged().next().is_some() {
        ledger
            .begin(&journal)
            .map_err(|error| error.leaving(UNCHANGED))?;
    }
    let committed = stage_and_commit(ledger, transaction, &mut journal, &files);
    drop(content_in_use);
    if let Err(error) = committed {
        return Err(clean_up(ledger, &journal, error));
    }

    let finisher = Finisher {
        store,
        options: transaction.options,
        moment: Moment::AfterCommit,
    };
    finisher.finish(journal)
}

fn stage_and_commit(
    ledger: &Ledger,
    transaction: &Transaction<'_>,
    journal: &mut Journal,
    files: &ChangedFiles,
) -> Result<()> {
    let parts = stage::stage(ledger, transaction, journal, files)?;
    steps::check_unchanged(journal)?;
    process::check_interrupt()?;
    journal.is_committed = true;
    ledger.commit(journal, parts)
}

/// A commit that reported failure may still have happened, so what the ledger says decides.
fn clean_up(ledger: &Ledger, journal: &Journal, error: Error) -> Error {
    match ledger.journal(&journal.slug) {
        Ok(Some(stored)) if !stored.is_committed => {
            let _ = steps::abandon(ledger, &stored);
            error.leaving(UNCHANGED)
        }
        Ok(None) => {
            let _ = ledger.collect_garbage(crate::store::Sweep::IfGrown);
            error.leaving(UNCHANGED)
        }
        _ => error.leaving("the next run will finish or undo the operation"),
    }
}

/// Two installs could choose one directory. So each takes a lock that all agents share, and checks
/// again that the directory is free.
fn claim_place(ledger: &Ledger, transaction: &Transaction<'_>) -> Result<Option<Lock>> {
    let (None, Some(arriving)) = (transaction.before, &transaction.after) else {
        return Ok(None);
    };
    if arriving.into.is_none() {
        return Ok(None);
    }
    let place = transaction.root;
    let lock = ledger.lock_places()?;
    if let Some(slug) = ledger.overlapping(transaction.slug, place, &ledger.places_taken()?) {
        let place = place.display();
        let message = format!("agent `{slug}` has taken {place} in the meantime; {UNCHANGED}");
        let hint = "a live directory must stand apart; choose another with --into";
        return Err(Error::new(message).with_hint(hint));
    }
    Ok(Some(lock))
}
