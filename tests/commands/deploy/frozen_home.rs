//! Homes that earlier versions wrote. If a test here fails, fix the program: a fixture is never made again.

use std::path::Path;

use serde_json::{Value, json};

use super::shell;
use crate::faults::machine::unprivileged_command;
use crate::support::{CONFIG, PROJECT, Run, World, addresses, tree};

/// A copy of a home in fixtures/homes, with the repository that its module came from. Also gives that one's two commits.
fn frozen(version: &str) -> (World, [String; 2]) {
    let world = World::new();
    shell(
        &world,
        &format!(r#"cp -RP "$PROJECT/fixtures/homes/{version}/." ."#),
    )
    .exits(0);
    let commits =
        ["first\n", "second\n"].map(|text| world.commit("remote/tool", &[("tool.txt", text)]));
    let remote = world.path("remote");
    world.write(
        "user/.gitconfig",
        format!(
            "[url \"file://{}/\"]\ninsteadOf = https://example.com/\n",
            remote.display()
        ),
    );
    // The home has moved, so the recorded sources are gone.
    world.ok("registry remove /srv/example/bundles");
    world.ok("registry add bundles");
    (world, commits)
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

fn setting(world: &World, key: &str) -> String {
    world
        .ok(&format!("get desk {CONFIG}{key}"))
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn the_first_form_shows_its_agents_conflict_history_and_modules() {
    let (world, [_, second]) = frozen("format-1-first");
    let listed = world.ok("list --format json").json();
    assert_eq!(column(&listed["agents"], "slug"), json!(["desk", "notes"]));
    assert_eq!(column(&listed["agents"], "pinned"), json!([false, true]));
    assert_eq!(
        [world.drift("desk"), world.drift("notes")],
        ["conflict", "none"]
    );

    let desk = world.agent("conflicts desk", 0);
    assert_eq!(addresses(&desk, "conflict"), [format!("{CONFIG}max_turns")]);
    let conflict = desk["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["class"] == "conflict")
        .unwrap();
    assert_eq!(
        ["installed", "live", "target"].map(|side| conflict[side].as_i64()),
        [12, 30, 16].map(Some)
    );
    assert!(desk["conflicts"][0]["since"].is_i64());

    let history = world.ok("history desk --format json").json();
    assert_eq!(
        column(&history["history"], "operation"),
        json!(["upgrade", "set", "install"])
    );
    assert_eq!(
        world.agent("modules desk", 0)["modules"][0]["commit"],
        second
    );
}

#[test]
fn the_first_form_is_healthy_once_an_upgrade_has_rebuilt_its_cache_and_its_conflict_is_resolved() {
    let (world, _) = frozen("format-1-first");
    let live = tree(&world.path("home/agents"));
    world.run("upgrade --all").exits(3);
    assert_eq!(tree(&world.path("home/agents")), live);
    assert_eq!(world.read("home/modules/desk/tool/tool.txt"), "second\n");

    world.ok("resolve desk --all --take-target");
    assert_eq!(
        [setting(&world, "max_turns"), world.drift("desk")],
        ["16", "local"]
    );
    world.ok("doctor");
}

#[test]
fn the_first_form_rolls_back_from_the_content_that_it_stored() {
    let (world, [first, _]) = frozen("format-1-first");
    world.ok("rollback desk");
    assert_eq!(
        [
            setting(&world, "default_model"),
            setting(&world, "max_turns")
        ],
        ["small", "30"]
    );
    assert_eq!(
        world.read("home/agents/desk/guide.md"),
        "# Guide\n\nBe brief.\n\n# Hours\n\nFrom 9 to 17.\n"
    );
    assert_eq!(
        world.agent("modules desk", 0)["modules"][0]["commit"],
        first
    );
    assert_eq!(world.read("home/modules/desk/tool/tool.txt"), "first\n");

    world.ok("rollback desk");
    assert_eq!(setting(&world, "max_turns"), "12");
}

#[test]
fn the_first_form_brings_back_an_uninstalled_agent() {
    let (world, _) = frozen("format-1-first");
    world.ok("rollback retired");
    assert_eq!(
        tree(&world.live("retired")),
        tree(&Path::new(PROJECT).join("fixtures/homes/format-1-first/bundles/notes"))
    );
}

#[test]
fn the_first_form_keeps_the_base_of_its_conflict_through_a_newer_release() {
    let (world, _) = frozen("format-1-first");
    let manifest = world.read("bundles/desk/manifest.json");
    world.write("bundles/desk/manifest.json", manifest.replace("16", "20"));
    let desk = world.agent("upgrade desk", 3);
    assert_eq!(addresses(&desk, "conflict"), [format!("{CONFIG}max_turns")]);
    world.ok("conflicts desk").prints("installed  12");

    world.write("bundles/desk/manifest.json", manifest.replace("16", "12"));
    assert_eq!(world.agent("upgrade desk", 0)["drift"], "local");
    assert_eq!(setting(&world, "max_turns"), "30");
}

#[test]
fn the_second_form_keeps_both_kinds_of_conflict_and_a_deletion() {
    keeps_both_kinds_of_conflict_and_a_deletion(frozen("format-1-second").0);
}

#[test]
fn the_released_form_keeps_both_kinds_of_conflict_and_a_deletion() {
    let (world, _) = frozen("format-1");
    world.write("runtime-is-up", "");
    keeps_both_kinds_of_conflict_and_a_deletion(world);
}

#[test]
fn the_released_form_keeps_a_reload_that_is_due_a_rejection_and_its_active_modules() {
    let (world, _) = frozen("format-1");
    let guard = world.agent("status guard --exit-code", 3);
    assert_eq!([&guard["reload_due"], &guard["rejected"]], [true, true]);
    world.write("runtime-is-up", "");
    let guard = world.agent("upgrade guard", 3);
    assert_eq!([&guard["reload_due"], &guard["rejected"]], [false, true]);

    world.ok("uninstall desk");
    assert_eq!(world.read("deactivated"), "tool\n");
}

#[test]
fn a_read_only_home_of_format_1_is_checked_and_left_as_it_is() {
    let world = World::new();
    shell(
        &world,
        r#"cp -RP "$PROJECT/fixtures/homes/format-1/." . && chmod -R a-w home"#,
    )
    .exits(0);
    let before = tree(&world.path("home"));
    let mut command = unprivileged_command(
        &world,
        "status notes tips --no-modules --exit-code --format json",
    );
    let status = Run::of(command.env("AGENT_BUNDLES_PATH", world.path("bundles")))
        .exits(3)
        .json();
    assert_eq!(
        column(&status["agents"], "drift"),
        json!(["none", "conflict"])
    );
    assert!(tree(&world.path("home")) == before);
    shell(&world, "chmod -R u+w home").exits(0);
}

fn keeps_both_kinds_of_conflict_and_a_deletion(world: World) {
    world.write("bundles/tips/hook.sh", "echo hook\n");
    world.run("upgrade --all").exits(3);
    assert!(!world.live("tips").join("hook.sh").exists());
    assert_eq!(
        addresses(&world.agent("conflicts tips", 0), "conflict"),
        ["SKILL.md#"]
    );

    for slug in ["desk", "tips"] {
        world.ok(&format!("resolve {slug} --all --take-target"));
        assert_eq!(world.drift(slug), "local");
    }
    assert_eq!(setting(&world, "max_turns"), "16");
    assert!(
        world
            .read("home/agents/tips/SKILL.md")
            .ends_with("Precious.\n")
    );
    world.ok("rollback tips");
    assert_eq!(world.drift("tips"), "conflict");
    world.ok("doctor");
}
