//! The files of a project's agent that git does not carry from one clone to another.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::Session;
use crate::error::Result;
use crate::merge::Address;
use crate::plan::Comparison;
use crate::source::ProjectGit;
use crate::store::project::{LOCK_FILE, portable_path};
use crate::store::{Record, UntrackedBase};
use crate::tree::{BundlePath, FileState, Listing};

/// What this machine last wrote at each path that is ignored or was never committed, where the lock has moved on since.
pub(super) fn last_written(
    session: &Session<'_>,
    comparison: &Comparison,
) -> Result<BTreeMap<BundlePath, Option<FileState>>> {
    let (record, installed, live) = (&comparison.record, comparison.installed(), &comparison.live);
    let written = match record.local.untracked_base {
        // An adopted copy lacks what it lacks.
        UntrackedBase::Nothing if record.reconciled.adopted_from.is_none() => Listing::EMPTY,
        UntrackedBase::Earlier(listing) => session.store.ledger.listing(listing)?,
        _ => return Ok(BTreeMap::new()),
    };
    // The lock may have given one file another name, and the old one is a neighbour's now.
    let file = &record.identity().file;
    let written = written.filtered(|path, _| file.as_deref().is_none_or(|name| name == path));
    let is_there = |path: &str| comparison.root.join(path).symlink_metadata().is_ok();
    let mut stale = BTreeMap::new();
    for (path, _) in installed.files().iter().chain(written.files()) {
        let (then, now) = (written.get(path), installed.get(path));
        let is_stale = match now {
            Some(_) => live.files.get(path) != now && (then.is_some() || !is_there(path)),
            None => is_there(path),
        };
        let is_deleted = !is_there(path)
            && record
                .reconciled
                .confirmed
                .contains(&Address::of_file(path));
        if then != now && is_stale && !is_deleted {
            stale.insert(path.clone(), then);
        }
    }
    let git = git_of(session, comparison).filter(|_| !stale.is_empty());
    let Some((tracked, (git, folder))) = git.and_then(|it| Some((it.0.tracked(&it.1)?, it))) else {
        return Ok(BTreeMap::new());
    };
    stale.retain(|path, _| !tracked.contains(path.as_str()));
    if !tracked.is_empty() && stale.keys().any(|path| !is_there(path)) {
        // With no history to ask, a file that a committed folder lacks is taken to be deleted.
        let deleted = deleted_by_team(git, &folder, record);
        let is_new = |path: &str| deleted.as_ref().is_some_and(|it| !it.contains(path));
        stale.retain(|path, _| is_there(path) || is_new(path));
    }
    Ok(stale)
}

/// The files whose absence git shows to be a person's doing. One that went with an earlier upgrade may have been
/// removed by that release, and shipped again since.
fn deleted_by_team(git: ProjectGit<'_>, folder: &str, record: &Record) -> Option<BTreeSet<String>> {
    let mut changes = git.last_changes(folder, LOCK_FILE)?;
    let upgrade = git.commit_that_brought(LOCK_FILE, &record.reconciled.release.to_string());
    let since_upgrade = upgrade
        .map(|commit| git.commits_from(&commit))
        .unwrap_or_default();
    changes.retain(|_, (commit, is_with_lock)| !*is_with_lock || since_upgrade.contains(commit));
    Some(changes.into_keys().chain(git.committed(folder)).collect())
}

/// The deleted files of which another clone could not tell, from git's history, that a person deleted them.
#[derive(Default)]
pub(super) struct UnrecordedDeletions {
    /// Other clones would take these for missing at once.
    pub never_committed: BTreeSet<Address>,
    /// And these after a later upgrade, or once the project is committed.
    pub others: BTreeSet<Address>,
    /// This clone is shallow, and cannot tell either.
    pub guessed: BTreeSet<Address>,
}

pub(super) fn unknown_to_git(
    session: &Session<'_>,
    comparison: &Comparison,
    deleted: BTreeSet<Address>,
) -> UnrecordedDeletions {
    let mut unknown = UnrecordedDeletions::default();
    let Some((git, folder)) = git_of(session, comparison).filter(|_| !deleted.is_empty()) else {
        return unknown;
    };
    let committed = git.committed(&folder);
    if committed.is_empty() {
        // What happens in an ignored folder is this clone's own affair.
        if !git.is_ignored(&folder) {
            unknown.others = deleted;
        }
        return unknown;
    }
    let changes = git.last_changes(&folder, LOCK_FILE);
    for address in deleted {
        match changes.as_ref().map(|it| it.get(&address.file)) {
            _ if committed.contains(&address.file) => unknown.others.insert(address),
            Some(None) => unknown.never_committed.insert(address),
            Some(Some((_, true))) => unknown.others.insert(address),
            // It went in a commit of its own.
            Some(Some((_, false))) => false,
            None => unknown.guessed.insert(address),
        };
    }
    unknown
}

pub(super) fn git_of<'s>(
    session: &'s Session<'_>,
    comparison: &Comparison,
) -> Option<(ProjectGit<'s>, String)> {
    let root = session.store.homes.project()?;
    let folder = portable_path(root, &comparison.place())?;
    Some((session.sources.project_git(root), folder))
}
