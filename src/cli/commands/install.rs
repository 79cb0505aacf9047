//! `agent install`.

use super::attach;
use super::pick;
use super::run::{Run, outcome};
use crate::cli::agents::Scope;
use crate::cli::args;
use crate::cli::output::Output;
use crate::cli::report::{AgentReport, reports};
use crate::error::{Error, Result};
use crate::operations::Placement;
use crate::operations::install::{self, IfPresent, Install};
use crate::operations::running::Mode;
use crate::plan::{Candidate, lookup};

pub(super) fn install(run: &Run<'_>, arguments: &args::Install) -> Result<Output> {
    let mut installed = Vec::new();
    if arguments.all && !arguments.runtimes.names.is_empty() {
        installed = lookup::all_agents(run.context)?;
    }
    let mut sources = Vec::new();
    for source in &arguments.sources {
        match attach::installed(run, source)? {
            Some(agent) if arguments.slug.is_none() && arguments.pick.is_empty() => {
                installed.push(agent)
            }
            _ => sources.push(source.clone()),
        }
    }
    let chosen = pick::choose(run, arguments, &sources)?;
    let candidates = chosen.candidates;
    if candidates.len() > 1 && (arguments.slug.is_some() || arguments.into.is_some()) {
        return Err(Error::usage(
            "--slug and --into are for one bundle at a time",
        ));
    }
    let how = Install {
        placement: Placement {
            slug: arguments.slug.as_deref(),
            into: arguments.into.as_deref(),
            runtimes: None,
        },
        mode: if arguments.dry_run {
            Mode::DryRun
        } else {
            Mode::Apply
        },
        if_present: if chosen.is_group {
            IfPresent::Skip
        } else {
            IfPresent::Fail
        },
    };
    let mut reports = attach::attach(run, &installed, how.mode);
    reports.extend(install_reports(run, &candidates, how));
    let for_runtime = attach::advice(&reports, arguments.into.as_deref());
    let scope = if arguments.all {
        Scope::All
    } else {
        Scope::Named
    };
    let mut advice = None;
    if reports.is_empty() {
        advice =
            Some("every registered bundle is installed; `agent registry add DIR` registers more");
    }
    let mut output = outcome(reports, how.mode, scope).advised(advice);
    output.advice.extend(chosen.passed_over);
    Ok(output.advised(for_runtime))
}

/// Installs bundles, or says what that would do.
pub(super) fn install_reports(
    run: &Run<'_>,
    candidates: &[Candidate],
    how: Install<'_>,
) -> Vec<AgentReport> {
    let mut reports = reports(install::install(run.context, candidates, how));
    if how.mode == Mode::DryRun {
        // There is no agent yet for a next step to act on.
        reports.iter_mut().for_each(|report| report.next = None);
    }
    reports
}
