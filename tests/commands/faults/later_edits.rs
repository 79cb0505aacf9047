//! What the operator does between a crash and its recovery survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::probe::{CRASHED, faulty, traced};
use super::scenes::{self, SETTINGS, Scene, edit};
use super::state::{State, assert_tidy};
use crate::support::{World, addresses, tree};

/// An upgrade that is committed, and has changed no live file yet.
fn just_committed() -> Scene {
    let scene = scenes::upgrade();
    crash_after_commit(&scene);
    scene
}

fn crash_after_commit(scene: &Scene) {
    faulty(
        &scene.world,
        scene.line,
        &format!("crash:{}", scene.point("ledger-commit") + 1),
    )
    .exits(CRASHED);
}

fn edit_after_every_crash(scene: Scene) {
    let world = &scene.world;
    let mut expected = scene.new.files.clone();
    expected
        .entry("t/settings.yaml".into())
        .and_modify(|text| *text = text.replace("later: 0", "later: 1"));
    // Before the commit, recovery only removes staged files: one such point stands for all.
    for point in scene.point("ledger-commit")..=scene.point("ledger-finish") {
        scene.rewind();
        faulty(world, scene.line, &format!("crash:{point}")).exits(CRASHED);
        edit(world, "later: 0", "later: 1");
        world.ok(scene.line);
        let state = State::of(world);
        assert_eq!(
            (&state.files, &state.history),
            (&expected, &scene.new.history),
            "crash:{point}"
        );
        assert_tidy(world);
    }
}

#[test]
fn an_edit_after_any_crash_of_an_upgrade_is_merged() {
    edit_after_every_crash(scenes::upgrade());
}

#[test]
fn an_edit_after_any_crash_of_a_resolve_is_merged() {
    edit_after_every_crash(scenes::resolve());
}

#[test]
fn an_edit_after_any_crash_of_a_rollback_is_merged() {
    edit_after_every_crash(scenes::rollback());
}

#[test]
fn a_file_saved_after_any_crash_of_an_uninstall_stays() {
    let scene = scenes::uninstall();
    for point in scene.points() {
        scene.rewind();
        faulty(&scene.world, scene.line, &format!("crash:{point}")).exits(CRASHED);
        scene
            .world
            .write("home/agents/t/new/deep/added.txt", "mine now\n");
        scene.world.run(scene.line);
        let state = State::of(&scene.world);
        assert_eq!(
            state.files["t/new/deep/added.txt"], "mine now\n",
            "crash:{point}"
        );
        assert_eq!(
            (state.records.len(), state.journals.len()),
            (0, 0),
            "crash:{point}"
        );
    }
}

#[test]
fn a_directory_made_after_an_install_crashed_is_not_replaced() {
    let scene = scenes::install();
    crash_after_commit(&scene);
    scene.world.write("home/agents/t/settings.yaml", "mine\n");
    scene.world.run(scene.line).exits(1).says("adopt");
    assert_eq!(
        tree(&scene.world.live("t")),
        [("settings.yaml".to_owned(), "mine\n".to_owned())].into()
    );
    assert_tidy(&scene.world);
}

#[test]
fn edits_survive_a_second_crash_anywhere_in_their_recovery() {
    let scene = scenes::upgrade();
    let world = &scene.world;
    let crash_and_edit = || {
        scene.rewind();
        crash_after_commit(&scene);
        edit(world, "later: 0", "later: 1");
        world.write("home/agents/t/new/deep/added.txt", "clashes\n");
    };
    crash_and_edit();
    let points = traced(world, "doctor --repair").len();
    let expected = State::of(world);
    assert_eq!(
        expected.files["t/settings.yaml"],
        "theirs: 2\nmine: 1\nlater: 1\n"
    );
    assert_eq!(expected.files["t/new/deep/added.txt"], "clashes\n");
    for point in 1..=points {
        crash_and_edit();
        faulty(world, "doctor --repair", &format!("crash:{point}")).exits(CRASHED);
        world.ok("doctor --repair");
        assert_eq!(State::of(world), expected, "crash:{point}");
    }
}

