//! The overview of what is risky, which opens a diff and follows an install.

use std::collections::BTreeMap;

use super::style::{BOLD, LastColumn, MAGENTA, paint, safe, table};
use crate::merge::Hazard;
use crate::risk::Concern;

/// In an overview, a hazard in more files than this is summed up by folder.
const MOST_FILES: usize = 6;

/// How the places of one hazard are given.
#[derive(Clone, Copy, PartialEq)]
pub enum Places {
    Each,
    /// By folder if there are many, because each change is shown below.
    SummedUp,
}

/// A row for each hazard, with its places. Empty if there is none.
pub fn overview(concerns: &[Concern], places: Places) -> String {
    if concerns.is_empty() {
        return String::new();
    }
    let rows = by_hazard(concerns, places)
        .into_iter()
        .map(|(hazard, names)| {
            let risk = paint(MAGENTA, hazard.risk().name());
            [
                format!("  {risk}"),
                hazard.words().to_owned(),
                safe(names.join(", ")),
            ]
        });
    format!(
        "{}\n{}",
        paint(BOLD, "Read first:"),
        table(["", "", ""], rows, LastColumn::Wraps)
    )
}

/// Each hazard with the names of its places, the gravest first.
pub fn by_hazard(concerns: &[Concern], places: Places) -> BTreeMap<Hazard, Vec<String>> {
    let mut files: BTreeMap<Hazard, Vec<&str>> = BTreeMap::new();
    for concern in concerns {
        files
            .entry(concern.hazard)
            .or_default()
            .push(&concern.place);
    }
    let mut named = BTreeMap::new();
    for (hazard, mut files) in files {
        files.dedup();
        if places == Places::SummedUp && files.len() > MOST_FILES {
            named.insert(hazard, by_folder(&files));
        } else {
            named.insert(hazard, files.into_iter().map(str::to_owned).collect());
        }
    }
    named
}

/// `9 in skills/` for each top folder, or the file's own name where it is alone.
fn by_folder(files: &[&str]) -> Vec<String> {
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for file in files {
        let top = file.split_inclusive('/').next().unwrap_or(file);
        folders.entry(top).or_default().push(file);
    }
    let mut names = Vec::new();
    for (folder, files) in folders {
        match files.as_slice() {
            [only] => names.push((*only).to_owned()),
            many => names.push(format!("{} in {folder}", many.len())),
        }
    }
    names
}
