//! `install`: a bundle becomes an agent, in a directory that appears whole or not at all.

use std::path::Path;

use super::apply::apply;
use super::check::{Checked, check};
use super::new_agent::{NewAgent, Placement};
use super::outcome::{Action, Attempt, Effects, Failure, Outcome, Subject};
use super::running::Mode;
use super::running::{Bottleneck, for_each};
use super::{aftercare, attach, locking, mirroring, status};
use crate::bundle;
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::merge::{Address, TreeMerge, Write};
use crate::plan::modules::{self, ModuleFiles};
use crate::plan::{
    Candidate, Comparison, Context, Installed, Knowledge, Plan, Status, fetch, place, policy, risks,
};
use crate::runtime;
use crate::store::{Operation, Record};
use crate::tree::{Listing, Observed};
use crate::wording::{counted, shell_word};

/// What to do about a bundle that already has its agent.
#[derive(Clone, Copy, PartialEq)]
pub enum IfPresent {
    Fail,
    /// Leave it out of the results.
    Skip,
}

/// How bundles are to be installed.
#[derive(Clone, Copy)]
pub struct Install<'a> {
    pub placement: Placement<'a>,
    pub mode: Mode,
    pub if_present: IfPresent,
}

/// Installs each bundle.
pub fn install(
    context: &Context<'_>,
    candidates: &[Candidate],
    how: Install<'_>,
) -> Vec<Attempt<Outcome>> {
    let mut requests = candidates
        .iter()
        .filter_map(|candidate| candidate.request.as_ref().ok());
    for request in requests.clone() {
        fetch::announce(context, request, None);
    }
    let bottleneck = if requests.any(|request| request.origin.is_url()) {
        Bottleneck::Remotes
    } else {
        Bottleneck::Flushes
    };
    let results = for_each(context, candidates, bottleneck, |candidate| {
        install_candidate(context, candidate, how)
    });
    results.into_iter().filter_map(Attempt::transpose).collect()
}

fn install_candidate(
    context: &Context<'_>,
    candidate: &Candidate,
    how: Install<'_>,
) -> Attempt<Option<Outcome>> {
    context.progress.working_on(&candidate.name);
    let request = match &candidate.request {
        Ok(request) => request,
        Err(error) => return Err(Failure::new(Subject::named(&candidate.name), error.clone())),
    };
    let agent = NewAgent::fetch(context, request, how.placement).map_err(|error| {
        let subject = Subject::Named {
            name: candidate.name.clone(),
            source: Some(request.origin.address.clone()),
        };
        Failure::new(subject, error)
    })?;
    let status = Status::recorded(context, &agent.record, Knowledge::RecordOnly);
    install_one(context, agent, how).map_err(|error| Failure::new(status, error))
}

fn install_one(
    context: &Context<'_>,
    agent: NewAgent,
    how: Install<'_>,
) -> Result<Option<Outcome>> {
    let slug = &agent.record.slug;
    place::check(context, &agent.record, &agent.target)?;
    let (_lock, existing) = match how.mode {
        Mode::DryRun => (None, context.store.ledger.agent(slug)?),
        Mode::Apply => {
            let (lock, existing) = locking::lock(context, slug)?;
            (Some(lock), existing)
        }
    };
    if let Some(existing) = existing {
        return already_installed(context, existing, &agent.record, how);
    }

    let plan = plan(context, agent, how.mode)?;
    if how.mode == Mode::DryRun {
        let effects = Effects {
            changed: true,
            files: plan.files(),
            ..Effects::default()
        };
        return Ok(Some(Outcome::of_plan(
            Action::Installed,
            effects,
            Status::planned(context, &plan),
        )));
    }
    if let Checked::Refused(error) = check(context, &plan)? {
        return Err(error);
    }
    let applied = apply(context, &plan)?;
    let record = applied
        .record
        .unwrap_or_else(|| plan.comparison.record.clone());
    let status = Status::applied(context, &plan, record, applied.effects.certainty());
    Ok(Some(Outcome::of_plan(
        Action::Installed,
        applied.effects,
        status,
    )))
}

