//! `agent conflicts`: each conflict with its values, and the command that settles it.

use super::summary::title;
use crate::cli::changes::{self, Detail};
use crate::cli::report::AgentReport;
use crate::cli::style::safe;
use crate::wording::counted;

/// A block for each agent that has conflicts.
pub fn conflicts(reports: &[AgentReport]) -> String {
    let in_conflict = reports.iter().filter(|report| !report.changes.is_empty());
    let blocks: Vec<String> = in_conflict.map(block).collect();
    if !blocks.is_empty() {
        let mut changes = reports.iter().flat_map(|report| &report.changes);
        let has_suggestion = changes.any(|change| change.suggestion.is_some());
        let suggested = if has_suggestion { " --suggested," } else { "" };
        let blocks = blocks.join("\n");
        return format!(
            "{blocks}\nIn place of --take-target: --keep-local,{suggested} --value V or --edit.\n"
        );
    }
    // An agent that could not be checked may have some.
    if reports.iter().any(|report| report.error.is_some()) {
        return String::new();
    }
    "No conflicts.\n".to_owned()
}

fn block(report: &AgentReport) -> String {
    let mut out = format!(
        "{}: {}\n",
        title(report),
        counted(report.changes.len(), "conflict")
    );
    for (change, conflict) in report.changes.iter().zip(&report.conflicts) {
        let values = changes::one(change, Detail::default());
        out += &format!("\n{values}  {}\n", safe(&conflict.command));
    }
    out
}
