//! Finds out what is at given paths of a directory, reading only the files whose stamps have changed.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::stamps::{FolderStamps, StampCursor};
use crate::error::{IoContext, Result};
use crate::platform::{self, EntryType, FileStamp, OpenFolder};
use crate::tree::{
    BundlePath, Digest, FileKind, FileState, Listing, ObservedLive, Obstacle, Sides, folded_name,
};

/// How many paths one thread takes at a time.
const BATCH: usize = 256;

/// A path to look at.
#[derive(Clone, Copy)]
pub struct WantedPath<'p> {
    pub path: &'p str,
    /// The bundle has a link here. Any other link is the operator's, and stands for the file that it leads to.
    pub is_link: bool,
    /// Another path differs from this one only in case, so on a case-folding disk the spelling must be checked.
    pub has_twin: bool,
}

/// The paths that installed or target has.
pub fn wanted<'p>(installed: &'p Listing, target: &'p Listing) -> Vec<WantedPath<'p>> {
    let sides = Sides {
        installed,
        live: installed,
        target,
    };
    let mut all = Vec::with_capacity(target.files().len());
    let mut one_sided = Vec::new();
    for (path, states) in Listing::zip(sides) {
        if states.installed.is_some() != states.target.is_some() {
            one_sided.push(path);
        }
        all.push(WantedPath {
            path,
            is_link: states.present().any(|state| state.is_link()),
            has_twin: false,
        });
    }
    let twins = case_twins(one_sided.into_iter());
    if !twins.is_empty() {
        for wanted in &mut all {
            wanted.has_twin = twins.contains(wanted.path);
        }
    }
    all
}

/// The paths that another differs from only in case, or in how its accents are encoded.
pub fn case_twins<'p>(paths: impl Iterator<Item = &'p str>) -> HashSet<&'p str> {
    let mut spellings: HashMap<String, &str> = HashMap::new();
    let mut twins = HashSet::new();
    for path in paths {
        if let Some(earlier) = spellings.insert(folded_name(path), path) {
            twins.extend([earlier, path]);
        }
    }
    twins
}

enum FoundEntry {
    Nothing,
    /// Only a file whose name differs in case, which this disk takes for the same.
    Twin,
    File(FoundFile),
    Obstacle(Obstacle),
}

struct FoundFile {
    state: FileState,
    stamp: FileStamp,
    /// Its digest came from the stamp cache, so it was not read.
    was_cached: bool,
    /// The operator has put a link here, which leads to this file.
    is_linked: bool,
}

impl FoundEntry {
    fn opaque(why: &str) -> FoundEntry {
        FoundEntry::Obstacle(Obstacle::Opaque(why.to_owned()))
    }
}

