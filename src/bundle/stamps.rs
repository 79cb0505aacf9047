//! Remembers each file's digest beside its stamp, so that an unchanged file need not be read again.
//!
//! A stamp can hide an edit only if the edit falls in the same tick of the file system's clock as the stamp. So a stamp
//! is remembered only when it is older than a time read from that clock before the scan began: any later write then
//! gets a later change time, which no program can set back.

use std::cmp::Ordering;
use std::ops::Range;
use std::path::Path;

use crate::platform::FileStamp;
use crate::tree::Digest;

/// How far another file system's clock may lag, or how coarse it may be.
const FOREIGN_MARGIN: i64 = 3_000_000_000;
/// The bytes of a stamp and a digest.
const RECORD: usize = 6 * 8 + 32;
/// Goes before a folder's path. No UTF-8 has this byte, so folders sort after all files.
const FOLDER_MARK: u8 = 0xFF;
/// Fills the digest field of a folder's record. It must change whenever the
/// names that a scan leaves out do, so that a listing by older rules is not used.
const SCAN_RULES: [u8; 32] = [1; 32];

/// The stamp of a file that was created before any scan began.
#[derive(Clone, Copy, Default)]
pub struct ScanClock(pub FileStamp);

impl ScanClock {
    /// Whether any later change is sure to give another stamp than this one.
    pub fn has_passed(&self, stamp: &FileStamp) -> bool {
        let margin = if stamp.device == self.0.device {
            0
        } else {
            FOREIGN_MARGIN
        };
        stamp.changed < self.0.changed - margin
    }
}

/// A folder's path, empty or ending in `/`, and its stamp.
pub(super) type StampedFolder = (String, FileStamp);

/// The stamps of one directory, in their stored form: for each file in order, its path, NUL, and a record.
///
/// If the files are all that the directory holds, its folders follow in the same form.
#[derive(Default)]
pub struct FolderStamps {
    pub clock: ScanClock,
    bytes: Vec<u8>,
    /// Where each file's path is.
    files: Vec<Range<usize>>,
    folders: Vec<Range<usize>>,
    /// Whether the last scan learned anything.
    pub is_changed: bool,
}

impl FolderStamps {
    pub fn decode(bytes: Vec<u8>, clock: ScanClock) -> FolderStamps {
        let mut files = Vec::with_capacity(bytes.len() / (RECORD + 16));
        let mut folders = Vec::new();
        let mut start = 0;
        while let Some(length) = memchr::memchr(0, &bytes[start..])
            && start + length + RECORD < bytes.len()
        {
            let end = start + length;
            if bytes[start] == FOLDER_MARK {
                folders.push(start + 1..end);
            } else {
                files.push(start..end);
            }
            start = end + 1 + RECORD;
        }
        FolderStamps {
            clock,
            bytes,
            files,
            folders,
            is_changed: false,
        }
    }

    pub fn encoded(&self) -> &[u8] {
        &self.bytes
    }

