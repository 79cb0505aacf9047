//! Both gates, on an agent that a database holds.

use serde_json::{Value, json};

use super::database::{alter_pulls, edit_row, installed, pushes, row};
use crate::support::World;

fn add_setting(world: &World, name: &str, script: &str) {
    let mut config: Value = serde_json::from_str(&world.read("home/config.yaml")).unwrap();
    config[name] = json!({"command": ["sh", "-c", script], "timeout": "2m"});
    if name == "health" {
        // It is meant to fail, so the first try may as well be the last.
        config[name]["timeout"] = "1ms".into();
    }
    world.write("home/config.yaml", config.to_string());
}

#[test]
fn a_check_sees_the_rows_edits_and_keeps_a_bad_release_from_being_pushed() {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    add_setting(
        &world,
        "check",
        r#"cd "$AGENT_DIR" && grep -q 30 manifest.json && ! grep typo manifest.json"#,
    );
    world.ship(json!({"model_name": "typo", "turns": 1}));
    world.run("upgrade t").exits(1).says("typo");
    assert_eq!(pushes(&world), 1, "only the install has pushed");
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
}

/// Edits the row once, between the push and the verdict.
const EDIT_ONCE: &str = r#"test -e edited || python3 -S -c "
import sqlite3
with sqlite3.connect('crm.sqlite') as db:
    db.execute('update agents set config = json_set(config, ?, 7)', ['\$.turns'])
" && touch edited"#;

#[test]
fn an_unhealthy_release_is_taken_out_of_the_row_and_an_edit_made_meanwhile_stays() {
    let world = installed();
    add_setting(&world, "reload", EDIT_ONCE);
    add_setting(&world, "health", "false");
    world.ship(json!({"model_name": "typo", "turns": 1}));
    world.run("upgrade t").exits(1).says("was rolled back");
    assert_eq!(row(&world), json!({"model_name": "small", "turns": 7}));
    world.run("upgrade t").exits(3);
    assert_eq!(
        pushes(&world),
        3,
        "the install, the upgrade and its rollback"
    );
}

#[test]
fn a_rollback_that_cannot_be_pushed_is_not_called_done_and_is_pushed_later() {
    let world = installed();
    add_setting(
        &world,
        "reload",
        "test -e once || { touch once; echo 'exit 9' > before-push; }",
    );
    add_setting(&world, "health", "false");
    world.ship(json!({"model_name": "typo", "turns": 1}));
    world
        .run("upgrade t")
        .exits(1)
        .says("the runtime may still run it");
    assert_eq!(row(&world)["model_name"], "typo");
    std::fs::remove_file(world.path("before-push")).unwrap();
    world.run("upgrade t").exits(3);
    assert_eq!(row(&world)["model_name"], "small");
}

#[test]
fn a_release_that_never_arrived_is_not_rejected() {
    let world = installed();
    add_setting(&world, "health", "test ! -e before-push");
    let config = world.read("home/config.yaml").replace("1ms", "20s");
    world.write("home/config.yaml", config);
    // Like any real export, this one has a layout of its own.
    alter_pulls(
        &world,
        r#"python3 -S -m json.tool --indent 7 "$folder/manifest.json" respelled && mv respelled "$folder/manifest.json""#,
    );
    world.write("before-push", "echo it is down >&2; exit 1");
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.run("upgrade t").exits(1).says("it is down");
    std::fs::remove_file(world.path("before-push")).unwrap();
    world
        .ok("upgrade t")
        .prints("upgraded")
        .prints("model_name");
    assert_eq!(row(&world)["model_name"], "large");
}

#[test]
fn a_gate_can_get_a_value_of_the_agent_that_is_locked_for_it() {
    let world = installed();
    let agent = env!("CARGO_BIN_EXE_agent");
    let script = format!("{agent} get t manifest.json:agent.agent_config.model_name > seen");
    add_setting(&world, "reload", &script);
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.ok("upgrade t");
    assert_eq!(world.read("seen"), "large\n");
}
