//! A crash at every point of the operations that change where an agent runs, and keep its files.

use std::collections::BTreeMap;
use std::fs;

use super::probe::{CRASHED, faulty, traced};
use super::scenes::copy;
use super::state::{State, assert_tidy};
use crate::support::{World, tree};

const SKILL: &str = "---\nname: t\ndescription: Does things.\n---\nShipped.\n";
const OWN: &str = "the operator's own\n";

/// The home, and all that lies in the runtimes' folders.
fn state(world: &World) -> (State, BTreeMap<String, String>) {
    (State::of(world), tree(&world.path("user")))
}

fn with_edit(manifest: &str, text: &str, install: &str) -> World {
    let world = World::new();
    world.write(&format!("t/{manifest}"), text);
    world.ok(install);
    world.write("home/agents/t/own.txt", OWN);
    world
}

/// After each crash the agent is either as it was, as it should be, or not green. Running the command again then
/// does its work once.
fn sweep(world: &World, line: &str, operation: &str) {
    fs::create_dir_all(world.path("home")).unwrap();
    let old = state(world);
    for folder in ["home", "user"] {
        copy(&world.path(folder), &world.path("saved").join(folder));
    }
    let points = traced(world, line).len();
    let new = state(world);
    assert_eq!(
        new.0.history.last().unwrap(),
        &format!("\"{operation}\"false")
    );

    for point in 1..=points {
        println!("crash:{point}");
        for folder in ["home", "user"] {
            fs::remove_dir_all(world.path(folder)).unwrap();
            copy(&world.path("saved").join(folder), &world.path(folder));
        }
        faulty(world, line, &format!("crash:{point}")).exits(CRASHED);
        let crashed = state(world);
        let files = crashed.0.files.values().chain(crashed.1.values());
        assert_eq!(files.filter(|text| *text == OWN).count(), 1);
        if crashed != old && crashed != new {
            world.run("status --exit-code").exits(3);
        }
        // Once it is in the history, the operation is over, and only its pending steps are left.
        let is_recorded = crashed.0.history == new.0.history;
        world.ok(if is_recorded { "upgrade --all" } else { line });
        assert_eq!(state(world), new);
        assert_tidy(world);
    }
}

#[test]
fn a_crash_anywhere_in_gaining_a_link_is_recovered_from() {
    let world = with_edit("SKILL.md", SKILL, "install ./t");
    sweep(&world, "install t --for claude", "attach");
}

#[test]
fn a_crash_anywhere_in_a_move_into_a_runtime_or_back_strands_nothing() {
    let world = with_edit(
        "manifest.yaml",
        &format!("agent: t\n{}", crate::support::AWARE_FIELDS),
        "install ./t",
    );
    sweep(&world, "install t --for aware", "attach");
    assert_eq!(world.read("user/.aware/agents/t/own.txt"), OWN);

    fs::remove_dir_all(world.path("saved")).unwrap();
    sweep(&world, "rollback t", "rollback");
    assert_eq!(world.read("home/agents/t/own.txt"), OWN);
}

#[test]
fn a_crash_anywhere_in_leaving_a_runtime_or_going_back_is_recovered_from() {
    let world = with_edit("SKILL.md", SKILL, "install ./t");
    world.ok("install t --for claude");
    sweep(&world, "uninstall t --for claude", "detach");
    assert!(!world.path("user/.claude/skills/t").exists());

    fs::remove_dir_all(world.path("saved")).unwrap();
    sweep(&world, "rollback t", "rollback");
    assert_eq!(world.read("user/.claude/skills/t/own.txt"), OWN);
}

#[test]
fn a_crash_anywhere_in_a_pin_is_recovered_from() {
    let world = with_edit("SKILL.md", SKILL, "install ./t");
    sweep(&world, "pin t", "pin");
}

#[test]
fn a_crash_anywhere_in_an_adoption_is_recovered_from() {
    let world = with_edit("SKILL.md", SKILL, "install ./t --slug other");
    world.write("home/agents/t/SKILL.md", SKILL.replace("Shipped", "Edited"));
    sweep(&world, "adopt ./t --base ./t --into home/agents/t", "adopt");
    assert_eq!(world.drift("t"), "local");
}

#[test]
fn a_crash_anywhere_in_following_a_plugin_loses_no_edit() {
    let world = World::new();
    let cache = |version: &str| format!("user/.claude/plugins/cache/shop/t/{version}");
    let load = |version: &str| {
        for folder in ["t".to_owned(), cache(version)] {
            world.write(&format!("{folder}/SKILL.md"), SKILL);
        }
        let install = serde_json::json!({"plugins": {"t@shop": [{"installPath": world.path(&cache(version))}]}});
        world.write(
            "user/.claude/plugins/installed_plugins.json",
            install.to_string(),
        );
    };
    load("1");
    let edited = SKILL.replace("Shipped", "Edited");
    world.write(&(cache("1") + "/SKILL.md"), &edited);
    world.write(&(cache("1") + "/own.txt"), OWN);
    world.ok(&format!("adopt ./t --base ./t --into {}", cache("1")));
    let wanted = tree(&world.path(&cache("1")));
    load("2");
    fs::remove_dir_all(world.path(&cache("1"))).unwrap();
    for folder in ["home", "user"] {
        copy(&world.path(folder), &world.path("saved").join(folder));
    }

    for point in 1..=traced(&world, "upgrade t").len() {
        println!("crash:{point}");
        for folder in ["home", "user"] {
            fs::remove_dir_all(world.path(folder)).unwrap();
            copy(&world.path("saved").join(folder), &world.path(folder));
        }
        faulty(&world, "upgrade t", &format!("crash:{point}")).exits(CRASHED);
        if tree(&world.path(&cache("2"))) != wanted {
            world.run("status --exit-code").exits(3);
        }
        world.ok("upgrade t");
        assert_eq!(tree(&world.path(&cache("2"))), wanted);
        assert_eq!(world.drift("t"), "local");
        assert_tidy(&world);
    }
}
