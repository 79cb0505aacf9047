//! Installing each kind of bundle, and refusing what cannot be installed.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{PROJECT, Run, World, manifest, tree};

#[test]
fn every_kind_is_recognised_and_copied_as_it_is() {
    let kinds = [
        (
            "manifest.json",
            r#"{"bundle_slug": "Shop Bundle", "bundle_version": 3, "agent": {"slug": "shop"}}"#,
            "shop",
            "data-machine",
            json!("3"),
        ),
        (
            "manifest.yaml",
            "bundle_slug: in-yaml\n",
            "in-yaml",
            "data-machine",
            json!(null),
        ),
        (
            "bundle.md",
            "---\nbundle:\n  name: amp\n  version: 1.10\n---\nBody.\n",
            "amp",
            "amplifier",
            json!("1.10"),
        ),
        (
            "bundle.yaml",
            "bundle: {name: amp.yaml}\n",
            "amp-yaml",
            "amplifier",
            json!(null),
        ),
        (
            "manifest.yaml",
            "agent: tekla-2025.0\nversion: 2025.0.2.419\nk: 1\nk: 2\n",
            "tekla-2025-0",
            "aware",
            json!("2025.0.2.419"),
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "one", "version": "1"}"#,
            "one",
            "plugin",
            json!("1"),
        ),
        (
            "gemini-extension.json",
            "\u{feff}{\"name\": \"two\"}",
            "two",
            "plugin",
            json!(null),
        ),
        ("apm.yml", "name: three\r\n", "three", "plugin", json!(null)),
        (
            "SKILL.md",
            "---\nname: skilful\ndescription: Use when: asked\n---\n",
            "skilful",
            "skill",
            json!(null),
        ),
        (
            "SKILL.md",
            "---\nname: [broken\n---\n",
            "b9",
            "skill",
            json!(null),
        ),
    ];
    let w = World::new();
    for (index, (file, text, slug, kind, version)) in kinds.into_iter().enumerate() {
        w.write(&format!("b{index}/{file}"), text);
        w.write(
            &format!("b{index}/notes/naïve ü.md"),
            "---\n: not yaml: [\n---\n",
        );
        w.ok(&format!("install ./b{index}"));
        assert_eq!(tree(&w.live(slug)), tree(&w.path(&format!("b{index}"))));
        let listed = w.ok("list --format json").json();
        let row = listed["agents"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["slug"] == slug)
            .unwrap();
        assert_eq!(
            (&row["kind"], &row["version"]),
            (&json!(kind), &version),
            "{file}"
        );
        assert_eq!(w.drift(slug), "none");
    }
}

