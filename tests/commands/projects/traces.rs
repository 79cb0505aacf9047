//! What git does to a project's agents is no edit.

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::support::{World, addresses};

const SCRIPT: &str = "agents/pdf/run.py";

fn release_script(world: &World, text: &str) {
    world.commit("remotes/skills", &[("pdf/run.py", text)]);
}

/// A project that commits its lock, and not the files of its skill.
fn with_ignored_skill(world: &World) -> Checkout<'_> {
    world.release_skill("pdf", "Old way.", "Ten.");
    release_script(world, "x = 1\n");
    let lead = Checkout::init(world, "lead");
    lead.write(".gitignore", "agents/\n");
    lead.ok(&format!("install {}", source("pdf")));
    lead.commit();
    lead
}

#[test]
fn a_file_that_was_never_committed_is_missing_and_one_that_was_deleted_stays_away() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    release_script(&world, "x = 1\n");
    lead.ok("upgrade pdf");
    lead.git("commit -qam upgrade");
    let mate = lead.clone_as("mate");
    assert_eq!(mate.drift("pdf"), "behind");
    mate.ok("diff pdf --explain")
        .prints("found: git does not carry these");
    mate.ok("sync").prints("restored 1 file");
    assert_eq!(mate.read(SCRIPT), "x = 1\n");
    assert_eq!(mate.git("diff"), "");

    mate.commit();
    mate.git(&format!("rm -q {SCRIPT}"));
    mate.commit();
    let third = mate.clone_as("third");
    third.ok("sync");
    assert_eq!(third.drift("pdf"), "local");
    third.ok("upgrade pdf");
    third.assert_clean();
}

#[test]
fn a_deletion_that_git_never_saw_is_kept_by_the_lock() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    release_script(&world, "x = 1\n");
    lead.ok("upgrade pdf");
    world.remove(&format!("lead/{SCRIPT}"));
    lead.run("status --exit-code")
        .exits(3)
        .says("only the lock can tell");
    assert_eq!(lead.agent("upgrade pdf", 0)["drift"], "local");
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.ok("sync");
    mate.assert_clean();
    assert_eq!(mate.drift("pdf"), "local");
}

#[test]
fn a_project_that_commits_only_its_lock_upgrades_every_clone() {
    let world = World::with_remotes();
    let lead = with_ignored_skill(&world);
    lead.replace(PDF, "Ten.", "Twenty.");
    let mate = lead.clone_as("mate");
    mate.ok("sync");

    world.remove("remotes/skills/pdf/run.py");
    for (usage, limit) in [("Second way.", "Ten."), ("Third way.", "Fifteen.")] {
        world.release_skill("pdf", usage, limit);
        mate.ok("upgrade pdf");
        mate.commit();
        lead.pull(&mate);
        assert_ne!(lead.drift("pdf"), "local");
    }
    world.release_skill("pdf", "Not locked.", "Fifteen.");
    lead.ok("sync");
    assert_eq!(lead.read(PDF), skill("pdf", "Third way.", "Twenty."));
    assert!(!world.path("lead").join(SCRIPT).exists());
    lead.ok("resolve pdf SKILL.md#limit --keep-local");
    assert_eq!(
        lead.read(LOCK)
            .replace("    confirmed:\n    - SKILL.md#limit\n", ""),
        mate.read(LOCK)
    );
}

#[test]
fn a_discarded_upgrade_is_asked_about_once_for_the_whole_team() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.git("restore agents");
    assert_eq!(lead.drift("pdf"), "conflict");
    lead.commit();

    let mate = lead.clone_as("mate");
    let asked = mate.agent("upgrade pdf", 3);
    assert_eq!(addresses(&asked, "conflict"), ["SKILL.md#use"]);
    mate.ok("resolve pdf --all --keep-local");
    mate.commit();
    lead.pull(&mate);
    for clone in [&lead, &mate, &mate.clone_as("third")] {
        assert_eq!(clone.agent("upgrade pdf", 0)["drift"], "local");
        assert_eq!(clone.read(PDF), skill("pdf", "Old way.", "Twenty."));
        clone.assert_clean();
    }
}

