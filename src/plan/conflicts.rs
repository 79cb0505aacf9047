//! An agent's open conflicts.
//!
//! An open conflict is between live and the release that was last reconciled, or what a rollback would have
//! restored. So settling one needs no source, and a newer target is never settled unseen.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::comparison::Comparison;
use super::rollback_conflicts::{self, StandingConflict, compare_backwards};
use crate::catalog::Session;
use crate::error::{Error, Result, did_you_mean};
use crate::merge::{Address, Change, Reason, TreeMerge, UserVerdict, UserVerdicts};
use crate::store::{ChangedFiles, Ledger, OpenConflict, Record, RollbackConflict, now};
use crate::tree::{Digest, Slug};
use crate::wording::PROGRAM;

/// An agent's open conflicts at one moment.
pub struct OpenConflicts {
    pub comparison: Comparison,
    /// One for each address, with its secrets masked.
    pub conflicts: Vec<Change>,
    /// Those that rollbacks left, the newest first. One waits unlisted while another conflict has its address.
    pub of_rollbacks: Vec<RollbackConflict>,
    /// For each listed conflict that a rollback left, what was undone.
    undone: BTreeMap<Address, ChangedFiles>,
}

impl OpenConflicts {
    /// Compares live with the release, and keeps the conflicts that still stand.
    pub fn find(session: &Session<'_>, record: &Record) -> Result<OpenConflicts> {
        OpenConflicts::of(session, Comparison::of_live(session, record)?)
    }

    /// The conflicts as they are now. They are merged for again only if the agent has changed since these were found.
    pub fn find_again(&self, session: &Session<'_>, record: &Record) -> Result<OpenConflicts> {
        let mut comparison = Comparison::of_live(session, record)?;
        let is_unchanged = *record == self.comparison.record
            && comparison.live.files.id() == self.comparison.live.files.id()
            && comparison.live.obstacles == self.comparison.live.obstacles
            // A rollback's conflict may be in a file that has not been looked at.
            && record.local.rollback_conflicts.is_empty();
        if !is_unchanged {
            return OpenConflicts::of(session, comparison);
        }
        comparison.options.held = self.comparison.options.held.clone();
        Ok(OpenConflicts {
            comparison,
            conflicts: self.conflicts.clone(),
            of_rollbacks: Vec::new(),
            undone: BTreeMap::new(),
        })
    }

    fn of(session: &Session<'_>, mut comparison: Comparison) -> Result<OpenConflicts> {
        let record = &comparison.record;
        let mut changes = Vec::new();
        // A doubt about an edit is a conflict although installed is the release.
        let reconciled = &record.reconciled;
        if reconciled.installed != reconciled.release || !reconciled.conflicts.is_empty() {
            changes = comparison.merge(&session.store.ledger)?.changes;
        }
        changes.retain(Change::is_conflict);
        let held = changes.iter().map(|it| (it.address.clone(), it.reason));
        comparison.options.held.extend(held);

        let mut listed: BTreeSet<Address> = changes.iter().map(|it| it.address.clone()).collect();
        let mut of_rollbacks = Vec::new();
        let mut undone = BTreeMap::new();
        for StandingConflict { change, recorded } in
            rollback_conflicts::standing(session, record, &comparison.options)?
        {
            if listed.insert(change.address.clone()) {
                undone.insert(change.address.clone(), recorded.undo);
                changes.push(change);
            }
            of_rollbacks.push(recorded);
        }
        Ok(OpenConflicts {
            conflicts: comparison.masked_changes(session, &changes),
            comparison,
            of_rollbacks,
            undone,
        })
    }

    /// The agent's slug.
    pub fn slug(&self) -> &Slug {
        &self.comparison.record.slug
    }

    /// Whether the conflict that is listed at an address is one that a rollback left.
    pub fn is_of_rollback(&self, address: &Address) -> bool {
        self.undone.contains_key(address)
    }

