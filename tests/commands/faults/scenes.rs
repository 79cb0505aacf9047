//! A home just before each kind of operation, which can be put back as often as a test needs.

use std::fs;
use std::path::Path;

use super::probe::{Event, traced};
use super::state::{LOCK, State};
use crate::support::World;

pub struct Scene {
    pub world: World,
    pub line: &'static str,
    pub old: State,
    pub new: State,
    /// What the operation does when nothing goes wrong.
    pub events: Vec<Event>,
}

impl Scene {
    pub fn of(world: World, line: &'static str) -> Scene {
        fs::create_dir_all(world.path("home")).unwrap();
        let old = State::of(&world);
        copy(&world.path("home"), &world.path("saved"));
        if old.lock.is_some() {
            fs::create_dir_all(world.path("agents")).unwrap();
            copy(&world.path("agents"), &world.path("saved-agents"));
        }
        let events = traced(&world, line);
        let scene = Scene {
            new: State::of(&world),
            world,
            line,
            old,
            events,
        };
        assert_ne!(scene.old, scene.new);
        scene.rewind();
        scene
    }

    pub fn rewind(&self) {
        fs::remove_dir_all(self.world.path("home")).unwrap();
        copy(&self.world.path("saved"), &self.world.path("home"));
        if let Some(lock) = &self.old.lock {
            fs::remove_dir_all(self.world.path("agents")).unwrap();
            copy(&self.world.path("saved-agents"), &self.world.path("agents"));
            self.world.write(LOCK, lock);
        }
    }

    /// Each durable operation, by the number that the probe knows it by.
    pub fn points(&self) -> std::ops::RangeInclusive<usize> {
        1..=self.events.len()
    }

    /// The number of the first operation of that name.
    pub fn point(&self, name: &str) -> usize {
        self.events
            .iter()
            .position(|event| event.name == name)
            .unwrap()
            + 1
    }
}

pub fn copy(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        match entry.path().read_link() {
            Ok(destination) => std::os::unix::fs::symlink(destination, copy).unwrap(),
            Err(_) if entry.file_type().is_dir() => fs::create_dir_all(copy).unwrap(),
            Err(_) => drop(fs::copy(entry.path(), copy).unwrap()),
        }
    }
}

pub const SETTINGS: &str = "home/agents/t/settings.yaml";
const GUIDE: &str = "A guide that is\nlong enough to be\nknown again under\nanother name.\n";

fn release(world: &World, number: usize, files: &[(&str, &str)]) {
    let _ = fs::remove_dir_all(world.path("bundles/t"));
    world.write(&format!("module-{number}/code"), number.to_string());
    let module = format!("tools:\n  - module: m\n    source: ../../module-{number}\n");
    world.write(
        "bundles/t/bundle.md",
        format!("---\nbundle:\n  name: t\n{module}---\nBody.\n"),
    );
    world.write(
        "bundles/t/settings.yaml",
        format!("theirs: {number}\nmine: 0\nlater: 0\n"),
    );
    files
        .iter()
        .for_each(|(path, content)| world.write(&format!("bundles/t/{path}"), content));
}

fn shipped() -> World {
    let world = World::new();
    release(
        &world,
        1,
        &[
            ("old/dropped.txt", "dropped\n"),
            ("guide.txt", GUIDE),
            ("shape", "a file\n"),
        ],
    );
    world
}

pub fn edit(world: &World, old: &str, new: &str) {
    let text = world.read(SETTINGS);
    assert!(text.contains(old), "no `{old}` in {text}");
    world.write(SETTINGS, text.replace(old, new));
}

/// The next upgrade merges a file, adds one in a new folder, removes one with its folder, renames one, turns one into
/// a folder, and moves a module's link.
pub fn behind() -> World {
    let world = shipped();
    world.ok("install bundles/t");
    edit(&world, "mine: 0", "mine: 1");
    world.write("home/agents/t/own.txt", "the operator's\n");
    release(
        &world,
        2,
        &[
            ("new/deep/added.txt", "added\n"),
            ("manual.txt", GUIDE),
            ("shape/inner", "in a folder\n"),
        ],
    );
    world
}

