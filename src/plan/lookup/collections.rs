//! From an argument to a collection, and from names to the bundles that are picked from it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::agents;
use crate::bundle::Recognition;
use crate::bundle::plugin::{LAYOUT_FOLDERS, MARKETPLACE};
use crate::error::{Error, Result};
use crate::plan::context::Context;
use crate::plan::fetch::Located;
use crate::plan::read;
use crate::plan::request::{Candidate, Request};
use crate::registry::{Entry, Index, manifest_endings};
use crate::source::{ResolvedSource, Source};

/// What a request leads to.
pub enum Content {
    /// One bundle, or something that is no collection either.
    Bundle(Box<Request>),
    Collection(Arc<Index>),
}

/// Tells a collection from a bundle, without fetching the files of a repository's bundles.
///
/// What cannot be read is taken for a bundle, and fails as one.
pub fn content(context: &Context<'_>, mut request: Request) -> Content {
    match as_collection(context, &mut request) {
        Some(index) => Content::Collection(index),
        None => Content::Bundle(Box::new(request)),
    }
}

/// Notes in `request` what a manifest that it has had to read says.
fn as_collection(context: &Context<'_>, request: &mut Request) -> Option<Arc<Index>> {
    if request.origin.entry.is_some() || request.slug.is_some() {
        return None;
    }
    let (resolved, path) = glance(context, request).ok()?;
    let recognition = read::candidate(context, &resolved.source, &path).recognise();
    if let Recognition::Bundle(identity) = recognition.ok()? {
        request.known = Some(identity);
        return None;
    }
    let has_marketplace = path.join(MARKETPLACE).is_file();
    if !has_marketplace && is_plugin_by_layout(context, &resolved) {
        return None;
    }
    match context.index(&request.origin.address) {
        Ok(index) if index.entries().next().is_some() => Some(index),
        Err(error) if has_marketplace => {
            context.warn(error.to_string());
            None
        }
        _ => None,
    }
}

/// Where at least the manifests of a request are. A folder of a repository is most likely one
/// bundle, so it is fetched whole.
fn glance(context: &Context<'_>, request: &Request) -> Result<(ResolvedSource, PathBuf)> {
    let sources = &context.sources;
    let resolved = sources.resolve(&Located::of(context, request)?.source)?;
    let path = if resolved.commit().is_some() && resolved.source.inside.is_empty() {
        sources.manifests(&resolved, &manifest_endings())?
    } else {
        sources.checkout(&resolved)?.path
    };
    Ok((resolved, path))
}

fn is_plugin_by_layout(context: &Context<'_>, resolved: &ResolvedSource) -> bool {
    let sources = &context.sources;
    if resolved.commit().is_some() && resolved.source.inside.is_empty() {
        let mut folders = LAYOUT_FOLDERS
            .iter()
            .map(|folder| resolved.with_inside((*folder).to_owned()));
        if !folders.any(|folder| sources.tree_id(&folder).is_some()) {
            return false;
        }
    }
    let Ok(checkout) = sources.checkout(resolved) else {
        return false;
    };
    let identity = read::candidate(context, &resolved.source, &checkout.path).identify_by_layout();
    identity.is_some()
}

/// What an argument names, as something to pick from: a collection, a registered marketplace by
/// its name, or a bundle with others inside it.
pub fn collection(context: &Context<'_>, argument: &str) -> Result<Arc<Index>> {
    let request = match agents::bundle(context, argument) {
        Ok(request) => request,
        Err(error) => return marketplace(context, argument).ok_or(error),
    };
    if request.origin.entry.is_none() {
        return context.index(&request.origin.address);
    }
    let source = Located::of(context, &request)?.source;
    context.index(&Request::address_of(&source))
}

/// The registered marketplace of this name.
pub fn marketplace(context: &Context<'_>, name: &str) -> Option<Arc<Index>> {
    if Source::is_address(name) {
        return None;
    }
    let locations = context.registry().ok()?.indexes();
    let mut indexes = locations.filter_map(|location| context.index(location).ok());
    indexes.find(|index| index.name() == Some(name))
}

/// The bundles of a collection with these names or paths. `*` stands for all that are in no other.
pub fn pick(context: &Context<'_>, index: &Index, names: &[String]) -> Vec<Candidate> {
    let mut picked: Vec<Candidate> = Vec::new();
    for name in names
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty())
    {
        if name == "*" {
            let entries = index.outermost_entries().into_iter();
            picked.extend(entries.map(|entry| candidate(context, index, entry)));
            continue;
        }
        picked.push(match index.find(name) {
            Some(entry) => candidate(context, index, entry),
            None => Candidate {
                name: name.to_owned(),
                request: Err(not_in(index, name)),
            },
        });
    }
    let mut seen = HashSet::new();
    picked.retain(|candidate| {
        let address = candidate
            .request
            .as_ref()
            .ok()
            .map(|request| request.origin.address.clone());
        seen.insert((candidate.name.clone(), address))
    });
    picked
}

/// A bundle that links to others of a local collection can only be read as a part of it, so its
/// address names both.
fn candidate(context: &Context<'_>, index: &Index, entry: &Entry) -> Candidate {
    if let (Some(top), Some(path), None) =
        (index.source.local_path(), &entry.path, &entry.listed_in)
        && let Ok(alone) = entry.source()
        && !can_be_read(context, &alone)
    {
        let part = Source::path(top).with_inside(path.clone());
        if can_be_read(context, &part) {
            return Candidate {
                name: entry.slug.to_string(),
                request: Ok(Request::at(part.to_string())),
            };
        }
    }
    Candidate::from(entry)
}

fn can_be_read(context: &Context<'_>, source: &Source) -> bool {
    let resolved = context.sources.resolve(source);
    resolved.is_ok_and(|resolved| read::files(context, &resolved, None).is_ok())
}

fn not_in(index: &Index, name: &str) -> Error {
    let error = index.lacks(name);
    if error.hint().is_some() {
        return error;
    }
    error.with_hint("`agent inspect` lists what a collection holds")
}
