//! What has been done to an agent while its lock was held.

use crate::error::Error;
use crate::merge::Address;
use crate::plan::{Certainty, FileCounts};
use crate::tree::BundlePath;

/// The effects of one operation. The default is that nothing was done.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// Whether live files or modules changed.
    pub changed: bool,
    pub files: FileCounts,
    /// The line that the history has for it.
    pub summary: Option<String>,
    /// Files that were edited between the commit and their write, and were left as they are.
    pub unwritten: Vec<BundlePath>,
    /// What was pushed to the runtime that holds the agent.
    pub pushed: Vec<Address>,
    /// That runtime has got nothing of the change, and still runs the agent as it was.
    pub is_undelivered: bool,
    /// An edit in that runtime clashed with one of the changes and stayed, so the plan no longer says how the agent stands.
    pub is_overtaken: bool,
    pub warnings: Vec<String>,
    /// The check command's refusal, or a step that failed after the files were in place, such as the reload.
    pub failure: Option<Error>,
}

impl Effects {
    /// Whether the agent is now known to be what the plan said.
    pub fn certainty(&self) -> Certainty {
        if self.unwritten.is_empty() && self.failure.is_none() {
            Certainty::Full
        } else {
            Certainty::Unchecked
        }
    }
}
