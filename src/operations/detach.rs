//! `uninstall --for`: an agent leaves some of its runtimes, and keeps its files and history.

use super::locking::lock_recorded;
use super::outcome::{Action, Effects, Outcome};
use super::{runtimes, status};
use crate::error::{Error, Result};
use crate::plan::Context;
use crate::runtime::{Reach, Runtime, links};
use crate::store::{Record, RuntimeName};
use crate::tree::Slug;
use crate::wording::listed;

/// Takes away the links and settings by which these runtimes reach the agent.
///
/// If that is cut short, the agent is `behind`, and an upgrade puts them back.
pub fn detach(context: &Context<'_>, slug: &Slug, names: &[RuntimeName]) -> Result<Outcome> {
    let (_lock, record) = lock_recorded(context, slug)?;
    let mut staying = record.clone();
    staying.runtimes.retain(|name| !names.contains(name));
    for name in names {
        check_can_leave(context, &record, &staying, name)?;
    }
    let mut leaving = Record {
        runtimes: names.to_vec(),
        ..record
    };
    leaving
        .runtime_links
        .retain(|link| !is_read_by_any(context, &staying, link));
    staying
        .runtime_links
        .retain(|link| !leaving.runtime_links.contains(link));

    links::remove(&context.store.homes, &leaving)?;
    runtimes::release_modules(context, &leaving)?;
    context.store.ledger.update(&staying)?;
    let effects = Effects {
        changed: true,
        summary: Some(listed(names)),
        ..Effects::default()
    };
    let status = status::afterwards(context, &staying);
    Ok(Outcome::new(Action::Detached, effects, status))
}

/// The runtime that has the live agent itself can only lose it whole.
fn check_can_leave(
    context: &Context<'_>,
    record: &Record,
    staying: &Record,
    name: &RuntimeName,
) -> Result<()> {
    let slug = &record.slug;
    if !record.runtimes.contains(name) {
        let error = Error::not_found(format!(
            "`{slug}` does not run in {name}; nothing was changed"
        ));
        return Err(error.with_hint(format!(
            "`agent status {slug} --format json` lists its runtimes"
        )));
    }
    let live = record.live(&context.store.homes);
    let has_live = match Runtime::named(context.store, name)?.reach {
        Reach::Folder(folder) => folder.holds(&live) && !is_read_by_any(context, staying, &live),
        Reach::HandOff(_) => false,
        Reach::PullAndPush(_) => true,
    };
    if !has_live {
        return Ok(());
    }
    let error = Error::invalid(format!(
        "{name} has the live copy of `{slug}`, and not a link to it; nothing was changed"
    ));
    Err(error.with_hint(format!(
        "`agent uninstall {slug}` takes it out of all its runtimes"
    )))
}

/// Whether `path` is in the folder of one of the agent's runtimes. Several of them may share a folder.
fn is_read_by_any(context: &Context<'_>, record: &Record, path: &std::path::Path) -> bool {
    record.runtimes.iter().any(|name| {
        match Runtime::named(context.store, name).map(|runtime| runtime.reach) {
            Ok(Reach::Folder(folder)) => folder.holds(path),
            Ok(_) => false,
            // It may be, and a link too many loses nothing.
            Err(_) => true,
        }
    })
}
