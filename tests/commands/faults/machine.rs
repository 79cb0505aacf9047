//! Real refusals from the operating system: a read-only directory, a file that cannot grow, a closed pipe.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::state::{State, assert_tidy, noise};
use crate::support::{BINARY, Run, World, manifest};

/// Agents `t` and `u`, each with a release waiting that changes its manifest and `folder/file`.
pub(super) fn two_behind() -> World {
    let world = World::new();
    for number in [1, 2] {
        for slug in ["t", "u"] {
            world.write(
                &format!("bundles/{slug}/manifest.json"),
                manifest(slug, json!({"k": number})),
            );
            world.write(&format!("bundles/{slug}/folder/file"), number.to_string());
        }
        if number == 1 {
            world.ok("install bundles/t bundles/u");
        }
    }
    world
}

pub(super) fn unprivileged(world: &World, line: &str) -> Run {
    Run::of(&mut unprivileged_command(world, line))
}

/// Permissions do not bind root, so then the world is given to another user, with a program that it can reach.
pub fn unprivileged_command(world: &World, line: &str) -> std::process::Command {
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return world.command(line);
    }
    let program = world.path("agent");
    for entry in walkdir::WalkDir::new(&world.root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path() != program)
    {
        std::os::unix::fs::lchown(entry.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    if !program.exists() && fs::hard_link(BINARY, &program).is_err() {
        // Not `fs::copy`: a child of another test could inherit the open file, which could then not be run.
        Run::of(world.program("cp").arg(BINARY).arg(&program)).exits(0);
    }
    let mut command = world.program(program);
    command
        .args(line.split_whitespace())
        .uid(NOBODY)
        .gid(NOBODY);
    command
}

pub(super) fn set_mode(world: &World, path: &str, mode: u32) {
    fs::set_permissions(world.path(path), fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_read_only_folder_stops_its_agent_before_any_write_and_no_other() {
    let world = two_behind();
    set_mode(&world, "home/agents/t/folder", 0o555);
    unprivileged(&world, "upgrade --all")
        .exits(1)
        .says("t/folder")
        .says("nothing was changed");
    assert_eq!(world.config(), json!({"k": 1}));
    assert_eq!(world.read("home/agents/u/folder/file"), "2");
    assert_tidy(&world);
    set_mode(&world, "home/agents/t/folder", 0o755);
    unprivileged(&world, "upgrade --all").exits(0);
    assert_eq!(world.read("home/agents/t/folder/file"), "2");
}

#[test]
fn a_read_only_ledger_stops_an_upgrade_and_is_not_called_damaged() {
    let world = two_behind();
    let before = State::of(&world);
    set_mode(&world, super::state::LEDGER, 0o400);
    set_mode(&world, "home/state", 0o500);
    let run = unprivileged(&world, "upgrade --all")
        .exits(1)
        .says("ledger.sqlite")
        .says("permissions");
    assert!(!run.stderr.contains("damaged"), "{run:?}");
    set_mode(&world, "home/state", 0o700);
    assert_eq!(State::of(&world), before);
}

#[test]
fn a_write_that_the_system_refuses_changes_nothing() {
    // One file is too large to stage; many small ones fit, but their pack is too large for SQLite's log.
    for (count, size) in [(1, 900_000), (20, 40_000)] {
        let world = two_behind();
        (0..count)
            .for_each(|number| world.write(&format!("bundles/t/{number}"), noise(number, size)));
        let before = State::of(&world);
        let limited = ["-c", "ulimit -f 256 && exec \"$0\" upgrade t", BINARY];
        let run = Run::of(world.program("sh").args(limited))
            .exits(1)
            .says("nothing was changed");
        assert!(!run.stderr.contains("damaged"), "{run:?}");
        assert_eq!(State::of(&world), before);
        assert_tidy(&world);
        world.ok("upgrade t");
        world.ok("doctor");
    }
}

#[test]
fn a_closed_pipe_cuts_no_upgrade_short_and_causes_no_panic() {
    let world = two_behind();
    for line in [
        "diff --all",
        "status --format json",
        "upgrade --all",
        "history t",
        "get t folder/file",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = world
            .command(line)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(0), "{line}");
    }
    assert_eq!([world.drift("t"), world.drift("u")], ["none", "none"]);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error_but_the_upgrade_stands() {
    let world = two_behind();
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    Run::of(world.command("upgrade t").stdout(full))
        .exits(1)
        .says("its output cannot be written");
    assert_eq!(world.drift("t"), "none");
}
