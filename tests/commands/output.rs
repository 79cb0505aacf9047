//! What is shown, and what must never be.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{CONFIG, World, addresses, manifest};

const SECRET: &str = "s3cr3t-value";

#[test]
fn no_output_shows_a_secret_unless_asked() {
    let w = World::new();
    w.write("home/config.yaml", "policy:\n  '*.yaml:licence': secret\n");
    w.ship(json!({"apiKey": "", "env": [], "args": [], "url": "", "max_tokens": 1}));
    let files = [
        ("a.yaml", format!("licence: {SECRET}\n")),
        ("b.yaml", format!("db:\n  password: |\n    {SECRET}\n")),
        ("broken.json", format!("{{\"token\": \"{SECRET}\" oops")),
        (
            "run.env",
            format!("export GITHUB_TOKEN=two {SECRET}\nrun --api-key {SECRET}\n"),
        ),
        (
            "broken.yaml",
            format!("password:\n  {SECRET}\ntoken: \"two\n  {SECRET}\"\noops: [\n"),
        ),
        (
            "a.md",
            format!("# A\n\nSend `Authorization: Bearer {SECRET}`.\n"),
        ),
    ];
    let ship = |text: &str| {
        files
            .iter()
            .for_each(|(name, _)| w.write(&format!("bundles/t/{name}"), text))
    };
    ship("{\"k\": 1}\n");
    w.ok("install bundles/t");
    let env = json!([{"name": "DB_PASSWORD", "value": SECRET}]);
    w.edit(json!({"apiKey": SECRET, "env": env, "args": ["--token", SECRET], "url": format!("https://me:{SECRET}@host/"), "max_tokens": 1}));
    files
        .iter()
        .for_each(|(name, text)| w.write(&format!("home/agents/t/{name}"), text));
    w.ship(json!({"apiKey": "x", "env": [], "args": [], "url": "", "max_tokens": 4096}));
    ship("{\"k\": 2}\n");
    let set = format!("set t {CONFIG}apiKey {SECRET}2");
    let lines = [
        "status t",
        "diff t --full --out plan.json",
        "rebase t",
        "upgrade t",
        "conflicts",
        &set,
        "history t",
        "rollback t",
        "inspect t",
    ];
    for line in lines
        .iter()
        .flat_map(|line| [format!("{line} --format json"), (*line).to_owned()])
        .chain(["diff t --format markdown".to_owned()])
    {
        let run = w.run(&line);
        assert!(
            !run.stdout.is_empty() && !(run.stdout + &run.stderr).contains(SECRET),
            "{line}"
        );
    }
    assert!(!w.read("plan.json").contains(SECRET));
    w.ok("diff t").prints("4096");
    w.ok("diff t --show-secrets").prints(SECRET);
    w.ok(&format!("get t {CONFIG}apiKey")).prints(SECRET);
}

