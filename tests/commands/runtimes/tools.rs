//! The table of tools: where a skill goes, and whether the tool then loads it.

use std::fs;

use serde_json::json;

use super::folders::{SKILL, placed, with_skill};
use crate::support::{Run, World};

/// Asserts that the agent is not green, that `status` and `doctor` say why, and that an upgrade does not fail for it.
pub fn assert_not_loaded(world: &World, slug: &str, why: &str) {
    assert_eq!(world.drift(slug), "unknown");
    world
        .run(&format!("status {slug} --exit-code"))
        .exits(1)
        .prints("not loaded")
        .says(why);
    world.run("doctor").exits(3).prints(why);
    world.ok(&format!("upgrade {slug}"));
}

pub fn in_project(world: &World, line: &str) -> Run {
    Run::of(world.command(line).current_dir(world.path("team")))
}

fn with_project() -> World {
    let world = with_skill();
    world.write("team/src/pdf/SKILL.md", SKILL);
    in_project(&world, "init").exits(0);
    world
}

#[test]
fn each_tool_has_a_folder_for_the_user_and_one_in_a_project() {
    for (tool, for_user, of_project) in [
        ("claude-code", ".claude", ".claude"),
        ("codex", ".agents", ".agents"),
        ("cursor", ".cursor", ".agents"),
        ("gemini-cli", ".agents", ".agents"),
        ("github-copilot", ".copilot", ".agents"),
        ("opencode", ".config/opencode", ".agents"),
        ("windsurf", ".codeium/windsurf", ".windsurf"),
        ("cline", ".cline", ".agents"),
        ("amp", ".config/agents", ".agents"),
        ("goose", ".config/goose", ".agents"),
        ("kiro-cli", ".kiro", ".kiro"),
        ("openclaw", ".openclaw", ".agents"),
        ("hermes-agent", ".hermes", ".hermes"),
    ] {
        let world = with_project();
        in_project(&world, &format!("install ./src/pdf --for {tool}")).exits(0);
        in_project(&world, "status --exit-code").exits(0);
        assert_eq!(
            world.read(&format!("team/{of_project}/skills/pdf/SKILL.md")),
            SKILL
        );
        world.ok(&format!("install ./pdf --for {tool}"));
        assert_eq!(placed(&world), [format!("{for_user}/skills/pdf/SKILL.md")]);
        assert_eq!(world.drift("pdf"), "none", "{tool}");
    }
}

