//! Finding a bundle by its slug.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Run, World, manifest};

fn slugs(w: &World) -> Vec<String> {
    let listed = w.ok("registry list --format json").json();
    listed["registry"]["bundles"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bundle| bundle["slug"].as_str().unwrap().to_owned())
        .collect()
}

fn ship(w: &World, folder: &str, slug: &str, k: u32) {
    w.write(
        &format!("{folder}/manifest.json"),
        manifest(slug, json!({"k": k})),
    );
}

#[test]
fn a_search_finds_bundles_and_passes_over_the_rest() {
    let w = World::new();
    ship(&w, "root/a/bundles/one", "one", 1);
    ship(&w, "root/a/bundles/one/bundles/inner", "inner", 1);
    ship(&w, "root/a/bundles/one/examples/sample", "sample", 1);
    ship(&w, "root/.hidden/x", "hidden", 1);
    ship(&w, "root/node_modules/x", "dependency", 1);
    w.write(
        "root/web/manifest.json",
        r#"{"name": "A web app", "icons": []}"#,
    );
    w.write("root/template/manifest.json", "{{ not json }}");
    symlink("..", w.path("root/a/loop")).unwrap();
    w.ok("registry add root");
    assert_eq!(slugs(&w), ["inner", "one"]);
    ship(&w, "root/web/bundles/later", "later", 1);
    assert_eq!(slugs(&w), ["inner", "later", "one"]);
}

#[test]
fn a_search_never_takes_a_live_directory_for_a_bundle() {
    let w = World::new();
    ship(&w, "plugin/t", "t", 1);
    w.ok("registry add .");
    w.ok("install t");
    w.ok("install t --slug u --into srv/u");
    assert_eq!([w.drift("t"), w.drift("u")], ["none", "none"]);
}

#[test]
fn a_pattern_limits_the_search() {
    let w = World::new();
    ship(&w, "plugins/a/bundles/one", "one", 1);
    ship(&w, "plugins/a/tests/two", "two", 1);
    w.ok("registry add plugins/*/bundles/*");
    assert_eq!(slugs(&w), ["one"]);
}

#[test]
fn drop_ins_and_the_path_variable_register_too() {
    let w = World::new();
    for slug in ["one", "two", "three"] {
        ship(&w, slug, slug, 1);
    }
    w.write("home/registry.d/a.yaml", "\u{feff}one: ../../one\r\n");
    w.write("home/registry.d/b.json", r#"{"Other Name": "../../two"}"#);
    w.write("home/registry.d/b.json.dpkg-old", "broken");
    Run::of(
        w.command("install --all")
            .env("AGENT_BUNDLES_PATH", w.path("three")),
    )
    .exits(0);
    ship(&w, "two", "two", 2);
    assert_eq!(
        ["one", "other-name", "three"].map(|slug| w.drift(slug)),
        ["none", "behind", "none"]
    );
}

#[test]
fn a_broken_drop_in_is_named_and_stops_no_upgrade() {
    let w = World::new();
    ship(&w, "bundles/t", "t", 1);
    w.ok("install bundles/t");
    w.write("home/registry.d/a.yaml", "one: [\n");
    ship(&w, "bundles/t", "t", 2);
    w.run("upgrade --all")
        .exits(1)
        .says("registry.d/a.yaml, line 1");
    assert_eq!(w.config(), json!({"k": 2}));
}

#[test]
fn two_claims_fail_that_slug_alone_until_one_is_chosen() {
    let w = World::new();
    ship(&w, "root/a", "t", 1);
    ship(&w, "root/b", "T", 2);
    ship(&w, "root/c", "other", 1);
    w.ok("registry add root");
    w.run("install --all")
        .exits(1)
        .says("root/a and")
        .says("root/b");
    assert!(w.live("other").exists() && !w.live("t").exists());
    w.ok("registry add root/b");
    w.ok("install --all");
    assert_eq!(w.config(), json!({"k": 2}));
}

#[test]
fn the_registry_leads_and_an_upgrade_from_elsewhere_says_so() {
    let w = World::new();
    ship(&w, "first", "t", 1);
    ship(&w, "registered", "t", 2);
    ship(&w, "trial", "t", 3);
    w.ok("install ./first");
    w.ok("registry add registered");
    w.ok("upgrade t");
    assert_eq!(w.config(), json!({"k": 2}));
    w.ok("upgrade ./trial").says("the registry leads to");
    assert_eq!(
        (w.config(), w.drift("t")),
        (json!({"k": 3}), "behind".to_owned())
    );
    w.ok("registry remove registered");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn a_registration_whose_directory_is_gone_is_skipped_and_shown() {
    let w = World::new();
    ship(&w, "gone", "t", 1);
    w.run("registry add nowhere")
        .exits(1)
        .says("does not exist");
    w.ok("registry add gone");
    std::fs::remove_dir_all(w.path("gone")).unwrap();
    w.ok("install --all");
    w.ok("registry list").prints("missing");
    w.run("doctor").exits(3).prints("agent registry remove");
    w.ok("registry remove gone");
    w.ok("doctor");
}

#[test]
fn an_agent_answers_to_its_bundles_slug_and_a_typo_gets_the_nearest() {
    let w = World::new();
    ship(&w, "b", "Support.Desk", 1);
    w.ok("install ./b --slug eu");
    assert_eq!(w.agent("status SUPPORT_desk", 0)["slug"], "eu");
    w.ok("registry add b");
    w.run("install suport-desk")
        .exits(1)
        .says("did you mean `support-desk`");
}

#[test]
fn a_registered_bundle_that_breaks_is_not_passed_over_for_an_older_source() {
    let w = World::new();
    ship(&w, "first", "t", 1);
    ship(&w, "newer", "t", 2);
    w.ok("install ./first");
    w.ok("registry add newer");
    w.write("newer/manifest.json", "{");
    assert_eq!(w.drift("t"), "unknown");
    std::fs::remove_file(w.path("newer/manifest.json")).unwrap();
    w.run("upgrade --all").exits(1).says("half deployed");
}

#[test]
fn a_drop_in_that_names_a_missing_directory_is_not_passed_over_in_silence() {
    let w = World::new();
    ship(&w, "old", "t", 1);
    w.ok("install ./old");
    w.write(
        "home/registry.d/shop.yaml",
        format!("t: {}", w.path("typo").display()),
    );
    for line in ["status", "upgrade --all"] {
        w.run(line)
            .exits(1)
            .says("shop.yaml")
            .says("typo, which does not exist");
    }
}

#[test]
fn a_link_that_the_shell_entered_is_followed_anew() {
    for (lines, entered, drift) in [
        (&["install ./t"][..], "current", "behind"),
        (&["registry add .", "install t"], "current", "behind"),
        // A program that changes directory may leave PWD behind.
        (&["install ./t"], "two", "none"),
    ] {
        let w = World::new();
        ship(&w, "one/t", "t", 1);
        ship(&w, "two/t", "t", 2);
        std::os::unix::fs::symlink("one", w.path("current")).unwrap();
        for line in lines {
            crate::support::Run::of(
                w.command(line)
                    .current_dir(w.path("current"))
                    .env("PWD", w.path(entered)),
            )
            .exits(0);
        }
        std::fs::remove_file(w.path("current")).unwrap();
        std::os::unix::fs::symlink("two", w.path("current")).unwrap();
        assert_eq!(w.drift("t"), drift, "{lines:?}");
    }
}
