//! `adopt --all` on the plugins of Codex, Copilot and Gemini CLI, with records as those programs write them.

use std::fs;

use serde_json::json;

use super::scene::{installed, publish, sections};
use crate::support::World;

const SKILL: &str = "skills/pdf/SKILL.md";
const MANIFEST: (&str, &str) = ("gemini-extension.json", "{\"name\": \"docs\"}");

fn release(w: &World, way: &str) {
    let market = json!({"name": "shop", "plugins": [{"name": "docs", "source": "./"}]}).to_string();
    let skill = sections("pdf", way, "Ten");
    publish(
        w,
        "acme/docs",
        &[
            MANIFEST,
            (".claude-plugin/marketplace.json", &market),
            (SKILL, &skill),
        ],
    );
}

/// Copies the newest release to `folder` in place of `old`, as a tool's update does.
fn copy(w: &World, folder: &str, old: &str) {
    for (path, text) in crate::support::tree(&w.path("hub/acme/docs")) {
        if !path.starts_with(".git/") {
            w.write(&format!("staged/{path}"), text);
        }
    }
    let _ = fs::remove_dir_all(w.path(old));
    fs::create_dir_all(w.path(folder).parent().unwrap()).unwrap();
    fs::rename(w.path("staged"), w.path(folder)).unwrap();
}

/// The tool has the plugin in `first`, and its own update puts it in `second`.
#[track_caller]
fn assert_edit_outlasts_update(first: &str, second: &str, record: impl Fn(&World)) {
    let w = World::new();
    release(&w, "old");
    copy(&w, first, first);
    record(&w);
    w.write(
        &format!("{first}/{SKILL}"),
        sections("pdf", "old", "Twenty"),
    );
    release(&w, "new");
    w.ok("adopt --all");
    w.ok("upgrade docs");
    assert_eq!(
        w.read(&format!("{first}/{SKILL}")),
        sections("pdf", "new", "Twenty")
    );

    release(&w, "newest");
    copy(&w, second, first);
    record(&w);
    assert_eq!(w.drift("docs"), "behind");
    w.ok("adopt --all").prints("1 tracked already");
    w.ok("upgrade docs");
    assert_eq!(
        w.read(&format!("{second}/{SKILL}")),
        sections("pdf", "newest", "Twenty")
    );
    assert_eq!(w.drift("docs"), "local");
}

#[test]
fn codex_replaces_or_moves_a_plugin() {
    let config = "[marketplaces.shop]\nsource_type = \"git\"\nsource = \"https://github.com/acme/docs.git\"\n\n\
                  [plugins.\"docs@shop\"]\nenabled = true\n";
    let folder = |version| format!("user/.codex/plugins/cache/shop/docs/{version}");
    for version in ["1.9.0", "1.10.0"] {
        assert_edit_outlasts_update(&folder("1.9.0"), &folder(version), |w| {
            w.write("user/.codex/config.toml", config)
        });
    }
}

#[test]
fn copilot_replaces_a_plugin_of_a_marketplace_or_of_a_repository() {
    let folder = "user/.copilot/installed-plugins/shop/docs";
    let source = json!({"source": "github", "repo": "acme/docs"});
    for (market, direct) in [("shop", None), ("", Some(&source))] {
        assert_edit_outlasts_update(folder, folder, |w| {
            let plugin = json!({"name": "docs", "marketplace": market, "cache_path": w.path(folder), "source": direct});
            let config = json!({"installedPlugins": [plugin]});
            w.write(
                "user/.copilot/config.json",
                format!("// This file is managed automatically.\n{config}"),
            );
            let settings = json!({"extraKnownMarketplaces": {"shop": {"source": source}}});
            w.write("user/.copilot/settings.json", settings.to_string());
        });
    }
}

const EXTENSION: &str = "user/.gemini/extensions/docs";

fn record_extension(w: &World, kind: &str, tag: Option<&str>) {
    let record = json!({"source": "https://github.com/acme/docs", "type": kind, "releaseTag": tag});
    w.write(
        &format!("{EXTENSION}/.gemini-extension-install.json"),
        record.to_string(),
    );
}

#[test]
fn gemini_replaces_an_extension() {
    assert_edit_outlasts_update(EXTENSION, EXTENSION, |w| record_extension(w, "git", None));
}

#[test]
fn a_link_and_an_archive_that_was_built_for_a_release_are_left_alone() {
    let w = World::new();
    release(&w, "old");
    w.git("hub/acme/docs", "tag v1.0.0");
    copy(&w, EXTENSION, EXTENSION);
    record_extension(&w, "link", None);
    w.ok("adopt --all");
    record_extension(&w, "github-release", Some("v1.0.0"));
    w.ok("adopt --all --dry-run")
        .prints("1 agent would be adopted");
    fs::remove_dir_all(w.path(EXTENSION).join("skills")).unwrap();
    w.ok("adopt --all").says("left alone");
    assert!(installed(&w).is_empty());
}
