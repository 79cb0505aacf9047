//! The faults of one agent: its directory, its source, its modules, its runtimes and its reload.

use std::collections::BTreeMap;

use super::problem::Problem;
use crate::catalog::{Session, lookup};
use crate::modules::{self, ModuleState};
use crate::plan::{lost_manifest, require_live};
use crate::runtime::Runtimes;
use crate::source::{Source, SourcePlace};
use crate::store::{ModuleLocation, ModuleRecord, PendingStep, Record};

pub(super) fn problems(session: &Session<'_>, record: &Record) -> Vec<Problem> {
    let (homes, slug) = (&session.store.homes, &record.slug);
    let live = record.live(homes);
    let mut problems = Vec::new();
    if let Err(error) = require_live(homes, record) {
        problems.push(Problem::from(&error.about(format!("`{slug}`"))));
    } else if let Some(manifest) = lost_manifest::in_live(record.identity(), &live) {
        let what = format!("`{slug}`: {}", lost_manifest::message(manifest));
        let remedy = lost_manifest::remedy(record, &live, manifest, homes.project().is_some());
        problems.push(Problem::new(what, remedy));
    }
    if let Some(source) = lost_source(session, record) {
        problems.push(Problem::new(
            format!("the source of `{slug}`, {source}, is gone"),
            format!("register where the bundle is now, or: agent upgrade PATH --slug {slug}"),
        ));
    }
    if !session.settings.no_modules {
        problems.extend(module_problems(session, record));
    }
    if live.is_dir() {
        problems.extend(runtime_problems(session, record));
    }
    for step in record.local.pending.iter().rev() {
        let what = match step {
            PendingStep::Health => format!(
                "the last upgrade of `{slug}` has neither passed its health command nor been rolled back"
            ),
            PendingStep::Reload => {
                format!("`{slug}` has changed, and its reload command has not succeeded since")
            }
            // The findings above say more exactly what these two have left undone.
            _ if !problems.is_empty() => continue,
            _ => format!("the steps that follow the last change of `{slug}` were cut short"),
        };
        problems.push(Problem::new(what, record.settle_command()));
    }
    problems
}

/// What is known without running a runtime's commands.
fn runtime_problems(session: &Session<'_>, record: &Record) -> Vec<Problem> {
    let state = Runtimes::of(session.store, &record.placement).observe(record);
    let upgrade = record.settle_command();
    let mut problems = Vec::new();
    for what in state.lacking {
        problems.push(Problem::new(format!("`{}`: {what}", record.slug), &upgrade));
    }
    for what in state.foreign {
        problems.push(Problem::new(
            format!("`{}`: {what}", record.slug),
            format!("correct that, then: {upgrade}"),
        ));
    }
    problems
}

/// The directory that an agent follows, if that is gone.
fn lost_source(session: &Session<'_>, record: &Record) -> Option<String> {
    let origin = lookup::usual_request(session, record).ok()?.origin;
    match Source::parse(&origin.address).ok()?.place {
        SourcePlace::Path(path) if origin.path().is_some() && !path.exists() => {
            Some(origin.address.to_string())
        }
        _ => None,
    }
}

/// What is wrong with a module.
enum ModuleFault {
    /// Only a person can put it right.
    Own(Problem),
    /// An upgrade puts it right; the words follow the module's name.
    Mendable(String),
}

fn module_problems(session: &Session<'_>, record: &Record) -> Vec<Problem> {
    let mut problems = Vec::new();
    // A deleted cache breaks every module alike, and that is one finding.
    let mut repairable: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for module in record.modules() {
        match fault(session, record, module) {
            Some(ModuleFault::Own(problem)) => problems.push(problem),
            Some(ModuleFault::Mendable(what)) => {
                repairable.entry(what).or_default().push(&module.id)
            }
            None => {}
        }
    }
    for (what, ids) in repairable {
        let others = match ids.len() {
            1 => String::new(),
            count => format!(" (and {} more)", count - 1),
        };
        let what = format!("module `{}` of `{}`{others} {what}", ids[0], record.slug);
        problems.push(Problem::new(what, record.settle_command()));
    }
    problems
}

fn fault(session: &Session<'_>, record: &Record, module: &ModuleRecord) -> Option<ModuleFault> {
    match modules::state(session, record, module) {
        ModuleState::Missing => Some(why_missing(session, record, module)),
        ModuleState::Inactive => Some(ModuleFault::Mendable("has not been activated".to_owned())),
        _ => None,
    }
}

fn why_missing(session: &Session<'_>, record: &Record, module: &ModuleRecord) -> ModuleFault {
    let homes = &session.store.homes;
    let id = &module.id;
    let name = format!("module `{id}` of `{}`", record.slug);
    let upgrade = record.settle_command();
    let link = modules::link_of(homes, record, module);
    if link.is_dir() && !link.is_symlink() {
        let remedy = format!(
            "move {} away, then: {upgrade}\nTo use a copy of your own, set `sources.modules.{id}` in config.yaml",
            link.display()
        );
        return ModuleFault::Own(Problem::new(
            format!("{name} has a directory in place of its link"),
            remedy,
        ));
    }
    if matches!(&module.location, ModuleLocation::Path(path) if !path.exists()) {
        let remedy = format!(
            "put it back, or correct its source in the manifest or config.yaml, then: {upgrade}"
        );
        return ModuleFault::Own(Problem::new(
            format!("{name} comes from {}, which is gone", module.source),
            remedy,
        ));
    }
    ModuleFault::Mendable(match link.read_link() {
        Err(_) => "has no link".to_owned(),
        Ok(to) if !homes.is_link_to(&link, &modules::files_of(homes, record, module)) => {
            format!("has a link to the wrong place, {}", to.display())
        }
        Ok(_) => "has a dangling link: its files are gone".to_owned(),
    })
}
