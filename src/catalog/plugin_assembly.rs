//! A plugin whose manifest only names its parts, which lie at the top of its repository, as in github/awesome-copilot.
//!
//! That repository's build copies them into each plugin. We run nothing of a source, so we make the same copies.

use serde_json::Value;

use super::session::Session;
use crate::bundle::{PluginManifest, items_of, plugin};
use crate::error::{ErrorKind, Result};
use crate::source::{FetchedBundle, ResolvedSource, Source, join_inside};
use crate::store::Homes;

const MANIFEST: &str = "plugin.json";
/// The key below the manifest's `extensions` that has the lists of parts.
const NAMESPACE: &str = "com.github.awesome-copilot";
/// Each list, which is also the folder of its parts in both the plugin and the repository.
const LISTS: [&str; 5] = ["agents", "commands", "extensions", "hooks", "skills"];

/// Gives a plugin the parts that it names and lacks. Any other bundle stays as it is.
pub fn with_named_parts(
    session: &Session<'_>,
    resolved: &ResolvedSource,
    plugin: FetchedBundle,
) -> Result<FetchedBundle> {
    let sources = &session.sources;
    let paths = lacking_parts(session, &plugin).into_iter();
    let located = paths.filter_map(|path| Some((locate(session, &resolved.source, &path)?, path)));
    let located = Vec::from_iter(located);
    for (source, _) in &located {
        sources.announce(source);
    }
    let mut parts = Vec::new();
    for (source, path) in located {
        let at_same_revision = ResolvedSource {
            source,
            ..resolved.clone()
        };
        match sources.read_bundle(&at_same_revision) {
            Ok(part) => parts.push((path, part)),
            // The repository's own build passes over it too.
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    match parts.is_empty() {
        true => Ok(plugin),
        false => sources.with_parts(&resolved.source, plugin, &parts),
    }
}

fn lacking_parts(session: &Session<'_>, plugin: &FetchedBundle) -> Vec<String> {
    let (files, limits) = (&plugin.snapshot, &session.store.config.limits);
    // A manifest that cannot be read is reported when the bundle is identified.
    let manifest = files.listing.get(MANIFEST).and_then(|_| {
        let manifest = PluginManifest::read(&files.root, &[MANIFEST], limits);
        manifest.ok()?
    });
    let manifest = manifest.unwrap_or_default();
    let mut paths = Vec::new();
    for list in LISTS {
        let written = items_of(&manifest.0["extensions"][NAMESPACE][list]).iter();
        let named = written.filter_map(Value::as_str);
        paths.extend(named.filter_map(|it| join_inside("", it)).filter(|path| {
            let steps = path.split_once('/');
            let is_part = steps.is_some_and(|(folder, name)| folder == list && !name.contains('/'));
            is_part && !files.listing.has(path)
        }));
    }
    paths
}

/// Where the repository of `plugins/NAME` keeps what that plugin has at `path`.
fn locate(session: &Session<'_>, plugin: &Source, path: &str) -> Option<Source> {
    let path = match path.strip_suffix(".md") {
        Some(stem) if path.starts_with("agents/") => format!("{stem}.agent.md"),
        _ => path.to_owned(),
    };
    let Some(folder) = plugin.local_path() else {
        return plugin.join(&format!("../../{path}"));
    };
    let top = folder.ancestors().nth(2)?;
    let part = top.join(path);
    let is_inside = plugin::has_marketplace(top)
        && part.exists()
        && session
            .sources
            .may_copy(&folder, Some(top), &Homes::resolved(&part));
    is_inside.then(|| Source::path(part))
}