#[test]
fn a_variable_moves_a_folder_and_a_skill_that_is_left_behind_is_not_green() {
    for (tool, variable, below) in [
        ("claude", "CLAUDE_CONFIG_DIR", "skills"),
        ("copilot", "COPILOT_HOME", "skills"),
        ("gemini", "GEMINI_CLI_HOME", ".agents/skills"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/skills"),
        ("hermes", "HERMES_HOME", "skills"),
    ] {
        let world = with_skill();
        world.ok(&format!("install ./pdf --for {tool}"));
        let moved = |line: &str| Run::of(world.command(line).env(variable, world.path("moved")));
        let again = format!("install pdf --for {tool}");
        moved("status --exit-code").exits(1).says(&again);
        moved(&again).exits(0);
        assert_eq!(world.read(&format!("moved/{below}/pdf/SKILL.md")), SKILL);
        moved("status --exit-code").exits(0);
        world.ok("status --exit-code");
    }
}

#[test]
fn a_skill_that_is_turned_off_is_not_green() {
    for (tool, file, text) in [
        (
            "claude",
            ".claude/settings.json",
            r#"{"skillOverrides": {"pdf": "off"}}"#,
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "\u{feff}{\"skills\": {\"disabled\": [\"pdf\"]}}",
        ),
        (
            "copilot",
            ".copilot/settings.json",
            "// Mine.\r\n{\"disabledSkills\": [\"pdf\"]}",
        ),
        (
            "codex",
            ".codex/config.toml",
            "[[skills.config]]\npath = 'HOME/.agents/skills/pdf/SKILL.md'\nenabled = false\n",
        ),
        (
            "openclaw",
            ".openclaw/openclaw.json",
            r#"{"skills": {"entries": {"pdf": {"enabled": false}}}}"#,
        ),
    ] {
        let world = with_skill();
        world.ok(&format!("install ./pdf --for {tool}"));
        let text = text.replace("HOME", &world.path("user").to_string_lossy());
        world.write(&format!("user/{file}"), text.replace("pdf", "other"));
        assert_eq!(world.drift("pdf"), "none", "{tool}");
        world.write(&format!("user/{file}"), text);
        assert_not_loaded(&world, "pdf", "it is turned off in");
    }
}

#[test]
fn a_skill_that_lacks_what_a_tool_insists_on_is_not_green() {
    for (tool, front, why) in [
        ("codex", "name: pdf", "no `description`"),
        ("gemini", "description: Reads.", "no `name`"),
        (
            "copilot",
            "name: pdf\ndescription: Reads: all: files",
            "valid YAML",
        ),
    ] {
        let world = World::new();
        world.write("pdf/SKILL.md", format!("---\n{front}\n---\nUse it.\n"));
        world.ok("install ./pdf --for claude");
        assert_eq!(world.drift("pdf"), "none");
        world.ok(&format!("install pdf --for {tool}")).says(why);
        assert_not_loaded(&world, "pdf", why);
    }
}

#[test]
fn a_namesake_shadows_a_skill_only_where_the_tool_prefers_it() {
    for (tool, personal, is_shadowed) in [
        ("claude", ".claude/skills/pdf", true),
        ("claude", ".claude/skills/mine", false),
        ("gemini", ".agents/skills/pdf", false),
        ("cline", ".cline/skills/mine", true),
        ("opencode", ".claude/skills/mine", true),
    ] {
        let world = with_project();
        world.write(
            &format!("user/{personal}/SKILL.md"),
            SKILL.replace("Old", "My"),
        );
        in_project(&world, &format!("install ./src/pdf --for {tool}")).exits(0);
        in_project(&world, "sync").exits(0);
        let status = in_project(&world, "status --exit-code").exits(i32::from(is_shadowed));
        assert_eq!(status.stderr.contains(personal), is_shadowed, "{tool}");
    }
}

#[test]
fn a_second_copy_is_placed_only_under_a_name_of_its_own() {
    let world = with_skill();
    world.ok("install ./pdf --for gemini");
    let second = world.run("install ./pdf --slug strict --for gemini");
    second
        .exits(1)
        .says("agent set strict SKILL.md:name strict");
    world.ok("install ./pdf --slug strict");
    world.ok("set strict SKILL.md:name strict");
    world.ok("install strict --for gemini");
    world.ok("status --exit-code");
    assert_eq!(
        world.agent("status strict", 0)["runtimes"],
        json!(["gemini"])
    );
}

#[test]
fn a_tool_of_the_default_that_cannot_load_a_bundle_is_named() {
    let world = World::new();
    world.write("p/.claude-plugin/plugin.json", r#"{"name": "p"}"#);
    world.write("home/config.yaml", "for: [claude, kiro]\n");
    world.ok("install ./p").says("cannot run in kiro");
}

#[test]
fn a_directory_may_have_a_folder_in_a_project() {
    let world = with_project();
    let runtimes = "{bots: {directory: ~/bots, project: .bots}, out: {project: ../out}, mine: {directory: ~/mine}}";
    world.write("home/config.yaml", format!("runtimes: {runtimes}\n"));
    in_project(&world, "install ./src/pdf --for out")
        .exits(1)
        .says("no folder inside a project");
    in_project(&world, "install ./src/pdf --for mine")
        .exits(1)
        .says("`project` folder");
    in_project(&world, "install ./src/pdf --for bots").exits(0);
    assert_eq!(world.read("team/.bots/pdf/SKILL.md"), SKILL);
}

#[test]
fn sync_mends_a_link_that_git_checked_out_as_text_and_no_other_file() {
    let world = with_project();
    in_project(&world, "install ./src/pdf --for claude,codex").exits(0);
    let link = "team/.claude/skills/pdf";
    fs::remove_file(world.path(link)).unwrap();
    world.write(link, "my notes");
    in_project(&world, "sync").exits(1);
    assert_eq!(world.read(link), "my notes");
    world.write(link, "../../.agents/skills/pdf");
    in_project(&world, "sync").exits(0);
    assert_eq!(world.read(&format!("{link}/SKILL.md")), SKILL);
}

#[test]
fn a_skills_folder_may_be_a_link_to_one_that_is_not_there_yet() {
    for tools in ["claude", "claude,codex"] {
        let world = with_project();
        fs::create_dir(world.path("team/.claude")).unwrap();
        std::os::unix::fs::symlink("../.agents/skills", world.path("team/.claude/skills")).unwrap();
        in_project(&world, &format!("install ./src/pdf --for {tools}")).exits(0);
        assert_eq!(world.read("team/.agents/skills/pdf/SKILL.md"), SKILL);
        in_project(&world, "status --exit-code").exits(0);
    }
}

#[test]
fn another_installers_links_go_with_an_agent_and_come_back_with_it() {
    let world = with_skill();
    world.write("user/.agents/skills/pdf/SKILL.md", SKILL);
    fs::create_dir_all(world.path("user/.roo/skills")).unwrap();
    std::os::unix::fs::symlink(
        "../../.agents/skills/pdf",
        world.path("user/.roo/skills/pdf"),
    )
    .unwrap();
    let pdf =
        json!({"source": world.path("pdf"), "sourceType": "local", "sourceUrl": world.path("pdf")});
    let lock = json!({"version": 3, "skills": {"pdf": pdf}});
    world.write("user/.agents/.skill-lock.json", lock.to_string());
    let before = placed(&world);
    world.ok("adopt --all");
    world.ok("uninstall pdf");
    assert_eq!(placed(&world), [".agents/.skill-lock.json"]);
    world.ok("adopt --all");
    world.ok("rollback pdf");
    assert_eq!(placed(&world), before);
}

#[test]
fn an_adopted_skill_is_judged_by_the_tools_in_whose_folders_it_lies() {
    let world = with_skill();
    world.write("user/.agents/skills/pdf/SKILL.md", SKILL);
    world.write(
        "user/.codex/config.toml",
        "[[skills.config]]\nname = 'pdf'\nenabled = false\n",
    );
    world.run("adopt ./pdf --into user/.agents/skills/pdf");
    assert_not_loaded(&world, "pdf", "not loaded by Codex: it is turned off");

    // One reader of the shared folder is enough.
    world.write("user/.gemini/settings.json", "{}");
    assert_eq!(world.drift("pdf"), "none");

    world.write(
        "user/.claude/settings.json",
        r#"{"skillOverrides": {"pdf": "off"}}"#,
    );
    assert_eq!(world.drift("pdf"), "none");
    fs::create_dir(world.path("user/.claude/skills")).unwrap();
    std::os::unix::fs::symlink(
        "../../.agents/skills/pdf",
        world.path("user/.claude/skills/pdf"),
    )
    .unwrap();
    assert_not_loaded(&world, "pdf", "not loaded by Claude Code: it is turned off");
}

#[test]
fn a_projects_adopted_skill_is_not_green_while_a_personal_one_shadows_it() {
    let world = with_project();
    world.write("team/.claude/skills/pdf/SKILL.md", SKILL);
    in_project(&world, "adopt ./src/pdf --into .claude/skills/pdf").exits(0);
    in_project(&world, "status --exit-code").exits(0);
    world.write("user/.claude/skills/pdf/SKILL.md", SKILL);
    in_project(&world, "status --exit-code")
        .exits(1)
        .says("can run in its place");
}

#[test]
fn leaving_one_tool_spares_the_link_in_a_folder_that_a_variable_had_moved() {
    let world = World::new();
    world.write("pdf/SKILL.md", SKILL);
    world.ok("install ./pdf --for codex,kiro");
    let mut attach = world.command("install pdf --for claude");
    Run::of(attach.env("CLAUDE_CONFIG_DIR", world.path("moved"))).exits(0);
    world.ok("uninstall pdf --for kiro");
    assert!(world.path("moved/skills/pdf/SKILL.md").is_file());
    world.ok("uninstall pdf --for claude");
    assert!(!world.path("moved/skills/pdf").is_symlink());
}
