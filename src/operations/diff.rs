//! `diff`: what an upgrade would do, with a fingerprint by which it can be carried out later.

use super::outcome::Attempt;
use super::running::for_each_agent;
use super::status;
use super::upgrade::Pins;
use crate::plan::gates::{self, Stop};
use crate::plan::{Context, Fingerprint, Plan, Selected, Status, modules};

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
pub fn diff(context: &Context<'_>, agents: &[Selected], pins: Pins) -> Vec<Attempt<Forecast>> {
    for_each_agent(context, agents, |agent| {
        let request = agent.request.as_ref();
        let (status, (would_change, fingerprint, stop)) =
            status::preview(context, &agent.record, request, |plan| {
                if pins.skips(&agent.record) {
                    return Ok((modules::is_any_missing(context, &agent.record), None, None));
                }
                let fingerprint = Fingerprint::of(plan, request);
                Ok((
                    changes_anything(plan),
                    Some(fingerprint),
                    gates::stop(context, plan),
                ))
            })?;
        Ok(Forecast {
            would_change: would_change || status.runtimes.is_behind(),
            status,
            fingerprint,
            stop,
        })
    })
}

fn changes_anything(plan: &Plan) -> bool {
    !plan.merge.writes.is_empty() || plan.modules.reports.behind() > 0
}
