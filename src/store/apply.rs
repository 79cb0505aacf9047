//! Carries one agent's operation up to its single commit point. Before it, live is untouched; after it, the
//! operation is finished by this run or by the next.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::content::{PACK_SIZE, Packer, Part, publish};
use super::durable::{self, NewFile};
use super::ledger::{Flush, put_journal};
use super::record::{HistoryEntry, Journal, Operation, Record, Step};
use super::{Homes, Ledger, Lock, Recovered};
use crate::bundle::{self, RESERVED_PREFIX, changed_meanwhile};
use crate::error::{Error, IoContext, Result};
use crate::merge::{TreeMerge, Write};
use crate::platform::{self, Access};
use crate::process::{self, Unfinished};
use crate::progress::Silent;
use crate::tree::{BundlePath, Digest, FileKind, FileState, Listing, Obstacle};

/// Where content can be read from.
enum Source<'a> {
    Bytes(&'a [u8]),
    /// A path below a directory.
    File(&'a Path, &'a str),
    Ledger,
}

/// A file that the ledger will refer to, and the directory that has it.
pub type Supply<'a> = (&'a Path, &'a str, FileState);

pub struct Transaction<'a> {
    pub slug: &'a str,
    pub operation: Operation,
    pub summary: String,
    pub root: PathBuf,
    pub before: Option<&'a Record>,
    pub after: Option<Record>,
    /// The writes, and the content that only the merge has.
    pub merge: &'a TreeMerge,
    /// The directory that has all other new content; none if the ledger has it.
    pub target: Option<&'a Path>,
    /// The listings that `after` names, and those of their files that may not be stored yet.
    pub listings: Vec<&'a Listing>,
    pub supplies: Vec<Supply<'a>>,
    /// Permissions for files that come back.
    pub access: BTreeMap<BundlePath, Access>,
    pub relinks: bool,
    pub undoes: Option<i64>,
    pub history_kept: usize,
}

/// Content to read once, for the ledger, for a staged file, or for both.
struct Item<'a> {
    state: FileState,
    source: Source<'a>,
    staged: Option<(PathBuf, Option<Access>)>,
    is_stored: bool,
}

impl Ledger {
    /// The caller holds the agent's lock, and has recovered any earlier run.
    pub fn apply(&self, transaction: &Transaction<'_>) -> Result<Recovered> {
        let _place = self.claim_place(transaction)?;
        let _unfinished = Unfinished::begin()?;
        let using = self.use_content()?;
        let (mut journal, files) = transaction.journal()?;
        // The names of the staged files are on disk before any is made, so recovery can always find them.
        if journal.staged().next().is_some() {
            self.write("ledger-intend", Flush::Now, |db| put_journal(db, &journal))
                .map_err(|error| error.leaving("nothing was changed"))?;
        }
        let committed = self.stage(transaction, &journal, &files).and_then(|parts| {
            journal.check_live()?;
            process::check_interrupt()?;
            journal.is_committed = true;
            self.write("ledger-commit", Flush::Now, |db| {
                publish(db, parts).and_then(|()| put_journal(db, &journal))
            })
        });
        drop(using);
        if let Err(error) = committed {
            // A commit that reported failure may still have happened; what the ledger says decides.
            return match self.journal(transaction.slug) {
                Ok(Some(stored)) if !stored.is_committed => {
                    let _ = self.abandon(&stored);
                    Err(error.leaving("nothing was changed"))
                }
                Ok(None) => {
                    let _ = self.collect_garbage(false);
                    Err(error.leaving("nothing was changed"))
                }
                _ => Err(error.leaving("the next run will finish or undo the operation")),
            };
        }
        self.roll_forward(journal, transaction.history_kept, false)
    }

