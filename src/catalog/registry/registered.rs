//! The registry: all that is registered, and the directory that each slug leads to.

use std::collections::BTreeMap;
use std::path::Path;

use super::manifests::ManifestCache;
use super::registration::{self, Registration, RegistrationState};
use super::search::{ClaimRank, SlugClaim, search};
use super::survey::SurveyRules;
use crate::bundle::have_same_files;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::store::{Homes, ScratchFolder};
use crate::tree::Slug;
use crate::wording::PROGRAM;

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
    pub fn load(
        added: Vec<String>,
        homes: &Homes,
        scratch: &ScratchFolder,
        limits: &Limits,
        rules: &SurveyRules,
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
            registry.search_roots(&mut manifests, rules);
            manifests.save();
        }
        registry
    }

    fn search_roots(&mut self, manifests: &mut ManifestCache<'_>, rules: &SurveyRules) {
        for registration in &mut self.registrations {
            if registration.state != RegistrationState::Root {
                continue;
            }
            let named = registration.slug.as_ref();
            let found = search(&registration.location, named, manifests, rules);
            for claim in found.claims {
                if claim.rank == ClaimRank::Direct {
                    registration.state = RegistrationState::Bundle;
                }
                if claim.rank != ClaimRank::LeftOut {
                    registration.found.push(claim.slug.clone());
                }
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
        let slugs = self.claims.keys().map(Slug::as_str);
        slugs.filter(|slug| !self.best_claims(slug).is_empty())
    }

    /// The locations of the registered indexes, then of the marketplaces in registered directories.
    pub fn indexes(&self) -> impl Iterator<Item = &str> {
        let registered = self
            .in_state(RegistrationState::Index)
            .map(|entry| entry.location.as_str());
        let found = self.registrations.iter().flat_map(|it| &it.marketplaces);
        registered.chain(found.map(String::as_str))
    }

    /// The registered directories that can be read as collections, for what they hold but do not offer.
    pub fn directories(&self) -> impl Iterator<Item = &str> {
        let states = [RegistrationState::Root, RegistrationState::Bundle].into_iter();
        let entries = states.flat_map(|state| self.in_state(state));
        let locations = entries.map(|entry| entry.location.as_str());
        locations.filter(|location| Path::new(location).is_dir())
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
                format!("remove one of the two registrations; `{PROGRAM} registry list` shows them")
            }
            _ => format!("choose one with `{PROGRAM} registry add DIR`"),
        };
        let (first, rival) = (first.path.display(), rival.path.display());
        let message = format!("two bundles claim the slug `{slug}`: {first} and {rival}");
        Err(Error::invalid(message).with_hint(hint))
    }

    /// Like [`Registry::find`], for an agent that came from `folder`.
    ///
    /// Of several copies or builds the agent stays with its own, unless another is registered directly.
    pub fn find_from(&self, slug: &str, folder: &Path) -> Result<Option<&SlugClaim>> {
        let claims = self.claims.get(slug).map_or(&[][..], Vec::as_slice);
        let is_decided = claims.iter().any(|claim| claim.rank == ClaimRank::Direct);
        match claims.iter().find(|claim| claim.path == folder) {
            Some(own) if !is_decided => Ok(Some(own)),
            _ => self.find(slug),
        }
    }

    fn best_claims(&self, slug: &str) -> Vec<&SlugClaim> {
        let claims = self.claims.get(slug).map_or(&[][..], Vec::as_slice);
        let best = claims.iter().map(|claim| claim.rank).min();
        claims
            .iter()
            .filter(|claim| Some(claim.rank) == best && claim.rank != ClaimRank::LeftOut)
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
