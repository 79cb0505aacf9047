//! A registry index: keys, versions and groups, over one archive that changes while the index does not.

use serde_json::json;

use super::fixtures::{column, tar_gz};
use super::server::{Reply, Server};
use crate::support::World;

/// Publishes the archive, with `note` in every manifest.
fn roll(world: &World, note: &str) {
    let manifest = |agent: &str, line: &str| {
        format!("agent: {agent}\nversion: 0.1.0\nline: {line}\nnote: {note}\n")
    };
    let (old, new, other) = (
        manifest("cad", "old"),
        manifest("cad", "new"),
        manifest("sheets", "only"),
    );
    let files = [
        ("top/9/manifest.yaml", &*old),
        ("top/10/manifest.yaml", &new),
        ("top/R&D=x/manifest.yaml", &other),
    ];
    world.write("site/main.tar.gz", tar_gz(&files));
}

fn published() -> World {
    let world = World::new();
    let at = |subdir: &str| json!({"tarball": "main.tar.gz", "subdir": subdir});
    let agents = json!({
        "cad": {"versions": {"1.9": at("top/9"), "1.10": at("top/10"), "1.10-rc.1": at("top/9")}},
        "excel.365": {"versions": {"1": at("top/R&D=x")}},
    });
    let groups = json!({"office": {"agents": ["cad@1.9", "excel.365"]}});
    world.write(
        "site/index.json",
        json!({"agents": agents, "bundles": groups}).to_string(),
    );
    roll(&world, "first");
    world
}

fn registered() -> (World, Server) {
    let world = published();
    let server = Server::of_folder(world.path("site"));
    world
        .ok(&format!("registry add {}", server.url("index.json")))
        .prints("(2 bundles)");
    (world, server)
}

#[track_caller]
fn assert_has(world: &World, slug: &str, line: &str) {
    let manifest = world.read(&format!("home/agents/{slug}/manifest.yaml"));
    assert!(manifest.contains(line), "{manifest}");
}

#[test]
fn the_newest_version_is_chosen_by_its_numbers() {
    let (world, _server) = registered();
    world.ok("install cad");
    assert_has(&world, "cad", "line: new");
}

#[test]
fn a_chosen_version_is_kept_until_another_is_chosen() {
    let (world, _server) = registered();
    world
        .run("install cad@2")
        .exits(1)
        .says("has no `cad@2`")
        .says("1.9");
    world.ok("install cad@1.9");
    world.ok("upgrade --all");
    assert_has(&world, "cad", "line: old");
    world.ok("upgrade cad@latest");
    assert_has(&world, "cad", "line: new");
}

#[test]
fn a_group_installs_the_members_that_are_not_there_yet() {
    let (world, _server) = registered();
    world.ok("install excel.365");
    assert_eq!(
        column(
            &world.ok("install office --format json").json()["agents"],
            "slug"
        ),
        ["cad"]
    );
    assert_has(&world, "cad", "line: old");
}

#[test]
fn an_agent_follows_its_key_even_if_its_manifest_has_another_name() {
    let (world, _server) = registered();
    world.ok("install --all");
    roll(&world, "second");
    world.ok("upgrade excel.365");
    assert_has(&world, "sheets", "note: second");
    world.ok("install --all").prints("Nothing to do");
}

#[test]
fn a_rolling_archive_is_fetched_once_for_all_its_agents() {
    let (world, server) = registered();
    world.ok("install office");
    roll(&world, "second");
    server.requests();
    world.ok("upgrade --all");
    assert_eq!(
        Vec::from_iter(server.requests().into_iter().map(|asked| asked.path)),
        ["/index.json", "/main.tar.gz"]
    );
    ["cad", "sheets"]
        .iter()
        .for_each(|slug| assert_has(&world, slug, "note: second"));
}

#[test]
fn an_index_that_is_down_or_spoilt_leaves_the_agent_at_its_last_good_copy() {
    let (world, server) = registered();
    world.ok("install cad");
    for reply in [
        Reply::status(502),
        Reply::ok("<html>"),
        Reply::ok("{\"message\": \"maintenance\"}"),
    ] {
        server.always(reply);
        assert_eq!(world.agent("upgrade cad", 1)["drift"], "unknown");
    }
}

#[test]
fn an_index_may_be_a_local_file() {
    let world = published();
    world.ok("registry add site/index.json");
    world.ok("install cad");
    roll(&world, "second");
    world.ok("upgrade cad");
    assert_has(&world, "cad", "note: second");
}

#[test]
fn a_remote_index_can_name_nothing_on_this_machine() {
    let (world, server) = registered();
    let local = format!("file://{}", world.path("site/main.tar.gz").display());
    for (release, words) in [
        (
            json!({"tarball": local, "subdir": "top/9"}),
            "only remote archives",
        ),
        (
            json!({"tarball": "main.tar.gz", "subdir": "../.."}),
            "leads outside",
        ),
    ] {
        server.always(Reply::ok(
            json!({"agents": {"cad": {"versions": {"1": release}}}}).to_string(),
        ));
        world.run("install cad").exits(1).says(words);
    }
}

#[test]
fn a_damaged_archive_is_fetched_again_once_for_all_its_agents() {
    let (world, server) = registered();
    world.ok("install office");
    for entry in world.ok("cache list --format json").json()["cache"]
        .as_array()
        .unwrap()
    {
        if entry["source"] == server.url("main.tar.gz") {
            world.remove(&format!("{}/top", entry["path"].as_str().unwrap()));
        }
    }
    server.requests();
    world
        .ok("upgrade --all --refresh")
        .prints("2 agents are up to date");
    // This server has no validators, so one download is the usual check.
    assert_eq!(
        server
            .requests()
            .iter()
            .filter(|asked| asked.path == "/main.tar.gz")
            .count(),
        2
    );
}
