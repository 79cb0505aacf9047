//! Where an agent runs, and what its runtimes lack.

use crate::cli::report::AgentReport;
use crate::cli::style::{YELLOW, paint, safe};
use crate::wording::listed;

/// `for claude, codex`; none if no runtime is recorded.
pub fn runtimes_note(report: &AgentReport) -> Option<String> {
    if report.runtimes.is_empty() {
        return None;
    }
    Some(format!("for {}", listed(&report.runtimes)))
}

/// What to say of an agent that has gained a runtime.
pub fn runs_in(report: &AgentReport) -> String {
    format!("now runs in {}", listed(&report.runtimes))
}

/// What was pushed, for an upgrade that had nothing else to do.
pub fn pushed_line(report: &AgentReport) -> String {
    if report.pushed.is_empty() {
        return String::new();
    }
    format!("  {:14}  {}\n", "pushed", safe(listed(&report.pushed)))
}

/// A line for each thing that an upgrade would give a runtime.
pub fn lacking_lines(report: &AgentReport) -> String {
    let noun = paint(YELLOW, format!("{:14}", "runtime"));
    let lines = report
        .runtimes_lack
        .iter()
        .map(|what| format!("  {noun}  {}\n", safe(what)));
    lines.collect()
}
