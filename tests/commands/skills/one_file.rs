//! One file as a bundle, among neighbours that are never ours.

use std::fs;

use super::scene::{installed, publish, skill};
use crate::support::{World, addresses, tree};

const SOURCE: &str = "acme/kit/agents/reviewer.md";
const LIVE: &str = "user/.claude/agents/reviewer.md";
const NEIGHBOUR: &str = "user/.claude/agents/mine.md";

fn subagent(way: &str, limit: &str) -> String {
    skill(
        "reviewer",
        &format!("## Use\n\nReview each change in the {way} way.\n\n## Limit\n\n{limit}.\n"),
    )
}

fn release(w: &World, way: &str, limit: &str) -> String {
    publish(
        w,
        "acme/kit",
        &[("agents/reviewer.md", &subagent(way, limit))],
    )
}

fn edited() -> World {
    let w = World::new();
    release(&w, "old", "Ten");
    w.write(NEIGHBOUR, "Mine.\n");
    w.ok(&format!("install {SOURCE} --for claude"));
    w.write(LIVE, subagent("old", "Twenty"));
    w
}

fn names_in(w: &World, folder: &str) -> Vec<String> {
    tree(&w.path(folder)).into_keys().collect()
}

#[test]
fn a_subagent_goes_through_its_life_and_spares_its_neighbour() {
    let w = edited();
    let status = w.agent("status reviewer", 0);
    assert_eq!(w.agent("list", 0)["kind"], "subagent");
    assert_eq!(status["drift"], "local");
    assert_eq!(status["path"], w.path(LIVE).to_str().unwrap());
    assert!(
        !w.ok("diff reviewer --local")
            .prints("Twenty")
            .stdout
            .contains("mine.md")
    );

    release(&w, "new", "Ten");
    w.ok("upgrade --all");
    assert_eq!(w.read(LIVE), subagent("new", "Twenty"));
    release(&w, "new", "Five");
    assert_eq!(
        addresses(&w.agent("upgrade reviewer", 3), "conflict"),
        ["reviewer.md#limit"]
    );
    w.ok("resolve reviewer --all --take-target");
    assert_eq!(w.read(LIVE), subagent("new", "Five"));
    w.run("rollback reviewer");
    assert_eq!(w.read(LIVE), subagent("new", "Twenty"));

    fs::remove_file(w.path(LIVE)).unwrap();
    assert_eq!(w.drift("reviewer"), "missing");
    w.run("doctor").exits(3).prints("the live file");
    w.ok("reset reviewer");
    w.ok("doctor");
    w.ok("uninstall reviewer");
    assert_eq!(names_in(&w, "user/.claude/agents"), ["mine.md"]);
    w.ok("rollback reviewer");
    w.write(LIVE, subagent("new", "Mine"));
    w.ok("uninstall reviewer --purge --yes");
    assert_eq!(names_in(&w, "user/.claude/agents"), ["mine.md"]);
    assert_eq!(w.read(NEIGHBOUR), "Mine.\n");
}

#[test]
fn an_edit_that_something_overwrote_is_restored() {
    let w = edited();
    w.ok("status");
    w.write(LIVE, subagent("old", "Ten"));
    assert_eq!(w.drift("reviewer"), "behind");
    w.ok("restore reviewer");
    assert_eq!(w.read(LIVE), subagent("old", "Twenty"));
}

#[test]
fn a_copy_under_another_name_is_adopted_from_its_release() {
    for source in [SOURCE, "./hub/acme/kit/agents/reviewer.md"] {
        let w = World::new();
        let first = release(&w, "old", "Ten");
        release(&w, "new and altogether better", "Ten");
        w.write("work/critic.md", subagent("old", "Twenty"));
        w.run(&format!("install {source} --into work/critic.md"))
            .exits(1)
            .says("agent adopt");
        let adopted = w.agent(&format!("adopt {source} --into work/critic.md"), 0);
        assert_eq!(adopted["base"]["commit"], first);
        w.ok("upgrade reviewer");
        assert_eq!(
            w.read("work/critic.md"),
            subagent("new and altogether better", "Twenty")
        );
        assert_eq!(names_in(&w, "work"), ["critic.md"]);
    }
}

