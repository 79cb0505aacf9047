//! Fills the gaps in a commit's files: submodules at their recorded commits, and the files of Git LFS pointers.
//!
//! The result is a second cache entry. A gap that cannot be filled stays a gap, and the next run tries it again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::checkout::{CachedPath, part_for};
use super::git::{WantedFiles, joined};
use super::left_out::{LfsPointer, POINTER_NOTE, SUBMODULE_NOTE};
use super::lfs::OBJECT;
use super::reference::CommitId;
use super::resolved::{ResolvedSource, git_entry};
use super::sources::Sources;
use crate::bundle::{open_file, read_if_file};
use crate::error::{Error, Result};
use crate::process::in_parallel;
use crate::tree::{Digest, FileState};

/// Each submodule is a fetch from a place that the bundle chooses, so their number is limited, and so is their depth.
const MOST_SUBMODULES: usize = 256;
const MOST_NESTED: usize = 5;
const FETCHES: usize = 4;
/// The specification's limit.
const LONGEST_POINTER: u64 = 1024;

/// What one bundle has fetched for its gaps, at any depth.
#[derive(Default)]
struct GapBudget {
    submodules: AtomicUsize,
    bytes: AtomicU64,
}

/// Where the content of a gap is.
enum GapContent {
    Submodule(CachedPath),
    LfsFile(LfsPointer, FileState),
    /// A submodule that git does not check out either.
    Nothing,
}

/// The filling of one entry.
struct GapFiller<'f> {
    sources: &'f Sources<'f>,
    resolved: &'f ResolvedSource,
    part: WantedFiles<'f>,
    budget: &'f GapBudget,
    /// How many submodules lie around this commit.
    depth: usize,
}

impl Sources<'_> {
    /// Gives the entry that has the files of the entry `hollow`, with all that could be fetched for its gaps.
    pub(super) fn fill_gaps(
        &self,
        resolved: &ResolvedSource,
        part: WantedFiles<'_>,
        hollow: String,
    ) -> Result<String> {
        let filler = GapFiller {
            sources: self,
            resolved,
            part,
            budget: &GapBudget::default(),
            depth: 0,
        };
        filler.fill(hollow)
    }
}

