//! Seeded runs of edit, release, upgrade, resolve and rollback, checked against a plain model of the rule.
//!
//! `MODEL_SEEDS=N` tries N seeds.

use std::array::from_fn;
use std::fs;
use std::ops::Range;

use serde_json::{Map, Value};

use crate::support::{CONFIG, World, addresses};

/// The first three fields are settings in the manifest, and the others whole files.
const FIELDS: [&str; 5] = ["a", "b", "c", "d.txt", "folder/e.txt"];
const SETTINGS: usize = 3;
const STEPS: usize = 40;

/// A value for each field; none where it is absent.
type Values = [Option<u64>; FIELDS.len()];

#[derive(Clone, Debug, Default, PartialEq)]
struct Agent {
    installed: Values,
    live: Values,
    /// The target of the last upgrade, which open conflicts show.
    release: Values,
    /// Live as that upgrade left it. A resolution replaces no value but this.
    seen: Values,
    is_open: [bool; FIELDS.len()],
    /// What the bundle had where both sides have deleted a field.
    deleted: Values,
    /// What rollbacks could not restore, the newest first.
    offers: Vec<Offer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Offer {
    at: usize,
    value: Option<u64>,
    seen: Option<u64>,
    /// The operation that was undone.
    operation: usize,
}

#[derive(Default)]
struct Model {
    agent: Agent,
    target: Values,
    /// The agent before each operation, live after it, and its number.
    history: Vec<(Agent, Values, usize)>,
    operations: usize,
}

/// The rule: the value to keep, or none for a conflict.
fn merged(installed: Option<u64>, live: Option<u64>, target: Option<u64>) -> Option<Option<u64>> {
    if live == target || target == installed {
        Some(live)
    } else if live == installed {
        Some(target)
    } else {
        None
    }
}

impl Agent {
    /// A field's merge, in which what both sides deleted counts as still installed.
    fn merged(&self, at: usize, target: &Values) -> Option<Option<u64>> {
        let installed = match (self.installed[at], self.live[at]) {
            (None, None) => self.deleted[at],
            (installed, _) => installed,
        };
        merged(installed, self.live[at], target[at])
    }

    fn is_in_conflict(&self, at: usize) -> bool {
        self.installed != self.release && self.merged(at, &self.release).is_none()
    }

    /// Takes note of the conflicts that closed because live came to equal the release.
    fn note_closed(&mut self) {
        for at in 0..FIELDS.len() {
            if self.is_open[at] && self.live[at] == self.release[at] {
                self.installed[at] = self.release[at];
            }
        }
    }

    fn drop_taken_offers(&mut self) {
        let live = self.live;
        self.offers.retain(|offer| offer.value != live[offer.at]);
    }

    /// The agent as an upgrade to `target` finds it.
    fn before_upgrade(&self, target: &Values) -> Agent {
        let mut agent = self.clone();
        if *target != self.release {
            agent.note_closed();
        }
        agent.drop_taken_offers();
        agent
    }

    /// Whether live and the target both add one of these fields, as an operator who copies the release does.
    fn copies(&self, mut fields: Range<usize>, target: &Values) -> bool {
        fields.any(|at| match (self.installed[at], self.live[at], target[at]) {
            (None, Some(live), Some(target)) => at < SETTINGS || live == target,
            _ => false,
        })
    }
}

impl Model {
    fn conflicts(&self) -> Vec<usize> {
        let agent = self.agent.before_upgrade(&self.target);
        let mut fields: Vec<usize> = (0..FIELDS.len()).collect();
        fields.retain(|&at| {
            agent.merged(at, &self.target).is_none() || agent.offers.iter().any(|it| it.at == at)
        });
        fields
    }

    fn note_operation(&mut self, before: Agent) {
        self.operations += 1;
        self.history
            .push((before, self.agent.live, self.operations));
    }

