//! Applies a plan, with its agent's lock held. A pull makes no plan, and commits in `mirroring.rs`.

use std::collections::BTreeSet;
use std::path::Path;

use super::locking::left_alone;
use super::outcome::Effects;
use super::overrides;
use super::{activation, aftercare, runtimes};
use crate::error::Result;
use crate::live::{self, Links};
use crate::plan::{Context, Plan};
use crate::store::durable::{self, Privacy};
use crate::store::{Gates, Homes, Operation, Record};
use crate::tree::Slug;

/// A plan that has been applied.
pub(super) struct Applied {
    /// The agent as it is now; none if it is no longer installed.
    pub record: Option<Record>,
    pub effects: Effects,
}

/// Commits a plan, then runs what the operator has asked to be run after a change.
pub(super) fn apply(context: &Context<'_>, plan: &Plan) -> Result<Applied> {
    let slug = plan.slug();
    let writes = !plan.merge.writes.is_empty() || plan.modules.links == Links::Renew;
    // What an adoption writes is only our own copy of what already runs.
    let mut effects = Effects {
        changed: writes && plan.operation != Operation::Adopt,
        files: plan.files(),
        summary: Some(plan.summary.clone()),
        ..Effects::default()
    };
    let mut transaction = plan.transaction();
    if let Some(after) = &mut transaction.after {
        note_what_is_due(context, after, plan.operation, &effects);
    }
    if let Some(after) = &plan.after {
        create_parent(&context.store.homes, after, &plan.comparison.root)?;
    } else if let Some(before) = &plan.before {
        runtimes::release_modules(context, before)?;
    }

    // Until the commit is over, a prune in another process must spare both the old and the new modules.
    let old_entries = cache_entries(plan.before.as_ref());
    let new_entries = cache_entries(plan.after.as_ref());
    declare_use(context, slug, &old_entries | &new_entries);
    overrides::before_operation(context, plan)?;
    let finished = live::commit(context.store, &transaction)?;
    for entry in old_entries.difference(&new_entries) {
        context.sources.cache.touch(entry);
    }
    declare_use(context, slug, new_entries);

    effects.warnings = finished.left.iter().map(|path| left_alone(path)).collect();
    effects.unwritten = finished.left;
    let Some(record) = finished.record else {
        let failure = activation::deactivate_all(context, slug).err();
        return Ok(Applied {
            record: None,
            effects: Effects { failure, ..effects },
        });
    };
    let (record, effects) = aftercare::run(context, record, effects);
    Ok(Applied {
        record: Some(record),
        effects,
    })
}

/// The commit itself records the reload and the health check, so that a crash cannot skip them.
fn note_what_is_due(
    context: &Context<'_>,
    after: &mut Record,
    operation: Operation,
    effects: &Effects,
) {
    let config = &context.store.config;
    let has_reload = config.reload_for(&after.slug).is_some();
    after.reload_due = has_reload && (after.reload_due || effects.changed);
    if operation != Operation::Upgrade {
        return;
    }
    let has_health = config.health_for(&after.slug).is_some();
    after.gates = Gates {
        held: None,
        // A release stays rejected while others come and go.
        rejected: after.gates.rejected.filter(|it| it.files != after.release),
        health_due: has_health && (after.gates.health_due || effects.changed),
    };
}

/// Saves the record, renews the module links if asked, and runs the aftercare. It adds no history.
pub(super) fn mend(
    context: &Context<'_>,
    before: &Record,
    mut after: Record,
    links: Links,
) -> Result<(Record, Effects)> {
    let store = context.store;
    let changed = links == Links::Renew;
    after.reload_due |= changed && store.config.reload_for(&after.slug).is_some();
    if after != *before {
        store.ledger.update(&after)?;
    }
    if changed {
        live::relink(&store.homes, &after.slug, Some(&after))?;
    }
    let entries = after.cache_entries();
    if !entries.is_empty() {
        declare_use(context, &after.slug, entries);
    }
    let effects = Effects {
        changed,
        ..Effects::default()
    };
    Ok(aftercare::run(context, after, effects))
}

/// Makes the folder in which an agent's live directory is about to appear.
fn create_parent(homes: &Homes, record: &Record, root: &Path) -> Result<()> {
    let Some(parent) = root.parent() else {
        return Ok(());
    };
    let privacy = match record.into {
        Some(_) => Privacy::Usual,
        None => homes.privacy_of_agents(),
    };
    durable::create_folders(parent, privacy)
}

fn cache_entries(record: Option<&Record>) -> BTreeSet<String> {
    record.map(Record::cache_entries).unwrap_or_default()
}

fn declare_use(context: &Context<'_>, slug: &Slug, entries: BTreeSet<String>) {
    let ledger = context.store.ledger.path();
    context
        .sources
        .cache
        .declare_use(ledger, slug, entries.into_iter().collect());
}
