//! Every operation, on an agent that a database holds.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::database::{self, edit_row, file, installed, pushes, row, with_runtime, write_file};
use crate::support::{CONFIG, Run, World, addresses, manifest};

#[test]
fn an_upgrade_reaches_an_edited_row_and_a_rollback_undoes_it() {
    let world = installed();
    assert_eq!(world.drift("t"), "none");
    edit_row(&world, "turns", json!(30));
    write_file(
        &world,
        "prompt.md",
        "# Voice\n\nBe brief.\n\n# Limits\n\nTwenty.\n",
    );
    write_file(&world, "notes.md", "The runtime's own.\n");
    assert_eq!(world.drift("t"), "local");

    world.ship(json!({"model_name": "large", "turns": 1}));
    world.write(
        "bundles/t/prompt.md",
        "# Voice\n\nBe kind.\n\n# Limits\n\nTen.\n",
    );
    assert_eq!(world.drift("t"), "behind");
    assert_eq!(pushes(&world), 1, "only the install has pushed");
    world.ok("upgrade --all");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
    assert_eq!(
        file(&world, "prompt.md"),
        "# Voice\n\nBe kind.\n\n# Limits\n\nTwenty.\n"
    );
    assert_eq!(file(&world, "notes.md"), "The runtime's own.\n");
    world.ok("upgrade --all").prints("up to date");
    assert_eq!(pushes(&world), 2);

    edit_row(&world, "later", json!(true));
    world.ok("rollback t");
    assert_eq!(
        row(&world),
        json!({"model_name": "small", "turns": 30, "later": true})
    );
    let history = world.ok("history t --format json").json();
    let operations: Vec<&Value> = history["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["operation"])
        .collect();
    assert_eq!(operations, ["rollback", "upgrade", "install"]);
}

#[test]
fn a_push_is_told_each_change_with_its_keys_and_raw_values() {
    let world = installed();
    world.write("before-push", "cat > message; exec < message");
    world.ship(json!({"model_name": "large", "api_key": "made-up"}));
    world.ok("upgrade t");
    let message: Value = serde_json::from_str(&world.read("message")).unwrap();
    let change = |key: &str, old: Value, new: Value| {
        let path = ["agent", "agent_config", key];
        json!({"address": format!("{CONFIG}{key}"), "file": "manifest.json", "path": path, "old": old, "removed": new.is_null(), "new": new})
    };
    let mut changes = message["changes"].as_array().unwrap().clone();
    changes.sort_by_key(|change| change["address"].to_string());
    assert_eq!(message["slug"], "t");
    assert_eq!(
        changes,
        [
            change("api_key", Value::Null, json!("made-up")),
            change("model_name", json!("small"), json!("large")),
            change("turns", json!(1), Value::Null),
        ]
    );
}

#[test]
fn get_set_reset_and_resolve_work_on_the_row() {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    assert_eq!(world.ok(&format!("get t {CONFIG}turns")).stdout, "30\n");
    edit_row(&world, "other", json!(1));
    world.ok(&format!("set t {CONFIG}model_name mine"));
    assert_eq!(
        row(&world),
        json!({"model_name": "mine", "turns": 30, "other": 1})
    );
    world.ok(&format!("reset t {CONFIG}other"));
    assert_eq!(row(&world), json!({"model_name": "mine", "turns": 30}));

    world.ship(json!({"model_name": "large", "turns": 1}));
    assert_eq!(
        addresses(&world.agent("upgrade t", 3), "conflict"),
        [format!("{CONFIG}model_name")]
    );
    world.ok("resolve t --all --take-target");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
    assert_eq!(world.drift("t"), "local");
}

#[test]
fn an_edit_of_the_mirror_is_behind_until_it_is_pushed() {
    let world = installed();
    world.edit(json!({"model_name": "small", "turns": 5}));
    let status = world.agent("status t", 0);
    assert_eq!(status["drift"], "behind");
    assert_eq!(status["undelivered"], json!([format!("{CONFIG}turns")]));
    world.ok("upgrade t");
    assert_eq!(row(&world)["turns"], 5);
    assert_eq!(world.drift("t"), "local");
}

#[test]
fn uninstall_removes_the_row_and_rollback_brings_it_back_with_its_edits() {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    world.ok("uninstall t");
    assert_eq!(row(&world), Value::Null);
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"model_name": "small", "turns": 30}));
    assert_eq!(world.drift("t"), "local");
}

