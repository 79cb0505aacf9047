//! Where rules come from, and what commands make of them. What each rule does to a file is in tests/merge/policy.rs.

use agent_bundles::{Class, Drift, Home, Report};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{CONFIG, World, addresses, tree};

fn sha256(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Installs `file`, edits it, and ships another version.
pub fn diverged(policy: &str, file: &str, [installed, live, target]: [&str; 3]) -> World {
    let w = World::new();
    w.write("home/config.yaml", policy);
    w.ship(json!({}));
    w.write(&format!("bundles/t/{file}"), installed);
    w.ok("install bundles/t");
    w.write(&format!("home/agents/t/{file}"), live);
    w.write(&format!("bundles/t/{file}"), target);
    w
}

fn home(w: &World) -> Home {
    Home::at(w.path("home")).unwrap()
}

/// Upgrades agent `t` through the library.
fn upgraded(w: &World) -> Report {
    let home = home(w);
    home.apply(&home.plan("t").unwrap()).unwrap()
}

fn listed(report: &Report, class: Class) -> Vec<String> {
    let changes = report.changes().iter().filter(|it| it.class() == class);
    changes.map(|change| change.address()).collect()
}

#[test]
fn a_protected_override_wins_and_an_untouched_one_follows() {
    let w = World::new();
    w.ship(json!({"model": "a", "provider": "a", "allowed_redirect_uris": ["a"], "default_model": "a"}));
    w.ok("install bundles/t");
    w.edit(json!({"model": "mine", "provider": "a", "allowed_redirect_uris": ["mine"], "default_model": "mine"}));
    w.ship(json!({"model": "b", "provider": "b", "allowed_redirect_uris": ["a", "b"], "default_model": "b"}));
    w.ok("diff t").prints("(data-machine default)");
    assert_eq!(
        listed(&upgraded(&w), Class::Conflict),
        [format!("{CONFIG}default_model")]
    );
    assert_eq!(
        w.config(),
        json!({"model": "mine", "provider": "b", "allowed_redirect_uris": ["mine"], "default_model": "mine"})
    );
}

#[test]
fn later_rules_win_from_the_bundle_to_the_single_agent() {
    let rules = "policy:\n  a.yaml:b: three-way\n  a.yaml:c: take-target\nagents:\n  t:\n    policy:\n      '*.yaml:{c,d}': ignore\n";
    let w = diverged(
        rules,
        "a.yaml",
        [
            "{a: 1, b: 1, c: 1, d: 1}\n",
            "{a: 2, b: 2, c: 2, d: 1}\n",
            "{a: 3, b: 3, c: 3, d: 3}\n",
        ],
    );
    w.write(
        "bundles/t/agent-policy.yaml",
        "policy:\n  a.yaml: preserve-local\n",
    );
    let done = upgraded(&w);
    assert_eq!(
        (
            listed(&done, Class::PreserveLocal),
            listed(&done, Class::Conflict)
        ),
        (vec!["a.yaml:a".into()], vec!["a.yaml:b".into()])
    );
    assert_eq!(
        json!(done.changes()[0])["rule"],
        "preserve-local for a.yaml (agent-policy.yaml)"
    );
    assert_eq!(w.read("home/agents/t/a.yaml"), "{a: 2, b: 2, c: 2, d: 1}\n");
}

#[test]
fn an_enforced_field_is_put_back_and_rollback_undoes_that() {
    let shipped = "limits:\n  spend: 5\nname: a\n";
    let edited = "limits:\n  spend: 500\nname: b\n";
    let w = diverged(
        "policy:\n  '**/*.yaml:**.spend': take-target\n",
        "a.yaml",
        [shipped, edited, shipped],
    );
    assert_eq!(home(&w).plan("t").unwrap().drift(), Drift::Behind);
    upgraded(&w);
    assert_eq!(
        w.read("home/agents/t/a.yaml"),
        "limits:\n  spend: 5\nname: b\n"
    );
    home(&w).rollback("t").unwrap();
    assert_eq!(w.read("home/agents/t/a.yaml"), edited);
}

#[test]
fn commands_find_an_item_by_the_key_that_a_rule_names_and_rules_by_either_name() {
    let text = "l:\n- {t: b, v: 3}\n- {t: a, v: 2}\n";
    let rules = "policy:\n  a.yaml:l: {key: t}\n  a.yaml:l.a.v: take-target\n";
    let w = diverged(rules, "a.yaml", [text; 3]);
    assert_eq!(w.ok("get t a.yaml:l.a.v").stdout, "2\n");
    w.ok("set t a.yaml:l.1.v 5")
        .says("a take-target rule covers");
}

#[test]
fn an_ignored_file_is_never_written() {
    let w = World::new();
    w.write("home/config.yaml", "policy:\n  docs/: ignore\n");
    w.ship(json!({}));
    w.write("bundles/t/docs/a.md", "1\n");
    w.ok("install bundles/t");
    w.write("bundles/t/docs/b.md", "1\n");
    assert_eq!(upgraded(&w).drift(), Drift::None);
    assert_eq!(tree(&w.live("t")).len(), 1);
}

#[test]
fn memory_is_written_once_and_then_belongs_to_the_runtime() {
    let memory = "memory/agent/MEMORY.md";
    let w = diverged(
        "",
        memory,
        [
            "# Memory\n",
            "# Memory\n\nLearned.\n",
            "# Memory, reworded\n",
        ],
    );
    assert_eq!(w.drift("t"), "none");
    w.ok("upgrade t --reconcile-runtime");
    w.ok("reset t --yes");
    std::fs::remove_file(w.path("bundles/t").join(memory)).unwrap();
    w.write("bundles/t/memory/USER.md", "First.\n");
    w.ok("upgrade t");
    assert_eq!(
        [memory, "memory/USER.md"].map(|file| w.read(&format!("home/agents/t/{file}"))),
        ["# Memory\n\nLearned.\n", "First.\n"]
    );
}

#[test]
fn a_queue_stays_with_its_step_when_one_is_inserted_before_it() {
    let step = |position: u32, kind: &str, queue: &[&str]| json!({"step_position": position, "step_type": kind, "handler_configs": {}, "prompt_queue": queue});
    let flow =
        |schedule: &str, steps: &[Value]| json!({"schedule": schedule, "steps": steps}).to_string();
    let target = flow(
        "daily",
        &[step(0, "fetch", &[]), step(1, "ai", &["a", "b", "c"])],
    );
    let w = diverged(
        "",
        "flows/f.json",
        [
            &flow("manual", &[step(0, "ai", &["a", "b"])]),
            &flow("hourly", &[step(0, "ai", &["b"])]),
            &target,
        ],
    );
    assert_eq!(upgraded(&w).drift(), Drift::None);
    assert_eq!(
        w.read("home/agents/t/flows/f.json"),
        flow("hourly", &[step(0, "fetch", &[]), step(1, "ai", &["b"])])
    );
    w.ok("upgrade t --reconcile-runtime");
    assert_eq!(w.read("home/agents/t/flows/f.json"), target);
}

#[test]
fn a_schedule_and_a_static_queue_follow_the_bundle_until_they_are_touched() {
    let flow = |mode: &str, (schedule, prompt): (&str, &str)| {
        let step =
            json!({"step_position": 0, "queue_mode": mode, "prompt_queue": [{"prompt": prompt}]});
        json!({"schedule": schedule, "steps": [step]}).to_string()
    };
    let [old, own, new] = [("hourly", "old"), ("daily", "own"), ("manual", "new")];
    let [schedule, queue] = ["flows/f.json:schedule", "flows/f.json:steps.0.prompt_queue"];
    for (mode, live, expected, withheld) in [
        ("static", old, new, json!(null)),
        ("static", own, own, json!([schedule, queue])),
        ("drain", old, ("manual", "old"), json!([queue])),
    ] {
        let sides = [old, live, new].map(|values| flow(mode, values));
        let w = diverged("", "flows/f.json", [&sides[0], &sides[1], &sides[2]]);
        assert_eq!(w.agent("status t", 0)["withheld"], withheld);
        assert_eq!(w.agent("upgrade t", 0)["withheld"], withheld);
        assert_eq!(w.read("home/agents/t/flows/f.json"), flow(mode, expected));
        assert_eq!(w.drift("t"), "none");
    }
}

#[test]
fn a_releases_change_to_a_seeded_file_is_listed_as_withheld() {
    let w = diverged("", "memory/agent/MEMORY.md", ["Old.\n", "Own.\n", "New.\n"]);
    for command in ["status t", "diff t", "upgrade --all"] {
        w.ok(command)
            .prints("withheld        memory/agent/MEMORY.md");
    }
    assert_eq!(w.read("home/agents/t/memory/agent/MEMORY.md"), "Own.\n");
}

#[test]
fn a_prompts_hash_is_true_after_a_merge_a_set_and_a_resolve() {
    let prompt = |text: &str| json!({"content": text, "content_hash": sha256(text)}).to_string();
    let w = diverged(
        "",
        "prompts/p.json",
        [&prompt("a\nb\nc"), &prompt("A\nb\nc"), &prompt("a\nb\nC")],
    );
    upgraded(&w);
    assert_eq!(w.read("home/agents/t/prompts/p.json"), prompt("A\nb\nC"));
    home(&w).set("t", "prompts/p.json:content", "mine").unwrap();
    assert_eq!(w.read("home/agents/t/prompts/p.json"), prompt("mine"));
    w.write("bundles/t/prompts/p.json", prompt("theirs"));
    assert_eq!(
        listed(&upgraded(&w), Class::Conflict),
        ["prompts/p.json:content"]
    );
    w.ok("resolve t --all --take-target");
    assert_eq!(w.read("home/agents/t/prompts/p.json"), prompt("theirs"));
}

#[test]
fn the_manifest_holds_the_hash_of_a_merged_skill() {
    let manifest = |text: &str| {
        json!({"bundle_slug": "t", "agent": {"skills": [{"path": "s.txt", "sha256": sha256(text)}]}}).to_string()
    };
    let w = World::new();
    let ship = |text: &str| {
        [
            ("manifest.json", manifest(text)),
            ("skills/s.txt", text.to_owned()),
        ]
        .map(|(path, content)| w.write(&format!("b/{path}"), content))
    };
    ship("a\nb\nc\n");
    w.ok("install ./b");
    w.write("home/agents/t/skills/s.txt", "A\nb\nc\n");
    ship("a\nb\nC\n");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/manifest.json"), manifest("A\nb\nC\n"));
    assert_eq!(w.agent("upgrade t", 0)["changed"], false);
    w.ok("reset t skills/s.txt");
    assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
}

#[test]
fn the_conservative_policy_holds_a_whole_file_until_it_is_resolved() {
    let w = diverged(
        "",
        "a.yaml",
        ["a: 1\nb: 1\n", "a: 2\nb: 1\n", "a: 1\nb: 2\n"],
    );
    w.ok("diff t --policy three-way --explain")
        .prints("three-way (the default)");
    for flags in ["--policy conservative", ""] {
        assert_eq!(
            addresses(&w.agent(&format!("upgrade t {flags}"), 3), "conflict"),
            ["a.yaml"]
        );
    }
    w.ok("resolve t a.yaml --keep-local");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.yaml"), "a: 2\nb: 1\n");
}

#[test]
fn a_mistyped_rule_or_key_is_an_error_that_names_it() {
    let w = World::new();
    w.ship(json!({}));
    for (config, words) in [
        ("polcy: {}\n", "did you mean `policy`"),
        (
            "policy:\n  a.yaml: preserve_local\n",
            "did you mean `preserve-local`",
        ),
        (
            "policy:\n  'a.yaml:': seed\n",
            "`a.yaml:` is not an address pattern",
        ),
        ("limits: {nestng: 3}\n", "nestng"),
        ("network: {timeout: soon}\n", "`soon` is not a time"),
    ] {
        w.write("home/config.yaml", config);
        w.run("install bundles/t")
            .exits(1)
            .says("config.yaml")
            .says(words);
    }
    w.write("home/config.yaml", "# nothing yet\n");
    w.write(
        "bundles/t/agent-policy.yaml",
        "policy:\n  manifest.json: take-target\n",
    );
    w.run("install bundles/t")
        .exits(1)
        .says("a bundle may not set `take-target`");
    assert!(!w.live("t").exists());
}

#[test]
fn what_the_runtime_wrote_is_no_drift_and_is_not_removed_with_its_parent() {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t");
    w.edit(json!({"intelligence": {"auth_refs": ["mine"]}}));
    assert_eq!(w.drift("t"), "none");
    w.ship(json!({"intelligence": {"x": 1}}));
    w.ok("upgrade t");
    w.ship(json!({}));
    assert_eq!(
        listed(&upgraded(&w), Class::Conflict),
        [format!("{CONFIG}intelligence")]
    );
    assert_eq!(w.config()["intelligence"]["auth_refs"], json!(["mine"]));
}

#[test]
fn a_verdict_on_a_whole_file_spares_its_seed_and_ignored_fields() {
    let rules = "policy:\n  a.yaml:state: seed\n  a.yaml:host: ignore\n";
    let shipped = "{state: 1, host: 1, k: 1}\n";
    let w = diverged(
        rules,
        "a.yaml",
        [shipped, "{state: 2, host: 2, k: 2}\n", shipped],
    );
    w.ok("reset t --yes");
    assert_eq!(
        w.read("home/agents/t/a.yaml"),
        "{state: 2, host: 2, k: 1}\n"
    );
    w.ok("reset t a.yaml:state");
    assert_eq!(
        w.read("home/agents/t/a.yaml"),
        "{state: 1, host: 2, k: 1}\n"
    );
}

#[test]
fn an_enforced_field_comes_back_with_the_map_or_file_that_held_it() {
    let shipped = "db:\n  host: a\nother:\n  k: 1\n";
    let w = diverged(
        "policy:\n  a.yaml:**.host: take-target\n",
        "a.yaml",
        [shipped, "own: 1\n", shipped],
    );
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.yaml"), "own: 1\ndb:\n  host: a\n");
    std::fs::remove_file(w.path("home/agents/t/a.yaml")).unwrap();
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.yaml"), shipped);
}

#[test]
fn a_rule_or_an_agent_that_can_match_nothing_is_pointed_out() {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t --slug support");
    for pattern in ["./c.yaml:a", "/c.yaml"] {
        w.write(
            "home/config.yaml",
            format!("policy: {{'{pattern}': ignore}}"),
        );
        w.run("status").exits(1).says(pattern);
    }
    w.write("home/config.yaml", "agents: {suport: {}, another: {}}");
    assert!(
        !w.run("doctor")
            .exits(3)
            .prints("agents.suport")
            .stdout
            .contains("another")
    );
}
