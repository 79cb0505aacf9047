//! Stores an operation's content in the ledger and writes its staged files, reading each source once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::transaction::{ChangeListings, Transaction};
use crate::bundle::{self, changed_meanwhile};
use crate::error::{IoContext, Result};
use crate::merge::FileWrite;
use crate::platform::FileAccess;
use crate::process;
use crate::store::durable::{self, NewFile, Privacy};
use crate::store::{Journal, Ledger, PACK_SIZE, PackSlice, Packer};
use crate::tree::{BundlePath, Digest, FileKind, FileState};

/// Where content can be read from.
enum ContentSource<'a> {
    Bytes(&'a [u8]),
    /// A path below a directory.
    File(&'a Path, &'a str),
    Ledger,
}

struct StagedFile {
    path: PathBuf,
    access: Option<FileAccess>,
}

/// Content to read once, for the ledger, for a staged file, or for both.
struct StagedContent<'a> {
    state: FileState,
    source: ContentSource<'a>,
    staged: Option<StagedFile>,
    is_stored: bool,
}

impl<'a> StagedContent<'a> {
    fn for_ledger(state: FileState, source: ContentSource<'a>) -> StagedContent<'a> {
        StagedContent {
            state,
            source,
            staged: None,
            is_stored: false,
        }
    }
}

/// Stores all content and writes the staged files, flushed. Returns the parts for the commit to publish.
pub(super) fn stage(
    ledger: &Ledger,
    transaction: &Transaction<'_>,
    journal: &Journal,
    files: &ChangeListings,
) -> Result<Vec<PackSlice>> {
    let items = without_stored(ledger, items(transaction, journal))?;
    let folders = create_folders(&items)?;

    let batches = batches(&items);
    let copied: Vec<Vec<PackSlice>> = match batches.as_slice() {
        [] => Vec::new(),
        [only] => vec![copy_batch(ledger, only)?],
        many => many
            .par_iter()
            .map(|batch| copy_batch(ledger, batch))
            .collect::<Result<_>>()?,
    };
    let mut parts = copied.concat();
    parts.extend(store_listings(ledger, transaction, files)?);

    let regular = items.into_iter().filter(|item| !item.state.is_link());
    let staged = regular.filter_map(|item| Some(item.staged?.path));
    durable::flush_batch(staged.collect(), folders)?;
    Ok(parts)
}

fn items<'a>(transaction: &Transaction<'a>, journal: &Journal) -> Vec<StagedContent<'a>> {
    let merge = transaction.commit.merge;
    let mut items = Vec::with_capacity(merge.writes.len() + transaction.commit.blobs.len());
    for (index, (path, write)) in merge.writes.iter().enumerate() {
        // What is replaced is stored too, for a rollback.
        if let Some(state) = write.before {
            items.push(StagedContent::for_ledger(
                state,
                ContentSource::File(transaction.root, path),
            ));
        }
        let Some(state) = write.after else { continue };
        let staged_path = match &journal.staged_root {
            Some(root) => Some(root.join(path)),
            None => journal.steps[index]
                .staged
                .as_ref()
                .map(|(staged, _)| staged.clone()),
        };
        let access = inherited_access(transaction, path, write);
        items.push(StagedContent {
            state,
            source: source(transaction, transaction.commit.target, path, &state),
            staged: staged_path.map(|path| StagedFile { path, access }),
            is_stored: false,
        });
    }
    for (path, state) in &merge.recorded {
        let written = merge.writes.get(path).and_then(|write| write.after);
        if let Some(state) = *state
            && written != Some(state)
        {
            let source = source(transaction, transaction.commit.target, path, &state);
            items.push(StagedContent::for_ledger(state, source));
        }
    }
    for blob in &transaction.commit.blobs {
        let source = source(transaction, Some(blob.root), blob.path, &blob.state);
        items.push(StagedContent::for_ledger(blob.state, source));
    }
    items
}

fn source<'a>(
    transaction: &Transaction<'a>,
    root: Option<&'a Path>,
    path: &'a str,
    state: &FileState,
) -> ContentSource<'a> {
    match (transaction.commit.merge.new_blobs.get(&state.digest), root) {
        (Some(bytes), _) => ContentSource::Bytes(bytes),
        (None, Some(root)) => ContentSource::File(root, path),
        (None, None) => ContentSource::Ledger,
    }
}

/// The permissions that a written file gets: of the file that it replaces or is renamed from, or that a rollback restores.
fn inherited_access(
    transaction: &Transaction<'_>,
    path: &BundlePath,
    write: &FileWrite,
) -> Option<FileAccess> {
    let noted = transaction
        .commit
        .merge
        .access
        .get(write.renamed_from.as_ref().unwrap_or(path));
    if noted.is_some() {
        return noted.cloned();
    }
    let predecessor = match (&write.renamed_from, write.before) {
        (Some(old), _) => Some(old),
        (None, Some(before)) if !before.is_link() => Some(path),
        _ => None,
    };
    let present = predecessor.and_then(|old| FileAccess::of(&transaction.root.join(old)));
    present.or_else(|| transaction.commit.undoes?.access.get(path).cloned())
}

