//! From an argument to bundles: an address, a registered slug, or an entry or group of an index.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::bundle::slugify;
use crate::error::{Error, Result, did_you_mean};
use crate::plan::context::Context;
use crate::plan::request::{Candidate, Request};
use crate::registry::Index;
use crate::source::{Place, Source};
use crate::store::{Homes, Origin, Record};

/// The bundles that an argument names: one, or the members of a group.
pub fn bundles(context: &Context<'_>, argument: &str) -> Result<Vec<Request>> {
    find(context, argument)?.ok_or_else(|| unknown(context, "bundle", argument))
}

/// Like [`bundles`], but none if the argument names nothing.
pub(super) fn find(context: &Context<'_>, argument: &str) -> Result<Option<Vec<Request>>> {
    if Source::is_address(argument) {
        return Ok(Some(vec![addressed(context, argument)?]));
    }
    let (name, version) = split_version(argument);
    let registry = context.registry()?;
    if version.is_none()
        && let Ok(slug) = slugify(name)
        && let Some(claim) = registry.find(&slug)?
    {
        return Ok(Some(vec![Request::claimed(&slug, claim)]));
    }
    let mut unreachable = None;
    for location in registry.indexes() {
        match context.index(location) {
            Ok(index) => {
                if let Some(requests) = find_in_index(&index, location, argument) {
                    return Ok(Some(requests));
                }
            }
            Err(error) => unreachable = Some(error),
        }
    }
    if Path::new(argument).exists() {
        return Ok(Some(vec![addressed(context, &format!("./{argument}"))?]));
    }
    match unreachable {
        Some(error) => Err(error.about(format!("looking for `{argument}`"))),
        None => Ok(None),
    }
}

fn find_in_index(index: &Index, location: &str, argument: &str) -> Option<Vec<Request>> {
    let (name, _) = split_version(argument);
    if index.key(name).is_some() {
        return Some(vec![index_entry(index, location, argument)]);
    }
    let members = index.group(name)?.iter();
    Some(
        members
            .map(|member| index_entry(index, location, member))
            .collect(),
    )
}

fn index_entry(index: &Index, location: &str, written: &str) -> Request {
    let (name, version) = split_version(written);
    Request::indexed(location, index.key(name).unwrap_or(name), version)
}

fn split_version(written: &str) -> (&str, Option<&str>) {
    match written.split_once('@') {
        Some((name, version)) => (name, Some(version)),
        None => (written, None),
    }
}

/// The bundle at a path or URL that the operator typed, and so trusts with a token.
pub(super) fn addressed(context: &Context<'_>, argument: &str) -> Result<Request> {
    let mut source = Source::parse(argument)?;
    if let Place::Path(path) = &mut source.place {
        *path = Homes::as_typed(path)?;
    }
    context.sources.credentials.trust(&source);
    let address = match source.local_path() {
        Some(path) => path.display().to_string(),
        None => source.to_string(),
    };
    Ok(Request::of(Origin {
        address,
        ..Origin::default()
    }))
}

/// Every registered bundle, or why its slug cannot be used.
pub fn all_bundles(context: &Context<'_>) -> Result<Vec<Candidate>> {
    let registry = context.registry()?;
    let mut all = Vec::new();
    for slug in registry.slugs() {
        if let Some(claim) = registry.find(slug).transpose() {
            all.push(Candidate {
                name: slug.to_owned(),
                request: claim.map(|claim| Request::claimed(slug, claim)),
            });
        }
    }
    let mut taken: HashSet<String> = registry.slugs().map(str::to_owned).collect();
    for location in registry.indexes() {
        let index = match context.index(location) {
            Ok(index) => index,
            Err(error) => {
                all.push(Candidate {
                    name: location.to_owned(),
                    request: Err(error),
                });
                continue;
            }
        };
        for key in index.keys() {
            if let Ok(slug) = slugify(key)
                && taken.insert(slug.clone())
            {
                all.push(Candidate {
                    name: slug,
                    request: Ok(Request::indexed(location, key, None)),
                });
            }
        }
    }
    Ok(all)
}

/// The registered bundles that have no agent yet.
pub fn not_installed(context: &Context<'_>) -> Result<Vec<Candidate>> {
    let mut taken = HashSet::new();
    for record in context.store.ledger.agents()? {
        taken.extend(record.origin.key().and_then(|key| slugify(key).ok()));
        taken.insert(record.identity.bundle_slug);
    }
    let mut candidates = all_bundles(context)?;
    candidates.retain(|candidate| !taken.contains(&candidate.name));
    Ok(candidates)
}

/// The bundle that an agent follows: its URL, else the registered bundle of its bundle slug, else
/// the directory that it last came from.
pub fn usual_request(context: &Context<'_>, record: &Record) -> Result<Request> {
    let slug = &record.identity.bundle_slug;
    if !record.origin.is_url()
        && let Some(claim) = context.registry()?.find(slug)?
    {
        // A plain directory has only the slug that it was given, which some real bundle may have too.
        let is_plain = record.identity.manifest.is_none();
        if !is_plain || matches!(claim.identity, Ok(None)) {
            return Ok(Request::claimed(slug, claim));
        }
    }
    Ok(Request::of(record.origin.clone()))
}

/// The slugs of the installed agents and of the bundles in registered directories.
pub fn known_slugs(context: &Context<'_>) -> Vec<String> {
    let mut slugs = BTreeSet::new();
    for record in context.store.ledger.agents().unwrap_or_default() {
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
        known.extend(index.keys().map(str::to_owned));
    }
    let fallback = if known.is_empty() {
        "give a bundle's path, or register a directory of bundles: agent registry add DIR"
    } else {
        "`agent list` shows the installed agents, and `agent registry list` the bundles"
    };
    let typed = slugify(argument).unwrap_or_default();
    let near = did_you_mean(&typed, known.iter().map(String::as_str));
    let error = Error::not_found(format!("no {what} is called `{argument}`"));
    error.with_hint(near.unwrap_or_else(|| fallback.to_owned()))
}
