//! What `install` and `adopt` share: the record and the target of an agent that is not in the ledger yet.

use std::path::{Path, PathBuf};

use crate::bundle::Identity;
use crate::error::{Error, Result};
use crate::plan::{Context, Fetched, Request, Target, fetch};
use crate::runtime::{Placed, Seat};
use crate::store::{Homes, Record, RuntimeName};
use crate::tree::Slug;

/// What the operator chose for a new agent.
#[derive(Clone, Copy, Default)]
pub struct Placement<'a> {
    pub slug: Option<&'a str>,
    pub into: Option<&'a Path>,
    /// Where it runs, if not in all the runtimes that `--for` names.
    pub runtimes: Option<&'a [RuntimeName]>,
}

/// An agent as it would be if it were exactly its bundle.
pub(super) struct NewAgent {
    pub record: Record,
    pub target: Target,
}

impl NewAgent {
    /// Reads the bundle, and works out the agent's slug and place.
    pub(super) fn fetch(
        context: &Context<'_>,
        request: &Request,
        placement: Placement<'_>,
    ) -> Result<NewAgent> {
        let mut fetched = fetch::bundle(context, request)?;
        if placement.slug.is_none() {
            fetched = fetch::or_plugin_by_layout(context, fetched)?;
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
        let agent = Placed {
            slug: &slug,
            identity: &identity,
            files: &fetched.snapshot.root,
        };
        let mut wanted = context.settings.wanted_runtimes();
        wanted.names = placement.runtimes.unwrap_or(wanted.names);
        let seat = Seat::choose(context.store, agent, wanted, into.as_deref())?;
        let mut target = fetched.into_target(identity);
        target.provenance.warnings.extend(seat.warnings);
        let record = Record {
            into: unusual_place(&context.store.homes, &slug, seat.directory),
            slug,
            identity: target.identity.clone(),
            origin: target.provenance.origin.clone(),
            installed: target.id,
            release: target.id,
            adopted_from: None,
            conflicts: Vec::new(),
            rollback_conflicts: Vec::new(),
            deletions: Default::default(),
            modules: Vec::new(),
            includes: Vec::new(),
            runtimes: seat.runtimes,
            runtime_links: seat.links,
            sync: None,
            pinned: false,
            reload_due: false,
            locked: None,
            gates: Default::default(),
        };
        Ok(NewAgent { record, target })
    }
}

/// The directory to record. The usual one is not recorded, so that a home can be moved.
fn unusual_place(homes: &Homes, slug: &Slug, directory: Option<PathBuf>) -> Option<PathBuf> {
    let directory = directory?;
    if Homes::resolved(&directory) == Homes::resolved(&homes.agents().join(slug)) {
        return None;
    }
    Some(directory)
}

fn no_manifest(fetched: &Fetched) -> Error {
    let hint = "for a bundle inside it, name its folder, or install with --pick NAME; for plain files, add --slug NAME";
    Error::invalid(format!(
        "{} has no manifest that names a bundle",
        fetched.provenance.source
    ))
    .with_hint(hint)
}
