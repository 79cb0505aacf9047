//! Locks that the operating system releases when a process ends, however it ends.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::durable;
use crate::error::{IoContext, Result};
use crate::process::locked;
use crate::progress::Progress;

/// The path of each lock that a thread of this process holds or waits for. A wait for one of those is not announced.
static OWN_LOCKS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct FileLock {
    file: File,
    path: PathBuf,
}

/// What the first try at a lock found.
#[derive(PartialEq)]
enum LockHolder {
    Nobody,
    OwnThread,
    OtherProcess,
}

impl FileLock {
    /// Opens the lock, and takes it if nobody holds it.
    fn attempt(
        path: &Path,
        try_lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<(FileLock, LockHolder)> {
        path.parent().map_or(Ok(()), |folder| {
            durable::create_folders(folder, durable::Privacy::OwnerOnly)
        })?;
        let file = crate::platform::open_or_create(path).at("open the lock", path)?;
        let path = path.to_owned();
        let mut own = locked(&OWN_LOCKS);
        let holder = match try_lock(&file) {
            Ok(()) => LockHolder::Nobody,
            Err(_) if own.contains(&path) => LockHolder::OwnThread,
            Err(_) => LockHolder::OtherProcess,
        };
        own.push(path.clone());
        Ok((FileLock { file, path }, holder))
    }

    /// Waits for the lock. If another process holds it, that is said with `what`.
    pub fn exclusive(path: &Path, what: &str, progress: &dyn Progress) -> Result<FileLock> {
        let (lock, holder) = FileLock::attempt(path, File::try_lock)?;
        if holder == LockHolder::OtherProcess {
            progress.waiting(what);
        }
        if holder != LockHolder::Nobody {
            lock.file.lock().at("lock", path)?;
        }
        Ok(lock)
    }

    pub fn shared(path: &Path, what: &str, progress: &dyn Progress) -> Result<FileLock> {
        let (lock, holder) = FileLock::attempt(path, File::try_lock_shared)?;
        if holder == LockHolder::OtherProcess {
            progress.waiting(what);
        }
        if holder != LockHolder::Nobody {
            lock.file.lock_shared().at("lock", path)?;
        }
        Ok(lock)
    }

    pub fn if_free(path: &Path) -> Option<FileLock> {
        let (lock, holder) = FileLock::attempt(path, File::try_lock).ok()?;
        (holder == LockHolder::Nobody).then_some(lock)
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting may hold a copy of the handle for a moment.
        let _ = self.file.unlock();
        let mut own = locked(&OWN_LOCKS);
        if let Some(position) = own.iter().position(|it| *it == self.path) {
            own.swap_remove(position);
        }
    }
}
