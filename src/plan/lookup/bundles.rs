//! From an argument to bundles: an address, a registered slug, or an entry or group of an index.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::bundle::Kind;
use crate::error::{Error, Result, did_you_mean};
use crate::plan::context::Context;
use crate::plan::namesake;
use crate::plan::request::{Candidate, Request, without_login};
use crate::registry::{Claim, Index, Reach, is_same_project};
use crate::source::{Place, Source};
use crate::store::{Homes, Record};
use crate::tree::Slug;

/// The bundles that an argument names: one, or the members of a group.
pub fn bundles(context: &Context<'_>, argument: &str) -> Result<Vec<Request>> {
    find(context, argument)?.ok_or_else(|| unknown(context, "bundle", argument))
}

/// Like [`bundles`], but none if the argument names nothing.
pub(super) fn find(context: &Context<'_>, argument: &str) -> Result<Option<Vec<Request>>> {
    if Source::is_address(argument) {
        return Ok(Some(vec![addressed(context, argument)?]));
    }
    let (name, suffix) = split_version(argument);
    let registry = context.registry()?;
    if suffix.is_none()
        && let Ok(slug) = Slug::new(name)
        && let Some(claim) = registry.find(&slug)?
    {
        return Ok(Some(vec![Request::claimed(claim)]));
    }
    let mut indexes = Vec::new();
    let mut unreachable = None;
    for location in registry.indexes() {
        match context.index(location) {
            Ok(index) => indexes.push(index),
            Err(error) => unreachable = Some(error),
        }
    }
    if let Some(requests) = find_in_indexes(&indexes, name, suffix)? {
        return Ok(Some(requests));
    }
    if Path::new(argument).exists() {
        return Ok(Some(vec![addressed(context, &format!("./{argument}"))?]));
    }
    match unreachable {
        Some(error) => Err(error.about(format!("looking for `{argument}`"))),
        None => Ok(None),
    }
}

/// `suffix` is what follows an `@`: a marketplace's name, or else a version.
fn find_in_indexes(
    indexes: &[Arc<Index>],
    name: &str,
    suffix: Option<&str>,
) -> Result<Option<Vec<Request>>> {
    if suffix.is_some()
        && let Some(market) = indexes.iter().find(|index| index.name() == suffix)
    {
        return Ok(Some(vec![Request::of_entry(market.listed(name)?, None)?]));
    }
    for index in indexes {
        if let Some(entry) = index.find(name) {
            if suffix.is_none() && entry.definition.is_some() {
                check_in_one_marketplace(indexes, name)?;
            }
            return Ok(Some(vec![Request::of_entry(entry, suffix)?]));
        }
        if let Some(members) = index.group(name) {
            return Ok(Some(
                members
                    .iter()
                    .map(|member| group_member(index, member))
                    .collect(),
            ));
        }
    }
    Ok(None)
}

/// Anyone may give a plugin any name, so the order of registration must not choose its source.
fn check_in_one_marketplace(indexes: &[Arc<Index>], name: &str) -> Result<()> {
    let listing_it = indexes.iter().filter(|index| index.listed(name).is_ok());
    let markets: BTreeSet<&str> = listing_it.filter_map(|index| index.name()).collect();
    if markets.len() < 2 {
        return Ok(());
    }
    let names: Vec<String> = markets
        .iter()
        .map(|market| format!("{name}@{market}"))
        .collect();
    let error = Error::new(format!("`{name}` is in more than one marketplace"));
    Err(error.with_hint(format!("name one of: {}", names.join(", "))))
}

fn group_member(index: &Index, written: &str) -> Request {
    let (name, version) = split_version(written);
    let key = index.listed(name).map_or(name, |entry| &entry.name);
    Request::indexed(&index.source, key, version)
}

fn split_version(written: &str) -> (&str, Option<&str>) {
    match written.split_once('@') {
        Some((name, version)) => (name, Some(version)),
        None => (written, None),
    }
}

/// The bundle at a path or URL that the operator typed, and so trusts with a token.
pub(super) fn addressed(context: &Context<'_>, argument: &str) -> Result<Request> {
    let mut source = Source::parse_argument(argument)?;
    if let Place::Path(path) = &mut source.place {
        *path = Homes::as_typed(path)?;
    }
    context.sources.credentials.trust_typed(&source);
    Ok(Request::at(Request::address_of(&source)))
}

/// Every registered bundle that installing all takes, or why its slug cannot be used.
pub fn all_bundles(context: &Context<'_>) -> Result<Vec<Candidate>> {
    let offers = offers(context, Reach::is_own)?;
    Ok(offers.into_iter().map(|offer| offer.candidate).collect())
}

/// A registered bundle, with what is known of it before it is fetched.
pub struct Offer {
    pub candidate: Candidate,
    pub kind: Option<Kind>,
    pub version: Option<String>,
}

/// Every registered bundle, with those that are installed only by name.
pub fn offered_bundles(context: &Context<'_>) -> Result<Vec<Offer>> {
    offers(context, Reach::is_offered)
}

fn offers(context: &Context<'_>, is_wanted: fn(Reach) -> bool) -> Result<Vec<Offer>> {
    let registry = context.registry()?;
    let mut all = Vec::new();
    for slug in registry.slugs() {
        match registry.find(slug) {
            Ok(claim) => all.extend(claim.map(Offer::of_claim)),
            Err(error) => all.push(Offer::failed(slug, error)),
        }
    }
    let mut taken: HashSet<String> = registry.slugs().map(str::to_owned).collect();
    for location in registry.indexes() {
        let index = match context.index(location) {
            Ok(index) => index,
            Err(error) => {
                all.push(Offer::failed(location, error));
                continue;
            }
        };
        for entry in index.entries() {
            if is_wanted(entry.reach) && taken.insert(entry.slug.to_string()) {
                all.push(Offer {
                    candidate: entry.into(),
                    kind: entry.kind,
                    version: entry.newest_version(),
                });
            }
        }
    }
    Ok(all)
}

