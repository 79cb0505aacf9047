//! Gives a plugin the manifests that its tools read. They are part of the release, and merge like any file.

use std::collections::BTreeMap;

use super::registry::PluginDefinition;
use super::session::Session;
use crate::bundle::{ADDED_MANIFESTS, BundleKind, PluginManifest, Snapshot, plugin};
use crate::error::Result;
use crate::runtime::tools::lacking_manifests;
use crate::source::{Composition, FetchedBundle, LeftOut, Source};
use crate::store::Record;
use crate::tree::{BundlePath, FileKind, FileState, Listing};

/// Reads a file of a listing, if it has one at that path.
type FileLoader<'a> = &'a dyn Fn(&str) -> Result<Option<Vec<u8>>>;

/// The manifests to add to a release of `agent`: those that its tools need, and those that it has had so far.
pub fn to_add(
    session: &Session<'_>,
    agent: &Record,
    release: &Listing,
    earlier: &Listing,
) -> Vec<&'static str> {
    if agent.identity().kind != BundleKind::Plugin {
        return Vec::new();
    }
    let needed = lacking_manifests(session.store, &agent.placement.runtimes, release);
    let is_wanted =
        |path: &&str| !release.has(path) && (needed.contains(path) || earlier.has(path));
    ADDED_MANIFESTS.into_iter().filter(is_wanted).collect()
}

/// The text of each of `paths`, made from the manifest that the plugin has. Without one there are none.
fn translate(
    session: &Session<'_>,
    files: &Listing,
    load: FileLoader<'_>,
    paths: &[&'static str],
) -> Result<Vec<(&'static str, String)>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    for name in plugin::TRAITS.manifests {
        if let Some(bytes) = load(name)? {
            let manifest = PluginManifest::parse(name, &bytes, &session.store.config.limits)?;
            return Ok(paths
                .iter()
                .map(|path| (*path, manifest.translated(path, files)))
                .collect());
        }
    }
    Ok(Vec::new())
}

/// A copy of a release, in the cache, that also has the manifests at `paths`.
pub fn with_manifests(
    session: &Session<'_>,
    source: &Source,
    mut snapshot: Snapshot,
    paths: &[&'static str],
) -> Result<Snapshot> {
    let load = |path: &str| snapshot.load(path);
    let texts = translate(session, &snapshot.listing, &load, paths)?;
    for (path, text) in texts {
        let composition = Composition {
            selection: None,
            manifest_path: path,
            manifest: &text,
        };
        let bundle = FetchedBundle::of_folder(snapshot, LeftOut::default());
        snapshot = session
            .sources
            .compose(source, bundle, &composition)?
            .snapshot;
    }
    Ok(snapshot)
}

/// Each set of manifests that may have been added to a release with these files, the empty one first.
pub fn possible_additions(files: &Listing) -> Vec<Vec<&'static str>> {
    let mut sets = vec![Vec::new()];
    for path in ADDED_MANIFESTS.into_iter().filter(|path| !files.has(path)) {
        sets.extend(
            sets.clone()
                .into_iter()
                .map(|set| [set, vec![path]].concat()),
        );
    }
    sets
}

/// Gives files that the ledger holds for `agent` the form that a fetch would give them, and stores what that adds.
///
/// `definition` is for files that were taken as shipped.
pub fn reform_stored(
    session: &Session<'_>,
    agent: &Record,
    mut files: Listing,
    definition: Option<&PluginDefinition>,
) -> Result<Listing> {
    let (ledger, limits) = (&session.store.ledger, &session.store.config.limits);
    let load = |files: &Listing, path: &str| {
        files
            .get(path)
            .map(|it| ledger.content(it.digest))
            .transpose()
    };
    let mut written = Vec::new();
    if let Some(definition) = definition
        && let Some(text) =
            definition.manifest_for(&files, load(&files, plugin::MANIFEST)?, limits)?
    {
        let selection = definition.selection();
        let composition = Composition {
            selection: selection.as_deref(),
            manifest_path: plugin::MANIFEST,
            manifest: &text,
        };
        files = composition.listing(&Source::parse(&agent.origin().address)?, &files)?;
        ledger.restore(std::iter::once(text.into_bytes()))?;
    }
    let paths = to_add(session, agent, &files, &Listing::EMPTY);
    let mut added = BTreeMap::new();
    for (path, text) in translate(session, &files, &|path| load(&files, path), &paths)? {
        added.insert(
            BundlePath::new(path)?,
            Some(FileState::of(text.as_bytes(), FileKind::Plain)),
        );
        written.push(text.into_bytes());
    }
    if !written.is_empty() {
        ledger.restore(written.into_iter())?;
    }
    Ok(files.with(&added))
}
