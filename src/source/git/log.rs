//! Reads what each commit of the main line did to a folder, once a run.
//!
//! The announced folders of one repository share one log, one fetch and one read of their files.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::repository::{LoadedBlobs, Repository};
use super::tree::{TreeItem, joined};
use crate::error::Result;
use crate::process::locked;
use crate::source::reference::CommitId;

const MAIN_LINE: [&str; 5] = ["log", "--first-parent", "-m", "--root", "--no-renames"];
/// Each commit, oldest first, with the blobs and trees that it changed.
pub const RAW_FORMAT: [&str; 7] = [
    "--reverse",
    "--raw",
    "-t",
    "-z",
    "--no-abbrev",
    "--no-color",
    "--format=%H %cs %ct %at %P",
];
const TREE_MODE: &str = "040000";
const ABSENT_MODE: &str = "000000";

#[derive(Clone)]
pub struct PastCommit {
    pub id: CommitId,
    pub date: String,
    /// When it was committed, in seconds since the Unix epoch.
    pub committed: i64,
    /// When it was first written, which is earlier if it was rebased.
    pub authored: i64,
    pub parent: Option<CommitId>,
}

/// What a commit did to one folder.
pub struct FolderChange {
    pub commit: PastCommit,
    /// git's id for the folder afterwards.
    pub tree: Option<String>,
    /// What it left at each path that it changed.
    files: Vec<(String, Option<TreeItem>)>,
}

/// The files of a folder in one commit, by their paths from there. A bundle that is one file has it at the empty path.
pub type FolderFiles<'h> = BTreeMap<&'h str, &'h TreeItem>;

/// The commits that changed a bundle while it was in one folder.
pub struct FolderHistory {
    pub folder: String,
    /// Oldest first.
    pub changes: Vec<FolderChange>,
    /// False if the commit that made the folder is known to have removed nothing elsewhere.
    pub may_have_moved: bool,
    pub blobs: Arc<LoadedBlobs>,
}

impl FolderHistory {
    /// The history of `folder` up to the revision `head`.
    pub fn of(repository: &Repository<'_>, head: &str, folder: &str) -> Result<Arc<FolderHistory>> {
        let Some((known, key)) = repository.known_histories() else {
            let histories = read(repository, head, &BTreeSet::from([folder.to_owned()]))?;
            return Ok(Arc::clone(&histories[folder]));
        };
        let key_of = |folder: &str| format!("{key} {head} {folder}");
        if let Some(history) = locked(known).get(&key_of(folder)) {
            return Ok(Arc::clone(history));
        }
        let mut folders = repository.announced_with(folder);
        folders.retain(|other| !locked(known).contains_key(&key_of(other)));
        folders.insert(folder.to_owned());
        let histories = read(repository, head, &folders)?;
        let own = Arc::clone(&histories[folder]);
        locked(known).extend(histories.into_iter().map(|(at, it)| (key_of(&at), it)));
        Ok(own)
    }

    /// Every version of every file, as its blob and path.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.changes.iter().flat_map(FolderChange::versions)
    }

    /// Shows `visit` the index of each change and the files that it left, oldest first.
    pub fn replay<'h>(&'h self, mut visit: impl FnMut(usize, &FolderFiles<'h>)) {
        let mut files = FolderFiles::new();
        for (index, change) in self.changes.iter().enumerate() {
            change.apply(&mut files);
            visit(index, &files);
        }
    }

    /// The files that the change at `index` left.
    pub fn files_after(&self, index: usize) -> FolderFiles<'_> {
        let mut files = FolderFiles::new();
        for change in &self.changes[..=index] {
            change.apply(&mut files);
        }
        files
    }
}

impl FolderChange {
    fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = self.files.iter();
        files.filter_map(|(path, item)| Some((item.as_ref()?.regular_blob()?, path.as_str())))
    }

    fn apply<'h>(&'h self, files: &mut FolderFiles<'h>) {
        for (path, item) in &self.files {
            match item {
                Some(item) => files.insert(path, item),
                None => files.remove(path.as_str()),
            };
        }
    }
}

