//! From an argument to bundles: an address, a registered slug, or an entry or group of an index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::bundle::{BundleKind, Identity};
use crate::catalog::Session;
use crate::catalog::registry::{EntryRank, Index, IndexEntry, SlugClaim, is_same_project};
use crate::catalog::request::without_login;
use crate::catalog::{BundleRequest, InstallCandidate};
use crate::catalog::{fetch, moves, namesake};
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
    let mut source = Source::parse_argument(argument)?;
    if let SourcePlace::Path(path) = &mut source.place {
        *path = Homes::as_typed(path)?;
    }
    session.sources.credentials.trust_typed(&source);
    let source = session.sources.discover(source)?;
    if source.is_skill_of_site() {
        let index = source.with_inside(String::new());
        return Ok(BundleRequest::indexed(&index, &source.inside, None));
    }
    let skill = skill_after_at_sign(session, &source);
    skill.unwrap_or_else(|| Ok(BundleRequest::at(BundleRequest::address_of(&source))))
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
    let index = session.index(&repository.to_string()).ok()?;
    let entry = index.find_skill(name).or_else(|| index.find(name))?;
    Some(BundleRequest::of_entry(entry, None))
}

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
