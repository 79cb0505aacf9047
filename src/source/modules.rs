//! Finds the modules that an agent needs: in its merged manifest, its agent files, and its includes, transitively.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::address::join_inside;
use super::{Place, Source, Sources};
use crate::bundle::{Declarations, Identity, Kind, check_module_id, read_if_file};
use crate::error::{Error, ErrorKind, Result};
use crate::merge::edit::with_document;
use crate::process::in_parallel;
use crate::store::{Homes, Location, ModuleRecord};

/// How many remotes one agent asks at once.
const WIDTH: usize = 32;
/// What may be left off the path of an include.
const ENDINGS: [&str; 6] = ["", ".yaml", ".yml", ".md", "/bundle.yaml", "/bundle.md"];

/// An agent as an upgrade would leave it.
pub struct Subject<'a> {
    pub slug: &'a str,
    pub identity: &'a Identity,
    /// Where its bundle came from.
    pub source: &'a Source,
    pub read: &'a (dyn Fn(&str) -> Result<Option<Vec<u8>>> + Sync),
    /// Whether it has a file or folder.
    pub has: &'a (dyn Fn(&str) -> bool + Sync),
    pub agent_files: Vec<&'a str>,
    pub recorded_modules: &'a [ModuleRecord],
    pub recorded_includes: &'a [ModuleRecord],
    /// The directory of a registered bundle.
    pub registered: &'a (dyn Fn(&str) -> Option<PathBuf> + Sync),
    /// Whether modules are downloaded, and not only resolved.
    pub fetches: bool,
}

pub struct Resolved {
    pub record: ModuleRecord,
    pub age: Option<u64>,
    /// Why this is the last known revision and not the remote's answer.
    pub doubt: Option<Error>,
    /// False if this run had to fetch its files.
    pub was_cached: bool,
}

#[derive(Default)]
pub struct Found {
    pub modules: Vec<Resolved>,
    pub includes: Vec<Resolved>,
    pub warnings: Vec<String>,
}

/// A path in the agent itself, or in some source.
#[derive(Clone)]
struct Spot {
    /// None for the agent. The source's own `inside` is empty.
    tree: Option<Source>,
    /// The tree's files, once it has been fetched.
    files: Option<PathBuf>,
    path: String,
}

impl Spot {
    fn of(source: &Source) -> Spot {
        Spot { tree: Some(source.with_inside(String::new())), files: None, path: source.inside.clone() }
    }

    fn at(&self, path: String) -> Spot {
        Spot { path, ..self.clone() }
    }

    fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    fn source(&self) -> Option<Source> {
        self.tree.as_ref().map(|tree| tree.with_inside(self.path.clone()))
    }

    fn name(&self) -> String {
        self.source().map_or_else(|| self.path.clone(), |source| source.to_string())
    }
}

struct Search<'a> {
    sources: &'a Sources<'a>,
    subject: &'a Subject<'a>,
    namespaces: HashMap<String, Spot>,
    /// Each module's source as written, and the file that it is written in.
    declared: BTreeMap<String, Option<(String, Spot)>>,
    visited: HashSet<String>,
    open: Vec<String>,
    found: Found,
}

