//! Overrides, adoption, history and removal.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{CONFIG, Run, World, addresses, manifest, tree};

const SETTINGS: &str = "# top\r\nllm:\r\n    model:   'small'  # cheap\r\n    args: [a, b]\r\ntools:\r\n- module: bash\r\n  size: 1\r\n";

fn with_settings() -> World {
    let w = World::new();
    w.write("b/a.yaml", SETTINGS);
    w.write("b/a.md", "---\nk: 1\n---\n# One\n\nx\n\n# Two\n\ny\n");
    w.ok("install ./b --slug t");
    w
}

#[test]
fn set_and_reset_change_only_the_bytes_of_the_value() {
    let w = with_settings();
    for (address, value, old, new) in [
        ("llm.model", "large", "'small'", "'large'"),
        ("llm.args.1", "-c", "b]", "\"-c\"]"),
        ("tools.bash.size", "2.50", "size: 1", "size: 2.50"),
        ("llm.a.b", "3", "b]\r\n", "b]\r\n    a: {b: 3}\r\n"),
        ("llm.retries", "3", "b]\r\n", "b]\r\n    retries: 3\r\n"),
    ] {
        w.ok(&format!("set t a.yaml:{address} {value}"));
        assert_eq!(w.read("home/agents/t/a.yaml"), SETTINGS.replace(old, new));
        assert_eq!(
            (
                w.ok(&format!("get t a.yaml:{address}")).stdout.trim(),
                w.drift("t").as_str()
            ),
            (value, "local")
        );
        w.ok(&format!("reset t a.yaml:{address}"));
        assert_eq!(w.read("home/agents/t/a.yaml"), SETTINGS);
    }
}

#[test]
fn front_matter_and_sections_are_fields_too() {
    let w = with_settings();
    w.ok("set t a.md:k true");
    Run::of(w.command("set t a.md#one").arg("# One\n\nmine")).exits(0);
    assert_eq!(
        w.read("home/agents/t/a.md"),
        "---\nk: true\n---\n# One\n\nmine\n\n# Two\n\ny\n"
    );
    assert_eq!(w.ok("get t a.md#two").stdout, "# Two\n\ny\n");
    w.ok("reset t a.md#one");
    w.ok("reset t a.md:k");
    assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
}

