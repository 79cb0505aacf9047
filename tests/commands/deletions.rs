//! An operator's deletion outlives the bundle's.

use crate::policy::diverged;
use crate::support::{World, addresses};

/// The operator and then the bundle have gone from `whole` to `without`.
fn deleted_by_both(file: &str, whole: &str, without: &str) -> World {
    let w = diverged("", file, [whole, without, without]);
    assert_eq!(w.agent("upgrade t", 0)["drift"], "none");
    w
}

#[test]
fn what_is_shipped_again_stays_away_until_it_is_reset() {
    for (file, whole, without, address) in [
        (
            "a.yaml",
            "a: 1\nm:\n  k: 1\n  shell: true\n",
            "a: 1\nm:\n  k: 1\n",
            "a.yaml:m.shell",
        ),
        (
            "a.yaml",
            "l:\n- id: a\n- id: b\n",
            "l:\n- id: a\n",
            "a.yaml:l.b",
        ),
        ("a.yaml", "l:\n- Read\n- Bash\n", "l:\n- Read\n", "a.yaml:l"),
        ("a.md", "# A\n\na\n\n# B\n\nb\n", "# A\n\na\n", "a.md#b"),
        (
            "a.md",
            "---\ntools: Read, Bash\n---\n",
            "---\ntools: Read\n---\n",
            "a.md:tools",
        ),
    ] {
        let w = deleted_by_both(file, whole, without);
        let live = format!("home/agents/t/{file}");
        w.write(&format!("bundles/t/{file}"), whole);
        for _ in 0..2 {
            assert_eq!(
                addresses(&w.agent("upgrade t", 0), "preserve-local"),
                [address]
            );
            assert_eq!(w.read(&live), without);
        }
        w.ok(&format!("reset t {address}"));
        assert_eq!(w.read(&live), whole);
    }
}

#[test]
fn what_is_shipped_again_with_another_value_is_a_conflict() {
    for (way, live) in [
        ("--take-target", "a: 1\nb: 2\n"),
        ("--keep-local", "a: 1\n"),
    ] {
        let w = deleted_by_both("a.yaml", "a: 1\nb: 1\n", "a: 1\n");
        w.write("bundles/t/a.yaml", "a: 1\nb: 2\n");
        for _ in 0..2 {
            assert_eq!(
                addresses(&w.agent("upgrade t", 3), "conflict"),
                ["a.yaml:b"]
            );
        }
        w.ok(&format!("resolve t a.yaml:b {way}"));
        w.ok("upgrade t");
        assert_eq!(w.read("home/agents/t/a.yaml"), live);
    }
}

#[test]
fn a_deleted_file_stays_away_through_a_release_that_lacks_it() {
    let w = diverged("", "hook.sh", ["run\n"; 3]);
    for path in ["home/agents/t/hook.sh", "bundles/t/hook.sh"] {
        std::fs::remove_file(w.path(path)).unwrap();
    }
    w.ok("upgrade t");
    w.write("bundles/t/hook.sh", "run more\n");
    assert_eq!(addresses(&w.agent("diff t", 0), "conflict"), ["hook.sh"]);
    w.write("bundles/t/hook.sh", "run\n");
    assert_eq!(w.agent("upgrade t", 0)["drift"], "local");
    assert!(!w.live("t").join("hook.sh").exists());
}

#[test]
fn a_field_that_the_operator_adds_again_is_theirs() {
    let w = deleted_by_both("a.yaml", "a: 1\nb: 1\n", "a: 1\n");
    w.ok("set t a.yaml:b 1");
    assert_eq!(
        addresses(&w.agent("upgrade t", 0), "preserve-local"),
        ["a.yaml:b"]
    );
}

#[test]
fn copying_the_bundles_rename_by_hand_deletes_nothing() {
    let w = deleted_by_both("a.yaml", "old: 1\n", "new: 1\n");
    w.write("bundles/t/a.yaml", "old: 1\n");
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/a.yaml"), "old: 1\n");
}

#[test]
fn a_reset_of_the_agent_forgets_deletions() {
    let w = deleted_by_both("a.yaml", "a: 1\nb: 1\n", "a: 1\n");
    w.ok("reset t --yes");
    w.write("bundles/t/a.yaml", "a: 1\nb: 1\n");
    assert_eq!(w.agent("upgrade t", 0)["drift"], "none");
}
