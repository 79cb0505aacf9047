//! What a skill refers to is still there after an upgrade: its own files, and the skills that it calls.

use serde_json::json;

use super::scene::{installed, publish, skill};
use crate::support::{World, addresses};

/// The operator's text has `mine`, and the bundle removes docs/old.md.
fn removing_a_file(mine: &str) -> World {
    let w = World::new();
    w.write("src/SKILL.md", skill("t", "# Use\n\nSee docs/old.md.\n"));
    w.write("src/docs/old.md", "Old advice.\n");
    w.ok("install ./src");
    let edited = skill(
        "t",
        &format!("# Use\n\nSee docs/old.md.\n\n# Ours\n\n{mine}\n"),
    );
    w.write("home/agents/t/SKILL.md", edited);
    w.write("src/SKILL.md", skill("t", "# Use\n\nSee nothing.\n"));
    std::fs::remove_dir_all(w.path("src/docs")).unwrap();
    w
}

#[test]
fn a_file_that_the_operators_text_names_waits_for_a_verdict() {
    for (verdict, stays) in [("--keep-local", true), ("--take-target", false)] {
        let w = removing_a_file("Read [this](./docs/old.md).");
        for _ in 0..2 {
            assert_eq!(
                addresses(&w.agent("upgrade t", 3), "conflict"),
                ["docs/old.md"]
            );
        }
        w.ok(&format!("resolve t --all {verdict}"));
        w.ok("upgrade t");
        assert_eq!(w.live("t").join("docs/old.md").exists(), stays);
    }
}

#[test]
fn a_file_that_only_the_authors_old_text_named_goes() {
    let w = removing_a_file("Read docs/bold.md.");
    w.ok("upgrade t");
    assert!(!w.live("t").join("docs/old.md").exists());
}

fn release(w: &World, name: &str, body: &str) {
    publish(
        w,
        "acme/skills",
        &[(&format!("skills/{name}/SKILL.md"), &skill(name, body))],
    );
}

#[test]
fn a_release_that_only_calls_a_missing_skill_waits_until_that_is_brought() {
    let w = World::new();
    release(
        &w,
        "quiz",
        "Ask one question at a time, and offer your own answer to each.\n",
    );
    release(&w, "notes", "Take notes.\n");
    w.ok("install acme/skills --pick quiz --for claude");
    release(
        &w,
        "interview",
        "Put questions singly. Use acme:notes throughout.\n",
    );
    release(&w, "quiz", "Run the `/interview` skill.\n");
    let agent = w.agent("upgrade quiz", 3);
    assert_eq!(
        (&agent["action"], &agent["needs"]),
        (&json!("waiting"), &json!(["interview"]))
    );
    assert!(
        w.read("user/.claude/skills/quiz/SKILL.md")
            .contains("one question")
    );

    w.ok("upgrade quiz --install");
    assert_eq!(installed(&w), ["interview", "notes", "quiz"]);
    assert!(
        w.read("user/.claude/skills/quiz/SKILL.md")
            .contains("/interview")
    );
    assert!(w.path("user/.claude/skills/notes/SKILL.md").exists());
}

#[test]
fn needs_are_named_until_the_tool_has_them() {
    let w = World::new();
    release(
        &w,
        "plan",
        "Write it in /tmp, then use the `review` skill.\n",
    );
    release(&w, "review", "Read it twice.\n");
    w.ok("install acme/skills --pick plan --for claude")
        .says("it calls review");
    assert_eq!(w.agent("status plan", 0)["needs"], json!(["review"]));
    w.write(
        "user/.claude/skills/review/SKILL.md",
        skill("review", "My own.\n"),
    );
    assert_eq!(w.agent("status plan", 0)["needs"], json!(null));
}
