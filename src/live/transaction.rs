//! Turns a commit into the journal that describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Commit;
use crate::bundle;
use crate::error::{IoContext, Result};
use crate::merge::FileWrite;
use crate::platform::{self, FileAccess};
use crate::store::{HistoryEntry, Journal, JournalStep, Record, durable, now};
use crate::tree::{BundlePath, FileState, Listing, RESERVED_PREFIX, Slug};

/// A commit, together with the agent that it is made on.
pub(super) struct Transaction<'a> {
    pub slug: &'a Slug,
    /// The live directory, or the one live file.
    pub place: &'a Path,
    /// The folder at which the paths of the writes start.
    pub root: &'a Path,
    pub before: Option<&'a Record>,
    pub commit: &'a Commit<'a>,
}

/// Listings of just the live files that change, from which a rollback works.
pub(super) struct ChangeListings {
    pub before: Listing,
    pub after: Listing,
}

impl Transaction<'_> {
    pub(super) fn changed_files(&self) -> ChangeListings {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for (path, write) in &self.commit.merge.writes {
            before.extend(write.before.map(|state| (path.clone(), state)));
            after.extend(write.after.map(|state| (path.clone(), state)));
        }
        ChangeListings {
            before: Listing::from_sorted(before),
            after: Listing::from_sorted(after),
        }
    }

    /// The journal, not yet committed. A live directory that is not there is staged whole.
    pub(super) fn journal(&self, files: &ChangeListings) -> Result<Journal> {
        let name = format!("{RESERVED_PREFIX}{}", durable::unique_name());
        let is_new = !self.commit.merge.writes.is_empty() && self.root.symlink_metadata().is_err();
        let (staged_root, steps) = if is_new {
            (Some(self.root.with_file_name(&name)), Vec::new())
        } else {
            (None, self.steps(&name)?)
        };
        let after = self.commit.after.as_ref();
        let entry = HistoryEntry {
            id: 0,
            operation: self.commit.operation,
            at: now(),
            summary: self.commit.summary.to_owned(),
            before: self.before.cloned(),
            tie_before: None,
            source: after.map(|after| after.origin().address.to_string()),
            revision: after.map(Record::revision),
            files_before: files.before.id(),
            files_after: files.after.id(),
            access: self.access_of_removed_files(),
            undone: false,
            release_after: after.map(|after| after.reconciled.release),
        };
        Ok(Journal {
            slug: self.slug.clone(),
            is_committed: false,
            root: self.place.to_owned(),
            staged_root,
            steps,
            left: Vec::new(),
            after: self.commit.after.clone(),
            draft: None,
            relinks: self.commit.relinks,
            is_move: self.commit.is_move,
            entry,
            undoes: self.commit.undoes.map(|entry| entry.id),
        })
    }

    fn access_of_removed_files(&self) -> BTreeMap<BundlePath, FileAccess> {
        let mut permissions = BTreeMap::new();
        for (path, write) in &self.commit.merge.writes {
            if write.after.is_none()
                && let Some(access) = FileAccess::of(&self.root.join(path))
            {
                permissions.insert(path.clone(), access);
            }
        }
        permissions
    }

    fn steps(&self, name: &str) -> Result<Vec<JournalStep>> {
        let paths = self.commit.merge.writes.keys().map(BundlePath::as_str);
        let twins: BTreeSet<&str> = bundle::case_twins(paths).into_iter().collect();
        let mut steps = Vec::with_capacity(self.commit.merge.writes.len());
        for (index, (path, write)) in self.commit.merge.writes.iter().enumerate() {
            let (folder, destination) = self.places(path, write)?;
            platform::check_writable(&folder).at("write in", &folder)?;
            let staged = folder.join(format!("{name}-{index}"));
            steps.push(JournalStep {
                path: path.clone(),
                before: write.before,
                after: write.after,
                staged: write.after.map(|_| (staged, destination)),
                has_twin: twins.contains(path.as_str()),
            });
        }
        Ok(steps)
    }

    /// The folder in which a file is staged, and where it then goes. A rename needs both on one disk.
    fn places(&self, path: &BundlePath, write: &FileWrite) -> Result<(PathBuf, PathBuf)> {
        let destination = self.root.join(path);
        if is_file(write.before) && is_file(write.after) && destination.is_symlink() {
            let linked = platform::real_path(&destination).at("follow the link", &destination)?;
            let folder = linked.parent().unwrap_or(self.root).to_owned();
            return Ok((folder, linked));
        }
        Ok((deepest_real_folder(self.root, path), destination))
    }
}

fn is_file(state: Option<FileState>) -> bool {
    state.is_some_and(|state| !state.is_link())
}

/// The deepest folder on the way to `path` that exists and is reached through no link.
fn deepest_real_folder(root: &Path, path: &str) -> PathBuf {
    let mut folder = root.to_owned();
    let Some((parents, _)) = path.rsplit_once('/') else {
        return folder;
    };
    for part in parents.split('/') {
        let metadata = folder.join(part).symlink_metadata();
        if !metadata.is_ok_and(|metadata| metadata.is_dir()) {
            break;
        }
        folder.push(part);
    }
    folder
}
