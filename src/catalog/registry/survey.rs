//! The one search of a directory: its marketplaces, and every folder that is a bundle.
//!
//! Collections and registered directories are both read by it, and `evidence` ranks what it finds.

use std::collections::HashSet;
use std::path::Path;

use globset::GlobMatcher;

use super::content::IndexContent;
use super::entry::{EntryRank, IndexEntry, ListedRelease};
use super::evidence::{self, AuthorEvidence};
use super::manifests::ManifestCache;
use super::walk::{ExcludedFolders, FolderWalk, VisitedFolder};
use super::{builds, index_file, marketplace};
use crate::bundle::plugin::MARKETPLACES;
use crate::bundle::{Identity, Recognition};
use crate::config::RuntimeName;
use crate::error::Error;
use crate::source::{Source, join_inside};
use crate::store::Homes;
use crate::tree::Slug;

/// What every search of one run has in common.
pub struct SurveyRules {
    pub excluded: ExcludedFolders,
    /// The tools whose builds are wanted, where each tool has its own.
    pub tools: Vec<RuntimeName>,
    /// Whether each of them loads a plugin, and not only skills.
    pub loads_plugins: bool,
}

/// A directory to search, of which at least the manifests are on this machine.
pub struct Survey<'a> {
    pub source: &'a Source,
    /// Where the manifests are.
    pub folder: &'a Path,
    pub rules: &'a SurveyRules,
    /// Only what lies in a folder that matches is taken.
    pub pattern: Option<&'a GlobMatcher>,
    /// Whether to look for the skills inside bundles, which are never offered by themselves.
    pub enters_bundles: bool,
}

/// What a survey has found.
#[derive(Default)]
pub struct SurveyResult {
    /// The marketplaces' entries, then the bundles that were found.
    pub content: IndexContent,
    /// The folders that have a marketplace, by their paths in the directory.
    pub marketplaces: Vec<String>,
    /// Why the top folder's manifest does not parse, though it may be another program's.
    pub doubt_about_root: Option<Error>,
    evidence: AuthorEvidence,
    /// The folders of the bundles that were found so far.
    bundles: HashSet<String>,
}

