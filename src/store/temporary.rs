//! Private folders for pulled agents and other copies, which may hold credentials.
//!
//! They lie in the home's state, so that a later run can remove what a killed one left.

use std::path::Path;

use super::durable::{self, Privacy};
use super::{FileLock, Ledger};
use crate::error::{IoContext, Result};
use crate::progress::NoProgress;

/// A folder that is removed when this value is dropped.
pub struct TemporaryFolder {
    folder: tempfile::TempDir,
    _in_use: FileLock,
}

impl TemporaryFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Ledger {
    pub fn temporary_folder(&self) -> Result<TemporaryFolder> {
        self.sweep_temporary_folders();
        let in_use = FileLock::shared(&self.lock_path(".tmp"), "the ledger", &NoProgress)?;
        let parent = self.homes.state().join("tmp");
        durable::create_folders_unflushed(&parent, Privacy::OwnerOnly)?;
        Ok(TemporaryFolder {
            folder: crate::platform::private_temporary_folder(&parent).at("write in", &parent)?,
            _in_use: in_use,
        })
    }

    /// Removes the folders that killed runs have left, unless any run is using one now.
    pub fn sweep_temporary_folders(&self) {
        if let Ok(entries) = std::fs::read_dir(self.homes.state().join("tmp"))
            && let Some(_alone) = FileLock::if_free(&self.lock_path(".tmp"))
        {
            for entry in entries.flatten() {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }
}
