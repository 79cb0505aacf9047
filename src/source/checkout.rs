//! Gives the files of a resolved source: fetches what the cache lacks, and replaces what is damaged.

use std::io::Read;
use std::path::{Path, PathBuf};

use tracing::debug;

use super::address::{Source, SourcePlace};
use super::archive::{archive_top, below_top};
use super::git::WantedFiles;
use super::left_out::{LeftOut, SUBMODULE_NOTE, empty_submodules};
use super::resolved::{ResolvedSource, Revision};
use super::sources::Sources;
use crate::bundle::{BundleBounds, Snapshot, read_export};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::store::Homes;
use crate::tree::{BundlePath, FileKind, FileState, Listing, is_junk};
use crate::wording::PROGRAM;

/// Where the files of a source are.
pub struct Checkout {
    /// A directory, or one file.
    pub path: PathBuf,
    /// None for a local directory, which is read in place.
    pub cached: Option<CachedPath>,
}

/// A path in an entry of the cache.
pub struct CachedPath {
    pub entry: String,
    pub inside: String,
}

/// A bundle that has been fetched and read.
pub struct FetchedBundle {
    /// Its directory, or its one file.
    pub path: PathBuf,
    pub snapshot: Snapshot,
    pub left_out: LeftOut,
}

impl FetchedBundle {
    /// A bundle that is the whole folder of `snapshot`.
    pub fn of_folder(snapshot: Snapshot, left_out: LeftOut) -> FetchedBundle {
        FetchedBundle {
            path: snapshot.root.clone(),
            snapshot,
            left_out,
        }
    }
}

/// Whether submodules and Git LFS files are fetched.
#[derive(Clone, Copy, PartialEq)]
enum Gaps {
    Filled,
    /// For modules, since the name of their entry must follow from the commit alone, with nothing fetched.
    Left,
}

/// Says how much of its commit a bundle needs. An archive is always whole.
pub(super) fn part_for(bundle: &ResolvedSource) -> WantedFiles<'static> {
    if bundle.source.inside.is_empty() {
        WantedFiles::Whole
    } else {
        WantedFiles::Folder
    }
}