    /// Returns whether a conflict is left.
    fn upgrade(&mut self) -> bool {
        let before = self.agent.clone();
        let found = before.before_upgrade(&self.target);
        let mut agent = found.clone();
        for at in 0..FIELDS.len() {
            let value = found.merged(at, &self.target);
            agent.is_open[at] = value.is_none();
            let Some(value) = value else {
                agent
                    .offers
                    .retain(|it| it.at != at || it.value != found.installed[at]);
                continue;
            };
            (agent.live[at], agent.installed[at]) = (value, self.target[at]);
            let is_copied = found.copies(SETTINGS..FIELDS.len(), &self.target)
                || (at < SETTINGS && found.copies(0..SETTINGS, &self.target));
            if self.target[at].is_some() {
                agent.deleted[at] = None;
            } else if found.live[at].is_none() && found.installed[at].is_some() && !is_copied {
                agent.deleted[at] = found.installed[at];
            }
        }
        (agent.release, agent.seen) = (self.target, agent.live);
        let is_same = (agent.installed, agent.live, agent.release)
            == (before.installed, before.live, before.release);
        self.agent = agent;
        if !is_same {
            self.note_operation(before);
        }
        self.agent.is_open.contains(&true) || !self.agent.offers.is_empty()
    }

    fn resolvable(&self) -> Vec<usize> {
        let mut agent = self.agent.clone();
        agent.drop_taken_offers();
        let mut fields: Vec<usize> = (0..FIELDS.len()).collect();
        fields.retain(|&at| {
            if agent.is_in_conflict(at) {
                return agent.is_open[at];
            }
            agent.offers.iter().any(|offer| offer.at == at)
        });
        fields
    }

    /// Returns whether it is accepted.
    fn resolve(&mut self, at: usize, choice: Choice) -> bool {
        let before = self.agent.clone();
        let mut agent = before.clone();
        agent.drop_taken_offers();
        let (value, seen) = if agent.is_in_conflict(at) {
            (agent.installed[at], agent.deleted[at]) = (agent.release[at], None);
            (agent.release[at], agent.seen[at])
        } else {
            let first = agent.offers.iter().position(|offer| offer.at == at);
            let offer = agent.offers.remove(first.unwrap());
            (offer.value, offer.seen)
        };
        if choice == Choice::TakeTarget {
            if agent.live[at] != seen {
                return false;
            }
            agent.live[at] = value;
        }
        agent.note_closed();
        agent.drop_taken_offers();
        agent.is_open = from_fn(|at| agent.is_open[at] && agent.is_in_conflict(at));
        self.agent = agent;
        self.note_operation(before);
        true
    }

    /// Returns whether a later edit clashed.
    fn rollback(&mut self) -> bool {
        let (mut agent, after, operation) = self.history.pop().unwrap();
        let mut offers = Vec::new();
        for (at, live) in self.agent.live.into_iter().enumerate() {
            let value = merged(after[at], live, agent.live[at]);
            if value.is_none() {
                offers.push(Offer {
                    at,
                    value: agent.live[at],
                    seen: live,
                    operation,
                });
            }
            agent.live[at] = value.unwrap_or(live);
        }
        let has_clashed = !offers.is_empty();
        for offer in self.agent.offers.iter().chain(&agent.offers) {
            if !offers
                .iter()
                .any(|it| (it.at, it.operation) == (offer.at, offer.operation))
            {
                offers.push(*offer);
            }
        }
        self.agent = Agent { offers, ..agent };
        has_clashed
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    KeepLocal,
    TakeTarget,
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
    // Edits never touch this, so none brings a release back whole. That is the subject of `writers`.
    if folder.starts_with("bundles") {
        world.write(&format!("{folder}/release.txt"), format!("{values:?}"));
    }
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
        release: start,
        ..Agent::default()
    };
    let mut model = Model {
        agent,
        target: start,
        ..Model::default()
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
                let at = resolvable[roll(resolvable.len())];
                let (choice, flag) = [
                    (Choice::TakeTarget, "--take-target"),
                    (Choice::KeepLocal, "--keep-local"),
                ][roll(2)];
                let command = format!("resolve t {} {flag}", address(at));
                (command, i32::from(!model.resolve(at, choice)))
            }
            _ => ("upgrade t".to_owned(), after(model.upgrade())),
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
