//! `agent adopt`.

use std::collections::BTreeSet;

use super::project;
use super::run::{CommandRun, done_with_conflicts, mode, needs_person};
use crate::catalog::lookup;
use crate::cli::args::AdoptArgs;
use crate::cli::text::agents;
use crate::cli::view::{AgentView, CommandOutput};
use crate::error::Result;
use crate::operations::PlacementRequest;
use crate::operations::adopt::{self, BaseChoice, CopyEvidence, FoundCopy};
use crate::operations::running::RunMode;
use crate::runtime::WantedRuntimes;
use crate::wording::PROGRAM;

pub(super) fn adopt(run: &CommandRun<'_>, arguments: &AdoptArgs) -> Result<CommandOutput> {
    let session = run.session;
    let placement = PlacementRequest {
        slug: arguments.slug.as_deref(),
        into: arguments.into.as_deref(),
        runtimes: WantedRuntimes {
            names: &arguments.runtimes.names,
            is_optional: arguments.all,
        },
    };
    let Some(source) = &arguments.source else {
        return adopt_all(run, placement.runtimes, mode(arguments.dry_run));
    };
    if arguments.from_home {
        return project::move_in(run, source, placement);
    }
    let base = &match &arguments.base {
        Some(base) => BaseChoice::Given(lookup::bundle(session, base)?.into()),
        None if arguments.no_base => BaseChoice::None,
        None => BaseChoice::Search,
    };
    let request = &lookup::published(session, lookup::bundle(session, source)?);
    let copy = FoundCopy {
        request,
        base,
        placement,
        evidence: CopyEvidence::Stated,
        installer: None,
    };
    let Some(view) = adopt::adopt(session, &copy, RunMode::Apply)?.map(AgentView::from) else {
        return Ok(CommandOutput::new(String::new()));
    };

    let mut advice = None;
    if view.counts.conflict > 0 && arguments.base.is_none() && view.base.is_none() {
        advice = Some(format!(
            "with no base, old values and your edits look alike. If you have the release that it was \
             copied from:\n{PROGRAM} rollback {}, then adopt it again with --base RELEASE",
            view.slug
        ));
    }
    Ok(done_with_conflicts(view).advised(advice))
}

pub(super) fn adopt_all(
    run: &CommandRun<'_>,
    runtimes: WantedRuntimes<'_>,
    mode: RunMode,
) -> Result<CommandOutput> {
    let adopt::Adoptions { attempts, tracked } = adopt::adopt_all(run.session, runtimes, mode)?;
    let mut views = Vec::new();
    let mut installers = BTreeSet::new();
    for (installer, attempt) in attempts {
        installers.extend(installer.filter(|_| attempt.is_ok()));
        views.push(AgentView {
            installer,
            ..AgentView::from(attempt)
        });
    }

    let mut advice: Vec<String> = installers
        .iter()
        .map(|installer| installer.own_update().to_owned())
        .collect();
    let is_nothing_found = views.is_empty() && tracked == 0;
    if !advice.is_empty() && run.session.store.homes.project().is_some() {
        advice.push(format!("`{PROGRAM} upgrade --all` keeps your edits; commit them, so that git can bring back any that are lost"));
    } else if !advice.is_empty() {
        advice.push(format!("`{PROGRAM} upgrade --all` keeps your edits, and `{PROGRAM} restore SLUG` brings back any that are lost"));
    } else if is_nothing_found && !runtimes.names.is_empty() {
        advice.push(
            format!("a runtime's agents are matched with the registered bundles: {PROGRAM} registry add SOURCE"),
        );
    } else if is_nothing_found {
        advice.push(format!("no record of an installer or of a tool's plugins was found; for one copy: {PROGRAM} adopt SOURCE --into DIR\nfor a folder of them: {PROGRAM} registry add SOURCE, then {PROGRAM} adopt --all --for RUNTIME"));
    }
    let exit = needs_person(&views, AgentView::has_conflicts);
    let mut output = CommandOutput::of_agents(agents::adoptions(&views, tracked, mode), views);
    output.advice = advice;
    Ok(output.or_exit(exit))
}
