//! Locks that the operating system releases when a process ends, however it ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::durable;
use crate::error::{IoContext, Result};
use crate::progress::Progress;

pub struct FileLock {
    file: File,
}

impl FileLock {
    fn open(path: &Path) -> Result<FileLock> {
        path.parent().map_or(Ok(()), |folder| {
            durable::create_folders(folder, durable::Privacy::OwnerOnly)
        })?;
        let file = crate::platform::open_or_create(path).at("open the lock", path)?;
        Ok(FileLock { file })
    }

    /// Waits for the lock, saying so with `what` if it has to.
    pub fn exclusive(path: &Path, what: &str, progress: &dyn Progress) -> Result<FileLock> {
        let lock = FileLock::open(path)?;
        if lock.file.try_lock().is_err() {
            progress.waiting(what);
            lock.file.lock().at("lock", path)?;
        }
        Ok(lock)
    }

    pub fn shared(path: &Path, what: &str, progress: &dyn Progress) -> Result<FileLock> {
        let lock = FileLock::open(path)?;
        if lock.file.try_lock_shared().is_err() {
            progress.waiting(what);
            lock.file.lock_shared().at("lock", path)?;
        }
        Ok(lock)
    }

    pub fn if_free(path: &Path) -> Option<FileLock> {
        FileLock::open(path)
            .ok()
            .filter(|lock| lock.file.try_lock().is_ok())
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
    }
}
