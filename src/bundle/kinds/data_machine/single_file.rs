//! Turns Data Machine's single-file export into the directory form.
//!
//! The two hold the same agent, but only the directory merges well: the export keys each step by its pipeline's
//! number, which changes whenever a pipeline is added.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use super::slug;
use crate::bundle::kinds::traits::ExportedFiles;
use crate::error::{Error, Result};
use crate::merge::derived::sha256;
use crate::tree::BundlePath;

/// Each folder of `artifact_files`, with the key of `included` that lists it.
pub const ARTIFACT_FOLDERS: [(&str, &str); 5] = [
    ("prompts", "prompts"),
    ("rubrics", "rubrics"),
    ("tool-policies", "tool_policies"),
    ("auth-refs", "auth_refs"),
    ("seed-queues", "seed_queues"),
];
/// The fields of a flow's step that hold the numbers of rows, which the directory does without.
const ROW_FIELDS: [&str; 5] = [
    "flow_step_id",
    "pipeline_step_id",
    "pipeline_id",
    "flow_id",
    "execution_order",
];

/// The files of the directory that Data Machine would write for an export; none if the text is no export.
pub fn convert(text: &str) -> Result<Option<ExportedFiles>> {
    if !text.trim_start().starts_with('{') || !text.contains("\"agent_slug\"") {
        return Ok(None);
    }
    let export: Value = serde_json::from_str(text)
        .map_err(|cause| fault(format!("it is not strict JSON ({cause})")))?;
    if export["bundle_version"].is_null() || export["agent"]["agent_slug"].is_null() {
        return Ok(None);
    }
    let mut directory = ExportDirectory::default();
    directory.add_texts("memory/agent/", &export["files"], "files")?;
    if let Some(text) = export["user_template"].as_str()
        && !text.is_empty()
    {
        directory.add("memory/USER.md".to_owned(), text.into())?;
    }
    let pipelines = directory.add_pipelines(&export["pipelines"])?;
    directory.add_flows(&export["flows"], &pipelines)?;
    directory.add_artifacts(&export)?;
    let manifest = directory.manifest(&export)?;
    directory.add_json("manifest.json".to_owned(), manifest)?;
    Ok(Some(directory.files))
}

#[derive(Default)]
struct ExportDirectory {
    files: ExportedFiles,
}

/// A pipeline as its flows need it.
struct ExportedPipeline<'e> {
    id: Value,
    slug: String,
    steps: &'e Value,
}

impl ExportDirectory {
    fn add(&mut self, path: String, content: Vec<u8>) -> Result<()> {
        let path = BundlePath::existing(path).map_err(|invalid| fault(invalid.to_string()))?;
        if self.files.contains_key(&path) {
            return Err(fault(format!("it holds {path} twice")));
        }
        self.files.insert(path, content);
        Ok(())
    }

    /// Spells the value as Data Machine does, so that both forms of one release are the same bytes.
    fn add_json(&mut self, path: String, mut value: Value) -> Result<()> {
        value.sort_all_objects();
        let mut content = Vec::new();
        let formatter = PrettyFormatter::with_indent(b"    ");
        let mut serializer = serde_json::Serializer::with_formatter(&mut content, formatter);
        value
            .serialize(&mut serializer)
            .expect("a JSON value can be written to memory");
        content.push(b'\n');
        self.add(path, content)
    }

    fn add_texts(&mut self, folder: &str, texts: &Value, field: &str) -> Result<()> {
        for (path, text) in texts_of(texts, field)? {
            self.add(format!("{folder}{path}"), text.into())?;
        }
        Ok(())
    }

