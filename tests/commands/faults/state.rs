//! What a home holds, read from its files and its ledger without the program's help.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;

use crate::support::{World, tree};

pub const LEDGER: &str = "home/state/ledger.sqlite";

/// All that an operation may change. Two states are equal only if files, links, records and history all are.
#[derive(Debug, PartialEq)]
pub struct State {
    pub files: BTreeMap<String, String>,
    pub links: BTreeMap<String, String>,
    pub records: Vec<Value>,
    pub history: Vec<String>,
    pub journals: Vec<String>,
}

impl State {
    pub fn of(world: &World) -> State {
        let ledger = world.path(LEDGER).exists().then(|| ledger(world));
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
            record["conflicts"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|open| open["since"] = Value::Null);
            record
        };
        State {
            files: tree(&world.path("home/agents")),
            links: tree(&world.path("home/modules")),
            records: column("SELECT record FROM agents ORDER BY slug")
                .iter()
                .map(timeless)
                .collect(),
            history: column(
                "SELECT entry -> '$.operation' || (entry -> '$.undone') FROM history ORDER BY slug, id",
            ),
            journals: column("SELECT slug FROM journal"),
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
