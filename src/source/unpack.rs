//! Writes untrusted entries into a new directory: never outside it, never through a link, never past the limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::bundle::link_stays_inside;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::process;
use crate::store::durable::{self, NewFile};
use crate::tree::{FileKind, FileState, Listing};

/// No file system takes a longer path or link.
const LONGEST_NAME: usize = 4096;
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
    unpacked: Unpacked,
}

/// What was left out, or is not what it seems. It matters only to those who use that part of the tree.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Unpacked {
    pub notes: Vec<(String, String)>,
    pub escaping_links: Vec<String>,
}

fn refused(name: &str, why: &str) -> Error {
    let shown = &name[..name.floor_char_boundary(200)];
    Error::new(format!(
        "its entry `{shown}{}` {why}",
        if shown == name { "" } else { "…" }
    ))
    .with_hint("nothing of it was used; ask its author for a sound one")
}

pub(super) fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::unreachable(format!("it is corrupt or cut off: {cause}"))
        .with_hint("get a fresh copy, or try again later")
}

impl<'a> Unpacker<'a> {
    pub fn new(root: &'a Path, limits: &'a Limits) -> Self {
        let (files, links, folders, unpacked) = Default::default();
        Unpacker {
            root,
            limits,
            files,
            links,
            folders,
            entries: 0,
            name_bytes: 0,
            bytes: 0,
            buffer: vec![0; 1 << 16],
            unpacked,
        }
    }

    pub fn note(&mut self, path: &str, what: &str) {
        self.unpacked.notes.push((path.to_owned(), what.to_owned()));
    }

    /// Counts what takes time to read or room to keep, and refuses what is then over a limit.
    pub fn count_bytes(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.limits
            .check_size(0, self.bytes)
            .and_then(|()| process::check_interrupt())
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
        if name.starts_with('/') || name.split(['/', '\\']).any(|step| step == "..") {
            return Err(refused(name, "leads outside it"));
        }
        if steps.len() > self.limits.nesting {
            return Err(refused(name, "nests deeper than `limits.nesting`"));
        }
        let is_foreign = steps.is_empty()
            || steps
                .iter()
                .any(|step| step.eq_ignore_ascii_case(".git") || *step == "__MACOSX");
        Ok((!is_foreign).then(|| steps.join("/")))
    }

    pub fn refuse_special(&self, name: &str) -> Error {
        refused(name, "is a device, FIFO or socket, not a file")
    }

    /// Reads what is left of an entry that is not used. That takes time too, so it counts toward the limit.
    pub fn skip(&mut self, content: &mut dyn Read) -> Result<()> {
        let room = self
            .limits
            .unpacked_bytes
            .saturating_sub(self.bytes)
            .saturating_add(1);
        let skipped = std::io::copy(&mut content.take(room), &mut std::io::sink());
        self.count_bytes(skipped.map_err(corrupt)?)
    }

    /// Adds a hard link, as a copy of an earlier file.
    pub fn add_copy(&mut self, name: &str, original: &str) -> Result<()> {
        let found = self
            .admit(original)?
            .and_then(|path| Some((self.root.join(&path), *self.files.get(&path)?)));
        let (path, state) =
            found.ok_or_else(|| refused(name, "is a hard link to something that is not in it"))?;
        if self
            .admit(name)?
            .is_some_and(|own| self.root.join(own) == path)
        {
            return Ok(());
        }
        self.add(
            name,
            state.kind,
            state.size,
            &mut crate::bundle::open_file(&path, &state)?,
        )
    }

    /// `size` is what the entry claims; what it really delivers is counted too. A failed read is a corrupt source.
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
        self.limits.check_size(
            self.files.len() + self.links.len() + 1,
            self.bytes.saturating_add(size),
        )?;
        let corrupt = |cause: std::io::Error| corrupt(format!("`{name}`: {cause}"));
        let destination = self.root.join(&path);
        // As with tar itself, the last entry of a name stands.
        self.links.remove(&path);
        if self.files.remove(&path).is_some() {
            durable::remove(&destination)?;
        }
        if kind == FileKind::Link {
            let mut to = Vec::new();
            content
                .take(LONGEST_NAME as u64)
                .read_to_end(&mut to)
                .map_err(corrupt)?;
            self.count_name(to.len())?;
            self.links.insert(path, to);
            return Ok(());
        }
        self.create_parent(&destination)?;
        let (mut file, mut hasher) = (
            NewFile::create(&destination, kind == FileKind::Executable, None)?,
            blake3::Hasher::new(),
        );
        loop {
            let length = content.read(&mut self.buffer).map_err(corrupt)?;
            if length == 0 {
                break;
            }
            self.count_bytes(length as u64)?;
            hasher.update(&self.buffer[..length]);
            file.write(&self.buffer[..length])?;
        }
        if hasher.count() != size {
            return Err(corrupt(std::io::ErrorKind::UnexpectedEof.into()));
        }
        self.files.insert(
            path,
            FileState {
                digest: hasher.finalize().into(),
                size,
                kind,
            },
        );
        Ok(())
    }

    fn create_parent(&mut self, path: &Path) -> Result<()> {
        match path.parent() {
            Some(parent) if !self.folders.contains(parent) => {
                let made = durable::create_folders_unflushed(parent, false)?;
                let inside = made
                    .iter()
                    .filter_map(|folder| folder.strip_prefix(self.root).ok());
                let length = inside.map(|folder| folder.as_os_str().len()).sum();
                self.folders
                    .extend(made.into_iter().chain([parent.to_owned()]));
                self.count_name(length)
            }
            _ => Ok(()),
        }
    }

    /// Makes the links. Returns what the tree holds, and every path that must be flushed.
    pub fn finish(mut self) -> Result<(Listing, Unpacked, BTreeSet<PathBuf>)> {
        self.create_parent(&self.root.join("any"))?;
        let mut written: BTreeSet<PathBuf> =
            self.files.keys().map(|path| self.root.join(path)).collect();
        let links = std::mem::take(&mut self.links);
        for path in links.keys() {
            let prefix = format!("{path}/");
            if self.folders.contains(&self.root.join(path))
                || links
                    .range(prefix.clone()..)
                    .next()
                    .is_some_and(|(next, _)| next.starts_with(&prefix))
            {
                return Err(refused(
                    path,
                    "is a link, and other entries would be written through it",
                ));
            }
            self.create_parent(&self.root.join(path))?;
        }
        for (path, to) in links {
            if link_stays_inside(&path, &to) {
                durable::create_link(&to, &self.root.join(&path))?;
                self.files.insert(path, FileState::of(&to, FileKind::Link));
            } else {
                self.unpacked.escaping_links.push(path);
            }
        }
        written.extend(self.folders);
        Ok((
            self.files
                .into_iter()
                .map(|(path, state)| (path.into(), state))
                .collect(),
            self.unpacked,
            written,
        ))
    }
}
