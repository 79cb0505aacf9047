//! The shared cache of commits and archives. An entry is built aside, published by one rename, and
//! never changed.

mod upkeep;

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tracing::debug;

pub use upkeep::CacheEntry;

use super::address::Source;
use super::unpack::{UnpackNotes, Unpacker, no_such_folder, refused_link};
use crate::bundle::{self, FolderStamps};
use crate::error::{Error, IoContext, Result};
use crate::limits::Limits;
use crate::process::{SignalGuard, locked};
use crate::progress::Progress;
use crate::redact::mask_text;
use crate::store::durable::{self, NewFile};
use crate::store::{FileLock, ScratchFolder};
use crate::tree::{Listing, is_junk};

/// Its presence marks an entry as ours, and its time says when the entry was last used.
const ABOUT: &str = "entry.json";
const LISTING: &str = "listing";
/// The folder that holds what remotes last said.
pub(super) const ANSWERS: &str = "answers";
const MIRRORS: &str = "mirrors";
const WORKSPACES: &str = "building";
const MOST_NOTES: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct EntryInfo {
    source: String,
    revision: String,
    files: usize,
    bytes: u64,
    /// Differs each time that the entry is built.
    edition: String,
    #[serde(flatten)]
    unpacked: UnpackNotes,
}

/// The cache, as one run sees it. Entries are named `BUCKET/NAME`.
pub struct Cache<'a> {
    pub scratch: &'a ScratchFolder,
    limits: &'a Limits,
    progress: &'a dyn Progress,
    /// Shared by all who use entries, so that a prune waits for them.
    in_use: OnceLock<Result<FileLock>>,
    built: Mutex<BTreeSet<String>>,
}

impl<'a> Cache<'a> {
    pub fn new(scratch: &'a ScratchFolder, limits: &'a Limits, progress: &'a dyn Progress) -> Self {
        Cache {
            scratch,
            limits,
            progress,
            in_use: OnceLock::new(),
            built: Mutex::default(),
        }
    }

