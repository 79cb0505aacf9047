//! Policy and verdicts on Markdown sections between which text moves.

use serde_json::json;

use crate::support::{Run, World, addresses};

const INSTALLED: &str = "# A\n\nBe brief.\nSign commits.\n\n# B\n\nWait 1 s.\n";
const LIVE: &str = "# A\n\nBe brief.\nSign commits.\n\n# B\n\nWait 2 s.\n";
const TARGET: &str = "# A\n\nBe brief.\n\n# B\n\nWait 3 s.\nSign commits.\n";
const FILE: &str = "home/agents/t/a.md";

/// The bundle moves a line into a section that both sides change.
fn moved(config: &str) -> World {
    let w = World::new();
    w.write("home/config.yaml", config);
    w.ship(json!({}));
    w.write("bundles/t/a.md", INSTALLED);
    w.ok("install bundles/t");
    w.write(FILE, LIVE);
    w.write("bundles/t/a.md", TARGET);
    w
}

#[test]
fn a_line_that_moves_into_a_section_that_a_policy_keeps_is_not_lost() {
    for rule in ["seed", "ignore", "preserve-local"] {
        let w = moved(&format!("policy:\n  a.md#b: {rule}\n"));
        for _ in 0..2 {
            assert_eq!(addresses(&w.agent("upgrade t", 3), "conflict"), ["a.md#a"]);
            assert_eq!(w.read(FILE), LIVE, "{rule}");
        }
    }
}

#[test]
fn a_protected_file_keeps_both_ends_of_a_move() {
    let w = moved("policy:\n  a.md: preserve-local\n");
    w.ok("upgrade t");
    w.ok("upgrade t");
    assert_eq!(w.read(FILE), LIVE);
}

#[test]
fn a_protected_section_that_the_bundle_splits_stands_once() {
    let w = moved("policy:\n  a.md: preserve-local\n");
    let live = INSTALLED.replace("brief", "terse");
    w.write(FILE, &live);
    w.write(
        "bundles/t/a.md",
        INSTALLED.replace("Sign", "\n## Git\n\nSign"),
    );
    w.ok("upgrade t");
    assert_eq!(w.read(FILE), live);
}

#[test]
fn an_enforced_section_waits_for_no_other() {
    let w = moved("policy:\n  a.md#b: take-target\n");
    w.ok("upgrade t");
    assert_eq!(w.read(FILE), TARGET);
}

#[test]
fn a_value_replaces_its_own_section_or_all_that_are_tied() {
    let both = "# A\n\nBe brief.\n\n# B\n\nWait 4 s.\nSign commits.\n";
    for (value, expected) in [("Wait 4 s.", &*LIVE.replace('2', "4")), (both, both)] {
        let w = moved("");
        assert_eq!(addresses(&w.agent("upgrade t", 3), "conflict"), ["a.md#b"]);
        Run::of(w.command("resolve t a.md#b --value").arg(value)).exits(0);
        w.ok("upgrade t");
        assert_eq!(w.read(FILE), expected);
    }
}
