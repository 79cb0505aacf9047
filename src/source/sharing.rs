//! Keeps the threads of one run from repeating each other's work, or from all starting it at once.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use crate::error::Result;
use crate::process::locked;

/// Does each piece of work once a run, however many threads want it.
pub struct Once<T>(Mutex<HashMap<String, Arc<OnceLock<Result<T>>>>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Once(Mutex::default())
    }
}

impl<T: Clone> Once<T> {
    /// The result of `work`, or of the first call with this key.
    pub fn get(&self, key: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let cell = Arc::clone(locked(&self.0).entry(key.to_owned()).or_default());
        cell.get_or_init(work).clone()
    }

    /// Waits for the work, if some thread has begun it.
    pub fn wait(&self, key: &str) -> Option<Result<T>> {
        let cell = locked(&self.0).get(key).cloned()?;
        Some(cell.wait().clone())
    }
}

/// Lets only so many threads through at a time, for each key.
pub struct Semaphore {
    permits: usize,
    taken: Mutex<HashMap<String, usize>>,
    released: Condvar,
}

/// Gives its place back when dropped.
pub struct Permit<'s> {
    semaphore: &'s Semaphore,
    key: String,
}

impl Semaphore {
    pub fn new(permits: usize) -> Semaphore {
        Semaphore {
            permits,
            taken: Mutex::default(),
            released: Condvar::new(),
        }
    }

    /// Waits until `key` has a place free.
    pub fn acquire(&self, key: &str) -> Permit<'_> {
        let mut taken = self
            .released
            .wait_while(locked(&self.taken), |taken| {
                taken.get(key) == Some(&self.permits)
            })
            .unwrap_or_else(PoisonError::into_inner);
        *taken.entry(key.to_owned()).or_default() += 1;
        Permit {
            semaphore: self,
            key: key.to_owned(),
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if let Some(count) = locked(&self.semaphore.taken).get_mut(&self.key) {
            *count -= 1;
        }
        self.semaphore.released.notify_all();
    }
}
