//! The three-way rule from `status` through `diff` to `upgrade`.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{CONFIG, World, addresses, manifest, tree};

fn installed(config: serde_json::Value) -> World {
    let w = World::new();
    w.ship(config);
    w.ok("install bundles/t");
    w
}

#[test]
fn a_model_bump_with_no_new_version_is_drift_and_arrives() {
    let w = installed(json!({"default_model": "small"}));
    w.ship(json!({"default_model": "large"}));
    let status = w.agent("status t --exit-code", 3);
    assert_eq!(
        (&status["drift"], &status["has_manifest_drift"]),
        (&json!("behind"), &json!(true))
    );
    let row = json!({"key": "default_model", "class": "clean-apply", "installed": "small", "live": "small", "manifest": "large"});
    assert_eq!(
        status["manifest"],
        json!({"bundle_version": {"installed": "1", "manifest": "1", "drift": false}, "config_drift": [row]})
    );
    let done = w.agent("upgrade --all", 0);
    assert_eq!(
        (
            &done["drift"],
            &done["changed"],
            &done["counts"]["clean-apply"]
        ),
        (&json!("none"), &json!(true), &json!(1))
    );
    assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
    assert_eq!(w.agent("upgrade --all", 0)["changed"], false);
}

#[test]
fn each_field_has_its_class_and_an_absent_value_has_no_key() {
    let w = installed(json!({"theirs": 1, "ours": 1, "both": 1, "agreed": 1, "nulled": 1}));
    w.edit(json!({"theirs": 1, "ours": 2, "both": 2, "agreed": 2, "nulled": null}));
    w.ship(json!({"theirs": 3, "ours": 1, "both": 3, "agreed": 2}));
    let before = tree(&w.live("t"));
    let plan = w.agent("diff t", 0);
    let named = |keys: &[&str]| Vec::from_iter(keys.iter().map(|key| format!("{CONFIG}{key}")));
    assert_eq!(addresses(&plan, "clean-apply"), named(&["theirs"]));
    assert_eq!(addresses(&plan, "preserve-local"), named(&["ours"]));
    assert_eq!(addresses(&plan, "conflict"), named(&["both", "nulled"]));
    let nulled = plan["changes"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (nulled.get("live"), nulled.get("target")),
        (Some(&json!(null)), None)
    );
    w.run("upgrade t --dry-run").exits(3);
    assert_eq!(tree(&w.live("t")), before);
    w.run("upgrade t").exits(3);
    assert_eq!(
        w.config(),
        json!({"theirs": 3, "ours": 2, "both": 2, "agreed": 2, "nulled": null})
    );
}

#[test]
fn a_conflict_outlasts_upgrades_and_closes_by_itself() {
    let w = installed(json!({"a": 1, "b": 1, "n": 0}));
    w.edit(json!({"a": 2, "b": 2, "n": 0}));
    for n in 1..4 {
        w.ship(json!({"a": 3, "b": 3, "n": n}));
        assert_eq!(w.agent("upgrade t", 3)["counts"]["conflict"], 2);
        assert_eq!(w.config(), json!({"a": 2, "b": 2, "n": n}));
    }
    w.edit(json!({"a": 3, "b": 2, "n": 3}));
    w.ship(json!({"a": 3, "b": 1, "n": 3}));
    assert_eq!(w.agent("upgrade t", 0)["drift"], "local");
    w.ship(json!({"a": 4, "b": 1, "n": 3}));
    w.ok("upgrade t");
    assert_eq!(w.config(), json!({"a": 4, "b": 2, "n": 3}));
}

