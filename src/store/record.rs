//! The record of one installed agent, in three parts with three lifetimes.
//!
//! It is stored as JSON. A change to its fields needs a new ledger format, with a migration.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::project::LockedRelease;
use super::{ChangedFiles, Homes, Installer, ModuleLocation, ModuleRecord, Origin};
use crate::bundle::Identity;
use crate::config::RuntimeName;
use crate::merge::{Address, DeletionLog, Reason};
use crate::tree::{Digest, Slug};
use crate::wording::PROGRAM;

/// One installed agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub slug: Slug,
    pub reconciled: Reconciled,
    pub placement: Placement,
    pub local: LocalState,
}

/// The release that an agent was last merged with, and what that merge left open.
///
/// A rollback restores this part, and a project's lock shares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reconciled {
    pub identity: Identity,
    pub origin: Origin,
    /// The listing that merges start from: the release, except where a conflict keeps an older value.
    pub installed: Digest,
    /// The listing of the release, whose values open conflicts show.
    pub release: Digest,
    /// The base of an adopted copy, until its first upgrade.
    pub adopted_from: Option<AdoptedFrom>,
    pub conflicts: Vec<OpenConflict>,
    /// The fields that the operator deleted and the bundle has since dropped too. They stay away if
    /// they are shipped again.
    pub deletions: DeletionLog,
    /// The edits that could pass for another program's trace, and are known to be a person's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub confirmed: BTreeSet<Address>,
    pub modules: Vec<ModuleRecord>,
    pub includes: Vec<ModuleRecord>,
}

/// The operator's decisions on where an agent runs and which releases it takes.
///
/// They outlast the rollback of an upgrade, and a project's lock shares them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The live directory or file, relative to the project's root if there is one. `None` means
    /// `agents/SLUG` or the file in it, so that a home can be moved.
    pub directory: Option<PathBuf>,
    pub runtimes: Vec<RuntimeName>,
    /// The links to the live directory in those runtimes' folders.
    pub links: Vec<PathBuf>,
    pub pinned: bool,
    /// The releases that were rolled back and are not to be tried again.
    pub rejected: Vec<ReleaseId>,
    /// The other program that made the live directory, and may write it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installer: Option<Installer>,
    /// The id under which Claude Code had the plugin in its cache, if it was taken from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_from: Option<String>,
}

/// The facts that hold on this machine only. No lock has them, and no rollback restores them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalState {
    pub pending: BTreeSet<PendingStep>,
    /// The conflicts that rollbacks left, the newest first.
    pub rollback_conflicts: Vec<RollbackConflict>,
    /// For an agent behind pull and push, once a pull has shown it there.
    pub sync: Option<SyncPoint>,
    /// The release that was last held for its risks.
    pub held: Option<ReleaseId>,
    /// For each module's id, the key for which `modules.activate` last succeeded.
    pub activated: BTreeMap<String, Digest>,
    /// The record comes from a project's lock, and the ledger does not have its release yet. Until
    /// it does, the record knows neither its manifest nor its modules.
    pub is_unfetched: bool,
    /// The modules come from a project's lock, and have not been compared with those that the
    /// agent's files declare. Until then none is linked, activated or handed to a runtime.
    pub has_unverified_modules: bool,
    /// The fields that `agent set` has written, for as long as they are edits.
    pub set_fields: BTreeSet<Address>,
    /// What the installer's record said when an upgrade last wrote. Once it differs, the folder has been replaced.
    pub installer_mark: Option<String>,
    /// The revision at which an upgrade last found that the bundle's author has removed it; empty for a directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<String>,
    pub untracked_base: UntrackedBase,
    /// The releases that installed may keep parts of, and that the agent's block in the lock does not name.
    pub passed_releases: Vec<LockedRelease>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<StoredSuggestion>,
}

/// A model's answer to a conflict. Only `resolve` writes it to live.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSuggestion {
    pub address: Address,
    /// The digest of the two sides that the model was shown.
    pub about: Digest,
    /// The resolver's name.
    pub author: String,
    pub json: String,
}

/// In a project, the installed state of the files that git does not track. A pull moves the lock, and not them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UntrackedBase {
    /// This machine has written the release that the lock names.
    #[default]
    Current,
    /// This machine has written no release.
    Nothing,
    /// The listing that this machine last wrote.
    Earlier(Digest),
}

/// Work that follows a commit, in the order in which it runs.
///
/// The commit itself stores the steps that it makes due, so a crash cannot skip one. An agent with
/// a step left is `behind`, because something else may still be running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PendingStep {
    /// `modules.activate` and `modules.deactivate`.
    Activation,
    /// The links, settings and pushes that bring a change to the agent's runtimes.
    Delivery,
    Reload,
    /// The last upgrade has neither passed the health command nor been rolled back.
    Health,
}

/// The last moment at which a mirror and its runtime were known to say the same.
///
/// An export rarely gives back the bytes that were pushed, so each side is compared with its own
/// earlier state, and what the export adds cancels out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncPoint {
    /// The listing of the mirror. What differs from it now has yet to be pushed.
    pub mirrored: Digest,
    /// The listing of the pull. What differs from it now was edited in the runtime.
    pub pulled: Digest,
    /// A push has begun since, and no pull has shown what came of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_push_open: bool,
    /// The runtime keeps the agent without running it, as a site does after an uninstall.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_off: bool,
}

/// Names what an upgrade brings: the bundle's files, and the commits of its modules and includes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseId {
    #[schemars(with = "String")]
    pub files: Digest,
    #[schemars(with = "String")]
    pub modules: Digest,
}

