//! `upgrade` and `apply`: under the agent's lock, plan the upgrade and carry it out.

use super::apply::{apply, mend};
use super::check::{Checked, check};
use super::health::{self, Judged};
use super::locking::lock_installed;
use super::outcome::{Action, Attempt, Effects, Failure, Outcome, Subject};
use super::overrides::OverrideNotes;
use super::running::{Bottleneck, for_each, for_each_agent, retrying};
use super::status;
use crate::error::{Error, Result};
use crate::live::Links;
use crate::plan::gates::{self, Stop};
use crate::plan::modules::{self, ModuleFiles};
use crate::plan::{self, Context, Fingerprint, Plan, Request, Selected, Status};
use crate::store::{ModuleRecord, Record};

/// What an upgrade does with pinned agents.
#[derive(Clone, Copy, PartialEq)]
pub enum Pins {
    /// They stay where they are, as under `--all`.
    Respect,
    /// They were named, so they are upgraded.
    Override,
}

impl Pins {
    pub(super) fn skips(self, record: &Record) -> bool {
        self == Pins::Respect && record.pinned
    }
}

/// An agent whose plan a person has seen.
pub struct Reviewed<'a> {
    pub agent: &'a Selected,
    /// None for a pinned agent, which has no plan.
    pub fingerprint: Option<&'a Fingerprint>,
}

/// Upgrades each agent.
pub fn upgrade(context: &Context<'_>, agents: &[Selected], pins: Pins) -> Vec<Attempt<Outcome>> {
    for_each_agent(context, agents, |agent| {
        upgrade_one(context, agent, pins, None)
    })
}

