//! `--for` on an agent that is already installed: it gains those runtimes, and keeps its files and history.

use super::apply::mend;
use super::locking::lock_recorded;
use super::outcome::{Action, Attempt, Effects, Failure, Outcome};
use super::running::{Bottleneck, Mode, for_each};
use super::{mirroring, status};
use crate::error::{Error, Result};
use crate::live::Links;
use crate::plan::{Context, Knowledge, Selected, Status, base, place};
use crate::runtime::mirror::{Connection, Mirror, Moment};
use crate::runtime::{self, Placed, Seat, Wanted};
use crate::store::durable::{self, Privacy};
use crate::store::{Record, RuntimeName};
use crate::tree::Listing;
use crate::wording::listed;

/// Gives each agent the runtimes that `--for` names.
pub fn attach_all(context: &Context<'_>, agents: &[Selected], mode: Mode) -> Vec<Attempt<Outcome>> {
    for_each(
        context,
        agents,
        Bottleneck::Disk,
        |Selected { record, .. }| {
            let outcome = match mode {
                Mode::DryRun => attach(context, record, mode),
                Mode::Apply => lock_recorded(context, &record.slug)
                    .and_then(|(_lock, record)| attach(context, &record, mode)),
            };
            outcome.map_err(|error| Failure::of(context, record, error))
        },
    )
}

/// The agent as it would be with the wanted runtimes, and warnings about those that do not fit it.
fn plan(context: &Context<'_>, record: &Record) -> Result<(Record, Vec<String>)> {
    let wanted = context.settings.wanted_runtimes();
    let store = context.store;
    let live = record.live(&store.homes);
    let agent = Placed {
        slug: &record.slug,
        identity: &record.identity,
        files: &live,
    };
    let added: Vec<RuntimeName> = wanted
        .names
        .iter()
        .filter(|name| !record.runtimes.contains(name))
        .cloned()
        .collect();
    if added.is_empty() {
        return Ok((record.clone(), Vec::new()));
    }
    let fitting = Seat::choose(
        store,
        agent,
        Wanted {
            names: &added,
            ..wanted
        },
        None,
    )?;
    if fitting.runtimes.is_empty() {
        return Ok((record.clone(), fitting.warnings));
    }
    // Only a runtime that skips links makes an agent leave the usual place.
    let moves = record.into.is_none() && fitting.needs_real_copy;
    let names = [record.runtimes.as_slice(), &fitting.runtimes].concat();
    let directory = if moves { None } else { Some(live.as_path()) };
    let seat = Seat::choose(
        store,
        agent,
        Wanted {
            names: &names,
            ..wanted
        },
        directory,
    )?;
    let attached = Record {
        into: if moves {
            seat.directory
        } else {
            record.into.clone()
        },
        runtimes: seat.runtimes,
        runtime_links: seat.links,
        ..record.clone()
    };
    Ok((attached, fitting.warnings))
}

/// Gives an installed agent the wanted runtimes. Unless it is a dry run, the caller holds its lock.
pub(super) fn attach(context: &Context<'_>, record: &Record, mode: Mode) -> Result<Outcome> {
    let store = context.store;
    let record = &base::complete(context, record)?;
    let (mut attached, mut warnings) = plan(context, record)?;
    let is_new = attached.runtimes != record.runtimes;
    let action = if is_new {
        Action::Attached
    } else {
        Action::Unchanged
    };
    if mode == Mode::DryRun {
        let effects = Effects {
            changed: is_new,
            warnings,
            ..Effects::default()
        };
        return Ok(Outcome::new(
            action,
            effects,
            Status::recorded(context, &attached, Knowledge::RecordOnly),
        ));
    }
    if attached.into != record.into {
        move_directory(context, record, &attached)?;
    }
    if runtime::connection_of(store, record)?.is_none()
        && let Some(connection) = runtime::connection_of(store, &attached)?
    {
        warnings.extend(take_over(context, &connection, &mut attached)?);
    }
    let links = if attached.into == record.into {
        Links::Keep
    } else {
        Links::Renew
    };
    let (attached, mut effects) = mend(context, record, attached, links)?;
    effects.warnings.extend(warnings);
    effects.changed |= is_new;
    Ok(Outcome::new(
        action,
        effects,
        status::afterwards(context, &attached),
    ))
}

/// One rename, so that a crash leaves the files whole in one of the two places.
fn move_directory(context: &Context<'_>, record: &Record, attached: &Record) -> Result<()> {
    let homes = &context.store.homes;
    let (from, to) = (record.live(homes), attached.live(homes));
    place::check_apart_from_others(context, attached)?;
    let adopt = format!(
        "agent uninstall {0} --keep-files, then agent adopt SOURCE --into {1}",
        record.slug,
        to.display()
    );
    if to.symlink_metadata().is_ok() {
        let error = Error::new(format!(
            "{} is already there; nothing was changed",
            to.display()
        ));
        return Err(error.with_hint(format!("move it away; or to track that copy: {adopt}")));
    }
    let folder = to.parent().unwrap_or(&to);
    durable::create_folders(folder, Privacy::Usual)?;
    durable::rename(&from, &to).map_err(|error| {
        error
            .leaving("nothing was changed")
            .with_hint(format!("move {} there yourself: {adopt}", from.display()))
    })?;
    durable::flush(folder)?;
    context.store.ledger.update(attached)
}

/// Starts mirroring a runtime that may already have the agent, from some release of ours.
///
/// What differs there from the closest of those releases is the operator's, and is named.
fn take_over(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
) -> Result<Option<String>> {
    let pull = mirroring::pull(context, connection, record)?;
    if pull.is_empty() {
        return Ok(None);
    }
    let mut mirror = Mirror::read(context.store, record, connection)?;
    mirror.accept(&pull)?;
    let mut closest = None;
    for release in known_releases(context, record)? {
        let differences = mirror.differences(&release, pull.listing())?;
        if closest
            .as_ref()
            .is_none_or(|(_, fewest): &(Listing, Vec<_>)| differences.len() <= fewest.len())
        {
            closest = Some((release, differences));
        }
    }
    let (release, differences) = closest.unwrap_or_default();
    let mirror = mirror.starting_from(&release);
    let reconciled = mirror.reconcile(pull.listing(), Moment::AnyOther)?;
    mirroring::store(context, record, &mirror, &reconciled, &pull)?;
    if differences.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "{} already had the agent; these values there are taken as yours: {}",
        connection.name,
        listed(&differences)
    )))
}

/// The agent's release and those in its history, the newest first.
fn known_releases(context: &Context<'_>, record: &Record) -> Result<Vec<Listing>> {
    let ledger = &context.store.ledger;
    let mut ids = vec![record.release];
    for entry in ledger.history(&record.slug)? {
        ids.extend(entry.before.map(|earlier| earlier.release));
    }
    ids.dedup();
    ids.into_iter().map(|id| ledger.listing(id)).collect()
}
