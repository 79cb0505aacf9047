//! What a collection offers, in the layouts that authors publish.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::scene::{files, installed, publish, skill};
use crate::snapshot::assert_output;
use crate::sources::fixtures::{sha256, tar_gz};
use crate::sources::server::{Reply, Server};
use crate::support::World;

const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const MANIFEST: &str = ".claude-plugin/plugin.json";

fn shop(plugins: Value) -> String {
    json!({"name": "shop", "plugins": plugins}).to_string()
}

/// Writes skills into `hub/acme/kit`, each named after its folder and with its path as its text.
fn write_skills(w: &World, folders: &[&str]) {
    for folder in folders {
        let name = folder.rsplit('/').next().unwrap();
        w.write(
            &format!("hub/acme/kit/{folder}/SKILL.md"),
            skill(name, folder),
        );
    }
}

/// The folder that a skill of [`write_skills`] was installed from.
fn came_from(w: &World, live: &str) -> String {
    let text = w.read(&format!("{live}/SKILL.md"));
    text.lines().last().unwrap().to_owned()
}

#[test]
fn a_repository_a_directory_and_the_registry_offer_the_same() {
    for lines in [
        &["install acme/kit --pick *"][..],
        &["install ./hub/acme/kit --pick *"],
        &["registry add acme/kit", "install --all"],
        &["registry add ./hub/acme/kit", "install --all"],
    ] {
        let w = World::new();
        write_skills(
            &w,
            &[
                "skills/plan",
                "skills/go/test",
                "skills/ui/plan-ui",
                "docs/ja-JP/skills/plan",
                "docs/tr/skills/old",
                "zh/skills/plan",
                "tests/fixtures/demo",
                "template",
                "skills/_templates/blank",
            ],
        );
        let internal = "---\nname: release\nmetadata:\n  internal: true\n---\n";
        publish(&w, "acme/kit", &[("skills/release/SKILL.md", internal)]);
        for line in lines {
            w.ok(line);
        }
        assert_eq!(installed(&w), ["plan", "plan-ui", "test"], "{lines:?}");
        assert_eq!(came_from(&w, "home/agents/plan"), "skills/plan");
        w.ok(match lines.len() {
            1 => "install acme/kit --pick release,tests/fixtures/demo",
            _ => "install release demo",
        });
        assert_eq!(installed(&w).len(), 5);
    }
}

#[test]
fn a_directory_of_nothing_but_templates_offers_those() {
    let w = World::new();
    write_skills(&w, &["templates/a", "templates/b"]);
    w.ok("install ./hub/acme/kit --pick *");
    assert_eq!(installed(&w), ["a", "b"]);
}

#[test]
fn the_skills_of_a_manifest_beat_a_search_and_inspect_names_all() {
    let w = World::new();
    write_skills(
        &w,
        &[
            "skills/done/kit",
            "skills/draft/idea",
            ".own/deep/more",
            "docs/ko/skills/more",
        ],
    );
    let manifest = json!({"name": "kit", "skills": ["./skills/done/kit", "./.own/deep/"]});
    publish(&w, "acme/kit", &[(MANIFEST, &manifest.to_string())]);
    let shown = w.ok("inspect acme/kit").stdout;
    assert_eq!(
        shown.split_once("BUNDLE").unwrap().1,
        "  KIND    WHERE     ABOUT
kit     plugin  whole
kit     skill   here      Does things.
more    skill   here      Does things.
idea    skill   unlisted  Does things.

By path only:
  docs/ko/skills/more
  skills/done/kit

2 bundles; passed over: 1 unlisted, 1 translation, 1 folder that is not searched
"
    );
    w.ok("install acme/kit --pick *");
    assert_eq!(installed(&w), ["kit", "more"]);
    assert_eq!(files(&w, "kit"), ["SKILL.md"]);
}

