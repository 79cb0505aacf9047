//! The forms that skills and plugins come in, their validation, and the junk beside them.

use std::os::unix::fs::symlink;

use super::scene::{files, installed, skill};
use crate::support::World;

#[test]
fn every_place_of_a_manifest_is_recognised() {
    let w = World::new();
    w.write("a/.codex-plugin/plugin.json", r#"{"name": "codex"}"#);
    w.write("b/.cursor-plugin/plugin.json", r#"{"name": "cursor"}"#);
    w.write("c/.github/plugin/plugin.json", r#"{"name": "copilot"}"#);
    w.write("d/skill.md", skill("lower", ""));
    w.write("e/SKILL.md", skill("PDF 翻译", ""));
    w.ok("install ./a ./b ./c ./d ./e");
    for slug in ["codex", "cursor", "copilot", "lower", "pdf-翻译"] {
        assert_eq!(w.drift(slug), "none");
    }
}

#[test]
fn validate_applies_the_agent_skills_specification() {
    let w = World::new();
    let (long_name, long_text) = ("a".repeat(65), "é".repeat(1025));
    for (front, finding) in [
        ("description: d", "1:1: error: `name` is missing"),
        ("name: s", "1:1: error: `description` is missing"),
        ("name: s\ndescription: ''", "`description` is empty"),
        ("name: s\ndescription: [a]", "`description` must be text"),
        (
            "name: S\ndescription: d",
            "2:7: error: `name` may hold only",
        ),
        ("name: a--b\ndescription: d", "`name` may hold only"),
        ("name: s-\ndescription: d", "`name` may hold only"),
        (
            &format!("name: {long_name}\ndescription: d"),
            "65 characters",
        ),
        (
            &format!("name: s\ndescription: {long_text}"),
            "1025 characters",
        ),
        (
            &format!("name: s\ndescription: d\ncompatibility: {long_text}"),
            "may have 500",
        ),
        (
            "name: s\ndescription: d\nmetadata: x",
            "`metadata` must be a map",
        ),
        ("name: s\ndescription: a: b", "until it is quoted"),
        (
            "name: s\ndescription: [",
            "error: the front matter is not YAML",
        ),
    ] {
        w.write("s/SKILL.md", format!("---\n{front}\n---\n"));
        w.run("validate ./s").exits(1).prints(finding);
    }
    w.write(
        "s/SKILL.md",
        "---\nname: 技能\ndescription: 'a: b'\nmodel: x\n---\n",
    );
    w.ok("validate ./s")
        .prints("warning: `name` is `技能`, but its folder is `s`")
        .prints("4:1: warning: `model` is not a field");
}

#[test]
fn validate_names_the_parts_that_a_plugin_lacks() {
    let w = World::new();
    let manifest = r#"{"name": "p", "commands": ["./commands/a.md", "./commands/b.md"],
        "skills": "./skills/", "hooks": "../hooks.json", "mcpServers": {"db": {"command": "db"}}}"#;
    w.write("p/.claude-plugin/plugin.json", manifest);
    w.write("p/commands/a.md", "a\n");
    w.write("p/skills/s/SKILL.md", "---\nname: s\n---\n");
    w.run("validate ./p")
        .exits(1)
        .prints("`commands` names ./commands/b.md, which is not in the bundle")
        .prints("`hooks` names ../hooks.json, which is outside the bundle")
        .prints("skills/s/SKILL.md:1:1: warning: `description` is missing")
        .prints("2 errors, 1 warning");
}

#[test]
fn junk_is_no_part_of_a_bundle() {
    let w = World::new();
    let text = skill("s", "");
    w.commit(
        "s",
        &[("SKILL.md", &text), (".DS_Store", "x"), ("lib/._a.py", "x")],
    );
    w.write("s/lib/__pycache__/a.pyc", "x");
    w.write("s/.venv/pyvenv.cfg", "x");
    symlink("/usr/bin/python3", w.path("s/.venv/python")).unwrap();
    w.ok("install ./s");
    w.ok(&format!(
        "install git+file://{} --slug u",
        w.path("s").display()
    ));
    for slug in ["s", "u"] {
        assert_eq!(files(&w, slug), ["SKILL.md"]);
    }
}

#[test]
fn a_skill_with_no_name_is_called_after_its_folder_at_the_source() {
    let w = World::new();
    let nameless = "---\ndescription: d\n---\n";
    w.commit(
        "pdf-tools",
        &[("SKILL.md", nameless), ("more/sheets/SKILL.md", nameless)],
    );
    let url = format!("git+file://{}", w.path("pdf-tools").display());
    w.ok(&format!("install {url} {url}#subdirectory=more/sheets"));
    assert_eq!(installed(&w), ["pdf-tools", "sheets"]);
}

#[test]
fn a_plugin_with_no_manifest_gets_one_that_names_it() {
    let w = World::new();
    w.write("review/commands/go.md", "Go.\n");
    w.write("review/skills/inner/SKILL.md", skill("inner", ""));
    w.ok("install ./review");
    let expected = [
        ".claude-plugin/plugin.json",
        "commands/go.md",
        "skills/inner/SKILL.md",
    ];
    assert_eq!(files(&w, "review"), expected);
    w.write("review/commands/go.md", "Go on.\n");
    w.ok("upgrade review");
    assert_eq!(w.read("home/agents/review/commands/go.md"), "Go on.\n");
    assert_eq!(w.drift("review"), "none");
}

#[test]
fn what_policy_ignores_is_not_read_in_the_source() {
    let w = World::new();
    w.write("s/SKILL.md", skill("s", "One.\n"));
    w.write(
        "s/agent-policy.yaml",
        "policy: {build/: ignore, build/kept.md: three-way}\n",
    );
    w.write("s/build/kept.md", "kept\n");
    symlink("/usr/bin/env", w.path("s/build/python")).unwrap();
    w.ok("install ./s");
    assert_eq!(
        files(&w, "s"),
        ["SKILL.md", "agent-policy.yaml", "build/kept.md"]
    );

    w.write("s/SKILL.md", skill("s", "Two.\n"));
    symlink("/usr/bin/env", w.path("s/env")).unwrap();
    w.run("upgrade s").exits(1).says("leads outside the bundle");
    w.write("home/config.yaml", "agents: {s: {policy: {env: ignore}}}\n");
    w.ok("upgrade s");
    assert_eq!(w.read("home/agents/s/SKILL.md"), skill("s", "Two.\n"));
}

#[test]
fn a_link_that_stays_in_its_checkout_arrives_as_a_copy() {
    let w = World::new();
    let text = skill("s", "One.\n");
    w.write("r/p/plugin.json", r#"{"name": "p"}"#);
    symlink("../skills", w.path("r/p/skills")).unwrap();
    symlink("../LICENSE", w.path("r/p/COPYING")).unwrap();
    w.commit(
        "r",
        &[
            ("skills/s/SKILL.md", &text),
            ("LICENSE", "Free.\n"),
            (".gitignore", ".env\n"),
        ],
    );
    w.ok("install r/p");
    assert_eq!(
        files(&w, "p"),
        ["COPYING", "plugin.json", "skills/s/SKILL.md"]
    );
    assert_eq!(w.read("home/agents/p/COPYING"), "Free.\n");
    w.write("r/skills/s/SKILL.md", skill("s", "Two.\n"));
    assert_eq!(w.drift("p"), "behind");

    w.write("r/.env", "KEY=1\n");
    w.write("outside", "x\n");
    for destination in ["../.env", "../.git/config", "../../outside", ".."] {
        symlink(destination, w.path("r/p/link")).unwrap();
        w.run("upgrade p")
            .exits(1)
            .says("link: it is a link that leads");
        std::fs::remove_file(w.path("r/p/link")).unwrap();
    }
}