#[test]
fn the_example_bundles_are_valid_and_install_without_a_network() {
    let w = World::new();
    assert_output!(Run::of(
        w.command("registry add").arg(Path::new(PROJECT).join("bundles")),
    ), @r"
    exit: 0
    --- stdout
    Registered [PROJECT]/bundles (4 bundles)
    ");
    w.ok("validate support-desk code-reviewer release-notes agent-bundles");
    let install = w.ok("install --all");
    assert!(!install.stderr.contains("warning"), "{install:?}");
    assert_eq!(
        tree(&w.path("home/agents")),
        tree(&Path::new(PROJECT).join("bundles"))
    );
}

#[test]
fn one_amplifier_file_is_a_bundle() {
    let w = World::new();
    w.write("behaviors/log.yaml", "bundle:\n  name: log\nlevel: 1\n");
    w.write("behaviors/other.yaml", "bundle:\n  name: other\n");
    w.ok("install behaviors/log.yaml");
    w.write("behaviors/log.yaml", "bundle:\n  name: log\nlevel: 2\n");
    w.ok("upgrade log");
    assert_eq!(
        tree(&w.live("log")),
        [("log.yaml".to_owned(), w.read("behaviors/log.yaml"))].into()
    );
}

#[test]
fn a_plain_directory_needs_a_slug() {
    let w = World::new();
    w.write("plain/a.txt", "1\n");
    assert_output!(w.run("install ./plain"), @r"
    exit: 1
    --- stdout
    [ROOT]/plain: failed
    --- stderr
    error: [ROOT]/plain has no manifest that names a bundle
    hint: for a bundle inside it, name its folder, or install with --pick NAME; for plain files, add --slug NAME
    ");
    w.ok("install ./plain --slug Notes");
    w.write("plain/a.txt", "2\n");
    w.ok("upgrade ./plain");
    assert_eq!(w.read("home/agents/notes/a.txt"), "2\n");
}

#[test]
fn links_and_the_executable_bit_are_copied_and_git_is_not() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/run.sh", "");
    w.write("bundles/t/.git/HEAD", "x");
    std::fs::set_permissions(w.path("bundles/t/run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("run.sh", w.path("bundles/t/alias")).unwrap();
    w.ok("install bundles/t");
    assert_eq!(
        Vec::from_iter(tree(&w.live("t")).into_keys()),
        ["alias", "manifest.json", "run.sh"]
    );
    assert_eq!(tree(&w.live("t"))["alias"], "-> run.sh");
    assert_ne!(
        w.live("t")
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
fn one_bundle_is_installed_many_times_and_anywhere() {
    let w = World::new();
    w.ship(json!({"k": 1}));
    w.ok("install bundles/t --slug eu");
    std::fs::create_dir_all(w.path("srv/us")).unwrap();
    w.ok("install bundles/t --slug us --into srv/us");
    w.ship(json!({"k": 2}));
    assert_output!(w.run("upgrade t"), @r"
    exit: 1
    --- stderr
    error: `t` is installed more than once: eu, us
    hint: name one of those agents, or add --slug
    ");
    w.ok("upgrade bundles/t --slug us");
    assert_eq!(
        [w.drift("eu"), w.drift("us"), w.drift("srv/us")],
        ["behind", "none", "none"]
    );
    assert_eq!(tree(&w.path("srv/us")), tree(&w.path("bundles/t")));
}

#[test]
fn a_place_that_is_taken_or_overlaps_is_refused() {
    let w = World::new();
    w.ship(json!({}));
    w.write("mine/notes.md", "x");
    assert_output!(w.run("install bundles/t --into mine"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: t: [ROOT]/mine is already there and is not an empty directory; nothing was changed
    hint: to track that copy: agent adopt [ROOT]/bundles/t --into [ROOT]/mine
    ");
    w.ok("install bundles/t --into first");
    assert_output!(w.run("install bundles/t"), @r"
    exit: 1
    --- stdout
    t: failed
    --- stderr
    error: `t` is already installed, from [ROOT]/bundles/t
    hint: `agent upgrade t` brings it up to date; --slug NAME installs another copy
    ");
    for place in [
        "bundles/t/inside",
        "bundles",
        "first/inside",
        "home/state/x",
        "home/cache/x",
        "home/agents/other",
    ] {
        w.run(&format!("install bundles/t --slug u --into {place}"))
            .exits(1)
            .says("overlap");
    }
    assert_eq!(tree(&w.path("mine")).len(), 1);
}

#[test]
fn a_dry_run_makes_no_home() {
    let w = World::new();
    w.ship(json!({}));
    assert_output!(w.run("install bundles/t --dry-run"), @r"
    exit: 0
    --- stdout
    t: would install (version 1, 1 file)
      [ROOT]/home/agents/t
    ");
    assert!(!w.path("home").exists());
}

#[test]
fn a_broken_manifest_is_named_with_its_line_and_the_others_go_on() {
    let w = World::new();
    w.write(
        "plugins/bad/manifest.json",
        "{\n  \"bundle_slug\": \"bad\"\n  \"x\": 1\n}\n",
    );
    w.write("plugins/good/manifest.json", manifest("good", json!({})));
    w.ok("registry add plugins");
    assert_output!(w.run("install --all"), @r"
    exit: 1
    --- stdout
    bad: failed
    good: installed (version 1, 1 file)
    --- stderr
    error: [ROOT]/plugins/bad/manifest.json, line 2, column 23: Expected comma
    hint: correct the file there
    ");
    assert!(w.live("good").exists() && !w.live("bad").exists());
}

#[test]
fn a_single_file_export_is_named_for_what_it_is() {
    let w = World::new();
    w.write(
        "export.json",
        r#"{"bundle_schema_version": 1, "bundle_slug": "x", "agent": {"agent_slug": "x"}}"#,
    );
    assert_output!(w.run("install ./export.json"), @r"
    exit: 1
    --- stdout
    [ROOT]/export.json: failed
    --- stderr
    error: [ROOT]/export.json is a Data Machine single-file export, and no manifest
    hint: give the path of the file itself, which must have a `bundle_version`
    ");
}

#[test]
fn without_a_home_variable_the_xdg_directories_are_used() {
    let w = World::new();
    w.ship(json!({}));
    Run::of(
        w.command("install bundles/t")
            .env_remove("AGENT_BUNDLES_HOME")
            .env("XDG_CACHE_HOME", w.path("c")),
    )
    .exits(0);
    assert!(
        w.path("user/.local/share/agent-bundles/agents/t/manifest.json")
            .exists()
    );
    assert!(w.path("c/agent-bundles").is_dir() && !w.path("user/.config").exists());
}

#[test]
fn a_cache_that_could_reach_the_state_is_refused() {
    let w = World::new();
    assert_output!(Run::of(w.command("list").env("AGENT_BUNDLES_CACHE", w.path("home"))), @r"
    exit: 1
    --- stderr
    error: the cache [ROOT]/home and [ROOT]/home/state overlap
    hint: set AGENT_BUNDLES_CACHE to a directory of its own
    ");
    std::fs::create_dir(w.path("home")).unwrap();
    symlink(w.path("user"), w.path("home/state")).unwrap();
    assert_output!(w.run("list"), @r"
    exit: 1
    --- stderr
    error: [ROOT]/home/state is a symbolic link
    hint: put a directory there, or set AGENT_BUNDLES_HOME or AGENT_BUNDLES_CACHE to the real place
    ");
}

#[test]
fn validate_gives_every_fault_with_its_place() {
    let w = World::new();
    w.write(
        "b/manifest.yaml",
        "agent: b\nskills:\n  - gone.md\nk: 1\nk: 2\nmodules:\n  - {id: ../x, source: ./m}\n",
    );
    w.write("b/data.json", "{\n  \"a\": }\n");
    w.write("b/agent-policy.yaml", "policy:\n  data.json: sed\n");
    symlink("/etc", w.path("b/out")).unwrap();
    assert_output!(w.run("validate ./b"), @r"
    exit: 1
    --- stdout
    agent-policy.yaml: error: line 2: policy: rule `data.json`: unknown behaviour `sed` (did you mean `seed`?)
    data.json:2:8: error: Unexpected close brace
    manifest.yaml:1:1: error: missing field `version`
    manifest.yaml:3:5: error: skills/gone.md is listed but is not in the bundle
    manifest.yaml:5:1: warning: the key `k` is repeated
    manifest.yaml:7:1: error: `../x` cannot be a module id
    out: error: it is a link that leads outside the bundle
    b: 6 errors, 1 warning
    ");
}

#[test]
fn inspect_shows_a_bundle_by_slug_or_path() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/prompts/a.txt", "abc");
    w.ok("install bundles/t");
    for name in ["t", "bundles/t"] {
        let bundle = &w.ok(&format!("inspect {name} --format json")).json()["bundle"];
        assert_eq!(
            bundle["contents"][1],
            json!({"name": "prompts/", "files": 1, "bytes": 3})
        );
        assert_eq!(
            (&bundle["kind"], &bundle["installed_as"]),
            (&json!("data-machine"), &json!(["t"]))
        );
    }
}
