//! `validate`: what is wrong with a bundle, for its author.

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{self, Finding};
use crate::error::Result;
use crate::plan::fetch::Located;
use crate::plan::{Context, Request};
use crate::source::Source;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    pub source: String,
    pub bundle_slug: Option<String>,
    pub findings: Vec<Finding>,
}

/// Checks a bundle, including one that could not be installed.
pub fn validate(context: &Context<'_>, request: &Request) -> Result<Validation> {
    let resolved = context
        .sources
        .resolve(&Located::of(context, request)?.source)?;
    let path = context.sources.checkout(&resolved)?.path;
    let (identity, findings) =
        bundle::validate(&path, None, &context.store.config.limits, &check_source)?;
    Ok(Validation {
        source: resolved.source.to_string(),
        bundle_slug: identity.map(|identity| identity.bundle_slug),
        findings,
    })
}

fn check_source(text: &str) -> Result<()> {
    if Source::namespaced(text).is_none() {
        Source::parse(text)?;
    }
    Ok(())
}
