//! Reads the bundle that an agent is compared with, or stands the last reconciled release in for it.

use std::path::{Path, PathBuf};

use super::{Engine, Request};
use crate::bundle::{self, Identity, Kind, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{Place, Source, archive_top};
use crate::store::{Ledger, Origin, Record};
use crate::tree::{Digest, FileState, Listing};

pub struct Target {
    pub listing: Listing,
    pub id: Digest,
    pub identity: Identity,
    /// Where its files are; none if the ledger has them.
    pub root: Option<PathBuf>,
    pub origin: Origin,
    pub source: Source,
    pub age: Option<u64>,
    /// Why this is the last good copy and not the remote's answer.
    pub doubt: Option<Error>,
    pub warnings: Vec<String>,
}

impl Target {
    pub fn load(&self, path: &str, state: &FileState, ledger: &Ledger) -> Result<Vec<u8>> {
        match &self.root {
            Some(root) => bundle::read_file(&root.join(path), state),
            None => ledger.content(state.digest),
        }
    }
}

pub fn half_deployed(source: &Source, what: impl std::fmt::Display) -> Error {
    Error::new(format!("the bundle at {source} is half deployed: {what}"))
        .with_hint("finish or repair its deploy, or give `agent upgrade` the path that it has now")
}

/// An index's address as the ledger may hold it.
pub fn without_login(location: &str) -> String {
    Source::parse(location).map_or_else(|_| location.to_owned(), |source| source.to_string())
}

impl Engine<'_> {
    /// The release that was last reconciled, from the ledger.
    pub(super) fn release(&self, record: &Record) -> Result<Target> {
        Ok(Target {
            listing: self.store.ledger.listing(record.release)?,
            id: record.release,
            identity: record.identity.clone(),
            root: None,
            origin: record.origin.clone(),
            source: Source::parse(&record.origin.address)
                .unwrap_or_else(|_| Source::path(&record.origin.address)),
            age: None,
            doubt: None,
            warnings: Vec::new(),
        })
    }

    /// Reads a bundle, for the agent of `record` if there is one. A directory with no manifest has an empty slug.
    pub(super) fn open_target(&self, request: &Request, record: Option<&Record>) -> Result<Target> {
        let follows = |record: &&Record| {
            (&record.origin.address, &record.origin.entry)
                == (&request.origin.address, &request.origin.entry)
        };
        match (self.read_target(request, record), record.filter(follows)) {
            (Err(error), Some(record)) if self.sources.may_fall_back(&error) => Ok(Target {
                doubt: Some(error),
                ..self.release(record)?
            }),
            (read, _) => read,
        }
    }

    /// The source that a request stands for, and why it may be out of date.
    pub(super) fn source_of(&self, request: &Request) -> Result<(Source, Option<Error>)> {
        if let Some((key, version)) = &request.origin.entry {
            let index = self.index_at(&request.origin.address)?;
            return Ok((
                index.release(key, version.as_deref())?.1,
                index.doubt.clone(),
            ));
        }
        let source = Source::parse(&request.origin.address)?;
        self.sources.credentials.trust(&source);
        Ok((source, None))
    }

    /// The index of a recorded address. A drop-in file may register it with a login, which the ledger leaves out.
    fn index_at(&self, address: &str) -> Result<std::sync::Arc<crate::registry::Index>> {
        self.index(
            self.registry()?
                .indexes()
                .find(|location| without_login(location) == address)
                .unwrap_or(address),
        )
    }

    /// The directory or file of a source at a revision.
    pub(super) fn path_of(&self, source: &Source, revision: Option<&str>) -> Result<PathBuf> {
        let path = self.sources.checkout(source, revision)?;
        Ok(if source.is_archive() && source.inside.is_empty() {
            archive_top(&path).map_or(path.clone(), |top| path.join(top))
        } else {
            path
        })
    }

    fn read_target(&self, request: &Request, record: Option<&Record>) -> Result<Target> {
        let (source, mut doubt) = self.source_of(request)?;
        let (revision, age) = match self.sources.resolve(&source) {
            Ok(answer) => (answer.revision, answer.age),
            Err(error) if error.kind == ErrorKind::Unreachable && record.is_none() => {
                let last = self
                    .sources
                    .last_good(&source)
                    .ok_or_else(|| error.clone())?;
                doubt = Some(error);
                (Some(last), None)
            }
            Err(error) => return Err(error),
        };
        let index_age = request
            .origin
            .entry
            .as_ref()
            .and_then(|_| self.index_at(&request.origin.address).ok()?.age);
        let age = age.max(index_age);
        let origin = Origin {
            revision,
            ..request.origin.clone()
        };
        // A commit never changes, so the ledger's copy of it will do.
        let is_git = matches!(source.place, Place::Git { .. });
        if let Some(record) =
            record.filter(|record| record.origin == origin && is_git && origin.entry.is_none())
        {
            return Ok(Target {
                age,
                ..self.release(record)?
            });
        }
        // An archive on the web that lacks the bundle is a fault of the remote, like a corrupt one.
        let is_download = matches!(source.place, Place::Http(_));
        let lacking = |error: Error| {
            if is_download {
                error.of_kind(ErrorKind::Unreachable)
            } else {
                error
            }
        };
        if record.is_some() && source.local_path().is_some_and(|path| !path.exists()) {
            return Err(half_deployed(&source, "it is gone"));
        }
        let revision = origin.revision.as_deref();
        let path = self.path_of(&source, revision)?;
        let (snapshot, warnings) = match revision {
            Some(revision) => (
                self.read_cached(&source, revision, &path)?,
                self.sources
                    .cache
                    .notes(&source.entry(revision), &source.inside),
            ),
            None => (self.read_directory(&path)?, Vec::new()),
        };
        if snapshot.listing.files().is_empty() {
            let empty = || {
                Error::new(format!("{source} has no files"))
                    .with_hint("give the directory that holds the bundle")
            };
            return Err(lacking(
                record.map_or_else(empty, |_| half_deployed(&source, "it is empty")),
            ));
        }
        let identity = self.identity(request, record, &path, &snapshot)?;
        let identity = identity.ok_or_else(|| {
            let (kind, manifest) = record
                .map(|record| {
                    (
                        record.identity.kind.traits().name,
                        record.identity.manifest_path(),
                    )
                })
                .unwrap_or_default();
            lacking(half_deployed(
                &source,
                format!(
                    "it has no {} that makes it a bundle of the kind {kind}",
                    manifest.unwrap_or("manifest")
                ),
            ))
        })?;
        let Snapshot { root, listing } = snapshot;
        Ok(Target {
            id: listing.id(),
            listing,
            identity,
            root: Some(root),
            origin,
            source,
            age,
            doubt,
            warnings,
        })
    }

    pub(super) fn read_directory(&self, path: &Path) -> Result<Snapshot> {
        self.store.scratch.with_stamps(path, |stamps| {
            Snapshot::read(path, stamps, &self.store.config.limits)
        })
    }

    /// Reads a bundle in the cache as it was fetched: a file that has since been lost must not pass for a deletion
    /// upstream, nor a build's leavings for an addition.
    fn read_cached(&self, source: &Source, revision: &str, path: &Path) -> Result<Snapshot> {
        let (cache, entry) = (&self.sources.cache, source.entry(revision));
        let read = || -> Result<Option<Snapshot>> {
            let found = self.read_directory(path)?;
            let Some(fetched) = cache.listing(&entry) else {
                return Ok(None);
            };
            let top = crate::store::Homes::resolved(&cache.files(&entry));
            let inside = |path: &Path| {
                path.strip_prefix(&top)
                    .ok()
                    .map(|path| path.to_string_lossy().into_owned())
            };
            let wanted = inside(&crate::store::Homes::resolved(path)).unwrap_or_default();
            let skipped = inside(&found.root)
                .filter(|root| !root.is_empty())
                .map_or(0, |root| root.len() + 1);
            let own = fetched
                .files()
                .iter()
                .filter(|(file, _)| Path::new(file.as_str()).starts_with(&wanted))
                .filter(|(file, _)| !file.get(skipped..).is_some_and(crate::tree::is_junk));
            let listing: Listing = own
                .filter_map(|(file, state)| Some((file.get(skipped..)?.into(), *state)))
                .collect();
            let is_intact = listing
                .files()
                .iter()
                .all(|(file, state)| found.listing.get(file) == Some(*state));
            Ok(is_intact.then_some(Snapshot { listing, ..found }))
        };
        if let Some(snapshot) = read()? {
            return Ok(snapshot);
        }
        self.sources.fetch_again(source, revision)?;
        read()?.ok_or_else(|| {
            Error::new(format!(
                "the cached copy of {source} does not read back as it was written"
            ))
            .with_hint("check the disk; `agent cache verify` lists the damage")
        })
    }

    /// None if an installed agent's bundle has lost its manifest.
    fn identity(
        &self,
        request: &Request,
        record: Option<&Record>,
        path: &Path,
        snapshot: &Snapshot,
    ) -> Result<Option<Identity>> {
        let limits = &self.store.config.limits;
        let recorded = record.map(|record| &record.identity);
        let is_of_kind =
            |known: &&Identity| recorded.is_none_or(|recorded| recorded.kind == known.kind);
        let known = request
            .known
            .iter()
            .chain(recorded)
            .filter(is_of_kind)
            .find(|known| known.describes(&snapshot.listing));
        let identity = match (known, recorded) {
            (Some(known), _) => Some(known.clone()),
            (None, Some(recorded)) if recorded.kind == Kind::Plain => Some(recorded.clone()),
            (None, Some(recorded)) => {
                bundle::Candidate::new(path, limits).identify_as(recorded.kind)?
            }
            (None, None) if path.is_file() => Some(
                bundle::Candidate::new(path, limits)
                    .identify()?
                    .ok_or_else(|| not_a_bundle(path))?,
            ),
            (None, None) => Some(
                bundle::Candidate::new(path, limits)
                    .identify()?
                    .unwrap_or_else(|| Identity::plain("")),
            ),
        };
        Ok(identity.map(|identity| {
            match request
                .slug
                .clone()
                .filter(|slug| *slug != identity.bundle_slug)
            {
                // A drop-in file has given it another name.
                Some(slug) => Identity {
                    agent_slug: slug.clone(),
                    bundle_slug: slug,
                    ..identity
                },
                None => identity,
            }
        }))
    }
}

fn not_a_bundle(file: &Path) -> Error {
    let hint = match file
        .file_name()
        .is_some_and(|name| bundle::manifest_names().any(|manifest| name == manifest))
    {
        true => "give the directory that holds it",
        false => "give a directory, a .zip or .tar.gz, or an Amplifier file with a `bundle.name`",
    };
    Error::new(format!("{} is not a bundle", file.display())).with_hint(hint)
}
