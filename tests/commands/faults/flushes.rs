//! A kill cannot reveal a missing flush, so traces are replayed on a model of a disk that loses, at any moment, all
//! that has not been flushed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::probe::{Event, events, faulty, traced};
use super::scenes::{self, Scene};
use crate::support::World;

/// What a loss of power would take now.
#[derive(Default)]
struct Unflushed {
    contents: BTreeSet<PathBuf>,
    /// Names that were made or removed, and whose folder has not been flushed since.
    names: BTreeSet<PathBuf>,
    packs: bool,
}

fn has_step(path: &Path, start: &str) -> bool {
    path.iter()
        .any(|step| step.to_string_lossy().starts_with(start))
}

fn is_staged(path: &Path) -> bool {
    has_step(path, ".agent-bundles-")
}

impl Unflushed {
    fn take(&mut self, event: &Event) {
        let path = &event.paths[0];
        match &*event.name {
            "create" => {
                self.contents.insert(path.clone());
                self.names.insert(path.clone());
            }
            "write" => drop(self.contents.insert(path.clone())),
            "link" | "mkdir" | "rename" => self.names.extend(event.paths.iter().cloned()),
            "remove" | "rmdir" => {
                self.contents.retain(|file| !file.starts_with(path));
                self.names.retain(|name| !name.starts_with(path));
                self.names.insert(path.clone());
            }
            "flush" => {
                self.contents.remove(path);
                self.names.retain(|name| name.parent() != Some(path));
            }
            "flush-all" => (self.contents, self.names) = Default::default(),
            name => self.packs = name == "ledger-pack",
        }
    }

    /// Something that the ledger counts on. The cache is rebuilt, and the next write makes the ledger's marker again.
    fn precious(&self, home: &Path) -> Option<&PathBuf> {
        let spare = [home.join("cache"), home.join("state/ledger.created")];
        self.contents
            .iter()
            .chain(&self.names)
            .find(|path| !spare.iter().any(|spare| path.starts_with(spare)))
    }

    fn inside(&self, top: &Path) -> Option<&PathBuf> {
        self.contents
            .iter()
            .chain(self.names.iter().filter(|name| *name != top))
            .find(|path| path.starts_with(top))
    }
}

/// The first moment at which a loss of power would leave what recovery cannot put right.
fn first_hazard(world: &World, events: &[Event]) -> Option<String> {
    let (home, agents) = (world.path("home"), world.path("home/agents"));
    let (mut disk, mut journal) = (Unflushed::default(), "");
    for event in events {
        let touched = event.paths.last().unwrap();
        let is_live = touched
            .parent()
            .is_some_and(|folder| folder.starts_with(&agents))
            && !event.name.contains("flush");
        let hazard = match &*event.name {
            "ledger-commit" | "ledger-note" | "ledger-finish" | "ledger-abandon" => disk
                .precious(&home)
                .map(|path| format!("the ledger would outlast {}", path.display())),
            _ if is_live && is_staged(touched) && journal.is_empty() => {
                Some("no journal names it".to_owned())
            }
            _ if is_live && !is_staged(touched) && journal != "committed" => {
                Some("it is not committed".to_owned())
            }
            "rename" => disk
                .inside(&event.paths[0])
                .map(|path| format!("{} would be torn", path.display())),
            _ => None,
        };
        if let Some(hazard) = hazard {
            return Some(format!("at {event:?}: {hazard}"));
        }
        journal = match &*event.name {
            "ledger-intend" => "intended",
            "ledger-commit" => "committed",
            "ledger-finish" | "ledger-abandon" => "",
            _ => journal,
        };
        disk.take(event);
    }
    let lost = disk
        .precious(&home)
        .map(|path| format!("{} is not flushed at the end", path.display()));
    lost.or(disk
        .packs
        .then(|| "a pack is not flushed at the end".to_owned()))
}

