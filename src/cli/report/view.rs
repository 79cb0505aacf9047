//! Turns what the operations return into agents' reports.

use super::agent::AgentReport;
use super::changes::{ConfigDrift, ConflictReport, Counts};
use crate::bundle::Identity;
use crate::error::Error;
use crate::merge::Change;
use crate::merge::redact::mask_urls;
use crate::operations::conflicts::ConflictList;
use crate::operations::diff::Forecast;
use crate::operations::rebase::Preview;
use crate::operations::{Action, Attempt, Failure, Outcome, Subject};
use crate::plan::gates::Stop;
use crate::plan::modules::ModuleReport;
use crate::plan::{Certainty, Drift, Findings, Knowledge, SourceChange, Status, lost_manifest};
use crate::wording::git_restore;

/// A report for each of several agents, whether its operation succeeded or not.
pub fn reports<T: Into<AgentReport>>(
    attempts: impl IntoIterator<Item = Attempt<T>>,
) -> Vec<AgentReport> {
    attempts.into_iter().map(AgentReport::from).collect()
}

impl<T: Into<AgentReport>> From<Attempt<T>> for AgentReport {
    fn from(attempt: Attempt<T>) -> AgentReport {
        match attempt {
            Ok(result) => result.into(),
            Err(failure) => AgentReport::from(*failure),
        }
    }
}

impl From<Status> for AgentReport {
    fn from(status: Status) -> AgentReport {
        let drift = status.drift();
        let next = next_step(&status);
        let record = status.record;
        let conflicts = record.open_conflicts();
        let conflicts =
            conflicts.map(|open| ConflictReport::of(&record.slug, &open.address, Some(open.since)));
        let mut report = AgentReport {
            slug: record.slug.to_string(),
            bundle_slug: record.identity.bundle_slug.to_string(),
            path: status.path,
            source: mask_urls(&record.origin.address),
            revision: Some(record.revision()),
            drift,
            has_manifest_drift: matches!(drift, Drift::Behind | Drift::Conflict),
            modules: status
                .modules
                .modules
                .into_iter()
                .map(masked_module)
                .collect(),
            includes: status
                .modules
                .includes
                .into_iter()
                .map(masked_module)
                .collect(),
            kind: Some(record.identity.kind),
            runtimes: record.runtimes.clone(),
            runtimes_lack: status.runtimes.lacking,
            undelivered: status
                .runtimes
                .undelivered
                .iter()
                .map(ToString::to_string)
                .collect(),
            pinned: record.pinned,
            interrupted: status.is_interrupted,
            reload_due: record.reload_due,
            health_due: record.gates.health_due,
            drift_since: status.drift_since,
            conflicts: conflicts.collect(),
            next,
            ..AgentReport::default()
        };
        report.manifest.bundle_version.installed = record.version().map(str::to_owned);
        for warning in &status.warnings {
            report.warn(warning);
        }
        match status.knowledge {
            Knowledge::Compared(findings) => report.add_findings(*findings),
            Knowledge::RecordOnly => report.counts.conflict = record.open_conflicts().count(),
            Knowledge::Uninstalled => report.conflicts.clear(),
            Knowledge::LiveIsGone => {}
        }
        report
    }
}

impl From<Subject> for AgentReport {
    fn from(subject: Subject) -> AgentReport {
        match subject {
            Subject::Agent(status) => AgentReport::from(*status),
            Subject::Named { name, source } => AgentReport {
                slug: mask_urls(&name),
                source: mask_urls(&source.unwrap_or_default()),
                ..AgentReport::default()
            },
        }
    }
}

impl From<Failure> for AgentReport {
    fn from(failure: Failure) -> AgentReport {
        let mut report = AgentReport::from(failure.subject);
        report.add_error(&failure.error);
        report
    }
}

impl From<Outcome> for AgentReport {
    fn from(outcome: Outcome) -> AgentReport {
        let Outcome {
            action,
            effects,
            subject,
            details,
            certainty,
        } = outcome;
        let identity = match &subject {
            Subject::Agent(status) => Some(status.record.identity.clone()),
            Subject::Named { .. } => None,
        };
        let mut report = AgentReport {
            action: Some(action),
            changed: effects.changed,
            files: effects.files,
            summary: effects.summary.as_deref().map(mask_urls),
            pushed: effects.pushed.iter().map(ToString::to_string).collect(),
            left: details.left,
            base: details.base,
            certainty,
            ..AgentReport::from(subject)
        };
        match (identity, details.undone) {
            (Some(identity), Some(changes)) => report.set_changes(changes, &identity),
            (Some(_), None) => {}
            // An operation that succeeded and left no record has removed the agent.
            (None, _) => report.drift = Drift::None,
        }
        for warning in &effects.warnings {
            report.warn(warning);
        }
        if let Some(error) = &effects.failure {
            report.add_error(error);
        }
        report
    }
}

