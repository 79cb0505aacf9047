//! Small files in the cache that only save time. Each is checked when read; losing one loses nothing.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Homes, durable};
use crate::bundle::{FolderStamps, ScanClock};
use crate::error::Result;
use crate::platform::{self, FileStamp};
use crate::tree::Digest;

pub struct ScratchFolder {
    pub root: PathBuf,
    /// A command that only reads makes no home.
    is_enabled: bool,
    /// Takes what a run that only reads would write, if the cache cannot.
    overlay: Option<tempfile::TempDir>,
    clock: OnceLock<ScanClock>,
}

impl ScratchFolder {
    pub fn new(homes: &Homes) -> ScratchFolder {
        ScratchFolder {
            root: homes.cache_root(),
            is_enabled: true,
            overlay: None,
            clock: OnceLock::new(),
        }
    }

    /// For a run that only reads. If the cache cannot be written, what is fetched lasts for this run.
    pub fn for_reading(homes: &Homes) -> ScratchFolder {
        let mut scratch = ScratchFolder::new(homes);
        let nearest = scratch.root.ancestors().find(|folder| folder.is_dir());
        if nearest.is_some_and(|folder| platform::check_writable(folder).is_err()) {
            scratch.overlay = platform::private_temporary_folder(&std::env::temp_dir()).ok();
        }
        scratch
    }

    /// Whether anything has been kept yet.
    pub fn exists(&self) -> bool {
        self.overlay.is_some() || self.root.is_dir()
    }

    /// Where a file or folder of the cache is to be read.
    pub fn path(&self, name: &str) -> PathBuf {
        let in_overlay = self
            .overlay
            .as_ref()
            .map(|overlay| overlay.path().join(name));
        in_overlay
            .filter(|path| path.exists())
            .unwrap_or_else(|| self.root.join(name))
    }

    /// For a run that only reads, in a home that nothing has been installed in: it makes no folder there.
    pub fn for_unused_home(homes: &Homes) -> ScratchFolder {
        ScratchFolder {
            is_enabled: false,
            ..ScratchFolder::new(homes)
        }
    }

    /// A folder of the cache, made if need be. Folders here can be rebuilt, so they are not flushed.
    pub fn folder(&self, name: &str) -> std::io::Result<PathBuf> {
        let root = self
            .overlay
            .as_ref()
            .map_or(&*self.root, tempfile::TempDir::path);
        let path = root.join(name);
        let missing: Vec<&Path> = path
            .ancestors()
            .take_while(|folder| !folder.is_dir())
            .collect();
        for folder in missing.into_iter().rev() {
            platform::create_folder(folder, platform::Privacy::OwnerOnly)
                .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })?;
        }
        Ok(path)
    }

    fn read(&self, folder: &str, key: &str) -> Option<Vec<u8>> {
        read_checked(&self.path(&format!("{folder}/{}", Digest::of(key).short())))
    }

    /// Written in place: a reader that meets a half-written file finds its checksum wrong, and does without.
    fn write(&self, folder: &str, key: &str, bytes: &[u8]) {
        if (self.is_enabled || self.exists())
            && let Ok(folder) = self.folder(folder)
        {
            let file = platform::open_or_create(&folder.join(Digest::of(key).short()));
            let _ = file.and_then(|mut file| {
                file.set_len(0)?;
                file.write_all(&[bytes, &Digest::of(bytes).0].concat())
            });
        }
    }

    pub fn load<T: DeserializeOwned>(&self, folder: &str, key: &str) -> Option<T> {
        serde_json::from_slice(&self.read(folder, key)?).ok()
    }

    pub fn load_all<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        let files = fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        files
            .filter_map(|file| serde_json::from_slice(&read_checked(&file.path())?).ok())
            .collect()
    }

    pub fn save(&self, folder: &str, key: &str, value: &impl Serialize) {
        self.write(folder, key, &serde_json::to_vec(value).unwrap_or_default());
    }

    pub fn forget(&self, folder: &str, key: &str) {
        let _ = fs::remove_file(self.root.join(folder).join(Digest::of(key).short()));
    }

    /// The file system's time when this was first asked. If it cannot be read, no new stamp is remembered.
    pub fn clock(&self) -> ScanClock {
        *self.clock.get_or_init(|| {
            let marker = self
                .is_enabled
                .then(|| self.folder("stamps").and_then(tempfile::tempfile_in).ok())
                .flatten();
            ScanClock(
                marker
                    .and_then(|file| FileStamp::of_file(&file).ok())
                    .unwrap_or_default(),
            )
        })
    }

    /// Runs a scan of `root` with its remembered stamps, and remembers the new ones.
    pub fn with_stamps<T>(
        &self,
        root: &Path,
        scan: impl FnOnce(&mut FolderStamps) -> Result<T>,
    ) -> Result<T> {
        let key = root.to_string_lossy();
        let mut stamps =
            FolderStamps::decode(self.read("stamps", &key).unwrap_or_default(), self.clock());
        let scanned = scan(&mut stamps)?;
        if stamps.is_changed {
            self.write("stamps", &key, stamps.encoded());
        }
        Ok(scanned)
    }

    /// Forgets the stamps of every directory but these.
    pub fn keep_only_stamps_of(&self, roots: impl Iterator<Item = String>) {
        let kept: std::collections::HashSet<String> =
            roots.map(|root| Digest::of(root).short()).collect();
        for entry in fs::read_dir(self.root.join("stamps"))
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| !kept.contains(name))
            {
                let _ = durable::remove(&entry.path());
            }
        }
    }
}

fn read_checked(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let (content, checksum) = bytes.split_last_chunk()?;
    (Digest::of(content).0 == *checksum).then_some(())?;
    bytes.truncate(bytes.len() - 32);
    Some(bytes)
}
