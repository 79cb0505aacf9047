//! Reads folders, links and metadata.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};

use super::links::open_checked;

/// The type of a folder's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryType {
    File,
    Folder,
    Link,
    /// A device, FIFO or socket.
    Special,
}

impl From<FileType> for EntryType {
    fn from(file_type: FileType) -> EntryType {
        match file_type {
            FileType::RegularFile => EntryType::File,
            FileType::Directory => EntryType::Folder,
            FileType::Symlink => EntryType::Link,
            _ => EntryType::Special,
        }
    }
}

/// A file's metadata, which shows whether it has changed without reading it. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FileStamp {
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
    pub device: u64,
    pub mode: u64,
}

impl FileStamp {
    /// Reads the stamp of a path, following links.
    pub fn of(path: &Path) -> io::Result<FileStamp> {
        Ok(rustix::fs::stat(path)?.into())
    }

    pub fn of_file(file: &File) -> io::Result<FileStamp> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn nature(&self) -> EntryType {
        FileType::from_raw_mode(self.mode as _).into()
    }

    /// Whether other users may not read the file.
    pub fn is_private(&self) -> bool {
        self.mode & 0o004 == 0
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }
}

impl From<rustix::fs::Stat> for FileStamp {
    // The widths of these fields differ between systems.
    #[allow(clippy::unnecessary_cast)]
    fn from(stat: rustix::fs::Stat) -> FileStamp {
        FileStamp {
            size: stat.st_size as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
            device: stat.st_dev as u64,
            mode: stat.st_mode as u64,
        }
    }
}

fn nanoseconds(seconds: i64, part: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(part)
}

/// An open directory. Looking up a name in one is much cheaper than resolving a whole path, and follows no link.
pub struct OpenFolder(OwnedFd);

pub(super) const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);
pub(super) const READ_FOLDER: OFlags = READ.union(OFlags::DIRECTORY);

impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<OpenFolder> {
        open_checked(path, READ_FOLDER).map(OpenFolder)
    }

    /// Opens a folder in this one, unless it is a link.
    pub fn child(&self, name: &str) -> io::Result<OpenFolder> {
        let flags = READ_FOLDER | OFlags::NOFOLLOW;
        let child = rustix::fs::openat(&self.0, name, flags, Mode::empty())?;
        Ok(OpenFolder(child))
    }

    /// Reads the stamp of an entry, without following a link.
    pub fn stamp(&self, name: &str) -> io::Result<FileStamp> {
        Ok(rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    pub fn own_stamp(&self) -> io::Result<FileStamp> {
        Ok(rustix::fs::fstat(&self.0)?.into())
    }

    pub fn read_link(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }

    /// Opens an entry to read, unless it is a link. It never blocks, even if a FIFO has taken the file's place.
    pub fn open_file(&self, name: &str) -> io::Result<File> {
        let flags = READ | OFlags::NONBLOCK | OFlags::NOFOLLOW;
        Ok(rustix::fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    /// Calls `each` with the name and type of every entry.
    pub fn list(self, mut each: impl FnMut(&[u8], EntryType)) -> io::Result<()> {
        // Unlike the portable reader, this one does not allocate for each name.
        #[cfg(target_os = "linux")]
        let mut buffer = Vec::with_capacity(1 << 16);
        #[cfg(target_os = "linux")]
        let mut entries = rustix::fs::RawDir::new(&self.0, buffer.spare_capacity_mut());
        #[cfg(not(target_os = "linux"))]
        let mut entries = rustix::fs::Dir::read_from(&self.0)?;

        while let Some(entry) = entries.next().transpose()? {
            let name = entry.file_name();
            if !matches!(name.to_bytes(), b"." | b"..") {
                each(name.to_bytes(), self.nature(name, entry.file_type())?);
            }
        }
        Ok(())
    }

    /// Returns an entry's type, which some file systems leave out of a listing.
    fn nature(&self, name: &CStr, listed: FileType) -> io::Result<EntryType> {
        if listed != FileType::Unknown {
            return Ok(listed.into());
        }
        let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileType::from_raw_mode(stat.st_mode).into())
    }
}

/// Opens a file to read; never blocks, even if it is a FIFO.
pub fn open_file(path: &Path) -> io::Result<File> {
    open_checked(path, READ | OFlags::NONBLOCK).map(File::from)
}

/// Reads a file that the operator named, which may be a pipe.
pub fn read_named(path: &Path) -> io::Result<Vec<u8>> {
    super::real_path(path)?;
    fs::read(path)
}

pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(path)?.into_os_string().into_vec())
}

/// Whether the file system at `folder` is known to move a folder's change time with every name that
/// comes or goes. POSIX asks for that, but some network, FUSE and overlay file systems do not do it.
pub fn keeps_folder_times(folder: &Path) -> bool {
    /// ext2 to ext4, XFS, Btrfs and tmpfs.
    const TRUSTED: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994];
    is_file_system(folder, &TRUSTED)
}

/// Whether a path is on one of these kinds of file system, as Linux numbers them.
pub(super) fn is_file_system(path: &Path, kinds: &[u32]) -> bool {
    // The width of the field differs between systems.
    #[allow(clippy::unnecessary_cast)]
    let kind = rustix::fs::statfs(path).map(|system| system.f_type as u32);
    cfg!(target_os = "linux") && kind.is_ok_and(|kind| kinds.contains(&kind))
}
