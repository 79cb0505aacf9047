//! `adopt` finds the commit that a hand-made copy was taken from.

use serde_json::json;

use super::fixtures::tar_gz;
use crate::support::{Run, World, addresses, manifest, tree};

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

const CORE: &str = "---\nname: t\ndescription: Makes branches.\n---\n# Create\n\nMake a branch from main, and name it after the ticket.\n";
const EXAMPLES: &str = "\n# Examples\n\nA fix for the login page is called fix-login, and a new report is called add-report.\n";
const SAFETY: &str = "\n# Safety\n\nNever force a push.\n";

/// Commits the skill `t` to a repository on the first of a month in 2025, and returns the commit.
fn commit_in(world: &World, repository: &str, month: u32, parts: &[&str]) -> String {
    world.commit(repository, &[("t/SKILL.md", &parts.concat())]);
    let date = format!("2025-{month:02}-01T00:00:00Z");
    let mut git = world.program("git");
    git.args([
        "-C",
        repository,
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.invalid",
    ]);
    git.args([
        "commit",
        "-q",
        "--amend",
        "--no-edit",
        "--allow-empty",
        "--date",
        &date,
    ]);
    Run::of(git.env("GIT_COMMITTER_DATE", &date)).exits(0);
    world.git(repository, "rev-parse HEAD")
}

fn base_of_mine(world: &World) -> serde_json::Value {
    let source = world.address("repo", "#subdirectory=t");
    world
        .run(&format!("adopt {source} --into mine/t --format json"))
        .json()["agents"][0]["base"]["commit"]
        .take()
}

#[test]
fn a_line_that_was_edited_still_tells_its_release() {
    let world = World::new();
    commit_in(&world, "repo", 1, &[CORE, "For big jobs.\n"]);
    let second = commit_in(
        &world,
        "repo",
        2,
        &[CORE, "Use it when a task has more than three steps.\n"],
    );
    world.write(
        "mine/t/SKILL.md",
        [
            CORE,
            "Use it when a backend task has more than three steps.\n",
        ]
        .concat(),
    );
    assert_eq!(base_of_mine(&world), second);
}

#[test]
fn a_file_that_the_copy_lacks_does_not_count_against_a_release() {
    let world = World::new();
    world.write("repo/t/LICENSE", "A clause of the licence.\n".repeat(200));
    let first = commit_in(&world, "repo", 1, &[CORE, EXAMPLES]);
    commit_in(&world, "repo", 2, &[CORE, SAFETY]);
    world.write("mine/t/SKILL.md", [CORE, EXAMPLES].concat());
    assert_eq!(base_of_mine(&world), first);
}

#[test]
fn no_base_is_later_than_the_copys_last_commit_or_else_its_files() {
    for is_committed in [true, false] {
        let world = World::new();
        let first = commit_in(&world, "repo", 1, &[CORE, EXAMPLES]);
        commit_in(&world, "repo", 7, &[CORE, SAFETY]);
        if is_committed {
            commit_in(&world, "mine", 2, &[CORE]);
        } else {
            world.write("mine/t/SKILL.md", CORE);
            let file = std::fs::File::open(world.path("mine/t/SKILL.md")).unwrap();
            file.set_modified(humantime::parse_rfc3339("2025-02-01T00:00:00Z").unwrap())
                .unwrap();
        }
        assert_eq!(base_of_mine(&world), first);
    }
}

#[test]
fn a_change_since_the_copys_last_commit_may_have_brought_a_later_release() {
    let world = World::new();
    commit_in(&world, "repo", 1, &[CORE, EXAMPLES]);
    let second = commit_in(&world, "repo", 7, &[CORE, SAFETY]);
    commit_in(&world, "mine", 2, &[CORE]);
    world.write("mine/t/SKILL.md", [CORE, SAFETY, "Mine.\n"].concat());
    assert_eq!(base_of_mine(&world), second);
}

