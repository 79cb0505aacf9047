//! `agent diff`: shows the plan, narrows or sums it up, and saves it.

use super::run::{Run, exit_for_drift, exit_of};
use crate::cli::args::{self, Format};
use crate::cli::changes::Detail;
use crate::cli::output::{Exit, Output};
use crate::cli::report::{AgentReport, Drift, FolderSum, PlanFile, reports};
use crate::cli::{agents, markdown};
use crate::error::Result;
use crate::merge::Address;
use crate::operations::diff;
use crate::operations::upgrade::Pins;
use crate::plan::lookup;
use crate::wording::shell_word;

pub(super) fn diff(run: &Run<'_>, arguments: &args::Diff) -> Result<Output> {
    let selection = &arguments.selection;
    let addresses = arguments.addresses.iter().map(|address| address.parse());
    let addresses: Vec<Address> = addresses.collect::<Result<_>>()?;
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
    let planned = forecasts.iter().flatten();
    let steps = planned
        .filter_map(|forecast| forecast.fingerprint.clone())
        .collect();
    let mut reports = reports(forecasts);
    for report in &mut reports {
        if !addresses.is_empty() {
            report.narrow(&addresses);
        }
        if arguments.stat {
            report.folders = Some(FolderSum::all(&report.changes));
        }
    }

    let text = text(&reports, arguments, run.cli.format);
    let mut advice = None;
    if let Some(path) = &arguments.out {
        PlanFile::write(path, &run.context.settings, steps, &reports)?;
        advice = Some(format!(
            "to carry it out: agent apply {}",
            shell_word(&path.to_string_lossy())
        ));
    }
    let for_drift = if arguments.exit_code {
        answer(&mut reports)
    } else {
        Exit::Done
    };
    let exit = exit_of(&reports).or(for_drift);
    Ok(Output::of_agents(reports, text, exit).advised(advice))
}

fn text(reports: &[AgentReport], arguments: &args::Diff, format: Format) -> String {
    let detail = Detail {
        full: arguments.full,
        explain: arguments.explain,
        plain: false,
    };
    match format {
        Format::Json => String::new(),
        Format::Markdown => markdown::diff(reports, detail),
        _ => agents::diff(reports, detail),
    }
}

/// What `--exit-code` asks for. That an agent is missing is then an answer, and no failure.
fn answer(reports: &mut [AgentReport]) -> Exit {
    for report in reports.iter_mut() {
        if report.drift == Drift::Missing {
            report.warnings.extend(report.error.take());
        }
    }
    match reports {
        [only] if only.not_shown.is_some() && only.drift != Drift::Missing => {
            Exit::NeedsPerson.when(only.counts.clean_apply + only.counts.conflict > 0)
        }
        all => exit_for_drift(all),
    }
}
