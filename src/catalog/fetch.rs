//! Reads a requested bundle, or stands the last good copy in for it when its remote gives no answer.

use std::fmt::Display;
use std::path::Path;

pub use super::located::LocatedSource;
use super::located::on_its_branch;
use super::moves::BundleFate;
use super::request::BundleRequest;
use super::session::Session;
use super::target::{LoadedBundle, Provenance, Target};
use super::{moves, plugin_form, read};
use crate::bundle::{self, BundleKind, Identity};
use crate::catalog::registry::PluginDefinition;
use crate::error::{Error, ErrorKind, Result};
use crate::source::{FetchedBundle, LeftOut, ResolvedSource, Source, SourcePlace};
use crate::store::{Origin, Record};
use crate::tree::{Listing, Slug};
use crate::wording::PROGRAM;

/// Says that a request is about to be read, so that the bundles of one repository share a fetch.
pub fn announce(session: &Session<'_>, request: &BundleRequest, record: Option<&Record>) {
    if request.origin.path().is_none()
        && let Ok(located) = LocatedSource::of(session, request)
    {
        let source = match record {
            Some(record) => on_its_branch(located.source, request, record),
            None => located.source,
        };
        session.sources.announce(&source);
    }
}

/// Reads a bundle by itself.
pub fn bundle(session: &Session<'_>, request: &BundleRequest) -> Result<LoadedBundle> {
    let located = LocatedSource::of(session, request)?;
    if let Some(commit) = &request.last_release {
        return read_bundle(session, request, &located, &located.source.at(commit)?);
    }
    let read = |located: &LocatedSource| -> Result<LoadedBundle> {
        let read = |resolved: &ResolvedSource| read_bundle(session, request, located, resolved);
        Ok(session
            .sources
            .open_or_last_good(&located.source, None, read)?
            .1)
    };
    let newest = read(&located)?;
    let hold = newest
        .identity
        .as_ref()
        .and_then(|it| located.held_back(session, it, None));
    let Some((Some(tagged), reason)) = hold else {
        return Ok(newest);
    };
    let mut fetched = read(&tagged)?;
    fetched.provenance.warnings.push(reason);
    Ok(fetched)
}

fn read_bundle(
    session: &Session<'_>,
    request: &BundleRequest,
    located: &LocatedSource,
    resolved: &ResolvedSource,
) -> Result<LoadedBundle> {
    let source = &resolved.source;
    let read = located.read(session, request, resolved, None)?;
    if read.snapshot.listing.files().is_empty() {
        let error = Error::invalid(format!("{source} has no files"));
        return Err(blame_download(
            source,
            error.with_hint("give the directory that holds the bundle"),
        ));
    }
    let identity = match &request.known {
        Some(known) if known.describes(&read.snapshot.listing) => Some(known.clone()),
        _ => read::candidate(session, source, &read.path).identify()?,
    };
    let slug = located.given_slug(request);
    let identity = match (identity, slug) {
        (None, _) if read.path.is_file() => return Err(not_a_bundle(&read.path)),
        (None, Some(slug)) => Some(Identity {
            kind: located.listed_kind().unwrap_or(BundleKind::Plain),
            ..Identity::plain(&slug)
        }),
        (identity, slug) => identity.map(|identity| as_registered(identity, slug)),
    };
    let provenance = located.provenance(request, resolved);
    Ok(LoadedBundle {
        provenance: provenance.with_left_out(&read, &Listing::EMPTY, &[])?,
        snapshot: read.snapshot,
        identity,
    })
}

/// Gives a manifest to a directory that has none but is laid out as a plugin. Any other stays as it is.
pub fn or_plugin_by_layout(session: &Session<'_>, fetched: LoadedBundle) -> Result<LoadedBundle> {
    if fetched.identity.is_some() {
        return Ok(fetched);
    }
    let source = &fetched.provenance.source;
    let Some(named) = read::candidate(session, source, &fetched.snapshot.root).identify_by_layout()
    else {
        return Ok(fetched);
    };
    let files = FetchedBundle::of_folder(fetched.snapshot, LeftOut::default());
    let definition = PluginDefinition::named(&named.bundle_slug);
    let plugin = read::defined_by(session, source, files, &definition)?;
    Ok(LoadedBundle {
        identity: bundle::BundleCandidate::new(&plugin.path, &session.store.config.limits)
            .identify()?,
        snapshot: plugin.snapshot,
        provenance: fetched.provenance,
    })
}

