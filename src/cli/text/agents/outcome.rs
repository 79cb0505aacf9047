//! The result of `install`, `upgrade` or `apply`, or of their dry run.

use super::AgentScope;
use super::modules::moved_lines;
use super::next::next_steps;
use super::runtimes::{pushed_line, runtimes_note};
use super::sources::change_lines;
use super::summary::{remaining, tally, title, version};
use crate::bundle::BundleKind;
use crate::cli::escape::safe;
use crate::cli::text::risks::{self, PlaceListing};
use crate::cli::text::{changes, style};
use crate::cli::view::AgentView;
use crate::merge::Class;
use crate::operations::Action;
use crate::operations::running::RunMode;
use crate::plan::Drift;
use crate::wording::counted;

/// The most changes of each class that are listed below an agent, when it is the only one and when it is not.
const MOST_LISTED: usize = 40;
const MOST_LISTED_AMONG_MANY: usize = 8;

/// A block for each agent that there is something to say of, and a count of the others.
pub fn outcome(views: &[AgentView], mode: RunMode, scope: AgentScope) -> String {
    if views.is_empty() {
        return "Nothing to do.\n".to_owned();
    }
    let is_alone = views.len() == 1;
    let shown: Vec<_> = views
        .iter()
        .filter(|view| is_alone || !is_up_to_date(view))
        .collect();
    let most = if shown.len() > 1 {
        MOST_LISTED_AMONG_MANY
    } else {
        MOST_LISTED
    };
    let mut out = String::new();
    for view in &shown {
        out += &heading(view, mode);
        match view.action {
            Some(Action::Installed) => {
                if is_alone {
                    out += &format!("  {}\n", safe(view.path.display()));
                }
                out += &risks::overview(&view.risks, &view.changes, PlaceListing::Each);
            }
            Some(Action::Held) => {
                out += &change_lines(view);
                out += &risks::overview(&view.risks, &view.changes, PlaceListing::SummedUp);
            }
            Some(
                Action::Attached
                | Action::Skipped
                | Action::Rejected
                | Action::Waiting
                | Action::Unloadable
                | Action::Refused,
            ) => {}
            _ => {
                out += &change_lines(view);
                out += &acted_on(view, most);
                if view.counts.clean_apply == 0 {
                    out += &pushed_line(view);
                }
            }
        }
    }
    let others = views.len() - shown.len();
    if others > 0 {
        let verb = if others == 1 { "is" } else { "are" };
        out += &format!(
            "{} {verb} up to date.\n",
            remaining(others, !shown.is_empty())
        );
    }
    if mode == RunMode::Apply {
        out += &next_steps(views, scope);
    }
    out
}

fn is_up_to_date(view: &AgentView) -> bool {
    !view.changed
        && !view.is_newly_retired
        && view.withheld.is_empty()
        && view.source_change.is_none()
        && view.error.is_none()
        && view.action != Some(Action::Skipped)
        && matches!(view.drift, Drift::None | Drift::Local)
}

/// `slug: verb (notes)`, with the notes on a line of their own if they do not fit.
fn heading(view: &AgentView, mode: RunMode) -> String {
    let (verb, notes) = verb_and_notes(view, mode);
    let start = format!("{}: {verb}", title(view));
    if notes.is_empty() {
        return start + "\n";
    }
    let notes = notes.join(", ");
    let columns = view.slug.len() + verb.len() + style::columns(&notes) + ":  ()".len();
    let gap = if columns > style::width() {
        "\n  "
    } else {
        " "
    };
    format!("{start}{gap}({notes})\n")
}

fn verb_and_notes(view: &AgentView, mode: RunMode) -> (&'static str, Vec<String>) {
    let (install, upgrade, attach) = match mode {
        RunMode::DryRun => ("would install", "would upgrade", "would attach"),
        RunMode::Apply => ("installed", "upgraded", "attached"),
    };
    let because = |verb, reason: &str| (verb, vec![reason.to_owned()]);
    let is_held = view.action == Some(Action::Held);
    let mut notes = tally(view, if is_held { RunMode::DryRun } else { mode });
    match view.action {
        None if view.error.is_some() => ("failed", Vec::new()),
        Some(Action::Skipped) => (
            "skipped",
            vec![format!("pinned; its drift is {}", view.drift.name())],
        ),
        Some(Action::Held) => ("held", notes),
        Some(Action::Rejected) => because(
            "not upgraded",
            "this release was rejected; --retry tries it again",
        ),
        Some(Action::Waiting) if view.kind == Some(BundleKind::Plugin) => {
            because("not upgraded", "the release needs a plugin that you lack")
        }
        Some(Action::Waiting) => because(
            "not upgraded",
            "the release only calls a skill that you lack",
        ),
        Some(Action::Unloadable) => because("not upgraded", "the release would not load"),
        Some(Action::Refused) => because("not upgraded", "the check failed"),
        Some(Action::RolledBack) => because("rolled back", "the release was not healthy"),
        Some(Action::Installed) => (install, install_notes(view)),
        Some(Action::Attached) => (attach, runtimes_note(&view.runtimes).into_iter().collect()),
        _ if view.changed => {
            if view.manifest.bundle_version.drift {
                notes.insert(0, version(view));
            }
            (upgrade, notes)
        }
        _ if !view.not_loaded.is_empty() => because("unchanged", "not loaded"),
        _ if view.drift == Drift::Unknown => because("unchanged", "not fully checked"),
        _ if view.reload_due => because("unchanged", "reload due"),
        _ if view.drift.needs_attention() => ("unchanged", notes),
        _ if view.retired => because("retired", "its author has removed it; your copy stays"),
        _ => ("up to date", notes),
    }
}

fn install_notes(view: &AgentView) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(version) = &view.manifest.bundle_version.manifest {
        notes.push(format!("version {}", safe(version)));
    }
    notes.push(counted(view.files.written, "file"));
    if !view.modules.is_empty() {
        notes.push(counted(view.modules.len(), "module"));
    }
    notes.extend(runtimes_note(&view.runtimes));
    notes
}

/// Lists the changes that are written or in conflict, and leaves out the operator's own overrides.
fn acted_on(view: &AgentView, most: usize) -> String {
    let acted = view
        .changes
        .iter()
        .filter(|change| change.class != Class::PreserveLocal);
    changes::lines(acted, most, "--format json lists all") + &moved_lines(view)
}
