//! Runs the program with a fault injected, and reads the trace of what it did.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Run, World};

/// The exit code of an injected crash.
pub const CRASHED: i32 = 137;
const DURABLE: [&str; 9] = [
    "create",
    "write",
    "link",
    "mkdir",
    "rename",
    "remove",
    "rmdir",
    "flush",
    "flush-all",
];

/// One durable operation.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub paths: Vec<PathBuf>,
}

fn probed(world: &World, mut command: Command, fault: &str) -> Command {
    for file in ["trace", "trace.resume"] {
        let _ = fs::remove_file(world.path(file));
    }
    command
        .env("AGENT_BUNDLES_TRACE", world.path("trace"))
        .env("AGENT_BUNDLES_FAULT", fault);
    command
}

fn has_fired(world: &World) -> bool {
    fs::read_to_string(world.path("trace"))
        .is_ok_and(|trace| trace.lines().any(|line| line.starts_with("fault\t")))
}

/// The durable operations of the last probed run.
pub fn events(world: &World) -> Vec<Event> {
    let event = |line: &str| {
        let mut words = line.split('\t');
        Event {
            name: words.next().unwrap().to_owned(),
            paths: words.map(PathBuf::from).collect(),
        }
    };
    let is_durable =
        |event: &Event| event.name.starts_with("ledger-") || DURABLE.contains(&&*event.name);
    fs::read_to_string(world.path("trace"))
        .unwrap_or_default()
        .lines()
        .map(event)
        .filter(is_durable)
        .collect()
}

#[track_caller]
pub fn traced(world: &World, line: &str) -> Vec<Event> {
    let run = Run::of(&mut probed(world, world.command(line), ""));
    assert!(matches!(run.code, Some(0 | 3)), "{run:?}");
    events(world)
}

/// Like [`traced`], for a run that is meant to fail.
#[track_caller]
pub fn traced_to_failure(world: &World, line: &str) -> Vec<Event> {
    Run::of(&mut probed(world, world.command(line), "")).exits(1);
    events(world)
}

/// Runs with a fault, and checks that the run came to it.
#[track_caller]
pub fn faulty(world: &World, line: &str, fault: &str) -> Run {
    let run = Run::of(&mut probed(world, world.command(line), fault));
    assert!(has_fired(world), "`{line}` never came to {fault}: {run:?}");
    run
}

#[track_caller]
pub fn wait_until(what: &str, has_happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(
            start.elapsed() < Duration::from_secs(50),
            "waited in vain until {what}"
        );
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// A run that stands still before one of its durable operations.
pub struct Paused<'w> {
    world: &'w World,
    pub child: Child,
}

impl<'w> Paused<'w> {
    #[track_caller]
    pub fn at(world: &'w World, line: &str, when: &str) -> Paused<'w> {
        Paused::start(world, world.command(line), when)
    }

    #[track_caller]
    pub fn start(world: &'w World, command: Command, when: &str) -> Paused<'w> {
        let mut command = probed(world, command, &format!("pause:{when}"));
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let paused = Paused { world, child };
        wait_until("the run pauses", || has_fired(world));
        paused
    }

    pub fn resume(self) -> std::process::Output {
        self.world.write("trace.resume", "");
        self.child.wait_with_output().unwrap()
    }
}
