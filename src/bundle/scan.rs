//! Lists a bundle's files, and refuses what a bundle may not hold.

use std::path::{Path, PathBuf};

use super::files::{changed_meanwhile, read_file};
use super::observe::{WantedPath, observe_within};
use super::stamps::{FolderStamps, StampedFolder};
use crate::error::{Error, IoContext, Result};
use crate::limits::Limits;
use crate::platform::{self, EntryType, OpenFolder};
use crate::tree::{BundlePath, Listing, Obstacle, PathFault, is_junk_name};
use crate::wording::PROGRAM;

/// How many links in a row may each lead to a folder with the next. This also ends a circle of them.
const MOST_HOPS: usize = 4;

/// A bundle's files by digest. Content is read only when it is asked for.
#[derive(Clone)]
pub struct Snapshot {
    /// With links resolved, so that a release that is switched in during the run is not mixed with the one before.
    pub root: PathBuf,
    pub listing: Listing,
}

/// A file that a bundle may not hold.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ForbiddenFile {
    pub file: String,
    pub why: String,
}

/// Where a bundle in a directory of this machine ends.
#[derive(Clone, Copy, Default)]
pub struct BundleBounds<'a> {
    /// Whether policy says that a path is never read.
    pub is_ignored: Option<&'a dyn Fn(&str) -> bool>,
    /// Whether a link may bring in a copy of what is at this real path outside the bundle.
    pub may_copy: Option<&'a dyn Fn(&Path) -> bool>,
}

/// Whether a link at `path` leads to somewhere inside the tree, whatever other links it passes.
///
/// `..` is allowed only at the start: after a name, which may be a link itself, it could lead anywhere.
pub fn link_stays_inside(path: &str, destination: &[u8]) -> bool {
    let steps: Vec<&[u8]> = destination
        .split(|byte| *byte == b'/')
        .filter(|step| !matches!(*step, b"" | b"."))
        .collect();
    let ups = steps.iter().take_while(|step| **step == b"..").count();
    !destination.starts_with(b"/")
        && ups <= path.matches('/').count()
        && !steps[ups..].contains(&&b".."[..])
}

/// Whether two directories are identical as bundles. One that cannot be read is like no other.
pub fn have_same_files(one: &Path, other: &Path, limits: &Limits) -> bool {
    let [one, other] =
        [one, other].map(|path| Snapshot::read(path, &mut FolderStamps::default(), limits));
    matches!((one, other), (Ok(one), Ok(other)) if one.listing == other.listing)
}

impl Snapshot {
    /// Reads a directory, or one file as a bundle of its own.
    pub fn read(path: &Path, stamps: &mut FolderStamps, limits: &Limits) -> Result<Snapshot> {
        Snapshot::read_within(path, BundleBounds::default(), stamps, limits)
    }

    /// Like [`Snapshot::read`], for a bundle that has more or less than its directory.
    pub fn read_within(
        path: &Path,
        bounds: BundleBounds<'_>,
        stamps: &mut FolderStamps,
        limits: &Limits,
    ) -> Result<Snapshot> {
        let (snapshot, faults) = Snapshot::read_leniently(path, bounds, stamps, limits)?;
        let Some(ForbiddenFile { file, why }) = faults.first() else {
            return Ok(snapshot);
        };
        Err(
            Error::invalid(format!("{}: {why}", path.join(file).display())).with_hint(format!(
                "remove it from the bundle; `{PROGRAM} validate` lists every such fault"
            )),
        )
    }

    /// Leaves out each file that a bundle may not hold, and returns it with its fault.
    pub fn read_leniently(
        path: &Path,
        bounds: BundleBounds<'_>,
        stamps: &mut FolderStamps,
        limits: &Limits,
    ) -> Result<(Snapshot, Vec<ForbiddenFile>)> {
        let mut scanner = BundleScanner {
            shown: path,
            bounds,
            limits,
            faults: Vec::new(),
            files: 0,
            entries: 0,
        };
        let real = platform::real_path(path).at("open", path)?;
        path.metadata().at("open", path)?;
        let snapshot = scanner.scan(&real, FolderMount::default(), stamps)?;
        scanner.faults.sort();
        Ok((snapshot, scanner.faults))
    }

    /// The bytes of one of the files.
    pub fn load(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let state = self.listing.get(path);
        state
            .map(|state| read_file(&self.root.join(path), &state))
            .transpose()
    }
}

