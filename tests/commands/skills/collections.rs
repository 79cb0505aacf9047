//! Directories, archives and repositories with several bundles.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::scene::{files, installed, publish, sections, skill};
use crate::snapshot::assert_output;
use crate::support::{Run, World, tree};

fn publish_skills(w: &World) {
    let [pdf, sheets] = ["pdf", "sheets"].map(|name| sections(name, "old", "Ten"));
    let files = [
        ("skills/pdf/SKILL.md", pdf.as_str()),
        ("skills/sheets/SKILL.md", &sheets),
        ("skills/sheets/data.txt", "many rows"),
    ];
    publish(w, "acme/skills", &files);
}

#[test]
fn a_picked_skill_follows_its_folder_and_keeps_its_edits() {
    let w = World::new();
    publish_skills(&w);
    w.ok("install acme/skills --pick pdf");
    w.write("home/agents/pdf/SKILL.md", sections("pdf", "old", "Twenty"));
    publish(
        &w,
        "acme/skills",
        &[("skills/pdf/SKILL.md", &sections("pdf", "new", "Ten"))],
    );
    w.ok("upgrade --all");
    assert_eq!(installed(&w), ["pdf"]);
    assert_eq!(
        w.read("home/agents/pdf/SKILL.md"),
        sections("pdf", "new", "Twenty")
    );
}

