//! A conflict that a rollback leaves stays open like any other.

use crate::policy::diverged;
use crate::snapshot::assert_output;
use crate::support::{World, addresses};

const LIVE: &str = "home/agents/t/a.md";

/// The operator's text was reset, the section edited again, and the reset rolled back.
fn after_rollback() -> World {
    let shipped = "# A\n\nshipped\n\n# B\n\nb\n";
    let w = diverged(
        "",
        "a.md",
        [shipped, &shipped.replace("shipped", "precious"), shipped],
    );
    w.ok("reset t --yes");
    w.write(LIVE, shipped.replace("shipped", "later"));
    w.run("rollback t").exits(3);
    w
}

#[test]
fn it_offers_the_earlier_text_through_upgrades_until_it_is_resolved() {
    let w = after_rollback();
    assert_output!(w.run("conflicts t"), @r"
    exit: 0
    --- stdout
    t: 1 conflict

    conflict  a.md#a  (changed on both sides)
      left by a rollback: the target is what you had before
      live, against installed:
      - shipped
      + later
      target, against installed:
      - shipped
      + precious
      agent resolve t --take-target a.md#a

    In place of --take-target: --keep-local, --value V or --edit.
    ");
    w.write("bundles/t/a.md", "# A\n\nshipped\n\n# B\n\nnewer\n");
    assert_eq!(addresses(&w.agent("upgrade t", 3), "conflict"), ["a.md#a"]);
    assert_eq!(w.drift("t"), "conflict");

    w.ok("resolve t a.md#a --take-target");
    assert_eq!(w.read(LIVE), "# A\n\nprecious\n\n# B\n\nnewer\n");
    assert_eq!(w.drift("t"), "local");
    w.ok("rollback t");
    assert_eq!(w.drift("t"), "conflict");
    w.ok("resolve t --all --keep-local");
    assert_eq!(w.agent("upgrade t", 0)["drift"], "local");
    assert!(w.read(LIVE).contains("later"));
}

#[test]
fn it_outlasts_the_history_and_a_change_of_its_address() {
    let w = after_rollback();
    w.write("home/config.yaml", "history: {keep: 1}\n");
    for text in ["one", "two"] {
        w.ok(&format!("set t a.md#b {text}"));
    }
    w.ok("doctor --repair");
    w.write(LIVE, w.read(LIVE).replace("# A", "# A\n\nzero\n\n# A"));
    w.ok("conflicts t").prints("precious");
}

#[test]
fn it_is_settled_together_with_a_conflict_of_the_bundles_in_the_same_file() {
    let w = after_rollback();
    w.ok("set t a.md#b mine");
    w.write("bundles/t/a.md", "# A\n\nshipped\n\n# B\n\ntheirs\n");
    assert_eq!(
        addresses(&w.agent("upgrade t", 3), "conflict"),
        ["a.md#a", "a.md#b"]
    );
    w.ok("resolve t --all --take-target");
    assert_eq!(w.read(LIVE), "# A\n\nprecious\n\n# B\n\ntheirs\n");
    assert_eq!(w.agent("upgrade t", 0)["changed"], false);
}

#[test]
fn it_closes_when_the_earlier_text_is_back_or_the_field_is_reset() {
    for (command, drift) in [("set t a.md#a precious", "local"), ("reset t a.md", "none")] {
        let w = after_rollback();
        w.ok(command);
        assert_eq!(w.drift("t"), drift);
        w.ok("set t a.md#a another");
        assert_eq!(w.drift("t"), "local");
    }
}