#[test]
fn an_uninstall_takes_junk_with_it_and_is_not_undone_over_another_agent() {
    let world = installed();
    write_file(&world, "sub/.DS_Store", "Junk.");
    world.ok("uninstall t");
    let add = "insert into agents values ('t', null)";
    database::open(&world).execute(add, []).unwrap();
    write_file(&world, "prompt.md", "Another.\n");
    world.run("rollback t").exits(1).says("another agent `t`");
    assert_eq!(file(&world, "prompt.md"), "Another.\n");
}

#[test]
fn rolling_back_an_install_removes_the_row() {
    let world = installed();
    world.ok("rollback t");
    assert_eq!(row(&world), Value::Null);
}

/// The row of an agent that we do not track, edited there, while its bundle has moved on.
fn untracked() -> World {
    let world = installed();
    world.write("first/manifest.json", world.read("bundles/t/manifest.json"));
    world.write("first/prompt.md", world.read("bundles/t/prompt.md"));
    world.ok("uninstall t --keep-files");
    std::fs::remove_dir_all(world.live("t")).unwrap();
    edit_row(&world, "turns", json!(30));
    world.ship(json!({"model_name": "large", "turns": 1}));
    world
}

#[test]
fn install_refuses_an_agent_that_the_runtime_has_and_adopt_takes_it() {
    let world = untracked();
    world
        .run("install bundles/t --for crm")
        .exits(1)
        .says("agent adopt")
        .says("--for crm");
    world.ok("adopt bundles/t --base ./first --for crm");
    assert_eq!(pushes(&world), 1, "an adoption pushes nothing");
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
}

#[test]
fn with_no_base_what_differs_in_the_row_is_a_conflict_and_the_adoption_can_be_undone() {
    let world = untracked();
    let adopted = world.agent("adopt bundles/t --for crm", 3);
    assert_eq!(
        addresses(&adopted, "conflict"),
        [format!("{CONFIG}model_name"), format!("{CONFIG}turns")]
    );
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"model_name": "small", "turns": 30}));
}

#[test]
fn attaching_an_upgraded_agent_delivers_what_its_stale_row_lacks() {
    let world = untracked();
    world.ok("install ./first");
    world.ok("upgrade bundles/t");
    assert_eq!(world.drift("t"), "none");
    world
        .ok("install t --for crm")
        .says(&format!("{CONFIG}turns"));
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
    assert_eq!(world.drift("t"), "local");
}

#[test]
fn an_agent_that_the_runtime_has_lost_is_missing_until_it_is_put_back() {
    let world = installed();
    world.ok(&format!("set t {CONFIG}turns 30"));
    database::open(&world)
        .execute_batch("delete from agents; delete from files")
        .unwrap();
    assert_eq!(world.agent("status t --exit-code", 3)["drift"], "missing");
    world
        .run("upgrade t")
        .exits(1)
        .says("crm no longer has the agent")
        .says("agent reset t");
    world.ok("reset t");
    assert_eq!(row(&world), json!({"model_name": "small", "turns": 30}));
}

#[test]
fn a_deleted_mirror_is_made_again_from_the_runtime() {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    std::fs::remove_dir_all(world.live("t")).unwrap();
    assert_eq!(world.drift("t"), "local");
    assert_eq!(world.config(), json!({"model_name": "small", "turns": 30}));
}

