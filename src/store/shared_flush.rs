//! Lets the threads that all want a whole file system flushed share one flush.
//!
//! Flushes that run side by side write the same blocks again and again. So they take turns, and a
//! thread is served by any flush that began after it asked.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::platform;
use crate::process::locked;

/// How many flushes have begun.
static BEGUN: AtomicU64 = AtomicU64::new(0);
/// How the last flush of each device went. It is locked during a flush.
static LAST: Mutex<BTreeMap<u64, LastFlush>> = Mutex::new(BTreeMap::new());

enum LastFlush {
    /// With its number.
    Succeeded(u64),
    /// The system reports a failed write only once, and it may have been another thread's.
    Failed,
}

/// Like [`platform::flush_file_system`], for a folder on `device`. After a failure it flushes no
/// more, so that each file is flushed by itself and answers for itself.
pub(super) fn flush_file_system(folder: &Path, device: u64) -> io::Result<bool> {
    let begun_before = BEGUN.load(SeqCst);
    let mut last = locked(&LAST);
    match last.get(&device) {
        Some(LastFlush::Succeeded(number)) if *number > begun_before => return Ok(true),
        Some(LastFlush::Failed) => return Ok(false),
        _ => {}
    }
    let number = BEGUN.fetch_add(1, SeqCst) + 1;
    let flushed = platform::flush_file_system(folder);
    match flushed {
        Ok(true) => last.insert(device, LastFlush::Succeeded(number)),
        Ok(false) | Err(_) => last.insert(device, LastFlush::Failed),
    };
    flushed
}
