//! What a command that works on one agent did: `adopt`, `set`, `reset`, `resolve`, `rollback`, `pin` or `uninstall`.

use super::modules::moved_lines;
use super::next::{Scope, next_steps};
use super::runtimes::runs_in;
use super::summary::{Tense, tally, title};
use crate::cli::changes;
use crate::cli::report::{Action, AgentReport};
use crate::cli::style::{self, safe};
use crate::wording::counted;

/// How many changes of each class, or files left behind, are listed.
const MOST_LISTED: usize = 40;

/// A line on what was done, and what follows from it.
pub fn done(report: &AgentReport) -> String {
    let mut out = format!("{}: {}\n", title(report), deed(report));
    let open = counted(report.conflicts.len(), "conflict");
    match report.action {
        Some(Action::Adopted) => out += &adoption(report),
        Some(Action::Resolved) if !report.conflicts.is_empty() => {
            out += &format!("  {open} still open\n")
        }
        Some(Action::RolledBack) => {
            out += &changes::lines(&report.changes, MOST_LISTED, "--format json lists all");
            out += &moved_lines(report);
            if !report.conflicts.is_empty() {
                out += &format!("  {open} open: agent conflicts {}\n", report.slug);
            }
        }
        _ => {}
    }
    out += &files_left(report);
    let is_behind_on_purpose = matches!(report.action, Some(Action::RolledBack | Action::Pinned));
    if !is_behind_on_purpose {
        out += &next_steps(std::slice::from_ref(report), Scope::Named);
    }
    out
}

fn deed(report: &AgentReport) -> String {
    let summary = safe(report.summary.as_deref().unwrap_or_default());
    match report.action {
        Some(Action::Adopted) => format!("adopted {}, with {summary}", safe(report.path.display())),
        Some(Action::Attached) => runs_in(report),
        Some(Action::Detached) => format!("taken out of {summary}"),
        Some(Action::Set) => format!("set {summary}"),
        Some(Action::Restored) => format!("restored {summary}"),
        Some(Action::Reset) => format!("reset {summary}"),
        Some(Action::Uninstalled) if summary.is_empty() => "uninstalled".to_owned(),
        Some(Action::Uninstalled) => format!("uninstalled; {summary}"),
        Some(Action::RolledBack) if summary.is_empty() => "rolled back".to_owned(),
        Some(Action::Resolved | Action::RolledBack) => summary,
        Some(Action::Pinned) => "pinned; `agent upgrade --all` will skip it".to_owned(),
        Some(Action::Unpinned) => "unpinned".to_owned(),
        _ => "nothing to change".to_owned(),
    }
}

/// How well the base fits the adopted copy, and the drift that follows.
fn adoption(report: &AgentReport) -> String {
    let mut out = String::new();
    if let Some(base) = &report.base {
        out += &format!(
            "  the closest of {}: {}% of lines match, and {} of {} are identical\n",
            counted(base.candidates, "commit"),
            (base.likeness * 100.0).floor(),
            base.identical_files,
            counted(base.files, "file"),
        );
    }
    let mut notes = vec![style::drift(report.drift)];
    notes.extend(tally(report, Tense::Planned));
    out + &format!("  drift: {}\n", notes.join(", "))
}

fn files_left(report: &AgentReport) -> String {
    if report.left.is_empty() {
        return String::new();
    }
    let folder = safe(report.path.display());
    let mut out = format!("Left in {folder}, because they are yours or you edited them:\n");
    for file in report.left.iter().take(MOST_LISTED) {
        out += &format!("  {}\n", safe(file));
    }
    if report.left.len() > MOST_LISTED {
        out += &format!("  ... and {} more\n", report.left.len() - MOST_LISTED);
    }
    out
}
