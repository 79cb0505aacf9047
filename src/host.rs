//! The library's face for a host program: a home, a plan, and applying it.

use std::path::Path;

use crate::agent::{recover_all, with_live_current};
use crate::catalog::{InstallCandidate, RunSettings, Session, lookup};
use crate::document::DataValue;
use crate::error::Error;
use crate::merge::{Address, Change, UserVerdict};
use crate::operations::edit::resolve::Resolution;
use crate::operations::install::{IfPresent, InstallOptions};
use crate::operations::rollback::RollbackScope;
use crate::operations::running::RunMode;
use crate::operations::{self, Action, AgentLabel, Attempt, Outcome, PlacementRequest};
use crate::plan::conflicts::OpenConflicts;
use crate::plan::gates::GateStop;
use crate::plan::{Drift, PlanFingerprint, Status};
use crate::process::on_deep_stacks;
use crate::progress::NoProgress;
use crate::redact::mask_urls;
use crate::source::FreshnessPolicy;
use crate::store::{Homes, OpenMode, Store};
use crate::wording::PROGRAM;

/// A home of agents: the same settings, registry, ledger and locks that the `agent` program uses.
pub struct Home(Store);

/// How one agent stands to its bundle: before an upgrade, as its plan, or after an operation, as its result.
#[derive(Debug)]
pub struct Report {
    slug: String,
    path: std::path::PathBuf,
    drift: Drift,
    changes: Vec<Change>,
    warnings: Vec<String>,
    is_held: bool,
    /// Only a plan has one.
    fingerprint: Option<PlanFingerprint>,
}

/// How to settle a conflict.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Choice<'a> {
    /// Keep the live value, as an override.
    KeepLocal,
    /// Write the bundle's value.
    TakeTarget,
    /// Write this value: JSON, or else a string.
    Value(&'a str),
    /// Write the conflict's suggestion, which it must have.
    Suggested,
}

impl Home {
    /// Opens the home below `path`, as `AGENT_BUNDLES_HOME` would name it. It is made on the first write.
    ///
    /// `config.yaml` is read now, and not again.
    pub fn at(path: impl AsRef<Path>) -> Result<Home, Error> {
        Store::open(Homes::below(path.as_ref())?, OpenMode::Read).map(Home)
    }

    /// Opens the home that the `agent` program would use with `--global`. A project is never opened.
    pub fn from_environment() -> Result<Home, Error> {
        Store::open(Homes::from_environment()?, OpenMode::Read).map(Home)
    }

    /// The slugs of the installed agents.
    pub fn agents(&self) -> Result<Vec<String>, Error> {
        let records = self.0.records.all()?;
        Ok(records
            .iter()
            .map(|record| record.slug.to_string())
            .collect())
    }

    /// Installs the bundle at a path or URL, or with a registered slug.
    pub fn install(&self, source: &str) -> Result<Report, Error> {
        self.change(FreshnessPolicy::Always, |session| {
            let candidate = InstallCandidate::from(lookup::published(
                session,
                lookup::bundle(session, source)?,
            ));
            let how = InstallOptions {
                placement: PlacementRequest::default(),
                mode: RunMode::Apply,
                if_present: IfPresent::Fail,
                unapproved: &[],
                hold_risky: false,
            };
            only(operations::install::install(session, &[candidate], how))
        })
    }

    /// Plans the upgrade of an agent, named by its slug or by a bundle's path or URL. No live file is written.
    pub fn plan(&self, agent: &str) -> Result<Report, Error> {
        self.run(FreshnessPolicy::Always, |session| {
            let agent = lookup::agent(session, agent, None)?;
            let preview = only(operations::query::diff::diff(
                session,
                &[agent],
                Default::default(),
            ))?;
            Ok(Report {
                fingerprint: preview.fingerprint,
                ..Report::of_status(preview.status)
            })
        })
    }

    /// Carries out a report from [`Home::plan`], or fails without writing if live or the bundle has changed since.
    ///
    /// Conflicts are no error: they are in the result, and everything else has been applied. It is an error if the
    /// operator's reload command fails; the files are in place then, and applying the next plan runs it again.
    ///
    /// Applying a plan approves its risks, so `hold_risky` does not stop it. See [`Report::is_held`].
    pub fn apply(&self, plan: &Report) -> Result<Report, Error> {
        let Some(fingerprint) = &plan.fingerprint else {
            return Err(
                Error::usage("this report is not a plan").with_hint("get one from `Home::plan`")
            );
        };
        self.change(FreshnessPolicy::Always, |session| {
            only(operations::upgrade::apply_saved(
                session,
                std::slice::from_ref(fingerprint),
            ))
        })
    }

