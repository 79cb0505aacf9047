//! Many agents in one lock, written by several threads and processes at once.

use std::process::Stdio;

use super::team::{Checkout, LOCK, skill};
use crate::support::{Run, World};

fn ship(lead: &Checkout<'_>, count: usize, usage: &str) {
    for number in 0..count {
        let name = format!("s{number:02}");
        lead.write(
            &format!("bundles/{name}/SKILL.md"),
            skill(&name, usage, "Ten."),
        );
    }
}

fn installed(world: &World, count: usize) -> Checkout<'_> {
    let lead = Checkout::init(world, "lead");
    ship(&lead, count, "Old way.");
    lead.ok("install ./bundles --pick *");
    lead.commit();
    ship(&lead, count, "Second way.");
    lead
}

#[test]
fn processes_that_upgrade_different_agents_lose_none_of_each_others_blocks() {
    let world = World::new();
    let lead = installed(&world, 8);
    let mut children = Vec::new();
    for number in 0..8 {
        let mut upgrade = lead.command(&format!("upgrade s{number:02}"));
        upgrade.stdout(Stdio::piped()).stderr(Stdio::piped());
        children.push(upgrade.spawn().unwrap());
    }
    for child in children {
        Run::from(child.wait_with_output().unwrap()).exits(0);
    }
    let by_processes = lead.read(LOCK);
    lead.git("checkout -q agents agent-bundles.lock");
    lead.ok("upgrade --all");
    assert_eq!(lead.read(LOCK), by_processes);
}

#[cfg(debug_assertions)]
#[test]
fn a_run_parses_the_lock_once_and_writes_it_only_for_a_change() {
    let world = World::new();
    let lead = installed(&world, 20);
    let count = |line: &str, event: &str| {
        world.write("trace", "");
        Run::of(
            lead.command(line)
                .env("AGENT_BUNDLES_TRACE", world.path("trace")),
        )
        .exits(0);
        let trace = world.read("trace");
        let on_lock = trace.lines().filter(|line| line.ends_with(LOCK));
        on_lock.filter(|line| line.starts_with(event)).count()
    };
    assert_eq!(count("status", "parse-lock"), 1);
    assert_eq!(count("upgrade --all", "parse-lock"), 1);
    assert_eq!(count("upgrade --all", "rename"), 0);
    assert_eq!(count("pin s00", "rename"), 1);
}