/// Reads the target of an installed agent. Its last good copy is its own release, in the ledger.
pub fn target(session: &Session<'_>, request: &BundleRequest, record: &Record) -> Result<Target> {
    let located = LocatedSource::of(session, request);
    let read = located.as_ref().map_err(Error::clone);
    let read = read.and_then(|it| read_allowed_target(session, it, request, record));
    let read = match read {
        Ok(target) => match moves::displaced(session, request, record, &target) {
            Some(moved) => read_moved(session, request, &moved, record),
            None => Ok(target),
        },
        Err(error) => moved_or_retired(session, request, record, error),
    };
    let error = match read {
        Ok(target) if moves::is_absorbed(session, request, record, &target)? => {
            let Provenance { origin, age, .. } = target.provenance;
            return retired(session, record, origin.revision, age);
        }
        Ok(target) => return Ok(target),
        Err(error) => error,
    };
    if !request.origin.is_same_request(record.origin()) || !session.sources.may_fall_back(&error) {
        return Err(error);
    }
    let mut release = Target::release(&session.store.ledger, record)?;
    release.provenance.stale_because = Some(error);
    release.provenance.is_current_by_index =
        located.is_ok_and(|it| it.lists_as_installed(request, record));
    Ok(release)
}

/// The newest release, unless other plugins need another.
fn read_allowed_target(
    session: &Session<'_>,
    located: &LocatedSource,
    request: &BundleRequest,
    record: &Record,
) -> Result<Target> {
    let newest = read_target(session, located, request, request, record)?;
    let Some((tagged, reason)) = located.held_back(session, &newest.identity, record.version())
    else {
        return Ok(newest);
    };
    let mut target = match tagged {
        Some(tagged) => read_target(session, &tagged, request, request, record)?,
        None => Target::present(&session.store.ledger, record)?,
    };
    target.provenance.warnings.push(reason);
    Ok(target)
}

/// The target of an agent whose bundle could not be read, if its source shows what became of that.
fn moved_or_retired(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
    error: Error,
) -> Result<Target> {
    if !matches!(error.kind, ErrorKind::NotFound | ErrorKind::Invalid) {
        return Err(error);
    }
    match moves::fate(session, request, record) {
        Ok(Some(BundleFate::Moved(moved))) => read_moved(session, request, &moved, record),
        Ok(Some(BundleFate::Retired(source))) => {
            retired(session, record, source.revision_text(), source.age())
        }
        Err(outage) if outage.kind == ErrorKind::Unreachable => Err(outage),
        Ok(None)
            if error.kind == ErrorKind::NotFound
                && request.origin.is_same_request(record.origin())
                && request.origin.asked_version().is_none() =>
        {
            let slug = &record.slug;
            Err(error.with_hint(format!(
                "its source may be half deployed; if the bundle has moved: {PROGRAM} upgrade ADDRESS --slug {slug}"
            )))
        }
        Ok(None) | Err(_) => Err(error),
    }
}

fn read_moved(
    session: &Session<'_>,
    asked: &BundleRequest,
    moved: &BundleRequest,
    record: &Record,
) -> Result<Target> {
    let located = LocatedSource::of(session, moved)?;
    read_target(session, &located, asked, moved, record)
}

/// The agent's own release, since its source at `revision` has none for it.
fn retired(
    session: &Session<'_>,
    record: &Record,
    revision: Option<String>,
    age: Option<u64>,
) -> Result<Target> {
    let mut release = Target::release(&session.store.ledger, record)?;
    release.provenance.retired_at = Some(revision.unwrap_or_default());
    release.provenance.age = age;
    Ok(release)
}