    /// Agents' own locks do not keep two new ones out of one directory, so these take turns, and look again.
    fn claim_place(&self, transaction: &Transaction<'_>) -> Result<Option<Lock>> {
        let arriving = transaction
            .after
            .as_ref()
            .filter(|_| transaction.before.is_none());
        let Some(place) = arriving.and_then(|record| record.into.as_ref()) else {
            return Ok(None);
        };
        let lock = Lock::exclusive(&self.lock_path(".places"), "the ledger", &Silent)?;
        let begun = self
            .journals()?
            .into_iter()
            .map(|journal| (journal.slug, journal.root));
        match begun
            .chain(self.placed()?)
            .find(|(slug, path)| slug != transaction.slug && Homes::overlap(place, path))
        {
            Some((slug, _)) => Err(Error::new(format!(
                "agent `{slug}` has taken {} in the meantime; nothing was changed",
                place.display()
            ))
            .with_hint("a live directory must stand apart; choose another with --into")),
            None => Ok(Some(lock)),
        }
    }

    /// Stores all content and writes the staged files, flushed. Returns the parts to publish.
    fn stage<'a>(
        &self,
        transaction: &'a Transaction<'a>,
        journal: &Journal,
        files: &[Listing; 2],
    ) -> Result<Vec<Part>> {
        let mut items = transaction.items(journal);
        let stored = self.has_each(
            &items
                .iter()
                .map(|item| item.state.digest)
                .collect::<Vec<_>>(),
        )?;
        let mut seen = HashSet::with_capacity(items.len());
        for (item, is_stored) in items.iter_mut().zip(stored) {
            item.is_stored = is_stored || !seen.insert(item.state.digest);
        }
        items.retain(|item| !item.is_stored || item.staged.is_some());

        let mut flushed = BTreeSet::new();
        let folders: BTreeSet<&Path> = items
            .iter()
            .filter_map(|item| item.staged.as_ref()?.0.parent())
            .collect();
        for folder in folders {
            let made = durable::create_folders_unflushed(folder, false)?;
            flushed.extend(
                made.iter()
                    .filter_map(|made| made.parent())
                    .chain([folder])
                    .map(Path::to_owned),
            );
        }
        let batches = batches(&items);
        let copy = |batch: &&[Item<'_>]| {
            let (mut packer, mut buffer) = (Packer::new(self), Vec::new());
            batch
                .iter()
                .try_for_each(|item| self.copy(item, &mut packer, &mut buffer))?;
            packer.finish()
        };
        let mut parts = match batches.len() {
            0 | 1 => batches
                .iter()
                .map(copy)
                .collect::<Result<Vec<_>>>()?
                .concat(),
            _ => batches
                .par_iter()
                .map(copy)
                .collect::<Result<Vec<_>>>()?
                .concat(),
        };
        let mut packer = Packer::new(self);
        let listings: BTreeMap<Digest, Vec<u8>> = transaction
            .listings
            .iter()
            .copied()
            .chain(files)
            .map(Listing::encode)
            .map(|bytes| (Digest::of(&bytes), bytes))
            .collect();
        for (bytes, is_stored) in listings
            .values()
            .zip(self.has_each(&listings.keys().copied().collect::<Vec<_>>())?)
        {
            if !is_stored {
                packer.add_whole(bytes)?;
            }
        }
        parts.extend(packer.finish()?);
        let staged = items
            .into_iter()
            .filter(|item| !item.state.is_link())
            .filter_map(|item| Some(item.staged?.0));
        durable::flush_batch(staged.collect(), flushed).map(|()| parts)
    }

    fn copy(&self, item: &Item<'_>, packer: &mut Packer<'_>, buffer: &mut Vec<u8>) -> Result<()> {
        process::check_interrupt()?;
        let mut file = match &item.staged {
            Some((path, access)) if !item.state.is_link() => Some(NewFile::create(
                path,
                item.state.kind == FileKind::Executable,
                *access,
            )?),
            _ => None,
        };
        let mut number = 0;
        let mut take = |part: &[u8]| {
            match (&mut file, &item.staged) {
                (Some(file), _) => file.write(part)?,
                (None, Some((path, _))) => durable::create_link(part, path)?,
                (None, None) => {}
            }
            number += 1;
            if item.is_stored {
                Ok(())
            } else {
                packer.add(item.state.digest, number - 1, part)
            }
        };
        match item.source {
            Source::Ledger => self.stream(item.state.digest, take),
            Source::Bytes([]) => take(&[]),
            Source::Bytes(bytes) => bytes.chunks(PACK_SIZE).try_for_each(take),
            Source::File(root, path) => {
                read_in_parts(&root.join(path), &item.state, buffer, &mut take)
            }
        }
    }
}

