//! Looks at the live files that a journal names, and clears away what it staged.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::bundle::{self, WantedPath, changed_meanwhile};
use crate::error::{Error, Result};
use crate::platform;
use crate::store::{GarbageSweep, Journal, JournalStep, Ledger, durable};
use crate::tree::{FileState, Obstacle};

/// What is at a step's path now: a file, nothing, or something in the way.
pub(super) fn observe(
    step: &JournalStep,
    root: &Path,
) -> Result<Result<Option<FileState>, Obstacle>> {
    let mut states = step.before.iter().chain(&step.after);
    let wanted = WantedPath {
        path: &step.path,
        is_link: states.any(FileState::is_link),
        has_twin: step.has_twin,
    };
    bundle::observe_one(root, wanted)
}

/// Reads again every file that is about to be replaced or removed, and fails if one has changed or is being written.
pub(super) fn check_unchanged(journal: &Journal) -> Result<()> {
    if journal.staged_root.is_some() && journal.root.symlink_metadata().is_ok() {
        return Err(changed_meanwhile(&journal.root));
    }
    let removals = journal.steps.iter().filter(|step| step.after.is_none());
    let removed: HashSet<&str> = removals.map(|step| step.path.as_str()).collect();
    for step in &journal.steps {
        let is_as_planned = match observe(step, journal.folder())? {
            Ok(found) => found == step.before,
            // The plan removes what is in the way.
            Err(Obstacle::Folder { .. }) => step.before.is_none(),
            Err(_) => step.before.is_none() && is_below_any(&step.path, &removed),
        };
        let path = journal.folder().join(&step.path);
        if !is_as_planned {
            return Err(changed_meanwhile(&path));
        }
        if step.before.is_some_and(|it| !it.is_link()) && platform::is_open_for_writing(&path) {
            return Err(open_for_writing(&path));
        }
    }
    Ok(())
}

/// The error for a file that cannot be written now.
pub fn open_for_writing(path: &Path) -> Error {
    let message = format!("another process has {} open for writing", path.display());
    Error::stale(message).with_hint("run the command again once it is closed")
}

fn is_below_any(path: &str, parents: &HashSet<&str>) -> bool {
    path.match_indices('/')
        .any(|(at, _)| parents.contains(&path[..at]))
}

/// Removes every trace of an operation that will not be finished.
pub(super) fn abandon(ledger: &Ledger, journal: &Journal) -> Result<()> {
    remove_staged(journal)?;
    ledger.abandon(&journal.slug)?;
    // Its packs are of no use, and a deploy that keeps failing would pile them up.
    let _ = ledger.collect_garbage(GarbageSweep::IfGrown);
    Ok(())
}

pub(super) fn remove_staged(journal: &Journal) -> Result<()> {
    for staged in journal.staged() {
        durable::remove(staged)?;
    }
    flush_existing(staging_folders(journal))
}

pub(super) fn staging_folders(journal: &Journal) -> BTreeSet<PathBuf> {
    let folders = journal.staged().filter_map(|staged| staged.parent());
    folders.map(Path::to_owned).collect()
}

pub(super) fn flush_existing(mut folders: BTreeSet<PathBuf>) -> Result<()> {
    folders.retain(|folder| folder.is_dir());
    durable::flush_batch(Vec::new(), folders)
}
