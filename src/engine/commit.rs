//! What every operation that writes has in common: the lock, recovery, the transaction, and the new record.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Engine;
use super::plan::Comparison;
use super::report::{AgentReport, Drift, Files};
use crate::error::{Error, Result};
use crate::merge::{Change, TreeMerge};
use crate::process::locked;
use crate::store::{Lock, OpenConflict, Operation, Record, Supply, Transaction, now};
use crate::tree::Listing;

/// The files of `listing`, which are below `root`, that `known` does not already have.
pub fn supplies<'a>(
    root: Option<&'a Path>,
    listing: &'a Listing,
    known: &Listing,
) -> Vec<Supply<'a>> {
    let new = listing
        .files()
        .iter()
        .filter(|(path, state)| known.get(path) != Some(*state));
    new.filter_map(|(path, state)| Some((root?, path.as_str(), *state)))
        .collect()
}

/// The conflicts among `changes`, each as old as it is in `record`.
pub fn open_conflicts(record: &Record, changes: &[Change]) -> Vec<OpenConflict> {
    let since: HashMap<String, i64> = record
        .conflicts
        .iter()
        .map(|open| (open.address.to_string(), open.since))
        .collect();
    let open = |change: &Change| OpenConflict {
        address: change.address.clone(),
        reason: change.reason,
        since: since.get(&change.address()).copied().unwrap_or_else(now),
        live_mark: change.live_mark,
    };
    changes
        .iter()
        .filter(|change| change.is_conflict())
        .map(open)
        .collect()
}

