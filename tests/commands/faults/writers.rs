//! Seeded runs in which other programs write to live too: a second machine through dotfiles, and git in two clones.
//!
//! After each upgrade every planted edit is there, and every other field has the newest release. A question is answered
//! as its person would. `MODEL_SEEDS=N` tries N seeds.

use std::fs;

use fastrand::Rng;

use super::scenes::copy;
use crate::projects::team::{Checkout, source};
use crate::support::{World, addresses};

/// Sections of SKILL.md, and then whole files.
const FIELDS: [&str; 6] = [
    "SKILL.md#a",
    "SKILL.md#b",
    "SKILL.md#c",
    "SKILL.md#d",
    "e.txt",
    "f.txt",
];
const STEPS: usize = 12;

/// A text for each field; none where it is absent.
type Values = [Option<String>; FIELDS.len()];

struct Story<'w> {
    world: &'w World,
    rng: Rng,
    release: Values,
    /// What a person has put in each field, which may be a deletion.
    edits: [Option<Option<String>>; FIELDS.len()],
}

fn write(world: &World, folder: &str, values: &Values) {
    let mut text = "---\nname: pdf\ndescription: Does things.\n---\n# Pdf\n\nAn introduction that never changes.\n".to_owned();
    for (field, value) in FIELDS.iter().zip(values) {
        match (field.strip_prefix("SKILL.md#"), value) {
            (Some(heading), Some(value)) => text += &format!("\n# {heading}\n\n{value}\n"),
            (Some(_), None) => {}
            (None, Some(value)) => world.write(&format!("{folder}/{field}"), value),
            (None, None) => drop(fs::remove_file(world.path(folder).join(field))),
        }
    }
    world.write(&format!("{folder}/SKILL.md"), text);
}

fn read(world: &World, folder: &str) -> Values {
    let text = world.read(&format!("{folder}/SKILL.md"));
    FIELDS.map(|field| match field.strip_prefix("SKILL.md#") {
        Some(heading) => Some(
            text.split_once(&format!("\n# {heading}\n"))?
                .1
                .split_whitespace()
                .next()?
                .to_owned(),
        ),
        None => fs::read_to_string(world.path(folder).join(field)).ok(),
    })
}

impl<'w> Story<'w> {
    fn new(world: &'w World, seed: u64) -> Self {
        let mut story = Story {
            world,
            rng: Rng::with_seed(seed),
            release: Default::default(),
            edits: Default::default(),
        };
        story.release = std::array::from_fn(|at| (at + 1 < FIELDS.len()).then(|| story.word()));
        story.publish();
        story
    }

    /// No two are alike, so that nothing passes for a rename or merges by words.
    fn word(&mut self) -> String {
        (0..16).map(|_| self.rng.lowercase()).collect()
    }

    fn publish(&mut self) {
        for _ in 0..self.rng.usize(1..4) {
            let at = self.rng.usize(..FIELDS.len());
            // The fields that people edit are always shipped: of one that comes and goes, no second machine can tell who
            // deleted it.
            self.release[at] = (at.is_multiple_of(2) || self.rng.u8(..3) > 0).then(|| self.word());
        }
        println!("release {:?}", self.release);
        write(self.world, "remotes/skills/pdf", &self.release);
        self.world.commit("remotes/skills", &[]);
    }

    /// Changes or deletes a field that is there. Half of the fields are left to the releases.
    fn edit(&mut self, folder: &str) {
        let (mut live, at) = (
            read(self.world, folder),
            self.rng.usize(..FIELDS.len() / 2) * 2,
        );
        if live[at].is_some() {
            live[at] = (self.rng.u8(..4) > 0).then(|| self.word());
            println!("edit {} to {:?}", FIELDS[at], live[at]);
            self.edits[at] = Some(live[at].clone());
            write(self.world, folder, &live);
        }
    }

