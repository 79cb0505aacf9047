//! Bundles that we make from fetched ones, in the cache: with a manifest, further parts, another name or other line ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Cursor, Read};
use std::path::Path;

use super::address::Source;
use super::checkout::FetchedBundle;
use super::sources::Sources;
use crate::bundle::{Identity, Snapshot, open_file, read_file};
use crate::error::{Error, Result};
use crate::tree::{BundlePath, FileKind, FileState, Listing};

/// What to make of a fetched bundle.
pub struct Composition<'a> {
    /// The files and folders to keep; none for all.
    pub selection: Option<&'a [String]>,
    pub manifest_path: &'a str,
    pub manifest: &'a str,
}

impl Sources<'_> {
    /// Stores the files of `listing` in the cache. `open` gives the content of each.
    fn store_copy<'f>(
        &self,
        source: &Source,
        listing: Listing,
        open: impl Fn(&str, &FileState) -> Result<Box<dyn Read + 'f>>,
    ) -> Result<Snapshot> {
        let entry = self.store_derived("", source, &listing, open)?;
        let root = self.cache.files(&entry);
        Ok(Snapshot { root, listing })
    }

    /// Builds the composed bundle in the cache, unless it is there. `source` is where `fetched` came from.
    pub fn compose(
        &self,
        source: &Source,
        mut fetched: FetchedBundle,
        composition: &Composition<'_>,
    ) -> Result<FetchedBundle> {
        let listing = composition.listing(source, &fetched.snapshot.listing)?;
        let copy = self.store_copy(source, listing, |path, state| {
            if path == composition.manifest_path {
                return Ok(Box::new(composition.manifest.as_bytes()));
            }
            open_file(&fetched.snapshot.root.join(path), state)
        })?;
        if let Some(selection) = composition.selection {
            let is_selected =
                |path: &String| selection.iter().any(|it| Path::new(path).starts_with(it));
            fetched.left_out.submodules.retain(is_selected);
            fetched.left_out.ignored.retain(is_selected);
        }
        Ok(FetchedBundle::of_folder(copy, fetched.left_out))
    }

    /// A copy of `fetched`, in the cache, that also has each of `parts` at its path.
    pub fn with_parts(
        &self,
        source: &Source,
        mut fetched: FetchedBundle,
        parts: &[(String, FetchedBundle)],
    ) -> Result<FetchedBundle> {
        let (mut states, mut origins) = (BTreeMap::new(), HashMap::new());
        for (at, part) in parts {
            for (file, state) in part.snapshot.listing.files() {
                let path = match part.path.is_file() {
                    true => at.clone(),
                    false => format!("{at}/{file}"),
                };
                states.insert(BundlePath::new(&path)?, Some(*state));
                origins.insert(path, part.snapshot.root.join(file));
            }
            let submodules = part.left_out.submodules.iter();
            let submodules = submodules.map(|it| format!("{at}/{it}"));
            fetched.left_out.submodules.extend(submodules);
        }
        let listing = fetched.snapshot.listing.with(&states);
        let copy = self.store_copy(source, listing, |path, state| match origins.get(path) {
            Some(origin) => open_file(origin, state),
            None => open_file(&fetched.snapshot.root.join(path), state),
        })?;
        Ok(FetchedBundle::of_folder(copy, fetched.left_out))
    }

    /// A copy of `files` in the cache. `lacking` gives the content of those that are listed and not in their folder.
    pub fn completed(
        &self,
        source: &Source,
        files: Snapshot,
        lacking: impl Fn(&str, &FileState) -> Option<Result<Vec<u8>>>,
    ) -> Result<Snapshot> {
        let open = |path: &str, state: &FileState| match lacking(path, state) {
            Some(bytes) => Ok(Box::new(Cursor::new(bytes?)) as Box<dyn Read>),
            None => open_file(&files.root.join(path), state),
        };
        self.store_copy(source, files.listing.clone(), open)
    }

    /// A release of an agent that is one file, under the name of its live file. Any other agent's stays as it is.
    pub fn named_for(
        &self,
        agent: &Identity,
        source: &Source,
        files: Snapshot,
    ) -> Result<Snapshot> {
        let Some(name) = &agent.file else {
            return Ok(files);
        };
        let (shipped, state) = match files.listing.files() {
            [(shipped, state)] if !state.is_link() => (shipped, *state),
            _ => {
                let error = Error::invalid(format!("{source} is not one file, as {name} is"));
                return Err(error.with_hint("give a file, or install this as another agent"));
            }
        };
        if shipped == name {
            return Ok(files);
        }
        let listing = Listing::from_sorted(vec![(name.clone(), state)]);
        let open = |_: &str, state: &FileState| open_file(&files.root.join(shipped), state);
        self.store_copy(source, listing, open)
    }

    /// A copy of `fetched`, in the cache, in which these files have LF for CRLF.
    pub fn with_lf(
        &self,
        source: &Source,
        fetched: FetchedBundle,
        paths: &BTreeSet<String>,
    ) -> Result<FetchedBundle> {
        let Snapshot { root, listing } = &fetched.snapshot;
        let (mut states, mut contents) = (BTreeMap::new(), HashMap::new());
        for (path, state) in listing
            .files()
            .iter()
            .filter(|it| paths.contains(it.0.as_str()))
        {
            let bytes = read_file(&root.join(path), state)?;
            let is_kept = |at: &usize| !bytes[*at..].starts_with(b"\r\n");
            let bytes = Vec::from_iter((0..bytes.len()).filter(is_kept).map(|at| bytes[at]));
            states.insert(path.clone(), Some(FileState::of(&bytes, state.kind)));
            contents.insert(path.as_str(), bytes);
        }
        let listing = listing.with(&states);
        let copy = self.store_copy(source, listing, |path, state| match contents.get(path) {
            Some(bytes) => Ok(Box::new(bytes.as_slice())),
            None => open_file(&root.join(path), state),
        })?;
        let path = match copy.listing.paths().next() {
            Some(name) if fetched.path.is_file() => copy.root.join(name),
            _ => copy.root.clone(),
        };
        Ok(FetchedBundle {
            snapshot: copy,
            path,
            left_out: fetched.left_out,
        })
    }
}

impl Composition<'_> {
    /// The files that it makes of `whole`.
    pub fn listing(&self, source: &Source, whole: &Listing) -> Result<Listing> {
        let mut files = match self.selection {
            None => whole.files().to_vec(),
            Some(_) => Vec::new(),
        };
        for path in self.selection.unwrap_or_default() {
            let before = files.len();
            files.extend_from_slice(whole.under(path));
            if let Some(state) = whole.get(path) {
                files.push((BundlePath::existing(path.as_str())?, state));
            }
            if files.len() == before {
                let message = format!("its entry lists {path}, which is not in {source}");
                return Err(Error::invalid(message)
                    .with_hint("ask the marketplace's maintainer to correct it"));
            }
        }
        files.retain(|(path, _)| path.as_str() != self.manifest_path);
        let manifest = FileState::of(self.manifest.as_bytes(), FileKind::Plain);
        files.push((BundlePath::new(self.manifest_path)?, manifest));
        // One selected folder may hold another.
        files.sort_by(|one, other| one.0.cmp(&other.0));
        files.dedup();
        Ok(Listing::from_sorted(files))
    }
}
