//! Asks what sources stand for, and falls back on the last good copy when a remote is down.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use tracing::debug;

use super::address::{Source, SourcePlace};
use super::cache::{ANSWERS, Cache};
use super::context::FetchContext;
use super::credentials::Credentials;
use super::git::{GitCommand, GitRemote, GitState};
use super::http::{self, Downloader, FileRequest};
use super::network::{FreshnessPolicy, Network};
use super::resolved::{Freshness, ResolvedSource, Revision, archive_entry};
use super::sharing::OncePerKey;
use crate::config::Config;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::process::locked;
use crate::tree::Digest;

/// One run's access to sources. However many agents and threads want something, it is asked for
/// and fetched once.
pub struct Sources<'a> {
    pub cache: Cache<'a>,
    pub credentials: Credentials,
    pub config: &'a Config,
    pub(super) network: Network,
    git: GitState,
    downloader: Downloader,
    archives: OncePerKey<(Digest, Freshness)>,
    /// The fetches of whole commits and of their gaps, by the name of the cache entry.
    pub(super) fetches: OncePerKey<String>,
    pub(super) repairs: OncePerKey<()>,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Sources<'a> {
    pub fn new(
        cache: Cache<'a>,
        config: &'a Config,
        policy: FreshnessPolicy,
        credentials: Credentials,
    ) -> Self {
        Sources {
            cache,
            credentials,
            config,
            network: Network::new(policy, config.network.max_age.0),
            git: GitState::default(),
            downloader: Downloader::default(),
            archives: OncePerKey::default(),
            fetches: OncePerKey::default(),
            repairs: OncePerKey::default(),
            warnings: Mutex::default(),
        }
    }

    pub(super) fn context(&self) -> FetchContext<'_> {
        FetchContext {
            cache: &self.cache,
            credentials: &self.credentials,
            config: self.config,
            network: &self.network,
        }
    }

    pub(super) fn git<'s>(&'s self, source: &'s Source) -> GitRemote<'s> {
        GitRemote {
            context: self.context(),
            state: &self.git,
            source,
        }
    }

    pub(super) fn warn(&self, warning: String) {
        locked(&self.warnings).insert(self.credentials.scrub(&warning));
    }

    /// Why parts of what was fetched are missing.
    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).iter().cloned().collect()
    }

    /// Whether git can be run at all.
    pub fn is_git_installed(&self) -> bool {
        let git = GitCommand::local(self.context(), Path::new("/")).args(["--version"]);
        git.within(self.config.network.timeout.0).output().is_ok()
    }

    /// Says that `source` is going to be read, so that the bundles of one repository share one
    /// question and one fetch. It does no work itself.
    pub fn announce(&self, source: &Source) {
        if source.is_repository() {
            self.git(source).announce();
        }
    }

    /// Says that somebody has seen `source` at this commit, perhaps after its remote last answered here.
    pub fn note_seen_at(&self, source: &Source, commit: &str) {
        if source.is_repository() {
            self.git(source).renew_answer_without(commit);
        }
    }

    /// Asks what an address stands for now. An archive is downloaded to tell; git sends no files.
    pub fn resolve(&self, source: &Source) -> Result<ResolvedSource> {
        if source.is_repository() {
            return self.git(source).resolve();
        }
        if !source.is_archive() {
            return Ok(ResolvedSource::current(source, None));
        }
        let key = format!("{} {:?}", source.request_key(), source.sha256);
        let mut fetched = self.archives.get(&key, || self.fetch_archive(source))?;
        if let Some(index) = self.skill_index_around(source, fetched.0) {
            let key = format!("{key} {}", source.inside);
            fetched = self
                .archives
                .get(&key, || self.fetch_listed_skill(source, &index, fetched.1))?;
        }
        let (digest, freshness) = fetched;
        Ok(ResolvedSource {
            freshness,
            ..ResolvedSource::current(source, Some(Revision::Digest(digest)))
        })
    }

    /// The tags of a repository. Any other source has none.
    pub fn tags(&self, source: &Source) -> Vec<String> {
        match source.is_repository() {
            true => self.git(source).tags(),
            false => Vec::new(),
        }
    }

    /// Fetches an archive that this run has resolved already, and whose entry has since been taken away.
    pub(super) fn fetch_archive_again(&self, source: &Source) -> Result<()> {
        let (digest, freshness) = self.fetch_archive(source)?;
        match self.skill_index_around(source, digest) {
            Some(index) => self.fetch_listed_skill(source, &index, freshness).map(drop),
            None => Ok(()),
        }
    }

    pub(super) fn download_file(&self, source: &Source, request: FileRequest<'_>) -> Result<File> {
        self.downloader.file(self.context(), source, request)
    }

    /// Unpacks an archive only if it has this SHA-256. Such an archive never changes, so it is fetched once.
    pub(super) fn fetch_checked(&self, source: &Source, sha256: &str) -> Result<Digest> {
        let key = format!("sha256 {sha256}");
        if let Some(digest) = self.cache.scratch.load(ANSWERS, &key)
            && self.cache.has_sound(&archive_entry(digest))?
        {
            return Ok(digest);
        }
        let file = match &source.place {
            SourcePlace::Path(path) if path.is_file() => {
                crate::platform::open_file(path).at("open", path)?
            }
            SourcePlace::Http(url) => self.download_file(source, FileRequest::get(url))?,
            _ => return Err(Error::not_found(format!("{source} is no archive"))),
        };
        http::check_sha256(&file, sha256).map_err(|error| error.about(source))?;
        let digest = super::archive::unpack(self.context(), file, source, None)?;
        self.cache.scratch.save(ANSWERS, &key, &digest);
        Ok(digest)
    }

    fn fetch_archive(&self, source: &Source) -> Result<(Digest, Freshness)> {
        if let Some(sha256) = &source.sha256 {
            return Ok((self.fetch_checked(source, sha256)?, Freshness::Current));
        }
        if let SourcePlace::Path(path) = &source.place {
            let digest = super::archive::unpack_local(self.context(), path)?;
            return Ok((digest, Freshness::Current));
        }
        self.downloader.download(self.context(), source)
    }

    /// What an address stood for when its remote last answered.
    pub fn last_resolved(&self, source: &Source) -> Option<ResolvedSource> {
        match source.place {
            // An earlier download need not have the digest that is asked for now.
            _ if source.sha256.is_some() => None,
            SourcePlace::Path(_) => None,
            SourcePlace::Http(_) => {
                let revision = Revision::Digest(http::last_digest(self.context(), source)?);
                Some(ResolvedSource::current(source, Some(revision)))
            }
            SourcePlace::Git { .. } => self.git(source).last_resolved(),
        }
    }

    /// Resolves `source` and hands it to `open`.
    ///
    /// If either meets an outage, `open` is tried with the `recorded` revision and then with the
    /// remote's last answer, marked [`Freshness::LastGood`]. Nothing is fetched for those.
    pub fn open_or_last_good<T>(
        &self,
        source: &Source,
        recorded: Option<&str>,
        open: impl Fn(&ResolvedSource) -> Result<T>,
    ) -> Result<(ResolvedSource, T)> {
        let opened = self
            .resolve(source)
            .and_then(|resolved| open(&resolved).map(|value| (resolved, value)));
        let outage = match opened {
            Err(error) if self.may_fall_back(&error) => error,
            other => return other,
        };
        let recorded = recorded.and_then(|revision| source.at(revision).ok());
        for mut earlier in recorded.into_iter().chain(self.last_resolved(source)) {
            earlier.freshness = Freshness::LastGood(outage.clone());
            if let Ok(value) = open(&earlier) {
                debug!(
                    revision = earlier.revision_text(),
                    "using the last good copy: {outage}"
                );
                return Ok((earlier, value));
            }
        }
        Err(outage)
    }

    /// Whether an earlier copy may stand in after this failure.
    pub fn may_fall_back(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Unreachable && self.network.policy != FreshnessPolicy::Required
    }
}
