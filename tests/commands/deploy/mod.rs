//! What a deploy relies on: hooks, reports, the shell, the library, the stored format, the recipes and the manual.

mod frozen_home;
mod help;
mod layers;
mod library;
mod manual;
mod markdown;
mod prometheus;
mod recipes;
mod reload;

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, PROJECT, Run, World};

/// bash running `script`, with `agent` on its PATH and the checkout in `$PROJECT`.
pub fn bash(world: &World, script: &str) -> Command {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = Path::new(BINARY)
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(std::env::split_paths(&inherited));
    let mut command = world.program("bash");
    command
        .args(["-c", script])
        .env("PATH", std::env::join_paths(folders).unwrap())
        .env("PROJECT", PROJECT);
    command
}

fn shell(world: &World, script: &str) -> Run {
    Run::of(&mut bash(world, script))
}

/// A world that holds a copy of the example bundles.
fn with_example_bundles() -> World {
    let world = World::new();
    shell(&world, r#"cp -R "$PROJECT/bundles" ."#).exits(0);
    world
}

/// Every command as it is typed, such as `cache` and `cache prune`, read from the help.
fn commands(world: &World) -> Vec<String> {
    fn below(world: &World, parent: &str) -> Vec<String> {
        let help = world.ok(&format!("{parent} --help")).stdout;
        // Commands stand between the usage and the options: at the top in groups, and below under one heading.
        let listing = help
            .lines()
            .skip_while(|line| !line.starts_with("Usage:"))
            .take_while(|line| !["Arguments:", "Options:"].contains(line));
        let names = listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let typed = names
            .filter(|name| !["", "help"].contains(name))
            .map(|name| format!("{parent} {name}"));
        typed
            .flat_map(|command| [vec![command.trim().to_owned()], below(world, &command)].concat())
            .collect()
    }
    let commands = below(world, "");
    assert!(
        commands.iter().any(|command| command == "cache prune"),
        "{commands:?}"
    );
    commands
}
