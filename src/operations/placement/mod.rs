//! The operations that change an agent's placement and keep its files, and the steps that they share.

mod attach;
mod detach;
mod pin;
mod plugin;

use std::path::PathBuf;

pub use attach::attach_all;
pub(super) use attach::{attach, forecast_attach};
pub use detach::detach;
pub use pin::set_pinned;

use crate::agent::LockedAgent;
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::plan::place;
use crate::runtime::{Runtimes, Withdrawal};
use crate::store::{Placement, Record};
use crate::wording::PROGRAM;

/// Refuses to move an agent onto anything but one of its own links.
fn check_can_move(session: &Session<'_>, before: &Record, after: &Record) -> Result<()> {
    place::check_apart_from_others(session, after)?;
    let to = after.live(&session.store.homes);
    let is_own_link = to.is_symlink() && before.placement.links.contains(&to);
    if to.symlink_metadata().is_err() || is_own_link {
        return Ok(());
    }
    let (slug, to) = (&after.slug, to.display());
    Err(Error::new(format!("{to} is already there; nothing was changed")).with_hint(format!(
        "move it away; or to track that copy: {PROGRAM} uninstall {slug} --keep-files, then {PROGRAM} adopt SOURCE --into {to}"
    )))
}

/// Records links that another installer has made to the agent as its own, outside the history.
pub(super) fn claim_links(agent: &mut LockedAgent<'_>, links: &[PathBuf]) -> Result<()> {
    let mut record = agent.record()?.clone();
    let unknown = except(links, &record.placement.links);
    record.placement.links.extend(unknown);
    agent.commit(Commit::refresh(record))
}

/// Takes an agent out of the runtimes that `staying` lacks. If that is cut short, it is `behind`, and an upgrade puts it back.
pub(super) fn withdraw_from_others(agent: &mut LockedAgent<'_>, staying: &Placement) -> Result<()> {
    let current = &agent.record()?.placement;
    let leaving = Placement {
        runtimes: except(&current.runtimes, &staying.runtimes),
        // When the directory moves, every link is made anew.
        links: match current.directory == staying.directory {
            true => except(&current.links, &staying.links),
            false => current.links.clone(),
        },
        ..Placement::default()
    };
    let withdrawn =
        Runtimes::of(agent.session.store, &leaving).withdraw(agent, Withdrawal::Everything);
    withdrawn.map_err(|error| {
        let hint = format!("correct that; or `{PROGRAM} uninstall {} --keep-files` forgets the agent and leaves it running", agent.slug);
        error.leaving("the agent is still installed").with_hint(hint)
    })
}

fn except<T: Clone + PartialEq>(all: &[T], left_out: &[T]) -> Vec<T> {
    let kept = all.iter().filter(|item| !left_out.contains(item));
    kept.cloned().collect()
}