impl Offer {
    fn of_claim(claim: &Claim) -> Offer {
        let identity = match &claim.identity {
            Ok(identity) => identity.as_ref(),
            Err(error) => return Offer::failed(&claim.slug, error.clone()),
        };
        Offer {
            candidate: Request::claimed(claim).into(),
            kind: Some(identity.map_or(Kind::Plain, |identity| identity.kind)),
            version: identity.and_then(|identity| identity.version.clone()),
        }
    }

    fn failed(name: &str, error: Error) -> Offer {
        Offer {
            candidate: Candidate {
                name: name.to_owned(),
                request: Err(error),
            },
            kind: None,
            version: None,
        }
    }
}

/// The registered bundles that have no agent yet.
pub fn not_installed(context: &Context<'_>) -> Result<Vec<Candidate>> {
    let mut candidates = all_bundles(context)?;
    let indexes = context.loaded_indexes();
    let mut slugs: HashSet<Slug> = HashSet::new();
    let mut addresses = HashSet::new();
    for record in context.store.records.all()? {
        if let Some(key) = record.origin().key() {
            slugs.extend(Slug::new(key).ok());
            // Its entry may have been renamed since.
            let entries = indexes.iter().filter_map(|index| index.listed(key).ok());
            slugs.extend(entries.map(|entry| entry.slug.clone()));
        } else {
            addresses.insert(record.origin().address.clone());
        }
        if !leaves_name_free(context, &record, &candidates) {
            slugs.insert(record.reconciled.identity.bundle_slug);
        }
    }
    candidates.retain(|candidate| {
        // An agent follows its address even if the bundle there has another slug by now.
        let is_followed = |Request { origin, .. }: &Request| {
            origin.entry.is_none() && addresses.contains(&origin.address)
        };
        !slugs.contains(candidate.name.as_str())
            && !candidate.request.as_ref().is_ok_and(is_followed)
    });
    Ok(candidates)
}

/// Whether an agent under a slug of its own shares only a name with the candidate of that name.
fn leaves_name_free(context: &Context<'_>, record: &Record, candidates: &[Candidate]) -> bool {
    if !record.is_renamed() {
        return false;
    }
    let name = &record.identity().bundle_slug;
    match candidates
        .iter()
        .find(|candidate| candidate.name == name.as_str())
    {
        Some(Candidate {
            request: Ok(request),
            ..
        }) => {
            matches!(namesake::is_namesake(context, record, request), Ok(true))
        }
        _ => false,
    }
}

/// The bundle that an agent follows: its URL, else the registered bundle of its bundle slug, else
/// the directory that it last came from.
pub fn usual_request(context: &Context<'_>, record: &Record) -> Result<Request> {
    let slug = &record.identity().bundle_slug;
    // A URL says itself where the bundle is, and so does a project's lock.
    if let (Some(path), None) = (record.origin().path(), context.store.homes.project())
        && let Some(claim) = context.registry()?.find_from(slug, path)?
    {
        // A plain directory has only the slug that it was given, which some real bundle may have too.
        let is_plain = record.identity().manifest.is_none();
        if !is_plain || matches!(claim.identity, Ok(None)) {
            return Ok(Request::claimed(claim));
        }
    }
    let mut origin = record.origin().clone();
    if let Some(address) = registered_ref(context, record)? {
        origin.address = address.into();
    }
    Ok(Request::of(origin))
}

/// The project that an agent of the home follows, at whichever ref it is registered now.
fn registered_ref(context: &Context<'_>, record: &Record) -> Result<Option<String>> {
    let address = &record.origin().address;
    if record.origin().pins().is_none() || context.store.homes.project().is_some() {
        return Ok(None);
    }
    let mut refs: Vec<String> = context.registry()?.indexes().map(without_login).collect();
    refs.retain(|location| is_same_project(location, address));
    if refs.contains(&address.to_string()) {
        return Ok(None);
    }
    Ok(refs.pop())
}

/// The slugs of the installed agents and of the bundles in registered directories.
pub fn known_slugs(context: &Context<'_>) -> Vec<String> {
    let mut slugs = BTreeSet::new();
    for record in context.store.records.all().unwrap_or_default() {
        slugs.insert(record.slug.to_string());
    }
    if let Ok(registry) = context.registry() {
        slugs.extend(registry.slugs().map(str::to_owned));
    }
    slugs.into_iter().collect()
}

/// The error for an argument that names nothing. `what` is what it should have named.
pub(super) fn unknown(context: &Context<'_>, what: &str, argument: &str) -> Error {
    let mut known = known_slugs(context);
    for index in context.loaded_indexes() {
        known.extend(index.entries().map(|entry| entry.name.clone()));
    }
    let fallback = if known.is_empty() {
        "give a bundle's path, or register a directory of bundles: agent registry add DIR"
    } else {
        "`agent list` shows the installed agents, and `agent registry list` the bundles"
    };
    let typed = Slug::new(argument).ok();
    let near = did_you_mean(
        typed.as_deref().unwrap_or(argument),
        known.iter().map(String::as_str),
    );
    let error = Error::not_found(format!("no {what} is called `{argument}`"));
    error.with_hint(near.unwrap_or_else(|| fallback.to_owned()))
}
