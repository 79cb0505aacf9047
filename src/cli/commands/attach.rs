//! `--for` with the slug of an installed agent, whose bundle need not be registered or reachable.

use std::path::Path;

use super::run::Run;
use crate::bundle::Kind;
use crate::cli::agents;
use crate::cli::output::{Agents, Exit, Output};
use crate::cli::report::{Action, AgentReport, reports};
use crate::cli::style::safe;
use crate::error::Result;
use crate::operations::attach::attach_all;
use crate::operations::running::Mode;
use crate::plan::Selected;
use crate::source::Source;
use crate::tree::Slug;

/// The installed agent whose own slug an argument is, if `--for` names runtimes.
pub(super) fn installed(run: &Run<'_>, argument: &str) -> Result<Option<Selected>> {
    if run.context.settings.runtimes.is_empty() || Source::is_address(argument) {
        return Ok(None);
    }
    match Slug::new(argument) {
        Ok(slug) => Ok(run.context.store.ledger.agent(&slug)?.map(Selected::from)),
        Err(_) => Ok(None),
    }
}

/// Gives these agents the runtimes of `--for`.
pub(super) fn attach(run: &Run<'_>, agents: &[Selected], mode: Mode) -> Vec<AgentReport> {
    reports(attach_all(run.context, agents, mode))
}

/// A hint after installing a skill or plugin where no runtime looks for it.
pub(super) fn advice(reports: &[AgentReport], into: Option<&Path>) -> Option<String> {
    let mut unplaced = Vec::new();
    for report in reports {
        let is_new = report.action == Some(Action::Installed) && report.summary.is_some();
        if is_new
            && report.runtimes.is_empty()
            && matches!(report.kind, Some(Kind::Skill | Kind::Plugin))
        {
            unplaced.push(report.slug.as_str());
        }
    }
    let agents = match unplaced.len() {
        _ if into.is_some() => return None,
        0 => return None,
        1..=3 => unplaced.join(" "),
        _ => "--all".to_owned(),
    };
    Some(format!(
        "no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):\nagent install {agents} --for claude"
    ))
}

/// The output of an upgrade, with what attaching its agents beforehand had to say. Each agent keeps one report.
pub(super) fn followed_by(mut attached: Vec<AgentReport>, mut output: Output) -> Output {
    let Agents::Checked(upgraded) = &mut output.agents else {
        return output;
    };
    let mut lines = String::new();
    for report in upgraded {
        let Some(first) = attached.iter_mut().find(|first| first.slug == report.slug) else {
            continue;
        };
        if first.action == Some(Action::Attached) {
            lines += &format!("{}: {}\n", safe(&first.slug), agents::runs_in(first));
        }
        report.changed |= first.changed;
        for warning in &first.warnings {
            report.warn(warning);
        }
        // A failure that the upgrade has put right is no news, but one that left it unattached is.
        if first.action.is_none() && report.error.is_none() {
            report.error = first.error.take();
            report.hint = first.hint.take();
            output.exit = Exit::Failed;
        }
    }
    output.text.insert_str(0, &lines);
    output
}
