//! `uninstall --for`: an agent leaves some of its runtimes, and stays installed.

use std::path::PathBuf;

use super::{check_can_move, except, withdraw_from_others};
use crate::agent::LockedAgent;
use crate::catalog::Session;
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::operations::{Action, Outcome};
use crate::runtime::tools::SHARED_SKILLS;
use crate::runtime::{self, Runtimes};
use crate::store::{Operation, Record};
use crate::tree::Slug;
use crate::wording::{PROGRAM, listed};

/// Takes the agent out of these runtimes. If one has its real copy, that moves, with its edits.
pub fn detach(session: &Session<'_>, slug: &Slug, names: &[RuntimeName]) -> Result<Outcome> {
    let (store, agent) = (session.store, &mut LockedAgent::installed(session, slug)?);
    let (names, before) = (&runtime::usual_names(store, names), agent.record()?.clone());
    let mut after = before.clone();
    after.placement.runtimes = except(&before.placement.runtimes, names);
    if agent.recovered != Some(Operation::Detach) || after.placement != before.placement {
        names
            .iter()
            .try_for_each(|name| check_can_leave(agent, name))?;
        let remaining = Runtimes::of(store, &after.placement);
        let live = before.live(&store.homes);
        after.placement.links = staying_links(session, &before, names, &remaining)?;
        // Another installer has put it into the folder that many tools read for all of them.
        let is_shared = before.placement.installer.is_some()
            && live.parent().is_some_and(|it| it.ends_with(SHARED_SKILLS));
        let is_move =
            !is_shared && agent.runtimes()?.has_in_folder(&live) && !remaining.has_in_folder(&live);
        if is_move {
            let links = &mut after.placement.links;
            // One file keeps its name, which is its address.
            let file = before.identity().file.as_ref();
            let fitting = links
                .iter()
                .position(|it| file.is_none_or(|name| it.ends_with(name)));
            after.placement.directory = fitting.map(|at| links.remove(at));
            check_can_move(session, &before, &after)?;
        }
        withdraw_from_others(agent, &after.placement)?;
        let commit = Commit::new(Operation::Detach, listed(names), Some(after));
        match is_move {
            true => agent.apply(Commit {
                is_move,
                ..commit.relinking(true)
            })?,
            false => agent.commit(commit)?,
        }
    }
    let warnings = still_found(session, agent.record()?, names)?;
    agent.effects.warnings.extend(warnings);
    agent.effects.changed = true;
    agent.effects.summary = Some(listed(names));
    Ok(Outcome::of(agent, Action::Detached))
}

/// The links that do not go with the runtimes `leaving`. Several runtimes may share a folder.
///
/// A link is in no runtime's folder if another installer made it, or a variable has moved that folder since. It goes
/// only if a runtime leaves that has nothing in its present folder, or none remains.
fn staying_links(
    session: &Session<'_>,
    record: &Record,
    leaving: &[RuntimeName],
    remaining: &Runtimes<'_>,
) -> Result<Vec<PathBuf>> {
    let (placement, live) = (&record.placement, record.live(&session.store.homes));
    let runtimes = leaving
        .iter()
        .map(|name| runtime::named(session.store, name));
    let runtimes = runtimes.collect::<Result<Vec<_>>>()?;
    let entries = || placement.links.iter().chain([&live]);
    let are_all_found = runtimes
        .iter()
        .all(|it| entries().any(|path| it.has_in_folder(path)));
    let has_others = placement.installer.is_some() || placement.runtimes.len() > leaving.len();
    let stays = |link: &&PathBuf| {
        remaining.has_in_folder(link)
            || (are_all_found && has_others && !runtimes.iter().any(|it| it.has_in_folder(link)))
    };
    Ok(placement.links.iter().filter(stays).cloned().collect())
}

/// A warning for each of these runtimes that also reads a folder in which another has the agent.
fn still_found(
    session: &Session<'_>,
    record: &Record,
    names: &[RuntimeName],
) -> Result<Vec<String>> {
    let live = record.live(&session.store.homes);
    let mut warnings = Vec::new();
    for name in names {
        let folders = runtime::named(session.store, name)?.searched_folders();
        let mut entries = record.placement.links.iter().chain([&live]);
        let shared = entries.find(|it| folders.iter().any(|folder| it.parent() == Some(folder)));
        warnings.extend(shared.map(|path| {
            format!("{name} still finds it at {}, where another tool needs it; turn it off in {name} itself", path.display())
        }));
    }
    Ok(warnings)
}

/// Refuses a runtime that the agent is not in, or that holds live: leaving that one is an uninstall.
fn check_can_leave(agent: &LockedAgent<'_>, name: &RuntimeName) -> Result<()> {
    let (store, slug, record) = (agent.session.store, &agent.slug, agent.record()?);
    if !record.placement.runtimes.contains(name) {
        let message = format!("`{slug}` does not run in {name}; nothing was changed");
        let hint = format!("`{PROGRAM} status {slug} --format json` lists its runtimes");
        return Err(Error::not_found(message).with_hint(hint));
    }
    if runtime::named(store, name)?.as_holder().is_some() {
        let message = format!(
            "{name} has the live copy of `{slug}`, and not a link to it; nothing was changed"
        );
        let hint = format!("`{PROGRAM} uninstall {slug}` takes it out of all its runtimes");
        return Err(Error::invalid(message).with_hint(hint));
    }
    Ok(())
}
