//! Lists the cache's entries, keeps track of who uses them, and prunes the rest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ABOUT, Cache, MIRRORS};
use crate::error::Result;
use crate::store::FileLock;

const BUCKETS: [&str; 2] = ["archives", "git"];

/// One commit, one folder of a commit, or one archive in the cache.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CacheEntry {
    pub name: String,
    /// Where it was first fetched from.
    pub source: String,
    pub revision: String,
    pub path: PathBuf,
    pub files: usize,
    pub bytes: u64,
    /// Seconds since an agent last used it.
    pub idle: u64,
    /// The agents of this home that use it; else `(registry)` or `(another home)`, if one of those does.
    pub used_by: Vec<String>,
    /// Why it does not match what was fetched, if it was checked and does not.
    pub damage: Option<String>,
}

/// The entries that one agent of some home uses, since several homes may share a cache.
#[derive(Serialize, Deserialize)]
struct CacheUser {
    ledger: PathBuf,
    entries: Vec<String>,
}

impl Cache<'_> {
    /// Every entry, by source and then from the most recently used.
    pub fn entries(&self) -> Vec<CacheEntry> {
        let mut entries = Vec::new();
        for bucket in BUCKETS {
            for folder in self.children(bucket) {
                let name = format!("{bucket}/{}", folder.file_name().to_string_lossy());
                if !folder.path().is_symlink() {
                    entries.extend(self.describe(name));
                }
            }
        }
        entries.sort_by(|one, other| (&one.source, one.idle).cmp(&(&other.source, other.idle)));
        entries
    }

    /// None for a folder that is not ours.
    fn describe(&self, name: String) -> Option<CacheEntry> {
        let idle = idle_time(&self.path(&name).join(ABOUT))?;
        let about = self.about(&name).unwrap_or_default();
        Some(CacheEntry {
            source: about.source,
            revision: about.revision,
            path: self.files(&name),
            files: about.files,
            bytes: about.bytes,
            idle: idle.as_secs(),
            used_by: Vec::new(),
            damage: None,
            name,
        })
    }

    /// Tells other homes that share this cache which entries an agent uses.
    pub fn declare_use(&self, ledger: &Path, slug: &str, entries: Vec<String>) {
        let key = format!("{} {slug}", ledger.display());
        let declared = self.scratch.load::<CacheUser>("users", &key);
        if declared.map_or(Vec::new(), |user| user.entries) != entries {
            let ledger = ledger.to_owned();
            self.scratch
                .save("users", &key, &CacheUser { ledger, entries });
        }
    }

    /// The entries that the agents of other homes use.
    pub fn used_elsewhere(&self, ledger: &Path) -> BTreeSet<String> {
        let users = self.scratch.load_all::<CacheUser>("users").into_iter();
        users
            .filter(|user| user.ledger != ledger && user.ledger.exists())
            .flat_map(|user| user.entries)
            .collect()
    }

    /// Finds the entries that nobody uses and that have been idle for `grace`, and hands them to
    /// `prune`. Until that returns, no other run can be about to use an entry.
    pub fn with_unused(
        &self,
        ledger: &Path,
        grace: Duration,
        in_use: impl FnOnce() -> Result<BTreeSet<String>>,
        prune: impl FnOnce(&[CacheEntry]) -> Result<()>,
    ) -> Result<Vec<CacheEntry>> {
        if !self.scratch.root.is_dir() {
            return Ok(Vec::new());
        }
        let _alone = FileLock::exclusive(&self.lock_path(".entries")?, "the cache", self.progress)?;
        let mut kept = in_use()?;
        kept.extend(self.used_elsewhere(ledger));
        let mut unused = self.entries();
        unused.retain(|entry| !kept.contains(&entry.name) && entry.idle >= grace.as_secs());
        prune(&unused)?;
        Ok(unused)
    }

    /// Removes these entries, what is half built, and the mirrors that have been idle for `grace`.
    pub fn prune(&self, unused: &[CacheEntry], grace: Duration) -> Result<()> {
        self.sweep();
        for entry in unused {
            self.evict(&entry.name)?;
        }
        for mirror in self.children(MIRRORS) {
            if idle_time(&mirror.path()).is_some_and(|idle| idle >= grace) {
                self.evict(&format!("{MIRRORS}/{}", mirror.file_name().display()))?;
            }
        }
        Ok(())
    }
}

fn idle_time(path: &Path) -> Option<Duration> {
    let used = path.metadata().ok()?.modified().ok()?;
    Some(used.elapsed().unwrap_or_default())
}
