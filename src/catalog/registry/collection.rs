//! A directory, archive or repository as an index: what a survey finds, and the agents of its project.

use std::collections::HashSet;

use super::content::IndexContent;
use super::entry::{EntryRank, IndexEntry};
use super::manifests::ManifestCache;
use super::project;
use super::survey::Survey;
use crate::error::Result;
use crate::limits::Limits;
use crate::tree::Slug;

/// Lists the marketplaces' entries or the project's agents, then every bundle that is not one of them.
pub fn read(survey: &Survey<'_>, limits: &Limits) -> Result<IndexContent> {
    let result = survey.run(&mut ManifestCache::unsaved(limits));
    let mut content = result.content;
    let has_marketplace = result.marketplaces.iter().any(String::is_empty);
    if has_marketplace
        && content.entries.iter().all(|it| it.listed_in.is_none())
        && let Some((_, fault)) = content.faults.first()
    {
        return Err(fault.clone());
    }
    for entry in &mut content.entries {
        if let Some(identity) = &entry.identity {
            entry.description = identity.description(&survey.folder.join(entry.folder()), limits);
        }
        if entry.listed_in.is_none() && entry.folder().is_empty() {
            content.root_slug = Some(entry.slug.clone());
        }
    }
    yield_to_listed(&mut content.entries);
    // A marketplace or a bundle is what such a repository offers; its project is for its authors.
    if !has_marketplace && content.root_slug.is_none() {
        let agents = project::entries(survey.source, survey.folder)?;
        mark_unlocked(&mut content.entries, &agents);
        content.entries.splice(..0, agents);
    }
    Ok(content)
}

/// A plugin that the marketplace in its own folder lists is that entry, whatever its manifest calls it.
fn yield_to_listed(entries: &mut Vec<IndexEntry>) {
    let listed = entries
        .iter()
        .filter(|it| it.listed_in.is_some() && it.reach.is_own());
    let listed = HashSet::<_>::from_iter(listed.map(|it| (it.path.clone(), it.slug.clone())));
    let paths = HashSet::<_>::from_iter(listed.iter().map(|(path, _)| path));
    entries.retain_mut(|entry| {
        if entry.listed_in.is_some() || !paths.contains(&entry.path) {
            return true;
        }
        entry.reach = EntryRank::Alias;
        !listed.contains(&(entry.path.clone(), entry.slug.clone()))
    });
}

/// Hosts that follow a project get its agents, and no other bundle that its repository happens to have.
fn mark_unlocked(found: &mut Vec<IndexEntry>, agents: &[IndexEntry]) {
    if agents.is_empty() {
        return;
    }
    let slugs: HashSet<&Slug> = agents.iter().map(|agent| &agent.slug).collect();
    let paths: HashSet<_> = agents.iter().map(|agent| &agent.path).collect();
    found.retain(|entry| !slugs.contains(&entry.slug) && !paths.contains(&entry.path));
    for entry in found {
        if entry.reach == EntryRank::Own {
            entry.reach = EntryRank::Unlocked;
        }
    }
}
