//! Remembers that a retired bundle is offered again, since only an upgrade changes the record.

use super::model::UpgradePlan;
use crate::store::{Record, Store};

const FOLDER: &str = "retirements";

/// Notes whether the source of an agent that is recorded as retired still lacks its bundle.
pub(super) fn note(store: &Store, plan: &UpgradePlan) {
    let provenance = &plan.comparison.target.provenance;
    if provenance.stale_because.is_none() {
        let is_retired = provenance.retired_at.is_some();
        for record in [&plan.comparison.record, &plan.after] {
            if let Some(key) = key(store, record)
                && is_retired != is_last_seen_retired(store, record)
            {
                store.scratch.save(FOLDER, &key, &is_retired);
            }
        }
    }
}

/// Whether an upgrade has found the agent's bundle retired, and no check has seen it since.
pub fn is_last_seen_retired(store: &Store, record: &Record) -> bool {
    key(store, record).is_some_and(|key| store.scratch.load(FOLDER, &key).unwrap_or(true))
}

fn key(store: &Store, record: &Record) -> Option<String> {
    let revision = record.local.retired_at.as_ref()?;
    let live = record.live(&store.homes);
    Some(format!("{} {revision}", live.display()))
}
