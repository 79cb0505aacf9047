//! `install`: a bundle becomes an agent, in a directory that appears whole or not at all.

use super::check::check;
use super::new_agent::{NewAgent, PlacementRequest};
use super::outcome::{Action, AgentFailure, AgentLabel, Attempt, Outcome};
use super::running::{Bottleneck, RunMode, for_each};
use super::{placement, vacancy};
use crate::agent::{Effects, LockedAgent};
use crate::bundle;
use crate::catalog::{InstallCandidate, Session, SourceChange, fetch};
use crate::error::{Error, Result};
use crate::merge::TreeMerge;
use crate::merge::policy::Handling;
use crate::modules::ModuleFiles;
use crate::plan::{
    Comparison, ComparisonState, InstalledFiles, Status, UpgradePlan, gates, modules, place,
    policy, risks,
};
use crate::store::{Operation, Record};
use crate::tree::{Listing, ObservedLive, covers_path};
use crate::wording::{PROGRAM, counted};

/// How many bytes of a bundle the scan for risks keeps in memory, so that they need not be read again to be written.
const KEPT_BYTES: u64 = 16 << 20;

/// What to do about a bundle that already has its agent.
#[derive(Clone, Copy, PartialEq)]
pub enum IfPresent {
    Fail,
    /// Leave it out of the results.
    Skip,
}

/// How bundles are to be installed.
#[derive(Clone, Copy)]
pub struct InstallOptions<'a> {
    pub placement: PlacementRequest<'a>,
    pub mode: RunMode,
    pub if_present: IfPresent,
    /// The names of the candidates that nobody has chosen, which `hold_risky` holds if they are risky.
    pub unapproved: &'a [String],
    pub hold_risky: bool,
}

/// Installs each bundle.
pub fn install(
    session: &Session<'_>,
    candidates: &[InstallCandidate],
    how: InstallOptions<'_>,
) -> Vec<Attempt<Outcome>> {
    let mut requests = candidates
        .iter()
        .filter_map(|candidate| candidate.request.as_ref().ok());
    for request in requests.clone() {
        fetch::announce(session, request, None);
    }
    let bottleneck = if requests.any(|request| request.origin.path().is_none()) {
        Bottleneck::Remotes
    } else {
        Bottleneck::Flushes
    };
    let defaults = &session.store.config.default_runtimes.0;
    let runtimes = how.placement.runtimes.names.iter().chain(defaults);
    let bottleneck = bottleneck.unless_site(session, runtimes);
    let results = for_each(session, candidates, bottleneck, |candidate| {
        install_candidate(session, candidate, how)
    });
    results.into_iter().filter_map(Attempt::transpose).collect()
}

fn install_candidate(
    session: &Session<'_>,
    candidate: &InstallCandidate,
    how: InstallOptions<'_>,
) -> Attempt<Option<Outcome>> {
    session.progress.working_on(&candidate.name);
    let unusable =
        |error: &Error| AgentFailure::new(AgentLabel::named(&candidate.name), error.clone());
    let request = candidate.request.as_ref().map_err(unusable)?;
    let agent = NewAgent::fetch(session, request, how.placement).map_err(|error| {
        let subject = AgentLabel::Named {
            name: candidate.name.clone(),
            source: Some(request.origin.address.to_string()),
        };
        AgentFailure::new(subject, error)
    })?;
    let status = Status::recorded(session, &agent.record, ComparisonState::RecordOnly);
    let is_approved = !how.unapproved.contains(&candidate.name);
    install_one(session, agent, how, is_approved).map_err(|error| AgentFailure::new(status, error))
}

