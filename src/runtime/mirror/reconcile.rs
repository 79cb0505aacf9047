//! Works out, from a pull, what was edited in the runtime and what of a push has arrived there.
//!
//! It compares the mirror with the mirror at the last [`SyncPoint`], and a pull with the pull at that
//! point. Nothing here writes.

use std::collections::BTreeMap;

use super::pull::PullResult;
use super::rules::{only_at, with_rules};
use super::sides::Mirror;
use crate::error::Result;
use crate::merge::policy::Handling;
use crate::merge::{Address, Change, Class, MergeOptions, Reason};
use crate::store::SyncPoint;
use crate::tree::{BundlePath, Listing, Sides};

/// When a pull was made, which says what a difference in it means.
#[derive(Clone, Copy, PartialEq)]
pub enum PullTime {
    /// Right after a push that succeeded. What was pushed and is not shown has not arrived.
    AfterPush,
    /// Right after a push that failed, and may have stopped half way.
    AfterFailedPush,
    /// The first pull since a push that a crash or an outage left unchecked.
    AfterOpenPush,
    /// Whatever differs from the last pull is an edit of the operator's.
    AnyOther,
}

impl PullTime {
    fn is_right_after_push(self) -> bool {
        matches!(self, PullTime::AfterPush | PullTime::AfterFailedPush)
    }
}

/// What a pull means for a mirror.
pub struct PullMerge {
    /// What our directory should hold: its files, with the edits made in the runtime.
    pub files: Listing,
    /// The mirror's side of the new sync point. It lacks what has still to be pushed.
    pub synced_files: Listing,
    /// The fields that were edited in the runtime while a change of ours was on its way to them.
    pub clashes: Vec<Address>,
    /// The changes of ours that the pull does not show.
    pub missing: Vec<Address>,
    /// Those of them that are files which the runtime had. A push that stops half way and a deletion look alike.
    pub lost: Vec<Address>,
    /// The other fields that changed around a push. They are taken as edits, though the push may have done that.
    overtaken: Vec<Address>,
}

/// What changed in the runtime around a push, apart from what was pushed.
#[derive(Default)]
struct SideEffects {
    /// The files that a push which stopped half way has lost, and the next one must store again.
    damage: Vec<Address>,
    /// What an export adds and each push renews, such as a row's revision.
    noise: Vec<Address>,
    overtaken: Vec<Address>,
}