struct BundleScanner<'a> {
    /// The bundle's path, as errors give it.
    shown: &'a Path,
    bounds: BundleBounds<'a>,
    limits: &'a Limits,
    faults: Vec<ForbiddenFile>,
    files: usize,
    /// Files and folders, so that a tree of empty folders has a bound too.
    entries: usize,
}

/// Where in the bundle a real folder appears.
#[derive(Clone, Copy, Default)]
struct FolderMount<'a> {
    /// Empty, or ending in `/`.
    prefix: &'a str,
    /// How many links led to it.
    hops: usize,
}

/// The names in a real folder, as paths from its top.
#[derive(Default)]
struct FolderNames {
    files: Vec<String>,
    /// The links that lead out of it.
    leaving: Vec<String>,
    /// The folders that are still to be listed, each ending in `/`.
    pending: Vec<String>,
    /// The folders that have been listed, each with its stamp from just before.
    folders: Vec<StampedFolder>,
}

impl FolderNames {
    /// Whether it reaches neither through a link nor onto another file system.
    fn is_one_plain_tree(&self) -> bool {
        let mut pairs = self.folders.windows(2);
        self.leaving.is_empty() && pairs.all(|pair| pair[0].1.device == pair[1].1.device)
    }
}

impl BundleScanner<'_> {
    /// Reads the folder or file at `real`, a path with no links in it.
    fn scan(
        &mut self,
        real: &Path,
        mount: FolderMount<'_>,
        stamps: &mut FolderStamps,
    ) -> Result<Snapshot> {
        let name = real.file_name().and_then(|name| name.to_str());
        if let (Some(folder), Some(name)) = (real.parent(), name)
            && real.is_file()
        {
            let (snapshot, updated) = self.observe(folder, mount, &[name], stamps)?;
            stamps.replace(updated);
            return Ok(snapshot);
        }
        // What is ignored has no stamp, so the stamps would not tell all names.
        let may_remember = self.bounds.is_ignored.is_none() && platform::keeps_folder_times(real);
        if may_remember && let Some((files, folders)) = stamps.unchanged_names(real) {
            let count = files.len();
            let within_limit = self.limits.check_size(count, 0);
            within_limit.map_err(|error| error.about(self.shown.display()))?;
            let (snapshot, updated) = self.observe(real, mount, &files, stamps)?;
            stamps.replace(updated);
            stamps.remember_folders(&folders, count);
            return Ok(snapshot);
        }

        let mut names = self
            .list(real, mount)
            .map_err(|error| error.about(self.shown.display()))?;
        names.files.sort_unstable();
        let files: Vec<&str> = names.files.iter().map(String::as_str).collect();
        let (mut snapshot, updated) = self.observe(real, mount, &files, stamps)?;
        stamps.replace(updated);
        if may_remember && self.faults.is_empty() && names.is_one_plain_tree() {
            stamps.remember_folders(&names.folders, files.len());
        }
        if !names.leaving.is_empty() {
            let mut files = snapshot.listing.files().to_vec();
            for link in &names.leaving {
                files.extend_from_slice(self.copy_through(real, link, mount)?.files());
            }
            let bytes = files.iter().map(|(_, state)| state.size).sum();
            self.limits.check_size(files.len(), bytes)?;
            snapshot.listing = files.into();
        }
        Ok(snapshot)
    }

    /// Reads the files at `paths`, which are in order. Returns the new stamps too, if there are any.
    fn observe(
        &mut self,
        root: &Path,
        mount: FolderMount<'_>,
        paths: &[&str],
        stamps: &FolderStamps,
    ) -> Result<(Snapshot, Option<FolderStamps>)> {
        let wanted = Vec::from_iter(paths.iter().map(|path| WantedPath {
            path,
            is_link: true,
            has_twin: false,
        }));
        let most_bytes = self.limits.unpacked_bytes;
        let found = observe_within(root, &wanted, &Listing::EMPTY, stamps, most_bytes)?;
        let Some((observed, updated)) = found else {
            return Err(self.limits.too_many_bytes().about(self.shown.display()));
        };
        for (file, obstacle) in observed.obstacles {
            let Obstacle::Opaque(why) = obstacle else {
                return Err(changed_meanwhile(&root.join(file)));
            };
            self.fault(mount, &file, why);
        }
        let snapshot = Snapshot {
            root: root.to_owned(),
            listing: observed.files,
        };
        Ok((snapshot, updated))
    }

    /// The files that a link leads to, at the paths that reach them through it.
    fn copy_through(&mut self, root: &Path, link: &str, mount: FolderMount<'_>) -> Result<Listing> {
        let path = root.join(link);
        let real = match (platform::real_path(&path), self.bounds.may_copy) {
            (Ok(real), Some(may_copy)) if real.exists() && may_copy(&real) => real,
            _ => {
                self.fault(mount, link, "it is a link that leads outside the bundle");
                return Ok(Listing::EMPTY);
            }
        };
        if root.starts_with(&real) || mount.hops == MOST_HOPS {
            let why = "it is a link that leads back to itself, or through too many others";
            self.fault(mount, link, why);
            return Ok(Listing::EMPTY);
        }
        let inner = FolderMount {
            prefix: &format!("{}{link}/", mount.prefix),
            hops: mount.hops + 1,
        };
        let copy = self.scan(&real, inner, &mut FolderStamps::default())?;
        let is_folder = real.is_dir();
        let files = copy.listing.files().iter().map(|(file, state)| {
            let path = if is_folder {
                format!("{link}/{file}")
            } else {
                link.to_owned()
            };
            Ok((BundlePath::existing(path)?, *state))
        });
        files.collect()
    }

    fn list(&mut self, root: &Path, mount: FolderMount<'_>) -> Result<FolderNames> {
        let mut names = FolderNames::default();
        names.pending.push(String::new());
        while let Some(parent) = names.pending.pop() {
            let folder = root.join(&parent);
            let listed = OpenFolder::open(&folder).and_then(|open| {
                names.folders.push((parent.clone(), open.own_stamp()?));
                open.list(|name, nature| {
                    self.classify_name(root, mount, &parent, name, nature, &mut names)
                })
            });
            if listed.is_err() && self.is_ignored(mount, parent.trim_end_matches('/')) {
                continue;
            }
            listed.at("list", &folder)?;
            self.limits
                .check_size(self.files.max(self.entries / 2), 0)?;
        }
        Ok(names)
    }

    /// Puts one name of the folder `parent` where it belongs: in `names`, among the faults, or nowhere.
    fn classify_name(
        &mut self,
        root: &Path,
        mount: FolderMount<'_>,
        parent: &str,
        name: &[u8],
        nature: EntryType,
        names: &mut FolderNames,
    ) {
        self.entries += 1;
        let Ok(name) = std::str::from_utf8(name) else {
            let path = [parent, &String::from_utf8_lossy(name)].concat();
            return self.fault(mount, &path, "its name is not UTF-8");
        };
        if is_junk_name(name) {
            return;
        }
        let path = [parent, name].concat();
        // An ignored folder is still entered, because a later rule may take some of its files back.
        if nature != EntryType::Folder && self.is_ignored(mount, &path) {
            return;
        }
        match BundlePath::existing(name).map_err(|invalid| invalid.fault) {
            Ok(_) => {}
            Err(PathFault::InGitFolder) => return,
            Err(fault) => return self.fault(mount, &path, fault.to_string()),
        }
        match nature {
            EntryType::Special => {
                self.fault(mount, &path, "it is a device, FIFO or socket, not a file")
            }
            EntryType::Folder if parent.matches('/').count() >= self.limits.nesting => {
                let why = format!(
                    "its folders nest deeper than the limit of {}",
                    self.limits.nesting
                );
                self.fault(mount, &path, why);
            }
            EntryType::Folder => names.pending.push(path + "/"),
            EntryType::Link if leaves(root, &path) => names.leaving.push(path),
            EntryType::File | EntryType::Link => {
                self.files += 1;
                names.files.push(path);
            }
        }
    }

    fn is_ignored(&self, mount: FolderMount<'_>, path: &str) -> bool {
        let is_ignored = self.bounds.is_ignored;
        is_ignored.is_some_and(|is_ignored| is_ignored(&[mount.prefix, path].concat()))
    }

    fn fault(&mut self, mount: FolderMount<'_>, path: &str, why: impl Into<String>) {
        if !self.is_ignored(mount, path) {
            self.faults.push(ForbiddenFile {
                file: [mount.prefix, path].concat(),
                why: why.into(),
            });
        }
    }
}

fn leaves(root: &Path, link: &str) -> bool {
    let destination = platform::read_link(&root.join(link));
    !destination.is_ok_and(|destination| link_stays_inside(link, &destination))
}
