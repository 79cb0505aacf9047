//! What the ledger stores, as JSON. This is a released format: add optional fields, and change nothing else without
//! a migration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Homes;
use crate::bundle::Identity;
use crate::merge::{Address, Reason};
use crate::platform::Access;
use crate::tree::{BundlePath, Digest, FileState};

/// One installed agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub slug: String,
    /// Of the release that was last reconciled.
    pub identity: Identity,
    /// None for the usual place, so that a home can be moved.
    pub into: Option<PathBuf>,
    pub origin: Origin,
    /// The listing that merges start from: the release, except where a conflict keeps an older value.
    pub installed: Digest,
    /// The listing of the release that was last reconciled, whose values open conflicts show.
    pub release: Digest,
    pub conflicts: Vec<OpenConflict>,
    pub modules: Vec<ModuleRecord>,
    pub includes: Vec<ModuleRecord>,
    pub pinned: bool,
    /// The agent has changed, and the reload command has not succeeded since.
    pub reload_due: bool,
}

impl Record {
    pub fn live(&self, homes: &Homes) -> PathBuf {
        self.into
            .clone()
            .unwrap_or_else(|| homes.agents().join(&self.slug))
    }

    /// Where each module's link should lead.
    pub fn links(&self, homes: &Homes) -> BTreeMap<String, PathBuf> {
        self.modules
            .iter()
            .map(|module| {
                (
                    module.id.clone(),
                    module.location.path(homes, &self.live(homes)),
                )
            })
            .collect()
    }
}

/// Where an agent was last installed or upgraded from. It holds no credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// An absolute path or a URL.
    pub address: String,
    /// If the address is that of an index: the entry's key, and the version if the operator asked for one.
    pub entry: Option<(String, Option<String>)>,
    /// The commit, or the archive's digest.
    pub revision: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenConflict {
    pub address: Address,
    pub reason: Reason,
    pub since: i64,
    /// Of the live value that was last shown.
    pub live_mark: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub id: String,
    pub source: String,
    pub revision: Option<String>,
    pub location: Location,
    /// The key for which `modules.activate` last succeeded.
    pub activated: Option<Digest>,
}

/// Where a module's files are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Location {
    /// An entry of the cache, and a path inside it.
    Cache {
        entry: String,
        inside: String,
    },
    /// A path inside the live directory.
    Live(String),
    Path(PathBuf),
}

impl Location {
    pub fn path(&self, homes: &Homes, live: &std::path::Path) -> PathBuf {
        let path = match self {
            Location::Cache { entry, inside } => super::Scratch::new(homes, false)
                .root
                .join(entry)
                .join("files")
                .join(inside),
            Location::Live(inside) => live.join(inside),
            Location::Path(path) => path.clone(),
        };
        path.components().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Install,
    Adopt,
    Upgrade,
    Resolve,
    Set,
    Reset,
    Rollback,
    Uninstall,
    Purge,
}

impl std::fmt::Display for Operation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One past operation, with what is needed to undo it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    #[serde(skip)]
    pub id: i64,
    pub operation: Operation,
    pub at: i64,
    pub summary: String,
    /// The agent as it was; none if it was not installed.
    pub before: Option<Record>,
    /// Listings of just the live files that changed.
    pub files_before: Digest,
    pub files_after: Digest,
    /// The permissions of the files that were removed.
    pub access: BTreeMap<BundlePath, Access>,
    pub undone: bool,
}

/// An operation that has begun. Until it is committed it is undone by recovery, and from then on it is finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub slug: String,
    pub is_committed: bool,
    pub root: PathBuf,
    /// A whole live directory that waits beside `root`. There are no steps then.
    pub staged_root: Option<PathBuf>,
    pub steps: Vec<Step>,
    /// The steps that were given up, because their files were edited after the commit.
    pub left: Vec<BundlePath>,
    /// The agent as it will be; none if it will not be installed.
    pub after: Option<Record>,
    pub relinks: bool,
    pub entry: HistoryEntry,
    /// The history entry that this one undoes.
    pub undoes: Option<i64>,
}

/// One live file to replace or remove.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub path: BundlePath,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// Where the new content waits, and where it goes: through an operator's link, that is the link's file.
    pub staged: Option<(PathBuf, PathBuf)>,
    pub has_twin: bool,
}
