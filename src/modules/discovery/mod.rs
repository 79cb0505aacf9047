//! The modules and includes that an agent needs, found as Amplifier's loader finds them.

mod locator;
mod resolve;
mod search;
mod subject;
mod tree_path;

pub use resolve::ResolvedModule;
pub use subject::{ModuleFiles, UpgradedAgent};

use self::locator::{ModuleLocator, SourceRole};
use self::search::{DeclaredEntries, IncludeWalk};
use self::tree_path::TreePath;
use crate::bundle::check_module_id;
use crate::error::{Error, Result};
use crate::process::in_parallel;
use crate::source::{SourcePlace, Sources, WIDTH};
use crate::store::ModuleLocation;

/// All that an agent needs.
#[derive(Default)]
pub struct FoundModules {
    pub modules: Vec<ResolvedModule>,
    /// Each repository or archive that an include lies in.
    pub includes: Vec<ResolvedModule>,
    pub warnings: Vec<String>,
}

/// A module whose source is known, and not yet resolved.
struct LocatedModule {
    id: String,
    /// What the runtime calls it.
    name: String,
    path: TreePath,
}

impl Sources<'_> {
    /// Finds and resolves the modules that an agent declares, in its own files and through its includes.
    pub fn modules(&self, subject: &UpgradedAgent<'_>) -> Result<FoundModules> {
        let Some(manifest) = subject.identity.manifest_path() else {
            return Ok(FoundModules::default());
        };
        let mut search = IncludeWalk::new(self, subject);
        let mut located = Vec::new();
        for (id, declared) in search.visit(&TreePath::in_agent(manifest))? {
            let path = self
                .locate_module(subject, &search.locator, &id, &declared)
                .map_err(|error| error.about(format!("module `{id}`")))?;
            if let Some(path) = path {
                check_module_id(&id)?;
                let name = declared.name.unwrap_or_else(|| id.clone());
                located.push(LocatedModule { id, name, path });
            }
        }
        let results = in_parallel(&located, WIDTH, |module| {
            self.resolve_located(subject, module)
                .map_err(|error| error.about(format!("module `{}`", module.id)))
        });
        let modules: Vec<ResolvedModule> = results.into_iter().collect::<Result<_>>()?;
        let mut warnings = search.warnings;
        if subject.module_files == ModuleFiles::Download {
            warnings.extend(modules.iter().flat_map(|module| self.notes_on(module)));
        }
        let all = modules.iter().chain(&search.includes);
        warnings.extend(all.filter_map(|module| self.note_on_missing_pin(subject, module)));
        Ok(FoundModules {
            modules,
            includes: search.includes,
            warnings,
        })
    }

    /// Returns `None` for a module with no source: the runtime finds that one by itself.
    fn locate_module(
        &self,
        subject: &UpgradedAgent<'_>,
        locator: &ModuleLocator<'_>,
        id: &str,
        declared: &DeclaredEntries,
    ) -> Result<Option<TreePath>> {
        if let Some(text) = self.config.module_source(subject.slug, id) {
            return self.operators_source(subject, text).map(Some);
        }
        let Some((text, file)) = &declared.source else {
            return Ok(None);
        };
        match locator.locate(text, file, SourceRole::Module)? {
            Some(path) => Ok(Some(path)),
            None => Err(Error::not_found(format!(
                "`{text}` is in no bundle that is included or registered"
            ))
            .with_hint("include that bundle first, or register it")),
        }
    }

    fn operators_source(&self, subject: &UpgradedAgent<'_>, text: &str) -> Result<TreePath> {
        let source = subject.parse_source(text)?;
        if matches!(&source.place, SourcePlace::Path(path) if path.is_relative()) {
            let message = format!("config.yaml gives it the relative path `{text}`");
            return Err(Error::invalid(message).with_hint("write the path in full"));
        }
        self.credentials.trust(&source);
        Ok(TreePath::of(&source))
    }

    fn resolve_located(
        &self,
        subject: &UpgradedAgent<'_>,
        module: &LocatedModule,
    ) -> Result<ResolvedModule> {
        let LocatedModule { id, name, path } = module;

        let mut resolved = match path.source() {
            Some(source) => self.resolve_module(
                subject,
                id,
                &source,
                subject.recorded_modules,
                subject.module_files,
            )?,
            None if path.exists(subject.has) => ResolvedModule::in_agent(id, &path.path),
            None => {
                return Err(Error::invalid(format!("the bundle has no `{}`", path.path))
                    .with_hint("correct its `source`, or leave modules out with --no-modules"));
            }
        };
        resolved.record.add_name(name);
        Ok(resolved)
    }

    /// Hosts that follow a project count on having the same commits, so a module without a pin gets a warning.
    fn note_on_missing_pin(
        &self,
        subject: &UpgradedAgent<'_>,
        module: &ResolvedModule,
    ) -> Option<String> {
        let record = &module.record;
        let could_be_pinned = subject.pins.is_some() && record.revision.is_some();
        let is_operators = self
            .config
            .module_source(subject.slug, &record.id)
            .is_some();
        if !could_be_pinned || is_operators || subject.pin(&record.source).is_some() {
            return None;
        }
        Some(format!(
            "the project's lock has no commit for {}, so its newest is taken",
            record.source
        ))
    }

    /// Warnings about the submodules and LFS pointers among a module's files.
    fn notes_on(&self, module: &ResolvedModule) -> Vec<String> {
        let ModuleLocation::Cache { entry, inside } = &module.record.location else {
            return Vec::new();
        };
        let notes = self.cache.notes(entry, inside).into_iter();
        notes
            .map(|note| format!("module `{}`: {note}", module.record.id))
            .collect()
    }
}
