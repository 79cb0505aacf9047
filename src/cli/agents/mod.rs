//! Shows agents to a person: their drift, their plans, and what was done to them.

mod conflicts;
mod diff;
mod done;
mod modules;
mod next;
mod outcome;
mod previews;
mod status;
mod summary;

pub use conflicts::conflicts;
pub use diff::diff;
pub use done::done;
pub use modules::{module_change, modules};
use next::Scope;
use summary::Tense;

use crate::engine::report::AgentReport;

fn scope(is_all: bool) -> Scope {
    if is_all { Scope::All } else { Scope::Named }
}

pub fn status(reports: &[AgentReport], is_all: bool) -> String {
    status::status(reports, scope(is_all))
}

pub fn outcome(reports: &[AgentReport], is_dry: bool, is_all: bool) -> String {
    let tense = if is_dry { Tense::Planned } else { Tense::Done };
    outcome::outcome(reports, tense, scope(is_all))
}

pub fn previews(report: &AgentReport, only_content: bool) -> String {
    if only_content {
        previews::artifact(report)
    } else {
        previews::previews(report)
    }
}
