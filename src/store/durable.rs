//! Every write that must survive a crash goes through here, so that tests can fail each one in turn.
//!
//! A new file is safe once its content and its folder are flushed; a rename or removal once its folder is.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::shared_flush;
use crate::error::{IoContext, Result};
pub use crate::platform::Privacy;
use crate::platform::{self, FileAccess, FileMode, WatchedFile};
use crate::probe;
use crate::process;
use crate::tree::{Digest, FileKind, RESERVED_PREFIX};
use crate::wording::PROGRAM;

/// From this many paths on, one flush of the whole file system is much faster than one for each.
const WHOLE_FLUSH_FROM: usize = 48;
/// Flushes wait on the disk, so that many at once take hardly longer than one.
const FLUSH_THREADS: usize = 16;

pub struct NewFile<'p> {
    path: &'p Path,
    file: File,
}

impl<'p> NewFile<'p> {
    pub fn create(path: &'p Path, kind: FileKind, access: Option<FileAccess>) -> Result<Self> {
        let file_mode = match kind {
            FileKind::Executable => FileMode::Program,
            FileKind::Plain | FileKind::Link => FileMode::Data,
        };
        let file = probe::durable("create", &[path])
            .and_then(|()| platform::create_file(path, file_mode, access));
        let is_taken = file
            .as_ref()
            .is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists);
        // Staged names are new, so one that is taken is another spelling of a bundle's file.
        let hint = format!(
            "if this disk ignores case, `{PROGRAM} validate BUNDLE` lists the names that it cannot tell apart"
        );
        let file = file.at("create", path).map_err(|error| {
            if is_taken {
                error.with_hint(hint)
            } else {
                error
            }
        })?;
        Ok(NewFile { path, file })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        probe::durable("write", &[self.path])
            .and_then(|()| self.file.write_all(bytes))
            .at("write", self.path)
    }
}

pub fn create_link(destination: &[u8], path: &Path) -> Result<()> {
    probe::durable("link", &[path])
        .and_then(|()| platform::create_link(destination, path))
        .at("create the link", path)
}

/// Makes a folder and any missing parents, without flushing. Returns those that it made, outermost first.
pub fn create_folders_unflushed(path: &Path, privacy: Privacy) -> Result<Vec<PathBuf>> {
    // git keeps a link to an empty folder, and not the folder.
    let is_dangling = |folder: &Path| !folder.exists() && folder.is_symlink();
    let path = &match path
        .ancestors()
        .take_while(|it| !it.is_dir())
        .any(is_dangling)
    {
        true => platform::real_path(path).at("create the folder", path)?,
        false => path.to_owned(),
    };
    let mut missing: Vec<PathBuf> = path
        .ancestors()
        .take_while(|folder| !folder.is_dir())
        .map(Path::to_owned)
        .collect();
    missing.reverse();
    for folder in &missing {
        match probe::durable("mkdir", &[folder])
            .and_then(|()| platform::create_folder(folder, privacy))
        {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && folder.is_dir() => {}
            made => made.at("create the folder", folder)?,
        }
    }
    Ok(missing)
}

pub fn create_folders(path: &Path, privacy: Privacy) -> Result<()> {
    let made = create_folders_unflushed(path, privacy)?;
    made.iter()
        .filter_map(|folder| folder.parent())
        .try_for_each(flush)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    probe::durable("rename", &[from, to])
        .and_then(|()| platform::rename(from, to))
        .at("replace", to)
}

/// Moves `staged` to a watched path. Returns false, with nothing changed, if someone else has written there.
pub fn replace_watched(staged: &Path, watched: &WatchedFile<'_>) -> Result<bool> {
    probe::durable("rename", &[staged, watched.path()])
        .and_then(|()| watched.replace_with(staged))
        .at("replace", watched.path())
}

/// Removes a watched file. Returns false, with nothing changed, if someone else has written there.
pub fn remove_watched(watched: &WatchedFile<'_>) -> Result<bool> {
    probe::durable("remove", &[watched.path()])
        .and_then(|()| watched.remove(&aside(watched.path())))
        .at("remove", watched.path())
}