impl Mirror<'_> {
    /// Classifies a pull that follows no push of this run.
    pub fn pull_time(&self) -> PullTime {
        if self.is_push_open {
            PullTime::AfterOpenPush
        } else {
            PullTime::AnyOther
        }
    }

    /// What an accepted pull means. A value that is neither the earlier one nor ours is somebody's edit.
    pub fn reconcile(&self, pull: &PullResult, pull_time: PullTime) -> Result<PullMerge> {
        let pulled = pull.listing();
        let pending = self.pending_changes(pulled)?;
        let effects = self.side_effects(pull, &pending.all, pull_time)?;
        let not_edited = [&effects.noise[..], &effects.damage, &pull.notes.displaced].concat();

        // Where our change has not arrived, an edit was made to the earlier value. Where it has, to ours.
        let options = with_rules(&self.reported, Handling::Ignore, &pending.all);
        let options = with_rules(&options, Handling::ThreeWay, &pending.missing);
        let options = with_rules(&options, Handling::Ignore, &not_edited);
        let (files, mut clashes) = self.with_edits(&self.files, pulled, &options)?;
        let mut later_edits = self.edits_since_arrival(&pending, pulled)?;
        later_edits.retain(|address| !overlaps_any(address, &not_edited));
        let files = self.with_values_at(&files, &later_edits, pulled)?;
        clashes.retain(|address| overlaps_any(address, &pending.all));

        let mut missing = pending.missing;
        missing.retain(|address| !overlaps_any(address, &clashes));
        missing.extend_from_slice(&effects.damage);
        missing.retain(|address| !self.is_ignored(address));
        let mut synced_files = match pull_time {
            PullTime::AnyOther if self.is_delivered() => files.clone(),
            PullTime::AnyOther => {
                let (edited, _) = self.with_edits(&self.synced_files, pulled, &options)?;
                self.without_added_files(&edited)
            }
            _ => self.without_missing(&files, &missing, pulled)?,
        };
        // A file that holds another agent's text is pushed again whole.
        let displaced = self.displaced(pull)?;
        synced_files = synced_files.filtered(|path, _| displaced.iter().all(|it| it.file != path));
        let unconfirmed = self.unconfirmed(pull, pull_time)?;
        synced_files = self.without(&synced_files, &unconfirmed, &self.synced_files)?;
        for address in displaced.into_iter().chain(unconfirmed) {
            missing.retain(|other| !address.covers(other));
            missing.push(address);
        }
        Ok(PullMerge {
            files,
            synced_files,
            clashes,
            missing,
            lost: effects.damage,
            overtaken: effects.overtaken,
        })
    }

    fn side_effects(
        &self,
        pull: &PullResult,
        pending: &[Address],
        pull_time: PullTime,
    ) -> Result<SideEffects> {
        let (mut effects, pulled) = (SideEffects::default(), pull.listing());
        if pull_time == PullTime::AnyOther {
            return Ok(effects);
        }
        let has_content = |files: &Listing, path| files.get(path).is_some_and(|it| it.size > 0);
        for path in self.files.paths() {
            let is_lost = has_content(&self.synced_pull, path) && !has_content(pulled, path);
            if is_lost && pull_time != PullTime::AfterPush && has_content(&self.files, path) {
                effects.damage.push(Address::of_file(path));
            }
        }
        let listings = Sides {
            installed: &self.synced_pull,
            live: &self.files,
            target: pulled,
        };
        let options = with_rules(&self.reported, Handling::Ignore, pending);
        let options = with_rules(&options, Handling::Ignore, &effects.damage);
        let written = pull.notes.written.as_ref();
        for change in self.trees.merge(listings, &options)?.changes {
            let file = &change.address.file;
            let is_runtimes = matches!(change.class, Class::CleanApply | Class::Conflict);
            if !is_runtimes || !is_substantial(&change) {
                continue;
            }
            let is_in_mirror = match change.address.is_file() {
                true => self.files.get(file).is_some(),
                false => change.live.is_some(),
            };
            if is_in_mirror && written.is_none() {
                effects.overtaken.push(change.address);
            } else if !is_in_mirror
                && change.is_conflict()
                && pull_time.is_right_after_push()
                && written.is_none_or(|files| files.contains(file))
            {
                effects.noise.push(change.address);
            }
        }
        Ok(effects)
    }

    /// Those of the fields that changed around a push at which the push may be to blame.
    ///
    /// It can lose a file, or put the bundle's value back. Any other value is somebody's edit.
    pub fn perhaps_broken(&self, merged: &PullMerge, installed: &Listing) -> Result<Vec<Address>> {
        let mut suspects = merged.overtaken.clone();
        if !suspects.is_empty() {
            let overrides = self.differences(installed, &merged.files)?;
            let is_lost = |file: &str| merged.files.get(file).is_none_or(|it| it.size == 0);
            suspects.retain(|it| is_lost(&it.file) || !overlaps_any(it, &overrides));
        }
        Ok(suspects)
    }

    /// `files` with the runtime's edits merged in, and the conflicts, which the runtime wins.
    fn with_edits(
        &self,
        files: &Listing,
        pulled: &Listing,
        options: &MergeOptions,
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.synced_pull,
            live: files,
            target: pulled,
        };
        let merged = self.trees.merge(listings, options)?;
        let conflicts = merged.conflicts();
        if conflicts.is_empty() {
            return Ok((merged.listing, conflicts));
        }
        let forced = self.trees.merge(
            listings,
            &with_rules(options, Handling::TakeTarget, &conflicts),
        )?;
        // Where even that cannot be written, the runtime's file is taken whole.
        let mut whole = BTreeMap::new();
        for Address { file, .. } in forced.conflicts() {
            whole.insert(BundlePath::existing(file.as_str())?, pulled.get(&file));
        }
        Ok((forced.listing.with(&whole), conflicts))
    }

    /// `files`, but with the values of `other` at these addresses.
    fn with_values_at(&self, files: &Listing, at: &[Address], other: &Listing) -> Result<Listing> {
        if at.is_empty() {
            return Ok(files.clone());
        }
        let listings = Sides {
            installed: files,
            live: files,
            target: other,
        };
        let merged = self.trees.merge(listings, &only_at(&self.options, at))?;
        Ok(merged.listing)
    }

    /// `files`, but with the runtime's values where ours have not arrived.
    ///
    /// One that has not changed there is taken as the mirror had it, without what an export adds.
    fn without_missing(
        &self,
        files: &Listing,
        missing: &[Address],
        pulled: &Listing,
    ) -> Result<Listing> {
        if missing.is_empty() {
            return Ok(files.clone());
        }
        let moved = self.differences(&self.synced_pull, pulled)?;
        let is_moved = |it: &Address| overlaps_any(it, &moved) || pulled.get(&it.file).is_none();
        let (changed, unchanged): (Vec<_>, Vec<_>) = missing.iter().cloned().partition(is_moved);
        self.without(
            &self.without(files, &changed, pulled)?,
            &unchanged,
            &self.synced_files,
        )
    }

    /// Like [`Self::with_values_at`], for fields that are still to be pushed. One that cannot be singled out leaves its
    /// whole file to be pushed.
    fn without(&self, files: &Listing, missing: &[Address], other: &Listing) -> Result<Listing> {
        self.with_values_or_files_at(files, missing, other, &self.synced_files)
    }

    /// Like [`Self::with_values_at`]. Where a field cannot be singled out, its whole file is taken from `fallback`.
    pub(super) fn with_values_or_files_at(
        &self,
        files: &Listing,
        at: &[Address],
        other: &Listing,
        fallback: &Listing,
    ) -> Result<Listing> {
        let changed = self.with_values_at(files, at, other)?;
        let mut whole = BTreeMap::new();
        for Address { file, .. } in at {
            if changed.get(file) == files.get(file) {
                whole.insert(BundlePath::existing(file.as_str())?, fallback.get(file));
            }
        }
        Ok(changed.with(&whole))
    }

    /// A file that we added is pushed whole until a pull after a push has shown it.
    fn without_added_files(&self, synced: &Listing) -> Listing {
        synced.filtered(|path, _| {
            self.synced_files.get(path).is_some() || self.files.get(path).is_none()
        })
    }

    /// Installed, taken back to the sync point at the clashes, so that the next merge finds each a
    /// conflict. Also gives the clashes whose lost value was not the bundle's, but the operator's own.
    pub fn reopen(
        &self,
        installed: &Listing,
        clashes: &[Address],
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.files,
            live: installed,
            target: &self.synced_files,
        };
        let merged = self
            .trees
            .merge(listings, &only_at(&self.options, clashes))?;
        let is_clean = |change: &&Change| change.class == Class::CleanApply;
        let from_bundle = addresses(merged.changes.iter().filter(is_clean));
        let mut own = clashes.to_vec();
        own.retain(|address| !overlaps_any(address, &from_bundle));
        Ok((merged.listing, own))
    }

    /// Whether `merged` would change the mirror or the stored sync point.
    pub fn is_changed_by(&self, merged: &PullMerge, pull: &PullResult) -> bool {
        self.is_push_open
            || pull.notes.is_off != self.is_off
            || merged.files != self.files
            || merged.synced_files != self.synced_files
    }

    /// The fields at which a pull differs from a release, apart from what it does not carry.
    pub fn differences(&self, release: &Listing, pulled: &Listing) -> Result<Vec<Address>> {
        let changes = self.trees.changes(release, pulled, &self.reported)?;
        Ok(substantial(&changes))
    }
}

impl PullMerge {
    /// The sync point that this leads to, once both listings are stored.
    pub fn sync_point(&self, pull: &PullResult) -> SyncPoint {
        SyncPoint {
            mirrored: self.synced_files.id(),
            pulled: pull.listing().id(),
            is_push_open: false,
            is_off: pull.notes.is_off,
        }
    }
}

/// Whether a change is to more than comments, layout or the executable bit, which few runtimes keep.
pub(super) fn is_substantial(change: &Change) -> bool {
    !matches!(
        change.reason,
        Reason::Layout | Reason::Mode | Reason::Derived
    )
}

pub(super) fn substantial(changes: &[Change]) -> Vec<Address> {
    addresses(changes.iter().filter(|change| is_substantial(change)))
}

pub(super) fn addresses<'c>(changes: impl Iterator<Item = &'c Change>) -> Vec<Address> {
    changes.map(|change| change.address.clone()).collect()
}

pub(super) fn overlaps_any(address: &Address, others: &[Address]) -> bool {
    others
        .iter()
        .any(|other| other.covers(address) || address.covers(other))
}
