//! The repository that the cache keeps for each remote: commits and trees, and only those files
//! that some bundle needed. With it, a later commit downloads only what differs.
//!
//! A mirror only saves work. It is thrown away at the first sign of damage.

use std::path::Path;

use super::repository::{Blobs, Repository, has_commit};
use crate::error::Result;
use crate::source::address::Source;
use crate::source::context::Context;
use crate::source::reference::CommitId;
use crate::source::sharing::Semaphore;
use crate::store::durable;
use crate::tree::Digest;

/// Each fetch adds a pack of three or four files, and git opens them all. Starting anew is as cheap
/// as repacking, and drops what no bundle needs any more.
const MOST_PACK_FILES: usize = 400;

pub struct Mirrors {
    /// The cache's lock keeps other processes out, but would tell the user that threads wait too.
    in_use: Semaphore,
}

impl Default for Mirrors {
    fn default() -> Self {
        Mirrors {
            in_use: Semaphore::new(1),
        }
    }
}

impl Mirrors {
    /// Runs `work` alone in the mirror of `source`. `commit` is any of its commits.
    pub fn with<T>(
        &self,
        context: Context<'_>,
        source: &Source,
        commit: &CommitId,
        work: impl Fn(&mut Repository<'_>) -> Result<T>,
    ) -> Result<T> {
        let name = name_of(source);
        let _permit = self.in_use.acquire(&name);
        context.cache.in_mirror(&name, |folder| {
            if is_worn_out(folder) {
                empty(folder)?;
            }
            let is_reused = folder.join("HEAD").exists();
            let mut mirror = Repository::bare(context, folder, source, Blobs::OnDemand, commit)?;
            let result = work(&mut mirror);
            if result.is_ok() || !is_reused || !mirror.is_suspect() {
                return result;
            }
            empty(folder)?;
            let mut mirror = Repository::bare(context, folder, source, Blobs::OnDemand, commit)?;
            work(&mut mirror)
        })
    }
}

/// Whether the mirror of `source` has `commit`, if not all of its files.
pub fn has(context: Context<'_>, source: &Source, commit: &CommitId) -> bool {
    has_commit(&context.cache.mirror(&name_of(source)), commit)
}

fn name_of(source: &Source) -> String {
    Digest::of(source.key()).short()
}

/// Whether the mirror has too many packs, or the leavings of a fetch that was cut short.
fn is_worn_out(folder: &Path) -> bool {
    let Ok(packs) = std::fs::read_dir(folder.join("objects/pack")) else {
        return false;
    };
    let names: Vec<_> = packs.flatten().map(|file| file.file_name()).collect();
    let has_leavings = names
        .iter()
        .any(|name| name.as_encoded_bytes().starts_with(b"tmp_"));
    has_leavings || names.len() > MOST_PACK_FILES
}

fn empty(folder: &Path) -> Result<()> {
    durable::remove(folder)?;
    durable::create_folders_unflushed(folder, durable::Privacy::OwnerOnly).map(drop)
}