impl Sources<'_> {
    pub fn modules(&self, subject: &Subject<'_>) -> Result<Found> {
        let Some(manifest) = subject.identity.manifest_path() else { return Ok(Found::default()) };
        let (namespaces, declared, visited, open, found) = Default::default();
        let mut search = Search { sources: self, subject, namespaces, declared, visited, open, found };
        search.visit(&Spot { tree: None, files: None, path: manifest.to_owned() }, true)?;
        let mut wanted = Vec::new();
        for (id, declared) in std::mem::take(&mut search.declared) {
            let about = |error: Error| error.about(format!("module `{id}`"));
            let spot = match (self.config.module_source(subject.slug, &id), declared) {
                (Some(own), _) => Some(self.overridden(own).map_err(about)?),
                (None, Some((text, file))) => Some(
                    search
                        .locate(&text, &file)
                        .and_then(|spot| spot.ok_or_else(|| unknown_namespace(&text)))
                        .map_err(about)?,
                ),
                (None, None) => None,
            };
            if let Some(spot) = spot {
                check_module_id(&id)?;
                wanted.push((id, spot));
            }
        }
        let resolve = |(id, spot): &(String, Spot)| {
            search.module(id, spot).map_err(|error| error.about(format!("module `{id}`")))
        };
        let modules: Vec<Resolved> = in_parallel(&wanted, WIDTH, resolve).into_iter().collect::<Result<_>>()?;
        for module in modules.iter().filter(|_| subject.fetches) {
            if let Location::Cache { entry, inside } = &module.record.location {
                search.found.warnings.extend(
                    self.cache.notes(entry, inside).iter().map(|note| format!("module `{}`: {note}", module.record.id)),
                );
            }
        }
        Ok(Found { modules, ..search.found })
    }

    fn overridden(&self, text: &str) -> Result<Spot> {
        let source = Source::parse(text)?;
        if matches!(&source.place, Place::Path(path) if path.is_relative()) {
            return Err(Error::new(format!("config.yaml gives it the relative path `{text}`"))
                .with_hint("write the path in full"));
        }
        self.credentials.trust(&source);
        Ok(Spot::of(&source))
    }

    /// Resolves a source, falling back on `recorded` or the last good copy when its remote gives no answer.
    fn resolve_or_recall(
        &self,
        id: &str,
        source: &Source,
        recorded: &[ModuleRecord],
        fetches: bool,
    ) -> Result<Resolved> {
        let name = source.to_string();
        let recorded = recorded
            .iter()
            .find(|record| record.id == id && record.source == name)
            .and_then(|record| record.revision.clone());
        let asked = self.resolve(source).and_then(|answer| match fetches || answer.revision.is_none() {
            true => self.checkout(source, answer.revision.as_deref()).map(|_| answer),
            false => Ok(answer),
        });
        let (revision, age, doubt) = match asked {
            Ok(answer) => (answer.revision, answer.age, None),
            Err(error) if error.kind == ErrorKind::Unreachable => {
                let usable = recorded.filter(|revision| !fetches || self.cache.has(&source.entry(revision)));
                let revision = usable.or_else(|| self.last_good(source));
                (
                    Some(revision.ok_or_else(|| {
                        error.clone().of_kind(ErrorKind::Failed).leaving("there is no copy to fall back on")
                    })?),
                    None,
                    Some(error),
                )
            }
            Err(error) => return Err(error),
        };
        let was_cached = revision.as_ref().is_none_or(|revision| !self.cache.is_new(&source.entry(revision)));
        let location = match &revision {
            Some(revision) => Location::Cache { entry: source.entry(revision), inside: source.inside.clone() },
            None => Location::Path(source.local_path().unwrap_or_default()),
        };
        Ok(Resolved {
            record: ModuleRecord { id: id.to_owned(), source: name, revision, location, activated: None },
            age,
            doubt,
            was_cached,
        })
    }
}

fn unknown_namespace(text: &str) -> Error {
    Error::new(format!("`{text}` is in no bundle that is included or registered"))
        .with_hint("include that bundle first, or register it")
}

