//! Gathers the modules that a merged manifest, its agent files and its includes declare, transitively.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::locator::{ModuleLocator, SourceRole, bundle_name};
use super::resolve::ResolvedModule;
use super::subject::{ModuleFiles, UpgradedAgent};
use super::tree_path::{FileTree, TreePath};
use crate::bundle::{BundleKind, Declarations, DeclaredInclude, read_if_file};
use crate::error::{Error, Result};
use crate::merge::edit::with_document;
use crate::process::in_parallel;
use crate::redact::mask_text;
use crate::source::{Sources, WIDTH, archive_top};
use crate::store::{ModuleLocation, ModuleRecord};

/// What the entries with one id add up to.
#[derive(Clone, Default)]
pub struct DeclaredEntries {
    /// Its `module`.
    pub name: Option<String>,
    /// Its source as written, and the file that it is written in.
    pub source: Option<(String, TreePath)>,
}

type ModulesById = BTreeMap<String, DeclaredEntries>;

/// An include whose files can be read, with the revision of its source if it has one.
type FetchedInclude = (TreePath, Option<ResolvedModule>);

/// One walk through an agent's includes.
pub struct IncludeWalk<'a> {
    sources: &'a Sources<'a>,
    subject: &'a UpgradedAgent<'a>,
    /// Each file's modules, with those of its includes. A file included twice is read once and applied twice.
    visited: HashMap<String, ModulesById>,
    /// The files that lead from the manifest to the one being read.
    open: Vec<String>,
    /// The names that the runtime has been asked for.
    runtime_names: HashSet<String>,
    pub locator: ModuleLocator<'a>,
    pub includes: Vec<ResolvedModule>,
    pub warnings: Vec<String>,
}

