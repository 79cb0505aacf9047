//! From an argument to a collection, and from names to the bundles that are picked from it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::{agents, offers};
use crate::bundle::Recognition;
use crate::bundle::plugin::{LAYOUT_FOLDERS, has_marketplace};
use crate::catalog::Session;
use crate::catalog::located::LocatedSource;
use crate::catalog::read;
use crate::catalog::registry::{EntryRank, Index, IndexEntry, manifest_endings};
use crate::catalog::{BundleRequest, InstallCandidate};
use crate::error::{Error, Result};
use crate::source::{ResolvedSource, Source};
use crate::store::Record;
use crate::wording::PROGRAM;

/// What a request leads to.
pub enum SourceContent {
    /// One bundle, or something that is no collection either.
    Bundle(Box<BundleRequest>),
    Collection(Arc<Index>),
}

/// Tells a collection from a bundle, without fetching the files of a repository's bundles.
///
/// What cannot be read is taken for a bundle, and fails as one.
pub fn content(session: &Session<'_>, mut request: BundleRequest) -> SourceContent {
    match as_collection(session, &mut request) {
        Some(index) => SourceContent::Collection(index),
        None => SourceContent::Bundle(Box::new(request)),
    }
}

/// The one bundle that a request for a whole source means. Beside a manifest, a marketplace says what that is.
pub fn published(session: &Session<'_>, request: BundleRequest) -> BundleRequest {
    // Looking into each folder of a repository here would keep them from sharing one fetch.
    if is_address_alone(&request)
        && Source::parse(&request.origin.address).is_ok_and(|source| source.inside.is_empty())
        && fetch_manifests(session, &request).is_ok_and(|(_, path)| has_marketplace(&path))
        && let Ok(index) = session.index(&request.origin.address)
    {
        return principal(&index).unwrap_or(request);
    }
    request
}

/// The bundle that a request means for an agent. Of a collection that is no bundle itself, it is the one of its name.
pub(super) fn for_agent(
    session: &Session<'_>,
    request: BundleRequest,
    record: &Record,
) -> BundleRequest {
    let identity = record.identity();
    if identity.manifest.is_some()
        && !request.origin.is_same_source(record.origin())
        && let Some(index) = as_collection(session, &mut request.clone())
        && index.principal().is_none()
        && let Some(entry) = index.find_of_kind(&identity.bundle_slug, identity.kind)
        && let Ok(own) = BundleRequest::of_entry(entry, None)
    {
        return own;
    }
    match record.origin().entry {
        Some(_) => published(session, request),
        None => request,
    }
}

/// The bundle that installing a collection with no pick takes, if it stands for one.
pub fn principal(index: &Index) -> Option<BundleRequest> {
    BundleRequest::of_entry(index.principal()?, None).ok()
}

/// The bundles that can be picked from inside a bundle, if there are any.
pub fn inside(session: &Session<'_>, request: &BundleRequest) -> Option<Arc<Index>> {
    // The bundle's own faults are reported when it is read.
    let index = index_of(session, request).ok()?;
    let index = with_files(session, &index).unwrap_or(index);
    let has_others = index.entries().any(|entry| entry.reach != EntryRank::Root);
    has_others.then_some(index)
}

/// A collection with its subagents, commands and rules, if it can be read whole.
pub fn with_files(session: &Session<'_>, index: &Index) -> Option<Arc<Index>> {
    let whole = session.index_with_files(&BundleRequest::address_of(&index.source));
    whole
        .inspect_err(|error| tracing::debug!("no single files: {error}"))
        .ok()
}

fn is_address_alone(request: &BundleRequest) -> bool {
    request.origin.entry.is_none() && request.slug.is_none()
}

/// If it finds a bundle's manifest instead, it keeps that identity in `request.known`.
fn as_collection(session: &Session<'_>, request: &mut BundleRequest) -> Option<Arc<Index>> {
    if !is_address_alone(request) {
        return None;
    }
    let (resolved, path) = fetch_manifests(session, request).ok()?;
    let has_marketplace = has_marketplace(&path);
    if !has_marketplace {
        let recognition = read::candidate(session, &resolved.source, &path).recognise();
        if let Recognition::Bundle(identity) = recognition.ok()? {
            request.known = Some(identity);
            return None;
        }
        if is_plugin_by_layout(session, &resolved) {
            return None;
        }
    }
    match session.index(&request.origin.address) {
        Ok(index) if index.entries().next().is_some() => Some(index),
        Ok(index) => with_files(session, &index).filter(|it| it.own_entries().next().is_some()),
        Err(error) if has_marketplace => {
            session.warn(error.to_string());
            None
        }
        Err(_) => None,
    }
}

/// Where at least the manifests of a request are. A folder of a repository is most likely one
/// bundle, so it is fetched whole.
fn fetch_manifests(
    session: &Session<'_>,
    request: &BundleRequest,
) -> Result<(ResolvedSource, PathBuf)> {
    let sources = &session.sources;
    let resolved = sources.resolve(&LocatedSource::of(session, request)?.source)?;
    let path = if resolved.commit().is_some() && resolved.source.inside.is_empty() {
        sources.manifests(&resolved, &manifest_endings())?.0
    } else {
        sources.checkout(&resolved)?.path
    };
    Ok((resolved, path))
}

