//! `upgrade` and `apply`: under the agent's lock, plan the upgrade and carry it out.

use super::check::check;
use super::health::reject_if_unhealthy;
use super::outcome::{Action, AgentFailure, AgentLabel, Attempt, Outcome};
use super::query::status;
use super::running::{Bottleneck, for_each, for_each_agent, retrying};
use crate::agent::{LockedAgent, override_notes};
use crate::bundle::BundleKind;
use crate::catalog::plugin_ranges;
use crate::catalog::{BundleRequest, SelectedAgent, Session};
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::modules::{self, ModuleFiles};
use crate::plan::gates::{self, GateOptions, GateStop};
use crate::plan::{self, PlanFingerprint, Status, UpgradePlan};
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
pub struct ReviewedAgent<'a> {
    pub agent: &'a SelectedAgent,
    /// `None` for a pinned agent, which has no plan.
    pub fingerprint: Option<&'a PlanFingerprint>,
}

/// Upgrades each agent.
pub fn upgrade(
    session: &Session<'_>,
    agents: &[SelectedAgent],
    options: UpgradeOptions,
) -> Vec<Attempt<Outcome>> {
    let run = |agent: &SelectedAgent| AgentUpgrade::run(session, agent, options, None);
    // Which release of a plugin may be taken depends on the new releases of those that need it.
    let waits = |agent: &SelectedAgent| {
        let record = &agent.record;
        record.identity().kind == BundleKind::Plugin
            && record
                .origin()
                .key()
                .is_some_and(|name| plugin_ranges::is_constrained(session, name))
    };
    let first = for_each_agent(session, agents, |agent| (!waits(agent)).then(|| run(agent)));
    plugin_ranges::forget(session);
    let results = first.into_iter().zip(agents);
    results
        .map(|(result, agent)| result.unwrap_or_else(|| run(agent)))
        .collect()
}

/// Upgrades each agent, but only if its plan is still the one that was shown.
pub fn upgrade_reviewed(
    session: &Session<'_>,
    reviewed: &[ReviewedAgent<'_>],
    options: UpgradeOptions,
) -> Vec<Attempt<Outcome>> {
    let placements = reviewed.iter().map(|it| &it.agent.record.placement);
    let runtimes = placements.flat_map(|it| &it.runtimes);
    let bottleneck = Bottleneck::Remotes.unless_site(session, runtimes);
    for_each(session, reviewed, bottleneck, |reviewed| {
        AgentUpgrade::run(session, reviewed.agent, options, reviewed.fingerprint)
    })
}

/// Carries out plans that were saved earlier, each only if planning again gives the same.
pub fn apply_saved(session: &Session<'_>, saved: &[PlanFingerprint]) -> Vec<Attempt<Outcome>> {
    let bottleneck = Bottleneck::Disk.unless_site(session, session.store.config.runtimes.keys());
    for_each(session, saved, bottleneck, |fingerprint| {
        let agent = agent_of(session, fingerprint);
        let agent = agent
            .map_err(|error| AgentFailure::new(AgentLabel::named(&fingerprint.slug), error))?;
        AgentUpgrade::run(
            session,
            &agent,
            UpgradeOptions::default(),
            Some(fingerprint),
        )
    })
}

fn agent_of(session: &Session<'_>, fingerprint: &PlanFingerprint) -> Result<SelectedAgent> {
    let Some(record) = session.store.records.get(&fingerprint.slug)? else {
        let error = Error::not_found(format!("`{}` is not installed here", fingerprint.slug));
        return Err(error.with_hint("make the plan in the home that it is for"));
    };
    let request = fingerprint.request();
    Ok(SelectedAgent { record, request })
}

/// The upgrade of one agent.
struct AgentUpgrade<'a> {
    agent: LockedAgent<'a>,
    request: Option<&'a BundleRequest>,
    options: UpgradeOptions,
    reviewed: Option<&'a PlanFingerprint>,
}

