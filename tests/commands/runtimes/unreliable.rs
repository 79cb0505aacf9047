//! A runtime that is down, deaf, slow or wrong gives no false green, and loses nothing.

use serde_json::json;

use super::database::{
    alter_pulls, edit_row, file, installed, open, pushes, remove, row, with_runtime, write_file,
};
use crate::support::{CONFIG, World, addresses, tree};

#[test]
fn a_pull_that_fails_hangs_or_writes_garbage_is_unknown_with_its_own_message() {
    let world = with_runtime(json!({"timeout": "5s"}));
    world.ship(json!({"turns": 1}));
    world.ok("install bundles/t --for crm");
    world.ship(json!({"turns": 2}));
    let mirror = tree(&world.live("t"));
    let faults = [
        (
            "echo the database is down >&2; exit 7",
            "the database is down",
        ),
        (
            r#"echo '{"agent": {' > "$folder/manifest.json"; exit"#,
            "manifest.json, line",
        ),
        (
            r#"echo '"Error 500"' > "$folder/manifest.json"; exit"#,
            "has no fields",
        ),
        (
            r#"echo oops > "$folder/error.log"; exit"#,
            "has no manifest.json",
        ),
        (
            r#"ln -s /etc/hostname "$folder/manifest.json"; exit"#,
            "no usable agent",
        ),
    ];
    for (script, message) in faults {
        world.write("before-pull", script);
        assert_eq!(world.agent("status t", 1)["drift"], "unknown", "{script}");
        world.run("upgrade t").exits(1).says(message);
        assert_eq!(tree(&world.live("t")), mirror);
    }
    assert_eq!(pushes(&world), 1);

    world.write("before-pull", "sleep 600");
    world.write(
        "home/config.yaml",
        world.read("home/config.yaml").replace("5s", "200ms"),
    );
    world
        .run("status t")
        .exits(1)
        .says("it was stopped after 200ms")
        .prints("unknown");
    world.run("uninstall t").exits(1).says("--keep-files");
    world.ok("uninstall t --keep-files");
}

#[test]
fn a_push_that_stores_nothing_stays_behind_and_is_tried_again() {
    let world = installed();
    world.write("before-push", "exit 0");
    world.ship(json!({"model_name": "large", "turns": 1}));
    world
        .run("upgrade t")
        .exits(1)
        .says(&format!("{CONFIG}model_name"));
    edit_row(&world, "turns", json!(30));
    let status = world.agent("status t --exit-code", 3);
    assert_eq!(status["drift"], "behind");
    assert_eq!(
        addresses(&status, "preserve-local"),
        [format!("{CONFIG}turns")]
    );

    remove(&world, "before-push");
    world.ok("upgrade --all").prints("upgraded");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
}

#[test]
fn a_value_that_the_runtime_alters_never_becomes_an_override() {
    let world = installed();
    world.write("before-push", r#"sed -e s/large/medium/ "$folder/manifest.json" > altered; mv altered "$folder/manifest.json""#);
    world.ship(json!({"model_name": "large", "turns": 2}));
    for _ in 0..2 {
        let upgraded = world.agent("upgrade t", 3);
        assert_eq!(
            addresses(&upgraded, "conflict"),
            [format!("{CONFIG}model_name")]
        );
    }
    remove(&world, "before-push");
    world.ok("resolve t --all --take-target");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 2}));
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn an_install_or_a_set_whose_push_fails_is_delivered_by_the_next_try() {
    let world = with_runtime(json!({}));
    world.ship(json!({"turns": 1}));
    world.write("before-push", "echo no room >&2; exit 1");
    world
        .run("install bundles/t --for crm")
        .exits(1)
        .says("no room");
    assert_eq!(world.drift("t"), "behind");
    for _ in 0..2 {
        world
            .run(&format!("set t {CONFIG}turns 5"))
            .exits(1)
            .says("no room");
    }
    remove(&world, "before-push");
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"turns": 5}));
}