/// Where a file is for a moment while it is removed, and where a crash may leave it. Agents may share a folder.
pub fn aside(path: &Path) -> PathBuf {
    let name = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes()).short();
    path.with_file_name(format!("{RESERVED_PREFIX}removed-{name}"))
}

/// Removes a file, a link, or a folder with all that is in it. Links are not followed. Nothing there is fine.
pub fn remove(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    probe::durable("remove", &[path])
        .and_then(|()| platform::remove(path))
        .at("remove", path)
}

/// Removes a folder if it is empty. One that stays does no harm, so failure is no error.
pub fn remove_if_empty(folder: &Path) -> bool {
    let is_empty = platform::read_folder(folder).is_ok_and(|mut entries| entries.next().is_none());
    is_empty
        && probe::durable("rmdir", &[folder])
            .and_then(|()| platform::remove_empty_folder(folder))
            .is_ok()
}

/// Flushes a file's content, or a folder's names.
pub fn flush(path: &Path) -> Result<()> {
    flush_to_drive(path)?;
    platform::flush_drives(&[path]).at("flush", path)
}

fn flush_to_drive(path: &Path) -> Result<()> {
    probe::durable("flush", &[path])
        .and_then(|()| platform::flush_to_drive(path))
        .at("flush", path)
}

/// Flushes a tree's files and folders as one batch.
pub fn flush_all(mut paths: BTreeSet<PathBuf>) -> Result<()> {
    let parents: BTreeSet<PathBuf> = paths
        .iter()
        .filter_map(|path| path.parent())
        .map(Path::to_owned)
        .collect();
    let folders = parents
        .into_iter()
        .filter(|parent| paths.remove(parent))
        .collect();
    flush_batch(paths.into_iter().collect(), folders)
}

/// Each file's folder must be among `folders`, so that these tell which file systems are concerned.
pub fn flush_batch(files: Vec<PathBuf>, folders: BTreeSet<PathBuf>) -> Result<()> {
    if files.len() + folders.len() >= WHOLE_FLUSH_FROM {
        let mut devices = BTreeSet::new();
        let mut is_flushed = true;
        for folder in &folders {
            let device = platform::FileStamp::of(folder).at("flush", folder)?.device;
            if devices.insert(device) {
                let flushed = probe::durable("flush-all", &[folder])
                    .and_then(|()| shared_flush::flush_file_system(folder, device));
                is_flushed &= flushed.at("flush", folder)?;
            }
        }
        if is_flushed && !devices.is_empty() {
            return Ok(());
        }
    }
    let paths: Vec<PathBuf> = files.into_iter().chain(folders).collect();
    let Some(first) = paths.first() else {
        return Ok(());
    };
    let threads = if paths.len() > 4 { FLUSH_THREADS } else { 1 };
    for flushed in process::in_parallel(&paths, threads, |path| flush_to_drive(path)) {
        flushed?;
    }
    platform::flush_drives(&paths).at("flush", first)
}

/// Puts new content at `path` in one step, with `kind` and `access` or else the old file's. A link there is written through.
pub fn replace(
    path: &Path,
    bytes: &[u8],
    kind: Option<FileKind>,
    access: Option<FileAccess>,
) -> Result<()> {
    let real = platform::real_path(path).at("write", path)?;
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes).at("write", path);
    }
    let path = real;
    let staged = path.with_file_name(format!("{RESERVED_PREFIX}{}", unique_name()));
    let kind = kind.unwrap_or_else(|| match platform::FileStamp::of(&path) {
        Ok(stamp) if stamp.is_executable() => FileKind::Executable,
        _ => FileKind::Plain,
    });
    let _unfinished = process::SignalGuard::begin()?;
    let written = NewFile::create(&staged, kind, access.or(FileAccess::of(&path)))
        .and_then(|mut file| file.write(bytes))
        .and_then(|()| flush(&staged))
        .and_then(|()| rename(&staged, &path));
    if let Err(error) = written {
        let _ = platform::remove(&staged);
        return Err(error.about(path.display()));
    }
    path.parent().map_or(Ok(()), flush)
}

/// A name that no other run will choose.
pub fn unique_name() -> String {
    let seed = (
        std::process::id(),
        std::thread::current().id(),
        std::time::SystemTime::now(),
    );
    format!("{:016x}", crate::document::hash_of(seed))
}
