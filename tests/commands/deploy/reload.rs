//! The operator's reload command.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{CONFIG, Run, World, manifest};

/// Logs the agent's slug, and fails while the file `down` exists.
const HOOK: &str = r#"{command: [bash, -c, 'test ! -e down || { echo refused; exit 7; }; echo "$0" >>log', '{slug}']}"#;

/// Agent `t`, installed before the hook was set.
fn hooked() -> World {
    let world = World::new();
    world.ship(json!({"model_name": "a", "turns": 1}));
    world.ok("install bundles/t");
    world.write("home/config.yaml", format!("reload: {HOOK}"));
    world.write("log", "");
    world
}

fn reloads(world: &World) -> usize {
    world.read("log").lines().count()
}

#[test]
fn runs_once_after_an_upgrade_and_sees_every_new_file() {
    let world = hooked();
    world.write(
        "home/config.yaml",
        r#"reload: {command: [bash, -c, 'cat "$AGENT_PATH"/*.txt >>log']}"#,
    );
    world.write("bundles/t/one.txt", "one\n");
    world.write("bundles/t/two.txt", "two\n");
    world.ok("upgrade --all");
    world.ok("upgrade --all");
    assert_eq!(world.read("log"), "one\ntwo\n");
}

#[test]
fn does_not_run_unless_a_live_file_changes() {
    let world = hooked();
    world.edit(json!({"model_name": "mine", "turns": 1}));
    world.ok("upgrade t");
    world.ship(json!({"model_name": "b", "turns": 1}));
    world.run("upgrade t").exits(3);
    world.ok("resolve t --all --keep-local");
    world.ship(json!({"model_name": "b", "turns": 2}));
    for line in [
        "status",
        "diff t",
        "upgrade t --dry-run",
        "rebase t",
        "pin t",
        "upgrade --all",
        "doctor",
    ] {
        world.ok(line);
    }
    assert_eq!(reloads(&world), 0);
    world.ok("upgrade t");
    assert_eq!(reloads(&world), 1);
}

#[test]
fn runs_after_each_command_that_writes_live_files() {
    let world = hooked();
    let (set, reset) = (
        format!("set t {CONFIG}turns 5"),
        format!("reset t {CONFIG}turns"),
    );
    for (done, line) in [
        &*set,
        &reset,
        "rollback t",
        "install bundles/t --slug other",
    ]
    .into_iter()
    .enumerate()
    {
        world.ok(line);
        assert_eq!(reloads(&world), done + 1, "after `{line}`");
    }
    world.ship(json!({"model_name": "a", "turns": 2}));
    world.run("upgrade t").exits(3);
    world.ok("resolve t --all --take-target");
    assert_eq!(world.read("log"), "t\nt\nt\nother\nt\n");
}

#[test]
fn runs_after_a_module_has_moved() {
    let world = hooked();
    world.commit("tool", &[("code.py", "1")]);
    let source = format!("git+file://{}@main", world.path("tool").display());
    world.write(
        "bundles/t/manifest.json",
        json!({"bundle_slug": "t", "modules": [{"module": "tool", "source": source}]}).to_string(),
    );
    world.ok("upgrade t");
    world.commit("tool", &[("code.py", "2")]);
    world.ok("upgrade t");
    world.ok("upgrade t");
    assert_eq!(reloads(&world), 2);
}

