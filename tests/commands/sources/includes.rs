//! The modules that arrive through an Amplifier bundle's includes.

use super::fixtures::{amplifier, column, tar_gz};
use super::server::Server;
use crate::support::World;

/// Agent `t` includes `b`, which includes `c`, which has the module `tool`.
fn chain() -> World {
    let world = World::new();
    world.commit(
        "c",
        &[
            ("bundle.yaml", &amplifier("c", &[], &[("tool", "./tool")])),
            ("tool/code.py", "one"),
        ],
    );
    world.commit(
        "b",
        &[(
            "bundle.yaml",
            &amplifier("b", &[&world.address("c", "@main")], &[]),
        )],
    );
    world.declare("t", &[&world.address("b", "@main")], &[]);
    world.ok("install bundles/t");
    world
}

#[test]
fn a_move_behind_two_includes_is_named_and_followed() {
    let world = chain();
    world.commit("c", &[("tool/code.py", "two")]);
    let status = world.agent("status t --refresh", 0);
    assert_eq!(
        column(&status["includes"], "source"),
        ["b", "c"].map(|name| world.address(name, "@main"))
    );
    assert_eq!(column(&status["includes"], "state"), ["current", "moved"]);
    world
        .ok("status t")
        .prints("behind")
        .prints("module tool, 1 include")
        .prints(&world.address("c", "@main"));
    world.ok("upgrade t");
    assert_eq!(world.code("t", "tool"), "two");
    assert_eq!(world.remote_calls("upgrade t"), (2, 0));
}

#[test]
fn an_unreachable_include_keeps_its_modules() {
    let world = chain();
    world.rename("b", "away");
    assert_eq!(world.agent("upgrade t", 0)["drift"], "unknown");
    assert_eq!(world.code("t", "tool"), "one");
    world.remove("home/cache");
    world
        .run("upgrade t")
        .exits(1)
        .says("bundle.yaml, line 4")
        .says("no copy to fall back on");
}

#[test]
fn a_manifest_that_the_cache_has_lost_does_not_take_its_modules_away() {
    let world = chain();
    std::fs::remove_file(
        world
            .path("home/modules/t/tool")
            .canonicalize()
            .unwrap()
            .with_file_name("bundle.yaml"),
    )
    .unwrap();
    world.ok("upgrade t");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn later_includes_win_and_the_bundle_itself_wins_last() {
    let world = World::new();
    for name in ["base", "first", "second", "own"] {
        world.write(&format!("bundles/t/{name}/code.py"), name);
    }
    let behaviour = |name: &str, includes: &[&str], ids: &[&str]| {
        let source = format!("./{name}");
        let tools = Vec::from_iter(ids.iter().map(|id| (*id, source.as_str())));
        world.write(
            &format!("bundles/t/behaviors/{name}.yaml"),
            amplifier(name, includes, &tools),
        );
    };
    behaviour("base", &[], &["again"]);
    behaviour("first", &["./base.yaml"], &["a", "b", "c", "again"]);
    behaviour("second", &["./base"], &["b", "c"]);
    let manifest = amplifier(
        "t",
        &["t:behaviors/first", "t:behaviors/second"],
        &[("c", "./own")],
    );
    world.write(
        "bundles/t/bundle.yaml",
        manifest + "  - module: a\n    config: {only: settings}\n",
    );
    world.ok("install bundles/t");
    assert_eq!(
        ["a", "b", "c", "again"].map(|id| world.code("t", id)),
        ["first", "second", "own", "base"]
    );
}

#[test]
fn a_namespace_is_known_once_any_earlier_include_has_brought_it_in() {
    let world = chain();
    world.commit(
        "c",
        &[(
            "behaviors/extra.yaml",
            &amplifier("extra", &[], &[("extra", "c:tool")]),
        )],
    );
    world.declare(
        "t",
        &[&world.address("b", "@main"), "c:behaviors/extra"],
        &[],
    );
    assert_eq!(world.ok("upgrade t").stderr, "");
    assert_eq!(world.code("t", "extra"), "one");
}

#[test]
fn one_repository_included_twice_is_fetched_once() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|id| amplifier(id, &[], &[(id, "kit:tool")]));
    let root = amplifier("kit", &[], &[("unwanted", "./tool")]);
    world.commit(
        "kit",
        &[
            ("bundle.yaml", &root),
            ("is/a.yaml", &a),
            ("is/b.yaml", &b),
            ("tool/code.py", "one"),
        ],
    );
    let [a, b] =
        ["a", "b"].map(|id| world.address("kit", &format!("@main#subdirectory=is/{id}.yaml")));
    world.declare("t", &[&a, &b], &[]);
    assert_eq!(world.remote_calls("install bundles/t"), (1, 1));
    assert_eq!(
        column(&world.agent("modules t", 0)["modules"], "id"),
        ["a", "b"]
    );
}

