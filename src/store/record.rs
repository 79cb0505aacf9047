//! What the ledger stores, as JSON. This is a released format: add optional fields, and change nothing else without
//! a migration.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Homes;
use super::gates::{Gates, ReleaseId};
use super::project::{Locked, LockedAgent};
use super::runtimes::{RuntimeName, SyncPoint};
use crate::bundle::Identity;
use crate::merge::{Address, Deletions, Reason};
use crate::platform::Access;
use crate::tree::{BundlePath, Digest, Slug};
use crate::wording::shell_word;

/// One installed agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub slug: Slug,
    /// Of the release that was last reconciled.
    pub identity: Identity,
    /// None for the usual place, so that a home can be moved. In a project it is from the top of that.
    pub into: Option<PathBuf>,
    pub origin: Origin,
    /// The listing that merges start from: the release, except where a conflict keeps an older value.
    pub installed: Digest,
    /// The listing of the release that was last reconciled, whose values open conflicts show.
    pub release: Digest,
    /// For an adopted copy that has not been upgraded yet, the release that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_from: Option<AdoptedFrom>,
    pub conflicts: Vec<OpenConflict>,
    /// The conflicts that rollbacks left, the newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rollback_conflicts: Vec<RollbackConflict>,
    /// What the operator deleted and the bundle has since dropped too, so that it stays away if it is shipped again.
    #[serde(default, skip_serializing_if = "Deletions::is_empty")]
    pub deletions: Deletions,
    pub modules: Vec<ModuleRecord>,
    pub includes: Vec<ModuleRecord>,
    /// Where it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runtimes: Vec<RuntimeName>,
    /// The links to the live directory in its runtimes' folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runtime_links: Vec<PathBuf>,
    /// For an agent behind pull and push; none until a pull has shown it there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync: Option<SyncPoint>,
    pub pinned: bool,
    /// The agent has changed, and the reload command has not succeeded since.
    pub reload_due: bool,
    /// Only in a project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked: Option<Box<Locked>>,
    #[serde(default, skip_serializing_if = "Gates::is_clear")]
    pub gates: Gates,
}

/// The release that an adopted copy was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdoptedFrom {
    pub version: Option<String>,
    /// Its commit or digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Where that release was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Record {
    /// Whether it was installed under another slug than its bundle gives it.
    pub fn is_renamed(&self) -> bool {
        self.slug != self.identity.agent_slug
    }

    /// The commit or digest of the release that live has last been brought up to. For a directory
    /// it is the digest of its files.
    pub fn revision(&self) -> String {
        let known = match &self.adopted_from {
            Some(base) => base.revision.clone(),
            None => self.origin.revision.clone(),
        };
        known.unwrap_or_else(|| self.release.to_string())
    }

    /// The version of the release that live has last been brought up to.
    pub fn version(&self) -> Option<&str> {
        match &self.adopted_from {
            Some(base) => base.version.as_deref(),
            None => self.identity.version.as_deref(),
        }
    }

    /// Names the release that it has, with the commits of its modules and includes.
    pub fn release_id(&self) -> ReleaseId {
        let mut commits = String::new();
        for module in self.modules.iter().chain(&self.includes) {
            commits += &format!(
                "{} {}\n",
                module.id,
                module.revision.as_deref().unwrap_or_default()
            );
        }
        ReleaseId {
            files: self.release,
            modules: Digest::of(commits),
        }
    }

    /// Its conflicts with the release, and then those that rollbacks left at other addresses.
    pub fn open_conflicts(&self) -> impl Iterator<Item = &OpenConflict> {
        let of_rollbacks = self.rollback_conflicts.iter().map(|it| &it.open);
        let mut listed = BTreeSet::new();
        let all = self.conflicts.iter().chain(of_rollbacks);
        all.filter(move |open| listed.insert(&open.address))
    }

    /// The cache entries that its modules and includes use.
    pub fn cache_entries(&self) -> BTreeSet<String> {
        let mut entries = BTreeSet::new();
        for module in self.modules.iter().chain(&self.includes) {
            if let Location::Cache { entry, .. } = &module.location {
                entries.insert(entry.clone());
            }
        }
        entries
    }

    /// The live directory.
    pub fn live(&self, homes: &Homes) -> PathBuf {
        match (&self.into, homes.project()) {
            (Some(into), Some(root)) => root.join(into),
            (Some(into), None) => into.clone(),
            (None, _) => homes.agents().join(&self.slug),
        }
    }

    /// Whether the registry says where its bundle is now. A URL says that itself, and so does a lock.
    pub fn follows_registry(&self) -> bool {
        !self.origin.is_url() && self.locked.is_none()
    }

    /// What names this agent together with the bundle at `origin`, on a command line.
    pub fn argument_for(&self, origin: &Origin) -> String {
        if origin.address == self.origin.address && origin.entry == self.origin.entry {
            return self.slug.to_string();
        }
        origin.argument_for(&self.slug)
    }

    /// Its block in a project's lock.
    pub fn block(&self) -> Option<&LockedAgent> {
        self.locked.as_ref().map(|locked| &locked.agent)
    }

    /// Whether the ledger has its files. Those that a lock names are fetched when they are first needed.
    pub fn has_content(&self) -> bool {
        let locked = self.locked.as_ref();
        locked.is_none_or(|locked| locked.fetched_in.is_some())
    }

    /// Whether it was completed from its block while the project was at `root`.
    pub fn is_fetched_in(&self, root: &Path) -> bool {
        let locked = self.locked.as_ref();
        locked.is_some_and(|locked| locked.fetched_in.as_deref() == Some(root))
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
    /// If that index is a project: the commits that it has locked for the agent's modules and includes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pins: Option<Vec<ModulePin>>,
    /// Where that entry led.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The commit, or the archive's digest.
    pub revision: Option<String>,
    /// If the address names no ref: the branch that was the default, which the agent keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// If the address is that of an index: the repository or server that its entry led to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publisher: Option<String>,
    /// The runtime reads the plugin's marketplace itself, so no manifest is made from its entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_shipped: bool,
}

