//! The repository that the cache keeps for each remote: commits and trees, and only those files
//! that some bundle needed. With it, a later commit downloads only what differs.
//!
//! A mirror only saves work. It is thrown away at the first sign of damage.

use std::path::Path;

use tracing::debug;

use super::remote::GitRemote;
use super::repository::{BlobFilter, FetchDepth, Repository, has_commit};
use crate::error::Result;
use crate::process::locked;
use crate::source::reference::CommitId;
use crate::store::durable;
use crate::tree::Digest;

/// Each fetch adds a pack of three or four files, and git opens them all. Starting anew is as cheap
/// as repacking, and drops what no bundle needs any more.
const MOST_PACK_FILES: usize = 400;

impl GitRemote<'_> {
    /// Runs `work` alone in the mirror, once that has `commits`.
    pub fn with_commits<T>(
        self,
        commits: &[&CommitId],
        work: impl Fn(&Repository<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_mirror(commits[0], |mirror| {
            for commit in commits {
                self.fetch_commit(mirror, commit)?;
            }
            work(mirror)
        })
    }

    /// Runs `work` alone in the mirror, once that has the history up to `head`.
    pub fn with_history<T>(
        self,
        head: &CommitId,
        work: impl Fn(&Repository<'_>) -> Result<T>,
    ) -> Result<T> {
        self.check_reachable()?;
        self.with_mirror(head, |mirror| {
            mirror.fetch_commit(head, FetchDepth::History)?;
            work(mirror)
        })
    }

    /// Runs `work` alone in the mirror, and again in an empty one if damage may have made it fail.
    /// `sample` is any commit of the repository.
    pub(super) fn with_mirror<T>(
        self,
        sample: &CommitId,
        work: impl Fn(&mut Repository<'_>) -> Result<T>,
    ) -> Result<T> {
        let name = self.mirror_name();
        let _permit = self.state.mirrors.acquire(&name);
        self.context.cache.in_mirror(&name, |folder| {
            if is_worn_out(folder) {
                empty(folder)?;
            }
            let is_reused = folder.join("HEAD").exists();
            let mut mirror = Repository::bare(self, folder, BlobFilter::OnDemand, sample)?;
            let result = work(&mut mirror);
            if result.is_ok() || !is_reused || !mirror.is_suspect() {
                return result;
            }
            empty(folder)?;
            let mut mirror = Repository::bare(self, folder, BlobFilter::OnDemand, sample)?;
            work(&mut mirror)
        })
    }

    /// Fetches one commit without its history, unless that has failed before in this run.
    pub(super) fn fetch_commit(self, mirror: &mut Repository<'_>, commit: &CommitId) -> Result<()> {
        let key = format!("{} {commit}", self.source.request_key());
        if let Some(error) = locked(&self.state.failed_fetches).get(&key) {
            return Err(error.clone());
        }
        if !self.is_mirrored(commit) {
            self.check_reachable()?;
        }
        let fetched = mirror.fetch_commit(commit, FetchDepth::Commit);
        if let Err(error) = &fetched
            && !mirror.is_suspect()
        {
            locked(&self.state.failed_fetches).insert(key, error.clone());
        }
        fetched
    }

    /// Whether the mirror has `commit`, though perhaps not all of its files.
    pub(super) fn is_mirrored(self, commit: &CommitId) -> bool {
        has_commit(&self.context.cache.mirror(&self.mirror_name()), commit)
    }

    /// Root has mirrors of its own, since the cache's owner could not fetch into what root's git has written.
    fn mirror_name(self) -> String {
        let user = if crate::platform::is_root() {
            "-root"
        } else {
            ""
        };
        Digest::of(self.source.key()).short() + user
    }
}

/// Whether the mirror has too many packs, or the temporary files of a fetch that was cut short.
fn is_worn_out(folder: &Path) -> bool {
    let packs = folder.join("objects/pack").read_dir().into_iter().flatten();
    packs.flatten().enumerate().any(|(index, file)| {
        index == MOST_PACK_FILES || file.file_name().as_encoded_bytes().starts_with(b"tmp_")
    })
}

fn empty(folder: &Path) -> Result<()> {
    debug!("starting the mirror {} anew", folder.display());
    durable::remove(folder)?;
    durable::create_folders_unflushed(folder, durable::Privacy::OwnerOnly).map(drop)
}
