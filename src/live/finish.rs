//! Finishes a committed operation: moves its staged files into place, and records the result.
//!
//! The same code runs straight after the commit and in a later process. Every step goes by digests,
//! so it can be interrupted and run again, and it never replaces content that it did not expect.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::later_edit::LaterEdit;
use super::links::relink;
use super::steps::{self, flush_existing};
use crate::bundle;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::MergeOptions;
use crate::platform::{FileAccess, WatchedFile};
use crate::store::durable::{self, Privacy};
use crate::store::{GarbageSweep, Journal, JournalStep, Operation, Packer, Record, Store};
use crate::tree::{BundlePath, Digest, FileState, Listing, Obstacle};

/// A finished operation.
pub struct FinishedCommit {
    pub operation: Operation,
    /// The agent as it is now; none if it is no longer installed.
    pub record: Option<Record>,
    /// Files that were edited after the commit in a way that clashes, and were left as they are.
    pub left: Vec<BundlePath>,
}

/// When an operation is finished.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FinishTime {
    AfterCommit,
    /// In a later process, when the staged files may have been damaged or gone stale.
    Recovery,
}

#[derive(PartialEq)]
enum StepResult {
    Done,
    /// Live holds something that the plan did not expect.
    Left,
}

pub(super) struct Finisher<'a> {
    pub store: &'a Store,
    pub options: &'a MergeOptions,
    pub moment: FinishTime,
}

impl Finisher<'_> {
    pub(super) fn finish(&self, mut journal: Journal) -> Result<FinishedCommit> {
        let ledger = &self.store.ledger;
        if is_place_taken(&journal) {
            steps::abandon(ledger, &journal)?;
            return Err(bundle::changed_meanwhile(&journal.root).leaving("nothing was changed"));
        }
        if let Err(error) = self.move_directory(&journal) {
            steps::abandon(ledger, &journal)?;
            return Err(error.leaving("nothing was changed"));
        }
        let operation = journal.entry.operation;
        let sweep = self.move_and_record(&mut journal).map_err(|error| {
            let state = format!("the {operation} is committed, and the next run will finish it");
            error.of_kind(ErrorKind::Failed).leaving(&state)
        })?;
        if let Some(sweep) = sweep {
            // The operation is done whatever happens here; what is not dropped now is dropped later.
            let _ = ledger.collect_garbage(sweep);
        }
        Ok(FinishedCommit {
            operation,
            record: journal.after,
            left: journal.left,
        })
    }

    /// One rename, so that a crash leaves the files whole in one of the two places.
    fn move_directory(&self, journal: &Journal) -> Result<()> {
        let Some(from) = self.moved_from(journal).filter(|from| from.exists()) else {
            return Ok(());
        };
        if journal.root.symlink_metadata().is_ok() {
            let error = Error::new(format!("{} is already there", journal.root.display()));
            return Err(error.with_hint("move it away, then run the command again"));
        }
        durable::rename(&from, &journal.root)
    }

    fn moved_from(&self, journal: &Journal) -> Option<PathBuf> {
        let before = journal.entry.before.as_ref().filter(|_| journal.is_move)?;
        Some(before.live(&self.store.homes))
    }

    fn move_and_record(&self, journal: &mut Journal) -> Result<Option<GarbageSweep>> {
        let ledger = &self.store.ledger;
        let newly_left = self.move_files(journal)?;
        // With its staged file gone, a step that was left would pass for done, so it is noted first.
        if !newly_left.is_empty() {
            journal.left.extend(newly_left);
            ledger.amend(journal)?;
        }
        if !journal.left.is_empty() {
            steps::remove_staged(journal)?;
        }
        if journal.relinks {
            relink(&self.store.homes, &journal.slug, journal.after.as_ref())?;
        }
        let _content_in_use = ledger.use_content()?;
        let mut packer = Packer::new(ledger);
        self.keep_older_installed(journal, &mut packer)?;
        let parts = packer.finish()?;
        self.store.records.publish(journal, &parts)?;
        ledger.finish(journal, parts, self.store.config.history.keep)
    }

    /// Returns the paths that could not be given their new content.
    fn move_files(&self, journal: &Journal) -> Result<Vec<BundlePath>> {
        let (place, root) = (&journal.root, journal.folder());
        let mut folders = steps::staging_folders(journal);
        if let Some(from) = self.moved_from(journal) {
            let parents = from.parent().into_iter().chain(place.parent());
            folders.extend(parents.map(Path::to_owned));
        }
        if let Some(staged) = &journal.staged_root
            && staged.exists()
        {
            durable::rename(staged, root)?;
        }
        let pending = journal
            .steps
            .iter()
            .filter(|step| !journal.left.contains(&step.path));

        // The directory is gone, or is the mount point of a volume that is away. If it comes back, the next
        // upgrade must see that nothing was written.
        if journal.after.is_some() && !bundle::has_entries(root) {
            flush_existing(folders)?;
            return Ok(pending.map(|step| step.path.clone()).collect());
        }

        // Removals go first: a file may stand where a folder must go, or differ from a new name
        // only in case.
        let (removals, writes): (Vec<&JournalStep>, Vec<&JournalStep>) =
            pending.partition(|step| step.after.is_none());
        let mut left = Vec::new();
        for step in removals.into_iter().chain(writes) {
            if !root.is_dir() {
                if journal.after.is_some() {
                    left.push(step.path.clone());
                }
                continue;
            }
            let (result, destination) = match &step.staged {
                Some((staged, destination)) => (
                    self.put(step, root, staged, destination)?,
                    destination.clone(),
                ),
                None => (remove(step, root)?, root.join(&step.path)),
            };
            if result == StepResult::Left {
                left.push(step.path.clone());
            }
            add_parents(&mut folders, &destination, root);
        }
        if journal.entry.operation == Operation::Purge {
            durable::remove(place)?;
        }
        if journal.after.is_none() && (!place.exists() || durable::remove_if_empty(place)) {
            folders.extend(place.parent().map(Path::to_owned));
        }
        // An agent that is one file leaves its folder behind. Only `agents/SLUG` is ours to remove.
        let agents = self.store.homes.agents();
        if place != root && durable::remove_if_empty(&agents.join(&journal.slug)) {
            folders.insert(agents);
        }
        flush_existing(folders)?;
        Ok(left)
    }

    /// Puts one staged file in place, unless live has been edited in a way that clashes with it.
    fn put(
        &self,
        step: &JournalStep,
        root: &Path,
        staged: &Path,
        destination: &Path,
    ) -> Result<StepResult> {
        let watched = WatchedFile::at(destination);
        let mut found = steps::observe(step, root)?;
        if staged.symlink_metadata().is_err() {
            // An earlier run has moved it, unless live still has what was to be replaced.
            return Ok(match found == Ok(step.before) {
                true => StepResult::Left,
                false => StepResult::Done,
            });
        }
        if found == Err(Obstacle::Folder { files: 0 }) {
            durable::remove(destination)?;
            found = Ok(None);
        }
        let merged_copy = PathBuf::from(format!("{}-merged", staged.display()));
        if self.moment == FinishTime::Recovery {
            durable::remove(&merged_copy)?;
        }
        if found == Ok(step.before) && self.can_use(step, staged, destination) {
            if let Some(folder) = destination.parent() {
                durable::create_folders_unflushed(folder, Privacy::Usual)?;
            }
            if durable::replace_watched(staged, &watched)? {
                return Ok(StepResult::Done);
            }
            return Ok(StepResult::Left);
        }
        // A writer that waits for us may go on, so that its edit can be merged.
        drop(watched);

        let is_done = match found {
            Ok(found) if found == step.after => true,
            Ok(Some(edited)) => {
                let edit = LaterEdit {
                    step,
                    root,
                    edited,
                    destination,
                };
                edit.merge(&self.store.ledger, self.options, &merged_copy)?
            }
            _ => false,
        };
        durable::remove(&merged_copy)?;
        if !is_done {
            return Ok(StepResult::Left);
        }
        durable::flush(destination.parent().unwrap_or(root))?;
        durable::remove(staged)?;
        Ok(StepResult::Done)
    }

    /// Whether a staged file still has its content, and the permissions of the file that it replaces.
    fn can_use(&self, step: &JournalStep, staged: &Path, destination: &Path) -> bool {
        if self.moment == FinishTime::AfterCommit {
            return true;
        }
        let Some(after) = step.after else {
            return false;
        };
        let copied_access =
            !after.is_link() && step.before.is_some_and(|before| before.kind == after.kind);
        has_content(staged, &after)
            && (!copied_access || FileAccess::of(staged) == FileAccess::of(destination))
    }

    /// A file that was left keeps its older installed state, so that the next upgrade sees both changes.
    fn keep_older_installed(&self, journal: &mut Journal, packer: &mut Packer<'_>) -> Result<()> {
        let ledger = &self.store.ledger;
        let Some(after) = &mut journal.after else {
            return Ok(());
        };
        if journal.left.is_empty() {
            return Ok(());
        }
        let older = match &journal.entry.before {
            Some(before) => ledger.listing(before.reconciled.installed)?,
            None => Listing::EMPTY,
        };
        let kept: BTreeMap<BundlePath, Option<FileState>> = journal
            .left
            .iter()
            .map(|path| (path.clone(), older.get(path)))
            .collect();
        let installed = ledger.listing(after.reconciled.installed)?.with(&kept);
        after.reconciled.installed = packer.add_whole(&installed.encode())?;
        Ok(())
    }
}

