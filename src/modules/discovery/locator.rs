//! What a source that is written in a bundle's file leads to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::subject::UpgradedAgent;
use super::tree_path::{FileTree, TreePath};
use crate::error::{Error, Result};
use crate::source::{Source, SourcePlace, join_inside};
use crate::store::Homes;

/// What a written source should lead to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceRole {
    Module,
    Include,
}

/// Knows the bundles that have been met so far, by name.
pub struct ModuleLocator<'a> {
    subject: &'a UpgradedAgent<'a>,
    manifests: HashMap<String, TreePath>,
}

/// The name of the bundle that a source refers to, as `NAME:path` or as a bare `NAME`.
pub fn bundle_name(text: &str) -> Option<&str> {
    match Source::namespaced(text) {
        Some((name, _)) => Some(name),
        None if is_bare_name(text) => Some(text),
        None => None,
    }
}

fn is_bare_name(text: &str) -> bool {
    !text.is_empty() && !Source::is_address(text)
}

impl<'a> ModuleLocator<'a> {
    pub fn new(subject: &'a UpgradedAgent<'a>) -> Self {
        ModuleLocator {
            subject,
            manifests: HashMap::new(),
        }
    }

    /// The first bundle to claim a name keeps it.
    pub fn name_bundle(&mut self, name: String, manifest: &TreePath) {
        self.manifests
            .entry(name)
            .or_insert_with(|| manifest.clone());
    }

    /// The manifest of the bundle of this name, if one has been met.
    pub fn manifest_of(&self, name: &str) -> Option<&TreePath> {
        self.manifests.get(name)
    }

    /// What `text` means in `file`; none for a namespace that is not known.
    pub fn locate(
        &self,
        text: &str,
        file: &TreePath,
        wanted: SourceRole,
    ) -> Result<Option<TreePath>> {
        let origin = file.source();
        let origin = origin.as_ref().unwrap_or(self.subject.source);
        if let Some((name, path)) = Source::namespaced(text) {
            let Some(top) = self.folder_of_bundle(name, origin) else {
                return Ok(None);
            };
            let path = join_inside("", path).and_then(|path| join_inside(&top.path, &path));
            return Ok(Some(top.at(path.ok_or_else(|| outside(text))?)));
        }
        if wanted == SourceRole::Include && is_bare_name(text) {
            let manifest = self.manifests.get(text).cloned();
            if let Some(bundle) = manifest.or_else(|| self.registered(text, origin)) {
                return Ok(Some(bundle));
            }
        }
        let source = self.subject.parse_source(text)?;
        let SourcePlace::Path(path) = &source.place else {
            if origin.is_remote() && !source.is_remote() {
                return Err(outside(text));
            }
            return Ok(Some(TreePath::of(&source)));
        };
        if path.is_relative() {
            let relative = format!("{}/{}", path.display(), source.inside);
            if let Some(found) = self.in_same_tree(&relative, file, wanted) {
                return Ok(Some(found));
            }
        }
        let folder = self.folder_on_disk(file).ok_or_else(|| outside(text))?;
        let absolute = Source::path(Homes::absolute(&folder.join(path))?);
        Ok(Some(TreePath::of(&absolute.with_inside(source.inside))))
    }

    fn folder_of_bundle(&self, name: &str, origin: &Source) -> Option<TreePath> {
        match self.manifests.get(name) {
            Some(manifest) => Some(manifest.at(manifest.folder().to_owned())),
            None => self.registered(name, origin),
        }
    }

    /// A bundle from the network may name nothing on this machine.
    fn registered(&self, name: &str, origin: &Source) -> Option<TreePath> {
        if origin.is_remote() {
            return None;
        }
        Some(TreePath::on_disk(&(self.subject.registered)(name)?))
    }

    /// A relative path starts at the file's own folder if that has it, else at its bundle's, else at the tree's top.
    fn in_same_tree(
        &self,
        relative: &str,
        file: &TreePath,
        wanted: SourceRole,
    ) -> Option<TreePath> {
        let has = self.subject.has;
        let manifests = file.enclosing_manifests(has);
        let mut folders = vec![file.folder()];
        folders.extend(manifests.first().map(TreePath::folder));
        if !matches!(file.tree, FileTree::Disk) {
            folders.push("");
        }
        let paths = folders
            .into_iter()
            .filter_map(|folder| join_inside(folder, relative));
        let candidates: Vec<TreePath> = paths.map(|path| file.at(path)).collect();
        let present = candidates.iter().find(|candidate| match wanted {
            SourceRole::Module => candidate.exists(has),
            SourceRole::Include => candidate.included_file(has).is_some(),
        });
        present.or(candidates.first()).cloned()
    }

    /// The folder on this machine that a file was read from; none if it came from a repository or an archive.
    fn folder_on_disk(&self, file: &TreePath) -> Option<PathBuf> {
        let top = match file.tree {
            FileTree::Disk => Path::new("/").to_owned(),
            FileTree::Source(_) | FileTree::Fetched(..) => return None,
            FileTree::Agent => {
                let mut bundle = self.subject.source.local_path()?;
                if bundle.is_file() {
                    bundle.pop();
                }
                bundle
            }
        };
        Some(top.join(file.folder()))
    }
}

fn outside(text: &str) -> Error {
    Error::invalid(format!(
        "`{text}` is a local path outside the bundle, which only a bundle in a local directory may name"
    ))
    .with_hint("to use it anyway, set `sources.modules.ID` in config.yaml")
}
