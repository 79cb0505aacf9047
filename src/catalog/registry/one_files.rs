//! The subagents, commands and rules that can be picked by themselves from a plugin or a folder.

use std::path::Path;

use super::entry::{EntryRank, IndexEntry};
use super::evidence::is_sample;
use super::survey::found_entry;
use crate::bundle::{BundleCandidate, BundleKind, Snapshot};
use crate::document::FileFormat;
use crate::limits::Limits;
use crate::merge::edit::with_document;
use crate::source::Source;

/// The entries for the `files` of a collection that has these `bundles`. Beside any bundle, they are picked only by name.
pub fn entries(
    collection: &Source,
    files: &Snapshot,
    bundles: &[IndexEntry],
    limits: &Limits,
) -> Vec<IndexEntry> {
    // Only a plugin's parts work without the rest.
    let closed = bundles
        .iter()
        .filter(|it| it.kind != Some(BundleKind::Plugin));
    let closed = Vec::from_iter(closed.filter_map(|it| it.path.as_deref()));
    let entry = |path: &str| {
        let is_apart = !closed
            .iter()
            .any(|folder| Path::new(path).starts_with(folder));
        let is_text = matches!(
            FileFormat::of(path),
            Some(FileFormat::Markdown | FileFormat::Toml)
        );
        if !is_apart || !is_text || path.split('/').any(|step| step == "node_modules") {
            return None;
        }
        let source = match collection.local_path() {
            Some(folder) => Source::path(folder.join(path)),
            None => collection.join(path)?,
        };
        let file = files.root.join(path);
        let candidate = BundleCandidate::new(&file, limits).at_address(source.to_string());
        let identity = candidate
            .identify_one_file()
            .ok()?
            .filter(|it| it.kind != BundleKind::File)?;
        let description = with_document(
            path,
            &files.load(path).ok()??,
            limits.nesting,
            |_, document| {
                let text = document.data().get("description").and_then(|it| it.text());
                Ok(text.map(|it| it.trim().to_owned()))
            },
        );
        Some(IndexEntry {
            description: description.unwrap_or_default(),
            reach: match bundles {
                _ if is_sample(path) => EntryRank::Sample,
                [] => EntryRank::Own,
                _ => EntryRank::Nested,
            },
            path: Some(path.to_owned()),
            ..found_entry(identity, source)
        })
    };
    files.listing.paths().filter_map(entry).collect()
}
