//! `rollback`: merges the last operation backwards, so that edits made since then survive.

use std::collections::BTreeSet;

use super::apply::apply;
use super::outcome::{Action, Effects, Outcome, Subject};
use super::running::retrying;
use super::uninstall::files_in;
use super::{locking, runtimes, status};
use crate::error::{Error, Result};
use crate::live::Links;
use crate::merge::Class;
use crate::plan::modules::{self, ModulePlan};
use crate::plan::rollback_conflicts::{self, compare_backwards};
use crate::plan::{Context, Knowledge, Plan, Status, Target, base, live_is_gone, place, policy};
use crate::store::{Gates, HistoryEntry, Homes, Operation, Record, RollbackConflict};
use crate::tree::Slug;

/// What a rollback undoes.
#[derive(Clone, Copy, PartialEq)]
pub enum Undo {
    /// The last operation that has not been undone.
    LastOperation,
    /// The last upgrade, whose release is then rejected. What was done since is kept, like any later edit.
    AndReject,
}

/// Undoes one of the agent's operations.
pub fn rollback(context: &Context<'_>, slug: &Slug, undo: Undo) -> Result<Outcome> {
    let (_lock, current) = locking::lock(context, slug)?;
    if context.recovered(slug) == Some(Operation::Rollback) {
        let subject = match &current {
            Some(record) => status::afterwards(context, record).into(),
            None => Subject::named(slug),
        };
        return Ok(Outcome::new(
            Action::RolledBack,
            Effects::of_recovery(),
            subject,
        ));
    }
    rollback_locked(context, slug, current, undo)
}

/// Undoes the last upgrade of an agent whose lock the caller holds, and rejects its release.
pub(super) fn reject_locked(context: &Context<'_>, record: &Record) -> Result<Outcome> {
    // The runtime may have been edited since it was last pulled.
    let mut record = record.clone();
    runtimes::look(context, &mut record);
    retrying(|| rollback_locked(context, &record.slug, Some(record.clone()), Undo::AndReject))
}

fn rollback_locked(
    context: &Context<'_>,
    slug: &Slug,
    mut current: Option<Record>,
    undo: Undo,
) -> Result<Outcome> {
    let entry = entry_to_undo(context, slug, undo)?;
    check_last(current.as_ref(), &entry, slug)?;
    let undone = entry.operation;
    let mut warnings = Vec::new();
    match &mut current {
        Some(record) if undone == Operation::Install => {
            warnings = runtimes::withdraw(context, record)?
        }
        // Undoing an adoption changes nothing in the runtime.
        _ if undone == Operation::Adopt => {}
        _ => context.require_sighting(slug)?,
    }
    let plan = plan(context, slug, current, entry, undo)?;
    let applied = apply(context, &plan)?;

    let Some(record) = &applied.record else {
        let status = Status::recorded(context, &plan.comparison.record, Knowledge::Uninstalled);
        let mut outcome = Outcome::new(Action::RolledBack, applied.effects, status);
        outcome.effects.warnings.extend(warnings);
        if undone == Operation::Install {
            outcome.details.left = files_in(&plan.comparison.root);
        }
        return Ok(outcome);
    };
    let mut status = status::afterwards(context, record);
    if let Some(before) = &plan.before {
        status.modules = modules::after_rollback(status.modules, before, record);
    }
    let mut outcome = Outcome::new(Action::RolledBack, applied.effects, status);
    let redactor = context.settings.redactor(&plan.comparison.options);
    outcome.details.undone = Some(redactor.changes(&plan.merge.changes));
    Ok(outcome)
}

fn entry_to_undo(context: &Context<'_>, slug: &Slug, undo: Undo) -> Result<HistoryEntry> {
    let mut history = context.store.ledger.history(slug)?;
    history.retain(|entry| !entry.undone && entry.operation != Operation::Rollback);
    if undo == Undo::LastOperation {
        return history
            .into_iter()
            .next()
            .ok_or_else(|| nothing_to_undo(slug));
    }
    match history.into_iter().find(|entry| !entry.operation.is_edit()) {
        Some(entry) if entry.operation == Operation::Upgrade => Ok(entry),
        _ => {
            let error = Error::not_found(format!(
                "`{slug}` has no upgrade left to roll back and reject"
            ));
            Err(error.with_hint(format!("`agent history {slug}` shows what is kept")))
        }
    }
}

/// Merging an operation backwards into another release would turn what that release brought into edits.
fn check_last(current: Option<&Record>, entry: &HistoryEntry, slug: &Slug) -> Result<()> {
    let is_as_left = match entry.release_after {
        Some(release) => current.is_some_and(|record| {
            // An edit outlives the upgrade before it, if that is rejected.
            let is_rejected = record
                .gates
                .rejected
                .is_some_and(|rejected| rejected.files == release);
            record.release == release || (entry.operation.is_edit() && is_rejected)
        }),
        None => entry.operation != Operation::Uninstall || current.is_none(),
    };
    if is_as_left {
        return Ok(());
    }
    let message = format!(
        "git has changed the release of `{slug}` since its last {} here; nothing was changed",
        entry.operation
    );
    let hint = "undo it in git: `git log agent-bundles.lock` shows the commits, and `git revert` takes the files and the lock back together";
    Err(Error::new(message).with_hint(hint))
}

