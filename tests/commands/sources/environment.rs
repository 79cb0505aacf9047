//! `modules.environment` and `modules.deactivate`: the module that an environment imports is the agent's.
//!
//! The installer here is a script that writes what pip writes. tests/tools has the same with uv.

use super::fixtures::column;
use crate::support::World;

const RECORD: &str = "venv/lib/python3.11/site-packages/acme_tool-1.0.dist-info";
const PROJECT: &str = "[project]\nname = \"Acme.Tool\"\n";

/// A world with the repositories `tool` and `fork`, which are one distribution, and commands that log their runs.
fn with_environment() -> World {
    let world = World::new();
    for name in ["tool", "fork"] {
        world.commit(name, &[("pyproject.toml", PROJECT), ("code.py", name)]);
    }
    let install = format!(
        "mkdir -p {RECORD}; echo \"{{\\\"url\\\": \\\"file://$1\\\"}}\" > {RECORD}/direct_url.json
        echo install $AGENT_SLUG >> log"
    );
    world.write("install", install);
    world.write(
        "remove",
        format!("test -e broken && exit 7; rm -r {RECORD}; echo remove $1$TOKEN >> log"),
    );
    world.write("log", "");
    configure(&world, "");
    world
}

fn configure(world: &World, more: &str) {
    world.configure(&format!(
        "modules:
  environment: {}
  activate: [sh, install, '{{path}}']
  deactivate: [sh, remove, '{{distribution}}']
{more}",
        world.path("venv").display()
    ));
}

fn install(world: &World, slug: &str, repository: &str) -> crate::support::Run {
    world.declare(slug, &[], &[("tool", &world.address(repository, "@main"))]);
    world.ok(&format!("install bundles/{slug}"))
}

/// The code that the environment would import.
fn imported(world: &World) -> String {
    let record = world.read(&format!("{RECORD}/direct_url.json"));
    let record: serde_json::Value = serde_json::from_str(&record).unwrap();
    let folder = record["url"]
        .as_str()
        .unwrap()
        .trim_start_matches("file://");
    world.read(&format!("{folder}/code.py"))
}

fn taken_log(world: &World) -> String {
    let log = world.read("log");
    world.write("log", "");
    log
}

#[test]
fn an_install_that_is_gone_or_leads_elsewhere_is_activated_again() {
    let world = with_environment();
    install(&world, "t", "tool");
    assert_eq!(world.drift("t"), "none");
    let elsewhere = format!("{{\"url\": \"file://{}\"}}", world.path("fork").display());
    for record in [elsewhere.as_str(), "garbage"] {
        world.write(&format!("{RECORD}/direct_url.json"), record);
        let status = world.agent("status t --exit-code", 3);
        assert_eq!(column(&status["modules"], "state"), ["inactive"]);
        world.ok("upgrade t");
        assert_eq!(imported(&world), "tool");
    }
    world.remove("venv");
    world.run("doctor").exits(3);
    world.ok("upgrade t");
    assert_eq!([imported(&world), world.drift("t")], ["tool", "none"]);
}

#[test]
fn a_command_that_installs_nothing_is_no_success() {
    let world = with_environment();
    world.write("install", "true");
    world.declare("t", &[], &[("tool", &world.address("tool", ""))]);
    world
        .run("install bundles/t")
        .exits(1)
        .says("does not have `acme-tool` installed from");
    assert_eq!(world.drift("t"), "behind");
}