#[test]
fn a_long_string_shows_just_its_changed_words() {
    let w = World::new();
    let text = |word: &str| {
        format!(
            "{}be {word} and {}",
            "Some words before. ".repeat(20),
            "some words after. ".repeat(20)
        )
    };
    w.ship(json!({"prompt": text("brief")}));
    w.ok("install bundles/t");
    w.ship(json!({"prompt": text("exact")}));
    let shown = assert_output!(w.run("diff t"), @r"
    exit: 0
    --- stdout
    t: behind, 1 to apply
    target: [ROOT]/bundles/t

    clean-apply  manifest.json:agent.agent_config.prompt  (changed)
      target, against installed:
      - Some words before. Some words before. So ... ome words before. Some words before. be [-brief-] and some words after. some words after. ... er. some words after. some words after.
      + Some words before. Some words before. So ... ome words before. Some words before. be {+exact+} and some words after. some words after. ... er. some words after. some words after.
    ");
    assert!(shown.stdout.len() < text("").len());
}

#[test]
fn a_huge_change_is_folded_and_full_shows_it() {
    let w = World::new();
    let ship = |n: u32| {
        w.ship(
            (0..100)
                .map(|key| (format!("key{key}"), json!(n)))
                .collect(),
        );
        w.write(
            "bundles/t/long.txt",
            (0..500)
                .map(|line| format!("version {n} of line {line}\n"))
                .collect::<String>(),
        );
    };
    ship(1);
    w.ok("install bundles/t");
    ship(2);
    let folded = w
        .ok("diff t")
        .prints("500 lines added and 500 removed")
        .prints("41 more changes in 1 file")
        .stdout;
    assert!(!folded.contains("key99") && !folded.contains("line 499"));
    w.ok("diff t --full")
        .prints("key99")
        .prints("version 2 of line 499");
}

#[test]
fn tables_fit_in_80_columns_and_end_with_the_next_step() {
    let w = World::new();
    let slug = "autodesk-construction-cloud-admin";
    let config = |n: u32| json!({"a_rather_long_setting_name": format!("a value of some length {n}"), "both": n, "list": [n]});
    w.write("b/manifest.json", manifest(slug, config(1)));
    w.ok("install ./b");
    w.ok(&format!("set {slug} {CONFIG}both 5"));
    w.write(
        "b/manifest.json",
        manifest(slug, config(2)).replace(r#""1""#, r#""2025.0.2.419""#),
    );
    for (line, next) in [
        ("status", "upgrade"),
        (&format!("status {slug}"), "upgrade"),
        ("upgrade --all", "resolve"),
        ("status", "resolve"),
    ] {
        let shown = w.run(line).stdout;
        assert!(
            shown.lines().all(|line| line.chars().count() <= 80),
            "{shown}"
        );
        assert!(
            shown.ends_with(&format!("next: agent {next} {slug}\n")),
            "{shown}"
        );
    }
}

#[test]
fn json_is_one_object_on_failure_too() {
    let w = World::new();
    for (line, code) in [
        ("status nobody", 1),
        ("upgrade", 2),
        ("diff t --no-such-flag", 2),
    ] {
        let output = w
            .run(&format!("{line} --format json"))
            .exits(code)
            .says("error:")
            .json();
        assert_eq!(
            (
                &output["schema"],
                &output["agents"],
                output["error"].is_string()
            ),
            (&json!(1), &json!([]), true)
        );
    }
}

#[test]
fn a_secret_stays_one_through_a_rename_or_the_loss_of_its_rule() {
    let w = World::new();
    w.write("home/config.yaml", "policy:\n  old.txt: secret\n");
    w.write("b/agent-policy.yaml", "policy:\n  a.yaml:k: secret\n");
    w.write("b/a.yaml", "k: 1\n");
    w.write("b/old.txt", "one\ntwo\n");
    w.ok("install ./b --slug t");
    w.write("home/agents/t/a.yaml", format!("k: {SECRET}\n"));
    w.write("home/agents/t/old.txt", format!("one\ntwo\n{SECRET}\n"));
    std::fs::remove_file(w.path("b/agent-policy.yaml")).unwrap();
    std::fs::rename(w.path("b/old.txt"), w.path("b/new.txt")).unwrap();
    assert!(
        !w.ok("diff t --format json")
            .prints("renamed")
            .stdout
            .contains(SECRET)
    );
}

#[test]
fn a_difference_that_masking_hides_is_pointed_out() {
    let w = World::new();
    w.write("bundles/t/.envrc", "API_KEY=first\n");
    w.ship(json!({}));
    w.ok("install bundles/t");
    w.write("home/agents/t/.envrc", "API_KEY=mine\n");
    w.write("bundles/t/.envrc", "API_KEY=theirs\n");
    let masked = assert_output!(w.run("diff t"), @r"
    exit: 0
    --- stdout
    t: conflict, 1 conflict, 1 risky
    target: [ROOT]/bundles/t

    Read first:
      unknown-setting  file  .envrc

    conflict  .envrc  (changed on both sides) [unknown-setting]
      the difference is in a secret; --show-secrets shows it
    ");
    assert!(!masked.stdout.contains("mine"));
    let shown = assert_output!(w.run("diff t --show-secrets"), @r"
    exit: 0
    --- stdout
    t: conflict, 1 conflict, 1 risky
    target: [ROOT]/bundles/t

    Read first:
      unknown-setting  file  .envrc

    conflict  .envrc  (changed on both sides) [unknown-setting]
      live, against installed:
      - API_KEY=first
      + API_KEY=mine
      target, against installed:
      - API_KEY=first
      + API_KEY=theirs
    ");
    assert!(!shown.stdout.contains("--show-secrets"));
}

#[test]
fn a_secret_of_several_lines_is_masked_whole_in_any_text() {
    let w = World::new();
    let files = [
        (".env", "PRIVATE_KEY=\"one\nSEKRET\nthree\"\nSHOWN=1\n"),
        (
            "a.env",
            "TOKEN=\"open\nPASSWORD=\"SEKRET\"\nSECRET=\"C:\\\\\"\nSHOWN=1\n",
        ),
        (
            "b.env",
            "PRIVATE_KEY=-----BEGIN PRIVATE KEY-----\nSEKRET\n-----END PRIVATE KEY-----\nSHOWN=1\n",
        ),
        (
            "c.txt",
            "https://h/?password=a#SEKRET&amp;authSig=SEKRET\n-----BEGIN PRIVATE KEY----- starts one\nSHOWN\n",
        ),
        ("notes.txt", "password = \"\"\"\nSEKRET\n\"\"\"\nSHOWN\n"),
        (
            "id.pem",
            "-----BEGIN EC PRIVATE KEY-----\nSEKRET\n-----END EC PRIVATE KEY-----\nSHOWN\n",
        ),
    ];
    w.ship(json!({}));
    w.ok("install bundles/t");
    files
        .iter()
        .for_each(|(name, text)| w.write(&format!("bundles/t/{name}"), text));
    let shown = w.ok("diff t").stdout;
    assert!(
        !shown.contains("SEKRET") && shown.matches("SHOWN").count() == files.len(),
        "{shown}"
    );
}

#[test]
fn a_login_in_an_items_identity_is_no_part_of_its_address() {
    let w = World::new();
    let includes =
        |address: &str| json!({"includes": [{"bundle": format!("git+https://{address}")}]});
    w.ship(includes("host/a@main"));
    w.ok("install bundles/t");
    w.edit(includes(&format!("me:{SECRET}@host/fork@main")));
    for line in [
        "status t",
        "diff t",
        "diff t --format json",
        "diff t --format markdown",
    ] {
        assert!(
            !w.ok(line).prints("host/fork").stdout.contains(SECRET),
            "{line}"
        );
    }
    let added = format!(r#"{CONFIG}includes."git+https://********@host/fork@main""#);
    assert!(addresses(&w.agent("diff t", 0), "preserve-local").contains(&added));
    w.ok(&format!("get t {added}.bundle")).prints(SECRET);
    let mistyped = assert_output!(w.run(&format!("get t {CONFIG}includes.other")), @r"
    exit: 1
    --- stderr
    error: there is nothing at manifest.json:agent.agent_config.includes.other
    hint: manifest.json:agent.agent_config.includes has: git+https://********@host/fork@main
    ");
    assert!(!mistyped.stderr.contains(SECRET));
    w.ok(&format!("reset t {added}"));
    assert!(!w.read("home/agents/t/manifest.json").contains(SECRET));
}

#[test]
fn a_store_of_credentials_and_a_reordered_list_show_no_secret() {
    let w = World::new();
    w.write(
        "home/config.yaml",
        format!("policy:\n  {CONFIG}hooks.*.licence: secret\n"),
    );
    let hooks = [
        json!({"on": "start", "licence": SECRET}),
        json!({"on": "stop"}),
    ];
    w.ship(json!({"hooks": hooks}));
    w.ok("install bundles/t");
    w.edit(json!({"hooks": [hooks[1], hooks[0]], "credentials": {"pass": SECRET}, "secrets": {"db": SECRET}}));
    let masked = assert_output!(w.run("diff t"), @r#"
    exit: 0
    --- stdout
    t: local, 3 local
    target: [ROOT]/bundles/t

    preserve-local  manifest.json:agent.agent_config.hooks  (reordered)
      installed  [{"on":"start","licence":"********"},{"on":"stop"}]
      live       [{"on":"stop"},{"on":"start","licence":"********"}]
      target     [{"on":"start","licence":"********"},{"on":"stop"}]

    preserve-local  manifest.json:agent.agent_config.credentials  (added)
      installed  (absent)
      live       {"pass":"********"}
      target     (absent)

    preserve-local  manifest.json:agent.agent_config.secrets  (added)
      installed  (absent)
      live       {"db":"********"}
      target     (absent)
    "#);
    assert!(!masked.stdout.contains(SECRET));
    assert_eq!(
        w.ok("diff t --show-secrets --format json")
            .stdout
            .matches(SECRET)
            .count(),
        5
    );
}
