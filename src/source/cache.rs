//! The shared cache of commits and archives. An entry is built aside, published by one rename, and never changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Source;
use super::unpack::{Unpacked, Unpacker};
use crate::bundle::{self, Stamps};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::limits::Limits;
use crate::merge::redact::mask_text;
use crate::process::{Unfinished, locked};
use crate::progress::Progress;
use crate::store::durable::{self, NewFile};
use crate::store::{Lock, Scratch};
use crate::tree::Listing;

const BUCKETS: [&str; 2] = ["archives", "git"];
/// Its presence marks an entry as ours, and its time says when the entry was last used.
const ABOUT: &str = "entry.json";
const LISTING: &str = "listing";

#[derive(Serialize, Deserialize)]
struct About {
    source: String,
    files: usize,
    bytes: u64,
    /// Differs each time that the entry is built.
    #[serde(default)]
    edition: String,
    #[serde(flatten)]
    unpacked: Unpacked,
}

/// One commit or archive in the cache.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Entry {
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
struct User {
    ledger: PathBuf,
    entries: Vec<String>,
}

pub struct Cache<'a> {
    pub scratch: &'a Scratch,
    limits: &'a Limits,
    progress: &'a dyn Progress,
    /// Shared by all who use entries, so that a prune waits for them.
    in_use: OnceLock<Result<Lock>>,
    built: Mutex<BTreeSet<String>>,
}

impl<'a> Cache<'a> {
    pub fn new(scratch: &'a Scratch, limits: &'a Limits, progress: &'a dyn Progress) -> Self {
        Cache {
            scratch,
            limits,
            progress,
            in_use: OnceLock::new(),
            built: Mutex::default(),
        }
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        self.scratch
            .folder(name)
            .at("create", &self.scratch.root.join(name))
    }

