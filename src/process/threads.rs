//! Threads for work that waits on disks or remotes, and stacks that are deep enough for parsing.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::error::{Error, Result};
use crate::platform;

/// Enough for the deepest nesting that can be allowed, in a debug build too. Untouched pages cost nothing.
pub const STACK_SIZE: usize = 16 << 20;

static HELPERS: AtomicUsize = AtomicUsize::new(0);

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many threads a pool may have. Each reserves a stack and a malloc arena, and may need a watchdog with another,
/// so under a cap on address space a wide pool would leave no room for the work.
pub fn most_threads() -> usize {
    const ROOM_PER_THREAD: u64 = 768 << 20;
    platform::address_space_limit().map_or(usize::MAX, |limit| (limit / ROOM_PER_THREAD) as usize)
}

/// How many threads to give work that only computes.
pub fn computing_threads() -> usize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    cores.min(most_threads()).clamp(1, 16)
}

/// Applies `work` to each item on up to `width` threads, for work that waits on disks or remotes. Keeps the order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::with_capacity(items.len()));
    let drain = || {
        loop {
            let index = next.fetch_add(1, SeqCst);
            let Some(item) = items.get(index) else { break };
            let result = work(item);
            locked(&results).push((index, result));
        }
    };
    let helpers = reserve_helpers(width.min(items.len()).saturating_sub(1));
    thread::scope(|scope| {
        for _ in 0..helpers {
            // If no more threads can be had, the others do the work.
            let _ = thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, drain);
        }
        drain();
    });
    HELPERS.fetch_sub(helpers, SeqCst);
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Takes up to `wanted` threads from the one allowance that nested calls share.
fn reserve_helpers(wanted: usize) -> usize {
    if wanted == 0 {
        return 0;
    }
    let most = most_threads();
    let granted = |busy: usize| wanted.min(most.saturating_sub(busy));
    granted(HELPERS.update(SeqCst, SeqCst, |busy| busy + granted(busy)))
}

/// Runs `work` on threads of our own. Parsing and merging recurse, and a host's stacks may be too small for that.
pub fn on_deep_stacks<T: Send>(
    threads: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_SIZE);
    match builder.build() {
        Ok(pool) => pool.install(work),
        Err(cause) => Err(Error::new(format!("cannot start a thread: {cause}")).caused_by(cause)),
    }
}