    /// A folder that is to be written in, made if need be.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.scratch.root.join(name);
        self.scratch.folder(name).at("create", &path)
    }

    /// Where an entry is, or would be.
    fn path(&self, entry: &str) -> PathBuf {
        self.scratch.path(entry)
    }

    /// What a folder of the cache holds; nothing if it is not there.
    fn children(&self, folder: &str) -> impl Iterator<Item = DirEntry> + use<> {
        let children = fs::read_dir(self.scratch.root.join(folder));
        children.into_iter().flatten().flatten()
    }

    fn lock_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.folder("locks")?.join(name))
    }

    /// Keeps a prune from starting until this run ends.
    fn hold(&self) -> Result<()> {
        let lock = self.in_use.get_or_init(|| {
            FileLock::shared(&self.lock_path(".entries")?, "the cache", self.progress)
        });
        lock.as_ref().map(drop).map_err(Error::clone)
    }

    /// Where entries are built.
    pub(super) fn workspaces(&self) -> Result<PathBuf> {
        self.folder(WORKSPACES)
    }

    /// Removes what runs that were cut short left half built.
    pub fn sweep(&self) {
        for left in self.children(WORKSPACES) {
            if let Ok(path) = self.lock_path(&left.file_name().to_string_lossy())
                && let Some(_lock) = FileLock::if_free(&path)
            {
                let _ = durable::remove(&left.path());
            }
        }
    }

    /// Runs `work` in an empty folder that is removed afterwards, by this run or by a later sweep.
    pub(super) fn in_workspace<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let _lock = FileLock::exclusive(&self.lock_path(name)?, "a download", self.progress)?;
        let _unfinished = SignalGuard::begin()?;
        let workspace = self.workspaces()?.join(name);
        durable::remove(&workspace)?;
        durable::create_folders_unflushed(&workspace, durable::Privacy::OwnerOnly)?;
        let result = work(&workspace);
        let _ = durable::remove(&workspace);
        result
    }

    /// The folder that is kept for one git remote, which may not be there.
    pub(super) fn mirror(&self, name: &str) -> PathBuf {
        self.path(&format!("{MIRRORS}/{name}"))
    }

    /// Runs `work` in the folder that is kept for one git remote, with other runs shut out.
    pub(super) fn in_mirror<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        self.hold()?;
        let lock_path = self.lock_path(&format!("mirror-{name}"))?;
        let _lock = FileLock::exclusive(&lock_path, "a download", self.progress)?;
        let folder = self.folder(&format!("{MIRRORS}/{name}"))?;
        touch(&folder);
        work(&folder)
    }

    /// Whether the entry is there. If it is, no prune takes it while this run lasts.
    pub fn has(&self, entry: &str) -> bool {
        if !self.scratch.exists() || self.hold().is_err() {
            return false;
        }
        self.path(entry).join(ABOUT).is_file() && self.files(entry).is_dir()
    }

    /// Whether this run built the entry.
    pub fn is_new(&self, entry: &str) -> bool {
        locked(&self.built).contains(entry)
    }

    /// Builds an entry unless it is there. `fill` also gets a folder to work in.
    pub(super) fn build(
        &self,
        entry: &str,
        source: &Source,
        revision: &str,
        fill: impl FnOnce(&mut Unpacker<'_>, &Path) -> Result<()>,
    ) -> Result<()> {
        self.hold()?;
        if self.has(entry) {
            return Ok(());
        }
        let (bucket, name) = entry.split_once('/').unwrap_or_default();
        self.in_workspace(name, |workspace| {
            // Another run may have built it while this one waited.
            if self.has(entry) {
                return Ok(());
            }
            let source = mask_text(&source.to_string()).into_owned();
            debug!("building the cache entry {entry} from {source}");
            self.progress.working_on(&format!("fetching {source}"));
            let staged = workspace.join("entry");
            let files = staged.join("files");
            let mut unpacker = Unpacker::new(&files, self.limits);
            fill(&mut unpacker, workspace)?;
            seal(&staged, unpacker, source, revision)?;
            let bucket = self.folder(bucket)?;
            locked(&self.built).insert(entry.to_owned());
            durable::remove(&bucket.join(name))?;
            durable::rename(&staged, &bucket.join(name))?;
            durable::flush(&bucket)
        })
    }

    fn about(&self, entry: &str) -> Option<EntryInfo> {
        let bytes = fs::read(self.path(entry).join(ABOUT)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Tells this copy of an entry from one that was fetched earlier.
    pub fn edition(&self, entry: &str) -> String {
        self.about(entry).unwrap_or_default().edition
    }

    /// The root of an entry's files.
    pub fn files(&self, entry: &str) -> PathBuf {
        self.path(entry).join("files")
    }

    fn file(&self, entry: &str, inside: &str) -> PathBuf {
        self.files(entry).join(inside).components().collect()
    }

    /// Starts an entry's grace period anew.
    pub fn touch(&self, entry: &str) {
        touch(&self.path(entry).join(ABOUT));
    }

    /// The path of a file or folder of an entry, unless a link in or above it leads outside.
    pub(super) fn open(&self, entry: &str, inside: &str) -> Result<PathBuf> {
        self.touch(entry);
        for link in &self.escaping_links(entry) {
            let is_concerned =
                Path::new(link).starts_with(inside) || Path::new(inside).starts_with(link);
            if is_concerned && !is_junk(link) {
                return Err(refused_link(link, "leads outside it"));
            }
        }
        let path = self.file(entry, inside);
        if !path.exists() {
            return Err(no_such_folder(inside));
        }
        Ok(path)
    }

    /// The links that were left out because they lead outside the entry.
    pub(super) fn escaping_links(&self, entry: &str) -> Vec<String> {
        self.about(entry)
            .unwrap_or_default()
            .unpacked
            .escaping_links
    }

    /// Whether the entry was fetched with files at `inside`, and someone has since removed them.
    pub fn has_lost(&self, entry: &str, inside: &str) -> bool {
        let path = self.file(entry, inside);
        let is_there = match fs::read_dir(&path) {
            Ok(mut files) => files.next().is_some(),
            Err(_) => path.symlink_metadata().is_ok(),
        };
        !is_there
            && self
                .listing(entry)
                .is_some_and(|listing| listing.has(inside))
    }

    /// Warnings about what lies below `inside`.
    pub fn notes(&self, entry: &str, inside: &str) -> Vec<String> {
        let notes = self.about(entry).unwrap_or_default().unpacked.notes;
        notes
            .iter()
            .filter(|(path, _)| Path::new(path).starts_with(inside))
            .take(MOST_NOTES)
            .map(|(path, what)| format!("{path} {what}"))
            .collect()
    }

    /// The paths at or below `inside` that have this note, relative to `inside`.
    pub(super) fn noted(&self, entry: &str, inside: &str, note: &str) -> Vec<String> {
        let notes = self.about(entry).unwrap_or_default().unpacked.notes;
        let noted = notes.iter().filter(|(_, what)| what == note);
        let below = noted.filter_map(|(path, _)| Path::new(path).strip_prefix(inside).ok());
        below.map(|path| path.display().to_string()).collect()
    }

    /// Copies the files and notes that `entry` has at or below `from` into `unpacker`, below `to`. The entry's paths
    /// in `left` are skipped.
    pub(super) fn copy(
        &self,
        entry: &str,
        from: &str,
        to: &str,
        left: &BTreeSet<&str>,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<()> {
        let moved = |path: &str| {
            let relative = Path::new(path).strip_prefix(from).ok()?;
            let moved: PathBuf = Path::new(to).join(relative).components().collect();
            (!left.contains(path)).then(|| moved.display().to_string())
        };
        let listing = self
            .listing(entry)
            .ok_or_else(|| bundle::changed_meanwhile(&self.path(entry)))?;
        for (path, state) in listing.files() {
            if let Some(moved) = moved(path) {
                let mut content = bundle::open_file(&self.file(entry, path), state)?;
                unpacker.add(&moved, state.kind, state.size, &mut content)?;
            }
        }
        for (path, what) in self.about(entry).unwrap_or_default().unpacked.notes {
            moved(&path).inspect(|moved| unpacker.note(moved, &what));
        }
        Ok(())
    }

    /// Whether the entry is there and reads as it was fetched. A damaged one is taken away.
    pub(super) fn has_sound(&self, entry: &str) -> Result<bool> {
        if self.has(entry) && self.damage(entry).is_some() {
            self.evict(entry)?;
        }
        Ok(self.has(entry))
    }

    /// The bytes of an entry's files.
    pub(super) fn size(&self, entry: &str) -> u64 {
        self.about(entry).unwrap_or_default().bytes
    }

    /// What the entry held when it was fetched.
    pub fn listing(&self, entry: &str) -> Option<Listing> {
        Listing::decode(&fs::read(self.path(entry).join(LISTING)).ok()?)
    }

    /// Reads an entry's files again. Files that were added, as a build does, are no damage.
    pub fn damage(&self, entry: &str) -> Option<String> {
        let listing = match (self.listing(entry), self.about(entry)) {
            (Some(listing), Some(about)) if about.files == listing.files().len() => listing,
            _ => return Some("its own record cannot be read".to_owned()),
        };
        let root = self.files(entry);
        let found =
            match bundle::observe_live(&root, &listing, &listing, &mut FolderStamps::default()) {
                Ok(found) => found.files,
                Err(error) => return Some(error.to_string()),
            };
        let mut files = listing.files().iter();
        let (path, _) = files.find(|(path, state)| found.get(path) != Some(*state))?;
        Some(format!("{path} is missing or altered"))
    }

    /// Takes an entry away in one step, so that no one finds half of it.
    pub fn evict(&self, entry: &str) -> Result<()> {
        let (_, name) = entry.split_once('/').unwrap_or_default();
        self.in_workspace(name, |workspace| {
            let folder = self.path(entry);
            if folder.exists() {
                debug!("evicting {entry} from the cache");
                durable::rename(&folder, &workspace.join("evicted"))?;
            }
            Ok(())
        })
    }
}

/// Writes the records of a staged entry, and flushes all of it.
fn seal(staged: &Path, unpacker: Unpacker<'_>, source: String, revision: &str) -> Result<()> {
    let (listing, unpacked, mut written) = unpacker.finish()?;
    let about = EntryInfo {
        source,
        revision: revision.to_owned(),
        files: listing.files().len(),
        bytes: listing.files().iter().map(|(_, state)| state.size).sum(),
        edition: durable::unique_name(),
        unpacked,
    };
    let about = serde_json::to_vec(&about).expect("it holds only text and numbers");
    for (name, bytes) in [(LISTING, listing.encode()), (ABOUT, about)] {
        NewFile::create(&staged.join(name), crate::tree::FileKind::Plain, None)?.write(&bytes)?;
        written.insert(staged.join(name));
    }
    durable::flush_all(written)
}

/// A time that cannot be set costs at most an early prune.
fn touch(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}