impl AgentUpgrade<'_> {
    fn run(
        session: &Session<'_>,
        selected: &SelectedAgent,
        options: UpgradeOptions,
        reviewed: Option<&PlanFingerprint>,
    ) -> Attempt<Outcome> {
        let request = selected.request.as_ref();
        let locked = LockedAgent::pulled(session, &selected.record.slug);
        locked
            .and_then(|agent| {
                AgentUpgrade {
                    agent,
                    request,
                    options,
                    reviewed,
                }
                .run_locked()
            })
            .map_err(|error| AgentFailure::of(session, &selected.record, error))
    }

    fn run_locked(&mut self) -> Result<Outcome> {
        // The last upgrade is judged before anything newer comes in.
        if self.agent.record()?.is_pending(PendingStep::Health) {
            self.agent.settle();
            if let Some(rolled_back) = reject_if_unhealthy(&mut self.agent)? {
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

    fn plan(&self, module_files: ModuleFiles) -> Result<UpgradePlan> {
        let (session, record) = (self.agent.session, self.agent.record()?);
        plan::upgrade::plan(
            session,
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
        let (session, agent) = (self.agent.session, &mut self.agent);
        if let Some(reviewed) = self.reviewed {
            reviewed.check(&PlanFingerprint::of(plan, self.request))?;
        }
        // A person who has seen this very plan has approved its risks.
        let is_approved = |stop: &GateStop| *stop == GateStop::Held && self.reviewed.is_some();
        if let Some(stop) = gates::stop(session, plan).filter(|stop| !is_approved(stop)) {
            if stop == GateStop::Held {
                agent.annotate(|local| local.held = Some(plan.after.release_id()))?;
            }
            keep_release(agent)?;
            if stop == GateStop::Unloadable {
                agent.effects.failure = gates::load_refusal(plan);
            }
            return not_applied(agent, stop.into(), plan);
        }
        let changes_agent = changes_agent(plan);
        if changes_agent && let Err(refusal) = check(session, plan)? {
            agent.effects.failure = Some(refusal);
            return not_applied(agent, Action::Refused, plan);
        }

        agent.apply(commit_of(plan, changes_agent))?;
        let unnoted = override_notes::after_upgrade(session, plan);
        agent.effects.warnings.extend(unnoted);
        if self.agent.effects.is_overtaken {
            self.record_conflicts()?;
        }
        let agent = &mut self.agent;
        if let Some(rolled_back) = reject_if_unhealthy(agent)? {
            return Ok(rolled_back);
        }
        agent.effects.changed |= agent.recovered.is_some();
        let action = Action::Upgraded.if_changed(agent.effects.changed);
        Outcome::of_applied(agent, action, plan)
    }

    /// Opens the conflicts that edits in the runtime have made while the upgrade was pushed.
    fn record_conflicts(&mut self) -> Result<()> {
        let mut after = self.agent.record()?.clone();
        after.reconciled.conflicts = self.plan(ModuleFiles::Skip)?.after.reconciled.conflicts;
        self.agent.commit(Commit::refresh(after))
    }
}

/// A plan that does not change the agent makes no entry in the history.
fn commit_of(plan: &UpgradePlan, changes_agent: bool) -> Commit<'_> {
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

/// Whether a file, the release, a module, the folder or the source would change.
fn changes_agent(plan: &UpgradePlan) -> bool {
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
        || plan.notes.has_moved
        || state(&plan.after) != state(&plan.comparison.record)
        || plan.source_change().is_some()
}

fn not_applied(agent: &mut LockedAgent<'_>, action: Action, plan: &UpgradePlan) -> Result<Outcome> {
    let mut status = Status {
        record: agent.record()?.clone(),
        ..Status::planned(agent.session, plan)
    };
    let failure = agent.effects.failure.as_ref().map(Error::to_string);
    status.warnings.retain(|it| Some(it) != failure.as_ref());
    let status = status::with_drift_noted(agent.session, status);
    Ok(Outcome::of_plan(
        action,
        std::mem::take(&mut agent.effects),
        status,
    ))
}

/// Settles an agent at the release that it has, which may take fetching its recorded modules again.
fn keep_release(agent: &mut LockedAgent<'_>) -> Result<()> {
    let record = agent.record()?.clone();
    let relinks = modules::is_any_missing(agent.session, &record);
    for module in record.modules().iter().filter(|_| relinks) {
        modules::fetch_recorded(agent.session, module)?;
    }
    agent.apply(Commit::refresh(record).relinking(relinks))
}
