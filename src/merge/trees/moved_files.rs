//! Finds the files that upstream moved, so that an edit, a deletion or an open conflict can follow.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::outcome::ContentLoader;
use crate::document::{DecodedText, sole_values};
use crate::error::Result;
use crate::merge::align::clear_matches;
use crate::merge::text::TextFingerprint;
use crate::tree::{FileState, Side};

/// A line that is in more new files than this says nothing about which one a file became.
const COMMON_LINE: usize = 16;
const LARGEST_COMPARED: u64 = 8 << 20;

pub type FilesByPath<'a> = [(&'a str, FileState)];

/// Maps each old path to its new one, where the match is clear.
pub fn find<'a>(
    removed: &FilesByPath<'a>,
    added: &FilesByPath<'a>,
    contents: &dyn ContentLoader,
) -> Result<BTreeMap<&'a str, &'a str>> {
    let mut found = identical(removed, added);
    let taken: HashSet<&str> = found.iter().flat_map(|(old, new)| [*old, *new]).collect();
    let old = fingerprints(removed, &taken, Side::Installed, contents)?;
    let new = fingerprints(added, &taken, Side::Target, contents)?;
    for (from, to, score) in clear_matches(scores(&old, &new)) {
        let (old, new) = (old[from].path, new[to].path);
        tracing::trace!(old, new, score, "clearly alike");
        found.insert(old, new);
    }
    Ok(found)
}

fn identical<'a>(removed: &FilesByPath<'a>, added: &FilesByPath<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut twins: HashMap<_, [Vec<&str>; 2]> = HashMap::new();
    for (slot, files) in [removed, added].into_iter().enumerate() {
        for (path, state) in files.iter().filter(|(_, state)| state.size > 0) {
            twins.entry(state.content()).or_default()[slot].push(path);
        }
    }
    let mut found = BTreeMap::new();
    for [old, new] in twins.into_values() {
        if let ([old], [new]) = (old.as_slice(), new.as_slice()) {
            found.insert(*old, *new);
            continue;
        }
        // Among several identical files, only the name can tell.
        let new = by_unique_name(&new);
        for (name, old) in by_unique_name(&old) {
            if let (Some(old), Some(Some(new))) = (old, new.get(name)) {
                found.insert(old, *new);
            }
        }
    }
    found
}

fn by_unique_name<'a>(paths: &[&'a str]) -> HashMap<&'a str, Option<&'a str>> {
    let names = paths.iter().map(|it| it.rsplit('/').next().unwrap_or(it));
    sole_values(names.zip(paths.iter().copied()))
}

struct TextFile<'a> {
    path: &'a str,
    lines: TextFingerprint,
}

/// The text files among `files` that are not `taken`.
fn fingerprints<'a>(
    files: &FilesByPath<'a>,
    taken: &HashSet<&str>,
    side: Side,
    contents: &dyn ContentLoader,
) -> Result<Vec<TextFile<'a>>> {
    let mut texts = Vec::new();
    for (path, state) in files {
        if taken.contains(path) || state.is_link() || state.size > LARGEST_COMPARED {
            continue;
        }
        if let Some(text) = DecodedText::decode(&contents.load(side, path, state)?) {
            let lines = TextFingerprint::of_lines(&text.body);
            texts.push(TextFile { path, lines });
        }
    }
    Ok(texts)
}

/// The likeness of each old and new file that share a line which few new files have.
fn scores(old: &[TextFile<'_>], new: &[TextFile<'_>]) -> Vec<(usize, usize, f64)> {
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (to, file) in new.iter().enumerate() {
        for line in file.lines.marks() {
            holders.entry(line).or_default().push(to);
        }
    }
    holders.retain(|_, holders| holders.len() <= COMMON_LINE);
    let mut scores = Vec::new();
    for (from, file) in old.iter().enumerate() {
        let sharing = file.lines.marks().filter_map(|line| holders.get(&line));
        let candidates: HashSet<usize> = sharing.flatten().copied().collect();
        for to in candidates {
            scores.push((from, to, file.lines.likeness(&new[to].lines)));
        }
    }
    scores
}
