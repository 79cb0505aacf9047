//! Finds the files that upstream moved, so that an edit, a deletion or an open conflict can follow.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Contents;
use super::likeness::clear_matches;
use crate::document::{Text, hash_of};
use crate::error::Result;
use crate::tree::{FileState, Side};

/// A line that is in more new files than this says nothing about which one a file became.
const COMMON_LINE: usize = 16;
const LARGEST_COMPARED: u64 = 8 << 20;

pub type Files<'a> = [(&'a str, FileState)];

/// Old path to new path, where the match is clear.
pub fn find<'a>(
    removed: &Files<'a>,
    added: &Files<'a>,
    contents: &dyn Contents,
) -> Result<BTreeMap<&'a str, &'a str>> {
    let mut found = BTreeMap::new();
    let mut twins: HashMap<_, [Vec<&str>; 2]> = HashMap::new();
    for (slot, files) in [removed, added].into_iter().enumerate() {
        for (path, state) in files.iter().filter(|(_, state)| state.size > 0) {
            twins.entry(state.content()).or_default()[slot].push(path);
        }
    }
    for [old, new] in twins.into_values() {
        match (old.as_slice(), new.as_slice()) {
            ([old], [new]) => drop(found.insert(*old, *new)),
            // Among identical files, only the name can tell.
            _ => {
                let new = by_unique_name(&new);
                found.extend(
                    by_unique_name(&old)
                        .into_iter()
                        .filter_map(|(name, old)| old.zip(*new.get(name)?)),
                );
            }
        }
    }

    let taken: HashSet<&str> = found.iter().flat_map(|(old, new)| [*old, *new]).collect();
    let (old, new) = (
        lines_of(removed, &taken, Side::Installed, contents)?,
        lines_of(added, &taken, Side::Target, contents)?,
    );
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, (_, lines)) in new.iter().enumerate() {
        lines
            .iter()
            .for_each(|line| holders.entry(*line).or_default().push(index));
    }
    let mut scores = Vec::new();
    for (index, (_, lines)) in old.iter().enumerate() {
        let telling = lines
            .iter()
            .filter_map(|line| holders.get(line))
            .filter(|holders| holders.len() <= COMMON_LINE);
        for candidate in telling.flatten().copied().collect::<HashSet<usize>>() {
            let other = &new[candidate].1;
            scores.push((
                index,
                candidate,
                2.0 * lines.intersection(other).count() as f64 / (lines.len() + other.len()) as f64,
            ));
        }
    }
    found.extend(
        clear_matches(scores)
            .into_iter()
            .map(|(from, to)| (old[from].0, new[to].0)),
    );
    Ok(found)
}

fn by_unique_name<'a>(paths: &[&'a str]) -> HashMap<&'a str, Option<&'a str>> {
    let mut named = HashMap::new();
    for path in paths {
        named
            .entry(path.rsplit('/').next().unwrap_or(path))
            .and_modify(|only| *only = None)
            .or_insert(Some(*path));
    }
    named
}

/// The lines of each text file that say something; brackets and fences are alike in all files.
fn lines_of<'a>(
    files: &Files<'a>,
    taken: &HashSet<&str>,
    side: Side,
    contents: &dyn Contents,
) -> Result<Vec<(&'a str, HashSet<u64>)>> {
    let mut all = Vec::new();
    for (path, state) in files.iter().filter(|(path, state)| {
        !taken.contains(path) && !state.is_link() && state.size <= LARGEST_COMPARED
    }) {
        if let Some(text) = Text::decode(&contents.load(side, path, state)?) {
            let lines = text
                .body
                .lines()
                .map(|line| line.trim().trim_end_matches(','));
            all.push((
                *path,
                lines
                    .filter(|line| line.contains(char::is_alphanumeric))
                    .map(hash_of)
                    .collect(),
            ));
        }
    }
    Ok(all)
}
