//! Finds the bundle in an archive, which may hold it at its root or one level down.

use std::path::Path;

/// What macOS adds beside the folder that it packs.
fn is_litter(name: &str) -> bool {
    matches!(name, "__MACOSX" | ".DS_Store") || name.starts_with("._")
}

/// The name of the one folder or file in an unpacked archive, unless its root is the bundle.
pub fn archive_top(root: &Path) -> Option<String> {
    if crate::bundle::manifest_names().any(|name| root.join(name).is_file()) {
        return None;
    }
    let names = std::fs::read_dir(root)
        .ok()?
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names = names.filter(|name| !is_litter(name));
    names
        .next()
        .filter(|only| names.next().is_none() && !root.join(only).is_symlink())
}
