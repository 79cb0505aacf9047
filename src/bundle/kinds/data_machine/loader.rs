//! What Data Machine's loader refuses. Wrong hashes are left to `validate`, which checks them for every kind.

use std::collections::{BTreeMap, BTreeSet};

use super::single_file::ARTIFACT_FOLDERS;
use crate::bundle::finding::{Finding, ParsedFile, Severity};
use crate::document::{FileFormat, Node, TextPosition};

const LONGEST_VERSION: usize = 191;

/// What a value must be.
#[derive(Clone, Copy)]
enum ValueShape {
    Any,
    Text,
    /// PHP writes an empty one as `[]`.
    Map,
    List,
    Names,
    OneOf(&'static [&'static str]),
    /// A list of maps with these fields.
    Records(&'static [ManifestField]),
    /// A path in the bundle.
    File,
}

#[derive(Clone, Copy)]
enum ManifestField {
    Required(&'static str, ValueShape),
    Optional(&'static str, ValueShape),
    /// A field of an older format, which the loader rejects.
    Refused(&'static str),
}

use ManifestField::{Optional, Refused, Required};

const SCHEMA_VERSION: ValueShape = ValueShape::OneOf(&["1"]);
const HASHED_FILES: ValueShape = ValueShape::Records(&[
    Required("path", ValueShape::Text),
    Required("sha256", ValueShape::Text),
]);

const MANIFEST: &[ManifestField] = &[
    Required("schema_version", SCHEMA_VERSION),
    Required("bundle_version", ValueShape::Any),
    Required("exported_at", ValueShape::Any),
    Required("exported_by", ValueShape::Any),
    Required("agent.slug", ValueShape::Any),
    Required("agent.label", ValueShape::Any),
    Required("agent.description", ValueShape::Any),
    Required("agent.agent_config", ValueShape::Map),
    Optional("agent.subagents", ValueShape::Names),
    Optional("agent.skills", HASHED_FILES),
    Optional("agent.references", HASHED_FILES),
    Optional("agent.skill_policy", ValueShape::Map),
    Optional("agent.tool_policy", ValueShape::Map),
    Required("included.memory", ValueShape::List),
    Required("included.pipelines", ValueShape::List),
    Required("included.flows", ValueShape::List),
    Required(
        "included.handler_auth",
        ValueShape::OneOf(&["refs", "full", "omit"]),
    ),
    Optional("included.prompts", ValueShape::List),
    Optional("included.rubrics", ValueShape::List),
    Optional("included.tool_policies", ValueShape::List),
    Optional("included.auth_refs", ValueShape::List),
    Optional("included.seed_queues", ValueShape::List),
    Optional("included.extensions", ValueShape::List),
    Optional("subagents", ValueShape::Records(SUBAGENT)),
];

const SUBAGENT: &[ManifestField] = &[
    Required("slug", ValueShape::Text),
    Required("label", ValueShape::Any),
    Required("description", ValueShape::Any),
    Required("agent_config", ValueShape::Map),
    Required("memory", ValueShape::Map),
    Required("tool_policy", ValueShape::Map),
    Optional("skill_policy", ValueShape::Map),
    Required("skills", HASHED_FILES),
    Required("references", HASHED_FILES),
    Required("subagents", ValueShape::Names),
];

const TOOL_POLICY: &[ManifestField] = &[
    Required("mode", ValueShape::OneOf(&["allow", "deny"])),
    Optional("tools", ValueShape::Names),
    Optional("categories", ValueShape::Names),
];

const PIPELINE: &[ManifestField] = &[
    Required("schema_version", SCHEMA_VERSION),
    Required("slug", ValueShape::Any),
    Required("name", ValueShape::Any),
    Required("steps", ValueShape::Records(PIPELINE_STEP)),
];

const PIPELINE_STEP: &[ManifestField] = &[
    Required("step_position", ValueShape::Any),
    Required("step_type", ValueShape::Any),
    Required("step_config", ValueShape::Map),
    Optional("step_config.system_prompt_file", ValueShape::File),
];

const FLOW: &[ManifestField] = &[
    Required("schema_version", SCHEMA_VERSION),
    Required("slug", ValueShape::Any),
    Required("name", ValueShape::Any),
    Required("pipeline_slug", ValueShape::Any),
    Required("schedule", ValueShape::Any),
    Required("max_items", ValueShape::Map),
    Required("steps", ValueShape::Records(FLOW_STEP)),
];

const FLOW_STEP: &[ManifestField] = &[
    Required("step_position", ValueShape::Any),
    Required("handler_configs", ValueShape::Map),
    Optional("handler_slugs", ValueShape::Names),
    Optional("enabled_tools", ValueShape::Names),
    Optional("disabled_tools", ValueShape::Names),
    Optional("flow_step_settings", ValueShape::Map),
    Optional("completion_assertions", ValueShape::Map),
    Optional("tool_runtime_rules", ValueShape::List),
    Optional(
        "queue_mode",
        ValueShape::OneOf(&["drain", "loop", "static"]),
    ),
    Optional("prompt_queue", ValueShape::Records(QUEUED_PROMPT)),
    Optional("config_patch_queue", ValueShape::Records(QUEUED_PATCH)),
    Refused("handler"),
    Refused("handler_slug"),
    Refused("handler_config"),
];

const QUEUED_PROMPT: &[ManifestField] = &[
    Optional("prompt", ValueShape::Text),
    Optional("prompt_file", ValueShape::File),
    Optional("added_at", ValueShape::Text),
];

const QUEUED_PATCH: &[ManifestField] = &[
    Required("patch", ValueShape::Map),
    Optional("added_at", ValueShape::Text),
];

const PROMPT: &[ManifestField] = &[
    Required("artifact_id", ValueShape::Text),
    Required("artifact_type", ValueShape::OneOf(&["prompt", "rubric"])),
    Required("version", ValueShape::Any),
    Required("source_path", ValueShape::Text),
    Required("content", ValueShape::Any),
    Optional("metadata", ValueShape::Map),
];

/// The faults of one file.
pub fn check(file: &ParsedFile<'_>) -> Vec<Finding> {
    let mut checker = LoadChecker {
        file,
        findings: Vec::new(),
    };
    let data = file.document.data();
    let (folder, name) = file.path.split_once('/').unwrap_or_default();
    let is_json = name.ends_with(".json");
    let is_directly_inside = !name.contains('/');
    // The loader decodes the JSON files in these folders at any depth.
    let is_artifact =
        folder == "extensions" || ARTIFACT_FOLDERS.iter().any(|(it, _)| *it == folder);
    match folder {
        _ if file.is_manifest => checker.check_manifest(data),
        "pipelines" if is_json && is_directly_inside => checker.check_document(data, PIPELINE),
        "flows" if is_json && is_directly_inside => checker.check_flow(data),
        "prompts" if is_json => checker.check_document(data, PROMPT),
        _ if is_json && is_artifact => checker.check_document(data, &[]),
        _ => {}
    }
    checker.findings
}

struct LoadChecker<'a> {
    file: &'a ParsedFile<'a>,
    findings: Vec<Finding>,
}

impl LoadChecker<'_> {
    fn refuse(&mut self, node: &Node<'_>, message: impl ToString) {
        self.findings.push(self.file.error(node, message));
    }

    fn check_document(&mut self, data: &Node<'_>, fields: &[ManifestField]) {
        if self.file.document.format == FileFormat::Json {
            self.check_strict_json();
        }
        if data.is_collection() {
            self.check_fields(data, fields);
        } else {
            self.refuse(data, "Data Machine reads only a map or a list here");
        }
    }

    /// Our own parser lets pass what PHP's does not: comments, trailing commas, a BOM.
    fn check_strict_json(&mut self) {
        let Err(error) = serde_json::from_slice::<serde_json::Value>(self.file.bytes) else {
            return;
        };
        let message =
            "Data Machine reads only strict JSON: UTF-8 with no BOM, comment or trailing comma";
        let position = TextPosition {
            line: error.line(),
            column: error.column(),
        };
        let finding = Finding::new(Severity::Error, self.file.path, message);
        self.findings.push(finding.at(position));
    }

    fn check_fields(&mut self, map: &Node<'_>, fields: &[ManifestField]) {
        for field in fields {
            let (Required(keys, _) | Optional(keys, _) | Refused(keys)) = *field;
            match (*field, map.at(keys)) {
                (Required(..), None) => self.refuse(map, format!("`{keys}` is missing")),
                (Required(_, shape) | Optional(_, shape), Some(value)) => {
                    self.check_shape(keys, value, shape);
                }
                (Refused(_), Some(value)) => self.refuse(
                    value,
                    format!(
                        "`{keys}` is no longer read; use `handler_slugs` and `handler_configs`"
                    ),
                ),
                (Optional(..) | Refused(_), None) => {}
            }
        }
    }

    fn check_shape(&mut self, keys: &str, value: &Node<'_>, shape: ValueShape) {
        let text = value.text().unwrap_or_default();
        let wanted = match shape {
            ValueShape::Text if value.as_str().is_none() => "a string".to_owned(),
            ValueShape::Map if !is_map(value) => "a map".to_owned(),
            ValueShape::List | ValueShape::Records(_) if !is_list(value) => "a list".to_owned(),
            ValueShape::Names if !is_list_of_strings(value) => "a list of strings".to_owned(),
            ValueShape::OneOf(choices) if !choices.contains(&text) => choices.join(" or "),
            ValueShape::File if self.file.listing.get(text).is_none() => {
                "the path of a file in the bundle".to_owned()
            }
            ValueShape::Records(fields) => {
                for item in value.items() {
                    self.check_fields(item, fields);
                }
                return;
            }
            _ => return,
        };
        self.refuse(value, format!("`{keys}` must be {wanted}"));
    }

    fn check_manifest(&mut self, manifest: &Node<'_>) {
        if self.file.document.format != FileFormat::Json {
            let message = "Data Machine itself reads only manifest.json";
            self.findings.push(self.file.warning(manifest, message));
        }
        self.check_document(manifest, MANIFEST);
        if let Some(version) = manifest.get("bundle_version") {
            let length = version.text().unwrap_or_default().trim().len();
            if !(1..=LONGEST_VERSION).contains(&length) {
                let message = format!("`bundle_version` must have 1 to {LONGEST_VERSION} bytes");
                self.refuse(version, message);
            }
        }
        let subagents: Vec<_> = items_at(manifest, "subagents").collect();
        for agent in manifest.get("agent").iter().chain(&subagents) {
            if let Some(policy) = agent.get("tool_policy") {
                self.check_tool_policy(policy);
            }
        }
        if let Some(agent) = manifest.get("agent") {
            self.check_graph(agent, &subagents);
        }
    }

    fn check_tool_policy(&mut self, policy: &Node<'_>) {
        let is_older_form = policy.get("allow").or(policy.get("default")).is_some();
        if !policy.is_map() || policy.entries().is_empty() || is_older_form {
            return;
        }
        self.check_fields(policy, TOOL_POLICY);
        for entry in policy.entries() {
            if !["mode", "tools", "categories"].contains(&entry.key()) {
                let message = format!("a tool policy has no field `{}`", entry.key());
                self.refuse(&entry.node, message);
            }
        }
        let mut names = items_at(policy, "tools").chain(items_at(policy, "categories"));
        if policy.get("mode").and_then(Node::text) == Some("deny") && names.next().is_none() {
            self.refuse(policy, "a `deny` policy must name a tool or a category");
        }
    }

    /// Subagents have distinct plain slugs, name only each other, and form no cycle.
    fn check_graph(&mut self, agent: &Node<'_>, subagents: &[&Node<'_>]) {
        if subagents.is_empty() {
            return;
        }
        let own_slug = agent.get("slug").and_then(Node::text);
        let mut edges = BTreeMap::new();
        for subagent in subagents {
            let Some(slug) = subagent.get("slug").and_then(Node::as_str) else {
                continue;
            };
            let named = items_at(subagent, "subagents").filter_map(Node::as_str);
            let is_taken = edges.insert(slug, named.collect()).is_some();
            if is_taken || Some(slug) == own_slug {
                self.refuse(subagent, format!("two agents have the slug `{slug}`"));
            } else if super::slug::portable(slug).as_deref() != Some(slug) {
                let message = format!("the slug `{slug}` must be lower-case words joined by `-`");
                self.refuse(subagent, message);
            }
        }
        for holder in subagents.iter().chain([&agent]) {
            for edge in items_at(holder, "subagents") {
                let slug = edge.text().unwrap_or_default();
                if !edges.contains_key(slug) {
                    self.refuse(edge, format!("the bundle has no subagent `{slug}`"));
                }
            }
        }
        if let Some(slug) = leading_to_cycle(edges) {
            let message = format!("the subagents that `{slug}` names form a cycle");
            self.refuse(subagents[0], message);
        }
    }

