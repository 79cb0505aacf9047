//! Where agents come from, as tables and outcomes say it.

use crate::cli::report::AgentReport;
use crate::cli::style::{DIM, YELLOW, paint, safe, short};
use crate::wording::counted;

/// More agents of one repository than this are counted, not named.
const MOST_NAMED: usize = 3;

/// Whether a source is no path on this machine. The digest of a local directory tells a person
/// nothing, so tables show only the revisions of the others.
pub fn is_remote(source: &str) -> bool {
    !source.is_empty() && !source.starts_with('/')
}

/// A source, with its revision if it is remote.
pub fn at_revision(source: &str, revision: Option<&str>) -> String {
    match revision {
        Some(revision) if is_remote(source) => format!("{source} at {}", short(revision)),
        _ => source.to_owned(),
    }
}

/// The lines that state a change of source; none if there is no change.
pub(super) fn change_lines(report: &AgentReport) -> String {
    let Some(change) = &report.source_change else {
        return String::new();
    };
    format!(
        "  {}  from {}\n                  to {}\n",
        paint(YELLOW, "source changes"),
        safe(&change.from),
        safe(&change.to)
    )
}

/// A line for each remote and revision that some of the agents are at.
pub(super) fn installed_from(reports: &[AgentReport]) -> String {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for report in reports.iter().filter(|report| is_remote(&report.source)) {
        let source = match report.source.split_once("#subdirectory=") {
            Some((repository, _)) if reports.len() > 1 => repository,
            _ => &report.source,
        };
        let source = at_revision(source, report.revision.as_deref());
        match groups.iter_mut().find(|(known, _)| *known == source) {
            Some((_, slugs)) => slugs.push(&report.slug),
            None => groups.push((source, vec![&report.slug])),
        }
    }
    let mut out = String::new();
    for (source, slugs) in groups {
        let who = if slugs.len() > MOST_NAMED {
            counted(slugs.len(), "agent")
        } else {
            slugs.join(", ")
        };
        out += &format!("{}\n", paint(DIM, safe(format!("{who}: {source}"))));
    }
    out
}
