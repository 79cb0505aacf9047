//! `agent diff`: each change that an upgrade would make or hold, with its values.

use super::modules::moved_lines;
use super::sources::{at_revision, change_lines};
use super::stat;
use super::summary::{Tense, restraints, tally, title};
use crate::cli::changes::{self, Detail};
use crate::cli::report::{AgentReport, Drift};
use crate::cli::risks::{self, Places};
use crate::cli::style::{self, DIM, paint, safe};
use crate::wording::counted;

/// A block for each agent that differs, and a count of the others.
pub fn diff(reports: &[AgentReport], detail: Detail) -> String {
    let mut blocks = Vec::new();
    let mut unchanged = 0;
    for report in reports.iter().filter(|report| report.error.is_none()) {
        if report.drift == Drift::None
            && report.source_change.is_none()
            && tally(report, Tense::Planned).is_empty()
        {
            unchanged += 1;
        } else {
            blocks.push(block(report, detail));
        }
    }
    match reports {
        [] => blocks.push("No agents are installed.\n".to_owned()),
        _ if unchanged == 0 => {}
        [only] => blocks.push(format!("{}: no changes\n", safe(&only.slug))),
        _ => blocks.push(format!(
            "{} with no changes.\n",
            counted(unchanged, "agent")
        )),
    }
    blocks.join("\n")
}

fn block(report: &AgentReport, detail: Detail) -> String {
    let mut parts = vec![
        heading(report) + &change_lines(report),
        risks::overview(&report.risks, &report.changes, Places::SummedUp),
    ];
    match &report.folders {
        Some(sums) if sums.is_empty() => {}
        Some(sums) => parts.push(stat::folders(sums)),
        None => parts.extend(changes::in_full(&report.changes, detail)),
    }
    parts.push(moved_lines(report));
    if let Some(others) = report.not_shown
        && others.changes > 0
    {
        parts.push(format!(
            "Not shown: {}, {} risky.\n",
            counted(others.changes, "other change"),
            others.risky
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn heading(report: &AgentReport) -> String {
    let mut notes = vec![style::drift(report.drift)];
    notes.extend(tally(report, Tense::Planned));
    notes.extend(restraints(report));
    let target = at_revision(&report.source, report.target_revision.as_deref());
    let target = paint(DIM, format!("target: {}", safe(target)));
    format!("{}: {}\n{target}\n", title(report), notes.join(", "))
}
