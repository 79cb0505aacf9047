//! The operator's command that sees an agent before it is written.

use serde_json::json;

use super::{configure, installed, script, ship_model};
use crate::snapshot::assert_output;
use crate::support::{CONFIG, Run, World, tree};

const NO_TYPO: &str = r#"! grep typo "$0/manifest.json""#;

#[test]
fn it_sees_the_whole_merged_agent_and_what_it_writes_is_thrown_away() {
    let w = installed();
    w.write("bundles/t/old.md", "old\n");
    w.write("bundles/t/same.md", "same\n");
    w.ok("upgrade t");
    w.edit(json!({"default_model": "good", "turns": 30}));
    w.write("home/agents/t/notes/own.md", "mine\n");
    std::fs::remove_file(w.path("bundles/t/old.md")).unwrap();
    w.write("bundles/t/new/page.md", "new\n");
    ship_model(&w, "better");
    let copy_and_spoil = r#"cp -R "$0" seen && echo "$0" > where && echo x >> "$0/same.md""#;
    configure(&w, json!({"check": script(copy_and_spoil, "{dir}")}));
    w.ok("upgrade t");
    assert_eq!(tree(&w.path("seen")), tree(&w.live("t")));
    assert_eq!(w.config(), json!({"default_model": "better", "turns": 30}));
    assert!(!std::path::Path::new(w.read("where").trim()).exists());
}

#[test]
fn a_failure_stops_an_upgrade_and_an_apply_and_is_shown() {
    let w = installed();
    configure(&w, json!({"check": script(NO_TYPO, "{dir}")}));
    ship_model(&w, "typo");
    let before = tree(&w.live("t"));
    assert_output!(w.run("upgrade t"), @r#"
    exit: 1
    --- stdout
    t: not upgraded (the check failed)
    --- stderr
    error: t: the check command (`sh`) failed: it ended with exit status: 1: "default_model": "typo",; nothing was changed
    hint: correct the bundle, or `check` in config.yaml
    "#);
    w.ok("diff t --out plan.json");
    w.run("apply plan.json").exits(1).says("typo");
    assert_eq!(
        (tree(&w.live("t")), w.drift("t")),
        (before, "behind".to_owned())
    );
    ship_model(&w, "better");
    w.ok("upgrade t");
}

#[test]
fn a_failure_stops_an_install() {
    let w = World::new();
    configure(&w, json!({"check": script(NO_TYPO, "{dir}")}));
    ship_model(&w, "typo");
    assert_output!(w.run("install bundles/t"), @r#"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the check command (`sh`) failed: it ended with exit status: 1: "default_model": "typo",; nothing was changed
    hint: correct the bundle, or `check` in config.yaml
    "#);
    w.run("upgrade bundles/t --install").exits(1);
    assert!(!w.live("t").exists());
    w.ok("list").prints("No agents");
    ship_model(&w, "good");
    w.ok("install bundles/t");
}

#[test]
fn it_runs_only_for_a_release_that_is_about_to_be_written() {
    let w = installed();
    configure(&w, json!({"check": {"command": ["false"]}}));
    w.ok("upgrade t");
    ship_model(&w, "better");
    for line in [
        "status",
        "diff t",
        "upgrade t --dry-run",
        &format!("set t {CONFIG}turns 5"),
        "rollback t",
    ] {
        w.ok(line);
    }
    configure(
        &w,
        json!({"check": {"command": ["false"]}, "agents": {"t": {"check": {"command": []}}}}),
    );
    w.ok("upgrade t");
}

#[test]
fn one_that_overruns_or_cannot_start_is_a_failure() {
    let w = installed();
    ship_model(&w, "better");
    configure(
        &w,
        json!({"check": {"command": ["sleep", "120"], "timeout": "100ms"}}),
    );
    w.run("upgrade t").exits(1).says("stopped after 100ms");
    configure(&w, json!({"check": {"command": ["./no-such-program"]}}));
    w.run("upgrade t").exits(1).says("could not be started");
    assert_eq!(w.config()["default_model"], "good");
}

#[test]
fn an_edit_that_is_made_while_it_runs_is_not_lost() {
    let w = installed();
    ship_model(&w, "better");
    let edit_once = r#"test -e edited || { touch edited; sed 's/"turns": 1/"turns": 7/' "$0/manifest.json" > x; cp x "$0/manifest.json"; }"#;
    configure(&w, json!({"check": script(edit_once, "{path}")}));
    w.run("upgrade t");
    w.ok("upgrade t");
    assert_eq!(w.config(), json!({"default_model": "better", "turns": 7}));
}

#[test]
fn it_gets_no_token_and_cannot_write_through_a_link() {
    let w = installed();
    w.write("outside/notes.md", "mine\n");
    std::os::unix::fs::symlink(w.path("outside"), w.live("t").join("linked")).unwrap();
    let mut check = script(
        r#"test -z "$SITE_TOKEN" && grep -q mine "$0/linked/notes.md" && echo "$MODE" > "$0/linked/notes.md""#,
        "{dir}",
    );
    check["env"] = json!({"MODE": "spoiled"});
    configure(
        &w,
        json!({"check": check, "network": {"tokens": {"https://example.invalid": "SITE_TOKEN"}}}),
    );
    ship_model(&w, "better");
    Run::of(w.command("upgrade t").env("SITE_TOKEN", "made-up")).exits(0);
    assert_eq!(w.read("outside/notes.md"), "mine\n");
}

#[test]
fn the_copy_that_a_killed_run_left_is_removed_by_the_next() {
    let w = installed();
    configure(
        &w,
        json!({"check": script(r#"echo "$0" > copy; kill -9 $PPID"#, "{dir}")}),
    );
    ship_model(&w, "better");
    assert_eq!(w.run("upgrade t").code, None);
    let copy = std::path::PathBuf::from(w.read("copy").trim());
    assert!(copy.starts_with(w.path("home/state")) && copy.is_dir());
    w.ok("pin t");
    assert!(!copy.exists());
}
