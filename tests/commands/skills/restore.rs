//! Overrides that another program has overwritten.

use super::scene::sections;
use crate::snapshot::assert_output;
use crate::support::World;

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
    AGENT  VERSION  DRIFT  CHANGES
    s      -        none
    --- stderr
    warning: s: your overrides of SKILL.md#limit are gone, and no `agent` command removed them; `agent restore s` merges them back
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
fn the_next_operation_ends_the_notice() {
    let w = edited();
    w.write(LIVE, sections("s", "old", "Ten"));
    assert!(mentions_restore(&w));
    w.write("s/notes.txt", "more notes\n");
    w.ok("upgrade s");
    assert!(!mentions_restore(&w));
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
