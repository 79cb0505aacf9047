//! The `next:` lines that end the output.

use crate::cli::escape::safe;
use crate::cli::text::style::{DIM, paint};
use crate::cli::view::AgentView;
use crate::plan::Drift;
use crate::wording::PROGRAM;

/// The most agents to resolve that get a line each; `agent conflicts` stands for more.
const MOST_TO_RESOLVE: usize = 3;

/// The agents that a command was about.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentScope {
    /// Those that were named.
    Named,
    /// Every agent, so that pinned ones are not upgraded.
    All,
}

impl AgentScope {
    /// The scope of a command that was, or was not, given `--all`.
    pub fn of(is_all: bool) -> AgentScope {
        if is_all { Self::All } else { Self::Named }
    }
}

/// The commands to run next: each agent's own, or one that covers many.
pub fn next_steps(views: &[AgentView], scope: AgentScope) -> String {
    let [upgrade, upgrade_all, resolve, conflicts] =
        &["upgrade", "upgrade --all", "resolve", "conflicts"]
            .map(|words| format!("{PROGRAM} {words}"));
    let mut steps = Vec::new();
    for view in views {
        let stays_behind = scope == AgentScope::All && view.pinned && view.drift == Drift::Behind;
        if view.error.is_none() && !stays_behind {
            steps.extend(view.next.as_deref());
        }
    }
    if scope == AgentScope::All && count(&steps, upgrade) > 1 {
        // With `--all`, `--install` would bring every registered bundle.
        steps.retain(|step| !step.starts_with(upgrade) || step.ends_with(" --install"));
        steps.insert(0, upgrade_all);
    }
    if count(&steps, resolve) > MOST_TO_RESOLVE {
        steps.retain(|step| !step.starts_with(resolve));
        steps.push(conflicts);
    }
    if steps.is_empty() {
        return String::new();
    }
    let mut out = "\n".to_owned();
    for step in steps {
        out += &format!("{} {}\n", paint(DIM, "next:"), safe(step));
    }
    out
}

fn count(steps: &[&str], command: &str) -> usize {
    steps
        .iter()
        .filter(|step| step.starts_with(command))
        .count()
}
