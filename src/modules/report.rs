//! How one module stands. The JSON form of these types is a released interface: only add to it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::store::ModuleRecord;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ModuleState {
    Current,
    Added,
    Removed,
    /// Its ref, or its archive, has moved on.
    Moved,
    /// It has another source.
    Repointed,
    /// Its link is gone, dangles, or leads elsewhere.
    Missing,
    /// `modules.activate` has not yet succeeded for it, or `modules.environment` has another copy or none.
    Inactive,
    /// Its remote gave no answer.
    Unknown,
}

impl ModuleState {
    /// How a module differs from the one that had its id before, if it does.
    pub fn of_change(old: Option<&ModuleRecord>, new: &ModuleRecord) -> Option<ModuleState> {
        match old {
            None => Some(ModuleState::Added),
            Some(old) if old.source != new.source => Some(ModuleState::Repointed),
            Some(old) if old.revision != new.revision => Some(ModuleState::Moved),
            Some(_) => None,
        }
    }

    pub fn is_behind(self) -> bool {
        !matches!(self, ModuleState::Current | ModuleState::Unknown)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ModuleReport {
    pub id: String,
    pub source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_source: Option<String>,
    /// The commit, or an archive's digest, that is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The commit that was in use until this operation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_commit: Option<String>,
    /// Leads to its files.
    pub path: PathBuf,
    pub state: ModuleState,
    /// What this operation put right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<ModuleState>,
}

impl ModuleReport {
    pub fn new(module: &ModuleRecord, path: PathBuf, state: ModuleState) -> ModuleReport {
        ModuleReport {
            id: module.id.clone(),
            source: module.source.clone(),
            previous_source: None,
            commit: module.revision.clone(),
            previous_commit: None,
            target_commit: None,
            path,
            state,
            was: None,
        }
    }
}

/// An agent's modules, and the remote bundles that it includes.
#[derive(Clone, Debug, Default)]
pub struct ModuleReports {
    pub modules: Vec<ModuleReport>,
    pub includes: Vec<ModuleReport>,
}

impl ModuleReports {
    pub fn all(&self) -> impl Iterator<Item = &ModuleReport> {
        self.modules.iter().chain(&self.includes)
    }

    /// How many of them an upgrade would change.
    pub fn behind(&self) -> usize {
        self.all().filter(|module| module.state.is_behind()).count()
    }
}
