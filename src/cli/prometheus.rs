//! `status --format prometheus`, in the text format that node_exporter's textfile collector reads.

use std::fmt::Write;

use super::style::safe;
use crate::engine::report::{AgentReport, Drift};
use crate::merge::Class;

/// A sample's own labels, and its value.
type Samples = Vec<(String, i64)>;

fn label(name: &str, value: &str) -> String {
    format!(
        ",{name}=\"{}\"",
        safe(value).replace('\\', "\\\\").replace('"', "\\\"")
    )
}

fn single(value: Option<i64>) -> Samples {
    value
        .map(|value| (String::new(), value))
        .into_iter()
        .collect()
}

pub fn status(reports: &[AgentReport]) -> String {
    let mut out = String::new();
    let mut gauge = |name: &str, help: &str, samples: &dyn Fn(&AgentReport) -> Samples| {
        let _ = writeln!(
            out,
            "# HELP agent_bundles_{name} {help}\n# TYPE agent_bundles_{name} gauge"
        );
        for report in reports {
            let agent = label("agent", &report.slug);
            for (labels, value) in samples(report) {
                let _ = writeln!(
                    out,
                    "agent_bundles_{name}{{{}{labels}}} {value}",
                    &agent[1..]
                );
            }
        }
    };
    gauge("info", "An agent's bundle and versions.", &|report| {
        let versions = &report.manifest.bundle_version;
        let version =
            |name, version: &Option<String>| label(name, version.as_deref().unwrap_or_default());
        vec![(
            label("bundle", &report.bundle_slug)
                + &version("installed_version", &versions.installed)
                + &version("target_version", &versions.manifest),
            1,
        )]
    });
    gauge(
        "drift",
        "1 for the drift that an agent has, 0 for the others.",
        &|report| {
            Drift::ALL
                .map(|drift| {
                    (
                        label("state", drift.name()),
                        i64::from(report.drift == drift),
                    )
                })
                .into()
        },
    );
    gauge(
        "drift_since_timestamp_seconds",
        "When an agent was first seen to be missing, in conflict or behind.",
        &|report| single(report.drift_since),
    );
    gauge(
        "changes",
        "Fields that are not in sync, by class.",
        &|report| {
            let counts = [
                (Class::CleanApply, report.counts.clean_apply),
                (Class::PreserveLocal, report.counts.preserve_local),
                (Class::Conflict, report.counts.conflict),
            ];
            counts
                .map(|(class, count)| (label("class", class.name()), count as i64))
                .into()
        },
    );
    gauge(
        "open_conflicts",
        "Conflicts that wait for a person.",
        &|report| single(Some(report.counts.conflict as i64)),
    );
    gauge(
        "conflict_since_timestamp_seconds",
        "When an agent's oldest conflict was opened, or first seen.",
        &|report| {
            let opened = report
                .conflicts
                .iter()
                .filter_map(|conflict| conflict.since)
                .min();
            single(
                opened
                    .or(report.drift_since)
                    .filter(|_| report.counts.conflict > 0),
            )
        },
    );
    gauge(
        "check_success",
        "0 if something about an agent could not be checked.",
        &|report| {
            single(Some(i64::from(
                report.error.is_none() && !report.is_in_doubt && !report.is_unchecked,
            )))
        },
    );
    gauge("pinned", "1 if upgrade --all skips an agent.", &|report| {
        single(Some(i64::from(report.pinned)))
    });
    gauge(
        "reload_due",
        "1 if an agent has changed and its reload command has not succeeded since.",
        &|report| single(Some(i64::from(report.reload_due))),
    );
    let name = "agent_bundles_last_check_timestamp_seconds";
    format!(
        "{out}# HELP {name} When these figures were taken.\n# TYPE {name} gauge\n{name} {}\n",
        crate::store::now()
    )
}