/// The revision that a module's source is to have, whatever its ref leads to now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModulePin {
    pub source: String,
    pub revision: String,
}

impl Origin {
    /// Whether both name one source, at whatever version or revision.
    pub fn is_same_source(&self, other: &Origin) -> bool {
        self.address == other.address && self.key() == other.key()
    }

    /// What brings this bundle to the agent `slug`, on a command line.
    pub fn argument_for(&self, slug: &Slug) -> String {
        let bundle = match &self.entry {
            Some((key, version)) => format!("{key}@{}", version.as_deref().unwrap_or("latest")),
            None => self.address.clone(),
        };
        format!("{} --slug {slug}", shell_word(&bundle))
    }

    /// Whether it is anything but a directory or file on this machine.
    pub fn is_url(&self) -> bool {
        self.entry.is_some() || !self.address.starts_with('/')
    }

    /// The key of its entry, if the address is that of an index.
    pub fn key(&self) -> Option<&str> {
        self.entry.as_ref().map(|(key, _)| key.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenConflict {
    pub address: Address,
    pub reason: Reason,
    pub since: i64,
    /// Of the live value that was last shown.
    pub live_mark: Option<Digest>,
    /// It came with a project's lock, and no live value has been shown on this machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unseen: bool,
}

/// The listings of the live files that one operation changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChangedFiles {
    pub written: Digest,
    pub replaced: Digest,
}

/// A field that a rollback did not restore, because it had been edited since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackConflict {
    pub open: OpenConflict,
    pub undo: ChangedFiles,
    /// Its address in those listings, which no edit of live can move.
    pub place: Address,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub id: String,
    pub source: String,
    pub revision: Option<String>,
    pub location: Location,
    /// The key for which `modules.activate` last succeeded.
    pub activated: Option<Digest>,
    /// What the runtime knows it by, where that is not its id: a module's `module`, an include's address as written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl ModuleRecord {
    /// A module that has no revision, and has not been activated.
    pub fn new(id: &str, source: String, location: Location) -> ModuleRecord {
        ModuleRecord {
            id: id.to_owned(),
            source,
            revision: None,
            location,
            activated: None,
            names: Vec::new(),
        }
    }

    /// Notes a name that the runtime knows it by.
    pub fn add_name(&mut self, name: &str) {
        if name != self.id && !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }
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
    pub fn path(&self, homes: &Homes, live: &Path) -> PathBuf {
        let path = match self {
            Location::Cache { entry, inside } => {
                homes.cache_root().join(entry).join("files").join(inside)
            }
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
    Restore,
    Rollback,
    Uninstall,
    Purge,
    /// Brings edits made in a runtime into the mirror. It changes no agent, so the history leaves it out.
    Pull,
}

impl Operation {
    /// Whether it is the operator's own change to an agent, which leaves its release as it is.
    pub fn is_edit(self) -> bool {
        matches!(self, Operation::Resolve | Operation::Set | Operation::Reset)
    }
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
    /// The agent's source and revision afterwards; none if it was then not installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Listings of just the live files that changed.
    pub files_before: Digest,
    pub files_after: Digest,
    /// The permissions of the files that were removed.
    pub access: BTreeMap<BundlePath, Access>,
    pub undone: bool,
    /// The release that it left the agent at. git can take an agent of a project to another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_after: Option<Digest>,
}

impl HistoryEntry {
    /// What undoing it merges.
    pub fn undo(&self) -> ChangedFiles {
        ChangedFiles {
            written: self.files_after,
            replaced: self.files_before,
        }
    }
}
