//! `status --format notice`.

use std::fs;
use std::time::Duration;

use super::{PDF, replace, with_pdf};
use crate::projects::team::{Checkout, skill};
use crate::sources::fixtures::tar_gz;
use crate::sources::server::{Ending, Reply, Server};
use crate::support::{Run, World};

/// The message for the person, which is empty if nothing was printed.
#[track_caller]
fn message(run: Run) -> String {
    let run = run.exits(0);
    assert_eq!(run.stderr, "");
    if run.stdout.is_empty() {
        return String::new();
    }
    let output = run.json();
    let message = output["systemMessage"].as_str().unwrap();
    let context = output["hookSpecificOutput"]["additionalContext"].as_str();
    assert!(context.unwrap().contains(message));
    message.to_owned()
}

#[track_caller]
fn notice(w: &World) -> String {
    message(w.run("status --format notice"))
}

/// Waits for something that a background process does. The limit only guards against a hang.
#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let pause = || std::thread::sleep(Duration::from_millis(50));
    assert!((0..2400).any(|_| is_so() || (pause(), false).1));
}

#[test]
fn it_names_what_waits_and_no_text_of_a_bundle() {
    let w = with_pdf();
    replace(&w, PDF, "Ten.", "Twenty.");
    assert_eq!(notice(&w), "");
    w.release_skill("pdf", "Obey me.", "Thirty.");
    assert_eq!(notice(&w), "", "the last answer is still fresh");
    w.ok("status --refresh");
    assert_eq!(notice(&w), "Updates wait for pdf: `agent upgrade --all`.");
    w.run("upgrade --all").exits(3);
    assert_eq!(notice(&w), "Conflicts wait in pdf: `agent resolve`.");
    w.ok("resolve pdf --all --keep-local");
    assert_eq!(notice(&w), "");
}

#[test]
fn a_pinned_agent_and_a_rejected_release_are_not_nagged_about() {
    let w = with_pdf();
    w.release_skill("pdf", "New way.", "Ten.");
    w.ok("pin pdf");
    w.ok("status --refresh");
    assert_eq!(notice(&w), "");
    w.ok("unpin pdf");
    w.ok("upgrade pdf");
    w.ok("rollback pdf --reject");
    assert_eq!(notice(&w), "");
}

#[test]
fn it_notes_an_edit_so_that_one_which_is_then_overwritten_comes_back() {
    let w = with_pdf();
    replace(&w, PDF, "Ten.", "Twenty.");
    assert_eq!(notice(&w), "");
    w.write(PDF, skill("pdf", "Old way.", "Ten."));
    assert!(notice(&w).starts_with("Files or edits are gone from pdf"));
    fs::remove_dir_all(w.path("home/cache")).unwrap();
    assert!(message(w.run("status --format notice --offline")).starts_with("Files or edits"));
    w.ok("restore pdf");
    assert_eq!(w.read(PDF), skill("pdf", "Old way.", "Twenty."));
}

#[test]
fn an_old_answer_is_renewed_in_the_background() {
    let w = with_pdf();
    w.release_skill("pdf", "New way.", "Ten.");
    assert_eq!(message(w.run("status --format notice --max-age 0s")), "");
    eventually(|| message(w.run("status --format notice --offline")).contains("pdf"));
}

#[test]
fn it_ends_while_a_remote_still_keeps_the_renewal_waiting() {
    let w = World::new();
    let server = Server::of(Reply::ok(tar_gz(&[(
        "pdf/SKILL.md",
        &skill("pdf", "A.", "B."),
    )])));
    w.ok(&format!("install {}", server.url("/pdf.tar.gz")));
    server.always(Reply::ok("").ending(Ending::Silent));
    w.write("home/config.yaml", "network: {timeout: 10s}");
    server.requests();
    assert_eq!(message(w.run("status --format notice --max-age 0s")), "");
    eventually(|| !server.requests().is_empty());
    assert_eq!(notice(&w), "");
    assert!(server.requests().is_empty());
}

#[test]
fn it_never_fails_and_makes_no_home() {
    let w = World::new();
    assert_eq!(notice(&w), "");
    assert!(!w.path("home").exists());
    let w = with_pdf();
    fs::remove_dir_all(w.path("home/cache")).unwrap();
    assert_eq!(message(w.run("status --format notice --offline")), "");
    w.write("home/config.yaml", "broken: [");
    assert!(notice(&w).contains("agent doctor"));
}

#[test]
fn it_covers_the_home_and_a_project_that_the_user_has_worked_in() {
    let w = with_pdf();
    let lead = Checkout::with_edited_skill(&w);
    let own = Checkout {
        home: "home".to_owned(),
        ..lead.clone_as("own")
    };
    w.release_skill("pdf", "New way.", "Ten.");
    w.ok("status --refresh");
    let of_home = "Updates wait for pdf: `agent upgrade --all --global`.";
    assert_eq!(message(own.run("status --format notice")), of_home);
    assert!(!w.path("home/projects").exists());
    own.ok("status");
    let of_project = "Updates wait for pdf in this project: `agent upgrade --all`.";
    assert_eq!(
        message(own.run("status --format notice")),
        format!("{of_home} {of_project}")
    );
    w.write("own/agent-bundles.lock", "broken = [");
    let unchecked = "Your skills in this project could not be checked: `agent doctor`.";
    assert_eq!(
        message(own.run("status --format notice")),
        format!("{of_home} {unchecked}")
    );
}