#[track_caller]
fn assert_safe(scene: &Scene) {
    assert_eq!(
        first_hazard(&scene.world, &scene.events),
        None,
        "{}: {:#?}",
        scene.line,
        scene.events
    );
    // A write that went round the probe would escape the model.
    let (old, new) = (&scene.old.files, &scene.new.files);
    for path in old
        .keys()
        .chain(new.keys())
        .filter(|path| old.get(*path) != new.get(*path))
    {
        let path = scene.world.path("home/agents").join(path);
        let changes = |event: &Event| {
            matches!(&*event.name, "rename" | "remove")
                && path.starts_with(event.paths.last().unwrap())
        };
        assert!(
            scene.events.iter().any(changes),
            "{} changed unseen",
            path.display()
        );
    }
}

/// Sixty files, each in a folder of its own: enough for one flush of the whole file system.
fn ship_many(world: &World, content: &str) {
    world.ship(serde_json::json!({}));
    (0..60).for_each(|number| {
        world.write(
            &format!("bundles/t/{number}/file"),
            format!("{content} {number}"),
        )
    });
}

fn large_upgrade() -> Scene {
    let world = World::new();
    ship_many(&world, "old");
    let events = traced(&world, "install bundles/t");
    assert_eq!(first_hazard(&world, &events), None);
    ship_many(&world, "new");
    Scene::of(world, "upgrade t")
}

#[test]
fn every_operation_flushes_before_the_ledger_counts_on_it() {
    use scenes::*;
    for scene in [
        install,
        install_archive,
        upgrade,
        resolve,
        rollback,
        uninstall,
        reinstate,
        purge,
    ] {
        assert_safe(&scene());
    }
}

#[test]
fn a_large_batch_is_flushed_as_one_and_in_time() {
    let scene = large_upgrade();
    assert_safe(&scene);
    if cfg!(target_os = "linux") {
        let flushes = scene
            .events
            .iter()
            .filter(|event| event.name.starts_with("flush"));
        assert_eq!(
            flushes.map(|event| &*event.name).collect::<Vec<_>>(),
            ["flush-all"; 2]
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_batch_reaches_a_linked_file_on_another_file_system() {
    use std::os::unix::fs::MetadataExt;
    let (scene, other) = (large_upgrade(), tempfile::tempdir_in("/dev/shm").unwrap());
    let (link, file) = (
        scene.world.live("t").join("0/file"),
        other.path().join("file"),
    );
    std::fs::write(&file, "old 0")
        .and_then(|()| std::fs::remove_file(&link))
        .unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let events = traced(&scene.world, "upgrade t");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "new 0");
    let device = |path: &Path| path.metadata().unwrap().dev();
    let mut after = events
        .iter()
        .skip_while(|event| event.paths.last() != Some(&file));
    assert!(
        after.any(|event| event.name == "flush-all" && device(&event.paths[0]) == device(&file))
    );
}

#[test]
fn recovery_flushes_what_the_crashed_run_had_not() {
    let scene = scenes::upgrade();
    for point in scene.points() {
        scene.rewind();
        faulty(&scene.world, scene.line, &format!("crash:{point}"));
        // With an edit, so that recovery has a merge of its own to stage.
        scenes::edit(&scene.world, "later: 0", "later: 1");
        let both = [events(&scene.world), traced(&scene.world, scene.line)].concat();
        assert_eq!(first_hazard(&scene.world, &both), None, "crash:{point}");
    }
}

#[test]
fn the_model_notices_a_missing_flush_or_journal() {
    for scene in [scenes::upgrade(), large_upgrade()] {
        let mut disk = Unflushed::default();
        let mut removed = 0;
        for (index, event) in scene.events.iter().enumerate() {
            let before = disk.contents.len() + disk.names.len();
            disk.take(event);
            let has_saved =
                event.name.starts_with("flush") && disk.contents.len() + disk.names.len() < before;
            if has_saved || matches!(&*event.name, "ledger-intend" | "ledger-commit") {
                let mut without = scene.events.clone();
                without.remove(index);
                assert!(
                    first_hazard(&scene.world, &without).is_some(),
                    "{event:?} was not missed"
                );
                removed += 1;
            }
        }
        assert!(removed >= 4);
    }
}
