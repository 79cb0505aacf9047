//! The operator's command that judges an upgrade, the rollback that follows, and rejected releases.

use serde_json::{Value, json};

use super::{configure, installed, script, ship_model};
use crate::snapshot::assert_output;
use crate::support::{CONFIG, Run, World};

const NO_TYPO: &str = r#"! grep typo "$0/manifest.json""#;
/// Logs the model that it finds, and fails while the file `down` exists.
const RELOAD: &str = r#"test ! -e down && grep -o 'good\|typo\|better' "$0/manifest.json" >> log"#;

fn health(text: &str, timeout: &str) -> Value {
    let mut setting = script(text, "{path}");
    setting["timeout"] = timeout.into();
    setting
}

/// Agent `t`, with a reload and a health command, and a release waiting that is not healthy.
fn before_a_bad_release(health_script: &str) -> World {
    let w = installed();
    configure(
        &w,
        json!({"reload": script(RELOAD, "{path}"), "health": health(health_script, "1s")}),
    );
    ship_model(&w, "typo");
    w
}

#[test]
fn an_unhealthy_release_is_rolled_back_and_rejected_until_the_target_changes() {
    let w = before_a_bad_release(NO_TYPO);
    assert_output!(w.run("upgrade --all"), @r#"
    exit: 1
    --- stdout
    t: rolled back (the release was not healthy)
      clean-apply     manifest.json:agent.agent_config.default_model
                      "typo" -> "good"
    --- stderr
    error: t: the health command (`sh`) failed: it ended with exit status: 1: "default_model": "typo",
      the upgrade was rolled back, and its release is rejected
    hint: a new release is tried by itself; for this one: agent upgrade t --retry
    "#);
    assert_eq!(w.read("log"), "typo\ngood\n");
    assert_output!(w.run("upgrade --all"), @r"
    exit: 3
    --- stdout
    t: not upgraded (this release was rejected; --retry tries it again)
    ");
    assert_output!(w.run("status --exit-code"), @r"
    exit: 3
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      1        behind  1 to apply, rejected
    ");
    w.ok("status --format prometheus")
        .prints("agent_bundles_rejected{agent=\"t\"} 1\n");
    w.ok("diff t --out plan.json");
    w.run("apply plan.json").exits(3);
    assert_eq!(w.read("log"), "typo\ngood\n");
    assert_output!(w.run("history t"), @r"
    exit: 0
    --- stdout
    ID  WHEN (UTC)        OPERATION  WHAT
    3   [DATE AND TIME ]  rollback   undid and rejected upgrade 2: 1 applied
    2   [DATE AND TIME ]  upgrade    1 applied (rolled back)
    1   [DATE AND TIME ]  install    version 1, 1 file
    ");
    ship_model(&w, "better");
    assert_eq!(w.agent("upgrade --all", 0)["rejected"], false);
    assert_eq!(w.config()["default_model"], "better");
}

#[test]
fn it_is_tried_until_it_passes() {
    let w = installed();
    configure(
        &w,
        json!({"health": health("echo >> tries; test $(wc -l < tries) -ge 3", "10m")}),
    );
    ship_model(&w, "better");
    assert_eq!(w.agent("upgrade t", 0)["health_due"], false);
    w.ok("upgrade t");
    w.ok(&format!("set t {CONFIG}turns 5"));
    assert_eq!(w.read("tries"), "\n\n\n");
}

#[test]
fn the_rollback_keeps_an_edit_that_was_made_meanwhile() {
    let edit = r#"sed 's/"turns": 1/"turns": 7/' "$0/manifest.json" > x && mv x "$0/manifest.json"; false"#;
    let w = before_a_bad_release(edit);
    w.run("upgrade t").exits(1);
    assert_eq!(w.config(), json!({"default_model": "good", "turns": 7}));
}

#[test]
fn the_rollback_moves_a_module_back_and_its_next_commit_is_a_new_release() {
    let w = World::new();
    w.commit("tool", &[("code.py", "good")]);
    let source = format!("git+file://{}@main", w.path("tool").display());
    let fields = json!({"bundle_slug": "t", "modules": [{"module": "tool", "source": source}]});
    w.write("bundles/t/manifest.json", fields.to_string());
    w.ok("install bundles/t");
    configure(
        &w,
        json!({"health": health("! grep typo home/modules/t/tool/code.py", "1s")}),
    );
    w.commit("tool", &[("code.py", "typo")]);
    w.run("upgrade t").exits(1);
    w.run("upgrade t").exits(3);
    assert_eq!(w.read("home/modules/t/tool/code.py"), "good");
    w.commit("tool", &[("code.py", "better")]);
    w.ok("upgrade t");
    assert_eq!(w.read("home/modules/t/tool/code.py"), "better");
}

#[test]
fn a_release_that_breaks_the_reload_is_rolled_back() {
    let w = installed();
    configure(
        &w,
        json!({"reload": script(NO_TYPO, "{path}"), "health": health(NO_TYPO, "1s")}),
    );
    ship_model(&w, "typo");
    w.run("upgrade t").exits(1).says("was rolled back");
    assert_eq!(w.agent("status t", 0)["reload_due"], false);
}

#[test]
fn an_unhealthy_release_is_rolled_back_although_no_history_is_kept() {
    let w = installed();
    configure(
        &w,
        json!({"health": health(NO_TYPO, "1s"), "history": {"keep": 0}}),
    );
    ship_model(&w, "typo");
    w.run("upgrade t").exits(1).says("was rolled back");
    assert_eq!(w.config()["default_model"], "good");

    ship_model(&w, "better");
    assert_eq!(w.agent("upgrade t", 0)["health_due"], false);
    assert_eq!(w.ok("history t --format json").json()["history"], json!([]));
}

#[test]
fn a_rollback_that_fails_says_what_is_live_and_keeps_out_no_fix() {
    let w = installed();
    // Going back needs the live directory, which this command takes away.
    let hide = format!(r#"{NO_TYPO} || {{ mv "$0" away; false; }}; test ! -e away"#);
    configure(&w, json!({"health": health(&hide, "1s")}));
    ship_model(&w, "typo");
    w.run("upgrade t")
        .exits(1)
        .says("rolling back failed")
        .says("the unhealthy release is still live");
    std::fs::rename(w.path("away"), w.live("t")).unwrap();
    assert_eq!(w.agent("status t --exit-code", 3)["health_due"], true);
    ship_model(&w, "better");
    configure(&w, json!({"health": health(NO_TYPO, "1s")}));
    w.run("upgrade t").exits(1).says("was rolled back");
    assert_eq!(w.agent("upgrade t", 0)["health_due"], false);
    assert_eq!(w.config()["default_model"], "better");
}

#[test]
fn every_rejected_release_is_remembered() {
    let w = installed();
    for model in ["first", "second"] {
        ship_model(&w, model);
        w.ok("upgrade t");
        w.ok("rollback t --reject");
    }
    for model in ["first", "second"] {
        ship_model(&w, model);
        assert_eq!(w.agent("upgrade t", 3)["action"], "rejected");
    }
}

#[test]
fn a_pass_by_a_runtime_that_was_not_reloaded_does_not_count() {
    let w = before_a_bad_release("! tail -n 1 log | grep typo");
    w.write("down", "");
    w.run("upgrade t").exits(1).says("the reload command");
    assert_output!(w.run("status --exit-code"), @r"
    exit: 3
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      1        behind  reload due, health due

    next: agent upgrade t
    ");
    std::fs::remove_file(w.path("down")).unwrap();
    w.run("upgrade t").exits(1).says("rolled back");
    assert_eq!(w.read("log"), "typo\ngood\n");
}

#[test]
fn a_reload_that_fails_after_the_rollback_is_told_apart() {
    let w = before_a_bad_release("touch down; false");
    assert_output!(w.run("upgrade t"), @r#"
    exit: 1
    --- stdout
    t: rolled back (the release was not healthy)
      clean-apply     manifest.json:agent.agent_config.default_model
                      "typo" -> "good"
    --- stderr
    error: t: the health command (`sh`) failed: it ended with exit status: 1
      the upgrade was rolled back, and its release is rejected
      but the runtime may still run it, since the reload command (`sh`) failed: it ended with exit status: 1; the files are in place
    hint: correct that, then run `agent upgrade t`, which finishes going back
    "#);
    assert_eq!(w.config()["default_model"], "good");
    std::fs::remove_file(w.path("down")).unwrap();
    assert_eq!(w.agent("upgrade t", 3)["reload_due"], false);
    assert_eq!(w.read("log"), "typo\ngood\n");
}

#[test]
fn a_release_that_the_operator_rejects_comes_back_only_on_retry() {
    let w = installed();
    ship_model(&w, "better");
    w.ok("upgrade t");
    assert_output!(w.run("rollback t --reject"), @r#"
    exit: 0
    --- stdout
    t: undid and rejected upgrade 2: 1 applied
      clean-apply     manifest.json:agent.agent_config.default_model
                      "better" -> "good"
    --- stderr
    hint: a new release is tried by itself; for this one: agent upgrade t --retry
    "#);
    w.ok(&format!("set t {CONFIG}turns 5"));
    w.run("upgrade t").exits(3);
    w.run("upgrade t --dry-run").exits(3);
    assert_output!(w.run("rollback t --reject"), @r"
    exit: 1
    --- stderr
    error: `t` has no upgrade left to roll back and reject
    hint: `agent history t` shows what is kept
    ");
    assert_eq!(w.config(), json!({"default_model": "good", "turns": 5}));
    w.ok("upgrade t --retry");
    assert_eq!(w.config()["default_model"], "better");
    assert_eq!(w.agent("status t", 0)["rejected"], false);
}

#[test]
fn rejecting_keeps_a_later_set_and_undoing_that_does_not_bring_the_release_back() {
    let w = installed();
    ship_model(&w, "typo");
    w.ok("upgrade t");
    w.ok(&format!("set t {CONFIG}turns 5"));
    w.ok("rollback t --reject");
    assert_eq!(w.config(), json!({"default_model": "good", "turns": 5}));
    w.ok("rollback t");
    assert_eq!(w.config(), json!({"default_model": "good", "turns": 1}));
    let status = w.agent("status t", 0);
    assert_eq!(
        (&status["drift"], &status["rejected"]),
        (&json!("behind"), &json!(true))
    );
}

#[test]
fn in_a_project_the_lock_goes_back_too_and_shares_the_rejection() {
    let w = World::new();
    w.write("repo/b/SKILL.md", "---\nname: t\n---\nGood.\n");
    let run = |line: &str| Run::of(w.command(line).current_dir(w.path("repo")));
    run("init").exits(0);
    run("install ./b").exits(0);
    let lock = w.read("repo/agent-bundles.lock");
    configure(&w, json!({"health": health("false", "1ms")}));
    w.write("repo/b/SKILL.md", "---\nname: t\n---\nBad.\n");
    run("upgrade t").exits(1).says("was rolled back");
    run("upgrade t").exits(3);
    assert!(w.read("repo/agents/t/SKILL.md").contains("Good."));
    let with_rejection = w.read("repo/agent-bundles.lock");
    let is_rejection = |line: &&str| {
        ["rejected:", "- files:", "modules:"]
            .iter()
            .any(|key| line.trim().starts_with(key))
    };
    let others = with_rejection.lines().filter(|line| !is_rejection(line));
    assert!(others.eq(lock.lines()), "{with_rejection}");

    // A teammate's home has no health command, and has never seen that release.
    std::fs::remove_dir_all(w.path("home")).unwrap();
    run("upgrade t").exits(3).prints("was rejected");
}

#[test]
fn hints_keep_another_source_and_a_rejection_outlives_other_upgrades() {
    let w = installed();
    configure(&w, json!({"health": health(NO_TYPO, "1s")}));
    let typo = w.read("bundles/t/manifest.json").replace("good", "typo");
    w.write("next/manifest.json", typo);
    w.write("next/run.sh", "true\n");
    let next = format!("{} --slug t", w.path("next").display());
    w.run("upgrade ./next --hold-risky")
        .exits(3)
        .prints(&format!("agent diff {next} --out"));
    w.run("upgrade ./next")
        .exits(1)
        .says(&format!("agent upgrade {next} --retry"));
    ship_model(&w, "better");
    w.ok("upgrade t");
    assert_eq!(w.agent("upgrade ./next", 3)["action"], "rejected");
}

#[test]
fn undoing_a_retry_rejects_the_release_as_before() {
    let w = installed();
    ship_model(&w, "typo");
    for line in [
        "upgrade t",
        "rollback t --reject",
        "upgrade t --retry",
        "rollback t",
    ] {
        w.ok(line);
    }
    assert_eq!(w.agent("upgrade t", 3)["action"], "rejected");
}
