//! Overrides that another program has overwritten.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::scene::sections;
use crate::snapshot::assert_output;
use crate::support::{World, addresses, tree};

const SOURCE: &str = "s/SKILL.md";
const LIVE: &str = "home/agents/s/SKILL.md";

/// An agent whose limit is `Twenty` in place of `Ten`, which `status` has seen.
fn edited() -> World {
    let w = World::new();
    w.write(SOURCE, sections("s", "old", "Ten"));
    w.write("s/notes.txt", "notes\n");
    w.ok("install ./s");
    w.write(LIVE, sections("s", "old", "Twenty"));
    assert_eq!(w.drift("s"), "local");
    w
}

fn mentions_restore(w: &World) -> bool {
    let status = w.run("status");
    (status.stdout + &status.stderr).contains("agent restore")
}

#[test]
fn overrides_that_vanish_are_reported_and_merged_back_into_the_newer_release() {
    let w = edited();
    w.write(SOURCE, sections("s", "new", "Ten"));
    w.write(LIVE, sections("s", "new", "Ten"));
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    s      -        behind  1 lost

    next: agent restore s
    --- stderr
    warning: s: your overrides of SKILL.md#limit are gone, and no `agent` command removed them; `agent restore s` merges them back, and `agent restore s --forget` says that you meant it
    ");
    assert!(mentions_restore(&w));
    assert_output!(w.run("restore s"), @r"
    exit: 0
    --- stdout
    s: restored SKILL.md#limit
    ");
    assert_eq!(w.read(LIVE), sections("s", "new", "Twenty"));
    assert!(!mentions_restore(&w));
    w.ok("rollback s");
    assert_eq!(w.read(LIVE), sections("s", "new", "Ten"));
}

#[test]
fn a_deletion_is_restored_too() {
    let w = edited();
    std::fs::remove_file(w.live("s").join("notes.txt")).unwrap();
    w.ok("upgrade s");
    w.write("home/agents/s/notes.txt", "notes\n");
    w.ok("restore s");
    assert!(!w.live("s").join("notes.txt").exists());
}

#[test]
fn an_override_that_is_changed_or_reset_has_not_vanished() {
    let w = edited();
    w.write(LIVE, sections("s", "old", "Thirty"));
    assert!(!mentions_restore(&w));
    w.ok("reset s SKILL.md#limit");
    assert!(!mentions_restore(&w));
    assert_output!(w.run("restore s"), @r"
    exit: 0
    --- stdout
    s: nothing to change
    ");
}

#[test]
fn a_loss_fails_the_gates_until_the_operator_says_that_it_was_meant() {
    let w = edited();
    w.write(LIVE, sections("s", "old", "Ten"));
    w.write("s/notes.txt", "more notes\n");
    w.ok("upgrade s").says("agent restore s --forget");
    assert_eq!(w.read(LIVE), sections("s", "old", "Ten"));
    w.ok("set s notes.txt mine");
    let lost = &w.agent("status --exit-code", 3)["lost"];
    assert_eq!(lost, &json!(["SKILL.md#limit"]));
    w.ok("status --format prometheus")
        .prints("agent_bundles_lost_overrides{agent=\"s\"} 1");

    w.ok("restore s --forget")
        .prints("s: forgot SKILL.md#limit");
    assert_eq!(w.ok("status --exit-code").stderr, "");
    w.ok("restore s").prints("nothing to change");
}

#[test]
fn a_later_edit_and_an_upgrade_keep_what_was_lost_before_them() {
    let w = edited();
    w.write(LIVE, sections("s", "own", "Ten"));
    assert_eq!(w.agent("upgrade s", 0)["drift"], "behind");
    w.write(LIVE, sections("s", "old", "Ten"));
    assert_eq!(w.agent("upgrade s", 0)["drift"], "behind");
    w.ok("restore s");
    assert_eq!(w.read(LIVE), sections("s", "own", "Twenty"));
    w.ok("status --exit-code");
}

#[test]
fn a_lost_override_stays_reported_when_its_field_is_edited_again() {
    let w = edited();
    w.write(LIVE, sections("s", "old", "Ten"));
    assert_eq!(w.drift("s"), "behind");
    w.write(LIVE, sections("s", "old", "Thirty"));
    w.ok("restore s").says("not restored");
    assert_eq!(w.read(LIVE), sections("s", "old", "Thirty"));
    assert_eq!(w.drift("s"), "behind");
    w.ok("restore s --forget");
    assert_eq!(w.drift("s"), "local");
}

#[test]
fn rewording_an_edit_or_working_on_an_own_file_is_no_loss() {
    let w = edited();
    for (line, name) in [
        ("Be brief.", "a"),
        ("Never guess a total.", "a"),
        ("Never guess a total.", "b"),
    ] {
        w.write(LIVE, sections("s", "old", "Twenty") + "\n" + line + "\n");
        let _ = std::fs::remove_dir_all(w.live("s").join("own"));
        w.write(
            &format!("home/agents/s/own/{name}.json"),
            json!({line: 1}).to_string(),
        );
        w.write(&format!("home/agents/s/own/.{name}.json.swp"), name);
        assert_eq!(w.drift("s"), "local", "{line} {name}");
    }
}

#[test]
fn rolling_back_a_rename_of_an_edited_file_is_no_loss() {
    let w = edited();
    w.write("home/agents/s/notes.txt", "notes\nmine\n");
    std::fs::rename(w.path("s/notes.txt"), w.path("s/hints.txt")).unwrap();
    w.ok("upgrade s");
    assert_eq!(w.read("home/agents/s/hints.txt"), "notes\nmine\n");
    w.ok("rollback s");
    assert!(!mentions_restore(&w));
}

#[test]
fn own_files_come_back_with_their_permissions() {
    let w = edited();
    let own = |name: &str| w.live("s").join("own").join(name);
    for (name, mode) in [(".env", 0o600), ("run.sh", 0o755)] {
        w.write(&format!("home/agents/s/own/{name}"), name);
        std::fs::set_permissions(own(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    std::os::unix::fs::symlink("../notes.txt", own("link")).unwrap();
    let before = tree(&w.live("s"));
    w.ok("status");
    std::fs::remove_dir_all(own("")).unwrap();
    w.run("status --exit-code").exits(3);
    w.ok("restore s");
    assert_eq!(tree(&w.live("s")), before);
    let mode = |name| own(name).metadata().unwrap().permissions().mode();
    assert_eq!(
        [mode(".env") & 0o777, mode("run.sh") & 0o100],
        [0o600, 0o100]
    );
}

#[test]
fn a_file_that_outgrows_the_notes_is_named_and_keeps_its_last_note() {
    let w = edited();
    w.write("home/agents/s/data", "small\n");
    w.ok("status");
    let data = w.live("s").join("data");
    let file = std::fs::File::options().write(true).open(&data);
    file.unwrap().set_len(33 << 20).unwrap();
    w.ok("status").says("too large for the notes").says("data");
    std::fs::remove_file(data).unwrap();
    w.ok("restore s");
    assert_eq!(w.read("home/agents/s/data"), "small\n");
}

#[test]
fn a_local_diff_has_only_edits_and_own_files_and_needs_no_source() {
    let w = edited();
    w.write("home/agents/s/rules/ours.md", "Ours.\n");
    w.write("home/agents/s/__pycache__/a.pyc", "");
    w.write("s/notes.txt", "more notes\n");
    let local = w.agent("diff s --local", 0);
    assert_eq!(local["changes"].as_array().unwrap().len(), 2);
    assert_eq!(
        addresses(&local, "preserve-local"),
        ["SKILL.md#limit", "rules/ours.md"]
    );
    std::fs::remove_dir_all(w.path("s")).unwrap();
    w.ok("diff --all --local")
        .prints("s: 2 local changes")
        .prints("Twenty")
        .prints("your own file");
}

#[test]
fn an_override_of_what_the_new_release_changed_too_comes_back_as_a_conflict() {
    let w = edited();
    w.write(SOURCE, sections("s", "old", "Five"));
    w.write(LIVE, sections("s", "old", "Five"));
    assert!(mentions_restore(&w));
    assert_output!(w.run("restore s"), @r"
    exit: 3
    --- stdout
    s: restored SKILL.md#limit

    next: agent upgrade s
    ");
    w.run("upgrade s").exits(3);
    assert_eq!(w.read(LIVE), sections("s", "old", "Twenty"));
}