#[test]
fn a_module_that_is_no_python_project_needs_no_install() {
    let world = with_environment();
    world.write("install", "true");
    world.publish_module("plain", "one");
    install(&world, "t", "plain");
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn a_module_that_goes_is_deactivated_until_that_succeeds() {
    let world = with_environment();
    configure(
        &world,
        "network: {tokens: {'https://example.invalid': TOKEN}}",
    );
    install(&world, "t", "tool");
    world.declare("t", &[], &[]);
    world.write("broken", "");
    world
        .run("upgrade t")
        .exits(1)
        .says("deactivating module `tool`");
    let status = world.agent("status t --exit-code", 3);
    assert_eq!(column(&status["modules"], "state"), ["removed"]);
    world.remove("broken");
    world.run_with(&[("TOKEN", "secret")], "upgrade t").exits(0);
    assert_eq!(taken_log(&world), "install t\nremove acme-tool\n");
    assert_eq!(world.drift("t"), "none");
    world.ok("rollback t");
    assert_eq!(imported(&world), "tool");
}

#[test]
fn an_uninstall_deactivates_and_can_be_repeated_until_it_has() {
    let world = with_environment();
    install(&world, "t", "tool");
    world.write("broken", "");
    world
        .run("uninstall t --yes")
        .exits(1)
        .says("agent uninstall t");
    world.remove("broken");
    world.ok("uninstall t --yes");
    assert_eq!(taken_log(&world), "install t\nremove acme-tool\n");
    world.ok("rollback t");
    assert_eq!(imported(&world), "tool");
}

#[test]
fn two_agents_that_want_different_sources_are_told_and_do_not_swap() {
    let world = with_environment();
    install(&world, "a", "tool");
    install(&world, "b", "fork").says("can hold only one");
    world.ok("status b").says("`a` wants it from");
    assert_eq!([world.drift("a"), world.drift("b")], ["behind", "none"]);
    taken_log(&world);
    world.run("upgrade --all").exits(1).says("has that of `b`");
    assert_eq!([taken_log(&world), imported(&world)], ["", "fork"]);
}

#[test]
fn the_agent_that_stays_can_still_import_after_an_uninstall_and_a_prune() {
    for names_environment in [true, false] {
        let world = with_environment();
        if !names_environment {
            world.configure(
                "modules: {activate: [sh, install, '{path}'], deactivate: [sh, remove]}",
            );
        }
        install(&world, "a", "tool");
        install(&world, "b", "fork");
        world.ok("uninstall b --yes");
        world.ok("cache prune --older-than 0");
        assert_eq!([imported(&world), world.drift("a")], ["tool", "none"]);
    }
}

#[test]
fn agents_that_share_a_module_upgrade_together_and_the_last_one_deactivates_it() {
    let world = with_environment();
    install(&world, "a", "tool");
    install(&world, "b", "tool");
    world.commit("tool", &[("code.py", "two")]);
    assert_eq!(world.ok("upgrade --all").stderr, "");
    assert_eq!(imported(&world), "two");
    taken_log(&world);
    world.ok("uninstall a --yes");
    assert_eq!(taken_log(&world), "");
    world.ok("uninstall b --yes");
    assert_eq!(taken_log(&world), "remove acme-tool\n");
}

#[test]
fn one_agent_may_have_settings_of_its_own() {
    let world = World::new();
    world.publish_module("tool", "one");
    world.configure(
        "modules: {activate: [sh, -c, 'echo $AGENT_SLUG $WHO ${HOME-none} >> log'], env: {WHO: all, HOME: null}}
agents: {b: {modules: {env: {WHO: 'just-{slug}'}}}, c: {modules: {activate: []}}}",
    );
    for slug in ["a", "b", "c"] {
        install(&world, slug, "tool");
    }
    assert_eq!(taken_log(&world), "a all none\nb just-b none\n");
}

#[test]
fn activation_runs_again_when_its_command_or_the_files_in_the_bundle_change() {
    let world = with_environment();
    world.declare("t", &[], &[("tool", "./tool")]);
    world.write("bundles/t/tool/pyproject.toml", PROJECT);
    world.write("bundles/t/tool/code.py", "one");
    world.ok("install bundles/t");
    world.write("bundles/t/notes.md", "unrelated");
    world.write("home/agents/t/tool/built.so", "by the install");
    world.ok("upgrade t");
    assert_eq!(taken_log(&world), "install t\n");
    world.write("bundles/t/tool/code.py", "two");
    world.ok("upgrade t");
    assert_eq!(taken_log(&world), "install t\n");
    configure(&world, "  env: {MODE: fast}");
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    assert_eq!(
        [taken_log(&world), world.drift("t")],
        ["install t\n", "none"]
    );
}

#[test]
fn an_environment_must_be_named_in_full() {
    let world = World::new();
    world.configure("modules: {environment: venv}");
    world.run("list").exits(1).says("is a relative path");
}