#[test]
fn a_plugin_that_declares_no_skills_offers_its_folder_of_them() {
    let w = World::new();
    write_skills(&w, &["skills/a", "scripts/b"]);
    w.write("hub/acme/kit/plugin.json", r#"{"name": "kit"}"#);
    w.write("hub/acme/kit/.claude/settings.json", "{}");
    symlink("../skills", w.path("hub/acme/kit/.claude/skills")).unwrap();
    w.ok("install ./hub/acme/kit --pick *");
    assert_eq!(installed(&w), ["a"]);
    w.ok("list --format json").prints("kit/skills/a");
}

#[test]
fn a_marketplace_beats_the_manifest_beside_it() {
    let w = World::new();
    write_skills(&w, &["plugin/skills/look", ".claude/skills/own"]);
    let entry = |name: &str| json!({"name": name, "source": "./plugin"});
    let market = shop(json!([
        {"name": "former", "source": "./plugin", "description": "[Deprecated] Use kit."},
        entry("kit"),
        entry("other-name"),
    ]));
    let manifest = r#"{"name": "kit"}"#;
    publish(
        &w,
        "acme/kit",
        &[
            (MARKETPLACE, &market),
            (MANIFEST, manifest),
            ("plugin/plugin.json", manifest),
        ],
    );
    w.ok("install acme/kit --pick * --dry-run")
        .says("2 aliases");
    w.ok("install acme/kit");
    assert_eq!(files(&w, "kit"), ["plugin.json", "skills/look/SKILL.md"]);
    w.ok("registry add ./hub/acme/kit");
    w.ok("upgrade --all --install");
    w.ok("upgrade acme/kit --slug kit").prints("up to date");
    assert_eq!(installed(&w), ["kit"]);
    w.ok("install former");
}

#[test]
fn a_plugin_at_the_root_follows_its_entry_into_a_folder() {
    let w = World::new();
    let manifest = r#"{"name": "kit"}"#;
    let at = |source: &str| shop(json!([{"name": "kit", "source": source}]));
    publish(
        &w,
        "acme/kit",
        &[
            (MARKETPLACE, &at("./")),
            (MANIFEST, manifest),
            ("site/a.html", ""),
        ],
    );
    w.ok("install acme/kit");
    publish(
        &w,
        "acme/kit",
        &[
            (MARKETPLACE, &at("./p")),
            (&format!("p/{MANIFEST}"), manifest),
        ],
    );
    w.ok("upgrade acme/kit");
    assert_eq!(files(&w, "kit"), [MANIFEST]);
}

#[test]
fn the_tool_chooses_among_builds_and_an_agent_keeps_its_own() {
    for (flag, live, build) in [
        (
            "--for claude",
            "user/.claude/skills/look",
            ".claude/skills/look",
        ),
        (
            "--for copilot",
            "user/.copilot/skills/look",
            ".github/skills/look",
        ),
        (
            "--for codex",
            "user/.agents/skills/look",
            ".agents/skills/look",
        ),
        ("", "home/agents/look", ".agents/skills/look"),
    ] {
        let w = World::new();
        write_skills(
            &w,
            &[
                ".claude/skills/look",
                ".github/skills/look",
                ".agents/skills/look",
                "source/skills/look",
            ],
        );
        w.ok("registry add ./hub/acme/kit");
        w.ok(format!("install look {flag}").trim());
        w.ok("upgrade --all");
        assert_eq!(came_from(&w, live), build);
    }
}

#[test]
fn a_skill_that_is_published_for_all_beats_the_authors_own_copies() {
    let w = World::new();
    write_skills(&w, &["skills/a", ".claude/skills/a", ".cursor/skills/a"]);
    publish(&w, "acme/kit", &[(MANIFEST, r#"{"name": "kit"}"#)]);
    w.ok("install acme/kit --pick a --for claude");
    assert_eq!(came_from(&w, "user/.claude/skills/a"), "skills/a");
}

#[test]
fn the_marketplaces_of_all_tools_are_read_as_one() {
    let w = World::new();
    let local = |name: &str| json!({"name": name, "source": {"source": "local", "path": format!("./p/{name}")}});
    let mut hidden = local("d");
    hidden["policy"] = json!({"installation": "NOT_AVAILABLE"});
    for (file, plugins) in [
        (".agents/plugins", json!([local("a"), hidden])),
        (
            ".github/plugin",
            json!([{"name": "b", "source": "p/b"}, {"name": "A", "source": "p/a"}]),
        ),
        (
            ".cursor-plugin",
            json!([{"name": "c", "source": "p/c"}, {"name": "also-b", "source": "p/b"}]),
        ),
    ] {
        w.write(
            &format!("m/{file}/marketplace.json"),
            format!("\u{feff}{}\r\n", shop(plugins)),
        );
    }
    for name in ["a", "b", "c", "d"] {
        w.write(
            &format!("m/p/{name}/plugin.json"),
            json!({"name": name}).to_string(),
        );
    }
    w.ok("install ./m/.agents/plugins/marketplace.json --pick a");
    w.write(&format!("m/{MARKETPLACE}"), "{");
    w.ok("install ./m --pick *");
    assert_eq!(installed(&w), ["a", "b", "c"]);
    w.run("validate ./m").exits(1).prints(MARKETPLACE);
}

#[test]
fn an_entry_may_be_an_archive() {
    let w = World::new();
    let server = Server::of(Reply::ok(tar_gz(&[("z/commands/a.md", "a\n")])));
    let entry =
        |url: &str| shop(json!([{"name": "z", "source": {"source": "archive", "url": url}}]));
    publish(&w, "acme/kit", &[(MARKETPLACE, &entry("file:///z.zip"))]);
    w.run("install acme/kit --pick z")
        .exits(1)
        .says("may not name the local archive");
    publish(
        &w,
        "acme/kit",
        &[(MARKETPLACE, &entry(&server.url("/z.tar.gz")))],
    );
    w.ok("install acme/kit --pick z");
    assert!(
        files(&w, "z")
            .iter()
            .any(|path| path.ends_with("commands/a.md"))
    );
}

#[test]
fn an_archive_that_is_not_the_listed_one_is_refused() {
    let w = World::new();
    let archive = tar_gz(&[("z/plugin.json", r#"{"name": "z"}"#)]);
    let server = Server::of(Reply::ok(archive.clone()));
    for (digest, code) in [(sha256("another"), 1), (sha256(&archive), 0)] {
        let source = json!({"source": "archive", "url": server.url("/z.tar.gz"), "sha256": digest});
        w.write(
            &format!("m/{MARKETPLACE}"),
            shop(json!([{"name": "z", "source": source}])),
        );
        w.run("install ./m --pick z").exits(code);
        assert_eq!(w.live("z").exists(), code == 0);
    }
}

#[test]
fn two_marketplaces_may_share_a_name_but_not_a_plugins() {
    let w = World::new();
    for market in ["c", "d"] {
        w.write(&format!("{market}/p/commands/a.md"), market);
        w.write(&format!("{market}/q/commands/a.md"), market);
        let plugins = json!([{"name": market, "source": "./p"}, {"name": "both", "source": "./q"}]);
        w.write(&format!("{market}/{MARKETPLACE}"), shop(plugins));
    }
    w.ok("registry add ./c ./d");
    w.ok("install d@shop");
    assert_output!(w.run("install both@shop"), @r"
    exit: 1
    --- stdout
    both@shop: failed
    --- stderr
    error: both@shop: `both` is in more than one marketplace
    hint: name one of: [ROOT]/c --pick both, [ROOT]/d --pick both
    ");
}

#[test]
fn a_copy_of_a_plugins_skill_is_adopted() {
    for source in ["acme/kit", "./hub/acme/kit"] {
        let w = World::new();
        write_skills(&w, &["skills/kit", "docs/ja/skills/kit"]);
        publish(&w, "acme/kit", &[(MANIFEST, r#"{"name": "kit"}"#)]);
        w.write(
            "user/.claude/skills/kit/SKILL.md",
            skill("kit", "skills/kit"),
        );
        w.ok(&format!("registry add {source}"));
        w.ok("adopt --all --for claude");
        assert_eq!(w.drift("kit"), "none");
    }
}

#[test]
fn a_repository_names_all_its_agents() {
    let w = World::new();
    write_skills(&w, &["skills/a", "skills/b"]);
    publish(&w, "acme/kit", &[]);
    w.git("hub/acme/kit", "tag v1");
    publish(&w, "acme/kit-two", &[("c/SKILL.md", &skill("c", ""))]);
    w.ok("install acme/kit --pick *");
    w.ok("install acme/kit-two --pick c");
    write_skills(&w, &["skills/new"]);
    publish(
        &w,
        "acme/kit",
        &[("skills/a/more.md", ""), ("skills/b/more.md", "")],
    );
    for command in ["status", "diff", "pin", "unpin", "upgrade"] {
        let agents = w.ok(&format!("{command} acme/kit --format json")).json();
        let slugs = agents["agents"].as_array().unwrap().iter();
        assert!(slugs.map(|it| &it["slug"]).eq(["a", "b"]), "{command}");
    }
    assert_eq!(files(&w, "b"), ["SKILL.md", "more.md"]);
    w.run("reset acme/kit").exits(1).says("name one of: a");
    w.ok("upgrade acme/kit@v1");
    assert_eq!(files(&w, "b"), ["SKILL.md"]);
    w.ok("upgrade acme/kit --install");
    assert_eq!(installed(&w), ["a", "b", "c", "new"]);
    w.ok("uninstall acme/kit");
    assert_eq!(installed(&w), ["c"]);
}

#[test]
fn a_listed_plugin_with_a_server_is_taken_whole_where_plugins_load() {
    let server = json!({"db": {"command": "db"}});
    for (servers, flags, expected) in [
        (&server, "", ["kit"]),
        (&server, " --for claude", ["kit"]),
        (&server, " --for opencode", ["a"]),
        (&json!({}), "", ["a"]),
    ] {
        let w = World::new();
        write_skills(&w, &["skills/a"]);
        let manifest = json!({"name": "kit", "mcpServers": servers}).to_string();
        let market = shop(json!([{"name": "kit", "source": "./"}]));
        publish(
            &w,
            "acme/kit",
            &[(MANIFEST, &manifest), (MARKETPLACE, &market)],
        );
        w.ok(&format!("install acme/kit --pick *{flags}"));
        assert_eq!(installed(&w), expected, "{servers}{flags}");
        if flags.is_empty() && expected == ["kit"] {
            w.ok("uninstall kit");
            w.ok("install acme/kit --pick a");
            w.ok("upgrade acme/kit --install");
            assert_eq!(installed(&w), ["a"]);
        }
    }
}

#[test]
fn an_edit_of_a_manifest_that_we_made_outlasts_a_change_of_its_entry() {
    let w = World::new();
    write_skills(&w, &["skills/a", "skills/b"]);
    let list = |skills: &[&str]| {
        let entry = json!({"name": "docs", "source": "./", "strict": false, "description": "Theirs", "skills": skills});
        publish(&w, "acme/kit", &[(MARKETPLACE, &shop(json!([entry])))]);
    };
    list(&["./skills/a"]);
    let docs = w.agent("install acme/kit --pick docs --for gemini", 0);
    let live = std::path::Path::new(docs["path"].as_str().unwrap());
    let made = [MANIFEST, "gemini-extension.json"].map(|it| live.join(it));
    for file in &made {
        let text = std::fs::read_to_string(file).unwrap();
        std::fs::write(file, text.replace("Theirs", "Mine")).unwrap();
    }
    list(&["./skills/a", "./skills/b"]);
    assert_eq!(w.agent("status --refresh", 0)["drift"], "behind");
    w.ok("upgrade docs");
    assert!(live.join("skills/b/SKILL.md").exists());
    for file in &made {
        assert!(std::fs::read_to_string(file).unwrap().contains("Mine"));
    }
}
