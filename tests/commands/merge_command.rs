//! `agent merge`, by itself and as git's merge driver.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{BINARY, Run, World, manifest, tree};

#[test]
fn three_files_merge_with_no_home_and_a_conflict_keeps_live() {
    let w = World::new();
    for (name, text) in [
        ("i", "a = 1\nb = 1\n"),
        ("l", "a = 2 # ours\nb = 1\n"),
        ("t", "a = 3\nb = 3\n"),
    ] {
        w.write(name, text);
    }
    assert_eq!(
        w.run("merge i l t --path x.toml")
            .exits(3)
            .says("conflict at x.toml:a")
            .stdout,
        "a = 2 # ours\nb = 3\n"
    );
    assert_eq!(
        w.run("merge i l t --path x.toml --format json")
            .exits(3)
            .json()["merge"]["counts"]["conflict"],
        1
    );
    assert_output!(w.run("merge i l missing"), @r"
    exit: 1
    --- stderr
    error: cannot open missing: No such file or directory (os error 2)
    hint: check that path, then run the command again
    ");
    w.run("merge i l user").exits(2);
    assert!(!w.path("home").exists());
}

#[test]
fn three_directories_merge_into_a_new_one_or_in_place() {
    let w = World::new();
    w.write(
        "i/manifest.json",
        manifest("t", json!({"model": 1, "k": 1})),
    );
    w.write(
        "l/manifest.json",
        manifest("t", json!({"model": 2, "k": 1})),
    );
    w.write(
        "t/manifest.json",
        manifest("t", json!({"model": 3, "k": 3})),
    );
    for (path, text) in [
        ("i/old/a", "gone"),
        ("l/old/a", "gone"),
        ("l/own", "mine"),
        ("t/new/b", "new"),
    ] {
        w.write(path, text);
    }
    let merged = [
        ("manifest.json", manifest("t", json!({"model": 2, "k": 3}))),
        ("new/b", "new".into()),
        ("own", "mine".into()),
    ];
    let merged = merged.map(|(path, text)| (path.to_owned(), text)).into();
    assert_output!(w.run("merge i l t"), @r"
    exit: 0
    --- stdout
      clean-apply     manifest.json:agent.agent_config.k  1 -> 3
      clean-apply     new/b  added
      clean-apply     old/a  removed
      preserve-local  manifest.json:agent.agent_config.model  2 (bundle: 3)
    --- stderr
    hint: nothing was written; -o DIR writes the merged directory
    ");
    for output in ["out", "l"] {
        w.ok(&format!("merge i l t -o {output}"));
        assert_eq!(tree(&w.path(output)), merged);
    }
    assert_output!(w.run("merge i l t -o out"), @r"
    exit: 1
    --- stderr
    error: [ROOT]/out is not empty, or lies in one of the three directories
    hint: give -o a new directory, or the live directory itself
    ");
}

/// Two branches that have merged each other, each keeping its own value, have two common ancestors.
#[test]
fn the_recipe_in_the_help_keeps_a_conflict_in_a_criss_cross_merge() {
    let w = World::new();
    w.commit(
        "repo",
        &[
            (".gitattributes", "*.yaml merge=agent\n"),
            ("a.yaml", "a: 1\n"),
        ],
    );
    for line in w.ok("merge --help").stdout.lines() {
        if let Some(setting) = line.trim().strip_prefix("git config ") {
            let words = shlex::split(&setting.replace("'agent ", &format!("'{BINARY} "))).unwrap();
            Run::of(w.program("git").args(["-C", "repo", "config"]).args(words)).exits(0);
        }
    }
    w.git("repo", "branch other");
    let ours = w.commit("repo", &[("a.yaml", "a: 2\n")]);
    w.git("repo", "switch -q other");
    let theirs = w.commit("repo", &[("a.yaml", "a: 3\n")]);
    w.git("repo", &format!("merge -q -s ours --no-edit {ours}"));
    w.git("repo", "switch -q main");
    w.git("repo", &format!("merge -q -s ours --no-edit {theirs}"));
    let identity = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"];
    Run::of(
        w.program("git")
            .args(identity)
            .args(["-C", "repo", "merge", "--no-edit", "other"]),
    )
    .exits(1)
    .says("conflict at a.yaml:a");
    assert_eq!(w.git("repo", "status --porcelain"), "UU a.yaml");
}

#[test]
fn git_uses_it_as_a_merge_driver() {
    let w = World::new();
    w.commit(
        "repo",
        &[
            (".gitattributes", "*.yaml merge=agent\n*.json merge=agent\n"),
            ("a.yaml", "a: 1\nb: 1\n"),
        ],
    );
    let driver = format!("'{BINARY}' merge %O %A %B --path %P -o %A");
    Run::of(
        w.program("git")
            .args(["-C", "repo", "config", "merge.agent.driver", &driver]),
    )
    .exits(0);
    let diverge = |branch: &str, theirs: &[(&str, &str)], ours: &[(&str, &str)]| {
        w.git("repo", &format!("switch -q -c {branch}"));
        w.commit("repo", theirs);
        w.git("repo", "switch -q main");
        w.commit("repo", ours);
        Run::of(w.program("git").args([
            "-C",
            "repo",
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.invalid",
            "merge",
            "--no-edit",
            branch,
        ]))
    };
    diverge(
        "clean",
        &[("a.yaml", "a: 1\nb: 2\n"), ("new.json", r#"{"y": 1}"#)],
        &[("a.yaml", "a: 2\nb: 1\n"), ("new.json", r#"{"x": 1}"#)],
    )
    .exits(0);
    assert_eq!(
        [w.read("repo/a.yaml"), w.read("repo/new.json")],
        ["a: 2\nb: 2\n", r#"{"x": 1, "y": 1}"#]
    );
    diverge(
        "clash",
        &[("a.yaml", "a: 3\nb: 3\n")],
        &[("a.yaml", "a: 4\nb: 2\n")],
    )
    .exits(1)
    .says("conflict at a.yaml:a");
    assert_eq!(
        (w.git("repo", "status --porcelain"), w.read("repo/a.yaml")),
        ("UU a.yaml".to_owned(), "a: 4\nb: 3\n".to_owned())
    );
}
