//! Whole plugins in the tools that load them: their manifests, registration, dependencies and packages.

use serde_json::{Value, json};

use super::folders::{SKILL, placed};
use super::tools::{assert_not_loaded, in_project};
use crate::support::World;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";

/// Writes the plugin `name`, with one skill and these fields in its manifest, into the marketplace's repository.
pub fn write_plugin(world: &World, name: &str, mut fields: Value) {
    fields["name"] = json!(name);
    world.write(
        &format!("market/{name}/{MANIFEST}"),
        format!("{fields:#}\n"),
    );
    world.write(&format!("market/{name}/skills/pdf/SKILL.md"), SKILL);
}

/// Commits the marketplace with these entries, each in the folder of its name. Returns the repository's address.
pub fn publish(world: &World, mut entries: Value) -> String {
    for entry in entries.as_array_mut().unwrap() {
        entry["source"] = json!(format!("./{}", entry["name"].as_str().unwrap()));
    }
    let listing = json!({"name": "mk", "plugins": entries}).to_string();
    world.commit("market", &[(".claude-plugin/marketplace.json", &listing)]);
    format!("git+file://{}", world.path("market").display())
}

pub fn json_at(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

fn with_kit(manifest: &str) -> World {
    let world = World::new();
    world.write(
        &format!("kit/{manifest}"),
        r#"{"name": "kit", "version": "1.0.0"}"#,
    );
    world.write("kit/skills/pdf/SKILL.md", SKILL);
    world
}

#[test]
fn a_plugin_goes_where_each_tool_loads_it_and_their_settings_keep_every_other_byte() {
    let world = with_kit(MANIFEST);
    let settings = [
        (
            "user/.codex/config.toml",
            "# Mine.\nmodel = 'm'\n\n[plugins.\"a@b\"]\nenabled = true\n\n# [mcp_servers.old]\n# command = 'x'",
        ),
        (
            "user/.copilot/settings.json",
            "// Mine.\r\n{\r\n\t\"theme\": \"dark\"\r\n}",
        ),
    ];
    settings
        .iter()
        .for_each(|(path, text)| world.write(path, text));
    world.ok("install ./kit --for claude,codex,gemini,copilot,opencode");
    let real = ".codex/agent-bundles/kit/local";
    assert_eq!(
        placed(&world),
        [
            format!(".claude/skills/kit -> ../../{real}"),
            format!("{real}/{MANIFEST}"),
            format!("{real}/gemini-extension.json"),
            format!("{real}/skills/pdf/SKILL.md"),
            ".codex/config.toml".to_owned(),
            ".codex/plugins/cache/agent-bundles/kit -> ../../../agent-bundles/kit".to_owned(),
            format!(".config/opencode/skills/kit -> ../../../{real}"),
            format!(".copilot/agent-bundles/kit -> ../../{real}"),
            ".copilot/agent-bundles/marketplace.json".to_owned(),
            ".copilot/settings.json".to_owned(),
            format!(".gemini/extensions/kit -> ../../{real}"),
        ]
    );
    let table = "\n[plugins.\"kit@agent-bundles\"]\nenabled = true\n";
    assert_eq!(world.read(settings[0].0), [settings[0].1, table].concat());
    assert!(!world.run("adopt --all").stderr.contains("kit"));
    world.ok("status --exit-code");

    world.write(settings[1].0, settings[1].1);
    assert_eq!(world.drift("kit"), "behind");
    world.ok("upgrade kit");
    assert_eq!(world.drift("kit"), "none");

    world.ok("uninstall kit");
    settings
        .iter()
        .for_each(|(path, text)| assert_eq!(world.read(path), *text));
    assert!(placed(&world).iter().all(|it| !it.contains("kit")));
}

#[test]
fn a_plugin_that_is_turned_off_is_not_green_and_stays_off() {
    for (tool, file, text) in [
        (
            "claude",
            ".claude/settings.json",
            r#"{"enabledPlugins": {"kit@skills-dir": false}}"#,
        ),
        (
            "codex",
            ".codex/config.toml",
            "[plugins.\"kit@agent-bundles\"]\nenabled = false\n",
        ),
        (
            "gemini",
            ".gemini/extensions/extension-enablement.json",
            r#"{"kit": {"overrides": ["!/*"]}}"#,
        ),
    ] {
        let world = with_kit(MANIFEST);
        world.ok(&format!("install ./kit --for {tool}"));
        world.write(&format!("user/{file}"), text);
        assert_not_loaded(&world, "kit", "it is turned off");
        assert_eq!(world.read(&format!("user/{file}")), text);
    }
}

#[test]
fn a_manifest_is_added_for_a_tool_and_follows_the_plugins_own() {
    let world = with_kit("plugin.json");
    let own = json!({"name": "kit", "version": "1.0.0", "agents": ["crew/"], "$schema": "x"});
    world.write("kit/plugin.json", own.to_string());
    world.write("kit/crew/a.agent.md", "---\nname: a\n---\n");
    world.write("kit/mcp.json", "{}");
    world
        .ok("install ./kit --for claude")
        .says("may not load its servers");
    let added = "user/.claude/skills/kit/.claude-plugin/plugin.json";
    let mut expected = json!({"name": "kit", "version": "1.0.0", "agents": ["./crew/a.agent.md"]});
    assert_eq!(json_at(&world, added), expected);

    world.ok(&format!("set kit {MANIFEST}:description Mine"));
    world.write("kit/plugin.json", own.to_string().replace("1.0.0", "2.0.0"));
    world.ok("uninstall kit --for claude");
    world.ok("upgrade kit");
    world.ok("install kit --for claude");
    (expected["version"], expected["description"]) = (json!("2.0.0"), json!("Mine"));
    assert_eq!(json_at(&world, added), expected);
}

#[test]
fn gaining_a_tool_brings_its_manifest_and_no_newer_release_and_one_rollback_undoes_it() {
    let world = with_kit(MANIFEST);
    world.ok("install ./kit --for claude");
    let before = placed(&world);
    world.write("kit/skills/pdf/SKILL.md", SKILL.replace("Old", "New"));
    world.ok("install kit --for gemini,codex");
    for folder in [
        ".gemini/extensions/kit",
        ".claude/skills/kit",
        ".codex/plugins/cache/agent-bundles/kit/local",
    ] {
        assert_eq!(
            world.read(&format!("user/{folder}/skills/pdf/SKILL.md")),
            SKILL
        );
        assert_eq!(
            json_at(&world, &format!("user/{folder}/gemini-extension.json"))["version"],
            "1.0.0"
        );
    }
    world.ok("rollback kit");
    assert_eq!(
        placed(&world),
        [before, vec![".codex/config.toml".to_owned()]].concat()
    );
    world.ok("upgrade kit");
    assert_eq!(world.drift("kit"), "none");
}

#[test]
fn a_tool_that_cannot_have_the_real_copy_gets_the_skills() {
    let world = with_kit(MANIFEST);
    world.write("kit/hooks/hooks.json", "{}");
    let both = world.ok("install ./kit --for codex,cursor");
    both.says("Cursor gets its skills, but may not load its hooks");
    assert_eq!(
        world.read("user/.cursor/skills/kit/skills/pdf/SKILL.md"),
        SKILL
    );
    world.ok("install ./kit --slug alone --for cursor");
    assert!(!world.path("user/.cursor/plugins/local/alone").is_symlink());
    assert_eq!(
        json_at(
            &world,
            "user/.cursor/plugins/local/alone/.cursor-plugin/plugin.json"
        )["name"],
        "kit"
    );
    world.ok("status --exit-code");
}

#[test]
fn the_real_copy_goes_to_the_tool_that_would_lose_most_without_it() {
    let world = with_kit(MANIFEST);
    world.write("kit/commands/go.md", "Go.\n");
    world.ok("install ./kit --for codex,cursor");
    assert!(!world.path("user/.cursor/plugins/local/kit").is_symlink());
    assert_eq!(
        world.read("user/.agents/skills/kit/skills/pdf/SKILL.md"),
        SKILL
    );
    world.ok("status --exit-code");
}

#[test]
fn a_plugin_with_no_skills_goes_on_without_the_second_tool_that_needs_the_real_copy() {
    let world = World::new();
    world.write(&format!("kit/{MANIFEST}"), r#"{"name": "kit"}"#);
    world.write("kit/commands/go.md", "Go.\n");
    world.write("kit/hooks/hooks.json", "{}");
    let refusal = "cannot run in cursor: it skips links";
    world
        .run("install ./kit --for codex,cursor")
        .exits(1)
        .says(refusal);
    assert_eq!(placed(&world), [] as [&str; 0]);

    world.write("home/config.yaml", "for: [claude, codex, cursor]\n");
    world
        .ok("install ./kit")
        .says(refusal)
        .prints("for claude, codex)");
    assert_eq!(
        world.read("user/.claude/skills/kit/commands/go.md"),
        "Go.\n"
    );
    world.ok("status --exit-code");
}

#[test]
fn a_tools_own_copy_of_a_plugin_is_a_rival_while_it_is_on() {
    for (tool, file, text) in [
        (
            "codex",
            "user/.codex/config.toml",
            "[plugins.\"kit@mk\"]\nenabled = true\n",
        ),
        (
            "copilot",
            "user/.copilot/settings.json",
            r#"{"enabledPlugins": {"kit@mk": true}}"#,
        ),
    ] {
        let world = with_kit(MANIFEST);
        let install = format!("install ./kit --for {tool}");
        world.write(file, text);
        world.run(&install).exits(1).says("it has kit@mk");
        world.write(file, text.replace("true", "false"));
        world.ok(&install);
        assert_eq!(world.drift("kit"), "none");
        world.write(file, world.read(file).replace("false", "true"));
        assert_not_loaded(&world, "kit", "it also has kit@mk");
    }
}

#[test]
fn a_tools_own_copy_that_is_turned_off_is_not_green() {
    for (folder, file, text) in [
        (
            ".codex/plugins/cache/mk/kit/1",
            ".codex/config.toml",
            "[plugins.\"kit@mk\"]\nenabled = false\n",
        ),
        (
            ".copilot/installed-plugins/mk/kit",
            ".copilot/settings.json",
            r#"{"enabledPlugins": {"kit@mk": false}}"#,
        ),
        (
            ".gemini/extensions/kit",
            ".gemini/extensions/extension-enablement.json",
            r#"{"kit": {"overrides": ["!/*"]}}"#,
        ),
    ] {
        let world = with_kit("gemini-extension.json");
        world.write(&format!("user/{file}"), text.replace("kit", "other"));
        world.ok(&format!("install ./kit --into user/{folder}"));
        assert_eq!(world.drift("kit"), "none");
        world.write(&format!("user/{file}"), text);
        assert_not_loaded(&world, "kit", "it is turned off");
    }
}

/// A repository that is laid out like github/awesome-copilot.
fn with_bare_plugin() -> World {
    let world = World::new();
    let parts = json!({
        "agents": ["./agents/crew.md"],
        "skills": ["./skills/pdf/", "./skills/gone/", "../../README.md", "./README.md"],
    });
    let manifest = json!({"name": "kit", "extensions": {"com.github.awesome-copilot": parts}});
    let listing = json!({"name": "mk", "plugins": [{"name": "kit", "source": "plugins/kit"}]});
    world.commit(
        "market",
        &[
            (".github/plugin/marketplace.json", &listing.to_string()),
            ("plugins/kit/plugin.json", &manifest.to_string()),
            ("agents/crew.agent.md", "---\nname: crew\n---\n"),
            ("skills/pdf/SKILL.md", SKILL),
            ("README.md", "Ours.\n"),
        ],
    );
    world
}

#[test]
fn a_plugin_gets_the_parts_that_it_names_from_the_top_of_its_repository() {
    for scheme in ["git+file://", ""] {
        let world = with_bare_plugin();
        let market = format!("{scheme}{}", world.path("market").display());
        world.ok(&format!("install {market} --pick kit --for claude"));
        let files = [
            MANIFEST,
            "agents/crew.md",
            "plugin.json",
            "skills/pdf/SKILL.md",
        ];
        assert_eq!(
            placed(&world),
            files.map(|it| format!(".claude/skills/kit/{it}"))
        );

        let (live, edited) = (
            "user/.claude/skills/kit/skills/pdf/SKILL.md",
            SKILL.replace("Ten", "Twenty"),
        );
        world.write(live, &edited);
        world.commit(
            "market",
            &[("skills/pdf/SKILL.md", &SKILL.replace("Old", "New"))],
        );
        world.ok("upgrade kit");
        assert_eq!(world.read(live), edited.replace("Old", "New"));
    }
}

#[test]
fn a_clone_rebuilds_a_plugin_from_the_parts_that_it_names() {
    let world = with_bare_plugin();
    let url = format!("file://{}", world.path("market").display());
    world.write(
        "user/.gitconfig",
        format!("[url \"{url}\"]\ninsteadOf = https://example.com/market\n"),
    );
    world.write("team/README.md", "Ours.\n");
    in_project(&world, "init").exits(0);
    in_project(
        &world,
        "install git+https://example.com/market --pick kit --for claude",
    )
    .exits(0);
    world.write(
        "team/.claude/skills/kit/agents/crew.md",
        "---\nname: mine\n---\n",
    );
    std::fs::remove_dir_all(world.path("home")).unwrap();
    in_project(&world, "diff kit --local").prints("mine");
}

#[test]
fn a_plugin_is_refused_whole_if_a_named_tool_would_load_nothing_of_it() {
    let world = with_kit(MANIFEST);
    world
        .run("install ./kit --for claude,kiro")
        .exits(1)
        .says("cannot run in kiro")
        .says("--pick");
    world.write(
        "empty/plugin.json",
        r#"{"name": "empty", "skills": ["./gone"]}"#,
    );
    world
        .run("install ./empty --for claude")
        .exits(1)
        .says("nothing to load");
    assert_eq!(placed(&world), [] as [&str; 0]);
}

#[test]
fn a_clone_rebuilds_the_manifests_that_were_added() {
    let world = World::new();
    write_plugin(&world, "own", json!({}));
    world.write("market/other/plugin.json", r#"{"name": "other"}"#);
    world.write("market/other/skills/pdf/SKILL.md", SKILL);
    publish(
        &world,
        json!([{"name": "own", "hooks": {"Stop": []}}, {"name": "other"}]),
    );
    let url = format!("file://{}", world.path("market").display());
    world.write(
        "user/.gitconfig",
        format!("[url \"{url}\"]\ninsteadOf = https://example.com/market\n"),
    );
    world.write("team/README.md", "Ours.\n");
    in_project(&world, "init").exits(0);
    in_project(
        &world,
        "install git+https://example.com/market --pick own,other --for claude,codex",
    )
    .exits(0);
    in_project(&world, "install own --for gemini")
        .exits(1)
        .says("--global");
    std::fs::remove_dir_all(world.path("home")).unwrap();
    in_project(&world, "status --exit-code").exits(0);
}

#[test]
fn an_entry_adds_its_parts_to_the_manifest_and_may_ship_a_plugin_turned_off() {
    let world = World::new();
    write_plugin(&world, "kit", json!({"hooks": "./own.json"}));
    for file in ["own.json", "commands/a.md", "more/go.md"] {
        world.write(&format!("market/kit/{file}"), "{}");
    }
    let entry = json!({"name": "kit", "commands": ["./more/go.md"], "hooks": {"Stop": []}, "defaultEnabled": false});
    let market = publish(&world, json!([entry]));
    world
        .ok(&format!("install {market} --pick kit --for claude"))
        .says("claude plugin enable kit@skills-dir");
    assert_eq!(
        json_at(&world, &format!("user/.claude/skills/kit/{MANIFEST}")),
        json!({"name": "kit", "commands": ["./commands", "./more/go.md"], "hooks": ["./own.json", {"Stop": []}], "defaultEnabled": false})
    );
    world.write(
        "user/.claude/settings.json",
        r#"{"enabledPlugins": {"kit@skills-dir": true}}"#,
    );
    assert_eq!(world.drift("kit"), "none");
}

#[test]
fn a_dependency_arrives_and_stays_within_its_range() {
    let world = World::new();
    let release = |base: &str, range: &str| {
        write_plugin(&world, "base", json!({"version": base}));
        write_plugin(
            &world,
            "top",
            json!({"dependencies": [{"name": "base", "version": range}]}),
        );
        let market = publish(&world, json!([{"name": "base"}, {"name": "top"}]));
        world.git("market", &format!("tag base--v{base}"));
        market
    };
    let version =
        || json_at(&world, &format!("user/.claude/skills/base/{MANIFEST}"))["version"].clone();
    release("1.0.0", "~1.0.0");
    let market = release("2.0.0", "~1.0.0");
    let install = world
        .ok(&format!("install {market} --pick top --for claude"))
        .says("`top` needs ~1.0.0");
    assert!(!install.stderr.contains("not loaded"), "{install:?}");
    assert_eq!(version(), "1.0.0");
    world.ok("status --exit-code");

    release("1.0.1", "~1.0.0");
    release("2.1.0", "~1.0.0");
    world.ok("upgrade --all");
    assert_eq!(version(), "1.0.1");
    release("2.2.0", "^2");
    world.ok("upgrade --all");
    assert_eq!(version(), "2.2.0");

    world.ok("uninstall base").says("Claude Code turns off top");
    assert_not_loaded(&world, "top", "it needs the plugin `base`");
}

#[test]
fn a_release_with_a_new_dependency_waits_for_it() {
    let world = World::new();
    write_plugin(&world, "base", json!({}));
    write_plugin(&world, "top", json!({}));
    let market = publish(&world, json!([{"name": "base"}, {"name": "top"}]));
    world.ok(&format!("install {market} --pick top --for claude"));
    publish(
        &world,
        json!([{"name": "base"}, {"name": "top", "dependencies": ["base"]}]),
    );
    world
        .run("upgrade top")
        .exits(3)
        .prints("agent upgrade top --install");
    world.ok("upgrade top --install");
    assert_eq!([world.drift("top"), world.drift("base")], ["none", "none"]);
}

#[test]
fn a_plugin_is_not_green_without_its_npm_packages() {
    let world = with_kit(MANIFEST);
    world.write(
        "kit/package.json",
        r#"{"dependencies": {"@a/b": "1"}, "devDependencies": {"c": "1"}}"#,
    );
    world.write("kit/package-lock.json", "{}");
    world
        .ok("install ./kit --for claude")
        .says("npm ci --ignore-scripts");
    assert_not_loaded(&world, "kit", "it lacks the npm packages @a/b");
    world.write("user/.claude/skills/kit/node_modules/@a/b/index.js", "");
    assert_eq!(world.drift("kit"), "none");
}

#[test]
fn two_plugins_of_one_name_are_not_green() {
    let world = with_kit(MANIFEST);
    world.ok("install ./kit --for claude");
    world.write(
        &format!("user/.claude/skills/older/{MANIFEST}"),
        r#"{"name": "kit"}"#,
    );
    assert_not_loaded(&world, "kit", "is also called `kit`");
}

#[test]
fn a_skill_that_uses_the_rest_of_its_plugin_says_so() {
    let world = with_kit(MANIFEST);
    world.write(
        "kit/skills/pdf/SKILL.md",
        SKILL.replace("Ten.", "Run ${CLAUDE_PLUGIN_ROOT}/x.sh."),
    );
    world
        .ok("install ./kit --pick pdf --for claude")
        .says("install the whole plugin");
}
