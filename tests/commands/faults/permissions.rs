//! A home that cannot be read is never healthy, and one that cannot be written can still be checked.

use serde_json::json;

use super::machine::{set_mode, two_behind, unprivileged};
use crate::support::{Run, World, manifest, tree};

/// Takes the right to write from all of the home, until it is dropped.
struct ReadOnly<'w>(&'w World);

impl<'w> ReadOnly<'w> {
    fn home(world: &'w World) -> Self {
        Run::of(world.program("chmod").args(["-R", "a-w", "home"])).exits(0);
        ReadOnly(world)
    }
}

impl Drop for ReadOnly<'_> {
    fn drop(&mut self) {
        Run::of(self.0.program("chmod").args(["-R", "u+w", "home"]));
    }
}

#[test]
fn a_home_that_cannot_be_read_is_an_error() {
    let world = two_behind();
    world.write("home/registry.d/none.yaml", "");
    for folder in ["home", "home/state", "home/agents", "home/registry.d"] {
        set_mode(&world, folder, 0o000);
        for line in ["status", "list", "upgrade --all"] {
            unprivileged(&world, line)
                .exits(1)
                .says("Permission denied");
        }
        unprivileged(&world, "doctor")
            .exits(3)
            .prints("Permission denied");
        set_mode(&world, folder, 0o700);
    }
}

#[test]
fn a_read_only_home_is_checked_and_left_as_it_is() {
    let world = two_behind();
    let _guard = ReadOnly::home(&world);
    let before = tree(&world.path("home"));
    unprivileged(&world, "status --exit-code")
        .exits(3)
        .prints("behind");
    for line in [
        "list",
        "diff --all",
        "history t",
        "conflicts",
        "get t folder/file",
        "cache list",
    ] {
        unprivileged(&world, line).exits(0);
    }
    unprivileged(&world, "upgrade --all")
        .exits(1)
        .says("permissions");
    assert!(tree(&world.path("home")) == before);
}

#[test]
fn a_read_only_home_is_read_with_the_commits_that_are_still_in_the_log() {
    let world = two_behind();
    let holder = rusqlite::Connection::open(world.path(super::state::LEDGER)).unwrap();
    holder
        .execute("DELETE FROM agents WHERE slug = 'u'", [])
        .unwrap();
    let _guard = ReadOnly::home(&world);
    let listed = unprivileged(&world, "list --format json").exits(0).json();
    assert_eq!(listed["agents"].as_array().unwrap().len(), 1);
}

#[test]
fn a_read_only_home_sees_that_a_remote_has_moved() {
    let world = World::new();
    let publish = |k: u32| {
        world.commit(
            "repo",
            &[("t/manifest.json", &manifest("t", json!({"k": k})))],
        )
    };
    publish(1);
    world.ok(&format!(
        "install {}",
        world.address("repo", "#subdirectory=t")
    ));
    publish(2);
    let _guard = ReadOnly::home(&world);
    unprivileged(&world, "status --refresh --exit-code")
        .exits(3)
        .prints("behind");
}

#[test]
fn doctor_finds_the_folders_that_cannot_be_written() {
    let world = two_behind();
    for folder in [
        "home/agents/t/folder",
        "home/agents",
        "home/state/locks",
        "home/cache",
    ] {
        set_mode(&world, folder, 0o500);
        unprivileged(&world, "doctor")
            .exits(3)
            .prints(&format!("{folder} of "));
        set_mode(&world, folder, 0o700);
    }
    unprivileged(&world, "doctor").exits(0);
}

#[test]
fn a_deleted_manifest_needs_attention_and_is_not_brought_back_unasked() {
    let world = World::new();
    world.ship(json!({}));
    world.ok("install bundles/t");
    world.remove("home/agents/t/manifest.json");
    let remedy = "agent reset t manifest.json";
    for line in ["status --exit-code", "upgrade t", "doctor"] {
        world.run(line).exits(3).prints(remedy);
    }
    assert_eq!(world.drift("t"), "missing");
    world.ok(remedy.trim_start_matches("agent "));
    assert_eq!(world.drift("t"), "none");
}
