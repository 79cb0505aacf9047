//! What is no content of a release: files that a checkout ignores, submodules and Git LFS pointers.

use std::fs;

use super::fixtures::{release, tar_gz};
use crate::support::{Run, World, tree};

const FONT: &str = "the real font\n";

fn pointer() -> String {
    let (id, size) = ("5".repeat(64), FONT.len());
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize {size}\n")
}

fn live_files(w: &World) -> Vec<String> {
    tree(&w.live("t")).into_keys().collect()
}

#[test]
fn what_a_checkout_ignores_is_left_out_and_named() {
    let w = World::new();
    w.commit("r", &[(".gitignore", ".env\nout/\n*.log\n")]);
    // The bundle is not committed yet, but for one file that is added in spite of its name.
    for file in [".env", "out/a/b.txt", "kept.log"] {
        w.write(&format!("r/t/{file}"), "KEY=1\n");
    }
    w.write("r/t/manifest.json", release("one"));
    w.git("r", "add -f t/kept.log");
    std::os::unix::fs::symlink("/usr/bin/env", w.path("r/t/out/link")).unwrap();
    assert!(!w.run("validate r/t").prints("t: ").stdout.contains("link"));
    w.ok("install r/t").says("ignores it: .env, out/");
    assert_eq!(live_files(&w), ["kept.log", "manifest.json"]);
    w.write("r/t/.env", "KEY=2\n");
    assert_eq!(w.ok("status t").stderr, "");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn a_live_copy_of_a_file_that_is_now_ignored_becomes_the_operators() {
    let w = World::new();
    w.write("r/t/manifest.json", release("one"));
    w.write("r/t/.env", "KEY=1\n");
    w.ok("install r/t");
    w.commit("r", &[(".gitignore", ".env\n")]);
    w.ok("upgrade t").says("ignores it: .env");
    w.remove("r/t/.env");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/.env"), "KEY=1\n");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn a_bundle_that_is_ignored_with_its_manifest_is_taken_whole() {
    for (manifest, files) in [
        ("manifest.json", "a.txt manifest.json"),
        ("b.txt", "a.txt b.txt"),
    ] {
        let w = World::new();
        w.commit("r", &[(".gitignore", "dist/\n")]);
        w.write(&format!("r/dist/deep/t/{manifest}"), release("one"));
        w.write("r/dist/deep/t/a.txt", "a\n");
        w.ok("install r/dist/deep/t --slug t");
        assert_eq!(live_files(&w).join(" "), files);
    }
}

#[test]
fn what_a_submodule_of_the_checkout_ignores_is_left_out_too() {
    let w = World::new();
    w.commit("r/lib", &[(".gitignore", ".env\n"), (".env", "KEY=1\n")]);
    w.write("r/.gitmodules", "[submodule \"lib\"]\n\tpath = lib\n");
    w.commit("r", &[("manifest.json", &release("one"))]);
    w.ok("install ./r").says("ignores it: lib/.env");
    assert!(!w.live("t").join("lib/.env").exists());
}

#[test]
fn a_checkout_that_git_refuses_is_not_installed_with_its_ignored_files() {
    let w = World::new();
    w.commit(
        "r",
        &[("manifest.json", &release("one")), (".gitignore", ".env\n")],
    );
    w.write("r/.env", "KEY=1\n");
    let refused = [("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")];
    w.run_with(&refused, "install ./r")
        .exits(1)
        .says("safe.directory");
    assert!(!w.live("t").exists());
}

/// Commits a release to `repo` that has a font and a library.
fn publish_whole(w: &World, code: &str) {
    w.write("repo/t/manifest.json", release("one"));
    w.commit("repo", &[("t/font.bin", FONT), ("t/lib/a.py", code)]);
}

/// Commits the next, with the font in LFS at `font`, and the library as a submodule that is not checked out.
fn publish_hollow(w: &World, font: &str) {
    w.git("repo", "rm -rq t/lib t/font.bin");
    w.write("repo/.gitmodules", "[submodule \"lib\"]\n\tpath = t/lib\n");
    w.write(&format!("repo/t/{font}"), pointer());
    let commit = w.commit("repo", &[("t/manifest.json", &release("two"))]);
    w.git(
        "repo",
        &format!("update-index --add --cacheinfo 160000,{commit},t/lib"),
    );
    w.git("repo", "commit -qm submodule");
    fs::create_dir(w.path("repo/t/lib")).unwrap();
}

fn pack(w: &World) {
    let mut files = tree(&w.path("repo"));
    files.retain(|path, _| !path.starts_with(".git/"));
    let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
    w.write("r.tgz", tar_gz(&files));
}

#[test]
fn a_pointer_or_a_submodule_destroys_nothing_from_any_kind_of_source() {
    for kind in ["git", "folder", "archive"] {
        for font in ["font.bin", "fonts/moved.bin"] {
            let w = World::new();
            publish_whole(&w, "x = 1\n");
            pack(&w);
            let source = match kind {
                "git" => w.address("repo", "#subdirectory=t"),
                "folder" => "repo/t".to_owned(),
                _ => "./r.tgz#subdirectory=t".to_owned(),
            };
            w.ok(&format!("install {source}"));
            let before = live_files(&w);
            publish_hollow(&w, font);
            pack(&w);
            for line in [
                "upgrade t",
                "upgrade t",
                "upgrade t --offline",
                "reset t --yes",
            ] {
                let run = w.run(line);
                assert_eq!(live_files(&w), before, "{kind}, {line}: {run:?}");
                assert_eq!(w.read("home/agents/t/font.bin"), FONT);
                assert_eq!(w.drift("t"), "unknown", "{kind}, {line}");
            }
            w.run("upgrade t").exits(1).says(&format!("{font}, lib"));
            assert_eq!(w.model(), "two");

            // When the content is back, it merges from what was kept.
            w.git(
                "repo",
                &format!("rm -rq --cached t/lib t/{font} .gitmodules"),
            );
            w.remove(&format!("repo/t/{font}"));
            w.remove("repo/.gitmodules");
            publish_whole(&w, "x = 2\n");
            pack(&w);
            w.ok("upgrade t");
            assert_eq!(w.read("home/agents/t/lib/a.py"), "x = 2\n");
            assert_eq!(w.drift("t"), "none");
        }
    }
}

#[test]
fn an_install_writes_no_pointer_and_takes_the_file_when_it_comes() {
    let w = World::new();
    publish_whole(&w, "x = 1\n");
    publish_hollow(&w, "font.bin");
    let address = w.address("repo", "#subdirectory=t");
    w.run(&format!("install {address}"))
        .exits(1)
        .says("font.bin, lib");
    assert_eq!(live_files(&w), ["manifest.json"]);
    assert_eq!(w.drift("t"), "unknown");

    w.configure("policy: {lib/: ignore}\n");
    w.commit("repo", &[("t/font.bin", FONT)]);
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/font.bin"), FONT);
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn another_clone_of_a_project_keeps_the_same_files() {
    let w = World::new();
    let run = |clone: &str, line: &str| {
        let mut command = w.command(line);
        command.env("AGENT_BUNDLES_HOME", w.path(&format!("home-{clone}")));
        Run::of(command.current_dir(w.path(clone)))
    };
    publish_whole(&w, "x = 1\n");
    w.commit("one", &[("README", "")]);
    run("one", "init").exits(0);
    let here = format!("file://{}/", w.root.display());
    w.git(
        ".",
        &format!("config --global url.{here}.insteadOf https://example.com/"),
    );
    let address = "git+https://example.com/repo#subdirectory=t";
    run("one", &format!("install {address} --into t")).exits(0);
    publish_hollow(&w, "font.bin");
    run("one", "upgrade t").exits(1);
    w.commit("one", &[]);
    w.git(".", "clone -q one two");
    run("two", "sync");
    run("two", "upgrade t").exits(1).says("font.bin, lib");
    assert_eq!(w.read("two/t/font.bin"), FONT);
    assert_eq!(w.git("two", "status --porcelain"), "");
}

#[test]
fn the_submodules_and_pointers_of_a_module_are_named() {
    let w = World::new();
    w.publish_module("repo/vendor", "one");
    w.commit("repo", &[("weights.bin", &pointer())]);
    w.declare("user", &[], &[("tool", &w.address("repo", ""))]);
    w.ok("install bundles/user")
        .says("module `tool`: vendor is a submodule")
        .says("weights.bin is a Git LFS pointer");
}

#[test]
fn git_is_asked_what_it_ignores_only_when_files_or_rules_have_changed() {
    let w = World::new();
    w.commit("repo", &[("t/SKILL.md", "---\nname: t\n---\nText.\n")]);
    w.write("repo/t/notes.txt", "untracked\n");
    w.ok("install repo/t");
    let asks_git = || {
        w.write("git.log", "");
        crate::support::Run::of(w.command("upgrade t").env("GIT_TRACE", w.path("git.log")))
            .exits(0);
        w.read("git.log").contains("ls-files")
    };
    assert!(!asks_git());
    w.write("repo/.gitignore", ".env\n");
    assert!(asks_git() && !asks_git());
    w.write("repo/t/.env", "KEY=mine\n");
    assert!(asks_git() && !w.live("t").join(".env").exists());
}
