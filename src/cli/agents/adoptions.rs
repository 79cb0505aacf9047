//! What `adopt --all` found, as a table.

use super::next::{Scope, next_steps};
use super::summary::Tense;
use crate::cli::report::AgentReport;
use crate::cli::style::{self, LastColumn, safe, table};
use crate::wording::counted;

/// A row for each copy that was adopted, and a line that counts them. `tracked` were agents already.
pub fn adoptions(reports: &[AgentReport], tracked: usize, tense: Tense) -> String {
    let rows: Vec<[String; 5]> = reports
        .iter()
        .filter(|report| report.error.is_none())
        .map(row)
        .collect();
    let mut counts = vec![match tense {
        Tense::Done => format!("{} adopted", counted(rows.len(), "agent")),
        Tense::Planned => format!("{} would be adopted", counted(rows.len(), "agent")),
    }];
    if tracked > 0 {
        counts.push(format!("{tracked} tracked already"));
    }
    if rows.len() < reports.len() {
        counts.push(format!("{} skipped", reports.len() - rows.len()));
    }
    let mut out = String::new();
    if !rows.is_empty() {
        out = table(
            ["AGENT", "INSTALLER", "BASE", "DRIFT", "FOLDER"],
            rows,
            LastColumn::RunsOn,
        ) + "\n";
    }
    out += &(counts.join(", ") + "\n");
    if tense == Tense::Done {
        out += &next_steps(reports, Scope::All);
    }
    out
}

fn row(report: &AgentReport) -> [String; 5] {
    let installer = report.installer.map(|installer| installer.to_string());
    let base = match (&report.base, &report.revision) {
        _ if report.summary.as_deref() == Some(crate::operations::adopt::NO_BASE) => {
            "none".to_owned()
        }
        (Some(closest), _) => format!("{} (closest)", style::short(&closest.commit)),
        (None, revision) => style::short(revision.as_deref().unwrap_or_default()).to_owned(),
    };
    [
        safe(&report.slug),
        installer.unwrap_or_else(|| "-".to_owned()),
        base,
        style::drift(report.drift),
        safe(report.path.display()),
    ]
}
