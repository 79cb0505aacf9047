//! `cache list`, `verify` and `prune`.

use std::collections::HashMap;
use std::time::Duration;

use super::running::Mode;
use crate::error::Result;
use crate::plan::Context;
use crate::source::Source;
use crate::source::cache::Entry;
use crate::store::Record;

/// The entries of the cache, each with who uses it.
pub fn list(context: &Context<'_>) -> Result<Vec<Entry>> {
    let cache = &context.sources.cache;
    let mut users = users(context)?;
    for entry in cache.used_elsewhere(context.store.ledger.path()) {
        users
            .entry(entry)
            .or_insert_with(|| vec!["(another home)".to_owned()]);
    }
    let mut entries = cache.entries();
    for entry in &mut entries {
        entry.used_by = users.remove(&entry.name).unwrap_or_default();
    }
    Ok(entries)
}

/// Like [`list`], but reads every entry's files again to find damage.
pub fn verify(context: &Context<'_>) -> Result<Vec<Entry>> {
    let mut entries = list(context)?;
    for entry in &mut entries {
        entry.damage = context.sources.cache.damage(&entry.name);
    }
    Ok(entries)
}

/// Removes the damaged entries, which the next upgrade fetches again.
pub fn evict_damaged(context: &Context<'_>, entries: &[Entry]) -> Result<()> {
    for entry in entries.iter().filter(|entry| entry.damage.is_some()) {
        context.sources.cache.evict(&entry.name)?;
    }
    Ok(())
}

/// Removes the entries that nothing has used for a while, and returns them.
pub fn prune(
    context: &Context<'_>,
    older_than: Option<Duration>,
    mode: Mode,
) -> Result<Vec<Entry>> {
    let store = context.store;
    let grace = older_than.unwrap_or(store.config.cache.grace.0);
    let cache = &context.sources.cache;
    let pruned = cache.with_unused(
        store.ledger.path(),
        grace,
        || Ok(users(context)?.into_keys().collect()),
        |unused| match mode {
            Mode::Apply => cache.prune(unused, grace),
            Mode::DryRun => Ok(()),
        },
    )?;
    if mode == Mode::Apply {
        let mut directories = Vec::new();
        for record in store.records.all()? {
            directories.push(record.live(&store.homes).display().to_string());
            directories.push(record.origin().address.to_string());
        }
        store.scratch.keep_only_stamps_of(directories.into_iter());
    }
    Ok(pruned)
}

/// For each entry in use, the agents that use it: for modules, for includes, or as their own source.
fn users(context: &Context<'_>) -> Result<HashMap<String, Vec<String>>> {
    let ledger = &context.store.ledger;
    let mut users: HashMap<String, Vec<String>> = HashMap::new();
    let unfinished = ledger
        .journals()?
        .into_iter()
        .filter_map(|journal| journal.after);
    for record in unfinished.chain(context.store.records.all()?) {
        let mut entries = record.cache_entries();
        entries.extend(own_entry(context, &record));
        for entry in entries {
            users
                .entry(entry)
                .or_default()
                .push(record.slug.to_string());
        }
    }
    for location in ledger.registrations()? {
        if let Ok(index) = Source::parse(&location)
            && let Some(resolved) = context.sources.last_resolved(&index)
            && let Some(entry) = resolved.whole_entry()
        {
            users.insert(entry, vec!["(registry)".to_owned()]);
        }
    }
    Ok(users)
}

/// The entry that holds an agent's own bundle.
fn own_entry(context: &Context<'_>, record: &Record) -> Option<String> {
    let revision = record.origin().revision.as_ref()?;
    let source = Source::parse(&record.origin().address).ok()?;
    context.sources.entry_of(&source.at(revision).ok()?)
}
