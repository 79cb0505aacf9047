//! The commands that describe a home or a bundle: `list`, `inspect`, `validate`, `doctor` and `paths`.

use std::path::Path;

use super::project;
use super::run::{CommandRun, for_each_name};
use crate::bundle::Severity;
use crate::catalog::RunSettings;
use crate::catalog::lookup::{self, SourceContent};
use crate::catalog::registry::EntryRank;
use crate::cli::args::CliArgs;
use crate::cli::exit::CommandExit;
use crate::cli::terminal::progress::{self, TerminalProgress};
use crate::cli::text::listings;
use crate::cli::view::{AgentsView, CommandOutput, InstalledView, MaskSecrets, PathsView};
use crate::error::Result;
use crate::operations::doctor::{self, RepairMode};
use crate::operations::query::{collection, inspect, validate};

pub(super) fn list(run: &CommandRun<'_>) -> Result<CommandOutput> {
    let store = run.session.store;
    let records = store.records.all()?;
    let installed: Vec<InstalledView> = records
        .iter()
        .map(|record| InstalledView::of(record, store))
        .collect();
    let text = listings::installed(&installed);
    Ok(CommandOutput {
        agents: AgentsView::Listed(installed),
        ..CommandOutput::new(text)
    })
}

pub(super) fn inspect(run: &CommandRun<'_>, sources: &[String]) -> Result<CommandOutput> {
    for_each_name(sources, |source| {
        let gap = if source == sources[0] { "" } else { "\n" };
        let mut output = CommandOutput::new(gap.to_owned());
        let (request, index) = match content(run, source)? {
            SourceContent::Bundle(request) => {
                let index = lookup::inside(run.session, &request);
                (Some(*request), index)
            }
            SourceContent::Collection(index) => {
                // A plugin at the root is fetched whole, so its single files can be listed too.
                let root = index.principal().filter(|it| it.reach == EntryRank::Root);
                let whole = root.and_then(|_| lookup::with_files(run.session, &index));
                (lookup::principal(&index), whole.or(Some(index)))
            }
        };
        if let Some(request) = request {
            match inspect::inspect(run.session, &request) {
                Ok(bundle) => {
                    output.text += &listings::inspection(output.bundle.insert(bundle.masked()));
                    output.text += if index.is_some() { "\n" } else { "" };
                }
                // What is inside it can be picked all the same.
                Err(error) if index.is_some() => output.fail(error),
                Err(error) => return Err(error),
            }
        }
        if let Some(index) = index {
            let report = collection::inspect(&index).masked();
            output.text += &listings::collection(output.collection.insert(report));
        }
        Ok(output)
    })
}

/// The bundle or collection that an argument names; a registered marketplace goes by its name.
fn content(run: &CommandRun<'_>, source: &str) -> Result<SourceContent> {
    match lookup::bundle(run.session, source) {
        Ok(request) => Ok(lookup::content(run.session, request)),
        Err(error) => lookup::marketplace(run.session, source)
            .map(SourceContent::Collection)
            .ok_or(error),
    }
}

pub(super) fn validate(run: &CommandRun<'_>, sources: &[String]) -> Result<CommandOutput> {
    let mut validations = Vec::new();
    for source in sources {
        match content(run, source)? {
            SourceContent::Bundle(request) => {
                validations.push(validate::validate(run.session, &request)?.masked())
            }
            SourceContent::Collection(index) => {
                validations.extend(collection::validate(run.session, &index).masked())
            }
        }
    }
    let mut findings = validations
        .iter()
        .flat_map(|validation| &validation.findings);
    let exit =
        CommandExit::Failed.when(findings.any(|finding| finding.severity == Severity::Error));
    let text = validations.iter().map(listings::validation).collect();
    Ok(CommandOutput {
        validations: Some(validations),
        exit,
        ..CommandOutput::new(text)
    })
}

pub(super) fn doctor(
    cli: &CliArgs,
    settings: RunSettings,
    repair: RepairMode,
) -> Result<CommandOutput> {
    let homes = project::homes(cli)?;
    let project = homes.project().map(Path::to_owned);
    progress::start();
    let problems = doctor::examine(homes, settings, &TerminalProgress, repair).masked();
    let exit = CommandExit::NeedsPerson.when(problems.iter().any(|problem| !problem.repaired));
    let text = listings::problems(&problems);
    Ok(CommandOutput {
        problems: Some(problems),
        project,
        exit,
        ..CommandOutput::new(text)
    })
}

pub(super) fn paths(cli: &CliArgs) -> Result<CommandOutput> {
    let homes = project::homes(cli)?;
    let project = homes.project().map(Path::to_owned);
    let paths = PathsView {
        config: homes.config_file(),
        drop_ins: homes.drop_ins(),
        agents: homes.agents(),
        modules: homes.modules(),
        state: homes.state(),
        cache: homes.cache,
    };
    let text = listings::paths(&paths);
    Ok(CommandOutput {
        paths: Some(paths),
        project,
        ..CommandOutput::new(text)
    })
}