impl Sources<'_> {
    /// Gives the files of a bundle. Of a repository, only its folder is fetched.
    pub fn checkout(&self, resolved: &ResolvedSource) -> Result<Checkout> {
        let checkout = inside_top(
            self.open(resolved, part_for(resolved), Gaps::Filled)?,
            resolved,
        );
        // A bundle that was exported as one file is read as the directory that it stands for.
        let Some(files) = read_export(&checkout.path, &self.config.limits)? else {
            return Ok(checkout);
        };
        let listing: Listing = files
            .iter()
            .map(|(path, bytes)| (path.clone(), FileState::of(bytes, FileKind::Plain)))
            .collect();
        let entry = self.store_derived("export-", &resolved.source, &listing, |path, _| {
            Ok(Box::new(files[path].as_slice()))
        })?;
        let inside = String::new();
        Ok(Checkout {
            path: self.cache.open(&entry, &inside)?,
            cached: Some(CachedPath { entry, inside }),
        })
    }

    /// Stores files that we made from `source` as a cache entry, and gives its name.
    pub(super) fn store_derived<'f>(
        &self,
        prefix: &str,
        source: &Source,
        listing: &Listing,
        open: impl Fn(&str, &FileState) -> Result<Box<dyn Read + 'f>>,
    ) -> Result<String> {
        let id = listing.id().to_string();
        let entry = format!("archives/{prefix}{id}");
        // It costs nothing to write again, so a damaged one is simply replaced.
        let root = self.cache.files(&entry);
        if self.cache.has(&entry) && self.read_as_fetched(&entry, &root)?.is_none() {
            self.cache.evict(&entry)?;
        }
        self.cache.build(&entry, source, &id, |unpacker, _| {
            for (path, state) in listing.files() {
                unpacker.add(path, state.kind, state.size, &mut open(path, state)?)?;
            }
            Ok(())
        })?;
        Ok(entry)
    }

    /// The files of a module or an include, with the rest of their commit around them: a build or
    /// a relative include may need that.
    pub fn checkout_whole(&self, resolved: &ResolvedSource) -> Result<Checkout> {
        self.open(resolved, WantedFiles::Whole, Gaps::Left)
    }

    /// A directory in which to search a collection. Of a repository, it has only the files whose
    /// paths end in one of `endings`. With it come the submodules that could not be fetched.
    pub fn manifests(
        &self,
        resolved: &ResolvedSource,
        endings: &[&str],
    ) -> Result<(PathBuf, Vec<String>)> {
        let checkout = self.open(resolved, WantedFiles::Manifests(endings), Gaps::Filled)?;
        let cached = checkout.cached.as_ref();
        let unfetched = cached.map(|it| self.cache.noted(&it.entry, &it.inside, SUBMODULE_NOTE));
        Ok((
            inside_top(checkout, resolved).path,
            unfetched.unwrap_or_default(),
        ))
    }

    /// Fetches a bundle and lists its files.
    pub fn read_bundle(&self, resolved: &ResolvedSource) -> Result<FetchedBundle> {
        self.read_bundle_except(resolved, None)
    }

    /// Like [`Sources::read_bundle`], but the ignored paths of a local directory are not read.
    pub fn read_bundle_except(
        &self,
        resolved: &ResolvedSource,
        is_ignored: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<FetchedBundle> {
        let Checkout { path, cached } = self.checkout(resolved)?;
        let Some(CachedPath { entry, inside }) = cached else {
            let (snapshot, left_out) = self.read_in_place(&resolved.source, &path, is_ignored)?;
            return Ok(FetchedBundle {
                path,
                snapshot,
                left_out,
            });
        };
        let mut snapshot = self.read_as_fetched(&entry, &path)?;
        if snapshot.is_none() {
            self.repair(resolved, part_for(resolved), &entry)?;
            snapshot = self.read_as_fetched(&entry, &path)?;
        }
        let Some(snapshot) = snapshot else {
            let source = &resolved.source;
            let message = format!("the cached copy of {source} does not read back as written");
            let hint = format!("check the disk; `{PROGRAM} cache verify` lists the damage");
            return Err(Error::new(message).with_hint(hint));
        };
        let submodules = match resolved.commit() {
            Some(_) => self.cache.noted(&entry, &inside, SUBMODULE_NOTE),
            None => empty_submodules(&snapshot),
        };
        Ok(FetchedBundle {
            path,
            snapshot,
            left_out: LeftOut {
                submodules,
                ignored: Vec::new(),
            },
        })
    }

    /// Lists a directory, reading only the files that have changed since it was last listed.
    pub fn read_directory(&self, path: &Path) -> Result<Snapshot> {
        self.read_within(path, BundleBounds::default())
    }

    pub(super) fn read_within(&self, path: &Path, bounds: BundleBounds<'_>) -> Result<Snapshot> {
        self.cache.scratch.with_stamps(path, |stamps| {
            Snapshot::read_within(path, bounds, stamps, &self.config.limits)
        })
    }

    /// The cache entry that holds a bundle at this revision, as far as that is known offline.
    pub fn entry_of(&self, resolved: &ResolvedSource) -> Option<String> {
        self.known_entry(resolved, part_for(resolved))
    }

    fn known_entry(&self, resolved: &ResolvedSource, part: WantedFiles<'_>) -> Option<String> {
        match resolved.commit() {
            Some(commit) => self.git(&resolved.source).known_entry(commit, part),
            None => resolved.whole_entry(),
        }
    }

    /// The entry with this part of a commit or archive, which is fetched if the cache lacks it.
    pub(super) fn entry_for(
        &self,
        resolved: &ResolvedSource,
        part: WantedFiles<'_>,
    ) -> Result<String> {
        match self.known_entry(resolved, part) {
            Some(entry) if self.cache.has(&entry) => {
                debug!("the cache has {} as {entry}", resolved.source);
                Ok(entry)
            }
            _ => self.fetch(resolved, part),
        }
    }

    /// Reads an entry again before it is copied, and replaces it if it is damaged.
    pub(super) fn make_sound(
        &self,
        resolved: &ResolvedSource,
        part: WantedFiles<'_>,
        entry: &str,
    ) -> Result<()> {
        match self.cache.damage(entry) {
            Some(_) => self.repair(resolved, part, entry),
            None => Ok(()),
        }
    }

    fn open(
        &self,
        resolved: &ResolvedSource,
        part: WantedFiles<'_>,
        gaps: Gaps,
    ) -> Result<Checkout> {
        let source = &resolved.source;
        if let Some(path) = source.local_path() {
            path.metadata().at("open", &path)?;
            return Ok(Checkout { path, cached: None });
        }
        let mut entry = self.entry_for(resolved, part)?;
        let inside = self.locate(resolved, &entry);
        if self.cache.has_lost(&entry, &inside) {
            self.repair(resolved, part, &entry)?;
        }
        if gaps == Gaps::Filled {
            entry = self.fill_gaps(resolved, part, entry)?;
        }
        let mut opened = self.cache.open(&entry, &inside);
        // Another thread may be replacing the entry just now.
        if opened.is_err()
            && let Some(repaired) = self.repairs.wait(&entry)
        {
            repaired?;
            opened = self.cache.open(&entry, &inside);
        }
        match opened {
            Ok(path) => Ok(Checkout {
                path,
                cached: Some(CachedPath { entry, inside }),
            }),
            // A download that lacks what it should hold is the remote's fault, like a corrupt one.
            Err(error)
                if error.kind == ErrorKind::NotFound
                    && matches!(source.place, SourcePlace::Http(_)) =>
            {
                Err(error.about(source).of_kind(ErrorKind::Unreachable))
            }
            Err(error) => Err(error.about(source)),
        }
    }

    /// The path of a source in its entry.
    fn locate(&self, resolved: &ResolvedSource, entry: &str) -> String {
        let inside = &resolved.source.inside;
        let root = self.cache.files(entry);
        if resolved.source.is_archive()
            && !root.join(inside).exists()
            && !self.cache.has_lost(entry, inside)
            && let Some(listing) = self.cache.listing(entry)
            && let Some(found) = below_top(&root, &listing, inside)
        {
            return found;
        }
        inside.clone()
    }

    /// Brings a revision into the cache, and gives the name of its entry.
    fn fetch(&self, resolved: &ResolvedSource, part: WantedFiles<'_>) -> Result<String> {
        let source = &resolved.source;
        if let Some(outage) = resolved.outage() {
            return Err(outage.clone());
        }
        let (Some(revision), Some(whole)) = (&resolved.revision, resolved.whole_entry()) else {
            return Err(Error::new(format!("{source} has no revision")));
        };
        match (revision, part) {
            (Revision::Commit(commit), WantedFiles::Whole) => self
                .fetches
                .get(&whole, || self.git(source).fetch(commit, part)),
            (Revision::Commit(commit), _) => self.git(source).fetch(commit, part),
            // An archive has no history, so only its present content can be had.
            (Revision::Digest(_), _) => {
                if self.resolve(source)?.revision.as_ref() != Some(revision) {
                    return Err(Error::unreachable(format!(
                        "{source} has changed, and the cache no longer has the earlier archive"
                    )));
                }
                Ok(whole)
            }
        }
    }

    /// Replaces a damaged entry, once however many agents have found the damage.
    fn repair(&self, resolved: &ResolvedSource, part: WantedFiles<'_>, entry: &str) -> Result<()> {
        let source = &resolved.source;
        self.repairs.get(entry, || {
            debug!("the cache entry {entry} is damaged, and is fetched again");
            // Others may be using the rest of it, so it stays unless the remote answers.
            match source.place {
                SourcePlace::Git { .. } => drop(self.git(source).list_refs()?),
                SourcePlace::Http(_) => {
                    self.network.check_online(source)?;
                    self.resolve(source)?;
                }
                SourcePlace::Path(_) => {}
            }
            self.cache.evict(entry)?;
            match (resolved.commit(), part) {
                (Some(commit), WantedFiles::Whole) => {
                    self.git(source).fetch(commit, part).map(drop)
                }
                (Some(_), _) => self.fetch(resolved, part).map(drop),
                (None, _) => self.fetch_archive_again(source),
            }
        })
    }

    /// A bundle whose links lead elsewhere in its archive, with copies for them; none if the archive
    /// is damaged.
    fn read_through_links(&self, entry: &str, path: &Path) -> Result<Option<Snapshot>> {
        if self.cache.damage(entry).is_some() {
            return Ok(None);
        }
        let top = Homes::resolved(&self.cache.files(entry));
        let bounds = BundleBounds {
            may_copy: Some(&|real| real.starts_with(&top)),
            ..BundleBounds::default()
        };
        self.read_within(path, bounds).map(Some)
    }

    /// A bundle in the cache as it was fetched; none if it is damaged. A file that has since been
    /// lost must not pass for a deletion upstream, nor a build's leavings for an addition.
    fn read_as_fetched(&self, entry: &str, path: &Path) -> Result<Option<Snapshot>> {
        let Ok(found) = self.read_directory(path) else {
            return self.read_through_links(entry, path);
        };
        let Some(fetched) = self.cache.listing(entry) else {
            return Ok(None);
        };
        let top = Homes::resolved(&self.cache.files(entry));
        let real_path = Homes::resolved(path);
        // These two differ if the bundle is one file.
        let (Ok(bundle), Ok(root)) = (real_path.strip_prefix(&top), found.root.strip_prefix(&top))
        else {
            return Ok(None);
        };
        let listing = part_of(&fetched, bundle, root);
        let mut files = listing.files().iter();
        if files.any(|(file, state)| found.listing.get(file) != Some(*state)) {
            return Ok(None);
        }
        Ok(Some(Snapshot { listing, ..found }))
    }
}

/// The files at or below `bundle`, by their paths from `root`.
fn part_of(listing: &Listing, bundle: &Path, root: &Path) -> Listing {
    let mut files = Vec::new();
    for (file, state) in listing.files() {
        let file: &Path = file.as_ref();
        if file.starts_with(bundle)
            && let Some(relative) = file.strip_prefix(root).ok().and_then(Path::to_str)
            && !is_junk(relative)
            && let Ok(relative) = BundlePath::existing(relative)
        {
            files.push((relative, *state));
        }
    }
    files.into_iter().collect()
}

/// Steps into the one folder that an archive has around a bundle.
fn inside_top(checkout: Checkout, resolved: &ResolvedSource) -> Checkout {
    if resolved.source.is_archive()
        && resolved.source.inside.is_empty()
        && let Some(top) = archive_top(&checkout.path)
    {
        return Checkout {
            path: checkout.path.join(&top),
            cached: checkout.cached.map(|cached| CachedPath {
                inside: top,
                ..cached
            }),
        };
    }
    checkout
}
