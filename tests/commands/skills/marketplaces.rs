//! A `marketplace.json` as an index.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::scene::{files, installed, publish, skill};
use crate::snapshot::assert_output;
use crate::support::World;

const FILE: &str = ".claude-plugin/marketplace.json";
const MANIFEST: &str = ".claude-plugin/plugin.json";

fn shop(plugins: Value) -> String {
    json!({"name": "shop", "plugins": plugins}).to_string()
}

#[test]
fn an_entry_elsewhere_follows_its_pin_and_is_installed_only_by_name() {
    let w = World::new();
    let plugin = [
        ("p/.claude-plugin/plugin.json", r#"{"name": "far"}"#),
        ("p/a.md", "reviewed\n"),
    ];
    let reviewed = publish(&w, "other/far", &plugin);
    let newer = publish(&w, "other/far", &[("p/a.md", "newer\n")]);
    let pinned_at = |sha: &str| {
        let source = json!({"source": "git-subdir", "url": "other/far", "path": "p", "ref": "main", "sha": sha});
        let plugins =
            json!([{"name": "far", "source": source}, {"name": "near", "source": "./near"}]);
        publish(
            &w,
            "acme/market",
            &[(FILE, &shop(plugins)), ("near/commands/b.md", "b\n")],
        );
    };
    pinned_at(&reviewed);
    assert_output!(w.run("registry add acme/market"), @r"
    exit: 0
    --- stdout
    Registered git+https://github.com/acme/market (1 bundle; passed over: 1 in another repository)
    ");
    w.ok("install --all").says("1 in another repository");
    assert_eq!(installed(&w), ["near"]);
    w.ok("install far@shop");
    assert_eq!(w.read("home/agents/far/a.md"), "reviewed\n");
    assert_eq!(w.drift("far"), "none");
    pinned_at(&newer);
    w.ok("upgrade --all");
    assert_eq!(w.read("home/agents/far/a.md"), "newer\n");
}

#[test]
fn a_plugin_that_the_marketplace_does_not_list_is_installed_only_by_name() {
    let w = World::new();
    w.write(
        &format!("m/{FILE}"),
        shop(json!([{"name": "listed", "source": "./listed"}])),
    );
    w.write("m/listed/skills/inner/SKILL.md", skill("inner", ""));
    w.write(&format!("m/example/{MANIFEST}"), r#"{"name": "example"}"#);
    w.ok("registry add ./m").prints("1 unlisted");
    w.ok("install --all");
    assert_eq!(installed(&w), ["listed"]);
    w.ok("install example");
}

#[test]
fn a_renamed_entry_is_followed_and_a_withdrawn_one_is_retired() {
    let w = World::new();
    w.write("m/old/commands/a.md", "one\n");
    w.write(
        &format!("m/{FILE}"),
        shop(json!([{"name": "old", "source": "./old"}])),
    );
    w.ok("install ./m --pick old");
    w.write("m/new/commands/a.md", "two\n");
    let renamed = |renames: Value| {
        let plugins = json!([{"name": "new", "source": "./new"}]);
        w.write(
            &format!("m/{FILE}"),
            json!({"plugins": plugins, "renames": renames}).to_string(),
        );
    };
    renamed(json!({"old": null}));
    w.ok("upgrade old").prints("old: retired");
    renamed(json!({"old": "round", "round": "old"}));
    w.run("upgrade old").exits(1).says("has no `old`");
    renamed(json!({"old": "between", "between": "new"}));
    w.ok("upgrade old").says("`new`");
    assert_eq!(w.read("home/agents/old/commands/a.md"), "two\n");
    renamed(json!({}));
    w.ok("registry add ./m");
    w.ok("upgrade --all --install");
    assert_eq!(installed(&w), ["old"]);
}

#[test]
fn an_entry_stands_in_for_the_manifest_and_merges_like_one() {
    let w = World::new();
    w.write("m/plugins/lsp/README.md", "A server.\n");
    let serve = |command: &str| {
        let servers = json!({"c": {"command": command, "args": []}});
        let entry = json!({"name": "lsp", "source": "lsp", "strict": false, "lspServers": servers});
        let market =
            json!({"name": "shop", "metadata": {"pluginRoot": "./plugins"}, "plugins": [entry]});
        w.write(&format!("m/{FILE}"), market.to_string());
    };
    serve("clangd");
    w.ok("registry add ./m");
    w.ok("install lsp@shop");
    w.ok(&format!("set lsp {MANIFEST}:lspServers.c.timeout 5"));
    serve("clangd-19");
    assert_eq!(w.drift("lsp"), "behind");
    w.ok("upgrade lsp");
    let live: Value =
        serde_json::from_str(&w.read(&format!("home/agents/lsp/{MANIFEST}"))).unwrap();
    let servers = json!({"c": {"command": "clangd-19", "args": [], "timeout": 5}});
    assert_eq!(live, json!({"name": "lsp", "lspServers": servers}));
}

#[test]
fn an_entry_that_lists_some_skills_of_the_repository_gets_only_those() {
    let w = World::new();
    let entry =
        json!({"name": "docs", "source": "./", "strict": false, "skills": ["./skills/pdf"]});
    let [market, pdf, art] = [shop(json!([entry])), skill("pdf", ""), skill("art", "")];
    publish(
        &w,
        "acme/skills",
        &[
            (FILE, &market),
            ("skills/pdf/SKILL.md", &pdf),
            ("skills/art/SKILL.md", &art),
        ],
    );
    w.ok("install acme/skills --pick *");
    assert_eq!(installed(&w), ["art", "pdf"]);
    w.ok("install acme/skills --pick docs");
    assert_eq!(files(&w, "docs"), [MANIFEST, "skills/pdf/SKILL.md"]);
}

#[test]
fn a_faulty_entry_fails_alone_and_by_name() {
    let w = World::new();
    w.write("secret/commands/a.md", "private\n");
    w.write("m/good/commands/a.md", "a\n");
    symlink("../secret", w.path("m/link")).unwrap();
    let plugins = json!([
        "text",
        {"name": "bare"},
        {"name": "packaged", "source": {"source": "npm", "package": "x"}},
        {"name": "climbs", "source": "../secret"},
        {"name": "rooted", "source": "/secret"},
        {"name": "linked", "source": "./link"},
        {"name": "unpinned", "source": {"source": "github", "repo": "a/b", "sha": "main"}},
        {"name": "option", "source": {"source": "github", "repo": "a/b", "ref": "--upload-pack=x"}},
        {"name": "absent", "source": "./absent"},
        {"name": "good", "source": "./good"},
    ]);
    w.write(&format!("m/{FILE}"), shop(plugins));
    w.ok("registry add ./m");
    assert_output!(w.run("install --all"), @r"
    exit: 1
    --- stdout
    absent: failed
    bare: failed
    climbs: failed
    entry-1: failed
    good: installed (2 files)
    linked: failed
    option: failed
    packaged: failed
    rooted: failed
    unpinned: failed
    --- stderr
    error: cannot open [ROOT]/m/absent: No such file or directory (os error 2)
    hint: check that path, then run the command again
    error: `bare` in [ROOT]/m/.claude-plugin/marketplace.json: its `source` is missing, or is neither a path nor a map
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `climbs` in [ROOT]/m/.claude-plugin/marketplace.json: its source `../secret` is not a path inside the marketplace
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: entry-1: entry 1 in [ROOT]/m/.claude-plugin/marketplace.json: it has no `name`
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `linked` in [ROOT]/m/.claude-plugin/marketplace.json: its source `link` is not a path inside the marketplace
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `option` in [ROOT]/m/.claude-plugin/marketplace.json: `--upload-pack=x` cannot be a git ref
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `packaged` in [ROOT]/m/.claude-plugin/marketplace.json: its source is of the type `npm`, and only paths, git repositories and archives are read
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `rooted` in [ROOT]/m/.claude-plugin/marketplace.json: its source `/secret` is not a path inside the marketplace
    hint: the other entries can be used; this one is for the marketplace's maintainer
    error: `unpinned` in [ROOT]/m/.claude-plugin/marketplace.json: its `sha` is `main`, which is no commit id
    hint: the other entries can be used; this one is for the marketplace's maintainer
    hint: no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):
      agent install good --for claude
    ");
    assert_eq!(installed(&w), ["good"]);
    w.run("validate ./m")
        .exits(1)
        .prints("`packaged`")
        .prints("9 errors");
}

#[test]
fn a_remote_marketplace_names_nothing_on_this_machine() {
    let w = World::new();
    w.commit("private", &[("plugin.json", r#"{"name": "p"}"#)]);
    let url = format!("file://{}", w.path("private").display());
    let plugins = json!([{"name": "p", "source": {"source": "url", "url": url}}]);
    publish(&w, "acme/market", &[(FILE, &shop(plugins))]);
    w.run("install acme/market --pick p")
        .exits(1)
        .says("may not name the local repository");
}
