//! What `install` and `adopt` share: the record and the target of an agent that is not in the ledger yet.

use std::path::{Path, PathBuf};

use crate::bundle::Identity;
use crate::error::{Error, Result};
use crate::plan::{Context, Fetched, Request, Target, fetch};
use crate::store::{Homes, Record};
use crate::tree::Slug;

/// What the operator chose for a new agent.
#[derive(Clone, Copy, Default)]
pub struct Placement<'a> {
    pub slug: Option<&'a str>,
    pub into: Option<&'a Path>,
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
        let fetched = fetch::bundle(context, request)?;
        let chosen = placement.slug.map(Slug::new).transpose()?;
        let identity = match (&fetched.identity, &chosen) {
            (Some(identity), _) => identity.clone(),
            (None, Some(slug)) => Identity::plain(slug),
            (None, None) => return Err(no_manifest(&fetched)),
        };
        let slug = match chosen {
            Some(slug) => slug,
            None => Slug::new(&identity.agent_slug)?,
        };
        let target = fetched.into_target(identity);
        let record = Record {
            into: unusual_place(&context.store.homes, &slug, placement.into)?,
            slug,
            identity: target.identity.clone(),
            origin: target.provenance.origin.clone(),
            installed: target.id,
            release: target.id,
            adopted_from: None,
            conflicts: Vec::new(),
            deletions: Default::default(),
            modules: Vec::new(),
            includes: Vec::new(),
            pinned: false,
            reload_due: false,
        };
        Ok(NewAgent { record, target })
    }
}

/// The directory to record. The usual one is not recorded, so that a home can be moved.
fn unusual_place(homes: &Homes, slug: &Slug, into: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(into) = into else {
        return Ok(None);
    };
    let into = Homes::absolute(into)?;
    if Homes::resolved(&into) == Homes::resolved(&homes.agents().join(slug)) {
        return Ok(None);
    }
    Ok(Some(into))
}

fn no_manifest(fetched: &Fetched) -> Error {
    let hint = match fetched.provenance.origin.revision {
        Some(_) => {
            "for a bundle inside it, add #subdirectory=PATH; for plain files, add --slug NAME"
        }
        None => {
            "for a plain directory, add --slug NAME; for a directory of bundles, use `agent registry add`"
        }
    };
    Error::invalid(format!(
        "{} has no manifest that names a bundle",
        fetched.provenance.source
    ))
    .with_hint(hint)
}
