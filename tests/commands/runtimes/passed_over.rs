//! What the real tools were seen to pass over is not green, and what they load beside it is.

use serde_json::json;

use super::folders::{SKILL, with_skill};
use super::plugins::{MANIFEST, json_at, publish, write_plugin};
use super::tools::{assert_not_loaded, in_project};
use crate::support::World;

/// Installs the plugin `name`, which has the skill `pdf`.
fn install_plugin(world: &World, name: &str, tool: &str) {
    write_plugin(world, name, json!({}));
    world.ok(&format!("install ./market/{name} --for {tool}"));
}

#[test]
fn a_skill_is_judged_by_what_its_tool_skips_alone_and_in_a_plugin() {
    let described = |text: &str| SKILL.replace("Reads files.", text);
    for (text, why, skipping, loading) in [
        (
            format!("\u{feff}{SKILL}"),
            "byte order mark",
            "codex",
            "copilot",
        ),
        (
            SKILL.replace("pdf", &"n".repeat(65)),
            "over 64",
            "codex copilot",
            "gemini",
        ),
        (
            described(""),
            "empty `description`",
            "codex copilot opencode",
            "gemini",
        ),
        (described("\"\""), "empty `description`", "codex", "copilot"),
        (described("\n  Reads."), "", "", "codex copilot opencode"),
        (
            described(&"d".repeat(1025)),
            "over 1024",
            "copilot",
            "codex",
        ),
        (
            described("R.\nargument-hint: [file]"),
            "argument-hint",
            "copilot",
            "claude",
        ),
        (
            SKILL.replace("name: pdf\n", ""),
            "no `name`",
            "gemini opencode",
            "copilot",
        ),
    ] {
        for tool in skipping.split_whitespace().chain(loading.split(' ')) {
            let world = World::new();
            write_plugin(&world, "kit", json!({}));
            world.write("market/kit/skills/pdf/SKILL.md", &text);
            for (source, slug) in [("kit", "kit"), ("kit/skills/pdf", "lone")] {
                world.ok(&format!(
                    "install ./market/{source} --slug {slug} --for {tool}"
                ));
                match skipping.contains(tool) {
                    true => assert_not_loaded(&world, slug, why),
                    false => assert_eq!(world.drift(slug), "none", "{tool}: {text}"),
                }
                world.ok(&format!("uninstall {slug}"));
            }
        }
    }
}

#[test]
fn a_skill_is_turned_off_as_its_tool_spells_that() {
    let permissions = ".config/opencode/opencode.json";
    for (tool, file, on, off) in [
        (
            "gemini",
            ".gemini/settings.json",
            "{}",
            r#"{"skills": {"disabled": ["PDF"]}}"#,
        ),
        (
            "opencode",
            permissions,
            "{}",
            r#"{"permission": {"skill": {"pdf": "deny"}}}"#,
        ),
        (
            "opencode",
            permissions,
            r#"{"permission": {"skill": {"*": "deny", "pdf": "ask"}}}"#,
            r#"{"permission": {"skill": {"pdf": "allow", "p*": "deny"}}}"#,
        ),
        (
            "codex",
            ".codex/config.toml",
            "[[skills.config]]\nname = 'pdf'\nenabled = false\n",
            "[[skills.config]]\nname = 'kit:pdf'\nenabled = false\n",
        ),
    ] {
        let world = World::new();
        let file = format!("user/{file}");
        world.write(&file, on);
        install_plugin(&world, "kit", tool);
        assert_eq!(world.drift("kit"), "none", "{tool}");
        world.write(&file, world.read(&file).replace(on, off));
        assert_not_loaded(&world, "kit", "skills/pdf: it is turned off");
    }
}

#[test]
fn a_plugins_skill_is_shadowed_where_the_tool_does_not_keep_it_apart() {
    for (tool, by_plugin, by_lone_skill) in [
        ("claude", "none", "none"),
        ("codex", "none", "none"),
        ("copilot", "none", "unknown"),
        ("gemini", "unknown", "unknown"),
        ("opencode", "unknown", "unknown"),
    ] {
        let world = World::new();
        install_plugin(&world, "kit", tool);
        install_plugin(&world, "other", tool);
        assert_eq!(world.drift("kit"), by_plugin, "{tool}");
        world.ok("uninstall other");
        assert_eq!(world.drift("kit"), "none", "{tool}");
        world.write("user/.agents/skills/mine/SKILL.md", SKILL);
        assert_eq!(world.drift("kit"), by_lone_skill, "{tool}");
    }
}