    /// Settles the open conflicts at or inside an address, as [`Change::address`] gives it. No remote is asked.
    pub fn resolve(&self, agent: &str, address: &str, choice: Choice<'_>) -> Result<Report, Error> {
        let verdict = match choice {
            Choice::KeepLocal => UserVerdict::KeepLocal,
            Choice::TakeTarget => UserVerdict::TakeTarget,
            Choice::Suggested => UserVerdict::Suggested,
            Choice::Value(value) => UserVerdict::Value(DataValue::from_argument(value)),
        };
        self.change(FreshnessPolicy::Never(None), |session| {
            let record = lookup::agent(session, agent, None)?.record;
            let open = OpenConflicts::find(session, &with_live_current(session, record)?)?;
            let chosen = open.select(&[address.parse()?])?;
            if chosen.len() > 1 && matches!(verdict, UserVerdict::Value(_)) {
                let error = Error::usage(format!(
                    "{address} holds {} conflicts; nothing was changed",
                    chosen.len()
                ));
                return Err(error.with_hint("a value is for one conflict: give that one's address"));
            }
            let resolution = Resolution {
                verdicts: chosen
                    .iter()
                    .map(|change| (change.address.clone(), verdict.clone()))
                    .collect(),
                ..Resolution::default()
            };
            operations::edit::resolve::resolve(session, &open, resolution)
        })
    }

    /// Writes one live value, which is JSON or else a string, and changes no other byte. No remote is asked.
    pub fn set(&self, agent: &str, address: &str, value: &str) -> Result<Report, Error> {
        self.change(FreshnessPolicy::Never(None), |session| {
            let address: Address = address.parse()?;
            let slug = lookup::agent(session, agent, None)?.record.slug;
            operations::edit::set::set(session, &slug, &address, &DataValue::from_argument(value))
        })
    }

    /// Undoes an agent's last operation, and keeps the edits made since. The report's changes are those of the undoing.
    pub fn rollback(&self, agent: &str) -> Result<Report, Error> {
        self.change(FreshnessPolicy::IfOlder(None), |session| {
            let slug = lookup::past_agent(session, agent)?;
            operations::rollback::rollback(session, &slug, RollbackScope::LastOperation)
        })
    }

    /// Runs an operation that writes, after settling whatever an earlier run left unfinished.
    fn change(
        &self,
        freshness: FreshnessPolicy,
        operation: impl FnOnce(&Session<'_>) -> Result<Outcome, Error> + Send,
    ) -> Result<Report, Error> {
        self.run(freshness, |session| {
            recover_all(session)?;
            Report::of_outcome(operation(session)?)
        })
    }

    fn run(
        &self,
        freshness: FreshnessPolicy,
        operation: impl FnOnce(&Session<'_>) -> Result<Report, Error> + Send,
    ) -> Result<Report, Error> {
        let settings = RunSettings {
            freshness,
            explain_files: true,
            ..RunSettings::default()
        };
        let result = on_deep_stacks(crate::process::computing_threads(), || {
            let session = Session::new(&self.0, settings, &NoProgress)?;
            let mut report = operation(&session)?;
            report.warnings.extend(session.warnings());
            report
                .warnings
                .extend(session.registry_faults().iter().map(Error::to_string));
            report.warnings = report
                .warnings
                .iter()
                .map(|warning| mask_urls(warning))
                .collect();
            Ok(report)
        });
        result.map_err(|error| error.reworded(mask_urls))
    }
}

/// The result of an operation that was given one agent.
fn only<T>(mut attempts: Vec<Attempt<T>>) -> Result<T, Error> {
    match attempts.pop() {
        Some(attempt) => attempt.map_err(|failure| failure.error),
        None => Err(Error::not_found("there is no such agent")),
    }
}

impl Report {
    fn of_status(status: Status) -> Report {
        Report {
            slug: status.record.slug.to_string(),
            drift: status.drift(),
            changes: status.changes().to_vec(),
            is_held: status.stop() == Some(GateStop::Held),
            path: status.path,
            warnings: status.warnings,
            fingerprint: None,
        }
    }

    fn of_outcome(outcome: Outcome) -> Result<Report, Error> {
        if let Some(error) = outcome.effects.failure {
            return Err(error);
        }
        if outcome.action == Action::Waiting {
            let error =
                Error::new("this release needs a skill that is not installed; nothing was changed");
            return Err(error.with_hint(format!("`{PROGRAM} upgrade --install` brings it")));
        }
        if outcome.action == Action::Rejected {
            let error =
                Error::new("this release was rolled back and rejected; nothing was changed");
            return Err(error.with_hint(format!(
                "a new release is tried by itself; `{PROGRAM} upgrade --retry` tries this one"
            )));
        }
        let mut report = match outcome.subject {
            AgentLabel::Agent(status) => Report::of_status(*status),
            // An interrupted rollback has been finished, and has removed the agent.
            AgentLabel::Named { name, .. } => Report {
                slug: name,
                path: Default::default(),
                drift: Drift::None,
                changes: Vec::new(),
                warnings: Vec::new(),
                is_held: false,
                fingerprint: None,
            },
        };
        report.warnings.extend(outcome.effects.warnings);
        if let Some(changes) = outcome.details.undone {
            report.changes = changes;
        }
        Ok(report)
    }

    /// The agent's slug.
    pub fn slug(&self) -> &str {
        &self.slug
    }

    /// The live directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In a plan, the drift that there is; in a result, the drift that is left.
    pub fn drift(&self) -> Drift {
        self.drift
    }

    /// Every field, section and file that was not in sync.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Whether `hold_risky` asks for a person's approval of this plan, for a change or for a module's new commit.
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// What a person should know, such as a remote that gave no answer.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