impl<'a> IncludeWalk<'a> {
    pub fn new(sources: &'a Sources<'a>, subject: &'a UpgradedAgent<'a>) -> Self {
        IncludeWalk {
            sources,
            subject,
            visited: HashMap::new(),
            open: Vec::new(),
            runtime_names: HashSet::new(),
            locator: ModuleLocator::new(subject),
            includes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The modules of a file. Includes come first and in order, so that later ones win and the file itself wins last.
    pub fn visit(&mut self, file: &TreePath) -> Result<ModulesById> {
        let name = file.name();
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            let cycle = self.open[start..].join(" -> ");
            self.warnings
                .push(format!("the includes form a cycle: {cycle} -> {name}"));
            return Ok(ModulesById::new());
        }
        if let Some(known) = self.visited.get(&name) {
            return Ok(known.clone());
        }
        let limit = self.sources.config.limits.include_depth;
        if self.open.len() > limit {
            let message = format!("includes nest deeper than the limit of {limit}, at {name}");
            return Err(Error::invalid(message)
                .with_hint("if you trust it, raise `limits.include_depth` in config.yaml"));
        }
        tracing::trace!("reading the modules and includes of {name}");
        let Some(declarations) = self.read(file)? else {
            return Ok(ModulesById::new());
        };
        if let Some(bundle) = &declarations.name {
            self.locator.name_bundle(bundle.clone(), file);
        }
        self.open.push(name.clone());
        let mut modules = self.visit_includes(file, &declarations.includes)?;
        self.open.pop();
        if self.open.is_empty() {
            self.declare_agent_files(&mut modules);
        }
        declare(&mut modules, declarations, file);
        self.visited.insert(name, modules.clone());
        Ok(modules)
    }

    fn visit_includes(
        &mut self,
        file: &TreePath,
        includes: &[DeclaredInclude],
    ) -> Result<ModulesById> {
        let mut modules = ModulesById::new();
        let fetched = self.fetch_includes(file, includes)?;
        for (include, path) in includes.iter().zip(fetched) {
            let place = place_of(include, file);
            // A name is looked up only now, since an earlier include may have brought it in.
            let included = match path {
                Some(path) => self.included_file(&path),
                None => self.named_file(&include.source, file),
            };
            match included.map_err(|error| error.about(&place))? {
                Some(included) => {
                    for (id, declared) in self.visit(&included)? {
                        overlay(&mut modules, id, declared);
                    }
                }
                None => self.warnings.push(format!(
                    "{place}: the include `{}` is not found, so its modules are left out",
                    include.source
                )),
            }
        }
        Ok(modules)
    }

    fn declare_agent_files(&self, modules: &mut ModulesById) {
        for path in &self.subject.agent_files {
            let file = TreePath::in_agent(path);
            // Front matter that is not YAML never blocks an install.
            if let Ok(Some(declarations)) = self.read(&file) {
                declare(modules, declarations, &file);
            }
        }
    }

    fn read(&self, file: &TreePath) -> Result<Option<Declarations>> {
        let limits = &self.sources.config.limits;
        let (bytes, kind) = match file.file() {
            Some(path) => (
                read_if_file(&path, limits.parsed_bytes)?,
                BundleKind::Amplifier,
            ),
            None => ((self.subject.read)(&file.path)?, self.subject.identity.kind),
        };
        let Some(bytes) = bytes else {
            return Ok(None);
        };
        let read = with_document(&file.path, &bytes, limits.nesting, |_, document| {
            Ok(Some(Declarations::of(document, kind)))
        });
        match file.at(String::new()).source() {
            Some(tree) => read.map_err(|error| error.about(tree)),
            None => read,
        }
    }

    /// The name that a file gives its bundle, if it can be read.
    fn name_in(&self, manifest: &TreePath) -> Option<String> {
        self.read(manifest).ok()??.name
    }

    /// Fetches together the includes that have an address, and learns their names. An include by name gives `None`.
    fn fetch_includes(
        &mut self,
        file: &TreePath,
        includes: &[DeclaredInclude],
    ) -> Result<Vec<Option<TreePath>>> {
        let results = in_parallel(includes, WIDTH, |include| {
            self.fetch_include(include, file)
                .map_err(|error| error.about(place_of(include, file)))
        });
        let mut paths = Vec::new();
        for (include, result) in includes.iter().zip(results) {
            let Some((path, resolved)) = result? else {
                paths.push(None);
                continue;
            };
            if let Some(resolved) = resolved {
                self.record_include(resolved, Some(&include.source));
            }
            self.learn_names(&path)?;
            paths.push(Some(path));
        }
        Ok(paths)
    }

    fn fetch_include(
        &self,
        include: &DeclaredInclude,
        file: &TreePath,
    ) -> Result<Option<FetchedInclude>> {
        if bundle_name(&include.source).is_some() {
            return Ok(None);
        }
        let locator = &self.locator;
        let path = locator.locate(&include.source, file, SourceRole::Include)?;
        path.map(|path| self.fetch(path)).transpose()
    }

    fn fetch(&self, path: TreePath) -> Result<FetchedInclude> {
        let FileTree::Source(whole) = &path.tree else {
            return Ok((path, None));
        };
        let (id, recorded) = (whole.to_string(), self.subject.recorded_includes);
        let resolved = self.sources.resolve_module(
            self.subject,
            &id,
            whole,
            recorded,
            ModuleFiles::Download,
        )?;
        let ModuleLocation::Cache { entry, .. } = &resolved.record.location else {
            return Err(Error::new(format!("{whole} has no revision")));
        };
        let files = self.sources.cache.files(entry);
        let mut inside = path.path;
        if whole.is_archive() && inside.is_empty() {
            inside = archive_top(&files).unwrap_or_default();
        }
        let tree = FileTree::Fetched(whole.clone(), files);
        Ok((TreePath { tree, path: inside }, Some(resolved)))
    }

    /// Keeps one record for each source, with every way in which its address is written.
    fn record_include(&mut self, resolved: ResolvedModule, written: Option<&str>) {
        let mut known = self.includes.iter();
        let index = known.position(|include| include.record.id == resolved.record.id);
        let index = index.unwrap_or_else(|| {
            self.includes.push(resolved);
            self.includes.len() - 1
        });
        let address = written.and_then(|text| text.split('#').next());
        // A record holds no credentials.
        if let Some(address) = address
            && mask_text(address) == address
        {
            self.includes[index].record.add_name(address);
        }
    }

    /// An include brings in its own name, and those of the bundles that it lies in.
    fn learn_names(&mut self, path: &TreePath) -> Result<()> {
        let Some(included) = self.included_file(path)? else {
            return Ok(());
        };
        let mut manifests = included.enclosing_manifests(self.subject.has);
        manifests.reverse();
        manifests.push(included);
        for manifest in manifests {
            if let Some(name) = self.name_in(&manifest) {
                self.locator.name_bundle(name, &manifest);
            }
        }
        Ok(())
    }

    /// The file that `NAME` or `NAME:path` means.
    fn named_file(&mut self, text: &str, file: &TreePath) -> Result<Option<TreePath>> {
        if let Some(name) = bundle_name(text) {
            self.follow_runtime_name(name)?;
        }
        if let Some(included) = self.locate_file(text, file)? {
            return Ok(Some(included));
        }
        if let Some(name) = bundle_name(text)
            && self.locator.manifest_of(name).is_none()
        {
            self.learn_enclosing_bundle(name)?;
        }
        self.locate_file(text, file)
    }

    /// Fetches the bundle that the runtime knows by this name, unless one of that name has been met.
    ///
    /// Either way the name is noted with the include, since the runtime would load its own clone under that name.
    fn follow_runtime_name(&mut self, name: &str) -> Result<()> {
        if !self.runtime_names.insert(name.to_owned()) {
            return Ok(());
        }
        let Some(address) = (self.subject.known_to_runtime)(name) else {
            return Ok(());
        };
        if self.locator.manifest_of(name).is_none() {
            let source = self.subject.parse_source(&address)?;
            let (path, resolved) = self.fetch(TreePath::of(&source))?;
            if let Some(resolved) = resolved {
                self.record_include(resolved, Some(&address));
            }
            if let Some(manifest) = self.included_file(&path)? {
                self.locator.name_bundle(name.to_owned(), &manifest);
            }
            self.learn_names(&path)?;
        }
        if let Some(manifest) = self.locator.manifest_of(name)
            && let FileTree::Fetched(whole, _) = &manifest.tree
            && let id = whole.to_string()
            && let Some(include) = self.includes.iter_mut().find(|it| it.record.id == id)
        {
            let manifests = BundleKind::Amplifier.traits().manifests;
            include.record.add_name(&match manifest.path.as_str() {
                path if manifests.contains(&path) => name.to_owned(),
                path => format!("{name}#subdirectory={path}"),
            });
        }
        Ok(())
    }

    fn locate_file(&self, text: &str, file: &TreePath) -> Result<Option<TreePath>> {
        match self.locator.locate(text, file, SourceRole::Include)? {
            Some(path) => self.included_file(&path),
            None => Ok(None),
        }
    }

    /// An agent that was installed from inside a larger bundle may name that one, though it has none of its files.
    fn learn_enclosing_bundle(&mut self, name: &str) -> Result<()> {
        let source = self.subject.source;
        if source.local_path().is_none() && source.inside.is_empty() {
            return Ok(());
        }
        let (path, resolved) = self.fetch(TreePath::of(source))?;
        let mut manifests = path.enclosing_manifests(self.subject.has).into_iter();
        let Some(manifest) =
            manifests.find(|manifest| self.name_in(manifest).as_deref() == Some(name))
        else {
            return Ok(());
        };
        self.locator.name_bundle(name.to_owned(), &manifest);
        if let Some(resolved) = resolved {
            self.record_include(resolved, None);
        }
        Ok(())
    }

    /// The file that an include means. One that the cache has lost must not pass for one that upstream removed.
    fn included_file(&self, path: &TreePath) -> Result<Option<TreePath>> {
        if let Some(file) = path.included_file(self.subject.has) {
            return Ok(Some(file));
        }
        self.restore_if_lost(path)?;
        Ok(path.included_file(self.subject.has))
    }

    fn restore_if_lost(&self, path: &TreePath) -> Result<()> {
        let FileTree::Fetched(whole, _) = &path.tree else {
            return Ok(());
        };
        let address = whole.to_string();
        let mut records = self.includes.iter().map(|include| &include.record);
        let Some(ModuleRecord {
            revision: Some(revision),
            location: ModuleLocation::Cache { entry, .. },
            ..
        }) = records.find(|record| record.id == address)
        else {
            return Ok(());
        };
        let mut candidates = path.candidates().into_iter();
        if let Some(lost) = candidates.find(|file| self.sources.cache.has_lost(entry, &file.path)) {
            let resolved = whole.at(revision)?.with_inside(lost.path);
            self.sources.checkout_whole(&resolved)?;
        }
        Ok(())
    }
}

fn place_of(include: &DeclaredInclude, file: &TreePath) -> String {
    format!("{}, line {}", file.name(), include.line)
}

/// Lays a later entry over an earlier one. What it leaves out stays as it was.
fn overlay(modules: &mut ModulesById, id: String, later: DeclaredEntries) {
    let declared = modules.entry(id).or_default();
    declared.name = later.name.or(declared.name.take());
    declared.source = later.source.or(declared.source.take());
}

fn declare(modules: &mut ModulesById, declarations: Declarations, file: &TreePath) {
    for module in declarations.modules {
        let declared = DeclaredEntries {
            name: module.name,
            source: module.source.map(|text| (text, file.clone())),
        };
        overlay(modules, module.id, declared);
    }
}