fn is_plugin_by_layout(session: &Session<'_>, resolved: &ResolvedSource) -> bool {
    let sources = &session.sources;
    if resolved.commit().is_some() && resolved.source.inside.is_empty() {
        let mut folders = LAYOUT_FOLDERS
            .iter()
            .map(|folder| resolved.with_inside((*folder).to_owned()));
        if !folders.any(|folder| sources.tree_id(&folder).is_some()) {
            return false;
        }
    }
    let Ok(checkout) = sources.checkout(resolved) else {
        return false;
    };
    let identity = read::candidate(session, &resolved.source, &checkout.path).identify_by_layout();
    identity.is_some()
}

/// What an argument names, as something to pick from: a collection, a registered marketplace by
/// its name, or a bundle with others inside it.
pub fn collection(session: &Session<'_>, argument: &str) -> Result<Arc<Index>> {
    match agents::bundle(session, argument) {
        Ok(request) => index_of(session, &request),
        Err(error) => marketplace(session, argument).ok_or(error),
    }
}

fn index_of(session: &Session<'_>, request: &BundleRequest) -> Result<Arc<Index>> {
    if request.origin.entry.is_none() {
        return session.index(&request.origin.address);
    }
    let source = LocatedSource::of(session, request)?.source;
    session.index(&BundleRequest::address_of(&source))
}

/// The registered marketplace of this name.
pub fn marketplace(session: &Session<'_>, name: &str) -> Option<Arc<Index>> {
    if Source::is_address(name) {
        return None;
    }
    let locations = session.registry().ok()?.indexes();
    let mut indexes = locations.filter_map(|location| session.index(location).ok());
    indexes.find(|index| index.name() == Some(name))
}

/// The bundles of a collection with these names or paths. `*` stands for all that it offers.
pub fn pick(
    session: &Session<'_>,
    index: &Index,
    names: &[String],
) -> Result<Vec<InstallCandidate>> {
    // Single files are looked for only where the bundles give no answer.
    let is_answered = |name: &String| match name.trim() {
        "" | "*" => index.entries().next().is_some(),
        name => index.find(name).is_some(),
    };
    let whole = (!names.iter().all(is_answered))
        .then(|| with_files(session, index))
        .flatten();
    let index = whole.as_deref().unwrap_or(index);
    let mut picked: Vec<InstallCandidate> = Vec::new();
    for name in names {
        match name.trim() {
            "" => {}
            "*" => picked.extend(whole_offer(session, index, &index.outermost_entries())?),
            name => picked.push(match index.find(name) {
                Some(entry) => candidate(session, index, entry),
                None => InstallCandidate {
                    name: name.to_owned(),
                    request: Err(not_in(index, name)),
                },
            }),
        }
    }
    let mut seen = HashSet::new();
    picked.retain(|candidate| {
        let request = candidate.request.as_ref().ok();
        let address = request.map(|request| request.origin.address.clone());
        seen.insert((candidate.name.clone(), address))
    });
    Ok(picked)
}

/// The candidates for `entries`, which stand for all of a collection, and a failure for each part that is missing.
pub(super) fn whole_offer(
    session: &Session<'_>,
    index: &Index,
    entries: &[&IndexEntry],
) -> Result<Vec<InstallCandidate>> {
    let all = entries.iter().map(|entry| candidate(session, index, entry));
    let mut all = offers::without_renamed(session, all.collect())?;
    for (path, error) in index.missing_parts(entries) {
        all.push(InstallCandidate {
            name: format!("{path}/"),
            request: Err(error),
        });
    }
    Ok(all)
}

/// A bundle that links to others of a local collection can only be read as a part of it, so its
/// address names both.
fn candidate(session: &Session<'_>, index: &Index, entry: &IndexEntry) -> InstallCandidate {
    if let (Some(top), Some(path), None) =
        (index.source.local_path(), &entry.path, &entry.listed_in)
        && let Ok(alone) = entry.source()
        && !can_be_read(session, &alone)
    {
        let part = Source::path(top).with_inside(path.clone());
        if can_be_read(session, &part) {
            return InstallCandidate {
                name: entry.slug.to_string(),
                request: Ok(BundleRequest::at(part.to_string())),
            };
        }
    }
    InstallCandidate::from(entry)
}

fn can_be_read(session: &Session<'_>, source: &Source) -> bool {
    let resolved = session.sources.resolve(source);
    resolved.is_ok_and(|resolved| read::files(session, &resolved, None).is_ok())
}

fn not_in(index: &Index, name: &str) -> Error {
    let error = index.lacks(name);
    if error.hint().is_some() {
        return error;
    }
    error.with_hint(format!("`{PROGRAM} inspect` lists what a collection holds"))
}
