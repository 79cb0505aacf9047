//! How long work tells whoever is watching. The library itself prints nothing.

pub trait Progress: Sync {
    /// Another process holds a lock on `what`.
    fn waiting(&self, _what: &str) {}

    /// A run over so many agents begins.
    fn begin(&self, _agents: usize) {}

    fn working_on(&self, _what: &str) {}

    fn finished_one(&self) {}
}

pub struct Silent;

impl Progress for Silent {}