#[test]
fn a_failure_is_reported_and_retried_until_it_succeeds() {
    let world = hooked();
    world.write("down", "");
    world.ship(json!({"model_name": "b", "turns": 1}));
    assert_output!(world.run("upgrade --all"), @r#"
    exit: 1
    --- stdout
    t: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.model_name  "a" -> "b"
    --- stderr
    error: t: the reload command (`bash`) failed: it ended with exit status: 7: refused; the files are in place
    hint: correct that, then run `agent upgrade t`, which tries it again
    "#);
    assert_eq!(world.config()["model_name"], "b");
    assert_eq!(world.agent("status t", 0)["reload_due"], true);
    assert_output!(world.run("upgrade --all"), @r"
    exit: 1
    --- stdout
    t: unchanged (reload due)
    --- stderr
    error: t: the reload command (`bash`) failed: it ended with exit status: 7: refused; the files are in place
    hint: correct that, then run `agent upgrade t`, which tries it again
    ");

    std::fs::remove_file(world.path("down")).unwrap();
    assert_eq!(world.agent("upgrade --all", 0)["reload_due"], false);
    world.ok("upgrade --all");
    assert_eq!(reloads(&world), 1);
}

#[test]
fn a_failure_is_retried_for_a_pinned_agent_too() {
    let world = hooked();
    world.write("down", "");
    world.run(&format!("set t {CONFIG}turns 5")).exits(1);
    world.run("pin t");
    std::fs::remove_file(world.path("down")).unwrap();
    assert_eq!(world.agent("upgrade --all", 0)["action"], "skipped");
    assert_eq!(reloads(&world), 1);
}

#[test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
fn runs_once_when_an_interrupted_upgrade_is_finished() {
    let world = hooked();
    world.ship(json!({"model_name": "b", "turns": 1}));
    Run::of(
        world
            .command("upgrade t")
            .env("AGENT_BUNDLES_FAULT", "crash:rename"),
    )
    .exits(137);
    assert_eq!(reloads(&world), 0);
    world.ok("upgrade t").says("interrupted");
    world.ok("upgrade t");
    assert_eq!(reloads(&world), 1);
}

#[test]
fn is_stopped_at_its_time_limit() {
    let world = hooked();
    world.write(
        "home/config.yaml",
        "reload: {command: [bash, -c, 'sleep 120; echo late >>log'], timeout: 100ms}",
    );
    assert_output!(world.run(&format!("set t {CONFIG}turns 5")), @r"
    exit: 1
    --- stdout
    t: set manifest.json:agent.agent_config.turns
    --- stderr
    error: t: the reload command (`bash`) failed: it was stopped after 100ms; the files are in place
    hint: correct that, then run `agent upgrade t`, which tries it again
    ");
    assert_eq!(
        (reloads(&world), &world.agent("status t", 0)["reload_due"]),
        (0, &json!(true))
    );
}

#[test]
fn an_agent_may_have_its_own_or_none_and_one_failure_stops_no_other() {
    let world = hooked();
    let own = "own: {reload: {command: [touch, touched]}}, broken: {reload: {command: [./no-such-program]}}";
    for slug in ["own", "quiet", "broken"] {
        world.ok(&format!("install bundles/t --slug {slug}"));
    }
    world.write("log", "");
    world.write(
        "home/config.yaml",
        format!("reload: {HOOK}\nagents: {{{own}, quiet: {{reload: {{command: []}}}}}}"),
    );
    world.ship(json!({"model_name": "b", "turns": 1}));
    assert_output!(world.run("upgrade --all"), @r#"
    exit: 1
    --- stdout
    broken: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.model_name  "a" -> "b"
    own: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.model_name  "a" -> "b"
    quiet: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.model_name  "a" -> "b"
    t: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.model_name  "a" -> "b"
    --- stderr
    error: broken: the reload command (`./no-such-program`) failed: it could not be started (No such file or directory (os error 2)); the files are in place
    hint: correct that, then run `agent upgrade broken`, which tries it again
    "#);
    assert_eq!(world.read("log"), "t\n");
    assert!(world.path("touched").exists());
}

#[test]
fn arguments_are_filled_in_once_and_no_shell_reads_them() {
    let world = hooked();
    let command =
        r#"[bash, -c, 'printf "%s\n" "$@" >>log', '-', '{path}', 'x{slug}{other}{', '$HOME; *']"#;
    world.write(
        "home/config.yaml",
        format!("reload: {{command: {command}}}"),
    );
    world.ok("install bundles/t --slug u --into {slug}");
    assert_eq!(
        world.read("log"),
        format!(
            "{}\nxu{{other}}{{\n$HOME; *\n",
            world.path("{slug}").display()
        )
    );
}

#[test]
fn what_it_prints_stays_out_of_the_json() {
    let world = hooked();
    world.write("home/config.yaml", "reload: {command: [echo, reloaded]}");
    assert_eq!(
        world.agent(&format!("set t {CONFIG}turns 5"), 0)["changed"],
        true
    );
}

#[test]
fn a_bundle_cannot_set_one() {
    let world = World::new();
    let hook = json!({"command": ["touch", world.path("ran")]});
    world.write(
        "bundles/t/manifest.json",
        manifest("t", json!({"reload": hook})),
    );
    world.write("bundles/t/config.yaml", json!({"reload": hook}).to_string());
    world.ok("install bundles/t");
    world.write(
        "bundles/t/agent-policy.yaml",
        json!({"reload": hook}).to_string(),
    );
    assert_output!(world.run("upgrade t"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: agent-policy.yaml, line 1: reload: there is no setting `reload`; nothing was changed
    hint: use one of: policy
    ");
    assert!(!world.path("ran").exists());
}
