//! `sync --check`, and `-C`.

use std::fs;

use crate::projects::team::{Checkout, LOCK, PDF, skill, source};
use crate::support::{World, tree};

#[test]
fn the_teams_edits_agree_whatever_upstream_has_done() {
    let w = World::with_remotes();
    let lead = Checkout::with_edited_skill(&w);
    w.release_skill("pdf", "New way.", "Thirty.");
    lead.clone_as("ci")
        .ok("sync --check")
        .prints("1 agent as the lock says");
    fs::remove_dir_all(w.path("remotes")).unwrap();
    lead.ok("sync --check");
}

#[test]
fn a_missing_folder_or_link_disagrees_and_nothing_is_written() {
    let w = World::with_remotes();
    w.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&w, "lead");
    lead.ok(&format!("install {} --for claude,codex", source("pdf")));
    lead.commit();
    for (index, folder) in [".claude", ".agents"].into_iter().enumerate() {
        let clone = lead.clone_as(&format!("clone{index}"));
        clone.ok("sync --check");
        let root = w.path(&clone.folder);
        fs::remove_dir_all(root.join(folder)).unwrap();
        let before = tree(&root);
        clone.run("sync --check").exits(3).prints("pdf: ");
        assert_eq!(tree(&root), before);
        clone.ok("sync");
        clone.ok("sync --check");
    }
}

#[test]
fn a_file_that_was_never_committed_disagrees() {
    let w = World::with_remotes();
    w.commit("remotes/skills", &[("pdf/build/a.md", "A.\n")]);
    w.write("lead/.gitignore", "build/\n");
    let lead = Checkout::with_edited_skill(&w);
    lead.clone_as("ci")
        .run("sync --check")
        .exits(3)
        .prints("build/a.md");
}

#[test]
fn a_release_that_was_committed_without_its_lock_disagrees() {
    let w = World::with_remotes();
    let lead = Checkout::with_edited_skill(&w);
    w.release_skill(
        "pdf",
        "A wholly new way, with many more words than before.",
        "Ten.",
    );
    lead.ok("upgrade pdf");
    lead.git(&format!("checkout {LOCK}"));
    lead.commit();
    lead.clone_as("ci").run("sync --check").exits(3);
}

#[test]
fn conflict_markers_disagree_in_a_file_and_in_the_lock() {
    let w = World::with_remotes();
    let lead = Checkout::with_edited_skill(&w);
    let markers = "<<<<<<< HEAD\nOne.\n=======\nTwo.\n>>>>>>> other";
    w.write(&format!("lead/{PDF}"), skill("pdf", markers, "Ten."));
    lead.run("sync --check").exits(3).prints("SKILL.md");
    lead.git("checkout .");
    let lock = w.read(&format!("lead/{LOCK}"));
    w.write(
        &format!("lead/{LOCK}"),
        format!("<<<<<<< HEAD\n{lock}=======\n{lock}>>>>>>> other\n"),
    );
    lead.run("sync --check").exits(3).says("conflict markers");
}

#[test]
fn a_project_is_named_from_outside_as_in_git() {
    let w = World::with_remotes();
    Checkout::with_edited_skill(&w);
    w.run("sync --check").exits(1).says("-C DIR");
    w.ok("-C lead sync --check").prints("1 agent");
    w.ok("-C remotes -C ../lead/agents list").prints("pdf");
    w.ok("-C remotes install ./skills/pdf");
    w.run("-C nowhere list").exits(1).says("nowhere");
}
