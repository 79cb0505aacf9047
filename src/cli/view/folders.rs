//! An agent's changes summed up by folder, for `diff --stat`.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::changes::ChangeCounts;
use crate::merge::{Change, Risk, risks_of};

/// The changes in one folder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FolderSum {
    /// The folder's path. It ends in `/`, and is `./` for the top of the agent.
    pub folder: String,
    pub files: usize,
    pub counts: ChangeCounts,
    /// The number of risky changes.
    pub risky: usize,
    pub risks: Vec<Risk>,
}

impl FolderSum {
    /// A sum for each folder directly below the one that holds all of the changes. The riskiest is first.
    pub fn all(changes: &[Change]) -> Vec<FolderSum> {
        let shared = shared_folder(changes);
        let mut by_folder: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        for change in changes {
            let file = change.address.file.as_str();
            let end = file[shared.len()..].find('/').map_or(0, |slash| slash + 1);
            by_folder
                .entry(&file[..shared.len() + end])
                .or_default()
                .push(change);
        }
        let mut folders: Vec<_> = by_folder.into_iter().collect();
        folders.sort_by_cached_key(|(_, changes)| {
            let worst = changes.iter().flat_map(|change| &change.hazards).min();
            (worst.is_none(), worst.copied())
        });
        folders
            .iter()
            .map(|(folder, changes)| FolderSum::of(folder, changes))
            .collect()
    }

    fn of(folder: &str, changes: &[&Change]) -> FolderSum {
        let files: BTreeSet<_> = changes.iter().map(|it| &it.address.file).collect();
        let hazards: Vec<_> = changes.iter().flat_map(|it| it.hazards.clone()).collect();
        FolderSum {
            folder: if folder.is_empty() { "./" } else { folder }.to_owned(),
            files: files.len(),
            counts: ChangeCounts::of(changes.iter().copied()),
            risky: changes.iter().filter(|change| change.is_risky()).count(),
            risks: risks_of(&hazards),
        }
    }
}

/// The deepest folder that holds every change, with its last `/`; empty for the top.
fn shared_folder(changes: &[Change]) -> &str {
    let mut shared = changes
        .first()
        .map_or("", |change| parent(&change.address.file));
    for change in changes {
        while !change.address.file.starts_with(shared) {
            shared = parent(shared.trim_end_matches('/'));
        }
    }
    shared
}

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}