#[test]
fn gemini_gets_a_name_that_it_takes_and_finds_skills_only_in_their_usual_folder() {
    let world = World::new();
    world.write(
        &format!("kit/{MANIFEST}"),
        r#"{"name": "my_kit", "skills": ["./extra/"]}"#,
    );
    world.write("kit/extra/pdf/SKILL.md", SKILL);
    world.ok("install ./kit --slug kit --for copilot");
    assert_eq!(world.drift("kit"), "none");
    world.ok("install kit --for gemini");
    let added = "user/.gemini/extensions/kit/gemini-extension.json";
    assert_eq!(json_at(&world, added)["name"], "my-kit");
    assert_not_loaded(&world, "kit", "extra/pdf: it looks for skills only");
    world.write(added, world.read(added).replace("my-kit", "my_kit"));
    assert_not_loaded(&world, "kit", "it refuses the manifest");
}

#[test]
fn a_manifest_that_claude_code_refuses_is_not_green() {
    for (field, refused, taken) in [
        ("agents", "./agents/", "./agents/a.md"),
        ("commands", "agents", "./agents"),
        ("skills", "skills", "."),
    ] {
        let world = World::new();
        write_plugin(&world, "kit", json!({field: refused}));
        world.write("market/kit/agents/a.md", SKILL);
        world.ok("install ./market/kit --for claude");
        assert_not_loaded(&world, "kit", &format!("`{field}` has \"{refused}\""));
        world.ok(&format!("set kit {MANIFEST}:{field} {taken}"));
        assert_eq!(world.drift("kit"), "local");
    }
}

#[test]
fn a_plugin_needs_the_dependencies_of_its_dependencies() {
    let world = World::new();
    write_plugin(&world, "top", json!({"dependencies": ["mid"]}));
    write_plugin(&world, "mid", json!({"dependencies": ["base", "top"]}));
    write_plugin(&world, "base", json!({}));
    let market = publish(
        &world,
        json!([{"name": "top"}, {"name": "mid"}, {"name": "base"}]),
    );
    world.ok(&format!("install {market} --pick top --for claude"));
    world.ok("status --exit-code");
    world.ok("uninstall base");
    assert_not_loaded(
        &world,
        "top",
        "it needs `mid`, which needs the plugin `base`",
    );
}

#[test]
fn only_a_script_that_the_plugin_starts_installs_its_packages() {
    let world = World::new();
    write_plugin(&world, "kit", json!({"description": "For a release"}));
    let package = json!({"dependencies": {"a": "1"}, "scripts": {"release": "npm ci"}});
    world.write("market/kit/package.json", package.to_string());
    world.ok("install ./market/kit --for claude");
    assert_not_loaded(&world, "kit", "it lacks the npm packages a");
    let servers = json!({"s": {"command": "npm", "args": ["run", "release"]}});
    world.write("market/kit/.mcp.json", servers.to_string());
    world.ok("upgrade kit");
    assert_eq!(world.drift("kit"), "none");
}

#[test]
fn the_packages_that_an_uninstall_leaves_block_no_reinstall() {
    let world = World::new();
    install_plugin(&world, "kit", "claude");
    world.write("user/.claude/skills/kit/node_modules/a/index.js", "");
    world.ok("uninstall kit");
    install_plugin(&world, "kit", "claude");
    assert_eq!(world.drift("kit"), "none");
}

#[test]
fn copilot_runs_the_skill_whose_path_sorts_first_at_any_depth() {
    let world = with_skill();
    world.ok("install ./pdf --for copilot");
    world.write("user/.copilot/skills/z/pdf/SKILL.md", SKILL);
    assert_eq!(world.drift("pdf"), "none");
    world.write("user/.copilot/skills/a/pdf/SKILL.md", SKILL);
    assert_not_loaded(&world, "pdf", "skills/a/pdf is also called");
}

#[test]
fn a_subagent_is_shadowed_by_the_file_that_its_tool_would_run() {
    for (tool, other, code) in [
        ("claude", "team/.claude/agents/zz/mine.md", 1),
        ("claude", "user/.claude/agents/pdf.md", 0),
        ("copilot", "user/.copilot/agents/pdf.agent.md", 1),
        ("copilot", "team/.github/agents/mine.agent.md", 0),
    ] {
        let world = World::new();
        world.write("team/src/agents/pdf.md", SKILL);
        in_project(&world, "init").exits(0);
        in_project(&world, &format!("install ./src/agents/pdf.md --for {tool}")).exits(0);
        world.write(other, SKILL);
        let status = in_project(&world, "status --exit-code").exits(code);
        assert_eq!(status.stderr.contains(other), code == 1, "{other}");
    }
}

#[test]
fn a_release_of_a_plugin_that_its_tool_would_pass_over_does_not_go_live() {
    let refused = json!({"name": "kit", "agents": "./agents/"}).to_string();
    let skipped = SKILL.replace("name: pdf\n", "");
    for (tool, path, text, why) in [
        ("claude", MANIFEST, refused, "refuses the manifest"),
        ("gemini", "skills/pdf/SKILL.md", skipped, "skips skills/pdf"),
    ] {
        let world = World::new();
        install_plugin(&world, "kit", tool);
        world.write(&format!("market/kit/{path}"), text);
        world.run("upgrade kit").exits(1).says(why);
        assert!(!world.run("status kit").stdout.contains("not loaded"));
    }
}
