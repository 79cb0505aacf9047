//! The result of `agent sync`.

use super::summary::{remaining, title};
use crate::cli::escape::safe;
use crate::cli::view::AgentView;
use crate::operations::Action;
use crate::wording::counted;

/// A line for each agent that lacked something, and a count of the others.
pub fn synced(views: &[AgentView]) -> String {
    if views.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let mut out = String::new();
    let mut whole = 0;
    for view in views {
        match view.action {
            Some(Action::Synced) => out += &format!("{}: {}\n", title(view), restored(view)),
            Some(_) if view.error.is_none() => whole += 1,
            _ => out += &format!("{}: failed\n", title(view)),
        }
    }
    if whole > 0 {
        out += &format!("{} lacked nothing.\n", remaining(whole, !out.is_empty()));
    }
    out
}

/// For `sync --check`: the ways in which each agent is not what the lock says, and a count of the others.
pub fn checked(views: &[AgentView]) -> String {
    let mut out = String::new();
    for view in views {
        for disagreement in &view.disagreements {
            out += &format!("{}: {}\n", title(view), safe(disagreement));
        }
    }
    let agrees = |view: &&AgentView| view.disagreements.is_empty() && view.error.is_none();
    match views.iter().filter(agrees).count() {
        0 if !views.is_empty() => out,
        count => format!(
            "{out}{} as the lock says.\n",
            remaining(count, !out.is_empty())
        ),
    }
}

fn restored(view: &AgentView) -> String {
    match view.files.written {
        0 if view.modules.is_empty() => "restored its links".to_owned(),
        0 => format!(
            "restored its links and {}",
            counted(view.modules.len(), "module")
        ),
        _ => format!("restored {}", view.summary.as_deref().unwrap_or_default()),
    }
}
