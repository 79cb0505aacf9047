//! Which modules an agent gets, and how its links follow them.

use std::os::unix::fs::symlink;

use super::fixtures::{amplifier, column};
use crate::support::World;

#[test]
fn a_moved_module_is_named_with_both_commits_and_moves_both_ways() {
    let (world, old) = World::with_module();
    let (manifest, new) = (
        world.read("home/agents/t/bundle.yaml"),
        world.publish_module("tool", "two"),
    );
    let forwards = format!("moved {} -> {}", &old[..8], &new[..8]);
    for line in ["diff t", "status t", "modules t"] {
        world.ok(line).prints("tool").prints(&forwards);
    }
    world
        .run("status --exit-code")
        .exits(3)
        .prints("module tool");
    let module = world.agent("status t", 0)["modules"][0].take();
    assert_eq!([&module["commit"], &module["target_commit"]], [&old, &new]);
    assert_eq!(world.code("t", "tool"), "one");

    world.ok("upgrade t").prints(&forwards);
    assert_eq!(
        [
            world.code("t", "tool"),
            world.read("home/agents/t/bundle.yaml")
        ],
        ["two", &manifest]
    );
    world.remove("home/cache");
    world
        .ok("rollback t")
        .prints(&format!("moved {} -> {}", &new[..8], &old[..8]));
    assert_eq!(
        [world.code("t", "tool"), world.drift("t")],
        ["one", "behind"]
    );
}

#[test]
fn modules_come_from_every_place_that_the_loader_reads_and_no_other() {
    let world = World::new();
    world.publish_module("tool", "one");
    let entry = |id: &str| format!("{{module: {id}, source: '{}'}}", world.address("tool", ""));
    let lists = ["providers", "tools", "hooks"]
        .map(|list| format!("{list}: [{}]\n", entry(list)))
        .concat();
    let slots = ["orchestrator", "context", "provider"]
        .map(|slot| format!("  {slot}: {}\n", entry(slot)))
        .concat();
    let listed = format!(
        "modules: [{{module: no-source}}, {}]\n",
        entry("kind, id: own-id")
    );
    world.write(
        "bundles/t/bundle.md",
        format!("---\nbundle: {{name: t}}\n{lists}{listed}session:\n{slots}---\n"),
    );
    world.write(
        "bundles/t/agents/helper.md",
        format!("---\ntools: [{}]\n---\n", entry("of-agent")),
    );
    world.write("bundles/t/agents/broken.md", "---\ntools: [\n---\n");
    let expected = [
        "context",
        "hooks",
        "of-agent",
        "orchestrator",
        "own-id",
        "providers",
        "tools",
    ];
    assert_eq!(
        column(&world.agent("install bundles/t", 0)["modules"], "id"),
        expected
    );
    assert_eq!(expected.map(|id| world.code("t", id)), ["one"; 7]);
}

