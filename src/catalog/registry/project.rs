//! A project as an index: the agents of its lock, with the team's edits and at its module commits.

use std::path::Path;

use super::entry::{IndexEntry, ListedRelease, folder_below};
use crate::bundle::read_if_file;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::store::ModulePin;
use crate::store::project::{LARGEST_LOCK, LOCK_FILE, LockBlock, LockText};
use crate::tree::Slug;

/// Whether a folder is the top of a project.
pub fn is_project(folder: &Path) -> bool {
    folder.join(LOCK_FILE).is_file()
}

/// An entry for each agent of the project at `source`, whose lock is in `folder`.
pub fn entries(source: &Source, folder: &Path) -> Result<Vec<IndexEntry>> {
    let Some(bytes) = read_if_file(&folder.join(LOCK_FILE), LARGEST_LOCK)? else {
        return Ok(Vec::new());
    };
    let hint = "correct it in the project, and commit";
    let lock = LockText::parse(&bytes, &LockText::default());
    let lock = lock.map_err(|error| error.about(source).with_hint(hint))?;
    let entries = lock
        .agents()
        .map(|(slug, agent)| entry(source, slug, agent));
    Ok(entries.collect())
}

fn entry(project: &Source, slug: &Slug, agent: &LockBlock) -> IndexEntry {
    let outside = || Error::invalid(format!("{} leads out of the project {project}", agent.path));
    let release = ListedRelease {
        version: agent.version.clone(),
        source: folder_below(project, &agent.path).ok_or_else(outside),
    };
    let mut pins = Vec::new();
    for module in agent.modules.iter().chain(&agent.includes) {
        pins.extend(module.revision.clone().map(|revision| ModulePin {
            source: module.source.clone(),
            revision,
        }));
    }
    IndexEntry {
        kind: Some(agent.kind),
        path: Some(agent.path.clone()),
        listed_in: Some(project.clone()),
        pins: Some(pins),
        ..IndexEntry::new(slug, slug.clone(), vec![release])
    }
}

/// Whether two addresses are of one folder of one repository, whatever their refs.
pub fn is_same_project(one: &str, other: &str) -> bool {
    let (Ok(one), Ok(other)) = (Source::parse(one), Source::parse(other)) else {
        return false;
    };
    one.is_repository() && one.publisher() == other.publisher() && one.inside == other.inside
}
