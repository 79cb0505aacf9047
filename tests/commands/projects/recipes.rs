//! The scripts in examples/ that are for projects.

use super::team::{Checkout, PDF, skill};
use crate::deploy::bash;
use crate::sources::fixtures::amplifier;
use crate::support::{Run, World};

const GATE: &str = r#""$PROJECT/examples/drift-gate.sh" ../report.md"#;
const JOB: &str = r#""$PROJECT/examples/scheduled-upgrade.sh" ../plan.md"#;

fn script(checkout: &Checkout<'_>, line: &str) -> Run {
    let world = checkout.world;
    checkout.git("config user.name Test");
    checkout.git("config user.email test@example.invalid");
    let mut shell = bash(world, line);
    shell
        .current_dir(world.path(&checkout.folder))
        .env("AGENT_BUNDLES_HOME", world.path(&checkout.home));
    Run::of(&mut shell)
}

#[test]
fn the_drift_gate_checks_a_fresh_clone_with_its_modules() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.commit("remotes/m", &[("code", "one")]);
    let manifest = amplifier("t", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit("remotes/t", &[("bundle.yaml", &manifest)]);
    lead.ok("install git+https://example.com/t --for amplifier");
    lead.write(".gitignore", ".amplifier/\n");
    lead.commit();

    let runner = lead.clone_as("runner");
    script(&runner, GATE).exits(0);
    assert_eq!(runner.git("status --porcelain"), "");
    runner.remove_folder("agents/pdf");
    script(&runner, GATE).exits(3).says("lacks agents or links");
    world.commit("remotes/m", &[("code", "two")]);
    script(&lead.clone_as("next-runner"), GATE).exits(3);
    assert!(world.read("report.md").contains("| `t` | behind |"));
}

#[test]
fn the_drift_gate_fails_if_there_is_nothing_to_check() {
    let world = World::with_remotes();
    let empty = Checkout::init(&world, "empty");
    script(&empty, GATE).exits(1).says("no agent to check");
    world.remove("empty/agent-bundles.lock");
    script(&empty, GATE).exits(1).says("no agent to check");
}

#[test]
fn the_scheduled_job_leaves_a_branch_and_its_plan_only_if_something_is_new() {
    let world = World::with_remotes();
    let runner = Checkout::with_edited_skill(&world).clone_as("runner");
    world.commit("remotes/skills", &[("README.md", "Elsewhere.\n")]);
    script(&runner, JOB).exits(0).prints("up to date");
    assert!(!world.path("plan.md").exists());

    world.release_skill("pdf", "Second way.", "Fifteen.");
    script(&runner, JOB).exits(0);
    runner.assert_clean();
    assert_eq!(runner.git("branch --show-current"), "agent-upgrades");
    assert_eq!(runner.read(PDF), skill("pdf", "Second way.", "Twenty."));
    assert!(world.read("plan.md").contains("SKILL.md#limit"));
    assert_eq!(runner.clone_as("reviewer").drift("pdf"), "conflict");

    script(&runner, JOB).exits(0).prints("Nothing is new");
    world.remove("remotes");
    script(&runner, JOB).exits(1);
}
