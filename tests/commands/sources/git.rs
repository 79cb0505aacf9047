//! Bundles from git: which commit a ref means, and what arrives from it.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::fixtures::release;
use super::server::{Ending, Reply, Server};
use crate::support::{World, manifest, tree};

fn installed_from(rest: &str, prepare: impl FnOnce(&World)) -> World {
    let world = World::new();
    world.publish("one");
    prepare(&world);
    world.ok(&format!("install {}", world.address("repo", rest)));
    world
}

#[test]
fn a_moved_branch_is_followed() {
    let world = installed_from("@main", |_| {});
    assert_eq!(world.remote_calls("upgrade t"), (1, 0));
    world.publish("two");
    assert_eq!(world.agent("diff t", 0)["drift"], "behind");
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
    assert!(!world.live("t").join(".git").exists());
}

#[test]
fn a_force_push_is_an_ordinary_merge_even_with_no_cache() {
    let world = installed_from("@main", |_| {});
    world.edit(json!({"default_model": "one", "mine": true}));
    world.remove("repo");
    world.remove("home/cache");
    world.commit(
        "repo",
        &[(
            "manifest.json",
            &manifest("t", json!({"default_model": "two"})),
        )],
    );
    world.ok("upgrade t");
    assert_eq!(
        world.config(),
        json!({"default_model": "two", "mine": true})
    );
}

#[test]
fn a_tag_stays_put_until_it_is_moved() {
    let world = installed_from("@v1", |world| drop(world.git("repo", "tag v1")));
    world.publish("two");
    world.ok("upgrade t").prints("up to date");
    world.git("repo", "tag -f v1");
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
}

#[test]
fn an_annotated_tag_means_its_commit() {
    let world = World::new();
    let commit = world.publish("one");
    world.git("repo", "tag -a v1 -m release");
    let inspected = world
        .ok(&format!(
            "inspect {} --format json",
            world.address("repo", "@v1")
        ))
        .json();
    assert_eq!(inspected["bundle"]["revision"], commit);
}

#[test]
fn a_branch_and_a_tag_of_one_name_are_refused_once_they_differ() {
    let world = installed_from("@main", |world| drop(world.git("repo", "tag main")));
    let (tag, branch) = (world.git("repo", "rev-parse HEAD"), world.publish("two"));
    world
        .run("upgrade t")
        .exits(1)
        .says(&tag[..12])
        .says(&branch[..12])
        .says("@refs/heads/main");
    assert_eq!(world.model(), "one");
    world.ok(&format!(
        "upgrade {}",
        world.address("repo", "@refs/heads/main")
    ));
    assert_eq!(world.model(), "two");
}

#[test]
fn a_branch_that_only_ends_in_the_name_is_not_taken() {
    let world = installed_from("@main", |world| {
        world.git("repo", "checkout -q -b feature/main");
        world.publish("decoy");
    });
    assert_eq!(world.model(), "one");
    world.ok(&format!(
        "upgrade {}",
        world.address("repo", "@feature/main")
    ));
    assert_eq!(world.model(), "decoy");
}

#[test]
fn no_ref_means_the_default_branch_and_not_a_stale_main() {
    let world = installed_from("", |world| {
        world.git("repo", "checkout -q -b trunk");
        world.publish("trunk");
    });
    assert_eq!(world.model(), "trunk");
}

#[test]
fn a_ref_that_is_gone_is_an_error_and_no_fall_back() {
    let world = installed_from("@stable", |world| drop(world.git("repo", "branch stable")));
    world.git("repo", "branch -m stable stables");
    world
        .run("upgrade t")
        .exits(1)
        .says("no branch or tag `stable`")
        .says("did you mean `stables`");
}

#[test]
fn a_full_commit_id_is_fetched_once_and_never_asked_about() {
    let world = World::new();
    let commit = world.publish("one");
    world.publish("two");
    assert_eq!(
        world.remote_calls(&format!(
            "install {}",
            world.address("repo", &format!("@{commit}"))
        )),
        (0, 1)
    );
    assert_eq!(world.remote_calls("upgrade t"), (0, 0));
    assert_eq!(world.model(), "one");
}

#[test]
fn an_old_commit_arrives_from_a_server_that_hands_out_only_its_tips() {
    let world = World::new();
    let commit = world.publish("one");
    world.publish("two");
    world.write("user/.gitconfig", "[protocol]\nversion = 0\n");
    world.ok(&format!(
        "install {}",
        world.address("repo", &format!("@{commit}"))
    ));
    assert_eq!(world.model(), "one");
}

#[test]
fn an_unknown_commit_id_is_refused_with_the_reason() {
    let world = World::new();
    world.publish("one");
    let install = |id: &str| {
        world
            .run(&format!(
                "install {}",
                world.address("repo", &format!("@{id}"))
            ))
            .exits(1)
    };
    install("aaaaaaaa").says("has no branch, tag or commit `aaaaaaaa`");
    install(&"a".repeat(40)).says("has no commit aaaa");
}

#[test]
fn a_subdirectory_is_the_bundle_and_the_rest_of_the_repository_is_no_drift() {
    let world = installed_from("@main#subdirectory=R&D/t", |world| {
        world.commit("repo", &[("R&D/t/manifest.json", &release("inner"))]);
    });
    world.publish("outer");
    world.ok("upgrade t").prints("up to date");
    assert_eq!(world.model(), "inner");
    world.remove("repo/R&D");
    world.publish("outer");
    world.ok("upgrade t").prints("retired");
    assert_eq!(world.model(), "inner");
}

