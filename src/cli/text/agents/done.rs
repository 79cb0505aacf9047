//! The result of a command that works on one agent: `adopt`, `set`, `reset`, `resolve`, `rollback`, `pin` or `uninstall`.

use super::AgentScope;
use super::modules::moved_lines;
use super::next::next_steps;
use super::runtimes::runs_in;
use super::summary::{tally, title};
use crate::cli::escape::safe;
use crate::cli::text::{changes, style};
use crate::cli::view::AgentView;
use crate::operations::Action;
use crate::operations::running::RunMode;
use crate::wording::{PROGRAM, counted};

/// The most changes of each class, or files left behind, that are listed.
const MOST_LISTED: usize = 40;

/// A line on what was done, and what follows from it.
pub fn done(view: &AgentView) -> String {
    let mut out = format!("{}: {}\n", title(view), headline(view));
    let open = counted(view.conflicts.len(), "conflict");
    match view.action {
        Some(Action::Adopted) => out += &adoption(view),
        Some(Action::Resolved) if !view.conflicts.is_empty() => {
            out += &format!("  {open} still open\n")
        }
        Some(Action::RolledBack) => {
            out += &changes::lines(&view.changes, MOST_LISTED, "--format json lists all");
            out += &moved_lines(view);
            if !view.conflicts.is_empty() {
                out += &format!("  {open} open: {PROGRAM} conflicts {}\n", view.slug);
            }
        }
        _ => {}
    }
    out += &files_left(view);
    let is_behind_on_purpose = matches!(view.action, Some(Action::RolledBack | Action::Pinned));
    if !is_behind_on_purpose {
        out += &next_steps(std::slice::from_ref(view), AgentScope::Named);
    }
    out
}

fn headline(view: &AgentView) -> String {
    let summary = safe(view.summary.as_deref().unwrap_or_default());
    match view.action {
        Some(Action::Adopted) => format!("adopted {}, with {summary}", safe(view.path.display())),
        Some(Action::Attached) => runs_in(view),
        Some(Action::Detached) => format!("taken out of {summary}"),
        Some(Action::Set) => format!("set {summary}"),
        Some(Action::Restored) => format!("restored {summary}"),
        Some(Action::Forgot) => format!("forgot {summary}"),
        Some(Action::Reset) => format!("reset {summary}"),
        Some(Action::Uninstalled) if summary.is_empty() => "uninstalled".to_owned(),
        Some(Action::Uninstalled) => format!("uninstalled; {summary}"),
        Some(Action::RolledBack) if summary.is_empty() => "rolled back".to_owned(),
        Some(Action::Resolved | Action::RolledBack) => summary,
        Some(Action::Pinned) => format!("pinned; `{PROGRAM} upgrade --all` will skip it"),
        Some(Action::Unpinned) => "unpinned".to_owned(),
        _ => "nothing to change".to_owned(),
    }
}

/// Says how well the base fits the adopted copy, and gives the drift.
fn adoption(view: &AgentView) -> String {
    let mut out = String::new();
    if let Some(base) = &view.base {
        out += &format!(
            "  the closest of {}: {}% of the text matches, and {} of {} are identical\n",
            counted(base.candidates, "commit"),
            (base.likeness * 100.0).floor(),
            base.identical_files,
            counted(base.files, "file"),
        );
    }
    let mut notes = vec![style::drift(view.drift)];
    notes.extend(tally(view, RunMode::DryRun));
    out + &format!("  drift: {}\n", notes.join(", "))
}

fn files_left(view: &AgentView) -> String {
    if view.left.is_empty() {
        return String::new();
    }
    let folder = safe(view.path.display());
    if view.kind.is_some_and(|kind| kind.is_one_file()) {
        return format!("Left {folder}, because you edited it.\n");
    }
    let mut out = format!("Left in {folder}, because they are yours or you edited them:\n");
    for file in view.left.iter().take(MOST_LISTED) {
        out += &format!("  {}\n", safe(file));
    }
    if view.left.len() > MOST_LISTED {
        out += &format!("  ... and {} more\n", view.left.len() - MOST_LISTED);
    }
    out
}
