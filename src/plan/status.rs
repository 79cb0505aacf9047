//! How an agent stands to its bundle, as a plan shows it.

use std::path::PathBuf;

use super::drift::{Certainty, Drift};
use super::gates::{self, GateStop};
use super::model::{FileCounts, UpgradePlan};
use super::needs::{self, SkillNeed};
use super::{left_out, lost_manifest};
use crate::bundle::Identity;
use crate::catalog::{Session, SourceChange};
use crate::error::Error;
use crate::merge::{Address, Change, Class, Reason};
use crate::modules::{self, ModuleReports};
use crate::risk::Concern;
use crate::runtime::mirror::AbsentFromRuntime;
use crate::runtime::{RuntimeState, Runtimes};
use crate::store::{Operation, Record};

/// What comparing an agent with its target found.
#[derive(Clone, Debug)]
pub struct DriftFindings {
    /// The directory or URL that the target was read from.
    pub source: String,
    /// The target's commit or digest.
    pub revision: String,
    /// What names this very comparison on a command line.
    pub argument: String,
    pub source_change: Option<SourceChange>,
    /// The bundle's author has removed it, so the target is the agent's own release.
    pub is_retired: bool,
    /// An earlier upgrade has said so.
    pub was_retired: bool,
    /// The manifest's path, if the operator has deleted it.
    pub lost_manifest: Option<String>,
    pub target: Identity,
    /// The version that the comparison started from.
    pub installed_version: Option<String>,
    /// With their secrets masked. Only the plan has the raw values.
    pub changes: Vec<Change>,
    /// The seeds whose change in the release is not applied.
    pub withheld: Vec<Address>,
    /// The risks that belong to no change.
    pub concerns: Vec<Concern>,
    /// What was found to be no edit, or perhaps none.
    pub explanations: Vec<String>,
    pub needs: Vec<SkillNeed>,
    /// What keeps the upgrade from being written.
    pub stop: Option<GateStop>,
    /// What is still to be written.
    pub pending: FileCounts,
    /// The overrides and own files that an installer took away, and that the upgrade puts back.
    pub restored: Vec<Address>,
    /// Those that are gone, and that only `restore` puts back.
    pub lost: Vec<Address>,
    /// The tool loads another folder than the record has.
    pub has_moved: bool,
    /// An upgrade would change the project's lock, even if it writes no file.
    pub is_lock_behind: bool,
    pub certainty: Certainty,
    /// The age in seconds of the oldest remote answer that was trusted.
    pub answer_age: Option<u64>,
}

/// What is known of an agent beyond its record.
#[derive(Clone, Debug)]
pub enum ComparisonState {
    Compared(Box<DriftFindings>),
    /// It could not be compared, or was not.
    RecordOnly,
    LiveIsGone,
    /// The record is the last that it had.
    Uninstalled,
}

/// How one agent stands.
#[derive(Clone, Debug)]
pub struct Status {
    pub record: Record,
    /// The live directory.
    pub path: PathBuf,
    pub is_in_project: bool,
    pub comparison: ComparisonState,
    pub modules: ModuleReports,
    pub runtimes: RuntimeState,
    pub warnings: Vec<String>,
    /// An earlier operation was cut short. The next command that writes finishes or undoes it.
    pub is_interrupted: bool,
    /// When it was first seen to need attention, in seconds since the Unix epoch.
    pub drift_since: Option<i64>,
}

impl Status {
    /// An agent as its record alone describes it.
    pub fn recorded(session: &Session<'_>, record: &Record, comparison: ComparisonState) -> Status {
        Status {
            record: record.clone(),
            path: record.live(&session.store.homes),
            is_in_project: session.store.homes.project().is_some(),
            comparison,
            modules: ModuleReports::default(),
            runtimes: RuntimeState::default(),
            warnings: Vec::new(),
            is_interrupted: false,
            drift_since: None,
        }
    }

