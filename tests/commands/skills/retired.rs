//! Bundles that their authors remove or rename.

use serde_json::{Value, json};

use super::scene::{installed, publish, skill};
use crate::snapshot::assert_output;
use crate::support::World;

const HUB: &str = "hub/acme/skills";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// A skill whose text is the lines `from` to `from + 9`.
fn steps(name: &str, from: usize) -> String {
    let lines = (from..from + 10).map(|n| format!("Step {n}.\n\n"));
    skill(name, &String::from_iter(lines))
}

fn published() -> World {
    let w = World::new();
    let [keep, old] = [steps("keep", 100), steps("old", 0)];
    publish(
        &w,
        "acme/skills",
        &[
            ("skills/keep/SKILL.md", &keep),
            ("skills/old/SKILL.md", &old),
        ],
    );
    w
}

/// One commit that removes `gone` and writes `files`.
fn replace(w: &World, gone: &str, files: &[(&str, &str)]) {
    w.git(HUB, &format!("rm -rq {gone}"));
    publish(w, "acme/skills", files);
}

fn is_retired(w: &World, slug: &str) -> bool {
    let status = w
        .run(&format!("status {slug} --refresh --format json"))
        .json();
    status["agents"][0]["retired"] == json!(true)
}

#[test]
fn a_retired_skill_stays_is_said_once_and_can_be_dropped() {
    for source in ["acme/skills", "./hub/acme/skills"] {
        let w = published();
        w.ok(&format!("install {source} --pick *"));
        replace(&w, "skills/old", &[]);
        w.ok("status --exit-code").prints("retired");
        insta::allow_duplicates! {
            assert_output!(w.run("upgrade --all"), @r"
            exit: 0
            --- stdout
            old: retired (its author has removed it; your copy stays)
            1 other agent is up to date.
            --- stderr
            hint: to remove all that are retired: agent uninstall --retired
            ");
        }
        assert_eq!(w.ok("upgrade --all").stdout, "2 agents are up to date.\n");
        assert_eq!(w.read("home/agents/old/SKILL.md"), steps("old", 0));
        w.ok("list").prints("retired");
        w.ok("pin old");
        w.ok("uninstall --retired").says("pinned: old");
        w.ok("unpin old");
        w.ok("uninstall --retired");
        assert_eq!(installed(&w), ["keep"]);
    }
}

#[test]
fn a_retired_skill_that_comes_back_is_upgraded_again() {
    let w = published();
    w.ok("install acme/skills --pick old");
    replace(&w, "skills/old", &[]);
    w.ok("upgrade old");
    publish(
        &w,
        "acme/skills",
        &[("skills/old/SKILL.md", &steps("old", 1))],
    );
    w.ok("uninstall --retired").prints("Nothing");
    assert_eq!(w.agent("upgrade old", 0)["retired"], json!(false));
    assert_eq!(w.read("home/agents/old/SKILL.md"), steps("old", 1));
}

#[test]
fn a_source_that_is_half_deployed_or_silent_has_retired_nothing() {
    let declaring = r#"{"name": "kit", "skills": ["./skills/old", "./skills/keep"]}"#;
    type Mishap<'a> = &'a dyn Fn(&World);
    let faults: [(&str, Mishap<'_>); 6] = [
        ("acme/skills", &|w| {
            replace(w, "skills", &[("README.md", "")])
        }),
        ("acme/skills", &|w| {
            replace(w, "skills/old", &[("skills/old/notes.md", "")])
        }),
        ("acme/skills", &|w| {
            replace(w, "skills/old", &[("plugin.json", declaring)])
        }),
        ("acme/skills", &|w| {
            drop(w.git(HUB, "reset -q --hard HEAD~2"))
        }),
        ("acme/skills", &|w| {
            std::fs::remove_dir_all(w.path(HUB)).unwrap()
        }),
        ("./hub/acme/skills", &|w| {
            drop(w.git(HUB, "rm -rq skills/old"))
        }),
    ];
    for (number, (source, fault)) in faults.into_iter().enumerate() {
        let w = World::new();
        publish(
            &w,
            "acme/skills",
            &[("skills/keep/SKILL.md", &steps("keep", 100))],
        );
        publish(
            &w,
            "acme/skills",
            &[("skills/old/SKILL.md", &steps("old", 0))],
        );
        publish(&w, "acme/skills", &[("NOTES.md", "")]);
        w.ok(&format!("install {source} --pick old"));
        fault(&w);
        w.run("upgrade --all").exits(1);
        assert!(!is_retired(&w, "old"), "{number}");
        w.run("uninstall --retired").exits(1).says("it was kept");
        assert_eq!(installed(&w), ["old"]);
    }
}

#[test]
fn a_skill_is_followed_through_renames_with_its_edits_and_is_not_installed_twice() {
    for source in ["acme/skills", "./hub/acme/skills"] {
        let w = published();
        w.ok(&format!("registry add {source}"));
        w.ok("install --all");
        w.write("home/agents/old/mine.md", "Mine.\n");
        // The first text and the last have too little in common to tell.
        replace(
            &w,
            "skills/old",
            &[("skills/between/SKILL.md", &steps("between", 4))],
        );
        replace(
            &w,
            "skills/between",
            &[("skills/new/SKILL.md", &steps("new", 8))],
        );
        w.ok("upgrade --all --install").says("now called `new`");
        w.ok(&format!("install {source} --pick *"));
        assert_eq!(installed(&w), ["keep", "old"]);
        assert_eq!(w.read("home/agents/old/SKILL.md"), steps("new", 8));
        assert_eq!(w.read("home/agents/old/mine.md"), "Mine.\n");
    }
}

#[test]
fn a_stranger_a_translation_or_a_successor_that_is_installed_is_not_followed() {
    for (path, text) in [
        (
            "skills/new/SKILL.md",
            skill("new", "# Use\n\nOther words.\n"),
        ),
        (
            "docs/ja-JP/skills/old/SKILL.md",
            skill("old", "# Use\n\nOld words.\n"),
        ),
        ("skills/new/SKILL.md", skill("new", "# Use\n\nOld words.\n")),
    ] {
        let w = published();
        let old = skill("old", "# Use\n\nOld words.\n");
        publish(&w, "acme/skills", &[("skills/old/SKILL.md", &old)]);
        w.ok("install acme/skills --pick old");
        replace(&w, "skills/old", &[(path, &text)]);
        if text == old.replace("old", "new") {
            w.ok("install acme/skills --pick new");
        }
        w.ok("upgrade --all");
        assert!(is_retired(&w, "old"), "{text}");
    }
}

#[test]
fn an_entry_that_leaves_its_marketplace_is_retired_unless_its_folder_has_another() {
    let w = World::new();
    let list = |entries: &[(&str, &str)]| {
        let plugins = entries
            .iter()
            .map(|(name, path)| json!({"name": name, "source": path}));
        let market = json!({"name": "shop", "plugins": Value::from_iter(plugins)});
        publish(&w, "acme/skills", &[(MARKETPLACE, &market.to_string())]);
    };
    for name in ["a", "b", "c"] {
        w.write(
            &format!("{HUB}/{name}/plugin.json"),
            json!({"name": name}).to_string(),
        );
    }
    list(&[("a", "./a"), ("b", "./b"), ("c", "./c")]);
    w.ok("install acme/skills --pick *");
    list(&[]);
    assert!(!is_retired(&w, "b"));
    list(&[("a", "./a"), ("", "./b")]);
    assert_eq!(w.agent("upgrade b", 1)["drift"], "unknown");
    list(&[("a", "./a"), ("sea", "./c")]);
    w.ok("upgrade acme/skills --install")
        .says("now called `sea`");
    assert_eq!(installed(&w), ["a", "b", "c"]);
    assert_eq!(
        ["a", "b", "c"].map(|it| is_retired(&w, it)),
        [false, true, false]
    );
    // With no marketplace at all, a plugin that is still there goes on.
    replace(&w, MARKETPLACE, &[("a/new.md", "New.\n")]);
    w.ok("upgrade a");
    assert_eq!(w.read("home/agents/a/new.md"), "New.\n");
}

#[test]
fn a_copy_of_a_retired_skill_is_adopted() {
    let edited = steps("old", 0) + "Mine.\n";
    let record =
        |path: Value| json!({"skills": {"old": {"source": "acme/skills", "skillPath": path}}});
    for (lock, line) in [
        (record(json!("skills/old/SKILL.md")), "adopt --all"),
        (record(Value::Null), "adopt --all"),
        (json!({"skills": {}}), "adopt --all --for codex"),
        (
            json!({"skills": {}}),
            "adopt git+https://github.com/acme/skills#subdirectory=skills/old --into user/.agents/skills/old",
        ),
    ] {
        let w = published();
        replace(&w, "skills/old", &[]);
        w.write("user/.agents/.skill-lock.json", lock.to_string());
        w.write("user/.agents/skills/old/SKILL.md", &edited);
        w.ok("registry add acme/skills");
        w.ok(line);
        w.ok("upgrade --all");
        assert_eq!(
            (w.drift("old"), is_retired(&w, "old")),
            ("local".to_owned(), true),
            "{line}"
        );
        assert_eq!(w.read("user/.agents/skills/old/SKILL.md"), edited);
    }
}

#[test]
fn a_bundle_of_one_file_is_retired_too() {
    let w = World::new();
    publish(
        &w,
        "acme/skills",
        &[
            ("agents/a.md", &steps("a", 0)),
            ("agents/b.md", &steps("b", 50)),
        ],
    );
    w.ok("install acme/skills --pick a");
    replace(&w, "agents/a.md", &[]);
    w.ok("upgrade --all").prints("a: retired");
}

#[test]
fn a_plugin_that_has_left_its_marketplace_is_adopted_from_claude_codes_cache() {
    let w = World::new();
    let market = |names: &[&str]| {
        let plugins = names
            .iter()
            .map(|name| json!({"name": name, "source": format!("./{name}")}));
        json!({"name": "shop", "plugins": Value::from_iter(plugins)}).to_string()
    };
    let [a, b] = ["a", "b"].map(|name| json!({"name": name}).to_string());
    let files = [
        (MARKETPLACE, &*market(&["a", "b"])),
        ("a/plugin.json", &a),
        ("b/plugin.json", &b),
    ];
    let commit = publish(&w, "acme/skills", &files);
    replace(&w, "b", &[(MARKETPLACE, &market(&["a"]))]);
    let copy = "user/.claude/plugins/cache/shop/b/1";
    w.write(&format!("{copy}/plugin.json"), &b);
    let install = json!({"scope": "user", "installPath": w.path(copy), "gitCommitSha": commit});
    let installs = json!({"version": 2, "plugins": {"b@shop": [install]}});
    w.write(
        "user/.claude/plugins/installed_plugins.json",
        installs.to_string(),
    );
    let known = json!({"shop": {"source": {"source": "github", "repo": "acme/skills"}}});
    w.write(
        "user/.claude/plugins/known_marketplaces.json",
        known.to_string(),
    );
    w.ok("adopt --all");
    w.ok("upgrade --all").prints("b: retired");
}

/// A skill from its author's template, which has `common` lines for all hosts.
fn deploying(name: &str, host: &str, common: usize) -> String {
    let rules = String::from_iter((0..common).map(|n| format!("Rule {n}.\n")));
    format!(
        "---\nname: {name}\ndescription: Deploy to {host}\n---\nUse the {host} CLI.\n{rules}Run {host} deploy.\n"
    )
}

#[test]
fn a_sibling_with_the_same_boilerplate_is_no_successor() {
    // Whether `fly` was there before, the lines in common, and the ending of a bundle's path.
    for (was_there, common, ending) in [
        (true, 3, "/SKILL.md"),
        (false, 3, "/SKILL.md"),
        (false, 40, "/SKILL.md"),
        (true, 40, "/SKILL.md"),
        (false, 3, ".md"),
    ] {
        let w = published();
        let folder = if ending == ".md" { "agents" } else { "skills" };
        let write = |name: &str, host: &str| {
            let path = format!("{HUB}/{folder}/{name}{ending}");
            w.write(&path, deploying(name, host, common));
        };
        write("heroku", "heroku");
        if was_there {
            write("fly", "fly");
        } else if common > 3 {
            write("render", "render");
        }
        publish(&w, "acme/skills", &[]);
        let both = if was_there { ",fly" } else { "" };
        w.ok(&format!("install acme/skills --pick heroku{both}"));
        write("fly-io", "fly");
        let fly = if was_there { " skills/fly" } else { "" };
        replace(&w, &format!("{folder}/heroku{ending}{fly}"), &[]);
        w.ok("upgrade --all").prints("heroku: retired");
        if was_there {
            let moved = deploying("fly-io", "fly", common);
            assert_eq!(w.read("home/agents/fly/SKILL.md"), moved);
        }
    }
}

#[test]
fn siblings_that_are_renamed_together_each_follow_their_own() {
    let w = published();
    let write = |name: &str, host: &str, about: &str| {
        let text = deploying(name, host, 8).replace("Deploy to", about);
        w.write(&format!("{HUB}/skills/{name}/SKILL.md"), &text);
        text
    };
    write("heroku", "heroku", "Deploy to");
    write("fly", "fly", "Deploy to");
    publish(&w, "acme/skills", &[]);
    w.ok("install acme/skills --pick heroku,fly");
    let new = [
        write("dynos", "heroku", "Ship on"),
        write("machines", "fly", "Ship on"),
    ];
    replace(&w, "skills/heroku skills/fly", &[]);
    w.ok("upgrade --all");
    let live = ["heroku", "fly"].map(|it| w.read(&format!("home/agents/{it}/SKILL.md")));
    assert_eq!(live, new);
}

#[test]
fn a_plugin_with_the_same_layout_is_no_successor() {
    let w = published();
    let write = |name: &str| {
        let manifest = json!({"name": name, "description": name, "version": "1.0.0", "license": "MIT", "author": {"name": "Acme"}});
        w.write(
            &format!("{HUB}/{name}/plugin.json"),
            format!("{manifest:#}"),
        );
        w.write(&format!("{HUB}/{name}/commands/deploy.md"), name);
    };
    write("heroku");
    publish(&w, "acme/skills", &[]);
    w.ok("install acme/skills --pick heroku");
    write("fly");
    replace(&w, "heroku", &[]);
    w.ok("upgrade --all").prints("heroku: retired");
}

#[test]
fn what_follows_an_at_sign_names_one_agent_or_none() {
    let w = published();
    w.ok("install acme/skills --pick *");
    w.run("uninstall acme/skills@odl --purge").exits(1);
    assert_eq!(installed(&w), ["keep", "old"]);
    replace(&w, "skills/old", &[]);
    w.ok("inspect acme/skills --refresh");
    w.ok("uninstall acme/skills@old");
    assert_eq!(installed(&w), ["keep"]);

    let w = two_plugins();
    w.ok("uninstall acme/skills@b");
    assert_eq!(installed(&w), ["c"]);
}

#[test]
fn an_uninstall_by_a_ref_takes_only_the_agents_that_follow_it() {
    let w = published();
    w.ok("install acme/skills --pick *");
    w.git(HUB, "branch beta");
    w.run("uninstall acme/skills@beta").exits(1);
    w.ok("install acme/skills/skills/old@beta --slug trial");
    w.ok("uninstall acme/skills@beta");
    assert_eq!(installed(&w), ["keep", "old"]);
    w.ok("uninstall acme/skills@main");
    assert!(installed(&w).is_empty());
}

fn two_plugins() -> World {
    let w = World::new();
    let plugins = ["b", "c"].map(|name| {
        let manifest = json!({"name": name}).to_string();
        w.write(&format!("{HUB}/{name}/plugin.json"), manifest);
        json!({"name": name, "source": format!("./{name}")})
    });
    let market = json!({"name": "shop", "plugins": plugins}).to_string();
    publish(&w, "acme/skills", &[(MARKETPLACE, &market)]);
    w.ok("install acme/skills --pick *");
    w
}

#[test]
fn a_bundle_that_is_folded_into_an_installed_one_is_retired() {
    let w = two_plugins();
    let plugins = json!([{"name": "c", "source": "./c"}]);
    let market = json!({"name": "shop", "plugins": plugins, "renames": {"b": "c"}});
    replace(&w, "b", &[(MARKETPLACE, &market.to_string())]);
    w.ok("upgrade --all").prints("b: retired");
    assert_eq!(w.read("home/agents/b/plugin.json"), r#"{"name":"b"}"#);

    for source in ["acme/skills", "./hub/acme/skills"] {
        let w = published();
        w.ok(&format!("install {source} --pick *"));
        w.git(HUB, "rm -rq skills/old");
        std::os::unix::fs::symlink("keep", w.path(&format!("{HUB}/skills/old"))).unwrap();
        publish(&w, "acme/skills", &[]);
        w.ok("upgrade --all").prints("old: retired");
        assert_eq!(w.read("home/agents/old/SKILL.md"), steps("old", 0));
    }
}

#[test]
fn a_readme_in_place_of_a_skill_retires_it() {
    let w = published();
    w.ok("install acme/skills --pick *");
    replace(&w, "skills/old", &[("skills/old/README.md", "Use keep.\n")]);
    w.ok("upgrade --all").prints("old: retired");
}

#[test]
fn a_rename_is_followed_although_a_stranger_has_taken_the_folder() {
    let w = published();
    w.ok("install acme/skills --pick old");
    let renamed = steps("older", 0);
    replace(&w, "skills/old", &[("skills/older/SKILL.md", &renamed)]);
    let stranger = "---\nname: old\ndescription: Dates antiques.\n---\nLook closely.\n";
    publish(&w, "acme/skills", &[("skills/old/SKILL.md", stranger)]);
    w.ok("upgrade --all");
    assert_eq!(w.read("home/agents/old/SKILL.md"), renamed);
}

#[test]
fn a_repository_is_one_source_with_or_without_its_ending() {
    let w = published();
    w.ok("install https://github.com/acme/skills.git --pick *");
    replace(
        &w,
        "skills/old",
        &[("skills/older/SKILL.md", &steps("older", 0))],
    );
    w.ok("upgrade acme/skills --install");
    assert_eq!(installed(&w), ["keep", "old"]);
}

#[test]
fn an_example_inside_a_skill_is_not_offered_in_its_place() {
    let w = World::new();
    let [root, demo] = [steps("root", 0), steps("demo", 100)];
    let files = [("SKILL.md", &*root), ("examples/demo/SKILL.md", &demo)];
    publish(&w, "acme/skills", &files);
    w.ok("install acme/skills --pick *");
    assert_eq!(installed(&w), ["root"]);
}

#[test]
fn a_skill_that_only_takes_the_name_of_another_is_still_upgraded() {
    let w = published();
    w.ok("install acme/skills --pick *");
    let renamed = steps("keep", 0);
    publish(&w, "acme/skills", &[("skills/old/SKILL.md", &renamed)]);
    w.ok("upgrade old");
    assert_eq!(w.read("home/agents/old/SKILL.md"), renamed);
}

#[test]
fn a_rewrite_is_taken_although_the_old_text_lives_on_as_a_fixture() {
    let w = published();
    w.ok("install acme/skills --pick old");
    replace(
        &w,
        "skills/old",
        &[("tests/fixtures/old/SKILL.md", &steps("old", 0))],
    );
    let rewritten = "---\nname: old\ndescription: Dates antiques.\n---\nLook closely.\n";
    publish(&w, "acme/skills", &[("skills/old/SKILL.md", rewritten)]);
    w.ok("upgrade old");
    assert_eq!(w.read("home/agents/old/SKILL.md"), rewritten);
}
