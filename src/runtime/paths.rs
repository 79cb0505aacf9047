//! Finds and lists the folders in which other programs keep their agents.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::store::Homes;

pub(super) fn user_home() -> Result<PathBuf> {
    etcetera::home_dir()
        .map_err(|_| Error::new("the user has no home directory").with_hint("set HOME"))
}

/// The folder that an environment variable names, unless it is unset or empty.
pub(super) fn folder_in_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|it| !it.is_empty())?;
    Homes::absolute(Path::new(&value)).ok()
}

/// Whether `path` stands directly in one of `folders`, even if those are reached through links.
pub(super) fn is_in_any(path: &Path, folders: &[PathBuf]) -> bool {
    let parent = path.parent().map(Homes::resolved);
    folders
        .iter()
        .any(|folder| Some(Homes::resolved(folder)) == parent)
}

/// The paths directly in `folder`, in no order. A folder that cannot be read has none.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// The paths directly in `folder` that are not hidden. A commit stages a new folder under a hidden name.
pub fn visible_entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| {
        let name = path.file_name().unwrap_or_default();
        !name.as_encoded_bytes().starts_with(b".")
    })
}
