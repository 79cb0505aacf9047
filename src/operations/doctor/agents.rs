//! The faults of one agent: its directory, its source, its modules, its runtimes and its reload.

use std::collections::BTreeMap;

use super::problem::Problem;
use crate::catalog::{Session, lookup};
use crate::modules::{self, ModuleState};
use crate::plan::{lost_manifest, require_live};
use crate::runtime::Runtimes;
use crate::source::{Source, SourcePlace};
use crate::store::{Homes, ModuleLocation, ModuleRecord, PendingStep, Record};
use crate::wording::PROGRAM;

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
            format!("register where the bundle is now, or: {PROGRAM} upgrade PATH --slug {slug}"),
        ));
    }
    if !session.settings.no_modules {
        problems.extend(module_problems(session, record));
    }
    if record.has_live(homes) {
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
    let correct_first = format!("correct that, then: {upgrade}");
    let problem = |what, remedy| Problem::new(format!("`{}`: {what}", record.slug), remedy);
    let lacking = state.lacking.iter().map(|it| problem(it, &upgrade));
    let foreign = state.foreign.iter().map(|it| problem(it, &correct_first));
    let leaving = match record.placement.runtimes.is_empty() {
        true => "--keep-files",
        false => "--for TOOL",
    };
    let or_leave = format!(
        "correct that, or if it is meant: {PROGRAM} uninstall {} {leaving}",
        record.slug
    );
    let unloaded = state.unloaded.iter().map(|it| problem(it, &or_leave));
    lacking.chain(foreign).chain(unloaded).collect()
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

fn module_problems(session: &Session<'_>, record: &Record) -> Vec<Problem> {
    let homes = &session.store.homes;
    let mut problems = Vec::new();
    // A deleted cache breaks every module alike, and that is one finding.
    let mut repairable: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for module in record.modules() {
        let what = match modules::state(session, record, module) {
            ModuleState::Inactive => "has not been activated".to_owned(),
            ModuleState::Missing => {
                if let Some(problem) = needs_operator(homes, record, module) {
                    problems.push(problem);
                    continue;
                }
                link_fault(homes, record, module)
            }
            _ => continue,
        };
        repairable.entry(what).or_default().push(&module.id);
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

/// The problem of a missing module that an upgrade cannot put right.
fn needs_operator(homes: &Homes, record: &Record, module: &ModuleRecord) -> Option<Problem> {
    let id = &module.id;
    let name = format!("module `{id}` of `{}`", record.slug);
    let upgrade = record.settle_command();
    let link = modules::link_of(homes, record, module);
    if link.is_dir() && !link.is_symlink() {
        let remedy = format!(
            "move {} away, then: {upgrade}\nTo use a copy of your own, set `sources.modules.{id}` in config.yaml",
            link.display()
        );
        let what = format!("{name} has a directory in place of its link");
        return Some(Problem::new(what, remedy));
    }
    if matches!(&module.location, ModuleLocation::Path(path) if !path.exists()) {
        let remedy = format!(
            "put it back, or correct its source in the manifest or config.yaml, then: {upgrade}"
        );
        let what = format!("{name} comes from {}, which is gone", module.source);
        return Some(Problem::new(what, remedy));
    }
    None
}

/// What is wrong with a missing module's link, in words that follow the module's name.
fn link_fault(homes: &Homes, record: &Record, module: &ModuleRecord) -> String {
    let link = modules::link_of(homes, record, module);
    match link.read_link() {
        Err(_) => "has no link".to_owned(),
        Ok(to) if !homes.is_link_to(&link, &modules::files_of(homes, record, module)) => {
            format!("has a link to the wrong place, {}", to.display())
        }
        Ok(_) => "has a dangling link: its files are gone".to_owned(),
    }
}
