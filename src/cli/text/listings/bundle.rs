//! A bundle's contents and faults: `inspect` and `validate`.

use crate::bundle::{Finding, Severity};
use crate::cli::escape::safe;
use crate::cli::text::risks::{self, PlaceListing};
use crate::cli::text::style::{self, BOLD, GREEN, RED, YELLOW, clipped, or_dash, paint, table};
use crate::operations::query::inspect::Inspection;
use crate::operations::query::validate::Validation;
use crate::wording::counted;

/// The columns that the names of a bundle's facts take up.
const NAME_COLUMNS: usize = 14;

/// A bundle's facts, and a table for each kind of thing in it.
pub fn inspection(bundle: &Inspection) -> String {
    let facts = facts(bundle)
        .into_iter()
        .map(|(name, value)| [paint(BOLD, name), safe(value)]);
    let mut blocks = vec![table(["", ""], facts)];
    if !bundle.risks.is_empty() {
        blocks.push(risks::overview(&bundle.risks, &[], PlaceListing::Each));
    }
    let parts = bundle.contents.iter();
    let parts = parts.map(|part| {
        [
            safe(&part.name),
            part.files.to_string(),
            style::bytes(part.bytes),
        ]
    });
    blocks.push(table(["CONTENTS", "FILES", "SIZE"], parts));
    if !bundle.modules.is_empty() {
        let modules = bundle
            .modules
            .iter()
            .map(|(id, source)| [safe(id), or_dash(source.as_deref())]);
        blocks.push(table(["MODULE", "SOURCE"], modules));
    }
    for (title, lines) in [("INCLUDES", &bundle.includes), ("POLICY", &bundle.policy)] {
        if !lines.is_empty() {
            blocks.push(table([title], lines.iter().map(|line| [safe(line)])));
        }
    }
    blocks.join("\n")
}

fn facts(bundle: &Inspection) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if !bundle.bundle_slug.is_empty() {
        facts.push(("bundle", bundle.bundle_slug.clone()));
    }
    if bundle.agent_slug != bundle.bundle_slug {
        facts.push(("agent", bundle.agent_slug.clone()));
    }
    facts.push(("kind", bundle.kind.traits().name.to_owned()));
    if let Some(version) = &bundle.version {
        facts.push(("version", version.clone()));
    }
    if let Some(description) = &bundle.description {
        let first_line = description.lines().next().unwrap_or_default();
        facts.push(("about", clipped(first_line, style::width() - NAME_COLUMNS)));
    }
    facts.push(("source", bundle.source.clone()));
    if let Some(revision) = &bundle.revision {
        facts.push(("revision", revision.clone()));
    }
    if !bundle.installed_as.is_empty() {
        facts.push(("installed as", bundle.installed_as.join(", ")));
    }
    facts
}

/// A line for each finding, in the form that editors can jump to, and a verdict.
pub fn validation(validation: &Validation) -> String {
    let findings = &validation.findings;
    let lines: String = findings.iter().map(finding_line).collect();
    let errors = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error)
        .count();
    let verdict = if findings.is_empty() {
        paint(GREEN, "valid")
    } else {
        format!(
            "{}, {}",
            counted(errors, "error"),
            counted(findings.len() - errors, "warning")
        )
    };
    let name = validation
        .bundle_slug
        .as_ref()
        .unwrap_or(&validation.source);
    format!("{lines}{}: {verdict}\n", paint(BOLD, safe(name)))
}

fn finding_line(finding: &Finding) -> String {
    let mut place = String::new();
    if !finding.file.is_empty() {
        place += &format!("{}:", safe(&finding.file));
    }
    for number in [finding.line, finding.column].into_iter().flatten() {
        place += &format!("{number}:");
    }
    if !place.is_empty() {
        place.push(' ');
    }
    let label = match finding.severity {
        Severity::Error => paint(RED, "error:"),
        Severity::Warning => paint(YELLOW, "warning:"),
    };
    format!("{place}{label} {}\n", safe(&finding.message))
}
