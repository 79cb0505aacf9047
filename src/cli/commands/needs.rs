//! The part of `install` and `upgrade --install` that brings the skills and plugins that agents need.

use std::collections::BTreeSet;

use super::install::install_views;
use super::run::CommandRun;
use crate::bundle::BundleKind;
use crate::catalog::{InstallCandidate, plugin_ranges};
use crate::cli::view::AgentView;
use crate::operations::install::{IfPresent, InstallOptions};
use crate::operations::query::status::status;
use crate::operations::running::RunMode;
use crate::operations::{Action, PlacementRequest};
use crate::runtime::WantedRuntimes;

/// Installs what these agents need, and what that needs in turn, each for the runtimes of the agent that needs it.
pub(super) fn install(
    run: &CommandRun<'_>,
    agents: &[AgentView],
    mode: RunMode,
    hold_risky: bool,
) -> Vec<AgentView> {
    let mut views = agents.to_vec();
    views.retain(|view| !matches!(view.action, Some(Action::Skipped | Action::Rejected)));
    views.retain(|view| !view.held || run.can_ask());
    let (given, mut at) = (views.len(), 0);
    let mut tried = BTreeSet::new();
    while let Some(agent) = views.get(at).cloned() {
        at += 1;
        let mut candidates = Vec::new();
        for need in agent.needs {
            if tried.insert((need.name.clone(), agent.runtimes.clone())) {
                candidates.push(InstallCandidate {
                    name: need.name.to_string(),
                    request: Ok(need.request),
                });
            }
        }
        // The operator did not name these, so `hold_risky` applies to them, unless a person has been shown the plan.
        let names = candidates.iter().map(|it| it.name.clone());
        let unapproved = Vec::from_iter(names.filter(|_| !run.can_ask()));
        let runtimes = WantedRuntimes {
            names: &agent.runtimes,
            is_optional: false,
        };
        let how = InstallOptions {
            placement: PlacementRequest {
                slug: None,
                into: None,
                runtimes,
            },
            mode,
            if_present: IfPresent::Skip,
            unapproved: &unapproved,
            hold_risky,
        };
        plugin_ranges::forget(run.session);
        views.extend(install_views(run, &candidates, how));
    }
    views.split_off(given)
}

/// Drops the needs that other agents of the same run have met.
pub(super) fn drop_met(views: &mut [AgentView]) {
    let brought = views
        .iter()
        .filter(|view| matches!(view.action, Some(Action::Installed | Action::Attached)));
    let brought: BTreeSet<String> = brought.map(|view| view.slug.clone()).collect();
    for view in views {
        view.needs
            .retain(|need| !brought.contains(need.name.as_str()));
    }
}

/// Looks again at the plugins that were not loaded when their turn came, since what they need may have come later.
pub(super) fn look_again(run: &CommandRun<'_>, views: &mut [AgentView]) {
    let is_due = |view: &&mut AgentView| {
        !view.not_loaded.is_empty() && view.kind == Some(BundleKind::Plugin)
    };
    let has_others = views.len() > 1;
    for view in views
        .iter_mut()
        .filter(is_due)
        .filter(|it| has_others && !it.has_failed())
    {
        let agents = run
            .agents(std::slice::from_ref(&view.slug))
            .unwrap_or_default();
        for now in status(run.session, &agents)
            .into_iter()
            .flatten()
            .map(AgentView::from)
        {
            view.warnings.retain(|it| !view.not_loaded.contains(it));
            now.not_loaded.iter().for_each(|why| view.warn(why));
            (view.drift, view.certainty, view.not_loaded) =
                (now.drift, now.certainty, now.not_loaded);
        }
    }
}
