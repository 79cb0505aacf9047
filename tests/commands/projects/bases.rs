//! Where a clone gets installed from, and what it says when it cannot.

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::snapshot::assert_output;
use crate::support::{World, addresses};

#[test]
fn status_asks_no_remote_once_the_base_is_there() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    mate.ok("status");
    world.rename("remotes", "unplugged");
    let status = mate.run("status --format json").exits(0).json();
    assert_eq!(status["agents"][0]["drift"], "local");
    assert_eq!(status["agents"][0]["warnings"], serde_json::json!([]));
}

fn rewrite_history(world: &World, usage: &str) {
    world.remove("remotes/skills");
    world.write("remotes/skills/README.md", "A fresh start.\n");
    world.release_skill("pdf", usage, "Ten.");
}

#[test]
fn a_base_that_is_gone_is_unknown_and_the_remedy_works() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    rewrite_history(&world, "New way.");
    assert_eq!(mate.agent("status", 1)["drift"], "unknown");
    assert_output!(mate.run("upgrade pdf"), @r"
    exit: 1
    --- stdout
    pdf: failed
    --- stderr
    note: in the project [ROOT]/mate (--global: the home)
    error: pdf: the release that agent-bundles.lock names cannot be had: https://example.com/skills has no commit [HASH]
    hint: try again when its source can be reached. If that release is gone for good, a clone that still has it can upgrade and commit; or track the files afresh, which writes none of them:
        agent uninstall pdf --keep-files
        agent adopt git+https://example.com/skills#subdirectory=pdf --into [ROOT]/mate/agents/pdf --slug pdf
    ");
    mate.assert_clean();

    mate.ok("uninstall pdf --keep-files");
    mate.ok(&format!(
        "adopt {} --into agents/pdf --slug pdf",
        source("pdf")
    ));
    assert_eq!(mate.read(PDF), skill("pdf", "Old way.", "Twenty."));
}

#[test]
fn a_clone_that_has_the_lost_base_upgrades_for_all() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    rewrite_history(&world, "New way.");
    world.remove("lead-home/cache");
    lead.ok("upgrade pdf");
    lead.commit();
    assert_eq!(lead.clone_as("mate").drift("pdf"), "local");
}

#[test]
fn a_rewritten_history_with_the_same_files_still_gives_the_base() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    rewrite_history(&world, "Old way.");
    assert_eq!(mate.drift("pdf"), "local");
}

#[test]
fn a_commit_that_is_moved_on_by_hand_is_not_believed() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let locked = world.git("remotes/skills", "rev-parse HEAD");
    let newer = world.release_skill("pdf", "Second way.", "Ten.");
    lead.replace(LOCK, &locked, &newer);
    lead.run("status --refresh")
        .exits(1)
        .says("do not have the digest");
}

#[test]
fn an_installed_state_that_is_altered_is_not_believed() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Fifteen.");
    lead.run("upgrade pdf").exits(3);
    lead.replace(LOCK, ":0-", ":1-");
    lead.run("status").exits(1).says("does not fit");
}

#[test]
fn a_bundle_in_the_project_has_its_base_in_the_projects_history() {
    let world = World::with_remotes();
    let lead = Checkout::init(&world, "lead");
    lead.write("bundles/pdf/SKILL.md", skill("pdf", "Old way.", "Ten."));
    lead.ok("install ./bundles/pdf");
    lead.replace(PDF, "Ten.", "Twenty.");
    lead.commit();
    lead.replace("bundles/pdf/SKILL.md", "Old way.", "Second way.");
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.ok("upgrade --all");
    assert_eq!(mate.read(PDF), skill("pdf", "Second way.", "Twenty."));
    assert!(mate.read(LOCK).contains("source: ./bundles/pdf\n"));
}