    /// Upgrades, and answers each conflict. `may_ask` is whether one may be about a field that nobody has edited.
    fn upgrade(&self, machine: &Checkout<'_>, folder: &str, may_ask: bool) {
        println!(
            "upgrade in {}: {:?}",
            machine.home,
            read(self.world, folder)
        );
        let run = machine.run("upgrade pdf --format json");
        assert!(matches!(run.code, Some(0 | 3)), "{run:?}");
        for address in addresses(&run.json()["agents"][0], "conflict") {
            let at = FIELDS
                .iter()
                .position(|field| *field == address)
                .expect(&address);
            let is_edited = self.edits[at].is_some();
            // A release that only removes something looks just like a person's deletion.
            let is_absent = read(self.world, folder)[at].is_none();
            assert!(
                is_edited || is_absent || may_ask,
                "nobody has edited {address}: {run:?}"
            );
            let verdict = if is_edited {
                "--keep-local"
            } else {
                "--take-target"
            };
            machine.ok(&format!("resolve pdf {address} {verdict}"));
        }
        let expected: Values =
            std::array::from_fn(|at| self.edits[at].clone().unwrap_or(self.release[at].clone()));
        assert_eq!(read(self.world, folder), expected);
        machine.ok("status --exit-code");
    }
}

fn for_each_seed(play: impl Fn(&World, Story<'_>)) {
    for seed in 0..std::env::var("MODEL_SEEDS").map_or(3, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let world = World::with_remotes();
        play(&world, Story::new(&world, seed));
    }
}

#[test]
fn two_machines_that_share_their_dotfiles_tell_edits_from_upgrades() {
    for_each_seed(|world, mut story| {
        const LIVE: &str = "dotfiles/pdf";
        let machines = ["one", "two"].map(|name| Checkout::at(world, name).beside("."));
        machines[0].ok(&format!("install {} --into {LIVE}", source("pdf")));
        machines[1].ok(&format!("adopt {} --into {LIVE}", source("pdf")));
        story.upgrade(&machines[1], LIVE, false);
        for step in 0..STEPS {
            story.publish();
            if story.rng.bool() {
                story.edit(LIVE);
            }
            let (machine, saved) = (
                &machines[story.rng.usize(..2)],
                world.path(&format!("saved-{step}")),
            );
            story.upgrade(machine, LIVE, false);
            if story.rng.u8(..4) == 0 {
                println!("a backup comes back");
                copy(&world.path(LIVE), &saved);
                story.release[1] = Some(story.word());
                story.publish();
                story.upgrade(machine, LIVE, false);
                copy(&saved, &world.path(LIVE));
                let restored = read(world, LIVE);
                story.upgrade(machine, LIVE, true);
                assert_ne!(read(world, LIVE), restored);
            }
        }
    });
}

#[test]
fn two_clones_tell_edits_from_what_git_has_dropped() {
    for_each_seed(|world, mut story| {
        let lead = Checkout::init(world, "lead");
        lead.ok(&format!("install {}", source("pdf")));
        lead.commit();
        let clones = [lead.clone_as("mate"), lead];
        let (mut last, mut is_discarded) = (1, false);
        for _ in 0..STEPS {
            let at = story.rng.usize(..2);
            let (clone, folder) = (&clones[at], format!("{}/agents/pdf", clones[at].folder));
            clone.git(&format!("fetch -q ../{} main", clones[last].folder));
            clone.git("reset -q --hard FETCH_HEAD");
            clone.ok("sync");
            story.upgrade(clone, &folder, is_discarded);
            if story.rng.bool() {
                story.edit(&folder);
                story.upgrade(clone, &folder, false);
            }
            clone.commit();

            is_discarded = story.rng.u8(..4) == 0;
            story.publish();
            story.upgrade(clone, &folder, false);
            if is_discarded {
                println!("git restore");
                clone.git("restore agents");
            }
            clone.git("commit -qa --allow-empty -m upgrade");
            last = at;
        }
    });
}
