//! What installers do to a copy is no edit. The copies here are as `skills` 1.7.4 and gh 2.102 write them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::installers::lock_for_user;
use super::scene::{publish, sections};
use crate::support::{Run, World, addresses};

const SOURCE: &str = "hub/acme/skills/skills/pdf";
const COPY: &str = "user/.agents/skills/pdf";
const RELEASED: &str = "name: pdf\nversion: 1.0\nmode: 010\nstrict: no\nupdated: 2026-01-05\ntags: [a, 1.10]\n\
    metadata:\n  level: 2.0\n  owner: us\ndescription: >\n  Reads\n  files.\n";
const RESPELLED: &str = "description: Reads files.\nmode: 8\nname: pdf\nstrict: \"no\"\ntags:\n    - a\n    - 1.1\n\
    updated: 2026-01-05T00:00:00Z\nversion: 1\nmetadata:\n    level: 2\n    owner: us\n";
const BODY: &str = "# Use\n\nOpen the file.\n";
const INNER: &str = "---\nname: inner\ndescription: Helps.\n---\n# Inner\n";

/// Publishes a skill with links of every kind, and returns its tree.
fn release(w: &World) -> String {
    let manifest = format!("---\n{RELEASED}---\n\n{BODY}");
    for (path, text) in [
        ("SKILL.md", manifest.as_str()),
        ("inner/SKILL.md", INNER),
        ("metadata.json", "{}\n"),
        ("docs/guide.md", "First.\n"),
        ("../../shared/ref.md", "Shared.\n"),
    ] {
        w.write(&format!("{SOURCE}/{path}"), text);
    }
    w.script(&format!("{SOURCE}/run.sh"), "true");
    for (link, original) in LINKS {
        symlink(original, w.path(SOURCE).join(link)).unwrap();
    }
    publish(w, "acme/skills", &[]);
    w.git("hub/acme/skills", "rev-parse HEAD:skills/pdf")
}

const LINKS: [(&str, &str); 5] = [
    ("AGENTS.md", "docs/guide.md"),
    ("CLAUDE.md", "AGENTS.md"),
    ("manual", "docs"),
    ("ref.md", "../../shared/ref.md"),
    ("shared", "../../shared"),
];

fn copied_by_skills() -> World {
    let w = World::new();
    lock_for_user(&w, &release(&w));
    fs::create_dir_all(w.path("user/.agents/skills")).unwrap();
    Run::of(w.program("cp").args(["-RL", SOURCE, COPY])).exits(0);
    w.remove(&format!("{COPY}/metadata.json"));
    w
}

fn copied_by_gh() -> World {
    let w = World::new();
    let stamps = format!(
        "    github-path: skills/pdf\n    github-ref: refs/heads/main\n    \
         github-repo: https://github.com/acme/skills\n    github-tree-sha: {}\n",
        release(&w)
    );
    let put = |path: &str, text: &str| w.write(&format!("{COPY}/{path}"), text);
    put("SKILL.md", &format!("---\n{RESPELLED}{stamps}---\n{BODY}"));
    let inner = format!("---\ndescription: Helps.\nmetadata:\n{stamps}name: inner\n---\n# Inner\n");
    put("inner/SKILL.md", &inner);
    for path in ["metadata.json", "docs/guide.md", "run.sh"] {
        put(path, &w.read(&format!("{SOURCE}/{path}")));
    }
    LINKS
        .iter()
        .for_each(|(link, original)| put(link, original));
    w
}

fn in_copy(w: &World, path: &str) -> String {
    w.read(&format!("{COPY}/{path}"))
}

fn replace_in_copy(w: &World, path: &str, old: &str, new: &str) {
    let text = in_copy(w, path);
    assert!(text.contains(old));
    w.write(&format!("{COPY}/{path}"), text.replace(old, new));
}

#[track_caller]
fn assert_has_the_releases_form(w: &World) {
    let copy = w.path(COPY);
    for (link, original) in &LINKS[..3] {
        assert_eq!(
            fs::read_link(copy.join(link)).unwrap().to_str(),
            Some(*original)
        );
    }
    for path in ["ref.md", "shared/ref.md"] {
        assert_eq!(in_copy(w, path), "Shared.\n");
    }
    assert_eq!(in_copy(w, "metadata.json"), "{}\n");
    assert_ne!(
        copy.join("run.sh").metadata().unwrap().permissions().mode() & 0o100,
        0
    );
}

