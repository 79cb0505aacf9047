//! Our side of the `data-machine` runtime, against a stand-in for WP-CLI and the helper.

use serde_json::{Value, json};

use crate::support::{PROJECT, World, manifest};

fn installed() -> World {
    let world = World::new();
    let wp = [
        "python3".to_owned(),
        format!("{PROJECT}/tests/commands/runtimes/wp.py"),
    ];
    world.configure(&json!({"runtimes": {"data-machine": {"wp": wp}}}).to_string());
    world.ship(json!({"default_model": "nano", "turns": 1}));
    world.write("bundles/t/memory/agent/SOUL.md", "It's ?> \"mine\"\n");
    world.write("bundles/t/wiki/a.md", "extra\n");
    world
        .ok("install bundles/t --for data-machine")
        .says("no place for wiki/a.md");
    world
}

fn row(world: &World) -> Value {
    let manifest: Value = serde_json::from_str(&world.read("site/manifest.json")).unwrap();
    manifest["agent"]["agent_config"].clone()
}

#[test]
fn a_bump_reaches_an_edited_row_and_a_rollback_undoes_it() {
    let world = installed();
    assert_eq!(
        world.read("site/memory/agent/SOUL.md"),
        "It's ?> \"mine\"\n"
    );
    assert_eq!(world.drift("t"), "none");
    let edited = manifest("t", json!({"default_model": "nano", "turns": 30}));
    world.write("site/manifest.json", edited);
    world.ship(json!({"default_model": "large", "turns": 1}));
    world.write("pushes", "");
    world.ok("upgrade --all");
    assert_eq!(row(&world), json!({"default_model": "large", "turns": 30}));
    assert_eq!(
        serde_json::from_str::<Value>(&world.read("pushes")).unwrap(),
        json!([{"file": "manifest.json", "path": ["agent", "agent_config", "default_model"]}])
    );
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"default_model": "nano", "turns": 30}));
}

#[test]
fn a_change_that_the_site_has_no_place_for_is_named() {
    let world = installed();
    world.write("bundles/t/wiki/a.md", "new\n");
    world.ok("upgrade t").says("no place for wiki/a.md");
}

#[test]
fn memory_that_is_edited_or_deleted_on_the_site_is_an_override() {
    let world = installed();
    world.remove("site/memory/agent/SOUL.md");
    assert_eq!(world.drift("t"), "local");
    world.ok("reset t memory/agent/SOUL.md");
    assert!(world.path("site/memory/agent/SOUL.md").exists());
}

#[test]
fn an_answer_that_is_no_agent_is_unknown_and_deletes_nothing() {
    let world = installed();
    for (answer, message) in [
        (
            json!({"failures": ["Data Machine is not active on this site"]}),
            "not active",
        ),
        (json!({}), "without an answer"),
        (
            json!({"files": {"a.md": "not base64!"}}),
            "without an answer",
        ),
        (
            json!({"files": {"../a.md": ""}}),
            "`../a.md` cannot be a path",
        ),
    ] {
        world.write("answer", answer.to_string());
        world.run("status t").exits(1).says(message);
    }
    world.configure("runtimes: {data-machine: {wp: ['true']}}");
    world
        .run("upgrade t")
        .exits(1)
        .says("gets its standard input");
    assert!(world.live("t").join("memory/agent/SOUL.md").exists());
}

#[test]
fn another_kind_of_bundle_is_refused() {
    let world = installed();
    world.declare("other", &[], &[]);
    world
        .run("install bundles/other --for data-machine")
        .exits(1)
        .says("only its own bundles");
}
