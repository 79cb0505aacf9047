//! What every kind of runtime does for an agent, and what it may ask of the agent in turn.

use std::path::{Path, PathBuf};

use super::command::CommandRunner;
use super::mirror::Connection;
use super::paths::is_in_any;
use super::tools::Tool;
use crate::bundle::{Identity, PluginManifest};
use crate::error::Result;
use crate::live::Commit;
use crate::merge::Address;
use crate::store::{Record, SyncPoint};
use crate::tree::Slug;

/// A program that runs agents. The defaults are right for one that reads the live directory itself.
pub trait Runtime: Sync {
    /// Refuses an agent that this runtime would not load.
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()>;

    /// The places in its folders at which the runtime would find the agent, the best first.
    fn slots(&self, _agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        Ok(Vec::new())
    }

    /// Adds to `state` how what the runtime would really load differs from live. No command is run.
    fn observe(&self, _record: &Record, _state: &mut RuntimeState) -> Result<()> {
        Ok(())
    }

    /// Gives the runtime what it lacks of the agent, and notes in `delivery` what that was.
    fn deliver(&self, _agent: &mut dyn AgentWriter, _delivery: &mut Delivery) -> Result<()> {
        Ok(())
    }

    /// Takes the agent out of the runtime.
    fn withdraw(&self, _agent: &mut dyn AgentWriter, _extent: Withdrawal) -> Result<()> {
        Ok(())
    }

    /// Why the runtime would pass over a skill whose SKILL.md has these bytes.
    fn skips_skill(&self, _manifest: &[u8]) -> Option<&'static str> {
        None
    }

    /// Why the runtime would refuse a plugin whose manifest at `path` says this.
    fn refuses_plugin(&self, _path: &str, _manifest: &PluginManifest) -> Option<String> {
        None
    }

    /// The address at which the runtime would load a bundle that is included by this name.
    fn address_of_bundle(&self, _name: &str) -> Option<String> {
        None
    }

    /// The folder or settings file through which the runtime is reached, if there is one.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// The folders in which we place agents for the runtime.
    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The folders in which the runtime finds agents, whoever has put them there.
    fn searched_folders(&self) -> Vec<PathBuf> {
        self.folders()
    }

    /// Whether `path` stands directly in one of [`Runtime::folders`].
    fn has_in_folder(&self, path: &Path) -> bool {
        is_in_any(path, &self.folders())
    }

    /// The way to pull and push, if the runtime holds live itself.
    fn as_holder(&self) -> Option<&Connection<'_>> {
        None
    }
}

/// The files of a bundle or an agent, as far as placing it needs them.
#[derive(Clone, Copy)]
pub struct FilesToPlace<'a> {
    pub slug: &'a Slug,
    pub identity: &'a Identity,
    /// A directory that has its files, or its one file.
    pub files: &'a Path,
}

/// A place at which a runtime finds an agent: its real copy, or a link to that.
pub struct RuntimeSlot {
    pub path: PathBuf,
    pub rank: CopyRank,
    /// What the operator should know of an agent that is placed here.
    pub caveat: Option<String>,
    /// How many kinds of a plugin's parts the runtime loads from here.
    pub parts: usize,
}

impl RuntimeSlot {
    pub fn new(path: PathBuf, rank: CopyRank) -> RuntimeSlot {
        RuntimeSlot {
            path,
            rank,
            caveat: None,
            parts: 0,
        }
    }
}

/// Of several slots, the one with the lowest rank gets the real copy, and the others links to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CopyRank {
    /// The runtime skips a link.
    Required,
    OfOperator,
    /// `npx skills` keeps its real copy here too.
    Shared,
    OfOneTool,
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
    /// Why a tool passes the agent over, as when it is turned off or shadowed. That may be meant, so no command fails for it.
    pub unloaded: Vec<String>,
    /// The changes that have not arrived in the runtime that holds the agent.
    pub undelivered: Vec<Address>,
}

impl RuntimeState {
    pub(super) fn add_obstacle(&mut self, tool: &Tool, obstacle: Result<Option<String>>) {
        let title = tool.title;
        self.unloaded.extend(match obstacle {
            Ok(why) => why.map(|why| format!("not loaded by {title}: {why}")),
            Err(error) => Some(format!("cannot tell whether {title} loads it: {error}")),
        });
    }

    pub fn is_behind(&self) -> bool {
        !self.lacking.is_empty()
    }
}

/// The result of giving an agent's runtimes what they lack.
#[derive(Default)]
pub struct Delivery {
    pub has_changed: bool,
    pub pushed: Vec<Address>,
    /// The fields that were edited in the runtime while our change was on its way to them.
    pub clashes: Vec<Address>,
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
