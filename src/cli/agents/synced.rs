//! What `agent sync` restored.

use super::summary::title;
use crate::cli::report::{Action, AgentReport};
use crate::wording::counted;

/// A line for each agent that lacked something, and a count of the others.
pub fn synced(reports: &[AgentReport]) -> String {
    if reports.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let mut out = String::new();
    let mut whole = 0;
    for report in reports {
        match report.action {
            Some(Action::Synced) => out += &format!("{}: {}\n", title(report), restored(report)),
            Some(_) if report.error.is_none() => whole += 1,
            _ => out += &format!("{}: failed\n", title(report)),
        }
    }
    if whole > 0 {
        let noun = if out.is_empty() {
            "agent"
        } else {
            "other agent"
        };
        out += &format!("{} lacked nothing.\n", counted(whole, noun));
    }
    out
}

fn restored(report: &AgentReport) -> String {
    match report.files.written {
        0 if report.modules.is_empty() => "restored its links".to_owned(),
        0 => format!(
            "restored its links and {}",
            counted(report.modules.len(), "module")
        ),
        files => format!(
            "restored {} as released, without any edits",
            counted(files, "file")
        ),
    }
}
