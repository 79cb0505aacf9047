//! The registry: all that is registered, and the directory that each slug leads to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::manifests::ManifestCache;
use super::registration::{self, Registration, RegistrationState};
use super::search::{ClaimRank, SlugClaim, search};
use super::walk::ExcludedFolders;
use crate::bundle::have_same_files;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::store::{Homes, ScratchFolder};
use crate::tree::Slug;

/// The union of `registry add`, drop-in files and `AGENT_BUNDLES_PATH`.
#[derive(Default)]
pub struct Registry {
    pub registrations: Vec<Registration>,
    /// Drop-in files and entries that cannot be read. What they register is unknown.
    pub faults: Vec<Error>,
    claims: BTreeMap<Slug, Vec<SlugClaim>>,
    limits: Limits,
}

impl Registry {
    /// `live` lists the agents' own directories, which a search must not take for bundles.
    pub fn load(
        added: Vec<String>,
        homes: &Homes,
        scratch: &ScratchFolder,
        limits: &Limits,
        live: &[PathBuf],
    ) -> Registry {
        let mut registry = Registry {
            limits: *limits,
            ..Registry::default()
        };
        for registration in registration::read_all(added, homes) {
            match registration {
                Ok(registration) => registry.registrations.push(registration),
                Err(fault) => registry.faults.push(fault),
            }
        }
        if !registry.registrations.is_empty() {
            let mut manifests = ManifestCache::load(scratch, limits);
            registry.search_roots(&mut manifests, &ExcludedFolders::new(homes, live));
            manifests.save();
        }
        registry
    }

    fn search_roots(&mut self, manifests: &mut ManifestCache<'_>, excluded: &ExcludedFolders) {
        for registration in &mut self.registrations {
            if registration.state != RegistrationState::Root {
                continue;
            }
            let named = registration.slug.as_ref();
            let found = search(&registration.location, named, manifests, excluded);
            for claim in found.claims {
                if claim.rank == ClaimRank::Direct {
                    registration.state = RegistrationState::Bundle;
                }
                registration.found.push(claim.slug.clone());
                self.claims
                    .entry(claim.slug.clone())
                    .or_default()
                    .push(claim);
            }
            for folder in found.marketplaces {
                registration.marketplaces.push(folder.display().to_string());
            }
        }
    }

    /// The slugs that directories claim.
    pub fn slugs(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(Slug::as_str)
    }

    /// The locations of the registered indexes, then of the marketplaces in registered directories.
    pub fn indexes(&self) -> impl Iterator<Item = &str> {
        let registered = self
            .in_state(RegistrationState::Index)
            .map(|entry| entry.location.as_str());
        let found = self.registrations.iter().flat_map(|it| &it.marketplaces);
        registered.chain(found.map(String::as_str))
    }

    /// The drop-in entry for a slug that would have decided its directory, had that not been gone.
    pub fn skipped(&self, slug: &str) -> Option<&Registration> {
        let best = self.best_claims(slug);
        let is_decided = best.iter().any(|claim| claim.rank == ClaimRank::Direct);
        let mut missing = self.in_state(RegistrationState::Missing);
        missing.find(|entry| !is_decided && entry.slug.as_deref() == Some(slug))
    }

    fn in_state(&self, state: RegistrationState) -> impl Iterator<Item = &Registration> {
        let all = self.registrations.iter();
        all.filter(move |entry| entry.state == state)
    }

    /// The directory of a slug. Two claims of equal rank are an error, unless their files are the same.
    pub fn find(&self, slug: &str) -> Result<Option<&SlugClaim>> {
        let claims = self.best_claims(slug);
        let Some((first, others)) = claims.split_first() else {
            return Ok(None);
        };
        let Some(rival) = others.iter().find(|other| !self.are_one(first, other)) else {
            return Ok(Some(first));
        };
        let hint = match first.rank {
            ClaimRank::Direct => {
                "remove one of the two registrations; `agent registry list` shows them"
            }
            ClaimRank::Found | ClaimRank::FoundInHiddenFolder => {
                "choose one with `agent registry add DIR`"
            }
        };
        let (first, rival) = (first.path.display(), rival.path.display());
        let message = format!("two bundles claim the slug `{slug}`: {first} and {rival}");
        Err(Error::invalid(message).with_hint(hint))
    }

    /// Like [`Registry::find`], for an agent that came from `folder`.
    ///
    /// Copies that were identical at install may have parted since, and the agent stays with its own.
    pub fn find_from(&self, slug: &str, folder: &Path) -> Result<Option<&SlugClaim>> {
        let mut claims = self.best_claims(slug).into_iter();
        match claims.find(|claim| claim.rank != ClaimRank::Direct && claim.path == folder) {
            Some(own) => Ok(Some(own)),
            None => self.find(slug),
        }
    }

    fn best_claims(&self, slug: &str) -> Vec<&SlugClaim> {
        let claims = self.claims.get(slug).map_or(&[][..], Vec::as_slice);
        let best = claims.iter().map(|claim| claim.rank).min();
        claims
            .iter()
            .filter(|claim| Some(claim.rank) == best)
            .collect()
    }

    fn are_one(&self, one: &SlugClaim, other: &SlugClaim) -> bool {
        if Homes::resolved(&one.path) == Homes::resolved(&other.path) {
            return true;
        }
        // Most namesakes differ in their manifests, which have been read already.
        one.identity.as_ref().ok() == other.identity.as_ref().ok()
            && have_same_files(&one.path, &other.path, &self.limits)
    }
}
