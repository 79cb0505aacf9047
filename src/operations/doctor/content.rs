//! Checks stored content against its digests, in the ledger and in the cache.

use std::collections::{BTreeSet, HashSet};

use super::problem::{Problem, RepairMode};
use crate::bundle;
use crate::catalog::{Session, fetch, lookup};
use crate::error::Result;
use crate::operations::cache;
use crate::store::{Ledger, Record};
use crate::tree::{Digest, Listing};
use crate::wording::{PROGRAM, counted, shell_word};

pub(super) fn cache_problems(session: &Session<'_>, mode: RepairMode) -> Result<Vec<Problem>> {
    let entries = cache::verify(session)?;
    let remedy = match mode {
        RepairMode::Report => format!("{PROGRAM} cache verify --repair && {PROGRAM} upgrade --all"),
        RepairMode::Repair => {
            cache::evict_damaged(session, &entries)?;
            format!("{PROGRAM} upgrade --all")
        }
    };
    let mut problems = Vec::new();
    for entry in &entries {
        if let Some(damage) = &entry.damage {
            let what = format!("the cached copy of {} is damaged: {damage}", entry.source);
            problems.push(Problem::new(what, &remedy).after(mode));
        }
    }
    Ok(problems)
}

/// Checks that all that an agent or its history refers to is stored soundly.
pub(super) fn ledger_problems(
    session: &Session<'_>,
    records: &[Record],
    mode: RepairMode,
) -> Result<Vec<Problem>> {
    let ledger = &session.store.ledger;
    let (mut sound, damaged) = ledger.verify_content()?;
    if mode == RepairMode::Repair && !damaged.is_empty() {
        ledger.discard(&damaged)?;
    }
    let mut problems = Vec::new();
    for record in records {
        let tie = ledger.agent_row(&record.slug)?.and_then(|row| row.tie);
        let ids = record.listings(tie.as_ref());
        let lost = count_lost(ledger, ids.clone(), &sound);
        if lost == 0 {
            continue;
        }
        let what = format!(
            "the ledger's copy of {} of `{}` is lost or damaged",
            counted(lost, "file"),
            record.slug
        );
        let mut problem = Problem::new(what, remedy_for_loss(session, record, mode));
        if mode == RepairMode::Repair {
            restore(session, record, &ids, &mut sound)?;
            problem.repaired = count_lost(ledger, ids, &sound) == 0;
        }
        problems.push(problem);
    }
    problems.extend(history_problems(ledger, &sound, mode)?);
    Ok(problems)
}

fn remedy_for_loss(session: &Session<'_>, record: &Record, mode: RepairMode) -> String {
    let slug = &record.slug;
    let source = shell_word(record.origin().key().unwrap_or(&record.origin().address));
    let live = shell_word(&record.live(&session.store.homes).to_string_lossy());
    let again = format!(
        "track it afresh, which writes no live file:\n  {PROGRAM} uninstall {slug} --keep-files\n  {PROGRAM} adopt {source} --into {live} --slug {slug}"
    );
    match mode {
        RepairMode::Repair => again,
        RepairMode::Report => {
            format!(
                "`{PROGRAM} doctor --repair` restores what live or the bundle still has. For the rest, {again}"
            )
        }
    }
}

/// For each agent, the latest operation whose content is damaged.
fn history_problems(
    ledger: &Ledger,
    sound: &HashSet<Digest>,
    mode: RepairMode,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    let mut reported = BTreeSet::new();
    for (slug, entry) in ledger.all_history()?.into_iter().rev() {
        if reported.contains(&slug) || count_lost(ledger, entry.listings(), sound) == 0 {
            continue;
        }
        if mode == RepairMode::Repair {
            ledger.forget_history(&slug, entry.id)?;
        }
        let what = format!(
            "operation {} of `{slug}` and those before it cannot be rolled back: their content is damaged",
            entry.id
        );
        problems.push(
            Problem::new(
                what,
                format!("`{PROGRAM} doctor --repair` drops them from the history"),
            )
            .after(mode),
        );
        reported.insert(slug);
    }
    Ok(problems)
}

/// How many of these listings, and of the files in them, are not stored soundly.
fn count_lost(
    ledger: &Ledger,
    listings: impl IntoIterator<Item = Digest>,
    sound: &HashSet<Digest>,
) -> usize {
    let mut needed = HashSet::new();
    for id in listings {
        match ledger.listing(id) {
            Ok(listing) => needed.extend(listing.files().iter().map(|(_, state)| state.digest)),
            Err(_) => needed.extend([id]),
        }
    }
    // Another process may have stored some since the check began.
    let unverified = needed.difference(sound);
    unverified
        .filter(|digest| ledger.stream(**digest, |_| Ok(())).is_err())
        .count()
}

/// Stores again what the bundle or live still has with the same digest.
fn restore(
    session: &Session<'_>,
    record: &Record,
    ids: &[Digest],
    sound: &mut HashSet<Digest>,
) -> Result<()> {
    let ledger = &session.store.ledger;
    let mut roots = Vec::new();
    if let Ok(request) = lookup::usual_request(session, record)
        && let Ok(fetched) = fetch::bundle(session, &request)
        && let source = &fetched.provenance.source
        && let Ok(snapshot) = session
            .sources
            .named_for(record.identity(), source, fetched.snapshot)
    {
        if ids.contains(&snapshot.listing.id()) {
            ledger.restore([snapshot.listing.encode()].into_iter())?;
        }
        roots.push(snapshot.root);
    }
    roots.push(record.root(&session.store.homes));

    let listings: Vec<Listing> = ids.iter().flat_map(|id| ledger.listing(*id)).collect();
    let lost = listings
        .iter()
        .flat_map(Listing::files)
        .filter(|(_, state)| !sound.contains(&state.digest));
    let found = lost.filter_map(|(path, state)| {
        roots
            .iter()
            .find_map(|root| bundle::read_file(&root.join(path), state).ok())
    });
    let restored = ledger.restore(found)?;
    sound.extend(restored);
    Ok(())
}
