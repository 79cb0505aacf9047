//! How an agent stands to its bundle, as a plan shows it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::gates::{self, Stop};
use super::lost_manifest;
use super::model::{Files, Plan};
use super::modules::{self, ModuleReports};
use super::read;
use super::source_change::SourceChange;
use crate::bundle::Identity;
use crate::error::Error;
use crate::merge::{Change, Class, Reason};
use crate::risk::Concern;
use crate::runtime::mirror::AbsentFromRuntime;
use crate::runtime::{RuntimeState, Runtimes};
use crate::store::{Operation, Record};

/// How an agent stands to its bundle: the first of these that holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Drift {
    /// The live directory is gone, or its manifest is, or the runtime that held the agent no longer
    /// has it.
    Missing,
    /// Both sides changed some field, and a person must decide.
    Conflict,
    /// An upgrade would write, or would run a step that is still due, such as a reload.
    Behind,
    /// Something could not be checked.
    #[default]
    Unknown,
    /// The operator has overrides, and nothing else differs.
    Local,
    /// Live is what the bundle says.
    None,
}

impl Drift {
    pub(crate) const ALL: [Drift; 6] = [
        Drift::Missing,
        Drift::Conflict,
        Drift::Behind,
        Drift::Unknown,
        Drift::Local,
        Drift::None,
    ];

    /// The name used in reports, such as `behind`.
    pub fn name(self) -> &'static str {
        match self {
            Drift::Missing => "missing",
            Drift::Conflict => "conflict",
            Drift::Behind => "behind",
            Drift::Unknown => "unknown",
            Drift::Local => "local",
            Drift::None => "none",
        }
    }

    pub(crate) fn needs_attention(self) -> bool {
        matches!(self, Drift::Missing | Drift::Conflict | Drift::Behind)
    }
}

/// How much of a comparison can be relied on, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    #[default]
    Full,
    /// A remote gave no answer, and its last good one stood in.
    Stale,
    /// Something that is live could not be compared.
    Unchecked,
}

/// What comparing an agent with its target found.
#[derive(Clone, Debug)]
pub struct Findings {
    /// The directory or URL that the target was read from.
    pub source: String,
    /// The target's commit or digest.
    pub revision: String,
    /// What names this very comparison on a command line.
    pub argument: String,
    pub source_change: Option<SourceChange>,
    /// The manifest's path, if the operator has deleted it.
    pub lost_manifest: Option<String>,
    pub target: Identity,
    /// The version that the comparison started from.
    pub installed_version: Option<String>,
    /// With their secrets masked. Only the plan has the raw values.
    pub changes: Vec<Change>,
    /// The risks that belong to no change.
    pub concerns: Vec<Concern>,
    /// What keeps the upgrade from being written.
    pub stop: Option<Stop>,
    /// What is still to be written.
    pub pending: Files,
    pub certainty: Certainty,
    /// The age in seconds of the oldest remote answer that was trusted.
    pub answer_age: Option<u64>,
}

/// What is known of an agent beyond its record.
#[derive(Clone, Debug)]
pub enum Knowledge {
    Compared(Box<Findings>),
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
    pub knowledge: Knowledge,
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
    pub fn recorded(context: &Context<'_>, record: &Record, knowledge: Knowledge) -> Status {
        Status {
            record: record.clone(),
            path: record.live(&context.store.homes),
            is_in_project: context.store.homes.project().is_some(),
            knowledge,
            modules: ModuleReports::default(),
            runtimes: RuntimeState::default(),
            warnings: Vec::new(),
            is_interrupted: false,
            drift_since: None,
        }
    }

    /// An installed agent for which `error` kept a plan from being made.
    pub fn unplanned(context: &Context<'_>, record: &Record, error: &Error) -> Status {
        let is_absent = error.is_caused_by::<AbsentFromRuntime>();
        let knowledge = if !is_absent && record.live(&context.store.homes).is_dir() {
            Knowledge::RecordOnly
        } else {
            Knowledge::LiveIsGone
        };
        Status {
            modules: modules::recorded(context, record),
            ..Status::recorded(context, record, knowledge)
        }
    }

    /// An agent before `plan` is applied.
    pub fn planned(context: &Context<'_>, plan: &Plan) -> Status {
        let status = Status::compared(context, plan);
        match plan.operation {
            Operation::Upgrade => status.with_runtimes(context),
            _ => status,
        }
    }

