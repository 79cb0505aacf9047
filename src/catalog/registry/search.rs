//! Finds the bundles and marketplaces below a registered directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::manifests::ManifestCache;
use super::walk::{ExcludedFolders, FolderWalk, VisitedFolder};
use super::{index_file, marketplace};
use crate::bundle::plugin::MARKETPLACE;
use crate::bundle::{BundleKind, Identity, Recognition};
use crate::error::Result;
use crate::source::Source;
use crate::tree::Slug;

/// Compiling a longer glob could overrun the matcher's own size limit.
const LONGEST_PATTERN: usize = 4096;

/// A directory that claims a slug.
#[derive(Clone, Debug)]
pub struct SlugClaim {
    pub slug: Slug,
    pub path: PathBuf,
    /// None for a directory with no manifest.
    pub identity: Result<Option<Identity>>,
    pub(super) rank: ClaimRank,
}

/// How a claim was found. The earlier kind beats the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClaimRank {
    /// It was registered itself.
    Direct,
    Found,
    FoundInHiddenFolder,
}

/// What one registered directory holds.
#[derive(Default)]
pub struct FoundBundles {
    pub claims: Vec<SlugClaim>,
    /// The folders that have a marketplace.
    pub marketplaces: Vec<PathBuf>,
}

/// The directory to search, and the pattern that the bundles in it must match.
pub fn split_pattern(location: &str) -> (&Path, Option<GlobMatcher>) {
    let path = Path::new(location);
    let root = path
        .ancestors()
        .find(|root| !root.to_string_lossy().contains(['*', '?', '[', '{']))
        .unwrap_or(path);
    if root == path || path.exists() || location.len() > LONGEST_PATTERN {
        return (path, None);
    }
    match GlobBuilder::new(location).literal_separator(true).build() {
        Ok(glob) => (root, Some(glob.compile_matcher())),
        Err(_) => (path, None),
    }
}

/// Searches a location. `named` is the slug that a drop-in file gives it.
pub fn search(
    location: &str,
    named: Option<&Slug>,
    manifests: &mut ManifestCache<'_>,
    excluded: &ExcludedFolders,
) -> FoundBundles {
    let (root, pattern) = split_pattern(location);
    let mut found = FoundBundles::default();
    let mut plugin_folders = HashSet::new();
    // The folders whose marketplaces say which plugins they offer.
    let mut curated = Vec::new();
    let mut walk = FolderWalk::new(root, excluded);
    while let Some(visited) = walk.next_stop() {
        let is_wanted = pattern.as_ref().is_none_or(|pattern| {
            visited
                .path
                .ancestors()
                .any(|above| pattern.is_match(above))
        });
        if plugin_folders.contains(&visited.path) {
            continue;
        }
        if is_wanted && visited.path.join(MARKETPLACE).is_file() {
            let listed = plugin_folders_in(&visited.path);
            if !listed.is_empty() {
                curated.push(visited.path.clone());
            }
            plugin_folders.extend(listed);
            found.marketplaces.push(visited.path.clone());
        }
        let Some(mut claim) = claim_of(&visited, rank_of(&visited, pattern.as_ref()), manifests)
        else {
            if !plugin_folders.contains(&visited.path) {
                walk.enter_all(&visited);
            }
            continue;
        };
        walk.enter_bundles(&visited);
        if let (ClaimRank::Direct, Some(named)) = (claim.rank, named) {
            claim.slug = named.clone();
        }
        if is_wanted && !is_unlisted(&claim, &curated) {
            found.claims.push(claim);
        }
    }
    // A drop-in may name a directory that has no manifest, and a registered bundle may have lost its own.
    if found.claims.is_empty() && found.marketplaces.is_empty() && pattern.is_none() {
        let slug = named.cloned().or_else(|| manifests.last_slug(root));
        found.claims.extend(slug.map(|slug| SlugClaim {
            slug,
            path: root.to_owned(),
            identity: Ok(None),
            rank: ClaimRank::Direct,
        }));
    }
    found
}

fn is_unlisted(claim: &SlugClaim, curated: &[PathBuf]) -> bool {
    let is_plugin =
        matches!(&claim.identity, Ok(Some(identity)) if identity.kind == BundleKind::Plugin);
    let mut above = claim.path.ancestors().skip(1);
    is_plugin && above.any(|folder| curated.iter().any(|market| market == folder))
}

fn rank_of(visited: &VisitedFolder, pattern: Option<&GlobMatcher>) -> ClaimRank {
    if visited.depth == 0 && pattern.is_none() {
        ClaimRank::Direct
    } else if visited.is_hidden {
        ClaimRank::FoundInHiddenFolder
    } else {
        ClaimRank::Found
    }
}

/// An unreadable marketplace has no plugin folders. Its error is reported when it is used as an index.
fn plugin_folders_in(folder: &Path) -> Vec<PathBuf> {
    let file = folder.join(MARKETPLACE);
    let catalogue = index_file::read(&file, &Source::path(&file)).unwrap_or_default();
    let plugins = marketplace::plugin_folders(&catalogue).into_iter();
    plugins.map(|plugin| folder.join(plugin)).collect()
}

fn claim_of(
    visited: &VisitedFolder,
    rank: ClaimRank,
    manifests: &mut ManifestCache<'_>,
) -> Option<SlugClaim> {
    let path = &visited.path;
    let identity = match manifests.recognise(path) {
        Ok(Recognition::Bundle(identity)) => Ok(identity),
        Ok(Recognition::Doubtful(error)) if rank == ClaimRank::Direct => Err(error),
        Ok(Recognition::Doubtful(_) | Recognition::Nothing) => return None,
        Err(error) => Err(error),
    };
    let slug = match &identity {
        Ok(identity) => identity.bundle_slug.clone(),
        Err(_) => manifests
            .last_slug(path)
            .or_else(|| Slug::of_folder(path))?,
    };
    Some(SlugClaim {
        slug,
        path: path.clone(),
        identity: identity.map(Some),
        rank,
    })
}
