//! A damaged ledger is named and left as it is, and `doctor` shows a way back that leaves live untouched.

use std::fs;

use serde_json::json;

use super::state::{LEDGER, ledger, noise};
use crate::support::{BINARY, Run, World, tree};

/// An agent with an override and two operations.
fn in_use() -> World {
    let world = World::new();
    world.ship(json!({"k": 1, "mine": 0}));
    world.write("bundles/t/notes.txt", "notes\n");
    world.ok("install bundles/t");
    world.ship(json!({"k": 2, "mine": 0}));
    world.ok("upgrade t");
    world.edit(json!({"k": 2, "mine": 1}));
    world
}

fn rewrite(world: &World, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(world.path(LEDGER)).unwrap();
    change(&mut bytes);
    world.write(LEDGER, bytes);
}

fn sql(world: &World, statement: &str) {
    ledger(world).execute_batch(statement).unwrap();
}

/// Runs the indented lines of the first remedy in a shell, as an operator would paste them.
fn follow_remedy(world: &World, line: &str) {
    let report = world.run(&format!("{line} --format json")).exits(3).json();
    let remedy = report["problems"][0]["remedy"]
        .as_str()
        .unwrap()
        .replace("SOURCE", "bundles/t");
    let commands: Vec<&str> = remedy
        .lines()
        .filter(|line| line.starts_with("  "))
        .collect();
    assert!(commands.len() > 1, "{report:#}");
    // `adopt` exits 3 when it cannot tell an edit from an old value.
    let script = format!(
        "set -e; agent() {{ \"$0\" \"$@\" || [ $? = 3 ]; }}\n{}",
        commands.join("\n")
    );
    Run::of(world.program("sh").args(["-c", &script, BINARY])).exits(0);
}

fn is_named_kept_and_left_behind(damage: fn(&World)) {
    let world = in_use();
    damage(&world);
    let (bytes, live) = (fs::read(world.path(LEDGER)).ok(), tree(&world.live("t")));
    for line in [
        "status",
        "upgrade --all",
        "install bundles/t",
        "rollback t",
        "uninstall t",
    ] {
        world
            .run(line)
            .exits(1)
            .says("ledger.sqlite is damaged")
            .says("agent doctor");
    }
    world
        .run("doctor --repair")
        .exits(3)
        .prints("ledger.sqlite is damaged");
    assert!(
        fs::read(world.path(LEDGER)).ok() == bytes,
        "the ledger was changed"
    );
    // Neither is in the way: an earlier rescue, and an install that was cut short.
    world.write("home/state.damaged/state/ledger.sqlite", "earlier");
    world.write("home/agents/.agent-bundles-0/file", "staged");
    follow_remedy(&world, "doctor");
    world.ok("doctor");
    assert_eq!(tree(&world.live("t")), live);
    assert_eq!(super::state::State::of(&world).records.len(), 1);
    assert_eq!(
        world.read("home/state.damaged/state/ledger.sqlite"),
        "earlier"
    );
}

#[test]
fn a_ledger_of_garbage_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| world.write(LEDGER, noise(0, 20_000)));
}

#[test]
fn a_truncated_ledger_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| rewrite(world, |bytes| bytes.truncate(bytes.len() / 2)));
    is_named_kept_and_left_behind(|world| rewrite(world, |bytes| bytes.truncate(1)));
}

#[test]
fn an_empty_ledger_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| world.write(LEDGER, ""));
}

#[test]
fn a_deleted_ledger_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| fs::remove_file(world.path(LEDGER)).unwrap());
}

#[test]
fn a_ledger_with_overwritten_pages_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| rewrite(world, |bytes| bytes[4096..].fill(0xaa)));
}

#[test]
fn an_unreadable_record_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| sql(world, "UPDATE agents SET record = '{'"));
}

#[test]
fn an_unreadable_journal_is_named_and_there_is_a_way_back() {
    is_named_kept_and_left_behind(|world| sql(world, "INSERT INTO journal VALUES ('t', '{')"));
}

