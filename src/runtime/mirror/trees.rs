//! Merges among an agent's mirror, its pulls and their earlier states, which are all just listings here.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::bundle;
use crate::error::Result;
use crate::merge::{Address, Change, ContentLoader, MergeOptions, TreeMerge, derived, merge_trees};
use crate::process::locked;
use crate::store::{Ledger, TemporaryFolder};
use crate::tree::{Digest, FileState, Listing, ObservedLive, Side, Sides};

/// Knows where the content of every listing is: in a folder, in memory or in the ledger.
pub struct ContentLocator<'a> {
    ledger: &'a Ledger,
    /// Each path has its own state, since a link and a file can have one digest.
    on_disk: HashMap<Digest, (PathBuf, FileState)>,
    merged: Mutex<HashMap<Digest, Vec<u8>>>,
}

/// The result of merging three listings.
pub(super) struct MergedTree {
    pub listing: Listing,
    pub changes: Vec<Change>,
}

impl MergedTree {
    pub(super) fn conflicts(&self) -> Vec<Address> {
        let conflicts = self.changes.iter().filter(|change| change.is_conflict());
        conflicts.map(|change| change.address.clone()).collect()
    }
}

impl<'a> ContentLocator<'a> {
    pub fn new(ledger: &'a Ledger) -> ContentLocator<'a> {
        ContentLocator {
            ledger,
            on_disk: HashMap::new(),
            merged: Mutex::default(),
        }
    }

    /// Notes that the files of `listing` can be read below `root`.
    pub fn add(&mut self, root: &Path, listing: &Listing) {
        for (path, state) in listing.files() {
            self.on_disk.insert(state.digest, (root.join(path), *state));
        }
    }

    pub(super) fn content(&self, state: &FileState) -> Result<Vec<u8>> {
        if let Some(bytes) = locked(&self.merged).get(&state.digest) {
            return Ok(bytes.clone());
        }
        match self.on_disk.get(&state.digest) {
            Some((path, state)) => bundle::read_file(path, state),
            None => self.ledger.content(state.digest),
        }
    }

    /// The SHA-256 of each file.
    pub(super) fn hashes(&self, listing: &Listing) -> Result<BTreeMap<String, String>> {
        let mut hashes = BTreeMap::new();
        for (path, state) in listing.files() {
            hashes.insert(path.to_string(), derived::sha256(&self.content(state)?));
        }
        Ok(hashes)
    }

    /// Brings into `live` what changed from `installed` to `target`.
    pub(super) fn merge(
        &self,
        listings: Sides<&Listing>,
        options: &MergeOptions,
    ) -> Result<MergedTree> {
        let live = ObservedLive {
            files: listings.live.clone(),
            ..ObservedLive::default()
        };
        let merge = merge_trees(listings.installed, &live, listings.target, self, options)?;
        locked(&self.merged).extend(merge.new_blobs);
        let written = merge
            .writes
            .into_iter()
            .map(|(path, write)| (path, write.after));
        Ok(MergedTree {
            listing: listings.live.with(&written.collect()),
            changes: merge.changes,
        })
    }

    /// The changes that lead from one listing to another.
    pub(super) fn changes(
        &self,
        from: &Listing,
        to: &Listing,
        options: &MergeOptions,
    ) -> Result<Vec<Change>> {
        let listings = Sides {
            installed: from,
            live: from,
            target: to,
        };
        Ok(self.merge(listings, options)?.changes)
    }

    /// The writes that turn a directory with the files of `from` into one with those of `to`.
    pub fn writes(&self, from: &Listing, to: &Listing) -> Result<TreeMerge> {
        let mut merge = TreeMerge::between(from, to);
        for state in merge.writes.values().filter_map(|write| write.after) {
            merge.new_blobs.insert(state.digest, self.content(&state)?);
        }
        Ok(merge)
    }

    /// Stores listings with their files. The caller holds the ledger's content in use until a record names them.
    pub fn store(&self, listings: &[&Listing]) -> Result<()> {
        let files = listings.iter().flat_map(|listing| listing.files());
        let mut states: Vec<FileState> = files.map(|(_, state)| *state).collect();
        states.sort_by_key(|state| state.digest);
        states.dedup_by_key(|state| state.digest);
        let digests: Vec<Digest> = states.iter().map(|state| state.digest).collect();
        let mut contents: Vec<Vec<u8>> = listings.iter().map(|listing| listing.encode()).collect();
        for (state, is_stored) in states.iter().zip(self.ledger.has_each(&digests)?) {
            if !is_stored {
                contents.push(self.content(state)?);
            }
        }
        self.ledger.restore(contents.into_iter())?;
        Ok(())
    }

    /// Writes a listing into a new private folder, which is deleted when the returned value is dropped.
    pub fn copy(&self, listing: &Listing) -> Result<TemporaryFolder> {
        let folder = self.ledger.temporary_folder()?;
        for (path, state) in listing.files() {
            let path = folder.path().join(path);
            bundle::write_copy(&path, state.kind, &self.content(state)?)?;
        }
        Ok(folder)
    }
}

impl ContentLoader for ContentLocator<'_> {
    fn load(&self, _: Side, _: &str, state: &FileState) -> Result<Vec<u8>> {
        self.content(state)
    }
}