fn upgraded() -> World {
    let world = behind();
    world.ok("upgrade t");
    world
}

pub fn install() -> Scene {
    Scene::of(shipped(), "install bundles/t")
}

/// Goes through the cache, and into a directory that is already there.
pub fn install_archive() -> Scene {
    let world = World::new();
    world.write(
        "t.tar",
        super::archives::tar(&[super::archives::file("folder/a.txt", "a\n")]),
    );
    fs::create_dir_all(world.live("t")).unwrap();
    Scene::of(world, "install ./t.tar")
}

pub fn upgrade() -> Scene {
    let scene = Scene::of(behind(), "upgrade t");
    let files: Vec<&str> = scene.new.files.keys().map(|path| &path[2..]).collect();
    assert_eq!(
        files,
        [
            "bundle.md",
            "manual.txt",
            "new/deep/added.txt",
            "own.txt",
            "settings.yaml",
            "shape/inner"
        ]
    );
    assert_eq!(
        scene.new.files["t/settings.yaml"],
        "theirs: 2\nmine: 1\nlater: 0\n"
    );
    assert!(scene.new.links["t/m"].ends_with("module-2"));
    scene
}

pub fn resolve() -> Scene {
    let world = behind();
    edit(&world, "theirs: 1", "theirs: 7");
    world.run("upgrade t").exits(3);
    Scene::of(world, "resolve t settings.yaml:theirs --take-target")
}

pub fn rollback() -> Scene {
    Scene::of(upgraded(), "rollback t")
}

pub fn uninstall() -> Scene {
    Scene::of(upgraded(), "uninstall t")
}

pub fn reinstate() -> Scene {
    let world = shipped();
    world.ok("install bundles/t");
    world.ok("uninstall t");
    Scene::of(world, "rollback t")
}

pub fn purge() -> Scene {
    Scene::of(upgraded(), "uninstall t --purge")
}

/// A project's agent that is one file beside another, which the next upgrade merges.
fn one_file_behind() -> World {
    let world = World::new();
    world.ok("init");
    world.write("up/AGENTS.md", "# One\n\nOld.\n\n# Two\n\nFirst.\n");
    world.ok("install ./up/AGENTS.md --slug t");
    world.write("agents/t/neighbour.md", "Not ours.\n");
    world.write("agents/t/AGENTS.md", "# One\n\nMine.\n\n# Two\n\nFirst.\n");
    world.write("up/AGENTS.md", "# One\n\nOld.\n\n# Two\n\nSecond.\n");
    world
}

pub fn one_file_install() -> Scene {
    Scene::of(one_file_behind(), "install ./up/AGENTS.md")
}

pub fn one_file_upgrade() -> Scene {
    Scene::of(one_file_behind(), "upgrade t")
}

pub fn one_file_purge() -> Scene {
    let scene = Scene::of(one_file_behind(), "uninstall t --purge");
    assert_eq!(Vec::from_iter(scene.new.files.keys()), ["t/neighbour.md"]);
    scene
}

/// The world's root is a project, which has the bundle among its own files.
fn project() -> World {
    let world = World::new();
    world.ok("init");
    release(&world, 1, &[]);
    world
}

pub fn project_install() -> Scene {
    Scene::of(project(), "install ./bundles/t")
}

/// The upgrade leaves no conflict, merges a file and moves a module.
pub fn project_upgrade() -> Scene {
    let world = project();
    world.ok("install ./bundles/t");
    world.ok("set t settings.yaml:mine 1");
    release(&world, 2, &[]);
    let scene = Scene::of(world, "upgrade t");
    assert_ne!(scene.old.lock, scene.new.lock);
    scene
}
