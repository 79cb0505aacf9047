//! The local edits, and what they share: they work against the agent's own release.

pub mod reset;
pub mod resolve;
pub mod restore;
pub mod set;

use std::collections::BTreeSet;

use super::outcome::{Action, Outcome};
use crate::agent::LockedAgent;
use crate::bundle::{self, WantedPath, read_if_file};
use crate::catalog::Session;
use crate::error::{Error, Result, did_you_mean};
use crate::live::Commit;
use crate::merge::{Address, TreeMerge, derived};
use crate::plan::conflicts::{OpenConflicts, closed_by_hand};
use crate::plan::{Comparison, loadable};
use crate::store::Operation;
use crate::tree::{BundlePath, FileState};
use crate::wording::{PROGRAM, shell_word};

/// A merge against the agent's own release.
pub struct LocalEdit {
    pub comparison: Comparison,
    pub merge: TreeMerge,
}

impl LocalEdit {
    /// Computes the hashes that depend on `merge` again, and refuses an edit that would stop a running agent.
    pub(super) fn new(
        session: &Session<'_>,
        comparison: Comparison,
        mut merge: TreeMerge,
    ) -> Result<LocalEdit> {
        derived::refresh(
            &mut merge,
            &comparison.live.files,
            &comparison.target.listing,
            &comparison.contents(&session.store.ledger),
            &comparison.options,
        )?;
        if !comparison.record.placement.runtimes.is_empty()
            && let Some(fault) = loadable::new_fault(session, &comparison, &merge)?
        {
            let error = Error::invalid(format!("its runtime would no longer load it: {fault}"));
            let hint = "choose another value; if a newer runtime does load this one, edit the file";
            return Err(error.leaving("nothing was changed").with_hint(hint));
        }
        Ok(LocalEdit { comparison, merge })
    }

    /// The commit that writes the edit, and closes the conflicts that it settles.
    pub(super) fn commit(&self, operation: Operation, summary: &str) -> Commit<'_> {
        let mut commit = self.comparison.commit(operation, summary, &self.merge);
        if let Some(after) = &mut commit.after {
            let settled: BTreeSet<&Address> = self.merge.settled.iter().collect();
            after
                .reconciled
                .conflicts
                .retain(|open| !settled.contains(&open.address));
            if operation == Operation::Reset {
                let conflicts = &mut after.local.rollback_conflicts;
                let stays = |address: &Address| !settled.iter().any(|reset| reset.covers(address));
                conflicts.retain(|it| stays(&it.open.address));
                after.reconciled.confirmed.retain(stays);
                after.local.set_fields.retain(stays);
            }
        }
        commit
    }
}

/// Applies an edit, unless it changes nothing. `action` is what was done if it does.
pub(super) fn carry_out(
    agent: &mut LockedAgent<'_>,
    commit: Commit<'_>,
    action: Action,
) -> Result<Outcome> {
    // Keeping the local value settles a conflict and changes no file.
    let resolves = action == Action::Resolved && !commit.merge.settled.is_empty();
    if !commit.merge.writes.is_empty() || commit.after.as_ref() != agent.current() {
        agent.apply(commit)?;
    } else if !agent.record()?.placement.runtimes.is_empty() {
        // The same edit may have been made before, and not have arrived.
        agent.settle();
    }
    if action != Action::Resolved {
        drop_closed_conflicts(agent)?;
    }
    let action = action.if_changed(agent.effects.changed || resolves);
    Ok(Outcome::of(agent, action))
}

/// Drops from the record the conflicts that an edit has closed.
fn drop_closed_conflicts(agent: &mut LockedAgent<'_>) -> Result<()> {
    let (session, record) = (agent.session, agent.record()?);
    if record.open_conflicts().next().is_none() {
        return Ok(());
    }
    let open = OpenConflicts::find(session, record)?;
    let mut after = open.still_open();
    if after == *record {
        return Ok(());
    }
    let closed = closed_by_hand(&session.store.ledger, &open.comparison)?;
    let mut commit = open.comparison.commit(Operation::Refresh, "", &closed);
    if let Some(merged) = &commit.after {
        after.reconciled.installed = merged.reconciled.installed;
    }
    commit.after = Some(after);
    agent.commit(commit)
}

/// A live file, which may be the operator's own, with its state.
pub(super) fn live_file(comparison: &Comparison, file: &str) -> Result<(FileState, Vec<u8>)> {
    if BundlePath::existing(file).is_err() {
        return Err(no_file(comparison, file));
    }
    let wanted = WantedPath {
        path: file,
        is_link: false,
        has_twin: false,
    };
    let Ok(Some(state)) = bundle::observe_one(&comparison.root, wanted)? else {
        return Err(no_file(comparison, file));
    };
    match read_if_file(
        &comparison.root.join(file),
        comparison.options.limits.parsed_bytes,
    )? {
        Some(bytes) => Ok((state, bytes)),
        None => Err(no_file(comparison, file)),
    }
}

/// The error for an address whose file the agent lacks.
pub(super) fn no_file(comparison: &Comparison, file: &str) -> Error {
    let record = &comparison.record;
    let shipped = &comparison.target.listing;
    let hint = if shipped.get(file).is_some() {
        let address = shell_word(&Address::of_file(file).to_string());
        format!("`{PROGRAM} reset {} {address}` brings it back", record.slug)
    } else if let Some(near) = did_you_mean(file, shipped.paths()) {
        near
    } else {
        let example = record.identity().manifest_path().unwrap_or("FILE");
        format!("an address starts with a file, as in {example}:key.key")
    };
    Error::not_found(format!("`{}` has no file {file}", record.slug)).with_hint(hint)
}
