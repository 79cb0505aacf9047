//! `cache list`, `verify` and `prune`, in a cache that agents, homes and other programs share.

use super::fixtures::column;
use crate::support::{World, tree};

fn revisions(world: &World, line: &str) -> Vec<String> {
    let entries = world.ok(&format!("{line} --format json")).json()["cache"].take();
    column(&entries, "revision")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_list_names_each_entrys_source_and_users() {
    let (world, commit) = World::with_module();
    world
        .ok("cache list")
        .prints(&commit[..8])
        .prints(&world.address("tool", ""))
        .prints("1 entry");
    world.ok("install bundles/t --slug u");
    assert_eq!(
        world.ok("cache list --format json").json()["cache"][0]["used_by"],
        serde_json::json!(["t", "u"])
    );
}

#[test]
fn prune_takes_only_what_nobody_has_used_for_the_grace_period() {
    let (world, old) = World::with_module();
    world.ok("install bundles/t --slug u");
    let new = world.publish_module("tool", "two");
    world.ok("upgrade t");
    assert!(revisions(&world, "cache prune --older-than 0").is_empty());
    assert_eq!(world.code("u", "tool"), "one");
    world.ok("upgrade u");
    assert!(revisions(&world, "cache prune").is_empty());
    assert_eq!(
        revisions(&world, "cache prune --older-than 0 --dry-run"),
        [&*old]
    );
    assert_eq!(revisions(&world, "cache prune --older-than 0"), [old]);
    assert_eq!(revisions(&world, "cache list"), [new]);
}

#[test]
fn prune_spares_the_files_of_another_program() {
    let (world, _) = World::with_module();
    let theirs = [
        "git/abc/entry.json",
        "archives/x",
        "other/y",
        "agent-bundles-v1/git/not-ours/z",
    ];
    theirs
        .iter()
        .for_each(|path| world.write(&format!("home/cache/{path}"), "theirs"));
    world.ok("uninstall t");
    assert_eq!(revisions(&world, "cache prune --older-than 0").len(), 1);
    assert_eq!(
        theirs.map(|path| world.read(&format!("home/cache/{path}"))),
        ["theirs"; 4]
    );
}

#[test]
fn prune_spares_the_entries_of_another_home_while_that_home_exists() {
    let (world, commit) = World::with_module();
    let [home, cache] = ["second", "home/cache"].map(|path| world.path(path).display().to_string());
    world
        .run_with(
            &[
                ("AGENT_BUNDLES_HOME", &home),
                ("AGENT_BUNDLES_CACHE", &cache),
            ],
            "install bundles/t",
        )
        .exits(0);
    world.ok("uninstall t");
    world.ok("cache list").prints("(another home)");
    world.ok("cache prune --older-than 0");
    assert_eq!(world.read("second/modules/t/tool/code.py"), "one");
    world.remove("second");
    assert_eq!(revisions(&world, "cache prune --older-than 0"), [commit]);
}

#[test]
fn verify_finds_an_altered_file_and_lets_a_builds_leavings_be() {
    let (world, _) = World::with_module();
    world.write("home/modules/t/tool/__pycache__/code.pyc", "built");
    world.ok("cache verify").prints("0 damaged");
    world.write("home/modules/t/tool/code.py", "eno");
    world
        .run("cache verify")
        .exits(1)
        .prints("code.py is missing or altered")
        .says("--repair");
    world.ok("cache verify --repair");
    world.ok("upgrade --all");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn a_damaged_copy_of_a_bundle_is_fetched_again_and_never_installed() {
    let world = World::new();
    world.commit(
        "repo",
        &[
            ("manifest.json", &super::fixtures::release("one")),
            ("notes.md", "notes"),
        ],
    );
    world.ok(&format!("install {}", world.address("repo", "")));
    // The cache also has the repository's manifests alone, from looking for a collection.
    let list = world.ok("cache list --format json").json();
    let mut entries = list["cache"].as_array().unwrap().iter();
    let used = entries.find(|entry| entry["used_by"][0] == "t").unwrap();
    world.remove(&format!("{}/notes.md", used["path"].as_str().unwrap()));
    world.ok(&format!("install {} --slug u", world.address("repo", "")));
    assert_eq!(tree(&world.live("u")), tree(&world.live("t")));
}

#[test]
fn two_runs_that_want_one_commit_both_get_it() {
    let world = World::new();
    world.publish_module("tool", "one");
    world.declare("t", &[], &[("tool", &world.address("tool", ""))]);
    std::thread::scope(|scope| {
        for line in ["install bundles/t --slug a", "install bundles/t --slug b"] {
            scope.spawn(|| world.ok(line));
        }
    });
    assert_eq!(["a", "b"].map(|slug| world.code(slug, "tool")), ["one"; 2]);
    assert_eq!(revisions(&world, "cache list").len(), 1);
}

#[test]
fn module_links_survive_a_move_of_the_home() {
    let (world, _) = World::with_module();
    world.rename("home", "moved");
    assert_eq!(world.read("moved/modules/t/tool/code.py"), "one");
    let moved = world.path("moved").display().to_string();
    world
        .run_with(&[("AGENT_BUNDLES_HOME", &moved)], "status --exit-code")
        .exits(0);
}
