//! Gathers the modules that a merged manifest, its agent files and its includes declare, transitively.

use std::collections::{BTreeMap, HashMap};

use super::spot::{Spot, Wanted};
use super::{Found, Resolved, Subject};
use crate::bundle::{Declarations, DeclaredInclude, Kind, read_if_file};
use crate::error::{Error, Result};
use crate::merge::edit::with_document;
use crate::process::in_parallel;
use crate::source::{Place, Source, Sources, WIDTH, archive_top, join_inside};
use crate::store::Homes;

/// By id, each module's source as written and the file that it is written in.
type Declared = BTreeMap<String, Option<(String, Spot)>>;

pub struct Search<'a> {
    sources: &'a Sources<'a>,
    subject: &'a Subject<'a>,
    namespaces: HashMap<String, Spot>,
    /// What each file came to, with its includes. One that is included again wins again, but is read once.
    visited: HashMap<String, Declared>,
    /// The files that lead from the manifest to the one being read.
    open: Vec<String>,
    pub found: Found,
}

/// Lays `later` over `declared`. An entry with no source only configures the module, and keeps the source it had.
fn overlay(
    declared: &mut Declared,
    later: impl IntoIterator<Item = (String, Option<(String, Spot)>)>,
) {
    for (id, written) in later {
        let known = declared.entry(id).or_default();
        *known = written.or(known.take());
    }
}

fn declare(declared: &mut Declared, declarations: Declarations, file: &Spot) {
    let modules = declarations.modules.into_iter();
    overlay(
        declared,
        modules.map(|module| {
            (
                module.id,
                module.source.map(|source| (source, file.clone())),
            )
        }),
    );
}

impl<'a> Search<'a> {
    pub fn new(sources: &'a Sources<'a>, subject: &'a Subject<'a>) -> Self {
        let (namespaces, visited, open, found) = Default::default();
        Search {
            sources,
            subject,
            namespaces,
            visited,
            open,
            found,
        }
    }

