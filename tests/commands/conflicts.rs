//! Listing and settling conflicts.

use serde_json::json;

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
    Run::of(w.program("sh").args(["-c", &command]))
        .exits(0)
        .prints("1 conflict still open");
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
    w.run("resolve t --all --take-target")
        .exits(1)
        .says("has changed since the conflict was shown");
    assert_eq!(w.config(), json!({"a": 7, "b": 2}));
    w.ok("conflicts t").prints("7");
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
    with_editor(&w, "cp \"$1\" seen", "resolve t --all --edit")
        .exits(1)
        .says("still has a conflict marker");
    assert!(
        w.read("seen")
            .contains("<<<<<<< live\n      \"a\": 2,\n      \"b\": 2\n=======\n      \"a\": 3,")
    );
    with_editor(&w, "echo '{oops' > \"$1\"", "resolve t --all --edit")
        .exits(1)
        .says("line 1")
        .says("your text is kept");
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
    with_editor(&w, script, "resolve t --all --edit")
        .exits(1)
        .says("saved by someone else");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn a_vague_or_wrong_request_settles_nothing() {
    let w = in_conflict();
    w.run("resolve t").exits(2).says("agent conflicts t");
    w.run("resolve t --take-target").exits(2).says("--all");
    w.run("resolve t --all --value 5").exits(2);
    w.run(&format!("resolve t {CONFIG}a {CONFIG}c --take-target"))
        .exits(1)
        .says("did you mean");
    assert_eq!(w.config(), json!({"a": 2, "b": 2}));
}

#[test]
fn a_conflict_that_live_has_closed_does_not_come_back() {
    let w = in_conflict();
    w.ok(&format!("set t {CONFIG}a 3"));
    w.ok(&format!("set t {CONFIG}a 7"));
    w.edit(json!({"a": 7, "b": 3}));
    w.ok("conflicts t").prints("No conflicts");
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
    w.ok("resolve t --all --take-target")
        .says("nothing is open yet");
    w.run("upgrade t").exits(3);
    w.write("editor", r#"grep ^b "$1" > kept && cat kept > "$1""#);
    let mut resolve = w.command("resolve t --all --edit");
    Run::of(resolve.env("EDITOR", "sh editor").env("TMPDIR", &w.root))
        .exits(1)
        .says("`b` twice");
    assert_eq!(w.read("home/agents/t/c.yaml"), "b: 2\n");
}