#[test]
fn a_file_that_its_source_renames_is_followed_and_keeps_its_name() {
    let w = edited();
    w.git("hub/acme/kit", "mv agents/reviewer.md agents/critic.md");
    let other = skill("writer", "Write well.\n");
    publish(&w, "acme/kit", &[("agents/writer.md", &other)]);
    publish(
        &w,
        "acme/kit",
        &[("agents/critic.md", &subagent("new", "Ten"))],
    );
    w.ok("upgrade reviewer");
    assert_eq!(w.read(LIVE), subagent("new", "Twenty"));

    fs::remove_file(w.path("hub/acme/kit/agents/critic.md")).unwrap();
    publish(
        &w,
        "acme/kit",
        &[("agents/planner.md", &skill("planner", "Plan.\n"))],
    );
    assert_eq!(w.agent("upgrade reviewer", 0)["retired"], true);
    w.ok("uninstall reviewer")
        .prints("reviewer.md, because you edited it");
    assert_eq!(
        names_in(&w, "user/.claude/agents"),
        ["mine.md", "reviewer.md"]
    );
}

#[test]
fn the_base_may_be_a_neighbour_and_not_the_copy() {
    let w = World::new();
    release(&w, "new", "Ten");
    w.write("work/old.md", subagent("old", "Ten"));
    w.write("work/x.md", subagent("old", "Twenty"));
    let adopt = format!("adopt {SOURCE} --into work/x.md --base");
    w.run(&format!("{adopt} work/x.md"))
        .exits(1)
        .says("the live copy itself");
    w.ok(&format!("{adopt} work/old.md"));
    w.ok("upgrade reviewer");
    assert_eq!(w.read("work/x.md"), subagent("new", "Twenty"));
}

#[test]
fn instructions_go_into_any_file_and_leave_its_folder() {
    let w = World::new();
    w.write("up/AGENTS.md", "# Style\n\nBe brief.\n");
    w.write(
        "home/config.yaml",
        format!(
            "check: {{command: [sh, -c, 'ls \"$0\" >> {}/seen', '{{dir}}']}}\n",
            w.root.display()
        ),
    );
    w.write("work/main.go", "package main\n");
    w.run("install up/AGENTS.md --for claude")
        .exits(1)
        .says("--into FILE");
    w.ok("install up/AGENTS.md --into work");
    w.ok("install up/AGENTS.md --into other/CLAUDE.md --slug second");
    assert_eq!(installed(&w), ["agents-md", "second"]);
    assert_eq!(w.read("seen"), "AGENTS.md\nCLAUDE.md\n");

    fs::remove_file(w.path("up/AGENTS.md")).unwrap();
    w.write("up/AGENTS.md/main.go", "Not yours.\n");
    w.write("up/AGENTS.md/AGENTS.md", "New.\n");
    w.run("upgrade agents-md").exits(1).says("is not one file");
    w.ok("uninstall agents-md second");
    assert_eq!(names_in(&w, "work"), ["main.go"]);
    assert!(w.path("other").is_dir());
}

#[test]
fn a_file_joins_and_leaves_tools_that_name_it_differently() {
    let w = World::new();
    release(&w, "old", "Ten");
    w.ok(&format!("install {SOURCE} --for claude,copilot,gemini"));
    assert!(!w.path("user/.gemini/agents/reviewer.md").is_symlink());
    w.write(LIVE, subagent("old", "Twenty"));
    for tool in ["gemini", "claude"] {
        w.ok(&format!("uninstall reviewer --for {tool}"));
        assert!(names_in(&w, &format!("user/.{tool}")).is_empty());
        assert_eq!(
            w.read("user/.copilot/agents/reviewer.agent.md"),
            subagent("old", "Twenty")
        );
        assert_eq!(w.drift("reviewer"), "local");
    }
    w.ok("install reviewer --for claude");
    w.ok("install reviewer --for gemini");
    assert!(w.path(LIVE).is_symlink());
    assert_eq!(w.read(LIVE), subagent("old", "Twenty"));
    assert_eq!(w.drift("reviewer"), "local");
    w.ok("uninstall reviewer --purge --yes");
    assert!(!w.live("reviewer").exists());
}

