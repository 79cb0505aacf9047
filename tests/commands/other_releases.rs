//! A release that comes into live by another way is no edit, and a person's return to an older value is one.

use crate::projects::team::source;
use crate::support::{Run, World, addresses};

const LIVE: &str = "home/agents/pdf/c.yaml";

fn settings(values: [u8; 4]) -> String {
    let [a, b, c, d] = values;
    format!("a: {a}\nb: {b}\nc: {c}\nd: {d}\n")
}

fn release(world: &World, values: [u8; 4]) {
    let manifest = "---\nname: pdf\ndescription: Does things.\n---\nIt never changes.\n";
    world.commit(
        "remotes/skills",
        &[
            ("pdf/SKILL.md", manifest),
            ("pdf/c.yaml", &settings(values)),
        ],
    );
}

fn installed() -> World {
    let world = World::with_remotes();
    release(&world, [1; 4]);
    world.ok(&format!("install {}", source("pdf")));
    world
}

#[test]
fn a_later_release_is_no_edit_and_what_is_left_over_is() {
    let world = installed();
    release(&world, [2, 2, 1, 1]);
    world.write(LIVE, settings([2, 2, 1, 9]));
    release(&world, [3, 1, 1, 1]);
    world
        .ok("diff pdf --explain")
        .prints("found: the later release");
    assert_eq!(world.agent("upgrade pdf", 0)["drift"], "local");
    assert_eq!(world.read(LIVE), settings([3, 1, 1, 9]));
}

#[test]
fn an_edit_that_one_change_of_a_later_release_happens_to_equal_stays_an_edit() {
    let world = installed();
    release(&world, [2, 2, 1, 1]);
    world.write(LIVE, settings([2, 1, 1, 1]));
    release(&world, [3, 2, 1, 1]);
    assert_eq!(
        addresses(&world.agent("upgrade pdf", 3), "conflict"),
        ["c.yaml:a"]
    );
    assert_eq!(world.read(LIVE), settings([2, 2, 1, 1]));
}

#[test]
fn a_value_that_another_machine_set_back_is_asked_about() {
    let world = installed();
    release(&world, [2; 4]);
    world.write(LIVE, settings([2, 2, 2, 1]));
    assert_eq!(
        addresses(&world.agent("upgrade pdf", 3), "conflict"),
        ["c.yaml:d"]
    );
    assert_eq!(world.read(LIVE), settings([2, 2, 2, 1]));
}

#[test]
fn a_new_file_that_another_machine_deleted_is_asked_about() {
    let world = installed();
    world.write("remotes/skills/pdf/hook.sh", "true\n");
    release(&world, [2; 4]);
    world.write(LIVE, settings([2; 4]));
    assert_eq!(
        addresses(&world.agent("upgrade pdf", 3), "conflict"),
        ["hook.sh"]
    );
    world.ok("resolve pdf --all --keep-local");
    assert_eq!(world.agent("upgrade pdf", 0)["drift"], "local");
    assert!(!world.live("pdf").join("hook.sh").exists());
}

#[test]
fn a_removed_file_that_a_backup_brings_back_is_asked_about_once() {
    for (verdict, stays) in [("--take-target", false), ("--keep-local", true)] {
        let world = World::with_remotes();
        world.write("remotes/skills/pdf/hook.sh", "true\n");
        release(&world, [1; 4]);
        world.ok(&format!("install {}", source("pdf")));
        world.remove("remotes/skills/pdf/hook.sh");
        release(&world, [2, 1, 1, 1]);
        world.ok("upgrade pdf");
        world.write(LIVE, settings([1; 4]));
        world.write("home/agents/pdf/hook.sh", "true\n");
        assert_eq!(
            addresses(&world.agent("upgrade pdf", 3), "conflict"),
            ["c.yaml:a", "hook.sh"]
        );
        world.ok(&format!("resolve pdf --all {verdict}"));
        for _ in 0..2 {
            world.ok("upgrade pdf");
        }
        assert_eq!(world.live("pdf").join("hook.sh").exists(), stays);
    }
}

