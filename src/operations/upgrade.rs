//! `upgrade` and `apply`: under the agent's lock, plan the upgrade and carry it out.

use super::check::check;
use super::outcome::{Action, Attempt, Failure, Outcome, Subject};
use super::running::{Bottleneck, for_each, for_each_agent, retrying};
use super::{rollback, status};
use crate::agent::LockedAgent;
use crate::agent::override_notes::OverrideNotes;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::plan::gates::{self, GateOptions, Stop};
use crate::plan::modules::{self, ModuleFiles};
use crate::plan::{self, Context, Fingerprint, Plan, Request, Selected, Status};
use crate::store::{PendingStep, Record};

#[derive(Clone, Copy, Default)]
pub struct UpgradeOptions {
    /// Whether pinned agents stay where they are, as under `--all`. Naming an agent overrides its pin.
    pub respects_pins: bool,
    pub gates: GateOptions,
}

impl UpgradeOptions {
    pub(super) fn skips(self, record: &Record) -> bool {
        self.respects_pins && record.placement.pinned
    }
}

/// An agent whose plan a person has seen.
pub struct Reviewed<'a> {
    pub agent: &'a Selected,
    /// `None` for a pinned agent, which has no plan.
    pub fingerprint: Option<&'a Fingerprint>,
}

/// Upgrades each agent.
pub fn upgrade(
    context: &Context<'_>,
    agents: &[Selected],
    options: UpgradeOptions,
) -> Vec<Attempt<Outcome>> {
    for_each_agent(context, agents, |agent| {
        Upgrade::run(context, agent, options, None)
    })
}

/// Upgrades each agent, but only if its plan is still the one that was shown.
pub fn upgrade_reviewed(
    context: &Context<'_>,
    reviewed: &[Reviewed<'_>],
    options: UpgradeOptions,
) -> Vec<Attempt<Outcome>> {
    for_each(context, reviewed, Bottleneck::Remotes, |reviewed| {
        Upgrade::run(context, reviewed.agent, options, reviewed.fingerprint)
    })
}

/// Carries out plans that were saved earlier, each only if planning again gives the same.
pub fn apply_saved(context: &Context<'_>, saved: &[Fingerprint]) -> Vec<Attempt<Outcome>> {
    for_each(context, saved, Bottleneck::Disk, |fingerprint| {
        let agent = agent_of(context, fingerprint);
        let agent =
            agent.map_err(|error| Failure::new(Subject::named(&fingerprint.slug), error))?;
        Upgrade::run(
            context,
            &agent,
            UpgradeOptions::default(),
            Some(fingerprint),
        )
    })
}

fn agent_of(context: &Context<'_>, fingerprint: &Fingerprint) -> Result<Selected> {
    let Some(record) = context.store.records.get(&fingerprint.slug)? else {
        let error = Error::not_found(format!("`{}` is not installed here", fingerprint.slug));
        return Err(error.with_hint("make the plan in the home that it is for"));
    };
    let request = fingerprint.request();
    Ok(Selected { record, request })
}

/// The upgrade of one agent.
struct Upgrade<'a> {
    agent: LockedAgent<'a>,
    request: Option<&'a Request>,
    options: UpgradeOptions,
    reviewed: Option<&'a Fingerprint>,
}

