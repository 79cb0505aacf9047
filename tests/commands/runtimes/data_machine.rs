//! Our side of the `data-machine` runtime, against a stand-in for WP-CLI and the helper.

use serde_json::{Value, json};

use crate::support::{PROJECT, World, manifest};

fn with_site() -> World {
    let world = World::new();
    let program = format!("{PROJECT}/tests/commands/runtimes/wp.py");
    let wp = ["python3", "-S", "-E", &program];
    world.configure(&json!({"runtimes": {"data-machine": {"wp": wp}}}).to_string());
    world
}

fn installed() -> World {
    let world = with_site();
    world.ship(json!({"default_model": "nano", "turns": 1}));
    world.write("bundles/t/memory/agent/SOUL.md", "It's ?> \"mine\"\n");
    world.write("bundles/t/wiki/a.md", "extra\n");
    world.ok("install bundles/t --for data-machine");
    world
}

fn row(world: &World) -> Value {
    let manifest: Value = serde_json::from_str(&world.read("site/t/manifest.json")).unwrap();
    manifest["agent"]["agent_config"].clone()
}

#[test]
fn a_bump_reaches_an_edited_row_and_a_rollback_undoes_it() {
    let world = installed();
    assert_eq!(
        world.read("site/t/memory/agent/SOUL.md"),
        "It's ?> \"mine\"\n"
    );
    assert_eq!(world.drift("t"), "none");
    let edited = manifest("t", json!({"default_model": "nano", "turns": 30}));
    world.write("site/t/manifest.json", edited);
    world.ship(json!({"default_model": "large", "turns": 1}));
    world.write("pushes", "");
    world.ok("upgrade --all");
    assert_eq!(row(&world), json!({"default_model": "large", "turns": 30}));
    assert_eq!(
        serde_json::from_str::<Value>(&world.read("pushes")).unwrap(),
        json!([{"file": "manifest.json", "path": ["agent", "agent_config", "default_model"], "old": "nano"}])
    );
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"default_model": "nano", "turns": 30}));
}

#[test]
fn a_change_that_the_site_does_not_take_is_behind_until_a_rule_ignores_it() {
    let world = installed();
    world.write("bundles/t/wiki/a.md", "new\n");
    world.ship(json!({"default_model": "large", "turns": 1}));
    for _ in 0..2 {
        world
            .run("upgrade t")
            .exits(1)
            .says("nothing on the site reads it");
        assert_eq!(row(&world)["default_model"], "large");
        assert_eq!(
            world.agent("status t --exit-code", 3)["undelivered"],
            json!(["wiki/a.md"])
        );
    }
    world
        .ok("status --format prometheus")
        .prints(r#"agent_bundles_undelivered{agent="t",address="wiki/a.md"} 1"#);
    let mut config: Value = serde_json::from_str(&world.read("home/config.yaml")).unwrap();
    config["policy"] = json!({"wiki/": "ignore"});
    world.configure(&config.to_string());
    world.ok("upgrade t");
    assert_eq!(world.drift("t"), "none");
}

/// Agents `a0` and so on, whose bundles have this model.
fn ship_many(world: &World, count: usize, model: &str) {
    for slug in (0..count).map(|number| format!("a{number}")) {
        let manifest = manifest(&slug, json!({"default_model": model}));
        world.write(&format!("bundles/{slug}/manifest.json"), manifest);
    }
}

#[test]
fn one_call_serves_twenty_agents() {
    let world = with_site();
    let calls_of = |line: &str| {
        world.write("calls", "");
        world.ok(line);
        world.read("calls")
    };
    ship_many(&world, 20, "nano");
    world.ok("registry add bundles");
    assert_eq!(
        calls_of("upgrade --all --install --for data-machine"),
        "pull\npush\n"
    );
    assert_eq!(calls_of("status --exit-code"), "pull\n");
    ship_many(&world, 20, "large");
    assert_eq!(calls_of("upgrade --all"), "pull\npush\n");
    assert!(world.read("site/a19/manifest.json").contains("large"));
    assert_eq!(calls_of("upgrade --all"), "pull\n");
}

#[test]
fn runs_that_start_together_call_the_site_in_turn() {
    let world = with_site();
    ship_many(&world, 4, "nano");
    std::thread::scope(|scope| {
        for number in 0..4 {
            let (world, line) = (
                &world,
                format!("install bundles/a{number} --for data-machine"),
            );
            scope.spawn(move || world.ok(&line));
        }
    });
}

#[test]
fn a_fatal_error_is_shown_by_its_cause() {
    let world = installed();
    world.write("site/t.fatal", "");
    world.run("status t").exits(1).says("the real cause");
}

#[test]
fn an_edit_just_before_the_push_is_merged_and_pushed_again() {
    let world = installed();
    world.ship(json!({"default_model": "large", "turns": 1}));
    world.write(
        "edited",
        manifest("t", json!({"default_model": "nano", "turns": 30})),
    );
    let edit =
        "import os; os.rename('edited', 'site/t/manifest.json'); os.remove('before_push.py')";
    world.write("before_push.py", edit);
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"default_model": "large", "turns": 30}));
}