/// Upgrades each agent, but only if its plan is still the one that was shown.
pub fn upgrade_reviewed(
    context: &Context<'_>,
    reviewed: &[Reviewed<'_>],
    pins: Pins,
) -> Vec<Attempt<Outcome>> {
    for_each(context, reviewed, Bottleneck::Remotes, |reviewed| {
        upgrade_one(context, reviewed.agent, pins, reviewed.fingerprint)
    })
}

/// Carries out plans that were saved earlier, each only if planning again gives the same.
pub fn apply_saved(context: &Context<'_>, saved: &[Fingerprint]) -> Vec<Attempt<Outcome>> {
    for_each(context, saved, Bottleneck::Disk, |fingerprint| {
        let agent = agent_of(context, fingerprint);
        let agent =
            agent.map_err(|error| Failure::new(Subject::named(&fingerprint.slug), error))?;
        upgrade_one(context, &agent, Pins::Override, Some(fingerprint))
    })
}

fn agent_of(context: &Context<'_>, fingerprint: &Fingerprint) -> Result<Selected> {
    let Some(record) = context.store.ledger.agent(&fingerprint.slug)? else {
        let error = Error::not_found(format!("`{}` is not installed here", fingerprint.slug));
        return Err(error.with_hint("make the plan in the home that it is for"));
    };
    Ok(Selected {
        record,
        request: fingerprint.origin.clone().map(Request::of),
    })
}

fn upgrade_one(
    context: &Context<'_>,
    agent: &Selected,
    pins: Pins,
    reviewed: Option<&Fingerprint>,
) -> Attempt<Outcome> {
    lock_and_upgrade(context, agent, pins, reviewed)
        .map_err(|error| Failure::of(context, &agent.record, error))
}

fn lock_and_upgrade(
    context: &Context<'_>,
    agent: &Selected,
    pins: Pins,
    reviewed: Option<&Fingerprint>,
) -> Result<Outcome> {
    let (_lock, record) = lock_installed(context, &agent.record.slug)?;
    let request = agent.request.as_ref();
    let (record, earlier) = match judge_last_upgrade(context, record, request)? {
        LastUpgrade::LetsGoOn(record, effects) => (*record, effects),
        LastUpgrade::EndsThisOne(outcome) => return Ok(*outcome),
    };
    let outcome = if pins.skips(&record) {
        skip(context, &record)?
    } else {
        retrying(|| plan_and_apply(context, &record, request, reviewed))?
    };
    Ok(with_earlier(outcome, earlier))
}

/// What an agent's last upgrade means for the one that is about to start.
enum LastUpgrade {
    /// The effects are those of finishing it, if anything was still due.
    LetsGoOn(Box<Record>, Effects),
    /// It has just been rolled back, or its health is still unsettled.
    EndsThisOne(Box<Outcome>),
}

/// Runs the health check that an earlier run left due, before anything newer comes in.
fn judge_last_upgrade(
    context: &Context<'_>,
    record: Record,
    request: Option<&Request>,
) -> Result<LastUpgrade> {
    if !record.gates.health_due {
        return Ok(LastUpgrade::LetsGoOn(Box::new(record), Effects::default()));
    }
    let (record, effects) = mend(context, &record, record.clone(), Links::Keep)?;
    let (record, effects) = match health::judge(context, record, effects)? {
        Judged::RolledBack(outcome) => return Ok(LastUpgrade::EndsThisOne(outcome)),
        Judged::Stands(record, effects) => (record, effects),
    };
    // With its health unsettled, an agent still takes a newer release, which may be the fix.
    if effects.failure.is_none() || has_newer(context, &record, request) {
        return Ok(LastUpgrade::LetsGoOn(record, effects));
    }
    let status = status::afterwards(context, &record);
    let outcome = Outcome::new(Action::Unchanged, effects, status);
    Ok(LastUpgrade::EndsThisOne(Box::new(outcome)))
}

/// Adds what was done to finish the last upgrade, which may have been to deliver it.
fn with_earlier(mut outcome: Outcome, earlier: Effects) -> Outcome {
    if earlier.changed && outcome.action == Action::Unchanged {
        outcome.action = Action::Upgraded;
    }
    outcome.effects.changed |= earlier.changed;
    outcome.effects.pushed.extend(earlier.pushed);
    outcome.effects.warnings.extend(earlier.warnings);
    outcome
}

fn has_newer(context: &Context<'_>, record: &Record, request: Option<&Request>) -> bool {
    let plan = plan::upgrade::plan(context, record, request, ModuleFiles::Skip);
    let after = plan.ok().and_then(|plan| plan.after);
    after.is_some_and(|after| after.release_id() != record.release_id())
}

fn plan_and_apply(
    context: &Context<'_>,
    record: &Record,
    request: Option<&Request>,
    reviewed: Option<&Fingerprint>,
) -> Result<Outcome> {
    let plan = plan::upgrade::plan(context, record, request, ModuleFiles::Download);
    let plan = plan.map_err(|error| error.leaving("nothing was changed"))?;
    if let Some(reviewed) = reviewed {
        reviewed.check(&Fingerprint::of(&plan, request))?;
    }
    match gates::stop(context, &plan) {
        // A person has seen this very plan, which is the approval.
        Some(Stop::Held) if reviewed.is_some() => {}
        Some(stop) => return stopped(context, &plan, stop),
        None => {}
    }
    if changes_agent(&plan)
        && let Checked::Refused(error) = check(context, &plan)?
    {
        return Ok(refused(context, &plan, error));
    }
    // Read before live is written, to warn of edits that another program has undone.
    let notes = OverrideNotes::read(context, &plan.comparison);
    let (upgraded, mut effects) = carry_out(context, &plan)?;
    notes.after_upgrade(context, &plan);
    effects.warnings.extend(notes.warning(&record.slug));
    let (upgraded, mut effects) = match health::judge(context, upgraded, effects)? {
        Judged::Stands(record, effects) => (*record, effects),
        Judged::RolledBack(outcome) => return Ok(*outcome),
    };
    effects.changed |= context.recovered(&record.slug).is_some();

    let action = if effects.changed {
        Action::Upgraded
    } else {
        Action::Unchanged
    };
    let status = Status::applied(context, &plan, upgraded, effects.certainty());
    Ok(Outcome::of_plan(
        action,
        effects,
        status::with_drift_noted(context, status),
    ))
}

fn refused(context: &Context<'_>, plan: &Plan, error: Error) -> Outcome {
    let effects = Effects {
        failure: Some(error),
        ..Effects::default()
    };
    let status = status::with_drift_noted(context, Status::planned(context, plan));
    Outcome::new(Action::Refused, effects, status)
}

/// An agent that a gate stops stays as it is, but what is due for it is still done.
fn stopped(context: &Context<'_>, plan: &Plan, stop: Stop) -> Result<Outcome> {
    let mut record = plan.comparison.record.clone();
    if stop == Stop::Held {
        record.gates.held = plan.after.as_ref().map(Record::release_id);
    }
    let (record, effects) = stay(context, &plan.comparison.record, record)?;
    let status = Status {
        record,
        ..Status::planned(context, plan)
    };
    Ok(Outcome::of_plan(
        stop.into(),
        effects,
        status::with_drift_noted(context, status),
    ))
}

/// Whether a file, the release, a module or the source would change.
fn changes_agent(plan: &Plan) -> bool {
    let before = &plan.comparison.record;
    let after = plan.after.as_ref().unwrap_or(before);
    let is_same_release = (after.installed, after.release) == (before.installed, before.release)
        && module_commits(after) == module_commits(before);
    !plan.merge.writes.is_empty() || !is_same_release || plan.source_change().is_some()
}

/// Applies the plan. One that does not change the agent makes no entry in the history.
fn carry_out(context: &Context<'_>, plan: &Plan) -> Result<(Record, Effects)> {
    let before = &plan.comparison.record;
    let after = plan.after.as_ref().unwrap_or(before);
    if !changes_agent(plan) {
        return mend(context, before, after.clone(), plan.modules.links);
    }
    let applied = apply(context, plan)?;
    Ok((
        applied.record.unwrap_or_else(|| after.clone()),
        applied.effects,
    ))
}

/// An agent's modules and includes, apart from whether they are activated.
fn module_commits(record: &Record) -> Vec<ModuleRecord> {
    let all = record.modules.iter().chain(&record.includes);
    all.map(|module| ModuleRecord {
        activated: None,
        names: Vec::new(),
        ..module.clone()
    })
    .collect()
}

/// A pinned agent is left out.
fn skip(context: &Context<'_>, record: &Record) -> Result<Outcome> {
    let (record, effects) = stay(context, record, record.clone())?;
    Ok(Outcome::new(
        Action::Skipped,
        effects,
        status::afterwards(context, &record),
    ))
}

/// Keeps an agent at its release, which may take fetching its recorded modules again.
fn stay(context: &Context<'_>, record: &Record, noted: Record) -> Result<(Record, Effects)> {
    let mut links = Links::Keep;
    if modules::is_any_missing(context, record) {
        for module in &record.modules {
            modules::fetch_recorded(context, module)?;
        }
        links = Links::Renew;
    }
    mend(context, record, noted, links)
}
