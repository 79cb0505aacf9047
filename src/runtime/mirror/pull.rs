//! One pull: the agent as its runtime exports it, in a private folder that goes with this value.

use std::path::Path;

use tempfile::TempDir;

use super::connection::Connection;
use crate::bundle::{Snapshot, Stamps};
use crate::error::{Error, IoContext, Result};
use crate::platform;
use crate::tree::{Listing, Slug};

/// What a runtime gave for one agent.
pub struct Pull {
    pub(super) snapshot: Snapshot,
    /// An export may hold credentials, so only we may enter this.
    _folder: TempDir,
}

impl Pull {
    /// Runs the pull. `withheld` names variables to keep from it.
    pub fn run(connection: &Connection<'_>, slug: &Slug, withheld: &[String]) -> Result<Pull> {
        let folder = private_folder()?;
        let pulled = connection.pull_into(slug, folder.path(), withheld);
        pulled.map_err(|error| match error.hint() {
            Some(_) => error,
            None => error.with_hint(format!(
                "check that {} is up, and its settings in config.yaml",
                connection.name
            )),
        })?;
        let snapshot = Snapshot::read(folder.path(), &mut Stamps::default(), connection.limits);
        let snapshot = snapshot.map_err(|error| garbage(connection, error))?;
        Ok(Pull {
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

pub(super) fn private_folder() -> Result<TempDir> {
    platform::private_temporary_folder().at("write in", &std::env::temp_dir())
}

/// The error for a pull that succeeded, and wrote something that is no agent.
pub(super) fn garbage(connection: &Connection<'_>, fault: impl std::fmt::Display) -> Error {
    let name = &connection.name;
    Error::invalid(format!(
        "the pull from {name} gave no usable agent: {fault}"
    ))
    .with_hint(format!(
        "run the pull of {name} by hand, and look at what it writes"
    ))
}