    fn check_flow(&mut self, flow: &Node<'_>) {
        self.check_document(flow, FLOW);
        for queued in items_at(flow, "steps").flat_map(|step| items_at(step, "prompt_queue")) {
            if queued.get("prompt").or(queued.get("prompt_file")).is_none() {
                self.refuse(queued, "`prompt` is missing");
            }
        }
        if let Some(pipeline) = flow.get("pipeline_slug") {
            let path = format!("pipelines/{}.json", pipeline.text().unwrap_or_default());
            if self.file.listing.get(&path).is_none() {
                let message = format!(
                    "the bundle has no {path}; Data Machine skips a flow without its pipeline"
                );
                self.findings.push(self.file.warning(pipeline, message));
            }
        }
    }
}

fn items_at<'n>(map: &'n Node<'n>, key: &str) -> impl Iterator<Item = &'n Node<'n>> + use<'n> {
    map.get(key).into_iter().flat_map(Node::items)
}

/// PHP cannot tell `[]` from `{}`.
fn is_empty_collection(value: &Node<'_>) -> bool {
    value.is_collection() && value.entries().is_empty()
}

fn is_map(value: &Node<'_>) -> bool {
    value.is_map() || is_empty_collection(value)
}

fn is_list(value: &Node<'_>) -> bool {
    value.is_list() || is_empty_collection(value)
}

fn is_list_of_strings(value: &Node<'_>) -> bool {
    is_list(value) && value.items().all(|item| item.as_str().is_some())
}

/// Takes away the agents that nobody names until none is left, or only those on or behind a cycle.
fn leading_to_cycle<'s>(mut edges: BTreeMap<&'s str, BTreeSet<&'s str>>) -> Option<&'s str> {
    let mut named_by: BTreeMap<&str, usize> = BTreeMap::new();
    for slug in edges.values().flatten() {
        *named_by.entry(slug).or_default() += 1;
    }
    let slugs = edges.keys().copied();
    let mut free: Vec<&str> = slugs.filter(|slug| !named_by.contains_key(slug)).collect();
    while let Some(slug) = free.pop() {
        for next in edges.remove(slug).unwrap_or_default() {
            let count = named_by.entry(next).or_default();
            *count -= 1;
            if *count == 0 {
                free.push(next);
            }
        }
    }
    let mut left = edges.into_iter();
    left.find(|(_, named)| !named.is_empty())
        .map(|(slug, _)| slug)
}
