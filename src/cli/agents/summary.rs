//! The few words that sum up an agent, which several commands show.

use super::modules::is_moved;
use crate::cli::report::AgentReport;
use crate::cli::style::{BOLD, MAGENTA, clipped, paint, safe};
use crate::wording::counted;

const VERSION_COLUMNS: usize = 14;

/// Whether a report tells of what would be done, or of what was.
#[derive(Clone, Copy, PartialEq)]
pub enum Tense {
    Planned,
    Done,
}

/// An agent's slug, as the start of a block.
pub fn title(report: &AgentReport) -> String {
    paint(BOLD, safe(&report.slug))
}

/// What differs, such as `2 to apply` and `1 local`.
pub fn tally(report: &AgentReport, tense: Tense) -> Vec<String> {
    let counts = report.counts;
    let mut parts = Vec::new();
    if counts.conflict > 0 {
        parts.push(counted(counts.conflict, "conflict"));
    }
    if counts.clean_apply > 0 {
        parts.push(match tense {
            Tense::Planned => format!("{} to apply", counts.clean_apply),
            Tense::Done => format!("{} applied", counts.clean_apply),
        });
    }
    if !report.risks.is_empty() {
        parts.push(paint(MAGENTA, format!("{} risky", report.risky())));
    }
    if counts.preserve_local > 0 {
        parts.push(format!("{} local", counts.preserve_local));
    }
    let modules: Vec<_> = report
        .modules
        .iter()
        .filter(|module| is_moved(module))
        .collect();
    match modules.as_slice() {
        [] => {}
        [only] => parts.push(format!("module {}", safe(&only.id))),
        many => parts.push(counted(many.len(), "module")),
    }
    let includes = report
        .includes
        .iter()
        .filter(|include| is_moved(include))
        .count();
    if includes > 0 {
        parts.push(counted(includes, "include"));
    }
    if !report.undelivered.is_empty() {
        parts.push(format!("{} not delivered", report.undelivered.len()));
    } else if !report.runtimes_lack.is_empty() {
        parts.push("runtime behind".to_owned());
    }
    parts
}

/// The installed version, and the target's if it is another.
pub fn version(report: &AgentReport) -> String {
    let versions = &report.manifest.bundle_version;
    let installed = short_version(versions.installed.as_deref());
    if !versions.drift {
        return installed;
    }
    format!(
        "{installed} -> {}",
        short_version(versions.manifest.as_deref())
    )
}

fn short_version(version: Option<&str>) -> String {
    clipped(&safe(version.unwrap_or("-")), VERSION_COLUMNS)
}

/// What keeps an agent from being upgraded.
pub fn restraints(report: &AgentReport) -> Vec<String> {
    let mut words = Vec::new();
    if report.pinned {
        words.push("pinned".to_owned());
    }
    if report.held {
        words.push("held".to_owned());
    }
    if report.rejected {
        words.push("rejected".to_owned());
    }
    words
}
