//! `agent log`.

use super::with_pdf;
use crate::projects::team::skill;
use crate::support::World;

fn say(w: &World, file: &str, text: &str, message: &str) {
    w.write(&format!("remotes/skills/{file}"), text);
    w.write("message", message);
    w.git("remotes/skills", "add -A");
    w.git("remotes/skills", "commit -q -F ../../message");
}

fn subjects(w: &World) -> Vec<String> {
    let commits = w.agent("log pdf", 0)["commits"].take();
    let commits = commits.as_array().unwrap().iter();
    Vec::from_iter(commits.map(|it| it["subject"].as_str().unwrap().to_owned()))
}

#[test]
fn it_lists_the_commits_that_touch_the_bundle_until_they_are_installed() {
    let w = with_pdf();
    say(&w, "pdf/a.md", "A.\n", "Add a\n\nBecause it was missed.\n");
    say(&w, "pdf-tools/a.md", "A.\n", "Touch a neighbour");
    say(&w, "pdf/b.md", "B.\n", "Add b");
    assert_eq!(subjects(&w), ["Add b", "Add a"]);
    assert_eq!(
        w.agent("log", 0)["commits"][1]["body"],
        "Because it was missed."
    );
    w.ok("log pdf")
        .prints("pdf: 2 commits")
        .prints("2026-01-01  Add a (Test)");
    w.ok("upgrade pdf");
    w.ok("log pdf").prints("pdf: no new commits");
}

#[test]
fn it_follows_a_bundle_that_has_moved() {
    let w = with_pdf();
    say(&w, "pdf/a.md", "A.\n", "Add a");
    w.git("remotes/skills", "mv pdf documents");
    say(&w, "README.md", "Moved.\n", "Move it");
    say(&w, "documents/b.md", "B.\n", "Add b");
    assert_eq!(subjects(&w), ["Add b", "Move it", "Add a"]);
}

#[test]
fn it_reads_the_history_of_a_checkout() {
    let w = World::new();
    w.release_skill("pdf", "Old way.", "Ten.");
    w.ok("install remotes/skills/pdf");
    say(
        &w,
        "pdf/SKILL.md",
        &skill("pdf", "New way.", "Ten."),
        "Renew",
    );
    assert_eq!(subjects(&w), ["Renew"]);
}

#[test]
fn a_message_cannot_steer_the_terminal() {
    let w = with_pdf();
    say(&w, "pdf/a.md", "A.\n", "Clear \u{1b}[2J it");
    w.ok("log pdf").prints("Clear \\u001b[2J it");
}

#[test]
fn a_source_without_the_history_says_so() {
    let w = with_pdf();
    w.write("remotes/skills/pdf/a.md", "A.\n");
    w.git("remotes/skills", "add -A");
    w.git("remotes/skills", "commit -q --amend -m Rewritten");
    w.run("log pdf").exits(1).says("is not in the history");

    w.write("plain/SKILL.md", skill("plain", "One.", "Ten."));
    w.ok("install ./plain");
    w.write("plain/a.md", "A.\n");
    w.run("log plain").exits(1).says("no git history");
}

#[test]
fn it_lists_a_change_to_what_a_link_leads_to() {
    let w = with_pdf();
    std::os::unix::fs::symlink("../shared.md", w.path("remotes/skills/pdf/shared.md")).unwrap();
    say(&w, "shared.md", "One.\n", "Share");
    w.ok("upgrade pdf");
    say(&w, "shared.md", "Two.\n", "Count on");
    assert_eq!(subjects(&w), ["Count on"]);
}

#[test]
fn it_reads_the_history_of_one_file_and_owns_up_to_a_change_with_no_commit() {
    let w = World::new();
    w.commit(
        "remotes/skills",
        &[("agents/pdf.md", &skill("pdf", "Old way.", "Ten."))],
    );
    w.ok("install remotes/skills/agents/pdf.md");
    w.write(
        "remotes/skills/agents/pdf.md",
        skill("pdf", "New way.", "Ten."),
    );
    w.ok("log pdf").says("changed all the same");
    say(&w, "README.md", "Read me.\n", "Renew");
    assert_eq!(subjects(&w), ["Renew"]);
}

#[test]
fn its_own_threads_are_not_called_another_process() {
    let w = World::new();
    let publish = |text: &str| {
        for number in 0..8 {
            let name = format!("s{number}");
            let file = format!("---\nname: {name}\ndescription: Does it.\n---\n{text}\n");
            w.write(&format!("up/{name}/SKILL.md"), file);
        }
        w.commit("up", &[]);
    };
    publish("One.");
    w.ok(&format!(
        "install git+file://{} --pick *",
        w.path("up").display()
    ));
    publish("Two.");
    for line in ["log --refresh", "diff --all"] {
        assert!(!w.ok(line).stderr.contains("waiting"), "{line}");
    }
}

#[test]
fn it_says_that_a_bundle_is_retired_and_ends_with_its_removal() {
    for address in [&*crate::projects::team::source("pdf"), "remotes/skills/pdf"] {
        let w = World::with_remotes();
        w.release_skill("doc", "Other.", "One.");
        w.release_skill("pdf", "Old way.", "Ten.");
        w.ok(&format!("install {address}"));
        say(&w, "pdf/a.md", "A.\n", "Add a");
        w.git("remotes/skills", "rm -rq pdf");
        say(&w, "README.md", "Gone.\n", "Remove it");
        say(&w, "README.md", "Later.\n", "Go on");
        for _ in 0..2 {
            w.ok("log pdf").prints("pdf: 2 commits; retired");
            assert_eq!(subjects(&w), ["Remove it", "Add a"]);
            w.ok("upgrade pdf");
        }
    }
}
