//! Git sources: from refs to commits, and from commits to cache entries.
//!
//! A folder of a repository costs its own size: its commit is fetched into a [mirror] shallow and
//! without files, and then the files of that folder are. A whole commit, which modules need, is
//! fetched in one call into a repository that is not kept.

mod command;
mod failure;
mod history;
mod mirror;
mod moves;
mod overlap;
mod parts;
mod refs;
mod repository;
mod resolver;
mod tree;

use std::path::Path;
use std::sync::Mutex;

pub use command::{Git, is_git_installed};
pub use history::{Base, ContentTest};
pub use parts::{Part, recall as entry_of_part};

use super::address::Source;
use super::context::Context;
use super::reference::CommitId;
use super::resolved::{ResolvedSource, git_entry};
use super::unpack::Unpacker;
use crate::error::{Error, Result};
use crate::process::locked;
use mirror::Mirrors;
use repository::{Blobs, Depth, Repository};
use resolver::Resolver;
use tree::Layout;

/// What one run knows of git remotes.
#[derive(Default)]
pub struct Repositories {
    pub resolver: Resolver,
    mirrors: Mirrors,
    /// The sources that this run is going to read.
    announced: Mutex<Vec<Source>>,
    /// So that a fetch that fails is not waited for again by each bundle of its repository.
    failed: Mutex<Vec<(String, Error)>>,
}

impl Repositories {
    /// Notes that `source` will be read, so that it can share a question and a fetch.
    pub fn announce(&self, source: &Source) {
        self.resolver.announce(source);
        locked(&self.announced).push(source.clone());
    }

    /// Makes the cache entry of a whole commit.
    pub fn fetch_whole(
        &self,
        context: Context<'_>,
        source: &Source,
        commit: &CommitId,
    ) -> Result<()> {
        let entry = git_entry(source, commit.as_str());
        let root = source.with_inside(String::new());
        let cache = context.cache;
        // A look at its manifests may have brought the commit, and from some servers all of it.
        if mirror::has(context, source, commit) {
            return self.mirrors.with(context, source, commit, |mirror| {
                self.fetch_commit(mirror, source, commit)?;
                cache.build(&entry, &root, commit.as_str(), |unpacker, _| {
                    export_whole(mirror, source, commit, unpacker)
                })
            });
        }
        context.network.check_online(source)?;
        self.resolver.check_reachable(context, source)?;
        cache.build(&entry, &root, commit.as_str(), |unpacker, workspace| {
            let mut repository = Repository::bare(context, workspace, source, Blobs::All, commit)?;
            repository.fetch_commit(commit, Depth::Commit)?;
            export_whole(&repository, source, commit, unpacker)
        })
    }

    /// Makes the cache entry of part of a commit, and gives its name.
    pub fn fetch_part(
        &self,
        context: Context<'_>,
        source: &Source,
        commit: &CommitId,
        part: Part<'_>,
    ) -> Result<String> {
        self.mirrors.with(context, source, commit, |mirror| {
            // Another bundle's fetch may have brought it while this one waited.
            if let Some(entry) = cached_part(context, source, commit, part) {
                return Ok(entry);
            }
            self.fetch_commit(mirror, source, commit)?;
            match part {
                Part::All => {
                    let others = self.companions(context, source, commit);
                    parts::store_folders(mirror, commit, source, &others)
                }
                Part::Manifests(endings) => parts::store_manifests(mirror, commit, source, endings),
            }
        })
    }

    fn fetch_commit(
        &self,
        mirror: &mut Repository<'_>,
        source: &Source,
        commit: &CommitId,
    ) -> Result<()> {
        let key = format!("{} {commit}", source.request_key());
        if let Some((_, error)) = locked(&self.failed).iter().find(|(known, _)| *known == key) {
            return Err(error.clone());
        }
        if !mirror.has(commit) {
            self.resolver.check_reachable(mirror.context, source)?;
        }
        let fetched = mirror.fetch_commit(commit, Depth::Commit);
        if let Err(error) = &fetched
            && !mirror.is_suspect()
        {
            locked(&self.failed).push((key, error.clone()));
        }
        fetched
    }

    /// The other announced folders at the same ref of the repository that the cache lacks.
    fn companions(&self, context: Context<'_>, source: &Source, commit: &CommitId) -> Vec<Source> {
        let mut others = locked(&self.announced).clone();
        others.retain(|other| {
            other.request_key() == source.request_key()
                && other.reference() == source.reference()
                && !other.inside.is_empty()
                && other.inside != source.inside
                && cached_part(context, other, commit, Part::All).is_none()
        });
        others
    }

