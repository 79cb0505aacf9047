//! The `next:` lines that end a report.

use crate::cli::report::{AgentReport, Drift};
use crate::cli::style::{DIM, paint, safe};

/// With more agents to resolve than this, `agent conflicts` stands for them all.
const MOST_TO_RESOLVE: usize = 3;

/// Which agents a command was about.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Those that were named.
    Named,
    /// Every agent, so that pinned ones are not upgraded.
    All,
}

/// The commands to run next: each agent's own, or one that covers many.
pub fn next_steps(reports: &[AgentReport], scope: Scope) -> String {
    let mut steps = Vec::new();
    for report in reports {
        let stays_behind = scope == Scope::All && report.pinned && report.drift == Drift::Behind;
        if report.error.is_none() && !stays_behind {
            steps.extend(report.next.as_deref());
        }
    }
    if scope == Scope::All && count(&steps, "agent upgrade") > 1 {
        steps.retain(|step| !step.starts_with("agent upgrade"));
        steps.insert(0, "agent upgrade --all");
    }
    if count(&steps, "agent resolve") > MOST_TO_RESOLVE {
        steps.retain(|step| !step.starts_with("agent resolve"));
        steps.push("agent conflicts");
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
