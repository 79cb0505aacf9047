//! Threads for work that waits on disks or remotes, and stacks that are deep enough for parsing.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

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

/// Applies `work` to each item on up to `width` threads, for work that waits on disks or remotes. Keeps the order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let (next, results) = (
        AtomicUsize::new(0),
        Mutex::new(Vec::with_capacity(items.len())),
    );
    let drain = || {
        loop {
            let index = next.fetch_add(1, SeqCst);
            let Some(item) = items.get(index) else { break };
            let result = work(item);
            locked(&results).push((index, result));
        }
    };
    // Calls nest, so all share one allowance.
    let (wanted, mut helpers) = (width.min(items.len()).saturating_sub(1), 0);
    if wanted > 0 {
        let most = most_threads();
        let _ = HELPERS.fetch_update(SeqCst, SeqCst, |busy| {
            helpers = wanted.min(most.saturating_sub(busy));
            Some(busy + helpers)
        });
    }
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
