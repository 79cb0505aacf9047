//! Data Machine's bundles: what its loader accepts, and the hashes that it checks.

mod hashes;
mod loader;
mod single_file;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{CONFIG, World};

const SKILL: &str = "skills/a.md";
const SUBAGENT_SKILL: &str = "subagents/kid/skills/a.md";

fn sha256(text: &str) -> String {
    let digest = Sha256::digest(text);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Ships `b`, in which the agent `t` and its subagent each have one skill with this text.
fn ship_crew(w: &World, text: &str) {
    let skills = json!([{"path": "a.md", "sha256": sha256(text)}]);
    let manifest = json!({
        "schema_version": 1, "bundle_slug": "t", "bundle_version": "1", "exported_at": "x", "exported_by": "x",
        "agent": {
            "slug": "t", "label": "T", "description": "", "agent_config": [], "skills": skills, "subagents": ["kid"],
        },
        "subagents": [{
            "slug": "kid", "label": "Kid", "description": "", "agent_config": [], "memory": [], "tool_policy": [],
            "skills": skills, "references": [], "subagents": [],
        }],
        "included": {"memory": [], "pipelines": [], "flows": [], "handler_auth": "refs"},
    });
    w.write("b/manifest.json", format!("{manifest:#}\n"));
    w.write(&format!("b/{SKILL}"), text);
    w.write(&format!("b/{SUBAGENT_SKILL}"), text);
}

fn read_json(w: &World, path: &str) -> Value {
    serde_json::from_str(&w.read(path)).unwrap()
}

/// Sets the value at a JSON pointer in a file, or removes it.
fn edit_json(w: &World, path: &str, pointer: &str, value: Option<Value>) {
    let mut document = read_json(w, path);
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let map = document.pointer_mut(parent).unwrap();
    match value {
        Some(value) => map[key] = value,
        None => drop(map.as_object_mut().unwrap().shift_remove(key).unwrap()),
    }
    w.write(path, format!("{document:#}\n"));
}

#[test]
fn an_empty_list_is_an_empty_map() {
    let w = World::new();
    ship_crew(&w, "text\n");
    w.ok("install ./b");
    let pointer = "/agent/agent_config";
    edit_json(&w, "home/agents/t/manifest.json", pointer, Some(json!({})));
    assert_eq!(w.drift("t"), "none");
    edit_json(&w, "home/agents/t/manifest.json", pointer, Some(json!([])));
    w.ok(&format!("set t {CONFIG}tone dry"));
    edit_json(&w, "b/manifest.json", pointer, Some(json!({"turns": 5})));
    w.ok("upgrade t");
    assert_eq!(w.config(), json!({"tone": "dry", "turns": 5}));
}
