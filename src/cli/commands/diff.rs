//! `agent diff`: shows the plan, narrows or sums it up, and saves it.

use super::run::{CommandRun, content, each_once, needs_person, parse_addresses};
use crate::catalog::{SelectedAgent, lookup};
use crate::cli::args::{DiffArgs, OutputFormat};
use crate::cli::exit::CommandExit;
use crate::cli::text::changes::ChangeDetail;
use crate::cli::text::{agents, markdown};
use crate::cli::view::{AgentView, CommandOutput, FolderSum, PlanFile, views};
use crate::error::Result;
use crate::merge::Address;
use crate::operations::Action;
use crate::operations::query::{diff, local, patch};
use crate::operations::upgrade::UpgradeOptions;
use crate::plan::Drift;
use crate::tree::Slug;
use crate::wording::{PROGRAM, shell_word};

pub(super) fn diff(run: &CommandRun<'_>, arguments: &DiffArgs) -> Result<CommandOutput> {
    let (selected, addresses) = select(run, arguments)?;
    if run.cli.format == OutputFormat::Patch {
        return Ok(CommandOutput {
            raw: Some(content(patch::patch(run.session, &selected, &addresses)?)),
            ..CommandOutput::new(String::new())
        });
    }

    let options = UpgradeOptions {
        respects_pins: arguments.selection.all,
        ..UpgradeOptions::default()
    };
    let mut steps = Vec::new();
    let mut views = if arguments.local {
        views(local::local_changes(run.session, &selected))
    } else {
        let previews = diff::diff(run.session, &selected, options);
        let planned = previews.iter().flatten();
        steps.extend(planned.filter_map(|preview| preview.fingerprint.clone()));
        views(previews)
    };
    for view in &mut views {
        if !addresses.is_empty() {
            view.narrow(&addresses);
        }
        if arguments.stat {
            view.folders = Some(FolderSum::all(&view.changes));
        }
    }

    let text = text(&views, arguments, run.cli.format);
    let mut advice = None;
    if let Some(path) = &arguments.out {
        PlanFile::write(path, &run.session.settings, steps, &views)?;
        advice = Some(format!(
            "to carry it out: {PROGRAM} apply {}",
            shell_word(&path.to_string_lossy())
        ));
    }
    let exit = arguments.exit_code.then(|| exit_for_drift(&mut views));
    let output = CommandOutput::of_agents(text, views);
    Ok(output.or_exit(exit.unwrap_or_default()).advised(advice))
}

fn text(views: &[AgentView], arguments: &DiffArgs, format: OutputFormat) -> String {
    let detail = ChangeDetail {
        full: arguments.full,
        explain: arguments.explain,
        plain: false,
    };
    match format {
        OutputFormat::Json => String::new(),
        OutputFormat::Markdown if arguments.local => {
            // Nothing was compared with the target, so the drift that there is to show is that of the edits alone.
            let as_edited = |view: &AgentView| AgentView {
                drift: match view.changes.is_empty() {
                    _ if view.error.is_some() => view.drift,
                    true => Drift::None,
                    false => Drift::Local,
                },
                ..view.clone()
            };
            markdown::diff(&Vec::from_iter(views.iter().map(as_edited)), detail)
        }
        OutputFormat::Markdown => markdown::diff(views, detail),
        _ if arguments.local => agents::local_diff(views, detail),
        _ => agents::diff(views, detail),
    }
}

/// The exit code for `--exit-code`. A missing agent then counts as drift, and not as a failure.
fn exit_for_drift(views: &mut [AgentView]) -> CommandExit {
    for view in views.iter_mut() {
        if view.drift == Drift::Missing {
            view.warnings.extend(view.error.take());
        }
    }
    let is_unchecked =
        |view: &AgentView| view.action != Some(Action::Skipped) && !view.is_fully_checked();
    match views {
        all if all.iter().any(is_unchecked) => CommandExit::Failed,
        [only] if only.not_shown.is_some() && only.drift != Drift::Missing => {
            CommandExit::NeedsPerson.when(only.counts.clean_apply + only.counts.conflict > 0)
        }
        all => needs_person(all, |view| view.drift.needs_attention()),
    }
}

/// The agents, and the addresses to narrow to. Later arguments are more agents if each is the slug of
/// one, and none is a file or folder of the first.
fn select(
    run: &CommandRun<'_>,
    arguments: &DiffArgs,
) -> Result<(Vec<SelectedAgent>, Vec<Address>)> {
    let store = run.session.store;
    let Some(name) = &arguments.selection.name else {
        return Ok((lookup::all_agents(run.session)?, Vec::new()));
    };
    let mut agents = lookup::agents(run.session, name, arguments.selection.slug.as_deref())?;
    let (named, live) = (agents.len(), agents[0].record.live(&store.homes));
    for word in &arguments.addresses {
        if Slug::is_spelled_as_one(word)
            && !live.join(word).exists()
            && let Some(record) = store.records.get(&Slug::new(word)?)?
        {
            agents.push(record.into());
        }
    }
    if agents.len() == named + arguments.addresses.len() {
        return Ok((each_once(agents), Vec::new()));
    }
    agents.truncate(named);
    Ok((agents, parse_addresses(&arguments.addresses)?))
}
