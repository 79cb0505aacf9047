//! What git does to a project: branches, worktrees, reverts and merges.

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::snapshot::assert_output;
use crate::support::{World, addresses};

#[test]
fn each_branch_has_its_own_base() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.git("branch older");
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.commit();
    for _ in 0..2 {
        lead.git("checkout -q older");
        let plan = lead.agent("diff pdf", 0);
        assert_eq!(addresses(&plan, "clean-apply"), ["SKILL.md#use"]);
        lead.git("checkout -q main");
        assert_eq!(lead.drift("pdf"), "local");
    }
}

#[test]
fn a_worktree_is_upgraded_by_itself() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.git("worktree add -q trees/next -b next");
    let worktree = lead.beside("lead/trees/next");
    world.release_skill("pdf", "Second way.", "Ten.");
    worktree.ok("upgrade --all");
    assert_eq!(worktree.read(PDF), skill("pdf", "Second way.", "Twenty."));
    assert_eq!(lead.git("diff"), "");
    assert_eq!(lead.drift("pdf"), "behind");
    assert_eq!(worktree.drift("pdf"), "local");
}

#[test]
fn a_reverted_upgrade_is_behind_again_and_cannot_also_be_rolled_back() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.commit();
    lead.git("revert --no-edit HEAD");
    assert_eq!(lead.drift("pdf"), "behind");
    assert_output!(lead.run("rollback pdf"), @r"
    exit: 1
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    error: git has changed the release of `pdf` since its last upgrade here; nothing was changed
    hint: undo it in git: `git log agent-bundles.lock` shows the commits, and `git revert` takes the files and the lock back together
    ");
    lead.ok("upgrade pdf");
    assert_eq!(lead.git("diff HEAD~"), "");
}

#[test]
fn git_merges_the_upgrades_of_neighbouring_agents() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pptx", "Old way.", "Ten.");
    lead.ok(&format!("install {}", source("pptx")));
    lead.commit();
    world.release_skill("pdf", "Second way.", "Fifteen.");
    world.release_skill("pptx", "Second way.", "Ten.");
    lead.git("checkout -q -b other");
    lead.ok("upgrade pptx");
    lead.ok("pin pptx");
    lead.commit();
    lead.git("checkout -q main");
    lead.run("upgrade pdf").exits(3);
    lead.commit();

    assert!(lead.merges_cleanly("other"));
    let mate = lead.clone_as("mate");
    assert_eq!(mate.drift("pdf"), "conflict");
    assert_eq!(mate.drift("pptx"), "none");
}

/// The branch `other` has the second release of `pdf` and a new agent, and `main` has the third.
fn upgraded_on_two_branches(world: &World) -> Checkout<'_> {
    let lead = Checkout::with_edited_skill(world);
    lead.git("checkout -q -b other");
    world.release_skill("pdf", "Second way.", "Ten.");
    world.release_skill("xlsx", "Old way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.ok(&format!("install {}", source("xlsx")));
    lead.commit();
    lead.git("checkout -q main");
    world.release_skill("pdf", "Third way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.commit();
    lead
}

#[test]
fn two_upgrades_of_one_agent_stop_every_command_and_say_the_way_out() {
    let world = World::with_remotes();
    let lead = upgraded_on_two_branches(&world);
    assert!(!lead.merges_cleanly("other"));
    assert_output!(lead.run("status"), @r"
    exit: 1
    --- stderr
    error: [ROOT]/lead: agent-bundles.lock has git's conflict markers, from line 10: both sides changed `pdf`
    hint: settle the agents' own files in git first. `agent sync` then takes the side whose release they have;
      where they do not tell, name it with `--keep ours` or `--keep theirs`
    ");
    lead.run("upgrade --all").exits(1).says("conflict markers");
    lead.git("checkout --ours agents/pdf");
    assert_output!(lead.run("sync --keep ours"), @r"
    exit: 0
    --- stdout
    2 agents lacked nothing.
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    hint: `pdf` has our release, as its files do
      the lock has no markers now: git add agent-bundles.lock
    ");
    assert_eq!(lead.drift("pdf"), "local");
    assert_eq!(lead.drift("xlsx"), "none");
}

#[test]
fn either_side_can_be_kept_in_any_style_of_markers() {
    let world = World::with_remotes();
    let lead = upgraded_on_two_branches(&world);
    lead.git("config merge.conflictStyle diff3");
    assert!(!lead.merges_cleanly("other"));
    lead.git("checkout --theirs agents/pdf");
    lead.ok("sync --keep theirs");
    assert_eq!(
        lead.read(LOCK).trim(),
        lead.git("show other:agent-bundles.lock")
    );
    lead.ok("upgrade pdf");
    assert_eq!(lead.read(PDF), skill("pdf", "Third way.", "Twenty."));
}

#[test]
fn agents_that_two_branches_add_at_one_place_are_both_kept() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.git("branch other");
    for (branch, name) in [("other", "pptx"), ("main", "xlsx")] {
        world.release_skill(name, "Old way.", "Ten.");
        lead.git(&format!("checkout -q {branch}"));
        lead.ok(&format!("install {}", source(name)));
        lead.commit();
    }
    assert!(!lead.merges_cleanly("other"));
    lead.run("list")
        .exits(1)
        .says("keeps every agent that either side has");
    lead.ok("sync --keep ours");
    assert_eq!([lead.drift("pptx"), lead.drift("xlsx")], ["none", "none"]);
}

#[test]
fn the_files_decide_which_side_is_kept() {
    for (files, line, usage) in [
        ("ours", "sync --keep theirs", "Third way."),
        ("theirs", "sync", "Second way."),
    ] {
        let world = World::with_remotes();
        let lead = upgraded_on_two_branches(&world);
        assert!(!lead.merges_cleanly("other"));
        // With markers in them, the files have both releases.
        lead.run("sync").exits(1).says("--keep ours");
        lead.git(&format!("checkout --{files} agents/pdf"));
        lead.ok(line).says("as its files do");
        assert_eq!(lead.read(PDF), skill("pdf", usage, "Twenty."));
        lead.ok("upgrade pdf");
        assert_eq!(lead.read(PDF), skill("pdf", "Third way.", "Twenty."));
    }
}

#[test]
fn markers_that_were_committed_are_a_conflict_until_they_go() {
    let world = World::with_remotes();
    let lead = upgraded_on_two_branches(&world);
    assert!(!lead.merges_cleanly("other"));
    lead.ok("sync --keep ours");
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.run("diff --all --exit-code")
        .exits(3)
        .prints("conflict markers");
    mate.run("upgrade pdf").exits(3);
    mate.write(PDF, skill("pdf", "Third way.", "Twenty."));
    assert_eq!(mate.agent("upgrade pdf", 0)["drift"], "local");
}

#[test]
fn what_git_has_merged_in_from_the_other_release_is_asked_about() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!("install {}", source("pdf")));
    lead.commit();
    lead.git("branch other");
    for (branch, usage, limit) in [
        ("other", "Withdrawn.", "Ten."),
        ("main", "Old way.", "Fifteen."),
    ] {
        lead.git(&format!("checkout -q {branch}"));
        world.release_skill("pdf", usage, limit);
        lead.ok("upgrade pdf");
        lead.commit();
    }
    assert!(!lead.merges_cleanly("other"));
    lead.ok("sync --keep ours");
    assert_eq!(lead.drift("pdf"), "conflict");
    lead.ok("resolve pdf --all --take-target");
    assert_eq!(lead.read(PDF), skill("pdf", "Old way.", "Fifteen."));
}
