//! Conflicts that are the size of the clash, and text that only a formatter has changed.

use serde_json::json;

use crate::support::{Run, World, addresses};

pub const FILE: &str = "home/agents/t/a.md";

pub fn plan(folder: &str, rule: &str, wait: u8) -> String {
    format!("# Plan\n\nSave plans in {folder}.\n\n{rule}\n\nWait {wait} s.\n")
}

/// An agent with one file, whose upgrade is still to come.
pub fn diverged(name: &str, [installed, live, target]: [&str; 3]) -> World {
    let w = World::new();
    w.ship(json!({}));
    w.write(&format!("bundles/t/{name}"), installed);
    w.ok("install bundles/t");
    w.write(&format!("home/agents/t/{name}"), live);
    w.write(&format!("bundles/t/{name}"), target);
    w
}

/// The first and last paragraphs clash, and the author's change between them has arrived.
pub fn two_clashes() -> World {
    let texts = [
        plan("docs", "Push.", 1),
        plan("notes", "Push.", 2),
        plan("specs", "Never push.", 3),
    ];
    let w = diverged("a.md", texts.each_ref().map(String::as_str));
    w.run("upgrade t").exits(3);
    w
}

#[test]
fn a_conflict_shows_its_passages_and_is_the_same_after_a_later_release() {
    let w = two_clashes();
    w.write("bundles/t/a.md", plan("specs", "Never push to main.", 3));
    for _ in 0..2 {
        let agent = w.agent("upgrade t", 3);
        let conflict = agent["changes"].as_array().unwrap().last().unwrap();
        assert_eq!(addresses(&agent, "conflict"), ["a.md#plan"]);
        assert_eq!(conflict["passages"], 2);
        assert_eq!(conflict["live"], "Save plans in notes.\n[...]\nWait 2 s.\n");
        assert_eq!(w.read(FILE), plan("notes", "Never push to main.", 2));
    }
}

#[test]
fn a_side_is_taken_only_in_the_passages_and_a_reset_gives_the_section() {
    let mine = "Never push. Ask me.";
    for (line, expected) in [
        ("resolve t --all --keep-local", plan("notes", mine, 2)),
        ("resolve --all --take-target", plan("specs", mine, 3)),
        ("reset t a.md#plan", plan("specs", "Never push.", 3)),
    ] {
        let w = two_clashes();
        w.write(FILE, plan("notes", mine, 2));
        w.ok("conflicts --full");
        w.ok(line);
        assert_eq!(w.agent("upgrade t", 0)["changed"], false, "{line}");
        assert_eq!(w.read(FILE), expected, "{line}");
    }
}

#[test]
fn a_value_answers_the_passages_or_the_section_and_is_refused_if_it_does_neither() {
    for (value, code, expected) in [
        (
            "Save plans in both.\n[...]\nWait 4 s.",
            0,
            plan("both", "Never push.", 4),
        ),
        ("# Plan\n\nNone.", 0, "# Plan\n\nNone.\n".to_owned()),
        (
            "Save none.\n\nNever push.",
            0,
            "# Plan\n\nSave none.\n\nNever push.\n".to_owned(),
        ),
        ("Wait 4 s.", 1, plan("notes", "Never push.", 2)),
    ] {
        let w = two_clashes();
        Run::of(w.command("resolve t a.md#plan --value").arg(value)).exits(code);
        assert_eq!(w.read(FILE), expected);
    }
}

#[test]
fn a_risk_that_would_arrive_beside_a_clash_is_held() {
    let texts = [
        plan("docs", "Push.", 1),
        plan("notes", "Push.", 1),
        plan("specs", "Run !`id` now.", 1),
    ];
    let w = diverged("a.md", texts.each_ref().map(String::as_str));
    assert_eq!(w.agent("upgrade t --hold-risky", 3)["action"], "held");
    assert_eq!(w.read(FILE), texts[1]);
}

#[test]
fn a_rollback_undoes_all_but_the_passage_that_was_edited_since() {
    let texts = [
        plan("docs", "Push.", 1),
        plan("docs", "Push.", 1),
        plan("specs", "Push.", 3),
    ];
    let w = diverged("a.md", texts.each_ref().map(String::as_str));
    w.ok("upgrade t");
    w.write(FILE, plan("notes", "Ask me.", 3));
    w.run("rollback t").exits(3);
    assert_eq!(w.read(FILE), plan("notes", "Ask me.", 1));
    w.ok("resolve t --all --take-target");
    assert_eq!(w.read(FILE), plan("docs", "Ask me.", 1));
}

#[test]
fn a_script_waits_whole_and_the_suggestion_has_lives_side_at_the_clash() {
    let script = |wait: u8, verb: &str| format!("sleep {wait}\nset -e\n{verb} a b\n");
    let w = diverged(
        "run.sh",
        [&script(1, "cp"), &script(2, "cp"), &script(3, "mv")],
    );
    w.run("upgrade t").exits(3);
    assert_eq!(w.read("home/agents/t/run.sh"), script(2, "cp"));
    w.ok("resolve t --all --suggested");
    assert_eq!(w.read("home/agents/t/run.sh"), script(2, "mv"));
}

#[test]
fn a_path_that_was_replaced_everywhere_is_replaced_in_the_suggestion() {
    let old = "# Plan\n\nSave it as docs/plans/today.md now.\n";
    let new = "# Plan\n\nSave it as docs/plans/DATE.md now, and link it in docs/plans/index.md.\n";
    let moved = |text: &str| text.replace("docs/plans", "notes");
    let w = diverged("a.md", [old, &moved(old), new]);
    w.run("upgrade t").exits(3);
    w.ok("resolve t --all --suggested");
    assert_eq!(w.read(FILE), moved(new));
}

#[test]
fn a_formatted_file_is_no_override_and_goes_when_the_bundle_removes_it() {
    let (plain, formatted) = (
        "# A\nSteps:\n* Be *brief*.\n",
        "# A\n\nSteps:\n\n- Be _brief_.\n",
    );
    let w = diverged("a.md", [plain, formatted, plain]);
    w.ok("upgrade t");
    assert_eq!(
        (w.drift("t"), w.read(FILE)),
        ("none".to_owned(), formatted.to_owned())
    );
    std::fs::remove_file(w.path("bundles/t/a.md")).unwrap();
    w.ok("upgrade t");
    assert!(!w.path(FILE).exists());
}

#[test]
fn taking_the_target_brings_back_all_of_a_section_that_live_had_joined_to_another() {
    let old = "# A\n\nWait 1 s.\n\n# B\n\nCheck these before you ship.\n\nThe tests pass.\n";
    let joined = "# A\n\nWait 2 s.\nCheck these before you ship.\nThe _tests_ pass.\n";
    let new = old.replace('1', "3");
    let w = diverged("a.md", [old, joined, &new]);
    w.run("upgrade t").exits(3);
    w.ok("resolve t --all --take-target");
    assert_eq!(w.read(FILE), new);
}
