//! Finds the release that a copy was made from.

use std::collections::HashMap;
use std::path::Path;

use crate::bundle::{self, BundleKind, FolderStamps, Snapshot};
use crate::catalog::registry::installers::RecordedBase;
use crate::catalog::{BundleRequest, Session, fetch, installer};
use crate::error::{Error, Result};
use crate::operations::new_agent::NewAgent;
use crate::plan::explain::habits::{self, InstalledForm};
use crate::platform;
use crate::redact::mask_urls;
use crate::source::{BaseCommit, ResolvedSource, Source};
use crate::store::{Homes, Installer, Origin};
use crate::tree::{FileState, Listing};

/// What to take as the release that the copy was made from.
pub enum BaseChoice {
    Given(Box<BundleRequest>),
    /// What an installer has recorded for the copy of this name.
    Recorded(String, RecordedBase),
    /// What the runtime has kept of it, else the closest commit in the source's history.
    Search,
    None,
}

/// The release that the copy was made from.
pub(super) struct BaseRelease {
    pub snapshot: Snapshot,
    /// Its files as the copy's installer wrote them.
    pub copied: InstalledForm,
    pub version: Option<String>,
    /// Its commit or digest.
    pub revision: String,
    pub description: String,
    pub origin: Option<Origin>,
    /// How it was found, if by a search.
    pub commit: Option<BaseCommit>,
}

pub(super) fn find(
    session: &Session<'_>,
    agent: &NewAgent,
    bundle: &BundleRequest,
    choice: &BaseChoice,
    recorded_by_site: Option<&Path>,
    copy: &Path,
) -> Result<Option<BaseRelease>> {
    let read = |request: &BundleRequest| read_given(session, agent, request, copy);
    let recorded = match choice {
        BaseChoice::None => return Ok(None),
        BaseChoice::Given(request) => return read(request).map(Some),
        BaseChoice::Recorded(name, base) => {
            let kind = agent.record.identity().kind;
            let request = installer::base(session, name, kind, bundle, base, copy);
            request.as_ref().map(read).transpose()?
        }
        BaseChoice::Search => match recorded_by_site {
            Some(files) => Some(from_site(session, agent, files, copy)?),
            None => cached_by_aware(session, agent, copy),
        },
    };
    let Some(recorded) = recorded else {
        return search_history(session, agent, copy);
    };
    // A record goes stale when files arrive by another way, so files that are exactly another release count for more.
    // gh's record is inside the files, and travels with them.
    if agent.record.placement.installer != Some(Installer::GhSkill)
        && is_edited(
            &recorded.copied.listing,
            agent.record.identity().root_of(copy),
        )?
        && let Ok(Some(other)) = search_history(session, agent, copy)
        && other.commit.as_ref().is_some_and(|commit| commit.is_exact)
    {
        return Ok(Some(other));
    }
    Ok(Some(recorded))
}

fn from_site(
    session: &Session<'_>,
    agent: &NewAgent,
    recorded: &Path,
    copy: &Path,
) -> Result<BaseRelease> {
    let snapshot = session.sources.read_directory(recorded)?;
    let identity = bundle::BundleCandidate::new(recorded, &session.store.config.limits)
        .identify_as(agent.record.identity().kind)?;
    Ok(BaseRelease {
        copied: as_copied(session, agent, &snapshot, copy)?,
        version: identity.and_then(|it| it.version),
        revision: snapshot.listing.id().to_string(),
        snapshot,
        description: "from the site's own records".to_owned(),
        origin: None,
        commit: None,
    })
}

/// Whether any of these files says something else in the copy.
fn is_edited(installed: &Listing, copy: &Path) -> Result<bool> {
    let live = bundle::observe_live(copy, installed, installed, &mut FolderStamps::default())?;
    let mut files = live.files.files().iter();
    Ok(files.any(|(path, state)| {
        installed
            .get(path)
            .is_none_or(|it| it.digest != state.digest)
    }))
}

