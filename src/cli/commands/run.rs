//! What the commands that need a home have in common.

use std::collections::HashSet;
use std::io::IsTerminal;

use crate::cli::args::Cli;
use crate::cli::output::{Exit, Output};
use crate::cli::progress::Meter;
use crate::cli::report::{Action, AgentReport, Drift};
use crate::cli::style::safe_lines;
use crate::cli::{agents, prompts};
use crate::document::Text;
use crate::error::Result;
use crate::operations::running::Mode;
use crate::plan::{Context, Selected, lookup};
use crate::store::Record;

/// One run of a command in a home.
pub(super) struct Run<'a> {
    pub cli: &'a Cli,
    pub context: &'a Context<'a>,
    pub meter: &'a Meter,
}

impl Run<'_> {
    /// Whether there is a person to ask, who has not said yes already.
    pub(super) fn can_ask(&self) -> bool {
        !self.cli.yes && prompts::is_interactive()
    }

    /// The installed agent that an argument names.
    pub(super) fn record(&self, name: &str) -> Result<Record> {
        Ok(lookup::agent(self.context, name, None)?.record)
    }

    /// The named agents, each once; with no name, all of them.
    pub(super) fn agents(&self, names: &[String]) -> Result<Vec<Selected>> {
        if names.is_empty() {
            return lookup::all_agents(self.context);
        }
        let agents = names
            .iter()
            .map(|name| lookup::agent(self.context, name, None));
        agents.collect::<Result<_>>().map(each_once)
    }
}

/// Drops an agent that an earlier argument has named too.
pub(super) fn each_once(mut agents: Vec<Selected>) -> Vec<Selected> {
    let mut slugs = HashSet::new();
    agents.retain(|agent| slugs.insert(agent.record.slug.clone()));
    agents
}

/// Runs a command for each argument in turn. One that fails does not stop the others.
pub(super) fn for_each_name(
    names: &[String],
    command: impl Fn(&str) -> Result<Output>,
) -> Result<Output> {
    if let [name] = names {
        return command(name);
    }
    let mut all = Output::new(String::new());
    for name in names {
        match command(name) {
            Ok(output) => all.append(output),
            Err(error) => all.fail(error),
        }
    }
    Ok(all)
}

/// A failure if the command failed for any agent.
pub(super) fn exit_of(reports: &[AgentReport]) -> Exit {
    Exit::Failed.when(reports.iter().any(AgentReport::has_failed))
}

/// Like [`exit_of`], for a command that leaves conflicts for a person.
pub(super) fn exit_with_conflicts(reports: &[AgentReport]) -> Exit {
    let mut acted_on = reports
        .iter()
        .filter(|report| report.action != Some(Action::Skipped));
    exit_of(reports).or(Exit::NeedsPerson.when(acted_on.any(|report| report.counts.conflict > 0)))
}

/// What `--exit-code` asks for.
pub(super) fn exit_for_drift(reports: &[AgentReport]) -> Exit {
    let mut counted = reports
        .iter()
        .filter(|report| report.action != Some(Action::Skipped));
    Exit::NeedsPerson.when(counted.any(|report| report.drift.needs_attention()))
}

/// The output of a command that worked on one agent.
pub(super) fn done(report: impl Into<AgentReport>) -> Output {
    let reports = vec![report.into()];
    let text = agents::done(&reports[0]);
    let exit = exit_of(&reports);
    Output::of_agents(reports, text, exit)
}

/// Like [`done`], for a command that may have opened conflicts.
pub(super) fn done_with_conflicts(report: AgentReport) -> Output {
    let exit = exit_with_conflicts(std::slice::from_ref(&report));
    Output {
        exit,
        ..done(report)
    }
}

/// The output of `install`, `upgrade` and `apply`.
pub(super) fn outcome(reports: Vec<AgentReport>, mode: Mode, scope: agents::Scope) -> Output {
    let tense = match mode {
        Mode::Apply => agents::Tense::Done,
        Mode::DryRun => agents::Tense::Planned,
    };
    let text = agents::outcome(&reports, tense, scope);
    let cannot_load = reports
        .iter()
        .any(|report| report.drift == Drift::Missing && report.action != Some(Action::Skipped));
    let is_stopped = reports
        .iter()
        .any(|report| matches!(report.action, Some(Action::Held | Action::Rejected)));
    let exit = exit_with_conflicts(&reports).or(Exit::NeedsPerson.when(cannot_load || is_stopped));
    Output::of_agents(reports, text, exit)
}

/// Content that was asked for: as it is for a program, and with escape codes defused for a terminal.
pub(super) fn content(bytes: Vec<u8>) -> Vec<u8> {
    if !std::io::stdout().is_terminal() {
        return bytes;
    }
    let text = match Text::decode(&bytes) {
        Some(text) => text.body,
        None => String::from_utf8_lossy(&bytes),
    };
    safe_lines(&text).into_bytes()
}
