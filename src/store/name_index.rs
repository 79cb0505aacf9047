//! The names by which tools know what is in their folders, so that a run reads each folder once and not for each agent.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::platform::{FileStamp, read_folder};
use crate::process::locked;

/// A folder that has changed within this many seconds may change again under the same stamp.
const SETTLING_SECONDS: i64 = 2;

/// What this run has found, by folder and by the sort of thing that was looked for.
#[derive(Default)]
pub struct NameIndex(Mutex<HashMap<(PathBuf, &'static str), FolderNames>>);

#[derive(Default)]
struct FolderNames {
    stamp: Option<FileStamp>,
    searched: HashSet<PathBuf>,
    paths: HashMap<String, Vec<PathBuf>>,
}

impl NameIndex {
    /// The things of one `sort` in `folder` that are called `name`, in order.
    ///
    /// `search` gives those in one entry of the folder, with their names. Hidden entries are left out, since a commit
    /// stages under such a name. A name that changes during the run is seen only by the next.
    pub fn called(
        &self,
        name: &str,
        folder: &Path,
        sort: &'static str,
        search: impl Fn(&Path) -> Vec<(String, PathBuf)>,
    ) -> Vec<PathBuf> {
        let Ok(stamp) = FileStamp::of(folder) else {
            return Vec::new();
        };
        let mut folders = locked(&self.0);
        let known = folders.entry((folder.to_owned(), sort)).or_default();
        if known.stamp != Some(stamp) {
            let is_settled = stamp.changed / 1_000_000_000 + SETTLING_SECONDS < super::now();
            known.stamp = is_settled.then_some(stamp);
            for entry in read_folder(folder).into_iter().flatten().flatten() {
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                if is_hidden || known.searched.contains(&entry.path()) {
                    continue;
                }
                for (name, path) in search(&entry.path()) {
                    known.searched.insert(entry.path());
                    known.paths.entry(name).or_default().push(path);
                }
            }
        }
        let mut found = known.paths.get(name).cloned().unwrap_or_default();
        drop(folders);
        found.retain(|it| it.exists());
        found.sort();
        found
    }
}
