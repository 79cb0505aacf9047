//! A git source as one run reaches it, and what the run has learned of all remotes.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::log::FolderHistory;
use super::refs::{RefScope, Refs};
use crate::error::Error;
use crate::process::locked;
use crate::source::address::Source;
use crate::source::context::FetchContext;
use crate::source::reference::CommitId;
use crate::source::sharing::{OncePerKey, Semaphore};

pub(super) type KnownHistories = Mutex<HashMap<String, Arc<FolderHistory>>>;

/// What the threads of one run share about git remotes.
#[derive(Default)]
pub struct GitState {
    /// The refs that remotes have listed in this run.
    pub(super) listed: OncePerKey<Arc<Refs>>,
    /// The refs that they listed in earlier runs, read from the cache.
    pub(super) remembered: OncePerKey<Option<Arc<Refs>>>,
    /// The repositories whose earlier answers have been replaced in this run.
    pub(super) outdated: Mutex<HashSet<String>>,
    /// The whole ids of abbreviated commits.
    pub(super) expanded: OncePerKey<CommitId>,
    /// The repositories of which some source needs more than branches and tags.
    pub(super) needs_all_refs: Mutex<HashSet<String>>,
    /// The sources that this run is going to read.
    pub(super) announced: Mutex<Vec<Source>>,
    /// The histories that have been read, by repository, newest commit and folder.
    pub(super) histories: KnownHistories,
    /// A fetch that has failed is not waited for again by each bundle of its repository.
    pub(super) failed_fetches: Mutex<HashMap<String, Error>>,
    /// The cache's lock keeps other processes out, but would tell the user that threads wait too.
    pub(super) mirrors: Semaphore<1>,
}

/// One git source. Its methods resolve its ref, and fetch its commits into the cache.
#[derive(Clone, Copy)]
pub struct GitRemote<'a> {
    pub context: FetchContext<'a>,
    pub state: &'a GitState,
    pub source: &'a Source,
}

impl GitRemote<'_> {
    /// Notes that the source will be read, so that it shares one `ls-remote` and one fetch with
    /// the other sources of its repository.
    pub fn announce(self) {
        self.note_scope();
        locked(&self.state.announced).push(self.source.clone());
    }

    pub(super) fn note_scope(self) {
        if RefScope::of(self.source) == RefScope::All {
            locked(&self.state.needs_all_refs).insert(self.source.key());
        }
    }
}
