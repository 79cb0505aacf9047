//! Data Machine's agent bundles.

mod loader;
mod single_file;
mod slug;

use super::traits::{FileEnding, FileList, KindTraits, NameSource};
use crate::document::Node;
use crate::error::{Error, Result};
use crate::merge::policy::{Handling, HashSource, SeedKind};

const KEPT: Handling = Handling::Seed(SeedKind::Kept);
const RUNTIME: Handling = Handling::Seed(SeedKind::Resettable);

pub static TRAITS: KindTraits = KindTraits {
    name: "data-machine",
    manifests: &["manifest.json", "manifest.yaml"],
    check_usable,
    convert_export: single_file::convert,
    naming: NameSource::Scalar("bundle_slug"),
    agent_slug: Some("agent.slug"),
    version: Some("bundle_version"),
    description: Some("agent.description"),
    config: Some("agent.agent_config"),
    stamps: &[
        "bundle_version",
        "exported_at",
        "exported_by",
        "source_revision",
    ],
    listed: &[
        list("included.memory", "memory", FileEnding::Written),
        list("included.prompts", "prompts", FileEnding::Written),
        list(
            "included.pipelines",
            "pipelines",
            FileEnding::Implied(".json"),
        ),
        list("included.flows", "flows", FileEnding::Implied(".json")),
        list("included.rubrics", "rubrics", FileEnding::Unknown),
        list(
            "included.tool_policies",
            "tool-policies",
            FileEnding::Unknown,
        ),
        list("included.auth_refs", "auth-refs", FileEnding::Unknown),
        list("included.seed_queues", "seed-queues", FileEnding::Unknown),
        list("included.extensions", "extensions", FileEnding::Unknown),
    ],
    check: loader::check,
    refusals: loader::check,
    writes_empty_map_as_list: true,
    rules: &[
        (
            "manifest.{json,yaml}:agent.agent_config.{model,provider,allowed_redirect_uris}",
            Handling::PreserveLocal,
        ),
        (
            "manifest.{json,yaml}:agent.agent_config.datamachine_bundle",
            KEPT,
        ),
        (
            "manifest.{json,yaml}:agent.agent_config.intelligence.{context_servers,auth_refs}",
            KEPT,
        ),
        ("flows/*.json:schedule", Handling::Seed(SeedKind::Following)),
        ("flows/*.json:max_items", RUNTIME),
        (
            "flows/*.json:steps.*.{prompt_queue,config_patch_queue}",
            Handling::Seed(SeedKind::Queue),
        ),
        (
            "flows/*.json:steps.*.{queue_mode,_queue_consume_revision}",
            RUNTIME,
        ),
        ("flows/*.json:steps.*.handler_configs.*.max_items", RUNTIME),
        ("memory/USER.md", KEPT),
        ("memory/agent/MEMORY.md", KEPT),
        ("memory/agent/WAKE.md", KEPT),
        ("memory/agent/daily", KEPT),
        (
            "prompts/**/*.json:content_hash",
            Handling::Derived(HashSource::Content),
        ),
        (
            "manifest.{json,yaml}:agent.{skills,references}.*.sha256",
            Handling::Derived(HashSource::File),
        ),
        (
            "manifest.{json,yaml}:subagents.*.{skills,references}.*.sha256",
            Handling::Derived(HashSource::File),
        ),
    ],
    ..KindTraits::PLAIN
};

const fn list(keys: &'static str, folder: &'static str, ending: FileEnding) -> FileList {
    FileList {
        keys,
        folder,
        ending,
    }
}

fn check_usable(shown: &str, manifest: &Node<'_>) -> Result<()> {
    if manifest.get("bundle_schema_version").is_none() || manifest.get("schema_version").is_some() {
        return Ok(());
    }
    let message = format!("{shown} is a Data Machine single-file export, and no manifest");
    let hint = "give the path of the file itself, which must have a `bundle_version`";
    Err(Error::invalid(message).with_hint(hint))
}
