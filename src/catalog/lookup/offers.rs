//! The bundles that the registry offers, and which of them have no agent yet.

use std::collections::HashSet;
use std::sync::Arc;

use crate::bundle::BundleKind;
use crate::catalog::Session;
use crate::catalog::registry::{EntryRank, Index, SlugClaim};
use crate::catalog::{BundleRequest, InstallCandidate};
use crate::catalog::{fetch, namesake};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::store::Record;
use crate::tree::Slug;

/// Every registered bundle that installing all takes, or why its slug cannot be used.
pub fn all_bundles(session: &Session<'_>) -> Result<Vec<InstallCandidate>> {
    let offers = offers(session, EntryRank::is_own)?;
    Ok(offers.into_iter().map(|offer| offer.candidate).collect())
}

/// A registered bundle, with what is known of it before it is fetched.
pub struct OfferedBundle {
    pub candidate: InstallCandidate,
    pub kind: Option<BundleKind>,
    pub version: Option<String>,
}

/// Every registered bundle, with those that are installed only by name.
pub fn offered_bundles(session: &Session<'_>) -> Result<Vec<OfferedBundle>> {
    offers(session, EntryRank::is_offered)
}

fn offers(session: &Session<'_>, is_wanted: fn(EntryRank) -> bool) -> Result<Vec<OfferedBundle>> {
    let registry = session.registry()?;
    let mut all = Vec::new();
    for slug in registry.slugs() {
        match registry.find(slug) {
            Ok(claim) => all.extend(claim.map(OfferedBundle::of_claim)),
            Err(error) => all.push(OfferedBundle::failed(slug, error)),
        }
    }
    let mut taken: HashSet<String> = registry.slugs().map(str::to_owned).collect();
    for location in registry.indexes() {
        let index = match session.index(location) {
            Ok(index) => index,
            Err(error) => {
                all.push(OfferedBundle::failed(location, error));
                continue;
            }
        };
        for entry in index.entries() {
            if is_wanted(entry.reach) && taken.insert(entry.slug.to_string()) {
                all.push(OfferedBundle {
                    candidate: entry.into(),
                    kind: entry.kind,
                    version: entry.newest_version(),
                });
            }
        }
        for (path, error) in index.missing_parts(&Vec::from_iter(index.own_entries())) {
            all.push(OfferedBundle::failed(&format!("{path}/"), error));
        }
    }
    Ok(all)
}

impl OfferedBundle {
    fn of_claim(claim: &SlugClaim) -> OfferedBundle {
        let identity = match &claim.identity {
            Ok(identity) => identity.as_ref(),
            Err(error) => return OfferedBundle::failed(&claim.slug, error.clone()),
        };
        OfferedBundle {
            candidate: BundleRequest::claimed(claim).into(),
            kind: Some(identity.map_or(BundleKind::Plain, |identity| identity.kind)),
            version: identity.and_then(|identity| identity.version.clone()),
        }
    }

    fn failed(name: &str, error: Error) -> OfferedBundle {
        OfferedBundle {
            candidate: InstallCandidate {
                name: name.to_owned(),
                request: Err(error),
            },
            kind: None,
            version: None,
        }
    }
}

/// The registered bundles that have no agent yet.
pub fn not_installed(session: &Session<'_>) -> Result<Vec<InstallCandidate>> {
    without_installed(session, all_bundles(session)?)
}

pub(super) fn without_installed(
    session: &Session<'_>,
    mut candidates: Vec<InstallCandidate>,
) -> Result<Vec<InstallCandidate>> {
    let indexes = session.loaded_indexes();
    let mut slugs: HashSet<Slug> = HashSet::new();
    let mut addresses = HashSet::new();
    for record in session.store.records.all()? {
        if let Some(key) = record.origin().key() {
            slugs.extend(Slug::new(key).ok());
            // Its entry may have been renamed since.
            let entries = indexes.iter().filter_map(|index| index.listed(key).ok());
            slugs.extend(entries.map(|entry| entry.slug.clone()));
        } else {
            addresses.insert(record.origin().address.clone());
        }
        if !leaves_name_free(session, &record, &candidates) {
            slugs.insert(record.reconciled.identity.bundle_slug);
        }
    }
    candidates.retain(|candidate| {
        // An agent follows its address even if the bundle there has another slug by now.
        let is_followed = |BundleRequest { origin, .. }: &BundleRequest| {
            origin.entry.is_none() && addresses.contains(&origin.address)
        };
        !slugs.contains(candidate.name.as_str())
            && !candidate.request.as_ref().is_ok_and(is_followed)
    });
    without_renamed(session, candidates)
}

/// Drops the candidates that an agent follows under a former name, or will once it is upgraded.
pub(super) fn without_renamed(
    session: &Session<'_>,
    mut candidates: Vec<InstallCandidate>,
) -> Result<Vec<InstallCandidate>> {
    let indexes = session.loaded_indexes();
    for record in session.store.records.all()? {
        let origin = record.origin();
        let Ok(source) = Source::parse(&origin.address) else {
            continue;
        };
        let lacks_it = |index: &Arc<Index>| match (source.path_in(&index.source), origin.key()) {
            (Some(_), Some(key)) => index.listed(key).is_err(),
            (Some(folder), None) => index.find(&format!("./{folder}")).is_none(),
            (None, _) => false,
        };
        let mut followed = origin.clone();
        // A bundle that cannot be read is reported when its agent is upgraded.
        if !candidates.is_empty()
            && (origin.path().is_some_and(|it| !it.exists()) || indexes.iter().any(lacks_it))
            && let Ok(target) = fetch::target(session, &BundleRequest::of(origin.clone()), &record)
        {
            followed = target.provenance.origin;
        }
        candidates.retain(|candidate| {
            let request = candidate.request.as_ref();
            candidate.name == record.slug.as_str()
                || !request.is_ok_and(|it| it.origin.is_same_source(&followed))
        });
    }
    Ok(candidates)
}

/// Whether an agent under a slug of its own shares only a name with the candidate of that name.
fn leaves_name_free(
    session: &Session<'_>,
    record: &Record,
    candidates: &[InstallCandidate],
) -> bool {
    let name = record.identity().bundle_slug.as_str();
    if record.is_renamed()
        && let Some(candidate) = candidates.iter().find(|candidate| candidate.name == name)
        && let Ok(request) = &candidate.request
    {
        return matches!(namesake::is_namesake(session, record, request), Ok(true));
    }
    false
}
