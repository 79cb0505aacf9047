//! `resolve --with`: a program's answer becomes a suggestion, if it passes.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::passages::{FILE, diverged, plan, two_clashes};
use crate::support::{Run, World};

const GOOD: &str = "Sure.\n<merged>\nSave plans in notes or specs.\n[...]\nWait 3 s.\n</merged>\n";

/// Sets up the resolver `ours`, which notes its prompt in `asked` and prints `answer`.
fn answering(w: &World, answer: &str) {
    w.write("answer", answer);
    let config = "resolvers: {ours: {command: [sh, -c, 'cat >>asked; cat answer']}}\n";
    w.write("home/config.yaml", config);
}

fn conflict(w: &World) -> Value {
    w.agent("conflicts t", 0)["changes"][0].take()
}

#[test]
fn an_answer_is_kept_with_its_author_and_written_only_when_asked_for() {
    let w = two_clashes();
    answering(&w, GOOD);
    w.ok("resolve --with ours").prints("1 suggestion from ours");
    for part in [
        "Never push.",
        "Save plans in docs.",
        "Save plans in notes.",
        "Wait 3 s.",
    ] {
        assert!(w.read("asked").contains(part), "{part}");
    }
    w.run("upgrade t").exits(3);
    assert_eq!(conflict(&w)["suggested_by"], "ours");
    assert_eq!(w.read(FILE), plan("notes", "Never push.", 2));
    w.ok("resolve --all --suggested");
    assert_eq!(w.read(FILE), plan("notes or specs", "Never push.", 3));
}

#[test]
fn a_suggestion_ends_when_either_side_changes() {
    for file in [FILE, "bundles/t/a.md"] {
        let w = two_clashes();
        answering(&w, GOOD);
        w.ok("resolve t --with ours");
        w.write(file, plan("others", "Never push.", 9));
        w.run("upgrade t").exits(3);
        assert_eq!(conflict(&w)["suggestion"], Value::Null, "{file}");
    }
}

#[test]
fn an_unfit_answer_is_refused_with_its_reason() {
    let w = two_clashes();
    let with = |first: &str| format!("Save plans in notes{first}\n[...]\nWait 2 s.\n");
    for (answer, reason) in [
        (String::new(), "it is empty"),
        ("<merged>\nSave".to_owned(), "cut short"),
        (
            "<unsure>Both are fine.</unsure>".to_owned(),
            "Both are fine.",
        ),
        ("Wait 2 s.".to_owned(), "does not fit the passages"),
        (
            "Sorry, I cannot\n[...]\nhelp with that.".to_owned(),
            "too little to do",
        ),
        (with(".\n<<<<<<< plans"), "conflict markers"),
        (
            "# Plan\n\nSave plans in notes.\n\nWait 2 s.".to_owned(),
            "drops line 5",
        ),
        (
            with(" at https://example.com."),
            "a link that neither side has",
        ),
        (with(" !`id`."), "inline command"),
        (with("\u{202e}."), "characters"),
    ] {
        answering(&w, &answer);
        w.run("resolve t --with ours").exits(1).says(reason);
        assert_eq!(conflict(&w)["suggestion"], Value::Null, "{reason}");
    }
    assert_eq!(w.read(FILE), plan("notes", "Never push.", 2));
}

#[test]
fn a_resolver_that_fails_or_hangs_changes_nothing() {
    let w = two_clashes();
    for (resolver, reason) in [
        (
            "{command: [sh, -c, 'echo no login >&2; exit 7']}",
            "no login",
        ),
        ("{command: [sleep, '600'], timeout: 1s}", "`sleep`) failed"),
        ("{command: [no-such-program]}", "no-such-program"),
    ] {
        w.write(
            "home/config.yaml",
            format!("resolvers: {{ours: {resolver}}}\n"),
        );
        w.run("resolve t --with ours").exits(1).says(reason);
    }
    w.run("resolve t --with other").exits(2).says("claude");
    assert_eq!(conflict(&w)["suggestion"], Value::Null);
}

#[test]
fn a_field_is_answered_in_json_and_no_secret_is_sent() {
    let file = |turns: u8, key: &str| format!("turns: {turns}\napi_key: {key}\n");
    let w = diverged(
        "a.yaml",
        [
            &file(1, "first"),
            &file(2, "DUMMY-SECRET"),
            &file(3, "other"),
        ],
    );
    w.run("upgrade t").exits(3);
    answering(&w, "many");
    w.run("resolve t --with ours").exits(1).says("not JSON");
    answering(&w, "4");
    w.ok("resolve t --with ours")
        .says("a.yaml:api_key was not sent");
    w.run("resolve t --with ours --show-secrets").exits(2);
    assert!(!w.read("asked").contains("DUMMY-SECRET"));
    w.ok("resolve t --all --suggested");
    assert_eq!(w.read("home/agents/t/a.yaml"), file(4, "DUMMY-SECRET"));
}

#[test]
fn a_built_in_tool_gets_no_path_that_it_would_attach() {
    let text = |wait: u8| format!("# A\n\nRead @notes.md and wait {wait} s.\n");
    let w = diverged("a.md", [&text(1), &text(2), &text(3)]);
    w.run("upgrade t").exits(3);
    let asked = w.path("asked").display().to_string();
    w.write(
        "bin/claude",
        format!("#!/bin/sh\ncat >'{asked}'\ngrep 'wait 3' '{asked}'\n"),
    );
    std::fs::set_permissions(w.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", w.path("bin").display());
    Run::of(w.command("resolve t --with claude").env("PATH", path)).exits(0);
    assert!(!w.read("asked").contains('@'));
    assert_eq!(
        conflict(&w)["suggestion"],
        json!("Read @notes.md and wait 3 s.\n")
    );
}
