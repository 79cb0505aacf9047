//! Which modules each agent has put into use.
//!
//! It is kept apart from the agent's record because it outlives it: a module is listed until it has been
//! deactivated, even if that fails, or a crash comes first.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ledger::{Flush, json, parsed};
use super::{FileLock, Ledger};
use crate::error::Result;
use crate::progress::NoProgress;
use crate::tree::Digest;

/// A module that is in use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveModule {
    pub slug: String,
    pub id: String,
    pub source: String,
    pub path: PathBuf,
    /// Its name as a Python package, if it is one.
    pub distribution: Option<String>,
    /// The same for all modules that are activated into one place.
    pub scope: Digest,
}

impl ActiveModule {
    /// Whether the two are one package in one place, so that only one of them can be what runs.
    pub fn shares_place_with(&self, other: &ActiveModule) -> bool {
        self.scope == other.scope && self.package() == other.package()
    }

    /// Its distribution, else its id.
    pub fn package(&self) -> &str {
        self.distribution.as_deref().unwrap_or(&self.id)
    }
}

impl Ledger {
    /// Takes the lock under which an environment is looked at and changed.
    pub fn lock_activations(&self) -> Result<FileLock> {
        FileLock::exclusive(&self.lock_path(".activations"), "the modules", &NoProgress)
    }

    /// The active modules of one agent, installed or not; or with no slug, those of all agents.
    pub fn active_modules(&self, slug: Option<&str>) -> Result<Vec<ActiveModule>> {
        let sql = "SELECT modules FROM activations WHERE ?1 IS NULL OR slug = ?1 ORDER BY slug";
        let lists: Vec<Vec<_>> = self.rows(sql, [slug], |row| parsed(row, 0))?;
        Ok(lists.concat())
    }

    pub fn set_active_modules(&self, slug: &str, modules: &[ActiveModule]) -> Result<()> {
        self.write("ledger-activations", Flush::Now, |db| {
            db.execute("DELETE FROM activations WHERE slug = ?", [slug])?;
            if !modules.is_empty() {
                db.execute(
                    "INSERT INTO activations VALUES (?, ?)",
                    [slug, &json(&modules)?],
                )?;
            }
            Ok(())
        })
    }
}