    /// An installed agent for which `error` kept a plan from being made.
    pub fn unplanned(session: &Session<'_>, record: &Record, error: &Error) -> Status {
        let is_absent = error.is_caused_by::<AbsentFromRuntime>();
        let comparison = if !is_absent && record.has_live(&session.store.homes) {
            ComparisonState::RecordOnly
        } else {
            ComparisonState::LiveIsGone
        };
        Status {
            modules: modules::recorded(session, record),
            ..Status::recorded(session, record, comparison)
        }
    }

    /// An agent before `plan` is applied.
    pub fn planned(session: &Session<'_>, plan: &UpgradePlan) -> Status {
        let status = Status::compared(session, plan);
        match plan.operation {
            Operation::Upgrade => status.with_runtimes(session),
            _ => status,
        }
    }

    /// Adds how far the agent's runtimes have what its directory has.
    fn with_runtimes(mut self, session: &Session<'_>) -> Status {
        self.runtimes = Runtimes::of(session.store, &self.record.placement).observe(&self.record);
        self.warnings.extend_from_slice(&self.runtimes.foreign);
        self.warnings.extend_from_slice(&self.runtimes.unloaded);
        if let ComparisonState::Compared(findings) = &mut self.comparison {
            if !self.runtimes.foreign.is_empty() {
                findings.certainty = Certainty::Unchecked;
            } else if !self.runtimes.unloaded.is_empty() {
                findings.certainty = findings.certainty.max(Certainty::NotLoaded);
            }
        }
        self
    }

    fn compared(session: &Session<'_>, plan: &UpgradePlan) -> Status {
        let record = &plan.comparison.record;
        let target = &plan.comparison.target;
        let provenance = &target.provenance;
        let findings = DriftFindings {
            source: provenance.source.to_string(),
            revision: provenance.revision(target.id),
            argument: record.argument_for(&provenance.origin),
            source_change: plan.source_change(),
            is_retired: plan.after.local.retired_at.is_some(),
            was_retired: record.local.retired_at.is_some(),
            lost_manifest: lost_manifest::after(plan).map(str::to_owned),
            target: target.identity.clone(),
            installed_version: record.version().map(str::to_owned),
            changes: plan.comparison.masked_changes(session, &plan.merge.changes),
            withheld: plan.merge.withheld.clone(),
            concerns: plan.concerns.clone(),
            explanations: plan.explanation.findings.clone(),
            needs: needs::unmet(session, plan),
            stop: gates::last_stop(session, plan),
            pending: plan.files(),
            restored: plan.notes.restored.clone(),
            lost: plan.notes.lost.clone(),
            has_moved: plan.notes.has_moved,
            is_lock_behind: plan.explanation.is_lock_behind,
            certainty: certainty(session, plan),
            answer_age: provenance.age.max(plan.modules.age),
        };
        let mut warnings = Vec::new();
        if let Some(error) = &provenance.stale_because {
            warnings.push(format!("{error}; going on with the last good copy"));
        }
        if let Some(manifest) = &findings.lost_manifest {
            warnings.push(lost_manifest::message(manifest));
        }
        warnings.extend_from_slice(&provenance.warnings);
        warnings.extend(plan.notes.warnings(record));
        warnings.extend(left_out::warnings(plan));
        warnings.extend(gates::load_refusal(plan).map(|refusal| refusal.to_string()));
        warnings.extend_from_slice(&plan.explanation.warnings);
        warnings.extend_from_slice(&plan.merge.warnings);
        warnings.extend(plan.modules.warnings(&record.slug));
        Status {
            modules: plan.modules.reports.clone(),
            warnings,
            ..Status::recorded(
                session,
                record,
                ComparisonState::Compared(Box::new(findings)),
            )
        }
    }

