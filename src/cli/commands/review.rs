//! The commands that show a plan and write nothing: `status`, `modules`, `diff`, `conflicts` and `rebase`.

use super::run::{Run, exit_of};
use crate::cli::agents::{self, Scope};
use crate::cli::args::{self, Agents, Command, Format};
use crate::cli::changes::Detail;
use crate::cli::output::{Exit, Output};
use crate::cli::report::{Action, AgentReport, Drift, PlanFile, reports};
use crate::cli::{markdown, prometheus};
use crate::error::Result;
use crate::operations::upgrade::Pins;
use crate::operations::{conflicts, diff, rebase, status};
use crate::plan::lookup;
use crate::wording::shell_word;

pub(super) fn status(run: &Run<'_>, agents: &Agents) -> Result<Output> {
    let reports = statuses(run, agents)?;
    let scope = if agents.name.is_none() {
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
    let advice = reports
        .is_empty()
        .then_some("install one: agent install PATH");
    Ok(Output::of_agents(reports, text, exit).advised(advice))
}

/// An agent whose install was cut short has no record to look up, and is reported all the same.
fn statuses(run: &Run<'_>, agents: &Agents) -> Result<Vec<AgentReport>> {
    let mut interrupted = status::interrupted_installs(run.context)?;
    let mut found = Vec::new();
    if let Some(name) = &agents.name {
        interrupted.retain(|status| status.record.slug.as_str() == name);
    }
    if agents.name.is_none() || interrupted.is_empty() {
        found = status::status(run.context, &run.agents(agents)?);
    }
    found.extend(interrupted.into_iter().map(Ok));
    Ok(reports(found))
}

/// What `--exit-code` asks for.
fn exit_for_drift(reports: &[AgentReport]) -> Exit {
    let mut counted = reports
        .iter()
        .filter(|report| report.action != Some(Action::Skipped));
    Exit::NeedsPerson.when(counted.any(|report| report.drift.needs_attention()))
}

pub(super) fn diff(run: &Run<'_>, arguments: &args::Diff) -> Result<Output> {
    let selection = &arguments.selection;
    let selected = match &selection.name {
        Some(name) => vec![lookup::agent(run.context, name, selection.slug.as_deref())?],
        None => lookup::all_agents(run.context)?,
    };
    let pins = if selection.all {
        Pins::Respect
    } else {
        Pins::Override
    };
    let forecasts = diff::diff(run.context, &selected, pins);
    let steps = forecasts
        .iter()
        .flatten()
        .filter_map(|forecast| forecast.fingerprint.clone())
        .collect();
    let mut reports = reports(forecasts);

    let detail = Detail {
        full: arguments.full,
        explain: arguments.explain,
        plain: false,
    };
    let text = match run.cli.format {
        Format::Json => String::new(),
        Format::Markdown => markdown::diff(&reports, detail),
        _ => agents::diff(&reports, detail),
    };
    let mut advice = None;
    if let Some(path) = &arguments.out {
        PlanFile::write(path, &run.context.settings, steps, &reports)?;
        advice = Some(format!(
            "to carry it out: agent apply {}",
            shell_word(&path.to_string_lossy())
        ));
    }
    let mut for_drift = Exit::Done;
    if arguments.exit_code {
        // That an agent is missing is then the answer that was asked for.
        for report in reports
            .iter_mut()
            .filter(|report| report.drift == Drift::Missing)
        {
            report.warnings.extend(report.error.take());
        }
        for_drift = exit_for_drift(&reports);
    }
    let exit = exit_of(&reports).or(for_drift);
    Ok(Output::of_agents(reports, text, exit).advised(advice))
}

pub(super) fn conflicts(run: &Run<'_>, agents: &Agents) -> Result<Output> {
    let reports = reports(conflicts::conflicts(run.context, &run.agents(agents)?));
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
