//! `registry add`, `remove` and `list`: where bundles are looked for.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{self, BundleKind};
use crate::catalog::lookup::{self, OfferedBundle};
use crate::catalog::registry::{PassedOver, Registration, RegistrationState, is_same_project};
use crate::catalog::{BundleRequest, Session, gained};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::store::Homes;
use crate::tree::Slug;
use crate::wording::PROGRAM;

#[derive(Debug, Serialize, JsonSchema)]
pub struct RegisteredBundle {
    pub slug: String,
    pub kind: Option<BundleKind>,
    pub version: Option<String>,
    pub source: Option<String>,
    /// Why the slug cannot be used.
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RegistryReport {
    pub registrations: Vec<Registration>,
    pub bundles: Vec<RegisteredBundle>,
}

/// A location that has been registered, as it is stored.
pub struct AddedLocation {
    pub location: String,
    /// How many bundles installing all would take from it.
    pub bundles: usize,
    pub passed_over: PassedOver,
}

/// Registers directories, collections or indexes, all or none.
pub fn add(session: &Session<'_>, arguments: &[String]) -> Result<Vec<AddedLocation>> {
    let mut locations = Vec::new();
    for argument in arguments {
        let location = location(session, argument)?;
        check_registrable(session, &location)?;
        locations.push(location);
    }
    let earlier = session.store.ledger.registrations()?;
    for location in &locations {
        session.store.ledger.register(location)?;
        drop_other_refs(session, location)?;
    }
    // A script may register the same location on every run, which must not approve what it has gained.
    for registration in &session.registry()?.registrations {
        let location = &registration.location;
        if locations.contains(location) && !earlier.contains(location) {
            let slugs = gained::offered_by(session, registration);
            session.store.ledger.note_first_offer(location, &slugs)?;
        }
    }
    if arguments.iter().any(|argument| has_login(argument)) {
        session.warn(format!(
            "a login is never stored; to use it in later runs, write the whole address in a file in {}",
            session.store.homes.drop_ins().display()
        ));
    }
    locations
        .into_iter()
        .map(|location| count_bundles(session, location))
        .collect()
}

/// A host follows a project at one ref, so registering another moves its agents there.
fn drop_other_refs(session: &Session<'_>, location: &str) -> Result<()> {
    let ledger = &session.store.ledger;
    for other in ledger.registrations()? {
        if other != location
            && is_same_project(&other, location)
            && session.index(location)?.is_project()
        {
            ledger.unregister(&other)?;
            session.warn(format!(
                "this replaces {other}; `{PROGRAM} upgrade --all` moves the project's agents"
            ));
        }
    }
    Ok(())
}

fn count_bundles(session: &Session<'_>, location: String) -> Result<AddedLocation> {
    let state = RegistrationState::of(&location);
    let mut index = None;
    if state == RegistrationState::Index || Path::new(&location).is_dir() {
        index = session.index(&location).ok();
    }
    let bundles = match &index {
        Some(index) if state == RegistrationState::Index => index.own_entries().count(),
        _ => bundles_below(session, &location)?,
    };
    let passed_over = index.map(|index| index.passed_over().clone());
    Ok(AddedLocation {
        location,
        bundles,
        passed_over: passed_over.unwrap_or_default(),
    })
}

fn bundles_below(session: &Session<'_>, location: &str) -> Result<usize> {
    let before_pattern = location
        .split(['*', '?', '[', '{'])
        .next()
        .unwrap_or_default();
    let candidates = lookup::all_bundles(session)?.into_iter();
    let requests = candidates.filter_map(|candidate| candidate.request.ok());
    Ok(requests
        .filter(|request| Path::new(&*request.origin.address).starts_with(before_pattern))
        .count())
}

/// An argument as the ledger stores it.
fn location(session: &Session<'_>, argument: &str) -> Result<String> {
    match Source::parse_argument(argument) {
        Ok(source) if argument.contains("://") || source.is_remote() => {
            session.sources.credentials.trust(&source);
            Ok(BundleRequest::address_of(
                &session.sources.discover(source)?,
            ))
        }
        Err(error) if argument.contains("://") => Err(error),
        _ => Ok(Homes::as_typed(Path::new(argument))?.display().to_string()),
    }
}

fn has_login(argument: &str) -> bool {
    url::Url::parse(argument).is_ok_and(|url| url.authority().contains('@'))
}

fn check_registrable(session: &Session<'_>, location: &str) -> Result<()> {
    match RegistrationState::of(location) {
        RegistrationState::Missing => Err(Error::not_found(format!(
            "{location} does not exist; nothing was registered"
        ))
        .with_hint("give a bundle, a directory of bundles, or an index")),
        RegistrationState::Index => check_index(session, location),
        RegistrationState::Bundle | RegistrationState::Root => {
            let path = Path::new(location);
            let candidate = || bundle::BundleCandidate::new(path, &session.store.config.limits);
            if !path.is_file() || matches!(candidate().identify(), Ok(Some(_))) {
                return Ok(());
            }
            Err(Error::invalid(format!(
                "{location} is a file, and neither a bundle nor an index"
            ))
            .with_hint("register a directory, an archive, a repository or an index"))
        }
    }
}

/// A file may list nothing for now, but a repository or archive with no bundle is a mistake.
fn check_index(session: &Session<'_>, location: &str) -> Result<()> {
    let index = session.index(location)?;
    if index.entries().next().is_some() || location.contains(".json") {
        return Ok(());
    }
    let error = Error::not_found(format!(
        "{location} holds no bundle; nothing was registered"
    ));
    Err(error.with_hint("files with no manifest can be installed directly, with --slug NAME"))
}

/// Removes a registration, given as it was added or by the slug of a directly registered bundle.
pub fn remove(session: &Session<'_>, argument: &str) -> Result<String> {
    let ledger = &session.store.ledger;
    let registry = session.registry()?;
    let mut meanings = vec![location(session, argument)?];
    if !Source::is_address(argument)
        && let Ok(slug) = Slug::new(argument)
        && let Ok(Some(claim)) = registry.find(&slug)
    {
        meanings.push(claim.path.display().to_string());
    }
    let added = ledger.registrations()?;
    if let Some(location) = meanings.iter().find(|location| added.contains(location)) {
        ledger.unregister(location)?;
        return Ok(location.clone());
    }
    let holder = registry.registrations.iter().find(|known| {
        meanings
            .iter()
            .any(|path| Path::new(path).starts_with(&known.location))
    });
    let hint = match holder {
        Some(holder) => format!(
            "it is found through {}, which {} registered",
            holder.location, holder.registered_by
        ),
        None => format!("`{PROGRAM} registry list` shows the registrations"),
    };
    Err(Error::not_found(format!(
        "`{argument}` was not registered with `{PROGRAM} registry add`"
    ))
    .with_hint(hint))
}

/// The registrations, and the bundles that they lead to.
pub fn list(session: &Session<'_>) -> Result<RegistryReport> {
    let offers = lookup::offered_bundles(session)?;
    Ok(RegistryReport {
        registrations: session.registry()?.registrations.clone(),
        bundles: offers.into_iter().map(row).collect(),
    })
}

fn row(offer: OfferedBundle) -> RegisteredBundle {
    let (source, error) = match offer.candidate.request {
        Ok(request) => (Some(request.origin.address.into()), None),
        Err(error) => (None, Some(error.to_string())),
    };
    RegisteredBundle {
        slug: offer.candidate.name,
        kind: offer.kind,
        version: offer.version,
        source,
        error,
    }
}
