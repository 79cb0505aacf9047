//! The operator's `modules.activate` command runs when a module's source, commit or path changes, and only then.

use super::fixtures::column;
use crate::support::World;

/// A world whose command logs each module's code, and fails while the file `broken` exists.
fn activated() -> World {
    let (world, _) = World::with_module();
    world.write(
        "activate",
        "test -e broken && echo 'no compiler' && exit 7\necho $1 $2 $(cat \"$3/code.py\") >> log",
    );
    world.configure("modules: {activate: [sh, activate, '{slug}', '{id}', '{path}']}");
    world.ok("upgrade t").prints("activated");
    assert_eq!(taken_log(&world), "t tool one\n");
    world
}

fn taken_log(world: &World) -> String {
    let log = world.read("log");
    world.write("log", "");
    log
}

#[test]
fn it_runs_for_each_commit_that_comes_into_use_and_not_in_between() {
    let world = activated();
    world.write("bundles/t/notes.md", "new");
    world.ok("upgrade t");
    world.publish_module("tool", "two");
    world.ok("upgrade t --dry-run");
    assert_eq!(taken_log(&world), "");
    world.ok("upgrade t");
    world.ok("rollback t");
    assert_eq!(taken_log(&world), "t tool two\nt tool one\n");
}

#[test]
fn it_runs_when_a_module_of_the_same_name_comes_from_elsewhere() {
    let world = activated();
    world.publish_module("fork", "forked");
    world.declare("t", &[], &[("tool", &world.address("fork", ""))]);
    world.ok("upgrade t");
    assert_eq!(taken_log(&world), "t tool forked\n");
}

#[test]
fn it_runs_again_for_files_that_had_to_be_fetched_again() {
    let world = activated();
    world.remove("home/cache");
    world.ok("upgrade t");
    assert_eq!(taken_log(&world), "t tool one\n");
}

#[test]
fn a_failure_stays_drift_and_is_retried_until_it_succeeds() {
    let world = activated();
    world.write("broken", "");
    world.publish_module("tool", "two");
    for _ in 0..2 {
        world
            .run("upgrade t")
            .exits(1)
            .says("activating module `tool`")
            .says("no compiler");
    }
    assert_eq!(
        column(&world.agent("status t --exit-code", 3)["modules"], "state"),
        ["inactive"]
    );
    world
        .run("doctor")
        .exits(3)
        .prints("has not been activated");
    world.remove("broken");
    world.ok("upgrade t");
    assert_eq!(
        [taken_log(&world), world.drift("t")],
        ["t tool two\n", "none"]
    );
}

#[test]
fn a_command_that_hangs_is_stopped() {
    let (world, _) = World::with_module();
    world.configure("modules: {activate: [sleep, '600'], timeout: 200ms}");
    world.run("upgrade t").exits(1).says("stopped after 200ms");
}

#[test]
fn it_runs_again_even_if_another_run_did_the_fetching() {
    let world = activated();
    world.remove("home/cache");
    world.ok(&format!("inspect {}", world.address("tool", "")));
    assert_eq!(
        [world.code("t", "tool"), world.drift("t")],
        ["one", "behind"]
    );
    world.ok("upgrade t");
    assert_eq!(taken_log(&world), "t tool one\n");
}
