//! What follows a change once its files are in place: modules are activated, the runtimes
//! get what they lack, and they are reloaded.

use super::outcome::Effects;
use super::runtimes;
use crate::error::Result;
use crate::plan::Context;
use crate::plan::modules::{self, ModuleState};
use crate::runtime::command::Invocation;
use crate::store::Record;

/// Does whatever is still due for an agent. A failure goes in the effects, and the step stays due.
pub(super) fn run(
    context: &Context<'_>,
    mut record: Record,
    mut effects: Effects,
) -> (Record, Effects) {
    let result = activate(context, &mut record, &mut effects)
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

/// Activates every module that needs it, and returns the first failure.
fn activate(context: &Context<'_>, record: &mut Record, effects: &mut Effects) -> Result<()> {
    if context.settings.no_modules {
        return Ok(());
    }
    let store = context.store;
    let settings = &store.config.modules;
    let mut result = Ok(());
    for index in 0..record.modules.len() {
        let module = &record.modules[index];
        if modules::state(context, record, module) != ModuleState::Inactive {
            continue;
        }
        context
            .progress
            .working_on(&format!("activating {}", module.id));
        let files = modules::files_of(&store.homes, record, module);
        let path = files.to_string_lossy();
        let values = [("path", &*path), ("id", &module.id), ("slug", &record.slug)];
        let what = format!("activating module `{}`", module.id);
        let invocation = Invocation::new(&what, &settings.activate, settings.timeout.0);
        if let Err(error) = invocation.values(&values).env(&settings.env).run() {
            result = result.and(Err(error));
            continue;
        }
        record.modules[index].activated = Some(modules::activation_key(context, module, &files));
        record.reload_due = store.config.reload_for(&record.slug).is_some();
        effects.changed = true;
        store.ledger.update(record)?;
    }
    result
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
