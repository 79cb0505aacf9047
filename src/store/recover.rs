//! Finishes a committed operation, or removes the traces of one that never was.
//!
//! The same code runs straight after the commit and in a later process. Every step goes by digests, so it can be
//! interrupted and run again, and it never replaces content that it did not expect.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::content::{Packer, publish};
use super::durable::{self, NewFile};
use super::ledger::{Flush, drop_journal, finish, put_journal};
use super::record::{Journal, Operation, Record, Step};
use super::{Homes, Ledger};
use crate::bundle::{self, RESERVED_PREFIX, Wanted};
use crate::error::{Error, Result};
use crate::merge::{self, Change, Options};
use crate::platform::Access;
use crate::process::Unfinished;
use crate::tree::{BundlePath, Digest, FileKind, FileState, Obstacle, Sides};

/// A finished operation.
pub struct Recovered {
    pub operation: Operation,
    pub record: Option<Record>,
    /// Files that were edited after the commit in a way that clashes, and were left as they are.
    pub left: Vec<BundlePath>,
}

impl Step {
    pub(super) fn observe(&self, root: &Path) -> Result<Result<Option<FileState>, Obstacle>> {
        let is_link = [self.before, self.after]
            .into_iter()
            .flatten()
            .any(|state| state.is_link());
        bundle::observe_one(
            root,
            Wanted {
                path: &self.path,
                is_link,
                has_twin: self.has_twin,
            },
        )
    }
}

/// Where recovery stages a merge with a later edit.
fn remerged(staged: &Path) -> PathBuf {
    PathBuf::from(format!("{}-merged", staged.display()))
}

impl Journal {
    pub(super) fn staged(&self) -> impl Iterator<Item = &PathBuf> {
        self.staged_root.iter().chain(
            self.steps
                .iter()
                .filter_map(|step| Some(&step.staged.as_ref()?.0)),
        )
    }

    /// A home may have been moved or copied since: its journal must not act on the place where it was.
    fn follow_home(&mut self, homes: &Homes) {
        let Some(root) = self
            .after
            .as_ref()
            .or(self.entry.before.as_ref())
            .map(|record| record.live(homes))
        else {
            return;
        };
        for path in self
            .steps
            .iter_mut()
            .flat_map(|step| &mut step.staged)
            .flat_map(|(staged, to)| [staged, to])
        {
            if let Ok(inside) = path.strip_prefix(&self.root) {
                *path = root.join(inside);
            }
        }
        self.staged_root = self
            .staged_root
            .take()
            .and_then(|staged| Some(root.with_file_name(staged.file_name()?)));
        self.root = root;
    }
}

impl Ledger {
    /// Settles an agent's interrupted operation, if it has one. The caller holds its lock.
    pub fn recover(&self, slug: &str, history_kept: usize) -> Result<Option<Recovered>> {
        let Some(mut journal) = self.journal(slug)? else {
            return Ok(None);
        };
        journal.follow_home(&self.homes);
        let _unfinished = Unfinished::begin()?;
        if journal.is_committed {
            self.roll_forward(journal, history_kept, true).map(Some)
        } else {
            self.abandon(&journal).map(|()| None)
        }
    }

    pub(super) fn abandon(&self, journal: &Journal) -> Result<()> {
        remove_staged(journal)?;
        self.write("ledger-abandon", Flush::Now, |db| {
            drop_journal(db, &journal.slug)
        })?;
        // Its packs are of no use, and a deploy that keeps failing would pile them up.
        let _ = self.collect_garbage(false);
        Ok(())
    }

    pub(super) fn roll_forward(
        &self,
        mut journal: Journal,
        history_kept: usize,
        is_later: bool,
    ) -> Result<Recovered> {
        if journal
            .staged_root
            .as_ref()
            .is_some_and(|staged| staged.exists())
            && journal.root.exists()
            && !durable::remove_if_empty(&journal.root)
        {
            self.abandon(&journal)?;
            return Err(bundle::changed_meanwhile(&journal.root).leaving("nothing was changed"));
        }
        let operation = journal.entry.operation;
        let finished = self.move_files(&journal, is_later).and_then(|newly_left| {
            // With its staged file gone, a step that was left would pass for done, so it is noted first.
            if !newly_left.is_empty() {
                journal.left.extend(newly_left);
                self.write("ledger-note", Flush::Now, |db| put_journal(db, &journal))?;
            }
            if !journal.left.is_empty() {
                remove_staged(&journal)?;
            }
            if journal.relinks {
                self.relink(&journal.slug, journal.after.as_ref())?;
            }
            let _using = self.use_content()?;
            let mut packer = Packer::new(self);
            self.keep_older_installed(&mut journal, &mut packer)?;
            let parts = packer.finish()?;
            self.write("ledger-finish", Flush::Now, |db| {
                publish(db, parts).and_then(|()| finish(db, &journal, history_kept))
            })
        });
        let has_dropped_history = finished.map_err(|error: Error| {
            error
                .of_kind(crate::error::ErrorKind::Failed)
                .leaving(&format!(
                    "the {operation} is committed, and the next run will finish it"
                ))
        })?;
        if has_dropped_history {
            // The operation is done whatever happens here; what is not dropped now is dropped later.
            let _ = self.collect_garbage(operation == Operation::Purge);
        }
        Ok(Recovered {
            operation,
            record: journal.after,
            left: journal.left,
        })
    }

