//! The commands that describe a home or a bundle: `list`, `inspect`, `validate`, `doctor` and `paths`.

use std::path::Path;

use super::project;
use super::run::{Run, for_each_name};
use crate::bundle::Severity;
use crate::cli::args::Cli;
use crate::cli::listings;
use crate::cli::output::{Agents, Exit, Output, Paths};
use crate::cli::progress::Meter;
use crate::cli::report::{Installed, Masked};
use crate::error::Result;
use crate::operations::doctor::{self, Treatment};
use crate::operations::{collection, inspect, validate};
use crate::plan::Settings;
use crate::plan::lookup::{self, Content};

pub(super) fn list(run: &Run<'_>) -> Result<Output> {
    let store = run.context.store;
    let records = store.ledger.agents()?;
    let installed: Vec<Installed> = records
        .iter()
        .map(|record| Installed::of(record, &store.homes))
        .collect();
    let text = listings::installed(&installed);
    Ok(Output {
        agents: Agents::Listed(installed),
        ..Output::new(text)
    })
}

pub(super) fn inspect(run: &Run<'_>, sources: &[String]) -> Result<Output> {
    for_each_name(sources, |source| {
        let mut output = inspect_one(run, source)?;
        if source != sources[0] {
            output.text.insert(0, '\n');
        }
        Ok(output)
    })
}

fn inspect_one(run: &Run<'_>, source: &str) -> Result<Output> {
    let request = match content(run, source)? {
        Content::Bundle(request) => request,
        Content::Collection(index) => {
            let report = collection::inspect(&index).masked();
            let text = listings::collection(&report);
            return Ok(Output {
                collection: Some(report),
                ..Output::new(text)
            });
        }
    };
    let bundle = inspect::inspect(run.context, &request)?.masked();
    let text = listings::inspection(&bundle);
    Ok(Output {
        bundle: Some(bundle),
        ..Output::new(text)
    })
}

/// The bundle or collection that an argument names; a registered marketplace goes by its name.
fn content(run: &Run<'_>, source: &str) -> Result<Content> {
    match lookup::bundle(run.context, source) {
        Ok(request) => Ok(lookup::content(run.context, request)),
        Err(error) => lookup::marketplace(run.context, source)
            .map(Content::Collection)
            .ok_or(error),
    }
}

pub(super) fn validate(run: &Run<'_>, sources: &[String]) -> Result<Output> {
    let mut validations = Vec::new();
    for source in sources {
        match content(run, source)? {
            Content::Bundle(request) => {
                validations.push(validate::validate(run.context, &request)?.masked())
            }
            Content::Collection(index) => {
                validations.extend(collection::validate(run.context, &index).masked())
            }
        }
    }
    let mut findings = validations
        .iter()
        .flat_map(|validation| &validation.findings);
    let exit = Exit::Failed.when(findings.any(|finding| finding.severity == Severity::Error));
    let text = validations.iter().map(listings::validation).collect();
    Ok(Output {
        validations: Some(validations),
        exit,
        ..Output::new(text)
    })
}

pub(super) fn doctor(cli: &Cli, settings: Settings, treatment: Treatment) -> Result<Output> {
    let homes = project::homes(cli)?;
    let project = homes.project().map(Path::to_owned);
    let problems = doctor::examine(homes, settings, &Meter::start(), treatment).masked();
    let exit = Exit::NeedsPerson.when(problems.iter().any(|problem| !problem.repaired));
    let text = listings::problems(&problems);
    Ok(Output {
        problems: Some(problems),
        project,
        exit,
        ..Output::new(text)
    })
}

pub(super) fn paths(cli: &Cli) -> Result<Output> {
    let homes = project::homes(cli)?;
    let project = homes.project().map(Path::to_owned);
    let paths = Paths {
        config: homes.config_file(),
        drop_ins: homes.drop_ins(),
        agents: homes.agents(),
        modules: homes.modules(),
        state: homes.state(),
        cache: homes.cache,
    };
    let text = listings::paths(&paths);
    Ok(Output {
        paths: Some(paths),
        project,
        ..Output::new(text)
    })
}
