//! No command reads or writes outside a project through a link in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::team::{Checkout, PDF, skill, source};
use crate::support::{Run, World, tree};

const PLANTED: &str = "PLANTED";

/// What a clone may have as a link: the agents' files and folders, the sources, and every other path that is used.
const PLACES: [&str; 23] = [
    PDF,
    "agents/pdf/notes.txt",
    "agents/pdf/docs",
    "agents/pdf/docs/settings.yaml",
    "agents/pdf/own.md",
    "agents/pdf/added.txt",
    "agents/pdf",
    "agents/amp/bundle.md",
    "agents/amp/agents",
    "agents/amp/agents/helper.md",
    "agents",
    "bundles/amp/bundle.md",
    "bundles/amp/agents",
    "bundles/amp/agent-policy.yaml",
    "bundles/amp",
    "bundles",
    ".claude",
    ".claude/skills/copy",
    ".claude/skills/copy/SKILL.md",
    ".amplifier",
    "skills-lock.json",
    "plan.json",
    "agent-bundles.lock",
];

const COMMANDS: [&str; 27] = [
    "status --refresh --format json",
    "diff --all --format markdown",
    "diff --all --show-secrets",
    "rebase pdf",
    "conflicts",
    "modules",
    "doctor --repair",
    "get pdf notes.txt",
    "get pdf own.md",
    "get pdf docs/settings.yaml:k",
    "inspect ./bundles/amp",
    "validate ./bundles/amp",
    "merge agents/pdf/notes.txt agents/pdf/SKILL.md agents/pdf/own.md",
    "diff pdf --out plan.json",
    "apply plan.json",
    "upgrade --all",
    "set pdf docs/settings.yaml:k 9",
    "resolve pdf --all --take-target",
    "reset pdf",
    "restore pdf",
    "rollback pdf",
    "sync",
    "adopt --all",
    "install ./bundles/amp --slug second --for amplifier",
    "install pdf --for claude",
    "uninstall pdf",
    "uninstall amp --purge --yes",
];

/// A project with a remote skill, a local bundle and another installer's copy, and a release waiting for each.
fn project(world: &World) -> Checkout<'_> {
    let shipped = |k: u32| {
        world.write("remotes/skills/pdf/notes.txt", format!("Notes {k}.\n"));
        world.write("remotes/skills/pdf/docs/settings.yaml", format!("k: {k}\n"));
        world.release_skill("pdf", &format!("Way {k}."), "Ten.");
        let manifest = format!("---\nbundle:\n  name: amp\n  version: {k}.0.0\n---\nText.\n");
        world.write("lead/bundles/amp/bundle.md", manifest);
        world.write("lead/bundles/amp/agents/helper.md", format!("Help {k}.\n"));
    };
    let lead = Checkout::init(world, "lead");
    shipped(1);
    lead.ok(&format!("install {} ./bundles/amp", source("pdf")));
    lead.write("agents/pdf/own.md", "Ours.\n");
    lead.write(
        ".claude/skills/copy/SKILL.md",
        skill("pdf", "Way 1.", "Ten."),
    );
    lead.write(".claude/skills/copy/notes.txt", "Notes 1.\n");
    lead.write(".claude/skills/copy/docs/settings.yaml", "k: 1\n");
    lead.write(".amplifier/settings.local.yaml", "ours: 1\n");
    lead.write("skills-lock.json", SKILLS_LOCK);
    lead.commit();
    world.write("remotes/skills/pdf/added.txt", "Added.\n");
    shipped(2);
    lead.commit();
    lead
}

const SKILLS_LOCK: &str = r#"{"skills": {"copy": {"sourceType": "git",
    "sourceUrl": "https://example.com/skills", "skillPath": "pdf/SKILL.md"}}}"#;

/// Moves what is at `place` out of the clone, marks its text, and leaves a link to it.
fn link_out(clone: &Checkout<'_>, place: &str, outside: &Path, random: &mut fastrand::Rng) {
    let root = clone.world.path(&clone.folder);
    let link = root.join(place);
    let moved = outside.join(link.file_name().unwrap());
    fs::create_dir_all(outside).unwrap();
    if fs::rename(&link, &moved).is_err() {
        fs::write(&moved, "").unwrap();
    }
    for file in walkdir::WalkDir::new(&moved).into_iter().flatten() {
        if let Ok(text) = fs::read_to_string(file.path()) {
            fs::write(file.path(), format!("{text}# {PLANTED}\n")).unwrap();
        }
    }
    let relative = |to: &Path| pathdiff::diff_paths(to, link.parent().unwrap()).unwrap();
    let destination = match random.u8(..3) {
        0 => moved,
        1 => relative(&moved),
        // By its own text, this link stays in the project.
        _ => {
            symlink(outside, root.join("hop")).unwrap();
            relative(&root.join("hop").join(moved.file_name().unwrap()))
        }
    };
    symlink(destination, &link).unwrap();
}

