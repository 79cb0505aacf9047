//! Describes an installed state by the releases that it is mixed from, and puts it together again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{FileRecipe, LOCK_FILE, LockedRelease, MixedBase};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::store::Ledger;
use crate::tree::{BundlePath, Digest, FileState, Listing};

/// How many of an earlier release's files are tried as the one that a file was renamed from.
const MOST_FORMER_NAMES: usize = 4;

/// The releases that an installed state is made of.
struct BaseReleases {
    current: Listing,
    earlier: Vec<(LockedRelease, Listing)>,
}

impl Ledger {
    /// How `installed` differs from `release`. Only those of `earlier` that it needs are named.
    pub(super) fn describe_mix(
        &self,
        installed: Digest,
        release: Digest,
        earlier: &[LockedRelease],
    ) -> Result<MixedBase> {
        let releases = self.releases(release, earlier)?;
        let released = releases.by_name();
        let mixed = self.listing(installed)?;
        let paths: BTreeSet<&str> = mixed.paths().chain(releases.current.paths()).collect();
        let mut files = BTreeMap::new();
        for path in paths {
            let recipe = match mixed.get(path) {
                state if state == releases.current.get(path) => continue,
                None => FileRecipe::Absent,
                Some(state) if released.contains_key(&FileRecipe::name_of(state.digest)) => {
                    FileRecipe::copy_of(state)
                }
                Some(state) => self.cover(state, releases.versions_of(path, state))?,
            };
            files.insert(BundlePath::existing(path)?, recipe);
        }
        Ok(MixedBase {
            digest: installed,
            earlier: releases.needed_by(&files),
            files,
        })
    }

    fn cover(&self, state: FileState, versions: Vec<Digest>) -> Result<FileRecipe> {
        let mut released = Vec::new();
        for digest in versions {
            released.push((digest, self.content(digest)?));
        }
        let bytes = self.content(state.digest)?;
        Ok(FileRecipe::cover(state.kind, &bytes, &released))
    }

    /// Puts an installed state together from stored releases, verifies it, and stores it.
    pub fn assemble_mix(&self, base: &MixedBase, release: Digest, limits: &Limits) -> Result<()> {
        let releases = self.releases(release, &base.earlier)?;
        let released = releases.by_name();
        let mut states = BTreeMap::new();
        let mut contents = Vec::new();
        // Only files that were parsed are mixed, and a few pieces can ask for any amount.
        let mut allowance = limits.parsed_bytes.saturating_mul(4);
        for (path, recipe) in &base.files {
            let state = match (recipe, recipe.copied_name()) {
                (FileRecipe::Absent, _) => None,
                (&FileRecipe::File(kind, _), Some(name)) => {
                    let state = released.get(name).ok_or_else(does_not_fit)?;
                    Some(FileState { kind, ..*state })
                }
                (&FileRecipe::File(kind, _), None) => {
                    let bytes = self.follow(recipe, &released, allowance)?;
                    allowance -= bytes.len() as u64;
                    let state = FileState::of(&bytes, kind);
                    contents.push(bytes);
                    Some(state)
                }
            };
            states.insert(path.clone(), state);
        }
        let listing = releases.current.with(&states);
        if listing.id() != base.digest {
            return Err(does_not_fit());
        }
        contents.push(listing.encode());
        self.restore(contents.into_iter()).map(drop)
    }

    fn follow(
        &self,
        recipe: &FileRecipe,
        released: &HashMap<String, FileState>,
        allowance: u64,
    ) -> Result<Vec<u8>> {
        let mut contents = HashMap::new();
        for name in recipe.names().collect::<BTreeSet<_>>() {
            let state = released.get(name).ok_or_else(does_not_fit)?;
            contents.insert(name.to_owned(), self.content(state.digest)?);
        }
        recipe.follow(&contents, allowance).ok_or_else(does_not_fit)
    }

    fn releases(&self, current: Digest, earlier: &[LockedRelease]) -> Result<BaseReleases> {
        let mut seen = HashSet::from([current]);
        let mut listed = Vec::new();
        for release in earlier {
            if seen.insert(release.digest) {
                listed.push((release.clone(), self.listing(release.digest)?));
            }
        }
        Ok(BaseReleases {
            current: self.listing(current)?,
            earlier: listed,
        })
    }
}

impl BaseReleases {
    /// Every released file, by the name that recipes give it.
    fn by_name(&self) -> HashMap<String, FileState> {
        let earlier = self.earlier.iter().map(|(_, listing)| listing);
        let files = earlier.chain([&self.current]).flat_map(Listing::files);
        files
            .map(|(_, state)| (FileRecipe::name_of(state.digest), *state))
            .collect()
    }

    /// The released files that a mixed one may have its text from, the current release's first.
    fn versions_of(&self, path: &str, mixed: FileState) -> Vec<Digest> {
        let mut versions = Vec::from_iter(self.current.get(path));
        for (_, listing) in &self.earlier {
            match listing.get(path) {
                Some(state) => versions.push(state),
                None => versions.extend(self.former_names(listing, mixed)),
            }
        }
        versions.iter().map(|state| state.digest).collect()
    }

    /// The files of an earlier release that are gone now, and are nearest to `mixed` in size.
    fn former_names(&self, earlier: &Listing, mixed: FileState) -> Vec<FileState> {
        let files = earlier.files().iter();
        let gone = files.filter(|(path, _)| self.current.get(path).is_none());
        let mut states: Vec<FileState> = gone.map(|(_, state)| *state).collect();
        states.sort_by_key(|state| state.size.abs_diff(mixed.size));
        states.truncate(MOST_FORMER_NAMES);
        states
    }

    fn needed_by(&self, files: &BTreeMap<BundlePath, FileRecipe>) -> Vec<LockedRelease> {
        let mut wanted: HashSet<&str> = files.values().flat_map(FileRecipe::names).collect();
        remove_provided(&mut wanted, &self.current);
        let mut needed = Vec::new();
        for (release, listing) in &self.earlier {
            let before = wanted.len();
            remove_provided(&mut wanted, listing);
            if wanted.len() < before {
                needed.push(release.clone());
            }
        }
        needed
    }
}

fn remove_provided(wanted: &mut HashSet<&str>, listing: &Listing) {
    for (_, state) in listing.files() {
        wanted.remove(FileRecipe::name_of(state.digest).as_str());
    }
}

fn does_not_fit() -> Error {
    Error::invalid(format!(
        "the `installed` of its block in {LOCK_FILE} does not fit the releases that the block names"
    ))
}