#[test]
fn an_edit_to_a_field_whose_change_is_still_on_its_way_is_a_conflict() {
    let world = installed();
    world.write("before-push", "exit 0");
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.run("upgrade t").exits(1);
    remove(&world, "before-push");
    edit_row(&world, "model_name", json!("mine"));
    assert_eq!(
        addresses(&world.agent("upgrade t", 3), "conflict"),
        [format!("{CONFIG}model_name")]
    );
    assert_eq!(row(&world)["model_name"], "mine");
    world.ok("resolve t --all --take-target");
    assert_eq!(row(&world)["model_name"], "large");
}

#[test]
fn an_edit_of_the_mirror_that_the_runtime_overtakes_stays_in_the_history() {
    let world = installed();
    world.edit(json!({"model_name": "small", "turns": 5}));
    edit_row(&world, "turns", json!(30));
    world.ok("status t").says("agent rollback t");
    assert_eq!(world.config()["turns"], 30);
    world.ok("rollback t");
    assert_eq!(row(&world)["turns"], 5);
}

#[test]
fn an_edit_between_the_plan_and_the_push_is_not_overwritten() {
    let world = installed();
    world.ship(json!({"model_name": "large", "turns": 1}));
    let edit = "import sqlite3; db = sqlite3.connect('crm.sqlite'); \
        db.execute(\"update agents set config = json_set(config, '$.turns', 30)\"); db.commit()";
    world.write("edit.py", edit);
    world.write("after-pull", "python3 -S -E edit.py; rm after-pull");
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
}

#[test]
fn a_runtime_that_is_no_longer_in_the_settings_is_unknown() {
    let world = installed();
    world.write("home/config.yaml", "");
    assert_eq!(world.agent("status t", 1)["drift"], "unknown");
    world
        .run("upgrade t")
        .exits(1)
        .says("no runtime is called `crm`");
}

/// A script that runs SQL on the runtime's database.
fn sql(statements: &str) -> String {
    let program = "import sqlite3, sys; sqlite3.connect('crm.sqlite').executescript(sys.argv[1])";
    format!("python3 -S -E -c \"{program}\" \"{statements}\"")
}

const LOSE_FILES: &str = "delete from files where path like '%.md'";
const RESET_TURNS: &str = "update agents set config = json_set(config, '\\$.turns', 1)";

/// The operator has edits in the row and in files, and a release is waiting.
fn edited_and_behind() -> World {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    write_file(&world, "notes.md", "Mine.\n");
    world.ship(json!({"model_name": "large", "turns": 1}));
    world
}

#[test]
fn the_files_that_a_failed_push_loses_are_pushed_again() {
    let lose = sql(LOSE_FILES);
    for script in [
        format!("{lose}; exit 1"),
        // The pull that should check it fails too.
        format!("{lose}; echo 'rm before-pull; exit 1' > before-pull; exit 1"),
    ] {
        let world = edited_and_behind();
        world.write("after-push", &script);
        world.run("upgrade t").exits(1);
        remove(&world, "after-push");
        assert_eq!(world.drift("t"), "behind", "{script}");
        world.ok("upgrade t").prints("pushed").prints("notes.md");
        assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
        assert_eq!(file(&world, "notes.md"), "Mine.\n");
        assert!(file(&world, "prompt.md").contains("Be brief."));
        assert_eq!(world.drift("t"), "local");
    }
}

#[test]
fn a_value_that_a_push_may_have_broken_is_named_and_can_be_had_back() {
    let [lose, reset] = [LOSE_FILES, RESET_TURNS].map(sql);
    for (script, code, named) in [
        (reset.clone(), 0, "turns"),
        (format!("{reset}; exit 1"), 1, "turns"),
        (lose, 0, "notes.md"),
    ] {
        let world = edited_and_behind();
        world.write("after-push", script);
        world.run("upgrade t").exits(code).says(named);
        remove(&world, "after-push");
        world.ok("rollback t");
        assert_eq!(row(&world), json!({"model_name": "large", "turns": 30}));
        assert_eq!(file(&world, "notes.md"), "Mine.\n");
    }
}

