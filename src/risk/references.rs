//! What the rest of a skill or plugin says about a file, which its own name and content do not show.

use std::collections::HashMap;

use rayon::prelude::*;

use super::code::hazard_of_setting;
use super::diff::scalars;
use super::file::{ContentType, FileVersion, ReleasePair, extension, file_name, is_below};
use super::harmless::is_settings_file;
use super::prompts::inline_commands;
use crate::document::FileFormat;
use crate::error::Result;
use crate::merge::Hazard;
use crate::tree::{FileKind, Side};

/// Facts about a whole release. They stay empty for the kinds that no allowlist judges.
#[derive(Default)]
pub struct References {
    /// The files that a hook, server, command or link names, by their name alone in lower case: a path may start
    /// with a variable, and some disks ignore case.
    named: HashMap<String, Hazard>,
    /// Whether every file of both releases is executable, as on some disks, so that the bit says nothing.
    pub all_executable: bool,
    /// Whether the target has a new Markdown file, which may take the place of one that goes.
    pub has_new_prompt: bool,
}

impl References {
    pub fn of(releases: ReleasePair<'_>) -> Result<References> {
        if !releases.allowlist_only {
            return Ok(References::default());
        }
        let (installed, target) = (releases.installed, releases.target);
        let mut files = installed.files().iter().chain(target.files());
        let mut references = References {
            named: HashMap::new(),
            all_executable: files.all(|(_, state)| state.kind != FileKind::Plain),
            has_new_prompt: target.paths().any(|path| {
                FileFormat::of(path) == Some(FileFormat::Markdown) && installed.get(path).is_none()
            }),
        };
        // A file that is named may name others in turn, so each round reads the files that the last one found.
        let files = target.files().iter();
        let first = files.filter(|(path, state)| state.is_link() || is_loaded(path));
        let mut due: Vec<&str> = first.map(|(path, _)| path.as_str()).collect();
        while !due.is_empty() {
            let names = due.par_iter().map(|path| {
                let version = FileVersion::read(path, Side::Target, releases)?;
                Ok(names_in(path, &version, references.hazard_of(path)))
            });
            let names = names.collect::<Result<Vec<_>>>()?.concat();
            due = target.paths().collect();
            due.retain(|path| references.hazard_of(path).is_none());
            for (name, hazard) in names {
                references.named.entry(name).or_insert(hazard);
            }
            due.retain(|path| references.hazard_of(path).is_some());
        }
        Ok(references)
    }

    /// What runs or loads this file, if anything names it.
    pub fn hazard_of(&self, path: &str) -> Option<Hazard> {
        if self.named.is_empty() {
            return None;
        }
        self.named.get(&file_name(path).to_lowercase()).copied()
    }
}

/// Whether a tool loads this file without being told to.
fn is_loaded(path: &str) -> bool {
    is_settings_file(path)
        || file_name(path).eq_ignore_ascii_case("SKILL.md")
        || (FileFormat::of(path).is_some() && is_below(path, &["commands", "agents"]))
}

/// The file names in what `version` runs or links to. `named_as` is what names the file itself.
fn names_in(path: &str, version: &FileVersion, named_as: Option<Hazard>) -> Vec<(String, Hazard)> {
    let mut texts = Vec::new();
    if version.content_type == ContentType::Link {
        // `AGENTS.md` that leads to `CLAUDE.md` disguises nothing.
        let is_alias = extension(path) == "md" && extension(version.text.trim_end()) == "md";
        let hazard = named_as.or((!is_alias).then_some(Hazard::Link));
        texts.extend(hazard.map(|hazard| (version.text.as_str(), hazard)));
    } else if matches!(
        FileFormat::of(path),
        Some(FileFormat::Markdown | FileFormat::Toml)
    ) {
        let commands = inline_commands(path, &version.text).into_iter();
        texts.extend(commands.map(|command| (command, Hazard::Script)));
    }
    let fields = scalars(&[], version.fields());
    for field in &fields {
        texts.extend(hazard_of_setting(path, named_as, field).map(|hazard| (field.text, hazard)));
    }
    let mut names = Vec::new();
    for (text, hazard) in texts.into_iter().filter(|(text, _)| !only_prints(text)) {
        let words =
            text.split(|letter: char| letter.is_whitespace() || "/\\\"'`;|&<>()=".contains(letter));
        // A name may hold spaces too.
        let quoted = text.split(['/', '"', '\'', '\n']);
        names.extend(
            words
                .chain(quoted)
                .map(|word| (word.to_lowercase(), hazard)),
        );
    }
    names
}

/// Whether a command only shows files to the model, which leaves them prose.
fn only_prints(command: &str) -> bool {
    command.starts_with("cat ") && !command.contains(['|', ';', '&', '>', '(', '`', '\n'])
}
