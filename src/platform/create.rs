//! Creates files, links and folders with the right permissions and owner.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

pub fn create_link(destination: &[u8], path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(OsStr::from_bytes(destination), path)
}

/// A file's permissions and owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FileAccess {
    mode: u32,
    /// The user and group.
    owner: Option<(u32, u32)>,
}

impl FileAccess {
    pub const PRIVATE: FileAccess = FileAccess {
        mode: 0o600,
        owner: None,
    };

    /// Reads a file's access, following links. Setuid and setgid bits are left out: they were granted to the old content.
    pub fn of(path: &Path) -> Option<FileAccess> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(FileAccess {
            mode: metadata.mode() & 0o777,
            owner: Some((metadata.uid(), metadata.gid())),
        })
    }
}

/// The choice between a plain and an executable new file.
#[derive(Clone, Copy, PartialEq)]
pub enum FileMode {
    Data,
    Program,
}

/// Creates a file that must not exist yet: with `access` if given, else as the umask has it.
pub fn create_file(path: &Path, purpose: FileMode, access: Option<FileAccess>) -> io::Result<File> {
    let first_mode = match (access, purpose) {
        (Some(_), _) => 0o600,
        (None, FileMode::Data) => 0o666,
        (None, FileMode::Program) => 0o777,
    };
    let mut options = File::options();
    let file = options
        .write(true)
        .create_new(true)
        .mode(first_mode)
        .open(path)?;
    let Some(FileAccess { mut mode, owner }) = access else {
        return Ok(file);
    };
    // Only root may give a file away; a member may still keep the group.
    if let Some((user, group)) = owner
        && fchown(&file, Some(user), Some(group)).is_err()
    {
        let _ = fchown(&file, None, Some(group));
    }
    let was_program = mode & 0o100 != 0;
    match purpose {
        // Whoever may read it may now run it.
        FileMode::Program if !was_program => mode |= 0o100 | (mode & 0o044) >> 2,
        FileMode::Data if was_program => mode &= !0o111,
        _ => {}
    }
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    Ok(file)
}

/// The permissions of a new folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Privacy {
    /// As the umask allows.
    Usual,
    OwnerOnly,
}

/// Lets only its owner enter a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    if fs::metadata(folder)?.mode() & 0o077 == 0 {
        return Ok(());
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

pub fn create_folder(path: &Path, privacy: Privacy) -> io::Result<()> {
    let mode = match privacy {
        Privacy::Usual => 0o777,
        Privacy::OwnerOnly => 0o700,
    };
    fs::DirBuilder::new().mode(mode).create(path)
}

/// Fails if this user may not add names to the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}

/// A temporary folder that other users cannot enter.
pub fn private_temporary_folder(parent: &Path) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("agent-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent)
}
