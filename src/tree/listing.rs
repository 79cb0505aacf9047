//! What is known of a tree of files without their content.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{BundlePath, Digest, Sides};

/// The kind of a file. The numbers are part of a listing's stored form, and must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    Plain = 0,
    Executable = 1,
    /// A symbolic link, whose content is where it points.
    Link = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub digest: Digest,
    pub size: u64,
    pub kind: FileKind,
}

impl FileState {
    pub fn of(bytes: &[u8], kind: FileKind) -> FileState {
        FileState {
            digest: Digest::of(bytes),
            size: bytes.len() as u64,
            kind,
        }
    }

    pub fn is_link(&self) -> bool {
        self.kind == FileKind::Link
    }

    /// The digest and whether it is a link: the file's identity apart from its executable bit.
    pub fn content(self) -> (Digest, bool) {
        (self.digest, self.is_link())
    }
}

/// Files by their `/`-separated path, sorted. Clones share their memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing(Option<Arc<ListedFiles>>);

#[derive(Debug, Eq)]
struct ListedFiles {
    files: Vec<(BundlePath, FileState)>,
    /// The listing's id, once it has been asked for.
    id: OnceLock<Digest>,
}

impl PartialEq for ListedFiles {
    fn eq(&self, other: &ListedFiles) -> bool {
        self.files == other.files
    }
}

impl From<Vec<(BundlePath, FileState)>> for Listing {
    fn from(mut files: Vec<(BundlePath, FileState)>) -> Listing {
        files.sort_by(|one, other| one.0.cmp(&other.0));
        Listing::from_sorted(files)
    }
}

impl FromIterator<(BundlePath, FileState)> for Listing {
    fn from_iter<I: IntoIterator<Item = (BundlePath, FileState)>>(files: I) -> Listing {
        Vec::from_iter(files).into()
    }
}

impl Listing {
    pub const EMPTY: Listing = Listing(None);

    pub fn from_sorted(files: Vec<(BundlePath, FileState)>) -> Listing {
        debug_assert!(files.is_sorted_by_key(|(path, _)| path));
        if files.is_empty() {
            return Listing::EMPTY;
        }
        let id = OnceLock::new();
        Listing(Some(Arc::new(ListedFiles { files, id })))
    }

    pub fn get(&self, path: &str) -> Option<FileState> {
        self.files()
            .binary_search_by(|(other, _)| other.as_str().cmp(path))
            .ok()
            .map(|index| self.files()[index].1)
    }

    pub fn files(&self) -> &[(BundlePath, FileState)] {
        self.0.as_deref().map_or(&[], |listed| &listed.files)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files().iter().map(|(path, _)| path.as_str())
    }

    /// The files inside a folder, at any depth.
    pub fn under(&self, folder: &str) -> &[(BundlePath, FileState)] {
        let prefix = format!("{folder}/");
        let start = self
            .files()
            .partition_point(|(path, _)| path.as_str() < prefix.as_str());
        let rest = &self.files()[start..];
        &rest[..rest.partition_point(|(path, _)| path.starts_with(&prefix))]
    }

    /// Whether a file is at or below `path`, which is empty for the top.
    pub fn has(&self, path: &str) -> bool {
        let is_top = path.is_empty() && !self.files().is_empty();
        is_top || self.get(path).is_some() || !self.under(path).is_empty()
    }

    /// The files of this listing that pass a test.
    pub fn filtered(&self, is_kept: impl Fn(&str, FileState) -> bool) -> Listing {
        let kept = self
            .files()
            .iter()
            .filter(|(path, state)| is_kept(path, *state));
        Listing::from_sorted(kept.cloned().collect())
    }

    /// This listing with some files replaced, added, or removed.
    pub fn with(&self, changes: &BTreeMap<BundlePath, Option<FileState>>) -> Listing {
        let mut files = self.files().to_vec();
        files.retain(|(path, _)| !changes.contains_key(path));
        let changed = changes.iter();
        files.extend(changed.filter_map(|(path, state)| Some((path.clone(), (*state)?))));
        files.into()
    }

    /// Every path that any side has, in order, with its three states.
    pub fn zip(
        listings: Sides<&Listing>,
    ) -> impl Iterator<Item = (&str, Sides<Option<FileState>>)> {
        let mut rests = listings.map(Listing::files).into_array();
        std::iter::from_fn(move || {
            // Nearly every file is on all sides.
            if let [
                [(path, installed), one @ ..],
                [(second, live), two @ ..],
                [(third, target), three @ ..],
            ] = rests
                && is_same(path, second)
                && is_same(path, third)
            {
                rests = [one, two, three];
                let states = Sides::from_array([installed, live, target]);
                return Some((path.as_str(), states.map(|state| Some(*state))));
            }
            let path = rests
                .iter()
                .filter_map(|rest| rest.first())
                .map(|(path, _)| path.as_str())
                .min()?;
            let states = rests.each_mut().map(|rest| {
                let ((_, state), after) = rest
                    .split_first()
                    .filter(|((first, _), _)| first.as_str() == path)?;
                *rest = after;
                Some(*state)
            });
            Some((path, Sides::from_array(states)))
        })
    }

    /// The stored form. For each file: its path, NUL, its kind, its size in 8 bytes (little-endian), its digest.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes =
            Vec::with_capacity(self.files().iter().map(|(path, _)| path.len() + 42).sum());
        for (path, state) in self.files() {
            bytes.extend_from_slice(path.as_bytes());
            bytes.extend_from_slice(&[0, state.kind as u8]);
            bytes.extend_from_slice(&state.size.to_le_bytes());
            bytes.extend_from_slice(&state.digest.0);
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Listing> {
        let mut files = Vec::new();
        while !bytes.is_empty() {
            let (path, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
            let ([_, kind], rest) = rest.split_first_chunk()?;
            let (size, rest) = rest.split_first_chunk()?;
            let (digest, rest) = rest.split_first_chunk()?;
            let kind =
                *[FileKind::Plain, FileKind::Executable, FileKind::Link].get(usize::from(*kind))?;
            let state = FileState {
                digest: Digest(*digest),
                size: u64::from_le_bytes(*size),
                kind,
            };
            files.push((
                BundlePath::existing(str::from_utf8(path).ok()?).ok()?,
                state,
            ));
            bytes = rest;
        }
        Some(Listing::from_sorted(files))
    }

    /// The digest of the stored form, by which the ledger knows a listing.
    pub fn id(&self) -> Digest {
        let hash = || Digest::of(self.encode());
        self.0
            .as_ref()
            .map_or_else(hash, |listed| *listed.id.get_or_init(hash))
    }
}

/// Compares two paths, without reading them if their listings share their memory.
fn is_same(one: &BundlePath, other: &BundlePath) -> bool {
    std::ptr::eq(one, other) || one == other
}