/// Whether something has appeared where a whole staged directory was to go.
fn is_place_taken(journal: &Journal) -> bool {
    let is_waiting = journal
        .staged_root
        .as_ref()
        .is_some_and(|staged| staged.exists());
    is_waiting && journal.root.exists() && !durable::remove_if_empty(&journal.root)
}

/// Adds a file's folder, and those above it as far as `root`.
fn add_parents(folders: &mut BTreeSet<PathBuf>, file: &Path, root: &Path) {
    folders.extend(file.parent().map(Path::to_owned));
    let above = file.ancestors().skip(2);
    folders.extend(
        above
            .take_while(|folder| folder.starts_with(root))
            .map(Path::to_owned),
    );
}

fn has_content(staged: &Path, state: &FileState) -> bool {
    let Ok(file) = bundle::open_file(staged, state) else {
        return false;
    };
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file).is_ok() && Digest::from(hasher.finalize()) == state.digest
}

/// Removes one file if it is as it was planned, and the folders that this leaves empty.
fn remove(step: &JournalStep, root: &Path) -> Result<StepResult> {
    let path = root.join(&step.path);
    let watched = WatchedFile::at(&path);
    match steps::observe(step, root)? {
        Ok(None) => durable::remove(&durable::aside(&path))?,
        Ok(found) if found == step.before && durable::remove_watched(&watched)? => {}
        Ok(Some(_)) | Err(Obstacle::Opaque(_)) => return Ok(StepResult::Left),
        // A later step of this operation has put a folder here, or a file above.
        Err(_) => return Ok(StepResult::Done),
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
    Ok(StepResult::Done)
}
