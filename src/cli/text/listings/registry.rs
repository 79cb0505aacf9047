//! `agent registry list`.

use crate::catalog::registry::RegistrationState;
use crate::cli::escape::safe;
use crate::cli::text::style::{RED, or_dash, paint, table};
use crate::operations::registry::RegistryReport;

/// A table of the registrations, and one of the bundles that they lead to.
pub fn registry(report: &RegistryReport) -> String {
    if report.registrations.is_empty() {
        return "Nothing is registered.\n".to_owned();
    }
    format!("{}\n{}", registrations(report), bundles(report))
}

fn registrations(report: &RegistryReport) -> String {
    let mut rows = Vec::new();
    for registration in &report.registrations {
        let mut state = format!("{:?}", registration.state).to_lowercase();
        if registration.state == RegistrationState::Missing {
            state = paint(RED, state);
        }
        let file_name = registration
            .registered_by
            .rsplit('/')
            .next()
            .unwrap_or_default();
        rows.push([state, safe(file_name), safe(&registration.location)]);
    }
    table(["TYPE", "REGISTERED BY", "LOCATION"], rows)
}

fn bundles(report: &RegistryReport) -> String {
    if report.bundles.is_empty() {
        return "No bundles are found there.\n".to_owned();
    }
    let mut rows = Vec::new();
    for bundle in &report.bundles {
        let kind = bundle.kind.map_or("in an index", |kind| kind.traits().name);
        rows.push(match &bundle.error {
            Some(error) => [safe(&bundle.slug), paint(RED, "error"), safe(error)],
            None => [
                safe(&bundle.slug),
                kind.to_owned(),
                or_dash(bundle.version.as_deref()),
            ],
        });
    }
    table(["BUNDLE", "KIND", "VERSION"], rows)
}
