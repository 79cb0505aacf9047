//! `pin` and `unpin`.

use crate::agent::LockedAgent;
use crate::catalog::Session;
use crate::error::Result;
use crate::live::Commit;
use crate::operations::{Action, Outcome};
use crate::store::Operation;
use crate::tree::Slug;

/// Sets whether `upgrade --all` skips an agent.
pub fn set_pinned(session: &Session<'_>, slug: &Slug, pinned: bool) -> Result<Outcome> {
    let agent = &mut LockedAgent::installed(session, slug)?;
    let (operation, action) = match pinned {
        true => (Operation::Pin, Action::Pinned),
        false => (Operation::Unpin, Action::Unpinned),
    };
    let mut after = agent.record()?.clone();
    let changes = std::mem::replace(&mut after.placement.pinned, pinned) != pinned;
    if changes {
        let summary = after
            .version()
            .map(|version| format!("at version {version}"));
        agent.commit(Commit::new(
            operation,
            summary.unwrap_or_default(),
            Some(after),
        ))?;
    }
    let changed = changes || agent.recovered == Some(operation);
    Ok(Outcome::of(agent, action.if_changed(changed)))
}
