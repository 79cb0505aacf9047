//! The conflicts that a rollback leaves: a field was edited after the operation that is undone.
//!
//! No release has the value on offer, so each is kept as data beside the two listings of that operation. Neither ever
//! changes, and so a conflict is found again by its place in them, whatever has been done to live since.

use std::collections::BTreeMap;

use super::comparison::{Comparison, InstalledFiles};
use super::conflicts::open_conflict;
use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::merge::{Change, Class, MergeOptions, UserVerdicts};
use crate::store::{ChangedFiles, HistoryEntry, Record, RollbackConflict, now};

/// A rollback's conflict that still stands.
pub struct StandingConflict {
    /// With raw values. Its target is what live held before the operation.
    pub change: Change,
    /// As it would be recorded now.
    pub recorded: RollbackConflict,
}

/// What the operation wrote stands as installed, and what it replaced as the target. `options` are the agent's own.
pub fn compare_backwards(
    session: &Session<'_>,
    record: &Record,
    undo: ChangedFiles,
    options: &MergeOptions,
) -> Result<Comparison> {
    let ledger = &session.store.ledger;
    let installed = InstalledFiles::stored(ledger.listing(undo.written)?);
    let target = Target::stored(record, ledger.listing(undo.replaced)?, undo.replaced);
    Comparison::observe(session, record, installed, target, options.for_undo())
}

/// The conflicts among the changes of undoing `entry`.
pub fn opened_by(entry: &HistoryEntry, changes: &[Change]) -> Vec<RollbackConflict> {
    let conflicts = changes.iter().filter(|change| change.is_conflict());
    conflicts
        .map(|change| recorded(change, entry.undo(), now()))
        .collect()
}

fn recorded(change: &Change, undo: ChangedFiles, since: i64) -> RollbackConflict {
    RollbackConflict {
        open: open_conflict(change, since),
        undo,
        place: change.place_in_bundle().clone(),
    }
}

/// The recorded conflicts at which live still differs from the value on offer, the newest first.
pub fn standing(
    session: &Session<'_>,
    record: &Record,
    options: &MergeOptions,
) -> Result<Vec<StandingConflict>> {
    let mut found = Vec::new();
    for conflicts in record
        .local
        .rollback_conflicts
        .chunk_by(|one, other| one.undo == other.undo)
    {
        let undo = conflicts[0].undo;
        let mut comparison = compare_backwards(session, record, undo, options)?;
        let held = conflicts
            .iter()
            .map(|it| (it.open.address.clone(), it.open.reason));
        comparison.options.held.extend(held);
        let by_place: BTreeMap<_, _> = conflicts.iter().map(|it| (&it.place, it)).collect();
        for mut change in comparison
            .settle(&session.store.ledger, &UserVerdicts::new())?
            .changes
        {
            let place = change.place_in_bundle();
            // An edit may have widened the conflict, or narrowed it.
            let mut overlapping = conflicts
                .iter()
                .filter(|it| it.place.covers(place) || place.covers(&it.place));
            let Some(before) = by_place.get(place).copied().or_else(|| overlapping.next()) else {
                continue;
            };
            if change.class == Class::PreserveLocal {
                continue;
            }
            // No upgrade would write the value on offer, so it waits for a person even if it now merges.
            if !change.is_conflict() {
                change.hold(before.open.reason);
            }
            change.address_before_merge();
            change.detail =
                Some("left by a rollback: the target is what you had before".to_owned());
            let mut recorded = recorded(&change, undo, before.open.since);
            recorded.open.live_mark = before.open.live_mark;
            found.push(StandingConflict { change, recorded });
        }
    }
    Ok(found)
}

/// Adds the standing conflicts to the changes of an upgrade, and returns those to keep on record.
pub fn carry_into(
    changes: &mut Vec<Change>,
    standing: Vec<StandingConflict>,
) -> Vec<RollbackConflict> {
    let mut kept = Vec::new();
    for StandingConflict { change, recorded } in standing {
        let same_field = changes
            .iter_mut()
            .find(|it| *it.place_in_live() == change.address);
        match same_field {
            // The bundle's own conflict there shows the very value on offer, as installed.
            Some(other) if other.is_conflict() && other.installed == change.target => continue,
            Some(other) if other.is_conflict() => {}
            Some(other) if other.class == Class::PreserveLocal => *other = change,
            _ => changes.push(change),
        }
        kept.push(recorded);
    }
    kept
}