    /// Adds how far the agent's runtimes have what its directory has.
    fn with_runtimes(mut self, context: &Context<'_>) -> Status {
        self.runtimes = Runtimes::of(context.store, &self.record.placement).observe(&self.record);
        self.warnings.extend_from_slice(&self.runtimes.foreign);
        if let Knowledge::Compared(findings) = &mut self.knowledge
            && !self.runtimes.foreign.is_empty()
        {
            findings.certainty = Certainty::Unchecked;
        }
        self
    }

    fn compared(context: &Context<'_>, plan: &Plan) -> Status {
        let record = &plan.comparison.record;
        let target = &plan.comparison.target;
        let provenance = &target.provenance;
        let redactor = context.settings.redactor(&plan.comparison.options);
        let findings = Findings {
            source: provenance.source.to_string(),
            revision: provenance.revision(target.id),
            argument: record.argument_for(&provenance.origin),
            source_change: plan.source_change(),
            lost_manifest: lost_manifest::after(plan).map(str::to_owned),
            target: target.identity.clone(),
            installed_version: record.version().map(str::to_owned),
            changes: redactor.changes(&plan.merge.changes),
            concerns: plan.concerns.clone(),
            stop: gates::last_stop(context, plan),
            pending: plan.files(),
            certainty: certainty(context, plan),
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
        warnings.extend(read::ignored_by_checkout(
            context,
            &provenance.source,
            &plan.new_files(),
        ));
        warnings.extend_from_slice(&plan.merge.warnings);
        warnings.extend(plan.modules.warnings(&record.slug));
        Status {
            modules: plan.modules.reports.clone(),
            warnings,
            ..Status::recorded(context, record, Knowledge::Compared(Box::new(findings)))
        }
    }

    /// An agent after `plan` has made it `record`. It has the plan's changes, and the drift that is left.
    pub fn applied(
        context: &Context<'_>,
        plan: &Plan,
        record: Record,
        certainty: Certainty,
    ) -> Status {
        let mut status = Status::compared(context, plan);
        if let Knowledge::Compared(findings) = &mut status.knowledge {
            findings.pending = Files::default();
            findings.stop = None;
            findings.certainty = findings.certainty.max(certainty);
        }
        status.modules = modules::after_upgrade(context, &record, status.modules);
        status.record = record;
        status.with_runtimes(context)
    }

    pub fn findings(&self) -> Option<&Findings> {
        match &self.knowledge {
            Knowledge::Compared(findings) => Some(findings),
            _ => None,
        }
    }

    /// Every field, section and file that is not in sync.
    pub fn changes(&self) -> &[Change] {
        self.findings().map_or(&[], |findings| &findings.changes)
    }

    /// What keeps its upgrade from being written, if anything does.
    pub fn stop(&self) -> Option<Stop> {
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
            .is_some_and(|findings| !findings.pending.is_empty());
        has_writes || self.is_unfinished() || self.modules.behind() > 0 || self.runtimes.is_behind()
    }

    pub fn drift(&self) -> Drift {
        let findings = match &self.knowledge {
            Knowledge::Compared(findings) => findings,
            Knowledge::Uninstalled => return Drift::None,
            Knowledge::LiveIsGone => return Drift::Missing,
            Knowledge::RecordOnly if self.is_unfinished() => return Drift::Behind,
            Knowledge::RecordOnly if self.record.open_conflicts().count() == 0 => {
                return Drift::Unknown;
            }
            Knowledge::RecordOnly => return Drift::Conflict,
        };
        if findings.changes.iter().any(Change::is_conflict) {
            Drift::Conflict
        } else if findings.lost_manifest.is_some() {
            Drift::Missing
        } else if self.is_behind() {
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

fn certainty(context: &Context<'_>, plan: &Plan) -> Certainty {
    let comparison = &plan.comparison;
    if plan.merge.unchecked
        || plan.modules.is_unchecked
        || may_be_misregistered(context, &comparison.record)
    {
        Certainty::Unchecked
    } else if comparison.target.provenance.stale_because.is_some() || plan.modules.is_stale() {
        Certainty::Stale
    } else {
        Certainty::Full
    }
}

/// A drop-in file registers this bundle at a directory that is gone, or cannot be read and so may
/// register it anywhere.
fn may_be_misregistered(context: &Context<'_>, record: &Record) -> bool {
    let Some(registry) = context.loaded_registry() else {
        return false;
    };
    if record.origin().path().is_none() {
        return false;
    }
    let slug = &record.identity().bundle_slug;
    registry.skipped(slug).is_some()
        || (!registry.faults.is_empty() && matches!(registry.find(slug), Ok(None)))
}