impl Upgrade<'_> {
    fn run(
        context: &Context<'_>,
        selected: &Selected,
        options: UpgradeOptions,
        reviewed: Option<&Fingerprint>,
    ) -> Attempt<Outcome> {
        let request = selected.request.as_ref();
        let locked = LockedAgent::pulled(context, &selected.record.slug);
        locked
            .and_then(|agent| {
                Upgrade {
                    agent,
                    request,
                    options,
                    reviewed,
                }
                .run_locked()
            })
            .map_err(|error| Failure::of(context, &selected.record, error))
    }

    fn run_locked(&mut self) -> Result<Outcome> {
        // The last upgrade is judged before anything newer comes in.
        if self.agent.record()?.is_pending(PendingStep::Health) {
            self.agent.settle();
            if let Some(rolled_back) = rollback::reject_if_unhealthy(&mut self.agent)? {
                return Ok(rolled_back);
            }
            // With its health unsettled, an agent still takes a newer release, which may be the fix.
            if self.agent.effects.failure.is_some() && !self.has_newer()? {
                return Ok(Outcome::of(&mut self.agent, Action::Unchanged));
            }
        }
        if self.options.skips(self.agent.record()?) {
            keep_release(&mut self.agent)?;
            return Ok(Outcome::of(&mut self.agent, Action::Skipped));
        }
        retrying(|| self.plan_and_apply())
    }

    fn plan(&self, module_files: ModuleFiles) -> Result<Plan> {
        let (context, record) = (self.agent.context, self.agent.record()?);
        plan::upgrade::plan(
            context,
            record,
            self.request,
            module_files,
            self.options.gates,
        )
    }

    fn has_newer(&self) -> Result<bool> {
        let current = self.agent.record()?.release_id();
        let plan = self.plan(ModuleFiles::Skip);
        Ok(plan.is_ok_and(|plan| plan.after.release_id() != current))
    }

    fn plan_and_apply(&mut self) -> Result<Outcome> {
        let plan = self.plan(ModuleFiles::Download);
        let plan = &plan.map_err(|error| error.leaving("nothing was changed"))?;
        let (context, agent) = (self.agent.context, &mut self.agent);
        if let Some(reviewed) = self.reviewed {
            reviewed.check(&Fingerprint::of(plan, self.request))?;
        }
        // A person who has seen this very plan has approved its risks.
        let is_approved = |stop: &Stop| *stop == Stop::Held && self.reviewed.is_some();
        if let Some(stop) = gates::stop(context, plan).filter(|stop| !is_approved(stop)) {
            if stop == Stop::Held {
                agent.annotate(|local| local.held = Some(plan.after.release_id()))?;
            }
            keep_release(agent)?;
            return not_applied(agent, stop.into(), plan);
        }
        let changes_agent = changes_agent(plan);
        if changes_agent && let Err(refusal) = check(context, plan)? {
            agent.effects.failure = Some(refusal);
            return not_applied(agent, Action::Refused, plan);
        }

        // Read before live is written, to warn of edits that another program has undone.
        let notes = OverrideNotes::read(context, &plan.comparison);
        agent.apply(commit_of(plan, changes_agent))?;
        notes.after_upgrade(context, plan);
        agent.effects.warnings.extend(notes.warning(&agent.slug));
        if let Some(rolled_back) = rollback::reject_if_unhealthy(agent)? {
            return Ok(rolled_back);
        }
        agent.effects.changed |= agent.recovered.is_some();
        let action = Action::Upgraded.if_changed(agent.effects.changed);
        Outcome::of_applied(agent, action, plan)
    }
}

/// A plan that does not change the agent makes no entry in the history.
fn commit_of(plan: &Plan, changes_agent: bool) -> Commit<'_> {
    let mut after = plan.after.clone();
    if !changes_agent {
        return Commit::refresh(after).relinking(plan.modules.relinks);
    }
    let release = after.release_id();
    after.placement.rejected.retain(|other| *other != release);
    after.local.held = None;
    Commit {
        after: Some(after),
        ..plan.commit()
    }
}

/// Whether a file, the release, a module or the source would change.
fn changes_agent(plan: &Plan) -> bool {
    let state = |record: &Record| {
        let modules = record.modules_and_includes();
        let places = modules.map(|it| (it.source.clone(), it.location.clone()));
        (
            record.reconciled.installed,
            record.release_id(),
            Vec::from_iter(places),
        )
    };
    !plan.merge.writes.is_empty()
        || state(&plan.after) != state(&plan.comparison.record)
        || plan.source_change().is_some()
}

fn not_applied(agent: &mut LockedAgent<'_>, action: Action, plan: &Plan) -> Result<Outcome> {
    let status = Status {
        record: agent.record()?.clone(),
        ..Status::planned(agent.context, plan)
    };
    let status = status::with_drift_noted(agent.context, status);
    Ok(Outcome::of_plan(
        action,
        std::mem::take(&mut agent.effects),
        status,
    ))
}

/// Settles an agent at the release that it has, which may take fetching its recorded modules again.
fn keep_release(agent: &mut LockedAgent<'_>) -> Result<()> {
    let record = agent.record()?.clone();
    let relinks = modules::is_any_missing(agent.context, &record);
    for module in record.modules().iter().filter(|_| relinks) {
        modules::fetch_recorded(agent.context, module)?;
    }
    agent.apply(Commit::refresh(record).relinking(relinks))
}
