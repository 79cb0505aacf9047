//! Asks a person at a terminal which agents to upgrade, and for which tools to install.

use std::collections::HashSet;

use super::install::install_views;
use super::run::CommandRun;
use crate::bundle::BundleKind;
use crate::catalog::InstallCandidate;
use crate::cli::escape::safe;
use crate::cli::terminal::prompts;
use crate::cli::text::agents::{self, AgentScope};
use crate::cli::text::changes::ChangeDetail;
use crate::cli::view::AgentView;
use crate::config::RuntimeName;
use crate::error::Result;
use crate::operations::install::InstallOptions;
use crate::operations::running::RunMode;
use crate::operations::setup;
use crate::wording::counted;

/// Returns the slugs of the agents that the person leaves out. Leaving all out is an error.
///
/// `needed` are the skills that come along with the agents which call them.
pub(super) fn declined(
    planned: &[AgentView],
    needed: &[AgentView],
    scope: AgentScope,
) -> Result<HashSet<String>> {
    let changing = Vec::from_iter(planned.iter().filter(|view| view.would_change()));
    let count = changing.len() + needed.len();
    let question = format!("Change {}?", counted(count, "agent"));
    if changing.len() < 2 {
        if count > 0 {
            let all = [planned, needed].concat();
            prompts::show(&(agents::outcome(&all, RunMode::DryRun, scope) + "\n"));
            prompts::require_consent(&question)?;
        }
        return Ok(HashSet::new());
    }

    if !needed.is_empty() {
        prompts::show(&(agents::outcome(needed, RunMode::DryRun, scope) + "\n"));
    }
    prompts::show(&agents::choices(&changing));
    let slugs = Vec::from_iter(changing.iter().map(|view| view.slug.as_str()));
    loop {
        let answer = prompts::ask(&format!("{question} [y/N]")).unwrap_or_default();
        let (is_look, words) = match answer.to_lowercase().as_str() {
            "y" | "yes" => return Ok(HashSet::new()),
            "" | "n" | "no" => return Err(prompts::cancelled()),
            _ => (answer.starts_with('?'), answer.trim_start_matches('?')),
        };
        match prompts::chosen(words, &slugs) {
            Err(word) => prompts::show(&format!("`{}` is none of these.\n", safe(word))),
            Ok(chosen) if is_look || chosen.is_empty() => {
                let views = Vec::from_iter(chosen.iter().map(|it| changing[*it].clone()));
                if !views.is_empty() {
                    prompts::show(&(agents::diff(&views, ChangeDetail::default()) + "\n"));
                }
            }
            Ok(chosen) => {
                let others = (0..slugs.len()).filter(|index| !chosen.contains(index));
                return Ok(others.map(|index| slugs[index].to_owned()).collect());
            }
        }
    }
}

/// Offers the user's tools for new skills, plugins and the like, if nothing says where those go.
pub(super) fn tools(
    run: &CommandRun<'_>,
    candidates: &[InstallCandidate],
    how: InstallOptions<'_>,
) -> Result<Vec<RuntimeName>> {
    let is_placed = how.placement.into.is_some()
        || !how.placement.runtimes.names.is_empty()
        || !run.session.store.config.default_runtimes.0.is_empty();
    if is_placed || !run.can_ask() || how.mode == RunMode::DryRun {
        return Ok(Vec::new());
    }
    let found = setup::found_tools();
    let dry_run = InstallOptions {
        mode: RunMode::DryRun,
        ..how
    };
    let is_for_tools =
        |view: &AgentView| view.error.is_none() && view.kind.is_some_and(BundleKind::is_for_tools);
    if found.is_empty()
        || !install_views(run, candidates, dry_run)
            .iter()
            .any(is_for_tools)
    {
        return Ok(Vec::new());
    }
    let names = Vec::from_iter(found.iter().map(|tool| tool.name));
    for (tool, number) in found.iter().zip(1..) {
        prompts::show(&format!("{number}  {} ({})\n", tool.name, tool.title));
    }
    loop {
        let answer = prompts::ask("Install for which tools? [ALL, none, numbers or names]");
        let answer = answer.ok_or_else(prompts::cancelled)?.to_lowercase();
        match (answer.as_str(), prompts::chosen(&answer, &names)) {
            ("" | "all" | "y" | "yes", _) => return Ok(setup::names_of(&found)),
            ("none" | "n" | "no", _) => return Ok(Vec::new()),
            (_, Ok(chosen)) => {
                return Ok(setup::names_of(&Vec::from_iter(
                    chosen.iter().map(|it| found[*it]),
                )));
            }
            (_, Err(word)) => prompts::show(&format!("`{}` is none of these.\n", safe(word))),
        }
    }
}