    /// Includes come first and in order, so that later ones win and the file itself wins last.
    pub fn visit(&mut self, file: &Spot) -> Result<Declared> {
        let (name, mut declared) = (file.name(), Declared::new());
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            self.found.warnings.push(format!(
                "the includes form a cycle: {} -> {name}",
                self.open[start..].join(" -> ")
            ));
            return Ok(declared);
        }
        if let Some(known) = self.visited.get(&name) {
            return Ok(known.clone());
        }
        let limit = self.sources.config.limits.include_depth;
        if self.open.len() > limit {
            return Err(Error::new(format!(
                "includes nest deeper than the limit of {limit}, at {name}"
            ))
            .with_hint("if you trust it, raise `limits.include_depth` in config.yaml"));
        }
        let Some(declarations) = self.read(file)? else {
            return Ok(declared);
        };
        self.name_bundle(declarations.name.clone(), file);
        self.open.push(name.clone());
        let fetched = self.fetch_includes(file, &declarations.includes)?;
        for (DeclaredInclude { source: text, line }, spot) in
            declarations.includes.iter().zip(fetched)
        {
            let place = format!("{name}, line {line}");
            // Only now, since an earlier include may have brought its namespace in.
            let spot = spot.map_or_else(
                || self.locate(text, file, Wanted::Include),
                |spot| Ok(Some(spot)),
            );
            match spot
                .and_then(|spot| self.document(spot.as_ref()))
                .map_err(|error| error.about(&place))?
            {
                Some(included) => overlay(&mut declared, self.visit(&included)?),
                None => self.found.warnings.push(format!(
                    "{place}: the include `{text}` is not found, so its modules are left out"
                )),
            }
        }
        self.open.pop();
        for path in self
            .subject
            .agent_files
            .iter()
            .filter(|_| self.open.is_empty())
        {
            let agent = Spot::in_agent(path);
            // Front matter that is not YAML never blocks an install.
            self.read(&agent)
                .ok()
                .flatten()
                .into_iter()
                .for_each(|own| declare(&mut declared, own, &agent));
        }
        declare(&mut declared, declarations, file);
        self.visited.insert(name, declared.clone());
        Ok(declared)
    }

    fn read(&self, spot: &Spot) -> Result<Option<Declarations>> {
        let limits = &self.sources.config.limits;
        let bytes = match &spot.files {
            Some(files) => read_if_file(&files.join(&spot.path), limits.parsed_bytes)?,
            None => (self.subject.read)(&spot.path)?,
        };
        let kind = if spot.tree.is_none() {
            self.subject.identity.kind
        } else {
            Kind::Amplifier
        };
        let declared = bytes.map(|bytes| {
            with_document(&spot.path, &bytes, limits.nesting, |_, document| {
                Ok(Declarations::of(document, kind))
            })
        });
        declared.transpose().map_err(|error| {
            if let Some(tree) = &spot.tree {
                error.about(tree)
            } else {
                error
            }
        })
    }

    /// The first bundle to claim a name keeps it.
    fn name_bundle(&mut self, name: Option<String>, manifest: &Spot) {
        if let Some(name) = name {
            self.namespaces
                .entry(name)
                .or_insert_with(|| manifest.at(manifest.folder().to_owned()));
        }
    }

    /// Fetches together the includes that have an address, and learns their namespaces. The others give none.
    fn fetch_includes(
        &mut self,
        file: &Spot,
        written: &[DeclaredInclude],
    ) -> Result<Vec<Option<Spot>>> {
        let fetch = |DeclaredInclude { source: text, line }: &DeclaredInclude| {
            let spot = if Source::namespaced(text).is_some() {
                Ok(None)
            } else {
                self.locate(text, file, Wanted::Include)
            };
            let fetched = spot.and_then(|spot| spot.map(|spot| self.fetch(spot)).transpose());
            fetched.map_err(|error| error.about(format!("{}, line {line}", file.name())))
        };
        let mut spots = Vec::new();
        for result in in_parallel(written, WIDTH, fetch) {
            let (spot, resolved) = result?.unzip();
            let is_new = |new: &Resolved| {
                self.found
                    .includes
                    .iter()
                    .all(|old| old.record.id != new.record.id)
            };
            let new = resolved.flatten().filter(is_new);
            self.found.includes.extend(new);
            if let Some(document) = self.document(spot.as_ref())? {
                let root = document.at(String::new()).manifest(self.subject);
                for manifest in [root, document.manifest(self.subject), Some(document)]
                    .into_iter()
                    .flatten()
                {
                    self.name_bundle(
                        self.read(&manifest)
                            .ok()
                            .flatten()
                            .and_then(|declared| declared.name),
                        &manifest,
                    );
                }
            }
            spots.push(spot);
        }
        Ok(spots)
    }

    /// The document that an include means. One that the cache has lost must not pass for one that upstream removed.
    fn document(&self, spot: Option<&Spot>) -> Result<Option<Spot>> {
        let Some(spot) = spot else { return Ok(None) };
        if let Some(tree) = spot
            .tree
            .as_ref()
            .filter(|_| spot.document(self.subject).is_none())
            && let Some(include) = self
                .found
                .includes
                .iter()
                .find(|include| include.record.id == tree.to_string())
            && let Some(revision) = &include.record.revision
            && let Ok(resolved) = tree.at(revision)
            && let Some(entry) = resolved.whole_entry()
            && let Some(lost) = spot
                .spellings()
                .find(|file| self.sources.cache.has_lost(&entry, &file.path))
        {
            self.sources
                .checkout_whole(&resolved.with_inside(lost.path))?;
        }
        Ok(spot.document(self.subject))
    }

    fn fetch(&self, spot: Spot) -> Result<(Spot, Option<Resolved>)> {
        let Some(tree) = spot.tree.as_ref().filter(|_| spot.files.is_none()) else {
            return Ok((spot, None));
        };
        let resolved = self.sources.resolve_or_recall(
            &tree.to_string(),
            tree,
            self.subject.recorded_includes,
            true,
        )?;
        let crate::store::Location::Cache { entry, .. } = &resolved.record.location else {
            return Ok((spot, None));
        };
        let files = self.sources.cache.files(entry);
        let top = (tree.is_archive() && spot.path.is_empty())
            .then(|| archive_top(&files))
            .flatten();
        Ok((
            Spot {
                files: Some(files),
                path: top.unwrap_or(spot.path),
                tree: spot.tree,
            },
            Some(resolved),
        ))
    }

    /// What a source that is written in `file` means; none for a namespace that is not known.
    pub fn locate(&self, text: &str, file: &Spot, wanted: Wanted) -> Result<Option<Spot>> {
        let outside = || {
            Error::new(format!(
                "`{text}` is a local path outside the bundle, which only a bundle in a local directory may name"
            ))
            .with_hint("to use it anyway, set `sources.modules.ID` in config.yaml")
        };
        let origin = file.tree.as_ref().unwrap_or(self.subject.source);
        if let Some((name, path)) = Source::namespaced(text) {
            let registered = || {
                (self.subject.registered)(name)
                    .filter(|_| !origin.is_remote())
                    .map(|folder| Spot::on_disk(&folder))
            };
            let Some(root) = self.namespaces.get(name).cloned().or_else(registered) else {
                return Ok(None);
            };
            let path = join_inside("", path)
                .and_then(|path| join_inside(&root.path, &path))
                .ok_or_else(outside)?;
            return Ok(Some(root.at(path)));
        }
        let source = Source::parse(text)?;
        let Place::Path(path) = &source.place else {
            return if origin.is_remote() && !source.is_remote() {
                Err(outside())
            } else {
                Ok(Some(Spot::of(&source)))
            };
        };
        if path.is_relative()
            && let Some(spot) = file.relative(
                &format!("{}/{}", path.display(), source.inside),
                wanted,
                self.subject,
            )
        {
            return Ok(Some(spot));
        }
        let base = origin.local_path().ok_or_else(outside)?;
        let base = if base.is_file() {
            base.parent().unwrap_or(&base)
        } else {
            &base
        };
        let source = Source {
            place: Place::Path(Homes::absolute(&base.join(file.folder()).join(path))?),
            ..source
        };
        Ok(Some(source.local_path().map_or_else(
            || Spot::of(&source),
            |path| Spot::on_disk(&path),
        )))
    }
}