/// Marks what the ledger already has, and drops the items that then need no work.
fn without_stored<'a>(
    ledger: &Ledger,
    mut items: Vec<StagedContent<'a>>,
) -> Result<Vec<StagedContent<'a>>> {
    let digests: Vec<Digest> = items.iter().map(|item| item.state.digest).collect();
    let mut seen = HashSet::with_capacity(items.len());
    for (item, is_stored) in items.iter_mut().zip(ledger.has_each(&digests)?) {
        item.is_stored = is_stored || !seen.insert(item.state.digest);
    }
    items.retain(|item| !item.is_stored || item.staged.is_some());
    Ok(items)
}

/// Makes the folders of the staged files. Returns every folder that must be flushed.
fn create_folders(items: &[StagedContent<'_>]) -> Result<BTreeSet<PathBuf>> {
    let staged = items.iter().filter_map(|item| item.staged.as_ref());
    let needed: BTreeSet<&Path> = staged.filter_map(|file| file.path.parent()).collect();
    let mut to_flush = BTreeSet::new();
    for folder in needed {
        for created in durable::create_folders_unflushed(folder, Privacy::Usual)? {
            to_flush.extend(created.parent().map(Path::to_owned));
        }
        to_flush.insert(folder.to_owned());
    }
    Ok(to_flush)
}

/// Runs of items that fill about one pack each.
fn batches<'i, 'a>(items: &'i [StagedContent<'a>]) -> Vec<&'i [StagedContent<'a>]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut size = 0;
    for (index, item) in items.iter().enumerate() {
        if index > start && size + item.state.size > PACK_SIZE as u64 {
            batches.push(&items[start..index]);
            start = index;
            size = 0;
        }
        size += item.state.size;
    }
    if start < items.len() {
        batches.push(&items[start..]);
    }
    batches
}

fn copy_batch(ledger: &Ledger, batch: &[StagedContent<'_>]) -> Result<Vec<PackSlice>> {
    let mut packer = Packer::new(ledger);
    let mut buffer = Vec::new();
    for item in batch {
        process::check_interrupt()?;
        let mut sink = ContentSink::open(item, &mut packer)?;
        match item.source {
            ContentSource::Ledger => ledger.stream(item.state.digest, |part| sink.take(part))?,
            ContentSource::Bytes([]) => sink.take(&[])?,
            ContentSource::Bytes(bytes) => bytes
                .chunks(PACK_SIZE)
                .try_for_each(|part| sink.take(part))?,
            ContentSource::File(root, path) => {
                read_in_parts(&root.join(path), &item.state, &mut buffer, &mut sink)?;
            }
        }
    }
    packer.finish()
}

/// Takes an item's content part by part, for its staged file and for the ledger.
struct ContentSink<'s, 'l> {
    item: &'s StagedContent<'s>,
    file: Option<NewFile<'s>>,
    packer: &'s mut Packer<'l>,
    parts_taken: usize,
}

impl<'s, 'l> ContentSink<'s, 'l> {
    fn open(item: &'s StagedContent<'s>, packer: &'s mut Packer<'l>) -> Result<Self> {
        let file = match &item.staged {
            Some(staged) if item.state.kind != FileKind::Link => Some(NewFile::create(
                &staged.path,
                item.state.kind,
                staged.access.clone(),
            )?),
            _ => None,
        };
        Ok(ContentSink {
            item,
            file,
            packer,
            parts_taken: 0,
        })
    }

    fn take(&mut self, part: &[u8]) -> Result<()> {
        match (&mut self.file, &self.item.staged) {
            (Some(file), _) => file.write(part)?,
            (None, Some(link)) => durable::create_link(part, &link.path)?,
            (None, None) => {}
        }
        if !self.item.is_stored {
            self.packer
                .add(self.item.state.digest, self.parts_taken, part)?;
        }
        self.parts_taken += 1;
        Ok(())
    }
}

fn read_in_parts(
    path: &Path,
    state: &FileState,
    buffer: &mut Vec<u8>,
    sink: &mut ContentSink<'_, '_>,
) -> Result<()> {
    let mut file = bundle::open_file(path, state)?;
    let mut hasher = blake3::Hasher::new();
    loop {
        let remaining = state.size - hasher.count();
        buffer.resize(remaining.min(PACK_SIZE as u64) as usize, 0);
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
        sink.take(buffer)?;
        if is_last {
            return Ok(());
        }
        process::check_interrupt()?;
    }
}

fn store_listings(
    ledger: &Ledger,
    transaction: &Transaction<'_>,
    files: &ChangeListings,
) -> Result<Vec<PackSlice>> {
    let mut encoded = BTreeMap::new();
    for listing in transaction
        .commit
        .listings
        .iter()
        .chain([&files.before, &files.after])
    {
        let bytes = listing.encode();
        encoded.insert(Digest::of(&bytes), bytes);
    }
    let digests: Vec<Digest> = encoded.keys().copied().collect();
    let mut packer = Packer::new(ledger);
    for (bytes, is_stored) in encoded.values().zip(ledger.has_each(&digests)?) {
        if !is_stored {
            packer.add_whole(bytes)?;
        }
    }
    packer.finish()
}