    fn add_pipelines<'e>(&mut self, rows: &'e Value) -> Result<Vec<ExportedPipeline<'e>>> {
        let mut pipelines = Vec::new();
        let mut slugs = HashSet::new();
        for (index, row) in items(rows, "pipelines")?.iter().enumerate() {
            let slug = unique_slug(row, "pipeline", &mut slugs);
            let mut steps = Vec::new();
            for (position, mut step) in ordered_steps(&row["pipeline_config"], "pipeline_config")? {
                step.remove("pipeline_step_id");
                let step_type = step.get("step_type").cloned().unwrap_or(json!(""));
                steps.push(
                    json!({"step_position": position, "step_type": step_type, "step_config": step}),
                );
            }
            let name = or(&row["pipeline_name"], json!("Pipeline"));
            let document = json!({"schema_version": 1, "slug": slug, "name": name, "steps": steps});
            self.add_json(format!("pipelines/{slug}.json"), document)?;
            self.add_memory(&format!("memory/pipelines/{slug}/"), row)?;
            pipelines.push(ExportedPipeline {
                id: or(&row["original_id"], json!(index + 1)),
                slug,
                steps: &row["pipeline_config"],
            });
        }
        Ok(pipelines)
    }

    fn add_flows(&mut self, rows: &Value, pipelines: &[ExportedPipeline<'_>]) -> Result<()> {
        let mut slugs = HashSet::new();
        for row in items(rows, "flows")? {
            let slug = unique_slug(row, "flow", &mut slugs);
            let pipeline = pipelines
                .iter()
                .find(|pipeline| pipeline.id == row["original_pipeline_id"])
                .ok_or_else(|| fault(format!("the flow `{slug}` has no pipeline in it")))?;
            let steps: Vec<Value> = ordered_steps(&row["flow_config"], "flow_config")?
                .into_iter()
                .map(|(position, step)| flow_step(position, step, pipeline))
                .collect();
            let scheduling = &row["scheduling_config"];
            let mut document = json!({
                "schema_version": 1,
                "slug": slug,
                "name": or(&row["flow_name"], json!("Flow")),
                "pipeline_slug": pipeline.slug,
                "schedule": or(&scheduling["interval"], json!("manual")),
                "max_items": or(&scheduling["max_items"], json!([])),
                "steps": steps,
            });
            copy_fields(scheduling, &["run_artifacts"], &mut document);
            copy_fields(row, &["run_artifacts"], &mut document);
            self.add_json(format!("flows/{slug}.json"), document)?;
            self.add_memory(&format!("memory/flows/{slug}/"), row)?;
        }
        Ok(())
    }

    fn add_memory(&mut self, folder: &str, row: &Value) -> Result<()> {
        self.add_texts(folder, &row["memory_file_contents"], "memory_file_contents")
    }

    fn add_artifacts(&mut self, export: &Value) -> Result<()> {
        for (folder, _) in ARTIFACT_FOLDERS {
            for (path, content) in entries(&export["artifact_files"][folder], "artifact_files")? {
                let path = format!("{folder}/{path}");
                match content.as_str() {
                    Some(text) => self.add(path, text.into())?,
                    None => self.add_json(path, content.clone())?,
                }
            }
        }
        for artifact in items(&export["extension_artifacts"], "extension_artifacts")? {
            let path = artifact["source_path"].as_str().unwrap_or_default();
            if !path.starts_with("extensions/") {
                return Err(fault("an extension has no `source_path` in extensions/"));
            }
            self.add_json(path.to_owned(), artifact.clone())?;
        }
        for (_, files) in entries(&export["extras"], "extras")? {
            self.add_texts("", files, "extras")?;
        }
        Ok(())
    }

    /// Adds an agent's skills and references as files, and leaves their paths and hashes in its definition.
    fn move_out_skills(&mut self, definition: &mut Value, folder: &str) -> Result<()> {
        for kind in ["skills", "references"] {
            let Some(texts) = definition.get_mut(kind) else {
                continue;
            };
            let mut listed = Vec::new();
            for (path, text) in texts_of(texts, kind)? {
                self.add(format!("{folder}{kind}/{path}"), text.into())?;
                listed.push(json!({"path": path, "sha256": sha256(text.as_bytes())}));
            }
            *texts = Value::Array(listed);
        }
        Ok(())
    }

    fn manifest(&mut self, export: &Value) -> Result<Value> {
        let exported = &export["agent"];
        let slug = &exported["agent_slug"];
        let mut agent = json!({
            "slug": slug,
            "label": or(&exported["agent_name"], slug.clone()),
            "description": or(&exported["description"], json!("")),
            "agent_config": or(&exported["agent_config"], json!([])),
        });
        let optional = [
            "subagents",
            "skills",
            "references",
            "skill_policy",
            "tool_policy",
            "site_scope",
        ];
        copy_fields(exported, &optional, &mut agent);
        self.move_out_skills(&mut agent, "")?;
        let mut manifest = json!({
            "schema_version": or(&export["bundle_schema_version"], json!(1)),
            "bundle_slug": or(&export["bundle_slug"], slug.clone()),
            "bundle_version": export["bundle_version"],
            "source_ref": or(&export["source_ref"], json!("")),
            "source_revision": or(&export["source_revision"], json!("")),
            "exported_at": or(&export["exported_at"], json!("")),
            "exported_by": "data-machine/unknown",
            "agent": agent,
            "included": self.included(),
        });
        copy_fields(export, &["capabilities", "run_artifacts"], &mut manifest);
        let mut subagents = items(&export["subagents"], "subagents")?.to_vec();
        for subagent in &mut subagents {
            let Some(slug) = subagent["slug"].as_str() else {
                return Err(fault("a subagent has no `slug`"));
            };
            let folder = format!("subagents/{slug}/");
            self.move_out_skills(subagent, &folder)?;
        }
        if !subagents.is_empty() {
            manifest["subagents"] = Value::Array(subagents);
        }
        Ok(manifest)
    }

    fn included(&self) -> Value {
        let mut included = json!({"memory": self.below("memory"), "handler_auth": "refs"});
        for folder in ["pipelines", "flows"] {
            let files = self.below(folder).into_iter();
            included[folder] = files
                .filter_map(|file| file.strip_suffix(".json"))
                .collect();
        }
        for (folder, key) in ARTIFACT_FOLDERS {
            included[key] = json!(self.below(folder));
        }
        let extensions = self.below("extensions").into_iter();
        included["extensions"] = extensions
            .map(|path| format!("extensions/{path}"))
            .collect();
        included
    }

    /// The paths of the files in a folder, from that folder.
    fn below(&self, folder: &str) -> Vec<&str> {
        let paths = self.files.keys();
        paths
            .filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'))
            .collect()
    }
}

