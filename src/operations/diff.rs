//! `diff`: what an upgrade would do, with a fingerprint by which it can be carried out later.

use super::outcome::Attempt;
use super::running::for_each_agent;
use super::status;
use super::upgrade::UpgradeOptions;
use crate::plan::gates::{self, Stop};
use crate::plan::{Context, Fingerprint, Selected, Status, modules};

/// What an upgrade would do to one agent.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub status: Status,
    /// Whether live files or modules would change.
    pub would_change: bool,
    /// None if the agent is pinned and would be skipped.
    pub fingerprint: Option<Fingerprint>,
    /// What would stop the upgrade in this run, unless a person approves it.
    pub stop: Option<Stop>,
}

/// What an upgrade would do to each agent.
pub fn diff(
    context: &Context<'_>,
    agents: &[Selected],
    options: UpgradeOptions,
) -> Vec<Attempt<Forecast>> {
    for_each_agent(context, agents, |agent| {
        let previewed = status::preview(context, agent, options.gates, |plan| {
            if options.skips(&agent.record) {
                return Ok((modules::is_any_missing(context, &agent.record), None, None));
            }
            let writes = !plan.merge.writes.is_empty() || plan.modules.reports.behind() > 0;
            let fingerprint = Fingerprint::of(plan, agent.request.as_ref());
            Ok((writes, Some(fingerprint), gates::stop(context, plan)))
        });
        previewed.map(|(status, (writes, fingerprint, stop))| Forecast {
            would_change: writes || status.runtimes.is_behind(),
            status,
            fingerprint,
            stop,
        })
    })
}
