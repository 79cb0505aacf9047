//! `status --format prometheus`, in the text format that node_exporter's textfile collector reads.

use std::collections::HashSet;

use super::style::safe;
use crate::cli::report::{AgentReport, Drift};
use crate::merge::{Class, Risk};

const PREFIX: &str = "agent_bundles_";

/// A metric that each agent has samples of.
struct Gauge {
    name: &'static str,
    help: &'static str,
    samples: fn(&AgentReport) -> Vec<Sample>,
}

struct Sample {
    /// The labels beside `agent`.
    labels: Vec<(&'static str, String)>,
    value: i64,
}

const GAUGES: &[Gauge] = &[
    Gauge {
        name: "info",
        help: "An agent's bundle and versions.",
        samples: info,
    },
    Gauge {
        name: "source_info",
        help: "An agent's source, and the commit or digest that it is at.",
        samples: source_info,
    },
    Gauge {
        name: "drift",
        help: "1 for the drift that an agent has, 0 for the others.",
        samples: drift,
    },
    Gauge {
        name: "drift_since_timestamp_seconds",
        help: "When an agent was first seen to be missing, in conflict or behind.",
        samples: |report| timestamp(report.drift_since),
    },
    Gauge {
        name: "changes",
        help: "Fields that are not in sync, by class.",
        samples: changes,
    },
    Gauge {
        name: "open_conflicts",
        help: "Conflicts that wait for a person.",
        samples: |report| single(report.counts.conflict as i64),
    },
    Gauge {
        name: "conflict_since_timestamp_seconds",
        help: "When an agent's oldest conflict was opened, or first seen.",
        samples: conflict_since,
    },
    Gauge {
        name: "check_success",
        help: "0 if something about an agent could not be checked.",
        samples: |report| single(report.is_fully_checked()),
    },
    Gauge {
        name: "pinned",
        help: "1 if upgrade --all skips an agent.",
        samples: |report| single(report.pinned),
    },
    Gauge {
        name: "reload_due",
        help: "1 if an agent has changed and its reload command has not succeeded since.",
        samples: |report| single(report.reload_due),
    },
    Gauge {
        name: "risks",
        help: "Risky changes that an upgrade would bring, by risk.",
        samples: risks,
    },
    Gauge {
        name: "held",
        help: "1 if a risky upgrade waits for approval.",
        samples: |report| single(report.held),
    },
    Gauge {
        name: "rejected",
        help: "1 if the target is a release that was rolled back and is not tried again.",
        samples: |report| single(report.rejected),
    },
    Gauge {
        name: "health_due",
        help: "1 if the last upgrade has neither passed the health command nor been rolled back.",
        samples: |report| single(report.health_due),
    },
];

/// Every gauge for every agent, and the time at which they were read.
pub fn status(reports: &[AgentReport]) -> String {
    let mut out = String::new();
    for gauge in GAUGES {
        out += &header(gauge.name, gauge.help);
        for report in reports {
            for sample in (gauge.samples)(report) {
                out += &line(gauge.name, &report.slug, &sample);
            }
        }
    }
    let name = "last_check_timestamp_seconds";
    out += &header(name, "When these figures were taken.");
    out + &format!("{PREFIX}{name} {}\n", crate::store::now())
}

fn header(name: &str, help: &str) -> String {
    format!("# HELP {PREFIX}{name} {help}\n# TYPE {PREFIX}{name} gauge\n")
}

fn line(name: &str, slug: &str, sample: &Sample) -> String {
    let mut labels = vec![label("agent", slug)];
    labels.extend(sample.labels.iter().map(|(name, value)| label(name, value)));
    format!("{PREFIX}{name}{{{}}} {}\n", labels.join(","), sample.value)
}

fn label(name: &str, value: &str) -> String {
    let escaped = safe(value).replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{escaped}\"")
}

fn single(value: impl Into<i64>) -> Vec<Sample> {
    vec![Sample {
        labels: Vec::new(),
        value: value.into(),
    }]
}

fn labelled(name: &'static str, text: &str, value: i64) -> Sample {
    Sample {
        labels: vec![(name, text.to_owned())],
        value,
    }
}

/// No sample for what has not happened.
fn timestamp(seconds: Option<i64>) -> Vec<Sample> {
    seconds.map(single).unwrap_or_default()
}

fn info(report: &AgentReport) -> Vec<Sample> {
    let versions = &report.manifest.bundle_version;
    let labels = vec![
        ("bundle", report.bundle_slug.clone()),
        (
            "installed_version",
            versions.installed.clone().unwrap_or_default(),
        ),
        (
            "target_version",
            versions.manifest.clone().unwrap_or_default(),
        ),
    ];
    vec![Sample { labels, value: 1 }]
}

fn source_info(report: &AgentReport) -> Vec<Sample> {
    let labels = vec![
        ("source", report.source.clone()),
        ("revision", report.revision.clone().unwrap_or_default()),
    ];
    vec![Sample { labels, value: 1 }]
}

fn drift(report: &AgentReport) -> Vec<Sample> {
    Drift::ALL
        .map(|drift| labelled("state", drift.name(), (report.drift == drift).into()))
        .into()
}

fn changes(report: &AgentReport) -> Vec<Sample> {
    let counts = [
        (Class::CleanApply, report.counts.clean_apply),
        (Class::PreserveLocal, report.counts.preserve_local),
        (Class::Conflict, report.counts.conflict),
    ];
    counts
        .map(|(class, count)| labelled("class", class.name(), count as i64))
        .into()
}

fn conflict_since(report: &AgentReport) -> Vec<Sample> {
    if report.counts.conflict == 0 {
        return Vec::new();
    }
    let opened = report
        .conflicts
        .iter()
        .filter_map(|conflict| conflict.since)
        .min();
    timestamp(opened.or(report.drift_since))
}

fn risks(report: &AgentReport) -> Vec<Sample> {
    let mut samples = Vec::new();
    for risk in Risk::ALL {
        let concerns = report.risks.iter().filter(|concern| concern.risk == risk);
        let addresses: HashSet<&str> = concerns.map(|concern| concern.address.as_str()).collect();
        samples.push(labelled("risk", risk.name(), addresses.len() as i64));
    }
    samples
}
