//! `validate`: what is wrong with a bundle, for its author.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{self, BundleBounds, Finding};
use crate::catalog::fetch::{self, LocatedSource};
use crate::catalog::{BundleRequest, Session};
use crate::error::Result;
use crate::source::Source;
use crate::tree::covers_path;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    pub source: String,
    pub bundle_slug: Option<String>,
    pub findings: Vec<Finding>,
}

/// Checks a bundle, including one that could not be installed.
pub fn validate(session: &Session<'_>, request: &BundleRequest) -> Result<Validation> {
    let located = LocatedSource::of(session, request)?;
    let resolved = session.sources.resolve(&located.source)?;
    // An entry may stand in for the manifest, so its plugin is checked as it would be installed.
    let path = match request.origin.entry {
        Some(_) => fetch::bundle(session, request)?.snapshot.root,
        None => session.sources.checkout(&resolved)?.path,
    };
    let folder_name = resolved.source.folder_name();
    let limits = &session.store.config.limits;
    let may_copy = |real: &Path| session.sources.may_copy(&path, None, real);
    let ignored = match resolved.source.local_path() {
        Some(_) => session.sources.ignored_in_bundle(&path)?,
        None => Vec::new(),
    };
    let bounds = BundleBounds {
        may_copy: Some(&may_copy),
        is_ignored: Some(&|file| covers_path(&ignored, file)),
    };
    let (identity, findings) =
        bundle::validate(&path, folder_name.as_deref(), bounds, limits, &check_source)?;
    Ok(Validation {
        source: resolved.source.to_string(),
        bundle_slug: identity.map(|identity| identity.bundle_slug.to_string()),
        findings,
    })
}

fn check_source(text: &str) -> Result<()> {
    if Source::namespaced(text).is_none() {
        Source::parse(text)?;
    }
    Ok(())
}
