//! Writes untrusted entries into a new directory: never outside it, never through a link, never past the limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::bundle::link_stays_inside;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::process;
use crate::store::durable::{self, NewFile};
use crate::tree::{BundlePath, FileKind, FileState, Listing, PathFault};

/// No file system takes a longer path or link.
pub const LONGEST_NAME: usize = 4096;
/// Names are held in memory, so all together may be this long for each file that is allowed, and a little more.
const NAME_BYTES_PER_FILE: usize = 128;

pub struct Unpacker<'a> {
    root: &'a Path,
    limits: &'a Limits,
    files: BTreeMap<String, FileState>,
    /// Made last, so that no entry can be written through one.
    links: BTreeMap<String, Vec<u8>>,
    folders: BTreeSet<PathBuf>,
    entries: usize,
    name_bytes: usize,
    bytes: u64,
    buffer: Vec<u8>,
    unpacked: UnpackNotes,
}

/// What was left out, or is not what it seems. It matters only to those who use that part of the tree.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct UnpackNotes {
    pub notes: Vec<(String, String)>,
    pub escaping_links: Vec<String>,
}

fn refused(name: &str, why: &str) -> Error {
    let shown = &name[..name.floor_char_boundary(200)];
    let ellipsis = if shown == name { "" } else { "…" };
    Error::new(format!("its entry `{shown}{ellipsis}` {why}"))
        .with_hint("nothing of it was used; ask its author for a sound one")
}

pub fn refuse_special(name: &str) -> Error {
    refused(name, "is a device, FIFO or socket, not a file")
}

pub fn refused_link(path: &str, why: &str) -> Error {
    Error::new(format!("its link `{path}` {why}"))
        .with_hint("nothing of it was used; ask its author to remove the link")
}

pub fn no_such_folder(folder: &str) -> Error {
    Error::not_found(format!("it has no `{folder}`"))
        .with_hint("check the subdirectory in the address")
}

/// The kind of a regular file with these permissions.
pub fn kind_of_mode(mode: u32) -> FileKind {
    if mode & 0o100 == 0 {
        FileKind::Plain
    } else {
        FileKind::Executable
    }
}

/// An archive that cannot be read. It counts as an outage, since the next download may be whole.
pub fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::unreachable(format!("it is corrupt or cut off: {cause}"))
        .with_hint("get a fresh copy, or try again later")
}

impl<'a> Unpacker<'a> {
    pub fn new(root: &'a Path, limits: &'a Limits) -> Self {
        Unpacker {
            root,
            limits,
            files: BTreeMap::new(),
            links: BTreeMap::new(),
            folders: BTreeSet::new(),
            entries: 0,
            name_bytes: 0,
            bytes: 0,
            buffer: vec![0; 1 << 16],
            unpacked: UnpackNotes::default(),
        }
    }

    /// Adds a warning for those who use `path`.
    pub fn note(&mut self, path: &str, what: &str) {
        self.unpacked.notes.push((path.to_owned(), what.to_owned()));
    }

    /// Carries over the links that an earlier unpacking has left out, so that they are still refused.
    pub fn keep_escaping_links(&mut self, links: Vec<String>) {
        self.unpacked.escaping_links.extend(links);
    }

    /// Counts what takes time to read or room to keep, and refuses what is then over a limit.
    pub fn count_bytes(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.limits.check_size(0, self.bytes)?;
        process::check_interrupt()
    }

    fn count_name(&mut self, length: usize) -> Result<()> {
        self.name_bytes += length;
        let by_names = self.name_bytes.saturating_sub(16 * LONGEST_NAME) / NAME_BYTES_PER_FILE;
        let by_number =
            (self.files.len() + self.links.len()).max(self.entries.max(self.folders.len()) / 2);
        self.limits.check_size(by_number.max(by_names), 0)
    }

    /// Refuses at once a source that says that it holds too much.
    pub fn check_claim(&self, entries: usize, bytes: u64) -> Result<()> {
        self.limits.check_size(entries / 2, bytes)
    }

    /// Counts an entry, and gives its path inside the tree; none for what is never part of a bundle.
    pub fn admit(&mut self, name: &str) -> Result<Option<String>> {
        self.entries += 1;
        if name.len() > LONGEST_NAME {
            return Err(refused(name, "has a name that is too long"));
        }
        self.count_name(name.len())?;
        let steps: Vec<&str> = name
            .split('/')
            .filter(|step| !matches!(*step, "" | "."))
            .collect();
        let path = steps.join("/");
        let fault = BundlePath::existing(path.as_str())
            .err()
            .map(|invalid| invalid.fault);
        if name.starts_with('/') || fault == Some(PathFault::LeadsOutside) {
            return Err(refused(name, "leads outside it"));
        }
        if steps.len() > self.limits.nesting {
            return Err(refused(name, "nests deeper than `limits.nesting`"));
        }
        match fault {
            _ if steps.is_empty() || steps.contains(&"__MACOSX") => Ok(None),
            Some(PathFault::InGitFolder) => Ok(None),
            Some(PathFault::Malformed) => Err(refused(name, "has a NUL byte in its name")),
            // Any other fault matters only inside a bundle, whose scan reports it.
            _ => Ok(Some(path)),
        }
    }

    /// Makes a folder that no file is in.
    pub fn add_folder(&mut self, path: &str) -> Result<()> {
        self.create_folder(&self.root.join(path))
    }

