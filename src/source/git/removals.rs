//! What a repository's history says of a folder that is gone: that it was moved, or removed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::history::MOST_MOVES;
use super::repository::Repository;
use super::successor;
use super::tree::{CommitTree, folder_before, joined};
use crate::bundle::manifest_names;
use crate::error::Result;
use crate::source::reference::CommitId;

/// A commit of the main line that deleted files.
#[derive(Serialize, Deserialize)]
pub struct Removal {
    commit: CommitId,
    /// The last commit that had the files.
    pub parent: CommitId,
    pub paths: Vec<String>,
}

/// Where a folder's history ends.
#[derive(Debug, PartialEq)]
pub enum FolderTrace<Place> {
    MovedTo(Place),
    Removed,
    /// The folder is there, never was, or went with all other bundles, as in a deploy that stopped halfway.
    Unclear,
}

/// Every removal up to `head`, the newest first.
pub fn all(repository: &Repository<'_>, head: &CommitId) -> Result<Vec<Removal>> {
    let scratch = repository.context.cache.scratch;
    let key = repository.folder.display().to_string();
    if let Some((known, removals)) = scratch.load::<(CommitId, _)>("removals", &key)
        && known == *head
    {
        return Ok(removals);
    }
    let flags = "log --first-parent -m --no-renames --diff-filter=D --name-only -z --format=/%H/%P";
    let log = repository.read(flags.split(' ').chain([head.as_str(), "--"]))?;
    let mut removals: Vec<Removal> = Vec::new();
    for field in log.split('\0').map(|it| it.trim_start_matches('\n')) {
        // No path starts with a slash.
        if let Some(ids) = field.strip_prefix('/') {
            let mut ids = ids.split(['/', ' ']).filter_map(CommitId::parse);
            removals.extend(ids.next().zip(ids.next()).map(|(commit, parent)| Removal {
                commit,
                parent,
                paths: Vec::new(),
            }));
        } else if let Some(removal) = removals.last_mut().filter(|_| !field.is_empty()) {
            removal.paths.push(field.to_owned());
        }
    }
    scratch.save("removals", &key, &(head, &removals));
    Ok(removals)
}

/// The last removal of the bundle at `folder`: that of its manifest, else of any of its files, else of the
/// submodule or link that it lay behind.
pub fn last_of<'r>(removals: &'r [Removal], folder: &str) -> Option<&'r Removal> {
    let manifests = Vec::from_iter(manifest_names().map(|name| joined(folder, name)));
    let last =
        |test: &dyn Fn(&String) -> bool| removals.iter().find(|it| it.paths.iter().any(test));
    last(&|path| manifests.contains(path))
        .or_else(|| last(&|path| std::path::Path::new(path).starts_with(folder)))
        .or_else(|| last(&|path| std::path::Path::new(folder).starts_with(path)))
}

/// Follows a folder that `head` lacks from move to move. One commit changes far less than months
/// do, so this finds what comparing the two ends would not.
pub fn trace(
    repository: &Repository<'_>,
    head: &CommitId,
    folder: &str,
) -> Result<FolderTrace<String>> {
    let now = repository.list(head, &[])?;
    if may_have(&now, folder) {
        return Ok(FolderTrace::Unclear);
    }
    follow(repository, &all(repository, head)?, &now, folder)
}

/// Where the bundle went that `folder` had in the commit `then`, if `head` has another bundle there.
pub fn moved_away(
    repository: &Repository<'_>,
    head: &CommitId,
    then: &str,
    folder: &str,
) -> Result<Option<String>> {
    let mut removals = all(repository, head)?;
    let since = repository.read(["rev-list", &format!("{then}..{head}")])?;
    let since = HashSet::<_>::from_iter(since.lines());
    removals.retain(|removal| since.contains(removal.commit.as_str()));
    let is_manifest = |path: &String| manifest_names().any(|it| *path == joined(folder, it));
    if !removals.iter().flat_map(|it| &it.paths).any(is_manifest) {
        return Ok(None);
    }
    let now = repository.list(head, &[])?;
    Ok(match follow(repository, &removals, &now, folder)? {
        FolderTrace::MovedTo(moved) if moved != folder => Some(moved),
        _ => None,
    })
}

fn follow(
    repository: &Repository<'_>,
    removals: &[Removal],
    now: &CommitTree,
    folder: &str,
) -> Result<FolderTrace<String>> {
    let mut folder = folder.to_owned();
    for _ in 0..MOST_MOVES {
        let Some(Removal {
            commit,
            parent,
            paths,
        }) = last_of(removals, &folder)
        else {
            break;
        };
        let Some(next) = successor::find(repository, parent, &folder, commit)? else {
            debug!("{commit} removed `{folder}`");
            let is_manifest =
                |path: &String| manifest_names().any(|it| folder_before(path, it).is_some());
            // A bundle of one file has others of its kind beside it.
            let beside = folder.rsplit_once('/').filter(|_| paths.contains(&folder));
            let has_others = now.items.keys().any(is_manifest)
                || beside.is_some_and(|(above, _)| now.has(above));
            return Ok(if has_others {
                FolderTrace::Removed
            } else {
                FolderTrace::Unclear
            });
        };
        debug!("{commit} moved `{folder}` to `{next}`");
        if now.has(&next) {
            return Ok(FolderTrace::MovedTo(next));
        }
        folder = next;
    }
    Ok(FolderTrace::Unclear)
}

/// Whether a commit has the folder, or a link or submodule on the way to it. A README alone there only tells of its end.
fn may_have(tree: &CommitTree, folder: &str) -> bool {
    let above = folder.match_indices('/').map(|(end, _)| &folder[..end]);
    let mut files = tree.under(folder).map(|(_, file, _)| file.to_lowercase());
    files.any(|file| !file.starts_with("readme"))
        || above
            .chain([folder])
            .any(|path| tree.items.contains_key(path))
}
