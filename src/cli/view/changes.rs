//! The parts of a view that are about changes.

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::Identity;
use crate::document::DataValue;
use crate::merge::{Address, Change, Class};
use crate::wording::{PROGRAM, shell_word};

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Counts")]
pub struct ChangeCounts {
    pub clean_apply: usize,
    pub preserve_local: usize,
    pub conflict: usize,
}

impl ChangeCounts {
    pub fn of<'c>(changes: impl IntoIterator<Item = &'c Change>) -> ChangeCounts {
        let mut counts = ChangeCounts::default();
        for change in changes {
            match change.class {
                Class::CleanApply => counts.clean_apply += 1,
                Class::PreserveLocal => counts.preserve_local += 1,
                Class::Conflict => counts.conflict += 1,
            }
        }
        counts
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Versions")]
pub struct VersionsView {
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
    pub installed: Option<DataValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub live: Option<DataValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub manifest: Option<DataValue>,
}

impl ConfigDrift {
    /// Returns `None` unless the change is to one of the agent's settings in its manifest.
    pub(super) fn of(change: &Change, identity: &Identity) -> Option<ConfigDrift> {
        let address = &change.address;
        let is_in_manifest =
            identity.manifest_path() == Some(address.file.as_str()) && !address.steps.is_empty();
        if !is_in_manifest || change.class == Class::PreserveLocal {
            return None;
        }
        let keys = Address::join(&address.steps);
        Some(ConfigDrift {
            key: identity.kind.traits().setting_key(&keys)?.to_owned(),
            class: change.class,
            installed: change.installed.clone(),
            live: change.live.clone(),
            manifest: change.target.clone(),
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Manifest")]
pub struct ManifestView {
    pub bundle_version: VersionsView,
    pub config_drift: Vec<ConfigDrift>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ConflictReport")]
pub struct ConflictView {
    pub address: String,
    /// The time it was opened, in seconds since the Unix epoch; null if the next upgrade will open it.
    pub since: Option<i64>,
    /// The command that settles it.
    pub command: String,
}

impl ConflictView {
    pub(super) fn of(slug: &str, address: &Address, since: Option<i64>) -> ConflictView {
        let address = address.to_string();
        let separator = if address.starts_with('-') { "-- " } else { "" };
        let resolve = format!(
            "{PROGRAM} resolve {slug} --take-target {separator}{}",
            shell_word(&address)
        );
        let command = match since {
            Some(_) => resolve,
            None => format!("{PROGRAM} upgrade {slug}; {resolve}"),
        };
        ConflictView {
            address,
            since,
            command,
        }
    }
}

/// The result of `agent merge`.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "MergeReport")]
pub struct MergeView {
    pub counts: ChangeCounts,
    pub changes: Vec<Change>,
    /// The merged file, if it is text and was not written to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}
