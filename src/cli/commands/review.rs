//! The commands that show how agents stand and write nothing: `status`, `modules`, `conflicts` and `rebase`.

use super::run::{Run, exit_for_drift, exit_of};
use crate::cli::agents::{self, Scope};
use crate::cli::args::{Agents, Command, Format};
use crate::cli::output::{Exit, Output};
use crate::cli::prometheus;
use crate::cli::report::{AgentReport, reports};
use crate::error::Result;
use crate::operations::{conflicts, rebase, status};
use crate::plan::lookup;

pub(super) fn status(run: &Run<'_>, agents: &Agents) -> Result<Output> {
    let reports = statuses(run, agents)?;
    let scope = if agents.names.is_empty() {
        Scope::All
    } else {
        Scope::Named
    };
    let text = match (&run.cli.command, run.cli.format) {
        (_, Format::Json) => String::new(),
        (_, Format::Prometheus) => prometheus::status(&reports),
        (Command::Modules(_), _) => agents::modules(&reports),
        _ => agents::status(&reports, scope),
    };
    let mut exit = Exit::Failed.when(!reports.iter().all(AgentReport::is_fully_checked));
    if let Command::Status {
        exit_code: true, ..
    } = run.cli.command
    {
        exit = exit.or(exit_for_drift(&reports));
    }
    let mut advice = None;
    if reports.is_empty() {
        advice = Some("install one: agent install PATH");
    }
    Ok(Output::of_agents(reports, text, exit).advised(advice))
}

/// An agent whose install was cut short has no record to look up, and is reported all the same.
fn statuses(run: &Run<'_>, agents: &Agents) -> Result<Vec<AgentReport>> {
    let mut interrupted = status::interrupted_installs(run.context)?;
    let mut found = Vec::new();
    let mut names = agents.names.clone();
    if !names.is_empty() {
        interrupted.retain(|status| names.iter().any(|name| name == status.record.slug.as_str()));
        names.retain(|name| {
            !interrupted
                .iter()
                .any(|status| name == status.record.slug.as_str())
        });
    }
    if agents.names.is_empty() || !names.is_empty() {
        found = status::status(run.context, &run.agents(&names)?);
    }
    found.extend(interrupted.into_iter().map(Ok));
    Ok(reports(found))
}

pub(super) fn conflicts(run: &Run<'_>, agents: &Agents) -> Result<Output> {
    let reports = reports(conflicts::conflicts(
        run.context,
        &run.agents(&agents.names)?,
    ));
    let text = agents::conflicts(&reports);
    let exit = exit_of(&reports);
    Ok(Output::of_agents(reports, text, exit))
}

pub(super) fn rebase(
    run: &Run<'_>,
    name: &str,
    slug: Option<&str>,
    artifact: Option<&str>,
) -> Result<Output> {
    let agent = lookup::agent(run.context, name, slug)?;
    let reports = reports([rebase::rebase(run.context, &agent, artifact)]);
    let text = match artifact {
        Some(_) => agents::artifact(&reports[0]),
        None => agents::previews(&reports[0]),
    };
    let exit = exit_of(&reports);
    Ok(Output::of_agents(reports, text, exit))
}
