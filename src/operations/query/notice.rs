//! `status --format notice`: which agents need the user, found without asking any remote.
//!
//! Like any status, it also notes the user's edits in the ledger.

use std::collections::BTreeSet;
use std::time::Duration;

use super::status;
use crate::catalog::{SelectedAgent, Session, lookup};
use crate::error::Result;
use crate::merge::Address;
use crate::plan::gates::GateStop;
use crate::plan::{Certainty, Drift, Status};
use crate::store::{Record, Store, now};
use crate::tree::Slug;

/// While a remote gives no answer, it is asked no more often than this.
const RETRY_PAUSE: Duration = Duration::from_secs(300);

/// The agents of one home or project that need something.
#[derive(Default)]
pub struct WaitingAgents {
    pub updates: BTreeSet<Slug>,
    pub conflicts: BTreeSet<Slug>,
    /// Those that are gone, or have lost edits that only a person can ask back.
    pub damaged: BTreeSet<Slug>,
    /// Whether some of this rests on an old answer of a remote or a runtime, or on none.
    pub needs_renewal: bool,
}

impl WaitingAgents {
    /// Compares each agent with the last answer of its source. The session must ask no remote.
    pub fn find(session: &Session<'_>, max_age: Duration) -> Result<WaitingAgents> {
        // A runtime that holds an agent is as slow to ask as a remote.
        let is_mirrored = |agent: &SelectedAgent| agent.record.local.sync.is_some();
        let (mirrored, agents): (Vec<_>, Vec<_>) = lookup::all_agents(session)?
            .into_iter()
            .partition(is_mirrored);
        let mut waiting = WaitingAgents::default();
        let mut unchecked = Vec::from_iter(mirrored.iter().map(|agent| &agent.record));
        for (agent, status) in agents.iter().zip(status::status(session, &agents)) {
            match status {
                // What is wrong with live itself shows whatever the source would say.
                Ok(status) if is_answered(&status) || is_damaged(&status) => {
                    let age = status.findings().and_then(|it| it.answer_age);
                    waiting.needs_renewal |=
                        !is_answered(&status) || age.is_some_and(|it| it >= max_age.as_secs());
                    waiting.add(&status);
                }
                _ => unchecked.push(&agent.record),
            }
        }
        for record in unchecked {
            waiting.needs_renewal = true;
            waiting.add_as_last_seen(session.store, record)?;
        }
        Ok(waiting)
    }

    /// What the last checks found, with no look at any file.
    pub fn as_last_seen(store: &Store) -> Result<WaitingAgents> {
        let mut waiting = WaitingAgents::default();
        for record in store.records.all()? {
            waiting.add_as_last_seen(store, &record)?;
        }
        Ok(waiting)
    }

    fn add(&mut self, status: &Status) {
        let record = &status.record;
        let is_open = |address: &Address| record.open_conflicts().any(|it| it.address == *address);
        let conflicts = status.changes().iter().filter(|it| it.is_conflict());
        let (open, coming): (Vec<_>, Vec<_>) = conflicts.partition(|it| is_open(&it.address));
        let is_declined = record.placement.pinned || status.stop() == Some(GateStop::Rejected);
        for (list, is_in_it) in [
            (&mut self.damaged, is_damaged(status)),
            (&mut self.conflicts, !open.is_empty()),
            (
                &mut self.updates,
                !is_declined && (status.is_behind() || !coming.is_empty()),
            ),
        ] {
            if is_in_it {
                list.insert(record.slug.clone());
            }
        }
    }

    fn add_as_last_seen(&mut self, store: &Store, record: &Record) -> Result<()> {
        if record.open_conflicts().next().is_some() {
            self.conflicts.insert(record.slug.clone());
        } else if !record.placement.pinned && store.ledger.drifting_since(&record.slug)?.is_some() {
            self.updates.insert(record.slug.clone());
        }
        Ok(())
    }
}

fn is_damaged(status: &Status) -> bool {
    status.drift() == Drift::Missing || status.findings().is_some_and(|it| !it.lost.is_empty())
}

/// Whether the cache had all that the comparison would have asked a remote for.
fn is_answered(status: &Status) -> bool {
    let certainty = status.findings().map(|it| it.certainty);
    !matches!(
        certainty,
        Some(Certainty::StaleSource | Certainty::StalePart)
    )
}

/// Whether this run should start a renewal, which no other run then does for a while.
pub fn claim_renewal(store: &Store, max_age: Duration) -> bool {
    let key = format!("renewal of {}", store.homes.state().display());
    let since = store
        .scratch
        .load::<i64>("renewals", &key)
        .map(|it| now() - it);
    let pause = RETRY_PAUSE.min(max_age).as_secs() as i64;
    let is_due = !since.is_some_and(|seconds| (0..pause).contains(&seconds));
    if is_due {
        store.scratch.save("renewals", &key, &now());
    }
    is_due
}
