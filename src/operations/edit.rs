//! What the local edits share (`set`, `reset` and `resolve`): they work against the agent's own release.

use std::collections::BTreeSet;

use super::apply::{apply, mend};
use super::outcome::{Action, Effects, Outcome};
use super::status;
use crate::bundle::{self, Wanted, read_if_file};
use crate::error::{Error, Result, did_you_mean};
use crate::live::Links;
use crate::merge::{Address, TreeMerge, derived};
use crate::plan::conflicts::{OpenConflicts, closed_by_hand};
use crate::plan::{Comparison, Context, Plan};
use crate::store::{Operation, Record};
use crate::tree::{BundlePath, FileState};
use crate::wording::shell_word;

/// The plan for an edit: `merge`, with the hashes that depend on it computed again.
pub(super) fn plan(
    context: &Context<'_>,
    operation: Operation,
    comparison: Comparison,
    mut merge: TreeMerge,
    summary: impl FnOnce(&TreeMerge) -> String,
) -> Result<Plan> {
    derived::refresh(
        &mut merge,
        &comparison.live.files,
        &comparison.target.listing,
        &comparison.contents(&context.store.ledger),
        &comparison.options,
    )?;
    let mut plan = Plan::new(operation, summary(&merge), comparison, merge);
    if let Some(after) = &mut plan.after {
        let settled: BTreeSet<&Address> = plan.merge.settled.iter().collect();
        after
            .conflicts
            .retain(|open| !settled.contains(&open.address));
        if operation == Operation::Reset {
            let conflicts = &mut after.rollback_conflicts;
            conflicts.retain(|it| !settled.iter().any(|reset| reset.covers(&it.open.address)));
        }
    }
    Ok(plan)
}

/// Applies an edit, unless it changes nothing. `action` is what was done if it does.
pub(super) fn carry_out(context: &Context<'_>, plan: &Plan, action: Action) -> Result<Outcome> {
    let mut record = plan.comparison.record.clone();
    let mut effects = Effects::default();
    if !plan.merge.writes.is_empty() || plan.after != plan.before {
        let applied = apply(context, plan)?;
        record = applied.record.unwrap_or(record);
        effects = applied.effects;
    } else if !record.runtimes.is_empty() {
        // The same edit may have been made before, and not have arrived.
        (record, effects) = mend(context, &record, record.clone(), Links::Keep)?;
    }
    if plan.operation != Operation::Resolve {
        record = drop_closed_conflicts(context, record)?;
    }
    // Keeping the local value settles a conflict and changes no file.
    let is_done = effects.changed || (action == Action::Resolved && !plan.merge.settled.is_empty());
    let action = if is_done { action } else { Action::Unchanged };
    Ok(Outcome::new(
        action,
        effects,
        status::afterwards(context, &record),
    ))
}

/// Drops from the record the conflicts that an edit has closed.
fn drop_closed_conflicts(context: &Context<'_>, mut record: Record) -> Result<Record> {
    if record.open_conflicts().count() == 0 {
        return Ok(record);
    }
    let ledger = &context.store.ledger;
    let open = OpenConflicts::find(context, &record)?;
    let listed = open.marks();
    record
        .conflicts
        .retain(|it| listed.contains_key(&it.address) && !open.is_of_rollback(&it.address));
    record.rollback_conflicts = open.of_rollbacks.clone();
    if record != open.comparison.record {
        let closed = closed_by_hand(ledger, &open.comparison)?;
        let installed = open.comparison.installed().with(&closed.recorded);
        record.installed = installed.id();
        ledger.update_with(
            &record,
            closed.new_blobs.into_values().chain([installed.encode()]),
        )?;
    }
    Ok(record)
}

/// A live file, which may be the operator's own, with its state.
pub(super) fn live_file(comparison: &Comparison, file: &str) -> Result<(FileState, Vec<u8>)> {
    comparison.require_live()?;
    if BundlePath::existing(file).is_err() {
        return Err(no_file(comparison, file));
    }
    let wanted = Wanted {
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
        format!("`agent reset {} {address}` brings it back", record.slug)
    } else if let Some(near) = did_you_mean(file, shipped.paths()) {
        near
    } else {
        let example = record.identity.manifest_path().unwrap_or("FILE");
        format!("an address starts with a file, as in {example}:key.key")
    };
    Error::not_found(format!("`{}` has no file {file}", record.slug)).with_hint(hint)
}
