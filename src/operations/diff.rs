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
        let (status, prospect) = status::preview(context, &agent.record, request, |plan| {
            Ok(Prospect::of(context, agent, plan, pins))
        })?;
        Ok(Forecast {
            would_change: prospect.would_change || status.runtimes.is_behind(),
            status,
            fingerprint: prospect.fingerprint,
            stop: prospect.stop,
        })
    })
}

/// The part of a [`Forecast`] that is read from the plan.
struct Prospect {
    would_change: bool,
    fingerprint: Option<Fingerprint>,
    stop: Option<Stop>,
}

impl Prospect {
    fn of(context: &Context<'_>, agent: &Selected, plan: &Plan, pins: Pins) -> Prospect {
        if pins.skips(&agent.record) {
            return Prospect {
                would_change: modules::is_any_missing(context, &agent.record),
                fingerprint: None,
                stop: None,
            };
        }
        Prospect {
            would_change: changes_anything(plan),
            fingerprint: Some(Fingerprint::of(plan, agent.request.as_ref())),
            stop: gates::stop(context, plan),
        }
    }
}

fn changes_anything(plan: &Plan) -> bool {
    !plan.merge.writes.is_empty() || plan.modules.reports.behind() > 0
}
