//! `agent upgrade` and `agent apply`.

use std::collections::HashSet;

use super::install::install_views;
use super::run::{CommandRun, each_once, mode, outcome};
use super::{attach, choose, needs};
use crate::bundle::BundleKind;
use crate::catalog::{InstallCandidate, SelectedAgent, gained, lookup};
use crate::cli::args::UpgradeArgs;
use crate::cli::text::agents::AgentScope;
use crate::cli::view::{AgentView, CommandOutput, PlanFile, views};
use crate::error::{Error, Result};
use crate::operations::install::{IfPresent, InstallOptions};
use crate::operations::placement::attach_all;
use crate::operations::query::diff::{UpgradePreview, diff};
use crate::operations::running::RunMode;
use crate::operations::upgrade::{self, ReviewedAgent, UpgradeOptions};
use crate::operations::{Action, Attempt, PlacementRequest};
use crate::plan::Certainty;
use crate::plan::gates::{GateOptions, GateStop};
use crate::runtime::WantedRuntimes;
use crate::wording::{PROGRAM, listed};

/// The agents to upgrade, and with `--install` the bundles that have none yet.
struct UpgradeSelection<'a> {
    installed: Vec<SelectedAgent>,
    new: Vec<InstallCandidate>,
    /// The names of the new bundles that nobody has chosen or will be asked about.
    unapproved: Vec<String>,
    placement: PlacementRequest<'a>,
    options: UpgradeOptions,
}

pub(super) fn upgrade(run: &CommandRun<'_>, arguments: &UpgradeArgs) -> Result<CommandOutput> {
    let mut attached = Vec::new();
    if !arguments.runtimes.is_empty() {
        // An agent gains its runtimes first, so that what they hold of it goes into the merge.
        let work = UpgradeSelection::select(run, arguments)?;
        attached = views(attach_all(
            run.session,
            &work.installed,
            work.placement.runtimes,
            mode(arguments.dry_run),
        ));
    }
    let output = upgrade_selected(run, arguments)?;
    Ok(attach::add_to_upgrade(attached, output))
}

fn upgrade_selected(run: &CommandRun<'_>, arguments: &UpgradeArgs) -> Result<CommandOutput> {
    let mut work = UpgradeSelection::select(run, arguments)?;
    let scope = AgentScope::of(arguments.selection.all);
    let bring_needs = |agents: &[AgentView], mode| match arguments.install {
        true => needs::install(run, agents, mode, arguments.hold_risky),
        false => Vec::new(),
    };
    let is_shown = arguments.dry_run || run.can_ask();
    let previews = if is_shown {
        diff(run.session, &work.installed, work.options)
    } else {
        let mut skills =
            Vec::from_iter(work.installed.iter().filter(|_| arguments.install).cloned());
        skills.retain(|agent| {
            matches!(
                agent.record.identity().kind,
                BundleKind::Skill | BundleKind::Plugin
            )
        });
        diff(run.session, &skills, work.options)
    };
    let planned = previews
        .iter()
        .map(|preview| planned_view(preview.clone(), arguments));
    let mut planned = Vec::from_iter(planned);
    let finish = |work: &UpgradeSelection<'_>,
                  planned: &[AgentView],
                  upgrade: &dyn Fn() -> Vec<AgentView>| {
        // A release may wait for what it needs, so that comes first.
        let needed = bring_needs(planned, RunMode::Apply);
        let mut views = upgrade();
        let new = work.install(run, RunMode::Apply);
        let needed_by_new = bring_needs(&new, RunMode::Apply);
        views.extend([needed, new, needed_by_new].concat());
        needs::look_again(run, &mut views);
        Ok(upgrade_output(run, views, RunMode::Apply, scope))
    };
    if !is_shown {
        return finish(&work, &planned, &|| {
            views(upgrade::upgrade(run.session, &work.installed, work.options))
        });
    }

    let shown = [planned.clone(), work.install(run, RunMode::DryRun)].concat();
    let needed = bring_needs(&shown, RunMode::DryRun);
    if arguments.dry_run {
        return Ok(upgrade_output(
            run,
            [shown, needed].concat(),
            RunMode::DryRun,
            scope,
        ));
    }
    let declined = choose::declined(&shown, &needed, scope)?;
    planned.retain(|view| !declined.contains(&view.slug));
    if !declined.is_empty() {
        // Only a plan tells which slug a new bundle gets.
        let how = work.install_options(RunMode::DryRun);
        let is_declined = |candidate| {
            let views = install_views(run, std::slice::from_ref(candidate), how);
            views.iter().any(|view| declined.contains(&view.slug))
        };
        work.new = Vec::from_iter(work.new.iter().filter(|it| !is_declined(it)).cloned());
    }
    finish(&work, &planned, &|| {
        work.upgrade_as_shown(run, &previews, &declined)
    })
}

/// Shows what an upgrade would do. Risks hold only a dry run, because a person who is asked can approve them.
fn planned_view(preview: Attempt<UpgradePreview>, arguments: &UpgradeArgs) -> AgentView {
    let stop = preview.as_ref().ok().and_then(|preview| preview.stop);
    let mut view = AgentView::from(preview);
    if let Some(stop) = stop
        && match stop {
            GateStop::Held => arguments.dry_run,
            GateStop::Waiting => !arguments.install,
            GateStop::Rejected | GateStop::Unloadable => true,
        }
    {
        view.action = Some(stop.into());
        view.changed = false;
    }
    view
}