#[test]
fn an_untouched_copy_has_no_edit_and_takes_the_releases_form() {
    for w in [copied_by_skills(), copied_by_gh()] {
        let adopted = w.agent("adopt --all", 0);
        assert_eq!(adopted["counts"]["preserve-local"], 0);
        w.remove("home/cache");
        w.ok("upgrade pdf");
        assert_eq!(w.drift("pdf"), "none");
        assert_has_the_releases_form(&w);
        assert_eq!(in_copy(&w, "inner/SKILL.md"), INNER);
        for value in ["version: 1.0\n", "updated: 2026-01-05\n", "level: 2.0\n"] {
            assert!(in_copy(&w, "SKILL.md").contains(value));
        }
    }
}

#[test]
fn a_copy_that_is_named_by_hand_has_its_installers_habits_too() {
    for w in [copied_by_skills(), copied_by_gh()] {
        w.ok(&format!("adopt acme/skills/skills/pdf --into {COPY}"));
        w.ok("upgrade pdf");
        assert_eq!(w.drift("pdf"), "none");
    }
}

#[test]
fn an_edit_beside_a_habit_stays_an_edit() {
    let w = copied_by_gh();
    replace_in_copy(&w, "SKILL.md", "owner: us", "owner: me");
    replace_in_copy(&w, "SKILL.md", "mode: 8", "mode: 10");
    replace_in_copy(&w, "inner/SKILL.md", "Helps.", "Helps me.");
    replace_in_copy(&w, "run.sh", "true", "false");
    w.remove(&format!("{COPY}/docs/guide.md"));
    w.ok("adopt --all");
    let upgraded = w.agent("upgrade pdf", 0);
    let mut edits = addresses(&upgraded, "preserve-local");
    edits.sort();
    let expected = [
        "SKILL.md:metadata.owner",
        "SKILL.md:mode",
        "docs/guide.md",
        "inner/SKILL.md:description",
        "run.sh",
    ];
    assert_eq!(edits, expected);
    assert_has_the_releases_form(&w);
}

#[test]
fn a_copy_by_hand_has_no_habits() {
    let w = copied_by_skills();
    w.remove("user/.agents/.skill-lock.json");
    let adopted = w.agent(&format!("adopt acme/skills/skills/pdf --into {COPY}"), 0);
    assert!(addresses(&adopted, "preserve-local").contains(&"metadata.json".to_owned()));
}

#[test]
fn a_clone_starts_from_the_same_habits_and_knows_the_installer() {
    let w = copied_by_gh();
    let text = w.read(&format!("{SOURCE}/SKILL.md"));
    publish(
        &w,
        "acme/skills",
        &[("skills/pdf/SKILL.md", &text.replace("Open", "Read"))],
    );
    w.rename("user/.agents", ".agents");
    w.ok("init");
    w.ok("adopt --all");
    assert!(w.read("agent-bundles.lock").contains("installer: gh-skill"));
    w.remove("home");
    w.ok("upgrade pdf");
    assert_eq!(w.drift("pdf"), "none");
    assert!(
        w.read(".agents/skills/pdf/SKILL.md")
            .contains("Read the file.")
    );
}

#[test]
fn a_skill_that_gh_took_from_a_folder_follows_that_folder() {
    let w = World::new();
    let text = |way| sections("pdf", way, "Ten");
    w.commit("local", &[("pdf/SKILL.md", &text("old"))]);
    let stamp = format!(
        "metadata:\n    local-path: {}\nname:",
        w.path("local/pdf").display()
    );
    w.write(
        &format!("{COPY}/SKILL.md"),
        text("old").replace("name:", &stamp),
    );
    w.commit("local", &[("pdf/SKILL.md", &text("new"))]);
    w.ok("adopt --all");
    w.ok("upgrade pdf");
    assert_eq!(w.drift("pdf"), "none");
    assert!(in_copy(&w, "SKILL.md").contains("The new way."));
}
