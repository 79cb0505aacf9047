//! Pulls from Data Machine and pushes to it, through WP-CLI.
//!
//! Its own `upgrade` refuses a row that has been edited, and its export is lossy, so a helper of ours runs inside
//! WordPress. The helper and the files travel on standard input and output, never by path, so `wp` may run as
//! another user or on another machine.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::command::CommandRunner;
use crate::bundle::{BundleKind, FolderStamps, Identity, Snapshot};
use crate::config::EnvVariables;
use crate::error::{Error, IoContext, Result};
use crate::limits::Limits;
use crate::merge::Change;
use crate::merge::policy::Handling;
use crate::redact::mask_text;
use crate::tree::{BundlePath, Slug};

/// The name of the built-in runtime.
pub const NAME: &str = "data-machine";

/// What a pull carries. Later rules win, and the helper names a change to any of the rest when it is pushed.
pub const REPORTED: &[(&str, Handling)] = &[
    ("**", Handling::Ignore),
    ("manifest.json", Handling::ThreeWay),
    ("{skills,references,subagents}/", Handling::ThreeWay),
    ("memory/{agent,pipelines,flows}/", Handling::ThreeWay),
    ("prompts/system-tasks/", Handling::ThreeWay),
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

const HELPER: [&str; 10] = [
    include_str!("helper/Leftovers.php"),
    include_str!("helper/Push.php"),
    include_str!("helper/Folder.php"),
    include_str!("helper/Agent.php"),
    include_str!("helper/Manifest.php"),
    include_str!("helper/Memory.php"),
    include_str!("helper/Prompts.php"),
    include_str!("helper/Steps.php"),
    include_str!("helper/Pipelines.php"),
    include_str!("helper/Flows.php"),
];
const ENTRY_POINT: &str = include_str!("helper/Helper.php");
/// What starts the helper's answer, among whatever WordPress and its plugins print.
const ANSWER_MARK: &str = "agent-bundles-answer:";
const MOST_ANSWER_BYTES: u64 = 1 << 30;

/// One WordPress site.
pub struct Site<'a> {
    /// WP-CLI, with the arguments that pick the site. Empty for plain `wp`.
    pub wp: &'a [String],
    pub env: &'a EnvVariables,
    pub timeout: Duration,
    pub limits: &'a Limits,
}

#[derive(Deserialize)]
struct SiteResponse {
    /// The content of each file, in Base64.
    files: Option<BTreeMap<String, String>>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    failures: Vec<String>,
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
    /// Writes an agent into an empty folder. `what` names the pull in an error.
    pub fn pull(
        &self,
        what: &str,
        slug: &Slug,
        folder: &Path,
        runner: &CommandRunner<'_>,
    ) -> Result<()> {
        let answer = self.ask(what, &json!({"verb": "pull", "slug": slug}), runner)?;
        let files = answer.files.ok_or_else(|| no_answer(what))?;
        for (path, content) in files {
            let content = BASE64.decode(content).map_err(|_| no_answer(what))?;
            let path = BundlePath::existing(path).map_err(|bad| Error::from(bad).about(what))?;
            let file = folder.join(path);
            if let Some(parent) = file.parent() {
                std::fs::create_dir_all(parent).at("create", parent)?;
            }
            std::fs::write(&file, content).at("write", &file)?;
        }
        Ok(())
    }

    /// Stores the changed parts of the agent in `folder`. Returns what the site has no place for.
    pub fn push(
        &self,
        what: &str,
        slug: &Slug,
        folder: &Path,
        changes: &[Change],
        runner: &CommandRunner<'_>,
    ) -> Result<Vec<String>> {
        let snapshot = Snapshot::read(folder, &mut FolderStamps::default(), self.limits)?;
        let mut files = BTreeMap::new();
        for path in snapshot.listing.paths() {
            let file = folder.join(path);
            let content = std::fs::read(&file).at("read", &file)?;
            files.insert(path, BASE64.encode(content));
        }
        let place_of =
            |change: &Change| json!({"file": change.address.file, "path": keys_of(change)});
        let changes: Vec<Value> = changes.iter().map(place_of).collect();
        let request = json!({"verb": "push", "slug": slug, "files": files, "changes": changes});
        Ok(self.ask(what, &request, runner)?.warnings)
    }

    fn ask(&self, what: &str, request: &Value, runner: &CommandRunner<'_>) -> Result<SiteResponse> {
        let mut words = self.wp.to_vec();
        if words.is_empty() {
            words.push("wp".to_owned());
        }
        words.extend(["eval-file", "-"].map(str::to_owned));
        let output = runner
            .command(what, &words, self.timeout)
            .env(self.env)
            .input(program(request).as_bytes())
            .output(MOST_ANSWER_BYTES)?;
        let answer = answer_in(&String::from_utf8_lossy(&output)).ok_or_else(|| no_answer(what))?;
        if answer.failures.is_empty() {
            return Ok(answer);
        }
        let failures = answer.failures.join("; ");
        Err(Error::new(format!(
            "{what} failed: {}",
            mask_text(failures.trim_end_matches('.'))
        )))
    }
}

/// The helper's files as one, with a call at the end. Base64 keeps the request from ever being read as code.
fn program(request: &Value) -> String {
    let request = BASE64.encode(request.to_string());
    format!(
        "{}?>{ENTRY_POINT}\nHelper::answer('{request}');\n",
        HELPER.join("?>")
    )
}

/// The keys that lead to the changed field; none for a whole file or a section.
pub fn keys_of(change: &Change) -> Vec<&str> {
    let steps = change.address.steps.iter();
    steps.map(|step| step.name.as_str()).collect()
}

fn answer_in(output: &str) -> Option<SiteResponse> {
    let encoded = output
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(ANSWER_MARK))?;
    serde_json::from_slice(&BASE64.decode(encoded.trim()).ok()?).ok()
}

fn no_answer(what: &str) -> Error {
    Error::invalid(format!("{what} ended without an answer from our helper"))
        .with_hint("check that `wp` in config.yaml is WP-CLI and gets its standard input (`docker exec` needs -i)")
}
