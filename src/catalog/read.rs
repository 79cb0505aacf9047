//! Reads the files of a bundle: less what policy ignores, and with a manifest if its source has none.

use std::path::Path;

use super::session::Session;
use crate::bundle::{self, BundleCandidate, Identity, POLICY_FILE, PolicyFile, plugin};
use crate::catalog::registry::PluginDefinition;
use crate::error::Result;
use crate::merge::MergePolicy;
use crate::source::{Composition, FetchedBundle, ResolvedSource, Source};
use crate::store::Record;
use crate::store::project::portable_path;
use crate::tree::{Digest, Slug};

/// Reads a bundle as its source has it. `agent` is the one that it is read for, if that is known.
///
/// Only a directory of this machine is read in part: a commit or an archive is the same for everyone.
pub fn files(
    session: &Session<'_>,
    resolved: &ResolvedSource,
    agent: Option<&Slug>,
) -> Result<FetchedBundle> {
    let Some(folder) = resolved.source.local_path() else {
        return session.sources.read_bundle(resolved);
    };
    let policy = rules_for_source(session, &folder, agent);
    let is_ignored = |path: &str| policy.ignores_file(path) && !says_what_bundle_is(path);
    let read = match policy.ignores_any_file() {
        true => session
            .sources
            .read_bundle_except(resolved, Some(&is_ignored))?,
        false => session.sources.read_bundle(resolved)?,
    };
    as_in_every_clone(session, &resolved.source, &folder, read)
}

/// Reads a bundle as a release of `agent`.
pub fn release(
    session: &Session<'_>,
    resolved: &ResolvedSource,
    agent: &Record,
) -> Result<FetchedBundle> {
    let mut read = files(session, resolved, Some(&agent.slug))?;
    read.snapshot = session
        .sources
        .named_for(agent.identity(), &resolved.source, read.snapshot)?;
    Ok(read)
}

/// Gives a project's own bundle the line ends that git stores, so that it has one digest in every clone.
fn as_in_every_clone(
    session: &Session<'_>,
    source: &Source,
    folder: &Path,
    read: FetchedBundle,
) -> Result<FetchedBundle> {
    let (root, scratch) = (session.store.homes.project(), &session.store.scratch);
    let Some((root, inside)) = root.and_then(|root| Some((root, portable_path(root, folder)?)))
    else {
        return Ok(read);
    };
    let key = format!("{} {}", folder.display(), read.snapshot.listing.id());
    let converted = scratch.load("line-ends", &key).unwrap_or_else(|| {
        let converted = session.sources.project_git(root).converted_to_crlf(&inside);
        converted
            .inspect(|it| scratch.save("line-ends", &key, it))
            .unwrap_or_default()
    });
    match converted.is_empty() {
        true => Ok(read),
        false => session.sources.with_lf(source, read, &converted),
    }
}

/// A policy file that cannot be read has no rules here. That is reported when it is needed to merge.
fn rules_for_source(session: &Session<'_>, folder: &Path, agent: Option<&Slug>) -> MergePolicy {
    let config = &session.store.config;
    let mut policy = MergePolicy::default();
    if let Ok(Some(bytes)) = bundle::read_if_file(&folder.join(POLICY_FILE), PolicyFile::LARGEST)
        && let Ok(rules) = PolicyFile::rules(&bytes)
    {
        policy = policy.then(POLICY_FILE, &rules);
    }
    policy = policy.then("config.yaml", &config.policy);
    match agent.and_then(|slug| config.agents.get(slug.as_str())) {
        Some(own) => policy.then("config.yaml", &own.policy),
        None => policy,
    }
}

fn says_what_bundle_is(path: &str) -> bool {
    path == POLICY_FILE || bundle::manifest_names().any(|manifest| manifest == path)
}

/// Gives a plugin the manifest that `definition` makes or adds to.
pub fn defined_by(
    session: &Session<'_>,
    source: &Source,
    read: FetchedBundle,
    definition: &PluginDefinition,
) -> Result<FetchedBundle> {
    let selection = definition.selection();
    let (snapshot, limits) = (&read.snapshot, &session.store.config.limits);
    let own = bundle::read_if_file(&snapshot.root.join(plugin::MANIFEST), limits.parsed_bytes)?;
    let Some(manifest) = definition.manifest_for(&snapshot.listing, own, limits)? else {
        return Ok(read);
    };
    let composition = Composition {
        selection: selection.as_deref(),
        manifest_path: plugin::MANIFEST,
        manifest: &manifest,
    };
    session.sources.compose(source, read, &composition)
}

/// The definition that an agent's manifest was made from, if it was made from its name alone.
pub(super) fn bare_definition(identity: &Identity) -> Option<PluginDefinition> {
    let (path, digest) = identity.manifest.as_ref()?;
    if path != plugin::MANIFEST {
        return None;
    }
    let definition = PluginDefinition::named(&identity.bundle_slug);
    (Digest::of(definition.manifest()) == *digest).then_some(definition)
}

/// The copy of `source` at `path`, under the name that its folder has at the source.
pub(super) fn candidate<'a>(
    session: &'a Session<'_>,
    source: &Source,
    path: &'a Path,
) -> BundleCandidate<'a> {
    let candidate =
        BundleCandidate::new(path, &session.store.config.limits).at_address(source.to_string());
    match source.folder_name() {
        Some(name) if source.local_path().is_none() => candidate.in_folder(&name),
        _ => candidate,
    }
}