#[test]
fn files_arrive_as_stored_whatever_their_attributes_say() {
    let attributes = "kept.txt export-ignore\nplain.txt export-subst ident eol=crlf\n";
    let plain = "$Format:%H$ $Id$\n";
    let world = installed_from("", |world| {
        world.script("repo/run.sh", "true");
        symlink("kept.txt", world.path("repo/link")).unwrap();
        world.commit(
            "repo",
            &[
                (".gitattributes", attributes),
                ("kept.txt", "kept\n"),
                ("plain.txt", plain),
            ],
        );
        world.write("user/.gitconfig", "[core]\nautocrlf = true\n");
    });
    let files = tree(&world.live("t"));
    assert_eq!(
        [&files["kept.txt"], &files["plain.txt"], &files["link"]],
        ["kept\n", plain, "-> kept.txt"]
    );
    assert_ne!(
        world
            .live("t")
            .join("run.sh")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o100,
        0
    );
}

#[test]
fn the_repository_of_a_calling_hook_is_left_alone() {
    let world = World::new();
    world.publish("one");
    world.publish_module("caller", "theirs");
    let before = tree(&world.path("caller"));
    let mut install = world.command(&format!("install {}", world.address("repo", "")));
    let variables = [
        ("GIT_DIR", "caller/.git"),
        ("GIT_INDEX_FILE", "caller/.git/index"),
        ("GIT_OBJECT_DIRECTORY", "caller/.git/objects"),
        ("GIT_WORK_TREE", "caller"),
    ];
    crate::support::Run::of(install.envs(variables.map(|(name, path)| (name, world.path(path)))))
        .exits(0);
    assert_eq!(world.model(), "one");
    assert_eq!(tree(&world.path("caller")), before);
}

/// Installs from an ssh address, with `body` as the ssh program.
fn install_over_ssh(world: &World, body: &str, reference: &str) -> crate::support::Run {
    world.write("ssh", body);
    let ssh = format!("sh {}", world.path("ssh").display());
    let variables = [
        ("GIT_ALLOW_PROTOCOL", "ssh"),
        ("GIT_SSH_COMMAND", &ssh),
        ("GIT_SSH_VARIANT", "simple"),
    ];
    world.run_with(
        &variables,
        &format!("install git@host.invalid:repo@{reference}"),
    )
}

#[test]
fn an_scp_like_address_goes_through_ssh() {
    let world = World::new();
    world.publish("one");
    install_over_ssh(
        &world,
        &format!("exec git upload-pack {}", world.path("repo").display()),
        "main",
    )
    .exits(0);
    assert_eq!(world.model(), "one");
}

#[test]
fn an_ssh_that_never_answers_is_a_bounded_failure_and_leaves_no_child() {
    for reference in ["main", &"a".repeat(40)] {
        let world = World::new();
        world.configure("network: {timeout: 1s}");
        let body = format!(
            "sleep 600 &\necho $$ $! > {}\nwait",
            world.path("pids").display()
        );
        install_over_ssh(&world, &body, reference)
            .exits(1)
            .says("no answer in 1s")
            .says("`network.timeout`");
        for pid in world.read("pids").split_whitespace() {
            let is_running = || {
                let state = world
                    .program("ps")
                    .args(["-o", "stat=", "-p", pid])
                    .output()
                    .unwrap()
                    .stdout;
                state
                    .trim_ascii()
                    .first()
                    .is_some_and(|state| *state != b'Z')
            };
            // A process that was killed may take a moment to go.
            assert!((0..500).any(|_| !is_running()), "{pid} is still running");
        }
    }
}

#[test]
fn a_key_that_is_turned_down_gets_advice_about_ssh() {
    let body = "echo 'Warning: Permanently added a host' >&2; echo 'Permission denied (publickey).' >&2; exit 255";
    install_over_ssh(&World::new(), body, "main")
        .exits(1)
        .says("Permission denied (publickey)")
        .says("ssh has a key");
}

#[test]
fn a_git_server_that_refuses_is_an_error_and_one_that_fails_is_waited_out() {
    let world = World::new();
    world.publish("one");
    world.git("repo", "update-server-info");
    let server = Server::of_folder(world.root.clone());
    let run = |line: &str| world.run_with(&[("GIT_ALLOW_PROTOCOL", "http")], line);
    run(&format!("install git+{}", server.url("repo/.git"))).exits(0);
    for status in [401, 403, 404] {
        server.always(Reply::status(status));
        run("upgrade t")
            .exits(1)
            .says("cannot read")
            .says("--token-env");
    }
    world.configure("network: {timeout: 1s}");
    for reply in [
        Reply::status(500),
        Reply::status(429),
        Reply::status(200).ending(Ending::Silent),
    ] {
        server.always(reply);
        run("upgrade t")
            .exits(1)
            .says("going on with the last good copy");
    }
}

#[test]
fn only_git_sources_need_git() {
    let world = World::new();
    world.publish("one");
    world.write("t.tar.gz", super::fixtures::packed("one"));
    let run = |line: &str| world.run_with(&[("PATH", "/nonexistent")], line);
    run(&format!("install {}", world.address("repo", "")))
        .exits(1)
        .says("git cannot be run")
        .says("install git");
    run("install ./t.tar.gz").exits(0);
    run("doctor").exits(0);
}

#[test]
fn a_repository_may_name_its_objects_by_sha256() {
    let world = World::new();
    world.git(".", "init -q -b main --object-format=sha256 repo");
    assert_eq!(world.publish("one").len(), 64);
    world.ok(&format!("install {}", world.address("repo", "")));
    assert_eq!(world.model(), "one");
}
