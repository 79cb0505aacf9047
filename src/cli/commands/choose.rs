//! Asks a person at a terminal which of the planned upgrades and installs to carry out.

use std::collections::HashSet;

use crate::cli::escape::safe;
use crate::cli::terminal::prompts;
use crate::cli::text::agents::{self, AgentScope};
use crate::cli::text::changes::ChangeDetail;
use crate::cli::view::AgentView;
use crate::error::Result;
use crate::operations::running::RunMode;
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
