//! `agent diff`: shows the plan, narrows or sums it up, and saves it.

use super::run::{Run, each_once, exit_for_drift, exit_of};
use crate::cli::args::{self, Format};
use crate::cli::changes::Detail;
use crate::cli::output::{Exit, Output};
use crate::cli::report::{AgentReport, Drift, FolderSum, PlanFile, reports};
use crate::cli::{agents, markdown};
use crate::error::Result;
use crate::merge::Address;
use crate::operations::diff;
use crate::operations::upgrade::Pins;
use crate::plan::{Selected, lookup};
use crate::tree::Slug;
use crate::wording::shell_word;

pub(super) fn diff(run: &Run<'_>, arguments: &args::Diff) -> Result<Output> {
    let selection = &arguments.selection;
    let (selected, addresses) = select(run, arguments)?;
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

/// The agents, and the addresses to narrow to. Later arguments are more agents if each is the slug of
/// one, and none is a file or folder of the first.
fn select(run: &Run<'_>, arguments: &args::Diff) -> Result<(Vec<Selected>, Vec<Address>)> {
    let store = run.context.store;
    let Some(name) = &arguments.selection.name else {
        return Ok((lookup::all_agents(run.context)?, Vec::new()));
    };
    let first = lookup::agent(run.context, name, arguments.selection.slug.as_deref())?;
    let live = first.record.live(&store.homes);
    let mut agents = vec![first];
    for word in &arguments.addresses {
        if Slug::is_spelled_as_one(word)
            && !live.join(word).exists()
            && let Some(record) = store.ledger.agent(&Slug::new(word)?)?
        {
            agents.push(record.into());
        }
    }
    if agents.len() > arguments.addresses.len() {
        return Ok((each_once(agents), Vec::new()));
    }
    agents.truncate(1);
    let addresses = arguments.addresses.iter().map(|address| address.parse());
    Ok((agents, addresses.collect::<Result<_>>()?))
}
