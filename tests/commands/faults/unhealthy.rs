//! A fault at every durable operation of an unhealthy upgrade and its rollback: the next run ends at the old release.

use super::probe::{CRASHED, Event, faulty, traced_to_failure};
use super::scenes::{self, Scene};
use super::state::{State, assert_tidy};

/// The runtime is the file `running`, and no release is healthy.
const CONFIG: &str = "reload: {command: [cp, '{path}/settings.yaml', home/running]}
health: {command: ['false'], timeout: 1ms}
";

fn scene() -> Scene {
    let world = scenes::behind();
    world.write("home/config.yaml", CONFIG);
    let old = State::of(&world);
    scenes::copy(&world.path("home"), &world.path("saved"));
    let events = traced_to_failure(&world, "upgrade t");
    let new = State::of(&world);
    assert_eq!((&new.files, &new.links), (&old.files, &old.links));
    Scene {
        world,
        line: "upgrade t",
        old,
        new,
        events,
    }
}

/// The next run exits 1 if it has to judge the release, and 3 if that is done.
fn assert_next_run_ends_at_the_old_release(scene: &Scene) {
    let run = scene.world.run(scene.line);
    assert!(matches!(run.code, Some(1 | 3)), "{run:?}");
    assert_eq!(State::of(&scene.world), scene.new);
    assert_eq!(
        scene.world.read("home/running"),
        scene.old.files["t/settings.yaml"]
    );
    assert_tidy(&scene.world);
}

#[test]
fn a_crash_anywhere_skips_neither_the_health_check_nor_the_rollback() {
    let scene = scene();
    for point in scene.points() {
        println!("crash:{point}, {:?}", scene.events[point - 1]);
        scene.rewind();
        faulty(&scene.world, scene.line, &format!("crash:{point}")).exits(CRASHED);
        assert_next_run_ends_at_the_old_release(&scene);
    }
}

#[test]
fn a_failure_anywhere_in_the_rollback_says_truly_what_is_live() {
    let scene = scene();
    let is_start = |event: &Event| event.name == "ledger-intend";
    let start = scene.events.iter().rposition(is_start).unwrap() + 1;
    let mut said_still_live = 0;
    for point in start..=scene.events.len() {
        println!("fail:{point}, {:?}", scene.events[point - 1]);
        scene.rewind();
        let run = faulty(&scene.world, scene.line, &format!("fail:{point}")).exits(1);
        let files = State::of(&scene.world).files;
        if run.stderr.contains("the unhealthy release is still live") {
            assert!(files["t/settings.yaml"].starts_with("theirs: 2"));
            said_still_live += 1;
        } else if run.stderr.contains("was rolled back") {
            assert_eq!(files, scene.old.files);
        } else {
            run.says("some files may be of each release");
        }
        assert_next_run_ends_at_the_old_release(&scene);
    }
    assert!(said_still_live > 0);
}
