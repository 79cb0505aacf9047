//! The files of a commit, and what a folder of it holds once the links that leave it are copies.

use std::collections::BTreeMap;

use crate::bundle::link_stays_inside;
use crate::error::Result;
use crate::limits::Limits;
use crate::source::unpack::{no_such_folder, refused_link};
use crate::tree::{Digest, FileKind, is_junk};

/// As many as Linux follows in one path.
const MOST_LINKS_IN_A_PATH: usize = 40;
/// How deep copies may lie inside copies. It also ends a circle of links.
const MOST_NESTED_COPIES: usize = 8;

/// What a commit has at one path.
#[derive(Clone, Debug, PartialEq)]
pub enum TreeItem {
    File {
        kind: FileKind,
        blob: String,
    },
    /// A submodule. In a [`TreeLayout`] it also stands for a path inside one, or for a link to one.
    Submodule,
    /// Its name is not UTF-8, which matters only if it is wanted.
    Misnamed,
}

/// Reads a mode as git prints it. Only files and links have a kind.
fn file_kind(mode: &str) -> Option<FileKind> {
    match mode {
        "100755" => Some(FileKind::Executable),
        "120000" => Some(FileKind::Link),
        _ => mode.starts_with("100").then_some(FileKind::Plain),
    }
}

impl TreeItem {
    /// The item that git prints with this mode and id.
    pub fn of(mode: &str, id: &str) -> TreeItem {
        let blob = id.to_owned();
        file_kind(mode).map_or(TreeItem::Submodule, |kind| TreeItem::File { kind, blob })
    }

    /// The blob of a file that is no link.
    pub fn regular_blob(&self) -> Option<&str> {
        self.blob().filter(|_| !self.is_link())
    }

    pub fn blob(&self) -> Option<&str> {
        match self {
            TreeItem::File { blob, .. } => Some(blob),
            TreeItem::Submodule | TreeItem::Misnamed => None,
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self, TreeItem::File { kind, .. } if *kind == FileKind::Link)
    }
}

/// The files that a cache entry is to hold, by their paths from the repository's root.
#[derive(Default)]
pub struct TreeLayout(pub Vec<(String, TreeItem)>);

impl TreeLayout {
    pub fn blobs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(_, item)| item.blob())
    }

    /// Like a tree id, but it also covers what links bring in from elsewhere.
    pub fn id(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        for (path, item) in &self.0 {
            let line = match item {
                TreeItem::File { kind, blob } => format!("{} {blob} {path}\0", *kind as u8),
                TreeItem::Submodule | TreeItem::Misnamed => format!("- {path}\0"),
            };
            hasher.update(line.as_bytes());
        }
        hasher.finalize().into()
    }
}

/// All or some of the files of one commit.
#[derive(Default)]
pub struct CommitTree {
    pub items: BTreeMap<String, TreeItem>,
    /// Where each link leads, once that has been read.
    pub links: BTreeMap<String, String>,
}

impl CommitTree {
    /// Reads the output of `git ls-tree -r -z`.
    pub fn parse(listing: &[u8]) -> CommitTree {
        let mut tree = CommitTree::default();
        for bytes in listing.split(|byte| *byte == 0) {
            let record = String::from_utf8_lossy(bytes);
            let Some((facts, path)) = record.split_once('\t') else {
                continue;
            };
            let mut facts = facts.split(' ');
            let item = match (facts.next(), facts.next_back()) {
                (Some(mode), Some(id)) if record.as_bytes() == bytes => TreeItem::of(mode, id),
                _ => TreeItem::Misnamed,
            };
            tree.items.insert(path.to_owned(), item);
        }
        tree
    }

    /// The items below a folder: each with its whole path, and its path from there.
    pub fn under(&self, folder: &str) -> impl Iterator<Item = (&str, &str, &TreeItem)> {
        let prefix = joined(folder, "");
        self.items
            .range(prefix.clone()..)
            .map_while(move |(path, item)| Some((path.as_str(), path.strip_prefix(&prefix)?, item)))
    }

