//! A project's agents that are one file.

use std::fs;

use super::team::{Checkout, LOCK};
use crate::support::World;

const SOURCE: &str = "git+https://example.com/house#subdirectory=AGENTS.md";

fn rules(style: &str, tests: &str) -> String {
    format!("# Style\n\nBe {style} in all that you write.\n\n# Tests\n\nRun them {tests}.\n")
}

#[test]
fn a_file_at_the_top_or_in_the_usual_place_works_in_every_clone() {
    for (flags, live) in [
        ("--into CLAUDE.md", "CLAUDE.md"),
        ("", "agents/house/AGENTS.md"),
    ] {
        let world = World::with_remotes();
        world.commit("remotes/house", &[("AGENTS.md", &rules("brief", "once"))]);
        let lead = Checkout::init(&world, "lead");
        world.write("lead/main.go", "package main\n");
        lead.ok(&format!("install {SOURCE} --slug house {flags}"));
        assert!(world.read(&format!("lead/{LOCK}")).contains(live));
        lead.replace(live, "brief", "kind");
        lead.commit();

        let mate = lead.clone_as("mate");
        let file = format!("mate/{live}");
        fs::remove_file(world.path(&file)).unwrap();
        mate.ok("sync");
        assert_eq!(world.read(&file), rules("kind", "once"));
        world.commit("remotes/house", &[("AGENTS.md", &rules("brief", "twice"))]);
        mate.ok("upgrade --all");
        assert_eq!(world.read(&file), rules("kind", "twice"));
        mate.ok("rollback house");
        assert_eq!(world.git("mate", "status --porcelain"), "");
        mate.ok("uninstall house --purge --yes");
        assert!(!world.path(&file).exists() && world.path("mate/main.go").exists());
    }
}

#[test]
fn a_file_that_git_ignores_follows_the_lock() {
    let world = World::with_remotes();
    world.commit("remotes/house", &[("AGENTS.md", &rules("brief", "once"))]);
    let lead = Checkout::init(&world, "lead");
    world.write("lead/.gitignore", "CLAUDE.md\n");
    lead.ok(&format!("install {SOURCE} --into CLAUDE.md"));
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.ok("sync");
    world.commit("remotes/house", &[("AGENTS.md", &rules("brief", "twice"))]);
    lead.ok("upgrade --all");
    lead.commit();
    mate.pull(&lead);
    mate.ok("sync");
    assert_eq!(world.read("mate/CLAUDE.md"), rules("brief", "twice"));
}

#[test]
fn a_file_moves_in_from_the_home_under_its_name() {
    let world = World::with_remotes();
    world.commit(
        "remotes/house",
        &[("commands/ship.md", &rules("brief", "once"))],
    );
    let lead = Checkout::init(&world, "lead");
    lead.ok(
        "install git+https://example.com/house#subdirectory=commands/ship.md --for claude --global",
    );
    world.write("user/.claude/commands/ship.md", rules("kind", "once"));
    lead.run("adopt ship --from-home --into other.md")
        .exits(1)
        .says("is the file ship.md");
    lead.ok("adopt ship --from-home");
    assert_eq!(
        world.read("lead/.claude/commands/ship.md"),
        rules("kind", "once")
    );
    assert!(!world.path("user/.claude/commands/ship.md").exists());
}
