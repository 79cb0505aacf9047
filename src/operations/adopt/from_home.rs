//! `adopt --from-home`: an agent of the home becomes a project's, with its edits and its base.
//!
//! The project takes the agent first and the home lets go of it after, so a crash in between leaves
//! it in both. Each half is an operation of its own, which `rollback` undoes.

use std::path::{Path, PathBuf};

use crate::agent::LockedAgent;
use crate::bundle::{Snapshot, has_entries};
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::merge::TreeMerge;
use crate::operations::placement::withdraw_from_others;
use crate::operations::{Action, Outcome, PlacementRequest};
use crate::plan::place;
use crate::runtime::{FilesToPlace, PlacementPlan, WantedRuntimes};
use crate::source::Source;
use crate::store::{Homes, Ledger, Operation, Placement, Record};
use crate::tree::{Listing, Slug};
use crate::wording::PROGRAM;

/// Moves the agent `slug` from `home` into `project`.
pub fn move_in(
    home: &Session<'_>,
    project: &Session<'_>,
    slug: &Slug,
    placement: PlacementRequest<'_>,
) -> Result<Outcome> {
    let leaving = &mut LockedAgent::pulled(home, slug)?;
    check_movable(leaving)?;
    let arriving = &mut LockedAgent::lock(project, slug)?;
    if arriving.current().is_some() {
        let error = Error::new(format!("the project already has an agent `{slug}`"));
        return Err(error.with_hint(format!(
            "to drop the home's: {PROGRAM} uninstall {slug} --global"
        )));
    }
    let live = leaving.record()?.live(&home.store.homes);
    let files = home.sources.read_directory(&live)?;
    let files =
        home.sources
            .named_for(leaving.record()?.identity(), &Source::path(&live), files)?;
    let record = record_in_project(project, leaving.record()?, &live, placement)?;
    place::check_apart_from_others(project, &record)?;
    let copied = files_to_copy(&files, &live, &record.live(&project.store.homes))?;

    let _content_in_use = project.store.ledger.use_content()?;
    copy_base(&home.store.ledger, &project.store.ledger, &record)?;
    arriving.apply(Commit {
        merge: &TreeMerge::between(&Listing::EMPTY, &copied),
        target: Some(&files.root),
        ..Commit::new(Operation::Adopt, "its base from the home", Some(record)).relinking(true)
    })?;

    // Edited files go too, or a runtime would go on loading them in place of the project's.
    let departure = Commit {
        merge: &TreeMerge::between(&copied, &Listing::EMPTY),
        ..Commit::new(Operation::Uninstall, "moved into a project", None).relinking(true)
    };
    if let Err(error) =
        withdraw_from_others(leaving, &Placement::default()).and_then(|()| leaving.apply(departure))
    {
        let hint = format!("{PROGRAM} uninstall {slug} --global");
        let error = error.leaving("the agent is now in both the project and the home");
        arriving.effects.failure = Some(error.with_hint(hint));
    }
    Ok(Outcome::of(arriving, Action::Adopted))
}

fn check_movable(agent: &LockedAgent<'_>) -> Result<()> {
    let (slug, record) = (&agent.slug, agent.record()?);
    if let Some(connection) = agent.runtimes()?.holder()? {
        let message = format!("`{slug}` lives in {}, and not in files", connection.name);
        return Err(Error::new(message).with_hint("install its bundle in the project instead"));
    }
    // The home does not record which release an older value is from, and a lock must name it.
    if !record.reconciled.conflicts.is_empty() || record.reconciled.adopted_from.is_some() {
        let message = format!("`{slug}` is not reconciled with its release; nothing was changed");
        let hint =
            format!("first run `{PROGRAM} upgrade {slug} --global`, and resolve any conflicts");
        return Err(Error::new(message).with_hint(hint));
    }
    Ok(())
}

/// The agent's record in the project. One that is inside the project already stays where it is.
fn record_in_project(
    project: &Session<'_>,
    record: &Record,
    live: &Path,
    placement: PlacementRequest<'_>,
) -> Result<Record> {
    let store = project.store;
    let directory = placement
        .place_of(record.identity())?
        .or_else(|| place_inside(&store.homes, record));
    let mut wanted = placement.runtimes;
    if wanted.names.is_empty() {
        wanted = WantedRuntimes {
            names: &record.placement.runtimes,
            is_optional: true,
        };
    }
    let agent = FilesToPlace {
        slug: &record.slug,
        identity: record.identity(),
        files: live,
    };
    let chosen = PlacementPlan::choose(store, agent, wanted, directory.as_deref())?;
    for warning in chosen.warnings {
        project.warn(warning);
    }
    let mut record = record.clone();
    record.placement = Placement {
        pinned: record.placement.pinned,
        rejected: record.placement.rejected,
        installer: record.placement.installer,
        ..chosen.placement
    };
    // These point into the history of the home, which stays there.
    record.local.rollback_conflicts.clear();
    Ok(record)
}

fn place_inside(homes: &Homes, record: &Record) -> Option<PathBuf> {
    let place = Homes::resolved(record.placement.directory.as_ref()?);
    place.starts_with(homes.project()?).then_some(place)
}

fn files_to_copy(files: &Snapshot, live: &Path, destination: &Path) -> Result<Listing> {
    if Homes::resolved(destination) == Homes::resolved(live) {
        return Ok(Listing::EMPTY);
    }
    if has_entries(destination) {
        let message = format!(
            "{} is already there; nothing was changed",
            destination.display()
        );
        return Err(Error::new(message).with_hint("choose another place with --into"));
    }
    Ok(files.listing.clone())
}

fn copy_base(from: &Ledger, to: &Ledger, record: &Record) -> Result<()> {
    for id in record.listings(None) {
        let listing = from.listing(id)?;
        let mut contents = vec![listing.encode()];
        for (_, state) in listing.files() {
            contents.push(from.content(state.digest)?);
        }
        to.restore(contents.into_iter())?;
    }
    Ok(())
}
