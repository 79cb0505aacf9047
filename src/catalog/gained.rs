//! The bundles that a collection has gained since it was registered.
//!
//! Registering a collection trusts what it holds at that time. Nobody has chosen a bundle that comes later, so its
//! risks are judged like those of an upgrade.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::catalog::Session;
use crate::catalog::registry::{Registration, RegistrationState, split_pattern};
use crate::catalog::request::{InstallCandidate, without_login};
use crate::error::Result;
use crate::risk::place_of;
use crate::store::Record;
use crate::tree::Slug;

/// The names of the candidates that no registration vouches for.
pub fn among(session: &Session<'_>, candidates: &[InstallCandidate]) -> Result<Vec<String>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let agents = session.store.records.all()?;
    // Where two registrations offer one slug, both must vouch for it.
    let mut is_trusted: HashMap<String, bool> = HashMap::new();
    for registration in &session.registry()?.registrations {
        let slugs = offered_by(session, registration);
        let first = session.store.ledger.first_offer(&registration.location)?;
        // A drop-in file leaves no note, so it is trusted only until its first agent is installed.
        let is_fresh = first.is_none() && !is_in_use(registration, &slugs, &agents);
        let first: HashSet<String> = first.into_iter().flatten().collect();
        for slug in slugs {
            let vouches = is_fresh || first.contains(&slug);
            *is_trusted.entry(slug).or_insert(true) &= vouches;
        }
    }
    let is_gained = |name: &String| {
        !Slug::new(name).is_ok_and(|slug| is_trusted.get(slug.as_str()) == Some(&true))
    };
    let names = candidates.iter().map(|candidate| candidate.name.clone());
    Ok(names.filter(is_gained).collect())
}

/// The slugs that installing all would take from a registration. An index that cannot be read offers none.
pub fn offered_by(session: &Session<'_>, registration: &Registration) -> Vec<String> {
    let mut slugs: Vec<String> = registration.found.iter().map(Slug::to_string).collect();
    let itself = (registration.state == RegistrationState::Index).then_some(&registration.location);
    let locations = registration.marketplaces.iter().chain(itself);
    for index in locations.filter_map(|location| session.index(location).ok()) {
        slugs.extend(index.own_entries().map(|entry| entry.slug.to_string()));
    }
    slugs
}

/// Whether any agent comes from this registration, which offers `slugs` now.
fn is_in_use(registration: &Registration, slugs: &[String], agents: &[Record]) -> bool {
    let location = without_login(&registration.location);
    let top = split_pattern(place_of(&location)).0;
    agents.iter().any(|agent| {
        let is_offered = slugs.contains(&agent.identity().bundle_slug.to_string());
        is_offered || Path::new(place_of(&agent.origin().address)).starts_with(top)
    })
}
