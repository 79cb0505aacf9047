//! `restore`: merges back the overrides that another program has overwritten.

use super::edit::{self, LocalEdit};
use super::outcome::{Action, Outcome};
use crate::agent::{LockedAgent, override_notes};
use crate::error::{Error, Result};
use crate::plan::{Comparison, Context, fetch, installer, lookup, vanished};
use crate::store::{Operation, Record};
use crate::tree::Slug;

/// Puts an agent's overrides back as they were last seen, and keeps what else has changed since.
pub fn restore(context: &Context<'_>, slug: &Slug) -> Result<Outcome> {
    if context.store.homes.project().is_some() {
        let error = Error::invalid("a project keeps no notes of overrides; nothing was changed");
        return Err(error
            .with_hint("git has the edits that were committed: see `git diff` and `git restore`"));
    }
    let agent = &mut LockedAgent::pulled(context, slug)?;
    let (ledger, record) = (&context.store.ledger, agent.record()?);
    installer::check_still_loaded(record, &record.live(&context.store.homes))?;
    let own_release = Comparison::of_live(context, record)?;
    // The other program has most likely written the newest release, which must not pass for an edit.
    let newest = with_newest(context, record);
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
    let edit = LocalEdit::new(context, own_release, vanished::restoring(losses))?;
    let commit = edit.commit(Operation::Restore, &override_notes::named(&restored));
    edit::carry_out(agent, commit, Action::Restored)
}

/// None if the bundle cannot be had, which need not stop a restore.
fn with_newest(context: &Context<'_>, record: &Record) -> Option<Comparison> {
    let request = lookup::usual_request(context, record).ok()?;
    let target = fetch::target(context, &request, record).ok()?;
    Comparison::with_target(context, record, target).ok()
}
