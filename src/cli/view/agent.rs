//! An agent's entry in the output.

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::changes::{ChangeCounts, ConflictView, ManifestView};
use super::folders::FolderSum;
use crate::bundle::BundleKind;
use crate::catalog::SourceChange;
use crate::catalog::registry::installers::Installer;
use crate::config::RuntimeName;
use crate::merge::Change;
use crate::modules::ModuleReport;
use crate::operations::Action;
use crate::operations::query::rebase::FilePreview;
use crate::plan::needs::SkillNeed;
use crate::plan::{Certainty, Drift, FileCounts};
use crate::redact::mask_urls;
use crate::risk::Concern;
use crate::source::{BaseCommit, SourceCommit};

/// A warning is dropped if it repeats one of this many before it. Looking further would be quadratic.
const REPEATS_LOOKED_FOR: usize = 64;

/// One agent's entry in the output of any command.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "AgentReport")]
pub struct AgentView {
    pub slug: String,
    pub bundle_slug: String,
    /// The live directory.
    pub path: PathBuf,
    /// The directory or URL that the target was read from.
    pub source: String,
    /// The commit or digest of the release that the agent is at. A directory's is that of its files.
    pub revision: Option<String>,
    /// The commit or digest of the target.
    pub target_revision: Option<String>,
    /// Set if an upgrade gives the agent another source, or would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_change: Option<SourceChange>,
    pub drift: Drift,
    /// True for `behind` and `conflict`.
    pub has_manifest_drift: bool,
    pub counts: ChangeCounts,
    pub manifest: ManifestView,
    pub changes: Vec<Change>,
    /// The risks that a person should read, the gravest first: in the changes, in the sources, or in the files of an install.
    pub risks: Vec<Concern>,
    /// For each cause of differences that are no edits, or perhaps none, a sentence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<String>,
    /// From `diff --stat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folders: Option<Vec<FolderSum>>,
    /// From a diff of some addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<NotShown>,
    pub modules: Vec<ModuleReport>,
    /// The remote bundles that it includes, whose modules it has too.
    pub includes: Vec<ModuleReport>,
    /// The skills of its collection that it calls or links to, and that its tools lack.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "need_names")]
    #[schemars(with = "Vec<String>")]
    pub needs: Vec<SkillNeed>,
    /// The runtimes that it runs in, if they are recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runtimes: Vec<RuntimeName>,
    /// The things that its runtimes lack, and an upgrade would give them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runtimes_lack: Vec<String>,
    /// Why a tool passes the agent over, as when it is turned off, shadowed or lacks a dependency.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_loaded: Vec<String>,
    /// The addresses of the changes that have not arrived in the runtime that holds it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undelivered: Vec<String>,
    /// The addresses of the `seed` fields and files whose change in the release is not applied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// The addresses of the changes that this command pushed there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pushed: Vec<String>,
    /// The addresses of the overrides and own files that an installer took away, and that an upgrade puts back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<String>,
    /// The addresses of those that are gone, and wait for `restore` or `restore --forget`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// Its installer has moved it to `path`, where an upgrade follows it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
    /// From `adopt --all`: the program that made the copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installer: Option<Installer>,
    pub pinned: bool,
    /// Its author has removed the bundle. The agent stays as it is.
    pub retired: bool,
    /// An earlier operation was cut short. The next command that writes finishes or undoes it.
    pub interrupted: bool,
    /// The reload command has yet to succeed for the last change.
    pub reload_due: bool,
    /// The upgrade is risky, and waits for approval.
    pub held: bool,
    /// The target is a release that was rolled back, and is not tried again.
    pub rejected: bool,
    /// The last upgrade has neither passed the health command nor been rolled back.
    pub health_due: bool,
    /// The age in seconds of the oldest remote answer that was trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer_age: Option<u64>,
    /// The time when the agent was first seen to be missing, in conflict or behind, in seconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_since: Option<i64>,
    /// The open conflicts; from `conflicts`, also those that the next upgrade will open.
    pub conflicts: Vec<ConflictView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// Whether live files or modules changed; in a dry run, whether they would.
    pub changed: bool,
    pub files: FileCounts,
    /// One line on what was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The operator's files that an uninstall left in place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
    /// The commit that `adopt` took as installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseCommit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub previews: Vec<FilePreview>,
    /// From `log`: the source's commits between installed and target, the latest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<Vec<SourceCommit>>,
    /// From `sync --check`: each way in which it is not what the lock says.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disagreements: Vec<String>,
    /// The command for the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
    /// Advice on what to do about the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// No earlier upgrade has said that it is retired.
    #[serde(skip)]
    pub is_newly_retired: bool,
    #[serde(skip)]
    pub certainty: Certainty,
    #[serde(skip)]
    pub kind: Option<BundleKind>,
}

fn need_names<S: Serializer>(needs: &[SkillNeed], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(needs.iter().map(|need| &need.name))
}

/// Counts of the changes that a narrowed diff leaves out.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct NotShown {
    /// Changes, modules and includes.
    pub changes: usize,
    pub risky: usize,
}

impl AgentView {
    /// Counts the changes, files and sources that are risky.
    pub fn risky(&self) -> usize {
        let addresses = self.risks.iter().map(|concern| &concern.address);
        addresses.collect::<HashSet<_>>().len()
    }

    /// Lists the risks of its changes, together with `others`, which belong to no change.
    pub(super) fn set_risks(&mut self, others: Vec<Concern>) {
        let mut changes: Vec<&Change> = self.changes.iter().collect();
        changes.sort_by_key(|change| change.address.is_file());
        let others = others
            .into_iter()
            .map(|other| Concern::new(mask_urls(&other.place), other.hazard));
        let of_changes = changes.into_iter().flat_map(Concern::of);
        self.risks = of_changes.chain(others).collect();
        self.risks.sort_by_key(|concern| concern.hazard);
    }

    pub fn modules_and_includes(&self) -> impl Iterator<Item = &ModuleReport> {
        self.modules.iter().chain(&self.includes)
    }

    pub fn has_conflicts(&self) -> bool {
        self.counts.conflict > 0
    }

    /// Whether the command failed for this agent, or could not compare all of it.
    pub fn has_failed(&self) -> bool {
        self.error.is_some() || self.certainty == Certainty::Unchecked
    }

    /// Whether carrying out this plan changes the agent's files, modules or source.
    pub fn would_change(&self) -> bool {
        self.changed || (self.source_change.is_some() && self.action != Some(Action::Skipped))
    }

    /// Whether all of it was compared, with a fresh answer from every remote.
    pub fn is_fully_checked(&self) -> bool {
        self.error.is_none() && self.certainty == Certainty::Full
    }

    pub fn warn(&mut self, warning: &str) {
        let warning = mask_urls(warning);
        let mut recent = self.warnings.iter().rev().take(REPEATS_LOOKED_FOR);
        if !recent.any(|known| *known == warning) {
            self.warnings.push(warning);
        }
    }
}
