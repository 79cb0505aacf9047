//! Turns what the operations return into views of agents.

use super::agent::AgentView;
use super::changes::{ChangeCounts, ConfigDrift, ConflictView};
use super::next_step::next_step;
use crate::bundle::Identity;
use crate::catalog::SourceChange;
use crate::error::Error;
use crate::merge::Change;
use crate::modules::ModuleReport;
use crate::operations::query::conflicts::ConflictList;
use crate::operations::query::diff::UpgradePreview;
use crate::operations::query::local::LocalChanges;
use crate::operations::query::lock_check::LockCheck;
use crate::operations::query::log::SourceLog;
use crate::operations::query::rebase::FilePreview;
use crate::operations::{Action, AgentFailure, AgentLabel, Attempt, Outcome};
use crate::plan::gates::GateStop;
use crate::plan::{Certainty, ComparisonState, Drift, DriftFindings, Status};
use crate::redact::{mask_text, mask_urls};
use crate::store::PendingStep;

/// A view for each of several agents, whether its operation succeeded or not.
pub fn views<T: Into<AgentView>>(attempts: impl IntoIterator<Item = Attempt<T>>) -> Vec<AgentView> {
    attempts.into_iter().map(AgentView::from).collect()
}

impl<T: Into<AgentView>> From<Attempt<T>> for AgentView {
    fn from(attempt: Attempt<T>) -> AgentView {
        match attempt {
            Ok(result) => result.into(),
            Err(failure) => AgentView::from(*failure),
        }
    }
}

impl From<Status> for AgentView {
    fn from(status: Status) -> AgentView {
        let drift = status.drift();
        let next = next_step(&status);
        let record = status.record;
        let conflicts = record.open_conflicts();
        let conflicts =
            conflicts.map(|open| ConflictView::of(&record.slug, &open.address, Some(open.since)));
        let mut view = AgentView {
            slug: record.slug.to_string(),
            bundle_slug: record.identity().bundle_slug.to_string(),
            path: status.path,
            source: mask_urls(&record.origin().address),
            revision: Some(record.revision()),
            drift,
            has_manifest_drift: matches!(drift, Drift::Behind | Drift::Conflict),
            modules: masked_modules(status.modules.modules),
            includes: masked_modules(status.modules.includes),
            kind: Some(record.identity().kind),
            runtimes: record.placement.runtimes.clone(),
            runtimes_lack: status.runtimes.lacking,
            not_loaded: status.runtimes.unloaded,
            undelivered: status
                .runtimes
                .undelivered
                .iter()
                .map(ToString::to_string)
                .collect(),
            pinned: record.placement.pinned,
            retired: record.local.retired_at.is_some(),
            interrupted: status.is_interrupted,
            reload_due: record.is_pending(PendingStep::Reload),
            health_due: record.is_pending(PendingStep::Health),
            drift_since: status.drift_since,
            conflicts: conflicts.collect(),
            next,
            ..AgentView::default()
        };
        view.manifest.bundle_version.installed = record.version().map(str::to_owned);
        for warning in &status.warnings {
            view.warn(warning);
        }
        match status.comparison {
            ComparisonState::Compared(findings) => view.add_findings(*findings),
            ComparisonState::RecordOnly => view.counts.conflict = record.open_conflicts().count(),
            ComparisonState::Uninstalled => view.conflicts.clear(),
            ComparisonState::LiveIsGone => {}
        }
        view
    }
}

impl From<AgentLabel> for AgentView {
    fn from(subject: AgentLabel) -> AgentView {
        match subject {
            AgentLabel::Agent(status) => AgentView::from(*status),
            AgentLabel::Named { name, source } => AgentView {
                slug: mask_urls(&name),
                source: mask_urls(&source.unwrap_or_default()),
                ..AgentView::default()
            },
        }
    }
}

impl From<AgentFailure> for AgentView {
    fn from(failure: AgentFailure) -> AgentView {
        let mut view = AgentView::from(failure.subject);
        view.add_error(&failure.error);
        view
    }
}

