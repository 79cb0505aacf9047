//! `doctor` names each fault with a remedy, and the remedy works.

use std::os::unix::fs::symlink;

use crate::support::World;

/// Checks that `doctor` has one finding, with these words, and none after its remedy has been run.
#[track_caller]
fn assert_cured(world: &World, words: &str) {
    let problems = world.run("doctor --format json").exits(3).json()["problems"].take();
    let [found] = problems.as_array().unwrap().as_slice() else {
        panic!("{problems:#}")
    };
    assert!(
        found["problem"].as_str().unwrap().contains(words),
        "{found:#}"
    );
    for command in found["remedy"].as_str().unwrap().split(" && ") {
        world.ok(command.strip_prefix("agent ").unwrap());
    }
    world.ok("doctor").prints("No problems found");
}

#[test]
fn a_link_that_is_gone_dangles_or_leads_elsewhere_is_cured() {
    let (world, _) = World::with_module();
    world.remove("home/modules/t/tool");
    assert_cured(&world, "module `tool` of `t` has no link");
    world.remove("home/cache");
    assert_cured(&world, "dangling link");
    world.remove("home/modules/t/tool");
    symlink(world.path("tool"), world.path("home/modules/t/tool")).unwrap();
    assert_cured(&world, "a link to the wrong place");
}

#[test]
fn a_damaged_cache_entry_is_cured() {
    let (world, _) = World::with_module();
    world.remove("home/modules/t/tool/code.py");
    assert_cured(&world, "is damaged: code.py");
}

#[test]
fn a_stale_registration_is_cured() {
    let world = World::new();
    world.declare("t", &[], &[]);
    world.ok("registry add bundles");
    world.remove("bundles");
    assert_cured(&world, "is registered, but is gone");
}

#[test]
fn a_missing_git_is_found_where_an_agent_needs_it() {
    let (world, _) = World::with_module();
    world
        .run_with(&[("PATH", "/nonexistent")], "doctor")
        .exits(3)
        .prints("`t` has git sources")
        .prints("install git");
}

#[test]
fn a_cache_that_overlaps_the_data_is_found() {
    let (world, _) = World::with_module();
    let agents = world.path("home/agents").display().to_string();
    world
        .run_with(&[("AGENT_BUNDLES_CACHE", &agents)], "doctor")
        .exits(3)
        .prints("overlap")
        .prints("remedy:");
}

#[test]
fn a_deleted_cache_is_one_finding_for_all_of_an_agents_modules() {
    let (world, _) = World::with_module();
    let source = world.address("tool", "");
    world.declare("t", &[], &["a", "b", "c"].map(|id| (id, source.as_str())));
    world.ok("upgrade t");
    world.remove("home/cache");
    assert_cured(&world, "module `a` of `t` (and 2 more) has a dangling link");
}

#[test]
fn a_directory_in_place_of_a_link_is_never_removed_and_holds_up_no_other_agent() {
    let (world, _) = World::with_module();
    world.ok("install bundles/t --slug u");
    world.remove("home/modules/t/tool");
    world.write("home/modules/t/tool/code.py", "mine");
    world
        .run("doctor")
        .exits(3)
        .prints("a directory in place of its link")
        .prints("sources.modules.tool");
    for code in ["two", "three"] {
        world.publish_module("tool", code);
        world.run("upgrade --all").exits(1);
        assert_eq!(
            ["t", "u"].map(|slug| world.code(slug, "tool")),
            ["mine", code]
        );
    }
    world.rename("home/modules/t/tool", "mine");
    world.ok("upgrade t");
    assert_eq!(world.code("t", "tool"), "three");
}
