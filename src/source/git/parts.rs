//! Makes the cache entries of commits. One that holds part of a commit is named by its content, so
//! every commit that leaves that part alone shares it.

use super::remote::GitRemote;
use super::repository::{BlobFilter, FetchDepth, LoadedBlobs, Repository};
use super::tree::{CommitTree, TreeItem, TreeLayout, folder_before, joined};
use crate::error::Result;
use crate::process::locked;
use crate::source::address::Source;
use crate::source::reference::CommitId;
use crate::source::resolved::git_entry;
use crate::source::unpack::{Unpacker, no_such_folder};
use crate::store::ScratchFolder;

/// The folder of the cache that says which entry a commit came to.
const PARTS: &str = "parts";
/// How many commits are remembered for each part. An older commit is looked up in the mirror again.
const REMEMBERED_COMMITS: usize = 16;
/// Up to this many files, starting git for a folder costs more than reading them.
const FEW_FILES: usize = 64;

/// Which files of a commit are wanted.
#[derive(Clone, Copy, Debug)]
pub enum WantedFiles<'p> {
    Whole,
    /// The files at the source's `inside`.
    Folder,
    /// Of those, the ones whose paths end in one of these.
    Manifests(&'p [&'p str]),
}

impl GitRemote<'_> {
    /// Names the entry that this part of `commit` came to, which may have left the cache since.
    pub fn known_entry(self, commit: &CommitId, part: WantedFiles<'_>) -> Option<String> {
        if let WantedFiles::Whole = part {
            return Some(git_entry(self.source, commit.as_str()));
        }
        let mut known = known(self.context.cache.scratch, &key(self.source, part)).into_iter();
        known.find_map(|(known, entry)| (known == *commit).then_some(entry))
    }

    fn cached_entry(self, commit: &CommitId, part: WantedFiles<'_>) -> Option<String> {
        let entry = self.known_entry(commit, part);
        entry.filter(|entry| self.context.cache.has(entry))
    }

    /// Makes the cache entry of part of a commit, and gives its name.
    pub fn fetch(self, commit: &CommitId, part: WantedFiles<'_>) -> Result<String> {
        if let WantedFiles::Whole = part {
            return self.fetch_whole(commit);
        }
        self.with_mirror(commit, |mirror| {
            // Another bundle's fetch may have brought it while this one waited.
            if let Some(entry) = self.cached_entry(commit, part) {
                return Ok(entry);
            }
            self.fetch_commit(mirror, commit)?;
            match part {
                WantedFiles::Manifests(endings) => {
                    store_manifests(mirror, commit, self.source, endings)
                }
                _ => store_folders(mirror, commit, self.source, &self.siblings(commit)),
            }
        })
    }

    fn fetch_whole(self, commit: &CommitId) -> Result<String> {
        let (cache, source) = (self.context.cache, self.source);
        let entry = git_entry(source, commit.as_str());
        let root = source.root();
        let export = |repository: &Repository<'_>, unpacker: &mut Unpacker<'_>| {
            let tree = repository.list(commit, &[]);
            let tree = tree.map_err(|error| error.about(source.key()))?;
            let layout = TreeLayout(Vec::from_iter(tree.items));
            repository.fetch_blobs(layout.blobs())?;
            let exported = repository.export(&layout, &LoadedBlobs::new(), unpacker);
            exported.map_err(|error| error.about(source.key()))
        };
        // A look at its manifests may have brought the commit, and from some servers all of it.
        if self.is_mirrored(commit) {
            self.with_commits(&[commit], |mirror| {
                cache.build(&entry, &root, commit.as_str(), |unpacker, _| {
                    export(mirror, unpacker)
                })
            })?;
            return Ok(entry);
        }
        self.context.network.check_online(source)?;
        self.check_reachable()?;
        cache.build(&entry, &root, commit.as_str(), |unpacker, workspace| {
            let mut repository = Repository::bare(self, workspace, BlobFilter::All, commit)?;
            repository.fetch_commit(commit, FetchDepth::Commit)?;
            export(&repository, unpacker)
        })?;
        Ok(entry)
    }

    /// Lists the other announced folders at the same ref of the repository that the cache lacks.
    fn siblings(self, commit: &CommitId) -> Vec<Source> {
        let mut others = locked(&self.state.announced).clone();
        others.retain(|source| {
            let other = GitRemote { source, ..self };
            source.request_key() == self.source.request_key()
                && source.reference() == self.source.reference()
                && !source.inside.is_empty()
                && source.inside != self.source.inside
                && other.cached_entry(commit, WantedFiles::Folder).is_none()
        });
        others
    }
}

