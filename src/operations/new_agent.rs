//! What `install` and `adopt` share: the record and the target of an agent that is not in the ledger yet.

use std::path::Path;

use crate::bundle::Identity;
use crate::catalog::{BundleRequest, LoadedBundle, Session, Target, fetch};
use crate::error::{Error, Result};
use crate::runtime::{FilesToPlace, PlacementPlan, WantedRuntimes};
use crate::store::{Homes, LocalState, Reconciled, Record};
use crate::tree::Slug;

/// What the operator chose for a new agent.
#[derive(Clone, Copy, Default)]
pub struct PlacementRequest<'a> {
    pub slug: Option<&'a str>,
    pub into: Option<&'a Path>,
    pub runtimes: WantedRuntimes<'a>,
}

/// An agent as it would be if it were exactly its bundle.
pub(super) struct NewAgent {
    pub record: Record,
    pub target: Target,
}

impl NewAgent {
    /// Reads the bundle, and works out the agent's slug and place.
    pub(super) fn fetch(
        session: &Session<'_>,
        request: &BundleRequest,
        placement: PlacementRequest<'_>,
    ) -> Result<NewAgent> {
        let mut fetched = fetch::bundle(session, request)?;
        if placement.slug.is_none() {
            fetched = fetch::or_plugin_by_layout(session, fetched)?;
        }
        let chosen = placement.slug.map(Slug::new).transpose()?;
        let identity = match (&fetched.identity, &chosen) {
            (Some(identity), _) => identity.clone(),
            (None, Some(slug)) => Identity::plain(slug),
            (None, None) => return Err(no_manifest(&fetched)),
        };
        let slug = match chosen {
            Some(slug) => slug,
            None => identity.agent_slug.clone(),
        };
        let into = placement.into.map(Homes::absolute).transpose()?;
        let agent = FilesToPlace {
            slug: &slug,
            identity: &identity,
            files: &fetched.snapshot.root,
        };
        let chosen =
            PlacementPlan::choose(session.store, agent, placement.runtimes, into.as_deref())?;
        let mut target = fetched.into_target(identity);
        target.provenance.warnings.extend(chosen.warnings);
        let origin = target.provenance.origin.clone();
        let record = Record {
            slug,
            reconciled: Reconciled::new(target.identity.clone(), origin, target.id),
            placement: chosen.placement,
            local: LocalState::default(),
        };
        Ok(NewAgent { record, target })
    }
}

fn no_manifest(fetched: &LoadedBundle) -> Error {
    let hint = "for a bundle inside it, name its folder, or install with --pick NAME; for plain files, add --slug NAME";
    Error::invalid(format!(
        "{} has no manifest that names a bundle",
        fetched.provenance.source
    ))
    .with_hint(hint)
}
