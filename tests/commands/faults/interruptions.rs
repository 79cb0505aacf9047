//! What happens while a run stands in the middle of its work: signals, saves, readers and other writers.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use super::probe::{CRASHED, Paused, faulty, wait_until};
use super::scenes::{self, SETTINGS, edit};
use super::state::{State, assert_tidy, ledger};
use crate::support::{Run, addresses, tree};

#[test]
fn a_signal_ends_a_run_only_when_it_is_wholly_old_or_wholly_new() {
    let scene = scenes::upgrade();
    for signal in [Signal::INT, Signal::TERM] {
        for when in [
            "ledger-intend",
            "create",
            "ledger-commit",
            "remove",
            "rename",
            "link",
            "ledger-finish",
        ] {
            scene.rewind();
            let paused = Paused::at(&scene.world, scene.line, when);
            kill_process(Pid::from_child(&paused.child), signal).unwrap();
            let status = paused.resume().status;
            let state = State::of(&scene.world);
            assert!(
                state == scene.new || state == scene.old,
                "{when}: {state:#?}"
            );
            // A run that has finished before it sees the signal may say so.
            assert!(
                status.signal() == Some(signal.as_raw())
                    || (status.success() && state == scene.new),
                "{status}"
            );
            assert_tidy(&scene.world);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hangup_does_not_end_a_run_under_nohup() {
    let scene = scenes::upgrade();
    let mut nohup = scene.world.program("nohup");
    nohup.args([crate::support::BINARY, "upgrade", "t"]);
    let paused = Paused::start(&scene.world, nohup, "ledger-intend");
    kill_process(Pid::from_child(&paused.child), Signal::HUP).unwrap();
    Run::from(paused.resume()).exits(0);
    assert_eq!(State::of(&scene.world), scene.new);
}

#[test]
fn a_killed_run_leaves_no_lock_and_the_next_needs_no_help() {
    let scene = scenes::upgrade();
    let mut paused = Paused::at(&scene.world, scene.line, "rename");
    paused.child.kill().unwrap();
    assert_eq!(paused.resume().status.signal(), Some(9));
    let run = scene.world.ok("upgrade --all").says("interrupted upgrade");
    assert!(!run.stderr.contains("waiting"));
    assert_eq!(State::of(&scene.world), scene.new);
}

#[test]
fn a_save_between_plan_and_write_is_merged() {
    let scene = scenes::upgrade();
    for when in [
        "ledger-intend",
        "create",
        "ledger-pack",
        "ledger-commit",
        "remove",
        "rename",
    ] {
        scene.rewind();
        let paused = Paused::at(&scene.world, scene.line, when);
        edit(&scene.world, "later: 0", "later: 1");
        Run::from(paused.resume()).exits(0);
        assert_eq!(
            scene.world.read(SETTINGS),
            "theirs: 2\nmine: 1\nlater: 1\n",
            "{when}"
        );
        assert_tidy(&scene.world);
    }
}

#[test]
fn a_save_that_clashes_with_the_plan_is_kept_and_becomes_a_conflict() {
    let scene = scenes::upgrade();
    // Before the commit the run plans again. After it, the run leaves the file and says that it did not finish.
    for (when, code) in [("create", 3), ("ledger-commit", 1)] {
        scene.rewind();
        let paused = Paused::at(&scene.world, scene.line, when);
        edit(&scene.world, "theirs: 1", "theirs: 7");
        Run::from(paused.resume()).exits(code);
        assert_eq!(
            addresses(&scene.world.agent("upgrade t", 3), "conflict"),
            ["settings.yaml:theirs"]
        );
        assert_eq!(scene.world.read(SETTINGS), "theirs: 7\nmine: 1\nlater: 0\n");
        assert_tidy(&scene.world);
    }
}

#[test]
fn a_link_swapped_in_for_a_folder_between_plan_and_write_is_not_followed() {
    let scene = scenes::upgrade();
    let world = &scene.world;
    world.write("elsewhere/dropped.txt", "dropped\n");
    let before = tree(&world.path("elsewhere"));
    for when in ["create", "ledger-commit"] {
        scene.rewind();
        let paused = Paused::at(world, scene.line, when);
        fs::remove_dir_all(world.path("home/agents/t/old")).unwrap();
        for folder in ["old", "new"] {
            std::os::unix::fs::symlink(world.path("elsewhere"), world.live("t").join(folder))
                .unwrap();
        }
        assert!(!paused.resume().status.success());
        assert_eq!(tree(&world.path("elsewhere")), before, "{when}");
    }
}

#[test]
fn readers_do_not_wait_for_a_writer() {
    let scene = scenes::upgrade();
    let world = &scene.world;
    let mut paused = Paused::at(world, scene.line, "ledger-commit");
    let writing = ledger(world);
    writing.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.ok("status t").says("in the middle of its upgrade");
    for line in [
        "diff t",
        "list",
        "history t",
        "conflicts",
        "get t settings.yaml:mine",
        "upgrade t --dry-run",
        "doctor",
    ] {
        assert!(!world.ok(line).stderr.contains("waiting"), "{line}");
    }
    assert!(paused.child.try_wait().unwrap().is_none());
    drop(writing);
    Run::from(paused.resume()).exits(0);
}

#[test]
fn a_second_writer_says_that_it_waits_and_then_finds_the_work_done() {
    let scene = scenes::upgrade();
    let world = &scene.world;
    let first = Paused::at(world, scene.line, "rename");
    let mut second = world.command(scene.line);
    second
        .stdout(std::process::Stdio::null())
        .stderr(fs::File::create(world.path("said")).unwrap());
    let mut second = second.spawn().unwrap();
    wait_until("it says so", || {
        world
            .read("said")
            .contains("waiting for another process that is using agent `t`")
    });
    Run::from(first.resume()).exits(0);
    assert!(second.wait().unwrap().success());
    assert_eq!(State::of(world), scene.new);
}

#[test]
fn status_and_doctor_report_an_interrupted_operation_and_leave_it_alone() {
    for scene in [scenes::upgrade(), scenes::install()] {
        for when in ["ledger-commit", "ledger-finish"] {
            scene.rewind();
            faulty(&scene.world, scene.line, &format!("crash:{when}")).exits(CRASHED);
            let crashed = State::of(&scene.world);
            scene
                .world
                .run("status --exit-code")
                .exits(3)
                .says("was interrupted");
            scene.world.run("doctor").exits(3).prints("was interrupted");
            assert_eq!(State::of(&scene.world), crashed);
        }
    }
}

#[test]
fn upgrades_that_keep_failing_do_not_fill_the_ledger() {
    let world = scenes::behind();
    world.write("bundles/t/large", super::state::noise(0, 200_000));
    for _ in 0..12 {
        faulty(&world, "upgrade t", "fail:ledger-commit").exits(1);
    }
    let size = world.path(super::state::LEDGER).metadata().unwrap().len();
    assert!(size < 600_000, "{size}");
}
