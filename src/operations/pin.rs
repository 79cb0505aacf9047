//! `pin` and `unpin`: whether `upgrade --all` skips an agent.

use super::locking::lock_recorded;
use super::outcome::{Action, Effects, Outcome};
use super::status;
use crate::error::Result;
use crate::plan::Context;
use crate::store::Record;
use crate::tree::Slug;

/// What an agent is to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Pin {
    Pinned,
    Free,
}

/// Pins an agent or frees it. No file changes, so there is nothing to plan.
pub fn pin(context: &Context<'_>, slug: &Slug, pin: Pin) -> Result<Outcome> {
    let (_lock, before) = lock_recorded(context, slug)?;
    let action = match (pin, before.pinned) {
        (Pin::Pinned, false) => Action::Pinned,
        (Pin::Free, true) => Action::Unpinned,
        _ => Action::Unchanged,
    };
    let after = Record {
        pinned: pin == Pin::Pinned,
        ..before
    };
    context.store.ledger.update(&after)?;
    Ok(Outcome::new(
        action,
        Effects::default(),
        status::afterwards(context, &after),
    ))
}
