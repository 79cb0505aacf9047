//! Which modules each agent has put into use, as one small file an agent.
//!
//! It is kept apart from the agent's record because it outlives it: a module is listed until it has been
//! deactivated, even if that fails, or a crash comes first.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::durable::{self, Privacy};
use super::ledger::Ledger;
use super::lock::Lock;
use crate::error::{Error, IoContext, Result};
use crate::progress::Silent;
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

/// The active modules of the agents of one ledger.
pub struct Activations<'a>(pub &'a Ledger);

impl Activations<'_> {
    /// Takes the lock under which an environment is looked at and changed.
    pub fn lock(&self) -> Result<Lock> {
        let path = self.0.lock_path(".activations");
        Lock::exclusive(&path, "the modules", &Silent)
    }

    /// Those of one agent, installed or not.
    pub fn of(&self, slug: &str) -> Result<Vec<ActiveModule>> {
        let path = self.file(slug);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let bytes = std::fs::read(&path).at("read", &path)?;
        serde_json::from_slice(&bytes).map_err(|cause| {
            Error::invalid(format!("{} is damaged: {cause}", path.display()))
                .with_hint("remove it; the next upgrade writes it again")
        })
    }

    /// Those of all agents, by slug. A file that cannot be read is its own agent's error.
    pub fn all(&self) -> Vec<ActiveModule> {
        let mut all = Vec::new();
        for entry in std::fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
        {
            if let Some(slug) = entry.file_name().to_string_lossy().strip_suffix(".json") {
                all.extend(self.of(slug).unwrap_or_default());
            }
        }
        all.sort_by(|one, other| one.slug.cmp(&other.slug));
        all
    }

    /// Puts `modules` in place of an agent's list.
    pub fn save(&self, slug: &str, modules: &[ActiveModule]) -> Result<()> {
        let path = self.file(slug);
        if modules.is_empty() {
            return durable::remove(&path);
        }
        let bytes = serde_json::to_vec(modules)
            .map_err(|cause| Error::new(format!("cannot write {}: {cause}", path.display())))?;
        durable::create_folders(&self.folder(), Privacy::OwnerOnly)?;
        durable::replace(&path, &bytes, None, None)
    }

    fn folder(&self) -> PathBuf {
        self.0.path().with_file_name("activations")
    }

    fn file(&self, slug: &str) -> PathBuf {
        self.folder().join(format!("{slug}.json"))
    }
}