fn read_in_parts(
    path: &Path,
    state: &FileState,
    buffer: &mut Vec<u8>,
    take: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut file, mut hasher) = (bundle::open_file(path, state)?, blake3::Hasher::new());
    loop {
        buffer.resize(
            (state.size - hasher.count()).min(PACK_SIZE as u64) as usize,
            0,
        );
        match file.read_exact(buffer) {
            Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                return Err(changed_meanwhile(path));
            }
            read => read.at("read", path)?,
        }
        hasher.update(buffer);
        let is_last = hasher.count() == state.size;
        if is_last && Digest::from(hasher.finalize()) != state.digest {
            return Err(changed_meanwhile(path));
        }
        take(buffer)?;
        if is_last {
            return Ok(());
        }
        process::check_interrupt()?;
    }
}

/// Runs of items that fill about one pack each.
fn batches<'i, 'a>(items: &'i [Item<'a>]) -> Vec<&'i [Item<'a>]> {
    let mut size = 0;
    let fits = |previous: &Item<'_>, next: &Item<'_>| {
        size += previous.state.size;
        let fits = size + next.state.size <= PACK_SIZE as u64;
        size = if fits { size } else { 0 };
        fits
    };
    items.chunk_by(fits).collect()
}

impl<'a> Transaction<'a> {
    /// The journal, and the listings of the changed files before and after.
    fn journal(&self) -> Result<(Journal, [Listing; 2])> {
        let listing = |state: fn(&Write) -> Option<FileState>| -> Listing {
            self.merge
                .writes
                .iter()
                .filter_map(|(path, write)| Some((path.clone(), state(write)?)))
                .collect()
        };
        let files = [listing(|write| write.before), listing(|write| write.after)];
        let removed = self
            .merge
            .writes
            .iter()
            .filter(|(_, write)| write.after.is_none());
        let entry = HistoryEntry {
            id: 0,
            operation: self.operation,
            at: super::now(),
            summary: self.summary.clone(),
            before: self.before.cloned(),
            files_before: files[0].id(),
            files_after: files[1].id(),
            access: removed
                .filter_map(|(path, _)| Some((path.clone(), Access::of(&self.root.join(path))?)))
                .collect(),
            undone: false,
        };
        let name = format!("{RESERVED_PREFIX}{}", durable::unique_name());
        let is_new = !self.merge.writes.is_empty() && self.root.symlink_metadata().is_err();
        let journal = Journal {
            slug: self.slug.to_owned(),
            is_committed: false,
            root: self.root.clone(),
            staged_root: is_new.then(|| self.root.with_file_name(&name)),
            steps: if is_new {
                Vec::new()
            } else {
                self.steps(&name)?
            },
            left: Vec::new(),
            after: self.after.clone(),
            relinks: self.relinks,
            entry,
            undoes: self.undoes,
        };
        Ok((journal, files))
    }

