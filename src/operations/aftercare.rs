//! What follows a change once its files are in place: modules are activated, the runtimes
//! get what they lack, and they are reloaded.

use super::activation;
use super::outcome::Effects;
use super::runtimes;
use crate::error::Result;
use crate::plan::Context;
use crate::runtime::command::Invocation;
use crate::store::Record;

/// Does whatever is still due for an agent. A failure goes in the effects, and the step stays due.
pub(super) fn run(
    context: &Context<'_>,
    mut record: Record,
    mut effects: Effects,
) -> (Record, Effects) {
    let result = activation::activate(context, &mut record, &mut effects)
        .and_then(|()| runtimes::deliver(context, &mut record, &mut effects))
        .and_then(|()| reload(context, &mut record));
    if let Err(error) = result {
        // Upgrading a pinned agent by name would also move it on.
        let agent = if record.pinned { "--all" } else { &record.slug };
        let remedy = error.hint().unwrap_or("correct that");
        let hint = format!("{remedy}, then run `agent upgrade {agent}`, which tries it again");
        effects.failure = Some(error.leaving("the files are in place").with_hint(hint));
    }
    (record, effects)
}

fn reload(context: &Context<'_>, record: &mut Record) -> Result<()> {
    if !record.reload_due {
        return Ok(());
    }
    let store = context.store;
    if let Some(reload) = store.config.reload_for(&record.slug) {
        context
            .progress
            .working_on(&format!("reloading {}", record.slug));
        let live = record.live(&store.homes);
        let path = live.to_string_lossy();
        let values = [("path", &*path), ("slug", &record.slug)];
        Invocation::new("the reload command", &reload.command, reload.timeout.0)
            .values(&values)
            .env(&reload.env)
            .run()?;
    }
    record.reload_due = false;
    store.ledger.update(record)
}
