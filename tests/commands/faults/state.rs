//! What a home holds, read from its files and its ledger without the program's help.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;

use crate::support::{World, tree};

pub const LOCK: &str = "agent-bundles.lock";
pub const LEDGER: &str = "home/state/ledger.sqlite";

/// All that an operation may change. Two states are equal only if files, links, records and history all are.
#[derive(Debug, PartialEq)]
pub struct State {
    pub files: BTreeMap<String, String>,
    pub links: BTreeMap<String, String>,
    pub records: Vec<Value>,
    pub history: Vec<String>,
    pub journals: Vec<String>,
    /// A project's.
    pub lock: Option<String>,
}

/// The live files of a world's agents. Its root may be a project.
pub fn live_files(world: &World) -> BTreeMap<String, String> {
    match lock(world) {
        Some(_) => tree(&world.path("agents")),
        None => tree(&world.path("home/agents")),
    }
}

pub fn lock(world: &World) -> Option<String> {
    std::fs::read_to_string(world.path(LOCK)).ok()
}

/// The folder with the ledger and the module links: the home, or its part for the world's one project.
fn own_folder(world: &World) -> PathBuf {
    match std::fs::read_dir(world.path("home/projects")) {
        Ok(mut projects) => projects.next().unwrap().unwrap().path(),
        Err(_) => world.path("home"),
    }
}

impl State {
    pub fn of(world: &World) -> State {
        let path = own_folder(world).join("state/ledger.sqlite");
        let ledger = path.exists().then(|| Connection::open(path).unwrap());
        let column = |query: &str| -> Vec<String> {
            let Some(ledger) = &ledger else {
                return Vec::new();
            };
            ledger
                .prepare(query)
                .unwrap()
                .query_map([], |row| row.get(0))
                .unwrap()
                .map(Result::unwrap)
                .collect()
        };
        let timeless = |record: &String| {
            let mut record: Value = serde_json::from_str(record).unwrap();
            record["reconciled"]["conflicts"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|open| open["since"] = Value::Null);
            record
        };
        State {
            files: live_files(world),
            links: tree(&own_folder(world).join("modules")),
            records: column("SELECT record FROM agents ORDER BY slug")
                .iter()
                .map(timeless)
                .collect(),
            history: column(
                "SELECT entry -> '$.operation' || (entry -> '$.undone') FROM history ORDER BY slug, id",
            ),
            journals: column("SELECT slug FROM journal"),
            lock: lock(world),
        }
    }
}

pub fn ledger(world: &World) -> Connection {
    Connection::open(world.path(LEDGER)).unwrap()
}

/// Staged files and folders, and half-built cache entries, anywhere in the world.
pub fn litter(world: &World) -> Vec<PathBuf> {
    let is_litter = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(".agent-bundles-"))
            || path
                .parent()
                .is_some_and(|folder| folder.ends_with("building"))
    };
    let paths = walkdir::WalkDir::new(&world.root)
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path());
    paths.filter(|path| is_litter(path)).collect()
}

#[track_caller]
pub fn assert_tidy(world: &World) {
    assert_eq!(litter(world), [] as [PathBuf; 0]);
}

/// Text that does not compress.
pub fn noise(seed: usize, length: usize) -> String {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
        .iter()
        .map(|byte| char::from(b'0' + byte % 64))
        .collect()
}