#[test]
fn a_person_who_sets_a_value_back_keeps_it() {
    // The whole release is back by a command of ours, and only part of it by hand.
    for (second, is_by_hand) in [([2, 1, 1, 1], false), ([2, 2, 1, 1], true)] {
        let world = installed();
        release(&world, second);
        world.ok("upgrade pdf");
        match is_by_hand {
            true => world.write(LIVE, settings([1, 2, 1, 1])),
            false => drop(world.ok("set pdf c.yaml:a 1")),
        }
        assert_eq!(world.agent("upgrade pdf", 0)["drift"], "local");
        assert!(world.read(LIVE).starts_with("a: 1\n"));
    }
}

#[test]
fn an_earlier_release_that_is_back_whole_is_asked_about_each_time_that_it_comes() {
    let world = installed();
    release(&world, [2, 2, 1, 1]);
    world.ok("upgrade pdf");
    for (verdict, left) in [
        ("--take-target", [2, 2, 1, 9]),
        ("--keep-local", [1, 1, 1, 9]),
    ] {
        world.write(LIVE, settings([1, 1, 1, 9]));
        let asked = world.agent("upgrade pdf", 3);
        assert_eq!(addresses(&asked, "conflict"), ["c.yaml:a", "c.yaml:b"]);
        assert_eq!(asked["changes"][0]["reason"], "older-release");
        world.ok(&format!("resolve pdf --all {verdict}"));
        assert_eq!(world.agent("upgrade pdf", 0)["drift"], "local");
        assert_eq!(world.read(LIVE), settings(left));
    }
}

#[test]
fn no_history_is_searched_while_live_is_unchanged() {
    let world = installed();
    world.write(LIVE, settings([1, 1, 1, 9]));
    let searches = |line: &str| {
        let log = Run::of(world.command(line).env("GIT_TRACE", world.path("git.log")));
        assert_eq!(log.code, Some(0));
        let log = world.read("git.log");
        world.remove("git.log");
        log.contains("git log ")
    };
    release(&world, [2, 1, 1, 1]);
    assert!(searches("diff pdf"));
    assert!(!searches("upgrade pdf"));
    release(&world, [3, 1, 1, 1]);
    assert!(!searches("upgrade pdf"));
}

#[test]
fn a_release_that_its_author_has_taken_back_is_no_edit() {
    let world = installed();
    release(&world, [2, 2, 1, 1]);
    world.write(LIVE, settings([2, 2, 1, 1]));
    release(&world, [1; 4]);
    assert_eq!(world.agent("upgrade pdf", 0)["drift"], "none");
    assert_eq!(world.read(LIVE), settings([1; 4]));
}

#[test]
fn a_release_that_was_noted_on_an_old_answer_is_no_lost_override() {
    for own in [1, 9] {
        let world = installed();
        for values in [[2, 2, 1], [1, 3, 1], [4, 1, 1]] {
            let [a, b, c] = values;
            release(&world, [a, b, c, 1]);
            world.write(LIVE, settings([a, b, c, own]));
            world.ok("status");
        }
        world.ok("upgrade pdf");
        assert_eq!(world.ok("status --exit-code").stderr, "");
        assert_eq!(world.read(LIVE), settings([4, 1, 1, own]));
    }
}

#[test]
fn a_deletion_is_not_taken_for_a_release_from_before_the_install() {
    let world = World::with_remotes();
    release(&world, [1; 4]);
    world.commit("remotes/skills", &[("pdf/notes.txt", "notes\n")]);
    world.ok(&format!("install {}", source("pdf")));
    world.remove("home/agents/pdf/notes.txt");
    release(&world, [2, 1, 1, 1]);
    assert_eq!(world.agent("upgrade pdf", 0)["drift"], "local");
}