fn nothing_to_undo(slug: &Slug) -> Error {
    Error::not_found(format!("`{slug}` has no operation left to roll back"))
        .with_hint(format!("`agent history {slug}` shows what is kept"))
}

fn plan(
    context: &Context<'_>,
    slug: &Slug,
    current: Option<Record>,
    mut entry: HistoryEntry,
    undo: Undo,
) -> Result<Plan> {
    let store = context.store;
    let current = completed(context, current)?;
    entry.before = completed(context, entry.before)?;
    let Some(record) = current.as_ref().or(entry.before.as_ref()) else {
        return Err(nothing_to_undo(slug));
    };
    let release = Target::release(&store.ledger, record)?;
    let root = record.live(&store.homes);
    if current.is_none() {
        place::check(context, record, &release)?;
    } else if entry.before.is_some() && !root.is_dir() {
        return Err(live_is_gone(record, &root));
    }

    let options = policy::options(context, record, &release)?;
    let comparison = compare_backwards(context, record, entry.undo(), &options)?;
    let mut merge = comparison.merge(&store.ledger)?;
    // The earlier record brings its own installed listing, and the operator's later edits are no news.
    merge.recorded.clear();
    merge
        .changes
        .retain(|change| change.class != Class::PreserveLocal);

    let mut after = match (&entry.before, &current) {
        (None, _) => None,
        // The upgrade before this edit has been rejected since, and must not come back with it.
        (Some(earlier), Some(current))
            if entry.operation.is_edit() && earlier.release_id() != current.release_id() =>
        {
            Some(current.clone())
        }
        (Some(earlier), _) => Some(restored(context, earlier.clone(), current.as_ref())?),
    };
    if let (Some(after), Some(current)) = (&mut after, &current) {
        after.gates = gates_after(after.gates, current, entry.operation, undo);
    }
    if let Some(after) = &mut after {
        let opened = rollback_conflicts::opened_by(&entry, &merge.changes);
        after.rollback_conflicts = still_open(opened, current.as_ref(), after);
    }
    let links = links_between(&store.homes, current.as_ref(), after.as_ref());
    let verb = match undo {
        Undo::LastOperation => "undid",
        Undo::AndReject => "undid and rejected",
    };
    // After a colon, "removed 2 files" would read as the work of this rollback.
    let joint = match entry.operation {
        Operation::Uninstall => ", which",
        _ => ":",
    };
    let summary = format!(
        "{verb} {} {}{joint} {}",
        entry.operation, entry.id, entry.summary
    );
    Ok(Plan {
        modules: ModulePlan::unchanged(record).with_links(links),
        before: current,
        after,
        undoes: Some(entry),
        ..Plan::new(Operation::Rollback, summary, comparison, merge)
    })
}

fn completed(context: &Context<'_>, record: Option<Record>) -> Result<Option<Record>> {
    record
        .map(|record| base::complete(context, &record))
        .transpose()
}

/// A rejection outlives a rollback, and so does a health check that is due, unless its upgrade is what goes.
fn gates_after(earlier: Gates, current: &Record, undone: Operation, undo: Undo) -> Gates {
    let mut gates = current.gates;
    if undone == Operation::Upgrade {
        gates.health_due = earlier.health_due;
    }
    if undo == Undo::AndReject {
        gates.rejected = Some(current.release_id());
    }
    gates
}

/// The conflicts that this rollback leaves, those that earlier ones left, and those that the undone operation settled.
fn still_open(
    mut all: Vec<RollbackConflict>,
    current: Option<&Record>,
    earlier: &Record,
) -> Vec<RollbackConflict> {
    for record in current.into_iter().chain([earlier]) {
        all.extend_from_slice(&record.rollback_conflicts);
    }
    let mut seen = BTreeSet::new();
    all.retain(|conflict| seen.insert((conflict.undo, conflict.place.clone())));
    all
}

/// An earlier record as it holds now. Its modules are fetched if the cache has lost them.
fn restored(context: &Context<'_>, mut record: Record, current: Option<&Record>) -> Result<Record> {
    if let Some(current) = current {
        record.pinned = current.pinned;
        record.reload_due = current.reload_due;
        // Where it runs is no part of any operation.
        record.into = current.into.clone();
        record.runtimes = current.runtimes.clone();
        record.runtime_links = current.runtime_links.clone();
        record.sync = current.sync;
    }
    if context.settings.no_modules {
        if let Some(current) = current {
            record.modules = current.modules.clone();
            record.includes = current.includes.clone();
        }
        return Ok(record);
    }
    let active = current.map_or(&[][..], |current| &current.modules);
    for module in &mut record.modules {
        // What is active is whatever was activated last.
        let same_id = active.iter().find(|other| other.id == module.id);
        module.activated = same_id.and_then(|other| other.activated);
        let fetched = modules::fetch_recorded(context, module);
        fetched.map_err(|error| error.with_hint("--no-modules rolls back the files alone"))?;
    }
    Ok(record)
}

fn links_between(homes: &Homes, from: Option<&Record>, to: Option<&Record>) -> Links {
    let [from, to] = [from, to].map(|record| match record {
        Some(record) => (record.links(homes), record.includes.as_slice()),
        None => Default::default(),
    });
    if from == to {
        Links::Keep
    } else {
        Links::Renew
    }
}
