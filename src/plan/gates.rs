//! Whether a gate keeps a planned upgrade from being written.

use super::context::Context;
use super::model::Plan;
use crate::store::{Operation, ReleaseId};

/// Why an upgrade is not carried out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// It has risky changes, and waits for a person's approval.
    Held,
    /// This very release was rolled back before.
    Rejected,
}

/// What stops this plan in this run, unless a person approves it.
pub fn stop(context: &Context<'_>, plan: &Plan) -> Option<Stop> {
    let record = &plan.comparison.record;
    if !context.settings.retry && brings(context, plan, record.gates.rejected) {
        return Some(Stop::Rejected);
    }
    let holds = context.settings.hold_risky || context.store.config.holds_risky(&record.slug);
    if holds && plan.operation == Operation::Upgrade && plan.writes_risks() {
        return Some(Stop::Held);
    }
    None
}

/// What stops this plan, or stopped it in a run with other flags.
pub(super) fn last_stop(context: &Context<'_>, plan: &Plan) -> Option<Stop> {
    match stop(context, plan) {
        None if brings(context, plan, plan.comparison.record.gates.held) => Some(Stop::Held),
        stop => stop,
    }
}

/// Whether the plan moves the agent to `release`.
fn brings(context: &Context<'_>, plan: &Plan, release: Option<ReleaseId>) -> bool {
    let (Some(release), Some(after), Operation::Upgrade) = (release, &plan.after, plan.operation)
    else {
        return false;
    };
    let coming = after.release_id();
    if coming == plan.comparison.record.release_id() {
        return false;
    }
    // Modules that were not looked at, or whose remote gave no answer, do not make it another release.
    let modules_are_unknown = context.settings.no_modules || plan.modules.is_stale();
    coming.files == release.files && (coming.modules == release.modules || modules_are_unknown)
}
