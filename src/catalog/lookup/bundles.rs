//! From an argument to bundles: an address, a registered slug, or an entry or group of an index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::bundle::{BundleKind, Identity};
use crate::catalog::BundleRequest;
use crate::catalog::Session;
use crate::catalog::moves;
use crate::catalog::registry::{EntryRank, Index, IndexEntry, SlugClaim, is_same_project};
use crate::catalog::request::without_login;
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::source::{GitRef, Source, SourcePlace};
use crate::store::{Homes, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// The bundles that an argument names: one, or the members of a group.
pub fn bundles(session: &Session<'_>, argument: &str) -> Result<Vec<BundleRequest>> {
    find(session, argument)?.ok_or_else(|| unknown(session, "bundle", argument))
}

/// Like [`bundles`], but none if the argument names nothing.
pub(super) fn find(session: &Session<'_>, argument: &str) -> Result<Option<Vec<BundleRequest>>> {
    if Source::is_address(argument) {
        return Ok(Some(vec![addressed(session, argument)?]));
    }
    let (name, suffix) = split_version(argument);
    let registry = session.registry()?;
    if suffix.is_none()
        && let Ok(slug) = Slug::new(name)
        && let Some(claim) = registry.find(&slug)?
    {
        return Ok(Some(vec![BundleRequest::claimed(claim)]));
    }
    let mut indexes = Vec::new();
    let mut unreachable = None;
    for location in registry.indexes() {
        match session.index(location) {
            Ok(index) => indexes.push(index),
            Err(error) => unreachable = Some(error),
        }
    }
    if let Some(requests) = find_in_indexes(&indexes, name, suffix)? {
        return Ok(Some(requests));
    }
    if Path::new(argument).exists() {
        return Ok(Some(vec![addressed(session, &format!("./{argument}"))?]));
    }
    // What a directory holds but does not offer can still be asked for by name.
    for index in registry.directories().flat_map(|it| session.index(it)) {
        if let Some(entry) = index.find(name).filter(|_| suffix.is_none()) {
            return Ok(Some(vec![BundleRequest::of_entry(entry, None)?]));
        }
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
) -> Result<Option<Vec<BundleRequest>>> {
    let is_named = |index: &&Arc<Index>| suffix.is_some() && index.name() == suffix;
    let markets = Vec::from_iter(indexes.iter().filter(is_named).cloned());
    if let Some(first) = markets.first() {
        check_in_one_marketplace(&markets, name)?;
        let market = markets.iter().find(|market| market.listed(name).is_ok());
        let entry = market.unwrap_or(first).listed(name)?;
        return Ok(Some(vec![BundleRequest::of_entry(entry, None)?]));
    }
    // What one index has only as a fixture, say, must not hide what a later one offers.
    let is_left_out = |entry: &IndexEntry| entry.reach > EntryRank::Elsewhere;
    let mut ranked = Vec::from_iter(indexes);
    ranked.sort_by_key(|index| index.find(name).is_some_and(is_left_out));
    for index in ranked {
        if let Some(entry) = index.find(name) {
            if suffix.is_none() && entry.definition.is_some() {
                check_in_one_marketplace(indexes, name)?;
            }
            return Ok(Some(vec![BundleRequest::of_entry(entry, suffix)?]));
        }
        if let Some(members) = index.group(name) {
            let requests = members.iter().map(|member| group_member(index, member));
            return Ok(Some(requests.collect()));
        }
    }
    Ok(None)
}

/// Anyone may give a plugin or a marketplace any name, so the order of registration must not choose a source.
fn check_in_one_marketplace(indexes: &[Arc<Index>], name: &str) -> Result<()> {
    let mut markets = BTreeMap::new();
    for index in indexes.iter().filter(|index| index.name().is_some()) {
        if let Ok(entry) = index.listed(name) {
            let file = entry.listed_in.as_ref().map(BundleRequest::address_of);
            markets.entry(file).or_insert(index);
        }
    }
    if markets.len() < 2 {
        return Ok(());
    }
    let names = BTreeSet::from_iter(markets.values().filter_map(|index| index.name()));
    let choices = match names.len() == markets.len() {
        true => Vec::from_iter(names.iter().map(|market| format!("{name}@{market}"))),
        false => Vec::from_iter(
            markets
                .values()
                .map(|it| format!("{} --pick {name}", it.source)),
        ),
    };
    let error = Error::new(format!("`{name}` is in more than one marketplace"));
    Err(error.with_hint(format!("name one of: {}", choices.join(", "))))
}

/// The skill or plugin that a copy with this identity may come from, wherever a registered source has or had it.
pub fn registered_like(session: &Session<'_>, copy: &Identity) -> Result<Option<BundleRequest>> {
    let registry = session.registry()?;
    let is_of_kind =
        |claim: &&SlugClaim| matches!(&claim.identity, Ok(Some(it)) if it.kind == copy.kind);
    if let Some(claim) = registry.find(&copy.bundle_slug)?.filter(is_of_kind) {
        return Ok(Some(BundleRequest::claimed(claim)));
    }
    let locations = registry.indexes().chain(registry.directories());
    let indexes = Vec::from_iter(locations.flat_map(|location| session.index(location)));
    let entries = indexes
        .iter()
        .filter_map(|it| it.find_of_kind(&copy.bundle_slug, copy.kind));
    let best = entries.min_by_key(|entry| entry.reach);
    if best.is_none_or(IndexEntry::is_byproduct) && copy.kind == BundleKind::Skill {
        let removed =
            |it: &Arc<Index>| moves::removed_skill(session, &it.source, &copy.bundle_slug);
        if let Some(request) = indexes.iter().find_map(removed) {
            return Ok(Some(request));
        }
    }
    best.map(|entry| BundleRequest::of_entry(entry, None))
        .transpose()
}

fn group_member(index: &Index, written: &str) -> BundleRequest {
    let (name, version) = split_version(written);
    let key = index.listed(name).map_or(name, |entry| &entry.name);
    BundleRequest::indexed(&index.source, key, version)
}

fn split_version(written: &str) -> (&str, Option<&str>) {
    match written.split_once('@') {
        Some((name, version)) => (name, Some(version)),
        None => (written, None),
    }
}

/// The bundle at a path or URL that the operator typed, and so trusts with a token.
pub(super) fn addressed(session: &Session<'_>, argument: &str) -> Result<BundleRequest> {
    let mut source = match Source::parse_argument(argument) {
        Ok(source) => source,
        Err(error) => return skill_after_range(session, argument).ok_or(error)?,
    };
    if let SourcePlace::Path(path) = &mut source.place {
        *path = Homes::as_typed(path)?;
    }
    session.sources.credentials.trust(&source);
    let source = session.sources.discover(source)?;
    if source.is_skill_of_site() {
        let index = source.root();
        return Ok(BundleRequest::indexed(&index, &source.inside, None));
    }
    let skill = skill_after_at_sign(session, &source);
    skill.unwrap_or_else(|| Ok(BundleRequest::of_source(&source)))
}

/// `npx skills` writes `owner/repo@SKILL` and `owner/repo#REF@SKILL`. A ref of that very name comes first.
fn skill_after_at_sign(session: &Session<'_>, source: &Source) -> Option<Result<BundleRequest>> {
    let Some(GitRef::Name(written)) = source.reference() else {
        return None;
    };
    session
        .sources
        .resolve(source)
        .err()
        .filter(|error| error.kind != ErrorKind::Unreachable)?;
    let (reference, name) = written.rsplit_once('@').unwrap_or(("", written));
    let mut repository = source.clone();
    if let SourcePlace::Git { reference: own, .. } = &mut repository.place {
        *own = GitRef::parse(reference);
    }
    skill_in(session, &repository, name)
}

/// With a range for its `REF`, `owner/repo#REF@SKILL` is no address by itself.
fn skill_after_range(session: &Session<'_>, argument: &str) -> Option<Result<BundleRequest>> {
    let (repository, name) = argument.rsplit_once('@')?;
    let has_range = |it: &Source| matches!(it.reference(), Some(GitRef::Range(_)));
    let repository = Source::parse_argument(repository).ok().filter(has_range)?;
    session.sources.credentials.trust(&repository);
    skill_in(session, &repository, name)
}

fn skill_in(
    session: &Session<'_>,
    repository: &Source,
    name: &str,
) -> Option<Result<BundleRequest>> {
    let index = session.index(&repository.to_string()).ok()?;
    let entry = index.find_skill(name).or_else(|| index.find(name))?;
    Some(BundleRequest::of_entry(entry, None))
}

/// The bundle that an agent follows: its URL, else the registered bundle of its bundle slug, else
/// the directory that it last came from.
pub fn usual_request(session: &Session<'_>, record: &Record) -> Result<BundleRequest> {
    let slug = &record.identity().bundle_slug;
    // A URL says itself where the bundle is, and so does a project's lock.
    if let (Some(path), None) = (record.origin().path(), session.store.homes.project())
        && let Some(claim) = session.registry()?.find_from(slug, path)?
    {
        // A plain directory has only the slug that it was given, which some real bundle may have too.
        let is_plain = record.identity().manifest.is_none();
        if !is_plain || matches!(claim.identity, Ok(None)) {
            return Ok(BundleRequest::claimed(claim));
        }
    }
    let mut origin = record.origin().clone();
    if let Some(address) = registered_ref(session, record)? {
        origin.address = address.into();
    }
    Ok(BundleRequest::of(origin))
}

/// The project that an agent of the home follows, at whichever ref it is registered now.
fn registered_ref(session: &Session<'_>, record: &Record) -> Result<Option<String>> {
    let address = &record.origin().address;
    if record.origin().pins().is_none() || session.store.homes.project().is_some() {
        return Ok(None);
    }
    let mut refs: Vec<String> = session.registry()?.indexes().map(without_login).collect();
    refs.retain(|location| is_same_project(location, address));
    if refs.contains(&address.to_string()) {
        return Ok(None);
    }
    Ok(refs.pop())
}

/// The slugs of the installed agents and of the bundles in registered directories.
pub fn known_slugs(session: &Session<'_>) -> Vec<String> {
    let mut slugs = BTreeSet::new();
    for record in session.store.records.all().unwrap_or_default() {
        slugs.insert(record.slug.to_string());
    }
    if let Ok(registry) = session.registry() {
        slugs.extend(registry.slugs().map(str::to_owned));
    }
    slugs.into_iter().collect()
}

/// The error for an argument that names nothing. `what` is what it should have named.
pub(super) fn unknown(session: &Session<'_>, what: &str, argument: &str) -> Error {
    let mut known = known_slugs(session);
    for index in session.loaded_indexes() {
        known.extend(index.entries().map(|entry| entry.name.clone()));
    }
    let fallback = if known.is_empty() {
        format!(
            "give a bundle's path, or register a directory of bundles: {PROGRAM} registry add DIR"
        )
    } else {
        format!(
            "`{PROGRAM} list` shows the installed agents, and `{PROGRAM} registry list` the bundles"
        )
    };
    let typed = Slug::new(argument).ok();
    let near = did_you_mean(
        typed.as_deref().unwrap_or(argument),
        known.iter().map(String::as_str),
    );
    let error = Error::not_found(format!("no {what} is called `{argument}`"));
    error.with_hint(near.unwrap_or_else(|| fallback.to_owned()))
}
