//! What an operation says of one agent. The JSON form of these types is a released interface: only add to it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::Identity;
use crate::document::Data;
use crate::error::Error;
use crate::merge::redact::mask_text;
use crate::merge::{Address, Change, Class, Reason, TreeMerge};
use crate::source::Base;
use crate::store::{Homes, Record};

/// How an agent stands to its bundle: the first of these that holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Drift {
    /// The live directory is gone.
    Missing,
    /// Both sides changed some field, and a person must decide.
    Conflict,
    /// An upgrade would write.
    Behind,
    /// Something could not be checked.
    #[default]
    Unknown,
    /// The operator has overrides, and nothing else differs.
    Local,
    /// Live is what the bundle says.
    None,
}

impl Drift {
    pub(crate) const ALL: [Drift; 6] = [
        Drift::Missing,
        Drift::Conflict,
        Drift::Behind,
        Drift::Unknown,
        Drift::Local,
        Drift::None,
    ];

    /// The name used in reports, such as `behind`.
    pub fn name(self) -> &'static str {
        ["missing", "conflict", "behind", "unknown", "local", "none"][self as usize]
    }

    pub(crate) fn needs_attention(self) -> bool {
        matches!(self, Drift::Missing | Drift::Conflict | Drift::Behind)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Counts {
    pub clean_apply: usize,
    pub preserve_local: usize,
    pub conflict: usize,
}

impl Counts {
    pub fn of(changes: &[Change]) -> Counts {
        let count = |class| {
            changes
                .iter()
                .filter(|change| change.class == class)
                .count()
        };
        Counts {
            clean_apply: count(Class::CleanApply),
            preserve_local: count(Class::PreserveLocal),
            conflict: count(Class::Conflict),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Versions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    pub drift: bool,
}

/// A field of the manifest that an upgrade writes, or holds as a conflict.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConfigDrift {
    pub key: String,
    pub class: Class,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub installed: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub live: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub manifest: Option<Data>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Manifest {
    pub bundle_version: Versions,
    pub config_drift: Vec<ConfigDrift>,
}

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
    /// `modules.activate` has not yet succeeded for it.
    Inactive,
    /// Its remote gave no answer.
    Unknown,
}

impl ModuleState {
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

/// What was done to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Installed,
    Adopted,
    Upgraded,
    Resolved,
    Set,
    Reset,
    RolledBack,
    Uninstalled,
    Pinned,
    Unpinned,
    Unchanged,
    /// Left out of `--all`, because it is pinned.
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Files {
    pub written: usize,
    pub removed: usize,
}

impl Files {
    pub fn of(merge: &TreeMerge) -> Files {
        let written = merge
            .writes
            .values()
            .filter(|write| write.after.is_some())
            .count();
        Files {
            written,
            removed: merge.writes.len() - written,
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConflictReport {
    pub address: String,
    /// In seconds since the Unix epoch. None for one that the next upgrade will open.
    pub since: Option<i64>,
    /// What settles it.
    pub command: String,
}

/// A locally edited file as an upgrade would leave it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    pub file: String,
    /// Whether the upgrade writes it.
    pub changes: bool,
    pub conflicts: usize,
    /// None if the file will not be there, or is not text.
    pub content: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct AgentReport {
    pub slug: String,
    pub bundle_slug: String,
    /// The live directory.
    pub path: PathBuf,
    /// The directory or URL that the target was read from.
    pub source: String,
    pub drift: Drift,
    /// True for `behind` and `conflict`.
    pub has_manifest_drift: bool,
    pub counts: Counts,
    pub manifest: Manifest,
    pub changes: Vec<Change>,
    pub modules: Vec<ModuleReport>,
    /// The remote bundles that it includes, whose modules it has too.
    pub includes: Vec<ModuleReport>,
    pub pinned: bool,
    /// An earlier operation was cut short. The next command that writes finishes or undoes it.
    pub interrupted: bool,
    /// The reload command has yet to succeed for the last change.
    pub reload_due: bool,
    /// The age in seconds of the oldest remote answer that was trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer_age: Option<u64>,
    /// When it was first seen to be missing, in conflict or behind, in seconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_since: Option<i64>,
    /// The open conflicts; from `conflicts`, also those that the next upgrade will open.
    pub conflicts: Vec<ConflictReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// Whether live files or modules changed; in a dry run, whether they would.
    pub changed: bool,
    pub files: Files,
    /// One line on what was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The operator's files that an uninstall left in place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
    /// The commit that `adopt` took as installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub previews: Vec<Preview>,
    /// The command for the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
    /// What to do about the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// A live file could not be compared.
    #[serde(skip)]
    pub is_unchecked: bool,
    /// A remote gave no answer, and its last good one stood in.
    #[serde(skip)]
    pub is_in_doubt: bool,
    #[serde(skip)]
    pub plan: Option<super::SavedPlan>,
}

/// Masks the secrets in the URLs of a message.
pub fn mask_urls(text: &str) -> String {
    text.split_inclusive(' ')
        .map(|word| {
            if word.contains("://") {
                mask_text(word)
            } else {
                word.into()
            }
        })
        .collect()
}

/// An argument as a POSIX shell needs it.
pub fn shell_word(word: &str) -> String {
    match word
        .chars()
        .all(|letter| letter.is_alphanumeric() || "_-./:@+=,#".contains(letter))
        && !word.starts_with('#')
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', "'\\''")),
    }
}

impl AgentReport {
    /// What the ledger alone says. Drift is unknown until something is checked.
    pub fn of(record: &Record, homes: &Homes) -> AgentReport {
        let mut report = AgentReport {
            slug: record.slug.clone(),
            bundle_slug: record.identity.bundle_slug.clone(),
            path: record.live(homes),
            source: mask_urls(&record.origin.address),
            ..AgentReport::default()
        };
        report.manifest.bundle_version.installed = record.identity.version.clone();
        report.describe_record(record);
        report
    }

    pub fn describe_record(&mut self, record: &Record) {
        (self.pinned, self.reload_due) = (record.pinned, record.reload_due);
        self.conflicts = record
            .conflicts
            .iter()
            .map(|open| ConflictReport::of(&record.slug, &open.address, Some(open.since)))
            .collect();
    }

    pub fn named(slug: &str) -> AgentReport {
        AgentReport {
            slug: slug.to_owned(),
            ..AgentReport::default()
        }
    }

    pub fn failed(mut self, error: &Error) -> AgentReport {
        self.fail(error);
        self
    }

    pub fn fail(&mut self, error: &Error) {
        (self.error, self.hint) = (
            Some(mask_urls(&error.to_string())),
            error.hint().map(mask_urls),
        );
    }

    pub fn warn(&mut self, warning: impl AsRef<str>) {
        let warning = mask_urls(warning.as_ref());
        if !self
            .warnings
            .iter()
            .rev()
            .take(64)
            .any(|known| *known == warning)
        {
            self.warnings.push(warning);
        }
    }

    pub fn set_changes(&mut self, changes: Vec<Change>, identity: &Identity) {
        let traits = identity.kind.traits();
        let is_setting = |change: &&Change| {
            Some(change.address.file.as_str()) == identity.manifest_path()
                && !change.address.steps.is_empty()
                && change.class != Class::PreserveLocal
        };
        let rows = changes.iter().filter(is_setting).filter_map(|change| {
            let key = Address::join(&change.address.steps);
            let key = traits.setting_key(&key)?;
            let (installed, live, manifest) = (
                change.installed.clone(),
                change.live.clone(),
                change.target.clone(),
            );
            Some(ConfigDrift {
                key: key.to_owned(),
                class: change.class,
                installed,
                live,
                manifest,
            })
        });
        self.manifest.config_drift = rows.collect();
        self.counts = Counts::of(&changes);
        self.changes = changes;
    }

    /// Works out the drift and the next step from the rest; `writes` says whether an upgrade would still write.
    pub fn conclude(&mut self, writes: bool) {
        let is_override = |change: &Change| {
            change.class == Class::PreserveLocal || change.reason == Reason::Merged
        };
        let is_behind = writes
            || self.interrupted
            || self
                .modules
                .iter()
                .chain(&self.includes)
                .any(|module| module.state.is_behind());
        self.set_drift(match () {
            () if self.counts.conflict > 0 => Drift::Conflict,
            () if is_behind => Drift::Behind,
            () if self.is_unchecked || self.is_in_doubt || self.error.is_some() => Drift::Unknown,
            () if self.changes.iter().any(is_override) => Drift::Local,
            () => Drift::None,
        });
        let all_are_open = self.counts.conflict
            <= self
                .conflicts
                .iter()
                .filter(|conflict| conflict.since.is_some())
                .count();
        self.next = match self.drift {
            Drift::Conflict if !is_behind && all_are_open => {
                Some(format!("agent resolve {}", self.slug))
            }
            Drift::Conflict | Drift::Behind => Some(format!("agent upgrade {}", self.slug)),
            _ => self
                .reload_due
                .then(|| format!("agent upgrade {}", self.slug)),
        };
    }

    pub fn set_drift(&mut self, drift: Drift) {
        (self.drift, self.has_manifest_drift) =
            (drift, matches!(drift, Drift::Behind | Drift::Conflict));
    }
}

impl ConflictReport {
    pub fn of(slug: &str, address: &Address, since: Option<i64>) -> ConflictReport {
        let address = address.to_string();
        let resolve = format!(
            "agent resolve {slug} --take-target {}{}",
            if address.starts_with('-') { "-- " } else { "" },
            shell_word(&address)
        );
        let command = if since.is_some() {
            resolve
        } else {
            format!("agent upgrade {slug}; {resolve}")
        };
        ConflictReport {
            address,
            since,
            command,
        }
    }
}
