//! Asks what sources stand for, and falls back on the last good copy when a remote is down.

use std::path::Path;

use super::address::{Place, Source};
use super::cache::Cache;
use super::context::Context;
use super::credentials::Credentials;
use super::git::{self, Base, ContentTest, Repositories};
use super::http::{self, Downloader};
use super::network::{FreshnessPolicy, Network};
use super::resolved::{Freshness, ResolvedSource, Revision};
use super::sharing::Once;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Config;
use crate::tree::Digest;

/// One run's access to sources. However many agents and threads want something, it is asked for
/// and fetched once.
pub struct Sources<'a> {
    pub cache: Cache<'a>,
    pub credentials: Credentials,
    pub(super) config: &'a Config,
    pub(super) network: Network,
    pub(super) repositories: Repositories,
    downloader: Downloader,
    archives: Once<(Digest, Freshness)>,
    /// By the name of the cache entry.
    pub(super) fetches: Once<()>,
    pub(super) repairs: Once<()>,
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
            repositories: Repositories::default(),
            downloader: Downloader::default(),
            archives: Once::default(),
            fetches: Once::default(),
            repairs: Once::default(),
        }
    }

    pub(super) fn context(&self) -> Context<'_> {
        Context {
            cache: &self.cache,
            credentials: &self.credentials,
            config: self.config,
            network: &self.network,
        }
    }

    /// Says that `source` is going to be read, so that the bundles of one repository share one
    /// question and one fetch. It does no work itself.
    pub fn announce(&self, source: &Source) {
        if let Place::Git { .. } = source.place {
            self.repositories.announce(source);
        }
    }

    /// Asks what an address stands for now. An archive is downloaded to tell; git sends no files.
    pub fn resolve(&self, source: &Source) -> Result<ResolvedSource> {
        if let Place::Git { .. } = source.place {
            return self.repositories.resolver.resolve(self.context(), source);
        }
        if !source.is_archive() {
            return Ok(ResolvedSource::current(source, None));
        }
        let (digest, freshness) = self
            .archives
            .get(&source.request_key(), || self.fetch_archive(source))?;
        Ok(ResolvedSource {
            freshness,
            ..ResolvedSource::current(source, Some(Revision::Digest(digest)))
        })
    }

    pub(super) fn fetch_archive(&self, source: &Source) -> Result<(Digest, Freshness)> {
        if let Place::Path(path) = &source.place {
            let digest = super::archive::unpack_local(self.context(), path)?;
            return Ok((digest, Freshness::Current));
        }
        self.downloader.download(self.context(), source)
    }

    /// What an address stood for when its remote last answered.
    pub fn last_resolved(&self, source: &Source) -> Option<ResolvedSource> {
        let context = self.context();
        match source.place {
            Place::Path(_) => None,
            Place::Http(_) => {
                let revision = Revision::Digest(http::last_digest(context, source)?);
                Some(ResolvedSource::current(source, Some(revision)))
            }
            Place::Git { .. } => self.repositories.resolver.last_resolved(context, source),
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
                return Ok((earlier, value));
            }
        }
        Err(outage)
    }

    /// Whether an earlier copy may stand in after this failure.
    pub fn may_fall_back(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Unreachable && self.network.policy != FreshnessPolicy::Required
    }

    /// Where the bundle that was at `old` is in the commit of `new`, if one place clearly is it.
    pub fn find_move(
        &self,
        old: &ResolvedSource,
        new: &ResolvedSource,
    ) -> Result<Option<ResolvedSource>> {
        let (Some(from), Some(to)) = (old.commit(), new.commit()) else {
            return Ok(None);
        };
        let inside = self
            .repositories
            .find_move(self.context(), &old.source, from, to)?;
        Ok(inside.map(|inside| new.with_inside(inside)))
    }

    /// The commit closest to `copy` in the history of a git address, or of a directory inside a
    /// checkout. The search follows the bundle back through the folders that it was moved from.
    pub fn find_base(&self, resolved: &ResolvedSource, copy: &Path) -> Result<Option<Base>> {
        let context = self.context();
        if let Some(head) = resolved.commit() {
            return self
                .repositories
                .find_base(context, &resolved.source, head, copy);
        }
        match resolved.source.local_path() {
            Some(folder) if folder.is_dir() => git::find_base_in_checkout(context, &folder, copy),
            _ => Ok(None),
        }
    }

    /// The commit and folder, in the history of `resolved`, whose git tree has this id.
    pub fn find_tree(&self, resolved: &ResolvedSource, id: &str) -> Result<Option<ResolvedSource>> {
        let Some(head) = resolved.commit() else {
            return Ok(None);
        };
        self.repositories
            .find_tree(self.context(), &resolved.source, head, id)
    }

    /// The commit and folder, in the history of `resolved`, whose files pass `test`.
    pub fn find_content(
        &self,
        resolved: &ResolvedSource,
        test: ContentTest<'_>,
    ) -> Result<Option<ResolvedSource>> {
        let Some(head) = resolved.commit() else {
            return Ok(None);
        };
        self.repositories
            .find_content(self.context(), &resolved.source, head, test)
    }

    /// git's id for the folder at `resolved`, which identical copies share. No file is fetched.
    pub fn tree_id(&self, resolved: &ResolvedSource) -> Option<String> {
        self.repositories
            .tree_id(self.context(), &resolved.source, resolved.commit()?)
            .ok()?
    }
}
