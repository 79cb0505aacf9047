//! Turns addresses into directories: paths, archives and git refs, through a cache that all agents share.

mod address;
mod archive;
pub mod cache;
mod credentials;
mod git;
mod history;
mod http;
pub mod modules;
mod proxy;
mod refs;
mod repository;
mod sharing;
mod top;
mod unpack;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use address::{Place, Source, join_inside};
pub use cache::Cache;
pub use credentials::Credentials;
pub use git::is_git_installed;
pub use history::Base;
use sharing::{Once, Turns};
pub use top::archive_top;

use crate::error::{Error, ErrorKind, Result};
use crate::store::{Config, now};

/// How many remotes are asked at once, by all agents together. Each call holds processes and open files.
const WIDTH: usize = 32;

/// When a remote is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ask {
    #[default]
    Always,
    /// Now, with no falling back on failure.
    OrFail,
    /// When its last answer is older than this; none for the configured age, with jitter.
    IfOlder(Option<Duration>),
    /// Never. An answer older than this is not trusted.
    Never(Option<Duration>),
}

/// What an address points at.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The commit, or the archive's digest. A directory has none.
    pub revision: Option<String>,
    /// How many seconds ago the remote said so, if it was not asked in this run.
    pub age: Option<u64>,
}

pub struct Sources<'a> {
    pub cache: Cache<'a>,
    pub credentials: Credentials,
    config: &'a Config,
    ask: Ask,
    refs: Once<(Arc<refs::Refs>, Option<u64>)>,
    archives: Once<Answer>,
    checkouts: Once<()>,
    repairs: Once<()>,
    turns: Turns,
    http: OnceLock<ureq::Agent>,
}

impl<'a> Sources<'a> {
    pub fn new(cache: Cache<'a>, config: &'a Config, ask: Ask, credentials: Credentials) -> Self {
        Sources {
            cache,
            credentials,
            config,
            ask,
            refs: Once::new(),
            archives: Once::new(),
            checkouts: Once::new(),
            repairs: Once::new(),
            turns: Turns::new(WIDTH),
            http: OnceLock::new(),
        }
    }

    /// Asks what an address points at now. For git this downloads nothing.
    pub fn resolve(&self, source: &Source) -> Result<Answer> {
        self.credentials.learn(source);
        let answer = match &source.place {
            Place::Path(path) if source.is_archive() => self
                .archives
                .get(&source.key(), || self.local_archive(path)),
            Place::Path(_) => Ok(Answer {
                revision: None,
                age: None,
            }),
            Place::Http(url) => self.archives.get(url, || self.download(url)),
            Place::Git { url, reference } => self.commit(source, url, reference.as_deref()),
        };
        match answer {
            Err(error) if self.ask == Ask::OrFail => Err(error.of_kind(ErrorKind::Failed)),
            answer => answer,
        }
    }

    /// What an address pointed at when its remote last answered.
    pub fn last_revision(&self, source: &Source) -> Option<String> {
        match &source.place {
            Place::Path(_) => None,
            Place::Http(url) => self.last_download(url),
            Place::Git { reference, .. } => self.last_commit(source, reference.as_deref()),
        }
    }

    /// The last revision, if it is still in the cache.
    pub fn last_good(&self, source: &Source) -> Option<String> {
        self.last_revision(source)
            .filter(|revision| self.cache.has(&source.entry(revision)))
    }

    /// The directory or file that an address names at a revision, fetched if the cache lacks it.
    pub fn checkout(&self, source: &Source, revision: Option<&str>) -> Result<PathBuf> {
        let Some(revision) = revision else {
            let Place::Path(path) = &source.place else {
                return Err(Error::new(format!("{source} has no revision")));
            };
            let path: PathBuf = path.join(&source.inside).components().collect();
            return match path.metadata() {
                Ok(_) => Ok(path),
                Err(cause) => Err(Error::io("open", &path, &cause)),
            };
        };
        let entry = source.entry(revision);
        if !self.cache.has(&entry) {
            match &source.place {
                Place::Git { url, .. } => self
                    .checkouts
                    .get(&entry, || self.fetch_commit(source, url, revision))?,
                _ if self.resolve(source)?.revision.as_deref() == Some(revision) => {}
                _ => {
                    return Err(Error::unreachable(format!(
                        "{source} has changed, and the cache no longer has the earlier archive"
                    )));
                }
            }
        }
        if self.cache.has_lost(&entry, &source.inside) {
            self.fetch_again(source, revision)?;
        }
        let open = || self.cache.open(&entry, &source.inside);
        // Another thread may be replacing the entry just now.
        let opened = open().or_else(|error| {
            self.repairs
                .wait(&entry)
                .unwrap_or(Err(error))
                .and_then(|()| open())
        });
        opened.map_err(|error| match source.place {
            // An archive on the web that lacks what it should hold is a fault of the remote, like a corrupt one.
            Place::Http(_) if error.kind == ErrorKind::NotFound => {
                error.about(source).of_kind(ErrorKind::Unreachable)
            }
            _ => error.about(source),
        })
    }

    /// Whether an earlier copy may stand in after this failure.
    pub fn may_fall_back(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Unreachable && self.ask != Ask::OrFail
    }

    /// Replaces a damaged entry, once however many agents have found the damage.
    pub fn fetch_again(&self, source: &Source, revision: &str) -> Result<()> {
        self.repairs
            .get(&source.entry(revision), || self.replace(source, revision))
    }

    fn replace(&self, source: &Source, revision: &str) -> Result<()> {
        // Others may be using the rest of it, so it stays unless the remote answers.
        match &source.place {
            Place::Git { url, .. } => drop(self.fresh_refs(source, url)?),
            Place::Http(url) => self
                .check_online(url)
                .and_then(|()| self.resolve(source).map(drop))?,
            Place::Path(_) => {}
        }
        self.cache.evict(&source.entry(revision))?;
        match &source.place {
            Place::Git { url, .. } => self.fetch_commit(source, url, revision),
            Place::Http(url) => self.download(url).map(drop),
            Place::Path(path) => self.local_archive(path).map(drop),
        }
    }

    /// The age of an answer from time `at`, if it may stand in for asking.
    fn trusted_age(&self, key: &str, at: i64) -> Option<u64> {
        let limit = match self.ask {
            Ask::Always | Ask::OrFail => return None,
            Ask::IfOlder(Some(exact)) | Ask::Never(Some(exact)) => exact,
            // Machines that were deployed together should not all ask together.
            Ask::IfOlder(None) | Ask::Never(None) => self
                .config
                .network
                .max_age
                .0
                .mul_f64(0.9 + (crate::document::hash_of((key, at)) % 201) as f64 / 1000.0),
        };
        u64::try_from(now() - at)
            .ok()
            .filter(|age| Duration::from_secs(*age) < limit)
    }

    fn check_online(&self, what: impl std::fmt::Display) -> Result<()> {
        match self.ask {
            Ask::Never(_) => Err(Error::unreachable(format!(
                "{what} was not asked, because of --offline"
            ))
            .with_hint("run it without --offline")),
            _ => Ok(()),
        }
    }
}
