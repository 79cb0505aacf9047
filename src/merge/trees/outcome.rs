//! The source of contents that the merge of a tree reads, and its result.

use std::collections::{BTreeMap, HashMap};

use crate::error::Result;
use crate::merge::decide::DeletionLog;
use crate::merge::model::{Address, Change};
use crate::platform::FileAccess;
use crate::tree::{BundlePath, Digest, FileKind, FileState, Listing, Side};

/// Gives a file's bytes when a merge needs more than its digest.
pub trait ContentLoader: Sync {
    /// The bytes that one side has at a path.
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>>;

    /// Whether another process has a live file open for writing, so that it must not be replaced or removed.
    fn is_open_for_writing(&self, _path: &str) -> bool {
        false
    }
}

/// One live file that changes.
#[derive(Clone, Debug)]
pub struct FileWrite {
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// The live file that this one takes over from, and whose permissions it keeps.
    pub renamed_from: Option<BundlePath>,
}

impl FileWrite {
    pub fn new(before: Option<FileState>, after: Option<FileState>) -> FileWrite {
        FileWrite {
            before,
            after,
            renamed_from: None,
        }
    }
}

/// The merge of a tree. Nothing has been written yet.
#[derive(Debug, Default)]
pub struct TreeMerge {
    pub writes: BTreeMap<BundlePath, FileWrite>,
    /// The files in which the new installed differs from the old.
    pub recorded: BTreeMap<BundlePath, Option<FileState>>,
    /// The content of written and recorded files that the target does not have at that path, or that is in memory anyway.
    pub new_blobs: HashMap<Digest, Vec<u8>>,
    /// The permissions of written files that are not to take those of the file before them.
    pub access: BTreeMap<BundlePath, FileAccess>,
    pub changes: Vec<Change>,
    /// The seeds whose change in the release is not applied.
    pub withheld: Vec<Address>,
    /// The addresses whose verdicts were carried out.
    pub settled: Vec<Address>,
    /// The next merge's `MergeOptions::deletions`, or `None` if they stay as they are.
    pub deletions: Option<DeletionLog>,
    pub warnings: Vec<String>,
    /// Some live file could not be compared.
    pub unchecked: bool,
}

impl TreeMerge {
    /// The writes that turn the files of `from` into those of `to`.
    pub fn between(from: &Listing, to: &Listing) -> TreeMerge {
        let mut merge = TreeMerge::default();
        for (path, _) in from.files().iter().chain(to.files()) {
            let write = FileWrite::new(from.get(path), to.get(path));
            if write.before != write.after {
                merge.writes.insert(path.clone(), write);
            }
        }
        merge
    }

    /// Plans new content for a live file.
    pub fn write(&mut self, path: BundlePath, live: Option<FileState>, bytes: Vec<u8>) {
        let mut write = self
            .writes
            .remove(&path)
            .unwrap_or(FileWrite::new(live, live));
        let kind = match write.after {
            Some(state) if !state.is_link() => state.kind,
            _ => FileKind::Plain,
        };
        let after = FileState::of(&bytes, kind);
        if Some(after) != live {
            write.after = Some(after);
            self.new_blobs.insert(after.digest, bytes);
            self.writes.insert(path, write);
        }
    }

    /// Adds the writes and verdicts of a merge that took this one's result as live.
    pub fn follow_with(&mut self, next: TreeMerge) {
        for (path, mut write) in next.writes {
            if let Some(earlier) = self.writes.remove(&path) {
                write.before = earlier.before;
            }
            if write.before != write.after {
                self.writes.insert(path, write);
            }
        }
        self.new_blobs.extend(next.new_blobs);
        self.settled.extend(next.settled);
    }

    /// Adds the writes of an earlier merge, whose result this one took as live and as installed.
    pub fn start_with(&mut self, earlier: &TreeMerge) {
        for (path, first) in &earlier.writes {
            let mut write = self.writes.remove(path).unwrap_or_else(|| first.clone());
            write.before = first.before;
            if write.before != write.after {
                self.writes.insert(path.clone(), write);
            }
        }
        for (path, state) in &earlier.recorded {
            self.recorded.entry(path.clone()).or_insert(*state);
        }
        self.new_blobs.extend(earlier.new_blobs.clone());
        self.access.extend(earlier.access.clone());
    }

    /// The bytes that a live file will hold.
    pub fn result(
        &self,
        path: &str,
        live: Option<FileState>,
        contents: &dyn ContentLoader,
    ) -> Result<Option<Vec<u8>>> {
        let (state, side) = match self.writes.get(path) {
            Some(write) => (write.after, Side::Target),
            None => (live, Side::Live),
        };
        let Some(state) = state else {
            return Ok(None);
        };
        match self.new_blobs.get(&state.digest) {
            Some(bytes) => Ok(Some(bytes.clone())),
            None => contents.load(side, path, &state).map(Some),
        }
    }
}