#[test]
fn a_release_in_the_copys_own_history_is_its_base_until_it_takes_a_later_ones_text() {
    for (later_text, release) in [("", 0), (SAFETY, 1)] {
        let world = World::new();
        let releases = [
            commit_in(&world, "repo", 1, &[CORE, EXAMPLES]),
            commit_in(&world, "repo", 3, &[CORE, SAFETY]),
        ];
        commit_in(&world, "mine", 2, &[CORE, EXAMPLES]);
        commit_in(&world, "mine", 9, &[CORE, later_text, "Mine.\n"]);
        assert_eq!(base_of_mine(&world), releases[release]);
    }
}

#[test]
fn with_no_base_what_only_live_has_is_a_conflict_until_it_is_settled() {
    let world = World::new();
    world.write(
        "source/manifest.json",
        manifest("t", json!({"tools": ["read"]})),
    );
    world.write("source/notes.md", "# Use\n\nText.\n");
    let config = json!({"tools": ["read", "shell"], "planned": true, "mine": 1});
    world.write("copy/manifest.json", manifest("t", config));
    world.write("copy/notes.md", "# Use\n\nText.\n\n# Old\n\nWithdrawn.\n");
    let fields =
        ["mine", "planned", "tools"].map(|it| format!("manifest.json:agent.agent_config.{it}"));
    let all = [&fields[..], &["notes.md#old".to_owned()]].concat();
    for line in ["adopt ./source --into copy", "upgrade t", "upgrade t"] {
        let mut conflicts = addresses(&world.agent(line, 3), "conflict");
        conflicts.sort();
        assert_eq!(conflicts, all);
    }
    // With these settled, installed is the release although conflicts are left.
    world.run(&format!(
        "resolve t {} notes.md#old --take-target",
        fields[2]
    ));
    world.run(&format!("resolve t {} --keep-local", fields[0]));
    world.ok(&format!("resolve t {} --take-target", fields[1]));
    world.ok("upgrade t");
    assert_eq!(world.drift("t"), "local");
    let kept = manifest("t", json!({"tools": ["read"], "mine": 1}));
    assert_eq!(world.read("copy/manifest.json"), kept);
    assert_eq!(world.read("copy/notes.md"), "# Use\n\nText.\n");
}

#[test]
fn the_archive_that_aware_has_kept_is_the_base() {
    let world = World::new();
    let archive = |text: &str| tar_gz(&[("top/report/manifest.yaml", text)]);
    let old = "agent: report\nversion: 0.1.0\nstatus: planned\ndescription: Reports.\nstateful: false\nlicense: MIT\ntransport: {}\n";
    let new = old.replace("status: planned\n", "");
    let live = "user/.aware/agents/report/manifest.yaml";
    world.write(live, format!("{old}mine: true\n"));
    world.write("user/.aware/cache/agents/key-2025.1.0.tar.gz", archive(old));
    world.write(
        "user/.aware/cache/agents/key-other-1.0.0.tar.gz",
        archive(&new),
    );
    world.write("main.tar.gz", archive(&new));
    let tarball = format!("file://{}", world.path("main.tar.gz").display());
    let versions = json!({"2025.1.0": {"tarball": tarball, "subdir": "top/report"}});
    let index = json!({"version": "1.0", "agents": {"key": {"versions": versions}}});
    world.write("registry-index.json", index.to_string());
    world.ok("registry add ./registry-index.json");
    world.ok("adopt --all --for aware");
    world.ok("upgrade --all");
    assert_eq!(world.read(live), format!("{new}mine: true\n"));
}

#[test]
fn that_archive_is_also_found_for_a_checkout_and_a_key_that_is_not_the_id() {
    let world = World::new();
    let new = format!("agent: cad-2024.0\n{}", crate::support::AWARE_FIELDS);
    let old = format!("{new}status: planned\n");
    let live = "user/.aware/agents/cad-2024.0/manifest.yaml";
    world.write(live, &old);
    let archive = tar_gz(&[("aware-main/agents/cad/manifest.yaml", &old)]);
    world.write(
        "user/.aware/cache/agents/cad-2024-2024.0.2.419.tar.gz",
        archive,
    );
    world.write("checkout/agents/cad/manifest.yaml", &new);
    world.ok("adopt ./checkout/agents/cad --for aware");
    world.ok("upgrade --all");
    assert_eq!(world.read(live), new);
}
