//! The kinds of bundle, as one table in the order that they are recognised.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::merge::Policy;
use crate::merge::policy::{Behaviour, Derivation, Handling, Rule, Rules};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    DataMachine,
    Amplifier,
    Aware,
    Plugin,
    Skill,
    Plain,
}

/// Keys are joined by dots; an empty one means that the kind has no such field.
pub struct Traits {
    pub kind: Kind,
    pub name: &'static str,
    pub manifests: &'static [&'static str],
    pub slug: &'static str,
    pub agent_slug: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    /// Where the agent's settings are; reports key the manifest's drift below it.
    pub config: &'static str,
    /// Lists in the manifest whose items name files: the list, and the text before and after each item in the path.
    pub listed: &'static [(&'static str, &'static str, &'static str)],
    /// Lists whose items may name files in a folder, with or without their endings. The host does not say which.
    pub loosely_listed: &'static [(&'static str, &'static str)],
    /// Fields that the host needs and an install does not.
    pub required: &'static [&'static str],
    rules: &'static [(&'static str, Handling)],
}

const NONE: Traits = Traits {
    kind: Kind::Plain,
    name: "plain",
    manifests: &[],
    slug: "",
    agent_slug: "",
    version: "",
    description: "description",
    config: "",
    listed: &[],
    loosely_listed: &[],
    required: &[],
    rules: &[],
};

const KEPT: Handling = Handling::Seed { resets: false };
const RUNTIME: Handling = Handling::Seed { resets: true };

pub static KINDS: [Traits; 6] = [
    Traits {
        kind: Kind::DataMachine,
        name: "data-machine",
        manifests: &["manifest.json", "manifest.yaml"],
        slug: "bundle_slug",
        agent_slug: "agent.slug",
        version: "bundle_version",
        description: "agent.description",
        config: "agent.agent_config",
        listed: &[
            ("included.memory", "memory/", ""),
            ("included.prompts", "prompts/", ""),
            ("included.pipelines", "pipelines/", ".json"),
            ("included.flows", "flows/", ".json"),
        ],
        loosely_listed: &[
            ("included.rubrics", "rubrics/"),
            ("included.tool_policies", "tool-policies/"),
            ("included.auth_refs", "auth-refs/"),
            ("included.seed_queues", "seed-queues/"),
            ("included.extensions", "extensions/"),
        ],
        required: &["schema_version", "bundle_version", "agent.slug", "included"],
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
            ("flows/*.json:{schedule,max_items}", RUNTIME),
            (
                "flows/*.json:steps.*.{prompt_queue,config_patch_queue,queue_mode,_queue_consume_revision}",
                RUNTIME,
            ),
            ("flows/*.json:steps.*.handler_configs.*.max_items", RUNTIME),
            ("memory/USER.md", KEPT),
            ("memory/agent/MEMORY.md", KEPT),
            ("memory/agent/WAKE.md", KEPT),
            ("memory/agent/daily", KEPT),
            (
                "prompts/**/*.json:content_hash",
                Handling::Derived(Derivation::Content),
            ),
            (
                "manifest.{json,yaml}:agent.{skills,references}.*.sha256",
                Handling::Derived(Derivation::File),
            ),
        ],
    },
    Traits {
        kind: Kind::Amplifier,
        name: "amplifier",
        manifests: &["bundle.md", "bundle.yaml"],
        slug: "bundle.name",
        version: "bundle.version",
        description: "bundle.description",
        ..NONE
    },
    Traits {
        kind: Kind::Aware,
        name: "aware",
        manifests: &["manifest.yaml"],
        slug: "agent",
        version: "version",
        listed: &[("skills", "skills/", "")],
        required: &["version"],
        ..NONE
    },
    Traits {
        kind: Kind::Plugin,
        name: "plugin",
        manifests: &[
            ".claude-plugin/plugin.json",
            "plugin.json",
            "gemini-extension.json",
            "apm.yml",
        ],
        slug: "name",
        version: "version",
        ..NONE
    },
    Traits {
        kind: Kind::Skill,
        name: "skill",
        manifests: &["SKILL.md"],
        slug: "name",
        required: &["description"],
        ..NONE
    },
    NONE,
];

/// Every name that a manifest can have.
pub fn manifest_names() -> impl Iterator<Item = &'static str> {
    KINDS.iter().flat_map(|traits| traits.manifests).copied()
}

impl Kind {
    pub fn traits(self) -> &'static Traits {
        &KINDS[self as usize]
    }

    /// The kind's default rules.
    pub fn policy(self) -> Policy {
        static COMPILED: [OnceLock<Rules>; 6] = [const { OnceLock::new() }; 6];
        let rule = |(pattern, handling): &(&str, Handling)| {
            Rule::new(pattern, Behaviour::Handle(*handling))
                .expect("the patterns in the table of kinds are valid")
        };
        let rules = COMPILED[self as usize]
            .get_or_init(|| Rules(self.traits().rules.iter().map(rule).collect()));
        Policy::default().then(format!("{} default", self.traits().name), rules)
    }
}
