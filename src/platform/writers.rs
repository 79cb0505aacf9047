//! Replaces or removes a file without losing what another process writes to it.
//!
//! Editors and runtimes take no lock. But Linux grants a read lease only on a file that nobody has open for writing,
//! and makes whoever then opens it wait. And a file that is moved aside, not deleted, can be examined and put back.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::create::FolderEntry;
use super::{EntryType, FileStamp, remove, rename};

/// Whether another process has a file open for writing. Only Linux tells, and only the file's owner or root.
pub fn is_open_for_writing(path: &Path) -> bool {
    matches!(Lease::take(path), Lease::Refused)
}

/// A path at which every write is noticed, from before its content is checked until it is replaced or removed.
pub struct WatchedFile<'p> {
    path: &'p Path,
    lease: Lease,
    seen: Option<FileStamp>,
}

impl<'p> WatchedFile<'p> {
    pub fn at(path: &'p Path) -> Self {
        let seen = lasting_stamp(path).filter(|stamp| stamp.nature() != EntryType::Folder);
        let lease = match seen.map(|stamp| stamp.nature()) {
            Some(EntryType::File) => Lease::take(path),
            _ => Lease::Unavailable,
        };
        WatchedFile { path, lease, seen }
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    /// Moves `staged` here. Returns false, with both files where they were, if someone else has written here.
    pub fn replace_with(&self, staged: &Path) -> io::Result<bool> {
        if !self.is_untouched_at(self.path) {
            return Ok(false);
        }
        // In this order, a program that watches the folder hears last that the file has arrived.
        let exchange = || rename_with(self.path, staged, RenameFlags::EXCHANGE);
        let moved = match self.seen {
            Some(_) => exchange(),
            None => rename_with(staged, self.path, RenameFlags::NOREPLACE),
        };
        match moved.as_ref().err().and_then(Errno::from_io_error) {
            Some(Errno::EXIST | Errno::NOENT) => return Ok(false),
            // This file system has only the plain rename.
            Some(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                return rename(staged, self.path).map(|()| true);
            }
            _ => moved?,
        }
        match self.seen {
            None => Ok(true),
            Some(_) if self.is_untouched_at(staged) => remove(staged).map(|()| true),
            Some(_) => exchange().map(|()| false),
        }
    }

    /// Removes the file by way of `aside`. Returns false, with the file in place, if someone else has written here.
    pub fn remove(&self, aside: &Path) -> io::Result<bool> {
        if !self.is_untouched_at(self.path) {
            return Ok(false);
        }
        rename(self.path, aside)?;
        if self.is_untouched_at(aside) {
            remove(aside).map(|()| true)
        } else {
            rename(aside, self.path).map(|()| false)
        }
    }

    fn is_untouched_at(&self, place: &Path) -> bool {
        lasting_stamp(place) == self.seen && !self.lease.has_writer()
    }
}

/// The stamp of a folder's entry, without the change time, which a rename moves.
fn lasting_stamp(path: &Path) -> Option<FileStamp> {
    let stamp = FileStamp::from(rustix::fs::lstat(path).ok()?);
    Some(FileStamp {
        changed: 0,
        ..stamp
    })
}

fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    let (from, to) = (FolderEntry::at(from)?, FolderEntry::at(to)?);
    Ok(rustix::fs::renameat_with(
        &from.folder,
        from.name,
        &to.folder,
        to.name,
        flags,
    )?)
}

/// What came of asking for a read lease.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Lease {
    Held(File),
    /// The file is open for writing.
    Refused,
    /// There is no file, or the system does not tell.
    Unavailable,
}

#[cfg(target_os = "linux")]
impl Lease {
    fn take(path: &Path) -> Lease {
        /// Linux's number for the command, which the libc crate lacks.
        const F_SETSIG: libc::c_int = 10;
        /// NFS and two versions of SMB, which refuse a lease whenever their server has granted none.
        const REMOTE: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];

        let Some(Ok(file)) = path.is_file().then(|| super::open_file(path)) else {
            return Lease::Unavailable;
        };
        // A writer's arrival is signalled. The usual SIGIO would end us, and SIGURG is ignored.
        if control(&file, F_SETSIG, libc::SIGURG).is_err() {
            return Lease::Unavailable;
        }
        // A save takes a moment, and is worth waiting for.
        for _ in 0..10 {
            match control(&file, libc::F_SETLEASE, libc::F_RDLCK) {
                Ok(_) => return Lease::Held(file),
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => {
                    return Lease::Unavailable;
                }
                Err(_) if super::read::is_file_system(path, &REMOTE) => return Lease::Unavailable,
                Err(_) => std::thread::sleep(std::time::Duration::from_millis(10)),
            }
        }
        Lease::Refused
    }

    /// Whether the file is open for writing, or a process waits to open it.
    fn has_writer(&self) -> bool {
        match self {
            Lease::Held(file) => control(file, libc::F_GETLEASE, 0).ok() != Some(libc::F_RDLCK),
            Lease::Refused => true,
            Lease::Unavailable => false,
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Lease {
    fn take(_path: &Path) -> Lease {
        Lease::Unavailable
    }

    fn has_writer(&self) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
fn control(file: &File, command: libc::c_int, argument: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: the descriptor is open, and each command used here takes a plain number.
    match unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), command, argument) } {
        -1 => Err(io::Error::last_os_error()),
        answer => Ok(answer),
    }
}