#[test]
fn what_an_export_adds_or_does_not_carry_is_no_drift() {
    let world = with_runtime(json!({"unreported": ["extras/", "manifest.json:bundle_version"]}));
    let noise = r#"[ -f "$folder/manifest.json" ] || exit 0
        rm -rf "$folder/extras"
        sed -e 's/"bundle_version": "."/"bundle_version": "0", "row_id": 7, "exported_at": "'$$'"/' "$folder/manifest.json" > noisy
        mv noisy "$folder/manifest.json""#;
    database::alter_pulls(&world, noise);
    world.ship(json!({"turns": 1}));
    world.write("bundles/t/extras/a.md", "one\n");
    world.ok("install bundles/t --for crm");
    assert_eq!(world.drift("t"), "none");

    let second = manifest("t", json!({"turns": 1})).replace(r#""1""#, r#""2""#);
    world.write("bundles/t/manifest.json", &second);
    world.write("bundles/t/extras/a.md", "two\n");
    world.ok("upgrade t");
    assert_eq!(file(&world, "extras/a.md"), "two\n");
    assert_eq!(world.read("home/agents/t/manifest.json"), second);
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn pulled_data_is_private_and_masked_and_the_commands_get_no_token() {
    let world = installed();
    edit_row(&world, "api_key", json!("hunter2"));
    world.write(
        "before-pull",
        r#"ls -ld "$folder" > listed; echo "$folder" > folder; echo "${TOKEN-none}" > token"#,
    );
    let mut diff = world.command("diff t --token-env TOKEN");
    let diff = Run::of(diff.env("TOKEN", "made-up"))
        .exits(0)
        .prints("api_key");
    assert!(!diff.stdout.contains("hunter2"));
    assert!(world.read("listed").starts_with("drwx------"));
    assert!(!std::path::Path::new(world.read("folder").trim()).exists());
    assert_eq!(world.read("token"), "none\n");
    assert_eq!(
        world.live("t").metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
}

#[test]
fn adopting_all_asks_the_runtime_for_each_registered_bundle() {
    let world = installed();
    world.ok("uninstall t --keep-files");
    edit_row(&world, "mine", json!(1));
    world.write("bundles/u/manifest.json", manifest("u", json!({})));
    world.ok("registry add bundles");
    world
        .run("adopt --all --for crm")
        .exits(3)
        .prints("1 agent adopted");
    world.ok(&format!("resolve t {CONFIG}mine --keep-local"));
    assert_eq!(
        addresses(&world.agent("status", 0), "preserve-local"),
        [format!("{CONFIG}mine")]
    );
    assert_eq!(pushes(&world), 1);
}

/// Ships steps of these types, each with its position, to a runtime whose export fills in a default for each.
fn ship_steps(world: &World, types: &[&str]) -> String {
    let steps = types.iter().enumerate();
    let steps = steps.map(|(at, kind)| json!({"position": at, "type": kind, "settings": {}}));
    let text = json!({"steps": Vec::from_iter(steps)}).to_string();
    world.write("bundles/t/flow.json", &text);
    let noise = r#"[ -f "$folder/flow.json" ] || exit 0
        sed -e 's/"position":\([0-9]\)/&,"order":\1,"retries":3/g' "$folder/flow.json" > noisy
        mv noisy "$folder/flow.json""#;
    database::alter_pulls(world, noise);
    text
}

#[test]
fn an_item_put_among_those_that_an_export_fills_in_arrives_once() {
    let world = with_runtime(json!({}));
    world.ship(json!({}));
    let first = ship_steps(&world, &["fetch", "ai"]);
    world.ok("install bundles/t --for crm");
    let second = ship_steps(&world, &["fetch", "filter", "ai", "ai"]);
    world.ok("upgrade t");
    assert_eq!(world.read("home/agents/t/flow.json"), second);
    assert_eq!(
        [file(&world, "flow.json"), world.drift("t")],
        [&second, "none"]
    );
    world.ok("rollback t");
    assert_eq!(file(&world, "flow.json"), first);

    world.write("before-push", "exit 0");
    world.run("upgrade t").exits(1).says("flow.json:steps");
    assert_eq!(world.drift("t"), "behind");
    world.remove("before-push");
    world.ok("upgrade t");
    assert_eq!(
        [file(&world, "flow.json"), world.drift("t")],
        [&second, "none"]
    );
}