#[test]
fn uninstall_switches_off_and_only_a_purge_deletes() {
    let world = installed();
    world.write("site/t/memory/agent/MEMORY.md", "Learned.\n");
    world.ok("uninstall t").prints("switched it off");
    assert!(world.path("site/t.off").exists() && !world.live("t").exists());
    world
        .run("install bundles/t --for data-machine")
        .exits(1)
        .says("--purge");
    world.write("site/t/memory/agent/MEMORY.md", "Learned more.\n");
    world.ok("rollback t");
    assert!(!world.path("site/t.off").exists());
    assert_eq!(
        world.read("site/t/memory/agent/MEMORY.md"),
        "Learned more.\n"
    );

    world.ok("uninstall t");
    world
        .ok("uninstall t --purge")
        .says("memory/agent/MEMORY.md");
    assert!(!world.path("site/t").exists());
}

#[test]
fn an_agent_that_was_left_running_survives_the_purge_of_its_history() {
    let world = installed();
    world.ok("uninstall t --keep-files");
    world.ok("uninstall t --purge");
    assert_eq!(row(&world)["turns"], 1);
}

#[test]
fn an_agent_that_is_switched_off_is_behind() {
    let world = installed();
    world.write("site/t.off", "");
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    assert!(!world.path("site/t.off").exists());
}

#[test]
fn another_agents_prompt_is_no_edit() {
    let (world, path) = (installed(), "prompts/system-tasks/p.json");
    world.write(&format!("bundles/t/{path}"), r#"{"content": "ours"}"#);
    world.ok("upgrade t");
    world.write(&format!("site/t/{path}"), r#"{"content": "theirs"}"#);
    world.write("displaced", path);
    assert_eq!(
        world.agent("status t --exit-code", 3)["undelivered"],
        json!([path])
    );
    world.remove("displaced");
    world.ok("upgrade t");
    assert!(world.read(&format!("site/t/{path}")).contains("ours"));
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn what_the_site_recorded_at_its_own_install_is_the_base_of_an_adoption() {
    let world = with_site();
    let config = |model, tools: &[&str], turns| json!({"default_model": model, "tools": tools, "turns": turns});
    world.write(
        "records/t/manifest.json",
        manifest("t", config("nano", &["a", "b"], 1)),
    );
    world.write(
        "site/t/manifest.json",
        manifest("t", config("nano", &["a", "b"], 30)),
    );
    world.ship(config("large", &["a"], 1));
    world.write("bundles/t/wiki/a.md", "extra\n");
    world.ok("adopt bundles/t --for data-machine");
    world.ok("upgrade t");
    assert_eq!(row(&world), config("large", &["a"], 30));
}

#[test]
fn memory_that_is_edited_or_deleted_on_the_site_is_an_override() {
    let world = installed();
    world.remove("site/t/memory/agent/SOUL.md");
    assert_eq!(world.drift("t"), "local");
    world.ok("reset t memory/agent/SOUL.md");
    assert!(world.path("site/t/memory/agent/SOUL.md").exists());
}

#[test]
fn an_answer_that_is_no_agent_is_unknown_and_deletes_nothing() {
    let world = installed();
    for (answer, message) in [
        (
            json!({"failure": "Data Machine is not active on this site"}),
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