#[test]
fn a_tool_never_gets_a_subagent_that_it_would_refuse() {
    let w = World::new();
    release(&w, "old", "Ten");
    w.ok(&format!("install {SOURCE} --for opencode"));
    let coloured = subagent("new", "Ten").replace("name:", "color: red\nname:");
    publish(&w, "acme/kit", &[("agents/reviewer.md", &coloured)]);
    w.run("upgrade reviewer").exits(1).says("`color`");
    let live = "user/.config/opencode/agents/reviewer.md";
    assert_eq!(w.read(live), subagent("old", "Ten"));
    w.ok("set reviewer reviewer.md:color error");
    w.run("upgrade reviewer").exits(3);
    assert!(w.read(live).contains("the new way"));
    w.run(&format!("install {SOURCE} --slug two --for gemini"))
        .exits(1)
        .says("`color`");
}

#[test]
fn a_file_that_its_tool_passes_over_is_not_green() {
    let w = edited();
    w.run(&format!("install {SOURCE} --slug two --for claude"))
        .exits(1)
        .says("one subagent called `reviewer`");
    w.write(LIVE, subagent("old", "Ten").replace("description", "about"));
    assert_eq!(w.drift("reviewer"), "unknown");

    w.write("up/commands/ship.md", "Ship it.\n");
    w.ok("install up/commands/ship.md --for claude");
    assert_eq!(w.drift("ship"), "none");
    w.write("user/.claude/skills/ship/SKILL.md", skill("ship", ""));
    assert_eq!(w.drift("ship"), "unknown");
}

#[test]
fn a_new_setting_in_a_file_is_held() {
    let w = edited();
    let risky = subagent("old", "Ten").replace("name:", "novel: true\nname:");
    publish(&w, "acme/kit", &[("agents/reviewer.md", &risky)]);
    assert_eq!(w.agent("upgrade reviewer --hold-risky", 3)["held"], true);
}

#[test]
fn a_file_is_picked_from_a_plugin_or_from_a_folder_of_them() {
    let w = World::new();
    let files = [
        ("agents/reviewer.md", &*subagent("old", "Ten")),
        ("agents/README.md", "About these.\n"),
        ("commands/git/ship.md", "Ship it.\n"),
        ("commands/pdf.md", "Use the skill.\n"),
        ("skills/pdf/SKILL.md", &skill("pdf", "")),
        ("skills/pdf/agents/helper.md", &skill("helper", "")),
        (".claude-plugin/plugin.json", "{\"name\": \"kit\"}"),
    ];
    publish(&w, "acme/kit", &files);
    let listed = w
        .ok("inspect acme/kit")
        .prints("reviewer")
        .prints("commands/pdf.md");
    assert!(!listed.stdout.contains("helper") && !listed.stdout.contains("readme"));
    w.ok("install acme/kit --pick reviewer,ship,pdf --for claude");
    assert_eq!(
        names_in(&w, "user/.claude"),
        [
            "agents/reviewer.md",
            "commands/ship.md",
            "skills/pdf/SKILL.md",
            "skills/pdf/agents/helper.md"
        ]
    );

    w.write("rules/go.mdc", "Use gofmt.\n");
    w.write("rules/rust.md", "Use clippy.\n");
    w.run("install ./rules")
        .exits(1)
        .says("a collection of 2 bundles: go, rust");
    w.ok("install ./rules --pick * --for claude");
    assert_eq!(names_in(&w, "user/.claude/rules"), ["go.md", "rust.md"]);
}

#[test]
fn the_files_that_apm_copies_as_they_are_become_agents() {
    let w = World::new();
    let shipped = ".apm/agents/reviewer.agent.md";
    let commit = publish(
        &w,
        "acme/kit",
        &[
            ("apm.yml", "name: kit\n"),
            (shipped, &subagent("old", "Ten")),
        ],
    );
    publish(&w, "acme/kit", &[(shipped, &subagent("new", "Ten"))]);
    w.write(".claude/agents/reviewer.md", subagent("old", "Twenty"));
    w.write(".codex/agents/reviewer.toml", "name = 'reviewer'\n");
    w.write(
        "apm.lock.yaml",
        format!(
            "dependencies:\n- repo_url: acme/kit\n  resolved_commit: '{commit}'\n  \
             deployed_files: [.claude/agents/reviewer.md, .codex/agents/reviewer.toml]\n"
        ),
    );
    w.ok("adopt --all");
    w.ok("upgrade --all");
    assert_eq!(installed(&w), ["reviewer"]);
    assert_eq!(
        w.read(".claude/agents/reviewer.md"),
        subagent("new", "Twenty")
    );
}