#[test]
fn a_ledger_from_a_newer_program_is_refused_and_not_called_damaged() {
    let world = in_use();
    sql(&world, "PRAGMA user_version = 99");
    let bytes = fs::read(world.path(LEDGER)).unwrap();
    for line in ["status", "upgrade --all", "install bundles/t --slug u"] {
        world
            .run(line)
            .exits(1)
            .says("format 99")
            .says("upgrade the program");
    }
    world
        .run("doctor --repair")
        .exits(3)
        .prints("upgrade the program");
    assert!(fs::read(world.path(LEDGER)).unwrap() == bytes);
}

#[test]
fn an_older_ledger_from_a_backup_loses_no_edit() {
    let world = in_use();
    let backup = fs::read(world.path(LEDGER)).unwrap();
    world.ship(json!({"k": 3, "mine": 0}));
    world.ok("upgrade t");
    world.write(LEDGER, backup);
    world.ok("upgrade t");
    world.ok("doctor");
    assert_eq!(world.config(), json!({"k": 3, "mine": 1}));
}

/// Changes a value inside the packs, which stay readable: only the digests can tell.
fn alter_stored(world: &World, old: &str, new: &str) {
    let ledger = ledger(world);
    let mut query = ledger.prepare("SELECT id, data FROM packs").unwrap();
    let packs = query
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap();
    for (id, data) in packs.map(Result::unwrap).collect::<Vec<(i64, Vec<u8>)>>() {
        let mut pack = zstd::decode_all(&*data).unwrap();
        if let Some(at) = memchr::memmem::find(&pack, old.as_bytes()) {
            pack[at..at + new.len()].copy_from_slice(new.as_bytes());
            let data = zstd::bulk::compress(&pack, 1).unwrap();
            ledger
                .execute("UPDATE packs SET data = ? WHERE id = ?", (data, id))
                .unwrap();
        }
    }
}

#[test]
fn altered_content_that_the_bundle_still_has_is_repaired() {
    let world = in_use();
    alter_stored(&world, "\"k\": 2", "\"k\": 9");
    let live = tree(&world.live("t"));
    world.run("doctor").exits(3).prints("lost or damaged");
    world.ok("doctor --repair");
    world.ok("doctor");
    assert_eq!(tree(&world.live("t")), live);
    world.ok("rollback t");
    assert_eq!(world.config(), json!({"k": 1, "mine": 1}));
}

#[test]
fn altered_content_is_never_merged_from_and_there_is_a_way_back() {
    let world = in_use();
    alter_stored(&world, "\"k\": 2", "\"k\": 3");
    world.ship(json!({"k": 3, "mine": 0}));
    let live = tree(&world.live("t"));
    world.run("upgrade t").exits(1).says("is damaged");
    follow_remedy(&world, "doctor --repair");
    world.ok("doctor --repair");
    assert_eq!(tree(&world.live("t")), live);
    assert_eq!(world.drift("t"), "conflict");
}

#[test]
fn altered_history_is_never_rolled_back_to() {
    let world = in_use();
    alter_stored(&world, "\"k\": 1", "\"k\": 9");
    world.run("rollback t").exits(1).says("is damaged");
    world.run("doctor").exits(3).prints("cannot be rolled back");
    world.ok("doctor --repair");
    world.ok("doctor");
    assert_eq!(world.config(), json!({"k": 2, "mine": 1}));
}

#[test]
fn lost_packs_are_restored_from_the_bundle() {
    let world = in_use();
    sql(&world, "UPDATE packs SET data = x'00'");
    world.run("doctor").exits(3);
    world.ok("doctor --repair");
    world.ship(json!({"k": 3, "mine": 0}));
    world.ok("upgrade t");
    assert_eq!(world.config(), json!({"k": 3, "mine": 1}));
}

#[test]
fn the_ledger_stops_growing_and_what_is_kept_still_rolls_back() {
    const SIZE: usize = 100_000;
    let world = World::new();
    world.write("home/config.yaml", "history:\n  keep: 3\n");
    world.ship(json!({}));
    for release in 0..30 {
        world.write("bundles/t/large", noise(release, SIZE));
        world.ok("upgrade bundles/t --install");
        let size = world.path(LEDGER).metadata().unwrap().len() as usize;
        assert!(size < 8 * SIZE, "{size} bytes after {release} upgrades");
    }
    for release in [28, 27, 26] {
        world.ok("rollback t");
        assert!(world.read("home/agents/t/large") == noise(release, SIZE));
    }
    world.run("rollback t").exits(1).says("no operation left");
    world.ok("doctor");
}
