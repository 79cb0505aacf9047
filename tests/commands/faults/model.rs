//! Seeded runs of edit, release, upgrade, resolve and rollback, checked against a plain model of the rule.
//!
//! `MODEL_SEEDS=N` tries N seeds.

use std::array::from_fn;
use std::fs;

use serde_json::{Map, Value};

use crate::support::{CONFIG, World, addresses};

/// The first three fields are settings in the manifest, and the others whole files.
const FIELDS: [&str; 5] = ["a", "b", "c", "d.txt", "folder/e.txt"];
const SETTINGS: usize = 3;
const STEPS: usize = 40;

/// A value for each field; none where it is absent.
type Values = [Option<u64>; FIELDS.len()];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Agent {
    installed: Values,
    live: Values,
    /// The target of the last upgrade, which open conflicts show.
    shown: Values,
    /// Live as that upgrade left it. A resolution replaces no value but this.
    seen: Values,
    is_open: [bool; FIELDS.len()],
}

#[derive(Default)]
struct Model {
    agent: Agent,
    target: Values,
    /// The agent before each operation, and live after it.
    history: Vec<(Agent, Values)>,
}

/// The rule: the value to keep, or none for a conflict.
fn merged(installed: Option<u64>, live: Option<u64>, target: Option<u64>) -> Option<Option<u64>> {
    if live == target || target == installed {
        Some(live)
    } else {
        (live == installed).then_some(target)
    }
}

impl Agent {
    /// A field's merge. Going back to the installed value does not close an open conflict.
    fn merged(&self, at: usize, target: &Values) -> Option<Option<u64>> {
        let value = merged(self.installed[at], self.live[at], target[at]);
        value.filter(|value| !self.is_open[at] || *value == self.live[at])
    }
}

impl Model {
    fn conflicts(&self) -> Vec<usize> {
        (0..FIELDS.len())
            .filter(|&at| self.agent.merged(at, &self.target).is_none())
            .collect()
    }

    fn upgrade(&mut self) {
        let (before, agent) = (self.agent, &mut self.agent);
        for at in 0..FIELDS.len() {
            let value = agent.merged(at, &self.target);
            agent.is_open[at] = value.is_none();
            if let Some(value) = value {
                (agent.live[at], agent.installed[at]) = (value, self.target[at]);
            }
        }
        (agent.shown, agent.seen) = (self.target, agent.live);
        if (agent.installed, agent.live, agent.shown)
            != (before.installed, before.live, before.shown)
        {
            self.history.push((before, agent.live));
        }
    }

    fn resolvable(&self) -> Vec<usize> {
        let agent = self.agent;
        (0..FIELDS.len())
            .filter(|&at| agent.is_open[at] && agent.merged(at, &agent.shown).is_none())
            .collect()
    }

    /// Returns whether it is accepted.
    fn resolve(&mut self, at: usize, takes_target: bool) -> bool {
        let (before, agent) = (self.agent, &mut self.agent);
        if takes_target && agent.live[at] != agent.seen[at] {
            return false;
        }
        (agent.installed[at], agent.is_open[at]) = (agent.shown[at], false);
        if takes_target {
            agent.live[at] = agent.shown[at];
        }
        agent.is_open = from_fn(|at| agent.is_open[at] && agent.merged(at, &agent.shown).is_none());
        self.history.push((before, agent.live));
        true
    }

    /// Returns whether a later edit clashed.
    fn rollback(&mut self) -> bool {
        let ((before, after), live) = (self.history.pop().unwrap(), self.agent.live);
        let values: [_; FIELDS.len()] = from_fn(|at| merged(after[at], live[at], before.live[at]));
        self.agent = Agent {
            live: from_fn(|at| values[at].unwrap_or(live[at])),
            ..before
        };
        values.contains(&None)
    }
}

fn address(at: usize) -> String {
    format!("{}{}", if at < SETTINGS { CONFIG } else { "" }, FIELDS[at])
}

/// No two files are ever alike, so that nothing passes for a rename.
fn text(at: usize, value: u64) -> String {
    format!(
        "{}\n",
        FIELDS[at][FIELDS[at].len() - 5..][..1].repeat(value as usize + 1)
    )
}

fn settings(values: &Values) -> Value {
    Value::Object(Map::from_iter(
        (0..SETTINGS).filter_map(|at| Some((FIELDS[at].to_owned(), values[at]?.into()))),
    ))
}

fn write(world: &World, folder: &str, values: &Values) {
    world.write(
        &format!("{folder}/manifest.json"),
        crate::support::manifest("t", settings(values)),
    );
    for at in SETTINGS..FIELDS.len() {
        let path = format!("{folder}/{}", FIELDS[at]);
        match values[at] {
            Some(value) => world.write(&path, text(at, value)),
            None => drop(fs::remove_file(world.path(&path))),
        }
    }
}

fn assert_agrees(world: &World, model: &Model, command: &str) {
    let live = model.agent.live;
    assert_eq!(world.config(), settings(&live), "after {command}");
    for at in SETTINGS..FIELDS.len() {
        let found = fs::read_to_string(world.live("t").join(FIELDS[at])).ok();
        assert_eq!(
            found,
            live[at].map(|value| text(at, value)),
            "after {command}"
        );
    }
    let mut conflicts: Vec<String> = model.conflicts().into_iter().map(address).collect();
    conflicts.sort();
    assert_eq!(
        addresses(&world.agent("diff t", 0), "conflict"),
        conflicts,
        "after {command}"
    );
}

fn play(seed: u64) {
    let mut dice = blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof();
    let mut roll = |sides: usize| {
        let mut byte = [0];
        dice.fill(&mut byte);
        usize::from(byte[0]) % sides
    };
    let (world, start) = (World::new(), [Some(1); FIELDS.len()]);
    let agent = Agent {
        installed: start,
        live: start,
        shown: start,
        ..Agent::default()
    };
    let mut model = Model {
        agent,
        target: start,
        history: Vec::new(),
    };
    world.write("home/config.yaml", "history:\n  keep: 1000\n");
    write(&world, "bundles/t", &start);
    world.ok("install bundles/t");
    for _ in 0..STEPS {
        for (folder, values) in [
            ("bundles/t", &mut model.target),
            ("home/agents/t", &mut model.agent.live),
        ] {
            if roll(3) > 0 {
                values[roll(FIELDS.len())] = Some(roll(4) as u64).filter(|value| *value > 0);
                write(&world, folder, values);
            }
        }
        println!("seed {seed}: {:?}, target {:?}", model.agent, model.target);
        let resolvable = model.resolvable();
        let after = |needs_person: bool| if needs_person { 3 } else { 0 };
        let (command, code) = match roll(4) {
            0 if !model.history.is_empty() => ("rollback t".to_owned(), after(model.rollback())),
            1 | 2 if !resolvable.is_empty() => {
                let (at, takes_target) = (resolvable[roll(resolvable.len())], roll(2) == 0);
                let verdict = if takes_target {
                    "take-target"
                } else {
                    "keep-local"
                };
                (
                    format!("resolve t {} --{verdict}", address(at)),
                    i32::from(!model.resolve(at, takes_target)),
                )
            }
            _ => {
                model.upgrade();
                (
                    "upgrade t".to_owned(),
                    after(model.agent.is_open.contains(&true)),
                )
            }
        };
        println!("    {command}");
        world.run(&command).exits(code);
        assert_agrees(&world, &model, &command);
    }
    world.ok("doctor");
}

#[test]
fn random_histories_follow_the_rule() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(5, |count| count.parse().unwrap());
    (0..seeds).for_each(play);
}
