//! What `install`, `upgrade` or `apply` did, or in a dry run would do.

use super::modules::moved_lines;
use super::next::{Scope, next_steps};
use super::runtimes::{pushed_line, runtimes_note};
use super::sources::change_lines;
use super::summary::{Tense, tally, title, version};
use crate::cli::changes;
use crate::cli::report::{Action, AgentReport, Drift};
use crate::cli::risks::{self, Places};
use crate::cli::style::{self, safe};
use crate::merge::Class;
use crate::wording::counted;

/// How many changes of each class are listed below an agent, when it is the only one and when it is not.
const MOST_LISTED: usize = 40;
const MOST_LISTED_AMONG_MANY: usize = 8;

/// A block for each agent that there is something to say of, and a count of the others.
pub fn outcome(reports: &[AgentReport], tense: Tense, scope: Scope) -> String {
    if reports.is_empty() {
        return "Nothing to do.\n".to_owned();
    }
    let is_alone = reports.len() == 1;
    let shown: Vec<_> = reports
        .iter()
        .filter(|report| is_alone || !is_up_to_date(report))
        .collect();
    let most = if shown.len() > 1 {
        MOST_LISTED_AMONG_MANY
    } else {
        MOST_LISTED
    };
    let mut out = String::new();
    for report in &shown {
        out += &heading(report, tense);
        match report.action {
            Some(Action::Installed) => {
                if is_alone {
                    out += &format!("  {}\n", safe(report.path.display()));
                }
                out += &risks::overview(&report.risks, &report.changes, Places::Each);
            }
            Some(Action::Held) => {
                out += &change_lines(report);
                out += &risks::overview(&report.risks, &report.changes, Places::SummedUp);
            }
            Some(Action::Attached | Action::Skipped | Action::Rejected | Action::Refused) => {}
            _ => {
                out += &change_lines(report);
                out += &acted_on(report, most);
                if report.counts.clean_apply == 0 {
                    out += &pushed_line(report);
                }
            }
        }
    }
    let others = reports.len() - shown.len();
    if others > 0 {
        let noun = if shown.is_empty() {
            "agent"
        } else {
            "other agent"
        };
        let verb = if others == 1 { "is" } else { "are" };
        out += &format!("{} {verb} up to date.\n", counted(others, noun));
    }
    if tense == Tense::Done {
        out += &next_steps(reports, scope);
    }
    out
}

fn is_up_to_date(report: &AgentReport) -> bool {
    !report.changed
        && report.source_change.is_none()
        && report.error.is_none()
        && report.action != Some(Action::Skipped)
        && matches!(report.drift, Drift::None | Drift::Local)
}

/// `slug: verb (notes)`, with the notes on a line of their own if they do not fit.
fn heading(report: &AgentReport, tense: Tense) -> String {
    let (verb, notes) = verb_and_notes(report, tense);
    let start = format!("{}: {verb}", title(report));
    if notes.is_empty() {
        return start + "\n";
    }
    let notes = notes.join(", ");
    let columns = report.slug.len() + verb.len() + style::columns(&notes) + ":  ()".len();
    let gap = if columns > style::width() {
        "\n  "
    } else {
        " "
    };
    format!("{start}{gap}({notes})\n")
}

fn verb_and_notes(report: &AgentReport, tense: Tense) -> (&'static str, Vec<String>) {
    let (install, upgrade) = match tense {
        Tense::Planned => ("would install", "would upgrade"),
        Tense::Done => ("installed", "upgraded"),
    };
    let is_held = report.action == Some(Action::Held);
    let mut notes = tally(report, if is_held { Tense::Planned } else { tense });
    match report.action {
        None if report.error.is_some() => ("failed", Vec::new()),
        Some(Action::Skipped) => (
            "skipped",
            vec![format!("pinned; its drift is {}", report.drift.name())],
        ),
        Some(Action::Held) => ("held", notes),
        Some(Action::Rejected) => (
            "not upgraded",
            vec!["this release was rejected; --retry tries it again".to_owned()],
        ),
        Some(Action::Refused) => ("not upgraded", vec!["the check failed".to_owned()]),
        Some(Action::RolledBack) => (
            "rolled back",
            vec!["the release was not healthy".to_owned()],
        ),
        Some(Action::Installed) => (install, install_notes(report)),
        Some(Action::Attached) => {
            let verb = if tense == Tense::Done {
                "attached"
            } else {
                "would attach"
            };
            (verb, runtimes_note(report).into_iter().collect())
        }
        _ if report.changed => {
            if report.manifest.bundle_version.drift {
                notes.insert(0, version(report));
            }
            (upgrade, notes)
        }
        _ if report.drift == Drift::Unknown => ("unchanged", vec!["not fully checked".to_owned()]),
        _ if report.drift.needs_attention() => ("unchanged", notes),
        _ => ("up to date", notes),
    }
}

fn install_notes(report: &AgentReport) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(version) = &report.manifest.bundle_version.manifest {
        notes.push(format!("version {}", safe(version)));
    }
    notes.push(counted(report.files.written, "file"));
    if !report.modules.is_empty() {
        notes.push(counted(report.modules.len(), "module"));
    }
    notes.extend(runtimes_note(report));
    notes
}

/// What is written or held. The operator's own overrides are no news.
fn acted_on(report: &AgentReport, most: usize) -> String {
    let acted = report
        .changes
        .iter()
        .filter(|change| change.class != Class::PreserveLocal);
    changes::lines(acted, most, "--format json lists all") + &moved_lines(report)
}
