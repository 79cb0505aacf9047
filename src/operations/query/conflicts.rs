//! `conflicts`: those that are open, and those that the next upgrade will open.

use std::collections::{BTreeSet, HashMap};

use super::status;
use crate::agent::with_live_current;
use crate::catalog::{SelectedAgent, Session};
use crate::merge::{Address, Change};
use crate::operations::outcome::{AgentFailure, Attempt};
use crate::operations::running::{Bottleneck, for_each};
use crate::plan::Status;
use crate::plan::conflicts::OpenConflicts;
use crate::store::Record;

/// One agent's conflicts.
pub struct ConflictList {
    pub status: Status,
    /// Each with the time when it was opened, in seconds since the Unix epoch.
    pub open: Vec<(Change, i64)>,
    /// Those that the next upgrade will open.
    pub coming: Vec<Change>,
}

/// Lists the conflicts of each agent.
pub fn conflicts(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Attempt<ConflictList>> {
    let runtimes = agents.iter().flat_map(|it| &it.record.placement.runtimes);
    let bottleneck = Bottleneck::Disk.unless_site(session, runtimes);
    for_each(session, agents, bottleneck, |agent| list(session, agent))
}

fn list(session: &Session<'_>, agent: &SelectedAgent) -> Attempt<ConflictList> {
    let record = with_live_current(session, agent.record.clone());
    let record = &record.map_err(|error| AgentFailure::of(session, &agent.record, error))?;
    let planned = status::plan(
        session,
        record,
        agent.request.as_ref(),
        Default::default(),
        |_| Ok(()),
    );
    let status = status::or_warning(session, record, planned.map(|(status, ())| status));
    let status = status::with_drift_noted(session, status);
    let found = OpenConflicts::find(session, record)
        .map_err(|error| AgentFailure::of(session, record, error))?;
    let shown = found.as_shown();
    note_shown(session, record, &shown);

    let planned: Vec<&Change> = status
        .changes()
        .iter()
        .filter(|change| change.is_conflict())
        .collect();
    let mut open = found.conflicts;
    if status.findings().is_some() {
        // One that upstream has since withdrawn is closed by the next upgrade, and needs no person.
        let standing: BTreeSet<&Address> = planned.iter().map(|change| &change.address).collect();
        open.retain(|change| standing.contains(&change.address));
    }
    let opened: BTreeSet<&Address> = open.iter().map(|change| &change.address).collect();
    let coming = planned
        .into_iter()
        .filter(|change| !opened.contains(&change.address))
        .cloned()
        .collect();
    let since: HashMap<&Address, i64> = shown
        .open_conflicts()
        .map(|it| (&it.address, it.since))
        .collect();
    let open = open.into_iter().filter_map(|change| {
        let since = *since.get(&change.address)?;
        Some((change, since))
    });
    Ok(ConflictList {
        open: open.collect(),
        coming,
        status,
    })
}

/// Remembers which live values have been shown, unless that would mean waiting for a writer.
fn note_shown(session: &Session<'_>, record: &Record, shown: &Record) {
    let ledger = &session.store.ledger;
    if shown == record {
        return;
    }
    let Some(_lock) = ledger.lock_if_free(&record.slug) else {
        return;
    };
    let is_current = session
        .store
        .records
        .get(&record.slug)
        .is_ok_and(|now| now.as_ref() == Some(record));
    let is_at_rest = ledger
        .journal(&record.slug)
        .is_ok_and(|journal| journal.is_none());
    if is_current && is_at_rest {
        let _ = ledger.annotate(shown);
    }
}
