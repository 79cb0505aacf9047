//! The commands that show how agents stand and write nothing: `status`, `modules`, `log`, `conflicts` and `rebase`.

use super::run::{CommandRun, needs_person};
use crate::catalog::lookup;
use crate::cli::args::{AgentFilter, CliCommand, OutputFormat};
use crate::cli::exit::CommandExit;
use crate::cli::text::agents::{self, AgentScope};
use crate::cli::view::{AgentView, CommandOutput, prometheus, views};
use crate::error::Result;
use crate::operations::query::{conflicts, log, rebase, status};
use crate::wording::PROGRAM;

pub(super) fn status(
    run: &CommandRun<'_>,
    filter: &AgentFilter,
    exit_code: bool,
) -> Result<CommandOutput> {
    let views = statuses(run, filter)?;
    let text = match (&run.cli.command, run.cli.format) {
        (_, OutputFormat::Json) => String::new(),
        (_, OutputFormat::Prometheus) => prometheus::status(&views),
        (CliCommand::Modules(_), _) => agents::modules(&views),
        _ => agents::status(&views, AgentScope::of(filter.names.is_empty())),
    };
    let unchecked = CommandExit::Failed.when(!views.iter().all(AgentView::is_fully_checked));
    let drifted = needs_person(&views, |view| exit_code && view.drift.needs_attention());
    let advice = views.is_empty().then_some(match run.session.store.homes.project() {
        Some(_) => format!("`{PROGRAM} adopt --all` takes over the skills that are here, and `{PROGRAM} install SOURCE` adds one"),
        None => format!("`{PROGRAM} setup` takes over the skills that you have, and `{PROGRAM} install SOURCE` adds one"),
    });
    let output = CommandOutput::of_agents(text, views);
    Ok(output.or_exit(unchecked.or(drifted)).advised(advice))
}

/// The status of each agent, also of one whose install was cut short and left no record.
fn statuses(run: &CommandRun<'_>, agents: &AgentFilter) -> Result<Vec<AgentView>> {
    let mut interrupted = status::interrupted_installs(run.session)?;
    let mut found = Vec::new();
    let mut names = agents.names.clone();
    if !names.is_empty() {
        interrupted.retain(|status| names.iter().any(|name| name == status.record.slug.as_str()));
        names.retain(|name| interrupted.iter().all(|it| name != it.record.slug.as_str()));
    }
    if agents.names.is_empty() || !names.is_empty() {
        found = status::status(run.session, &run.agents(&names)?);
    }
    found.extend(interrupted.into_iter().map(Ok));
    Ok(views(found))
}

pub(super) fn log(run: &CommandRun<'_>, agents: &AgentFilter) -> Result<CommandOutput> {
    let views = views(log::log(run.session, &run.agents(&agents.names)?));
    Ok(CommandOutput::of_agents(agents::log(&views), views))
}

pub(super) fn conflicts(
    run: &CommandRun<'_>,
    agents: &AgentFilter,
    full: bool,
) -> Result<CommandOutput> {
    let selected = run.agents(&agents.names)?;
    let views = views(conflicts::conflicts(run.session, &selected));
    Ok(CommandOutput::of_agents(
        agents::conflicts(&views, full),
        views,
    ))
}

pub(super) fn rebase(
    run: &CommandRun<'_>,
    name: &str,
    slug: Option<&str>,
    artifact: Option<&str>,
) -> Result<CommandOutput> {
    let agent = lookup::agent(run.session, name, slug)?;
    let views = views([rebase::rebase(run.session, &agent, artifact)]);
    let text = match artifact {
        Some(_) => agents::artifact(&views[0]),
        None => agents::previews(&views[0]),
    };
    Ok(CommandOutput::of_agents(text, views))
}
