//! `agent install`.

use super::run::{CommandRun, mode, outcome};
use super::{attach, choose, needs, pick};
use crate::bundle::BundleKind;
use crate::catalog::{InstallCandidate, gained, lookup};
use crate::cli::args::InstallArgs;
use crate::cli::text::agents::AgentScope;
use crate::cli::view::{AgentView, CommandOutput, views};
use crate::error::{Error, Result};
use crate::operations::install::{self, IfPresent, InstallOptions};
use crate::operations::placement::attach_all;
use crate::operations::running::RunMode;
use crate::operations::{Action, PlacementRequest};
use crate::runtime::WantedRuntimes;
use crate::wording::PROGRAM;

pub(super) fn install(run: &CommandRun<'_>, arguments: &InstallArgs) -> Result<CommandOutput> {
    let runtimes = WantedRuntimes {
        names: &arguments.runtimes.names,
        is_optional: arguments.all || arguments.pick.iter().any(|name| name == "*"),
    };
    let mut installed = Vec::new();
    if arguments.all && !arguments.runtimes.names.is_empty() {
        installed = lookup::all_agents(run.session)?;
    }
    let mut sources = Vec::new();
    for source in &arguments.sources {
        match attach::installed(run, source, runtimes)? {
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
    let unapproved = gained::among(run.session, if arguments.all { &candidates } else { &[] })?;
    let mut how = InstallOptions {
        placement: PlacementRequest {
            slug: arguments.slug.as_deref(),
            into: arguments.into.as_deref(),
            runtimes,
        },
        mode: mode(arguments.dry_run),
        if_present: if chosen.is_group {
            IfPresent::Skip
        } else {
            IfPresent::Fail
        },
        unapproved: &unapproved,
        hold_risky: false,
    };
    let offered = choose::tools(run, &candidates, how)?;
    if !offered.is_empty() {
        how.placement.runtimes = WantedRuntimes {
            names: &offered,
            is_optional: true,
        };
    }
    let mut views = views(attach_all(run.session, &installed, runtimes, how.mode));
    views.extend(install_views(run, &candidates, how));
    // A skill can do without what it needs, and a plugin cannot.
    let plugins = views
        .iter()
        .filter(|it| it.kind == Some(BundleKind::Plugin));
    let needed = needs::install(run, &Vec::from_iter(plugins.cloned()), how.mode, false);
    views.extend(needed);
    needs::drop_met(&mut views);
    needs::look_again(run, &mut views);
    let for_runtime = attach::advice(&views, arguments.into.as_deref())
        .filter(|_| how.placement.runtimes.names.is_empty());
    let advice = views.is_empty().then_some(format!(
        "every registered bundle is installed; `{PROGRAM} registry add DIR` registers more"
    ));
    let mut output = outcome(views, how.mode, AgentScope::of(arguments.all)).advised(advice);
    output.advice.extend(chosen.passed_over);
    Ok(output.advised(for_runtime))
}

/// Installs bundles, or says what that would do.
pub(super) fn install_views(
    run: &CommandRun<'_>,
    candidates: &[InstallCandidate],
    how: InstallOptions<'_>,
) -> Vec<AgentView> {
    let mut views = views(install::install(run.session, candidates, how));
    if how.mode == RunMode::DryRun {
        // There is no agent yet for a next step to act on.
        views.iter_mut().for_each(|view| view.next = None);
    }
    for view in &mut views {
        if view.action == Some(Action::Held) {
            view.held = true;
            view.next = Some(format!("{PROGRAM} install {} --dry-run", view.bundle_slug));
        }
    }
    views
}
