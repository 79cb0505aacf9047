//! `status --format prometheus`, in the text format that node_exporter's textfile collector reads.

use std::collections::{BTreeSet, HashSet};

use super::AgentView;
use crate::cli::escape::safe;
use crate::merge::{Class, Risk};
use crate::plan::Drift;

const PREFIX: &str = "agent_bundles_";

/// Writes every gauge for every agent, and the time at which they were read.
pub fn status(views: &[AgentView]) -> String {
    let mut out = String::new();
    // `samples` gives the rest of each line, after the label `agent`.
    let mut gauge = |name: &str, help: &str, samples: fn(&AgentView) -> Vec<String>| {
        out += &header(name, help);
        for view in views {
            for sample in samples(view) {
                out += &format!("{PREFIX}{name}{{{}{sample}\n", label("agent", &view.slug));
            }
        }
    };
    gauge("info", "An agent's bundle and versions.", info);
    let help = "An agent's source, and the commit or digest that it is at.";
    gauge("source_info", help, source_info);
    let help = "1 for the drift that an agent has, 0 for the others.";
    gauge("drift", help, drift);
    let help = "When an agent was first seen to be missing, in conflict or behind.";
    gauge("drift_since_timestamp_seconds", help, |view| {
        timestamp(view.drift_since)
    });
    gauge("changes", "Fields that are not in sync, by class.", changes);
    let help = "Conflicts that wait for a person.";
    gauge("open_conflicts", help, |view| {
        single(view.counts.conflict as i64)
    });
    let help = "When an agent's oldest conflict was opened, or first seen.";
    gauge("conflict_since_timestamp_seconds", help, conflict_since);
    let help = "0 if something about an agent could not be checked.";
    gauge("check_success", help, |it| single(it.is_fully_checked()));
    let help = "1 if upgrade --all skips an agent.";
    gauge("pinned", help, |view| single(view.pinned));
    let help = "1 if an agent has changed and its reload command has not succeeded since.";
    gauge("reload_due", help, |view| single(view.reload_due));
    let help = "Risky changes that an upgrade would bring, by risk.";
    gauge("risks", help, risks);
    let help = "1 if a risky upgrade waits for approval.";
    gauge("held", help, |view| single(view.held));
    let help = "1 if the target is a release that was rolled back and is not tried again.";
    gauge("rejected", help, |view| single(view.rejected));
    let help = "1 if the last upgrade has neither passed the health command nor been rolled back.";
    gauge("health_due", help, |view| single(view.health_due));
    let help = "Overrides and own files that were seen before, and are gone.";
    gauge("lost_overrides", help, |view| {
        single((view.lost.len() + view.restored.len()) as i64)
    });
    let help = "1 for each change that has not arrived in the runtime that holds an agent.";
    gauge("undelivered", help, |view| {
        let addresses = BTreeSet::from_iter(&view.undelivered).into_iter();
        addresses.map(|it| sample(&[("address", it)], 1)).collect()
    });

    let name = "last_check_timestamp_seconds";
    out += &header(name, "When these figures were taken.");
    out + &format!("{PREFIX}{name} {}\n", crate::store::now())
}

fn header(name: &str, help: &str) -> String {
    format!("# HELP {PREFIX}{name} {help}\n# TYPE {PREFIX}{name} gauge\n")
}

fn label(name: &str, value: &str) -> String {
    let escaped = safe(value).replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{escaped}\"")
}

/// The end of a sample's line: its own labels, the closing brace and its value.
fn sample(labels: &[(&str, &str)], value: i64) -> String {
    let labels = labels.iter().map(|(name, text)| label(name, text));
    let labels: String = labels.map(|label| format!(",{label}")).collect();
    format!("{labels}}} {value}")
}

fn single(value: impl Into<i64>) -> Vec<String> {
    vec![sample(&[], value.into())]
}

/// Gives no sample for an event that has not happened.
fn timestamp(seconds: Option<i64>) -> Vec<String> {
    seconds.map(single).unwrap_or_default()
}

fn info(view: &AgentView) -> Vec<String> {
    let versions = &view.manifest.bundle_version;
    let installed = versions.installed.as_deref().unwrap_or_default();
    let target = versions.manifest.as_deref().unwrap_or_default();
    let labels = [
        ("bundle", &*view.bundle_slug),
        ("installed_version", installed),
        ("target_version", target),
    ];
    vec![sample(&labels, 1)]
}

fn source_info(view: &AgentView) -> Vec<String> {
    let revision = view.revision.as_deref().unwrap_or_default();
    let labels = [("source", &*view.source), ("revision", revision)];
    vec![sample(&labels, 1)]
}

fn drift(view: &AgentView) -> Vec<String> {
    let state = |drift: Drift| sample(&[("state", drift.name())], (view.drift == drift).into());
    Drift::ALL.map(state).into()
}

fn changes(view: &AgentView) -> Vec<String> {
    let class = |class: Class, count: usize| sample(&[("class", class.name())], count as i64);
    vec![
        class(Class::CleanApply, view.counts.clean_apply),
        class(Class::PreserveLocal, view.counts.preserve_local),
        class(Class::Conflict, view.counts.conflict),
    ]
}

fn conflict_since(view: &AgentView) -> Vec<String> {
    let opened = view.conflicts.iter().filter_map(|open| open.since).min();
    timestamp(opened.or(view.drift_since).filter(|_| view.has_conflicts()))
}

fn risks(view: &AgentView) -> Vec<String> {
    let count = |risk: Risk| {
        let concerns = view.risks.iter().filter(|concern| concern.risk == risk);
        let addresses: HashSet<&str> = concerns.map(|concern| concern.address.as_str()).collect();
        sample(&[("risk", risk.name())], addresses.len() as i64)
    };
    Risk::ALL.map(count).into()
}
