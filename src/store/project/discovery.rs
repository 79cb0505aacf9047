//! Finds the project that a folder is in, and that project's state in the home.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::format::LOCK_FILE;
use crate::error::{IoContext, Result};
use crate::platform::FileStamp;
use crate::tree::Digest;

/// The nearest folder, from `start` upwards, that has a lock.
pub fn find_root(start: &Path) -> Result<Option<&Path>> {
    for folder in start.ancestors() {
        let lock = folder.join(LOCK_FILE);
        match lock.symlink_metadata() {
            Ok(_) => return Ok(Some(folder)),
            // A service often starts in a folder that its user may not enter.
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::NotFound | ErrorKind::PermissionDenied
                ) => {}
            Err(cause) => return Err(cause).at("look for", &lock),
        }
    }
    Ok(None)
}

/// The folder below `projects` that has the history and journals of the project at `root`.
///
/// Its name has a hash of the project's path and one of the directory itself, so that it is found
/// again after the project has been moved on its disk, and also after it was cloned anew in place.
pub fn state_folder(projects: &Path, root: &Path) -> PathBuf {
    let by_path = format!("{}-", short_hash(&root.to_string_lossy()));
    let by_birth = birth(root).map(|birth| short_hash(&birth));
    let own = projects.join(format!("{by_path}{}", by_birth.as_deref().unwrap_or("0")));
    if own.exists() {
        return own;
    }
    let entries = fs::read_dir(projects).into_iter().flatten().flatten();
    let names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    if let Some(by_birth) = by_birth
        && let Some(moved) = names.iter().find(|name| name.ends_with(&by_birth))
    {
        // Under its old name it would also be taken by the next project at the old path.
        let moved = projects.join(moved);
        let is_renamed = fs::rename(&moved, &own).is_ok() || own.exists();
        return if is_renamed { own } else { moved };
    }
    match names.iter().find(|name| name.starts_with(&by_path)) {
        Some(name) => projects.join(name),
        None => own,
    }
}

/// What a directory keeps when it is renamed. An inode alone would not do, since it is used again.
fn birth(root: &Path) -> Option<String> {
    let created = root.metadata().ok()?.created().ok()?;
    let since_epoch = created.duration_since(std::time::UNIX_EPOCH).ok()?;
    let inode = FileStamp::of(root).ok()?.inode;
    Some(format!("{inode} {}", since_epoch.as_nanos()))
}

fn short_hash(text: &str) -> String {
    Digest::of(text).to_string()[..12].to_owned()
}