/// Returns a function that tells whether anything below `folder` has been read or listed since.
#[cfg(target_os = "linux")]
fn watch_reads(folder: &Path) -> impl Fn() -> bool + use<> {
    use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
    let watcher = init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
    let all: Vec<_> = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .collect();
    for entry in all {
        add_watch(&watcher, entry.path(), WatchFlags::ACCESS).unwrap();
    }
    move || rustix::io::read(&watcher, &mut [0; 4096]).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn watch_reads(_folder: &Path) -> impl Fn() -> bool + use<> {
    || false
}

/// Each seed makes one place a link, and runs commands in a random order. `LINK_SEEDS=N` tries more.
#[test]
fn no_command_reads_or_writes_outside_a_project_through_a_link() {
    let world = World::with_remotes();
    let lead = project(&world);
    let seeds = std::env::var("LINK_SEEDS").map_or(PLACES.len(), |it| it.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let clone = lead.clone_as(&format!("clone-{seed}"));
        world.write(
            &format!("{}/config.yaml", clone.home),
            "check: {command: ['true']}\n",
        );
        if random.bool() {
            clone.ok("status");
        }
        let place = PLACES[seed % PLACES.len()];
        let outside = world.path(&format!("outside-{seed}"));
        link_out(&clone, place, &outside, &mut random);
        let before = tree(&outside);
        let was_read = watch_reads(&outside);

        let mut lines = COMMANDS;
        // The uninstalls stay last, so that the other commands have agents to act on.
        random.shuffle(&mut lines[..COMMANDS.len() - 2]);
        for line in lines {
            let run = clone.run(line);
            let case = format!("seed {seed}, link at {place}, `{line}`: {run:?}");
            assert!(matches!(run.code, Some(0 | 1 | 3)), "{case}");
            assert!(!was_read(), "read outside; {case}");
            assert!(!(run.stdout + &run.stderr).contains(PLANTED), "{case}");
        }
        assert_eq!(tree(&outside), before, "seed {seed}, link at {place}");
    }
}

#[test]
fn a_link_is_followed_within_the_project_but_not_into_gits_folder() {
    let world = World::with_remotes();
    let lead = project(&world);
    let notes = world.path("lead/agents/pdf/notes.txt");
    fs::rename(&notes, world.path("lead/shared.txt")).unwrap();
    symlink("../../.git/config", &notes).unwrap();
    let run = lead
        .run("diff pdf --refresh")
        .prints("not among the files of its project");
    assert!(!run.stdout.contains("repositoryformatversion"));

    fs::remove_file(&notes).unwrap();
    symlink("../../shared.txt", &notes).unwrap();
    lead.ok("upgrade pdf");
    assert!(notes.is_symlink());
    assert_eq!(lead.read("shared.txt"), "Notes 2.\n");
}

#[test]
fn a_lock_in_the_users_home_directory_does_not_cut_off_their_own_links() {
    let world = World::new();
    Checkout::at(&world, "user").ok("init");
    fs::create_dir(world.path("disk")).unwrap();
    symlink("../disk", world.path("user/data")).unwrap();
    world.write("t/a.txt", "a\n");
    let mut install = world.command("install ./t --slug t");
    Run::of(install.env("AGENT_BUNDLES_HOME", world.path("user/data/home"))).exits(0);
    assert_eq!(world.read("disk/home/agents/t/a.txt"), "a\n");
}

#[test]
fn adopting_all_follows_no_link_out_of_a_folder_that_is_no_project() {
    let world = World::with_remotes();
    let lead = project(&world);
    let places = [
        ".claude",
        ".claude/skills/copy/SKILL.md",
        ".claude/skills/copy/more.md",
        "skills-lock.json",
    ];
    for (seed, place) in (0..).zip(places) {
        let clone = lead.clone_as(&format!("clone-{seed}"));
        world.remove(&format!("clone-{seed}/agent-bundles.lock"));
        let outside = world.path(&format!("outside-{seed}"));
        link_out(&clone, place, &outside, &mut fastrand::Rng::with_seed(seed));
        let was_read = watch_reads(&outside);
        clone.run("adopt --all").exits(1).says("by a link");
        assert!(!was_read(), "{place}");
    }
    world.remove("lead/agent-bundles.lock");
    lead.ok("adopt --all").prints("copy");
}