impl Survey<'_> {
    pub fn run(&self, manifests: &mut ManifestCache<'_>) -> SurveyResult {
        let mut result = SurveyResult::default();
        let mut found = Vec::new();
        let top = Homes::resolved(self.folder);
        let mut walk = FolderWalk::new(self.folder, &self.rules.excluded);
        while let Some(visited) = walk.next_stop() {
            let path = visited.path.strip_prefix(self.folder);
            let path = path.unwrap_or(&visited.path).to_string_lossy().into_owned();
            // What was downloaded must not offer a folder of this machine through a link.
            if self.source.local_path().is_none()
                && !Homes::resolved(&visited.path).starts_with(&top)
            {
                walk.unsearched += 1;
                continue;
            }
            let enters_all = if result.evidence.listed.contains(&path) {
                self.enters_bundles
            } else {
                let mut above = visited.path.ancestors();
                let is_wanted = self.pattern.is_none_or(|it| above.any(|f| it.is_match(f)));
                let has_marketplace = is_wanted && self.read_marketplaces(&path, &mut result);
                let entry = self.entry(&visited, &path, manifests, &mut result);
                let enters_all = match entry.as_ref().and_then(|entry| entry.kind) {
                    Some(kind) => {
                        kind.traits().may_hold_skills && (self.enters_bundles || has_marketplace)
                    }
                    None => entry.is_none() || self.enters_bundles,
                };
                found.extend(entry.filter(|_| is_wanted));
                enters_all
            };
            match enters_all {
                true => walk.enter_all(&visited),
                false => walk.enter_bundles(&visited),
            }
            if visited.depth == 0 && self.enters_bundles {
                for declared in &result.evidence.declared_skills {
                    walk.enter_last(&visited, declared);
                }
            }
        }
        let content = &mut result.content;
        content.passed_over.unsearched = walk.unsearched;
        evidence::rank(&mut found, &content.entries, &result.evidence);
        content.entries.extend(found);
        content.declared_skills = result.evidence.declared_skills.clone();
        content.is_root_indivisible = result.evidence.has_root_programs && self.rules.loads_plugins;
        builds::choose(&mut content.entries, &self.rules.tools);
        result
    }

    /// Adds the entries of each marketplace in the folder at `path`, and tells whether it has any.
    fn read_marketplaces(&self, path: &str, result: &mut SurveyResult) -> bool {
        // A marketplace inside a bundle or among test data is not the collection's.
        let mut above = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
        if above.any(|it| result.bundles.contains(it) || result.evidence.listed.contains(it))
            || evidence::is_sample(path)
        {
            return false;
        }
        let folder = self.folder.join(path);
        let files = Vec::from_iter(MARKETPLACES.iter().filter(|it| folder.join(it).is_file()));
        if files.is_empty() {
            return false;
        }
        result.marketplaces.push(path.to_owned());
        let mut entries = Vec::new();
        for file in files {
            let Some(source) = join_inside(path, file).and_then(|it| self.source_of(&it)) else {
                continue;
            };
            match index_file::read(&folder.join(file), &source) {
                Ok(mut listed) => {
                    marketplace::add_others(&mut entries, std::mem::take(&mut listed.entries));
                    if path.is_empty() {
                        result.content.name = result.content.name.take().or(listed.name);
                        result.content.renames.extend(listed.renames);
                        result.content.groups.extend(listed.groups);
                    }
                }
                Err(fault) => result.content.faults.push((source, fault)),
            }
        }
        for mut entry in entries {
            entry.path = entry.path.and_then(|inside| join_inside(path, &inside));
            if entry.reach == EntryRank::Root && !path.is_empty() {
                entry.reach = EntryRank::Own;
            }
            result.evidence.note_listed(path, &entry);
            result.content.entries.push(entry);
        }
        true
    }

    /// The entry of a folder that is a bundle, or that has a bundle's manifest with a fault in it.
    fn entry(
        &self,
        visited: &VisitedFolder,
        path: &str,
        manifests: &mut ManifestCache<'_>,
        result: &mut SurveyResult,
    ) -> Option<IndexEntry> {
        // A copy in the cache has lost the name that the folder has at its source.
        let is_copy = path.is_empty() && self.source.local_path().is_none();
        let name = is_copy.then(|| self.source.folder_name()).flatten();
        let entry = match manifests.recognise(&visited.path, name.as_deref()) {
            Ok((Recognition::Bundle(identity), offer)) => {
                result.evidence.note_manifest(path, offer);
                found_entry(identity, self.source_of(path)?)
            }
            Ok((Recognition::Doubtful(error), _)) => {
                result.content.passed_over.unreadable += 1;
                if path.is_empty() {
                    result.doubt_about_root = Some(error);
                }
                return None;
            }
            Ok((Recognition::Nothing, _)) => return None,
            Err(fault) => {
                let slug = manifests.last_slug(&visited.path);
                let slug = slug.or_else(|| Slug::of_folder(&visited.path))?;
                IndexEntry::new(&slug, slug.clone(), vec![ListedRelease::failed(fault)])
            }
        };
        result.bundles.insert(path.to_owned());
        Some(IndexEntry {
            path: Some(path.to_owned()),
            ..entry
        })
    }

    fn source_of(&self, path: &str) -> Option<Source> {
        match self.source.local_path() {
            _ if path.is_empty() => Some(self.source.clone()),
            Some(_) => Some(Source::path(self.folder.join(path))),
            None => self.source.join(path),
        }
    }
}

pub(super) fn found_entry(identity: Identity, source: Source) -> IndexEntry {
    let release = ListedRelease {
        version: identity.version.clone(),
        source: Ok(source),
    };
    let slug = identity.bundle_slug.clone();
    IndexEntry {
        kind: Some(identity.kind),
        identity: Some(identity),
        ..IndexEntry::new(&slug, slug.clone(), vec![release])
    }
}
