//! An orderly end on a signal: no child is left running, and no write is half done.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::locked;
use crate::error::{Error, Result};
use crate::platform;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);
/// The leaders of the process groups that are running.
pub(super) static CHILDREN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Makes a signal end the process only when no child is left and no write is half done.
pub fn handle_signals() {
    let _ = platform::on_termination(|| {
        INTERRUPTED.store(true, SeqCst);
        while UNFINISHED.load(SeqCst) > 0 {
            locked(&CHILDREN)
                .iter()
                .copied()
                .for_each(platform::kill_group);
            thread::sleep(Duration::from_millis(2));
        }
    });
}

pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(SeqCst) {
        Err(Error::new("interrupted"))
    } else {
        Ok(())
    }
}

/// Holds off the end of the process on a signal, for as long as it lives.
pub struct SignalGuard(());

impl SignalGuard {
    pub fn begin() -> Result<SignalGuard> {
        UNFINISHED.fetch_add(1, SeqCst);
        let guard = SignalGuard(());
        check_interrupt().map(|()| guard)
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(1, SeqCst);
    }
}
