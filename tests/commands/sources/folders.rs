//! A bundle in a folder of a repository costs its own size, and brings what its links lead to.

use std::os::unix::fs::symlink;

use super::fixtures::release;
use crate::support::{World, tree};

const LARGE: usize = 1 << 20;

/// A repository with the bundle `a/t`, and a file elsewhere that does not compress.
fn large_repository() -> World {
    let world = World::new();
    let mut noise = vec![0; LARGE];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    world.write("repo/media/large.bin", noise);
    publish(&world, "one");
    world.git("repo", "config uploadpack.allowFilter true");
    world
}

fn publish(world: &World, model: &str) -> String {
    world.commit("repo", &[("a/t/manifest.json", &release(model))])
}

fn install(world: &World) -> String {
    format!("install {}", world.address("repo", "#subdirectory=a/t"))
}

fn cache_size(world: &World) -> usize {
    let entries = walkdir::WalkDir::new(world.path("home/cache"));
    let entries = entries
        .into_iter()
        .map(|entry| entry.unwrap().metadata().unwrap());
    entries
        .filter(|file| file.is_file())
        .map(|file| file.len() as usize)
        .sum()
}

fn entry_count(world: &World) -> usize {
    let list = world.ok("cache list --format json").json();
    list["cache"].as_array().unwrap().len()
}

fn link(world: &World, path: &str, destination: &str) {
    let path = world.path("repo").join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(destination, path).unwrap();
}

#[test]
fn only_the_folder_is_fetched_and_a_commit_elsewhere_adds_no_entry() {
    let world = large_repository();
    assert_eq!(world.remote_calls(&install(&world)), (1, 2));
    world.commit("repo", &[("elsewhere.txt", "new")]);
    assert_eq!(world.remote_calls("upgrade t"), (1, 1));
    assert_eq!(entry_count(&world), 1);
    publish(&world, "two");
    assert_eq!(world.remote_calls("upgrade t"), (1, 2));
    assert_eq!(world.model(), "two");
    assert!(cache_size(&world) < LARGE / 10, "{}", cache_size(&world));
}

#[test]
fn a_server_without_filters_sends_each_file_once() {
    let world = large_repository();
    world.git("repo", "config uploadpack.allowFilter false");
    assert_eq!(world.remote_calls(&install(&world)), (1, 1));
    publish(&world, "two");
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
    assert!(cache_size(&world) < 2 * LARGE);
}

#[test]
fn looking_for_a_collection_first_does_not_fetch_a_commit_twice() {
    let world = World::new();
    world.commit(
        "repo",
        &[("notes.md", "No manifest, and no plugin's folders.")],
    );
    let install = format!("install {} --slug t", world.address("repo", ""));
    assert_eq!(world.remote_calls(&install), (1, 1));
}

#[test]
fn a_server_with_filters_that_hands_out_no_single_file_still_works() {
    let world = large_repository();
    world.write("user/.gitconfig", "[protocol]\nversion = 0\n");
    let old = world.git("repo", "rev-parse HEAD");
    publish(&world, "two");
    world.ok(&install(&world));
    assert_eq!(world.model(), "two");
    world.remove("home/cache");
    let pinned = world.address("repo", &format!("@{old}#subdirectory=a/t"));
    world.ok(&format!("upgrade {pinned}"));
    assert_eq!(world.model(), "one");
}

#[test]
fn a_server_of_plain_files_gives_a_folder_a_short_commit_and_a_history() {
    let world = World::new();
    let old = publish(&world, "one");
    let server = super::server::Server::of_folder(world.root.clone());
    world.configure("network: {download_timeout: 20s}");
    let repository = format!("git+{}", server.url("repo/.git"));
    let run = |line: &str| {
        world.git("repo", "update-server-info");
        world
            .run_with(&[("GIT_ALLOW_PROTOCOL", "http")], line)
            .exits(0)
    };
    run(&format!("install {repository}#subdirectory=a/t"));
    publish(&world, "two");
    run("upgrade t --refresh");
    assert_eq!(world.model(), "two");
    run(&format!(
        "upgrade {repository}@{}#subdirectory=a/t",
        &old[..8]
    ));
    assert_eq!(world.model(), "one");
    run("uninstall t --keep-files");
    run(&format!("adopt {repository}#subdirectory=a/t")).prints(&old[..12]);
}

#[test]
fn a_damaged_mirror_is_thrown_away() {
    let world = large_repository();
    world.ok(&install(&world));
    let mirrors = "home/cache/agent-bundles-v1/mirrors";
    for (path, _) in tree(&world.path(mirrors)) {
        if path.ends_with(".pack") {
            world.remove(&format!("{mirrors}/{path}"));
            world.write(&format!("{mirrors}/{path}"), "");
        }
    }
    publish(&world, "two");
    world.ok("upgrade t --refresh");
    assert_eq!(world.model(), "two");
}

#[test]
fn prune_takes_an_idle_mirror_and_keeps_the_folder_that_is_in_use() {
    let world = large_repository();
    world.git("repo", "config uploadpack.allowFilter false");
    world.ok(&install(&world));
    world.commit("repo", &[("elsewhere.txt", "new")]);
    world.ok("upgrade t");
    world.ok("cache prune");
    assert!(cache_size(&world) > LARGE);
    world.ok("cache prune --older-than 0");
    assert!(cache_size(&world) < LARGE / 10);
    assert_eq!(entry_count(&world), 1);
}

#[test]
fn a_link_to_elsewhere_in_the_repository_arrives_as_a_copy_and_follows_it() {
    let world = large_repository();
    link(&world, "a/t/skills", "../../shared");
    link(&world, "a/t/near", "manifest.json");
    link(&world, "shared/LICENSE", "../LICENSE");
    world.commit("repo", &[("shared/s.md", "one"), ("LICENSE", "terms")]);
    world.ok(&install(&world));
    let files = tree(&world.live("t"));
    assert_eq!(
        [
            &files["skills/s.md"],
            &files["skills/LICENSE"],
            &files["near"]
        ],
        ["one", "terms", "-> manifest.json"]
    );
    world.commit("repo", &[("shared/s.md", "two")]);
    world.ok("upgrade t");
    assert_eq!(world.read("home/agents/t/skills/s.md"), "two");
    assert!(cache_size(&world) < LARGE / 10);
}

#[test]
fn the_subdirectory_may_lead_through_a_link() {
    let world = large_repository();
    link(&world, ".claude/bundles", "../a");
    world.commit("repo", &[]);
    let address = world.address("repo", "#subdirectory=.claude/bundles/t");
    world.ok(&format!("install {address}"));
    assert_eq!(world.model(), "one");
}

#[test]
fn a_link_out_of_the_repository_or_to_nothing_or_in_a_circle_is_refused() {
    for (destination, words) in [
        ("../../../outside", "leads outside"),
        ("/", "leads outside"),
        ("../absent", "to nothing"),
        ("../../b", "in a circle"),
    ] {
        let world = World::new();
        world.write("outside", "private");
        link(&world, "a/t/door", destination);
        link(&world, "b/back", "../a/t");
        publish(&world, "one");
        world.run(&install(&world)).exits(1).says(words);
        assert!(!world.live("t").exists());
    }
}
