//! Finds a release in a bundle's history by what another installer has recorded of it.

use std::sync::Arc;

use tracing::debug;

use super::log::{self, FolderHistory, RAW_FORMAT};
use super::repository::Repository;
use super::tree::{CommitTree, joined};
use super::{moves, parts};
use crate::error::Result;
use crate::source::address::Source;
use crate::source::reference::CommitId;
use crate::source::resolved::ResolvedSource;

/// Through how many moves a bundle is followed.
pub(super) const MOST_MOVES: usize = 8;

/// Shows `visit` the bundle's history in each folder that it was in, newest first, until it gives an answer.
pub(super) fn search_folders<T>(
    repository: &Repository<'_>,
    head: &CommitId,
    folder: &str,
    mut visit: impl FnMut(&Arc<FolderHistory>) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut history = FolderHistory::of(repository, head.as_str(), folder)?;
    let mut answer = visit(&history)?;
    for _ in 0..MOST_MOVES {
        if answer.is_none()
            && history.may_have_moved
            && let Some(first) = history.changes.first().map(|change| &change.commit)
            && let Some(parent) = &first.parent
            && let Some(folder) = moves::find(repository, &first.id, &history.folder, parent)?
        {
            debug!("{} moved the bundle from `{folder}`", first.id);
            history = FolderHistory::of(repository, parent.as_str(), &folder)?;
            answer = visit(&history)?;
        } else {
            break;
        }
    }
    Ok(answer)
}

/// Makes the cache entry of the release at `index`, and gives its name. A release of plain files needs no call of git.
pub(super) fn store_release(
    repository: &Repository<'_>,
    source: &Source,
    history: &FolderHistory,
    index: usize,
) -> Result<String> {
    let (folder, commit) = (&history.folder, &history.changes[index].commit.id);
    let source = source.with_inside(folder.clone());
    let mut tree = CommitTree::default();
    for (path, item) in history.files_after(index) {
        // The log tells neither where a link leads nor how a name that is not UTF-8 is spelled.
        if item.is_link() || path.contains(char::REPLACEMENT_CHARACTER) {
            return parts::store_folders(repository, commit, &source, &[]);
        }
        let path = joined(folder, path);
        tree.items
            .insert(path.trim_end_matches('/').to_owned(), item.clone());
    }
    let layout = tree.layout(folder, &repository.context.config.limits)?;
    parts::store_folder(repository, &source, commit, &layout, &history.blobs)
}

/// Finds the oldest commit up to `head` that has the tree `id`, and the folder that it is there. Of
/// several folders, that of `source` is taken.
pub fn find_tree(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    id: &CommitId,
) -> Result<Option<ResolvedSource>> {
    let id = id.as_str();
    // A folder's history comes with all its files, which pays only if many searches share it.
    if repository.announced_with(&source.inside).len() > 1 {
        let history = FolderHistory::of(repository, head.as_str(), &source.inside)?;
        let mut changes = history.changes.iter();
        if let Some(index) = changes.position(|change| change.tree.as_deref() == Some(id)) {
            return stored(repository, source, &history, index).map(Some);
        }
    }
    let roots = repository.read(["log", "--reverse", "--format=%T %H", head.as_str(), "--"])?;
    for (root, commit) in roots.lines().filter_map(|line| line.split_once(' ')) {
        if root == id {
            return Ok(CommitId::parse(commit).map(|commit| chosen(source, &commit, "")));
        }
    }
    // A tree that was installed may never have been on the main line, so merges are searched too.
    let search = format!("--find-object={id}");
    let arguments = ["log", "-m", "--root", "--no-renames", &search].into_iter();
    let log = repository.read(arguments.chain(RAW_FORMAT).chain([head.as_str(), "--"]))?;
    let mut found = Vec::new();
    log::parse(&log, |commit, entry| {
        if entry.id == id && entry.is_tree {
            found.push((commit.id.clone(), entry.path.to_owned()));
        }
    });
    let in_usual_folder = found.iter().find(|(_, folder)| *folder == source.inside);
    let best = in_usual_folder.or(found.first());
    Ok(best.map(|(commit, folder)| chosen(source, commit, folder)))
}

fn stored(
    repository: &Repository<'_>,
    source: &Source,
    history: &FolderHistory,
    index: usize,
) -> Result<ResolvedSource> {
    store_release(repository, source, history, index)?;
    let commit = &history.changes[index].commit.id;
    Ok(chosen(source, commit, &history.folder))
}

fn chosen(source: &Source, commit: &CommitId, folder: &str) -> ResolvedSource {
    debug!(
        folder,
        "the base is {commit}, whose files have the recorded hash"
    );
    source.with_inside(folder.to_owned()).at_commit(commit)
}

/// Judges one release of a bundle by the path and content of each of its files, links aside.
pub type ContentTest<'a> = &'a dyn Fn(Vec<(&str, &[u8])>) -> bool;

/// Finds the newest commit up to `head` whose files of the bundle pass `test`, and their folder.
pub fn find_content(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    test: ContentTest<'_>,
) -> Result<Option<ResolvedSource>> {
    search_folders(repository, head, &source.inside, |history| {
        let mut found = None;
        history.replay(|index, files| {
            let contents = files.iter().filter_map(|(path, item)| {
                Some((*path, history.blobs.get(item.regular_blob()?)?.as_slice()))
            });
            if !files.is_empty() && test(contents.collect()) {
                found = Some(index);
            }
        });
        let release = found.map(|index| stored(repository, source, history, index));
        release.transpose()
    })
}