#[test]
fn a_wrong_address_gets_the_nearest_and_changes_nothing() {
    let w = with_settings();
    assert_output!(w.run("get t a.yaml:llm.modle"), @r"
    exit: 1
    --- stderr
    error: there is nothing at a.yaml:llm.modle
    hint: did you mean `model`?
    ");
    assert_output!(w.run("set t a.yml:llm.model x"), @r"
    exit: 1
    --- stderr
    error: `t` has no file a.yml
    hint: did you mean `a.yaml`?
    ");
    w.run("set t a.yaml:llm.model.deeper x").exits(1);
    w.run("reset t a.yaml:nothing").exits(1);
    assert_output!(w.run("get t ../../state/ledger.created"), @r"
    exit: 1
    --- stderr
    error: `t` has no file ../../state/ledger.created
    hint: an address starts with a file, as in FILE:key.key
    ");
    assert_output!(w.run("get t a.yaml:"), @r"
    exit: 2
    --- stderr
    error: `a.yaml:` is not an address
    hint: write FILE, FILE:key.key or FILE#heading; put a key with other characters in double quotes
    ");
    assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
}

#[test]
fn a_whole_reset_needs_consent_and_can_be_rolled_back() {
    let w = with_settings();
    w.write("home/agents/t/a.yaml", "mine: 1\n");
    w.write("home/agents/t/own.txt", "x");
    std::fs::remove_file(w.path("home/agents/t/a.md")).unwrap();
    let edited = tree(&w.live("t"));
    assert_output!(w.run("reset t"), @r"
    exit: 1
    --- stderr
    error: resetting `t` would undo your edits to 2 files; nothing was changed
    hint: add --yes to go ahead; `agent rollback t` can undo it
    ");
    w.ok("reset t --yes");
    assert_eq!(
        (w.drift("t"), tree(&w.live("t")).len()),
        ("none".to_owned(), 3)
    );
    w.ok("rollback t");
    assert_eq!(tree(&w.live("t")), edited);
}

#[test]
fn rollback_goes_further_back_each_time_and_keeps_later_edits() {
    let w = World::new();
    w.ship(json!({"a": 1, "b": 1}));
    w.ok("install bundles/t");
    for a in [2, 3] {
        w.ship(json!({"a": a, "b": 1}));
        w.ok("upgrade t");
    }
    w.edit(json!({"a": 3, "b": 9}));
    for a in [2, 1] {
        w.ok("rollback t").says("agent pin t");
        assert_eq!(
            (w.config(), w.drift("t")),
            (json!({"a": a, "b": 9}), "behind".to_owned())
        );
    }
    let history = w.ok("history t --format json").json()["history"].take();
    let told: Vec<String> = history
        .as_array()
        .unwrap()
        .iter()
        .map(|past| format!("{} {}", past["operation"].as_str().unwrap(), past["undone"]))
        .collect();
    assert_eq!(
        told,
        [
            "rollback false",
            "rollback false",
            "upgrade true",
            "upgrade true",
            "install false"
        ]
    );
    assert_output!(w.run("rollback t"), @r"
    exit: 0
    --- stdout
    t: undid install 1: version 1, 1 file
    Left in [ROOT]/home/agents/t, because they are yours or you edited them:
      manifest.json
    ");
    assert_eq!(w.config(), json!({"a": 1, "b": 9}));
    assert_output!(w.run("rollback t"), @r"
    exit: 1
    --- stderr
    error: `t` has no operation left to roll back
    hint: `agent history t` shows what is kept
    ");
}

#[test]
fn rollback_leaves_a_field_that_was_edited_since() {
    let w = World::new();
    w.ship(json!({"a": 1, "model": 1}));
    w.ok("install bundles/t");
    w.ship(json!({"a": 2, "model": 2}));
    w.ok("upgrade t");
    w.edit(json!({"a": 2, "model": 7}));
    assert_eq!(
        addresses(&w.agent("rollback t", 3), "conflict"),
        [format!("{CONFIG}model")]
    );
    assert_eq!(w.config(), json!({"a": 1, "model": 7}));
}

#[test]
fn a_pinned_agent_is_skipped_by_all_and_its_drift_still_shows() {
    let w = World::new();
    w.ship(json!({"a": 1}));
    w.ok("install bundles/t");
    w.ok("pin t");
    w.ship(json!({"a": 2}));
    assert_eq!(w.agent("upgrade --all", 0)["action"], "skipped");
    assert_output!(w.run("status --exit-code"), @r"
    exit: 3
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      1        behind  1 to apply, pinned
    ");
    assert_eq!(w.config(), json!({"a": 1}));
    w.ok("unpin t");
    w.ok("upgrade --all");
    assert_eq!(w.config(), json!({"a": 2}));
}

#[test]
fn uninstall_lists_what_it_leaves_and_rollback_brings_the_agent_back() {
    let w = with_settings();
    w.write("home/agents/t/a.md", "ours\n");
    w.write("home/agents/t/own.txt", "x");
    let before = tree(&w.live("t"));
    assert_eq!(
        w.agent("uninstall t", 0)["left"],
        json!(["a.md", "own.txt"])
    );
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    No agents are installed.
    --- stderr
    hint: `agent setup` takes over the skills that you have, and `agent install SOURCE` adds one
    ");
    w.ok("rollback ./b");
    assert_eq!(
        (tree(&w.live("t")), w.drift("t")),
        (before, "local".to_owned())
    );
    w.ok("uninstall t --purge");
    assert!(!w.live("t").exists());
    w.run("rollback t").exits(1);
}

#[test]
fn with_no_base_every_doubt_is_a_conflict_that_stays() {
    let w = World::new();
    w.write(
        "copy/manifest.json",
        manifest("t", json!({"differs": 1, "own": 1, "same": 1})),
    );
    w.ship(json!({"differs": 2, "same": 1, "new": 1}));
    w.write("bundles/t/new.md", "x\n");
    let before = tree(&w.path("copy"));
    let open = [
        format!("{CONFIG}differs"),
        format!("{CONFIG}new"),
        format!("{CONFIG}own"),
        "new.md".to_owned(),
    ];
    for line in ["adopt bundles/t --into copy", "upgrade t", "upgrade t"] {
        assert_eq!(addresses(&w.agent(line, 3), "conflict"), open, "{line}");
        assert_eq!(tree(&w.path("copy")), before);
    }
    w.ok(&format!("resolve t new.md {CONFIG}differs --take-target"));
    w.ok("resolve t --all --keep-local");
    w.ship(json!({"differs": 2, "same": 5, "new": 1}));
    w.ok("upgrade t");
    assert_eq!(
        w.read("copy/manifest.json"),
        manifest("t", json!({"differs": 2, "own": 1, "same": 5}))
    );
    assert_eq!(w.read("copy/new.md"), "x\n");
}

#[test]
fn with_a_base_only_true_conflicts_are_held_and_can_be_settled_at_once() {
    let w = World::new();
    w.write(
        "v1/manifest.json",
        manifest("t", json!({"old": 1, "ours": 1, "both": 1})),
    );
    w.write(
        "copy/manifest.json",
        manifest("t", json!({"old": 1, "ours": 2, "both": 2})),
    );
    w.ship(json!({"old": 3, "ours": 1, "both": 3}));
    assert_output!(w.run("adopt bundles/t --into copy --base ./copy"), @r"
    exit: 1
    --- stderr
    error: the base is the live copy itself, and the next upgrade would then overwrite every edit in it
    hint: give the release that the copy was made from, or leave out --base
    ");
    assert_eq!(
        addresses(
            &w.agent("adopt bundles/t --into copy --base ./v1", 3),
            "conflict"
        ),
        [format!("{CONFIG}both")]
    );
    std::fs::remove_dir_all(w.path("v1")).unwrap();
    w.ok("resolve t --all --take-target");
    assert_eq!(
        w.read("copy/manifest.json"),
        manifest("t", json!({"old": 1, "ours": 2, "both": 3}))
    );
    w.ok("upgrade t");
    assert_eq!(
        w.read("copy/manifest.json"),
        manifest("t", json!({"old": 3, "ours": 2, "both": 3}))
    );
}

#[test]
fn a_purge_after_an_uninstall_leaves_the_operators_directory_alone() {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t --slug mine --into srv");
    w.write(
        "srv/manifest.json",
        manifest("t", json!({})).replace('\n', "\r\n"),
    );
    w.ok("uninstall t");
    assert!(!w.path("srv").exists());
    assert_output!(w.run("history t"), @r"
    exit: 0
    --- stdout
    ID  WHEN (UTC)        OPERATION  WHAT
    2   [DATE AND TIME ]  uninstall  removed 1 file
    1   [DATE AND TIME ]  install    version 1, 1 file
    ");
    w.write("srv/unrelated", "x");
    w.ok("uninstall t --purge");
    assert_eq!(w.read("srv/unrelated"), "x");
    w.run("history mine").exits(1);
}

#[test]
fn an_index_that_status_prints_names_the_same_item_to_get_and_reset() {
    let w = World::new();
    let hooks = |items: &[(&str, u8)]| -> String {
        items
            .iter()
            .map(|(name, wait)| format!("- {{on: {name}, run: {name}, wait: {wait}}}\n"))
            .collect()
    };
    w.ship(json!({}));
    w.write("bundles/t/h.yaml", hooks(&[("a", 1), ("b", 1)]));
    w.ok("install bundles/t");
    w.write("home/agents/t/h.yaml", hooks(&[("a", 5), ("b", 9)]));
    w.write("bundles/t/h.yaml", hooks(&[("new", 7), ("a", 1), ("b", 1)]));
    assert_eq!(
        addresses(&w.agent("diff t", 0), "preserve-local"),
        ["h.yaml:0.wait", "h.yaml:1.wait"]
    );
    w.ok("reset t h.yaml:0.wait");
    assert_eq!(
        addresses(&w.agent("upgrade t", 0), "preserve-local"),
        ["h.yaml:2.wait"]
    );
    assert_eq!(w.ok("get t h.yaml:2.wait").stdout, "9\n");
}

#[test]
fn a_section_that_is_set_keeps_its_heading_unless_the_value_has_one() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/s.md", "# A\n\na\n\nB\n---\nb\n\n## C\n");
    w.ok("install bundles/t");
    ["s.md#a one", "s.md#b two", "s.md#c three"]
        .iter()
        .for_each(|rest| drop(w.ok(&format!("set t {rest}"))));
    assert_eq!(
        w.read("home/agents/t/s.md"),
        "# A\n\none\n\nB\n---\ntwo\n\n## C\nthree\n"
    );
    Run::of(w.command("set t s.md#c").arg("## D\nfour")).exits(0);
    assert!(
        w.read("home/agents/t/s.md")
            .ends_with("two\n\n## D\nfour\n")
    );
}

#[test]
fn a_pinned_agent_does_not_fail_a_diff_of_all() {
    let w = World::new();
    w.ship(json!({"k": 1}));
    w.ok("install bundles/t");
    w.ship(json!({"k": 2}));
    w.ok("pin t");
    assert_output!(w.run("diff --all --exit-code"), @r"
    exit: 0
    --- stdout
    t: behind, 1 to apply, pinned
    target: [ROOT]/bundles/t

    clean-apply  manifest.json:agent.agent_config.k  (changed)
      installed  1
      live       1
      target     2
    ");
    w.run("diff t --exit-code").exits(3);
}

#[test]
fn rolling_back_an_adoption_leaves_no_conflict_to_speak_of() {
    let w = World::new();
    w.ship(json!({"k": 1}));
    w.write("copy/manifest.json", manifest("t", json!({"k": 2})));
    w.run("adopt bundles/t --into copy").exits(3);
    assert!(!w.ok("rollback t").stdout.contains("conflict"));
}

#[test]
fn a_purge_after_an_uninstall_removes_the_files_that_were_left() {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t");
    w.write("home/agents/t/own.txt", "mine\n");
    w.ok("uninstall t");
    w.ok("uninstall t --purge");
    assert!(!w.live("t").exists());
    w.run("rollback t").exits(1);
}
