//! Carries one agent's operation through its single commit point.

use super::finish::{FinishTime, FinishedCommit, Finisher};
use super::transaction::{ChangeListings, Transaction};
use super::{Commit, stage, steps};
use crate::error::{Error, Result};
use crate::process::{self, SignalGuard};
use crate::store::{FileLock, GarbageSweep, Journal, Ledger, Record, Store};
use crate::tree::{BundlePath, Slug};
use crate::wording::PROGRAM;

const UNCHANGED: &str = "nothing was changed";

/// Stages, commits and finishes a change to the agent whose record is `before`.
///
/// Only a `LockedAgent` calls this: it holds the agent's lock, and has recovered any earlier run.
pub fn commit(
    store: &Store,
    slug: &Slug,
    before: Option<&Record>,
    commit: &Commit<'_>,
) -> Result<FinishedCommit> {
    let ledger = &store.ledger;
    let record = commit.after.as_ref().or(before);
    let place = &match record {
        Some(record) => record.live(&store.homes),
        None => store.homes.agents().join(slug),
    };
    let transaction = &Transaction {
        slug,
        place,
        root: record.map_or(place, |record| record.identity().root_of(place)),
        before,
        commit,
    };
    if let Some(name) = record.and_then(|record| record.identity().file.as_ref()) {
        check_spares_neighbours(transaction, name)?;
    }
    let _place = claim_place(store, transaction)?;
    let _unfinished = SignalGuard::begin()?;
    let content_in_use = ledger.use_content()?;
    let files = transaction.changed_files();
    let unchanged = |error: Error| error.leaving(UNCHANGED);
    let mut journal = transaction.journal(&files).map_err(unchanged)?;
    store.records.admit(&mut journal).map_err(unchanged)?;

    // The names of the staged files are on disk before any is made, so recovery can always find them.
    if journal.staged().next().is_some() {
        ledger.begin(&journal).map_err(unchanged)?;
    }
    let committed = stage_and_commit(store, transaction, &mut journal, &files);
    drop(content_in_use);
    if let Err(error) = committed {
        return Err(clean_up(ledger, &journal, error));
    }

    let finisher = Finisher {
        store,
        options: commit.options,
        moment: FinishTime::AfterCommit,
    };
    finisher.finish(journal)
}

/// Refuses to write any other file for an agent that is one file, whatever a lock or its history names.
fn check_spares_neighbours(transaction: &Transaction<'_>, name: &BundlePath) -> Result<()> {
    let written = transaction.commit.merge.writes.keys();
    let mut paths = written
        .map(|path| transaction.root.join(path))
        .chain([transaction.place.to_owned()]);
    let Some(other) = paths.find(|path| *path != transaction.root.join(name)) else {
        return Ok(());
    };
    let (slug, other) = (transaction.slug, other.display());
    let error = Error::invalid(format!(
        "`{slug}` is the file {name}, and not {other}; {UNCHANGED}"
    ));
    Err(error.with_hint(format!(
        "to track it under another name: {PROGRAM} uninstall {slug} --keep-files, then {PROGRAM} adopt SOURCE --into FILE"
    )))
}

fn stage_and_commit(
    store: &Store,
    transaction: &Transaction<'_>,
    journal: &mut Journal,
    files: &ChangeListings,
) -> Result<()> {
    let parts = stage::stage(&store.ledger, transaction, journal, files)?;
    store.records.prepare(journal, &parts)?;
    steps::check_unchanged(journal)?;
    process::check_interrupt()?;
    journal.is_committed = true;
    store.ledger.commit(journal, parts)
}

/// A commit that reported failure may still have happened, so what the ledger says decides.
fn clean_up(ledger: &Ledger, journal: &Journal, error: Error) -> Error {
    match ledger.journal(&journal.slug) {
        Ok(Some(stored)) if !stored.is_committed => {
            let _ = steps::abandon(ledger, &stored);
            error.leaving(UNCHANGED)
        }
        Ok(None) => {
            let _ = ledger.collect_garbage(GarbageSweep::IfGrown);
            error.leaving(UNCHANGED)
        }
        _ => error.leaving("the next run will finish or undo the operation"),
    }
}

/// Two installs could choose one directory. So each takes a lock that all agents share, and checks
/// again that the directory is free.
fn claim_place(store: &Store, transaction: &Transaction<'_>) -> Result<Option<FileLock>> {
    let [from, to] = [transaction.before, transaction.commit.after.as_ref()]
        .map(|record| record.and_then(|record| record.placement.directory.as_ref()));
    if to.is_none() || to == from {
        return Ok(None);
    }
    let place = transaction.place;
    let lock = store.ledger.lock_places()?;
    if let Some(slug) = store.overlapping(transaction.slug, place, &store.places_taken()?) {
        let place = place.display();
        let message = format!("agent `{slug}` has taken {place} in the meantime; {UNCHANGED}");
        let hint = "an agent must stand apart; choose another with --into";
        return Err(Error::new(message).with_hint(hint));
    }
    Ok(Some(lock))
}
