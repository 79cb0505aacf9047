//! `restore`: merges back the overrides that another program has overwritten.

use super::locking::lock_installed;
use super::outcome::{Action, Outcome};
use super::{edit, overrides};
use crate::error::{Error, Result};
use crate::plan::{Comparison, Context, Plan, fetch, installer, lookup, vanished};
use crate::store::{Operation, Record};
use crate::tree::Slug;

/// Puts an agent's overrides back as they were last seen, and keeps what else has changed since.
pub fn restore(context: &Context<'_>, slug: &Slug) -> Result<Outcome> {
    if context.store.homes.project().is_some() {
        let error = Error::invalid("a project keeps no notes of overrides; nothing was changed");
        return Err(error
            .with_hint("git has the edits that were committed: see `git diff` and `git restore`"));
    }
    let (_lock, record) = lock_installed(context, slug)?;
    installer::check_still_loaded(&record, &record.live(&context.store.homes))?;
    let (plan, warnings) = plan(context, &record)?;
    let mut outcome = edit::carry_out(context, &plan, Action::Restored)?;
    outcome.effects.warnings.extend(warnings);
    Ok(outcome)
}

fn plan(context: &Context<'_>, record: &Record) -> Result<(Plan, Vec<String>)> {
    let ledger = &context.store.ledger;
    let own_release = Comparison::with_release(context, record)?;
    own_release.require_live()?;
    // The other program has most likely written the newest release, which must not pass for an edit.
    let newest = with_newest(context, record);
    let seen = ledger.seen_overrides(&record.slug)?;
    let losses = vanished::losses(ledger, newest.as_ref().unwrap_or(&own_release), &seen)?;

    let restored: Vec<_> = losses
        .iter()
        .flat_map(|loss| loss.vanished.clone())
        .collect();
    let replaced: Vec<_> = losses
        .iter()
        .flat_map(|loss| loss.replaced.clone())
        .collect();
    let mut warnings = Vec::new();
    if !replaced.is_empty() {
        warnings.push(format!(
            "not restored, because what is there now may be a later edit: {}",
            overrides::named(&replaced)
        ));
    }
    let merge = vanished::restoring(losses);
    let plan = edit::plan(context, Operation::Restore, own_release, merge, |_| {
        overrides::named(&restored)
    })?;
    Ok((plan, warnings))
}

/// None if the bundle cannot be had, which need not stop a restore.
fn with_newest(context: &Context<'_>, record: &Record) -> Option<Comparison> {
    let request = lookup::usual_request(context, record).ok()?;
    let target = fetch::target(context, &request, record).ok()?;
    Comparison::with_target(context, record, target).ok()
}
