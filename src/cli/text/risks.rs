//! The overview of what is risky, which opens a diff and follows an install.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::style::{BOLD, DIM, GREEN, MAGENTA, RED, clipped, paint, width};
use crate::cli::escape::safe;
use crate::merge::{Change, Hazard};
use crate::risk::{Concern, differing_settings};

/// The most lines of a hook's or server's settings in the overview. The changes below it have all.
const MOST_SETTINGS: usize = 8;
const SETTING_COLUMNS: usize = 160;
/// The most files of one hazard that an overview names; more are summed up by folder.
const MOST_FILES: usize = 6;

/// The way in which the places of one hazard are listed.
#[derive(Clone, Copy, PartialEq)]
pub enum PlaceListing {
    Each,
    /// By folder if there are many, because each change is shown below.
    SummedUp,
}

/// A row for each hazard with its places, and below a hook or server what `changes` do to it. Empty for no risks.
pub fn overview(concerns: &[Concern], changes: &[Change], places: PlaceListing) -> String {
    if concerns.is_empty() {
        return String::new();
    }
    let rows = by_hazard(concerns, places);
    let widest = |name: fn(&Hazard) -> usize| rows.keys().map(name).max().unwrap_or(0);
    let risk_width = widest(|hazard| hazard.risk().name().len());
    let hazard_width = widest(|hazard| hazard.words().len());
    let indent = 2 + risk_width + 2 + hazard_width + 2;
    let mut out = paint(BOLD, "Read first:") + "\n";
    for (hazard, names) in &rows {
        let risk = paint(MAGENTA, format!("{:risk_width$}", hazard.risk().name()));
        out += &format!(
            "  {risk}  {:hazard_width$}  {}\n",
            hazard.words(),
            wrapped(names, indent)
        );
        if matches!(hazard, Hazard::Hook | Hazard::Server) {
            out += &settings(changes, *hazard);
        }
    }
    out
}

/// Names with commas between them, on as many lines as they need. None is cut, so each can be copied.
fn wrapped(names: &[String], indent: usize) -> String {
    let room = width().saturating_sub(indent);
    let mut lines: Vec<String> = Vec::new();
    for name in names.iter().map(safe) {
        match lines.last_mut() {
            Some(line) if line.width() + name.width() + ", ,".len() <= room => {
                *line += &format!(", {name}")
            }
            _ => lines.push(name),
        }
    }
    lines.join(&format!(",\n{:indent$}", ""))
}

fn settings(changes: &[Change], hazard: Hazard) -> String {
    let marked: Vec<&Change> = changes
        .iter()
        .filter(|change| change.hazards.contains(&hazard))
        .collect();
    let settings = differing_settings(&marked);
    let mut out = String::new();
    for setting in settings.iter().take(MOST_SETTINGS) {
        let (sign, style) = if setting.is_new {
            ('+', GREEN)
        } else {
            ('-', RED)
        };
        let line = safe(format!("{sign} {}: {}", setting.name, setting.value));
        out += &format!("    {}\n", paint(style, clipped(&line, SETTING_COLUMNS)));
    }
    if settings.len() > MOST_SETTINGS {
        let rest = format!("... and {} more", settings.len() - MOST_SETTINGS);
        out += &format!("    {}\n", paint(DIM, rest));
    }
    out
}

/// Each hazard with the names of its places, the gravest first.
pub fn by_hazard(concerns: &[Concern], places: PlaceListing) -> BTreeMap<Hazard, Vec<String>> {
    let mut files: BTreeMap<Hazard, Vec<&str>> = BTreeMap::new();
    for concern in concerns {
        files
            .entry(concern.hazard)
            .or_default()
            .push(&concern.place);
    }
    let named = |(hazard, mut files): (Hazard, Vec<&str>)| {
        files.dedup();
        // A skill may ship fonts or schemas by the hundred, which would bury the other rows.
        let is_summed_up = places == PlaceListing::SummedUp || hazard == Hazard::File;
        match is_summed_up && files.len() > MOST_FILES {
            true => (hazard, by_folder(&files)),
            false => (hazard, files.into_iter().map(str::to_owned).collect()),
        }
    };
    files.into_iter().map(named).collect()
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
