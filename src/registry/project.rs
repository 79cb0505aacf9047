//! A project as an index: the agents of its lock, with the team's edits and at its module commits.

use std::path::Path;

use super::entry::{Entry, Release};
use crate::bundle::read_if_file;
use crate::error::{Error, Result};
use crate::source::{Source, join_inside};
use crate::store::project::{LARGEST_LOCK, LOCK_FILE, LockText, LockedAgent};
use crate::store::{Homes, ModulePin};
use crate::tree::Slug;

/// Whether a folder is the top of a project.
pub fn is_project(folder: &Path) -> bool {
    folder.join(LOCK_FILE).is_file()
}

/// An entry for each agent of the project at `source`, whose lock is in `folder`.
pub fn entries(source: &Source, folder: &Path) -> Result<Vec<Entry>> {
    let Some(bytes) = read_if_file(&folder.join(LOCK_FILE), LARGEST_LOCK)? else {
        return Ok(Vec::new());
    };
    let lock = LockText::parse(&bytes, &LockText::default()).map_err(|error| {
        error
            .about(source)
            .with_hint("correct it in the project, and commit")
    })?;
    let agents = lock.agents();
    Ok(agents
        .map(|(slug, agent)| entry(source, slug, agent))
        .collect())
}

fn entry(project: &Source, slug: &Slug, agent: &LockedAgent) -> Entry {
    let release = Release {
        version: agent.version.clone(),
        source: directory_of(project, &agent.path),
    };
    let mut pins = Vec::new();
    for module in agent.modules.iter().chain(&agent.includes) {
        pins.extend(module.revision.clone().map(|revision| ModulePin {
            source: module.source.clone(),
            revision,
        }));
    }
    Entry {
        kind: Some(agent.kind),
        path: Some(agent.path.clone()),
        listed_in: Some(project.clone()),
        pins: Some(pins),
        ..Entry::new(slug, slug.clone(), vec![release])
    }
}

fn directory_of(project: &Source, path: &str) -> Result<Source> {
    let outside = || Error::invalid(format!("{path} leads out of the project {project}"));
    let Some(root) = project.local_path() else {
        let inside = join_inside(&project.inside, path).ok_or_else(outside)?;
        return Ok(project.with_inside(inside));
    };
    let directory = root.join(path);
    if !Homes::resolved(&directory).starts_with(Homes::resolved(&root)) {
        return Err(outside());
    }
    Ok(Source::path(directory))
}

/// Whether two addresses are of one folder of one repository, whatever their refs.
pub fn is_same_project(one: &str, other: &str) -> bool {
    let (Ok(one), Ok(other)) = (Source::parse(one), Source::parse(other)) else {
        return false;
    };
    one.is_repository() && one.publisher() == other.publisher() && one.inside == other.inside
}
