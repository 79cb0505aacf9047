//! Plans what changes among an agent's modules and includes.

use std::path::PathBuf;

use super::wanted::{MergedAgent, WantedModules};
use crate::catalog::Session;
use crate::config::ModuleSettings;
use crate::error::Result;
use crate::merge::TreeMerge;
use crate::modules::activation::Activation;
use crate::modules::discovery::{FoundModules, ModuleFiles, ResolvedModule};
use crate::modules::local;
use crate::modules::report::{ModuleReport, ModuleReports, ModuleState};
use crate::plan::comparison::Comparison;
use crate::store::{ModuleLocation, ModuleRecord, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// How many modules that could not be checked each get a warning of their own.
const MOST_OUTAGES_SHOWN: usize = 3;

/// What an operation does to an agent's modules.
pub struct ModulePlan {
    /// What the record will hold.
    pub modules: Vec<ModuleRecord>,
    pub includes: Vec<ModuleRecord>,
    pub reports: ModuleReports,
    /// Whether the links to them must be made anew.
    pub relinks: bool,
    /// The age in seconds of the oldest remote answer that was trusted.
    pub age: Option<u64>,
    /// The manifest could not be read, so nothing is known of what it asks for.
    pub is_unchecked: bool,
    warnings: Vec<String>,
    /// One message for each module and include whose remote gave no answer.
    outages: Vec<String>,
}

impl ModulePlan {
    /// Leaves the modules as they are.
    pub fn unchanged(record: &Record) -> ModulePlan {
        ModulePlan {
            modules: record.modules().to_vec(),
            includes: record.reconciled.includes.clone(),
            reports: ModuleReports::default(),
            relinks: false,
            age: None,
            is_unchecked: false,
            warnings: Vec::new(),
            outages: Vec::new(),
        }
    }

    /// Whether some remote gave no answer.
    pub fn is_stale(&self) -> bool {
        !self.outages.is_empty()
    }

    pub fn warnings(&self, slug: &Slug) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if self.outages.len() <= MOST_OUTAGES_SHOWN {
            warnings.extend_from_slice(&self.outages);
            return warnings;
        }
        // With no network, every module has the same to say.
        let more = self.outages.len() - 1;
        warnings.push(self.outages[0].clone());
        warnings.push(format!(
            "{more} more modules and includes could not be checked either; `{PROGRAM} modules {slug} --max-age 0` lists them"
        ));
        warnings
    }
}

/// A module has a link and is activated; an include is only read.
#[derive(Clone, Copy, PartialEq)]
enum ModuleRole {
    Module,
    Include,
}

/// Plans the modules of an agent as `merge` will leave it.
pub fn plan(
    session: &Session<'_>,
    comparison: &Comparison,
    merge: &TreeMerge,
    module_files: ModuleFiles,
) -> Result<ModulePlan> {
    let record = &comparison.record;
    let manifest = comparison.target.identity.manifest_path();
    let Some(manifest) = manifest.filter(|_| !session.settings.no_modules) else {
        return Ok(ModulePlan::unchanged(record));
    };

    let agent = MergedAgent {
        session,
        comparison,
        merge,
    };
    let plan = match agent.wanted(manifest, module_files)? {
        WantedModules::Found(found) => compare(session, record, found),
        WantedModules::Unreadable => ModulePlan {
            reports: local::recorded(session, record),
            warnings: vec![format!(
                "its modules are left as they are, because the live {manifest} cannot be read"
            )],
            is_unchecked: true,
            ..ModulePlan::unchanged(record)
        },
    };
    let relinks = plan
        .reports
        .all()
        .any(|module| module.state.is_behind() && module.state != ModuleState::Inactive);
    Ok(ModulePlan { relinks, ..plan })
}

fn compare(session: &Session<'_>, record: &Record, found: FoundModules) -> ModulePlan {
    let modules = ModuleComparer {
        session,
        record,
        role: ModuleRole::Module,
    };
    let includes = ModuleComparer {
        session,
        record,
        role: ModuleRole::Include,
    };
    let mut outages: Vec<String> = found
        .modules
        .iter()
        .filter_map(|module| modules.outage(module))
        .collect();
    outages.extend(
        found
            .includes
            .iter()
            .filter_map(|include| includes.outage(include)),
    );
    let mut module_reports = modules.reports(&found.modules);
    module_reports.extend(undeactivated(session, record, &module_reports));
    let mut warnings = found.warnings;
    warnings.extend(rivalries(session, record, &found.modules));
    ModulePlan {
        modules: found.modules.iter().map(|it| it.record.clone()).collect(),
        includes: found.includes.iter().map(|it| it.record.clone()).collect(),
        reports: ModuleReports {
            modules: module_reports,
            includes: includes.reports(&found.includes),
        },
        relinks: false,
        age: found
            .modules
            .iter()
            .chain(&found.includes)
            .filter_map(|module| module.age)
            .max(),
        is_unchecked: false,
        warnings,
        outages,
    }
}