    /// An agent after `plan` has made it `record`. It has the plan's changes, and the drift that is left.
    pub fn applied(
        session: &Session<'_>,
        plan: &UpgradePlan,
        record: Record,
        certainty: Certainty,
    ) -> Status {
        let mut status = Status::compared(session, plan);
        if let ComparisonState::Compared(findings) = &mut status.comparison {
            findings.pending = FileCounts::default();
            findings.has_moved = false;
            findings.is_lock_behind = false;
            findings.stop = None;
            findings.certainty = findings.certainty.max(certainty);
        }
        status.modules = modules::after_upgrade(session, &record, status.modules);
        status.record = record;
        status.with_runtimes(session)
    }

    pub fn findings(&self) -> Option<&DriftFindings> {
        match &self.comparison {
            ComparisonState::Compared(findings) => Some(findings),
            _ => None,
        }
    }

    /// Every field, section and file that is not in sync.
    pub fn changes(&self) -> &[Change] {
        self.findings().map_or(&[], |findings| &findings.changes)
    }

    /// What keeps its upgrade from being written, if anything does.
    pub fn stop(&self) -> Option<GateStop> {
        self.findings()?.stop
    }

    /// Whether an operation was cut short, or a step that follows one has not succeeded yet.
    pub fn is_unfinished(&self) -> bool {
        self.is_interrupted || !self.record.local.pending.is_empty()
    }

    /// Whether an upgrade has anything to do.
    pub fn is_behind(&self) -> bool {
        let has_writes = self
            .findings()
            .is_some_and(|it| !it.pending.is_empty() || it.has_moved || it.is_lock_behind);
        has_writes || self.is_unfinished() || self.modules.behind() > 0 || self.runtimes.is_behind()
    }

    pub fn drift(&self) -> Drift {
        let findings = match &self.comparison {
            ComparisonState::Compared(findings) => findings,
            ComparisonState::Uninstalled => return Drift::None,
            ComparisonState::LiveIsGone => return Drift::Missing,
            ComparisonState::RecordOnly if self.is_unfinished() => return Drift::Behind,
            ComparisonState::RecordOnly if self.record.open_conflicts().count() == 0 => {
                return Drift::Unknown;
            }
            ComparisonState::RecordOnly => return Drift::Conflict,
        };
        if findings.changes.iter().any(Change::is_conflict) {
            Drift::Conflict
        } else if findings.lost_manifest.is_some() {
            Drift::Missing
        } else if self.is_behind() || !findings.lost.is_empty() {
            Drift::Behind
        } else if findings.certainty != Certainty::Full {
            Drift::Unknown
        } else if findings.changes.iter().any(is_override) {
            Drift::Local
        } else {
            Drift::None
        }
    }
}

fn is_override(change: &Change) -> bool {
    change.class == Class::PreserveLocal || change.reason == Reason::Merged
}

fn certainty(session: &Session<'_>, plan: &UpgradePlan) -> Certainty {
    let comparison = &plan.comparison;
    let provenance = &comparison.target.provenance;
    if plan.merge.unchecked
        || !comparison.options.unfetched.is_empty()
        || plan.modules.is_unchecked
        || may_be_misregistered(session, &comparison.record)
    {
        Certainty::Unchecked
    } else if provenance.stale_because.is_some() && !provenance.is_current_by_index {
        Certainty::StaleSource
    } else if provenance.stale_because.is_some() || plan.modules.is_stale() {
        Certainty::StalePart
    } else {
        Certainty::Full
    }
}

/// A drop-in file registers this bundle at a directory that is gone, or cannot be read and so may
/// register it anywhere.
fn may_be_misregistered(session: &Session<'_>, record: &Record) -> bool {
    let Some(registry) = session.loaded_registry() else {
        return false;
    };
    if record.origin().path().is_none() {
        return false;
    }
    let slug = &record.identity().bundle_slug;
    registry.skipped(slug).is_some()
        || (!registry.faults.is_empty() && matches!(registry.find(slug), Ok(None)))
}
