//! `status --format prometheus`. The checks in tests/tools read it with Prometheus's own parser.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::World;

#[test]
fn drift_has_a_start_time_until_it_is_gone() {
    let world = World::new();
    world.ship(json!({"turns": 1}));
    world.ok("install bundles/t");
    world.ship(json!({"turns": 2}));
    let since = world.agent("status", 0)["drift_since"].as_i64().unwrap();
    world
        .ok("status --format prometheus")
        .prints("agent_bundles_drift{agent=\"t\",state=\"behind\"} 1\n")
        .prints(&format!(
            "agent_bundles_drift_since_timestamp_seconds{{agent=\"t\"}} {since}\n"
        ));
    world.ok("upgrade t");
    let figures = world
        .ok("status --format prometheus")
        .prints("state=\"behind\"} 0\n")
        .stdout;
    assert!(!figures.contains("since_timestamp_seconds{"), "{figures}");
}

#[test]
fn a_version_stays_inside_its_label() {
    let world = World::new();
    world.write(
        "bundles/t/manifest.json",
        json!({"bundle_slug": "t", "bundle_version": "\\\"} 1\nx 1"}).to_string(),
    );
    world.ok("install bundles/t");
    assert_output!(world.run("status --format prometheus"), @r#"
    exit: 0
    --- stdout
    # HELP agent_bundles_info An agent's bundle and versions.
    # TYPE agent_bundles_info gauge
    agent_bundles_info{agent="t",bundle="t",installed_version="\\\"} 1\\nx 1",target_version="\\\"} 1\\nx 1"} 1
    # HELP agent_bundles_source_info An agent's source, and the commit or digest that it is at.
    # TYPE agent_bundles_source_info gauge
    agent_bundles_source_info{agent="t",source="[ROOT]/bundles/t",revision="[HASH]"} 1
    # HELP agent_bundles_drift 1 for the drift that an agent has, 0 for the others.
    # TYPE agent_bundles_drift gauge
    agent_bundles_drift{agent="t",state="missing"} 0
    agent_bundles_drift{agent="t",state="conflict"} 0
    agent_bundles_drift{agent="t",state="behind"} 0
    agent_bundles_drift{agent="t",state="unknown"} 0
    agent_bundles_drift{agent="t",state="local"} 0
    agent_bundles_drift{agent="t",state="none"} 1
    # HELP agent_bundles_drift_since_timestamp_seconds When an agent was first seen to be missing, in conflict or behind.
    # TYPE agent_bundles_drift_since_timestamp_seconds gauge
    # HELP agent_bundles_changes Fields that are not in sync, by class.
    # TYPE agent_bundles_changes gauge
    agent_bundles_changes{agent="t",class="clean-apply"} 0
    agent_bundles_changes{agent="t",class="preserve-local"} 0
    agent_bundles_changes{agent="t",class="conflict"} 0
    # HELP agent_bundles_open_conflicts Conflicts that wait for a person.
    # TYPE agent_bundles_open_conflicts gauge
    agent_bundles_open_conflicts{agent="t"} 0
    # HELP agent_bundles_conflict_since_timestamp_seconds When an agent's oldest conflict was opened, or first seen.
    # TYPE agent_bundles_conflict_since_timestamp_seconds gauge
    # HELP agent_bundles_check_success 0 if something about an agent could not be checked.
    # TYPE agent_bundles_check_success gauge
    agent_bundles_check_success{agent="t"} 1
    # HELP agent_bundles_pinned 1 if upgrade --all skips an agent.
    # TYPE agent_bundles_pinned gauge
    agent_bundles_pinned{agent="t"} 0
    # HELP agent_bundles_reload_due 1 if an agent has changed and its reload command has not succeeded since.
    # TYPE agent_bundles_reload_due gauge
    agent_bundles_reload_due{agent="t"} 0
    # HELP agent_bundles_risks Risky changes that an upgrade would bring, by risk.
    # TYPE agent_bundles_risks gauge
    agent_bundles_risks{agent="t",risk="runs-code"} 0
    agent_bundles_risks{agent="t",risk="widens-access"} 0
    agent_bundles_risks{agent="t",risk="new-source"} 0
    agent_bundles_risks{agent="t",risk="hidden-text"} 0
    agent_bundles_risks{agent="t",risk="unknown-setting"} 0
    # HELP agent_bundles_held 1 if a risky upgrade waits for approval.
    # TYPE agent_bundles_held gauge
    agent_bundles_held{agent="t"} 0
    # HELP agent_bundles_rejected 1 if the target is a release that was rolled back and is not tried again.
    # TYPE agent_bundles_rejected gauge
    agent_bundles_rejected{agent="t"} 0
    # HELP agent_bundles_health_due 1 if the last upgrade has neither passed the health command nor been rolled back.
    # TYPE agent_bundles_health_due gauge
    agent_bundles_health_due{agent="t"} 0
    # HELP agent_bundles_lost_overrides Overrides and own files that were seen before, and are gone.
    # TYPE agent_bundles_lost_overrides gauge
    agent_bundles_lost_overrides{agent="t"} 0
    # HELP agent_bundles_undelivered 1 for each change that has not arrived in the runtime that holds an agent.
    # TYPE agent_bundles_undelivered gauge
    # HELP agent_bundles_last_check_timestamp_seconds When these figures were taken.
    # TYPE agent_bundles_last_check_timestamp_seconds gauge
    agent_bundles_last_check_timestamp_seconds [TIME]
    "#);
}

#[test]
fn a_report_format_on_another_command_is_refused_before_any_work() {
    let world = World::new();
    world.ship(json!({}));
    assert_output!(world.run("install bundles/t --format prometheus"), @r"
    exit: 2
    --- stderr
    error: only `agent status` has the format prometheus
    ");
    assert_output!(world.run("install bundles/t --format markdown"), @r"
    exit: 2
    --- stderr
    error: only `agent diff` has the format markdown
    ");
    assert!(!world.live("t").exists());
}
