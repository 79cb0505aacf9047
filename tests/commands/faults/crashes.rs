//! A fault at every durable operation in turn: after the next run the agent is wholly old or wholly new.

use super::probe::{CRASHED, faulty, traced};
use super::scenes::{self, Scene};
use super::state::{LOCK, State, assert_tidy, live_files, lock};

/// Even before recovery, no live file is half written or holds anything but its old or new content.
fn assert_each_file_is_whole(scene: &Scene) {
    assert!([&scene.old.lock, &scene.new.lock].contains(&&lock(&scene.world)));
    let files = live_files(&scene.world);
    for (path, content) in files
        .iter()
        .filter(|(path, _)| !path.contains(".agent-bundles-"))
    {
        assert!(
            [&scene.old, &scene.new]
                .iter()
                .any(|state| state.files.get(path) == Some(content)),
            "{path}"
        );
    }
    let kept = scene
        .old
        .files
        .keys()
        .filter(|path| scene.new.files.contains_key(*path));
    kept.for_each(|path| assert!(files.contains_key(path), "{path} is gone"));
}

/// `doctor --repair` recovers, starts nothing new, and checks all stored content.
fn settle(scene: &Scene) -> State {
    scene.world.ok("doctor --repair");
    assert_tidy(&scene.world);
    State::of(&scene.world)
}

fn at_every_point(scene: &Scene, action: &str, check: impl Fn(usize, crate::support::Run)) {
    for point in scene.points() {
        println!("{action}:{point}, {:?}", scene.events[point - 1]);
        scene.rewind();
        let run = faulty(&scene.world, scene.line, &format!("{action}:{point}"));
        assert_each_file_is_whole(scene);
        check(point, run);
    }
}

fn crash_everywhere(scene: Scene) {
    let commit = scene.point("ledger-commit");
    at_every_point(&scene, "crash", |point, run| {
        run.exits(CRASHED);
        assert_eq!(
            &settle(&scene),
            if point <= commit {
                &scene.old
            } else {
                &scene.new
            }
        );
    });
}

/// The operator's natural answer to a failure is the same command again, which must not do anything twice.
fn fail_everywhere(scene: Scene, action: &str) {
    let commit = scene.point("ledger-commit");
    at_every_point(&scene, action, |point, run| {
        // Only tidying up may fail without a word.
        if run.code == Some(0) {
            settle(&scene);
        } else {
            let run = run.exits(1).says(if action == "full" {
                "free some disk space"
            } else {
                "injected fault"
            });
            if point > commit {
                run.says("the next run will finish it");
            } else if action == "fail" {
                assert_eq!(State::of(&scene.world), scene.old);
            }
            scene.world.ok(scene.line);
        }
        assert_eq!(State::of(&scene.world), scene.new);
        assert_tidy(&scene.world);
    });
}

/// Crashes the operation just before and just after its commit, then breaks the recovery at every point.
fn break_recovery_everywhere(scene: Scene) {
    let (world, commit) = (&scene.world, scene.point("ledger-commit"));
    for (first, expected) in [(commit, &scene.old), (commit + 1, &scene.new)] {
        let crash = || {
            scene.rewind();
            faulty(world, scene.line, &format!("crash:{first}")).exits(CRASHED);
        };
        crash();
        let recovery = traced(world, "doctor --repair");
        for (point, event) in recovery.iter().enumerate() {
            println!("crash:{first}, then at {event:?}");
            crash();
            let point = point + 1;
            faulty(world, "doctor --repair", &format!("crash:{point}")).exits(CRASHED);
            assert_each_file_is_whole(&scene);
            assert_eq!(&settle(&scene), expected);
        }
    }
}

macro_rules! sweeps {
    ($($scene:ident),*) => {$(
        mod $scene {
            use super::*;

            #[test]
            fn a_crash_anywhere_leaves_it_wholly_old_or_wholly_new() {
                crash_everywhere(scenes::$scene());
            }

            #[test]
            fn a_failure_anywhere_is_reported_and_a_retry_does_it_once() {
                fail_everywhere(scenes::$scene(), "fail");
            }

            #[test]
            fn a_crash_anywhere_in_recovery_is_recovered_from() {
                break_recovery_everywhere(scenes::$scene());
            }
        }
    )*};
}

sweeps!(
    install,
    install_archive,
    upgrade,
    resolve,
    rollback,
    uninstall,
    reinstate,
    purge,
    one_file_install,
    one_file_upgrade,
    one_file_purge,
    project_install,
    project_upgrade
);

#[test]
fn a_disk_that_fills_anywhere_in_an_upgrade_costs_only_a_retry() {
    fail_everywhere(scenes::upgrade(), "full");
}

#[test]
fn a_failure_anywhere_in_recovery_is_reported_and_recovered_from() {
    let scene = scenes::upgrade();
    let (world, crash) = (
        &scene.world,
        format!("crash:{}", scene.point("ledger-commit") + 1),
    );
    faulty(world, scene.line, &crash);
    for (index, event) in traced(world, "doctor --repair").iter().enumerate() {
        scene.rewind();
        faulty(world, scene.line, &crash);
        let run = faulty(world, "doctor --repair", &format!("fail:{}", index + 1));
        if event.name != "rmdir" {
            run.exits(3).prints("injected fault");
        }
        assert_eq!(settle(&scene), scene.new, "{event:?}");
    }
}

#[test]
fn a_copy_of_a_home_recovers_its_own_files_and_not_the_originals() {
    let scene = scenes::upgrade();
    let world = &scene.world;
    faulty(
        world,
        scene.line,
        &format!("crash:{}", scene.point("ledger-commit") + 1),
    );
    let crashed = State::of(world);
    scenes::copy(&world.path("home"), &world.path("copy"));
    crate::support::Run::of(
        world
            .command("doctor --repair")
            .env("AGENT_BUNDLES_HOME", world.path("copy")),
    )
    .exits(0);
    assert_eq!(State::of(world), crashed);
    assert_eq!(
        crate::support::tree(&world.path("copy/agents")),
        scene.new.files
    );
}

#[test]
fn recovery_gives_way_to_a_lock_that_git_has_brought_since() {
    let scene = scenes::project_upgrade();
    let world = &scene.world;
    let crash = format!("crash:{}", scene.point("ledger-commit") + 1);
    faulty(world, scene.line, &crash).exits(CRASHED);
    let old = scene.old.lock.as_ref().unwrap();
    let without_agents = format!("{}# End of the lock.\n", &old[..old.find("  t:").unwrap()]);
    world.write(LOCK, &without_agents);
    let settled = settle(&scene);
    assert_eq!(settled.lock, Some(without_agents));
    assert_eq!(settled.files, scene.old.files);
}
