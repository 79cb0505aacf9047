//! The shape that AWARE 0.52 asks of a manifest. One that it cannot read keeps it from finding any agent.
//!
//! AWARE reads YAML into typed fields with serde. Doing the same here gives its answer on every fine point, such as a
//! number where it wants text, a repeated key or an alias.

#![expect(dead_code, reason = "the fields only have to deserialize")]

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value;

use crate::bundle::finding::{Finding, ParsedFile, Severity};
use crate::document::TextPosition;

pub fn check(file: &ParsedFile<'_>) -> Vec<Finding> {
    if !file.is_manifest {
        return Vec::new();
    }
    let Ok(text) = str::from_utf8(file.bytes) else {
        let message = "AWARE reads only UTF-8";
        return vec![Finding::new(Severity::Error, file.path, message)];
    };
    let Err(error) = serde_yaml::from_str::<AwareManifest>(text) else {
        return Vec::new();
    };
    let (line, column) = error
        .location()
        .map_or((1, 1), |at| (at.line(), at.column()));
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    vec![Finding::new(Severity::Error, file.path, message).at(TextPosition { line, column })]
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "a map")]
struct AwareManifest {
    agent: String,
    version: String,
    description: String,
    stateful: bool,
    license: String,
    transport: AwareTransport,
    sdk_target: Option<String>,
    display_name: Option<String>,
    vendor: Option<String>,
    homepage: Option<String>,
    provenance: Option<AwareProvenance>,
    requires: Option<AwareRequirements>,
    engineering: Option<AwareEngineering>,
    auth: Option<AwareAuth>,
    #[serde(default)]
    status: AwareAvailability,
    #[serde(default)]
    keywords: Vec<String>,
    #[serde(default)]
    commands: BTreeMap<String, AwareCommand>,
    #[serde(default)]
    skills: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AwareAvailability {
    #[default]
    Available,
    Planned,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct AwareTransport {
    cli: Option<AwareCliTransport>,
    app: Option<AwareAppTransport>,
    mcp: Option<Value>,
    rest: Option<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct AwareCliTransport {
    binary: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "a map")]
struct AwareAppTransport {
    backed_by: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", expecting = "a map")]
struct AwareProvenance {
    generated_by: Option<String>,
    generator_version: Option<String>,
    generated_at: Option<String>,
    ported_from: Option<String>,
    refined_by: Vec<String>,
    source: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct AwareRequirements {
    filesystem: Vec<Value>,
    network: Vec<String>,
    software: Vec<String>,
    secrets: Vec<String>,
    skills: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct AwareEngineering {
    pinnable: Vec<AwarePin>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct AwarePin {
    id: String,
    description: String,
    example: Option<String>,
    #[serde(default)]
    required: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct AwareAuth {
    scheme: String,
    secret: String,
    r#in: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "a map")]
struct AwareCommand {
    lifecycle: AwareLifecycle,
    description: String,
    inputs: Option<Value>,
    outputs: Option<Value>,
    method: Option<String>,
    path: Option<String>,
    category: Option<AwareCategory>,
    mode: Option<AwareMode>,
    #[serde(default)]
    no_auth: bool,
    #[serde(default)]
    mode_overridable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AwareLifecycle {
    Start,
    Stop,
    Single,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AwareCategory {
    Curated,
    Reflected,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AwareMode {
    Read,
    Write,
}
