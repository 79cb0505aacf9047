//! A bundle as it was read: its files, what it is, and where it came from.

use std::path::PathBuf;

use crate::bundle::{self, Identity, Snapshot};
use crate::error::{Error, Result};
use crate::source::{FetchedBundle, Source};
use crate::store::{Ledger, Origin, Record};
use crate::tree::{Digest, FileState, Listing};

/// Where a bundle was read from, and how far that can be trusted.
pub struct Provenance {
    /// What was requested, with the revision that it resolved to.
    pub origin: Origin,
    pub source: Source,
    /// How many seconds ago its remote answered, if it was not asked in this run.
    pub age: Option<u64>,
    /// Why this is the last good copy and not the remote's answer.
    pub stale_because: Option<Error>,
    /// Although its download failed, its index has answered and lists no other version than the installed one.
    pub is_current_by_index: bool,
    /// If its author has removed it, the revision that shows so; empty for a directory.
    pub retired_at: Option<String>,
    pub warnings: Vec<String>,
    /// The files that were left out because the source's checkout ignores them, in order.
    pub ignored: Vec<String>,
}

impl Provenance {
    /// The commit or digest. For a directory it is `files`, the digest of its listing.
    pub fn revision(&self, files: Digest) -> String {
        let revision = self.origin.revision.clone();
        revision.unwrap_or_else(|| files.to_string())
    }

    /// Adds what the listing of `read` lacks. `installed` and `earlier` are an agent's files and unfetched paths.
    pub(super) fn with_left_out(
        mut self,
        read: &FetchedBundle,
        installed: &Listing,
        earlier: &[String],
    ) -> Result<Provenance> {
        let left_out = &read.left_out;
        self.origin.unfetched = left_out.unfetched(&read.snapshot, installed, earlier)?;
        self.ignored.clone_from(&left_out.ignored);
        Ok(self)
    }

    /// Where an agent was last installed or upgraded from.
    pub(super) fn recorded(record: &Record) -> Provenance {
        let address = &*record.origin().address;
        Provenance {
            origin: record.origin().clone(),
            source: Source::parse(address).unwrap_or_else(|_| Source::path(address)),
            age: None,
            stale_because: None,
            is_current_by_index: false,
            retired_at: None,
            warnings: Vec::new(),
            ignored: Vec::new(),
        }
    }
}

/// A bundle that has been read by itself, with no agent.
pub struct LoadedBundle {
    pub snapshot: Snapshot,
    /// None for a directory with no manifest.
    pub identity: Option<Identity>,
    pub provenance: Provenance,
}

impl LoadedBundle {
    /// Makes it an agent's target, as the bundle that `identity` describes.
    pub fn into_target(self, identity: Identity) -> Target {
        Target {
            id: self.snapshot.listing.id(),
            listing: self.snapshot.listing,
            identity,
            root: Some(self.snapshot.root),
            provenance: self.provenance,
        }
    }
}

/// The bundle that an agent is compared with.
pub struct Target {
    pub listing: Listing,
    /// The digest of the listing.
    pub id: Digest,
    pub identity: Identity,
    /// Where its files are; none if the ledger has them.
    pub root: Option<PathBuf>,
    pub provenance: Provenance,
}

impl Target {
    /// The release that an agent was last reconciled with, from the ledger.
    pub fn release(ledger: &Ledger, record: &Record) -> Result<Target> {
        Ok(Target::stored(
            record,
            ledger.listing(record.reconciled.release)?,
            record.reconciled.release,
        ))
    }

    /// The release that an agent is at. Until an adopted copy is upgraded that is its base, and not the recorded release.
    pub(super) fn present(ledger: &Ledger, record: &Record) -> Result<Target> {
        let Some(base) = &record.reconciled.adopted_from else {
            return Target::release(ledger, record);
        };
        let id = base.release.unwrap_or(record.reconciled.installed);
        let mut target = Target::stored(record, ledger.listing(id)?, id);
        target.identity.version.clone_from(&base.version);
        target.provenance.origin.revision.clone_from(&base.revision);
        Ok(target)
    }

    /// Files that the ledger holds for an agent.
    pub fn stored(record: &Record, listing: Listing, id: Digest) -> Target {
        Target {
            listing,
            id,
            identity: record.identity().clone(),
            root: None,
            provenance: Provenance::recorded(record),
        }
    }

    /// The content of one of its files.
    pub fn load(&self, path: &str, state: &FileState, ledger: &Ledger) -> Result<Vec<u8>> {
        match &self.root {
            Some(root) => bundle::read_file(&root.join(path), state),
            None => ledger.content(state.digest),
        }
    }
}
