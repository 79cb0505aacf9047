//! `validate` refuses what Data Machine's loader refuses.

use serde_json::{Value, json};

use super::{SUBAGENT_SKILL, edit_json, ship_crew};
use crate::support::{PROJECT, World};

const MANIFEST: &str = "b/manifest.json";
const FLOW: &str = "b/flows/daily-digest.json";
const PIPELINE: &str = "b/pipelines/digest.json";
const PROMPT: &str = "b/prompts/summarise-ticket.json";

/// A valid bundle with a subagent, and the example's pipeline, flow and prompt.
fn valid() -> World {
    let w = World::new();
    ship_crew(&w, "text\n");
    for file in [FLOW, PIPELINE, PROMPT] {
        let example = format!("{PROJECT}/bundles/support-desk/{}", &file[2..]);
        w.write(file, std::fs::read(example).unwrap());
    }
    w
}

#[test]
fn a_bundle_that_loads_is_valid() {
    valid().ok("validate ./b").prints("valid");
}

#[test]
fn a_missing_field_is_named() {
    for (file, pointer, name) in [
        (MANIFEST, "/exported_at", "exported_at"),
        (MANIFEST, "/agent/label", "agent.label"),
        (MANIFEST, "/included/handler_auth", "included.handler_auth"),
        (MANIFEST, "/subagents/0/memory", "memory"),
        (FLOW, "/pipeline_slug", "pipeline_slug"),
        (FLOW, "/steps/1/prompt_queue/0/prompt", "prompt"),
        (PIPELINE, "/steps/0/step_config", "step_config"),
        (PROMPT, "/version", "version"),
    ] {
        let w = valid();
        edit_json(&w, file, pointer, None);
        w.run("validate ./b")
            .exits(1)
            .prints(&format!("`{name}` is missing"))
            .prints("1 error");
    }
}

#[test]
fn a_value_that_the_loader_refuses_is_named() {
    let cases: [(&str, &str, Value, &str); 10] = [
        (MANIFEST, "/schema_version", json!(2), "must be 1"),
        (MANIFEST, "/bundle_version", json!(" "), "1 to 191 bytes"),
        (MANIFEST, "/agent/agent_config", json!("x"), "must be a map"),
        (
            MANIFEST,
            "/agent/subagents",
            json!(["x"]),
            "no subagent `x`",
        ),
        (MANIFEST, "/subagents/0/subagents", json!(["kid"]), "cycle"),
        (
            MANIFEST,
            "/agent/tool_policy",
            json!({"mode": "deny"}),
            "must name a tool",
        ),
        (FLOW, "/max_items", json!(50), "must be a map"),
        (FLOW, "/steps/0/handler", json!("rss"), "no longer read"),
        (
            FLOW,
            "/steps/1/queue_mode",
            json!("once"),
            "drain or loop or static",
        ),
        (
            PIPELINE,
            "/steps/1/step_config/system_prompt_file",
            json!("gone.md"),
            "a file in the bundle",
        ),
    ];
    for (file, pointer, value, message) in cases {
        let w = valid();
        edit_json(&w, file, pointer, Some(value));
        w.run("validate ./b").exits(1).prints(message);
    }
}

#[test]
fn json_must_be_strict() {
    let w = valid();
    let strict = w.read(MANIFEST);
    for lenient in [
        format!("\u{feff}{strict}"),
        format!("// ours\n{strict}"),
        strict.replace("\"refs\"", "\"refs\","),
    ] {
        w.write(MANIFEST, lenient);
        w.run("validate ./b").exits(1).prints("strict JSON");
    }
    w.write(MANIFEST, strict.replace('\n', "\r\n"));
    w.ok("validate ./b");
}

#[test]
fn a_subagents_skill_must_be_there_and_have_its_hash() {
    let w = valid();
    w.write(&format!("b/{SUBAGENT_SKILL}"), "other\n");
    w.run("validate ./b")
        .exits(1)
        .prints(&format!("is not the SHA-256 of {SUBAGENT_SKILL}"));
    std::fs::remove_file(w.path("b").join(SUBAGENT_SKILL)).unwrap();
    w.run("validate ./b").exits(1).prints(&format!(
        "{SUBAGENT_SKILL} is listed but is not in the bundle"
    ));
}