    /// A reader for paths that are asked for in order, starting at `first`.
    pub(super) fn from(&self, first: &str) -> StampCursor<'_> {
        StampCursor {
            stamps: self,
            at: self
                .files
                .partition_point(|path| &self.bytes[path.clone()] < first.as_bytes()),
        }
    }

    /// The stamps of `found`, of which `hits` were known. None if those are just the ones here.
    pub(super) fn updated<'p>(
        &self,
        found: impl Iterator<Item = (&'p str, FileStamp, Digest)> + Clone,
        hits: usize,
    ) -> Option<FolderStamps> {
        let found = found.filter(|(_, stamp, _)| self.clock.has_passed(stamp));
        if hits == self.files.len() && found.clone().count() == hits {
            return None;
        }
        let mut bytes = Vec::with_capacity(self.bytes.len());
        for (path, stamp, digest) in found {
            push_entry(&mut bytes, path, &stamp, &digest.0);
        }
        Some(FolderStamps {
            is_changed: true,
            ..FolderStamps::decode(bytes, self.clock)
        })
    }

    /// Takes the result of [`FolderStamps::updated`], which could not be stored while paths were borrowed.
    pub(super) fn replace(&mut self, updated: Option<FolderStamps>) {
        if let Some(updated) = updated {
            *self = updated;
        }
    }

    /// The paths of all files below `root`, in order, and its folders, if no folder has changed since
    /// they were listed. A folder's change time moves whenever a name in it comes or goes.
    pub(super) fn unchanged_names(&self, root: &Path) -> Option<(Vec<&str>, Vec<StampedFolder>)> {
        if self.folders.is_empty() {
            return None;
        }
        let mut folders = Vec::with_capacity(self.folders.len());
        for path in &self.folders {
            let folder = self.text(path)?;
            let stamp = FileStamp::of(&root.join(folder)).ok()?;
            if self.if_stamped(path, &stamp)? != SCAN_RULES {
                return None;
            }
            folders.push((folder.to_owned(), stamp));
        }
        let files: Option<Vec<&str>> = self.files.iter().map(|path| self.text(path)).collect();
        Some((files?, folders))
    }

    /// Remembers that these folders, with these stamps from before they were listed, hold exactly
    /// `file_count` files. That is of use only if each of the files has its stamp here.
    pub(super) fn remember_folders(&mut self, folders: &[StampedFolder], file_count: usize) {
        let are_settled = folders
            .iter()
            .all(|(_, stamp)| self.clock.has_passed(stamp));
        if self.files.len() != file_count || !are_settled {
            return;
        }
        let mut entries = Vec::new();
        for (path, stamp) in folders {
            entries.push(FOLDER_MARK);
            push_entry(&mut entries, path, stamp, &SCAN_RULES);
        }
        let files_end = self.files.last().map_or(0, |path| path.end + 1 + RECORD);
        if self.bytes[files_end..] == entries {
            return;
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.truncate(files_end);
        bytes.extend(entries);
        *self = FolderStamps {
            is_changed: true,
            ..FolderStamps::decode(bytes, self.clock)
        };
    }

    fn text(&self, path: &Range<usize>) -> Option<&str> {
        str::from_utf8(&self.bytes[path.clone()]).ok()
    }

    /// The digest in a path's record, if the record has this stamp.
    fn if_stamped(&self, path: &Range<usize>, stamp: &FileStamp) -> Option<[u8; 32]> {
        let (known, digest) = self.bytes[path.end + 1..=path.end + RECORD].split_last_chunk()?;
        (known == record(stamp).as_flattened()).then_some(*digest)
    }
}

fn push_entry(bytes: &mut Vec<u8>, path: &str, stamp: &FileStamp, digest: &[u8; 32]) {
    bytes.extend_from_slice(path.as_bytes());
    bytes.push(0);
    bytes.extend_from_slice(record(stamp).as_flattened());
    bytes.extend_from_slice(digest);
}

fn record(stamp: &FileStamp) -> [[u8; 8]; 6] {
    [
        stamp.size,
        stamp.modified as u64,
        stamp.changed as u64,
        stamp.inode,
        stamp.device,
        stamp.mode,
    ]
    .map(u64::to_le_bytes)
}

pub(super) struct StampCursor<'s> {
    stamps: &'s FolderStamps,
    at: usize,
}

impl StampCursor<'_> {
    /// The digest that `path` had when it last had this stamp.
    pub fn digest(&mut self, path: &str, stamp: &FileStamp) -> Option<Digest> {
        loop {
            let known = self.stamps.files.get(self.at)?;
            match self.stamps.bytes[known.clone()].cmp(path.as_bytes()) {
                Ordering::Less => self.at += 1,
                Ordering::Equal => {
                    self.at += 1;
                    return self.stamps.if_stamped(known, stamp).map(Digest);
                }
                Ordering::Greater => return None,
            }
        }
    }
}
