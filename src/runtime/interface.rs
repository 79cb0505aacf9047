//! What every kind of runtime does for an agent, and what it may ask of the agent in turn.

use std::path::Path;

use super::command::CommandRunner;
use super::folder::{FilesToPlace, RuntimeFolder};
use super::mirror::Connection;
use crate::error::Result;
use crate::live::Commit;
use crate::merge::Address;
use crate::store::{Record, SyncPoint};

/// A program that runs agents. The defaults are right for one that reads the live directory itself.
pub trait Runtime: Sync {
    /// Refuses an agent that this runtime would not load.
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()>;

    /// Adds to `state` how what the runtime would really load differs from live. No command is run.
    fn observe(&self, _record: &Record, _state: &mut RuntimeState) -> Result<()> {
        Ok(())
    }

    /// Gives the runtime what it lacks of the agent, and notes in `delivery` what that was.
    fn deliver(&self, _agent: &mut dyn AgentWriter, _delivery: &mut Delivery) -> Result<()> {
        Ok(())
    }

    /// Takes the agent out of the runtime. Returns the runtime's warnings.
    fn withdraw(&self, _agent: &mut dyn AgentWriter, _extent: Withdrawal) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The folder or settings file through which the runtime is reached, if there is one.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// The folder in which the runtime looks for agents, if that is how it gets them.
    fn as_folder(&self) -> Option<&RuntimeFolder> {
        None
    }

    /// The way to pull and push, if the runtime holds live itself.
    fn as_holder(&self) -> Option<&Connection<'_>> {
        None
    }
}

/// An agent whose lock is held, as a runtime may use it.
pub trait AgentWriter {
    /// Fails if the agent is not installed.
    fn record(&self) -> Result<&Record>;

    /// Commits a change, and runs none of the steps that follow one.
    fn commit(&mut self, commit: Commit<'_>) -> Result<()>;

    fn runner(&self) -> &CommandRunner<'_>;

    fn warn(&mut self, warning: String);

    /// With no sync point, the next delivery pushes all of the agent.
    fn set_sync_point(&mut self, point: Option<SyncPoint>) -> Result<()> {
        let mut after = self.record()?.clone();
        after.local.sync = point;
        self.commit(Commit::refresh(after))
    }
}

/// How an agent's runtimes differ from its live directory.
#[derive(Clone, Debug, Default)]
pub struct RuntimeState {
    /// The faults that an upgrade would put right, in words.
    pub lacking: Vec<String>,
    /// The faults that only a person can put right, in words. Until then nobody knows what really runs.
    pub foreign: Vec<String>,
    /// The changes that have not arrived in the runtime that holds the agent.
    pub undelivered: Vec<Address>,
}

impl RuntimeState {
    pub fn is_behind(&self) -> bool {
        !self.lacking.is_empty()
    }
}

/// The result of giving an agent's runtimes what they lack.
#[derive(Default)]
pub struct Delivery {
    pub has_changed: bool,
    pub pushed: Vec<Address>,
    /// A push failed, and the runtime still runs the agent just as it was.
    pub is_undelivered: bool,
    pub warnings: Vec<String>,
}

/// How much of an agent is taken out of its runtimes.
#[derive(Clone, Copy, PartialEq)]
pub enum Withdrawal {
    /// The settings that lead to its module links, which go with its record even if its files stay.
    ModuleLinks,
    Everything,
}
