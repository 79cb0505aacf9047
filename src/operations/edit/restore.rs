//! `restore`: merges back the overrides that another program has overwritten.

use super::LocalEdit;
use crate::agent::{LockedAgent, override_notes};
use crate::catalog::{Session, fetch, installer, lookup};
use crate::error::{Error, Result};
use crate::operations::outcome::{Action, Outcome};
use crate::plan::{Comparison, vanished};
use crate::store::{Operation, Record};
use crate::tree::Slug;

/// Puts an agent's overrides back as they were last seen, and keeps what else has changed since.
pub fn restore(session: &Session<'_>, slug: &Slug) -> Result<Outcome> {
    if session.store.homes.project().is_some() {
        let error = Error::invalid("a project keeps no notes of overrides; nothing was changed");
        return Err(error
            .with_hint("git has the edits that were committed: see `git diff` and `git restore`"));
    }
    let agent = &mut LockedAgent::pulled(session, slug)?;
    let (ledger, record) = (&session.store.ledger, agent.record()?);
    installer::check_still_loaded(record, &record.live(&session.store.homes))?;
    let own_release = Comparison::of_live(session, record)?;
    // The other program has most likely written the newest release, which must not pass for an edit.
    let newest = with_newest(session, record);
    let seen = ledger.seen_overrides(&record.slug)?;
    let losses = vanished::losses(ledger, newest.as_ref().unwrap_or(&own_release), &seen)?;

    let (mut restored, mut replaced) = (Vec::new(), Vec::new());
    for loss in &losses {
        restored.extend_from_slice(&loss.vanished);
        replaced.extend_from_slice(&loss.replaced);
    }
    if !replaced.is_empty() {
        agent.effects.warnings.push(format!(
            "not restored, because what is there now may be a later edit: {}",
            override_notes::named(&replaced)
        ));
    }
    let edit = LocalEdit::new(session, own_release, vanished::restoring(losses))?;
    let commit = edit.commit(Operation::Restore, &override_notes::named(&restored));
    super::carry_out(agent, commit, Action::Restored)
}

/// None if the bundle cannot be had, which need not stop a restore.
fn with_newest(session: &Session<'_>, record: &Record) -> Option<Comparison> {
    let request = lookup::usual_request(session, record).ok()?;
    let target = fetch::target(session, &request, record).ok()?;
    Comparison::with_target(session, record, target).ok()
}
