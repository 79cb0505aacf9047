//! `sync --check`, and `-C`.

use std::fs;

use crate::projects::team::{Checkout, LOCK, PDF, skill, source};
use crate::support::{Run, World, tree};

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

/// Commits all in `folder` on a later day than the world's other commits.
fn commit_on(w: &World, folder: &str, day: u8) {
    w.git(folder, "add -A");
    let line = "-c user.name=Test -c user.email=test@example.invalid commit -qm change";
    let mut git = w.program("git");
    git.args(["-C", folder]).args(line.split(' '));
    Run::of(git.env("GIT_COMMITTER_DATE", format!("2026-02-{day:02}T00:00:00Z"))).exits(0);
}

fn with_unedited_skill(w: &World) -> Checkout<'_> {
    w.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(w, "lead");
    lead.ok(&format!("install {}", source("pdf")));
    lead.commit();
    lead
}

fn shallow_clone<'w>(w: &'w World, name: &str) -> Checkout<'w> {
    let lead = w.path("lead");
    w.git(
        ".",
        &format!("clone -q --depth 1 file://{} {name}", lead.display()),
    );
    Checkout::at(w, name)
}

#[test]
fn an_unedited_skill_that_is_ahead_of_its_lock_disagrees_and_is_behind() {
    for (file, text) in [
        ("SKILL.md", &*skill("pdf", "New way.", "Ten.")),
        ("new.md", "New.\n"),
    ] {
        let w = World::with_remotes();
        let lead = with_unedited_skill(&w);
        w.write(&format!("remotes/skills/pdf/{file}"), text);
        commit_on(&w, "remotes/skills", 1);
        lead.ok("upgrade pdf");
        lead.git(&format!("checkout {LOCK}"));
        commit_on(&w, "lead", 2);
        w.write("remotes/skills/README.md", "Later.\n");
        commit_on(&w, "remotes/skills", 3);

        let ci = lead.clone_as("ci");
        ci.run("sync --check").exits(3).prints("later release");
        ci.run("status --exit-code").exits(3);
        ci.ok("upgrade pdf");
        ci.ok("sync --check");
    }
}

#[test]
fn an_edit_that_the_author_takes_later_still_agrees() {
    let w = World::with_remotes();
    let lead = with_unedited_skill(&w);
    lead.replace(PDF, "Ten.", "Twenty.");
    commit_on(&w, "lead", 1);
    w.write(
        "remotes/skills/pdf/SKILL.md",
        skill("pdf", "Old way.", "Twenty."),
    );
    commit_on(&w, "remotes/skills", 2);
    lead.clone_as("ci").ok("sync --check");
    lead.replace(PDF, "Old way.", "Our way.");
    commit_on(&w, "lead", 3);
    lead.clone_as("later").ok("sync --check");
}

#[test]
fn a_shallow_clone_passes_only_the_deletions_that_the_lock_records() {
    let w = World::with_remotes();
    let lead = with_unedited_skill(&w);
    w.commit("remotes/skills", &[("pdf/new.md", "New.\n")]);
    lead.ok("upgrade pdf");
    lead.git("commit -qam upgrade");
    shallow_clone(&w, "ci")
        .run("sync --check")
        .exits(3)
        .prints("new.md")
        .prints("--unshallow");

    w.remove("lead/agents/pdf/new.md");
    lead.ok("upgrade pdf");
    lead.commit();
    shallow_clone(&w, "later").ok("sync --check");
}