    /// The path in commit `to` of the bundle that was at `source` in commit `from`.
    pub fn find_move(
        &self,
        context: Context<'_>,
        source: &Source,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Option<String>> {
        self.mirrors.with(context, source, to, |mirror| {
            self.fetch_commit(mirror, source, from)?;
            self.fetch_commit(mirror, source, to)?;
            moves::find(mirror, from, &source.inside, to)
        })
    }

    /// The commit up to `head` in which the bundle at `source` was most like `copy`.
    pub fn find_base(
        &self,
        context: Context<'_>,
        source: &Source,
        head: &CommitId,
        copy: &Path,
    ) -> Result<Option<Base>> {
        self.with_history(context, source, head, |mirror| {
            history::closest(mirror, source, head, copy)
        })
    }

    /// `source` at the commit and folder, up to `head`, that have the git tree `id`.
    pub fn find_tree(
        &self,
        context: Context<'_>,
        source: &Source,
        head: &CommitId,
        id: &str,
    ) -> Result<Option<ResolvedSource>> {
        // The id comes from another program's record, and may be of another hash function.
        let id = id.to_ascii_lowercase();
        if CommitId::parse(&id).is_none() || id.len() != head.as_str().len() {
            return Ok(None);
        }
        let found = self.with_history(context, source, head, |mirror| {
            history::find_tree(mirror, head, &id, &source.inside)
        })?;
        Ok(found.map(|(commit, folder)| refs::at_commit(&source.with_inside(folder), &commit)))
    }

    /// `source` at the commit and folder, up to `head`, whose files pass `test`.
    pub fn find_content(
        &self,
        context: Context<'_>,
        source: &Source,
        head: &CommitId,
        test: ContentTest<'_>,
    ) -> Result<Option<ResolvedSource>> {
        let found = self.with_history(context, source, head, |mirror| {
            history::find_content(mirror, head, &source.inside, test)
        })?;
        Ok(found.map(|(commit, folder)| refs::at_commit(&source.with_inside(folder), &commit)))
    }

    /// git's id for the folder at `source` in `commit`, if there is one.
    pub fn tree_id(
        &self,
        context: Context<'_>,
        source: &Source,
        commit: &CommitId,
    ) -> Result<Option<String>> {
        self.mirrors.with(context, source, commit, |mirror| {
            self.fetch_commit(mirror, source, commit)?;
            mirror.tree_id(commit, &source.inside)
        })
    }

    fn with_history<T>(
        &self,
        context: Context<'_>,
        source: &Source,
        head: &CommitId,
        work: impl Fn(&Repository<'_>) -> Result<T>,
    ) -> Result<T> {
        self.resolver.check_reachable(context, source)?;
        self.mirrors.with(context, source, head, |mirror| {
            mirror.fetch_commit(head, Depth::History)?;
            work(mirror)
        })
    }
}

fn export_whole(
    repository: &Repository<'_>,
    source: &Source,
    commit: &CommitId,
    unpacker: &mut Unpacker<'_>,
) -> Result<()> {
    let tree = repository.list(commit, &[]);
    let tree = tree.map_err(|error| error.about(source.key()))?;
    let layout = Layout(Vec::from_iter(tree.items));
    repository.fetch_blobs(layout.blobs())?;
    let exported = repository.export(&layout, unpacker);
    exported.map_err(|error| error.about(source.key()))
}

/// The entry of part of a commit, if the cache has it.
pub fn cached_part(
    context: Context<'_>,
    source: &Source,
    commit: &CommitId,
    part: Part<'_>,
) -> Option<String> {
    parts::recall(context, source, commit, part).filter(|entry| context.cache.has(entry))
}

/// The commit of the checkout around `folder` in which that folder was most like `copy`.
pub fn find_base_in_checkout(
    context: Context<'_>,
    folder: &Path,
    copy: &Path,
) -> Result<Option<Base>> {
    let question = ["rev-parse", "--show-toplevel", "--show-prefix", "HEAD"];
    let answer = match Git::local(context, folder).args(question).text() {
        Ok(answer) => answer,
        Err(failure) if failure.error.to_string().contains("dubious ownership") => {
            let error = Error::new(failure.error.to_string());
            return Err(error.leaving("its history cannot be searched").with_hint(
                "if you trust its owner, add the checkout to git's `safe.directory`; or name the \
                 release that the copy was made from with --base",
            ));
        }
        // No checkout, no commit yet, or no git: there is then no history to search.
        Err(_) => return Ok(None),
    };
    let lines: Vec<&str> = answer.lines().collect();
    let [top, prefix, head] = lines.as_slice() else {
        return Ok(None);
    };
    let Some(head) = CommitId::parse(head) else {
        return Ok(None);
    };
    let source = Source::path(top).with_inside(prefix.trim_end_matches('/').to_owned());
    let repository = Repository::checkout(context, Path::new(top));
    history::closest(&repository, &source, &head, copy)
}