/// The modules that left the record earlier, and for which `modules.deactivate` has not yet succeeded.
fn undeactivated(
    session: &Session<'_>,
    record: &Record,
    known: &[ModuleReport],
) -> Vec<ModuleReport> {
    let store = session.store;
    if ModuleSettings::of(&store.config, &record.slug)
        .deactivate
        .is_empty()
    {
        return Vec::new();
    }
    let mut reports = Vec::new();
    for active in store
        .ledger
        .active_modules(Some(&record.slug))
        .unwrap_or_default()
    {
        if known.iter().all(|report| report.id != active.id) {
            let module = ModuleRecord::new(
                &active.id,
                active.source,
                ModuleLocation::Path(active.path.clone()),
            );
            reports.push(ModuleReport::new(
                &module,
                active.path,
                ModuleState::Removed,
            ));
        }
    }
    reports
}

/// A warning for each module of which another agent wants another copy in the same environment.
fn rivalries(session: &Session<'_>, record: &Record, wanted: &[ResolvedModule]) -> Vec<String> {
    let mut warnings = Vec::new();
    for module in wanted {
        let activation = Activation::new(session, record, &module.record);
        // Agents that follow one remote source meet again once each is upgraded.
        let is_remote = module.record.revision.is_some();
        for rival in activation.rivals() {
            if !is_remote || rival.source != module.record.source {
                warnings.push(activation.describe_rivalry(&rival));
            }
        }
    }
    warnings
}

/// Compares either an agent's modules or its includes with those that are wanted.
struct ModuleComparer<'a> {
    session: &'a Session<'a>,
    record: &'a Record,
    role: ModuleRole,
}

impl ModuleComparer<'_> {
    fn recorded(&self) -> &[ModuleRecord] {
        match self.role {
            ModuleRole::Module => self.record.modules(),
            ModuleRole::Include => &self.record.reconciled.includes,
        }
    }

    fn old(&self, wanted: &ResolvedModule) -> Option<&ModuleRecord> {
        self.recorded()
            .iter()
            .find(|old| old.id == wanted.record.id)
    }

    fn path(&self, module: &ModuleRecord) -> PathBuf {
        let homes = &self.session.store.homes;
        match self.role {
            ModuleRole::Module => local::link_of(homes, self.record, module),
            ModuleRole::Include => local::files_of(homes, self.record, module),
        }
    }

    fn reports(&self, wanted: &[ResolvedModule]) -> Vec<ModuleReport> {
        let mut reports: Vec<ModuleReport> =
            wanted.iter().map(|module| self.report(module)).collect();
        for old in self.recorded() {
            if wanted.iter().all(|module| module.record.id != old.id) {
                reports.push(ModuleReport::new(old, self.path(old), ModuleState::Removed));
            }
        }
        reports
    }

    fn report(&self, wanted: &ResolvedModule) -> ModuleReport {
        let new = &wanted.record;
        let old = self.old(wanted);
        let mut report = ModuleReport::new(new, self.path(new), self.state(wanted));
        report.commit = old.and_then(|old| old.revision.clone());
        report.previous_source = previous_source(old, new);
        if wanted.outage.is_none() {
            report.target_commit = new.revision.clone();
        } else if report.state == ModuleState::Current {
            report.state = ModuleState::Unknown;
        }
        report
    }

    fn state(&self, wanted: &ResolvedModule) -> ModuleState {
        let old = self.old(wanted);
        if let Some(change) = ModuleState::of_change(old, &wanted.record) {
            return change;
        }
        match old {
            _ if self.role == ModuleRole::Include => ModuleState::Current,
            Some(old) if wanted.was_cached => local::state(self.session, self.record, old),
            _ => ModuleState::Missing,
        }
    }

    fn outage(&self, wanted: &ResolvedModule) -> Option<String> {
        let error = wanted.outage.as_ref()?;
        let revision = wanted.record.revision.as_deref().unwrap_or_default();
        let message = format!(
            "{error}; going on with {}",
            &revision[..revision.len().min(12)]
        );
        Some(match self.role {
            ModuleRole::Module => format!("module `{}`: {message}", wanted.record.id),
            ModuleRole::Include => message,
        })
    }
}

fn previous_source(old: Option<&ModuleRecord>, new: &ModuleRecord) -> Option<String> {
    let old = old.filter(|old| old.source != new.source)?;
    Some(old.source.clone())
}

/// Marks the modules and includes that a rollback has moved.
pub fn mark_rolled_back(reports: &mut ModuleReports, from: &Record, to: &Record) {
    let (from, to) = (&from.reconciled, &to.reconciled);
    mark_moves(&mut reports.modules, &from.modules, &to.modules);
    mark_moves(&mut reports.includes, &from.includes, &to.includes);
}

fn mark_moves(reports: &mut [ModuleReport], from: &[ModuleRecord], to: &[ModuleRecord]) {
    for report in reports {
        let old = from.iter().find(|module| module.id == report.id);
        if let Some(new) = to.iter().find(|module| module.id == report.id)
            && let Some(change) = ModuleState::of_change(old, new)
        {
            report.source = new.source.clone();
            report.commit = new.revision.clone();
            report.previous_source = previous_source(old, new);
            report.previous_commit = old.and_then(|old| old.revision.clone());
            report.was = Some(change);
        }
    }
}
