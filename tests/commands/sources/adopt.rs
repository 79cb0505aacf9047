//! `adopt` finds the commit that a hand-made copy was taken from.

use serde_json::json;

use crate::support::{World, manifest, tree};

/// Three releases of `repo/bundles/t`, and an edited copy of the second, whose commit is returned.
fn copied() -> (World, String) {
    let world = World::new();
    let release = |model: &str, turns: u32| {
        let manifest = manifest("t", json!({"default_model": model, "turns": turns}));
        world.commit(
            "repo",
            &[
                ("bundles/t/manifest.json", &manifest),
                ("bundles/t/notes.md", "same\n"),
            ],
        )
    };
    let commits = [release("one", 1), release("two", 2), release("three", 2)];
    world.commit("repo", &[("README", "not part of the bundle")]);
    world.write(
        "copy/manifest.json",
        manifest(
            "t",
            json!({"default_model": "two", "turns": 2, "mine": true}),
        ),
    );
    world.write("copy/notes.md", "same\n");
    (world, commits[1].clone())
}

#[track_caller]
fn assert_upgrades_cleanly(world: &World) {
    world.ok("upgrade t");
    let expected = manifest(
        "t",
        json!({"default_model": "three", "turns": 2, "mine": true}),
    );
    assert_eq!(world.read("copy/manifest.json"), expected);
}

#[test]
fn the_base_is_found_in_the_history_of_a_git_address() {
    let (world, commit) = copied();
    let before = tree(&world.path("copy"));
    let adopted = world.ok(&format!(
        "adopt {} --into copy",
        world.address("repo", "#subdirectory=bundles/t")
    ));
    adopted
        .prints(&commit[..12])
        .prints("the closest of 3 commits")
        .prints("1 of 2 files");
    assert_eq!(tree(&world.path("copy")), before);
    world.remove("home/cache");
    assert_upgrades_cleanly(&world);
}

#[test]
fn the_base_is_found_from_a_directory_inside_a_checkout_which_is_only_read() {
    let (world, commit) = copied();
    world.write(
        "user/.gitconfig",
        "[log]\nfollow = true\n[diff]\nrenames = copies\n[color]\nui = always\n",
    );
    let before = tree(&world.path("repo"));
    assert_eq!(
        world.agent("adopt repo/bundles/t --into copy", 0)["base"]["commit"],
        commit
    );
    assert_eq!(tree(&world.path("repo")), before);
    assert_upgrades_cleanly(&world);
}

#[test]
fn the_base_is_found_for_a_bundle_at_the_root_of_its_repository() {
    let world = World::new();
    let commit = world.publish("one");
    world.write("copy/manifest.json", world.read("repo/manifest.json"));
    world.publish("two");
    for source in ["./repo".to_owned(), world.address("repo", "")] {
        let base = world.agent(&format!("adopt {source} --into copy"), 0)["base"].take();
        assert_eq!(
            (&base["commit"], &base["likeness"]),
            (&json!(commit), &json!(1.0))
        );
        world.ok("uninstall t --keep-files");
    }
}

#[test]
fn with_no_history_every_difference_is_a_conflict() {
    let (world, _) = copied();
    world.remove("repo/.git");
    world
        .run("adopt repo/bundles/t --into copy")
        .exits(3)
        .prints("no base")
        .says("--base");
}

#[test]
fn a_commit_that_is_nothing_like_the_copy_is_no_base() {
    let (world, _) = copied();
    world.write("copy/notes.md", "rewritten\n".repeat(200));
    assert!(world.agent("adopt repo/bundles/t --into copy", 3)["base"].is_null());
}

#[test]
fn the_base_is_found_in_a_folder_that_the_bundle_has_since_left() {
    let (world, commit) = copied();
    world.git("repo", "config uploadpack.allowFilter true");
    for (from, to) in [("bundles", "agents"), ("agents/t", "t")] {
        world.git("repo", &format!("mv {from} {to}"));
        world.commit("repo", &[]);
    }
    for source in [
        "repo/t".to_owned(),
        world.address("repo", "#subdirectory=t"),
    ] {
        let adopted = world.agent(&format!("adopt {source} --into copy"), 0);
        assert_eq!(adopted["base"]["commit"], commit);
        world.ok("uninstall t --keep-files");
    }
}

#[test]
fn a_checkout_that_git_will_not_read_is_an_error_and_not_an_empty_history() {
    let (world, _) = copied();
    let as_stranger = [("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")];
    world
        .run_with(&as_stranger, "adopt repo/bundles/t --into copy")
        .exits(1)
        .says("dubious ownership")
        .says("safe.directory");
}
