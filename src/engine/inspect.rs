//! `inspect` and `validate`: a bundle by itself, with no agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::report::mask_urls;
use super::{Engine, Request};
use crate::bundle::{self, Declarations, Finding, Kind};
use crate::document::Node;
use crate::error::Result;
use crate::merge::edit::with_document;
use crate::merge::redact::mask_text;
use crate::source::Source;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    /// Empty for a plain directory.
    pub bundle_slug: String,
    pub agent_slug: String,
    pub kind: Kind,
    pub version: Option<String>,
    pub description: Option<String>,
    pub source: String,
    pub revision: Option<String>,
    pub manifest: Option<String>,
    /// Each top-level file and folder.
    pub contents: Vec<Part>,
    /// Those that the manifest itself declares, by id.
    pub modules: BTreeMap<String, Option<String>>,
    pub includes: Vec<String>,
    /// The rules that an agent of it has, the weakest first.
    pub policy: Vec<String>,
    pub installed_as: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Part {
    /// A folder's ends in `/`.
    pub name: String,
    pub files: usize,
    pub bytes: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    pub source: String,
    pub bundle_slug: Option<String>,
    pub findings: Vec<Finding>,
}

impl Engine<'_> {
    pub fn inspect(&self, request: &Request) -> Result<Inspection> {
        let target = self.open_target(request, None)?;
        let (identity, limits) = (&target.identity, &self.store.config.limits);
        let mut parts: BTreeMap<&str, Part> = BTreeMap::new();
        for (path, state) in target.listing.files() {
            let name = path.split_inclusive('/').next().unwrap_or(path);
            let part = parts.entry(name).or_insert_with(|| Part {
                name: name.to_owned(),
                ..Part::default()
            });
            (part.files, part.bytes) = (part.files + 1, part.bytes + state.size);
        }
        let manifest = identity.manifest_path().zip(target.root.as_ref());
        let read = manifest.and_then(|(name, root)| {
            let bytes = bundle::read_if_file(&root.join(name), limits.parsed_bytes).ok()??;
            let read = with_document(name, &bytes, limits.nesting, |_, document| {
                let description = identity
                    .kind
                    .traits()
                    .description
                    .and_then(|keys| document.data().at(keys))
                    .and_then(Node::text);
                Ok((
                    description.map(|text| mask_text(text.trim()).into_owned()),
                    Declarations::of(document, identity.kind),
                ))
            });
            read.ok()
        });
        let (description, declared) = read.unwrap_or_default();
        let agents = self
            .store
            .ledger
            .agents()?
            .into_iter()
            .filter(|record| record.identity.bundle_slug == identity.bundle_slug);
        Ok(Inspection {
            bundle_slug: identity.bundle_slug.clone(),
            agent_slug: identity.agent_slug.clone(),
            kind: identity.kind,
            version: identity.version.clone(),
            description: description.filter(|text| !text.is_empty()),
            source: mask_urls(&target.source.to_string()),
            revision: target.origin.revision.clone(),
            manifest: identity.manifest_path().map(str::to_owned),
            contents: parts.into_values().collect(),
            modules: declared
                .modules
                .into_iter()
                .map(|module| (module.id, module.source.as_deref().map(mask_urls)))
                .collect(),
            includes: declared
                .includes
                .iter()
                .map(|include| mask_urls(&include.source))
                .collect(),
            policy: self.policy(&identity.agent_slug, &target)?.describe(),
            installed_as: agents.map(|record| record.slug).collect(),
        })
    }

    pub fn validate(&self, request: &Request) -> Result<Validation> {
        let (source, _) = self.source_of(request)?;
        let path = self.sources.checkout(&self.sources.resolve(&source)?)?.path;
        let check_source = |text: &str| {
            if Source::namespaced(text).is_some() {
                Ok(())
            } else {
                Source::parse(text).map(drop)
            }
        };
        let (identity, findings) =
            bundle::validate(&path, None, &self.store.config.limits, &check_source)?;
        Ok(Validation {
            source: mask_urls(&source.to_string()),
            bundle_slug: identity.map(|identity| identity.bundle_slug),
            findings,
        })
    }
}
