//! When remotes are asked, how often, and what happens when they give no answer.

use super::fixtures::{column, tar_gz};
use super::server::{Reply, Server};
use crate::support::World;

#[test]
fn status_trusts_a_recent_answer_and_shows_its_age() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    assert_eq!(world.remote_calls("status"), (0, 0));
    world.ok("status").prints("none").prints("remotes asked");
    assert_eq!(world.agent("status --max-age 1d", 0)["drift"], "none");
    assert_eq!(world.remote_calls("status --max-age 0"), (1, 0));
    assert_eq!(world.drift("t"), "behind");
}

#[test]
fn the_configured_age_limits_that_trust() {
    let (world, _) = World::with_module();
    world.configure("network: {max_age: 0}");
    world.publish_module("tool", "two");
    assert_eq!(world.drift("t"), "behind");
}

#[test]
fn a_ref_that_is_newer_than_the_trusted_answer_is_still_found() {
    let (world, _) = World::with_module();
    world.git("tool", "tag v1");
    world.declare("t", &[], &[("tool", &world.address("tool", "@v1"))]);
    assert_eq!(
        column(&world.agent("status", 0)["modules"], "state"),
        ["repointed"]
    );
}

#[test]
fn refresh_asks_now_and_fails_if_it_cannot() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    assert_eq!(world.agent("status --refresh", 0)["drift"], "behind");
    world.rename("tool", "away");
    world.run("status --refresh").exits(1).says("cannot reach");
    world
        .run("upgrade t --refresh")
        .exits(1)
        .says("nothing was changed");
}

#[test]
fn a_commit_that_is_listed_but_cannot_be_fetched_is_waited_out_except_with_refresh() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    let blob = world.git("tool", "rev-parse HEAD:code.py");
    world.remove(&format!("tool/.git/objects/{}/{}", &blob[..2], &blob[2..]));
    assert_eq!(world.agent("upgrade t", 0)["drift"], "unknown");
    world.run("upgrade t --refresh").exits(1);
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn offline_never_asks_and_does_not_trust_an_old_answer() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    world.write("bundles/t/notes.md", "new");
    assert_eq!(world.remote_calls("upgrade t --offline"), (0, 0));
    assert_eq!(
        [
            world.read("home/agents/t/notes.md"),
            world.code("t", "tool")
        ],
        ["new", "one"]
    );
    assert_eq!(world.agent("status --offline", 0)["drift"], "none");
    assert_eq!(
        world.agent("status --offline --max-age 0", 1)["drift"],
        "unknown"
    );
}

#[test]
fn an_unreachable_module_keeps_its_commit_while_the_rest_is_upgraded() {
    let (world, commit) = World::with_module();
    world.rename("tool", "away");
    world.write("bundles/t/notes.md", "new");
    world
        .ok("upgrade t")
        .says(&format!("going on with {}", &commit[..12]));
    assert_eq!(
        [
            world.read("home/agents/t/notes.md"),
            world.code("t", "tool")
        ],
        ["new", "one"]
    );
    assert_eq!(world.agent("diff t", 0)["drift"], "unknown");
    assert_eq!(
        column(&world.agent("status --max-age 0", 1)["modules"], "state"),
        ["unknown"]
    );
}

#[test]
fn a_module_with_no_usable_copy_stops_its_agent_before_anything_is_written() {
    let (world, _) = World::with_module();
    world.rename("tool", "away");
    world.remove("home/cache");
    world.write("bundles/t/notes.md", "new");
    world
        .run("upgrade t")
        .exits(1)
        .says("module `tool`")
        .says("no copy to fall back on");
    assert!(!world.live("t").join("notes.md").exists());
}

#[test]
fn an_archive_that_has_lost_the_module_is_waited_out() {
    let (world, server) = (
        World::new(),
        Server::of(Reply::ok(tar_gz(&[("tool/code.py", "one")]))),
    );
    world.declare(
        "t",
        &[],
        &[("tool", &server.url("all.tar.gz#subdirectory=tool"))],
    );
    world.ok("install bundles/t");
    server.always(Reply::ok(tar_gz(&[("other/code.py", "two")])));
    for line in ["diff t", "upgrade t"] {
        assert_eq!(world.agent(line, 0)["drift"], "unknown");
    }
    assert_eq!(world.code("t", "tool"), "one");
    world
        .run("install bundles/t --slug second")
        .exits(1)
        .says("has no `tool`");
}

#[test]
fn each_repository_is_asked_once_and_only_what_moved_is_fetched() {
    let world = World::new();
    world.commit("many", &[("a/code.py", "a"), ("b/code.py", "b")]);
    world.git("many", "tag v1");
    world.publish_module("tool", "one");
    let sources = [
        ("many", "@main#subdirectory=a"),
        ("many", "@v1#subdirectory=b"),
        ("tool", ""),
    ];
    let [a, b, c] = sources.map(|(folder, rest)| world.address(folder, rest));
    ["x", "y", "z"]
        .iter()
        .for_each(|name| world.declare(name, &[], &[("a", &a), ("b", &b), ("c", &c)]));
    assert_eq!(
        world.remote_calls("install bundles/x bundles/y bundles/z"),
        (2, 2)
    );
    assert_eq!(world.remote_calls("upgrade --all"), (2, 0));
    world.publish_module("tool", "two");
    assert_eq!(world.remote_calls("diff --all"), (2, 0));
    assert_eq!(world.remote_calls("upgrade --all"), (2, 1));
    assert_eq!(
        ["x", "y", "z"].map(|slug| world.code(slug, "c")),
        ["two"; 3]
    );
}

#[test]
fn an_outage_is_two_warnings_however_many_modules_it_touches() {
    let (world, _) = World::with_module();
    let source = world.address("tool", "");
    world.declare(
        "t",
        &[],
        &["a", "b", "c", "d", "e"].map(|id| (id, source.as_str())),
    );
    world.ok("upgrade t");
    world.rename("tool", "away");
    let upgrade = world
        .ok("upgrade t")
        .says("module `a`: cannot reach")
        .says("4 more modules");
    assert_eq!(upgrade.stderr.matches("warning:").count(), 2);
    assert_eq!(
        column(&world.agent("modules t --max-age 0", 1)["modules"], "state"),
        ["unknown"; 5]
    );
}
