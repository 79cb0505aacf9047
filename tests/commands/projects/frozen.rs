//! A lock of each version, as its release wrote it. Each must be read for good.
//!
//! The commits that it names are made again here: their files, author and dates are fixed.

use std::fs;
use std::path::Path;

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::sources::fixtures::amplifier;
use crate::support::{PROJECT, World, addresses};

fn frozen(version: u32) -> String {
    let path = format!("fixtures/locks/v{version}.lock");
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
}

/// A skill with two runtimes, an open conflict and a deletion; a pinned bundle with a module; an adopted copy.
fn project(world: &World) -> Checkout<'_> {
    world.write("remotes/skills/pdf/notes.txt", "notes\n");
    world.release_skill("docx", "Old way.", "Ten.");
    let lead = Checkout::with_edited_skill(world);
    lead.ok(&format!("install {} --for claude,codex", source("pdf")));
    world.remove("lead/agents/pdf/notes.txt");
    world.remove("remotes/skills/pdf/notes.txt");
    world.release_skill("pdf", "Second way.", "Fifteen.");
    lead.run("upgrade pdf").exits(3);

    world.commit("remotes/m", &[("code", "one")]);
    let manifest = amplifier("desk", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit("remotes/desk", &[("bundle.yaml", &manifest)]);
    lead.ok("install git+https://example.com/desk@main --slug front-desk");
    lead.ok("pin front-desk");

    world.release_skill("docx", "Second way.", "Ten.");
    lead.write("vendor/docx/SKILL.md", skill("docx", "Old way.", "Ten."));
    lead.ok(&format!("adopt {} --into vendor/docx", source("docx")));
    lead
}

#[test]
fn version_2_is_written_as_it_was() {
    let world = World::with_remotes();
    let lock = project(&world).read(LOCK);
    assert_eq!(lock, frozen(2));
}

#[test]
fn a_lock_of_version_1_opens_whole_and_is_rewritten_only_by_a_change() {
    let world = World::with_remotes();
    let lead = project(&world);
    lead.write(LOCK, frozen(1));
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.ok("sync");
    mate.assert_clean();

    let pdf = mate.agent("diff pdf", 0);
    assert_eq!(addresses(&pdf, "conflict"), ["SKILL.md#limit"]);
    let desk = mate.agent("status front-desk", 0);
    assert_eq!(desk["pinned"], true);
    assert_eq!(desk["modules"][0]["state"], "current");
    let docx = mate.agent("diff docx", 0);
    assert_eq!(addresses(&docx, "clean-apply"), ["SKILL.md#use"]);
    mate.ok("resolve pdf --all --take-target");
    assert_eq!(mate.read(PDF), skill("pdf", "Second way.", "Fifteen."));
    assert!(mate.read(LOCK).contains("\nversion: 2\n"));
}