#[test]
fn a_later_release_that_is_in_the_files_can_be_part_of_installed_in_the_lock() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.write(PDF, skill("pdf", "Second way.", "Twenty."));
    world.release_skill("pdf", "Third way.", "Fifteen.");
    let upgraded = lead.agent("upgrade pdf", 3);
    assert_eq!(addresses(&upgraded, "conflict"), ["SKILL.md#limit"]);
    assert_eq!(lead.read(PDF), skill("pdf", "Third way.", "Twenty."));
    lead.commit();
    lead.clone_as("mate").ok("resolve pdf --all --take-target");
    lead.ok("doctor");
}

#[test]
fn sync_brings_a_missing_agent_back_as_it_was_committed() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.remove_folder("agents/pdf");
    lead.ok("sync").prints("as committed");
    lead.assert_clean();
}

/// A project whose own bundle `pdf` is installed and edited.
fn with_own_bundle(world: &World) -> Checkout<'_> {
    let lead = Checkout::init(world, "lead");
    lead.write("bundles/pdf/SKILL.md", skill("pdf", "Old way.", "Ten."));
    lead.ok("install ./bundles/pdf");
    lead.replace(PDF, "Ten.", "Twenty.");
    lead.commit();
    lead
}

#[test]
fn a_projects_own_bundle_has_one_digest_whatever_the_line_ends() {
    let world = World::with_remotes();
    with_own_bundle(&world);
    world.git(".", "clone -q -c core.autocrlf=true lead crlf");
    let crlf = Checkout::at(&world, "crlf");
    assert!(crlf.read("bundles/pdf/SKILL.md").contains("\r\n"));
    crlf.ok("upgrade --all");
    crlf.assert_clean();

    crlf.replace("bundles/pdf/SKILL.md", "Old way.", "Second way.");
    crlf.ok("upgrade --all");
    crlf.commit();
    let mate = crlf.clone_as("mate");
    assert_eq!(mate.agent("upgrade pdf", 0)["drift"], "local");
    mate.assert_clean();
}

#[test]
fn a_clone_finds_the_locked_release_of_an_own_bundle_that_has_moved_on() {
    let world = World::with_remotes();
    let lead = with_own_bundle(&world);
    lead.replace("bundles/pdf/SKILL.md", "Ten.", "Twenty.");
    lead.write("bundles/pdf/new.txt", "New.\n");
    lead.commit();
    assert_eq!(lead.clone_as("mate").drift("pdf"), "behind");
}

#[test]
fn a_shallow_clone_does_not_lock_its_guess_that_a_file_was_deleted() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    release_script(&world, "x = 1\n");
    lead.ok("upgrade pdf");
    lead.git("commit -qam upgrade");
    world.git(
        ".",
        &format!(
            "clone -q --depth 1 file://{} nightly",
            world.path("lead").display()
        ),
    );
    let nightly = Checkout::at(&world, "nightly");
    world.release_skill("pdf", "Second way.", "Ten.");
    nightly.ok("upgrade pdf");
    nightly.commit();
    lead.pull(&nightly);
    let mate = lead.clone_as("mate");
    mate.ok("sync");
    assert_eq!(mate.read(SCRIPT), "x = 1\n");
}

#[test]
fn ignored_files_follow_the_lock_back_and_a_private_deletion_stays_out_of_it() {
    let world = World::with_remotes();
    let lead = with_ignored_skill(&world);
    world.remove(&format!("lead/{SCRIPT}"));
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    assert!(!lead.read(LOCK).contains("run.py"));
    lead.commit();

    lead.git("revert --no-edit HEAD");
    for _ in 0..2 {
        assert_eq!(lead.drift("pdf"), "behind");
        lead.ok("sync");
        assert_eq!(lead.read(PDF), skill("pdf", "Old way.", "Ten."));
        lead.ok("rollback pdf");
        assert_eq!(lead.read(PDF), skill("pdf", "Second way.", "Ten."));
    }
    assert!(!world.path("lead").join(SCRIPT).exists());
}