    /// Whether a rollback's conflict is the one that is listed at its address.
    pub fn lists(&self, conflict: &RollbackConflict) -> bool {
        self.undone.get(&conflict.open.address) == Some(&conflict.undo)
    }

    /// The conflicts at or inside the given addresses. The exact address of one selects that one alone.
    pub fn select(&self, addresses: &[Address]) -> Result<Vec<&Change>> {
        let open: BTreeSet<&Address> = self.conflicts.iter().map(|it| &it.address).collect();
        let mut selected = BTreeSet::new();
        for address in addresses {
            if !address.is_file() && open.contains(address) {
                selected.insert(address);
                continue;
            }
            // What lies inside a field sorts right after it, and what is in a folder among the names that start so.
            let following = open.range::<&Address, _>(address..).copied();
            let inside: Vec<&Address> = following
                .take_while(|other| {
                    address.covers(other)
                        || (address.is_file() && other.file.starts_with(&address.file))
                })
                .filter(|other| address.covers(other))
                .collect();
            if inside.is_empty() {
                return Err(self.none_at(address));
            }
            selected.extend(inside);
        }
        let conflicts = self.conflicts.iter();
        Ok(conflicts
            .filter(|it| selected.contains(&it.address))
            .collect())
    }

    fn none_at(&self, address: &Address) -> Error {
        let slug = self.slug();
        let known: Vec<String> = self.conflicts.iter().map(Change::address).collect();
        let near = did_you_mean(&address.to_string(), known.iter().map(String::as_str));
        let hint = near.unwrap_or_else(|| {
            format!("`{PROGRAM} conflicts {slug}` lists them; one that only `diff` shows is opened by `{PROGRAM} upgrade {slug}`")
        });
        Error::not_found(format!("`{slug}` has no open conflict at {address}")).with_hint(hint)
    }

    /// The merge that carries out these verdicts, and writes nothing else.
    pub fn settle(&self, session: &Session<'_>, verdicts: &UserVerdicts) -> Result<TreeMerge> {
        let mut by_undo: BTreeMap<Option<ChangedFiles>, UserVerdicts> = BTreeMap::new();
        for (address, verdict) in verdicts {
            let group = by_undo
                .entry(self.undone.get(address).copied())
                .or_default();
            group.insert(address.clone(), verdict.clone());
        }
        let on_release = by_undo.remove(&None).unwrap_or_default();
        let mut merge = self.comparison.settle(&session.store.ledger, &on_release)?;
        for (undo, verdicts) in by_undo {
            if let Some(undo) = undo {
                self.settle_rollback(session, undo, verdicts, &mut merge)?;
            }
        }
        Ok(merge)
    }

    /// Adds verdicts on the conflicts of one rollback to `merge`.
    fn settle_rollback(
        &self,
        session: &Session<'_>,
        undo: ChangedFiles,
        verdicts: UserVerdicts,
        merge: &mut TreeMerge,
    ) -> Result<()> {
        let with_passages = self.conflicts.iter().filter(|it| it.passages.is_some());
        let with_passages: BTreeSet<&Address> = with_passages.map(|it| &it.address).collect();
        // The undo's merge may no longer see a conflict there, so keeping or taking a whole value must not depend on one.
        let mut to_write = UserVerdicts::new();
        for (address, verdict) in verdicts {
            if verdict == UserVerdict::KeepLocal {
                merge.settled.push(address);
            } else if verdict == UserVerdict::TakeTarget && !with_passages.contains(&address) {
                to_write.insert(address, UserVerdict::Reset);
            } else {
                to_write.insert(address, verdict);
            }
        }
        let Comparison {
            record, options, ..
        } = &self.comparison;
        let comparison = compare_backwards(session, record, undo, options)?;
        let further = comparison.settle_after(&session.store.ledger, merge, &to_write)?;
        merge.follow_with(further);
        Ok(())
    }

