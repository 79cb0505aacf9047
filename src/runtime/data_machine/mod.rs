//! Pulls from Data Machine and pushes to it, through WP-CLI.
//!
//! Its own `upgrade` refuses a row that has been edited, and its export is lossy, so a helper of ours runs inside
//! WordPress. The helper and the files travel on standard input and output, never by path, so `wp` may run as
//! another user or on another machine.

mod call;

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::command::CommandRunner;
use crate::bundle::{self, BundleKind, FolderStamps, Identity, Snapshot};
use crate::config::{RuntimeConfig, RuntimeName};
use crate::error::{Error, IoContext, Result};
use crate::merge::Change;
use crate::merge::policy::Handling;
use crate::redact::mask_text;
use crate::store::Store;
use crate::tree::{BundlePath, FileKind, Slug};

/// The name of the built-in runtime.
pub const NAME: &str = "data-machine";

/// What a pull carries. Later rules win, and the helper refuses a change to the rest that it cannot deliver.
pub const REPORTED: &[(&str, Handling)] = &[
    ("**", Handling::Ignore),
    ("manifest.json", Handling::ThreeWay),
    ("{skills,references,subagents}/", Handling::ThreeWay),
    ("memory/{agent,pipelines,flows}/", Handling::ThreeWay),
    ("prompts/system-tasks/", Handling::ThreeWay),
    ("rubrics/", Handling::ThreeWay),
    ("extensions/**/*.json", Handling::ThreeWay),
    ("extensions/**/*.json:*", Handling::Ignore),
    ("extensions/**/*.json:payload", Handling::ThreeWay),
    ("{pipelines,flows}/*.json", Handling::ThreeWay),
    (
        "manifest.json:{bundle_slug,source_ref,included,capabilities,run_artifacts,modules}",
        Handling::Ignore,
    ),
    (
        "manifest.json:agent.{slug,description,site_scope}",
        Handling::Ignore,
    ),
    (
        "manifest.json:agent.agent_config.{datamachine_bundle,datamachine_subagent,subagents}",
        Handling::Ignore,
    ),
    (
        "pipelines/*.json:steps.*.step_config.{execution_order,step_type,pipeline_step_id,system_prompt_file}",
        Handling::Ignore,
    ),
    (
        "flows/*.json:steps.*.prompt_queue.*.prompt_file",
        Handling::Ignore,
    ),
];

/// One WordPress site.
pub struct Site<'a> {
    pub name: &'a RuntimeName,
    pub settings: &'a RuntimeConfig,
    pub store: &'a Store,
}

/// What the helper is asked to do with an agent, apart from a push.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SiteVerb {
    Pull,
    /// Like a pull, of what Data Machine's own installer has recorded.
    Installed,
    /// Pauses its flows, and answers with a pull. The next push switches it on again.
    SwitchOff,
    /// Lists what a purge would delete.
    Inventory,
    Purge,
}

/// The helper's answer to one request.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SiteResponse {
    /// The content of each file, in Base64.
    files: Option<BTreeMap<String, String>>,
    failure: Option<String>,
    pub warnings: Vec<String>,
    pub is_off: bool,
    /// The prompts whose text another agent has put there.
    pub displaced: Vec<String>,
    /// The site had changed a file of the push, so nothing was stored.
    pub is_stale: bool,
    pub refused: Vec<RefusedChange>,
    /// The files that a push wrote, or tried to.
    pub written: Option<Vec<String>>,
    pub inventory: Vec<String>,
}

/// A file or field of a push that the site did not take.
#[derive(Deserialize)]
pub struct RefusedChange {
    pub file: String,
    pub path: Vec<String>,
    pub reason: String,
}

/// Refuses a bundle that Data Machine would not load.
pub fn check_kind(bundle: &Identity) -> Result<()> {
    if bundle.kind == BundleKind::DataMachine && bundle.manifest_path() == Some("manifest.json") {
        return Ok(());
    }
    Err(Error::invalid(
        "Data Machine loads only its own bundles, with a manifest.json",
    ))
}

impl Site<'_> {
    pub fn ask(
        &self,
        verb: SiteVerb,
        slug: &Slug,
        runner: &CommandRunner<'_>,
    ) -> Result<SiteResponse> {
        self.send(json!({"verb": verb, "slug": slug}), runner)
    }

    /// Stores the changed parts of the agent in `folder`, if their files still have the `expected` hashes.
    ///
    /// The answer holds a pull from the same transaction.
    pub fn push(
        &self,
        slug: &Slug,
        folder: &Path,
        changes: &[Change],
        expected: &BTreeMap<String, String>,
        runner: &CommandRunner<'_>,
    ) -> Result<SiteResponse> {
        let limits = &self.store.config.limits;
        let snapshot = Snapshot::read(folder, &mut FolderStamps::default(), limits)?;
        let mut files = BTreeMap::new();
        for path in snapshot.listing.paths() {
            let file = folder.join(path);
            let content = std::fs::read(&file).at("read", &file)?;
            files.insert(path, BASE64.encode(content));
        }
        let described = |change: &Change| {
            let path = keys_of(change);
            let old = change.installed.as_ref().filter(|_| !path.is_empty());
            json!({"file": change.address.file, "path": path, "old": old})
        };
        let changes: Vec<Value> = changes.iter().map(described).collect();
        let request = json!({"verb": "push", "slug": slug, "files": files, "changes": changes, "expected": expected});
        self.send(request, runner)
    }

    /// Writes the files of an answer into an empty folder.
    pub fn unpack(&self, response: &SiteResponse, folder: &Path) -> Result<()> {
        for (path, content) in response.files.as_ref().ok_or_else(|| self.no_answer())? {
            let content = BASE64.decode(content).map_err(|_| self.no_answer())?;
            let path = BundlePath::existing(path.as_str());
            let path = path.map_err(|bad| Error::from(bad).about(self.name))?;
            bundle::write_copy(&folder.join(path), FileKind::Plain, &content)?;
        }
        Ok(())
    }

    fn send(&self, request: Value, runner: &CommandRunner<'_>) -> Result<SiteResponse> {
        let answer = self.call(request, runner)?;
        let response = SiteResponse::deserialize(answer).map_err(|_| self.no_answer())?;
        match &response.failure {
            None => Ok(response),
            Some(failure) => Err(Error::new(mask_text(failure)).about(self.name)),
        }
    }
}

/// The keys that lead to the changed field; none for a whole file or a section.
pub fn keys_of(change: &Change) -> Vec<&str> {
    let steps = change.address.steps.iter();
    steps.map(|step| step.name.as_str()).collect()
}
