//! `adopt --all --for NAME`: tracks what a runtime already holds of the registered bundles.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::adopt::{self, BaseChoice};
use super::mirroring;
use super::new_agent::{NewAgent, Placement};
use super::outcome::{Action, Attempt, Effects, Failure, Outcome, Subject};
use super::running::{Mode, Waits, for_each};
use crate::bundle::{self, Identity};
use crate::error::Result;
use crate::plan::{Candidate, Context, Knowledge, Request, Status, fetch, lookup};
use crate::runtime::mirror::Connection;
use crate::runtime::{Reach, Runtime};
use crate::store::{Homes, RuntimeName};
use crate::wording::listed;

/// What came of looking at the runtimes.
#[derive(Default)]
pub struct Held {
    pub attempts: Vec<Attempt<Outcome>>,
    /// The folders in them that were agents already.
    pub tracked: HashSet<PathBuf>,
}

/// Adopts what the runtimes of `--for` hold, apart from the copies at `elsewhere`, which are seen to otherwise.
pub fn adopt_held(context: &Context<'_>, elsewhere: &[&Path], mode: Mode) -> Result<Held> {
    let mut held = Held::default();
    let mut seen: HashSet<PathBuf> = elsewhere.iter().map(|path| Homes::resolved(path)).collect();
    for name in &context.settings.runtimes {
        let runtime = Runtime::named(context.store, name)?;
        if let Reach::PullAndPush(connection) = &runtime.reach {
            held.attempts
                .extend(adopt_pulled(context, connection, mode)?);
        }
        if let Reach::Folder(folder) = &runtime.reach {
            let agents = live_directories(context)?;
            let mut copies = copies_in(&folder.path);
            copies.retain(|copy| seen.insert(copy.clone()));
            held.tracked
                .extend(copies.extract_if(.., |copy| agents.contains(copy)));
            held.attempts
                .extend(adopt_copies(context, name, &copies, mode)?);
        }
    }
    Ok(held)
}

fn live_directories(context: &Context<'_>) -> Result<HashSet<PathBuf>> {
    let store = context.store;
    let records = store.ledger.agents()?;
    Ok(records
        .iter()
        .map(|record| Homes::resolved(&record.live(&store.homes)))
        .collect())
}

/// The real folders that a runtime's folder holds or links to, in order.
fn copies_in(folder: &Path) -> Vec<PathBuf> {
    let mut copies = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        if !is_hidden && entry.path().is_dir() {
            copies.push(Homes::resolved(&entry.path()));
        }
    }
    copies.sort();
    copies
}

fn adopt_copies(
    context: &Context<'_>,
    runtime: &RuntimeName,
    copies: &[PathBuf],
    mode: Mode,
) -> Result<Vec<Attempt<Outcome>>> {
    let candidates = lookup::all_bundles(context)?;
    let results = for_each(context, copies, Waits::OnDisk, |copy| {
        adopt_copy(context, copy, &candidates, mode)
            .map_err(|error| Failure::new(Subject::named(&folder_name(copy)), error))
    });
    let mut attempts = Vec::new();
    let mut unknown = Vec::new();
    for (copy, result) in copies.iter().zip(results) {
        match result.transpose() {
            Some(attempt) => attempts.push(attempt),
            None => unknown.push(folder_name(copy)),
        }
    }
    if !unknown.is_empty() {
        context.warn(format!(
            "{runtime} also has {}, which no registered bundle is the source of; `agent registry add SOURCE` makes one known",
            listed(&unknown)
        ));
    }
    Ok(attempts)
}

/// None if the copy is of no registered bundle.
fn adopt_copy(
    context: &Context<'_>,
    copy: &Path,
    candidates: &[Candidate],
    mode: Mode,
) -> Result<Option<Outcome>> {
    let Some(identity) = bundle::Candidate::new(copy, &context.store.config.limits).identify()?
    else {
        return Ok(None);
    };
    let Some(request) = source_of(context, &identity, candidates)? else {
        return Ok(None);
    };
    let placement = Placement {
        slug: Some(&folder_name(copy)),
        into: Some(copy),
    };
    let outcome = match mode {
        Mode::Apply => adopt::adopt(context, &request, BaseChoice::Search, placement)?,
        Mode::DryRun => adopt::forecast(context, &request, BaseChoice::Search, placement)?,
    };
    Ok(Some(outcome))
}

/// The registered bundle that a copy was made from.
fn source_of(
    context: &Context<'_>,
    copy: &Identity,
    candidates: &[Candidate],
) -> Result<Option<Request>> {
    if let Some(named) = candidates
        .iter()
        .find(|candidate| candidate.name == copy.bundle_slug.as_str())
    {
        return named.request.clone().map(Some);
    }
    // AWARE's index lists some agents under another name than their manifests have.
    for request in candidates
        .iter()
        .filter_map(|candidate| candidate.request.as_ref().ok())
    {
        if request.origin.entry.is_some()
            && copy.kind == bundle::Kind::Aware
            && let Ok(fetched) = fetch::bundle(context, request)
            && fetched
                .identity
                .is_some_and(|shipped| shipped.bundle_slug == copy.bundle_slug)
        {
            return Ok(Some(request.clone()));
        }
    }
    Ok(None)
}

fn folder_name(copy: &Path) -> String {
    copy.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A runtime behind pull and push cannot list its agents, so it is asked for that of each registered bundle.
fn adopt_pulled(
    context: &Context<'_>,
    connection: &Connection<'_>,
    mode: Mode,
) -> Result<Vec<Attempt<Outcome>>> {
    let candidates = lookup::not_installed(context)?;
    let results = for_each(context, &candidates, Waits::OnDisk, |candidate| {
        adopt_if_held(context, connection, candidate, mode)
            .map_err(|error| Failure::new(Subject::named(&candidate.name), error))
    });
    Ok(results.into_iter().filter_map(Attempt::transpose).collect())
}

fn adopt_if_held(
    context: &Context<'_>,
    connection: &Connection<'_>,
    candidate: &Candidate,
    mode: Mode,
) -> Result<Option<Outcome>> {
    let request = candidate.request.clone()?;
    let record = NewAgent::fetch(context, &request, Placement::default())?.record;
    if !record.runtimes.contains(&connection.name)
        || mirroring::pull(context, connection, &record)?.is_empty()
    {
        return Ok(None);
    }
    if mode == Mode::DryRun {
        let status = Status::recorded(context, &record, Knowledge::RecordOnly);
        return Ok(Some(Outcome::new(
            Action::Adopted,
            Effects::default(),
            status,
        )));
    }
    adopt::adopt(context, &request, BaseChoice::Search, Placement::default()).map(Some)
}