    /// Each conflict's address, with the digest of its live value.
    pub fn marks(&self) -> HashMap<&Address, Option<Digest>> {
        let conflicts = self.conflicts.iter();
        conflicts.map(|it| (&it.address, it.live_mark)).collect()
    }

    /// Like [`Self::marks`], for the live values that an earlier command showed. Of a conflict that came
    /// with a project's lock, the value that git brought counts as seen.
    pub fn recorded_marks(&self) -> HashMap<&Address, Option<Digest>> {
        let mut marks = HashMap::new();
        let present = self.marks();
        let listed = self.of_rollbacks.iter().filter(|it| self.lists(it));
        let recorded = self.comparison.record.reconciled.conflicts.iter();
        for open in recorded.chain(listed.map(|it| &it.open)) {
            let mark = match present.get(&open.address) {
                Some(mark) if open.is_unseen => *mark,
                _ => open.live_mark,
            };
            marks.insert(&open.address, mark);
        }
        marks
    }

    /// The record without the conflicts that have closed.
    pub fn still_open(&self) -> Record {
        let (mut record, listed) = (self.comparison.record.clone(), self.marks());
        let conflicts = &mut record.reconciled.conflicts;
        conflicts
            .retain(|it| listed.contains_key(&it.address) && !self.is_of_rollback(&it.address));
        record.local.rollback_conflicts = self.of_rollbacks.clone();
        record
    }

    /// The record with every listed conflict noted as shown. Those that have closed stay on it, until a writer
    /// takes note of how.
    pub fn as_shown(&self) -> Record {
        let mut record = self.comparison.record.clone();
        let marks = self.marks();
        let mut with_release = self.conflicts.clone();
        with_release.retain(|change| !self.is_of_rollback(&change.address));
        let mut conflicts = to_record(&record, &with_release);
        record
            .reconciled
            .conflicts
            .retain(|it| !marks.contains_key(&it.address) || self.is_of_rollback(&it.address));
        conflicts.append(&mut record.reconciled.conflicts);
        record.reconciled.conflicts = conflicts;
        record.local.rollback_conflicts = self.of_rollbacks.clone();
        for conflict in &mut record.local.rollback_conflicts {
            if self.lists(conflict) {
                conflict.open.live_mark = marks[&conflict.open.address];
            }
        }
        record
    }
}

/// Records the release's value for each conflict that closed because live came to equal it.
pub fn closed_by_hand(ledger: &Ledger, with_release: &Comparison) -> Result<TreeMerge> {
    with_release.settle(ledger, &UserVerdicts::new())
}

/// The conflicts among `changes` as the ledger stores them, each as old as it is in `record`.
pub fn to_record(record: &Record, changes: &[Change]) -> Vec<OpenConflict> {
    let recorded = record.reconciled.conflicts.iter();
    let opened: HashMap<&Address, i64> = recorded.map(|it| (&it.address, it.since)).collect();
    let since = |change: &Change| opened.get(&change.address).copied().unwrap_or_else(now);
    let conflicts = changes.iter().filter(|change| change.is_conflict());
    conflicts.map(|it| open_conflict(it, since(it))).collect()
}

/// One conflict as the ledger stores it.
pub(super) fn open_conflict(change: &Change, since: i64) -> OpenConflict {
    OpenConflict {
        address: change.address.clone(),
        reason: change.reason,
        since,
        live_mark: change.live_mark,
        is_unseen: false,
    }
}

/// Where live has the field at an address. The two differ only for an item in conflict that live has replaced, which
/// is listed under its old name.
pub fn place_in_live(session: &Session<'_>, record: &Record, address: &Address) -> Result<Address> {
    let mut recorded = record.open_conflicts();
    if !recorded.any(|open| open.address == *address && open.reason == Reason::BothReplaced) {
        return Ok(address.clone());
    }
    let open = OpenConflicts::find(session, record)?;
    let conflict = open.conflicts.iter().find(|it| it.address == *address);
    Ok(conflict.map_or(address, Change::place_in_live).clone())
}
