//! Keeps the ledger's notes on overrides up to date, and tells when another program has undone some.
//!
//! The notes are a safety net and no part of an agent's state, so failing to keep them fails nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::LockedAgent;
use crate::bundle;
use crate::catalog::Session;
use crate::error::Result;
use crate::live::Commit;
use crate::merge::{Address, Class, Reason, TreeMerge};
use crate::plan::{Comparison, UpgradePlan, vanished};
use crate::store::{NoteChange, Operation, OverriddenFile, Record, SeenContent, SeenFile};
use crate::tree::{BundlePath, Slug};

/// The most bytes of one agent's overridden files and their bases that are kept.
const MOST_BYTES: u64 = 32 << 20;
/// A warning names this many addresses.
const MOST_NAMED: usize = 3;

/// An agent's notes, set against what a plan found in live.
#[derive(Default)]
pub struct OverrideNotes {
    seen: Vec<SeenFile>,
    /// The files that have lost overrides.
    losing: BTreeSet<BundlePath>,
    vanished: Vec<Address>,
}

impl OverrideNotes {
    /// Reads the notes. This must come before anything is written to live.
    pub fn read(session: &Session<'_>, comparison: &Comparison) -> OverrideNotes {
        let ledger = &session.store.ledger;
        let seen = ledger
            .seen_overrides(&comparison.record.slug)
            .unwrap_or_default();
        let mut reported = seen.clone();
        reported.retain(|file| !file.is_dismissed);
        let mut notes = OverrideNotes {
            seen,
            ..OverrideNotes::default()
        };
        for loss in vanished::losses(ledger, comparison, &reported).unwrap_or_default() {
            if !loss.vanished.is_empty() {
                notes.losing.insert(loss.path);
                notes.vanished.extend(loss.vanished);
            }
        }
        notes
    }

    /// What to tell the operator, if overrides have vanished.
    pub fn warning(&self, slug: &Slug) -> Option<String> {
        if self.vanished.is_empty() {
            return None;
        }
        Some(format!(
            "your overrides of {} are gone, and no `agent` command removed them; \
             `agent restore {slug}` merges them back",
            named(&self.vanished)
        ))
    }

    /// Notes the overrides that `merge` found. The note of a file that has lost some stays as it is.
    pub fn after_looking(&self, session: &Session<'_>, comparison: &Comparison, merge: &TreeMerge) {
        let mut current = overridden(merge, |path| OverriddenFile {
            base: comparison.installed().get(path),
            edited: comparison.live.files.get(path),
        });
        current.retain(|path, _| !self.losing.contains(path));
        let changes = self.changes(session, comparison, current, |_| None);
        session
            .store
            .ledger
            .change_notes_if_free(&comparison.record.slug, &changes);
    }

    /// Notes the overrides that an upgrade has left, and dismisses those that were lost before it.
    pub fn after_upgrade(&self, session: &Session<'_>, plan: &UpgradePlan) {
        let comparison = &plan.comparison;

        let current = overridden(&plan.merge, |path| OverriddenFile {
            base: match plan.merge.recorded.get(path) {
                Some(state) => *state,
                None => comparison.installed().get(path),
            },
            edited: match plan.merge.writes.get(path) {
                Some(write) => write.after,
                None => comparison.live.files.get(path),
            },
        });
        let changes = self.changes(session, comparison, current, |path| {
            Some(NoteChange::Dismiss(path))
        });
        session
            .store
            .ledger
            .change_notes_if_free(plan.slug(), &changes);
    }

