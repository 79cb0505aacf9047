//! What a merge never does to a list, for seeded edits that add, remove, move, repeat and adopt items.
//!
//! `MERGE_CASES=20000` runs more seeds.

use std::fs;

use agent_bundles::{Choice, Class, Home, Merged, Reason, Sides, merge_file};
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Words,
    Variables,
    Named,
    /// Maps of which only some have an identity.
    Mixed,
    CommandLine,
}

const SHAPES: [Shape; 5] = [
    Shape::Words,
    Shape::Variables,
    Shape::Named,
    Shape::Mixed,
    Shape::CommandLine,
];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Item {
    id: usize,
    value: usize,
}

type List = Vec<Item>;

impl Shape {
    fn spell(self, Item { id, value }: Item) -> Value {
        match self {
            Shape::Words => json!(format!("i{id}_")),
            Shape::Variables => json!(format!("I{id}_={value}")),
            Shape::Mixed if id % 2 == 0 => {
                json!({"run": format!("i{id}_"), "in": id, "value": value})
            }
            Shape::Named | Shape::Mixed => json!({"name": format!("i{id}_"), "value": value}),
            Shape::CommandLine => json!(format!("--i{id}_")),
        }
    }

    fn text(self, list: &[Item]) -> String {
        let items: Vec<Value> = list.iter().map(|item| self.spell(*item)).collect();
        serde_yaml::to_string(&json!({"list": items})).unwrap()
    }
}

/// One or two random edits. New items get ids from `first_new_id` on.
fn edited(rng: &mut Rng, mut list: List, first_new_id: usize) -> List {
    for id in first_new_id..first_new_id + rng.usize(1..=2) {
        let at = rng.usize(..list.len());
        let to = rng.usize(..list.len());
        match rng.usize(..6) {
            0 => list.insert(to, Item { id, value: 0 }),
            1 => list.push(Item { id, value: 0 }),
            2 => _ = list.remove(at),
            3 => list[at].value = id,
            4 => list.insert(to, list[at]),
            _ => list.swap(at, to),
        }
    }
    list
}

struct Case {
    shape: Shape,
    texts: Sides<String>,
}

impl Case {
    fn generate(seed: u64) -> Case {
        let mut rng = Rng::with_seed(seed);
        let shape = SHAPES[rng.usize(..SHAPES.len())];
        let installed: List = (0..rng.usize(4..7))
            .map(|id| Item { id, value: 0 })
            .collect();
        let live = edited(&mut rng, installed.clone(), 10);
        // The bundle may adopt the operator's edits, or add an item of the same name.
        let target = match rng.usize(..4) {
            0 => edited(&mut rng, live.clone(), 20),
            1 => edited(&mut rng, installed.clone(), 10),
            _ => edited(&mut rng, installed.clone(), 20),
        };
        let texts = Sides {
            installed: shape.text(&installed),
            live: shape.text(&live),
            target: shape.text(&target),
        };
        Case { shape, texts }
    }

    fn merge(&self) -> Merged {
        let contents = Sides {
            installed: self.texts.installed.as_bytes(),
            live: self.texts.live.as_bytes(),
            target: self.texts.target.as_bytes(),
        };
        merge_file("a.yaml", contents).unwrap()
    }

    /// Checks that `result` drops no item that all sides hold once, and doubles none that no side repeats.
    #[track_caller]
    fn assert_keeps_items(&self, result: &str) {
        let Sides {
            installed,
            live,
            target,
        } = &self.texts;
        for id in 0..30 {
            let name = format!("i{id}_");
            let counts = [installed, live, target, result]
                .map(|it| it.to_lowercase().matches(&name).count());
            let is_sound = !matches!(counts, [1, 1, 1, 0] | [0..=1, 0..=1, 0..=1, (2..)]);
            assert!(is_sound, "{name} is there {counts:?} times in\n{result}");
        }
    }
}

fn cases(usual_count: u64) -> impl Iterator<Item = Case> {
    let count = std::env::var("MERGE_CASES").map_or(usual_count, |it| it.parse().unwrap());
    (0..count).map(|seed| {
        let case = Case::generate(seed);
        let Sides {
            installed,
            live,
            target,
        } = &case.texts;
        println!("seed {seed}\n--- installed\n{installed}--- live\n{live}--- target\n{target}");
        case
    })
}

#[test]
fn no_item_is_dropped_or_doubled_and_the_net_is_not_needed() {
    for case in cases(600) {
        let merged = case.merge();
        case.assert_keeps_items(std::str::from_utf8(&merged.live).unwrap());
        assert!(
            merged
                .changes
                .iter()
                .all(|it| it.reason() != Reason::Unverified)
        );
    }
}

#[test]
fn a_command_line_is_always_one_that_a_side_wrote() {
    for case in cases(600).filter(|case| case.shape == Shape::CommandLine) {
        let merged = String::from_utf8(case.merge().live).unwrap();
        assert!(
            merged == case.texts.live || merged == case.texts.target,
            "{merged}"
        );
    }
}

#[test]
fn a_verdict_keeps_every_shared_item_and_leaves_nothing_to_upgrade() {
    let in_conflict = cases(150).filter(|case| {
        case.merge()
            .changes
            .iter()
            .any(|it| it.class() == Class::Conflict)
    });
    let choices = [Choice::TakeTarget, Choice::KeepLocal].into_iter().cycle();
    for (case, choice) in in_conflict.zip(choices) {
        let root = tempfile::tempdir().unwrap();
        let shipped = root.path().join("t/a.yaml");
        fs::create_dir(root.path().join("t")).unwrap();
        fs::write(
            root.path().join("t/SKILL.md"),
            "---\nname: t\ndescription: d\n---\n",
        )
        .unwrap();
        fs::write(&shipped, &case.texts.installed).unwrap();
        let home = Home::at(root.path().join("home")).unwrap();
        let installed = home
            .install(root.path().join("t").to_str().unwrap())
            .unwrap();
        let live = installed.path().join("a.yaml");
        fs::write(&live, &case.texts.live).unwrap();
        fs::write(&shipped, &case.texts.target).unwrap();
        home.apply(&home.plan("t").unwrap()).unwrap();

        home.resolve("t", "a.yaml", choice).unwrap();
        case.assert_keeps_items(&fs::read_to_string(&live).unwrap());
        let next = home.plan("t").unwrap();
        assert!(
            next.changes()
                .iter()
                .all(|it| it.class() == Class::PreserveLocal),
            "{next:?}"
        );
    }
}
