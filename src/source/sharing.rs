//! Keeps the threads of one run from repeating each other's work, or from all starting it at once.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use crate::error::Result;
use crate::process::locked;

/// Does each piece of work once a run, however many threads want it.
pub struct Once<T>(Mutex<HashMap<String, Arc<OnceLock<Result<T>>>>>);

impl<T: Clone> Once<T> {
    pub fn new() -> Self {
        Once(Mutex::default())
    }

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

/// Lets only so many threads through at a time.
pub struct Turns {
    free: Mutex<usize>,
    freed: Condvar,
}

pub struct Turn<'t>(&'t Turns);

impl Turns {
    pub fn new(count: usize) -> Turns {
        Turns {
            free: Mutex::new(count),
            freed: Condvar::new(),
        }
    }

    pub fn take(&self) -> Turn<'_> {
        *self
            .freed
            .wait_while(locked(&self.free), |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *locked(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}
