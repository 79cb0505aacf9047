//! Keeps the directory of an agent behind pull and push in step with its runtime.
//!
//! Every function here needs the agent's lock. A change is committed to the mirror first and pushed
//! after, so one that does not arrive, or whose push a crash cut short, is still there to be pushed.

use crate::error::{Error, Result};
use crate::live::{self, Links, Transaction};
use crate::merge::{Address, Options};
use crate::plan::Context;
use crate::runtime::mirror::{Connection, Mirror, Moment, Pull, Reconciled};
use crate::store::durable::{self, Privacy};
use crate::store::{Operation, Record, SyncPoint};
use crate::tree::Listing;
use crate::wording::listed;

/// How often to pull before a push while each pull brings new edits.
const MOST_PULLS_BEFORE_PUSH: usize = 3;

/// What one pull showed.
pub(super) enum Pulled {
    /// The runtime had the agent, and no longer has.
    Absent,
    Unchanged,
    /// Edits made in the runtime are now in the mirror.
    Edited {
        clashes: Vec<Address>,
    },
}

/// Pulls, and brings what was edited in the runtime into the mirror.
pub(super) fn refresh(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
) -> Result<Pulled> {
    let pull = pull(context, connection, record)?;
    if pull.is_empty() {
        return Ok(if record.sync.is_some() {
            Pulled::Absent
        } else {
            Pulled::Unchanged
        });
    }
    let mut mirror = Mirror::read(context.store, record, connection)?;
    if !record.live(&context.store.homes).is_dir() {
        // The runtime holds live, so a mirror that was deleted is only made again.
        restore(context, record, &mirror)?;
        mirror = Mirror::read(context.store, record, connection)?;
    }
    mirror.accept(&pull)?;
    let reconciled = mirror.reconcile(pull.listing(), mirror.moment())?;
    if !mirror.is_news(&reconciled) {
        return Ok(Pulled::Unchanged);
    }
    store(context, record, &mirror, &reconciled, &pull)?;
    Ok(Pulled::Edited {
        clashes: reconciled.clashes,
    })
}

/// A push that has arrived whole.
pub(super) struct Delivery {
    pub addresses: Vec<Address>,
    /// The runtime's own.
    pub warnings: Vec<String>,
}

