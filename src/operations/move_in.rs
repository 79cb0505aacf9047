//! `adopt --from-home`: an agent of the home becomes a project's, with its edits and its base.
//!
//! The project takes the agent first and the home lets go of it after, so a crash in between leaves
//! it in both. Each half is an operation of its own, which `rollback` undoes.

use std::path::{Path, PathBuf};

use super::apply::apply;
use super::locking::{self, lock_installed};
use super::outcome::{Action, Outcome};
use super::{runtimes, status};
use crate::bundle::{Snapshot, has_entries};
use crate::error::{Error, Result};
use crate::live::Links;
use crate::merge::{TreeMerge, Write};
use crate::plan::modules::ModulePlan;
use crate::plan::{Comparison, Context, Plan, Target, place};
use crate::runtime::{self, Fit, Placed, Seat, Wanted};
use crate::store::{Homes, Ledger, Operation, Record};
use crate::tree::{Listing, Slug};

/// Moves the agent `slug` from `home` into `project`, at `into` if that is given.
pub fn move_in(
    home: &Context<'_>,
    project: &Context<'_>,
    slug: &Slug,
    into: Option<&Path>,
) -> Result<Outcome> {
    let (_home_lock, mut leaving) = lock_installed(home, slug)?;
    check_movable(home, &leaving)?;
    let (_lock, existing) = locking::lock(project, slug)?;
    if existing.is_some() {
        let error = Error::new(format!("the project already has an agent `{slug}`"));
        return Err(error.with_hint(format!(
            "to drop the home's: agent uninstall {slug} --global"
        )));
    }
    let live = leaving.live(&home.store.homes);
    let files = home.sources.read_directory(&live)?;
    let arriving = seated(project, &leaving, &live, into)?;
    place::check_apart_from_others(project, &arriving)?;
    let copied = files_to_copy(&files, &arriving.live(&project.store.homes))?;

    let _content_in_use = project.store.ledger.use_content()?;
    copy_base(&home.store.ledger, &project.store.ledger, &leaving)?;
    let mut applied = apply(project, &arrival(project, &arriving, &files.root, &copied))?;

    let departed = runtimes::withdraw(home, &mut leaving)
        .and_then(|_| apply(home, &departure(home, &leaving, &copied)));
    if let Err(error) = departed {
        let hint = format!("agent uninstall {slug} --global");
        let error = error.leaving("the agent is now in both the project and the home");
        applied.effects.failure = Some(error.with_hint(hint));
    }
    let status = status::afterwards(project, applied.record.as_ref().unwrap_or(&arriving));
    Ok(Outcome::new(Action::Adopted, applied.effects, status))
}

fn check_movable(home: &Context<'_>, record: &Record) -> Result<()> {
    let slug = &record.slug;
    if let Some(connection) = runtime::connection_of(home.store, record)? {
        let message = format!("`{slug}` lives in {}, and not in files", connection.name);
        return Err(Error::new(message).with_hint("install its bundle in the project instead"));
    }
    // The home does not record which release an older value is from, and a lock must name it.
    if !record.conflicts.is_empty() || record.adopted_from.is_some() {
        let message = format!("`{slug}` is not reconciled with its release; nothing was changed");
        let hint = format!("first run `agent upgrade {slug} --global`, and resolve any conflicts");
        return Err(Error::new(message).with_hint(hint));
    }
    Ok(())
}

/// The agent's record in the project. One that is inside the project already stays where it is.
fn seated(
    project: &Context<'_>,
    record: &Record,
    live: &Path,
    into: Option<&Path>,
) -> Result<Record> {
    let store = project.store;
    let directory = match into {
        Some(into) => Some(Homes::absolute(into)?),
        None => place_inside(&store.homes, record),
    };
    let mut wanted = project.settings.wanted_runtimes();
    if wanted.names.is_empty() {
        wanted = Wanted {
            names: &record.runtimes,
            fit: Fit::WhereItFits,
        };
    }
    let agent = Placed {
        slug: &record.slug,
        identity: &record.identity,
        files: live,
    };
    let seat = Seat::choose(store, agent, wanted, directory.as_deref())?;
    seat.warnings
        .into_iter()
        .for_each(|warning| project.warn(warning));
    let usual = store.homes.agents().join(&record.slug);
    Ok(Record {
        into: seat.directory.filter(|directory| *directory != usual),
        runtimes: seat.runtimes,
        runtime_links: seat.links,
        // These point into the history of the home, which stays there.
        rollback_conflicts: Vec::new(),
        ..record.clone()
    })
}

fn place_inside(homes: &Homes, record: &Record) -> Option<PathBuf> {
    let place = Homes::resolved(record.into.as_ref()?);
    if place.starts_with(homes.project()?) {
        return Some(place);
    }
    None
}

fn files_to_copy(files: &Snapshot, destination: &Path) -> Result<Listing> {
    if Homes::resolved(destination) == files.root {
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
    for id in record.listings() {
        let listing = from.listing(id)?;
        let mut contents = vec![listing.encode()];
        for (_, state) in listing.files() {
            contents.push(from.content(state.digest)?);
        }
        to.restore(contents.into_iter())?;
    }
    Ok(())
}

fn arrival(project: &Context<'_>, record: &Record, from: &Path, files: &Listing) -> Plan {
    let comparison = Comparison {
        target: Target {
            root: Some(from.to_owned()),
            ..Target::stored(record, files.clone(), files.id())
        },
        ..Comparison::of_no_files(project, record)
    };
    let mut merge = TreeMerge::default();
    for (path, state) in files.files() {
        let write = Write {
            before: None,
            after: Some(*state),
            renamed_from: None,
        };
        merge.writes.insert(path.clone(), write);
    }
    let summary = "its base from the home".to_owned();
    Plan {
        before: None,
        modules: ModulePlan::unchanged(record).with_links(Links::Renew),
        ..Plan::new(Operation::Adopt, summary, comparison, merge)
    }
}

/// Edited files go too, or a runtime would go on loading them in place of the project's.
fn departure(home: &Context<'_>, record: &Record, copied: &Listing) -> Plan {
    let mut merge = TreeMerge::default();
    for (path, state) in copied.files() {
        let write = Write {
            before: Some(*state),
            after: None,
            renamed_from: None,
        };
        merge.writes.insert(path.clone(), write);
    }
    let comparison = Comparison::of_no_files(home, record);
    let summary = "moved into a project".to_owned();
    Plan {
        after: None,
        modules: ModulePlan::unchanged(record).with_links(Links::Renew),
        ..Plan::new(Operation::Uninstall, summary, comparison, merge)
    }
}
