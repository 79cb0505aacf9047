//! Where a manifest, an include or a module lies.

use std::path::{Path, PathBuf};

use super::Subject;
use crate::document::Format;
use crate::source::{Source, join_inside};

/// What may be left off the path of an include.
const ENDINGS: [&str; 6] = ["", ".yaml", ".yml", ".md", "/bundle.yaml", "/bundle.md"];

/// What a written source should lead to.
#[derive(Clone, Copy)]
pub enum Wanted {
    Module,
    Include,
}

/// A path in the agent itself, or in some source.
#[derive(Clone)]
pub struct Spot {
    /// None for the agent. The source's own `inside` is empty.
    pub tree: Option<Source>,
    /// The tree's files, once it has been fetched.
    pub files: Option<PathBuf>,
    pub path: String,
}

impl Spot {
    pub fn in_agent(path: &str) -> Spot {
        Spot {
            tree: None,
            files: None,
            path: path.to_owned(),
        }
    }

    pub fn on_disk(path: &Path) -> Spot {
        let path = path.to_string_lossy().trim_start_matches('/').to_owned();
        Spot {
            tree: Some(Source::path("/")),
            files: Some("/".into()),
            path,
        }
    }

    pub fn of(source: &Source) -> Spot {
        Spot {
            tree: Some(source.with_inside(String::new())),
            files: None,
            path: source.inside.clone(),
        }
    }

    pub fn at(&self, path: String) -> Spot {
        Spot {
            path,
            ..self.clone()
        }
    }

    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn source(&self) -> Option<Source> {
        self.tree
            .as_ref()
            .map(|tree| tree.with_inside(self.path.clone()))
    }

    pub fn name(&self) -> String {
        self.source().map_or_else(
            || self.path.clone(),
            |source| source.local_path().map_or(source, Source::path).to_string(),
        )
    }

    pub fn exists(&self, subject: &Subject<'_>) -> bool {
        match &self.files {
            Some(files) => files.join(&self.path).exists(),
            None => self.path.is_empty() || (subject.has)(&self.path),
        }
    }

    /// The documents that an include of this path may mean, in the order that they are tried.
    pub fn spellings(&self) -> impl Iterator<Item = Spot> {
        let with = |ending: &&str| {
            self.at(format!("{}{ending}", self.path)
                .trim_start_matches('/')
                .to_owned())
        };
        ENDINGS
            .iter()
            .map(with)
            .filter(|spot| Format::of(&spot.path).is_some())
    }

    pub fn document(&self, subject: &Subject<'_>) -> Option<Spot> {
        self.spellings().find(|spot| spot.exists(subject))
    }

    /// The manifest of the bundle that this file is part of.
    pub fn manifest(&self, subject: &Subject<'_>) -> Option<Spot> {
        let folders = Path::new(self.folder())
            .ancestors()
            .map(Path::to_string_lossy);
        let paths = folders
            .flat_map(|folder| ["bundle.md", "bundle.yaml"].map(|name| join_inside(&folder, name)));
        paths
            .flatten()
            .map(|path| self.at(path))
            .find(|spot| spot.exists(subject))
    }

    /// A path that is written in this file: from its own folder if that has it, else from its bundle's.
    pub fn relative(&self, path: &str, wanted: Wanted, subject: &Subject<'_>) -> Option<Spot> {
        let manifest = self.manifest(subject);
        let folders = [Some(self.folder()), manifest.as_ref().map(Spot::folder)]
            .into_iter()
            .flatten();
        // The root of a repository is a likely base too, and that of the disk is not.
        let root = (self.files.as_deref() != Some(Path::new("/"))).then_some("");
        let spots: Vec<Spot> = folders
            .chain(root)
            .filter_map(|folder| Some(self.at(join_inside(folder, path)?)))
            .collect();
        let is_there = |spot: &&Spot| match wanted {
            Wanted::Module => spot.exists(subject),
            Wanted::Include => spot.document(subject).is_some(),
        };
        spots.iter().find(is_there).or(spots.first()).cloned()
    }
}