impl From<Outcome> for AgentView {
    fn from(outcome: Outcome) -> AgentView {
        let Outcome {
            action,
            effects,
            subject,
            details,
            certainty,
        } = outcome;
        let identity = match &subject {
            AgentLabel::Agent(status) => Some(status.record.identity().clone()),
            AgentLabel::Named { .. } => None,
        };
        let mut view = AgentView {
            action: Some(action),
            changed: effects.changed,
            files: effects.files,
            summary: effects.summary.as_deref().map(mask_urls),
            pushed: effects.pushed.iter().map(ToString::to_string).collect(),
            left: details.left,
            base: details.base,
            certainty,
            ..AgentView::from(subject)
        };
        match (identity, details.undone) {
            (Some(identity), Some(changes)) => view.set_changes(changes, &identity),
            (Some(_), None) => {}
            // An operation that succeeded and left no record has removed the agent.
            (None, _) => view.drift = Drift::None,
        }
        for warning in &effects.warnings {
            view.warn(warning);
        }
        if let Some(error) = &effects.failure {
            view.add_error(error);
        }
        view
    }
}

impl From<UpgradePreview> for AgentView {
    fn from(preview: UpgradePreview) -> AgentView {
        AgentView {
            action: preview.fingerprint.is_none().then_some(Action::Skipped),
            changed: preview.would_change,
            ..AgentView::from(preview.status)
        }
    }
}

impl From<(Status, Vec<FilePreview>)> for AgentView {
    fn from((status, previews): (Status, Vec<FilePreview>)) -> AgentView {
        AgentView {
            previews,
            ..AgentView::from(status)
        }
    }
}

impl From<LocalChanges> for AgentView {
    fn from(local: LocalChanges) -> AgentView {
        let identity = local.status.record.identity().clone();
        let mut view = AgentView::from(local.status);
        view.set_changes(local.changes, &identity);
        view
    }
}

impl From<SourceLog> for AgentView {
    fn from(mut log: SourceLog) -> AgentView {
        for commit in &mut log.commits {
            commit.subject = mask_text(&commit.subject).into_owned();
            commit.body = mask_text(&commit.body).into_owned();
        }
        AgentView {
            commits: Some(log.commits),
            retired: log.is_retired,
            ..AgentView::from(log.status)
        }
    }
}

impl From<LockCheck> for AgentView {
    fn from(check: LockCheck) -> AgentView {
        AgentView {
            disagreements: check.disagreements.iter().map(|it| mask_urls(it)).collect(),
            answer_age: None,
            // The answer is about the lock, whatever else could not be checked.
            certainty: Certainty::Full,
            ..AgentView::from(check.status)
        }
    }
}

impl From<ConflictList> for AgentView {
    fn from(list: ConflictList) -> AgentView {
        let identity = list.status.record.identity().clone();
        let mut view = AgentView {
            conflicts: Vec::new(),
            // The conflicts are known for sure, whatever else could not be checked.
            certainty: Certainty::Full,
            ..AgentView::from(list.status)
        };
        let open = list
            .open
            .into_iter()
            .map(|(change, since)| (change, Some(since)));
        let coming = list.coming.into_iter().map(|change| (change, None));
        let mut changes = Vec::new();
        for (change, since) in open.chain(coming) {
            view.conflicts
                .push(ConflictView::of(&view.slug, &change.address, since));
            changes.push(change);
        }
        view.set_changes(changes, &identity);
        view
    }
}

impl AgentView {
    fn add_findings(&mut self, findings: DriftFindings) {
        self.source = mask_urls(&findings.source);
        self.target_revision = Some(findings.revision);
        self.source_change = findings.source_change.map(|change| SourceChange {
            from: mask_urls(&change.from),
            to: mask_urls(&change.to),
        });
        self.retired = findings.is_retired;
        self.is_newly_retired = findings.is_retired && !findings.was_retired;
        self.files = findings.pending;
        self.explanations = findings.explanations;
        self.restored = findings.restored.iter().map(ToString::to_string).collect();
        self.withheld = findings.withheld.iter().map(ToString::to_string).collect();
        self.lost = findings.lost.iter().map(ToString::to_string).collect();
        self.moved = findings.has_moved;
        self.certainty = findings.certainty;
        self.answer_age = findings.answer_age;
        self.set_changes(findings.changes, &findings.target);
        self.set_risks(findings.concerns);
        self.needs = findings.needs;
        self.held = findings.stop == Some(GateStop::Held);
        self.rejected = findings.stop == Some(GateStop::Rejected);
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
        self.counts = ChangeCounts::of(&changes);
        self.changes = changes;
    }

    fn add_error(&mut self, error: &Error) {
        self.error = Some(mask_urls(&error.to_string()));
        self.hint = error.hint().map(mask_urls);
    }
}

fn masked_modules(mut modules: Vec<ModuleReport>) -> Vec<ModuleReport> {
    for module in &mut modules {
        module.id = mask_urls(&module.id);
        module.source = mask_urls(&module.source);
        module.previous_source = module.previous_source.as_deref().map(mask_urls);
    }
    modules
}