#[test]
fn an_edit_that_is_taken_back_during_recovery_leaves_no_staged_file() {
    let scene = just_committed();
    let world = &scene.world;
    edit(world, "later: 0", "later: 1");
    faulty(world, "doctor --repair", "crash:write").exits(CRASHED);
    edit(world, "later: 1", "later: 0");
    world.ok("doctor --repair");
    assert_eq!(State::of(world), scene.new);
}

#[test]
fn edits_that_clash_with_an_interrupted_upgrade_become_conflicts() {
    let Scene { world, .. } = just_committed();
    edit(&world, "theirs: 1", "theirs: 7");
    world.write("home/agents/t/old/dropped.txt", "still needed\n");
    world.write("home/agents/t/shape", "still a file\n");
    let conflicts = addresses(&world.agent("upgrade t", 3), "conflict");
    for address in ["old/dropped.txt", "settings.yaml:theirs", "shape"] {
        assert!(
            conflicts.iter().any(|conflict| conflict == address),
            "{conflicts:?}"
        );
    }
    assert_eq!(world.read(SETTINGS), "theirs: 7\nmine: 1\nlater: 0\n");
    assert_eq!(
        world.read("home/agents/t/old/dropped.txt"),
        "still needed\n"
    );
    assert_eq!(world.read("home/agents/t/shape"), "still a file\n");
    assert_tidy(&world);
}

#[test]
fn permissions_tightened_after_a_crash_stay_tight() {
    let scene = just_committed();
    let path = scene.world.path(SETTINGS);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    scene.world.ok("upgrade t");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(State::of(&scene.world), scene.new);
}

#[test]
fn staged_files_that_were_altered_or_deleted_never_reach_live() {
    for is_deleted in [false, true] {
        let scene = just_committed();
        for staged in super::state::litter(&scene.world) {
            if is_deleted {
                fs::remove_file(staged)
            } else {
                fs::write(staged, "altered")
            }
            .unwrap();
        }
        scene.world.run("upgrade t");
        assert_eq!(State::of(&scene.world).files, scene.new.files);
        assert_eq!(scene.world.drift("t"), "local");
    }
}

#[test]
fn a_live_directory_that_is_away_during_recovery_is_still_upgraded_when_it_is_back() {
    for leaves_mount_point in [false, true] {
        let scene = just_committed();
        let (world, live) = (&scene.world, scene.world.live("t"));
        fs::rename(&live, world.path("unmounted")).unwrap();
        if leaves_mount_point {
            fs::create_dir(&live).unwrap();
        }
        world.run("doctor --repair");
        fs::rename(world.path("unmounted"), &live).unwrap();
        assert_eq!(world.drift("t"), "behind");
        world.ok("upgrade t");
        let mut files = State::of(world).files;
        files.retain(|path, _| !path.contains(".agent-bundles-"));
        assert_eq!(files, scene.new.files);
    }
}

#[test]
fn a_link_put_in_place_of_a_folder_after_a_crash_is_not_followed() {
    let Scene { world, .. } = just_committed();
    world.write("elsewhere/dropped.txt", "dropped\n");
    let before = tree(&world.path("elsewhere"));
    fs::remove_dir_all(world.path("home/agents/t/old")).unwrap();
    for folder in ["old", "new"] {
        std::os::unix::fs::symlink(world.path("elsewhere"), world.live("t").join(folder)).unwrap();
    }
    world.run("upgrade t").says("new/deep/added.txt");
    assert_eq!(tree(&world.path("elsewhere")), before);
    assert_tidy(&world);
}

#[test]
fn recovery_merges_a_later_edit_by_the_agents_policy() {
    let world = World::new();
    world.write("home/config.yaml", "policy: {'a.yaml:limits': atomic}\n");
    world.write("plain/a.yaml", "limits:\n  low: 1\n  high: 1\n");
    world.ok("install ./plain --slug t");
    world.write("plain/a.yaml", "limits:\n  low: 2\n  high: 1\n");
    faulty(&world, "upgrade t", "crash:rename").exits(CRASHED);
    let edited = "limits:\n  low: 1\n  high: 9\n";
    world.write("home/agents/t/a.yaml", edited);
    assert_eq!(
        addresses(&world.agent("upgrade t", 3), "conflict"),
        ["a.yaml:limits"]
    );
    assert_eq!(world.read("home/agents/t/a.yaml"), edited);
}
