//! Finds the bundles below a root. A manifest whose stamp has not changed is not read again.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::Claim;
use crate::bundle::{Candidate, Identity, Recognition, manifest_names, slugify};
use crate::error::Result;
use crate::limits::Limits;
use crate::platform::Stamp;
use crate::store::Scratch;

const DEEPEST: usize = 12;
const DEPENDENCY_FOLDERS: [&str; 7] = [
    "node_modules",
    "vendor",
    "venv",
    "site-packages",
    "__pycache__",
    "target",
    "bower_components",
];

/// For each directory, the stamps of its manifests and what they said.
type Known = BTreeMap<PathBuf, (Vec<Stamp>, Option<Identity>)>;

pub struct Search<'a> {
    scratch: &'a Scratch,
    limits: &'a Limits,
    excluded: HashSet<(u64, u64)>,
    known: Known,
    seen: Known,
}

/// The directory to search, and the pattern that the bundles in it must match.
pub fn split_pattern(location: &str) -> (&Path, Option<GlobMatcher>) {
    let path = Path::new(location);
    let root = path
        .ancestors()
        .find(|root| !root.to_string_lossy().contains(['*', '?', '[', '{']))
        .filter(|root| *root != path && !path.exists());
    match root.zip(
        GlobBuilder::new(location)
            .literal_separator(true)
            .build()
            .ok()
            .filter(|_| location.len() <= 4096),
    ) {
        Some((root, glob)) => (root, Some(glob.compile_matcher())),
        None => (path, None),
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    Stamp::of(path)
        .ok()
        .map(|stamp| (stamp.device, stamp.inode))
}

impl<'a> Search<'a> {
    pub fn new<'p>(
        scratch: &'a Scratch,
        limits: &'a Limits,
        excluded: impl Iterator<Item = &'p PathBuf>,
    ) -> Self {
        let known = scratch.load("registry", "manifests").unwrap_or_default();
        Search {
            scratch,
            limits,
            excluded: excluded.filter_map(|path| inode(path)).collect(),
            known,
            seen: Known::new(),
        }
    }

    pub fn finish(self) {
        if self.seen != self.known {
            self.scratch.save("registry", "manifests", &self.seen);
        }
    }

    /// The claims at and below a location; `named` is the slug that a drop-in file gives it.
    pub fn run(&mut self, location: &str, named: Option<&str>) -> Vec<(String, Claim)> {
        let (root, pattern) = split_pattern(location);
        let (mut claims, mut visited, mut pending) =
            (Vec::new(), HashSet::new(), vec![(root.to_owned(), 0)]);
        while let Some((path, depth)) = pending.pop() {
            if !inode(&path).is_some_and(|inode| {
                (depth == 0 || !self.excluded.contains(&inode)) && visited.insert(inode)
            }) {
                continue;
            }
            let is_direct = depth == 0 && pattern.is_none();
            let identity = self.identity(&path, is_direct);
            let own = match &identity {
                Ok(identity) => identity
                    .as_ref()
                    .map(|identity| identity.bundle_slug.clone()),
                Err(_) => self
                    .last_slug(&path)
                    .or_else(|| slugify(&path.file_name()?.to_string_lossy()).ok()),
            };
            let below = match own {
                Some(_) => vec![path.join("bundles")],
                None => subfolders(&path),
            };
            pending.extend(
                below
                    .into_iter()
                    .filter(|_| depth < DEEPEST)
                    .map(|folder| (folder, depth + 1)),
            );
            let is_wanted = pattern
                .as_ref()
                .is_none_or(|pattern| path.ancestors().any(|above| pattern.is_match(above)));
            if let Some(own) = own.filter(|_| is_wanted) {
                let slug = named.filter(|_| is_direct).map_or(own, str::to_owned);
                claims.push((
                    slug,
                    Claim {
                        path,
                        identity,
                        is_direct,
                    },
                ));
            }
        }
        // A drop-in may name a directory that has no manifest, and a registered bundle may have lost its own.
        if claims.is_empty() && pattern.is_none() {
            let claim = Claim {
                path: root.to_owned(),
                identity: Ok(None),
                is_direct: true,
            };
            claims.extend(
                named
                    .map(str::to_owned)
                    .or_else(|| self.last_slug(root))
                    .map(|slug| (slug, claim)),
            );
        }
        claims
    }

    /// What a directory was called when its manifest was last sound. Its agents must not quietly follow another.
    fn last_slug(&mut self, path: &Path) -> Option<String> {
        let identity = self.known.get(path)?.1.clone()?;
        self.seen
            .insert(path.to_owned(), (Vec::new(), Some(identity.clone())));
        Some(identity.bundle_slug)
    }

    fn identity(&mut self, path: &Path, is_direct: bool) -> Result<Option<Identity>> {
        let clock = self.scratch.clock();
        let stamps: Vec<Stamp> = manifest_names()
            .filter_map(|name| Stamp::of(&path.join(name)).ok())
            .collect();
        if stamps.is_empty() {
            return if is_direct && path.is_file() {
                Candidate::new(path, self.limits).identify()
            } else {
                Ok(None)
            };
        }
        let identity = match self
            .known
            .get(path)
            .filter(|(known, identity)| *known == stamps && (identity.is_some() || !is_direct))
        {
            Some((_, identity)) => identity.clone(),
            None => match Candidate::new(path, self.limits).recognise()? {
                Recognition::Bundle(identity) => Some(identity),
                Recognition::Doubtful(error) if is_direct => return Err(error),
                Recognition::Doubtful(_) | Recognition::Nothing => None,
            },
        };
        let are_trusted = stamps.iter().all(|stamp| clock.has_passed(stamp));
        self.seen.insert(
            path.to_owned(),
            (
                if are_trusted { stamps } else { Vec::new() },
                identity.clone(),
            ),
        );
        Ok(identity)
    }
}

/// In reverse order, so that a stack gives them in order. Links are followed: plugins are often linked into place.
fn subfolders(path: &Path) -> Vec<PathBuf> {
    let is_searched = |entry: &std::fs::DirEntry| {
        let is_skipped = entry
            .file_name()
            .to_str()
            .is_none_or(|name| name.starts_with('.') || DEPENDENCY_FOLDERS.contains(&name));
        !is_skipped
            && entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
    };
    let mut folders: Vec<PathBuf> = std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_searched)
        .map(|entry| entry.path())
        .collect();
    folders.sort_by(|one, other| other.cmp(one));
    folders
}
