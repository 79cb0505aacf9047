//! The points at which every operation meets an agent's runtimes: before it looks at live, after
//! it writes, and before the agent goes. Each needs the agent's lock.

use super::mirroring::{self, Pulled};
use super::outcome::Effects;
use crate::error::{Error, IoContext, Result};
use crate::plan::{Context, Sighting};
use crate::platform;
use crate::runtime::amplifier::Occasion;
use crate::runtime::{self, links};
use crate::store::Record;
use crate::tree::Slug;

/// Brings the live directory up to date with the runtime that holds the agent, if one does, and
/// notes for this run what was seen.
pub(super) fn look(context: &Context<'_>, record: &mut Record) {
    let sighting = match runtime::connection_of(context.store, record) {
        Ok(None) => Sighting::Current,
        Ok(Some(connection)) => match mirroring::refresh(context, &connection, record) {
            Ok(Pulled::Absent) => Sighting::Absent(mirroring::absent(&connection, record)),
            Ok(_) => Sighting::Current,
            Err(error) => Sighting::Failed(error),
        },
        Err(error) => Sighting::Failed(error),
    };
    context.note_sighting(&record.slug, sighting);
}

/// Gives each runtime what it lacks of the agent.
pub(super) fn deliver(
    context: &Context<'_>,
    record: &mut Record,
    effects: &mut Effects,
) -> Result<()> {
    if record.runtimes.is_empty() {
        return Ok(());
    }
    let store = context.store;
    let mut has_changed = links::mend(&store.homes, record)? > 0;
    let occasion = if effects.changed {
        Occasion::Changed
    } else {
        Occasion::Unchanged
    };
    for hand_off in runtime::hand_offs_of(store, record) {
        has_changed |= hand_off.deliver(record, occasion)?;
    }
    if let Some(connection) = runtime::connection_of(store, record)? {
        // What is pulled may hold credentials.
        let mirror = record.live(&store.homes);
        platform::make_private(&mirror).at("protect", &mirror)?;
        let before = record.sync;
        let delivery = mirroring::deliver(context, &connection, record);
        if delivery.is_err() {
            let has_moved = mirroring::may_have_moved(context, &connection, record, before);
            effects.is_undelivered = matches!(has_moved, Ok(false));
        }
        if let Some(delivery) = delivery? {
            effects.warnings.extend(delivery.warnings);
            effects.pushed = delivery.addresses;
            has_changed = true;
        }
    }
    effects.changed |= has_changed;
    if has_changed && !record.reload_due && store.config.reload_for(&record.slug).is_some() {
        record.reload_due = true;
        store.ledger.update(record)?;
    }
    Ok(())
}

/// Takes an agent out of its runtimes. If that is cut short, it is `behind`, and an upgrade puts it back.
///
/// Returns the runtimes' warnings.
pub(super) fn withdraw(context: &Context<'_>, record: &mut Record) -> Result<Vec<String>> {
    let withdrawn = withdraw_everywhere(context, record);
    withdrawn.map_err(|error: Error| {
        let slug = &record.slug;
        let hint = format!("correct that; or `agent uninstall {slug} --keep-files` forgets the agent and leaves it running");
        error.leaving("the agent is still installed").with_hint(hint)
    })
}

fn withdraw_everywhere(context: &Context<'_>, record: &mut Record) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Some(connection) = runtime::connection_of(context.store, record)? {
        warnings = mirroring::withdraw(context, &connection, record)?;
    }
    links::remove(&context.store.homes, record)?;
    Ok(warnings)
}

/// An agent's module links go with its record, even if its files stay, so no runtime may be left leading to them.
pub(super) fn release_modules(context: &Context<'_>, record: &Record) -> Result<()> {
    for hand_off in runtime::hand_offs_of(context.store, record) {
        let withdrawn = hand_off.withdraw(record);
        withdrawn.map_err(|error| error.leaving("the agent is still installed"))?;
    }
    Ok(())
}

/// Whether this run has found that an agent's runtime no longer has it.
pub(super) fn is_absent(context: &Context<'_>, slug: &Slug) -> bool {
    matches!(context.sighting(slug), Some(Sighting::Absent(_)))
}

/// Has the next delivery push all of an agent, with its edits, to the runtime that has lost it.
pub(super) fn mark_undelivered(context: &Context<'_>, record: &mut Record) -> Result<()> {
    mirroring::forget_sync(context, record)?;
    context.note_sighting(&record.slug, Sighting::Current);
    Ok(())
}