impl Search<'_> {
    fn has(&self, spot: &Spot) -> bool {
        match &spot.files {
            Some(files) => files.join(&spot.path).exists(),
            None => spot.path.is_empty() || (self.subject.has)(&spot.path),
        }
    }

    fn read(&self, spot: &Spot) -> Result<Option<Declarations>> {
        let limits = &self.sources.config.limits;
        let bytes = match &spot.files {
            Some(files) => read_if_file(&files.join(&spot.path), limits.parsed_bytes)?,
            None => (self.subject.read)(&spot.path)?,
        };
        let kind = if spot.tree.is_none() { self.subject.identity.kind } else { Kind::Amplifier };
        let declared = bytes.map(|bytes| {
            with_document(&spot.path, &bytes, limits.nesting, |_, document| Ok(Declarations::of(document, kind)))
        });
        declared.transpose().map_err(|error| if let Some(tree) = &spot.tree { error.about(tree) } else { error })
    }

    /// Includes come first and in order, so that later ones win and the file itself wins last.
    fn visit(&mut self, file: &Spot, is_manifest: bool) -> Result<()> {
        let name = file.name();
        if self.open.contains(&name) {
            self.found.warnings.push(format!("the includes form a cycle: {} -> {name}", self.open.join(" -> ")));
        }
        if !self.visited.insert(name.clone()) {
            return Ok(());
        }
        let limit = self.sources.config.limits.include_depth;
        if self.open.len() > limit {
            return Err(Error::new(format!("includes nest deeper than the limit of {limit}, at {name}"))
                .with_hint("if you trust it, raise `limits.include_depth` in config.yaml"));
        }
        let Some(declarations) = self.read(file)? else { return Ok(()) };
        if let Some(namespace) = declarations.name.clone() {
            self.namespaces.entry(namespace).or_insert_with(|| file.at(file.folder().to_owned()));
        }
        self.open.push(name);
        for included in self.includes(file, &declarations.includes)? {
            self.visit(&included, false)?;
        }
        self.open.pop();
        for path in self.subject.agent_files.iter().filter(|_| is_manifest) {
            let agent = file.at((*path).to_owned());
            // Front matter that is not YAML never blocks an install.
            self.read(&agent).ok().flatten().into_iter().for_each(|declared| self.declare(declared, &agent));
        }
        self.declare(declarations, file);
        Ok(())
    }

    fn declare(&mut self, declarations: Declarations, file: &Spot) {
        for module in declarations.modules {
            let known = self.declared.entry(module.id).or_default();
            *known = module.source.map(|source| (source, file.clone())).or(known.take());
        }
    }

    /// The files that `file` includes. Remote ones are fetched together, and name the namespaces of the others.
    fn includes(&mut self, file: &Spot, written: &[(String, usize)]) -> Result<Vec<Spot>> {
        let about = |line: usize| move |error: Error| error.about(format!("{}, line {line}", file.name()));
        let addressed: Vec<&(String, usize)> =
            written.iter().filter(|(text, _)| Source::namespaced(text).is_none()).collect();
        let fetch = |(text, line): &&(String, usize)| {
            self.locate(text, file).and_then(|spot| spot.map(|spot| self.fetch(spot)).transpose()).map_err(about(*line))
        };
        let mut fetched = HashMap::new();
        for ((text, _), result) in addressed.iter().zip(in_parallel(&addressed, WIDTH, fetch)) {
            let Some((spot, resolved)) = result? else { continue };
            if let Some(resolved) =
                resolved.filter(|new| self.found.includes.iter().all(|old| old.record.id != new.record.id))
            {
                self.found.includes.push(resolved);
            }
            for root in [spot.at(String::new()), spot.clone()].into_iter().filter(|root| root.tree.is_some()) {
                let manifest = self.file_of(&root);
                if let Some((name, manifest)) =
                    manifest.and_then(|manifest| Some((self.read(&manifest).ok()??.name?, manifest)))
                {
                    self.namespaces.entry(name).or_insert_with(|| manifest.at(manifest.folder().to_owned()));
                }
            }
            fetched.insert(text, spot);
        }
        let mut files = Vec::new();
        for (text, line) in written {
            let spot = match fetched.get(text) {
                Some(spot) => Some(spot.clone()),
                None => self.locate(text, file).map_err(about(*line))?,
            };
            match spot.and_then(|spot| self.file_of(&spot)) {
                Some(included) => files.push(included),
                None => self.found.warnings.push(format!(
                    "{}, line {line}: the include `{text}` is not found, so its modules are left out",
                    file.name()
                )),
            }
        }
        Ok(files)
    }

    fn file_of(&self, spot: &Spot) -> Option<Spot> {
        let is_document = |spot: &Spot| crate::document::Format::of(&spot.path).is_some() && self.has(spot);
        ENDINGS
            .iter()
            .map(|ending| spot.at(format!("{}{ending}", spot.path).trim_start_matches('/').to_owned()))
            .find(is_document)
    }

    fn fetch(&self, spot: Spot) -> Result<(Spot, Option<Resolved>)> {
        let Some(tree) = spot.tree.as_ref().filter(|_| spot.files.is_none()) else { return Ok((spot, None)) };
        let mut resolved =
            self.sources.resolve_or_recall(&tree.to_string(), tree, self.subject.recorded_includes, false)?;
        let Location::Cache { entry, .. } = &resolved.record.location else { return Ok((spot, None)) };
        if !self.sources.cache.has(entry) {
            resolved = self.sources.resolve_or_recall(&tree.to_string(), tree, self.subject.recorded_includes, true)?;
        }
        let files = resolved.record.revision.as_ref().map(|revision| self.sources.cache.files(&tree.entry(revision)));
        // A URL may name the one file itself.
        let only = tree
            .to_string()
            .rsplit('/')
            .next()
            .map(str::to_owned)
            .filter(|name| spot.path.is_empty() && files.as_ref().is_some_and(|files| files.join(name).is_file()));
        Ok((Spot { files, path: only.unwrap_or(spot.path), tree: spot.tree }, Some(resolved)))
    }

    /// What a source that is written in `file` means; none for a namespace that is not known.
    fn locate(&self, text: &str, file: &Spot) -> Result<Option<Spot>> {
        let outside = || {
            Error::new(format!(
                "`{text}` is a local path outside the bundle, which only a bundle in a local directory may name"
            ))
            .with_hint("to use it anyway, set `sources.modules.ID` in config.yaml")
        };
        let origin = file.tree.as_ref().unwrap_or(self.subject.source);
        let on_disk = |path: &Path| Spot {
            tree: Some(Source::path("/")),
            files: Some("/".into()),
            path: path.to_string_lossy().trim_start_matches('/').to_owned(),
        };
        if let Some((name, path)) = Source::namespaced(text) {
            let registered =
                || (self.subject.registered)(name).filter(|_| !origin.is_remote()).map(|folder| on_disk(&folder));
            let Some(root) = self.namespaces.get(name).cloned().or_else(registered) else { return Ok(None) };
            let path = join_inside("", path).and_then(|path| join_inside(&root.path, &path)).ok_or_else(outside)?;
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
        if path.is_relative() {
            let relative = format!("{}/{}", path.display(), source.inside);
            let candidates: Vec<Spot> = [file.folder(), ""]
                .into_iter()
                .filter_map(|folder| join_inside(folder, &relative))
                .map(|path| file.at(path))
                .collect();
            if let Some(spot) = candidates.iter().find(|spot| self.has(spot)).or(candidates.first()) {
                return Ok(Some(spot.clone()));
            }
        }
        let base = origin.local_path().ok_or_else(outside)?;
        let base = if base.is_file() { base.parent().unwrap_or(&base) } else { &base };
        let source = Source { place: Place::Path(Homes::absolute(&base.join(file.folder()).join(path))?), ..source };
        Ok(Some(source.local_path().map_or_else(|| Spot::of(&source), |path| on_disk(&path))))
    }

    fn module(&self, id: &str, spot: &Spot) -> Result<Resolved> {
        match spot.source() {
            Some(source) => {
                let source = source.local_path().map_or(source, Source::path);
                self.sources.resolve_or_recall(id, &source, self.subject.recorded_modules, self.subject.fetches)
            }
            None if self.has(spot) => {
                let (source, location) = (format!("./{}", spot.path), Location::Live(spot.path.clone()));
                Ok(Resolved {
                    record: ModuleRecord { id: id.to_owned(), source, revision: None, location, activated: None },
                    age: None,
                    doubt: None,
                    was_cached: true,
                })
            }
            None => Err(Error::new(format!("the bundle has no `{}`", spot.path))
                .with_hint("correct its `source`, or leave modules out with --no-modules")),
        }
    }
}
