//! Taking a plugin out of Claude Code's cache, and giving it back.

use std::fs;

use serde_json::{Value, json};

use super::folders::SKILL;
use super::plugins::{MANIFEST, json_at, publish, write_plugin};
use super::tools::assert_not_loaded;
use crate::support::{Run, World, tree};

const PLUGINS: &str = "user/.claude/plugins";
pub const SETTINGS: &str = "user/.claude/settings.json";
pub const OWN_SETTINGS: &str = "\u{feff}{\r\n\t\"enabledPlugins\": {\"kit@mk\" : true, \"top@mk\": true},\r\n\t// Mine.\r\n\t\"pluginConfigs\": {\"kit@mk\": {\"options\": {\"who\": \"me\"}}}\r\n}";

/// Does what `claude plugin install` or `update` does for each entry, into a folder named `version`.
fn cache(world: &World, entries: Value, version: &str) {
    let market = publish(world, entries.clone());
    let commit = world.git("market", "rev-parse HEAD");
    let mut plugins = json!({});
    for name in entries
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap())
    {
        let folder = format!("{PLUGINS}/cache/mk/{name}/{version}");
        for (path, text) in tree(&world.path(&format!("market/{name}"))) {
            world.write(&format!("{folder}/{path}"), text);
        }
        plugins[format!("{name}@mk")] = json!([{"scope": "user", "installPath": world.path(&folder), "gitCommitSha": commit.trim()}]);
    }
    world.write(
        &format!("{PLUGINS}/installed_plugins.json"),
        json!({"version": 2, "plugins": plugins}).to_string(),
    );
    let known = json!({"mk": {"source": {"source": "git", "url": market}}});
    world.write(
        &format!("{PLUGINS}/known_marketplaces.json"),
        known.to_string(),
    );
}

pub fn with_cached_kit() -> World {
    let world = World::new();
    write_plugin(&world, "kit", json!({}));
    cache(&world, json!([{"name": "kit", "hooks": {"Stop": []}}]), "1");
    world.write(SETTINGS, OWN_SETTINGS);
    world.write(&format!("{PLUGINS}/data/kit-mk/count"), "3");
    world.write(
        &format!("{PLUGINS}/cache/mk/kit/1/skills/pdf/SKILL.md"),
        SKILL.replace("Ten", "Twenty"),
    );
    world
}

#[test]
fn a_plugin_leaves_the_cache_with_its_edits_options_and_data_and_a_rollback_returns_every_byte() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    let before = tree(&world.path("user"));
    world.ok("install kit --for claude --dry-run");
    assert_eq!(tree(&world.path("user")), before);

    world.ok("install kit --for claude");
    assert_eq!(
        world.read(SETTINGS),
        OWN_SETTINGS.replace("kit@mk", "kit@skills-dir")
    );
    assert_eq!(
        world.read(&format!("{PLUGINS}/data/kit-skills-dir/count")),
        "3"
    );
    assert!(
        world
            .read("user/.claude/skills/kit/skills/pdf/SKILL.md")
            .contains("Twenty")
    );
    assert_eq!(
        json_at(&world, &format!("user/.claude/skills/kit/{MANIFEST}"))["hooks"],
        json!({"Stop": []})
    );
    assert_eq!(world.drift("kit"), "local");
    world.ok("adopt --all");

    world.ok("rollback kit");
    assert_eq!(tree(&world.path("user")), before);
    assert_eq!(world.drift("kit"), "local");
}

