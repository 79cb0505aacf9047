//! How an agent's recorded modules stand on this machine, whatever their remotes say.

use std::path::PathBuf;

use super::activation::Activation;
use super::report::{ModuleReport, ModuleReports, ModuleState};
use crate::catalog::Session;
use crate::error::Result;
use crate::source::Source;
use crate::store::{Homes, ModuleLocation, ModuleRecord, Record};

/// Where a module's files are.
pub fn files_of(homes: &Homes, record: &Record, module: &ModuleRecord) -> PathBuf {
    module.location.path(homes, &record.live(homes))
}

/// The link by which a runtime finds a module.
pub fn link_of(homes: &Homes, record: &Record, module: &ModuleRecord) -> PathBuf {
    homes.modules().join(&record.slug).join(&module.id)
}

/// Whether a module is linked and activated.
pub fn state(session: &Session<'_>, record: &Record, module: &ModuleRecord) -> ModuleState {
    let homes = &session.store.homes;
    let files = files_of(homes, record, module);
    let is_linked = homes.is_link_to(&link_of(homes, record, module), &files);
    if !files.exists() || !is_linked {
        return ModuleState::Missing;
    }
    if !Activation::new(session, record, module).is_active() {
        return ModuleState::Inactive;
    }
    ModuleState::Current
}

/// The modules of an agent whose remotes were not asked.
pub fn recorded(session: &Session<'_>, record: &Record) -> ModuleReports {
    let mut reports = ModuleReports::default();
    if session.settings.no_modules {
        return reports;
    }
    for module in record.modules() {
        let state = match state(session, record, module) {
            ModuleState::Current => ModuleState::Unknown,
            state => state,
        };
        let link = link_of(&session.store.homes, record, module);
        reports.modules.push(ModuleReport::new(module, link, state));
    }
    reports
}

/// Whether any recorded module has lost its link or its files.
pub fn is_any_missing(session: &Session<'_>, record: &Record) -> bool {
    recorded(session, record)
        .all()
        .any(|module| module.state == ModuleState::Missing)
}

/// Brings a module's recorded commit back into the cache, if that has lost it.
pub fn fetch_recorded(session: &Session<'_>, module: &ModuleRecord) -> Result<()> {
    let (ModuleLocation::Cache { .. }, Some(revision)) = (&module.location, &module.revision)
    else {
        return Ok(());
    };
    let resolved = Source::parse(&module.source).and_then(|source| source.at(revision));
    let fetched = resolved.and_then(|resolved| session.sources.checkout_whole(&resolved));
    fetched.map(drop).map_err(|error| {
        let error = error.about(format!("module `{}`", module.id));
        error.leaving("nothing was changed")
    })
}

/// The reports of a plan, once it has made the agent `record`.
pub fn after_upgrade(
    session: &Session<'_>,
    record: &Record,
    mut reports: ModuleReports,
) -> ModuleReports {
    let state_of = |module: &ModuleRecord| state(session, record, module);
    for report in &mut reports.modules {
        mark_done(report, record.modules(), state_of);
    }
    let includes = &record.reconciled.includes;
    for report in &mut reports.includes {
        mark_done(report, includes, |_| ModuleState::Current);
    }
    reports
}

/// Updates the report of a module that was behind, from its entry in `recorded`.
fn mark_done(
    report: &mut ModuleReport,
    recorded: &[ModuleRecord],
    state_of: impl Fn(&ModuleRecord) -> ModuleState,
) {
    if !report.state.is_behind() {
        return;
    }
    let module = recorded.iter().find(|module| module.id == report.id);
    report.was = Some(report.state);
    report.state = module.map_or(ModuleState::Current, state_of);
    let commit = module.and_then(|module| module.revision.clone());
    if commit != report.commit {
        report.previous_commit = std::mem::replace(&mut report.commit, commit);
    }
}
