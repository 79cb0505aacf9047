//! A crash at every durable operation in turn: the next run delivers, and no edit is lost or invented.

use std::fs;

use serde_json::{Value, json};

use super::folders::{SKILL, with_skill};
use super::take_over::{OWN_SETTINGS, SETTINGS, with_cached_kit};
use crate::faults::probe::{CRASHED, faulty, traced};
use crate::faults::scenes::copy;
use crate::support::{World, addresses, manifest};

const HELD: &str = "held/t/manifest.json";

/// A runtime that keeps agents in a folder, which is quick enough to sweep.
fn world() -> World {
    let world = World::new();
    let pull = r#"if [ -d "held/$0" ]; then cp -R "held/$0/." "$1"; fi"#;
    let push = r#"rm -rf "held/$0"; cp -R "$1" "held/$0""#;
    let [pull, push] = [pull, push].map(|script| json!(["sh", "-c", script, "{slug}", "{dir}"]));
    world.write(
        "home/config.yaml",
        json!({"runtimes": {"crm": {"pull": pull, "push": push}}}).to_string(),
    );
    fs::create_dir(world.path("held")).unwrap();
    world.ship(json!({"model_name": "small", "turns": 1}));
    world
}

fn edited_and_behind() -> World {
    let world = world();
    world.ok("install bundles/t --for crm");
    world.write(
        HELD,
        manifest("t", json!({"model_name": "small", "turns": 30})),
    );
    world.ship(json!({"model_name": "large", "turns": 1}));
    world
}

fn held(world: &World) -> Value {
    match fs::read_to_string(world.path(HELD)) {
        Ok(text) => serde_json::from_str::<Value>(&text).unwrap()["agent"]["agent_config"].take(),
        Err(_) => Value::Null,
    }
}

/// Crashes `line` at each point, starting from the same state each time.
fn after_each_crash(world: &World, line: &str, check: impl Fn()) {
    let folders = [
        "home",
        if world.path("held").exists() {
            "held"
        } else {
            "user"
        },
    ];
    for folder in folders {
        copy(&world.path(folder), &world.path(&format!("saved/{folder}")));
    }
    for (index, event) in traced(world, line).iter().enumerate() {
        println!("crash at {event:?}");
        for folder in folders {
            fs::remove_dir_all(world.path(folder)).unwrap();
            copy(&world.path(&format!("saved/{folder}")), &world.path(folder));
        }
        faulty(world, line, &format!("crash:{}", index + 1)).exits(CRASHED);
        check();
    }
}

#[test]
fn an_upgrade_is_never_green_before_it_has_arrived() {
    let world = edited_and_behind();
    after_each_crash(&world, "upgrade t", || {
        let has_arrived = held(&world)["model_name"] == "large";
        assert!(has_arrived || world.drift("t") == "behind");
        world.ok("upgrade t");
        assert_eq!(held(&world), json!({"model_name": "large", "turns": 30}));
        let status = world.agent("status t --exit-code", 0);
        assert_eq!(
            addresses(&status, "preserve-local"),
            ["manifest.json:agent.agent_config.turns"]
        );
    });
}

#[test]
fn an_edit_made_after_the_crash_survives_the_next_push() {
    let world = edited_and_behind();
    after_each_crash(&world, "upgrade t", || {
        world.write(HELD, world.read(HELD).replace("30", "40"));
        world.ok("upgrade t");
        assert_eq!(held(&world), json!({"model_name": "large", "turns": 40}));
    });
}

#[test]
fn an_install_is_finished_by_the_same_command() {
    let world = world();
    after_each_crash(&world, "install bundles/t --for crm", || {
        world.ok("install bundles/t --for crm");
        assert_eq!(held(&world), json!({"model_name": "small", "turns": 1}));
        assert_eq!(world.drift("t"), "none");
    });
}

#[test]
fn an_adoption_is_finished_by_the_same_command() {
    let world = world();
    world.write(
        HELD,
        manifest("t", json!({"model_name": "small", "turns": 30})),
    );
    let line = "adopt bundles/t --base bundles/t --for crm";
    after_each_crash(&world, line, || {
        world.ok(line);
        assert_eq!(held(&world)["turns"], 30);
        assert_eq!(world.drift("t"), "local");
    });
}

#[test]
fn a_rollback_that_was_committed_is_delivered() {
    let world = edited_and_behind();
    world.ok("upgrade t");
    world.ok("pin t");
    after_each_crash(&world, "rollback t", || {
        world.ok("upgrade --all");
        assert_eq!(held(&world), world.config());
        assert_eq!(held(&world)["turns"], 30);
    });
}

#[test]
fn an_uninstall_is_finished_by_the_same_command_and_can_be_undone() {
    let world = edited_and_behind();
    after_each_crash(&world, "uninstall t", || {
        world.ok("uninstall t");
        assert_eq!(held(&world), Value::Null);
        world.ok("rollback t");
        assert_eq!(held(&world), json!({"model_name": "small", "turns": 30}));
    });
}

#[test]
fn a_take_over_is_finished_by_the_same_command_and_an_upgrade() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    let line = "install kit --for claude";
    after_each_crash(&world, line, || {
        world.ok(line);
        world.ok("upgrade kit");
        assert_eq!(
            world.read(SETTINGS),
            OWN_SETTINGS.replace("kit@mk", "kit@skills-dir")
        );
        assert_eq!(
            world.read("user/.claude/plugins/data/kit-skills-dir/count"),
            "3"
        );
        assert!(
            world
                .read("user/.claude/skills/kit/.claude-plugin/plugin.json")
                .contains("Stop")
        );
        assert!(
            world
                .read("user/.claude/skills/kit/skills/pdf/SKILL.md")
                .contains("Twenty")
        );
    });
}

#[test]
fn leaving_the_tool_with_the_real_copy_is_finished_by_the_same_command() {
    let world = with_skill();
    world.ok("install ./pdf --for claude,codex,kiro");
    let edited = SKILL.replace("Ten", "Twenty");
    world.write("user/.agents/skills/pdf/SKILL.md", &edited);
    let line = "uninstall pdf --for codex";
    after_each_crash(&world, line, || {
        // It fails if the first run had already finished its commit.
        world.run(line);
        world.ok("upgrade pdf");
        assert_eq!(world.read("user/.kiro/skills/pdf/SKILL.md"), edited);
        assert!(!world.path("user/.agents/skills/pdf").exists());
        assert_eq!(world.drift("pdf"), "local");
    });
}