fn key(source: &Source, part: WantedFiles<'_>) -> String {
    let endings = match part {
        WantedFiles::Manifests(endings) => endings.join("\0"),
        WantedFiles::Whole | WantedFiles::Folder => String::new(),
    };
    format!("{}\0{}\0{endings}", source.key(), source.inside)
}

fn known(scratch: &ScratchFolder, key: &str) -> Vec<(CommitId, String)> {
    scratch.load(PARTS, key).unwrap_or_default()
}

/// Makes the entry for `layout`, unless the cache has it, and gives its name.
fn store(
    repository: &Repository<'_>,
    source: &Source,
    commit: &CommitId,
    part: WantedFiles<'_>,
    layout: &TreeLayout,
    loaded: &LoadedBlobs,
) -> Result<String> {
    let cache = repository.context.cache;
    let entry = entry_of(source, layout);
    cache.build(&entry, source, commit.as_str(), |unpacker, _| {
        if layout.0.is_empty() {
            return unpacker.add_folder(&source.inside);
        }
        repository.export(layout, loaded, unpacker)
    })?;
    let key = key(source, part);
    let mut known = known(cache.scratch, &key);
    known.retain(|(other, _)| other != commit);
    known.insert(0, (commit.clone(), entry.clone()));
    known.truncate(REMEMBERED_COMMITS);
    cache.scratch.save(PARTS, &key, &known);
    Ok(entry)
}

/// Makes the entry for the folder of `source`, whose blobs have been fetched.
pub fn store_folder(
    repository: &Repository<'_>,
    source: &Source,
    commit: &CommitId,
    layout: &TreeLayout,
    loaded: &LoadedBlobs,
) -> Result<String> {
    let part = WantedFiles::Folder;
    store(repository, source, commit, part, layout, loaded).map_err(|error| error.about(source))
}

fn entry_of(source: &Source, layout: &TreeLayout) -> String {
    // An empty layout has no paths that would tell one folder from another.
    let id = crate::tree::Digest::of(format!("{} {}", layout.id(), source.inside));
    git_entry(source, &id.short())
}

/// Fetches in one call what the cache lacks of these layouts.
fn fetch_missing<'l>(
    repository: &Repository<'_>,
    layouts: impl IntoIterator<Item = (&'l Source, &'l TreeLayout)>,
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
    let along: Vec<(&Source, TreeLayout)> = others
        .iter()
        .filter_map(|other| Some((other, tree.layout(&other.inside, limits).ok()?)))
        .collect();
    let own = tree.layout(&source.inside, limits);
    let own = own.map_err(|error| error.about(source))?;
    let all = along.iter().map(|(other, layout)| (*other, layout));
    fetch_missing(repository, all.chain([(source, &own)]))?;
    let small = along.iter().filter(|(other, layout)| {
        layout.0.len() <= FEW_FILES && !repository.context.cache.has(&entry_of(other, layout))
    });
    let loaded = repository.load_blobs(small.flat_map(|(_, layout)| layout.blobs()))?;
    for (other, layout) in &along {
        let _ = store_folder(repository, other, commit, layout, &loaded);
    }
    store_folder(repository, source, commit, &own, &loaded)
}

/// Fetches and stores the files below `source` whose paths end in one of `endings`.
fn store_manifests(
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
    let part = WantedFiles::Manifests(endings);
    store(
        repository,
        source,
        commit,
        part,
        &layout,
        &LoadedBlobs::new(),
    )
}

fn manifests(tree: &CommitTree, folder: &str, endings: &[&str]) -> Result<TreeLayout> {
    let real = tree.follow(folder).ok_or_else(|| no_such_folder(folder))?;
    if let Some(file) = tree.items.get(&real) {
        return Ok(TreeLayout(vec![(folder.to_owned(), file.clone())]));
    }
    if tree.submodule_around(&real).is_some() {
        return Ok(TreeLayout(vec![(folder.to_owned(), TreeItem::Submodule)]));
    }
    let mut layout = TreeLayout::default();
    for (path, relative, item) in tree.under(&real) {
        if *item == TreeItem::Submodule {
            layout
                .0
                .push((joined(folder, relative), TreeItem::Submodule));
        } else if ends_in(path, endings)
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
