//! What passes between a bundle's author and its user through git: the author's log, and the user's patch.

use std::path::Path;

use super::address::Source;
use super::git::Repository;
use super::git::closest::closest;
use super::git::commits::{self, SourceCommit};
use super::git::patch::{self, BundleFiles, PatchedFile};
use super::reference::CommitId;
use super::resolved::ResolvedSource;
use super::sources::Sources;
use crate::error::Result;

impl Sources<'_> {
    /// The commits that touch a bundle between two releases of one repository. `None` if they are no commits.
    pub fn commits_between(
        &self,
        old: &ResolvedSource,
        new: &ResolvedSource,
    ) -> Result<Option<Vec<SourceCommit>>> {
        let (Some(from), Some(to)) = (old.commit(), new.commit()) else {
            return Ok(None);
        };
        let folders = [old.source.inside.as_str(), new.source.inside.as_str()];
        let log = |mirror: &Repository<'_>| commits::between(mirror, from, to, folders);
        self.git(&new.source).with_history(to, log).map(Some)
    }

    /// The commits that touch `folder` of a checkout since the one that is closest to the files in `installed`.
    pub fn commits_in_checkout(
        &self,
        folder: &Path,
        installed: &Path,
    ) -> Result<Option<Vec<SourceCommit>>> {
        // The folder itself is gone if the bundle is retired.
        let above = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
        let Some((place, head)) = self.in_checkout(above)? else {
            return Ok(None);
        };
        let inside = Path::new(&place.inside).join(folder.strip_prefix(above).unwrap_or(folder));
        let source = place.with_inside(inside.to_string_lossy().trim_end_matches('/').to_owned());
        let top = place.key();
        let repository = Repository::checkout(self.context(), Path::new(&top));
        let base = closest(&repository, &source, &head, installed)?;
        let Some((from, base)) = base.and_then(|it| Some((CommitId::parse(&it.commit)?, it)))
        else {
            return Ok(None);
        };
        commits::between(&repository, &from, &head, [&base.inside, &source.inside]).map(Some)
    }

    /// What the repository of `source` has for the bundle's files at `paths`: at `revision`, or in a checkout's last commit.
    pub fn in_repository(
        &self,
        source: &Source,
        revision: &str,
        paths: &[&str],
    ) -> Result<BundleFiles> {
        if let Some(folder) = source.local_path()
            && let Some((place, head)) = self.in_checkout(&folder)?
        {
            let top = place.key();
            let repository = Repository::checkout(self.context(), Path::new(&top));
            return patch::locate(&repository, &head, &place.inside, paths);
        }
        let Some(commit) = CommitId::parse(revision).filter(|_| source.is_repository()) else {
            return Ok(BundleFiles::Unread(String::new()));
        };
        let locate =
            |mirror: &Repository<'_>| patch::locate(mirror, &commit, &source.inside, paths);
        match self.git(source).with_commits(&[&commit], locate) {
            Err(error) if self.may_fall_back(&error) => {
                Ok(BundleFiles::Unread(source.inside.clone()))
            }
            located => located,
        }
    }

    /// A patch in git's own form.
    pub fn patch(&self, files: &[PatchedFile]) -> Result<Vec<u8>> {
        patch::patch(self.context(), files)
    }
}
