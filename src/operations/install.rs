//! `install`: a bundle becomes an agent, in a directory that appears whole or not at all.

use std::path::Path;

use super::check::check;
use super::new_agent::{NewAgent, PlacementRequest};
use super::outcome::{Action, AgentFailure, AgentLabel, Attempt, Outcome};
use super::placement;
use super::running::{Bottleneck, RunMode, for_each};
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
use crate::runtime::Runtimes;
use crate::runtime::mirror::PullResult;
use crate::store::{Operation, Record};
use crate::tree::{Listing, ObservedLive, covers_path, is_junk_name};
use crate::wording::{PROGRAM, counted, shell_word};

/// This much of a bundle stays in memory from the look for risks until it is written, which spares reading it again.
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
    let request = match &candidate.request {
        Ok(request) => request,
        Err(error) => {
            return Err(AgentFailure::new(
                AgentLabel::named(&candidate.name),
                error.clone(),
            ));
        }
    };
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
    let is_held =
        |plan: &UpgradePlan| !is_approved && gates::needs_approval(session, plan, how.hold_risky);
    let held = |plan: &UpgradePlan| {
        Outcome::of_plan(
            Action::Held,
            Effects::default(),
            Status::planned(session, plan),
        )
    };
    if how.mode == RunMode::DryRun {
        if let Some(existing) = session.store.records.get(slug)? {
            let attaches = should_attach(&existing, &new.record, how)?;
            return attaches
                .then(|| placement::forecast_attach(session, &existing, runtimes))
                .transpose();
        }
        let plan = plan(session, new, ModuleFiles::Skip)?;
        if is_held(&plan) {
            return Ok(Some(held(&plan)));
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
    if is_held(&plan) {
        return Ok(Some(held(&plan)));
    }
    check(session, &plan)??;
    agent.apply(plan.commit())?;
    Outcome::of_applied(agent, Action::Installed, &plan).map(Some)
}

fn plan(session: &Session<'_>, agent: NewAgent, module_files: ModuleFiles) -> Result<UpgradePlan> {
    let root = agent.record.root(&session.store.homes);
    check_not_in_runtime(session, &agent)?;
    check_vacant(session, &agent.record.live(&session.store.homes), &agent)?;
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

/// A push would overwrite an agent of that name, and every edit in it.
fn check_not_in_runtime(session: &Session<'_>, agent: &NewAgent) -> Result<()> {
    let record = &agent.record;
    let runtimes = Runtimes::of(session.store, &record.placement);
    let Some(connection) = runtimes.holder()? else {
        return Ok(());
    };
    let pull = PullResult::run(connection, &record.slug, &session.runner);
    let pull = pull.map_err(|error| error.leaving("nothing was installed"))?;
    if pull.is_empty() {
        return Ok(());
    }
    let (name, slug) = (&connection.name, &record.slug);
    if pull.notes.is_off {
        let message = format!("{name} has kept the uninstalled `{slug}`; nothing was changed");
        return Err(Error::new(message).with_hint(format!(
            "`{} --for {name}{}` switches it on again; `{PROGRAM} uninstall {slug} --purge` deletes it",
            adopt_command(agent),
            slug_flag(record)
        )));
    }
    let error = Error::new(format!(
        "{name} already has an agent `{}`; nothing was changed",
        record.slug
    ));
    Err(error.with_hint(format!(
        "to track that one: {} --for {name}{}",
        adopt_command(agent),
        slug_flag(record)
    )))
}

/// The start of the command that would adopt a copy of this agent.
fn adopt_command(agent: &NewAgent) -> String {
    format!(
        "{PROGRAM} adopt {}",
        shell_word(&agent.target.provenance.source.to_string())
    )
}

/// The flag that gives an agent its slug, if its bundle does not.
fn slug_flag(record: &Record) -> String {
    if record.slug == record.identity().agent_slug
        && record.identity().kind != bundle::BundleKind::Plain
    {
        return String::new();
    }
    format!(" --slug {}", record.slug)
}

/// Whether a folder has no file but such as an uninstall leaves of a script that has run.
fn holds_only_junk(folder: &Path) -> bool {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    let mut others = entries.filter_entry(|it| !it.file_name().to_str().is_some_and(is_junk_name));
    folder.is_dir() && others.all(|it| it.is_ok_and(|it| it.file_type().is_dir()))
}

fn check_vacant(session: &Session<'_>, root: &Path, agent: &NewAgent) -> Result<()> {
    let is_file = agent.record.identity().file.is_some();
    if root.symlink_metadata().is_err() || (!is_file && holds_only_junk(root)) {
        return Ok(());
    }
    let into = shell_word(&root.to_string_lossy());
    let adopt = format!(
        "{} --into {into}{}",
        adopt_command(agent),
        slug_flag(&agent.record)
    );
    let fault = if is_file {
        ""
    } else {
        " and is not an empty directory"
    };
    let message = format!(
        "{} is already there{fault}; nothing was changed",
        root.display()
    );
    let hint = match Runtimes::of(session.store, &agent.record.placement).holder()? {
        Some(_) => format!(
            "move it away; or if an uninstall left your edits there, `{PROGRAM} rollback {}` brings the agent back",
            agent.record.slug
        ),
        None => format!("to track that copy: {adopt}"),
    };
    Err(Error::new(message).with_hint(hint))
}

/// For a bundle whose slug is taken: whether that agent gains the runtimes, or is passed over.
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
