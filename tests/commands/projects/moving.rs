//! An agent of the home moves into a project.

use super::team::{Checkout, skill, source};
use crate::snapshot::assert_output;
use crate::support::World;

#[test]
fn an_agent_moves_in_with_its_edits_its_own_files_and_its_base() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!("install {} --global --for claude", source("pdf")));
    world.write(
        "user/.claude/skills/pdf/SKILL.md",
        skill("pdf", "Old way.", "Twenty."),
    );
    world.write("user/.claude/skills/pdf/own.txt", "mine\n");
    world.release_skill("pdf", "Second way.", "Ten.");

    assert_output!(lead.run("status pdf"), @r"
    exit: 1
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    error: `pdf` is an agent of the home, not of this project
    hint: add --global; or move it here: agent adopt pdf --from-home
    ");
    assert_output!(lead.run("adopt pdf --from-home"), @r"
    exit: 0
    --- stdout
    pdf: adopted [ROOT]/lead/.claude/skills/pdf, with its base from the home
      drift: behind, 1 to apply, 1 local

    next: agent upgrade pdf
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    ");
    assert!(!world.path("user/.claude/skills/pdf").exists());
    lead.ok("list --global").prints("No agents");
    lead.commit();

    let mate = lead.clone_as("mate");
    mate.ok("upgrade pdf");
    assert_eq!(
        mate.read(".claude/skills/pdf/SKILL.md"),
        skill("pdf", "Second way.", "Twenty.")
    );
    assert_eq!(mate.read(".claude/skills/pdf/own.txt"), "mine\n");

    lead.ok("rollback pdf --global");
    assert_eq!(world.read("user/.claude/skills/pdf/own.txt"), "mine\n");
}

#[test]
fn an_agent_that_is_in_the_projects_folder_already_stays_where_it_is() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!(
        "install {} --global --into vendor/pdf",
        source("pdf")
    ));
    lead.commit();
    lead.ok("adopt pdf --from-home");
    assert_eq!(lead.git("status --porcelain"), "M agent-bundles.lock");
    assert_eq!(lead.drift("pdf"), "none");
}

#[test]
fn an_agent_that_a_lock_could_not_describe_stays_in_the_home() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.commit();
    lead.ok("install ../remotes/skills/pdf --global --slug local");
    lead.run("adopt local --from-home")
        .exits(1)
        .says("other clones would not have");

    lead.ok(&format!("install {} --global", source("pdf")));
    lead.ok("set pdf SKILL.md#limit Twenty. --global");
    world.release_skill("pdf", "Old way.", "Fifteen.");
    lead.run("upgrade pdf --global").exits(3);
    lead.run("adopt pdf --from-home")
        .exits(1)
        .says("resolve any conflicts");
    lead.assert_clean();
    assert!(world.path("lead-home/agents/local/SKILL.md").exists());
}
