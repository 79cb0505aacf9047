//! The single-file export is a source like the directory that it stands for.

use serde_json::{Value, json};

use super::{edit_json, read_json, sha256};
use crate::support::{World, tree};

/// An export whose pipelines are numbered in this order, each with one flow.
fn export(pipelines: &[&str], prompt: &str) -> Value {
    let mut export = json!({
        "bundle_version": "1", "bundle_slug": "t", "bundle_schema_version": 1, "exported_at": "x",
        "agent": {
            "agent_slug": "t", "agent_name": "T", "agent_config": [], "skills": {"a.md": "skill\n"},
            "subagents": ["kid"],
        },
        "files": {"SOUL.md": "soul\n"}, "user_template": "", "pipelines": [], "flows": [],
        "artifact_files": {"rubrics": {"r.md": "rubric\n", "r.json": {"b": 1, "a": "é/"}}, "prompts": []},
        "extras": {"wiki": {"wiki/a.md": "extra\n"}},
        "subagents": [{
            "slug": "kid", "label": "Kid", "description": "", "agent_config": [], "memory": [], "tool_policy": [],
            "skills": {"k.md": "kid\n"}, "references": [], "subagents": [],
        }],
    });
    for (id, slug) in (1..).zip(pipelines) {
        let step = format!("{id}_bundle_step_0");
        let pipeline = json!({
            "original_id": id, "portable_slug": slug, "pipeline_name": slug, "memory_file_contents": {"n.md": "note\n"},
            "pipeline_config": {&step: {
                "pipeline_step_id": step, "execution_order": 0, "step_type": "ai", "system_prompt": prompt,
            }},
        });
        let flow = json!({
            "original_pipeline_id": id, "flow_name": format!("Run {slug}!"), "scheduling_config": {"interval": "daily"},
            "flow_config": {format!("{step}_{id}"): {"pipeline_step_id": step, "flow_id": id, "execution_order": 0}},
        });
        export["pipelines"].as_array_mut().unwrap().push(pipeline);
        export["flows"].as_array_mut().unwrap().push(flow);
    }
    export
}

fn installed() -> World {
    let w = World::new();
    w.write("t.json", export(&["post"], "Write.").to_string());
    w.ok("install ./t.json");
    w
}

#[test]
fn it_is_installed_as_the_directory_that_data_machine_writes() {
    let w = installed();
    let files = tree(&w.live("t"));
    assert_eq!(
        Vec::from_iter(files.keys()),
        [
            "flows/run-post.json",
            "manifest.json",
            "memory/agent/SOUL.md",
            "memory/pipelines/post/n.md",
            "pipelines/post.json",
            "rubrics/r.json",
            "rubrics/r.md",
            "skills/a.md",
            "subagents/kid/skills/k.md",
            "wiki/a.md",
        ]
    );
    assert_eq!(
        files["rubrics/r.json"],
        "{\n    \"a\": \"é/\",\n    \"b\": 1\n}\n"
    );
    assert_eq!(
        read_json(&w, "home/agents/t/flows/run-post.json"),
        json!({
            "schema_version": 1, "slug": "run-post", "name": "Run post!", "pipeline_slug": "post",
            "schedule": "daily", "max_items": [],
            "steps": [{"step_position": 0, "step_type": "ai", "handler_configs": []}],
        })
    );
    assert_eq!(
        read_json(&w, "home/agents/t/manifest.json")["agent"]["skills"],
        json!([{"path": "a.md", "sha256": sha256("skill\n")}])
    );
    w.ok("validate ./t.json home/agents/t");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn an_edit_survives_a_release_that_renumbers_every_step() {
    let w = installed();
    let live = "home/agents/t/pipelines/post.json";
    edit_json(&w, live, "/steps/0/step_config/label", Some(json!("Mine")));
    w.write(
        "t.json",
        export(&["fetch", "post"], "Write well.").to_string(),
    );
    w.ok("upgrade t");
    let step = &read_json(&w, live)["steps"][0]["step_config"];
    assert_eq!(
        [&step["label"], &step["system_prompt"]],
        ["Mine", "Write well."]
    );
}

#[test]
fn it_may_be_saved_with_a_bom_or_lie_in_a_repository() {
    let plain = installed();
    let w = World::new();
    let text = format!("\u{feff}{:#}", export(&["post"], "Write.")).replace('\n', "\r\n");
    w.commit("repo", &[("exports/t.json", &text)]);
    w.ok(&format!(
        "install git+file://{}#subdirectory=exports/t.json",
        w.path("repo").display()
    ));
    assert_eq!(tree(&w.live("t")), tree(&plain.live("t")));
}

#[test]
fn a_damaged_copy_in_the_cache_is_no_release() {
    let w = installed();
    let entry = std::fs::read_dir(w.path("home/cache/agent-bundles-v1/archives"))
        .unwrap()
        .next();
    std::fs::remove_file(entry.unwrap().unwrap().path().join("files/wiki/a.md")).unwrap();
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn a_broken_export_is_named_and_changes_nothing() {
    let w = installed();
    let before = tree(&w.live("t"));
    let whole = w.read("t.json");
    for (pointer, value, message) in [
        (
            "/files",
            json!({"../../x": ""}),
            "it leads outside its folder",
        ),
        ("/files", json!({"a.md": 1}), "is not text"),
        (
            "/extras",
            json!({"x": {"manifest.json": ""}}),
            "manifest.json twice",
        ),
        ("/pipelines", json!([]), "has no pipeline"),
        ("/flows", json!("none"), "`flows` is not a list"),
        ("/subagents", json!([1]), "a subagent has no `slug`"),
    ] {
        w.write("t.json", &whole);
        edit_json(&w, "t.json", pointer, Some(value));
        w.run("upgrade t").exits(1).says(message);
    }
    w.write("t.json", &whole[..whole.len() / 2]);
    w.run("upgrade t").exits(1).says("not strict JSON");
    assert_eq!(tree(&w.live("t")), before);
}