#[test]
fn an_edit_that_is_saved_while_a_push_fails_is_kept() {
    let world = edited_and_behind();
    let edit = sql("update agents set config = json_set(config, '\\$.turns', 77)");
    world.write("before-push", format!("{edit}; rm before-push; exit 1"));
    world.run("upgrade t").exits(1);
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 77}));
}

#[test]
fn a_revision_that_each_push_raises_is_no_override() {
    let world = with_runtime(json!({}));
    let noise = r#"[ -f "$folder/manifest.json" ] || exit 0
        sed -e 's/"bundle_version"/"revision": '$(grep -c push calls)', &/' "$folder/manifest.json" > noisy
        mv noisy "$folder/manifest.json""#;
    alter_pulls(&world, noise);
    world.ship(json!({"turns": 1}));
    world.ok("install bundles/t --for crm");
    world.ship(json!({"turns": 2}));
    world.ok("upgrade t");
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn a_removed_key_that_the_runtime_fills_in_as_empty_has_arrived() {
    let world = with_runtime(json!({}));
    world.ship(json!({"tools": ["a"]}));
    world.ok("install bundles/t --for crm");
    let fill = "update agents set config = json_set(config, '\\$.tools', json('[]'))";
    world.write("after-push", sql(fill));
    world.ship(json!({}));
    world.ok("upgrade t");
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn a_failed_push_of_what_no_pull_shows_is_tried_again() {
    let world = with_runtime(json!({"unreported": ["prompt.md"]}));
    world.ship(json!({}));
    world.write("bundles/t/prompt.md", "Old.\n");
    world.ok("install bundles/t --for crm");
    world.write("bundles/t/prompt.md", "New.\n");
    world.write("before-push", "exit 1");
    world.run("upgrade t").exits(1);
    remove(&world, "before-push");
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    assert_eq!(file(&world, "prompt.md"), "New.\n");
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn a_push_that_arrived_unchecked_can_be_rolled_back() {
    let world = edited_and_behind();
    world.write(
        "after-push",
        "echo 'rm before-pull; exit 1' > before-pull; rm after-push",
    );
    world.run("upgrade t").exits(1);
    assert_eq!(row(&world)["model_name"], "large");
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"model_name": "small", "turns": 30}));
}

/// The run is killed at a moment of its push, so that no pull checks that.
fn killed(moment: &str) -> World {
    let world = edited_and_behind();
    world.write(moment, format!("rm {moment}; kill -9 $PPID; exit 1"));
    assert!(
        !world
            .command("upgrade t")
            .output()
            .unwrap()
            .status
            .success()
    );
    world
}

#[test]
fn a_rollback_after_a_killed_push_undoes_the_upgrade_and_none_of_the_runtimes_edits() {
    // The bundle's own value is one that the push could have put back.
    for turns in [77, 1] {
        let world = killed("before-push");
        edit_row(&world, "turns", json!(turns));
        write_file(&world, "own.md", "Own.\n");
        world.ok("rollback t");
        assert_eq!(row(&world), json!({"model_name": "small", "turns": turns}));
        assert_eq!(file(&world, "own.md"), "Own.\n");
    }
}

#[test]
fn bringing_back_an_overtaken_value_spares_the_runtimes_other_edits() {
    let world = installed();
    world.edit(json!({"model_name": "small", "turns": 5}));
    edit_row(&world, "turns", json!(30));
    edit_row(&world, "model_name", json!("mine"));
    write_file(&world, "own.md", "Own.\n");
    world.ok("status t").says("agent rollback t");
    world.ok("rollback t");
    assert_eq!(row(&world), json!({"model_name": "mine", "turns": 5}));
    assert_eq!(file(&world, "own.md"), "Own.\n");
}

#[test]
fn a_file_that_is_gone_after_a_killed_push_is_named_and_put_back_once() {
    let world = killed("after-push");
    let delete = "delete from files where path = 'prompt.md'";
    open(&world).execute(delete, []).unwrap();
    world.ok("upgrade t").says("puts them back: prompt.md");
    assert_eq!(open(&world).execute(delete, []).unwrap(), 1);
    world.ok("upgrade t");
    assert_eq!(open(&world).execute(delete, []).unwrap(), 0);
}
