//! `--for` with the slug of an installed agent, whose bundle need not be registered or reachable.

use std::path::Path;

use super::run::CommandRun;
use crate::bundle::BundleKind;
use crate::catalog::SelectedAgent;
use crate::cli::escape::safe;
use crate::cli::exit::CommandExit;
use crate::cli::text::agents;
use crate::cli::view::{AgentView, AgentsView, CommandOutput};
use crate::error::Result;
use crate::operations::Action;
use crate::runtime::WantedRuntimes;
use crate::source::Source;
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// Looks an argument up as the slug of an installed agent. Without `--for` it finds none.
pub(super) fn installed(
    run: &CommandRun<'_>,
    argument: &str,
    runtimes: WantedRuntimes<'_>,
) -> Result<Option<SelectedAgent>> {
    if runtimes.names.is_empty() || Source::is_address(argument) {
        return Ok(None);
    }
    match Slug::new(argument) {
        Ok(slug) => Ok(run
            .session
            .store
            .records
            .get(&slug)?
            .map(SelectedAgent::from)),
        Err(_) => Ok(None),
    }
}

/// A hint after installing a skill or plugin where no runtime looks for it.
pub(super) fn advice(views: &[AgentView], into: Option<&Path>) -> Option<String> {
    let mut unplaced = Vec::new();
    for view in views {
        let is_new = view.action == Some(Action::Installed) && view.summary.is_some();
        if is_new && view.runtimes.is_empty() && view.kind.is_some_and(BundleKind::is_for_tools) {
            unplaced.push(view.slug.as_str());
        }
    }
    let agents = match unplaced.len() {
        _ if into.is_some() => return None,
        0 => return None,
        1..=3 => unplaced.join(" "),
        _ => "--all".to_owned(),
    };
    Some(format!(
        "no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):\n{PROGRAM} install {agents} --for claude"
    ))
}

/// Adds the results of attaching to the output of the upgrade that followed, so that each agent has one entry.
pub(super) fn add_to_upgrade(
    mut attached: Vec<AgentView>,
    mut output: CommandOutput,
) -> CommandOutput {
    let AgentsView::Checked(upgraded) = &mut output.agents else {
        return output;
    };
    let mut lines = String::new();
    for view in upgraded {
        let Some(first) = attached.iter_mut().find(|first| first.slug == view.slug) else {
            continue;
        };
        if first.action == Some(Action::Attached) {
            lines += &format!("{}: {}\n", safe(&first.slug), agents::runs_in(first));
        }
        view.changed |= first.changed;
        for warning in &first.warnings {
            view.warn(warning);
        }
        // Only a failure that left the agent unattached is reported. The upgrade has retried any later step.
        if first.action.is_none() && view.error.is_none() {
            view.error = first.error.take();
            view.hint = first.hint.take();
            output.exit = CommandExit::Failed;
        }
    }
    output.text.insert_str(0, &lines);
    output
}
