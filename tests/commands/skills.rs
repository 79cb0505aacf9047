//! The forms that skills and plugins come in, their validation, and the junk beside them.

use std::os::unix::fs::symlink;

use crate::support::{World, tree};

/// A `SKILL.md` with this name and body.
pub fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: Does things.\n---\n{body}")
}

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
        assert_eq!(
            Vec::from_iter(tree(&w.live(slug)).into_keys()),
            ["SKILL.md"]
        );
    }
}
