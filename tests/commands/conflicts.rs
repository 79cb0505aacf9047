//! Listing and settling conflicts.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{BINARY, CONFIG, Run, World, addresses};

/// `a` and `b` are 1, 2 and 3 in installed, live and target.
pub fn in_conflict() -> World {
    let w = World::new();
    w.ship(json!({"a": 1, "b": 1}));
    w.ok("install bundles/t");
    w.edit(json!({"a": 2, "b": 2}));
    w.ship(json!({"a": 3, "b": 3}));
    w.run("upgrade t").exits(3).prints("next: agent resolve t");
    w
}

fn with_editor(w: &World, script: &str, line: &str) -> Run {
    w.write("editor.sh", script);
    Run::of(
        w.command(line)
            .env("EDITOR", "sh editor.sh")
            .env("TMPDIR", &w.root),
    )
}

#[test]
fn the_command_that_conflicts_prints_settles_it() {
    let w = in_conflict();
    let command = w.agent("conflicts", 0)["conflicts"][0]["command"]
        .as_str()
        .unwrap()
        .replacen("agent", BINARY, 1);
    assert_output!(Run::of(w.program("sh").args(["-c", &command])), @r"
    exit: 0
    --- stdout
    t: took target at manifest.json:agent.agent_config.a
      1 conflict still open

    next: agent resolve t
    ");
    assert_eq!(w.config(), json!({"a": 3, "b": 2}));
    assert_eq!(
        addresses(&w.agent("conflicts t", 0), "conflict"),
        [format!("{CONFIG}b")]
    );
}

#[test]
fn a_kept_or_chosen_value_holds_until_upstream_changes_that_field() {
    let w = in_conflict();
    w.ok(&format!("resolve t {CONFIG}a --value {{\"x\":[1]}}"));
    w.ok("resolve bundles/t manifest.json --keep-local");
    assert_eq!(w.agent("upgrade t", 0)["drift"], "local");
    w.ship(json!({"a": 3, "b": 4}));
    assert_eq!(
        addresses(&w.agent("upgrade t", 3), "conflict"),
        [format!("{CONFIG}b")]
    );
    assert_eq!(w.config(), json!({"a": {"x": [1]}, "b": 2}));
}

#[test]
fn a_newer_target_is_never_settled_unseen() {
    let w = in_conflict();
    w.ship(json!({"a": 4, "b": 4}));
    w.ok(&format!("resolve t {CONFIG}a --keep-local"));
    w.ok(&format!("resolve t {CONFIG}b --take-target"));
    assert_eq!(w.config(), json!({"a": 2, "b": 3}));
    let done = w.agent("upgrade t", 3);
    assert_eq!(
        (addresses(&done, "conflict"), w.config()),
        (vec![format!("{CONFIG}a")], json!({"a": 2, "b": 4}))
    );
}

#[test]
fn a_live_value_that_moved_is_not_replaced_until_it_has_been_shown() {
    let w = in_conflict();
    w.edit(json!({"a": 7, "b": 2}));
    assert_output!(w.run("resolve t --all --take-target"), @r"
    exit: 1
    --- stderr
    error: the live value at manifest.json:agent.agent_config.a has changed since the conflict was shown; nothing was changed
    hint: look again with `agent conflicts t`, then resolve it
    ");
    assert_eq!(w.config(), json!({"a": 7, "b": 2}));
    assert_output!(w.run("conflicts t"), @r"
    exit: 0
    --- stdout
    t: 2 conflicts

    conflict  manifest.json:agent.agent_config.a  (changed on both sides)
      installed  1
      live       7
      target     3
      agent resolve t --take-target manifest.json:agent.agent_config.a

    conflict  manifest.json:agent.agent_config.b  (changed on both sides)
      installed  1
      live       2
      target     3
      agent resolve t --take-target manifest.json:agent.agent_config.b

    In place of --take-target: --keep-local, --value V or --edit.
    ");
    w.ok("resolve t --all --take-target");
    assert_eq!(w.config(), json!({"a": 3, "b": 3}));
}

#[test]
fn resolving_needs_no_source_and_can_be_rolled_back() {
    let w = in_conflict();
    std::fs::remove_dir_all(w.path("bundles")).unwrap();
    w.ok("resolve t --all --take-target");
    w.ok("rollback t");
    assert_eq!(
        (
            w.config(),
            w.agent("conflicts t", 0)["counts"]["conflict"].clone()
        ),
        (json!({"a": 2, "b": 2}), json!(2))
    );
}

#[test]
fn conflicts_in_lists_and_sections_are_settled_in_place() {
    let cases = [
        (
            "a.yaml",
            [
                "l:\n- bundle: x@1\n",
                "l:\n- bundle: x@2\n",
                "l:\n- bundle: x@3\n",
            ],
        ),
        (
            "a.yaml",
            [
                "l:\n- id: a\n- id: b\n- id: c\n",
                "l:\n- id: b\n- id: a\n- id: c\n",
                "l:\n- id: a\n- id: c\n- id: b\n",
            ],
        ),
        (
            "a.yaml",
            [
                "l:\n- {id: a, v: 1}\n- id: b\n",
                "l:\n- {id: a, v: 2}\n- id: b\n",
                "l:\n- id: b\n",
            ],
        ),
        (
            "a.yaml",
            [
                "a: {x: 1, y: 2}\n",
                "b: {x: 1, y: 2}\n",
                "c: {x: 1, y: 2}\n",
            ],
        ),
        ("a.toml", ["[t]\nk = 1\n", "[t]\n", "[t]\nk = 3\n"]),
        (
            "a.md",
            [
                "# A\n\nx\n\n# B\n\nb\n",
                "# A\n\ny\n\n# B\n\nb\n",
                "# A\n\nz\n\n# B\n\nb\n",
            ],
        ),
    ];
    for (file, [installed, live, target]) in cases {
        let w = World::new();
        w.write(&format!("b/{file}"), installed);
        w.ok("install ./b --slug t");
        w.write(&format!("home/agents/t/{file}"), live);
        w.write(&format!("b/{file}"), target);
        w.run("upgrade t").exits(3);
        for (way, result, drift) in [
            ("--keep-local", live, "local"),
            ("--take-target", target, "none"),
        ] {
            w.ok(&format!("resolve t --all {way}"));
            assert_eq!(
                (
                    w.read(&format!("home/agents/t/{file}")).as_str(),
                    w.drift("t").as_str()
                ),
                (result, drift)
            );
            w.ok("rollback t");
        }
    }
}

#[test]
fn an_editor_gets_markers_and_live_never_does() {
    let w = in_conflict();
    assert_output!(with_editor(&w, "cp \"$1\" seen", "resolve t --all --edit"), @r"
    exit: 1
    --- stderr
    error: the edited manifest.json still has a conflict marker on line 8; nothing was changed
    hint: keep one side of each pair of markers, and remove the markers
    ");
    assert!(
        w.read("seen")
            .contains("<<<<<<< live\n      \"a\": 2,\n      \"b\": 2\n=======\n      \"a\": 3,")
    );
    assert_output!(with_editor(&w, "echo '{oops' > \"$1\"", "resolve t --all --edit"), @r"
    exit: 1
    --- stderr
    error: manifest.json, line 1, column 2: Expected string for object property; nothing was changed
    hint: your text is kept in [TEMPORARY]/manifest.json
    ");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
    let keep_ours = "sed '/^=======/,/^>>>>>>>/d; /^<<<<<<</d; s/\"a\": 2/\"a\": 9/' \"$1\" > edited && cp edited \"$1\"";
    with_editor(&w, keep_ours, "resolve t --all --edit").exits(0);
    assert_eq!(
        (w.config(), w.drift("t")),
        (json!({"a": 9, "b": 2}), "local".to_owned())
    );
}

#[test]
fn a_file_that_is_saved_during_the_edit_is_not_overwritten() {
    let w = in_conflict();
    let script = "cp bundles/t/manifest.json \"$1\"; echo >> home/agents/t/manifest.json";
    assert_output!(with_editor(&w, script, "resolve t --all --edit"), @r"
    exit: 1
    --- stderr
    error: manifest.json was saved by someone else while it was being edited; nothing was changed
    hint: look again with `agent conflicts t`, then resolve it
    ");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn a_vague_or_wrong_request_settles_nothing() {
    let w = in_conflict();
    assert_output!(w.run("resolve t"), @r"
    exit: 2
    --- stderr
    error: there is no terminal to ask on
    hint: `agent conflicts t` gives the command that settles each
    ");
    assert_output!(w.run("resolve t --take-target"), @r"
    exit: 2
    --- stderr
    error: say which conflicts to settle
    hint: add their addresses, or --all; `agent conflicts t` lists them
    ");
    w.run("resolve t --all --value 5").exits(2);
    assert_output!(w.run(&format!("resolve t {CONFIG}a {CONFIG}c --take-target")), @r"
    exit: 1
    --- stderr
    error: `t` has no open conflict at manifest.json:agent.agent_config.c
    hint: did you mean `manifest.json:agent.agent_config.a` or `manifest.json:agent.agent_config.b`?
    ");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn a_conflict_that_live_has_closed_does_not_come_back() {
    let w = in_conflict();
    w.ok(&format!("set t {CONFIG}a 3"));
    w.ok(&format!("set t {CONFIG}a 7"));
    w.edit(json!({"a": 7, "b": 3}));
    assert_output!(w.run("conflicts t"), @r"
    exit: 0
    --- stdout
    No conflicts.
    ");
    w.ship(json!({"a": 3, "b": 4}));
    w.ok("upgrade t");
    assert_eq!(
        (w.config(), w.drift("t")),
        (json!({"a": 7, "b": 4}), "local".to_owned())
    );
    w.ok("doctor");
}

#[test]
fn a_conflict_that_upstream_withdrew_is_not_listed() {
    let w = in_conflict();
    w.ship(json!({"a": 1, "b": 3}));
    assert_eq!(
        addresses(&w.agent("conflicts t", 0), "conflict"),
        [format!("{CONFIG}b")]
    );
}

#[test]
fn an_edit_that_keeps_both_sides_of_a_key_is_refused() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/c.yaml", "b: 1\n");
    w.ok("install bundles/t");
    w.write("home/agents/t/c.yaml", "b: 2\n");
    w.write("bundles/t/c.yaml", "b: 3\n");
    assert_output!(w.run("resolve t --all --take-target"), @r"
    exit: 0
    --- stdout
    t: nothing to change

    next: agent upgrade t
    --- stderr
    warning: t: nothing is open yet: the new release has 1 conflict, which an upgrade will open
    ");
    w.run("upgrade t").exits(3);
    w.write("editor", r#"grep ^b "$1" > kept && cat kept > "$1""#);
    let mut resolve = w.command("resolve t --all --edit");
    assert_output!(Run::of(resolve.env("EDITOR", "sh editor").env("TMPDIR", &w.root)), @r"
    exit: 1
    --- stderr
    error: the edited c.yaml has the key `b` twice; nothing was changed
    hint: your text is kept in [TEMPORARY]/c.yaml
    ");
    assert_eq!(w.read("home/agents/t/c.yaml"), "b: 2\n");
}

/// An agent whose `file` has been upgraded into conflict.
fn conflicted(file: &str, versions: [&str; 3]) -> World {
    let w = crate::policy::diverged("", file, versions);
    w.run("upgrade t").exits(3);
    w
}

/// A version and a sentence, which have suggestions, and a number, which has none.
pub fn with_suggestions() -> World {
    let versions = [
        "---\nversion: 1.2.0\nturns: 1\n---\n# Voice\n\nAnswer in English, in plain words, in 100 words.\n",
        "---\nversion: 1.10.0\nturns: 2\n---\n# Voice\n\nAnswer in French, in plain words, in 100 words.\n",
        "---\nversion: 1.9.0\nturns: 3\n---\n# Voice\n\nAnswer in English, in plain words, in 200 words.\n",
    ];
    conflicted("a.md", versions)
}

#[test]
fn a_suggestion_is_shown_and_written_only_when_asked_for() {
    let w = with_suggestions();
    assert_output!(w.run("conflicts t"), @r#"
    exit: 0
    --- stdout
    t: 3 conflicts

    conflict  a.md:version  (changed on both sides)
      installed  "1.2.0"
      live       "1.10.0"
      target     "1.9.0"
      suggested  "1.10.0"
      agent resolve t --take-target a.md:version

    conflict  a.md:turns  (changed on both sides)
      installed  1
      live       2
      target     3
      agent resolve t --take-target a.md:turns

    conflict  a.md#voice  (changed on both sides)
      live, against installed:
      - Answer in English, in plain words, in 100 words.
      + Answer in French, in plain words, in 100 words.
      target, against installed:
      - Answer in English, in plain words, in 100 words.
      + Answer in English, in plain words, in 200 words.
      suggested, against live:
      - Answer in French, in plain words, in 100 words.
      + Answer in French, in plain words, in 200 words.
      agent resolve t --take-target a.md#voice

    In place of --take-target: --keep-local, --suggested, --value V or --edit.
    "#);
    w.ok("diff t").prints("suggested, against live:");
    assert_eq!(w.agent("diff t", 0)["changes"][0]["suggestion"], "1.10.0");
    assert!(
        w.read("home/agents/t/a.md")
            .contains("French, in plain words, in 100")
    );

    assert_output!(w.run("resolve t a.md:turns a.md:version --suggested"), @r"
    exit: 1
    --- stderr
    error: the conflict at a.md:turns has no suggestion; nothing was changed
    hint: use --keep-local, --take-target, --value or --edit
    ");
    w.ok("resolve t --all --suggested")
        .prints("1 conflict still open");
    assert_eq!(
        w.read("home/agents/t/a.md"),
        "---\nversion: 1.10.0\nturns: 2\n---\n# Voice\n\nAnswer in French, in plain words, in 200 words.\n"
    );
    assert_eq!(w.agent("upgrade t", 3)["changed"], false);
}

#[test]
fn a_broken_release_is_held_back_until_it_is_taken_or_mended() {
    let w = conflicted(
        "a.json",
        ["{\"a\": 1}\n", "{\"a\": 1, \"b\": 1}\n", "{\"a\": 2,\n"],
    );
    assert_output!(w.run("conflicts t"), @r#"
    exit: 0
    --- stdout
    t: 1 conflict

    conflict  a.json  (the bundle's file is empty or does not parse)
      the bundle's copy: line 1, column 1: Unterminated object
      live, against installed:
      - {"a": 1}
      + {"a": 1, "b": 1}
      target, against installed:
      - {"a": 1}
      + {"a": 2,
      agent resolve t --take-target a.json

    In place of --take-target: --keep-local, --value V or --edit.
    "#);
    w.ok("resolve t a.json --take-target");
    assert_eq!(w.read("home/agents/t/a.json"), "{\"a\": 2,\n");
    w.ok("rollback t");
    w.write("bundles/t/a.json", "{\"a\": 2}\n");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.json"), "{\"a\": 2, \"b\": 1}\n");
}

#[test]
fn a_replaced_item_is_read_and_set_at_the_address_of_its_conflict() {
    let versions = [
        "l:\n- bundle: r@1\n",
        "l:\n- bundle: r@mine\n",
        "l:\n- bundle: r@2\n",
    ];
    let w = conflicted("a.yaml", versions);
    assert_eq!(
        addresses(&w.agent("diff t", 0), "conflict"),
        ["a.yaml:l.\"r@1\""]
    );
    w.ok("get t a.yaml:l.\"r@1\"").prints("r@mine");
    w.ok("set t a.yaml:l.\"r@1\" {\"bundle\":\"r@2\"}");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn no_two_items_of_a_list_have_one_address() {
    let versions = [
        "l:\n- {q: a, w: 1, x: 1}\n- {q: gone}\n- {q: b, w: 2, x: 1}\n",
        "l:\n- {q: a, w: 1, x: 7}\n- {q: b, w: 2, x: 2}\n",
        "l:\n- {q: b, w: 2, x: 3}\n- {q: gone}\n- {q: a, w: 1, x: 1}\n",
    ];
    let w = crate::policy::diverged("", "a.yaml", versions);
    let diff = w.agent("diff t", 0);
    assert_eq!(addresses(&diff, "conflict"), ["a.yaml:l.1.x"]);
    assert_eq!(
        addresses(&diff, "preserve-local"),
        ["a.yaml:l.0.x", "a.yaml:l.1[2]"]
    );
    w.ok("reset t a.yaml:l.1.x");
    w.ok("reset t a.yaml:l.1[2]");
    assert_eq!(
        w.read("home/agents/t/a.yaml"),
        versions[0].replacen("x: 1", "x: 7", 1)
    );
}

#[test]
fn a_value_for_a_variable_keeps_its_name() {
    let w = conflicted("a.yaml", ["env: [A=1]\n", "env: [A=2]\n", "env: [A=3]\n"]);
    w.ok("resolve t a.yaml:env.A --value 4");
    assert_eq!(w.read("home/agents/t/a.yaml"), "env: [A=4]\n");
}

#[test]
fn resolving_writes_nothing_that_was_not_asked_for() {
    let w = conflicted("a.yaml", ["a: 1\nb: 1\n", "a: 2\nb: 2\n", "a: 3\nb: 3\n"]);
    // Back at its installed value, `b` is for the next upgrade to write.
    w.write("home/agents/t/a.yaml", "a: 2\nb: 1\n");
    w.ok("resolve t a.yaml:a --take-target");
    assert_eq!(w.read("home/agents/t/a.yaml"), "a: 3\nb: 1\n");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.yaml"), "a: 3\nb: 3\n");
}
