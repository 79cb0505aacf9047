//! What `install` and `adopt` share: the record and the target of an agent that is not in the ledger yet.

use std::path::{Path, PathBuf};

use crate::bundle::{BundleKind, Identity, one_file};
use crate::catalog::{BundleRequest, LoadedBundle, Session, Target, fetch, plugin_form};
use crate::error::{Error, Result};
use crate::runtime::tools::lacking_manifests;
use crate::runtime::{FilesToPlace, PlacementPlan, WantedRuntimes};
use crate::store::{Homes, LocalState, Reconciled, Record};
use crate::tree::{BundlePath, Slug};

/// What the operator chose for a new agent.
#[derive(Clone, Copy, Default)]
pub struct PlacementRequest<'a> {
    pub slug: Option<&'a str>,
    pub into: Option<&'a Path>,
    pub runtimes: WantedRuntimes<'a>,
}

impl PlacementRequest<'_> {
    /// Where `--into` puts a bundle. A bundle of one file goes inside it if it is a folder, or is new and has no dot.
    pub(super) fn place_of(&self, bundle: &Identity) -> Result<Option<PathBuf>> {
        let Some(into) = self.into else {
            return Ok(None);
        };
        let path = Homes::absolute(into)?;
        let typed = into.to_string_lossy();
        let has_ending = typed
            .rsplit('/')
            .next()
            .is_some_and(|name| name.contains('.'));
        let is_file = path.is_file() || (has_ending && !path.is_dir());
        Ok(Some(if is_file {
            path
        } else {
            bundle.place_in(&path)
        }))
    }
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
        let given_slug = placement.slug.map(Slug::new).transpose()?;
        let mut identity = match (&fetched.identity, &given_slug) {
            (Some(identity), _) => identity.clone(),
            (None, Some(slug)) => Identity::plain(slug),
            (None, None) => return Err(no_manifest(&fetched)),
        };
        let slug = given_slug.unwrap_or_else(|| identity.agent_slug.clone());
        // A local file that is a link is listed under the name of what it leads to.
        let files = &match fetched.snapshot.listing.paths().next() {
            Some(name) if identity.file.is_some() => fetched.snapshot.root.join(name),
            _ => fetched.snapshot.root.clone(),
        };
        identity.file = file_name(&identity, &slug)?;
        let into = placement.place_of(&identity)?;
        let agent = FilesToPlace {
            slug: &slug,
            identity: &identity,
            files,
        };
        let chosen =
            PlacementPlan::choose(session.store, agent, placement.runtimes, into.as_deref())?;
        if let (Some(file), Some(place)) = (&mut identity.file, &chosen.placement.directory) {
            *file = BundlePath::new(&place.file_name().unwrap_or_default().to_string_lossy())?;
        }
        let source = &fetched.provenance.source;
        fetched.snapshot = session
            .sources
            .named_for(&identity, source, fetched.snapshot)?;
        if identity.kind == BundleKind::Plugin {
            let runtimes = &chosen.placement.runtimes;
            let manifests = lacking_manifests(session.store, runtimes, &fetched.snapshot.listing);
            fetched.snapshot =
                plugin_form::with_manifests(session, source, fetched.snapshot, &manifests)?;
        }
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

/// The name of an agent's one file. A tool calls a command by that name, so a slug of the operator's replaces it.
fn file_name(bundle: &Identity, slug: &Slug) -> Result<Option<BundlePath>> {
    match &bundle.file {
        Some(name) if *slug != bundle.agent_slug && bundle.kind != BundleKind::File => {
            let (_, ending) = one_file::split_ending(name);
            Ok(Some(BundlePath::new(&format!("{slug}{ending}"))?))
        }
        name => Ok(name.clone()),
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
