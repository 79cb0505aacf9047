//! Fetches an index, and tells what kind it is.

use std::path::Path;

use super::content::IndexContent;
use super::index::Index;
use super::survey::{Survey, SurveyRules};
use super::{collection, index_file, one_files};
use crate::bundle::plugin::MARKETPLACES;
use crate::bundle::{have_same_files, manifest_names};
use crate::error::Result;
use crate::source::{ResolvedSource, Source, Sources};
use crate::store::project::LOCK_FILE;

/// The path suffixes of the files that are needed to list a collection.
pub fn manifest_endings() -> Vec<&'static str> {
    manifest_names()
        .chain(MARKETPLACES)
        .chain([LOCK_FILE])
        .collect()
}

/// Reads indexes of every kind. Of a repository it fetches only the manifests.
pub struct IndexLoader<'a> {
    pub sources: &'a Sources<'a>,
    pub rules: &'a SurveyRules,
    /// Whether to list subagents, commands and rules too, for which a collection is fetched whole.
    pub lists_files: bool,
}

impl IndexLoader<'_> {
    /// The index at `source`; in an outage, its last good copy.
    pub fn load(&self, source: &Source) -> Result<Index> {
        let (resolved, content) = self
            .sources
            .open_or_last_good(source, None, |resolved| self.read(resolved))?;
        let are_identical = |one: &Source, other: &Source| self.are_identical(one, other);
        let mut index = Index::new(source.clone(), content, &are_identical);
        index.outage = resolved.outage().cloned();
        index.age = resolved.age();
        Ok(index)
    }

    fn read(&self, resolved: &ResolvedSource) -> Result<IndexContent> {
        let source = &resolved.source;
        let (path, unfetched) = if source.is_repository() && !source.inside.ends_with(".json") {
            self.sources.manifests(resolved, &manifest_endings())?
        } else {
            (self.sources.checkout(resolved)?.path, Vec::new())
        };
        if path.is_file() {
            return index_file::read(&path, source);
        }
        let content = self.read_collection(source, &path)?;
        Ok(IndexContent {
            unfetched,
            ..content
        })
    }

    fn read_collection(&self, source: &Source, folder: &Path) -> Result<IndexContent> {
        // The paths in an archive start above the folder that it has around everything.
        let mut source = source.clone();
        if source.is_archive()
            && let Some(cached) = self
                .sources
                .checkout(&self.sources.resolve(&source)?)?
                .cached
        {
            source = source.with_inside(cached.inside);
        }
        let survey = Survey {
            source: &source,
            folder,
            rules: self.rules,
            pattern: None,
            enters_bundles: true,
        };
        let (sources, limits) = (self.sources, &self.sources.config.limits);
        let mut content = collection::read(&survey, limits)?;
        if self.lists_files {
            let files = sources.read_bundle(&sources.resolve(&source)?)?.snapshot;
            content.entries.extend(one_files::entries(
                &source,
                &files,
                &content.entries,
                limits,
            ));
        }
        Ok(content)
    }

    fn are_identical(&self, one: &Source, other: &Source) -> bool {
        let (Ok(one), Ok(other)) = (self.sources.resolve(one), self.sources.resolve(other)) else {
            return false;
        };
        if one.commit().is_some() {
            let tree = self.sources.tree_id(&one);
            return tree.is_some() && tree == self.sources.tree_id(&other);
        }
        match (self.sources.checkout(&one), self.sources.checkout(&other)) {
            (Ok(one), Ok(other)) => {
                have_same_files(&one.path, &other.path, &self.sources.config.limits)
            }
            _ => false,
        }
    }
}