    /// Whether a file or a folder is at `path`, with no link followed.
    pub fn has(&self, path: &str) -> bool {
        match self.items.get(path) {
            Some(item) => !item.is_link(),
            None => self.under(path).next().is_some(),
        }
    }

    /// Whether `folder` can be laid out with no look at the rest of the commit.
    pub fn is_self_contained(&self, folder: &str) -> bool {
        self.has(folder)
            && self
                .under(folder)
                .all(|(path, relative, _)| !self.leaves(path, relative))
    }

    /// Whether `path` is a link out of the folder in which it is at `relative`.
    fn leaves(&self, path: &str, relative: &str) -> bool {
        self.links
            .get(path)
            .is_some_and(|destination| !link_stays_inside(relative, destination.as_bytes()))
    }

    /// What `path` is once every link in it is followed; none if that is not in the commit.
    pub fn follow(&self, path: &str) -> Option<String> {
        let mut walked: Vec<&str> = Vec::new();
        let mut ahead: Vec<&str> = path.rsplit('/').collect();
        let mut followed = 0;
        while let Some(step) = ahead.pop() {
            match step {
                "" | "." => {}
                ".." => drop(walked.pop()?),
                name => walked.push(name),
            }
            if let Some(destination) = self.links.get(&walked.join("/")) {
                followed += 1;
                if destination.starts_with('/') || followed > MOST_LINKS_IN_A_PATH {
                    return None;
                }
                walked.pop();
                ahead.extend(destination.rsplit('/'));
            }
        }
        let real = walked.join("/");
        (self.has(&real) || self.submodule_around(&real).is_some()).then_some(real)
    }

    /// The submodule that `path` is, or lies in.
    pub fn submodule_around<'p>(&self, path: &'p str) -> Option<&'p str> {
        let ends = path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([path.len()]);
        let mut folders = ends.map(|end| &path[..end]);
        folders.find(|folder| self.items.get(*folder) == Some(&TreeItem::Submodule))
    }

    /// The files of a folder, or one file. A link that leaves it is replaced by what it leads to.
    pub fn layout(&self, folder: &str, limits: &Limits) -> Result<TreeLayout> {
        let real = self.follow(folder).ok_or_else(|| no_such_folder(folder))?;
        let mut layout = TreeLayout::default();
        self.copy(&real, folder, 0, limits, &mut layout)?;
        Ok(layout)
    }

    fn copy(
        &self,
        from: &str,
        to: &str,
        depth: usize,
        limits: &Limits,
        layout: &mut TreeLayout,
    ) -> Result<()> {
        if let Some(item) = self.items.get(from) {
            layout.0.push((to.to_owned(), item.clone()));
        } else if self.submodule_around(from).is_some() {
            layout.0.push((to.to_owned(), TreeItem::Submodule));
        }
        for (path, relative, item) in self.under(from) {
            limits.check_size(layout.0.len(), 0)?;
            if is_junk(relative) {
                continue;
            }
            let destination = joined(to, relative);
            if !self.leaves(path, relative) {
                layout.0.push((destination, item.clone()));
            } else if depth == MOST_NESTED_COPIES {
                return Err(refused_link(path, "leads round in a circle"));
            } else if let Some(original) = self.follow(path) {
                self.copy(&original, &destination, depth + 1, limits, layout)?;
            } else {
                return Err(refused_link(path, "leads outside it, or to nothing"));
            }
        }
        Ok(())
    }
}

/// `relative` below `folder`, which is empty for the root.
pub fn joined(folder: &str, relative: &str) -> String {
    if folder.is_empty() {
        relative.to_owned()
    } else {
        format!("{folder}/{relative}")
    }
}

/// What comes before the last steps of `path`, if those are `ending` in any case.
pub fn folder_before<'p>(path: &'p str, ending: &str) -> Option<&'p str> {
    let (folder, last) = path.split_at_checked(path.len().checked_sub(ending.len())?)?;
    if !last.eq_ignore_ascii_case(ending) {
        return None;
    }
    if folder.is_empty() {
        return Some(folder);
    }
    folder.strip_suffix('/')
}