pub(super) fn apply(run: &CommandRun<'_>, file: &PlanFile) -> CommandOutput {
    let views = views(upgrade::apply_saved(run.session, &file.steps));
    upgrade_output(run, views, RunMode::Apply, AgentScope::Named)
}

/// The output is a failure if an agent's source gave no answer, so that a deploy does not pass with the old release.
fn upgrade_output(
    run: &CommandRun<'_>,
    views: Vec<AgentView>,
    mode: RunMode,
    scope: AgentScope,
) -> CommandOutput {
    let unanswered = views.iter().filter(|view| {
        view.certainty == Certainty::StaleSource
            && !matches!(view.action, Some(Action::Installed | Action::Skipped))
    });
    let slugs = Vec::from_iter(unanswered.map(|view| view.slug.clone()));
    let retired = views.iter().any(|it| it.is_newly_retired && !it.pinned);
    let advice = retired.then_some(format!(
        "to remove all that are retired: {PROGRAM} uninstall --retired"
    ));
    let mut output = outcome(views, mode, scope).advised(advice);
    if !slugs.is_empty() && !run.cli.remote.offline {
        let error = Error::unreachable(format!(
            "the source gave no answer, so a newer release may be missing: {}",
            listed(&slugs)
        ));
        output.fail(error.with_hint("run it again later; --offline accepts the last good copy"));
    }
    output
}

impl<'a> UpgradeSelection<'a> {
    fn select(run: &CommandRun<'_>, arguments: &'a UpgradeArgs) -> Result<UpgradeSelection<'a>> {
        let session = run.session;
        let slug = arguments.selection.slug.as_deref();
        let mut installed = Vec::new();
        let mut new = Vec::new();
        // The bundles of each name that has no agent yet, which the operator has chosen by typing it.
        let mut chosen = Vec::new();
        for name in arguments.selection.name.iter().chain(&arguments.more) {
            let from_repository = lookup::agents_from(session, name)?;
            if slug.is_none() && !from_repository.is_empty() {
                if arguments.install {
                    new.extend(lookup::new_in(session, name, &from_repository)?);
                }
                installed.extend(from_repository);
                continue;
            }
            let found = lookup::installed_and_new(session, name, slug)?;
            if found.installed.is_empty() && (found.new.is_empty() || !arguments.install) {
                // This fails, and says why the name is no agent's.
                installed.push(lookup::agent(session, name, slug)?);
            }
            if found.installed.is_empty() {
                chosen.extend(found.new.iter().map(|request| request.name()));
            }
            installed.extend(found.installed);
            if arguments.install {
                new.extend(found.new.into_iter().map(InstallCandidate::from));
            }
        }
        if arguments.selection.all {
            installed = lookup::all_agents(session)?;
            if arguments.install {
                new = lookup::not_installed(session)?;
            }
        }
        let mut unapproved = Vec::new();
        if arguments.dry_run || !run.can_ask() {
            unapproved = gained::among(session, &new)?;
            unapproved.retain(|name| !chosen.contains(name));
        }
        Ok(UpgradeSelection {
            installed: each_once(installed),
            new,
            unapproved,
            placement: PlacementRequest {
                slug,
                into: arguments.into.as_deref(),
                runtimes: WantedRuntimes {
                    names: &arguments.runtimes,
                    is_optional: arguments.selection.all,
                },
            },
            options: UpgradeOptions {
                respects_pins: arguments.selection.all,
                gates: GateOptions {
                    hold_risky: arguments.hold_risky,
                    retry: arguments.retry,
                },
            },
        })
    }

    /// Installs the new bundles, or says what that would do.
    fn install(&self, run: &CommandRun<'_>, mode: RunMode) -> Vec<AgentView> {
        install_views(run, &self.new, self.install_options(mode))
    }

    fn install_options(&self, mode: RunMode) -> InstallOptions<'_> {
        InstallOptions {
            placement: self.placement,
            mode,
            if_present: IfPresent::Skip,
            unapproved: &self.unapproved,
            hold_risky: self.options.gates.hold_risky,
        }
    }

    /// Upgrades the agents whose plans were shown and not declined. One that had no plan keeps its failure.
    fn upgrade_as_shown(
        &self,
        run: &CommandRun<'_>,
        previews: &[Attempt<UpgradePreview>],
        declined: &HashSet<String>,
    ) -> Vec<AgentView> {
        let mut reviewed = Vec::new();
        let mut failed = Vec::new();
        for (agent, preview) in self.installed.iter().zip(previews) {
            match preview {
                _ if declined.contains(agent.record.slug.as_str()) => {}
                Ok(preview) => reviewed.push(ReviewedAgent {
                    agent,
                    fingerprint: preview.fingerprint.as_ref(),
                }),
                Err(failure) => failed.push(Err(failure.clone())),
            }
        }
        let upgraded = upgrade::upgrade_reviewed(run.session, &reviewed, self.options);
        let mut views = views(upgraded.into_iter().chain(failed));
        views.sort_by(|one, other| one.slug.cmp(&other.slug));
        views
    }
}
