//! `--hold-risky`, and approval.

use serde_json::json;

use super::configure;
use super::risks::risky_plugin;
use crate::snapshot::assert_output;
use crate::support::{manifest, tree};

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
