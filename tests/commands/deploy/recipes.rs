//! The scripts in examples/.

use serde_json::json;

use super::{bash, shell};
use crate::support::{BINARY, Run, World};

const DEPLOY: &str = r#""$PROJECT/examples/deploy.sh" bundles"#;
const GATE: &str = r#""$PROJECT/examples/drift-gate.sh" report.md"#;
const METRICS: &str = r#""$PROJECT/examples/systemd/agent-metrics.sh" metrics/agents.prom"#;

fn deployed() -> World {
    let world = World::new();
    world.ship(json!({"turns": 1}));
    shell(&world, DEPLOY).exits(0);
    world
}

#[test]
fn the_tour_brings_the_update_and_keeps_the_edits_in_a_home_of_its_own() {
    let world = World::new();
    let tour = Run::of(bash(&world, r#""$PROJECT/examples/tour.sh""#).env("AGENT_BIN", BINARY))
        .exits(0)
        .stdout;
    let (_, end) = tour.split_once("The update has arrived").unwrap();
    assert!(
        ["\ngpt-5.5\n", "max_turns", "#opening-hours"]
            .iter()
            .all(|words| end.contains(words)),
        "{end}"
    );
    assert!(!world.path("home").exists());
}

#[test]
fn the_deploy_script_shows_a_conflict_and_fails_only_on_an_error() {
    let world = deployed();
    world.edit(json!({"turns": 2}));
    world.ship(json!({"turns": 3, "tone": "warm"}));
    shell(&world, DEPLOY).exits(0).prints("agent resolve t");
    assert_eq!(world.config(), json!({"turns": 2, "tone": "warm"}));
    world.write("bundles/t/manifest.json", "{");
    shell(&world, DEPLOY).exits(1).says("manifest.json");
}

#[test]
fn the_drift_gate_passes_an_override_and_fails_on_drift() {
    let world = deployed();
    world.edit(json!({"turns": 2}));
    shell(&world, GATE).exits(0);
    world.ship(json!({"turns": 1, "tone": "warm"}));
    shell(&world, GATE).exits(3);
    assert!(world.read("report.md").contains("| `t` | behind |"));
}

#[test]
fn the_drift_gate_fails_if_a_remote_gives_no_answer() {
    let world = World::new();
    world.commit("remote", &[("manifest.json", r#"{"bundle_slug": "t"}"#)]);
    world.ok(&format!(
        "install git+file://{}@main",
        world.path("remote").display()
    ));
    shell(&world, GATE).exits(0);
    std::fs::remove_dir_all(world.path("remote")).unwrap();
    shell(&world, GATE).exits(1);
}

#[test]
fn the_metrics_script_publishes_a_failed_check_and_never_an_empty_file() {
    let world = deployed();
    world.write("metrics/agents.prom", "");
    shell(&world, METRICS).exits(0);
    assert!(
        world
            .read("metrics/agents.prom")
            .contains("check_success{agent=\"t\"} 1")
    );
    world.write("bundles/t/manifest.json", "{");
    shell(&world, METRICS).exits(1);
    world.write("home/config.yaml", "broken: [");
    shell(&world, METRICS).exits(1);
    assert!(
        world
            .read("metrics/agents.prom")
            .contains("check_success{agent=\"t\"} 0")
    );
    assert_eq!(std::fs::read_dir(world.path("metrics")).unwrap().count(), 1);
}
