//! `rollback`: merges the last operation backwards, so that edits made since then survive.

use std::collections::BTreeSet;

use super::outcome::{Action, AgentLabel, Outcome};
use super::placement::withdraw_from_others;
use super::{uninstall, vacancy};
use crate::agent::LockedAgent;
use crate::catalog::{Session, Target};
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::merge::Class;
use crate::modules;
use crate::plan::rollback_conflicts::{self, compare_backwards};
use crate::plan::{self, base, place, policy, require_live};
use crate::runtime::tools::ClaudeCode;
use crate::store::{HistoryEntry, Operation, PendingStep, Placement, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// What a rollback undoes.
#[derive(Clone, Copy, PartialEq)]
pub enum RollbackScope {
    /// The last operation that has not been undone, apart from pins.
    LastOperation,
    /// The last upgrade, whose release is then rejected. What was done since is kept, like any later edit.
    AndReject,
}

/// Undoes one of the agent's operations.
pub fn rollback(session: &Session<'_>, slug: &Slug, scope: RollbackScope) -> Result<Outcome> {
    let agent = &mut LockedAgent::lock(session, slug)?;
    if agent.recovered == Some(Operation::Rollback) {
        return Ok(Outcome::of_recovery(agent, Action::RolledBack));
    }
    // A plugin's manifests for a new tool are an entry of their own, and go together with that tool.
    let last = entry_to_undo(agent, scope)?;
    let placements = last.before.as_ref().zip(agent.current());
    if last.operation == Operation::Attach
        && placements.is_some_and(|(before, now)| has_same_tools(before, now))
    {
        // The second step must not be refused after the first is done.
        let history = session.store.ledger.history(slug)?;
        let attach = history.iter().find(|it| it.id < last.id && !it.undone);
        let was_cached = attach
            .and_then(|it| it.before.as_ref())
            .is_some_and(|it| it.placement.taken_from.is_none());
        if let Some(id) = agent
            .record()?
            .placement
            .taken_from
            .as_ref()
            .filter(|_| was_cached)
        {
            ClaudeCode::new(session.store)?.check_dependencies_are_back(id)?;
        }
        rollback_locked(agent, scope)?;
    }
    rollback_locked(agent, scope)
}

fn has_same_tools(one: &Record, other: &Record) -> bool {
    let (one, other) = (&one.placement, &other.placement);
    one.runtimes == other.runtimes && one.links == other.links
}

/// Undoes one entry of the history.
pub(super) fn rollback_locked(
    agent: &mut LockedAgent<'_>,
    scope: RollbackScope,
) -> Result<Outcome> {
    let (session, store) = (agent.session, agent.session.store);
    let entry = entry_to_undo(agent, scope)?;
    let undone = entry.operation;
    check_same_release(agent, &entry)?;
    let earlier = base::complete_past(session, &entry)?;
    if agent.current().is_some() {
        agent.fetch_release()?;
        match (undone, &earlier) {
            (Operation::Install, _) => withdraw_from_others(agent, &Placement::default())?,
            (Operation::Attach | Operation::Detach, Some(earlier)) => {
                withdraw_from_others(agent, &earlier.placement)?
            }
            // Undoing an adoption changes nothing in the runtime.
            (Operation::Adopt, _) => {}
            _ => agent.require_pull()?,
        }
    }
    let current = agent.current().cloned();
    if let (Some(current), Some(earlier)) = (&current, &earlier)
        && let (Some(id), None) = (&current.placement.taken_from, &earlier.placement.taken_from)
        && undone == Operation::Attach
    {
        require_live(&store.homes, current)?;
        ClaudeCode::new(store)?.hand_back(id, &earlier.live(&store.homes))?;
    }
    let record = current.as_ref().or(earlier.as_ref());
    let record = record.ok_or_else(|| nothing_to_undo(&agent.slug))?;
    let release = Target::release(&store.ledger, record)?;
    if current.is_none() {
        place::check(session, record, &release)?;
        vacancy::check_not_made_anew(session, record)?;
    } else if earlier.is_some() {
        require_live(&store.homes, record)?;
    }

    let options = policy::options(session, record, &release)?;
    let comparison = compare_backwards(session, record, entry.undo(), &options)?;
    let mut merge = comparison.merge(&store.ledger)?;
    // The earlier record brings its own installed listing, and the operator's later edits are no news.
    merge.recorded.clear();
    merge
        .changes
        .retain(|change| change.class != Class::PreserveLocal);

    let mut after = None;
    if let Some(earlier) = &earlier {
        let restored = after.insert(restored(session, earlier, current.as_ref(), undone)?);
        if undone == Operation::Attach
            && has_same_tools(earlier, record)
            && entry.release_after == Some(record.reconciled.release)
        {
            restored.reconciled.clone_from(&earlier.reconciled);
        }
        let conflicts = &mut restored.local.rollback_conflicts;
        conflicts.splice(..0, rollback_conflicts::opened_by(&entry, &merge.changes));
        // Those that the undone operation settled are open again.
        conflicts.extend_from_slice(&earlier.local.rollback_conflicts);
        let mut seen = BTreeSet::new();
        conflicts.retain(|conflict| seen.insert((conflict.undo, conflict.place.clone())));
        let rejected = &mut restored.placement.rejected;
        if scope == RollbackScope::AndReject && !rejected.contains(&record.release_id()) {
            rejected.push(record.release_id());
        }
    }
    let [from, to] = [&current, &after].map(|record| match record {
        Some(record) => (
            record.module_links(&store.homes),
            record.reconciled.includes.clone(),
        ),
        None => Default::default(),
    });
    let has_moved = after
        .as_ref()
        .is_some_and(|it| it.live(&store.homes) != comparison.place());
    agent.apply(Commit {
        merge: &merge,
        options: &comparison.options,
        relinks: from != to,
        is_move: has_moved && matches!(undone, Operation::Attach | Operation::Detach),
        undoes: Some(&entry),
        ..Commit::new(Operation::Rollback, summary(&entry, scope), after)
    })?;

    let Some(restored) = agent.current().cloned() else {
        let lists_files = undone == Operation::Install;
        return Ok(uninstall::outcome(
            agent,
            Action::RolledBack,
            record,
            lists_files,
        ));
    };
    let mut outcome = Outcome::of(agent, Action::RolledBack);
    if let (AgentLabel::Agent(status), Some(before)) = (&mut outcome.subject, &current) {
        plan::modules::mark_rolled_back(&mut status.modules, before, &restored);
    }
    outcome.details.undone = Some(comparison.masked_changes(session, &merge.changes));
    Ok(outcome)
}

fn entry_to_undo(agent: &LockedAgent<'_>, scope: RollbackScope) -> Result<HistoryEntry> {
    let slug = &agent.slug;
    let history = agent.session.store.ledger.history(slug)?.into_iter();
    let mut open = history
        .filter(|it| !it.undone && it.operation != Operation::Rollback && !it.operation.is_pin())
        .filter(|it| Some(it.id) != agent.entry_of_pull);
    if scope == RollbackScope::LastOperation {
        return open.next().ok_or_else(|| nothing_to_undo(slug));
    }
    let last = open.find(|it| !it.operation.is_edit() && !it.operation.is_placement());
    last.filter(|it| it.operation == Operation::Upgrade)
        .ok_or_else(|| {
            Error::not_found(format!(
                "`{slug}` has no upgrade left to roll back and reject"
            ))
            .with_hint(format!("`{PROGRAM} history {slug}` shows what is kept"))
        })
}

/// Merging an operation backwards into another release would turn what that release brought into edits.
fn check_same_release(agent: &LockedAgent<'_>, entry: &HistoryEntry) -> Result<()> {
    let (slug, operation) = (&agent.slug, entry.operation);
    let is_as_left = match entry.release_after {
        Some(release) => agent.current().is_some_and(|record| {
            // An edit outlives the upgrade before it if that is rejected, or if the rollback's own pull made the edit.
            let is_rejected = record
                .placement
                .rejected
                .iter()
                .any(|it| it.files == release);
            record.reconciled.release == release
                || operation.is_placement()
                || (operation.is_edit() && (is_rejected || record.local.sync.is_some()))
        }),
        None => operation != Operation::Uninstall || agent.current().is_none(),
    };
    if is_as_left {
        return Ok(());
    }
    let message = format!(
        "git has changed the release of `{slug}` since its last {operation} here; nothing was changed"
    );
    let hint = "undo it in git: `git log agent-bundles.lock` shows the commits, and `git revert` takes the files and the lock back together";
    Err(Error::new(message).with_hint(hint))
}

fn nothing_to_undo(slug: &Slug) -> Error {
    Error::not_found(format!("`{slug}` has no operation left to roll back"))
        .with_hint(format!("`{PROGRAM} history {slug}` shows what is kept"))
}

fn summary(entry: &HistoryEntry, scope: RollbackScope) -> String {
    let verb = match scope {
        RollbackScope::LastOperation => "undid",
        RollbackScope::AndReject => "undid and rejected",
    };
    // After a colon, "removed 2 files" would read as the work of this rollback.
    let joint = match entry.operation {
        Operation::Uninstall => ", which",
        _ => ":",
    };
    format!(
        "{verb} {} {}{joint} {}",
        entry.operation, entry.id, entry.summary
    )
}

/// The current record, with the parts that the undone operation changed as they were before it.
///
/// The modules are fetched if the cache has lost them.
fn restored(
    session: &Session<'_>,
    earlier: &Record,
    current: Option<&Record>,
    undone: Operation,
) -> Result<Record> {
    let mut record = current.unwrap_or(earlier).clone();
    if current.is_none() {
        record.local.activated.clear();
    }
    if undone.is_placement() || undone == Operation::Adopt {
        record.placement = Placement {
            pinned: record.placement.pinned,
            rejected: record.placement.rejected,
            ..earlier.placement.clone()
        };
    }
    match undone {
        Operation::Adopt => record.local.sync = earlier.local.sync,
        Operation::Upgrade => {
            if !earlier.is_pending(PendingStep::Health) {
                record.local.pending.remove(&PendingStep::Health);
            }
            // A release that was only tried again is rejected as before.
            let release = record.release_id();
            let retried = earlier
                .placement
                .rejected
                .iter()
                .filter(|it| **it == release);
            record.placement.rejected.extend(retried);
        }
        Operation::Attach | Operation::Detach => return Ok(record),
        // The upgrade before this edit has been rejected since, and must not come back with it.
        _ if undone.is_edit() && earlier.release_id() != record.release_id() => return Ok(record),
        _ => {}
    }
    record.local.untracked_base = earlier.local.untracked_base;
    record
        .local
        .passed_releases
        .clone_from(&earlier.local.passed_releases);
    let replaced = std::mem::replace(&mut record.reconciled, earlier.reconciled.clone());
    if session.settings.no_modules {
        record.reconciled.modules = replaced.modules;
        record.reconciled.includes = replaced.includes;
        return Ok(record);
    }
    record.local.has_unverified_modules = earlier.local.has_unverified_modules;
    for module in record.modules() {
        let fetched = modules::fetch_recorded(session, module);
        fetched.map_err(|error| error.with_hint("--no-modules rolls back the files alone"))?;
    }
    Ok(record)
}
