//! The helpers that the commands in a home share.

use std::collections::HashSet;
use std::io::IsTerminal;

use crate::catalog::{SelectedAgent, Session, lookup};
use crate::cli::args::CliArgs;
use crate::cli::escape::safe_lines;
use crate::cli::exit::CommandExit;
use crate::cli::terminal::prompts;
use crate::cli::text::agents::{self, AgentScope};
use crate::cli::view::{AgentView, CommandOutput};
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::Address;
use crate::operations::Action;
use crate::operations::running::RunMode;
use crate::plan::Drift;
use crate::store::Record;

/// One run of a command in a home.
pub(super) struct CommandRun<'a> {
    pub cli: &'a CliArgs,
    pub session: &'a Session<'a>,
}

impl CommandRun<'_> {
    /// Whether there is a person to ask, who has not said yes already.
    pub(super) fn can_ask(&self) -> bool {
        !self.cli.yes && prompts::is_interactive()
    }

    /// The installed agent that an argument names.
    pub(super) fn record(&self, name: &str) -> Result<Record> {
        Ok(lookup::agent(self.session, name, None)?.record)
    }

    /// The named agents, each once; with no name, all of them.
    pub(super) fn agents(&self, names: &[String]) -> Result<Vec<SelectedAgent>> {
        if names.is_empty() {
            return lookup::all_agents(self.session);
        }
        let mut agents = Vec::new();
        for name in names {
            agents.extend(lookup::agents(self.session, name, None)?);
        }
        Ok(each_once(agents))
    }

    /// The arguments, with the slugs of a repository's agents in place of its address.
    pub(super) fn each_agent_named(&self, names: &[String]) -> Vec<String> {
        let mut each = Vec::new();
        for name in names {
            match lookup::followers_of(self.session, name) {
                Ok(agents) if !agents.is_empty() => {
                    each.extend(agents.iter().map(|record| record.slug.to_string()));
                }
                // An argument that is at fault fails by itself, when its turn comes.
                _ => each.push(name.clone()),
            }
        }
        each
    }
}

/// Drops an agent that an earlier argument has named too.
pub(super) fn each_once(mut agents: Vec<SelectedAgent>) -> Vec<SelectedAgent> {
    let mut slugs = HashSet::new();
    agents.retain(|agent| slugs.insert(agent.record.slug.clone()));
    agents
}

/// Runs a command for each argument in turn. One that fails does not stop the others.
pub(super) fn for_each_name(
    names: &[String],
    command: impl Fn(&str) -> Result<CommandOutput>,
) -> Result<CommandOutput> {
    if let [name] = names {
        return command(name);
    }
    let mut all = CommandOutput::new(String::new());
    for name in names {
        match command(name) {
            Ok(output) => all.append(output),
            Err(error) => all.fail(error),
        }
    }
    Ok(all)
}

pub(super) fn parse_addresses(arguments: &[String]) -> Result<Vec<Address>> {
    arguments.iter().map(|address| address.parse()).collect()
}

/// The mode that `--dry-run` chooses.
pub(super) fn mode(dry_run: bool) -> RunMode {
    if dry_run {
        RunMode::DryRun
    } else {
        RunMode::Apply
    }
}

/// Returns the code that asks for a person if `test` holds for any agent that was not skipped.
pub(super) fn needs_person(views: &[AgentView], test: impl Fn(&AgentView) -> bool) -> CommandExit {
    let is_due = |view: &AgentView| view.action != Some(Action::Skipped) && test(view);
    CommandExit::NeedsPerson.when(views.iter().any(is_due))
}

/// The output of a command that worked on one agent.
pub(super) fn done(view: impl Into<AgentView>) -> CommandOutput {
    let view = view.into();
    CommandOutput::of_agents(agents::done(&view), vec![view])
}

/// Like [`done`], for a command that may have opened conflicts.
pub(super) fn done_with_conflicts(view: AgentView) -> CommandOutput {
    let exit = needs_person(std::slice::from_ref(&view), AgentView::has_conflicts);
    done(view).or_exit(exit)
}

/// The output of `install`, `upgrade` and `apply`.
pub(super) fn outcome(
    mut views: Vec<AgentView>,
    mode: RunMode,
    scope: AgentScope,
) -> CommandOutput {
    super::needs::drop_met(&mut views);
    let exit = needs_person(&views, |view| {
        let is_stopped = matches!(
            view.action,
            Some(Action::Held | Action::Rejected | Action::Waiting | Action::Unloadable)
        );
        is_stopped || view.has_conflicts() || view.drift == Drift::Missing
    });
    CommandOutput::of_agents(agents::outcome(&views, mode, scope), views).or_exit(exit)
}

/// Prepares content that was asked for: a program gets it as it is, and a terminal with control characters escaped.
pub(super) fn content(bytes: Vec<u8>) -> Vec<u8> {
    if !std::io::stdout().is_terminal() {
        return bytes;
    }
    let text = match DecodedText::decode(&bytes) {
        Some(text) => text.body,
        None => String::from_utf8_lossy(&bytes),
    };
    safe_lines(&text).into_bytes()
}