/// AWARE keeps each archive that it has installed from as `cache/agents/KEY-VERSION.tar.gz`. That version is the
/// index's and seldom the manifest's, so the newest archive in which the manifest has the copy's version is taken.
fn cached_by_aware(session: &Session<'_>, agent: &NewAgent, copy: &Path) -> Option<BaseRelease> {
    if agent.record.identity().kind != BundleKind::Aware {
        return None;
    }
    let candidate = bundle::BundleCandidate::new(copy, &session.store.config.limits);
    let identity = candidate.identify_as(BundleKind::Aware).ok()??;
    // The key is the id, or the id without a last part such as `.0`.
    let id = copy.file_name()?.to_str()?;
    let short_id = id.rsplit_once('.').map(|(key, _)| key);
    let keys = [agent.record.origin().key(), Some(id), short_id];
    let is_its_archive = |name: &str| {
        let mut versions = keys
            .iter()
            .filter_map(|key| name.strip_prefix((*key)?)?.strip_prefix('-'));
        name.ends_with(".tar.gz") && versions.any(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let cache = copy.parent()?.with_file_name("cache").join("agents");
    let mut archives = Vec::from_iter(platform::read_folder(&cache).ok()?.flatten());
    archives.retain(|it| it.file_name().to_str().is_some_and(is_its_archive));
    archives.sort_by_key(|it| it.metadata().and_then(|file| file.modified()).ok());
    // A bundle in a checkout has some end of its path in the archive.
    let source = &agent.target.provenance.source;
    let path = source.local_path().map(|it| it.display().to_string());
    let path = path.unwrap_or_else(|| source.inside.clone());
    let ends = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    let places: Vec<&str> = std::iter::once(path.trim_start_matches('/'))
        .chain(ends)
        .collect();
    archives.iter().rev().find_map(|archive| {
        places.iter().find_map(|&inside| {
            let source = Source::path(archive.path()).with_inside(inside.to_owned());
            let request = BundleRequest::at(BundleRequest::address_of(&source));
            let release = read_given(session, agent, &request, copy).ok()?;
            (release.version == identity.version).then_some(release)
        })
    })
}

fn read_given(
    session: &Session<'_>,
    agent: &NewAgent,
    request: &BundleRequest,
    copy: &Path,
) -> Result<BaseRelease> {
    let mut fetched = fetch::bundle(session, request)?;
    fetched.snapshot = as_base(session, agent, fetched.snapshot, copy)?;
    Ok(BaseRelease {
        revision: fetched.provenance.revision(fetched.snapshot.listing.id()),
        description: mask_urls(&fetched.provenance.source.to_string()),
        version: fetched.identity.and_then(|identity| identity.version),
        copied: as_copied(session, agent, &fetched.snapshot, copy)?,
        snapshot: fetched.snapshot,
        origin: Some(fetched.provenance.origin),
        commit: None,
    })
}

/// The files of a release under the names that the agent has for them.
fn as_base(
    session: &Session<'_>,
    agent: &NewAgent,
    release: Snapshot,
    copy: &Path,
) -> Result<Snapshot> {
    let identity = agent.record.identity();
    let place = match release.listing.files() {
        [(name, _)] if identity.file.is_some() => release.root.join(name),
        _ => release.root.clone(),
    };
    if Homes::overlap(&place, copy) {
        let message = "the base is the live copy itself, and the next upgrade would then overwrite every edit in it";
        return Err(Error::new(message)
            .with_hint("give the release that the copy was made from, or leave out --base"));
    }
    session
        .sources
        .named_for(identity, &Source::path(place), release)
}

fn as_copied(
    session: &Session<'_>,
    agent: &NewAgent,
    release: &Snapshot,
    copy: &Path,
) -> Result<InstalledForm> {
    let Some(installer) = agent.record.placement.installer else {
        return Ok(InstalledForm {
            listing: release.listing.clone(),
            blobs: HashMap::new(),
        });
    };
    let load = |path: &str, state: &FileState| bundle::read_file(&release.root.join(path), state);
    let limits = session.store.config.limits;
    let root = agent.record.identity().root_of(copy);
    habits::as_installed(installer, &release.listing, &load, root, limits)
}

fn search_history(
    session: &Session<'_>,
    agent: &NewAgent,
    copy: &Path,
) -> Result<Option<BaseRelease>> {
    let store = session.store;
    let provenance = &agent.target.provenance;
    let resolved = match &provenance.origin.revision {
        Some(revision) => provenance.source.at(revision)?,
        None => session.sources.resolve(&provenance.source)?,
    };
    let Some(found) = session.sources.find_base(&resolved, copy)? else {
        return Ok(None);
    };
    let identity = bundle::BundleCandidate::new(&found.path, &store.config.limits)
        .identify_as(agent.record.identity().kind);
    let snapshot = as_base(
        session,
        agent,
        session.sources.read_directory(&found.path)?,
        copy,
    )?;
    Ok(Some(BaseRelease {
        copied: as_copied(session, agent, &snapshot, copy)?,
        snapshot,
        version: identity.unwrap_or_default().and_then(|it| it.version),
        description: format!(
            "{} of {}",
            &found.commit[..found.commit.len().min(12)],
            found.date
        ),
        revision: found.commit.clone(),
        origin: Some(origin_of(&resolved, &found)),
        commit: Some(found),
    }))
}

/// A directory has no revisions, so one in a checkout is only named.
fn origin_of(searched: &ResolvedSource, found: &BaseCommit) -> Origin {
    if searched.commit().is_none() {
        return Origin::at(searched.source.to_string());
    }
    let source = searched.source.with_inside(found.inside.clone());
    Origin {
        revision: Some(found.commit.clone()),
        ..Origin::at(source.to_string())
    }
}
