//! A directory, archive or repository as an index: its marketplace, and the bundles that a search finds.

use std::collections::HashSet;
use std::path::Path;

use super::catalogue::IndexContent;
use super::entry::{EntryRank, IndexEntry, ListedRelease};
use super::walk::{ExcludedFolders, FolderWalk, VisitedFolder};
use super::{index_file, marketplace, project};
use crate::bundle::plugin::MARKETPLACE;
use crate::bundle::{BundleCandidate, BundleKind, Identity, Recognition};
use crate::error::Result;
use crate::limits::Limits;
use crate::source::Source;
use crate::store::Homes;
use crate::tree::Slug;

/// A collection whose manifests, at least, are on this machine.
pub struct Collection<'a> {
    pub source: &'a Source,
    /// Where the manifests are.
    pub folder: &'a Path,
    pub limits: &'a Limits,
    pub excluded: &'a ExcludedFolders,
}

impl Collection<'_> {
    /// Lists the marketplace's entries or the project's agents, then every bundle that is not one of them.
    pub fn read(&self) -> Result<IndexContent> {
        let file = self.folder.join(MARKETPLACE);
        let mut catalogue = if file.is_file() {
            index_file::read(&file, &marketplace::file_in(self.source))?
        } else {
            IndexContent::default()
        };
        let plugins = marketplace::plugin_folders(&catalogue).into_iter();
        let plugins: HashSet<String> = plugins.map(str::to_owned).collect();
        let mut found = self.search(&plugins, &mut catalogue);
        set_ranks(&mut found, &plugins);
        let is_root_a_bundle = found.iter().any(|entry| entry.reach == EntryRank::Root);
        for entry in &mut catalogue.entries {
            if is_root_a_bundle && entry.reach == EntryRank::Root {
                entry.reach = EntryRank::Regrouped;
            }
        }
        // A marketplace or a bundle is what such a repository offers; its project is for its authors.
        if !file.is_file() && !is_root_a_bundle {
            catalogue.entries = project::entries(self.source, self.folder)?;
            mark_unlocked(&mut found, &catalogue.entries);
        }
        catalogue.entries.extend(found);
        Ok(catalogue)
    }

    /// The bundles outside and inside the folders of `plugins`, but not those plugins themselves.
    fn search(&self, plugins: &HashSet<String>, catalogue: &mut IndexContent) -> Vec<IndexEntry> {
        let mut found = Vec::new();
        let top = Homes::resolved(self.folder);
        let mut walk = FolderWalk::new(self.folder, self.excluded);
        while let Some(visited) = walk.next_stop() {
            let path = visited
                .path
                .strip_prefix(self.folder)
                .unwrap_or(&visited.path);
            let path = path.to_string_lossy();
            // What was downloaded must not offer a folder of this machine through a link.
            if self.source.local_path().is_none()
                && !Homes::resolved(&visited.path).starts_with(&top)
            {
                walk.unsearched += 1;
                continue;
            }
            if visited.depth > 0 && plugins.contains(&*path) {
                walk.enter_all(&visited);
                continue;
            }
            let entry = match self.recognise(&visited) {
                Ok(Recognition::Bundle(identity)) => self.entry(&visited, &path, &identity),
                Ok(Recognition::Doubtful(_)) => {
                    catalogue.passed_over.unreadable += 1;
                    None
                }
                Ok(Recognition::Nothing) => None,
                Err(fault) => Slug::of_folder(&visited.path).map(|slug| IndexEntry {
                    path: Some(path.to_string()),
                    ..IndexEntry::new(&slug, slug.clone(), vec![ListedRelease::failed(fault)])
                }),
            };
            let kind = entry.as_ref().and_then(|entry| entry.kind);
            if kind.is_none_or(|kind| kind.traits().may_hold_skills) {
                walk.enter_all(&visited);
            } else {
                walk.enter_bundles(&visited);
            }
            found.extend(entry);
        }
        catalogue.passed_over.unsearched = walk.unsearched;
        found
    }

    fn recognise(&self, visited: &VisitedFolder) -> Result<Recognition> {
        let candidate = BundleCandidate::new(&visited.path, self.limits);
        match self.source.folder_name() {
            Some(name) if visited.depth == 0 => candidate.in_folder(&name).recognise(),
            _ => candidate.recognise(),
        }
    }

    fn entry(
        &self,
        visited: &VisitedFolder,
        path: &str,
        identity: &Identity,
    ) -> Option<IndexEntry> {
        let source = match self.source.local_path() {
            _ if path.is_empty() => self.source.clone(),
            Some(_) => Source::path(&visited.path),
            None => self.source.join(path)?,
        };
        let release = ListedRelease {
            version: identity.version.clone(),
            source: Ok(source),
        };
        let slug = identity.bundle_slug.clone();
        Some(IndexEntry {
            kind: Some(identity.kind),
            description: identity.description(&visited.path, self.limits),
            path: Some(path.to_owned()),
            ..IndexEntry::new(&identity.bundle_slug, slug, vec![release])
        })
    }
}

/// Hosts that follow a project get its agents, and no other bundle that its repository happens to have.
fn mark_unlocked(found: &mut Vec<IndexEntry>, agents: &[IndexEntry]) {
    if agents.is_empty() {
        return;
    }
    let slugs: HashSet<&Slug> = agents.iter().map(|agent| &agent.slug).collect();
    let paths: HashSet<_> = agents.iter().map(|agent| &agent.path).collect();
    found.retain(|entry| !slugs.contains(&entry.slug) && !paths.contains(&entry.path));
    for entry in found {
        if entry.reach == EntryRank::Own {
            entry.reach = EntryRank::Unlocked;
        }
    }
}

/// Marks each found bundle by whether another one, or one of `plugins`, holds it.
fn set_ranks(found: &mut [IndexEntry], plugins: &HashSet<String>) {
    let mut holders = plugins.clone();
    holders.extend(found.iter().filter_map(|entry| entry.path.clone()));
    for entry in found {
        entry.reach = rank_of(entry.path.as_deref().unwrap_or_default(), &holders);
        if entry.reach == EntryRank::Own
            && entry.kind == Some(BundleKind::Plugin)
            && !plugins.is_empty()
        {
            entry.reach = EntryRank::Unlisted;
        }
    }
}

/// Finds the nearest of `holders`, the folders of all bundles, that `path` lies in.
fn rank_of(path: &str, holders: &HashSet<String>) -> EntryRank {
    let path = Path::new(path);
    // What a bundle keeps in `bundles/` stands by itself.
    let holder = path.ancestors().skip(1).find(|above| {
        holders.contains(&*above.to_string_lossy()) && !path.starts_with(above.join("bundles"))
    });
    match holder {
        _ if path == "" => EntryRank::Root,
        Some(folder) if folder == "" => EntryRank::InRoot,
        Some(_) => EntryRank::Nested,
        None => EntryRank::Own,
    }
}
