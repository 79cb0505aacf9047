//! Where a manifest, an include or a module lies: in the agent, on this machine, or in a fetched source.

use std::path::{Path, PathBuf};

use crate::bundle::BundleKind;
use crate::document::FileFormat;
use crate::source::{Source, join_inside};

/// What may be left off the name of an included file.
const ENDINGS: [&str; 3] = [".yaml", ".yml", ".md"];

/// Whether the agent, as an upgrade would leave it, has a file or folder.
pub type AgentHas<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// The files that a path is among.
#[derive(Clone)]
pub enum FileTree {
    Agent,
    /// This machine's, from `/`.
    Disk,
    /// The whole of a source that has not been fetched.
    Source(Source),
    /// The whole of a source, and the folder that holds its files.
    Fetched(Source, PathBuf),
}

/// A file or folder in a [`FileTree`].
#[derive(Clone)]
pub struct TreePath {
    pub tree: FileTree,
    /// `/`-separated; empty for the tree's top.
    pub path: String,
}

impl TreePath {
    /// A path in the agent itself.
    pub fn in_agent(path: &str) -> TreePath {
        TreePath {
            tree: FileTree::Agent,
            path: path.to_owned(),
        }
    }

    /// An absolute path on this machine.
    pub fn on_disk(path: &Path) -> TreePath {
        TreePath {
            tree: FileTree::Disk,
            path: path.to_string_lossy().trim_start_matches('/').to_owned(),
        }
    }

    /// What a source leads to. A local one must be absolute.
    pub fn of(source: &Source) -> TreePath {
        match source.local_path() {
            Some(path) => TreePath::on_disk(&path),
            None => TreePath {
                tree: FileTree::Source(source.root()),
                path: source.inside.clone(),
            },
        }
    }

    /// Another path in the same tree.
    pub fn at(&self, path: String) -> TreePath {
        TreePath {
            tree: self.tree.clone(),
            path,
        }
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Its address; none inside the agent.
    pub fn source(&self) -> Option<Source> {
        match &self.tree {
            FileTree::Agent => None,
            FileTree::Disk => Some(Source::path(Path::new("/").join(&self.path))),
            FileTree::Source(whole) | FileTree::Fetched(whole, _) => {
                Some(whole.with_inside(self.path.clone()))
            }
        }
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        match self.source() {
            Some(source) => source.to_string(),
            None => self.path.clone(),
        }
    }

    /// Where it can be read; none inside the agent, or before its source is fetched.
    pub fn file(&self) -> Option<PathBuf> {
        match &self.tree {
            FileTree::Agent | FileTree::Source(_) => None,
            FileTree::Disk => Some(Path::new("/").join(&self.path)),
            FileTree::Fetched(_, files) => Some(files.join(&self.path)),
        }
    }

    /// Whether there is a file or folder here.
    pub fn exists(&self, agent_has: AgentHas<'_>) -> bool {
        match self.tree {
            FileTree::Agent => self.path.is_empty() || agent_has(&self.path),
            _ => self.file().is_some_and(|file| file.exists()),
        }
    }

    /// The files that an include of this path may mean, in the order that Amplifier tries them.
    pub fn candidates(&self) -> Vec<TreePath> {
        let mut paths = self.manifests_in(&self.path);
        if FileFormat::of(&self.path).is_some() {
            paths.push(self.clone());
        }
        for ending in ENDINGS {
            paths.push(self.at(format!("{}{ending}", self.path)));
        }
        paths
    }

    /// The file that an include of this path means.
    pub fn included_file(&self, agent_has: AgentHas<'_>) -> Option<TreePath> {
        let mut candidates = self.candidates().into_iter();
        candidates.find(|file| file.exists(agent_has))
    }

    /// The manifests of the bundles that this path lies in, the nearest first.
    pub fn enclosing_manifests(&self, agent_has: AgentHas<'_>) -> Vec<TreePath> {
        let mut found = Vec::new();
        for folder in Path::new(self.folder()).ancestors() {
            let mut manifests = self.manifests_in(&folder.to_string_lossy()).into_iter();
            found.extend(manifests.find(|manifest| manifest.exists(agent_has)));
        }
        found
    }

    fn manifests_in(&self, folder: &str) -> Vec<TreePath> {
        let names = BundleKind::Amplifier.traits().manifests.iter();
        let paths = names.filter_map(|name| join_inside(folder, name));
        paths.map(|path| self.at(path)).collect()
    }
}
