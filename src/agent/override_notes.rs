//! Keeps the ledger's notes on overrides and own files up to date.
//!
//! The notes are a safety net and no part of an agent's state, so failing to keep them fails nothing.

use std::collections::HashSet;

use super::LockedAgent;
use crate::catalog::Session;
use crate::error::Result;
use crate::live::Commit;
use crate::merge::TreeMerge;
use crate::plan::overrides::{NOTE_ROOM, OperatorFiles};
use crate::plan::{Comparison, NoteReview, RestoreScope, UpgradePlan};
use crate::store::{NoteChange, NoteContent, NoteState, Operation, Record};
use crate::wording::{PROGRAM, listed};

/// Notes what `merge` found, before anything is written. Returns a warning if something is too large for that.
pub fn after_looking(
    session: &Session<'_>,
    comparison: &Comparison,
    review: &NoteReview,
    merge: &TreeMerge,
) -> Option<String> {
    let found = review
        .own
        .clone()
        .with_overridden(comparison, merge, false, NOTE_ROOM);
    update(session, comparison, review, found, false)
}

/// Like [`after_looking`], for what an upgrade has left.
pub fn after_upgrade(session: &Session<'_>, plan: &UpgradePlan) -> Option<String> {
    let (comparison, review) = (&plan.comparison, &plan.notes);
    let own = match review.restored.is_empty() {
        true => review.own.clone(),
        false => OperatorFiles::own(session, comparison, NOTE_ROOM).ok()?,
    };
    let found = own.with_overridden(comparison, &plan.merge, true, NOTE_ROOM);
    update(session, comparison, review, found, true)
}

/// Notes an agent's overrides with no look at its bundle. Returns the warnings.
pub fn note(session: &Session<'_>, record: &Record) -> Result<Vec<String>> {
    let mut comparison = Comparison::of_live(session, record)?;
    let review = NoteReview::of(
        session,
        &mut comparison,
        None,
        RestoreScope::TakenByInstaller,
    )?;
    let merge = comparison.merge(&session.store.ledger)?;
    let mut warnings = review.warnings(record);
    warnings.extend(after_looking(session, &comparison, &review, &merge));
    Ok(warnings)
}

/// Makes `found` the current notes. An older note is dropped only if live has lost nothing of it, and its file could be
/// noted anew.
fn update(
    session: &Session<'_>,
    comparison: &Comparison,
    review: &NoteReview,
    mut found: OperatorFiles,
    is_applied: bool,
) -> Option<String> {
    if session.store.homes.project().is_some() {
        return None;
    }
    let mark = || Some(review.installer_mark(comparison).clone());
    let (mut changes, mut outdated, mut dismissed) = (Vec::new(), Vec::new(), HashSet::new());
    for reviewed in &review.notes {
        let mut note = reviewed.note.clone();
        let is_waiting = reviewed.is_put_back && !is_applied;
        let is_current = found.files.get(&note.path) == Some(&note.states);
        note.details.state = match reviewed.state {
            _ if is_current => {
                found.files.remove(&note.path);
                NoteState::Current
            }
            _ if is_waiting => NoteState::Lost,
            Some(NoteState::Dismissed) if dismissed.insert(&reviewed.note.path) => {
                NoteState::Dismissed
            }
            Some(NoteState::Lost) => NoteState::Lost,
            _ => {
                outdated.push(note);
                continue;
            }
        };
        // The old mark shows that the installer has rewritten the copy, so it stays until the overrides are back.
        let is_changed =
            note.details != reviewed.note.details || note.details.installer_mark.is_none();
        if !is_waiting && (is_changed || review.knows_installer_mark()) {
            note.details.installer_mark = mark();
        }
        let size = note.states.edited.map_or(0, |it| it.size);
        match note.content {
            NoteContent::Stored(_) if note.details == reviewed.note.details => {}
            NoteContent::Unstored(_) if size > NOTE_ROOM => found.unread.push(note.path),
            _ => changes.push(NoteChange::Keep(note)),
        }
    }
    let mut unnoted = HashSet::<_>::from_iter(found.unread.iter().cloned());
    for (path, states) in found.files {
        match comparison.note(session, &path, states) {
            Ok(mut note) => {
                note.details.installer_mark = mark();
                changes.push(NoteChange::Keep(note));
            }
            Err(_) => drop(unnoted.insert(path)),
        }
    }
    outdated.retain(|note| !unnoted.contains(&note.path));
    changes.extend(
        outdated
            .into_iter()
            .map(|note| NoteChange::Forget(note.content)),
    );
    session
        .store
        .ledger
        .change_notes_if_free(&comparison.record.slug, &changes);
    (!found.unread.is_empty()).then(|| {
        format!(
            "too large for the notes, so `{PROGRAM} restore` could not bring back what is there now: {}. \
             Keep a copy; an `ignore` rule ends this warning",
            listed(&found.unread)
        )
    })
}

/// Updates the notes on the files that `commit` writes, so that our own writes are not reported as lost overrides.
/// An override that was lost earlier stays lost.
pub(super) fn before_commit(agent: &LockedAgent<'_>, commit: &Commit<'_>) -> Result<()> {
    let (ledger, writes) = (&agent.session.store.ledger, &commit.merge.writes);
    let operation = commit.operation;
    if matches!(
        operation,
        Operation::Upgrade | Operation::Restore | Operation::Refresh
    ) {
        return Ok(());
    }
    let mut notes = ledger.override_notes(&agent.slug)?;
    let is_stale = notes.iter().any(|note| {
        writes
            .get(&note.path)
            .is_some_and(|it| it.before != note.states.edited)
    });
    if is_stale
        && agent
            .current()
            .is_some_and(|it| note(agent.session, it).is_ok())
    {
        notes = ledger.override_notes(&agent.slug)?;
    }
    let may_have_restored = commit
        .undoes
        .is_some_and(|it| matches!(it.operation, Operation::Upgrade | Operation::Restore));
    let earlier = commit
        .after
        .as_ref()
        .filter(|_| may_have_restored && !notes.is_empty());
    let earlier = earlier
        .map(|it| ledger.listing(it.reconciled.installed))
        .transpose()?;
    let mut changes = Vec::new();
    for mut note in notes {
        let write = writes.get(&note.path);
        match (operation, write) {
            (Operation::Purge, _) => changes.push(NoteChange::Forget(note.content)),
            // These notes are of an earlier agent with this name. They are kept, since this may be its copy.
            (Operation::Install | Operation::Adopt, _) => {
                note.details.state = NoteState::Dismissed;
                changes.push(NoteChange::Keep(note));
            }
            (_, None) => {}
            _ if note.details.state == NoteState::Lost => {}
            // Undoing a restore makes its overrides lost again, except in a file that goes with the undone release.
            _ if earlier
                .as_ref()
                .is_some_and(|it| note.states.base.is_none() || it.get(&note.path).is_some()) =>
            {
                note.details.installer_mark = Some(String::new());
                changes.push(NoteChange::Keep(note));
            }
            (_, Some(write))
                if write.before == note.states.edited
                    || note.details.state == NoteState::Dismissed =>
            {
                changes.push(NoteChange::Forget(note.content));
            }
            _ => {}
        }
    }
    ledger.change_notes(&agent.slug, &changes)
}