    /// Returns the paths that could not be given their new content.
    fn move_files(&self, journal: &Journal, is_later: bool) -> Result<Vec<BundlePath>> {
        let root = &journal.root;
        let mut folders: BTreeSet<PathBuf> = journal
            .staged()
            .filter_map(|staged| staged.parent())
            .map(Path::to_owned)
            .collect();
        let mut left = Vec::new();
        if let Some(staged) = journal
            .staged_root
            .as_ref()
            .filter(|staged| staged.exists())
        {
            durable::rename(staged, root)?;
        }
        // Gone, or the bare mount point of a volume that is away: if it comes back, the next upgrade must see it.
        if journal.after.is_some()
            && !std::fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_some())
        {
            left.extend(
                journal
                    .steps
                    .iter()
                    .map(|step| step.path.clone())
                    .filter(|path| !journal.left.contains(path)),
            );
            return flush_existing(folders.iter().map(PathBuf::as_path)).map(|()| left);
        }
        // Removals go first: a file may stand where a folder must go, or differ from a new name only in case.
        let (removals, writes): (Vec<&Step>, Vec<&Step>) =
            journal.steps.iter().partition(|step| step.after.is_none());
        for step in removals
            .into_iter()
            .chain(writes)
            .filter(|step| root.is_dir() && !journal.left.contains(&step.path))
        {
            let destination = step.staged.as_ref().map_or_else(
                || root.join(&step.path),
                |(_, destination)| destination.clone(),
            );
            let is_done = match &step.staged {
                Some((staged, _)) => self.put(step, root, staged, &destination, is_later)?,
                None => remove(step, root)?,
            };
            left.extend((!is_done).then(|| step.path.clone()));
            let inside = destination
                .ancestors()
                .skip(1)
                .enumerate()
                .take_while(|(up, folder)| *up == 0 || folder.starts_with(root));
            folders.extend(inside.map(|(_, folder)| folder.to_owned()));
        }
        if journal.entry.operation == Operation::Purge {
            durable::remove(root)?;
        }
        if journal.after.is_none() && (!root.exists() || durable::remove_if_empty(root)) {
            folders.extend(root.parent().map(Path::to_owned));
        }
        flush_existing(folders.iter().map(PathBuf::as_path)).map(|()| left)
    }

    /// Puts one staged file in place, unless live has been edited in a way that clashes with it.
    fn put(
        &self,
        step: &Step,
        root: &Path,
        staged: &Path,
        destination: &Path,
        is_later: bool,
    ) -> Result<bool> {
        let found = match step.observe(root)? {
            Err(Obstacle::Folder { files: 0 }) if staged.symlink_metadata().is_ok() => {
                durable::remove(destination).map(|()| Ok(None))?
            }
            found => found,
        };
        if staged.symlink_metadata().is_err() {
            return Ok(found != Ok(step.before));
        }
        if is_later {
            durable::remove(&remerged(staged))?;
        }
        // The operator may have changed the permissions since they were copied.
        let keeps_access = || match step.before.zip(step.after) {
            Some((before, after)) if before.kind == after.kind && !after.is_link() => {
                Access::of(staged) == Access::of(destination)
            }
            _ => true,
        };
        let is_intact = !is_later
            || (step.after.is_some_and(|after| is_intact(staged, &after)) && keeps_access());
        let is_done = match found {
            Ok(found) if found == step.before && is_intact => {
                destination
                    .parent()
                    .map(|folder| durable::create_folders_unflushed(folder, false))
                    .transpose()?;
                return durable::rename(staged, destination).map(|()| true);
            }
            Ok(found) if found == step.after => true,
            Ok(Some(edited)) => {
                self.merge_later_edit(step, root, &edited, &remerged(staged), destination)?
            }
            _ => false,
        };
        durable::remove(&remerged(staged))?;
        if is_done {
            durable::flush(destination.parent().unwrap_or(root))?;
            durable::remove(staged)?;
        }
        Ok(is_done)
    }

    /// Brings the planned change into a file that was edited after the commit, if the two do not clash.
    fn merge_later_edit(
        &self,
        step: &Step,
        root: &Path,
        edited: &FileState,
        staged: &Path,
        destination: &Path,
    ) -> Result<bool> {
        let options = Options::default();
        let is_small_file =
            |state: &FileState| !state.is_link() && state.size <= options.limits.parsed_bytes;
        let Some((before, after)) = step
            .before
            .zip(step.after)
            .filter(|(before, after)| [before, after, edited].into_iter().all(is_small_file))
        else {
            return Ok(false);
        };
        let (installed, target) = (self.content(before.digest)?, self.content(after.digest)?);
        let live = bundle::read_file(destination, edited)?;
        let merged = merge::merge_bytes(
            &step.path,
            Sides {
                installed: &installed,
                live: &live,
                target: &target,
            },
            &options,
        );
        let Some(merged) = merged
            .ok()
            .filter(|merged| !merged.changes.iter().any(Change::is_conflict))
        else {
            return Ok(false);
        };
        let kind = if edited.kind == before.kind {
            after.kind
        } else {
            edited.kind
        };
        NewFile::create(
            staged,
            kind == FileKind::Executable,
            Access::of(destination),
        )?
        .write(&merged.live)?;
        durable::flush(staged)?;
        let is_still = step.observe(root)? == Ok(Some(*edited));
        if is_still {
            durable::rename(staged, destination).map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// A file that was left keeps its older installed state, so that the next upgrade sees both changes.
    fn keep_older_installed(&self, journal: &mut Journal, packer: &mut Packer<'_>) -> Result<()> {
        let left = &journal.left;
        if let Some(after) = journal.after.as_mut().filter(|_| !left.is_empty()) {
            let older = journal
                .entry
                .before
                .as_ref()
                .map(|before| self.listing(before.installed))
                .transpose()?
                .unwrap_or_default();
            let kept: BTreeMap<BundlePath, Option<FileState>> = left
                .iter()
                .map(|path| (path.clone(), older.get(path)))
                .collect();
            after.installed =
                packer.add_whole(&self.listing(after.installed)?.with(&kept).encode())?;
        }
        Ok(())
    }

    /// Makes the links under `modules/<slug>/` those of the record. Anything there that is not a link is left.
    pub fn relink(&self, slug: &str, record: Option<&Record>) -> Result<()> {
        let folder = self.homes.modules().join(slug);
        let links = record
            .map(|record| record.links(&self.homes))
            .unwrap_or_default();
        if links.is_empty() && !folder.exists() {
            return Ok(());
        }
        durable::create_folders(&folder, true)?;
        for entry in std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_symlink())
        {
            if !links.contains_key(&*entry.file_name().to_string_lossy()) {
                durable::remove(&entry.path())?;
            }
        }
        for (id, destination) in links
            .iter()
            .filter(|(id, to)| folder.join(id).read_link().ok().as_ref() != Some(to))
        {
            let staged = folder.join(format!("{RESERVED_PREFIX}link"));
            durable::create_link(destination.to_string_lossy().as_bytes(), &staged)?;
            durable::rename(&staged, &folder.join(id))?;
        }
        durable::flush(&if durable::remove_if_empty(&folder) {
            self.homes.modules()
        } else {
            folder
        })
    }
}

