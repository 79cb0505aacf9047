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
    let mut blocks = vec![facts(bundle)];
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

fn facts(bundle: &Inspection) -> String {
    let (slug, agent) = (&bundle.bundle_slug, &bundle.agent_slug);
    let about = bundle.description.as_ref().map(|description| {
        let first_line = description.lines().next().unwrap_or_default();
        clipped(first_line, style::width() - NAME_COLUMNS)
    });
    let agents = &bundle.installed_as;
    let facts = [
        ("bundle", (!slug.is_empty()).then(|| slug.clone())),
        ("agent", (agent != slug).then(|| agent.clone())),
        ("kind", Some(bundle.kind.traits().name.to_owned())),
        ("version", bundle.version.clone()),
        ("about", about),
        ("source", Some(bundle.source.clone())),
        ("revision", bundle.revision.clone()),
        (
            "installed as",
            (!agents.is_empty()).then(|| agents.join(", ")),
        ),
    ];
    let row = |(name, value): (&str, Option<String>)| Some([paint(BOLD, name), safe(value?)]);
    table(["", ""], facts.into_iter().filter_map(row))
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
