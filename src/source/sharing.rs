//! Keeps the threads of one run from repeating each other's work, or from all starting it at once.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use crate::error::Result;
use crate::process::locked;

/// Does each piece of work once a run, however many threads want it.
pub struct OncePerKey<T>(Mutex<HashMap<String, Arc<OnceLock<Result<T>>>>>);

impl<T> Default for OncePerKey<T> {
    fn default() -> Self {
        OncePerKey(Mutex::default())
    }
}

impl<T: Clone> OncePerKey<T> {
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

/// Lets at most `PERMITS` threads through at a time, for each key.
#[derive(Default)]
pub struct Semaphore<const PERMITS: usize> {
    taken: Mutex<HashMap<String, usize>>,
    released: Condvar,
}

/// A place in a [`Semaphore`], which is given back when this is dropped.
pub struct Permit<'s, const PERMITS: usize>(&'s Semaphore<PERMITS>, String);

impl<const PERMITS: usize> Semaphore<PERMITS> {
    /// Waits until `key` has a place free.
    pub fn acquire(&self, key: &str) -> Permit<'_, PERMITS> {
        let is_full = |taken: &mut HashMap<_, _>| taken.get(key) == Some(&PERMITS);
        let waited = self.released.wait_while(locked(&self.taken), is_full);
        let mut taken = waited.unwrap_or_else(PoisonError::into_inner);
        *taken.entry(key.to_owned()).or_default() += 1;
        Permit(self, key.to_owned())
    }
}

impl<const PERMITS: usize> Drop for Permit<'_, PERMITS> {
    fn drop(&mut self) {
        let Permit(semaphore, key) = self;
        if let Some(count) = locked(&semaphore.taken).get_mut(key) {
            *count -= 1;
        }
        semaphore.released.notify_all();
    }
}
