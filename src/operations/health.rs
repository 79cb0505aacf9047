//! Rolls back an upgrade that fails the operator's health command.

use super::outcome::Outcome;
use super::rollback::{RollbackScope, rollback_locked};
use super::running::retrying;
use crate::agent::LockedAgent;
use crate::error::{Error, Result};
use crate::wording::PROGRAM;

/// Runs the health step if it is pending. An upgrade that fails it is rolled back and rejected, and
/// the outcome is then that of the rollback.
pub(super) fn reject_if_unhealthy(agent: &mut LockedAgent<'_>) -> Result<Option<Outcome>> {
    let Err(unhealthy) = agent.check_health()? else {
        return Ok(None);
    };
    let (slug, origin) = (agent.slug.clone(), agent.record()?.origin().clone());
    let of_upgrade = std::mem::take(&mut agent.effects);
    // The runtime may have been edited since it was last pulled.
    agent.pull();
    let mut outcome = match retrying(|| rollback_locked(agent, RollbackScope::AndReject)) {
        Ok(outcome) => outcome,
        Err(error) => {
            let state = match agent.session.store.ledger.journal(&slug) {
                Ok(Some(journal)) if journal.is_committed => {
                    "some files may be of each release, and the runtime has not been reloaded"
                }
                _ => "the unhealthy release is still live",
            };
            let failure = Error::new(format!(
                "{unhealthy}\nrolling back failed: {error}\n{state}"
            ));
            let hint =
                format!("correct that, then run `{PROGRAM} upgrade {slug}`, which tries it again");
            agent.effects = of_upgrade;
            agent.effects.failure = Some(failure.with_hint(hint).caused_by(error));
            return Ok(None);
        }
    };
    let done = format!("{unhealthy}\nthe upgrade was rolled back, and its release is rejected");
    let release = agent.record()?.argument_for(&origin);
    let failure = match &outcome.effects.failure {
        None => Error::new(done).with_hint(format!(
            "a new release is tried by itself; for this one: {PROGRAM} upgrade {release} --retry"
        )),
        Some(error) => {
            let hint = format!(
                "correct that, then run `{PROGRAM} upgrade {slug}`, which finishes going back"
            );
            Error::new(format!(
                "{done}\nbut the runtime may still run it, since {error}"
            ))
            .with_hint(hint)
        }
    };
    outcome.effects.failure = Some(failure.caused_by(unhealthy));
    Ok(Some(outcome))
}
