//! `inspect`: what a bundle is and holds, with no agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{BundleKind, Declarations, Identity};
use crate::catalog::{BundleRequest, Session, Target, fetch};
use crate::error::Result;
use crate::limits::Limits;
use crate::plan::{policy, risks};
use crate::risk::Concern;
use crate::tree::{Listing, Slug};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    /// Empty for a plain directory.
    pub bundle_slug: String,
    pub agent_slug: String,
    pub kind: BundleKind,
    pub version: Option<String>,
    pub description: Option<String>,
    pub source: String,
    pub revision: Option<String>,
    pub manifest: Option<String>,
    /// Each top-level file and folder.
    pub contents: Vec<BundlePart>,
    /// Those that the manifest itself declares, by id.
    pub modules: BTreeMap<String, Option<String>>,
    pub includes: Vec<String>,
    /// The rules that an agent of it has, the weakest first.
    pub policy: Vec<String>,
    pub installed_as: Vec<String>,
    /// What a person should read before installing it.
    pub risks: Vec<Concern>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct BundlePart {
    /// A folder's ends in `/`.
    pub name: String,
    pub files: usize,
    pub bytes: u64,
}

/// Describes a bundle.
pub fn inspect(session: &Session<'_>, request: &BundleRequest) -> Result<Inspection> {
    let store = session.store;
    let fetched = fetch::or_plugin_by_layout(session, fetch::bundle(session, request)?)?;
    let (bundle_slug, agent_slug, identity) = match &fetched.identity {
        Some(it) => (
            it.bundle_slug.to_string(),
            it.agent_slug.to_string(),
            it.clone(),
        ),
        None => {
            let slug = Slug::new(BundleKind::Plain.traits().name)?;
            (String::new(), String::new(), Identity::plain(&slug))
        }
    };
    let target = fetched.into_target(identity);
    let (description, declared) = read_manifest(&target, &store.config.limits).unwrap_or_default();

    let mut agents = store.records.all()?;
    agents.retain(|record| record.identity().bundle_slug.as_str() == bundle_slug);
    Ok(Inspection {
        policy: policy::policy(session, &agent_slug, &target)?.describe(),
        bundle_slug,
        agent_slug,
        kind: target.identity.kind,
        version: target.identity.version.clone(),
        description: description.filter(|text| !text.is_empty()),
        source: target.provenance.source.to_string(),
        revision: target.provenance.origin.revision.clone(),
        manifest: target.identity.manifest_path().map(str::to_owned),
        risks: risks::of_bundle(session, &target, 0)?.0,
        contents: top_level(&target.listing),
        modules: declared
            .modules
            .into_iter()
            .map(|module| (module.id, module.source))
            .collect(),
        includes: declared
            .includes
            .into_iter()
            .map(|include| include.source)
            .collect(),
        installed_as: agents
            .iter()
            .map(|record| record.slug.to_string())
            .collect(),
    })
}

fn top_level(listing: &Listing) -> Vec<BundlePart> {
    let mut parts: BTreeMap<&str, BundlePart> = BTreeMap::new();
    for (path, state) in listing.files() {
        let name = path.split_inclusive('/').next().unwrap_or(path);
        let part = parts.entry(name).or_insert_with(|| BundlePart {
            name: name.to_owned(),
            ..BundlePart::default()
        });
        part.files += 1;
        part.bytes += state.size;
    }
    parts.into_values().collect()
}

/// The manifest's description and declarations.
fn read_manifest(target: &Target, limits: &Limits) -> Option<(Option<String>, Declarations)> {
    let identity = &target.identity;
    let manifest = identity.with_manifest(target.root.as_ref()?, limits, |document| {
        let declared = Declarations::of(document, identity.kind);
        Ok((identity.description_in(document), declared))
    });
    manifest.ok()
}