/// Pushes what the runtime lacks, if anything, and checks by a second pull that it has arrived.
pub(super) fn deliver(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
) -> Result<Option<Delivery>> {
    if Mirror::read(context.store, record, connection)?.is_delivered() {
        return Ok(None);
    }
    await_fresh_pull(context, connection, record)?;
    let mut mirror = Mirror::read(context.store, record, connection)?;
    if mirror.is_delivered() {
        return Ok(None);
    }
    // From here on, what the runtime loses must not pass for the operator's deletion.
    if let Some(point) = &mut record.sync {
        point.is_push_open = true;
        mirror.is_push_open = true;
        context.store.ledger.update(record)?;
    }
    let changes = mirror.pending()?;
    context
        .progress
        .working_on(&format!("pushing {}", record.slug));
    let folder = mirror.trees.copy(&mirror.files)?;
    let pushed = connection.push(
        &record.slug,
        folder.path(),
        &changes,
        &context.token_variables(),
    );

    // Exit 0 proves nothing, and a push that failed may still have stored some of it.
    let moment = match pushed {
        Ok(_) => Moment::AfterPush,
        Err(_) => Moment::AfterFailedPush,
    };
    let verified = verify(context, connection, record, &mut mirror, moment);
    match (pushed, verified) {
        (Ok(warnings), Ok(missing)) if missing.is_empty() => Ok(Some(Delivery {
            addresses: changes.into_iter().map(|change| change.address).collect(),
            warnings,
        })),
        (Ok(_), Ok(missing)) => Err(Error::new(format!(
            "the push to {} succeeded, but a pull does not show {}",
            connection.name,
            listed(&missing)
        ))
        .with_hint(format!(
            "look at the push; if the pull can never show that, list it under `runtimes.{}.unreported`",
            connection.name
        ))),
        (Err(error), Ok(missing)) if !missing.is_empty() => Err(error.leaving(&format!("not delivered: {}", listed(&missing)))),
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// False if the runtime is known to hold just what it held at an earlier sync point.
pub(super) fn may_have_moved(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &Record,
    earlier: Option<SyncPoint>,
) -> Result<bool> {
    let (Some(earlier), Some(latest)) = (earlier, record.sync) else {
        return Ok(true);
    };
    if latest.is_push_open {
        return Ok(true);
    }
    let ledger = &context.store.ledger;
    let earlier_pull = ledger.listing(earlier.pulled)?;
    let latest_pull = ledger.listing(latest.pulled)?;
    let mirror = Mirror::unsynced(context.store, &record.identity, connection);
    Ok(!mirror.differences(&earlier_pull, &latest_pull)?.is_empty())
}

/// A push takes the whole agent, so it must follow a pull that brought nothing new.
fn await_fresh_pull(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
) -> Result<()> {
    let name = &connection.name;
    for _ in 0..MOST_PULLS_BEFORE_PUSH {
        match refresh(context, connection, record)? {
            Pulled::Unchanged => return Ok(()),
            Pulled::Absent => return Err(absent(connection, record)),
            Pulled::Edited { clashes } if clashes.is_empty() => {}
            Pulled::Edited { clashes } => {
                return Err(Error::stale(format!(
                    "{} was edited in {name} meanwhile, so nothing was pushed",
                    listed(&clashes)
                )));
            }
        }
    }
    Err(Error::stale(format!(
        "the agent keeps changing in {name}, so nothing was pushed"
    )))
}

/// Pulls after a push, moves the sync point, and returns what has not arrived.
fn verify(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
    mirror: &mut Mirror<'_>,
    moment: Moment,
) -> Result<Vec<Address>> {
    let pull = pull(context, connection, record)?;
    if pull.is_empty() {
        return Ok(mirror.files.paths().map(Address::of_file).collect());
    }
    mirror.accept(&pull)?;
    let reconciled = mirror.reconcile(pull.listing(), moment)?;
    store(context, record, mirror, &reconciled, &pull)?;
    Ok(reconciled.missing)
}

/// Removes an agent from its runtime. Its edits stay in the mirror, from which a rollback pushes it again.
pub(super) fn withdraw(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &mut Record,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let is_there = !matches!(refresh(context, connection, record)?, Pulled::Absent);
    if is_there && !(record.sync.is_none() && pull(context, connection, record)?.is_empty()) {
        let mirror = Mirror::read(context.store, record, connection)?;
        let folder = mirror.trees.copy(&Listing::EMPTY)?;
        warnings = connection.push(
            &record.slug,
            folder.path(),
            &mirror.removal()?,
            &context.token_variables(),
        )?;
        if !pull(context, connection, record)?.is_empty() {
            let name = &connection.name;
            return Err(Error::new(format!(
                "{name} still has `{}` after a push of an empty folder",
                record.slug
            )));
        }
    }
    forget_sync(context, record)?;
    Ok(warnings)
}

/// Notes that the runtime has nothing of the agent, so that all of it is pushed next time.
pub(super) fn forget_sync(context: &Context<'_>, record: &mut Record) -> Result<()> {
    record.sync = None;
    context.store.ledger.update(record)
}

pub(super) fn pull(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &Record,
) -> Result<Pull> {
    context
        .progress
        .working_on(&format!("pulling {}", record.slug));
    Pull::run(connection, &record.slug, &context.token_variables())
}

/// The error for an agent that its runtime no longer has.
pub(super) fn absent(connection: &Connection<'_>, record: &Record) -> Error {
    let slug = &record.slug;
    Error::not_found(format!(
        "{} no longer has the agent `{slug}`",
        connection.name
    ))
    .with_hint(format!(
        "`agent reset {slug}` puts it back as it was last seen; `agent uninstall {slug}` forgets it"
    ))
}

/// Writes the runtime's edits to the mirror and moves the sync point, in one commit.
pub(super) fn store(
    context: &Context<'_>,
    record: &mut Record,
    mirror: &Mirror<'_>,
    reconciled: &Reconciled,
    pull: &Pull,
) -> Result<()> {
    let ledger = &context.store.ledger;
    let _content_in_use = ledger.use_content()?;
    let mut after = Record {
        sync: Some(reconciled.sync_point(pull.listing())),
        ..record.clone()
    };
    mirror
        .trees
        .store(&[&reconciled.synced_files, pull.listing()])?;
    let mut overwritten = Vec::new();
    if !reconciled.clashes.is_empty() {
        let installed;
        (installed, overwritten) =
            mirror.reopen(&ledger.listing(record.installed)?, &reconciled.clashes)?;
        mirror.trees.store(&[&installed])?;
        after.installed = installed.id();
    }
    overwritten.extend_from_slice(&reconciled.overtaken);
    write(
        context,
        record,
        after,
        mirror,
        &reconciled.files,
        &overwritten,
    )
}

/// Makes a deleted mirror again, as it was at the sync point or else as the release.
fn restore(context: &Context<'_>, record: &mut Record, mirror: &Mirror<'_>) -> Result<()> {
    let listing = record.sync.map_or(record.release, |point| point.mirrored);
    let files = context.store.ledger.listing(listing)?;
    // The directory itself appears whole, so that a crash cannot leave one that looks emptied.
    if let Some(parent) = record.live(&context.store.homes).parent() {
        durable::create_folders(parent, Privacy::OwnerOnly)?;
    }
    write(context, record, record.clone(), mirror, &files, &[])
}

/// `overwritten` names the values that this replaces and nobody may have meant to; the history then keeps them.
fn write(
    context: &Context<'_>,
    record: &mut Record,
    after: Record,
    mirror: &Mirror<'_>,
    files: &Listing,
    overwritten: &[Address],
) -> Result<()> {
    let store = context.store;
    let merge = mirror.trees.writes(&mirror.files, files)?;
    if merge.writes.is_empty() {
        store.ledger.update(&after)?;
        *record = after;
        return Ok(());
    }
    let slug = &record.slug;
    let summary = format!("took the runtime's later value at {}", listed(overwritten));
    let transaction = Transaction {
        slug,
        operation: if overwritten.is_empty() {
            Operation::Pull
        } else {
            Operation::Set
        },
        summary: &summary,
        root: &record.live(&store.homes),
        before: Some(record),
        after: Some(after.clone()),
        merge: &merge,
        options: &Options::default(),
        target: None,
        listings: Vec::new(),
        blobs: Vec::new(),
        links: Links::Keep,
        undoes: None,
    };
    let finished = live::commit(store, &transaction)?;
    if !overwritten.is_empty() {
        context.warn(format!(
            "{slug}: {summary}; `agent rollback {slug}` brings yours back"
        ));
    }
    *record = finished.record.unwrap_or(after);
    Ok(())
}
