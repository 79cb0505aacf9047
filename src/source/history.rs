//! Searches in the history of a git source. Each gives `None` for a source of another kind.

use std::path::Path;

use super::address::{Source, join_inside};
use super::git::closest::{BaseCommit, closest};
use super::git::history::{self, ContentTest};
use super::git::removals::{self, FolderTrace};
use super::git::{GitCommand, ProjectGit, Repository, WantedFiles, moves};
use super::reference::CommitId;
use super::resolved::ResolvedSource;
use super::sources::Sources;
use crate::error::{Error, Result};
use crate::store::Homes;

impl Sources<'_> {
    /// Finds the bundle that was at `old` in the commit of `new`, if one place clearly is it.
    pub fn find_move(
        &self,
        old: &ResolvedSource,
        new: &ResolvedSource,
    ) -> Result<Option<ResolvedSource>> {
        let (Some(from), Some(to)) = (old.commit(), new.commit()) else {
            return Ok(None);
        };
        let inside = self.git(&old.source).with_commits(&[from, to], |mirror| {
            moves::find(mirror, from, &old.source.inside, to)
        })?;
        Ok(inside.map(|inside| new.with_inside(inside)))
    }

    /// Finds the commit closest to `copy` in the history of a git address, or of a directory inside
    /// a checkout. The search follows the bundle back through the folders that it was moved from.
    pub fn find_base(&self, resolved: &ResolvedSource, copy: &Path) -> Result<Option<BaseCommit>> {
        let source = &resolved.source;
        match (resolved.commit(), source.local_path()) {
            (Some(head), _) => {
                let search = |mirror: &Repository<'_>| closest(mirror, source, head, copy);
                let found = self.git(source).with_history(head, search)?;
                found
                    .map(|base| self.with_gaps_filled(source, base))
                    .transpose()
            }
            (None, Some(bundle)) => self.find_base_in_checkout(&bundle, copy),
            _ => Ok(None),
        }
    }

    /// The search knows only what the commits hold, and the copy has their submodules and LFS files too.
    fn with_gaps_filled(&self, source: &Source, base: BaseCommit) -> Result<BaseCommit> {
        let resolved = &source.with_inside(base.inside.clone()).at(&base.commit)?;
        let part = WantedFiles::Folder;
        let entry = self.fill_gaps(resolved, part, self.entry_for(resolved, part)?)?;
        let path = self.cache.open(&entry, &base.inside)?;
        Ok(BaseCommit { path, ..base })
    }

    fn find_base_in_checkout(&self, bundle: &Path, copy: &Path) -> Result<Option<BaseCommit>> {
        let Some((source, head)) = self.in_checkout(bundle)? else {
            return Ok(None);
        };
        let top = source.key();
        let repository = Repository::checkout(self.context(), Path::new(&top));
        closest(&repository, &source, &head, copy)
    }

    /// What history says of the folder at `resolved`, which is gone. A directory has that of the checkout around it.
    pub fn trace(&self, resolved: &ResolvedSource) -> Result<FolderTrace<Source>> {
        let source = &resolved.source;
        let (source, trace) = if let Some(head) = resolved.commit() {
            let trace = |mirror: &Repository<'_>| removals::trace(mirror, head, &source.inside);
            match self.git(source).with_history(head, trace)? {
                FolderTrace::Unclear => return self.trace_in_submodule(source, head),
                trace => (source.clone(), trace),
            }
        } else if let Some(folder) = source.local_path().map(|it| Homes::resolved(&it))
            && let Some(above) = folder.ancestors().find(|above| above.is_dir())
            && let Some((place, head)) = self.in_checkout(above)?
            && let Some(top) = place.root().local_path()
            && let Some(inside) = folder.strip_prefix(&top).ok().and_then(Path::to_str)
        {
            let repository = Repository::checkout(self.context(), &top);
            (place, removals::trace(&repository, &head, inside)?)
        } else {
            return Ok(FolderTrace::Unclear);
        };
        Ok(match trace {
            FolderTrace::MovedTo(folder) => FolderTrace::MovedTo(source.with_inside(folder)),
            FolderTrace::Removed => FolderTrace::Removed,
            FolderTrace::Unclear => FolderTrace::Unclear,
        })
    }

    /// Where the bundle that was at `resolved` in the commit `then` went, before another took its folder.
    pub fn moved_away(&self, resolved: &ResolvedSource, then: &str) -> Result<Option<Source>> {
        let source = &resolved.source;
        let (Some(head), Some(_)) = (resolved.commit(), CommitId::parse(then)) else {
            return Ok(None);
        };
        let search =
            |mirror: &Repository<'_>| removals::moved_away(mirror, head, then, &source.inside);
        let folder = self.git(source).with_history(head, search)?;
        Ok(folder.map(|folder| source.with_inside(folder)))
    }

    /// A folder in a submodule has that one's history.
    fn trace_in_submodule(&self, source: &Source, head: &CommitId) -> Result<FolderTrace<Source>> {
        let located = self
            .git(source)
            .in_submodules(head, &[&source.inside])?
            .pop();
        let Some(Ok(Some(inner))) = located else {
            return Ok(FolderTrace::Unclear);
        };
        let top = source.inside.strip_suffix(&inner.source.inside);
        Ok(match self.trace(&inner)? {
            FolderTrace::MovedTo(moved) => {
                let folder = top.and_then(|top| join_inside(top, &moved.inside));
                folder.map_or(FolderTrace::Unclear, |it| {
                    FolderTrace::MovedTo(source.with_inside(it))
                })
            }
            other => other,
        })
    }

    /// The last commit that had the folder at `resolved`, if its repository's history removed that.
    pub fn last_release(&self, resolved: &ResolvedSource) -> Result<Option<String>> {
        let removals = self.removals(resolved)?;
        let last = removals::last_of(&removals, &resolved.source.inside);
        Ok(last.map(|removal| removal.parent.to_string()))
    }

    /// The paths of the files that the history of `resolved` removed, the latest first.
    pub fn removed_files(&self, resolved: &ResolvedSource) -> Result<Vec<String>> {
        let removals = self.removals(resolved)?.into_iter();
        Ok(removals.flat_map(|removal| removal.paths).collect())
    }

    fn removals(&self, resolved: &ResolvedSource) -> Result<Vec<removals::Removal>> {
        let Some(head) = resolved.commit() else {
            return Ok(Vec::new());
        };
        let remote = self.git(&resolved.source);
        remote.with_history(head, |mirror| removals::all(mirror, head))
    }

    /// A directory or file as a path in the checkout around it, and that checkout's commit.
    pub(super) fn in_checkout(&self, bundle: &Path) -> Result<Option<(Source, CommitId)>> {
        let (folder, file) = match bundle.parent().zip(bundle.file_name()) {
            Some((folder, name)) if bundle.is_file() => (folder, name.to_string_lossy()),
            _ => (bundle, "".into()),
        };
        let question = ["rev-parse", "--show-toplevel", "--show-prefix", "HEAD"];
        let answer = match GitCommand::local(self.context(), folder)
            .args(question)
            .text()
        {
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
        if let [top, prefix, head] = answer.lines().collect::<Vec<_>>()[..]
            && let Some(head) = CommitId::parse(head)
        {
            let source = Source::path(top)
                .with_inside(format!("{prefix}{file}").trim_end_matches('/').to_owned());
            return Ok(Some((source, head)));
        }
        Ok(None)
    }

    /// Whether `later` descends from `earlier`, in the history of `resolved`.
    pub fn descends(&self, resolved: &ResolvedSource, later: &str, earlier: &str) -> Result<bool> {
        let (Some(head), Some(_)) = (resolved.commit(), CommitId::parse(earlier)) else {
            return Ok(false);
        };
        self.git(&resolved.source).with_history(head, |mirror| {
            let ancestors = mirror.read(["rev-list", later])?;
            Ok(ancestors.lines().any(|commit| commit == earlier))
        })
    }

    /// The repository around the project at `root`.
    pub fn project_git<'p>(&'p self, root: &'p Path) -> ProjectGit<'p> {
        let context = self.context();
        ProjectGit { context, root }
    }

    /// Finds the commit and folder, in the history of `resolved`, whose git tree has this id.
    pub fn find_tree(&self, resolved: &ResolvedSource, id: &str) -> Result<Option<ResolvedSource>> {
        // The id comes from another program's record, and may be of another hash function.
        let source = &resolved.source;
        match (resolved.commit(), CommitId::parse(id)) {
            (Some(head), Some(id)) if id.object_format() == head.object_format() => {
                let search =
                    |mirror: &Repository<'_>| history::find_tree(mirror, source, head, &id);
                self.git(source).with_history(head, search)
            }
            _ => Ok(None),
        }
    }

    /// Finds the commit and folder, in the history of `resolved`, whose files pass `test`.
    pub fn find_content(
        &self,
        resolved: &ResolvedSource,
        test: ContentTest<'_>,
    ) -> Result<Option<ResolvedSource>> {
        let Some(head) = resolved.commit() else {
            return Ok(None);
        };
        self.git(&resolved.source).with_history(head, |mirror| {
            history::find_content(mirror, &resolved.source, head, test)
        })
    }

    /// Gives git's id for the folder at `resolved`, which identical copies share. No file is fetched.
    pub fn tree_id(&self, resolved: &ResolvedSource) -> Option<String> {
        let (source, commit) = (&resolved.source, resolved.commit()?);
        self.git(source)
            .with_commits(&[commit], |mirror| mirror.tree_id(commit, &source.inside))
            .inspect_err(|error| tracing::debug!("no tree id for {source}: {error}"))
            .ok()?
    }
}
