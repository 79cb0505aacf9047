//! The slugs that the bundles of a registered directory claim.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::entry::{EntryRank, IndexEntry};
use super::manifests::ManifestCache;
use super::survey::{Survey, SurveyRules};
use crate::bundle::Identity;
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
    /// Its directory does not offer it, so only an agent that came from it is led there.
    LeftOut,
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
    rules: &SurveyRules,
) -> FoundBundles {
    let (root, pattern) = split_pattern(location);
    let survey = Survey {
        source: &Source::path(root),
        folder: root,
        rules,
        pattern: pattern.as_ref(),
        enters_bundles: false,
    };
    let result = survey.run(manifests);
    let below_root = |path: &str| root.join(path).components().collect();
    let mut found = FoundBundles {
        claims: Vec::new(),
        marketplaces: result
            .marketplaces
            .iter()
            .map(|it| below_root(it))
            .collect(),
    };
    for entry in result.content.entries {
        if entry.listed_in.is_some() {
            continue;
        }
        let given = named.filter(|_| entry.folder().is_empty());
        found.claims.push(SlugClaim {
            slug: given.unwrap_or(&entry.slug).clone(),
            path: below_root(entry.folder()),
            rank: given.map_or(rank_of(&entry), |_| ClaimRank::Direct),
            identity: entry.source().map(|_| entry.identity),
        });
    }
    // A drop-in may name a directory that has no manifest, and a registered bundle may have lost its own.
    let is_empty = found.claims.is_empty() && found.marketplaces.is_empty();
    let doubt = result.doubt_about_root;
    if pattern.is_none() && (is_empty || doubt.is_some()) {
        let slug = named.cloned().or_else(|| manifests.last_slug(root));
        let slug = slug.or_else(|| Slug::of_folder(root).filter(|_| is_empty && doubt.is_some()));
        found.claims.extend(slug.map(|slug| SlugClaim {
            slug,
            path: root.to_owned(),
            identity: doubt.map_or(Ok(None), Err),
            rank: ClaimRank::Direct,
        }));
    }
    found
}

fn rank_of(entry: &IndexEntry) -> ClaimRank {
    match entry.precedence() {
        (EntryRank::Root, _) => ClaimRank::Direct,
        (EntryRank::Own, false) => ClaimRank::Found,
        (EntryRank::Own, true) => ClaimRank::FoundInHiddenFolder,
        _ => ClaimRank::LeftOut,
    }
}