/// `asked` is the request that led to `request`, which differs from it if the bundle has moved.
fn read_target(
    session: &Session<'_>,
    located: &LocatedSource,
    asked: &BundleRequest,
    request: &BundleRequest,
    record: &Record,
) -> Result<Target> {
    let source = on_its_branch(located.source.clone(), asked, record);
    let resolved = &session.sources.resolve(&source)?;
    let source = &resolved.source;
    let provenance = located.provenance(request, resolved);
    if let Some(release) = same_commit(session, &provenance, record)? {
        return Ok(release);
    }
    if source.local_path().is_some_and(|path| !path.exists()) {
        return Err(half_deployed(source, "it is gone"));
    }
    let read = located.read(session, request, resolved, Some(record))?;
    let listing = read.snapshot.listing.clone();
    if listing.files().is_empty() {
        return Err(blame_download(source, half_deployed(source, "it is empty")));
    }
    let Some(identity) = identify_again(session, request, record, source, &read.path, &listing)?
    else {
        let kind = record.identity().kind.traits().name;
        let manifest = record.identity().manifest_path().unwrap_or("manifest");
        let fault = format!("it has no {manifest} that makes it a bundle of the kind {kind}");
        return Err(blame_download(source, half_deployed(source, fault)));
    };
    let installed = match record.reconciled.installed {
        installed if installed == listing.id() => listing.clone(),
        installed => session.store.ledger.listing(installed)?,
    };
    let suspects = match record.origin().may_have_gaps {
        true => installed.paths().map(ToString::to_string).collect(),
        false => record.origin().unfetched.clone(),
    };
    let provenance = provenance.with_left_out(&read, &installed, &suspects)?;
    let manifests = plugin_form::to_add(session, record, &listing, &installed);
    let snapshot = plugin_form::with_manifests(session, source, read.snapshot, &manifests)?;
    Ok(Target {
        provenance,
        id: snapshot.listing.id(),
        listing: snapshot.listing,
        identity: as_registered(identity, located.given_slug(request)),
        root: Some(snapshot.root),
    })
}

/// A commit never changes, so the ledger's copy of it will do.
fn same_commit(
    session: &Session<'_>,
    provenance: &Provenance,
    record: &Record,
) -> Result<Option<Target>> {
    let is_git = matches!(provenance.source.place, SourcePlace::Git { .. });
    let origin = &provenance.origin;
    let is_same =
        origin.is_same_source(record.origin()) && origin.revision == record.origin().revision;
    // What could not be fetched of it is tried again whenever its remote is asked.
    let tries_again = record.origin().may_have_gaps
        || (!record.origin().unfetched.is_empty() && provenance.age.is_none());
    if !is_git || !is_same || origin.entry.is_some() || tries_again {
        return Ok(None);
    }
    let mut release = Target::release(&session.store.ledger, record)?;
    if !plugin_form::to_add(session, record, &release.listing, &Listing::EMPTY).is_empty() {
        return Ok(None);
    }
    release.provenance.age = provenance.age;
    release.provenance.origin = Origin {
        unfetched: record.origin().unfetched.clone(),
        ..origin.clone()
    };
    Ok(Some(release))
}

/// What an installed agent's bundle is now. None if it has lost its manifest.
fn identify_again(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
    source: &Source,
    path: &Path,
    listing: &Listing,
) -> Result<Option<Identity>> {
    let recorded = record.identity();
    for known in request.known.iter().chain([recorded]) {
        if known.kind == recorded.kind && known.describes(listing) {
            return Ok(Some(known.clone()));
        }
    }
    if recorded.manifest.is_none() {
        return Ok(Some(recorded.clone()));
    }
    read::candidate(session, source, path).identify_as(recorded.kind)
}

/// A marketplace or a drop-in file may have given the bundle another name.
fn as_registered(identity: Identity, slug: Option<Slug>) -> Identity {
    match slug {
        Some(slug) if slug != identity.bundle_slug => Identity {
            agent_slug: slug.clone(),
            bundle_slug: slug,
            ..identity
        },
        _ => identity,
    }
}

/// The error for a bundle that lacks what its last release had.
pub fn half_deployed(source: &Source, fault: impl Display) -> Error {
    Error::invalid(format!("the bundle at {source} is half deployed: {fault}")).with_hint(format!(
        "finish or repair its deploy, give `{PROGRAM} upgrade` the path that it has now, or uninstall it"
    ))
}

/// An archive on the web that lacks the bundle is a fault of the remote, like a corrupt one.
fn blame_download(source: &Source, error: Error) -> Error {
    match source.place {
        SourcePlace::Http(_) => error.of_kind(ErrorKind::Unreachable),
        _ => error,
    }
}

fn not_a_bundle(file: &Path) -> Error {
    let name = file.file_name().unwrap_or_default();
    let hint = if bundle::manifest_names().any(|manifest| name == manifest) {
        "give the directory that holds it"
    } else {
        "give a directory, a .zip or .tar.gz, a Markdown file, or an Amplifier file with a `bundle.name`"
    };
    Error::invalid(format!("{} is not a bundle", file.display())).with_hint(hint)
}