    fn lock_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.folder("locks")?.join(name))
    }

    fn hold(&self) -> Result<()> {
        let lock = self
            .in_use
            .get_or_init(|| Lock::shared(&self.lock_path(".entries")?, "the cache", self.progress));
        lock.as_ref().map(drop).map_err(Error::clone)
    }

    /// Where entries are built.
    pub(super) fn workspaces(&self) -> Result<PathBuf> {
        self.folder("building")
    }

    /// Removes what runs that were cut short left half built.
    pub fn sweep(&self) {
        for left in fs::read_dir(self.scratch.root.join("building"))
            .into_iter()
            .flatten()
            .flatten()
        {
            if let Some(_lock) = self
                .lock_path(&left.file_name().to_string_lossy())
                .ok()
                .and_then(|path| Lock::if_free(&path))
            {
                let _ = durable::remove(&left.path());
            }
        }
    }

    /// Runs `work` in an empty folder that is removed afterwards, by this run or by a later one's sweep.
    pub(super) fn in_workspace<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let _lock = Lock::exclusive(&self.lock_path(name)?, "a download", self.progress)?;
        let _unfinished = Unfinished::begin()?;
        let workspace = self.workspaces()?.join(name);
        let result = durable::remove(&workspace)
            .and_then(|()| durable::create_folders_unflushed(&workspace, true))
            .and_then(|_| work(&workspace));
        let _ = durable::remove(&workspace);
        result
    }

    pub fn has(&self, entry: &str) -> bool {
        let folder = self.scratch.root.join(entry);
        self.scratch.root.is_dir()
            && self.hold().is_ok()
            && folder.join(ABOUT).is_file()
            && folder.join("files").is_dir()
    }

    /// Whether this run built the entry.
    pub(super) fn is_new(&self, entry: &str) -> bool {
        locked(&self.built).contains(entry)
    }

    /// Builds an entry unless it is there. `fill` also gets a folder to work in.
    pub(super) fn build(
        &self,
        entry: &str,
        source: &Source,
        fill: impl FnOnce(&mut Unpacker<'_>, &Path) -> Result<()>,
    ) -> Result<()> {
        self.hold()?;
        if self.has(entry) {
            return Ok(());
        }
        let (bucket, name) = entry.split_once('/').unwrap_or_default();
        self.in_workspace(name, |workspace| {
            if self.has(entry) {
                return Ok(());
            }
            let source = mask_text(&source.to_string()).into_owned();
            self.progress.working_on(&format!("fetching {source}"));
            let staged = workspace.join("entry");
            let files = staged.join("files");
            let mut unpacker = Unpacker::new(&files, self.limits);
            fill(&mut unpacker, workspace)?;
            let (listing, unpacked, mut written) = unpacker.finish()?;
            let bytes = listing.files().iter().map(|(_, state)| state.size).sum();
            let edition = durable::unique_name();
            let about = About {
                source,
                files: listing.files().len(),
                bytes,
                edition,
                unpacked,
            };
            for (name, bytes) in [
                (LISTING, listing.encode()),
                (ABOUT, serde_json::to_vec(&about).unwrap_or_default()),
            ] {
                NewFile::create(&staged.join(name), false, None)?.write(&bytes)?;
                written.insert(staged.join(name));
            }
            durable::flush_all(written)?;
            let bucket = self.folder(bucket)?;
            locked(&self.built).insert(entry.to_owned());
            durable::remove(&bucket.join(name))?;
            durable::rename(&staged, &bucket.join(name))?;
            durable::flush(&bucket)
        })
    }

    fn about(&self, entry: &str) -> Option<About> {
        serde_json::from_slice(&fs::read(self.scratch.root.join(entry).join(ABOUT)).ok()?).ok()
    }

    /// Tells this copy of an entry from one that was fetched earlier.
    pub fn edition(&self, entry: &str) -> String {
        self.about(entry)
            .map(|about| about.edition)
            .unwrap_or_default()
    }

    pub fn files(&self, entry: &str) -> PathBuf {
        self.scratch.root.join(entry).join("files")
    }

    /// Starts an entry's grace period anew.
    pub fn touch(&self, entry: &str) {
        let _ = File::open(self.scratch.root.join(entry).join(ABOUT))
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub(super) fn open(&self, entry: &str, inside: &str) -> Result<PathBuf> {
        self.touch(entry);
        let escaping = self
            .about(entry)
            .map(|about| about.unpacked.escaping_links)
            .unwrap_or_default();
        if let Some(link) = escaping
            .iter()
            .find(|link| Path::new(link).starts_with(inside) || Path::new(inside).starts_with(link))
        {
            return Err(Error::new(format!("its link `{link}` leads outside it"))
                .with_hint("nothing of it was used; ask its author to remove the link"));
        }
        let path: PathBuf = self.files(entry).join(inside).components().collect();
        match path.exists() {
            true => Ok(path),
            false => Err(Error::new(format!("it has no `{inside}`"))
                .of_kind(ErrorKind::NotFound)
                .with_hint("check the subdirectory in the address")),
        }
    }

    /// Whether the entry was fetched with files at `inside`, and someone has since removed them.
    pub(super) fn has_lost(&self, entry: &str, inside: &str) -> bool {
        let path: PathBuf = self.files(entry).join(inside).components().collect();
        let is_there = fs::read_dir(&path).map_or_else(
            |_| path.symlink_metadata().is_ok(),
            |mut files| files.next().is_some(),
        );
        !is_there
            && self.listing(entry).is_some_and(|listing| {
                listing
                    .paths()
                    .any(|file| Path::new(file).starts_with(inside))
            })
    }

    /// Warnings about what lies below `inside`.
    pub fn notes(&self, entry: &str, inside: &str) -> Vec<String> {
        let notes = self
            .about(entry)
            .map(|about| about.unpacked.notes)
            .unwrap_or_default();
        notes
            .iter()
            .filter(|(path, _)| Path::new(path).starts_with(inside))
            .take(10)
            .map(|(path, what)| format!("{path} {what}"))
            .collect()
    }

    /// What the entry held when it was fetched.
    pub fn listing(&self, entry: &str) -> Option<Listing> {
        Listing::decode(&fs::read(self.scratch.root.join(entry).join(LISTING)).ok()?)
    }

    /// Reads an entry's files again. Files that were added, as a build does, are no damage.
    pub fn damage(&self, entry: &str) -> Option<String> {
        let Some(listing) = self.listing(entry).filter(|listing| {
            self.about(entry)
                .is_some_and(|about| about.files == listing.files().len())
        }) else {
            return Some("its own record cannot be read".to_owned());
        };
        match bundle::observe(
            &self.files(entry),
            &bundle::wanted(&listing, &listing),
            &mut Stamps::default(),
        ) {
            Ok(found) => {
                let (path, _) = listing
                    .files()
                    .iter()
                    .find(|(path, state)| found.files.get(path) != Some(*state))?;
                Some(format!("{path} is missing or altered"))
            }
            Err(error) => Some(error.to_string()),
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for bucket in BUCKETS {
            for folder in fs::read_dir(self.scratch.root.join(bucket))
                .into_iter()
                .flatten()
                .flatten()
                .filter(|folder| !folder.path().is_symlink())
            {
                let Ok(used) = folder
                    .path()
                    .join(ABOUT)
                    .metadata()
                    .and_then(|metadata| metadata.modified())
                else {
                    continue;
                };
                let name = format!("{bucket}/{}", folder.file_name().to_string_lossy());
                let (source, files, bytes) = self
                    .about(&name)
                    .map(|about| (about.source, about.files, about.bytes))
                    .unwrap_or_default();
                let revision = name
                    .rsplit(['/', '-'])
                    .next()
                    .unwrap_or_default()
                    .to_owned();
                let idle = used.elapsed().map_or(0, |idle| idle.as_secs());
                entries.push(Entry {
                    path: self.files(&name),
                    name,
                    source,
                    revision,
                    files,
                    bytes,
                    idle,
                    used_by: vec![],
                    damage: None,
                });
            }
        }
        entries.sort_by(|one, other| (&one.source, one.idle).cmp(&(&other.source, other.idle)));
        entries
    }

    /// Takes an entry away in one step, so that no one finds half of it.
    pub fn evict(&self, entry: &str) -> Result<()> {
        let (_, name) = entry.split_once('/').unwrap_or_default();
        self.in_workspace(name, |workspace| match self.scratch.root.join(entry) {
            folder if folder.exists() => durable::rename(&folder, &workspace.join("evicted")),
            _ => Ok(()),
        })
    }

    /// Tells other homes that share this cache which entries an agent uses.
    pub fn declare_use(&self, ledger: &Path, slug: &str, entries: Vec<String>) {
        let key = format!("{} {slug}", ledger.display());
        if self
            .scratch
            .load::<User>("users", &key)
            .map(|user| user.entries)
            .unwrap_or_default()
            != entries
        {
            self.scratch.save(
                "users",
                &key,
                &User {
                    ledger: ledger.to_owned(),
                    entries,
                },
            );
        }
    }

    /// The entries that the agents of other homes use.
    pub fn used_elsewhere(&self, ledger: &Path) -> BTreeSet<String> {
        let users = self.scratch.load_all::<User>("users").into_iter();
        users
            .filter(|user| user.ledger != ledger && user.ledger.exists())
            .flat_map(|user| user.entries)
            .collect()
    }

    /// Removes the entries that nobody uses and that have been idle for `grace`. `in_use` is asked once no other run
    /// can be about to use one.
    pub fn prune(
        &self,
        ledger: &Path,
        grace: Duration,
        is_dry: bool,
        in_use: impl FnOnce() -> Result<BTreeSet<String>>,
    ) -> Result<Vec<Entry>> {
        if !self.scratch.root.is_dir() {
            return Ok(Vec::new());
        }
        let _alone = Lock::exclusive(&self.lock_path(".entries")?, "the cache", self.progress)?;
        let mut kept = in_use()?;
        kept.extend(self.used_elsewhere(ledger));
        let mut unused = self.entries();
        unused.retain(|entry| !kept.contains(&entry.name) && entry.idle >= grace.as_secs());
        if !is_dry {
            self.sweep();
            unused
                .iter()
                .try_for_each(|entry| self.evict(&entry.name))?;
        }
        Ok(unused)
    }
}
