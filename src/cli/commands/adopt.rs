//! `agent adopt`.

use std::collections::BTreeSet;
use std::path::Path;

use super::project;
use super::run::{Run, done_with_conflicts, exit_with_conflicts};
use crate::cli::agents::{self, Tense};
use crate::cli::args;
use crate::cli::output::Output;
use crate::cli::report::AgentReport;
use crate::error::Result;
use crate::operations::adopt::{self, BaseChoice};
use crate::operations::running::Mode;
use crate::operations::{Placement, adopt_all, adopt_held};
use crate::plan::lookup;

pub(super) fn adopt(run: &Run<'_>, arguments: &args::Adopt) -> Result<Output> {
    let context = run.context;
    let Some(source) = &arguments.source else {
        return adopt_all(run, arguments);
    };
    if arguments.from_home {
        return project::move_in(run, source, arguments.into.as_deref());
    }
    let given = match &arguments.base {
        Some(base) => Some(lookup::bundle(context, base)?),
        None => None,
    };
    let base = match &given {
        Some(request) => BaseChoice::Given(request),
        None if arguments.no_base => BaseChoice::None,
        None => BaseChoice::Search,
    };
    let placement = Placement {
        slug: arguments.slug.as_deref(),
        into: arguments.into.as_deref(),
        runtimes: None,
    };
    let request = lookup::bundle(context, source)?;
    let report = AgentReport::from(adopt::adopt(context, &request, base, placement)?);

    let mut advice = None;
    if report.counts.conflict > 0 && given.is_none() && report.base.is_none() {
        advice = Some(format!(
            "with no base, old values and your edits look alike. If you have the release that it was \
             copied from:\nagent rollback {}, then adopt it again with --base RELEASE",
            report.slug
        ));
    }
    Ok(done_with_conflicts(report).advised(advice))
}

fn adopt_all(run: &Run<'_>, arguments: &args::Adopt) -> Result<Output> {
    let (mode, tense) = if arguments.dry_run {
        (Mode::DryRun, Tense::Planned)
    } else {
        (Mode::Apply, Tense::Done)
    };
    let adoptions = adopt_all::adopt_all(run.context, mode)?;
    let mut reports = Vec::new();
    let mut installers = BTreeSet::new();
    for (installer, attempt) in adoptions.attempts {
        if attempt.is_ok() {
            installers.insert(installer);
        }
        reports.push(AgentReport {
            installer: Some(installer),
            ..AgentReport::from(attempt)
        });
    }
    let recorded: Vec<&Path> = reports.iter().map(|report| report.path.as_path()).collect();
    let held = adopt_held::adopt_held(run.context, &recorded, mode)?;
    reports.extend(held.attempts.into_iter().map(AgentReport::from));
    // An installer's copies that are agents already are mostly among those in the runtime's folder.
    let tracked = adoptions.tracked.max(held.tracked.len());

    let mut advice: Vec<String> = installers
        .iter()
        .map(|installer| installer.own_update().to_owned())
        .collect();
    let is_nothing_found = reports.is_empty() && tracked == 0;
    if !advice.is_empty() && run.context.store.homes.project().is_some() {
        advice.push("`agent upgrade --all` keeps your edits; commit them, so that git can bring back any that are lost".to_owned());
    } else if !advice.is_empty() {
        advice.push("`agent upgrade --all` keeps your edits, and `agent restore SLUG` brings back any that are lost".to_owned());
    } else if is_nothing_found && !arguments.runtimes.names.is_empty() {
        advice.push(
            "a runtime's agents are matched with the registered bundles: agent registry add SOURCE"
                .to_owned(),
        );
    } else if is_nothing_found {
        advice.push("no record of npx skills, gh skill, Claude Code or APM was found; for one copy: agent adopt SOURCE --into DIR\nfor a folder of them: agent registry add SOURCE, then agent adopt --all --for RUNTIME".to_owned());
    }
    let text = agents::adoptions(&reports, tracked, tense);
    let exit = exit_with_conflicts(&reports);
    Ok(Output {
        advice,
        ..Output::of_agents(reports, text, exit)
    })
}
