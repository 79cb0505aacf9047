//! Eight processes at once, as when several deploys meet.

use std::process::Stdio;

use serde_json::json;

use super::state::{State, assert_tidy};
use crate::support::{CONFIG, Run, World};

fn together(world: &World, line: impl Fn(usize) -> String) -> Vec<Run> {
    let start = |number| {
        world
            .command(&line(number))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (0..8).map(start).collect();
    children
        .into_iter()
        .map(|child| child.wait_with_output().unwrap().into())
        .collect()
}

fn all_succeed(world: &World, line: impl Fn(usize) -> String) {
    together(world, line)
        .into_iter()
        .for_each(|run| drop(run.exits(0)));
}

#[test]
fn eight_installs_into_a_new_home_install_once() {
    let world = World::new();
    world.ship(json!({"k": 1}));
    let (won, lost): (Vec<Run>, _) = together(&world, |_| "install bundles/t".into())
        .into_iter()
        .partition(|run| run.code == Some(0));
    assert_eq!(won.len(), 1, "{lost:#?}");
    lost.into_iter()
        .for_each(|run| drop(run.exits(1).says("already installed")));
    assert_eq!(State::of(&world).history.len(), 1);
    assert_tidy(&world);
}

#[test]
fn eight_installs_into_one_directory_leave_it_to_one_agent() {
    let world = World::new();
    world.ship(json!({"k": 1}));
    std::fs::create_dir(world.path("place")).unwrap();
    let runs = together(&world, |number| {
        format!("install bundles/t --slug a{number} --into place")
    });
    assert_eq!(
        runs.iter().filter(|run| run.code == Some(0)).count(),
        1,
        "{runs:#?}"
    );
    assert_eq!(State::of(&world).records.len(), 1);
    assert_tidy(&world);
}

#[test]
fn eight_writers_of_one_agent_lose_no_change_and_upgrade_once() {
    let world = World::new();
    world.ship(json!({"k": 1}));
    world.ok("install bundles/t");
    world.ship(json!({"k": 2}));
    all_succeed(&world, |number| {
        if number % 2 == 0 {
            "upgrade t".into()
        } else {
            format!("set t {CONFIG}n{number} 1")
        }
    });
    assert_eq!(
        world.config(),
        json!({"k": 2, "n1": 1, "n3": 1, "n5": 1, "n7": 1})
    );
    assert_eq!(
        State::of(&world)
            .history
            .iter()
            .filter(|entry| entry.contains("upgrade"))
            .count(),
        1
    );
    world.ok("doctor");
}

#[test]
fn eight_deploys_of_many_agents_share_a_cold_cache() {
    let world = World::new();
    let slugs = ["a", "b", "c", "d", "e", "f"];
    let tools = format!(
        "tools:\n  - module: m\n    source: git+file://{}@main\n",
        world.path("module").display()
    );
    for release in ["1", "2"] {
        world.commit("module", &[("code", release)]);
        for slug in slugs {
            world.write(
                &format!("bundles/{slug}/bundle.md"),
                format!("---\nbundle:\n  name: {slug}\n{tools}---\n"),
            );
            world.write(&format!("bundles/{slug}/release"), release);
        }
        world.ok("registry add bundles");
        let _ = std::fs::remove_dir_all(world.path("home/cache"));
        all_succeed(&world, |_| "upgrade --all --install".into());
        for slug in slugs {
            assert_eq!(world.read(&format!("home/agents/{slug}/release")), release);
            assert_eq!(world.read(&format!("home/modules/{slug}/m/code")), release);
        }
    }
    assert_eq!(State::of(&world).history.len(), 2 * slugs.len());
    assert_tidy(&world);
    world.ok("doctor");
}

#[test]
fn cleaning_the_ledger_takes_nothing_from_other_writers_or_readers() {
    let world = World::new();
    world.write("home/config.yaml", "history:\n  keep: 1\n");
    world.ship(json!({}));
    for round in 0..4 {
        world.write("bundles/t/large", super::state::noise(round, 150_000));
        all_succeed(&world, |number| match (round, number) {
            (1.., 6..) => "diff --all".into(),
            _ => format!("upgrade bundles/t --install --slug a{number}"),
        });
    }
    world.ok("doctor");
    world.ok("rollback a0");
    assert!(world.read("home/agents/a0/large") == super::state::noise(2, 150_000));
}
