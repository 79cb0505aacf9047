//! `adopt --all --for NAME`: tracks what a runtime already holds of the registered bundles.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::adopt::{self, BaseChoice};
use super::mirroring;
use super::new_agent::{NewAgent, Placement};
use super::outcome::{Action, Attempt, Effects, Failure, Outcome, Subject};
use super::running::{Bottleneck, Mode, for_each};
use super::taken::Taken;
use crate::bundle::{self, Identity};
use crate::error::Result;
use crate::plan::namesake::is_copy_of;
use crate::plan::{Candidate, Context, Knowledge, Request, Status, fetch, lookup};
use crate::runtime::mirror::Connection;
use crate::runtime::{Reach, Runtime};
use crate::store::{Homes, RuntimeName};
use crate::tree::Slug;
use crate::wording::listed;

/// What came of looking at the runtimes.
#[derive(Default)]
pub struct Held {
    pub attempts: Vec<Attempt<Outcome>>,
    /// The folders in them that were agents already.
    pub tracked: HashSet<PathBuf>,
}

/// A real folder that is no agent yet.
struct Copy {
    path: PathBuf,
    slug: Result<Slug>,
    /// Those that hold it or link to it. No other gets a link.
    runtimes: Vec<RuntimeName>,
}

/// Adopts what the runtimes of `--for` hold, apart from the copies at `elsewhere`, which are seen to otherwise.
pub fn adopt_held(context: &Context<'_>, elsewhere: &[&Path], mode: Mode) -> Result<Held> {
    let mut held = Held::default();
    let mut holders: BTreeMap<PathBuf, Vec<RuntimeName>> = BTreeMap::new();
    for name in &context.settings.runtimes {
        match &Runtime::named(context.store, name)?.reach {
            Reach::PullAndPush(connection) => {
                let attempts = adopt_pulled(context, connection, mode)?;
                held.attempts.extend(attempts);
            }
            Reach::Folder(folder) => {
                for path in copies_in(&folder.path) {
                    holders.entry(path).or_default().push(name.clone());
                }
            }
            Reach::HandOff(_) => {}
        }
    }
    for path in elsewhere {
        holders.remove(&Homes::resolved(path));
    }
    let mut taken = Taken::by_agents(context)?;
    let mut copies = Vec::new();
    for (path, runtimes) in holders {
        if taken.has_folder(&path) {
            held.tracked.insert(path);
        } else {
            let slug = taken.take_slug(&folder_name(&path), &path);
            copies.push(Copy {
                path,
                slug,
                runtimes,
            });
        }
    }
    if !copies.is_empty() {
        held.attempts.extend(adopt_copies(context, &copies, mode)?);
    }
    Ok(held)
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
    copies: &[Copy],
    mode: Mode,
) -> Result<Vec<Attempt<Outcome>>> {
    let candidates = lookup::all_bundles(context)?;
    let results = for_each(context, copies, Bottleneck::Disk, |copy| {
        adopt_copy(context, copy, &candidates, mode)
            .map_err(|error| Failure::new(Subject::named(&folder_name(&copy.path)), error))
    });
    let mut attempts = Vec::new();
    let mut unknown: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (copy, result) in copies.iter().zip(results) {
        match result.transpose() {
            Some(attempt) => attempts.push(attempt),
            None => {
                let names = unknown.entry(listed(&copy.runtimes)).or_default();
                names.push(folder_name(&copy.path));
            }
        }
    }
    for (runtimes, names) in unknown {
        context.warn(format!(
            "left alone in {runtimes}, as no copy of a registered bundle: {}; to track one: agent adopt SOURCE --into DIR",
            listed(&names)
        ));
    }
    Ok(attempts)
}

/// None if the copy is of no registered bundle.
fn adopt_copy(
    context: &Context<'_>,
    copy: &Copy,
    candidates: &[Candidate],
    mode: Mode,
) -> Result<Option<Outcome>> {
    let limits = &context.store.config.limits;
    let Some(identity) = bundle::Candidate::new(&copy.path, limits).identify()? else {
        return Ok(None);
    };
    let Some(request) = source_of(context, &identity, candidates)? else {
        return Ok(None);
    };
    let slug = copy.slug.clone()?;
    let placement = Placement {
        slug: Some(&slug),
        into: Some(&copy.path),
        runtimes: Some(&copy.runtimes),
    };
    let forecast = || adopt::forecast(context, &request, BaseChoice::Search, placement);

    // The operator's own work may have a bundle's name, and an upgrade would write a stranger's files into it.
    let own = Request::at(copy.path.display().to_string());
    if !is_copy_of(context, &own, &identity, &request)? {
        let Some(base) = forecast()?.details.base else {
            return Ok(None);
        };
        let older = Request::at(base.path.display().to_string());
        if !is_copy_of(context, &own, &identity, &older)? {
            return Ok(None);
        }
    }
    match mode {
        Mode::Apply => adopt::adopt(context, &request, BaseChoice::Search, placement).map(Some),
        Mode::DryRun => forecast().map(Some),
    }
}

/// The registered bundle that has the name of a copy.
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
    let results = for_each(context, &candidates, Bottleneck::Disk, |candidate| {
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