fn read(
    repository: &Repository<'_>,
    head: &str,
    folders: &BTreeSet<String>,
) -> Result<HashMap<String, Arc<FolderHistory>>> {
    // git compares each name in a tree with every path that it is given, so many are given by their parents.
    let is_shared = folders.len() > 1;
    let scope_of = |folder: &String| match folder.rsplit_once('/') {
        Some((parent, _)) if is_shared => joined(parent, ""),
        _ if is_shared || folder.is_empty() => ".".to_owned(),
        _ => folder.clone(),
    };
    let scope: BTreeSet<String> = folders.iter().map(scope_of).collect();
    let log = |flags: &[&str]| {
        let paths = scope.iter().map(String::as_str);
        let arguments = MAIN_LINE.iter().chain(flags).copied();
        repository.read(arguments.chain([head, "--"]).chain(paths))
    };
    let by_folder = split(&log(&RAW_FORMAT)?, folders);
    let mut removing = String::new();
    if is_shared {
        removing = log(&["--full-diff", "--diff-filter=D", "--format=%H"])?;
    }
    let removing: HashSet<&str> = removing.lines().collect();
    let versions = by_folder
        .values()
        .flatten()
        .flat_map(FolderChange::versions);
    let blobs = Arc::new(repository.load_blobs(versions.map(|(blob, _)| blob))?);
    let histories = by_folder.into_iter().map(|(folder, changes)| {
        let first = changes.first();
        let history = FolderHistory {
            may_have_moved: !is_shared
                || first.is_some_and(|it| removing.contains(it.commit.id.as_str())),
            folder: folder.clone(),
            changes,
            blobs: Arc::clone(&blobs),
        };
        (folder, Arc::new(history))
    });
    Ok(histories.collect())
}

/// Gives each of `folders` its part of a log.
fn split(log: &str, folders: &BTreeSet<String>) -> HashMap<String, Vec<FolderChange>> {
    let mut by_folder: HashMap<String, Vec<FolderChange>> = HashMap::new();
    by_folder.extend(folders.iter().map(|folder| (folder.clone(), Vec::new())));
    parse(log, |commit, entry| {
        let path = entry.path;
        let above = path.match_indices('/');
        let places = above.map(|(at, _)| (&path[..at], &path[at + 1..]));
        for (folder, inside) in places.chain([("", path), (path, "")]) {
            let Some(changes) = by_folder.get_mut(folder) else {
                continue;
            };
            // A link that has the folder's name is not the folder, and a tree inside it is no file.
            let is_whole = entry.is_tree || (entry.is_file && inside.is_empty());
            if is_whole != inside.is_empty() {
                continue;
            }
            let change = match changes.last_mut() {
                Some(last) if last.commit.id == commit.id => last,
                _ => changes.push_mut(FolderChange {
                    commit: commit.clone(),
                    tree: None,
                    files: Vec::new(),
                }),
            };
            if entry.is_tree {
                change.tree = Some(entry.id.to_owned());
            } else {
                let item = (entry.mode != ABSENT_MODE).then(|| TreeItem::of(entry.mode, entry.id));
                change.files.push((inside.to_owned(), item));
            }
        }
    });
    by_folder
}

/// What a commit left at a path, as `git log --raw` prints it.
pub struct LogEntry<'l> {
    pub path: &'l str,
    mode: &'l str,
    pub id: &'l str,
    /// It is a folder, or was one until now.
    pub is_tree: bool,
    /// It is a regular file, or was one until now.
    is_file: bool,
}

/// Shows `visit` each entry of a log in [`RAW_FORMAT`], with its commit.
pub fn parse(log: &str, mut visit: impl FnMut(&PastCommit, LogEntry<'_>)) {
    let mut commit = None;
    let mut fields = log.split('\0');
    while let Some(field) = fields.next() {
        let words: Vec<&str> = field.split_whitespace().collect();
        match words[..] {
            [old_mode, mode, _, id, _] if old_mode.starts_with(':') => {
                if let (Some(path), Some(commit)) = (fields.next(), &commit) {
                    let is_tree = mode == TREE_MODE || old_mode.ends_with(TREE_MODE);
                    let entry = LogEntry {
                        path,
                        mode,
                        id,
                        is_tree,
                        is_file: mode.starts_with("100") || old_mode.starts_with(":100"),
                    };
                    visit(commit, entry);
                }
            }
            [id, date, committed, authored, ref parents @ ..] => {
                commit = CommitId::parse(id).map(|id| PastCommit {
                    id,
                    date: date.to_owned(),
                    committed: committed.parse().unwrap_or_default(),
                    authored: authored.parse().unwrap_or_default(),
                    parent: parents.first().and_then(|id| CommitId::parse(id)),
                });
            }
            _ => {}
        }
    }
}
