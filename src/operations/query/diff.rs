//! `diff`: what an upgrade would do, with a fingerprint by which it can be carried out later.

use super::status;
use crate::catalog::{SelectedAgent, Session};
use crate::modules;
use crate::operations::outcome::Attempt;
use crate::operations::running::for_each_agent;
use crate::operations::upgrade::UpgradeOptions;
use crate::plan::gates::{self, GateStop};
use crate::plan::{PlanFingerprint, Status};

/// What an upgrade would do to one agent.
#[derive(Clone, Debug)]
pub struct UpgradePreview {
    pub status: Status,
    /// Whether live files or modules would change.
    pub would_change: bool,
    /// None if the agent is pinned and would be skipped.
    pub fingerprint: Option<PlanFingerprint>,
    /// What would stop the upgrade in this run, unless a person approves it.
    pub stop: Option<GateStop>,
}

/// What an upgrade would do to each agent.
pub fn diff(
    session: &Session<'_>,
    agents: &[SelectedAgent],
    options: UpgradeOptions,
) -> Vec<Attempt<UpgradePreview>> {
    for_each_agent(session, agents, |agent| {
        let previewed = status::preview(session, agent, options.gates, |plan| {
            if options.skips(&agent.record) {
                return Ok((modules::is_any_missing(session, &agent.record), None, None));
            }
            let writes = !plan.merge.writes.is_empty()
                || plan.notes.has_moved
                || plan.modules.reports.behind() > 0;
            let fingerprint = PlanFingerprint::of(plan, agent.request.as_ref());
            Ok((writes, Some(fingerprint), gates::stop(session, plan)))
        });
        previewed.map(|(status, (writes, fingerprint, stop))| UpgradePreview {
            would_change: writes || status.runtimes.is_behind(),
            status,
            fingerprint,
            stop,
        })
    })
}
