//! What came of an operation on one agent.

use schemars::JsonSchema;
use serde::Serialize;

use super::query::status;
use crate::agent::{Effects, LockedAgent};
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::merge::Change;
use crate::plan::gates::GateStop;
use crate::plan::{Certainty, Status, UpgradePlan};
use crate::source::BaseCommit;
use crate::store::Record;

/// What was done to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Installed,
    Adopted,
    /// It was installed already, and has gained a runtime.
    Attached,
    /// It has left a runtime, and is still installed.
    Detached,
    Upgraded,
    Resolved,
    Set,
    Reset,
    /// Overrides that had vanished were merged back.
    Restored,
    /// Overrides that had vanished were given up.
    Forgot,
    RolledBack,
    Uninstalled,
    Pinned,
    Unpinned,
    /// What was missing was restored, at the recorded commits.
    Synced,
    Unchanged,
    /// Left out of `--all`, because it is pinned.
    Skipped,
    /// Not upgraded, because it has risky changes that nobody has approved.
    Held,
    /// Not upgraded, because this release was rolled back before.
    Rejected,
    /// Not upgraded, because the release is little more than a call to a skill that is not installed.
    Waiting,
    /// Not upgraded, because its runtime would not load the release.
    Unloadable,
    /// Not upgraded, because the check command failed.
    Refused,
}

impl Action {
    pub(super) fn if_changed(self, changed: bool) -> Action {
        if changed { self } else { Action::Unchanged }
    }
}

impl From<GateStop> for Action {
    fn from(stop: GateStop) -> Action {
        match stop {
            GateStop::Held => Action::Held,
            GateStop::Waiting => Action::Waiting,
            GateStop::Unloadable => Action::Unloadable,
            GateStop::Rejected => Action::Rejected,
        }
    }
}

/// The agent that an outcome or a failure is about.
#[derive(Clone, Debug)]
pub enum AgentLabel {
    Agent(Box<Status>),
    /// There is no record of it: only what it was called, and the source if one was named.
    Named {
        name: String,
        source: Option<String>,
    },
}

impl AgentLabel {
    pub fn named(name: &str) -> AgentLabel {
        AgentLabel::Named {
            name: name.to_owned(),
            source: None,
        }
    }
}

impl From<Status> for AgentLabel {
    fn from(status: Status) -> AgentLabel {
        AgentLabel::Agent(Box::new(status))
    }
}

/// What only some operations have to tell.
#[derive(Clone, Debug, Default)]
pub struct OutcomeDetails {
    /// The commit that `adopt` took as installed.
    pub base: Option<BaseCommit>,
    /// The changes that `rollback` made or held.
    pub undone: Option<Vec<Change>>,
    /// The operator's files that stay in the directory of an agent that has gone.
    pub left: Vec<String>,
}

/// An operation that was carried out.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub action: Action,
    pub effects: Effects,
    /// The agent as it stands now.
    pub subject: AgentLabel,
    pub details: OutcomeDetails,
    /// How far the operation's own work is known to be complete. For a local edit, that does not
    /// depend on whether its bundle can be checked.
    pub certainty: Certainty,
}

impl Outcome {
    /// What has been done to a locked agent, and how it stands now.
    pub(super) fn of(agent: &mut LockedAgent<'_>, action: Action) -> Outcome {
        let subject = match agent.current() {
            Some(record) => status::afterwards(agent.session, record, agent.require_pull()).into(),
            None => AgentLabel::named(&agent.slug),
        };
        Outcome::new(action, std::mem::take(&mut agent.effects), subject)
    }

    /// The outcome of asking again for an operation that this run has just recovered.
    pub(super) fn of_recovery(agent: &mut LockedAgent<'_>, action: Action) -> Outcome {
        agent.effects.changed = true;
        agent.settle();
        Outcome::of(agent, action)
    }

    /// The outcome of an install or upgrade that has been applied.
    pub(super) fn of_applied(
        agent: &mut LockedAgent<'_>,
        action: Action,
        plan: &UpgradePlan,
    ) -> Result<Outcome> {
        if agent.effects.is_overtaken {
            return Ok(Outcome::of(agent, action));
        }
        let effects = std::mem::take(&mut agent.effects);
        let status = Status::applied(
            agent.session,
            plan,
            agent.record()?.clone(),
            effects.certainty(),
        );
        let status = status::with_drift_noted(agent.session, status);
        Ok(Outcome::of_plan(action, effects, status))
    }

    /// The outcome of an install or upgrade, which is only as certain as its comparison.
    pub(super) fn of_plan(action: Action, effects: Effects, status: Status) -> Outcome {
        let compared = status
            .findings()
            .map_or(Certainty::Full, |findings| findings.certainty);
        Outcome {
            certainty: compared.max(effects.certainty()),
            ..Outcome::new(action, effects, status)
        }
    }

    pub(super) fn new(action: Action, effects: Effects, subject: impl Into<AgentLabel>) -> Outcome {
        Outcome {
            action,
            certainty: effects.certainty(),
            effects,
            subject: subject.into(),
            details: OutcomeDetails::default(),
        }
    }
}

/// Why one of several agents could not be worked on. The others go on.
#[derive(Clone, Debug)]
pub struct AgentFailure {
    pub subject: AgentLabel,
    pub error: Error,
}

/// The result for one of several agents.
pub type Attempt<T> = Result<T, Box<AgentFailure>>;

impl AgentFailure {
    pub(super) fn new(subject: impl Into<AgentLabel>, error: Error) -> Box<AgentFailure> {
        Box::new(AgentFailure {
            subject: subject.into(),
            error,
        })
    }

    /// The failure of an installed agent.
    pub(super) fn of(session: &Session<'_>, record: &Record, error: Error) -> Box<AgentFailure> {
        AgentFailure::new(Status::unplanned(session, record, &error), error)
    }
}
