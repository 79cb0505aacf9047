//! `agent status`: a row for each agent, and the changes of one that was named.

use super::modules::moved_lines;
use super::next::{Scope, next_steps};
use super::sources::{change_lines, installed_from};
use super::summary::{Tense, restraints, tally, version};
use crate::cli::changes;
use crate::cli::report::AgentReport;
use crate::cli::style::{self, DIM, LastColumn, paint, safe, table};

/// How many changes of each class are listed below an agent's row.
const MOST_LISTED: usize = 200;
/// Drift that is younger than this many seconds is shown without its age.
const NOTABLE_AGE: u64 = 3600;

/// The table of drift.
pub fn status(reports: &[AgentReport], scope: Scope) -> String {
    if reports.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let header = ["AGENT", "VERSION", "DRIFT", "CHANGES"];
    let mut out = table(header, reports.iter().map(row), LastColumn::Wraps);
    if scope == Scope::Named {
        for report in reports {
            let more = format!("`agent diff {} --full` shows all", report.slug);
            let listed = changes::lines(&report.changes, MOST_LISTED, &more) + &moved_lines(report);
            if !listed.is_empty() {
                out += &format!("\n{listed}");
            }
        }
    }
    for report in reports
        .iter()
        .filter(|report| report.source_change.is_some())
    {
        out += &format!("\n{}:\n{}", safe(&report.slug), change_lines(report));
    }
    let sources = installed_from(reports);
    if !sources.is_empty() {
        out += &format!("\n{sources}");
    }
    if let Some(oldest) = reports.iter().filter_map(|report| report.answer_age).max() {
        let note = format!(
            "remotes asked up to {} ago; --refresh asks now",
            style::age(oldest)
        );
        out += &format!("\n{}\n", paint(DIM, note));
    }
    out + &next_steps(reports, scope)
}

fn row(report: &AgentReport) -> [String; 4] {
    let mut notes = tally(report, Tense::Planned);
    if let Some(since) = report.drift_since
        && let Ok(seconds) = u64::try_from(crate::store::now() - since)
        && seconds >= NOTABLE_AGE
    {
        notes.push(format!("for {}", style::age(seconds)));
    }
    notes.extend(restraints(report));
    if report.interrupted {
        notes.push("interrupted".to_owned());
    }
    if report.reload_due {
        notes.push("reload due".to_owned());
    }
    if report.health_due {
        notes.push("health due".to_owned());
    }
    if !report.is_fully_checked() {
        notes.push("not fully checked".to_owned());
    }
    [
        safe(&report.slug),
        version(report),
        style::drift(report.drift),
        notes.join(", "),
    ]
}