#[test]
fn without_a_pick_the_error_lists_the_names() {
    let w = World::new();
    publish_skills(&w);
    assert_output!(w.run("install acme/skills"), @r"
    exit: 1
    --- stderr
    error: acme/skills is a collection of 2 bundles: pdf, sheets
    hint: agent install acme/skills --pick pdf, or --pick '*' for all
    ");
    assert_output!(w.run("install acme/skills --pick pdf,shets"), @r"
    exit: 1
    --- stdout
    pdf: installed (1 file)
    shets: failed
    --- stderr
    error: git+https://github.com/acme/skills has no `shets`
    hint: did you mean `sheets`?
    hint: no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):
      agent install pdf --for claude
    ");
}

#[test]
fn listing_a_repository_fetches_only_its_manifests() {
    let w = World::new();
    publish_skills(&w);
    w.git("hub/acme/skills", "config uploadpack.allowFilter true");
    w.ok("registry add acme/skills");
    assert_output!(w.run("inspect acme/skills"), @r"
    exit: 0
    --- stdout
    BUNDLE  KIND   WHERE  ABOUT
    pdf     skill  here   Does things.
    sheets  skill  here   Does things.

    2 bundles
    ");
    let cached = tree(&w.path("home"));
    assert!(!cached.values().any(|text| text == "many rows"));
    w.ok("install sheets");
    assert_eq!(files(&w, "sheets"), ["SKILL.md", "data.txt"]);
}

#[test]
fn a_search_finds_what_people_publish_and_counts_the_rest() {
    let w = World::new();
    for (folder, name) in [
        ("skills/a", "a"),
        ("examples/a", "a"),
        ("skills/.curated/b", "b"),
        (".claude/skills/c", "c"),
        ("plugins/p/skills/inner", "inner"),
        ("node_modules/x", "dependency"),
    ] {
        w.write(&format!("s/{folder}/SKILL.md"), skill(name, ""));
    }
    w.write(
        "s/.claude/skills/a/SKILL.md",
        skill("a", "The repository's own.\n"),
    );
    w.write("s/plugins/p/plugin.json", r#"{"name": "p"}"#);
    w.write("s/web/manifest.json", "{{ template }}");
    assert_output!(w.run("registry add ./s"), @r"
    exit: 0
    --- stdout
    Registered [ROOT]/s (4 bundles; passed over: 1 inside another bundle, 1 identical copy, 1 namesake, 1 manifest that does not parse, 1 folder that is not searched)
    ");
    w.ok("install --all");
    assert_eq!(installed(&w), ["a", "b", "c", "p"]);
    assert_eq!(w.read("home/agents/a/SKILL.md"), skill("a", ""));
    w.ok("install ./s --pick inner");
}

#[test]
fn identical_copies_are_one_and_different_ones_are_picked_by_path() {
    let w = World::new();
    let [same, one, other] = [skill("same", ""), skill("t", "1"), skill("t", "2")];
    let files = [
        ("skills/same/SKILL.md", same.as_str()),
        ("examples/same/SKILL.md", &same),
        ("a/t/SKILL.md", &one),
        ("b/t/SKILL.md", &other),
    ];
    publish(&w, "acme/skills", &files);
    w.run("install acme/skills --pick *")
        .exits(1)
        .says("a/t and b/t");
    assert_eq!(installed(&w), ["same"]);
    w.ok("list --format json").prints("skills/same");
    w.ok("install acme/skills --pick b/t");
    assert_eq!(w.read("home/agents/t/SKILL.md"), other);
}

#[test]
fn an_agent_stays_with_its_copy_when_identical_ones_part() {
    let w = World::new();
    w.write("root/a/SKILL.md", skill("t", ""));
    w.write("root/b/SKILL.md", skill("t", ""));
    w.ok("registry add root");
    w.ok("install t");
    w.write("root/a/SKILL.md", skill("t", "More.\n"));
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/SKILL.md"), skill("t", "More.\n"));
}

#[test]
fn a_pick_reaches_below_a_bundle_at_the_root() {
    let w = World::new();
    w.write("s/SKILL.md", skill("index", ""));
    w.write("s/skills/a/SKILL.md", skill("a", ""));
    w.write("s/skills/b/SKILL.md", skill("b", ""));
    w.ok("install ./s --pick *");
    assert_eq!(installed(&w), ["a", "b"]);
    w.ok("install ./s");
    assert_eq!(installed(&w), ["a", "b", "index"]);
}

#[test]
fn an_archive_is_a_collection_and_its_links_are_copies() {
    let w = World::new();
    w.write("top/skills/s/SKILL.md", skill("s", ""));
    w.write("top/p/plugin.json", r#"{"name": "p"}"#);
    symlink("../skills", w.path("top/p/skills")).unwrap();
    Run::of(w.program("tar").args(["-czf", "all.tar.gz", "top"])).exits(0);
    w.ok("install ./all.tar.gz --pick s,p");
    w.ok("install ./top --pick p --slug q");
    for slug in ["p", "q"] {
        assert_eq!(files(&w, slug), ["plugin.json", "skills/s/SKILL.md"]);
        assert_eq!(w.drift(slug), "none");
    }
}

#[test]
fn a_drop_in_with_an_empty_value_fails_alone() {
    let w = World::new();
    w.write("s/SKILL.md", skill("s", ""));
    w.write("home/registry.d/a.yaml", "blank:\nquoted: ''\ns: ../../s\n");
    w.run("install --all")
        .exits(1)
        .says("`blank` has an empty value")
        .says("`quoted` has an empty value");
    assert_eq!(installed(&w), ["s"]);
}

#[test]
fn a_drop_in_whose_directory_is_gone_needs_attention() {
    let w = World::new();
    w.write("releases/1/SKILL.md", skill("s", ""));
    w.write("home/registry.d/a.yaml", "s: ../../releases/1\n");
    w.ok("install s");
    w.write("home/registry.d/a.yaml", "s: ../../releases/2\n");
    let status = w.run("status --exit-code --format json");
    assert_eq!(status.json()["agents"][0]["drift"], json!("unknown"));
    assert_ne!(status.code, Some(0));
    assert_ne!(w.run("upgrade --all").says("releases/2").code, Some(0));
}

#[test]
fn the_aliases_and_several_slugs_work() {
    let w = World::new();
    publish_skills(&w);
    w.ok("add acme/skills --pick pdf,sheets");
    for command in [
        "update", "pin", "unpin", "history", "inspect", "status", "diff",
    ] {
        w.ok(&format!("{command} pdf sheets"));
    }
    w.ok("ls").prints("pdf").prints("sheets");
    w.run("remove pdf nothing sheets").exits(1).says("nothing");
    assert!(installed(&w).is_empty());
}

#[test]
fn a_skill_that_is_rewritten_as_it_moves_is_followed_by_its_name() {
    let w = World::new();
    let [old, sample] = [
        skill("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"),
        skill("b", "A sample.\n"),
    ];
    let real = "---\nname: b\n---\nOther\nwords\nthan\nthe\nsample\nhas.\n";
    publish(
        &w,
        "acme/skills",
        &[
            ("a/SKILL.md", &old),
            ("b/SKILL.md", real),
            ("examples/b/SKILL.md", &sample),
        ],
    );
    w.ok("install acme/skills --pick a,./b");
    w.git("hub/acme/skills", "rm -rq a b");
    let new = skill("a", "Nothing\nof\nthe\nold\ntext\nis\nleft.\n");
    publish(&w, "acme/skills", &[("skills/a/SKILL.md", &new)]);
    w.ok("upgrade --all").prints("b: retired");
    assert_eq!(w.read("home/agents/a/SKILL.md"), new);
    assert_eq!(w.read("home/agents/b/SKILL.md"), real);
}