#[test]
fn a_vendored_copy_is_adopted_with_the_commit_that_it_was_copied_from() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    world.commit("remotes/skills", &[("pdf/new.txt", "new\n")]);
    world.release_skill("pdf", "Quite another\nway.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.write("vendor/pdf/SKILL.md", skill("pdf", "Old way.", "Twenty."));
    lead.ok(&format!("adopt {} --into vendor/pdf", source("pdf")));
    lead.commit();

    let mate = lead.clone_as("mate");
    let plan = mate.agent("upgrade pdf", 0);
    assert_eq!(addresses(&plan, "clean-apply"), ["SKILL.md#use", "new.txt"]);
    assert_eq!(
        mate.read("vendor/pdf/SKILL.md"),
        skill("pdf", "Quite another\nway.", "Twenty.")
    );
}

#[test]
fn a_copy_with_no_base_has_the_same_conflicts_in_every_clone() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Second way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.write(PDF, skill("pdf", "Old way.", "Ten."));
    lead.run(&format!("adopt {} --no-base", source("pdf")))
        .exits(3);
    lead.commit();
    let changes = lead.agent("diff pdf", 0)["changes"].take();
    assert_eq!(changes[0]["class"], "conflict");
    assert_eq!(
        lead.clone_as("mate").agent("diff pdf", 0)["changes"],
        changes
    );
}

#[test]
fn a_file_that_the_team_deleted_stays_away_when_it_is_shipped_again() {
    let world = World::with_remotes();
    world.write("remotes/skills/pdf/notes.txt", "notes\n");
    let lead = Checkout::with_edited_skill(&world);
    world.remove("lead/agents/pdf/notes.txt");
    world.remove("remotes/skills/pdf/notes.txt");
    world.commit("remotes/skills", &[]);
    lead.ok("upgrade pdf");
    lead.commit();
    world.commit("remotes/skills", &[("pdf/notes.txt", "notes\n")]);
    lead.clone_as("mate").ok("upgrade pdf");
    assert!(!world.path("mate/agents/pdf/notes.txt").exists());
}

#[test]
fn a_plugin_whose_manifest_is_its_marketplace_entry_has_a_base_in_every_clone() {
    let world = World::with_remotes();
    let release = |version: &str, usage: &str| {
        let entry = serde_json::json!({"name": "docs", "source": "./docs", "version": version});
        let marketplace = serde_json::json!({"name": "shop", "plugins": [entry]}).to_string();
        let files = [
            (".claude-plugin/marketplace.json", &*marketplace),
            ("docs/skills/pdf/SKILL.md", &skill("pdf", usage, "Ten.")),
        ];
        world.commit("remotes/shop", &files);
    };
    release("1", "Old way.");
    let lead = Checkout::init(&world, "lead");
    lead.ok("install git+https://example.com/shop --pick docs");
    lead.ok("set docs .claude-plugin/plugin.json:description Ours");
    lead.commit();
    release("2", "Second way.");
    let plan = lead.clone_as("mate").agent("upgrade docs", 0);
    assert_eq!(
        addresses(&plan, "clean-apply"),
        [
            ".claude-plugin/plugin.json:version",
            "skills/pdf/SKILL.md#use"
        ]
    );
}

#[test]
fn a_clone_finds_the_same_passage_in_conflict() {
    let world = World::with_remotes();
    let usage = |wait: u8, end: &str| format!("Wait {wait} s.\n\nThen {end}.");
    world.release_skill("pdf", &usage(1, "stop"), "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!("install {}", source("pdf")));
    lead.write(PDF, skill("pdf", &usage(2, "stop"), "Ten."));
    world.release_skill("pdf", &usage(3, "report"), "Ten.");
    lead.run("upgrade pdf").exits(3);
    lead.commit();
    let mate = lead.clone_as("mate");
    let changes = mate.agent("upgrade pdf", 3)["changes"].take();
    assert_eq!(changes, lead.agent("diff pdf", 0)["changes"]);
    assert_eq!(changes[0]["live"], "Wait 2 s.\n");
    mate.assert_clean();
    mate.ok("resolve pdf --all --keep-local");
    assert_eq!(mate.read(PDF), skill("pdf", &usage(2, "report"), "Ten."));
}
