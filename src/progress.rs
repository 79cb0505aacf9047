//! Reports the progress of long work to the caller. The library itself prints nothing.

/// Receives progress, from any thread.
pub trait Progress: Sync {
    /// Called when another process holds a lock on `what`.
    fn waiting(&self, _what: &str) {}

    /// Called when a run over this many agents begins.
    fn begin(&self, _agents: usize) {}

    fn working_on(&self, _what: &str) {}

    fn finished_one(&self) {}
}

/// Ignores all progress.
pub struct NoProgress;

impl Progress for NoProgress {}
