//! Chooses among the builds of one bundle, where a collection has one for each tool.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::entry::{EntryRank, IndexEntry};
use crate::bundle::BundleKind;
use crate::config::RuntimeName;
use crate::runtime::tools::Tool;
use crate::tree::Slug;

/// `.agents`, which most tools read.
const SHARED: &str = "agents";

/// The tool that an entry is for, as its hidden folder or its marketplace's is called, less the dot.
pub fn tool_folder(entry: &IndexEntry) -> Option<&str> {
    let folder = match entry.marketplace_path() {
        Some(file) => file.split('/').next()?.trim_end_matches("-plugin"),
        None => entry
            .folder()
            .rsplit_once("/skills/")?
            .0
            .rsplit('/')
            .next()?,
    };
    folder.strip_prefix('.')
}

/// The folders whose builds suit a runtime: the one of its name, then those that it reads in a project.
fn folders_of(runtime: &RuntimeName) -> Vec<String> {
    let Some(tool) = Tool::named(runtime.as_str()) else {
        return vec![runtime.to_string()];
    };
    let read = tool.skill_folders(Some(Path::new(""))).into_iter();
    let read = read.filter_map(|it| Some(it.parent()?.to_str()?.strip_prefix('.')?.to_owned()));
    std::iter::once(tool.name.to_owned()).chain(read).collect()
}

/// Lets each name mean the build for `tools`, and marks the other builds.
pub fn choose(entries: &mut [IndexEntry], tools: &[RuntimeName]) {
    let mut namesakes: BTreeMap<Slug, Vec<&mut IndexEntry>> = BTreeMap::new();
    for entry in entries {
        if entry.reach <= EntryRank::Unlisted && entry.path.as_deref() != Some("") {
            namesakes.entry(entry.slug.clone()).or_default().push(entry);
        }
    }
    for mut group in namesakes.into_values() {
        group.sort_by_key(|entry| entry.precedence());
        let Some(chosen) = wanted_build(&group, tools) else {
            continue;
        };
        let best = group[0].reach;
        for (position, entry) in group.into_iter().enumerate() {
            entry.reach = match entry.reach {
                _ if position != chosen => EntryRank::OtherBuild,
                EntryRank::Elsewhere => EntryRank::Elsewhere,
                _ => best,
            };
        }
    }
}

/// The position of the build to take among namesakes, which come in order of precedence. `None` if
/// they are no builds, or if nothing decides among them.
fn wanted_build(group: &[&mut IndexEntry], tools: &[RuntimeName]) -> Option<usize> {
    let builds = Vec::from_iter(group.iter().filter(|entry| tool_folder(entry).is_some()));
    if HashSet::<_>::from_iter(builds.iter().map(|entry| tool_folder(entry))).len() < 2 {
        return None;
    }
    // Beside a skill that is published for all tools, such folders hold the author's own copies.
    let (best, first) = (&group[0], builds[0]);
    let are_alike = builds.iter().all(|it| it.manifest() == first.manifest());
    if tool_folder(best).is_none() && (best.reach < first.reach || are_alike) {
        return None;
    }
    // Several tools share one copy, so it must be of the kind that all of them load.
    let build_in = |folder: &str| {
        group.iter().position(|entry| {
            tool_folder(entry) == Some(folder)
                && (tools.len() < 2 || entry.kind == Some(BundleKind::Skill))
        })
    };
    let mut folders = tools.iter().flat_map(folders_of);
    folders.find_map(|folder| build_in(&folder)).or_else(|| {
        let is_tied = |other: &usize| group[*other].precedence() == best.precedence();
        match best.listed_in.is_none() && is_tied(&1) {
            true => build_in(SHARED).filter(is_tied),
            false => Some(0),
        }
    })
}