#[test]
fn an_update_before_or_after_the_take_over_loses_no_edit() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    world.ok("status");
    world.write(
        "market/kit/skills/pdf/SKILL.md",
        SKILL.replace("Old", "New"),
    );
    cache(&world, json!([{"name": "kit"}]), "2");
    world.ok("install kit --for claude");
    let live = "user/.claude/skills/kit/skills/pdf/SKILL.md";
    assert_eq!(
        world.read(live),
        SKILL.replace("Old", "New").replace("Ten", "Twenty")
    );

    world.write(
        "market/kit/skills/pdf/SKILL.md",
        SKILL
            .replace("# Use", "Also this.\n\n# Use")
            .replace("Old", "New"),
    );
    cache(&world, json!([{"name": "kit"}]), "3");
    world.ok("adopt --all");
    world.ok("upgrade --all");
    assert_eq!(
        world.ok("list --format json").json()["agents"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(
        ["Also this", "Twenty"]
            .iter()
            .all(|it| world.read(live).contains(it))
    );

    // As after `claude plugin install`.
    world.write(
        SETTINGS,
        r#"{"enabledPlugins": {"kit@skills-dir": true, "kit@mk": true}}"#,
    );
    assert_eq!(world.drift("kit"), "behind");
    world.ok("upgrade kit");
    assert_eq!(
        world.read(SETTINGS),
        r#"{"enabledPlugins": {"kit@skills-dir": true}}"#
    );
}

#[test]
fn a_plugin_that_others_in_the_cache_need_leaves_only_with_them() {
    let world = with_cached_kit();
    write_plugin(&world, "top", json!({"dependencies": ["kit"]}));
    cache(&world, json!([{"name": "kit"}, {"name": "top"}]), "1");
    world.ok("adopt --all");
    world
        .run("install kit --for claude")
        .exits(1)
        .says("agent install top kit --for claude");
    assert_eq!(world.read(SETTINGS), OWN_SETTINGS);
    world.ok("install kit top --for claude");
    world.ok("status --exit-code");
    assert_eq!(
        world.read(SETTINGS),
        OWN_SETTINGS.replace("@mk", "@skills-dir")
    );
}

#[test]
fn a_plugin_goes_back_only_after_those_that_it_needs() {
    let world = with_cached_kit();
    write_plugin(&world, "top", json!({"dependencies": ["kit"]}));
    cache(&world, json!([{"name": "kit"}, {"name": "top"}]), "1");
    world.ok("adopt --all");
    world.ok("install kit top --for claude");
    world
        .run("rollback top")
        .exits(1)
        .says("agent rollback kit");
    for line in [
        "status --exit-code",
        "rollback kit",
        "status --exit-code",
        "rollback top",
        "status --exit-code",
    ] {
        world.ok(line);
    }
    assert_eq!(world.read(SETTINGS), OWN_SETTINGS);

    world.write(SETTINGS, r#"{"enabledPlugins": {"top@mk": true}}"#);
    assert_not_loaded(&world, "top", "claude plugin install kit@mk");
}

#[test]
fn a_cached_plugin_runs_only_if_the_user_or_a_project_that_has_it_turns_it_on() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    world.write(SETTINGS, "{}");
    assert_not_loaded(&world, "kit", "claude plugin enable kit@mk");

    let file = format!("{PLUGINS}/installed_plugins.json");
    let mut record = json_at(&world, &file);
    let install = &mut record["plugins"]["kit@mk"][0];
    (install["scope"], install["projectPath"]) = (json!("local"), json!(world.path("shop")));
    world.write(&file, record.to_string());
    world.write("shop/.claude/settings.local.json", OWN_SETTINGS);
    assert_eq!(world.drift("kit"), "local");
}

#[test]
fn a_second_copy_is_refused_and_neither_the_default_nor_a_bulk_command_takes_a_plugin_over() {
    let world = with_cached_kit();
    let market = format!("git+file://{}", world.path("market").display());
    world
        .run(&format!("install {market} --pick kit --for claude"))
        .exits(1)
        .says("agent adopt --all");
    world.write("home/config.yaml", "for: [claude, gemini]\n");
    let before = tree(&world.path("user"));
    world.ok("adopt --all");
    world.ok("install --all --for claude");
    assert_eq!(tree(&world.path("user")), before);

    world.write(SETTINGS, OWN_SETTINGS.replace(": true", ": false"));
    assert_not_loaded(&world, "kit", "claude plugin enable kit@mk");
}

#[test]
fn the_cache_is_found_where_a_variable_has_moved_it() {
    let world = with_cached_kit();
    fs::rename(world.path(PLUGINS), world.path("moved")).unwrap();
    let record = world
        .read("moved/installed_plugins.json")
        .replace(PLUGINS, "moved");
    world.write("moved/installed_plugins.json", record);
    for line in ["adopt --all", "install kit --for claude"] {
        Run::of(
            world
                .command(line)
                .env("CLAUDE_CODE_PLUGIN_CACHE_DIR", world.path("moved")),
        )
        .exits(0);
    }
    assert_eq!(world.read("moved/data/kit-skills-dir/count"), "3");
    assert_eq!(world.drift("kit"), "local");
}

#[test]
fn the_unused_copy_of_a_local_marketplaces_plugin_is_not_adopted() {
    let world = with_cached_kit();
    let known = json!({"mk": {"source": {"source": "directory", "path": world.path("market")}}});
    world.write(
        &format!("{PLUGINS}/known_marketplaces.json"),
        known.to_string(),
    );
    let path = format!("{PLUGINS}/installed_plugins.json");
    let mut record = json_at(&world, &path);
    record["plugins"]["kit@mk"][0]["entryDeclarations"] = json!({"relativeSource": "./kit"});
    world.write(&path, record.to_string());
    world.ok("adopt --all");
    world.run("status kit").exits(1);
}

#[test]
fn a_take_over_names_the_projects_that_keep_their_own_copy() {
    let world = with_cached_kit();
    let file = format!("{PLUGINS}/installed_plugins.json");
    let mut record = json_at(&world, &file);
    let installs = record["plugins"]["kit@mk"].as_array_mut().unwrap();
    let folder = installs[0]["installPath"].clone();
    installs.push(json!({"scope": "project", "projectPath": "/src/shop", "installPath": folder}));
    world.write(&file, record.to_string());
    world.ok("adopt --all");
    world
        .ok("install kit --for claude")
        .says("in /src/shop, Claude Code goes on running its own copy");
}

/// Claude Code updates the adopted plugin into the folder `2`.
fn update_in_cache(world: &World) {
    world.write("market/kit/NEWS.md", "New.\n");
    cache(world, json!([{"name": "kit", "hooks": {"Stop": []}}]), "2");
}

#[test]
fn other_tools_follow_a_plugin_that_claude_code_updates() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    world.ok("install kit --for gemini");
    update_in_cache(&world);
    world.ok("upgrade kit");
    assert_eq!(world.drift("kit"), "local");
    assert_eq!(world.read("user/.gemini/extensions/kit/NEWS.md"), "New.\n");
}

#[test]
fn an_uninstall_removes_the_folder_that_the_tool_loads_now() {
    let world = with_cached_kit();
    world.ok("adopt --all");
    update_in_cache(&world);
    world.ok("uninstall kit --refresh");
    let left = tree(&world.path(&format!("{PLUGINS}/cache/mk/kit/2")));
    assert_eq!(
        Vec::from_iter(left.values()),
        [&SKILL.replace("Ten", "Twenty")]
    );
}
