//! Reads the bundle that an agent is compared with, or stands the last reconciled release in for it.

use std::path::{Path, PathBuf};

use super::{Engine, Request};
use crate::bundle::{self, Identity, Kind, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{FetchedBundle, Place, ResolvedSource, Source};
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

    fn read_target(&self, request: &Request, record: Option<&Record>) -> Result<Target> {
        let (source, doubt) = self.source_of(request)?;
        let source = match record {
            Some(_) => source.preferring_branch("main"),
            None => source,
        };
        let (resolved, target) =
            self.sources.open_or_last_good(&source, None, |resolved| {
                match (resolved.outage(), record) {
                    (Some(outage), Some(_)) => Err(outage.clone()),
                    _ => self.read_resolved(request, record, resolved),
                }
            })?;
        let doubt = resolved.outage().cloned().or(doubt);
        Ok(Target { doubt, ..target })
    }

    fn read_resolved(
        &self,
        request: &Request,
        record: Option<&Record>,
        resolved: &ResolvedSource,
    ) -> Result<Target> {
        let source = resolved.source.clone();
        let index_age = request
            .origin
            .entry
            .as_ref()
            .and_then(|_| self.index_at(&request.origin.address).ok()?.age);
        let age = resolved.age().max(index_age);
        let origin = Origin {
            revision: resolved.revision_text(),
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
        let FetchedBundle {
            path,
            snapshot,
            warnings,
        } = self.sources.read_bundle(resolved)?;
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
            doubt: None,
            warnings,
        })
    }

    pub(super) fn read_directory(&self, path: &Path) -> Result<Snapshot> {
        self.sources.read_directory(path)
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