fn flow_step(
    position: i64,
    mut step: Map<String, Value>,
    pipeline: &ExportedPipeline<'_>,
) -> Value {
    let pipeline_step = step.get("pipeline_step_id").and_then(Value::as_str);
    let step_type = &pipeline.steps[pipeline_step.unwrap_or_default()]["step_type"];
    if !step_type.is_null() {
        step.entry("step_type").or_insert_with(|| step_type.clone());
    }
    step.retain(|key, _| !ROW_FIELDS.contains(&key.as_str()));
    step.entry("handler_configs").or_insert(json!([]));
    step.insert("step_position".to_owned(), json!(position));
    Value::Object(step)
}

/// The steps of a `pipeline_config` or `flow_config` with their positions, in the order that they run.
fn ordered_steps(config: &Value, field: &str) -> Result<Vec<(i64, Map<String, Value>)>> {
    let steps = entries(config, field)?.into_values();
    let mut ordered: Vec<_> = (0..)
        .zip(steps.filter_map(Value::as_object))
        .map(|(index, step)| {
            let position = step.get("execution_order").and_then(Value::as_i64);
            (position.unwrap_or(index), step.clone())
        })
        .collect();
    ordered.sort_by_key(|(position, _)| *position);
    Ok(ordered)
}

/// A row's slug, with a number after it if an earlier row has the same.
fn unique_slug(row: &Value, kind: &str, taken: &mut HashSet<String>) -> String {
    let name = row["portable_slug"].as_str();
    let name = name.or(row[format!("{kind}_name")].as_str());
    let base = name
        .and_then(slug::portable)
        .unwrap_or_else(|| kind.to_owned());
    let mut slug = base.clone();
    for number in 2.. {
        if taken.insert(slug.clone()) {
            break;
        }
        slug = format!("{base}-{number}");
    }
    slug
}

fn or(value: &Value, default: Value) -> Value {
    if value.is_null() {
        default
    } else {
        value.clone()
    }
}

fn copy_fields(from: &Value, keys: &[&str], to: &mut Value) {
    for key in keys {
        if let Some(value) = from.get(key) {
            to[key] = value.clone();
        }
    }
}

fn items<'e>(list: &'e Value, field: &str) -> Result<&'e [Value]> {
    match list {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(&[]),
        _ => Err(fault(format!("`{field}` is not a list"))),
    }
}

/// The entries of a map, which PHP writes as `[]` when it has none.
fn entries<'e>(map: &'e Value, field: &str) -> Result<BTreeMap<&'e str, &'e Value>> {
    match map {
        Value::Object(entries) => Ok(entries
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect()),
        Value::Array(items) if items.is_empty() => Ok(BTreeMap::new()),
        Value::Null => Ok(BTreeMap::new()),
        _ => Err(fault(format!("`{field}` is not a map"))),
    }
}

fn texts_of<'e>(map: &'e Value, field: &str) -> Result<Vec<(&'e str, &'e str)>> {
    let text_of = |(path, text): (&'e str, &'e Value)| match text.as_str() {
        Some(text) => Ok((path, text)),
        None => Err(fault(format!("`{path}` in `{field}` is not text"))),
    };
    entries(map, field)?.into_iter().map(text_of).collect()
}

fn fault(message: impl Into<String>) -> Error {
    Error::invalid(message).with_hint("export the agent from Data Machine again")
}
