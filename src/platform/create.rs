//! Creates, renames and removes files, links and folders. What root creates gets its folder's owner.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};

use super::FileAccess;
use super::links::open_checked;
use super::read::{READ, READ_FOLDER};

/// A name in an open folder. The links on the way to it have been checked, and no later one can redirect a write.
pub(super) struct FolderEntry<'p> {
    pub folder: OwnedFd,
    pub name: &'p OsStr,
}

impl<'p> FolderEntry<'p> {
    pub fn at(path: &'p Path) -> io::Result<Self> {
        let name = path.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        let folder = open_checked(folder.unwrap_or(Path::new(".")), READ_FOLDER)?;
        Ok(FolderEntry { folder, name })
    }

    /// The owner of the folder, if we are root and it is another user's. A sticky folder is shared, like /tmp.
    fn owner_to_give(&self) -> Option<(Uid, Gid)> {
        let folder = super::is_root()
            .then(|| rustix::fs::fstat(&self.folder))?
            .ok()?;
        let is_shared = Mode::from_raw_mode(folder.st_mode).contains(Mode::SVTX);
        let owner = (Uid::from_raw(folder.st_uid), Gid::from_raw(folder.st_gid));
        (folder.st_uid != 0 && !is_shared).then_some(owner)
    }

    /// Gives a new link or folder its folder's owner. Where root may not, as on a share that squashes it, it stays ours.
    fn hand_over(&self) {
        if let Some((user, group)) = self.owner_to_give() {
            let flags = AtFlags::SYMLINK_NOFOLLOW;
            let _ = rustix::fs::chownat(&self.folder, self.name, Some(user), Some(group), flags);
        }
    }
}

pub fn create_link(destination: &[u8], path: &Path) -> io::Result<()> {
    let entry = FolderEntry::at(path)?;
    rustix::fs::symlinkat(destination, &entry.folder, entry.name)?;
    entry.hand_over();
    Ok(())
}

/// The choice between a plain and an executable new file.
#[derive(Clone, Copy, PartialEq)]
pub enum FileMode {
    Data,
    Program,
}

/// Creates a file that must not exist yet: with `access` if given, else as the umask has it.
pub fn create_file(
    path: &Path,
    file_mode: FileMode,
    access: Option<FileAccess>,
) -> io::Result<File> {
    let first_mode = Mode::from_raw_mode(match (&access, file_mode) {
        (Some(_), _) => 0o600,
        (None, FileMode::Data) => 0o666,
        (None, FileMode::Program) => 0o777,
    });
    let entry = FolderEntry::at(path)?;
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(
        &entry.folder,
        entry.name,
        flags,
        first_mode,
    )?);
    if let Some((user, group)) = entry.owner_to_give() {
        let _ = rustix::fs::fchown(&file, Some(user), Some(group));
    }
    if let Some(access) = access {
        access.give_to(&file, file_mode)?;
    }
    Ok(file)
}

/// Opens one of our own files to write in place, and creates it if need be. It may not be a link.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    let entry = FolderEntry::at(path)?;
    let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let open = || rustix::fs::openat(&entry.folder, entry.name, flags, Mode::empty());
    match open() {
        Err(rustix::io::Errno::NOENT) => match create_file(path, FileMode::Data, None) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(open()?.into()),
            created => created,
        },
        opened => Ok(opened?.into()),
    }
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
    let folder = File::from(open_checked(folder, READ)?);
    if folder.metadata()?.mode() & 0o077 == 0 {
        return Ok(());
    }
    folder.set_permissions(fs::Permissions::from_mode(0o700))
}

pub fn create_folder(path: &Path, privacy: Privacy) -> io::Result<()> {
    let mode = match privacy {
        Privacy::Usual => 0o777,
        Privacy::OwnerOnly => 0o700,
    };
    let entry = FolderEntry::at(path)?;
    rustix::fs::mkdirat(&entry.folder, entry.name, Mode::from_raw_mode(mode))?;
    entry.hand_over();
    Ok(())
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (FolderEntry::at(from)?, FolderEntry::at(to)?);
    Ok(rustix::fs::renameat(
        &from.folder,
        from.name,
        &to.folder,
        to.name,
    )?)
}

/// Removes a file, a link, or a folder with all that is in it.
pub fn remove(path: &Path) -> io::Result<()> {
    let entry = FolderEntry::at(path)?;
    Ok(remove_from(&entry.folder, entry.name)?)
}

fn remove_from(folder: &OwnedFd, name: &OsStr) -> rustix::io::Result<()> {
    let Err(refusal) = rustix::fs::unlinkat(folder, name, AtFlags::empty()) else {
        return Ok(());
    };
    let inner = rustix::fs::openat(folder, name, READ_FOLDER | OFlags::NOFOLLOW, Mode::empty());
    let inner = inner.map_err(|_| refusal)?;
    let entries: Result<Vec<_>, _> = rustix::fs::Dir::read_from(&inner)?.collect();
    for entry in entries? {
        let name = entry.file_name().to_bytes();
        if !matches!(name, b"." | b"..") {
            remove_from(&inner, OsStr::from_bytes(name))?;
        }
    }
    rustix::fs::unlinkat(folder, name, AtFlags::REMOVEDIR)
}

pub fn remove_empty_folder(path: &Path) -> io::Result<()> {
    let entry = FolderEntry::at(path)?;
    Ok(rustix::fs::unlinkat(
        &entry.folder,
        entry.name,
        AtFlags::REMOVEDIR,
    )?)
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