/// Looks at `paths`, which are in order, and brings `stamps` up to date.
pub fn observe(
    root: &Path,
    paths: &[WantedPath<'_>],
    stamps: &mut FolderStamps,
) -> Result<ObservedLive> {
    observe_expecting(root, paths, &Listing::EMPTY, stamps)
}

/// Looks at the paths that installed or target has, and brings `stamps` up to date.
pub fn observe_live(
    root: &Path,
    installed: &Listing,
    target: &Listing,
    stamps: &mut FolderStamps,
) -> Result<ObservedLive> {
    observe_expecting(root, &wanted(installed, target), installed, stamps)
}

fn observe_expecting(
    root: &Path,
    paths: &[WantedPath<'_>],
    likely: &Listing,
    stamps: &mut FolderStamps,
) -> Result<ObservedLive> {
    let (observed, updated) =
        observe_within(root, paths, likely, stamps, u64::MAX)?.unwrap_or_default();
    stamps.replace(updated);
    Ok(observed)
}

/// Like [`observe`], but gives up, before reading them, when the files hold more than `most_bytes`.
///
/// `likely` has only paths among `paths`. If it is what is found, it is shared and not built again.
/// Returns the new stamps too, unless they are the old ones.
pub(super) fn observe_within(
    root: &Path,
    paths: &[WantedPath<'_>],
    likely: &Listing,
    stamps: &FolderStamps,
    most_bytes: u64,
) -> Result<Option<(ObservedLive, Option<FolderStamps>)>> {
    let scan = LiveScan {
        root,
        top: OpenFolder::open(root).at("open", root)?,
        all: paths,
        total_bytes: AtomicU64::new(0),
        most_bytes,
    };
    let look_at = |batch| scan.look_at(batch, stamps);
    // One batch is not worth starting the threads for.
    let batches: Vec<Vec<FoundEntry>> = if paths.len() > BATCH {
        paths.par_chunks(BATCH).map(look_at).collect()
    } else {
        paths.chunks(BATCH).map(look_at).collect()
    };
    if scan.total_bytes.into_inner() > most_bytes {
        return Ok(None);
    }
    let found = paths
        .iter()
        .map(|wanted| wanted.path)
        .zip(batches.iter().flatten());
    let files = found.clone().filter_map(|(path, found)| match found {
        FoundEntry::File(file) => Some((path, file)),
        _ => None,
    });
    let hits = files.clone().filter(|(_, file)| file.was_cached).count();
    let stamped = files
        .clone()
        .map(|(path, file)| (path, file.stamp, file.state.digest));
    let updated = stamps.updated(stamped, hits);

    let mut observed = ObservedLive::default();
    let states = files.clone().map(|(_, file)| &file.state);
    let likely_states = likely.files().iter().map(|(_, state)| state);
    if likely.files().len() == paths.len() && states.eq(likely_states) {
        observed.files = likely.clone();
    } else {
        let mut listed = Vec::with_capacity(paths.len());
        for (path, file) in files {
            listed.push((BundlePath::existing(path)?, file.state));
        }
        observed.files = Listing::from_sorted(listed);
    }
    for (path, found) in found {
        note_oddities(&mut observed, path, found)?;
    }
    Ok(Some((observed, updated)))
}

/// Records all that was found at a path apart from the state of its file.
fn note_oddities(observed: &mut ObservedLive, path: &str, found: &FoundEntry) -> Result<()> {
    let path = || BundlePath::existing(path);
    match found {
        FoundEntry::File(file) => {
            if file.is_linked {
                observed.linked.insert(path()?);
            }
            if file.stamp.is_private() {
                observed.private.insert(path()?);
            }
        }
        FoundEntry::Obstacle(obstacle) => {
            drop(observed.obstacles.insert(path()?, obstacle.clone()))
        }
        FoundEntry::Twin => drop(observed.folded.insert(path()?)),
        FoundEntry::Nothing => {}
    }
    Ok(())
}

/// Reads one path afresh, trusting no stamp.
pub fn observe_one(
    root: &Path,
    wanted: WantedPath<'_>,
) -> Result<Result<Option<FileState>, Obstacle>> {
    let mut observed = observe(root, &[wanted], &mut FolderStamps::default())?;
    Ok(observed
        .obstacles
        .remove(wanted.path)
        .map_or(Ok(observed.files.get(wanted.path)), Err))
}

/// What the threads that look at one directory share.
struct LiveScan<'a> {
    root: &'a Path,
    top: OpenFolder,
    all: &'a [WantedPath<'a>],
    total_bytes: AtomicU64,
    most_bytes: u64,
}

impl LiveScan<'_> {
    fn look_at(&self, batch: &[WantedPath<'_>], stamps: &FolderStamps) -> Vec<FoundEntry> {
        let mut observer = PathObserver {
            scan: self,
            parent: None,
            stamps: stamps.from(batch[0].path),
            buffer: Vec::new(),
            uncounted: 0,
        };
        let found = batch.iter().map(|wanted| observer.look(wanted)).collect();
        observer.count_bytes();
        found
    }

    fn ships_link_at(&self, path: &str) -> bool {
        let position = self.all.binary_search_by(|wanted| wanted.path.cmp(path));
        position.is_ok_and(|position| self.all[position].is_link)
    }
}

/// Looks at one batch of paths.
struct PathObserver<'a> {
    scan: &'a LiveScan<'a>,
    /// The folder of the last path, which the next one most likely shares.
    parent: Option<(&'a str, Result<Option<OpenFolder>, Obstacle>)>,
    stamps: StampCursor<'a>,
    buffer: Vec<u8>,
    /// Bytes not yet added to the total, over which the threads would otherwise contend at every file.
    uncounted: u64,
}

fn unreadable(cause: &io::Error) -> Obstacle {
    Obstacle::Opaque(format!("it cannot be read ({cause})"))
}

impl<'a> PathObserver<'a> {
    fn look(&mut self, wanted: &WantedPath<'a>) -> FoundEntry {
        let slash = memchr::memrchr(b'/', wanted.path.as_bytes());
        let (folder, name) = slash.map_or(("", wanted.path), |at| {
            (&wanted.path[..at], &wanted.path[at + 1..])
        });
        let parent = match self.parent.take() {
            Some((open, parent)) if open == folder => parent,
            _ => self.open_parent(folder),
        };
        let found = match &parent {
            Ok(Some(parent)) if wanted.has_twin && !self.is_spelled(wanted.path) => parent
                .stamp(name)
                .map_or(FoundEntry::Nothing, |_| FoundEntry::Twin),
            Ok(Some(parent)) => match self.examine(parent, name, wanted) {
                Ok(found) => found,
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => FoundEntry::Nothing,
                Err(cause) => FoundEntry::Obstacle(unreadable(&cause)),
            },
            Ok(None) => FoundEntry::Nothing,
            Err(obstacle) => FoundEntry::Obstacle(obstacle.clone()),
        };
        self.parent = Some((folder, parent));
        found
    }

    /// Opens a folder one name at a time, so that no link on the way is followed.
    fn open_parent(&self, path: &str) -> Result<Option<OpenFolder>, Obstacle> {
        let mut folder: Option<OpenFolder> = None;
        let mut length = 0;
        for name in path.split('/') {
            length += name.len() + usize::from(length > 0);
            let above = folder.as_ref().unwrap_or(&self.scan.top);
            let cause = match above.child(if name.is_empty() { "." } else { name }) {
                Ok(child) => {
                    folder = Some(child);
                    continue;
                }
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(cause) => cause,
            };
            let so_far = &path[..length];
            return Err(match above.stamp(name).map(|stamp| stamp.nature()) {
                Ok(EntryType::Link) if !self.scan.ships_link_at(so_far) => Obstacle::Opaque(
                    format!("the folder {so_far} is a link, which is never followed"),
                ),
                Ok(EntryType::Folder) | Err(_) => unreadable(&cause),
                Ok(_) => Obstacle::Under(so_far.to_owned()),
            });
        }
        Ok(folder)
    }

    fn is_spelled(&self, path: &str) -> bool {
        let mut folder = self.scan.root.to_owned();
        path.split('/').all(|name| {
            let is_there = std::fs::read_dir(&folder)
                .is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() == name));
            folder.push(name);
            is_there
        })
    }

    fn examine(
        &mut self,
        folder: &OpenFolder,
        name: &str,
        wanted: &WantedPath<'_>,
    ) -> io::Result<FoundEntry> {
        let mut stamp = folder.stamp(name)?;
        let mut linked = None;
        if stamp.nature() == EntryType::Link && !wanted.is_link {
            let real = platform::real_path(&self.scan.root.join(wanted.path))?;
            match FileStamp::of(&real) {
                Ok(followed) if followed.nature() == EntryType::File => stamp = followed,
                _ => {
                    return Ok(FoundEntry::opaque(
                        "it is a link that does not lead to a file",
                    ));
                }
            }
            linked = Some(real);
        }
        let kind = match stamp.nature() {
            EntryType::File if stamp.is_executable() => FileKind::Executable,
            EntryType::File => FileKind::Plain,
            EntryType::Link => FileKind::Link,
            EntryType::Folder => {
                return Ok(FoundEntry::Obstacle(Obstacle::Folder {
                    files: count_files(&self.scan.root.join(wanted.path)),
                }));
            }
            EntryType::Special => return Ok(FoundEntry::opaque("it is a device, FIFO or socket")),
        };
        self.uncounted = self.uncounted.saturating_add(stamp.size);
        let known = self.stamps.digest(wanted.path, &stamp);
        let state = match known {
            _ if kind == FileKind::Link => FileState::of(&folder.read_link(name)?, kind),
            Some(digest) => FileState {
                digest,
                size: stamp.size,
                kind,
            },
            None if self.count_bytes() > self.scan.most_bytes => return Ok(FoundEntry::Nothing),
            None => {
                crate::probe::count("read", &[self.scan.root, Path::new(wanted.path)]);
                let file = match &linked {
                    Some(real) => platform::open_file(real)?,
                    None => folder.open_file(name)?,
                };
                let (digest, size) = self.hash(file.take(stamp.size + 1), stamp.size)?;
                FileState { digest, size, kind }
            }
        };
        Ok(FoundEntry::File(FoundFile {
            state,
            stamp,
            was_cached: known.is_some(),
            is_linked: linked.is_some(),
        }))
    }

    /// Brings the total up to date, and returns it.
    fn count_bytes(&mut self) -> u64 {
        let added = std::mem::take(&mut self.uncounted);
        let total = &self.scan.total_bytes;
        let before = total.update(Relaxed, Relaxed, |total| total.saturating_add(added));
        before.saturating_add(added)
    }

    fn hash(&mut self, mut file: impl Read, expected: u64) -> io::Result<(Digest, u64)> {
        self.buffer.resize(1 << 16, 0);
        let mut hasher = blake3::Hasher::new();
        loop {
            let length = file.read(&mut self.buffer)?;
            hasher.update(&self.buffer[..length]);
            // A short read that ends at the expected size is the end, which saves a call for every small file.
            if length == 0 || (length < self.buffer.len() && hasher.count() == expected) {
                return Ok((hasher.finalize().into(), hasher.count()));
            }
        }
    }
}

/// How many things other than folders a folder holds, at any depth. What cannot be listed counts as one.
fn count_files(top: &Path) -> usize {
    walkdir::WalkDir::new(top)
        .into_iter()
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
        .count()
}