fn plan(context: &Context<'_>, agent: NewAgent, mode: Mode) -> Result<Plan> {
    let root = agent.record.live(&context.store.homes);
    check_not_in_runtime(context, &agent)?;
    check_vacant(context, &root, &agent)?;
    let comparison = Comparison {
        options: policy::options(context, &agent.record, &agent.target)?,
        record: agent.record,
        root,
        installed: Installed::SameAsTarget,
        live: Observed::default(),
        target: agent.target,
    };
    bundle::check_new_paths(&Listing::EMPTY, &comparison.target.listing)?;
    let merge = write_everything(&comparison);
    let module_files = match mode {
        Mode::Apply => ModuleFiles::Download,
        Mode::DryRun => ModuleFiles::Skip,
    };
    let modules = modules::plan(context, &comparison, &merge, module_files);
    let modules = modules.map_err(|error| error.leaving("nothing was installed"))?;

    let files = counted(merge.writes.len(), "file");
    let summary = match &comparison.target.identity.version {
        Some(version) => format!("version {version}, {files}"),
        None => files,
    };
    let after = Record {
        modules: modules.modules.clone(),
        includes: modules.includes.clone(),
        ..comparison.record.clone()
    };
    Ok(Plan {
        before: None,
        after: Some(after),
        modules,
        concerns: risks::of_bundle(context, &comparison.target)?,
        ..Plan::new(Operation::Install, summary, comparison, merge)
    })
}

/// Writes each of the target's files that no rule says to ignore.
fn write_everything(comparison: &Comparison) -> TreeMerge {
    let policy = &comparison.options.policy;
    let mut writes = Vec::new();
    for (path, state) in comparison.target.listing.files() {
        if policy.for_file(path).handling(&Address::of_file(path)) != Handling::Ignore {
            let write = Write {
                before: None,
                after: Some(*state),
                renamed_from: None,
            };
            writes.push((path.clone(), write));
        }
    }
    TreeMerge {
        writes: writes.into_iter().collect(),
        ..TreeMerge::default()
    }
}

/// A push would overwrite an agent of that name, and every edit in it.
fn check_not_in_runtime(context: &Context<'_>, agent: &NewAgent) -> Result<()> {
    let record = &agent.record;
    let Some(connection) = runtime::connection_of(context.store, record)? else {
        return Ok(());
    };
    let pull = mirroring::pull(context, &connection, record);
    if pull
        .map_err(|error| error.leaving("nothing was installed"))?
        .is_empty()
    {
        return Ok(());
    }
    let name = &connection.name;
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
        "agent adopt {}",
        shell_word(&agent.target.provenance.source.to_string())
    )
}

/// The flag that gives an agent its slug, if its bundle does not.
fn slug_flag(record: &Record) -> String {
    if record.slug == record.identity.agent_slug && record.identity.manifest.is_some() {
        return String::new();
    }
    format!(" --slug {}", record.slug)
}

fn check_vacant(context: &Context<'_>, root: &Path, agent: &NewAgent) -> Result<()> {
    let is_empty_folder = std::fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_none());
    if root.symlink_metadata().is_err() || is_empty_folder {
        return Ok(());
    }
    let into = shell_word(&root.to_string_lossy());
    let adopt = format!(
        "{} --into {into}{}",
        adopt_command(agent),
        slug_flag(&agent.record)
    );
    let message = format!(
        "{} is already there and is not an empty directory; nothing was changed",
        root.display()
    );
    let hint = match runtime::connection_of(context.store, &agent.record)? {
        Some(_) => format!(
            "move it away; or if an uninstall left your edits there, `agent rollback {}` brings the agent back",
            agent.record.slug
        ),
        None => format!("to track that copy: {adopt}"),
    };
    Err(Error::new(message).with_hint(hint))
}

fn already_installed(
    context: &Context<'_>,
    existing: Record,
    wanted: &Record,
    how: Install<'_>,
) -> Result<Option<Outcome>> {
    if context.recovered(&existing.slug) == Some(Operation::Install) {
        let (record, effects) = aftercare::run(context, existing, Effects::of_recovery());
        return Ok(Some(Outcome::new(
            Action::Installed,
            effects,
            status::afterwards(context, &record),
        )));
    }
    let is_same_bundle = existing.identity.bundle_slug == wanted.identity.bundle_slug;
    if is_same_bundle && !context.settings.runtimes.is_empty() {
        return attach::attach(context, &existing, how.mode).map(Some);
    }
    if is_same_bundle && how.if_present == IfPresent::Skip {
        return Ok(None);
    }
    let slug = &existing.slug;
    let error = Error::new(format!(
        "`{slug}` is already installed, from {}",
        existing.origin.address
    ));
    Err(error.with_hint(format!(
        "`agent upgrade {slug}` brings it up to date; --slug NAME installs another copy"
    )))
}