    /// Reads what is left of an entry that is not used. That takes time too, so it counts toward the limit.
    pub fn skip(&mut self, content: &mut dyn Read) -> Result<()> {
        let room = self.limits.unpacked_bytes.saturating_sub(self.bytes);
        let skipped = io::copy(&mut content.take(room.saturating_add(1)), &mut io::sink());
        self.count_bytes(skipped.map_err(corrupt)?)
    }

    /// Adds a hard link, as a copy of an earlier file or symbolic link.
    pub fn add_copy(&mut self, name: &str, original: &str) -> Result<()> {
        let original = self.admit(original)?;
        let Some(own) = self.admit(name)? else {
            return Ok(());
        };
        let original = original.unwrap_or_default();
        if let Some(destination) = self.links.get(&original).cloned() {
            return self.add(name, FileKind::Link, 0, &mut destination.as_slice());
        }
        let Some(state) = self.files.get(&original).copied() else {
            return Err(refused(
                name,
                "is a hard link to something that is not in it",
            ));
        };
        // GNU tar writes a file that it is given twice as a link to itself.
        if own == original {
            return Ok(());
        }
        let mut content = crate::bundle::open_file(&self.root.join(original), &state)?;
        self.add(name, state.kind, state.size, &mut content)
    }

    /// Adds a file or a link. `size` is what the entry claims; what it delivers is counted too.
    pub fn add(
        &mut self,
        name: &str,
        kind: FileKind,
        size: u64,
        content: &mut dyn Read,
    ) -> Result<()> {
        let Some(path) = self.admit(name)? else {
            return Ok(());
        };
        let count = self.files.len() + self.links.len() + 1;
        self.limits
            .check_size(count, self.bytes.saturating_add(size))?;
        // As with tar itself, the last entry of a name stands.
        self.links.remove(&path);
        if self.files.remove(&path).is_some() {
            durable::remove(&self.root.join(&path))?;
        }
        if kind == FileKind::Link {
            let mut destination = Vec::new();
            let read = content
                .take(LONGEST_NAME as u64)
                .read_to_end(&mut destination);
            self.count_name(read.map_err(|cause| unreadable(name, cause))?)?;
            self.links.insert(path, destination);
            return Ok(());
        }
        let state = self.write_file(&path, kind, content)?;
        if state.size != size {
            return Err(unreadable(name, io::ErrorKind::UnexpectedEof.into()));
        }
        self.files.insert(path, state);
        Ok(())
    }

    fn write_file(
        &mut self,
        path: &str,
        kind: FileKind,
        content: &mut dyn Read,
    ) -> Result<FileState> {
        let destination = self.root.join(path);
        self.create_parent(&destination)?;
        let mut file = NewFile::create(&destination, kind, None)?;
        let mut hasher = blake3::Hasher::new();
        loop {
            let read = content.read(&mut self.buffer);
            let length = read.map_err(|cause| unreadable(path, cause))?;
            if length == 0 {
                break;
            }
            self.count_bytes(length as u64)?;
            hasher.update(&self.buffer[..length]);
            file.write(&self.buffer[..length])?;
        }
        Ok(FileState {
            digest: hasher.finalize().into(),
            size: hasher.count(),
            kind,
        })
    }

    fn create_parent(&mut self, path: &Path) -> Result<()> {
        self.create_folder(path.parent().unwrap_or(self.root))
    }

    fn create_folder(&mut self, folder: &Path) -> Result<()> {
        if self.folders.contains(folder) {
            return Ok(());
        }
        let created = durable::create_folders_unflushed(folder, durable::Privacy::Usual)?;
        let name_bytes = created
            .iter()
            .filter_map(|folder| folder.strip_prefix(self.root).ok())
            .map(|inside| inside.as_os_str().len())
            .sum();
        self.folders.extend(created);
        self.folders.insert(folder.to_owned());
        self.count_name(name_bytes)
    }

    /// Makes the links. Returns what the tree holds, and every path that must be flushed.
    pub fn finish(mut self) -> Result<(Listing, UnpackNotes, BTreeSet<PathBuf>)> {
        self.create_folder(self.root)?;
        let mut written: BTreeSet<PathBuf> =
            self.files.keys().map(|path| self.root.join(path)).collect();
        let links = std::mem::take(&mut self.links);
        for path in links.keys() {
            let prefix = format!("{path}/");
            let next_link = links.range(prefix.clone()..).next();
            let holds_link = next_link.is_some_and(|(next, _)| next.starts_with(&prefix));
            if holds_link || self.folders.contains(&self.root.join(path)) {
                let why = "is a link, and other entries would be written through it";
                return Err(refused(path, why));
            }
            self.create_parent(&self.root.join(path))?;
        }
        for (path, destination) in links {
            if link_stays_inside(&path, &destination) {
                durable::create_link(&destination, &self.root.join(&path))?;
                self.files
                    .insert(path, FileState::of(&destination, FileKind::Link));
            } else {
                self.unpacked.escaping_links.push(path);
            }
        }
        written.extend(self.folders);
        let files = self.files.into_iter();
        // A file with a reserved name stays on disk unlisted, since no bundle can hold it.
        let listed = files.filter_map(|(path, state)| Some((path.try_into().ok()?, state)));
        let listing = listed.collect();
        Ok((listing, self.unpacked, written))
    }
}

fn unreadable(name: &str, cause: io::Error) -> Error {
    corrupt(format!("`{name}`: {cause}"))
}
