//! Whether a gate keeps a planned upgrade from being written.

use super::model::UpgradePlan;
use super::needs;
use crate::catalog::Session;
use crate::error::Error;
use crate::store::{Operation, ReleaseId};

/// How one run treats the gates.
#[derive(Clone, Copy, Default)]
pub struct GateOptions {
    /// Whether upgrades with risky changes wait for approval, whatever the config says.
    pub hold_risky: bool,
    /// Whether a release is taken though it was rejected, waits for a skill, or seems not to load.
    pub retry: bool,
}

/// Why an upgrade is not carried out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateStop {
    /// It has risky changes, and waits for a person's approval.
    Held,
    /// This very release was rolled back before.
    Rejected,
    /// The release is little more than a call to a skill that is not installed, or depends on such a plugin.
    Waiting,
    /// Its runtime would not load the release, and does load what is live.
    Unloadable,
}

/// What stops this plan in this run, unless a person approves it.
pub fn stop(session: &Session<'_>, plan: &UpgradePlan) -> Option<GateStop> {
    let record = &plan.comparison.record;
    let mut rejected = record.placement.rejected.iter();
    if !plan.gates.retry && rejected.any(|release| brings(session, plan, release)) {
        return Some(GateStop::Rejected);
    }
    if !plan.gates.retry && plan.load_fault.is_some() {
        return Some(GateStop::Unloadable);
    }
    if !plan.gates.retry
        && plan.operation == Operation::Upgrade
        && (needs::hollows_out(session, plan) || needs::gains_dependency(session, plan))
    {
        return Some(GateStop::Waiting);
    }
    let is_held = plan.operation == Operation::Upgrade
        && needs_approval(session, plan, plan.gates.hold_risky);
    is_held.then_some(GateStop::Held)
}

/// The error for a release that is stopped as [`GateStop::Unloadable`].
pub fn load_refusal(plan: &UpgradePlan) -> Option<Error> {
    let fault = plan.load_fault.as_ref().filter(|_| !plan.gates.retry)?;
    let error = Error::invalid(format!("its runtime would not load this release: {fault}"));
    Some(
        error.with_hint(
            "have the bundle corrected; if a newer runtime does load it, --retry takes it",
        ),
    )
}

/// Whether the plan would write something risky, and this run or the agent's settings hold risks.
pub fn needs_approval(session: &Session<'_>, plan: &UpgradePlan, hold_risky: bool) -> bool {
    (hold_risky || session.store.config.holds_risky(plan.slug())) && plan.writes_risks()
}

/// What stops this plan, or stopped it in a run with other flags.
pub(super) fn last_stop(session: &Session<'_>, plan: &UpgradePlan) -> Option<GateStop> {
    let held = plan.comparison.record.local.held;
    let was_held = held.is_some_and(|release| brings(session, plan, &release));
    stop(session, plan).or(was_held.then_some(GateStop::Held))
}

/// Whether the plan moves the agent to `release`.
fn brings(session: &Session<'_>, plan: &UpgradePlan, release: &ReleaseId) -> bool {
    let coming = plan.after.release_id();
    // Modules that were not looked at, or whose remote gave no answer, do not make it another release.
    let modules_are_unknown = session.settings.no_modules || plan.modules.is_stale();
    coming != plan.comparison.record.release_id()
        && coming.files == release.files
        && (coming.modules == release.modules || modules_are_unknown)
}