    /// What it takes for the notes to be `current`. `on_loss` says what becomes of one whose file has lost overrides.
    fn changes(
        &self,
        session: &Session<'_>,
        comparison: &Comparison,
        mut current: BTreeMap<BundlePath, OverriddenFile>,
        on_loss: fn(BundlePath) -> Option<NoteChange>,
    ) -> Vec<NoteChange> {
        if session.store.homes.project().is_some() {
            // There git keeps the overrides, and takes them away with every change of branch.
            return Vec::new();
        }
        let mut changes = Vec::new();
        for file in &self.seen {
            let path = file.path.clone();
            match current.get(&path) {
                Some(states) if *states == file.states => {
                    current.remove(&path);
                    if file.is_dismissed {
                        changes.push(NoteChange::Renew(path));
                    }
                }
                Some(_) => {}
                None if self.losing.contains(&path) => changes.extend(on_loss(path)),
                None if file.is_dismissed => {}
                None => changes.push(NoteChange::Forget(path)),
            }
        }
        for (path, states) in current {
            if let Ok(content) = content(session, comparison, &path, states) {
                changes.push(NoteChange::Keep(path, states, content));
            }
        }
        changes
    }
}

/// The files in which a merge found something of the operator's, as far as there is room for them.
fn overridden(
    merge: &TreeMerge,
    states_of: impl Fn(&str) -> OverriddenFile,
) -> BTreeMap<BundlePath, OverriddenFile> {
    let mut files = BTreeMap::new();
    let mut room = MOST_BYTES;
    for change in &merge.changes {
        let path = change.address.file.as_str();
        let is_operators = change.class != Class::CleanApply || change.reason == Reason::Merged;
        if !is_operators || files.contains_key(path) {
            continue;
        }
        let states = states_of(path);
        let present = [states.base, states.edited].into_iter().flatten();
        let size: u64 = present.clone().map(|state| state.size).sum();
        if states.base != states.edited
            && size <= room
            && !present.clone().any(|state| state.is_link())
            && let Ok(path) = BundlePath::existing(path)
        {
            room -= size;
            files.insert(path, states);
        }
    }
    files
}

fn content(
    session: &Session<'_>,
    comparison: &Comparison,
    path: &str,
    states: OverriddenFile,
) -> Result<SeenContent> {
    let base = states
        .base
        .map(|state| session.store.ledger.content(state.digest));
    let edited = states
        .edited
        .map(|state| bundle::read_file(&comparison.root.join(path), &state));
    Ok(SeenContent {
        base: base.transpose()?,
        edited: edited.transpose()?,
    })
}

/// Notes an agent's overrides with no look at its bundle.
pub fn note(session: &Session<'_>, record: &Record) -> Result<()> {
    let comparison = Comparison::of_live(session, record)?;
    let merge = comparison.merge(&session.store.ledger)?;
    OverrideNotes::read(session, &comparison).after_looking(session, &comparison, &merge);
    Ok(())
}

/// What an operation is about to do to overrides is no loss to report. An upgrade keeps its own notes.
pub(super) fn before_commit(agent: &LockedAgent<'_>, commit: &Commit<'_>) -> Result<()> {
    let operation = commit.operation;
    let keeps_notes = match operation {
        Operation::Upgrade | Operation::Refresh => true,
        // An agent that follows its installer to a new folder has left its edits in the old one.
        Operation::Adopt => agent.current().is_some(),
        _ => operation.is_placement(),
    };
    if keeps_notes {
        return Ok(());
    }
    let ledger = &agent.session.store.ledger;
    let starts_afresh = matches!(operation, Operation::Install | Operation::Purge);
    let mut changes = Vec::new();
    for file in ledger.seen_overrides(&agent.slug).unwrap_or_default() {
        let write = commit.merge.writes.get(&file.path);
        if starts_afresh || write.is_some_and(|write| write.before == file.states.edited) {
            changes.push(NoteChange::Forget(file.path));
        } else if !file.is_dismissed {
            changes.push(NoteChange::Dismiss(file.path));
        }
    }
    ledger.change_notes(&agent.slug, &changes)
}

/// The first few addresses, and how many more there are.
pub fn named(addresses: &[Address]) -> String {
    let first: Vec<String> = addresses
        .iter()
        .take(MOST_NAMED)
        .map(Address::to_string)
        .collect();
    match addresses.len() - first.len() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}
