//! `agent upgrade` and `agent apply`.

use super::attach;
use super::install::install_reports;
use super::run::{Run, each_once, outcome};
use crate::cli::agents::{self, Scope, Tense};
use crate::cli::output::Output;
use crate::cli::report::{AgentReport, PlanFile, reports};
use crate::cli::{args, prompts};
use crate::error::Result;
use crate::operations::diff::{Forecast, diff};
use crate::operations::install::{IfPresent, Install};
use crate::operations::running::Mode;
use crate::operations::upgrade::{self, Pins, Reviewed};
use crate::operations::{Attempt, Placement};
use crate::plan::gates::Stop;
use crate::plan::{Candidate, Selected, lookup};
use crate::wording::counted;

/// The agents to upgrade, and with `--install` the bundles that have none yet.
struct Work<'a> {
    installed: Vec<Selected>,
    new: Vec<Candidate>,
    placement: Placement<'a>,
    pins: Pins,
}

pub(super) fn upgrade(run: &Run<'_>, arguments: &args::Upgrade) -> Result<Output> {
    let mut attached = Vec::new();
    if !arguments.runtimes.is_empty() {
        // An agent gains its runtimes first, so that what they hold of it goes into the merge.
        let mode = if arguments.dry_run {
            Mode::DryRun
        } else {
            Mode::Apply
        };
        attached = attach::attach(run, &Work::select(run, arguments)?.installed, mode);
    }
    Ok(attach::followed_by(
        attached,
        upgrade_selected(run, arguments)?,
    ))
}

fn upgrade_selected(run: &Run<'_>, arguments: &args::Upgrade) -> Result<Output> {
    let work = Work::select(run, arguments)?;
    let scope = if arguments.selection.all {
        Scope::All
    } else {
        Scope::Named
    };
    if !arguments.dry_run && !run.can_ask() {
        let upgraded = reports(upgrade::upgrade(run.context, &work.installed, work.pins));
        return Ok(outcome(
            work.with_installs(run, upgraded, Mode::Apply),
            Mode::Apply,
            scope,
        ));
    }

    let forecasts = diff(run.context, &work.installed, work.pins);
    let planned = forecasts
        .iter()
        .map(|forecast| foretold(forecast.clone(), arguments));
    let planned = work.with_installs(run, planned.collect(), Mode::DryRun);
    if arguments.dry_run {
        return Ok(outcome(planned, Mode::DryRun, scope));
    }
    let changing = planned
        .iter()
        .filter(|report| report.would_change())
        .count();
    if changing > 0 {
        run.meter.pause();
        prompts::show(&(agents::outcome(&planned, Tense::Planned, scope) + "\n"));
        prompts::require_consent(&format!("Change {}?", counted(changing, "agent")))?;
    }
    let upgraded = work.upgrade_as_shown(run, &forecasts);
    Ok(outcome(
        work.with_installs(run, upgraded, Mode::Apply),
        Mode::Apply,
        scope,
    ))
}

/// What an upgrade would do. A person who is about to be asked can approve risks, so these hold only a dry run.
fn foretold(forecast: Attempt<Forecast>, arguments: &args::Upgrade) -> AgentReport {
    let stop = forecast.as_ref().ok().and_then(|forecast| forecast.stop);
    let mut report = AgentReport::from(forecast);
    if let Some(stop) = stop
        && (arguments.dry_run || stop == Stop::Rejected)
    {
        report.action = Some(stop.into());
        report.changed = false;
    }
    report
}

pub(super) fn apply(run: &Run<'_>, file: &PlanFile) -> Output {
    let reports = reports(upgrade::apply_saved(run.context, &file.steps));
    outcome(reports, Mode::Apply, Scope::Named)
}

impl<'a> Work<'a> {
    fn select(run: &Run<'_>, arguments: &'a args::Upgrade) -> Result<Work<'a>> {
        let context = run.context;
        let slug = arguments.selection.slug.as_deref();
        let mut installed = Vec::new();
        let mut new = Vec::new();
        for name in arguments.selection.name.iter().chain(&arguments.more) {
            let found = lookup::installed_and_new(context, name, slug)?;
            if found.installed.is_empty() && (found.new.is_empty() || !arguments.install) {
                // This fails, and says why the name is no agent's.
                installed.push(lookup::agent(context, name, slug)?);
            }
            installed.extend(found.installed);
            if arguments.install {
                new.extend(found.new.into_iter().map(Candidate::from));
            }
        }
        if arguments.selection.all {
            installed = lookup::all_agents(context)?;
            if arguments.install {
                new = lookup::not_installed(context)?;
            }
        }
        Ok(Work {
            installed: each_once(installed),
            new,
            placement: Placement {
                slug,
                into: arguments.into.as_deref(),
                runtimes: None,
            },
            pins: if arguments.selection.all {
                Pins::Respect
            } else {
                Pins::Override
            },
        })
    }

    /// Adds the reports of the new bundles to those of the installed agents.
    fn with_installs(
        &self,
        run: &Run<'_>,
        mut reports: Vec<AgentReport>,
        mode: Mode,
    ) -> Vec<AgentReport> {
        let how = Install {
            placement: self.placement,
            mode,
            if_present: IfPresent::Skip,
        };
        reports.extend(install_reports(run, &self.new, how));
        reports
    }

    /// Upgrades the agents whose plans were shown. One that had no plan keeps its failure.
    fn upgrade_as_shown(&self, run: &Run<'_>, forecasts: &[Attempt<Forecast>]) -> Vec<AgentReport> {
        let mut reviewed = Vec::new();
        let mut failed = Vec::new();
        for (agent, forecast) in self.installed.iter().zip(forecasts) {
            match forecast {
                Ok(forecast) => reviewed.push(Reviewed {
                    agent,
                    fingerprint: forecast.fingerprint.as_ref(),
                }),
                Err(failure) => failed.push(Err(failure.clone())),
            }
        }
        let upgraded = upgrade::upgrade_reviewed(run.context, &reviewed, self.pins);
        let mut reports = reports(upgraded.into_iter().chain(failed));
        reports.sort_by(|one, other| one.slug.cmp(&other.slug));
        reports
    }
}