#[test]
fn a_bundle_of_any_kind_may_list_modules() {
    let world = World::new();
    world.publish_module("tool", "one");
    let modules = format!(
        "modules:\n  - module: tool\n    source: {}\n",
        world.address("tool", "")
    );
    world.write("bundles/t/manifest.yaml", format!("agent: t\n{modules}"));
    world.ok("install bundles/t");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn the_merged_manifest_decides_so_a_local_fork_and_a_new_module_both_count() {
    let (world, _) = World::with_module();
    world.publish_module("fork", "forked");
    let (tool, fork) = (world.address("tool", "@main"), world.address("fork", ""));
    world.write(
        "home/agents/t/bundle.yaml",
        amplifier("t", &[], &[("tool", &fork)]),
    );
    world.write(
        "home/agents/t/agents/mine.md",
        format!("---\ntools: [{{module: mine, source: '{fork}'}}]\n---\n"),
    );
    world.declare("t", &[], &[("tool", &tool), ("new", &tool)]);
    world.ok("upgrade t");
    assert_eq!(
        ["tool", "mine", "new"].map(|id| world.code("t", id)),
        ["forked", "forked", "one"]
    );
}

#[test]
fn a_repointed_module_is_drift_even_at_the_same_commit() {
    let (world, _) = World::with_module();
    world.git(".", "clone -q tool fork");
    world.configure(&format!(
        "sources: {{modules: {{tool: '{}'}}}}",
        world.address("fork", "")
    ));
    world
        .ok("status t")
        .prints("behind")
        .prints("repointed")
        .prints(&world.address("fork", ""));
    world.ok("upgrade t");
    assert_eq!(world.drift("t"), "none");
}

#[test]
fn an_agents_own_override_beats_the_general_one_and_both_can_be_taken_back() {
    let (world, _) = World::with_module();
    world.ok("install bundles/t --slug u");
    world.publish_module("fork", "forked");
    world.write("checkout/code.py", "local");
    let sources = |source: String| format!("sources: {{modules: {{tool: '{source}'}}}}");
    let (general, own) = (
        sources(world.address("fork", "")),
        sources(world.path("checkout").display().to_string()),
    );
    world.configure(&format!("{general}\nagents: {{u: {{{own}}}}}"));
    world.ok("upgrade --all");
    assert_eq!(
        ["t", "u"].map(|slug| world.code(slug, "tool")),
        ["forked", "local"]
    );
    world.configure("");
    world.ok("upgrade --all");
    assert_eq!(["t", "u"].map(|slug| world.code(slug, "tool")), ["one"; 2]);
}

#[test]
fn a_dropped_module_and_an_uninstalled_agent_lose_their_links() {
    let (world, _) = World::with_module();
    world.declare("t", &[], &[]);
    world.ok("upgrade t").prints("removed");
    assert!(!world.path("home/modules/t").exists());
    world.ok("rollback t");
    assert_eq!(world.code("t", "tool"), "one");
    world.ok("uninstall t");
    assert!(!world.path("home/modules/t").exists());
}

#[test]
fn whatever_takes_a_modules_files_away_is_drift_that_an_upgrade_mends() {
    let world = World::new();
    world.commit("many", &[("tool/code.py", "one"), ("README", "")]);
    world.declare(
        "t",
        &[],
        &[("tool", &world.address("many", "#subdirectory=tool"))],
    );
    world.ok("install bundles/t");
    let link = world.path("home/modules/t/tool");
    let files = link.canonicalize().unwrap();
    let damages: [&dyn Fn(); 5] = [
        &|| world.remove("home/cache"),
        &|| world.remove("home/modules"),
        &|| std::fs::remove_dir_all(&files).unwrap(),
        &|| std::fs::remove_dir_all(files.parent().unwrap()).unwrap(),
        &|| {
            std::fs::remove_file(&link)
                .and_then(|()| symlink(world.path("many"), &link))
                .unwrap()
        },
    ];
    for damage in damages {
        damage();
        let status = world.agent("status t", 0);
        assert_eq!(
            (&status["drift"], column(&status["modules"], "state")),
            (&"behind".into(), vec!["missing"])
        );
        world.ok("upgrade t").prints("restored");
        assert_eq!([world.code("t", "tool"), world.drift("t")], ["one", "none"]);
    }
}

#[test]
fn a_module_inside_the_bundle_is_linked_to_the_live_copy() {
    let world = World::new();
    world.declare(
        "t",
        &[],
        &[("near", "./modules/tool"), ("named", "t:modules/tool")],
    );
    world
        .run("install bundles/t")
        .exits(1)
        .says("has no `modules/tool`");
    world.write("bundles/t/modules/tool/code.py", "shipped");
    world.ok("install bundles/t");
    world.write("home/agents/t/modules/tool/code.py", "edited");
    assert_eq!(
        ["near", "named"].map(|id| world.code("t", id)),
        ["edited"; 2]
    );
}

#[test]
fn only_a_bundle_in_a_local_directory_may_name_a_path_outside_itself() {
    let world = World::new();
    world.write("bundles/shared/code.py", "shared");
    for source in [
        "../shared".to_owned(),
        world.path("bundles/shared").display().to_string(),
    ] {
        world.declare("t", &[], &[("tool", &source)]);
        world.commit("bundles/t", &[]);
        world
            .run(&format!("install {}", world.address("bundles/t", "")))
            .exits(1)
            .says("outside the bundle");
        world.ok("install bundles/t");
        assert_eq!(world.code("t", "tool"), "shared");
        world.ok("uninstall t --purge");
    }
}

#[test]
fn a_module_id_cannot_place_its_link_elsewhere() {
    let world = World::new();
    world.declare("t", &[], &[("../escape", "./")]);
    world
        .run("install bundles/t")
        .exits(1)
        .says("cannot be a module id");
}

#[test]
fn modules_that_are_switched_off_are_neither_asked_about_nor_touched() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    world.write("bundles/t/notes.md", "new");
    assert_eq!(world.remote_calls("upgrade t --no-modules"), (0, 0));
    world
        .run_with(&[("AGENT_BUNDLES_MODULES", "off")], "upgrade t")
        .exits(0)
        .prints("up to date");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn a_live_manifest_that_does_not_parse_keeps_its_modules() {
    let (world, _) = World::with_module();
    world.write("home/agents/t/bundle.yaml", "tools: [");
    world
        .run("upgrade t")
        .exits(1)
        .says("its modules are left as they are");
    assert_eq!(world.code("t", "tool"), "one");
}

#[test]
fn the_table_of_modules_says_where_each_comes_from() {
    let (world, commit) = World::with_module();
    world.ok("modules").prints(&format!(
        "tool    {}  current  {}",
        &commit[..8],
        world.address("tool", "@main")
    ));
}

#[test]
fn a_pinned_agent_gets_its_own_commits_back_after_the_cache_is_deleted() {
    let (world, _) = World::with_module();
    world.ok("pin t");
    world.publish_module("tool", "two");
    world.remove("home/cache");
    world.run("doctor").exits(3).prints("agent upgrade --all");
    for (line, changed) in [
        ("upgrade --all --dry-run", true),
        ("upgrade --all", true),
        ("upgrade --all", false),
    ] {
        assert_eq!(world.agent(line, 0)["changed"], changed, "{line}");
    }
    assert_eq!(world.code("t", "tool"), "one");
    world.ok("doctor");
}

#[test]
fn a_run_without_modules_does_not_restart_the_clock_of_their_drift() {
    let (world, _) = World::with_module();
    world.publish_module("tool", "two");
    world.ok("status --refresh");
    let ledger = rusqlite::Connection::open(world.path("home/state/ledger.sqlite")).unwrap();
    assert_eq!(
        ledger
            .execute("UPDATE drifting SET since = 1000", [])
            .unwrap(),
        1
    );
    world.ok("status --no-modules");
    world.ok("upgrade --all --no-modules");
    assert_eq!(world.agent("status", 0)["drift_since"], 1000);
}
