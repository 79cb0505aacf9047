//! Finds the release that a copy was made from.

use std::path::Path;

use crate::bundle::{self, Snapshot};
use crate::catalog::{BundleRequest, Session, fetch};
use crate::error::Result;
use crate::operations::new_agent::NewAgent;
use crate::redact::mask_urls;
use crate::source::{BaseCommit, ResolvedSource};
use crate::store::Origin;

/// What to take as the release that the copy was made from.
pub enum BaseChoice {
    Given(Box<BundleRequest>),
    /// The closest commit in the source's history, if it has one.
    Search,
    None,
}

/// The release that the copy was made from.
pub(super) struct BaseRelease {
    pub snapshot: Snapshot,
    pub version: Option<String>,
    /// Its commit or digest.
    pub revision: String,
    pub description: String,
    pub origin: Origin,
    /// How it was found, if by a search.
    pub commit: Option<BaseCommit>,
}

pub(super) fn find(
    session: &Session<'_>,
    agent: &NewAgent,
    base: &BaseChoice,
    copy: &Path,
) -> Result<Option<BaseRelease>> {
    match base {
        BaseChoice::None => Ok(None),
        BaseChoice::Search => search_history(session, agent, copy),
        BaseChoice::Given(request) => {
            let fetched = fetch::bundle(session, request)?;
            Ok(Some(BaseRelease {
                revision: fetched.provenance.revision(fetched.snapshot.listing.id()),
                description: mask_urls(&fetched.provenance.source.to_string()),
                version: fetched.identity.and_then(|identity| identity.version),
                snapshot: fetched.snapshot,
                origin: fetched.provenance.origin,
                commit: None,
            }))
        }
    }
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
    Ok(Some(BaseRelease {
        snapshot: session.sources.read_directory(&found.path)?,
        version: identity.unwrap_or_default().and_then(|it| it.version),
        description: format!(
            "{} of {}",
            &found.commit[..found.commit.len().min(12)],
            found.date
        ),
        revision: found.commit.clone(),
        origin: origin_of(&resolved, &found),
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
