//! `agent setup`: shows its plan, asks, and then adopts, installs our skill and adds the hooks.

use super::adopt::adopt_all;
use super::install::install_views;
use super::run::CommandRun;
use crate::catalog::{InstallCandidate, SelectedAgent, lookup};
use crate::cli::terminal::prompts;
use crate::cli::text::setup as text;
use crate::cli::view::{AgentView, CommandOutput, SetupView, views};
use crate::error::{Error, Result};
use crate::operations::PlacementRequest;
use crate::operations::install::{IfPresent, InstallOptions};
use crate::operations::placement::{attach_all, detach};
use crate::operations::query::local::local_changes;
use crate::operations::running::RunMode;
use crate::operations::setup::{self, BuiltInFiles, SettingsChanges};
use crate::operations::uninstall::{UninstallScope, uninstall};
use crate::operations::upgrade::{UpgradeOptions, upgrade};
use crate::runtime::WantedRuntimes;
use crate::runtime::tools::Tool;
use crate::store::Record;

/// The result of one pass, and whether it changes anything.
struct SetupPass {
    output: CommandOutput,
    has_work: bool,
}

pub(super) fn setup(run: &CommandRun<'_>, is_undo: bool) -> Result<CommandOutput> {
    let pass = |mode| match is_undo {
        true => take_out(run, mode),
        false => put_in(run, mode),
    };
    if !run.cli.yes {
        let SetupPass {
            mut output,
            has_work,
        } = pass(RunMode::DryRun)?;
        if has_work && !run.can_ask() {
            output.advice.clear();
            output.fail(
                Error::new("that is the plan; nothing was changed")
                    .with_hint("add --yes to carry it out"),
            );
            return Ok(output);
        }
        if has_work {
            prompts::show(&(output.text + "\n"));
            prompts::require_consent("Go ahead?")?;
        }
        // The second pass gives the same warnings again.
        run.session.forget_warnings();
    }
    Ok(pass(RunMode::Apply)?.output)
}

fn put_in(run: &CommandRun<'_>, mode: RunMode) -> Result<SetupPass> {
    let (store, tools) = (run.session.store, setup::found_tools());
    // `for:` is set last, so that a copy is adopted for the tools that have it, and is given to no other.
    let mut output = adopt_all(run, WantedRuntimes::default(), mode)?;
    let has_adoptions = output.views().iter().any(|view| view.error.is_none());
    if !has_adoptions {
        output.advice.clear();
    }
    if output.views().is_empty() {
        output.text.clear();
    }

    let gains_skill = match setup::installed_skill(store)? {
        Some(record) => setup::names_of(&tools)
            .iter()
            .any(|it| !record.placement.runtimes.contains(it)),
        None => !tools.is_empty(),
    };
    if mode == RunMode::Apply && !tools.is_empty() {
        BuiltInFiles(&store.homes).write()?;
        output.append(CommandOutput::of_agents(
            String::new(),
            place_skill(run, &tools)?,
        ));
    }
    let settings = setup::add_settings(store, &tools, mode);
    output
        .warnings
        .extend(setup::hooks_switched_off(store, &tools));
    for tool in settings
        .changes
        .iter()
        .filter_map(|it| Tool::named(it.tool?))
    {
        output.advice.extend(
            tool.start_hook
                .iter()
                .filter_map(|it| it.approval)
                .map(str::to_owned),
        );
    }
    let mut pass = finish(output, &tools, settings, gains_skill, |view| {
        text::added(view, mode)
    });
    pass.has_work |= has_adoptions;
    Ok(pass)
}

/// Installs our skill, or brings it up to date and to the tools that lack it.
fn place_skill(run: &CommandRun<'_>, tools: &[&Tool]) -> Result<Vec<AgentView>> {
    let session = run.session;
    let runtimes = WantedRuntimes {
        names: &setup::names_of(tools),
        is_optional: true,
    };
    if let Some(record) = setup::installed_skill(session.store)? {
        let agents = [SelectedAgent::from(record)];
        let mut failed = views(attach_all(session, &agents, runtimes, RunMode::Apply));
        failed.retain(|view| view.error.is_some());
        if !failed.is_empty() {
            return Ok(failed);
        }
        let options = UpgradeOptions {
            respects_pins: true,
            ..UpgradeOptions::default()
        };
        return Ok(views(upgrade(session, &agents, options)));
    }
    let source = BuiltInFiles(&session.store.homes).skill_source();
    let candidate = InstallCandidate::from(lookup::bundle(session, &source.to_string_lossy())?);
    let how = InstallOptions {
        placement: PlacementRequest {
            slug: None,
            into: None,
            runtimes,
        },
        mode: RunMode::Apply,
        if_present: IfPresent::Fail,
        unapproved: &[],
        hold_risky: false,
    };
    Ok(install_views(run, &[candidate], how))
}

fn take_out(run: &CommandRun<'_>, mode: RunMode) -> Result<SetupPass> {
    let store = run.session.store;
    let settings = setup::remove_hooks(store, mode);
    let skill = setup::installed_skill(store)?.filter(|it| !it.placement.runtimes.is_empty());
    let mut output = CommandOutput::new(String::new());
    if mode == RunMode::Apply {
        if let Some(record) = &skill {
            output = CommandOutput::of_agents(String::new(), vec![remove_skill(run, record)?]);
        }
        // A hook that could not be taken out still needs its program.
        if settings.failures.is_empty() {
            BuiltInFiles(&store.homes).remove_program()?;
        }
    }
    let tools = setup::found_tools();
    Ok(finish(output, &tools, settings, skill.is_some(), |view| {
        text::removed(view, mode)
    }))
}

/// Uninstalls our skill. An edited one is detached instead, since an uninstall would leave it where the tools load it.
fn remove_skill(run: &CommandRun<'_>, record: &Record) -> Result<AgentView> {
    let local = views(local_changes(run.session, &[record.clone().into()]));
    Ok(AgentView::from(
        match local.iter().all(|view| view.changes.is_empty()) {
            true => uninstall(run.session, &record.slug, UninstallScope::UneditedFiles)?,
            false => detach(run.session, &record.slug, &record.placement.runtimes)?,
        },
    ))
}

fn finish(
    mut output: CommandOutput,
    tools: &[&'static Tool],
    settings: SettingsChanges,
    changes_skill: bool,
    describe: impl Fn(&SetupView) -> String,
) -> SetupPass {
    let has_failed = |view: &AgentView| view.slug == setup::SKILL_SLUG && view.error.is_some();
    let view = SetupView {
        tools: tools.iter().map(|tool| tool.name).collect(),
        settings: settings.changes,
        skill: changes_skill && !output.views().iter().any(has_failed),
    };
    output.text.insert_str(0, &describe(&view));
    settings
        .failures
        .into_iter()
        .for_each(|error| output.fail(error));
    let has_work = view.skill || !view.settings.is_empty();
    output.setup = Some(view);
    SetupPass { output, has_work }
}