#[test]
fn a_registered_bundle_is_a_namespace_whose_paths_start_at_its_root() {
    let world = World::new();
    world.declare("kit", &[], &[]);
    world.write(
        "bundles/kit/behaviors/a.yaml",
        amplifier("a", &[], &[("tool", "./modules/tool")]),
    );
    world.write("bundles/kit/modules/tool/code.py", "one");
    world.declare("t", &["kit:behaviors/a"], &[]);
    world
        .ok("install bundles/t")
        .says("the include `kit:behaviors/a` is not found");
    world.ok("registry add bundles/kit");
    world.ok("upgrade t");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn an_include_may_be_an_archive_or_one_file_on_the_web() {
    let world = World::new();
    let server = Server::of_folder(world.root.clone());
    let kit = amplifier("kit", &[], &[("packed", "./tool")]);
    world.write(
        "kit.tar.gz",
        tar_gz(&[
            ("kit-main/bundle.yaml", &kit),
            ("kit-main/tool/code.py", "one"),
        ]),
    );
    world.write("one.yaml", amplifier("one", &[], &[("single", "kit:tool")]));
    world.declare(
        "t",
        &[&server.url("kit.tar.gz"), &server.url("one.yaml?raw=1")],
        &[],
    );
    world.ok("install bundles/t");
    assert_eq!(
        ["packed", "single"].map(|id| world.code("t", id)),
        ["one"; 2]
    );
}

#[test]
fn an_include_from_the_web_can_name_nothing_on_this_machine() {
    let world = World::new();
    let server = Server::of_folder(world.root.clone());
    world.publish_module("tool", "private");
    world.declare("t", &[&server.url("one.yaml")], &[]);
    for source in [
        world.address("tool", ""),
        world.path("tool").display().to_string(),
        "../../tool".to_owned(),
    ] {
        world.write("one.yaml", amplifier("one", &[], &[("tool", &source)]));
        world
            .run("install bundles/t")
            .exits(1)
            .says("outside the bundle");
    }
}

#[test]
fn a_cycle_is_a_warning() {
    let world = chain();
    world.commit(
        "c",
        &[(
            "bundle.yaml",
            &amplifier("c", &[&world.address("b", "@main")], &[("tool", "./tool")]),
        )],
    );
    world.ok("upgrade t").says("the includes form a cycle");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn includes_that_nest_too_deep_are_refused() {
    let world = chain();
    world.configure("limits: {include_depth: 1}");
    world.run("upgrade t").exits(1).says("limits.include_depth");
    world.configure("limits: {include_depth: 2}");
    world.ok("upgrade t");
}

#[test]
fn a_moved_include_is_a_change_and_reloads_even_if_no_module_moves() {
    let world = chain();
    world.configure("reload: {command: [sh, -c, 'echo >> reloads']}");
    world.commit("b", &[("context.md", "new")]);
    for (line, changed) in [
        ("upgrade t --dry-run", true),
        ("upgrade t", true),
        ("upgrade t", false),
        ("rollback t", true),
    ] {
        assert_eq!(world.agent(line, 0)["changed"], changed, "{line}");
    }
    assert_eq!(world.read("reloads"), "\n\n");
}

#[test]
fn modules_come_through_aliases_merge_keys_and_inline_agents() {
    let world = World::new();
    let manifest = "\
bundle: {name: t}
shared: &shared [{module: listed, source: ./m}]
tools:
  - &first {module: plain, source: &source ./m}
  - {module: aliased, source: *source}
  - {<<: *first, id: merged}
  - {<<: [{module: earlier}, *first]}
  - &loop {<<: *loop, module: looped, source: ./m, id: null}
hooks: *shared
agents:
  include: [t:helper]
  helper: {session: {orchestrator: {module: inline, source: ./m}}}
";
    world.write("bundles/t/bundle.yaml", manifest);
    world.write("bundles/t/m/code.py", "one");
    let installed = world.agent("install bundles/t", 0);
    assert_eq!(
        column(&installed["modules"], "id"),
        [
            "aliased", "earlier", "inline", "listed", "looped", "merged", "plain"
        ]
    );
}

#[test]
fn a_folder_comes_before_a_file_and_markdown_before_yaml() {
    let world = World::new();
    for (file, code) in [
        ("one/bundle.md", "markdown"),
        ("one/bundle.yaml", "yaml"),
        ("two/bundle.yaml", "folder"),
        ("two.yaml", "file"),
    ] {
        let text = amplifier(code, &[], &[(&file[..3], &format!("t:code/{code}"))]);
        let fence = if file.ends_with(".md") { "---\n" } else { "" };
        world.write(
            &format!("bundles/t/{file}"),
            format!("{fence}{text}{fence}"),
        );
        world.write(&format!("bundles/t/code/{code}/code.py"), code);
    }
    world.declare("t", &["t:one", "t:two"], &[]);
    world.ok("install bundles/t");
    assert_eq!(
        ["one", "two"].map(|id| world.code("t", id)),
        ["markdown", "folder"]
    );
}

#[test]
fn a_bare_name_is_a_registered_bundle() {
    let world = World::new();
    world.declare("kit", &[], &[("tool", "./tool")]);
    world.write("bundles/kit/tool/code.py", "one");
    world.declare("t", &["kit"], &[]);
    world.ok("install bundles/t").says("`kit` is not found");
    world.ok("registry add bundles/kit");
    world.ok("upgrade t");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn a_bundle_inside_another_may_name_that_one() {
    let world = World::new();
    world.commit(
        "kit",
        &[
            ("bundle.yaml", &amplifier("kit", &[], &[("tool", "./tool")])),
            ("tool/code.py", "one"),
            ("bundles/t.yaml", &amplifier("t", &["kit"], &[])),
        ],
    );
    let inner = world.address("kit", "@main#subdirectory=bundles/t.yaml");
    world.declare("outer", &[&inner], &[]);
    world.ok("install bundles/outer");
    world.ok(&format!("install {inner}"));
    world.ok("install kit/bundles/t.yaml --slug local");
    for slug in ["outer", "t", "local"] {
        assert_eq!(world.code(slug, "tool"), "one");
    }
}
