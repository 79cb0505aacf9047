//! A release that its runtime would not load never replaces one that it would.

use crate::support::{AWARE_FIELDS, World};

const SKILL: &str = "---\nname: t\ndescription: Does it.\n---\nText.\n";

fn aware() -> String {
    format!("agent: t\n{AWARE_FIELDS}")
}

#[test]
fn the_release_waits_for_its_fix_in_every_kind() {
    let data_machine = r#"{"schema_version": 1, "bundle_slug": "t", "bundle_version": "1", "exported_at": "x",
        "exported_by": "x", "agent": {"slug": "t", "label": "T", "description": "", "agent_config": {}},
        "included": {"memory": [], "pipelines": [], "flows": [], "handler_auth": "refs"}}"#;
    let (aware, amplifier) = (aware(), "bundle: {name: t}\ntools: []\n");
    for (file, good, (old, new), flags, says) in [
        (
            "manifest.yaml",
            &*aware,
            ("false", "sometimes"),
            "--for aware",
            "stateful",
        ),
        (
            "manifest.yaml",
            &aware,
            ("license", "licence"),
            "",
            "`license`",
        ),
        (
            "bundle.yaml",
            amplifier,
            ("[]", "[tool-x]"),
            "",
            "list of maps",
        ),
        (
            "manifest.json",
            data_machine,
            ("label", "title"),
            "",
            "label",
        ),
        (
            "SKILL.md",
            SKILL,
            ("description", "about"),
            "--for codex",
            "`description`",
        ),
        (
            "plugin.json",
            r#"{"name": "t"}"#,
            ("\"}", "\", \"a\": 1,}"),
            "",
            "at line 1",
        ),
    ] {
        let world = World::new();
        let (shipped, bad) = (format!("src/{file}"), good.replace(old, new));
        world.write(&shipped, good);
        let installed = world.agent(&format!("install ./src {flags}"), 0);
        let live = format!("{}/{file}", installed["path"].as_str().unwrap());
        world.write(&shipped, &bad);
        world.write("src/notes.md", "New.\n");
        world.run("status t").says("would not load this release");
        world.run("upgrade t --dry-run").exits(3);
        world.run("upgrade t").exits(1).says(says);
        assert_eq!([world.read(&live), world.drift("t")], [good, "behind"]);
        world.ok("upgrade t --retry");
        assert_ne!(world.read(&live), good);
    }
}

#[test]
fn an_agent_that_does_not_load_anyway_is_upgraded() {
    let world = World::new();
    world.write("src/manifest.yaml", "agent: t\n");
    world.ok("install ./src");
    world.write("src/manifest.yaml", "agent: t\nlimit: 2\n");
    world.ok("upgrade t");
}

#[test]
fn a_skill_is_judged_by_the_tools_that_have_it() {
    let world = World::new();
    world.write("src/SKILL.md", SKILL);
    world.ok("install ./src --for claude");
    world.write("src/SKILL.md", SKILL.replace("description", "about"));
    world.ok("upgrade t");
    world.rename("src/SKILL.md", "src/skill.md");
    world.run("upgrade t").exits(1).says("not skill.md");
}

#[test]
fn aware_gets_no_manifest_that_it_refuses_by_any_command() {
    let world = World::new();
    world.write("src/manifest.yaml", "agent: t\n");
    for _ in 0..2 {
        world
            .run("install ./src --for aware")
            .exits(1)
            .says("`version`");
        world.run("install ./src");
    }
    assert!(!world.path("user/.aware").exists());

    world.write("src/manifest.yaml", aware());
    world.ok("upgrade t");
    world.ok("install t --for aware");
    world.run("set t manifest.yaml:stateful sometimes").exits(1);
    world.ok("set t manifest.yaml:stateful true");
    world.write("src/manifest.yaml", aware().replace("false", "sometimes"));
    world.run("upgrade t").exits(3);
    world
        .run("resolve t manifest.yaml:stateful --take-target")
        .exits(1)
        .says("would no longer load it");
}
