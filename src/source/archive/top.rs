//! Finds a bundle in an archive, which usually has one folder around everything.

use std::path::Path;

use crate::tree::{Listing, is_junk_name};

/// The name of the one folder or file in an unpacked archive, unless its root is the bundle.
pub fn archive_top(root: &Path) -> Option<String> {
    if crate::bundle::manifest_names().any(|name| root.join(name).is_file()) {
        return None;
    }
    let mut names = std::fs::read_dir(root)
        .ok()?
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(|name| !is_junk_name(name));
    match (names.next(), names.next()) {
        (Some(only), None) if !root.join(&only).is_symlink() => Some(only),
        _ => None,
    }
}

/// Where `inside` is in an archive whose root lacks it.
///
/// A forge names the top folder after the commit or version, as in `repo-1a2b3c4`. So an address
/// may leave that folder out, or have the name that it had in an earlier archive.
pub fn below_top(root: &Path, listing: &Listing, inside: &str) -> Option<String> {
    let top = archive_top(root)?;
    let mut candidates = vec![format!("{top}/{inside}")];
    let (first, rest) = inside.split_at(inside.find('/').unwrap_or(inside.len()));
    if let (Some((old, _)), Some((new, _))) = (first.split_once('-'), top.split_once('-'))
        && old == new
    {
        candidates.push(format!("{top}{rest}"));
    }
    candidates.into_iter().find(|path| listing.has(path))
}
