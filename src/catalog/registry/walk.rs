//! The order and the bounds of every search for bundles. The searcher says where to go on.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::platform::FileStamp;
use crate::store::Homes;
use crate::tree::is_junk_name;

const DEEPEST: usize = 12;
const DEPENDENCY_FOLDERS: [&str; 6] = [
    "node_modules",
    "vendor",
    "venv",
    "site-packages",
    "target",
    "bower_components",
];

/// Folders that hold agents or our own files, which no search may take for bundles.
#[derive(Clone, Default)]
pub struct ExcludedFolders(HashSet<FolderId>);

/// The device and inode numbers of a folder, which are the same by every path to it.
type FolderId = (u64, u64);

/// A folder that a walk has come to.
#[derive(Clone)]
pub struct VisitedFolder {
    pub path: PathBuf,
    pub depth: usize,
}

/// A walk that visits each folder once, in order of their names. Links are followed: plugins are
/// often linked into place.
pub struct FolderWalk<'a> {
    excluded: &'a ExcludedFolders,
    visited: HashSet<FolderId>,
    pending: Vec<VisitedFolder>,
    /// Links wait until the real folders are done, so that a bundle is found under its own path.
    links: Vec<VisitedFolder>,
    /// How many folders were left out.
    pub unsearched: usize,
}

fn folder_id(path: &Path) -> Option<FolderId> {
    let stamp = FileStamp::of(path).ok()?;
    Some((stamp.device, stamp.inode))
}

impl ExcludedFolders {
    /// The home's own folders, and the agents' directories in `live`.
    pub fn new(homes: &Homes, live: &[PathBuf]) -> ExcludedFolders {
        let own = [homes.agents(), homes.modules(), homes.state()];
        let all = own.iter().chain([&homes.cache]).chain(live);
        ExcludedFolders(all.filter_map(|path| folder_id(path)).collect())
    }
}

impl<'a> FolderWalk<'a> {
    pub fn new(root: &Path, excluded: &'a ExcludedFolders) -> Self {
        let start = VisitedFolder {
            path: root.to_owned(),
            depth: 0,
        };
        FolderWalk {
            excluded,
            visited: HashSet::new(),
            pending: vec![start],
            links: Vec::new(),
            unsearched: 0,
        }
    }

    /// The next folder that has not been visited.
    pub fn next_stop(&mut self) -> Option<VisitedFolder> {
        loop {
            let stop = self.pending.pop().or_else(|| self.links.pop())?;
            let Some(inode) = folder_id(&stop.path) else {
                continue;
            };
            let is_excluded = stop.depth > 0 && self.excluded.0.contains(&inode);
            if !is_excluded && self.visited.insert(inode) {
                return Some(stop);
            }
        }
    }

    /// Goes on into the one folder where a bundle keeps bundles that stand by themselves.
    pub fn enter_bundles(&mut self, bundle: &VisitedFolder) {
        if bundle.depth < DEEPEST {
            self.pending.push(bundle.below("bundles"));
        }
    }

    /// Goes on into a folder that a manifest names, if the walk does not come to it by itself.
    pub fn enter_last(&mut self, parent: &VisitedFolder, path: &str) {
        self.links.insert(0, parent.below(path));
    }

    /// Goes on into every folder in `parent` that may hold bundles.
    pub fn enter_all(&mut self, parent: &VisitedFolder) {
        let entries = crate::platform::read_folder(&parent.path)
            .into_iter()
            .flatten()
            .flatten();
        let mut folders: Vec<DirEntry> = entries.filter(is_folder).collect();
        // In reverse, because they are taken from the end.
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.file_name()));
        for folder in folders {
            let name = folder.file_name();
            let Some(name) = name.to_str() else {
                self.unsearched += 1;
                continue;
            };
            if name == ".git" || name == ".claude-plugin" || is_junk_name(name) {
                continue;
            }
            match parent.way_into(name) {
                Some(stop) if stop.path.is_symlink() || folder.path().is_symlink() => {
                    self.links.push(stop);
                }
                Some(stop) => self.pending.push(stop),
                None => self.unsearched += 1,
            }
        }
    }
}

impl VisitedFolder {
    fn below(&self, name: &str) -> VisitedFolder {
        VisitedFolder {
            path: self.path.join(name),
            depth: self.depth + 1,
        }
    }

    /// Where a search goes on in the folder `name`. Of hidden ones it enters `skills/.curated` and
    /// `.claude/skills`, and their like.
    fn way_into(&self, name: &str) -> Option<VisitedFolder> {
        if self.depth >= DEEPEST || DEPENDENCY_FOLDERS.contains(&name) {
            return None;
        }
        let folder = self.below(name);
        if !name.starts_with('.') || self.path.ends_with("skills") {
            return Some(folder);
        }
        Some(folder.below("skills")).filter(|skills| skills.path.is_dir())
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    let kind = entry.file_type();
    kind.is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
}
