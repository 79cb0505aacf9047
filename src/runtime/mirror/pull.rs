//! One pull: the agent as its runtime exports it, in a private folder that is deleted when this value is dropped.

use std::path::Path;

use super::connection::Connection;
use crate::bundle::{FolderStamps, Snapshot};
use crate::error::{Error, Result};
use crate::runtime::command::CommandRunner;
use crate::store::TemporaryFolder;
use crate::tree::{Listing, Slug};

/// What a runtime gave for one agent.
pub struct PullResult {
    pub(super) snapshot: Snapshot,
    /// An export may hold credentials, so only we may enter this.
    _folder: TemporaryFolder,
}

impl PullResult {
    /// Runs the pull.
    pub fn run(
        connection: &Connection<'_>,
        slug: &Slug,
        runner: &CommandRunner<'_>,
    ) -> Result<PullResult> {
        let folder = connection.store.ledger.temporary_folder()?;
        let pulled = connection.pull_into(slug, folder.path(), runner);
        pulled.map_err(|error| match error.hint() {
            Some(_) => error,
            None => error.with_hint(format!(
                "check that {} is up, and its settings in config.yaml",
                connection.name
            )),
        })?;
        let snapshot = Snapshot::read(
            folder.path(),
            &mut FolderStamps::default(),
            &connection.store.config.limits,
        );
        let snapshot = snapshot.map_err(|error| unusable_pull(connection, error))?;
        Ok(PullResult {
            snapshot,
            _folder: folder,
        })
    }

    /// Whether the runtime has no such agent.
    pub fn is_empty(&self) -> bool {
        self.snapshot.listing.files().is_empty()
    }

    pub fn listing(&self) -> &Listing {
        &self.snapshot.listing
    }

    pub fn root(&self) -> &Path {
        &self.snapshot.root
    }
}

/// The error for a pull that succeeded, and wrote something that is no agent.
pub(super) fn unusable_pull(connection: &Connection<'_>, fault: impl std::fmt::Display) -> Error {
    let name = &connection.name;
    Error::invalid(format!(
        "the pull from {name} gave no usable agent: {fault}"
    ))
    .with_hint(format!(
        "run the pull of {name} by hand, and look at what it writes"
    ))
}