impl From<Forecast> for AgentReport {
    fn from(forecast: Forecast) -> AgentReport {
        let action = match forecast.fingerprint {
            Some(_) => None,
            None => Some(Action::Skipped),
        };
        AgentReport {
            action,
            changed: forecast.would_change,
            ..AgentReport::from(forecast.status)
        }
    }
}

impl From<(Status, Vec<Preview>)> for AgentReport {
    fn from((status, previews): (Status, Vec<Preview>)) -> AgentReport {
        AgentReport {
            previews,
            ..AgentReport::from(status)
        }
    }
}

impl From<ConflictList> for AgentReport {
    fn from(list: ConflictList) -> AgentReport {
        let identity = list.status.record.identity.clone();
        let mut report = AgentReport {
            conflicts: Vec::new(),
            // The conflicts are known for sure, whatever else could not be checked.
            certainty: Certainty::Full,
            ..AgentReport::from(list.status)
        };
        let open = list
            .open
            .into_iter()
            .map(|(change, since)| (change, Some(since)));
        let coming = list.coming.into_iter().map(|change| (change, None));
        let mut changes = Vec::new();
        for (change, since) in open.chain(coming) {
            report
                .conflicts
                .push(ConflictReport::of(&report.slug, &change.address, since));
            changes.push(change);
        }
        report.set_changes(changes, &identity);
        report
    }
}

impl AgentReport {
    fn add_findings(&mut self, findings: Findings) {
        self.source = mask_urls(&findings.source);
        self.target_revision = Some(findings.revision);
        self.source_change = findings.source_change.map(|change| SourceChange {
            from: mask_urls(&change.from),
            to: mask_urls(&change.to),
        });
        self.files = findings.pending;
        self.certainty = findings.certainty;
        self.answer_age = findings.answer_age;
        self.set_changes(findings.changes, &findings.target);
        self.set_risks(findings.concerns);
        self.held = findings.stop == Some(Stop::Held);
        self.rejected = findings.stop == Some(Stop::Rejected);
        let versions = &mut self.manifest.bundle_version;
        versions.drift = findings.installed_version != findings.target.version;
        versions.installed = findings.installed_version;
        versions.manifest = findings.target.version;
    }

    fn set_changes(&mut self, changes: Vec<Change>, identity: &Identity) {
        self.manifest.config_drift = changes
            .iter()
            .filter_map(|change| ConfigDrift::of(change, identity))
            .collect();
        self.counts = Counts::of(&changes);
        self.changes = changes;
    }

    fn add_error(&mut self, error: &Error) {
        self.error = Some(mask_urls(&error.to_string()));
        self.hint = error.hint().map(mask_urls);
    }
}

fn masked_module(module: ModuleReport) -> ModuleReport {
    ModuleReport {
        id: mask_urls(&module.id),
        source: mask_urls(&module.source),
        previous_source: module.previous_source.as_deref().map(mask_urls),
        ..module
    }
}

/// The command that moves an agent on.
fn next_step(status: &Status) -> Option<String> {
    let slug = &status.record.slug;
    match status.knowledge {
        Knowledge::Compared(_) => {}
        // A reset would leave out the team's edits, which git has.
        Knowledge::LiveIsGone if status.record.locked.is_some() => {
            return Some(git_restore(&status.path));
        }
        Knowledge::LiveIsGone => return Some(format!("agent reset {slug}")),
        Knowledge::RecordOnly if status.is_interrupted => {
            return Some("agent upgrade --all".to_owned());
        }
        Knowledge::RecordOnly | Knowledge::Uninstalled => return None,
    }
    if status.drift() == Drift::Missing
        && let Some(manifest) = &status.findings()?.lost_manifest
    {
        return Some(lost_manifest::remedy(
            &status.record,
            &status.path,
            manifest,
        ));
    }
    let is_unfinished =
        status.record.reload_due || status.record.gates.health_due || status.is_interrupted;
    match status.stop() {
        _ if is_unfinished => return Some(format!("agent upgrade {slug}")),
        Some(Stop::Held) => {
            let argument = mask_urls(&status.findings()?.argument);
            return Some(format!("agent diff {argument} --out plan.json"));
        }
        // It is for the bundle's author to move on.
        Some(Stop::Rejected) => return None,
        None => {}
    }
    let conflicts = status
        .changes()
        .iter()
        .filter(|change| change.is_conflict())
        .count();
    let needs_upgrade = status.is_behind() || conflicts > status.record.open_conflicts().count();
    if conflicts > 0 && !needs_upgrade {
        Some(format!("agent resolve {slug}"))
    } else if needs_upgrade {
        Some(format!("agent upgrade {slug}"))
    } else {
        None
    }
}