fn remove_staged(journal: &Journal) -> Result<()> {
    journal
        .staged()
        .try_for_each(|staged| durable::remove(staged))?;
    flush_existing(journal.staged().filter_map(|staged| staged.parent()))
}

fn is_intact(staged: &Path, state: &FileState) -> bool {
    let mut hasher = blake3::Hasher::new();
    let is_read =
        bundle::open_file(staged, state).is_ok_and(|file| hasher.update_reader(file).is_ok());
    is_read && Digest::from(hasher.finalize()) == state.digest
}

/// Removes one file if it is as it was planned, and the folders that this leaves empty.
fn remove(step: &Step, root: &Path) -> Result<bool> {
    let path = root.join(&step.path);
    match step.observe(root)? {
        Ok(found) if found == step.before => durable::remove(&path)?,
        Ok(None) => {}
        Ok(Some(_)) | Err(Obstacle::Opaque(_)) => return Ok(false),
        // A later step of this operation has put a folder here, or a file above.
        Err(_) => return Ok(true),
    }
    for folder in path
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != root)
    {
        if folder.exists() && !durable::remove_if_empty(folder) {
            break;
        }
    }
    Ok(true)
}

fn flush_existing<'p>(folders: impl Iterator<Item = &'p Path>) -> Result<()> {
    let folders: BTreeSet<&Path> = folders.collect();
    durable::flush_batch(
        Vec::new(),
        folders
            .into_iter()
            .filter(|folder| folder.is_dir())
            .map(Path::to_owned)
            .collect(),
    )
}