/// A count with its noun: `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Engine<'_> {
    /// Finishes or undoes every interrupted operation that no other process is at work on.
    pub fn recover_all(&self) -> Result<()> {
        for journal in self.store.ledger.journals()? {
            if let Some(_lock) = self.store.ledger.lock_if_free(&journal.slug) {
                // If this fails, so will whatever is asked of that agent, and the others go on.
                let _ = self.recover(&journal.slug);
            }
        }
        self.sources.cache.sweep();
        Ok(())
    }

    fn recover(&self, slug: &str) -> Result<()> {
        if let Some(recovered) = self
            .store
            .ledger
            .recover(slug, self.store.config.history.keep)?
        {
            let mut warnings = locked(&self.warnings);
            warnings.push(format!(
                "{slug}: an interrupted {} has now been finished",
                recovered.operation
            ));
            warnings.extend(
                recovered
                    .left
                    .iter()
                    .map(|path| format!("{slug}: {}", left_alone(path))),
            );
            locked(&self.recovered).push((slug.to_owned(), recovered.operation));
        }
        Ok(())
    }

    /// Whether this run finished an interrupted operation of the agent. Asked again, it must not be done twice.
    pub(super) fn has_recovered(&self, slug: &str, operation: Option<Operation>) -> bool {
        locked(&self.recovered).iter().any(|(agent, done)| {
            agent == slug && operation.is_none_or(|operation| operation == *done)
        })
    }

    /// Takes an agent's lock, and reads its record as it is once any earlier run has been settled.
    pub(super) fn lock(&self, slug: &str) -> Result<(Lock, Option<Record>)> {
        crate::process::check_interrupt()?;
        let lock = self.store.ledger.lock(slug, self.progress)?;
        self.recover(slug)?;
        Ok((lock, self.store.ledger.agent(slug)?))
    }

    pub(super) fn lock_installed(&self, slug: &str) -> Result<(Lock, Record)> {
        let (lock, record) = self.lock(slug)?;
        Ok((
            lock,
            record.ok_or_else(|| {
                Error::new(format!("`{slug}` is no longer installed"))
                    .with_hint(format!("agent history {slug}"))
            })?,
        ))
    }

    /// A transaction that changes the files of `merge` and nothing else yet.
    pub(super) fn transaction<'t>(
        &self,
        operation: Operation,
        record: &'t Record,
        merge: &'t TreeMerge,
        summary: String,
    ) -> Transaction<'t> {
        Transaction {
            slug: &record.slug,
            operation,
            summary,
            root: record.live(&self.store.homes),
            before: Some(record),
            after: Some(record.clone()),
            merge,
            target: None,
            listings: Vec::new(),
            supplies: Vec::new(),
            access: BTreeMap::new(),
            relinks: false,
            undoes: None,
            history_kept: self.store.config.history.keep,
        }
    }

    /// Applies a transaction, then runs what the operator has asked to be run after a change.
    pub(super) fn commit(
        &self,
        mut transaction: Transaction<'_>,
        report: &mut AgentReport,
    ) -> Result<Option<Record>> {
        let slug = transaction.slug;
        let is_change = !transaction.merge.writes.is_empty()
            || (transaction.relinks && transaction.operation != Operation::Adopt);
        if let Some(after) = &mut transaction.after {
            after.reload_due =
                (after.reload_due || is_change) && self.store.config.reload_for(slug).is_some();
        }
        let (cache, ledger) = (&self.sources.cache, &self.store.ledger);
        let [before, after] = [transaction.before, transaction.after.as_ref()]
            .map(|record| record.map(Record::cache_entries).unwrap_or_default());
        cache.declare_use(ledger.path(), slug, before.union(&after).cloned().collect());
        let done = ledger.apply(&transaction)?;
        before
            .difference(&after)
            .for_each(|entry| cache.touch(entry));
        cache.declare_use(ledger.path(), slug, after.into_iter().collect());

        (report.changed, report.summary) = (is_change, Some(transaction.summary.clone()));
        report.is_unchecked |= !done.left.is_empty();
        done.left
            .iter()
            .for_each(|path| report.warn(left_alone(path)));
        Ok(done.record.map(|record| self.run_hooks(record, report)))
    }

    /// Commits a comparison's merge, whose target is the agent's own release.
    pub(super) fn commit_edit(
        &self,
        operation: Operation,
        compared: &Comparison,
        summary: String,
    ) -> Result<AgentReport> {
        let Comparison { record, merge, .. } = compared;
        let mut report = AgentReport::of(record, &self.store.homes);
        let installed = compared.installed().with(&merge.recorded);
        let mut after = Record {
            installed: installed.id(),
            ..record.clone()
        };
        let settled: std::collections::BTreeSet<_> = merge.settled.iter().collect();
        after
            .conflicts
            .retain(|open| !settled.contains(&open.address));
        let mut record = Some(record.clone());
        if !merge.writes.is_empty() || Some(&after) != record.as_ref() {
            let transaction = self.transaction(operation, &compared.record, merge, summary);
            record = self.commit(
                Transaction {
                    after: Some(after),
                    listings: vec![&installed],
                    ..transaction
                },
                &mut report,
            )?;
            report.files = Files::of(merge);
        }
        let record = record
            .map(|record| self.drop_closed_conflicts(record))
            .transpose()?;
        Ok(self.with_status(report, record.as_ref()))
    }

    /// Adds to the report of an operation how the agent stands now.
    pub(super) fn with_status(&self, done: AgentReport, record: Option<&Record>) -> AgentReport {
        let Some(record) = record else {
            return AgentReport {
                drift: Drift::None,
                conflicts: Vec::new(),
                ..done
            };
        };
        let now = self.check(record, None);
        // The operation succeeded; that its bundle cannot be checked is only worth a warning.
        let warnings = done.warnings.into_iter().chain(now.error.clone()).collect();
        let AgentReport {
            action,
            changed,
            files,
            summary,
            left,
            error,
            hint,
            is_unchecked,
            ..
        } = done;
        AgentReport {
            action,
            changed,
            files,
            summary,
            left,
            error,
            hint,
            is_unchecked,
            warnings,
            is_in_doubt: false,
            ..now
        }
    }
}

pub(super) fn left_alone(path: &str) -> String {
    format!(
        "{path} was edited in the meantime and is left as it is; the next upgrade will look at it again"
    )
}
