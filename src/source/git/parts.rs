//! Cache entries that hold part of a commit. Each is named by its content, so every commit that
//! leaves that part alone shares it.

use super::repository::Repository;
use super::tree::{Layout, Tree, folder_before, joined, no_such_folder};
use crate::error::Result;
use crate::source::address::Source;
use crate::source::context::Context;
use crate::source::reference::CommitId;
use crate::source::resolved::git_entry;

/// The folder of the cache that says which entry a commit came to.
const PARTS: &str = "parts";
/// For each part. An older commit is looked up in the mirror again.
const REMEMBERED_COMMITS: usize = 16;

/// Which of the files at a source's `inside` are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Part<'p> {
    All,
    /// Those whose paths end in one of these.
    Manifests(&'p [&'p str]),
}

fn key(source: &Source, part: Part<'_>) -> String {
    let endings = match part {
        Part::All => String::new(),
        Part::Manifests(endings) => endings.join("\0"),
    };
    format!("{}\0{}\0{endings}", source.key(), source.inside)
}

fn known(context: Context<'_>, key: &str) -> Vec<(CommitId, String)> {
    context.cache.recall(PARTS, key).unwrap_or_default()
}

/// The entry that this part of `commit` came to, which may have left the cache since.
pub fn recall(
    context: Context<'_>,
    source: &Source,
    commit: &CommitId,
    part: Part<'_>,
) -> Option<String> {
    let known = known(context, &key(source, part));
    let (_, entry) = known.into_iter().find(|(known, _)| known == commit)?;
    Some(entry)
}

/// Makes the entry for `layout`, unless the cache has it, and gives its name.
pub fn store(
    repository: &Repository<'_>,
    source: &Source,
    commit: &CommitId,
    part: Part<'_>,
    layout: &Layout,
) -> Result<String> {
    let context = repository.context;
    let entry = entry_of(source, layout);
    context
        .cache
        .build(&entry, source, commit.as_str(), |unpacker, _| {
            repository.export(layout, unpacker)?;
            if layout.0.is_empty() {
                unpacker.add_folder(&source.inside)?;
            }
            Ok(())
        })?;
    let key = key(source, part);
    let mut known = known(context, &key);
    known.retain(|(other, _)| other != commit);
    known.insert(0, (commit.clone(), entry.clone()));
    known.truncate(REMEMBERED_COMMITS);
    context.cache.remember(PARTS, &key, &known);
    Ok(entry)
}

fn entry_of(source: &Source, layout: &Layout) -> String {
    // An empty layout has no paths that would tell one folder from another.
    let id = crate::tree::Digest::of(format!("{} {}", layout.id(), source.inside));
    git_entry(source, &id.short())
}

/// Fetches in one call what the cache lacks of these layouts.
pub fn fetch_missing<'l>(
    repository: &Repository<'_>,
    layouts: impl IntoIterator<Item = (&'l Source, &'l Layout)>,
) -> Result<()> {
    let mut blobs = Vec::new();
    for (source, layout) in layouts {
        if !repository.context.cache.has(&entry_of(source, layout)) {
            blobs.extend(layout.blobs());
        }
    }
    repository.fetch_blobs(blobs)
}

/// Fetches and stores the folder of `source`, and along with it those of `others`.
pub fn store_folders(
    repository: &Repository<'_>,
    commit: &CommitId,
    source: &Source,
    others: &[Source],
) -> Result<String> {
    let limits = &repository.context.config.limits;
    let mut folders = vec![source.inside.as_str()];
    folders.extend(others.iter().map(|other| other.inside.as_str()));
    let tree = repository.tree_for(commit, &folders)?;
    // A fault in another folder is reported when that one is asked for.
    let along: Vec<(&Source, Layout)> = others
        .iter()
        .filter_map(|other| Some((other, tree.layout(&other.inside, limits).ok()?)))
        .collect();
    let own = tree.layout(&source.inside, limits);
    let own = own.map_err(|error| error.about(source))?;
    let all = along.iter().map(|(other, layout)| (*other, layout));
    fetch_missing(repository, all.chain([(source, &own)]))?;
    for (other, layout) in &along {
        let _ = store(repository, other, commit, Part::All, layout);
    }
    store(repository, source, commit, Part::All, &own).map_err(|error| error.about(source))
}

/// Fetches and stores the files below `source` whose paths end in one of `endings`.
pub fn store_manifests(
    repository: &Repository<'_>,
    commit: &CommitId,
    source: &Source,
    endings: &[&str],
) -> Result<String> {
    let folder = source.inside.as_str();
    let mut tree = repository.list(commit, &[folder])?;
    let has_linked_manifest = tree
        .under(folder)
        .any(|(path, _, item)| item.is_link() && ends_in(path, endings));
    if has_linked_manifest || !tree.has(folder) {
        tree = repository.list_with_links(commit, &[])?;
    }
    let layout = manifests(&tree, folder, endings).map_err(|error| error.about(source))?;
    fetch_missing(repository, [(source, &layout)])?;
    store(
        repository,
        source,
        commit,
        Part::Manifests(endings),
        &layout,
    )
}

fn manifests(tree: &Tree, folder: &str, endings: &[&str]) -> Result<Layout> {
    let real = tree.follow(folder).ok_or_else(|| no_such_folder(folder))?;
    if let Some(file) = tree.items.get(&real) {
        return Ok(Layout(vec![(folder.to_owned(), file.clone())]));
    }
    let mut layout = Layout::default();
    for (path, relative, _) in tree.under(&real) {
        if ends_in(path, endings)
            && let Some(original) = tree.follow(path)
            && let Some(item) = tree.items.get(&original)
            && item.blob().is_some()
        {
            layout.0.push((joined(folder, relative), item.clone()));
        }
    }
    Ok(layout)
}

fn ends_in(path: &str, endings: &[&str]) -> bool {
    endings
        .iter()
        .any(|ending| folder_before(path, ending).is_some())
}