impl GapFiller<'_> {
    fn fill(&self, hollow: String) -> Result<String> {
        let (cache, source) = (&self.sources.cache, &self.resolved.source);
        let Some(commit) = self.resolved.commit() else {
            return Ok(hollow);
        };
        let [submodules, pointers] =
            [SUBMODULE_NOTE, POINTER_NOTE].map(|it| cache.noted(&hollow, "", it));
        if submodules.is_empty() && pointers.is_empty() {
            return Ok(hollow);
        }
        // Two commits that differ only in a submodule's commit have one hollow entry, so the name needs the commit too.
        let recorded = if submodules.is_empty() {
            ""
        } else {
            commit.as_str()
        };
        let name = |left: &[String]| {
            git_entry(
                source,
                &Digest::of(format!("{hollow} {recorded} {left:?}")).short(),
            )
        };
        self.sources
            .fetches
            .get(&format!("{} at depth {}", name(&[]), self.depth), || {
                if cache.has_sound(&name(&[]))? {
                    return Ok(name(&[]));
                }
                self.sources.make_sound(self.resolved, self.part, &hollow)?;
                let mut found = self.submodules(commit, &submodules);
                found.extend(self.lfs_files(commit, &hollow, &pointers));
                let (contents, left) = self.sort_out(found)?;
                let entry = name(&left);
                // This evicts a damaged entry, so that it is built again.
                cache.has_sound(&entry)?;
                self.build(&entry, &hollow, commit, &contents)?;
                Ok(entry)
            })
    }

    /// Returns the gaps that can be filled, and the paths that stay open, also inside those.
    fn sort_out<'p>(
        &self,
        found: Vec<(&'p str, Result<GapContent>)>,
    ) -> Result<(BTreeMap<&'p str, GapContent>, Vec<String>)> {
        let (sources, source) = (self.sources, &self.resolved.source);
        let (mut contents, mut left) = (BTreeMap::new(), Vec::new());
        let mut faults: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (path, content) in found {
            match content {
                Err(error) if path == source.inside => return Err(error.about(source)),
                Err(error) => {
                    faults.entry(error.to_string()).or_default().push(path);
                    left.push(path.to_owned());
                }
                Ok(content) => {
                    if let GapContent::Submodule(CachedPath { entry, inside }) = &content {
                        let inner = [SUBMODULE_NOTE, POINTER_NOTE]
                            .map(|it| sources.cache.noted(entry, inside, it));
                        left.extend(inner.iter().flatten().map(|it| joined(path, it)));
                    }
                    contents.insert(path, content);
                }
            }
        }
        for (fault, paths) in faults {
            let paths = crate::wording::listed(&paths);
            sources.warn(format!("{}: cannot fetch {paths}: {fault}", source.key()));
        }
        Ok((contents, left))
    }

    fn spend(&self, bytes: u64) -> Result<()> {
        let add = |spent: u64| Some(spent.saturating_add(bytes));
        let spent = self
            .budget
            .bytes
            .fetch_update(Relaxed, Relaxed, add)
            .unwrap_or(u64::MAX);
        self.sources
            .config
            .limits
            .check_size(0, spent.saturating_add(bytes))
    }

    fn submodules<'p>(
        &self,
        commit: &CommitId,
        paths: &'p [String],
    ) -> Vec<(&'p str, Result<GapContent>)> {
        if paths.is_empty() {
            return Vec::new();
        }
        let paths = Vec::from_iter(paths.iter().map(String::as_str));
        let located = self
            .sources
            .git(&self.resolved.source)
            .in_submodules(commit, &paths);
        let located = located.unwrap_or_else(|error| vec![Err(error); paths.len()]);
        let contents = in_parallel(&located, FETCHES, |place| match place.clone()? {
            Some(place) => self.submodule(&place).map(GapContent::Submodule),
            None => Ok(GapContent::Nothing),
        });
        paths.into_iter().zip(contents).collect()
    }

    fn submodule(&self, place: &ResolvedSource) -> Result<CachedPath> {
        if self.depth == MOST_NESTED
            || self.budget.submodules.fetch_add(1, Relaxed) >= MOST_SUBMODULES
        {
            return Err(Error::new(format!(
                "there are more than {MOST_SUBMODULES} submodules, or they nest deeper than {MOST_NESTED}"
            )));
        }
        self.spend(0)?;
        let part = match self.part {
            WantedFiles::Manifests(_) => self.part,
            WantedFiles::Whole | WantedFiles::Folder => part_for(place),
        };
        let hollow = self.sources.entry_for(place, part)?;
        self.sources.make_sound(place, part, &hollow)?;
        self.spend(self.sources.cache.size(&hollow))?;
        let inner = GapFiller {
            resolved: place,
            part,
            depth: self.depth + 1,
            ..*self
        };
        let (entry, inside) = (inner.fill(hollow)?, place.source.inside.clone());
        self.sources
            .cache
            .open(&entry, &inside)
            .map_err(|error| error.about(&place.source))?;
        Ok(CachedPath { entry, inside })
    }

    fn lfs_files<'p>(
        &self,
        commit: &CommitId,
        hollow: &str,
        paths: &'p [String],
    ) -> Vec<(&'p str, Result<GapContent>)> {
        let cache = &self.sources.cache;
        let listing = cache.listing(hollow).unwrap_or_default();
        let read = paths.iter().filter_map(|path| {
            let state = listing.get(path).filter(|it| !it.is_link())?;
            let bytes = read_if_file(&cache.files(hollow).join(path), LONGEST_POINTER).ok()??;
            Some((path.as_str(), LfsPointer::parse(&bytes)?, state))
        });
        let pointers = Vec::from_iter(read);
        let wanted = BTreeSet::from_iter(pointers.iter().map(|(_, pointer, _)| pointer));
        let size = pointers
            .iter()
            .fold(0, |sum: u64, (_, it, _)| sum.saturating_add(it.size));
        let source = &self.resolved.source;
        let faults = self
            .spend(size)
            .map(|()| self.sources.fetch_lfs(source, commit, wanted));
        let content =
            |pointer: LfsPointer, state| match faults.as_ref().map_err(Error::clone)?.get(&pointer)
            {
                Some(fault) => Err(fault.clone()),
                None => Ok(GapContent::LfsFile(pointer, state)),
            };
        pointers
            .into_iter()
            .map(|(path, pointer, state)| (path, content(pointer, state)))
            .collect()
    }

    fn build(
        &self,
        entry: &str,
        hollow: &str,
        commit: &CommitId,
        contents: &BTreeMap<&str, GapContent>,
    ) -> Result<()> {
        let (cache, source) = (&self.sources.cache, &self.resolved.source);
        let built = cache.build(entry, source, commit.as_str(), |unpacker, _| {
            unpacker.keep_escaping_links(cache.escaping_links(hollow));
            cache.copy(
                hollow,
                "",
                "",
                &contents.keys().copied().collect(),
                unpacker,
            )?;
            for (path, content) in contents {
                match content {
                    GapContent::Submodule(CachedPath { entry, inside }) => {
                        if cache.files(entry).join(inside).is_dir()
                            && unpacker.admit(path)?.is_some()
                        {
                            unpacker.add_folder(path)?;
                        }
                        cache.copy(entry, inside, path, &BTreeSet::new(), unpacker)?;
                    }
                    GapContent::LfsFile(pointer, state) => {
                        let state = FileState {
                            size: pointer.size,
                            ..*state
                        };
                        let mut file =
                            open_file(&cache.files(&pointer.entry()).join(OBJECT), &state)?;
                        unpacker.add(path, state.kind, state.size, &mut file)?;
                    }
                    GapContent::Nothing => {}
                }
            }
            // A folder with no manifest is there all the same.
            if matches!(self.part, WantedFiles::Manifests(_))
                && cache
                    .listing(hollow)
                    .is_some_and(|it| it.files().is_empty())
            {
                unpacker.add_folder(&source.inside)?;
            }
            Ok(())
        });
        built.map_err(|error| error.about(source))
    }
}
