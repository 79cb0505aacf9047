//! `cache list`, `verify` and `prune`.

use std::collections::HashMap;
use std::time::Duration;

use super::running::RunMode;
use crate::catalog::Session;
use crate::error::Result;
use crate::source::Source;
use crate::source::cache::CacheEntry;
use crate::store::Record;

/// The entries of the cache, each with who uses it.
pub fn list(session: &Session<'_>) -> Result<Vec<CacheEntry>> {
    let cache = &session.sources.cache;
    let mut users = users(session)?;
    for entry in cache.used_elsewhere(session.store.ledger.path()) {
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
pub fn verify(session: &Session<'_>) -> Result<Vec<CacheEntry>> {
    let mut entries = list(session)?;
    for entry in &mut entries {
        entry.damage = session.sources.cache.damage(&entry.name);
    }
    Ok(entries)
}

/// Removes the damaged entries, which the next upgrade fetches again.
pub fn evict_damaged(session: &Session<'_>, entries: &[CacheEntry]) -> Result<()> {
    for entry in entries.iter().filter(|entry| entry.damage.is_some()) {
        session.sources.cache.evict(&entry.name)?;
    }
    Ok(())
}

/// Removes the entries that nothing has used for a while, and returns them.
pub fn prune(
    session: &Session<'_>,
    older_than: Option<Duration>,
    mode: RunMode,
) -> Result<Vec<CacheEntry>> {
    let store = session.store;
    let grace = older_than.unwrap_or(store.config.cache.grace.0);
    let cache = &session.sources.cache;
    let pruned = cache.with_unused(
        store.ledger.path(),
        grace,
        || Ok(users(session)?.into_keys().collect()),
        |unused| match mode {
            RunMode::Apply => cache.prune(unused, grace),
            RunMode::DryRun => Ok(()),
        },
    )?;
    if mode == RunMode::Apply {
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
fn users(session: &Session<'_>) -> Result<HashMap<String, Vec<String>>> {
    let ledger = &session.store.ledger;
    let mut users: HashMap<String, Vec<String>> = HashMap::new();
    let unfinished = ledger
        .journals()?
        .into_iter()
        .filter_map(|journal| journal.after);
    for record in unfinished.chain(session.store.records.all()?) {
        let mut entries = record.cache_entries();
        entries.extend(own_entry(session, &record));
        for entry in entries {
            users
                .entry(entry)
                .or_default()
                .push(record.slug.to_string());
        }
    }
    for location in ledger.registrations()? {
        if let Ok(index) = Source::parse(&location)
            && let Some(resolved) = session.sources.last_resolved(&index)
            && let Some(entry) = resolved.whole_entry()
        {
            users.insert(entry, vec!["(registry)".to_owned()]);
        }
    }
    Ok(users)
}

/// The entry that holds an agent's own bundle.
fn own_entry(session: &Session<'_>, record: &Record) -> Option<String> {
    let revision = record.origin().revision.as_ref()?;
    let source = Source::parse(&record.origin().address).ok()?;
    session.sources.entry_of(&source.at(revision).ok()?)
}
