//! Compares the modules that an agent has with those that its merged manifest asks for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Engine;
use super::plan::Comparison;
use super::report::{AgentReport, ModuleReport, ModuleState, mask_urls};
use crate::bundle::{read_if_file, slugify};
use crate::error::Result;
use crate::merge::edit;
use crate::source::Source;
use crate::source::modules::{Resolved, Subject};
use crate::store::{Location, ModuleRecord, Record};
use crate::tree::Digest;

/// How many modules that could not be checked each get a warning of their own.
const MOST_DOUBTS: usize = 3;

#[derive(Default)]
pub struct ModulePlan {
    /// What the record will hold.
    pub modules: Vec<ModuleRecord>,
    pub includes: Vec<ModuleRecord>,
    module_reports: Vec<ModuleReport>,
    include_reports: Vec<ModuleReport>,
    warnings: Vec<String>,
    age: Option<u64>,
    /// One for each module and include whose remote gave no answer.
    doubts: Vec<String>,
    is_unchecked: bool,
}

impl ModulePlan {
    pub fn describe(&self, report: &mut AgentReport) {
        (report.modules, report.includes) =
            (self.module_reports.clone(), self.include_reports.clone());
        report.answer_age = report.answer_age.max(self.age);
        report.is_in_doubt |= !self.doubts.is_empty();
        report.is_unchecked |= self.is_unchecked;
        self.warnings
            .iter()
            .for_each(|warning| report.warn(warning));
        // With no network, every module has the same to say.
        let shown = if self.doubts.len() > MOST_DOUBTS {
            1
        } else {
            self.doubts.len()
        };
        self.doubts[..shown]
            .iter()
            .for_each(|doubt| report.warn(doubt));
        if let more @ 1.. = self.doubts.len() - shown {
            report.warn(format!(
                "{more} more modules and includes could not be checked either; `agent modules {} --max-age 0` lists them",
                report.slug
            ));
        }
    }

    /// Whether any link or include must change.
    pub fn relinks(&self) -> bool {
        self.module_reports
            .iter()
            .chain(&self.include_reports)
            .any(|module| module.state.is_behind() && module.state != ModuleState::Inactive)
    }

    fn unchanged(record: &Record) -> ModulePlan {
        ModulePlan {
            modules: record.modules.clone(),
            includes: record.includes.clone(),
            ..ModulePlan::default()
        }
    }
}

impl ModuleRecord {
    /// How it differs from the module that had its id before.
    fn change_from(&self, old: Option<&ModuleRecord>) -> Option<ModuleState> {
        match old {
            None => Some(ModuleState::Added),
            Some(old) if old.source != self.source => Some(ModuleState::Repointed),
            Some(old) => (old.revision != self.revision).then_some(ModuleState::Moved),
        }
    }

    fn report(&self, path: PathBuf, state: ModuleState) -> ModuleReport {
        let (id, source, commit) = (
            self.id.clone(),
            mask_urls(&self.source),
            self.revision.clone(),
        );
        ModuleReport {
            id: mask_urls(&id),
            source,
            previous_source: None,
            commit,
            previous_commit: None,
            target_commit: None,
            path,
            state,
            was: None,
        }
    }
}

impl AgentReport {
    /// Marks the modules and includes that a rollback has moved.
    pub(super) fn describe_moves(&mut self, from: &Record, to: &Record) {
        let both = [
            (&mut self.modules, &from.modules, &to.modules),
            (&mut self.includes, &from.includes, &to.includes),
        ];
        for (reports, from, to) in both {
            for report in reports {
                let [old, new] = [from, to]
                    .map(|all| all.iter().find(|module| mask_urls(&module.id) == report.id));
                let Some((new, was)) = new.and_then(|new| Some((new, new.change_from(old)?)))
                else {
                    continue;
                };
                *report = ModuleReport {
                    previous_source: old
                        .filter(|old| old.source != new.source)
                        .map(|old| mask_urls(&old.source)),
                    previous_commit: old.and_then(|old| old.revision.clone()),
                    target_commit: report.target_commit.take(),
                    was: Some(was),
                    ..new.report(report.path.clone(), report.state)
                };
            }
        }
    }
}

impl Record {
    /// The cache entries that it uses.
    pub fn cache_entries(&self) -> BTreeSet<String> {
        let entry = |module: &ModuleRecord| match &module.location {
            Location::Cache { entry, .. } => Some(entry.clone()),
            _ => None,
        };
        self.modules
            .iter()
            .chain(&self.includes)
            .filter_map(entry)
            .collect()
    }
}

