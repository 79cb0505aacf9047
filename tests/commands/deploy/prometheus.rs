//! `status --format prometheus`. The checks in tests/tools read it with Prometheus's own parser.

use serde_json::json;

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
    world
        .ok("status --format prometheus")
        .prints(r#"installed_version="\\\"} 1\\nx 1","#);
}

#[test]
fn a_report_format_on_another_command_is_refused_before_any_work() {
    let world = World::new();
    world.ship(json!({}));
    world
        .run("install bundles/t --format prometheus")
        .exits(2)
        .says("only `agent status`");
    world
        .run("install bundles/t --format markdown")
        .exits(2)
        .says("only `agent diff`");
    assert!(!world.live("t").exists());
}
