//! Refs that are no plain name: ranges, short commits, and pasted pages.

use super::fixtures::release;
use crate::support::World;

/// A world whose repository has a release, and a tag of that name, for each version.
fn tagged(versions: &[&str]) -> World {
    let world = World::new();
    for version in versions {
        world.publish(version);
        world.git("repo", &format!("tag -a {version} -m release"));
    }
    world
}

#[test]
fn a_range_follows_the_newest_release_in_it() {
    let world = tagged(&["v1.2.0", "v1.10.0", "v1.9.0", "v1.11.0-rc.1", "v2.0.0"]);
    world.ok(&format!("install {}", world.address("repo", "@^1.2")));
    assert_eq!(world.model(), "v1.10.0");
    world.publish("v1.11.0");
    world.git("repo", "tag v1.11.0");
    world.ok("upgrade t");
    assert_eq!(world.model(), "v1.11.0");
    world.ok(&format!("upgrade {}", world.address("repo", "@2.x")));
    assert_eq!(world.model(), "v2.0.0");
}

#[test]
fn a_range_with_no_tag_in_it_names_the_newest_version() {
    let world = tagged(&["v1.9.0", "v1.10.0"]);
    world
        .run(&format!("install {}", world.address("repo", "@^3")))
        .exits(1)
        .says("no tag in the range `^3`")
        .says("newest version is `v1.10.0`");
}

#[test]
fn a_short_commit_is_looked_up_once() {
    let world = World::new();
    let commit = world.publish("one");
    world.publish("two");
    let reference = format!("@{}", &commit[..8]);
    world.ok(&format!("install {}", world.address("repo", &reference)));
    assert_eq!(world.model(), "one");
    assert_eq!(world.remote_calls("upgrade t"), (0, 0));
}

#[test]
fn a_branch_that_looks_like_a_short_commit_is_a_branch() {
    let world = World::new();
    let commit = world.publish("one");
    world.publish("two");
    world.git("repo", &format!("branch {}", &commit[..8]));
    let reference = format!("@{}", &commit[..8]);
    world.ok(&format!("install {}", world.address("repo", &reference)));
    assert_eq!(world.model(), "two");
}

#[test]
fn a_repository_whose_head_names_no_branch_gives_its_main() {
    let world = World::new();
    world.publish("one");
    world.git("repo", "symbolic-ref HEAD refs/heads/master");
    world.ok(&format!("install {}", world.address("repo", "")));
    assert_eq!(world.model(), "one");
}

#[test]
fn a_pasted_page_may_show_a_manifest_on_a_branch_with_a_slash() {
    let world = World::new();
    let publish = |model| world.commit("hub/o/r", &[("a/t/manifest.json", &release(model))]);
    publish("main");
    world.git("hub/o/r", "checkout -q -b feature/x");
    publish("one");
    let hub = world.path("hub");
    let rewrite = format!(
        "[url \"file://{}/\"]\ninsteadOf = https://github.com/\n",
        hub.display()
    );
    world.write("user/.gitconfig", rewrite);
    world.ok("install https://github.com/o/r/blob/feature/x/a/t/manifest.json");
    assert_eq!(world.model(), "one");
    publish("two");
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
}