impl Engine<'_> {
    pub(super) fn files_of(&self, record: &Record, module: &ModuleRecord) -> PathBuf {
        module
            .location
            .path(&self.store.homes, &record.live(&self.store.homes))
    }

    pub(super) fn link_of(&self, record: &Record, module: &ModuleRecord) -> PathBuf {
        self.store
            .homes
            .modules()
            .join(&record.slug)
            .join(&module.id)
    }

    /// What an activation is valid for: the source, the commit and the path, never the name. Files that any run has
    /// fetched again have lost whatever it built in them, so their edition counts too.
    pub(super) fn activation_key(&self, module: &ModuleRecord, path: &Path) -> Digest {
        let edition = match &module.location {
            Location::Cache { entry, .. } => self.sources.cache.edition(entry),
            _ => String::new(),
        };
        let revision = module.revision.as_deref().unwrap_or_default();
        Digest::of(format!(
            "{}\n{revision}{edition}\n{}",
            module.source,
            path.display()
        ))
    }

    /// How a module stands on this machine, whatever its remote says.
    pub(super) fn local_state(&self, record: &Record, module: &ModuleRecord) -> ModuleState {
        let files = self.files_of(record, module);
        if !files.exists() || self.link_of(record, module).read_link().ok() != Some(files.clone()) {
            ModuleState::Missing
        } else if !self.store.config.modules.activate.is_empty()
            && module.activated != Some(self.activation_key(module, &files))
        {
            ModuleState::Inactive
        } else {
            ModuleState::Current
        }
    }

    /// Brings a module's recorded commit back into the cache, if that has lost it.
    pub(super) fn fetch_recorded(&self, module: &ModuleRecord) -> Result<()> {
        if !matches!(module.location, Location::Cache { .. }) {
            return Ok(());
        }
        Source::parse(&module.source)
            .and_then(|source| source.at(module.revision.as_deref().unwrap_or_default()))
            .and_then(|resolved| self.sources.checkout_whole(&resolved).map(drop))
            .map_err(|error| {
                error
                    .about(format!("module `{}`", module.id))
                    .leaving("nothing was changed")
            })
    }

    /// Whether any recorded module has lost its link or its files.
    pub(super) fn lacks_modules(&self, record: &Record) -> bool {
        self.recorded_modules(record)
            .iter()
            .any(|module| module.state == ModuleState::Missing)
    }

    /// The modules of an agent whose remotes were not asked.
    pub(super) fn recorded_modules(&self, record: &Record) -> Vec<ModuleReport> {
        let report = |module: &ModuleRecord| {
            let state = Some(self.local_state(record, module)).filter(|state| state.is_behind());
            module.report(
                self.link_of(record, module),
                state.unwrap_or(ModuleState::Unknown),
            )
        };
        record
            .modules
            .iter()
            .filter(|_| !self.settings.no_modules)
            .map(report)
            .collect()
    }

    pub(super) fn plan_modules(&self, compared: &Comparison, fetches: bool) -> Result<ModulePlan> {
        let Comparison {
            record,
            root,
            target,
            merge,
            live,
            ..
        } = compared;
        let Some(manifest) = target
            .identity
            .manifest_path()
            .filter(|_| !self.settings.no_modules)
        else {
            return Ok(ModulePlan::unchanged(record));
        };
        let after = |path: &str| {
            merge
                .writes
                .get(path)
                .map_or(live.files.get(path), |write| write.after)
        };
        let is_pristine = after(manifest).map(|state| state.digest)
            == target.identity.manifest.as_ref().map(|(_, digest)| *digest);
        let places = &target.identity.kind.traits().modules;
        let has_none = !places.has_any() && record.modules.is_empty();
        if has_none && is_pristine && !target.identity.declares_modules {
            return Ok(ModulePlan::default());
        }
        let limits = &self.store.config.limits;
        // A file that the plan does not write may be the operator's own, so it is read from the disk.
        let read = |path: &str| match (merge.writes.get(path), &target.root) {
            (Some(write), Some(source)) if write.after.is_some_and(|state| state.is_link()) => {
                read_if_file(&source.join(path), limits.parsed_bytes)
            }
            (Some(write), _)
                if write
                    .after
                    .is_none_or(|state| state.size <= limits.parsed_bytes) =>
            {
                compared.result(&self.store.ledger, path)
            }
            _ => read_if_file(&root.join(path), limits.parsed_bytes),
        };
        let bytes = read(manifest)?.unwrap_or_default();
        let mentions_modules = || {
            crate::document::Text::decode(&bytes).is_some_and(|text| text.body.contains("modules"))
        };
        if has_none && !mentions_modules() {
            return Ok(ModulePlan::default());
        }
        if !is_pristine
            && (bytes.is_empty()
                || edit::with_document(manifest, &bytes, limits.nesting, |_, _| Ok(())).is_err())
        {
            let warnings = vec![format!(
                "its modules are left as they are, because the live {manifest} cannot be read"
            )];
            return Ok(ModulePlan {
                module_reports: self.recorded_modules(record),
                warnings,
                is_unchecked: true,
                ..ModulePlan::unchanged(record)
            });
        }
        let has = |path: &str| match merge.writes.get(path) {
            Some(write) => write.after.is_some(),
            None => {
                root.join(path).exists()
                    || target
                        .listing
                        .under(path)
                        .iter()
                        .any(|(file, _)| after(file).is_some())
            }
        };
        let own_agents = std::fs::read_dir(root.join("agents"))
            .into_iter()
            .flatten()
            .flatten();
        let own_agents =
            own_agents.map(|entry| format!("agents/{}", entry.file_name().to_string_lossy()));
        let agent_files: BTreeSet<String> = own_agents
            .chain(
                target
                    .listing
                    .under("agents")
                    .iter()
                    .map(|(path, _)| path.to_string()),
            )
            .collect();
        let found = self.sources.modules(&Subject {
            slug: &record.slug,
            identity: &target.identity,
            source: &target.source,
            read: &read,
            has: &has,
            agent_files: agent_files
                .iter()
                .map(String::as_str)
                .filter(|path| places.is_agent_file(path))
                .collect(),
            recorded_modules: &record.modules,
            recorded_includes: &record.includes,
            registered: &|name| {
                Some(
                    self.registry()
                        .ok()?
                        .find(&slugify(name).ok()?)
                        .ok()??
                        .path
                        .clone(),
                )
            },
            fetches,
        })?;
        let mut plan = ModulePlan {
            warnings: found.warnings,
            ..ModulePlan::default()
        };
        (plan.modules, plan.module_reports) =
            self.compare_modules(record, found.modules, true, &mut plan);
        (plan.includes, plan.include_reports) =
            self.compare_modules(record, found.includes, false, &mut plan);
        Ok(plan)
    }

    fn compare_modules(
        &self,
        record: &Record,
        wanted: Vec<Resolved>,
        are_linked: bool,
        plan: &mut ModulePlan,
    ) -> (Vec<ModuleRecord>, Vec<ModuleReport>) {
        let recorded = if are_linked {
            &record.modules
        } else {
            &record.includes
        };
        let path = |module: &ModuleRecord| {
            if are_linked {
                self.link_of(record, module)
            } else {
                self.files_of(record, module)
            }
        };
        let (mut records, mut reports) = (Vec::new(), Vec::new());
        for Resolved {
            record: mut new,
            age,
            doubt,
            was_cached,
        } in wanted
        {
            let old = recorded.iter().find(|old| old.id == new.id);
            let state = new
                .change_from(old)
                .unwrap_or_else(|| match old.filter(|_| are_linked) {
                    Some(_) if !was_cached => ModuleState::Missing,
                    Some(old) => self.local_state(record, old),
                    None => ModuleState::Current,
                });
            new.activated = old.and_then(|old| old.activated);
            plan.age = plan.age.max(age);
            plan.doubts.extend(doubt.iter().map(|doubt| {
                let revision = new.revision.as_deref().unwrap_or_default();
                let subject = if are_linked {
                    format!("module `{}`: ", new.id)
                } else {
                    String::new()
                };
                format!(
                    "{subject}{doubt}; going on with {}",
                    &revision[..revision.len().min(12)]
                )
            }));
            reports.push(ModuleReport {
                previous_source: old
                    .filter(|old| old.source != new.source)
                    .map(|old| mask_urls(&old.source)),
                commit: old.and_then(|old| old.revision.clone()),
                target_commit: new.revision.clone().filter(|_| doubt.is_none()),
                ..new.report(
                    path(&new),
                    if doubt.is_some() && state == ModuleState::Current {
                        ModuleState::Unknown
                    } else {
                        state
                    },
                )
            });
            records.push(new);
        }
        let dropped = recorded
            .iter()
            .filter(|old| records.iter().all(|new| new.id != old.id));
        reports.extend(dropped.map(|old| old.report(path(old), ModuleState::Removed)));
        (records, reports)
    }
}