/// The release that an adopted copy was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdoptedFrom {
    pub version: Option<String>,
    /// Its commit or digest.
    pub revision: Option<String>,
    /// Where that release was found.
    pub origin: Option<Origin>,
    /// That release's listing, from which installed differs by its installer's habits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenConflict {
    pub address: Address,
    pub reason: Reason,
    pub since: i64,
    /// The digest of the live value that was last shown.
    pub live_mark: Option<Digest>,
    /// It came with a project's lock, and no live value has been shown on this machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unseen: bool,
}

/// A field that a rollback did not restore, because it had been edited since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackConflict {
    pub open: OpenConflict,
    pub undo: ChangedFiles,
    /// Its address in those listings, which no edit of live can move.
    pub place: Address,
}

impl Reconciled {
    /// The state of an agent that is exactly the release with the listing `release`.
    pub fn new(identity: Identity, origin: Origin, release: Digest) -> Reconciled {
        Reconciled {
            identity,
            origin,
            installed: release,
            release,
            adopted_from: None,
            conflicts: Vec::new(),
            deletions: DeletionLog::default(),
            confirmed: BTreeSet::new(),
            modules: Vec::new(),
            includes: Vec::new(),
        }
    }
}

impl Record {
    pub fn identity(&self) -> &Identity {
        &self.reconciled.identity
    }

    pub fn origin(&self) -> &Origin {
        &self.reconciled.origin
    }

    pub fn modules(&self) -> &[ModuleRecord] {
        &self.reconciled.modules
    }

    pub fn modules_and_includes(&self) -> impl Iterator<Item = &ModuleRecord> {
        self.modules().iter().chain(&self.reconciled.includes)
    }

    pub fn is_pending(&self, step: PendingStep) -> bool {
        self.local.pending.contains(&step)
    }

    /// Whether the agent was installed under another slug than its bundle gives it.
    pub fn is_renamed(&self) -> bool {
        self.slug != self.identity().agent_slug
    }

    /// The commit or digest of the release that live was last brought up to. For a directory it is
    /// the digest of its files.
    pub fn revision(&self) -> String {
        let known = match &self.reconciled.adopted_from {
            Some(base) => base.revision.clone(),
            None => self.origin().revision.clone(),
        };
        known.unwrap_or_else(|| self.reconciled.release.to_string())
    }

    /// The version of the release that live was last brought up to.
    pub fn version(&self) -> Option<&str> {
        match &self.reconciled.adopted_from {
            Some(base) => base.version.as_deref(),
            None => self.identity().version.as_deref(),
        }
    }

    pub fn release_id(&self) -> ReleaseId {
        let mut commits = String::new();
        for module in self.modules_and_includes() {
            let revision = module.revision.as_deref().unwrap_or_default();
            commits += &format!("{} {revision}\n", module.id);
        }
        ReleaseId {
            files: self.reconciled.release,
            modules: Digest::of(commits),
        }
    }

    /// The conflicts with the release, and then those that rollbacks left at other addresses.
    pub fn open_conflicts(&self) -> impl Iterator<Item = &OpenConflict> {
        let of_rollbacks = self.local.rollback_conflicts.iter().map(|it| &it.open);
        let mut listed = BTreeSet::new();
        let all = self.reconciled.conflicts.iter().chain(of_rollbacks);
        all.filter(move |open| listed.insert(&open.address))
    }

    /// The cache entries that the agent's modules and includes use.
    pub fn cache_entries(&self) -> BTreeSet<String> {
        let mut entries = BTreeSet::new();
        for module in self.modules_and_includes() {
            if let ModuleLocation::Cache { entry, .. } = &module.location {
                entries.insert(entry.clone());
            }
        }
        entries
    }

    /// All that is the agent's on disk: the live directory, or its one file.
    pub fn live(&self, homes: &Homes) -> PathBuf {
        match (&self.placement.directory, homes.project()) {
            (Some(directory), Some(root)) => root.join(directory),
            (Some(directory), None) => directory.clone(),
            (None, _) => self.identity().place_in(&homes.agents().join(&self.slug)),
        }
    }

    /// The folder at which the paths of its files start. An agent that is one file shares it with others.
    pub fn root(&self, homes: &Homes) -> PathBuf {
        self.identity().root_of(&self.live(homes)).to_owned()
    }

    /// Whether the live directory or file is there.
    pub fn has_live(&self, homes: &Homes) -> bool {
        match self.identity().file {
            Some(_) => self.live(homes).is_file(),
            None => self.live(homes).is_dir(),
        }
    }

    /// Where each module's link should lead, by the module's id.
    pub fn module_links(&self, homes: &Homes) -> BTreeMap<String, PathBuf> {
        let live = self.live(homes);
        let link = |module: &ModuleRecord| (module.id.clone(), module.location.path(homes, &live));
        self.modules().iter().map(link).collect()
    }

    /// The command-line words that name this agent together with the bundle at `origin`.
    pub fn argument_for(&self, origin: &Origin) -> String {
        if origin.is_same_request(self.origin()) {
            return self.slug.to_string();
        }
        origin.argument_for(&self.slug)
    }

    /// The command that runs the pending steps. Upgrading a pinned agent by name would also move it on.
    pub fn settle_command(&self) -> String {
        match self.placement.pinned {
            true => format!("{PROGRAM} upgrade --all"),
            false => format!("{PROGRAM} upgrade {}", self.slug),
        }
    }
}