fn install_one(
    session: &Session<'_>,
    new: NewAgent,
    how: InstallOptions<'_>,
    is_approved: bool,
) -> Result<Option<Outcome>> {
    let (slug, runtimes) = (&new.record.slug, how.placement.runtimes);
    place::check(session, &new.record, &new.target)?;
    let held = |plan: &UpgradePlan| {
        (!is_approved && gates::needs_approval(session, plan, how.hold_risky)).then(|| {
            let status = Status::planned(session, plan);
            Outcome::of_plan(Action::Held, Effects::default(), status)
        })
    };
    if how.mode == RunMode::DryRun {
        if let Some(existing) = session.store.records.get(slug)? {
            let attaches = should_attach(&existing, &new.record, how)?;
            return attaches
                .then(|| placement::forecast_attach(session, &existing, runtimes))
                .transpose();
        }
        let plan = plan(session, new, ModuleFiles::Skip)?;
        if let Some(outcome) = held(&plan) {
            return Ok(Some(outcome));
        }
        let effects = Effects {
            changed: true,
            files: plan.files(),
            ..Effects::default()
        };
        let status = Status::planned(session, &plan);
        return Ok(Some(Outcome::of_plan(Action::Installed, effects, status)));
    }

    let agent = &mut LockedAgent::lock(session, slug)?;
    if let Some(existing) = agent.current() {
        if agent.recovered == Some(Operation::Install) {
            return Ok(Some(Outcome::of_recovery(agent, Action::Installed)));
        }
        let attaches = should_attach(existing, &new.record, how)?;
        return attaches
            .then(|| placement::attach(agent, runtimes))
            .transpose();
    }
    let plan = plan(session, new, ModuleFiles::Download)?;
    if let Some(outcome) = held(&plan) {
        return Ok(Some(outcome));
    }
    check(session, &plan)??;
    agent.apply(plan.commit())?;
    Outcome::of_applied(agent, Action::Installed, &plan).map(Some)
}

fn plan(session: &Session<'_>, agent: NewAgent, module_files: ModuleFiles) -> Result<UpgradePlan> {
    let root = agent.record.root(&session.store.homes);
    vacancy::check(session, &agent)?;
    let comparison = Comparison {
        options: policy::options(session, &agent.record, &agent.target)?,
        record: agent.record,
        root,
        installed: InstalledFiles::SameAsTarget,
        live: ObservedLive::default(),
        target: agent.target,
        restoration: TreeMerge::default(),
    };
    bundle::check_new_paths(&Listing::EMPTY, &comparison.target.listing)?;
    let policy = &comparison.options.policy;
    let shipped = &comparison.target.listing;
    let is_unfetched = |path: &str| covers_path(&comparison.options.unfetched, path);
    let written = shipped
        .filtered(|path, _| !is_unfetched(path) && policy.of_whole_file(path) != Handling::Ignore);
    let mut merge = TreeMerge::between(&Listing::EMPTY, &written);
    // These are not installed, so that the real file is an addition when it comes.
    let unfetched = shipped
        .files()
        .iter()
        .filter(|(path, _)| is_unfetched(path));
    merge.recorded = unfetched.map(|(path, _)| (path.clone(), None)).collect();
    let modules = modules::plan(session, &comparison, &merge, module_files);
    let modules = modules.map_err(|error| error.leaving("nothing was installed"))?;

    let files = counted(merge.writes.len(), "file");
    let summary = match &comparison.target.identity.version {
        Some(version) => format!("version {version}, {files}"),
        None => files,
    };
    let mut plan = UpgradePlan::new(Operation::Install, summary, comparison, merge);
    (plan.concerns, plan.merge.new_blobs) =
        risks::of_bundle(session, &plan.comparison.target, KEPT_BYTES)?;
    (plan.after, _) = plan.comparison.record_after(&plan.merge);
    plan.after.reconciled.modules = modules.modules.clone();
    plan.after.reconciled.includes = modules.includes.clone();
    Ok(UpgradePlan { modules, ..plan })
}

/// Decides about a bundle whose slug is taken: true if that agent gains the runtimes, false if it is passed over.
///
/// A request for one source or version is never answered with the agent of another.
fn should_attach(existing: &Record, wanted: &Record, how: InstallOptions<'_>) -> Result<bool> {
    let (origin, asked) = (existing.origin(), wanted.origin());
    let is_same_request = SourceChange::between(origin, asked).is_none()
        && origin.asked_version() == asked.asked_version();
    let is_same = is_same_request || existing.reconciled.release == wanted.reconciled.release;
    if existing.identity().bundle_slug == wanted.identity().bundle_slug {
        match how.placement.runtimes.names {
            [] if how.if_present == IfPresent::Skip => return Ok(false),
            [_, ..] if is_same => return Ok(true),
            _ => {}
        }
    }
    let (slug, source) = (&existing.slug, &origin.address);
    let error = Error::new(format!("`{slug}` is already installed, from {source}"));
    Err(error.with_hint(format!(
        "`{PROGRAM} upgrade {slug}` brings it up to date; --slug NAME installs another copy"
    )))
}
