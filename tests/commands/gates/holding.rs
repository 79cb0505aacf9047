//! `--hold-risky`, and approval.

use serde_json::json;

use super::configure;
use super::risks::risky_plugin;
use crate::snapshot::assert_output;
use crate::support::{World, manifest, tree};

#[test]
fn a_held_agent_stays_whole_while_the_others_go_on() {
    let w = risky_plugin();
    w.write("u/manifest.json", manifest("u", json!({"k": 1})));
    w.ok("install ./u");
    w.write("u/manifest.json", manifest("u", json!({"k": 2})));
    let before = tree(&w.live("t"));
    assert_eq!(w.agent("upgrade t --hold-risky --dry-run", 3)["held"], true);
    assert_eq!(w.agent("status t", 0)["held"], false);
    assert_output!(w.run("upgrade --all --hold-risky --yes"), @r"
    exit: 3
    --- stdout
    t: held (4 to apply, 3 risky)
    Read first:
      hidden-text    characters  z.md
      runs-code      hook        hooks/hooks.json
      widens-access  grant       skills/s/SKILL.md
    u: upgraded (1 applied)
      clean-apply     manifest.json:agent.agent_config.k  1 -> 2

    next: agent diff t --out plan.json
    ");
    assert_eq!(tree(&w.live("t")), before);
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      -        behind  4 to apply, 3 risky, held
    u      1        none

    next: agent diff t --out plan.json
    ");
    w.ok("status --format prometheus")
        .prints("agent_bundles_held{agent=\"t\"} 1\n");
    w.ok("upgrade t");
    assert_eq!(w.agent("status t", 0)["held"], false);
}

#[test]
fn a_saved_plan_is_the_approval_of_that_release_alone() {
    let w = risky_plugin();
    configure(&w, json!({"hold_risky": true}));
    assert_eq!(w.agent("status t", 0)["held"], true);
    w.run("upgrade t").exits(3);
    w.ok("diff t --out plan.json");
    w.write("p/late.sh", "true\n");
    w.run("apply plan.json")
        .exits(1)
        .says("the bundle has changed");
    w.ok("diff t --out plan.json");
    w.ok("apply plan.json");
    assert_eq!(tree(&w.live("t")), tree(&w.path("p")));
}

#[test]
fn an_agents_own_setting_wins_and_the_flag_wins_over_that() {
    let w = risky_plugin();
    configure(
        &w,
        json!({"hold_risky": true, "agents": {"t": {"hold_risky": false}}}),
    );
    w.run("upgrade t --hold-risky").exits(3);
    w.ok("upgrade t");
}

#[test]
fn a_modules_new_commit_is_held_but_not_the_operators_own_choice_of_a_ref() {
    let w = World::new();
    configure(&w, json!({"hold_risky": true}));
    let address = format!("git+file://{}", w.path("m").display());
    let bundle = |at: &str| {
        format!("bundle: {{name: t}}\ntools: [{{module: m, source: '{address}@{at}'}}]\n")
    };
    let code = || w.read("home/modules/t/m/code.py");
    w.commit("m", &[("code.py", "1")]);
    w.git("m", "branch other");
    w.write("b/bundle.yaml", bundle("main"));
    w.ok("install ./b");
    w.ok("upgrade t");

    w.commit("m", &[("code.py", "2")]);
    let risks = json!([{"address": "module m", "risk": "runs-code", "hazard": "module"}]);
    assert_eq!(w.agent("upgrade t", 3)["risks"], risks);
    assert_eq!(code(), "1");
    w.ok("diff t --out plan.json");
    w.ok("apply plan.json");
    assert_eq!(code(), "2");

    w.write("b/bundle.yaml", bundle("other"));
    w.run("upgrade t").exits(3).prints("1 risky");
    w.write("b/bundle.yaml", bundle("main"));
    w.write("home/agents/t/bundle.yaml", bundle("other"));
    w.ok("upgrade t");
    assert_eq!(code(), "1");
    w.git("m", "branch --force other main");
    w.run("upgrade t").exits(3);
    assert_eq!(code(), "1");
}

/// Puts a skill in the folder `all`, with a script if it is to be risky.
fn offer(w: &World, name: &str, is_risky: bool) {
    let skill = format!("---\nname: {name}\ndescription: Does {name}.\n---\nWords.\n");
    w.write(&format!("all/{name}/SKILL.md"), skill);
    if is_risky {
        w.write(&format!("all/{name}/run.sh"), "date\n");
    }
}

#[test]
fn a_risky_bundle_that_a_collection_has_gained_waits_to_be_installed_by_name() {
    for is_remote in [false, true] {
        let w = World::new();
        let publish = |release| is_remote.then(|| w.commit("all", &[("release", release)]));
        let location = match is_remote {
            true => format!("git+file://{}", w.path("all").display()),
            false => "./all".to_owned(),
        };
        offer(&w, "first", true);
        publish("1");
        w.ok(&format!("registry add {location}"));
        offer(&w, "later", true);
        offer(&w, "prose", false);
        publish("2");
        w.ok(&format!("registry add {location}"));

        let upgrade = "upgrade --all --install --hold-risky --yes";
        let dry_run = w.run(&format!("{upgrade} --dry-run"));
        dry_run.exits(3).prints("later: held");
        w.run(upgrade).exits(3).prints("next: agent install later");
        configure(&w, json!({"hold_risky": true}));
        w.run("install --all").exits(3).prints("later: held");
        let installed = ["first", "later", "prose"].map(|slug| w.live(slug).exists());
        assert_eq!(installed, [true, false, true]);
        w.ok("upgrade later --install --hold-risky");
        w.ok(upgrade);
    }
}

#[test]
fn a_drop_in_file_is_trusted_until_its_first_agent_is_installed() {
    let w = World::new();
    w.write("home/registry.d/all.yaml", "all: ../../all\n");
    offer(&w, "first", true);
    w.ok("upgrade --all --install --hold-risky");
    offer(&w, "later", true);
    w.run("upgrade --all --install --hold-risky").exits(3);
    assert!(!w.live("later").exists());
    w.ok("upgrade --all --install");
    assert!(w.live("later").exists());
}

#[test]
fn a_bundle_that_is_named_by_its_path_is_not_held() {
    let w = World::new();
    offer(&w, "first", true);
    w.ok("upgrade ./all/first --install --hold-risky");
    assert!(w.live("first").exists());
}

#[test]
fn an_unknown_setting_is_held_wherever_a_tool_would_load_the_skill() {
    let beside_another_manifest = ("bundle.yaml", "bundle: {name: t}\n", "SKILL.md");
    let in_a_plain_folder = ("notes.txt", "Words.\n", "deep/er/SKILL.md");
    for (other, text, skill) in [beside_another_manifest, in_a_plain_folder] {
        let w = World::new();
        let ship = |fields: &str| {
            w.write(
                &format!("t/{skill}"),
                format!("---\nname: t\n{fields}\n---\n"),
            );
        };
        w.write(&format!("t/{other}"), text);
        w.ok("install ./t --slug t");
        ship("description: New.");
        w.ok("upgrade t --hold-risky");
        ship("description: New.\nnot-invented-yet: true");
        w.run("upgrade t --hold-risky")
            .exits(3)
            .prints("unknown-setting");
    }
}
