//! The library, as a host program uses it.

use agent_bundles::{Choice, Class, Drift, ErrorKind, Home, Sides, merge_file};
use serde_json::json;

use crate::support::{CONFIG, World};

fn installed() -> (World, Home) {
    let world = World::new();
    world.ship(json!({"turns": 1, "tone": "dry"}));
    let home = Home::at(world.path("home")).unwrap();
    home.install(world.path("bundles/t").to_str().unwrap())
        .unwrap();
    (world, home)
}

#[test]
fn a_plan_writes_nothing_and_applying_it_keeps_a_conflict_open() {
    let (world, home) = installed();
    world.edit(json!({"turns": 2, "tone": "dry"}));
    world.ship(json!({"turns": 3, "tone": "warm"}));
    let plan = home.plan("t").unwrap();
    let mut changes: Vec<_> = plan
        .changes()
        .iter()
        .map(|change| (change.class(), change.address()))
        .collect();
    changes.sort();
    assert_eq!(
        changes,
        [
            (Class::CleanApply, format!("{CONFIG}tone")),
            (Class::Conflict, format!("{CONFIG}turns"))
        ]
    );
    assert_eq!(world.config()["tone"], "dry");

    assert_eq!(home.apply(&plan).unwrap().drift(), Drift::Conflict);
    assert_eq!(world.config(), json!({"turns": 2, "tone": "warm"}));
    world.ok("resolve t --all --take-target");
    assert_eq!(home.plan("t").unwrap().drift(), Drift::None);
}

#[test]
fn a_plan_that_is_out_of_date_is_refused() {
    let (world, home) = installed();
    world.ship(json!({"turns": 2, "tone": "dry"}));
    let plan = home.plan("t").unwrap();
    world.ship(json!({"turns": 3, "tone": "dry"}));
    assert!(home.apply(&plan).is_err());
    assert_eq!(world.config()["turns"], 1);
}

#[test]
fn a_drop_in_file_that_cannot_be_read_is_a_warning() {
    let (world, home) = installed();
    world.write("home/registry.d/shop.json", "{");
    let plan = home.plan("t").unwrap();
    assert!(
        plan.warnings()
            .iter()
            .any(|warning| warning.contains("shop.json")),
        "{plan:?}"
    );
}

#[test]
fn the_deepest_nesting_is_merged_whatever_the_stack_of_the_calling_thread() {
    let nested = |a: u8, b: u8| {
        format!(
            "{}{{\"a\": {a}, \"b\": {b}}}{}",
            "{\"k\": ".repeat(120),
            "}".repeat(120)
        )
    };
    let (world, home) = installed();
    let work = || {
        let [installed, live, target] = [nested(0, 0), nested(1, 0), nested(0, 1)];
        let sides = Sides {
            installed: installed.as_bytes(),
            live: live.as_bytes(),
            target: target.as_bytes(),
        };
        assert_eq!(
            merge_file("deep.yaml", sides).unwrap().live,
            nested(1, 1).as_bytes()
        );

        let files = ["one.json", "two.yaml", "three.json"];
        files
            .iter()
            .for_each(|file| world.write(&format!("bundles/t/{file}"), &installed));
        home.apply(&home.plan("t").unwrap()).unwrap();
        files
            .iter()
            .for_each(|file| world.write(&format!("bundles/t/{file}"), &target));
        files
            .iter()
            .for_each(|file| world.write(&format!("home/agents/t/{file}"), &live));
        home.apply(&home.plan("t").unwrap()).unwrap();
    };
    std::thread::scope(|scope| {
        drop(
            std::thread::Builder::new()
                .stack_size(256 << 10)
                .spawn_scoped(scope, work),
        )
    });
    assert_eq!(world.read("home/agents/t/two.yaml"), nested(1, 1));
}

#[test]
fn a_host_can_set_resolve_and_roll_back() {
    let (world, home) = installed();
    let turns = format!("{CONFIG}turns");
    assert_eq!(home.set("t", &turns, "2").unwrap().drift(), Drift::Local);
    world.ship(json!({"turns": 3, "tone": "warm"}));
    home.apply(&home.plan("t").unwrap()).unwrap();

    let resolved = home.resolve("t", &turns, Choice::Value("5")).unwrap();
    assert_eq!(resolved.drift(), Drift::Local);
    assert_eq!(world.config(), json!({"turns": 5, "tone": "warm"}));
    assert_eq!(home.rollback("t").unwrap().drift(), Drift::Conflict);
    assert_eq!(world.config(), json!({"turns": 2, "tone": "warm"}));
    home.resolve("t", "manifest.json", Choice::TakeTarget)
        .unwrap();
    assert_eq!(world.config(), json!({"turns": 3, "tone": "warm"}));
}

#[test]
fn an_error_has_a_kind_and_keeps_its_cause() {
    let (world, home) = installed();
    assert_eq!(home.plan("other").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(
        home.set("t", "a:b..c", "1").unwrap_err().kind(),
        ErrorKind::Usage
    );

    world.ship(json!({"turns": 2}));
    let plan = home.plan("t").unwrap();
    world.ship(json!({"turns": 3}));
    assert_eq!(home.apply(&plan).unwrap_err().kind(), ErrorKind::Stale);

    let error = home
        .install(world.path("nowhere").to_str().unwrap())
        .unwrap_err();
    let cause =
        std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    assert_eq!(
        cause.map(std::io::Error::kind),
        Some(std::io::ErrorKind::NotFound)
    );
}