    fn steps(&self, name: &str) -> Result<Vec<Step>> {
        let twins = bundle::case_twins(self.merge.writes.keys().map(BundlePath::as_str));
        let step = |(index, (path, write)): (usize, (&BundlePath, &Write))| {
            let mut destination = self.root.join(path);
            let is_file = |state: Option<FileState>| state.is_some_and(|state| !state.is_link());
            let is_through_link =
                is_file(write.before) && is_file(write.after) && destination.is_symlink();
            if is_through_link {
                destination = destination
                    .canonicalize()
                    .at("follow the link", &destination)?;
            }
            // The deepest folder on the way that exists and is reached through no link.
            let mut folder = destination
                .parent()
                .filter(|_| is_through_link)
                .unwrap_or(&self.root)
                .to_owned();
            for part in path.split('/').take(if is_through_link {
                0
            } else {
                path.matches('/').count()
            }) {
                if !folder
                    .join(part)
                    .symlink_metadata()
                    .is_ok_and(|metadata| metadata.is_dir())
                {
                    break;
                }
                folder.push(part);
            }
            platform::check_writable(&folder).at("write in", &folder)?;
            let staged = write
                .after
                .map(|_| (folder.join(format!("{name}-{index}")), destination));
            Ok(Step {
                path: path.clone(),
                before: write.before,
                after: write.after,
                staged,
                has_twin: twins.contains(path.as_str()),
            })
        };
        self.merge
            .writes
            .iter()
            .enumerate()
            .map(step)
            .collect::<Result<_>>()
            .map_err(|error| error.leaving("nothing was changed"))
    }

    fn items(&'a self, journal: &Journal) -> Vec<Item<'a>> {
        let item = |state, source, staged| Item {
            state,
            source,
            staged,
            is_stored: false,
        };
        let source = |root: Option<&'a Path>, path: &'a str, state: &FileState| match (
            self.merge.made.get(&state.digest),
            root,
        ) {
            (Some(bytes), _) => Source::Bytes(bytes),
            (None, Some(root)) => Source::File(root, path),
            (None, None) => Source::Ledger,
        };
        let mut items = Vec::with_capacity(self.merge.writes.len() + self.supplies.len());
        for (index, (path, write)) in self.merge.writes.iter().enumerate() {
            items.extend(
                write
                    .before
                    .map(|state| item(state, Source::File(&self.root, path), None)),
            );
            let Some(state) = write.after else { continue };
            let staged = match &journal.staged_root {
                Some(root) => Some(root.join(path)),
                None => journal.steps[index]
                    .staged
                    .as_ref()
                    .map(|(staged, _)| staged.clone()),
            };
            let old = write
                .renamed_from
                .as_ref()
                .or(write.before.filter(|state| !state.is_link()).map(|_| path));
            let access = old
                .and_then(|old| Access::of(&self.root.join(old)))
                .or(self.access.get(path).copied());
            items.push(item(
                state,
                source(self.target, path, &state),
                staged.map(|staged| (staged, access)),
            ));
        }
        let recorded = self.merge.recorded.iter().filter(|(path, state)| {
            self.merge
                .writes
                .get(*path)
                .is_none_or(|write| write.after != **state)
        });
        items.extend(recorded.filter_map(|(path, state)| {
            Some(item(
                (*state)?,
                source(self.target, path, state.as_ref()?),
                None,
            ))
        }));
        items.extend(
            self.supplies
                .iter()
                .map(|(root, path, state)| item(*state, source(Some(root), path, state), None)),
        );
        items
    }
}

impl Journal {
    /// Reads again every file that is about to be replaced or removed.
    fn check_live(&self) -> Result<()> {
        if self.staged_root.is_some() && self.root.symlink_metadata().is_ok() {
            return Err(changed_meanwhile(&self.root));
        }
        let removed: HashSet<&str> = self
            .steps
            .iter()
            .filter(|step| step.after.is_none())
            .map(|step| step.path.as_str())
            .collect();
        self.steps.iter().try_for_each(|step| {
            let is_under_removed = || {
                step.path
                    .match_indices('/')
                    .any(|(at, _)| removed.contains(&step.path[..at]))
            };
            let is_as_planned = match step.observe(&self.root)? {
                Ok(found) => found == step.before,
                // The plan removes what is in the way.
                Err(Obstacle::Folder { .. }) => step.before.is_none(),
                Err(_) => step.before.is_none() && is_under_removed(),
            };
            if is_as_planned {
                Ok(())
            } else {
                Err(changed_meanwhile(&self.root.join(&step.path)))
            }
        })
    }
}