#[test]
fn a_merge_needs_neither_the_old_release_nor_the_cache() {
    let w = installed(json!({"a": 1, "b": 1}));
    w.edit(json!({"a": 2, "b": 1}));
    w.ship(json!({"a": 1, "b": 2}));
    std::fs::remove_dir_all(w.path("home/cache")).unwrap();
    w.ok("upgrade t");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn what_a_host_does_to_the_layout_is_no_drift() {
    let w = installed(json!({"a": 1, "b": 1}));
    let saved = r#"{"included":{},"agent":{"agent_config":{"b":1.0,"a":1},"slug":"t"},"bundle_version":"1","bundle_slug":"t","schema_version":1}"#;
    w.write("home/agents/t/manifest.json", saved);
    assert_eq!(w.drift("t"), "none");
    w.ship(json!({"a": 5, "b": 1}));
    w.ok("upgrade t");
    assert_eq!(
        w.read("home/agents/t/manifest.json"),
        saved.replace(r#""a":1"#, r#""a":5"#)
    );
}

#[test]
fn a_live_file_that_does_not_parse_is_unknown_and_then_a_conflict() {
    let w = installed(json!({"a": 1}));
    w.write("home/agents/t/manifest.json", "{\n  \"a\": oops\n}\n");
    assert_output!(w.run("status t"), @r"
    exit: 1
    --- stdout
    AGENT  VERSION  DRIFT    CHANGES
    t      1        unknown  not fully checked
    --- stderr
    warning: t: manifest.json cannot be checked: line 2, column 8: Unexpected word
    ");
    w.ship(json!({"a": 2}));
    let conflict = &w.agent("upgrade t", 3)["changes"][0];
    assert_eq!(
        (&conflict["address"], &conflict["reason"]),
        (&json!("manifest.json"), &json!("live-unparsable"))
    );
    assert!(
        conflict["detail"]
            .as_str()
            .unwrap()
            .starts_with("line 2, column 8")
    );
    assert_eq!(
        w.read("home/agents/t/manifest.json"),
        "{\n  \"a\": oops\n}\n"
    );
}

#[test]
fn a_half_deployed_target_is_an_error_and_never_a_deletion() {
    let w = World::new();
    w.write("b/manifest.yaml", "agent: t\nskills:\n  - a.md\n");
    w.write("b/skills/a.md", "x\n");
    w.ok("install ./b");
    let before = tree(&w.live("t"));
    for (lost, words) in [
        ("b/skills/a.md", "still lists on line 3"),
        ("b/manifest.yaml", "it is empty"),
    ] {
        std::fs::remove_file(w.path(lost)).unwrap();
        w.run("upgrade t")
            .exits(1)
            .says("half deployed")
            .says(words);
        assert_eq!(
            (tree(&w.live("t")), w.drift("t")),
            (before.clone(), "unknown".to_owned())
        );
    }
    w.write("b/README.md", "x\n");
    assert_output!(w.run("upgrade t"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the bundle at [ROOT]/b is half deployed: it has no manifest.yaml that makes it a bundle of the kind aware; nothing was changed
    hint: finish or repair its deploy, give `agent upgrade` the path that it has now, or uninstall it
    ");
    w.write("b/manifest.yaml", "agent: renamed\nskills: []\n");
    assert_output!(w.run("upgrade t"), @r#"
    exit: 0
    --- stdout
    t: upgraded (4 applied)
      clean-apply     README.md  added
      clean-apply     manifest.yaml:agent  "t" -> "renamed"
      clean-apply     manifest.yaml:skills  ["a.md"] -> []
      clean-apply     skills/a.md  removed
    --- stderr
    warning: t: the bundle at [ROOT]/b is now called `renamed`; it was `t`
    "#);
    assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
}

#[test]
fn a_failure_beats_a_conflict_and_stops_no_other_agent() {
    let w = installed(json!({"a": 1, "b": 1}));
    w.write("other/manifest.json", manifest("other", json!({})));
    w.ok("install ./other");
    w.write("other/manifest.json", "{\"bundle_slug\": ");
    w.edit(json!({"a": 2, "b": 1}));
    w.ship(json!({"a": 3, "b": 2}));
    assert_output!(w.run("upgrade --all"), @r"
    exit: 1
    --- stdout
    other: failed
    t: upgraded (1 conflict, 1 applied)
      conflict        manifest.json:agent.agent_config.a  yours 2, bundle 3
      clean-apply     manifest.json:agent.agent_config.b  1 -> 2

    next: agent resolve t
    --- stderr
    error: other: [ROOT]/other/manifest.json, line 1, column 17: Expected value after colon in object property; nothing was changed
    hint: correct the file there
    ");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn a_missing_live_directory_is_reported_and_reset_restores_it() {
    let w = installed(json!({"a": 1}));
    std::fs::remove_dir_all(w.live("t")).unwrap();
    assert_eq!(w.agent("status --exit-code", 3)["drift"], "missing");
    assert_output!(w.run("upgrade t"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the live directory [ROOT]/home/agents/t is gone; nothing was changed
    hint: `agent reset t` restores it from the ledger; `agent uninstall t` forgets it
    ");
    w.ok("reset t");
    assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
}

#[test]
fn one_line_serves_the_first_deploy_and_every_later_one() {
    let w = World::new();
    for (line, slug) in [
        ("upgrade bundles/t --install", "t"),
        ("upgrade bundles/t --install --slug u --into srv", "u"),
    ] {
        for (k, action) in [(1, "installed"), (2, "upgraded"), (2, "unchanged")] {
            w.ship(json!({"k": k}));
            let done = w.agent(line, 0);
            assert_eq!(
                (&done["slug"], &done["action"]),
                (&json!(slug), &json!(action))
            );
        }
    }
    w.write("bundles/new/manifest.json", manifest("new", json!({})));
    w.ok("registry add bundles");
    assert_output!(w.run("upgrade new"), @r"
    exit: 1
    --- stderr
    error: `new` is not installed
    hint: agent install new
    ");
    assert_output!(w.run("upgrade --all --install"), @r"
    exit: 0
    --- stdout
    new: installed (version 1, 1 file)
    2 other agents are up to date.
    ");
}

#[test]
fn a_saved_plan_is_applied_only_while_nothing_has_moved() {
    let w = installed(json!({"a": 1, "b": 1}));
    w.ship(json!({"a": 2, "b": 1}));
    w.ok("diff t --out plan.json");
    w.edit(json!({"a": 1, "b": 9}));
    assert_output!(w.run("apply plan.json"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the plan is stale: a live file has changed since it was made; nothing was changed
    hint: review a new one: agent diff t
    ");
    w.ok("diff t --out plan.json");
    w.ship(json!({"a": 3, "b": 1}));
    assert_output!(w.run("apply plan.json"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the plan is stale: the bundle has changed since it was made; nothing was changed
    hint: review a new one: agent diff t
    ");
    assert_eq!(w.config(), json!({"a": 1, "b": 9}));
    w.ok("diff --all --out plan.json");
    w.ok("apply plan.json");
    assert_eq!(w.config(), json!({"a": 3, "b": 9}));
    assert_output!(w.run("apply plan.json"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the plan is stale: the agent has been upgraded or changed since it was made; nothing was changed
    hint: review a new one: agent diff t
    ");
    assert_output!(w.run("apply bundles/t/manifest.json"), @r"
    exit: 1
    --- stderr
    error: bundles/t/manifest.json is not a plan that this version can apply: missing field `plan` at line 13 column 1
    hint: make one with `agent diff SLUG --out PLAN`
    ");
}

#[test]
fn rebase_previews_what_upgrade_then_writes() {
    let w = installed(json!({"a": 1, "b": 1}));
    w.edit(json!({"a": 2, "b": 1}));
    w.ship(json!({"a": 1, "b": 2}));
    w.write("bundles/t/new.md", "x\n");
    assert_eq!(
        w.agent("rebase t", 0)["previews"].as_array().unwrap().len(),
        1
    );
    let preview = w.ok("rebase bundles/t --artifact manifest.json").stdout;
    assert_eq!(w.config(), json!({"a": 2, "b": 1}));
    w.ok("upgrade t");
    assert_eq!(preview, w.read("home/agents/t/manifest.json"));
}

#[test]
fn a_lost_file_is_missed_in_any_list_of_the_manifest() {
    let w = World::new();
    w.write(
        "b/manifest.json",
        r#"{"bundle_slug": "t", "included": {"tool_policies": ["safe"]}}"#,
    );
    w.write("b/tool-policies/safe.json", "{}");
    w.ok("install ./b");
    std::fs::remove_file(w.path("b/tool-policies/safe.json")).unwrap();
    assert_output!(w.run("upgrade t"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: the bundle at [ROOT]/b is half deployed: it lacks tool-policies/safe.json, which manifest.json still lists on line 1; nothing was changed
    hint: finish or repair its deploy, give `agent upgrade` the path that it has now, or uninstall it
    ");
}
